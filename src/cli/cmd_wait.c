#include <stdlib.h>

#include "check/status.h"
#include "cli/cli.h"
#include "os/console.h"
#include "os/events.h"
#include "os/system.h"
#include "run/hold_note.h"
#include "run/turn_record.h"
#include "util/duration.h"

#define USUAL_WAIT_MS MINUTES(30)
#define LOOK_EVERY_MS SECONDS(1)
/* A member tells the cluster only of a wait that has lasted 2 s, so a slot that is free for less
 * may be between two turns. */
#define QUIET_MS SECONDS(3)

/* How things stand on all of this host's clusters, from the least to the most pressing. */
struct standing {
    enum {
        STANDING_QUIET,
        STANDING_UNKNOWN,
        STANDING_MOVING,
        STANDING_HALTED,
        STANDING_DENIED, /* a cluster cannot be asked, and waiting would not mend that */
    } stage;
    struct error what; /* for people; it has a kind only with UNKNOWN and DENIED */
    struct roll roll;
};

/* This host knows of its own wait also when it cannot tell the cluster. */
static bool waits_here(const struct server *server, char *out, size_t size)
{
    struct hold_note note;
    struct turn_record record;
    hold_note_of(server, &note);
    if (note.writer.pid) {
        hold_note_describe(&note, out, size);
        return true;
    }
    turn_record_read(&record);
    if (record.ask_count > 0)
        text_format(out, size, "%s of this host is under way", ask_title(&record.asks[0]).text);
    return record.ask_count > 0;
}

static void look(struct server *server, struct status *status, struct standing *standing)
{
    struct error *what = &standing->what;
    *standing = (struct standing){.stage = STANDING_UNKNOWN};
    bool ok = status_gather(server, status, what);
    status_follow(server, ok ? status : NULL);
    if (!ok) {
        if (what->kind == ERR_USAGE || (what->kind == ERR_DENIED && !status->answers))
            standing->stage = STANDING_DENIED;
        return;
    }
    error_clear(what);
    standing->roll = status->roll;
    if (status->roll.halted[0]) {
        standing->stage = STANDING_HALTED;
        text_copy(what->text, sizeof what->text, status->roll.halted);
    } else if (status->roll.under_way) {
        standing->stage = STANDING_MOVING;
        roll_describe(&status->roll, what->text, sizeof what->text);
    } else if (waits_here(server, what->text, sizeof what->text)) {
        standing->stage = STANDING_MOVING;
    } else if (!status->slot_known || status->slot.stale || !status->protection_known) {
        error_set(what, ERR_UNAVAILABLE, "who owns or awaits a turn is not known: %s",
                  status->warning_count ? status->warnings[status->warning_count - 1]
                                        : status->why);
    } else {
        standing->stage = STANDING_QUIET;
    }
}

static void look_at_all(struct local_servers *local_servers, struct status *status,
                        struct standing *standing)
{
    for (size_t i = 0; i < local_servers->count; i++) {
        struct standing own;
        local_servers->servers[i]->read_only = true;
        look(local_servers->servers[i], status, &own);
        if (local_servers->count > 1 && own.stage != STANDING_QUIET)
            error_wrap(&own.what, "%s", server_name(local_servers->servers[i]));
        if (i == 0 || own.stage > standing->stage)
            *standing = own;
    }
}

static void show(const struct standing *standing, int64_t deadline, char said[ERROR_TEXT_MAX])
{
    const char *text = standing->what.text;
    int64_t left = (deadline - os_clock_ms()) / 1000 * 1000;
    if (standing->stage == STANDING_QUIET)
        return;
    if (!os_console_columns(OS_STDERR) && !text_equal(said, text))
        log_info("%s", text);
    text_copy(said, ERROR_TEXT_MAX, text);
    log_progress("[%s left] %s", duration_show(duration_max(left, 0)).text, text);
}

static void conclude(const struct standing *standing, struct outcome *outcome)
{
    *outcome = (struct outcome){.exit_code = EXIT_REFUSED};
    if (os_events_poll() > 0) {
        outcome_from_error(outcome, &(struct error){ERR_INTERRUPTED, "interrupted"});
    } else if (standing->stage == STANDING_DENIED) {
        outcome_from_error(outcome, &standing->what);
    } else if (standing->stage == STANDING_HALTED) {
        outcome->code = "halted";
        text_format(outcome->why, sizeof outcome->why, "the roll has halted: %s",
                    standing->what.text);
        text_copy(outcome->fix, sizeof outcome->fix,
                  "mend that, and it goes on; `bowout cancel --all` calls the rest of it off");
    } else if (standing->stage != STANDING_QUIET) {
        outcome->code = "time-up";
        text_format(outcome->why, sizeof outcome->why, "the time is up: %s", standing->what.text);
    } else {
        *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "idle"};
        text_copy(outcome->why, sizeof outcome->why, "no member owns or awaits a turn");
    }
}

/* A denial has to last too, since a server that has just started may reject good credentials. */
static void await_end(struct local_servers *local_servers, struct status *status, int64_t deadline,
                      struct standing *standing)
{
    char said[ERROR_TEXT_MAX] = "";
    int64_t same_since = os_clock_ms();
    bool has_answered = false;
    for (unsigned before = STANDING_MOVING; os_events_poll() == 0; before = standing->stage) {
        int64_t began = os_clock_ms();
        look_at_all(local_servers, status, standing);
        /* With no leader Consul rejects every token, and in a roll that passes. */
        if (standing->stage == STANDING_DENIED && has_answered)
            standing->stage = STANDING_UNKNOWN;
        has_answered |= standing->stage == STANDING_MOVING;
        same_since = standing->stage == before ? same_since : os_clock_ms();
        bool may_end = standing->stage == STANDING_QUIET || standing->stage == STANDING_DENIED;
        if (standing->stage == STANDING_HALTED || os_clock_ms() >= deadline ||
            (may_end && began >= same_since + QUIET_MS))
            return;
        show(standing, deadline, said);
        int64_t next = duration_min(os_clock_ms() + LOOK_EVERY_MS, deadline);
        while (os_events_poll() == 0 && os_clock_ms() < next)
            os_events_wait(next);
    }
}

int cmd_wait(struct invocation *invocation)
{
    const struct settings *settings = &invocation->settings;
    struct local_servers local_servers;
    struct standing standing = {0};
    struct outcome outcome;
    struct error error;
    struct status *status = NULL;
    /* The --wait of bowout.conf is meant for a turn, and a whole roll takes longer. */
    bool is_given = options_last(&invocation->sources.flags, "wait") ||
                    options_last(&invocation->sources.environment, "wait");
    int64_t deadline = os_clock_ms() + (is_given ? settings->wait_ms : USUAL_WAIT_MS);
    if (local_servers_open(&invocation->choice, &local_servers, &error)) {
        status = malloc(sizeof *status);
        error_set(&error, ERR_SYSTEM, "out of memory");
    }
    if (status) {
        local_servers_drop_clients(&local_servers);
        await_end(&local_servers, status, deadline, &standing);
        log_progress("%s", "");
        conclude(&standing, &outcome);
    } else {
        outcome_from_error(&outcome, &error);
    }
    free(status);
    local_servers_close(&local_servers);
    if (outcome.exit_code == EXIT_DONE)
        log_info("%s", outcome.why);
    run_log_outcome(&outcome);
    if (settings->json) {
        json_t *json = report_outcome(&outcome);
        json_object_set_new(json, "roll", roll_report(&standing.roll));
        cli_print_json(json);
    }
    return (int)outcome.exit_code;
}
