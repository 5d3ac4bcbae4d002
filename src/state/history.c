#include "state/history.h"

#include <limits.h>
#include <string.h>

#include "state/record.h"
#include "state/report.h"
#include "util/duration.h"

static json_t *write_time(int64_t ms)
{
    return ms < 0 ? json_null() : json_integer(ms);
}

static int64_t read_time(const json_t *json, const char *key)
{
    const json_t *value = json_object_get(json, key);
    int64_t ms = json_integer_value(value);
    return json_is_integer(value) && ms >= 0 && ms < NEVER ? ms : HISTORY_UNKNOWN;
}

const char *history_result_word(enum turn_result result)
{
    static const char *const WORDS[] = {[TURN_OK] = "ok",
                                        [TURN_FAILED] = "failed",
                                        [TURN_RETRYING] = "retrying",
                                        [TURN_RECOVERED] = "recovered",
                                        [TURN_GAVE_UP] = "gave-up"};
    return WORDS[result];
}

bool history_is_turn(const struct history_entry *entry)
{
    return entry->queued_ms != HISTORY_UNKNOWN && entry->result != TURN_GAVE_UP;
}

static json_t *report_result(const struct history_entry *entry)
{
    return json_pack(
        "{s:s?, s:o, s:o, s:o, s:o, s:o, s:o}", "result", history_result_word(entry->result),
        "cause", report_text(entry->cause), "exit_status",
        entry->ran_command ? json_integer(entry->exit_status) : json_null(), "version_before",
        report_text(entry->version_before), "version_after", report_text(entry->version_after),
        "ended", report_time(entry->ended), "epoch", report_text(entry->epoch));
}

static void read_result(const json_t *json, struct history_entry *entry)
{
    const char *word = json_string_value(json_object_get(json, "result"));
    const json_t *status = json_object_get(json, "exit_status");
    json_int_t number = json_integer_value(status);
    for (enum turn_result result = TURN_OK; result <= TURN_GAVE_UP; result++)
        if (text_equal(word, history_result_word(result)))
            entry->result = result;
    entry->ran_command = json_is_integer(status) && number >= INT_MIN && number <= INT_MAX;
    entry->exit_status = entry->ran_command ? (int)number : 0;
    entry->ended = report_read_time(json, "ended");
    report_read_text(json, "cause", entry->cause, sizeof entry->cause);
    report_read_text(json, "version_before", entry->version_before, sizeof entry->version_before);
    report_read_text(json, "version_after", entry->version_after, sizeof entry->version_after);
    report_read_text(json, "epoch", entry->epoch, sizeof entry->epoch);
}

json_t *history_entry_report(const struct history_entry *entry)
{
    json_t *json =
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:b, s:b, s:o}", "id",
                  report_text(entry->id), "at", report_text(entry->at), "member",
                  report_text(entry->member), "user", report_text(entry->user), "kind",
                  report_text(entry->kind), "reason", report_text(entry->reason), "queued_ms",
                  write_time(entry->queued_ms), "down_ms", write_time(entry->down_ms), "successor",
                  report_text(entry->successor), "skipped", report_steps(entry->skipped), "forced",
                  entry->forced, "killed", entry->killed, "detail", report_text(entry->detail));
    json_object_update_new(json, report_result(entry));
    return json;
}

bool history_entry_read(const json_t *json, struct history_entry *entry)
{
    *entry = (struct history_entry){
        .queued_ms = read_time(json, "queued_ms"),
        .down_ms = read_time(json, "down_ms"),
        .skipped = report_read_steps(json_object_get(json, "skipped")),
        .forced = json_is_true(json_object_get(json, "forced")),
        .killed = json_is_true(json_object_get(json, "killed")),
    };
    report_read_text(json, "id", entry->id, sizeof entry->id);
    report_read_text(json, "at", entry->at, sizeof entry->at);
    report_read_text(json, "member", entry->member, sizeof entry->member);
    report_read_text(json, "user", entry->user, sizeof entry->user);
    report_read_text(json, "kind", entry->kind, sizeof entry->kind);
    report_read_text(json, "reason", entry->reason, sizeof entry->reason);
    report_read_text(json, "successor", entry->successor, sizeof entry->successor);
    report_read_text(json, "detail", entry->detail, sizeof entry->detail);
    read_result(json, entry);
    if (entry->id[0] && entry->kind[0])
        return true;
    memset(entry, 0, sizeof *entry);
    return false;
}

size_t history_find(const struct history_entry *entries, size_t count, const char *id)
{
    size_t at = 0;
    while (at < count && !text_equal(entries[at].id, id))
        at++;
    return at;
}

char *history_page_encode(const struct history_page *page)
{
    json_t *entries = json_array();
    json_t *restarted = json_array();
    for (size_t i = 0; i < page->count; i++)
        json_array_append_new(entries, history_entry_report(&page->entries[i]));
    for (size_t i = 0; i < page->restarted.count; i++)
        json_array_append_new(restarted, report_text(page->restarted.ids[i]));
    return record_encode(json_pack("{s:I, s:o, s:o}", "page", (json_int_t)page->number, "latest",
                                   restarted, "entries", entries));
}

static bool read_page(const json_t *json, struct history_page *page)
{
    const json_t *entries = json_object_get(json, "entries");
    const json_t *restarted = json_object_get(json, "latest");
    int64_t number = read_time(json, "page");
    if (number < 0 || !json_is_array(entries) || json_array_size(entries) > HISTORY_PAGE_ENTRIES)
        return false;
    page->number = (uint64_t)number;
    for (size_t i = json_array_size(restarted); i-- > 0;)
        if (text_is_set(json_string_value(json_array_get(restarted, i))))
            history_note_restart(&page->restarted, json_string_value(json_array_get(restarted, i)));
    for (; page->count < json_array_size(entries); page->count++)
        if (!history_entry_read(json_array_get(entries, page->count), &page->entries[page->count]))
            return false;
    return true;
}

bool history_page_decode(const char *text, size_t size, struct history_page *page,
                         struct error *err)
{
    memset(page, 0, sizeof *page);
    json_t *json = record_decode(text, size, err);
    bool ok = json && (read_page(json, page) || error_set(err, ERR_REPLY, "it is malformed"));
    json_decref(json);
    if (!ok)
        memset(page, 0, sizeof *page);
    return ok;
}

void history_note_restart(struct restarted_members *restarted, const char *id)
{
    struct restarted_members before = *restarted;
    restarted->count = 1;
    text_copy(restarted->ids[0], MEMBER_ID_MAX, id);
    for (size_t i = 0; i < before.count && restarted->count < RESTARTED_MAX; i++)
        if (!text_equal(before.ids[i], id))
            text_copy(restarted->ids[restarted->count++], MEMBER_ID_MAX, before.ids[i]);
}
