#include "run/turn_record.h"

#include <stdlib.h>
#include <string.h>

#include "os/events.h"
#include "os/system.h"
#include "server/ownership.h"
#include "state/report.h"
#include "state/slot_codec.h"
#include "util/duration.h"
#include "util/log.h"

#define RECORD_MAX ((size_t)64 << 10)
/* Its owner may be waiting for a service manager that reloads. */
#define LOCK_PATIENCE_MS SECONDS(50)
#define LOCK_POLL_MS 5

static const char *const REASONS[] = {
    [INIT_STOP_RESTART] = "restart",
    [INIT_STOP_STOP] = "halt",
    [INIT_STOP_REBOOT] = "reboot",
    [INIT_STOP_POWEROFF] = "power-off",
};

static const char *const STAGES[] = {
    [ASK_QUEUED] = "queued",
    [ASK_PUT_OFF] = "put-off",
    [ASK_GRANTED] = "granted",
    [ASK_CANCELLED] = "cancelled",
};

static bool make_path(const char *name, char path[OS_PATH_MAX], struct error *err)
{
    return os_folder_of_boot() ? text_format(path, OS_PATH_MAX, "%s/%s", os_folder_of_boot(), name)
                               : error_set(err, ERR_UNSUPPORTED, "there is no run-time folder");
}

/* `count` if it is none of them. */
static size_t read_word(const json_t *json, const char *key, const char *const *words, size_t count)
{
    const char *word = json_string_value(json_object_get(json, key));
    size_t i = 0;
    while (i < count && !(word && text_equal(words[i], word)))
        i++;
    return i;
}

static void read_ask(const json_t *json, struct turn_record *record)
{
    size_t reason = read_word(json, "reason", REASONS, COUNT_OF(REASONS));
    size_t stage = read_word(json, "stage", STAGES, COUNT_OF(STAGES));
    if (reason == COUNT_OF(REASONS) || stage == COUNT_OF(STAGES))
        return;
    struct ask ask = {.reason = (enum init_stop_reason)reason,
                      .stage = (enum ask_stage)stage,
                      .began = json_integer_value(json_object_get(json, "began"))};
    report_read_text(json, "unit", ask.unit, sizeof ask.unit);
    report_read_text(json, "run_id", ask.run_id, sizeof ask.run_id);
    report_read_text(json, "cancelled_by", ask.cancelled_by, sizeof ask.cancelled_by);
    (void)turn_record_put(record, &ask);
}

static void read_pass(const json_t *json, struct turn_record *record)
{
    struct pass pass = {.waived = json_is_true(json_object_get(json, "waived")),
                        .took_slot = json_is_true(json_object_get(json, "took_slot"))};
    json_t *process = json_object_get(json, "process");
    if (record->pass_count < COUNT_OF(record->passes) && process &&
        mark_decode(process, &pass.process) && ownership_mark_runs(&pass.process))
        record->passes[record->pass_count++] = pass;
}

void turn_record_read(struct turn_record *record)
{
    char path[OS_PATH_MAX];
    char boot[BOOT_ID_MAX];
    struct buffer text = {.limit = RECORD_MAX};
    struct error ignored;
    record->ask_count = record->pass_count = 0;
    json_t *json = make_path("turn.json", path, &ignored) && os_file_read(path, &text, &ignored)
                       ? json_loadb(buffer_text(&text), text.length, 0, NULL)
                       : NULL;
    buffer_free(&text);
    if (!json)
        return;
    os_boot_id(boot, sizeof boot);
    if (text_equal(json_string_value(json_object_get(json, "boot")), boot)) {
        const json_t *asks = json_object_get(json, "asks");
        const json_t *passes = json_object_get(json, "passes");
        for (size_t i = 0; i < json_array_size(asks); i++)
            read_ask(json_array_get(asks, i), record);
        for (size_t i = 0; i < json_array_size(passes); i++)
            read_pass(json_array_get(passes, i), record);
    }
    json_decref(json);
}

static char *encode(const struct turn_record *record)
{
    char boot[BOOT_ID_MAX];
    json_t *asks = json_array();
    json_t *passes = json_array();
    for (const struct ask *ask = record->asks; ask < record->asks + record->ask_count; ask++)
        json_array_append_new(
            asks, json_pack("{s:s, s:s, s:o, s:o, s:I, s:o}", "reason", REASONS[ask->reason],
                            "stage", STAGES[ask->stage], "unit", report_text(ask->unit), "run_id",
                            report_text(ask->run_id), "began", (json_int_t)ask->began,
                            "cancelled_by", report_text(ask->cancelled_by)));
    for (const struct pass *pass = record->passes; pass < record->passes + record->pass_count;
         pass++)
        json_array_append_new(passes,
                              json_pack("{s:o, s:b, s:b}", "process", mark_encode(&pass->process),
                                        "waived", pass->waived, "took_slot", pass->took_slot));
    os_boot_id(boot, sizeof boot);
    json_t *json =
        json_pack("{s:o, s:o, s:o}", "boot", report_string(boot), "asks", asks, "passes", passes);
    char *text = json ? json_dumps(json, JSON_COMPACT) : NULL;
    json_decref(json);
    return text;
}

