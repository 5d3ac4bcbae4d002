#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "server/ask.h"
#include "server/group.h"
#include "server/records.h"
#include "util/duration.h"

static void show_time(int64_t ms, char *cell)
{
    if (ms != HISTORY_UNKNOWN)
        text_copy(cell, ERROR_TEXT_MAX, duration_show(ms).text);
}

static void fill_entry(const void *context, size_t index, struct table_row *row)
{
    enum {
        WHEN,
        MEMBER,
        KIND,
        USER,
        QUEUED,
        DOWN,
        RESULT,
        RELEASE,
        SUCCESSOR,
        REASON
    };
    const struct history_entry *entry = &((const struct history *)context)->entries[index];
    char *reason = row->cells[REASON];
    char skipped[128];
    text_copy(row->cells[WHEN], ERROR_TEXT_MAX, entry->at);
    text_copy(row->cells[MEMBER], ERROR_TEXT_MAX, entry->member);
    text_copy(row->cells[KIND], ERROR_TEXT_MAX, entry->kind);
    text_copy(row->cells[USER], ERROR_TEXT_MAX, entry->user);
    show_time(entry->queued_ms, row->cells[QUEUED]);
    show_time(entry->down_ms, row->cells[DOWN]);
    text_copy(row->cells[RESULT], ERROR_TEXT_MAX, history_result_word(entry->result));
    row->colours[RESULT] = entry->result == TURN_FAILED  ? COLOUR_RED
                           : entry->result > TURN_FAILED ? COLOUR_YELLOW
                                                         : COLOUR_NONE;
    text_copy(row->cells[RELEASE], ERROR_TEXT_MAX, entry->version_before);
    if (entry->version_after[0] && !text_equal(entry->version_before, entry->version_after))
        text_append(row->cells[RELEASE], ERROR_TEXT_MAX, " -> %s", entry->version_after);
    text_copy(row->cells[SUCCESSOR], ERROR_TEXT_MAX, entry->successor);
    outcome_list_steps(entry->skipped, skipped, sizeof skipped);
    text_format(reason, ERROR_TEXT_MAX, "%s%s%s", entry->reason, entry->forced ? " [forced]" : "",
                entry->killed ? " [killed]" : "");
    if (skipped[0])
        text_append(reason, ERROR_TEXT_MAX, " [skipped %s]", skipped);
    if (entry->detail[0])
        text_append(reason, ERROR_TEXT_MAX, " [%s]", entry->detail);
    if (entry->cause[0] && !text_starts_with(entry->detail, "failed: "))
        text_append(reason, ERROR_TEXT_MAX, " [%s]", entry->cause);
    row->colours[REASON] =
        entry->forced || entry->killed || skipped[0] ? COLOUR_YELLOW : COLOUR_NONE;
}

static void print_history(const struct server *server, const struct history *history)
{
    static const char *const TITLES[] = {"WHEN",      "MEMBER", "KIND",   "USER",
                                         "QUEUED",    "DOWN",   "RESULT", "VERSION",
                                         "SUCCESSOR", "REASON", NULL};
    cli_print(COLOUR_BOLD, "%s %s%s\n", server->group ? "group" : server->backend->ops->name,
              server->group ? server->group->name : "cluster",
              history->count ? "" : ": no turn is recorded");
    if (history->count > 0)
        table_print(TITLES, history->count, fill_entry, history);
    for (size_t i = 0; i < history->unreadable_count; i++)
        cli_print(COLOUR_YELLOW, "unreadable: %s\n", history->unreadable[i]);
    if (history->stale)
        cli_print(COLOUR_YELLOW, "the cluster has no leader, so the last turns may be missing\n");
}

static json_t *report_history(const struct server *server, const struct history *history)
{
    json_t *turns = json_array();
    json_t *unreadable = json_array();
    for (size_t i = 0; i < history->count; i++)
        json_array_append_new(turns, history_entry_report(&history->entries[i]));
    for (size_t i = 0; i < history->unreadable_count; i++)
        json_array_append_new(unreadable, report_text(history->unreadable[i]));
    return json_pack("{s:s, s:o, s:o, s:b}", "backend", server->backend->ops->name, "turns", turns,
                     "unreadable", unreadable, "stale", history->stale);
}

/* An entry that the cluster could not take at once is stored after later ones. Those of one second
 * keep their order. */
static void sort_by_time(struct history *history)
{
    struct history_entry *entries = history->entries;
    for (size_t i = 1; i < history->count; i++) {
        struct history_entry held = entries[i];
        size_t at = i;
        for (; at > 0 && held.at[0] && strcmp(entries[at - 1].at, held.at) > 0; at--)
            entries[at] = entries[at - 1];
        entries[at] = held;
    }
}

/* Returns the report, which is an outcome after a failure. `status` keeps the first of those. */
static json_t *show(const struct settings *settings, struct server *server, struct history *history,
                    int *status)
{
    struct error error;
    struct outcome outcome;
    server->read_only = true;
    if (server_find_way_in(server, &error) && records_read_history(server, history, &error)) {
        sort_by_time(history);
        if (!settings->json)
            print_history(server, history);
        return report_history(server, history);
    }
    (void)fflush(stdout);
    error_wrap(&error, "cannot read the history of %s", server_name(server));
    outcome_from_error(&outcome, &error);
    run_log_outcome(&outcome);
    if (*status == EXIT_DONE)
        *status = (int)outcome.exit_code;
    return report_outcome(&outcome);
}

static int show_all(const struct settings *settings, struct local_servers *local_servers,
                    struct history *history)
{
    int status = EXIT_DONE;
    json_t *whole = NULL;
    local_servers_drop_clients(local_servers);
    for (size_t i = 0; i < local_servers->count; i++) {
        cli_print(COLOUR_NONE, "%s", i > 0 && !settings->json ? "\n" : "");
        json_t *part = show(settings, local_servers->servers[i], history, &status);
        if (i == 0)
            whole = json_copy(part);
        if (local_servers->count > 1)
            cli_add_server_json(whole, server_name(local_servers->servers[i]), json_incref(part));
        json_decref(part);
    }
    if (settings->json)
        cli_print_json(json_incref(whole));
    json_decref(whole);
    return status;
}

int cmd_history(struct invocation *invocation)
{
    struct local_servers local_servers;
    struct error error;
    struct history *history = NULL;
    if (local_servers_open(&invocation->choice, &local_servers, &error)) {
        history = malloc(sizeof *history);
        error_set(&error, ERR_SYSTEM, "out of memory");
    }
    int status = history ? show_all(&invocation->settings, &local_servers, history)
                         : cli_fail(invocation, &error);
    free(history);
    local_servers_close(&local_servers);
    return status;
}