bool turn_record_write(const struct turn_record *record, struct error *err)
{
    char path[OS_PATH_MAX];
    if (!make_path("turn.json", path, err))
        return false;
    if (record->ask_count + record->pass_count == 0)
        return os_file_remove(path, err);
    char *text = encode(record);
    bool ok = text ? os_file_write(path, text, strlen(text), 0644, err)
                   : error_set(err, ERR_SYSTEM, "out of memory");
    free(text);
    return ok;
}

struct os_lock *turn_record_lock(struct turn_record *record, struct error *err)
{
    char path[OS_PATH_MAX];
    struct os_lock *lock = NULL;
    int64_t deadline = os_clock_ms() + LOCK_PATIENCE_MS;
    if (make_path("turn.lock", path, err) && os_folder_make(os_folder_of_boot(), err))
        while (!(lock = os_lock_take(path, err)) && err->kind == ERR_CONFLICT &&
               os_clock_ms() < deadline) {
            (void)os_events_poll();
            os_events_wait(os_clock_ms() + LOCK_POLL_MS);
        }
    turn_record_read(record);
    return lock;
}

void turn_record_commit(const struct turn_record *record, struct os_lock *lock)
{
    struct error err;
    if (lock && !turn_record_write(record, &err))
        log_warning("cannot keep the record of this host's turn: %s", err.text);
    os_lock_release(lock);
}

struct ask *turn_record_find(struct turn_record *record, const char *unit)
{
    for (struct ask *ask = record->asks; ask < record->asks + record->ask_count; ask++)
        if (ask->reason == INIT_STOP_RESTART ? unit && text_equal(ask->unit, unit) : !unit)
            return ask;
    return NULL;
}

struct ask *turn_record_put(struct turn_record *record, const struct ask *ask)
{
    struct ask *place =
        turn_record_find(record, ask->reason == INIT_STOP_RESTART ? ask->unit : NULL);
    if (!place && record->ask_count < TURN_ASKS_MAX)
        place = &record->asks[record->ask_count++];
    if (place)
        *place = *ask;
    return place;
}

void turn_record_remove(struct turn_record *record, const struct ask *ask)
{
    size_t at = (size_t)(ask - record->asks);
    memmove(&record->asks[at], &record->asks[at + 1], (--record->ask_count - at) * sizeof *ask);
}

bool ask_waits(const struct ask *ask)
{
    return ask->stage == ASK_QUEUED || ask->stage == ASK_PUT_OFF;
}

struct ask_title ask_title(const struct ask *ask)
{
    struct ask_title title;
    if (ask->reason == INIT_STOP_RESTART)
        text_format(title.text, sizeof title.text, "the restart of %s", ask->unit);
    else if (ask->reason == INIT_STOP_REBOOT && ask->unit[0])
        text_format(title.text, sizeof title.text, "the %.*s", (int)strcspn(ask->unit, "."),
                    ask->unit);
    else
        text_format(title.text, sizeof title.text, "the %s", REASONS[ask->reason]);
    return title;
}

/* The server's own, whether it was found by its unit, through its wrapper or in its container. */
static struct mark mark_of(const struct server *server)
{
    const struct target *target = &server->target;
    return ownership_mark_of(target->server_pid ? target->server_pid : target->pid);
}

struct pass *turn_record_pass(struct turn_record *record, const struct server *server)
{
    struct mark process = record->pass_count ? mark_of(server) : (struct mark){0};
    for (size_t i = 0; i < record->pass_count; i++)
        if (mark_equal(&record->passes[i].process, &process))
            return &record->passes[i];
    return NULL;
}

void turn_record_admit(struct turn_record *record, const struct server *server,
                       const struct outcome *outcome)
{
    struct pass *pass = turn_record_pass(record, server);
    struct mark process = mark_of(server);
    if (!outcome->drained || !process.pid)
        return;
    if (!pass && record->pass_count < COUNT_OF(record->passes))
        pass = &record->passes[record->pass_count++];
    if (pass)
        *pass = (struct pass){.process = process,
                              .waived = outcome->out_of_time ||
                                        (outcome->skipped & (STEP_SLOT | STEP_PROOF)),
                              .took_slot = outcome->took_slot};
}

bool turn_record_has_reboot(void)
{
    struct turn_record record;
    turn_record_read(&record);
    const struct ask *ask = turn_record_find(&record, NULL);
    return ask && ask->reason == INIT_STOP_REBOOT && ask->stage != ASK_CANCELLED;
}
