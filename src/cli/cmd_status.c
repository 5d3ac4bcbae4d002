#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "core/quorum.h"
#include "daemon/metrics.h"
#include "os/console.h"
#include "os/events.h"
#include "os/system.h"
#include "util/duration.h"

#define WATCH_EVERY_MS SECONDS(1)

enum {
    COLUMN_NAME,
    COLUMN_ID,
    COLUMN_ROLE,
    COLUMN_LAG,
    COLUMN_VERSION,
    COLUMN_HEALTH,
    COLUMNS
};

struct row {
    char cells[COLUMNS][MEMBER_NAME_MAX];
};

struct reading {
    bool ok;
    struct status status;
    struct error error;
    struct hold_note waiting;
};

static void fill_row(const struct status *status, const struct member *member, struct row *row)
{
    const char *role = member->voter ? "follower" : "non-voter";
    uint64_t lag = 0;
    text_copy(row->cells[COLUMN_NAME], MEMBER_NAME_MAX, member->name);
    text_copy(row->cells[COLUMN_ID], MEMBER_NAME_MAX, member->id);
    text_copy(row->cells[COLUMN_ROLE], MEMBER_NAME_MAX,
              text_equal(member->id, status->view.leader) ? "leader" : role);
    text_copy(row->cells[COLUMN_LAG], MEMBER_NAME_MAX, "-");
    if (view_lag(&status->view, member, &lag))
        text_format(row->cells[COLUMN_LAG], MEMBER_NAME_MAX, "%" PRIu64, lag);
    text_copy(row->cells[COLUMN_VERSION], MEMBER_NAME_MAX,
              member->version[0] ? member->version : "-");
    text_copy(row->cells[COLUMN_HEALTH], MEMBER_NAME_MAX,
              status_member_healthy(status, member) ? "healthy" : quorum_why_not(member));
    for (size_t column = 0; column < COLUMNS; column++)
        text_make_printable(row->cells[column]);
}

static void print_row(const struct row *row, const size_t *widths, enum colour colour,
                      enum colour health)
{
    for (size_t column = 0; column < COLUMN_HEALTH; column++)
        cli_print(colour, "%s%*s", row->cells[column],
                  (int)(widths[column] + 2 - text_width(row->cells[column])), "");
    cli_print(health, "%s\n", row->cells[COLUMN_HEALTH]);
}

static void print_members(const struct status *status)
{
    static const struct row HEADER = {{"NAME", "ID", "ROLE", "LAG", "VERSION", "HEALTH"}};
    const struct cluster_view *view = &status->view;
    struct row row = HEADER;
    size_t widths[COLUMNS] = {0};
    for (size_t i = 0; i <= view->count; i++) {
        if (i > 0)
            fill_row(status, &view->members[i - 1], &row);
        for (size_t column = 0; column < COLUMNS; column++)
            if (text_width(row.cells[column]) > widths[column])
                widths[column] = text_width(row.cells[column]);
    }
    cli_print(COLOUR_NONE, "  ");
    print_row(&HEADER, widths, COLOUR_NONE, COLOUR_NONE);
    for (size_t i = 0; i < view->count; i++) {
        const struct member *member = &view->members[i];
        fill_row(status, member, &row);
        cli_print(COLOUR_NONE, "%s ", text_equal(member->id, status->self.id) ? "*" : " ");
        print_row(&row, widths, text_equal(member->id, view->leader) ? COLOUR_BOLD : COLOUR_NONE,
                  status_member_healthy(status, member) ? COLOUR_GREEN : COLOUR_RED);
    }
}

/* One line, whatever a server put in it. */
static void print_line(enum colour colour, const char *label, const char *text)
{
    char line[ERROR_TEXT_MAX];
    text_copy(line, sizeof line, text);
    text_make_printable(line);
    cli_print(colour, "%s", label);
    cli_print(COLOUR_NONE, "%s\n", line);
}

static void print_status(const struct status *status)
{
    char text[ERROR_TEXT_MAX];
    text_format(text, sizeof text, " cluster, seen from %s%s",
                status->self.name[0] ? status->self.name : "its peers",
                view_find(&status->view, status->self.id) ? " (*)" : "");
    print_line(COLOUR_NONE, status->backend, text);
    print_members(status);
    text_copy(text, sizeof text, status->slot_known ? "free" : "unknown");
    if (status->slot_known && status->slot.state != SLOT_FREE)
        slot_describe(&status->slot, text, sizeof text);
    print_line(COLOUR_NONE, "\nslot: ", text);
    for (size_t i = 0; i < status->warning_count; i++)
        print_line(COLOUR_YELLOW, "warning: ", status->warnings[i]);
    text_format(text, sizeof text, ", because %s", status->why);
    print_line(status->safe_to_stop ? COLOUR_GREEN : COLOUR_RED,
               status->safe_to_stop ? "safe to stop: yes" : "safe to stop: no", text);
}

static void print_waiting(const struct hold_note *note)
{
    char text[LOG_LINE_MAX];
    if (!note->writer.pid)
        return;
    hold_note_describe(note, text, sizeof text);
    cli_print(note->held ? COLOUR_RED : COLOUR_YELLOW, "%s", note->held ? "held" : "waiting");
    cli_print(COLOUR_NONE, " since %s: %s\n%s\n", note->since, text, HOLD_NOTE_ADVICE);
}

static json_t *reading_json(const struct reading *reading)
{
    struct outcome outcome;
    if (!reading->ok)
        outcome_from_error(&outcome, &reading->error);
    json_t *json = reading->ok ? status_report(&reading->status) : report_outcome(&outcome);
    json_object_set_new(json, "waiting", hold_note_report(&reading->waiting));
    return json;
}

/* The one to speak for the host: the first that failed, else the first that is not safe to stop. */
static size_t find_worst(const struct reading *readings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!readings[i].ok)
            return i;
    for (size_t i = 0; i < count; i++)
        if (!readings[i].status.safe_to_stop)
            return i;
    return 0;
}

static void print_json(const struct roster *roster, const struct reading *readings)
{
    json_t *json = reading_json(&readings[find_worst(readings, roster->count)]);
    for (size_t i = roster->count; i-- > 0;)
        if (readings[i].waiting.writer.pid)
            json_object_set_new(json, "waiting", hold_note_report(&readings[i].waiting));
    for (size_t i = 0; roster->count > 1 && i < roster->count; i++)
        cli_add_server_json(json, server_name(roster->servers[i]), reading_json(&readings[i]));
    cli_print_json(json);
}

static int report(const struct settings *settings, struct roster *roster, struct reading *readings)
{
    for (size_t i = 0; i < roster->count; i++) {
        struct reading *reading = &readings[i];
        roster->servers[i]->read_only = true;
        reading->ok = status_gather(roster->servers[i], &reading->status, &reading->error);
        hold_note_of(roster->servers[i], &reading->waiting);
        metrics_write_textfile(roster->servers[i], reading->ok ? &reading->status : NULL);
    }
    if (settings->watch && os_events_poll() > 0)
        return EXIT_DONE;
    if (settings->watch && !settings->json)
        (void)fputs(os_console_columns(OS_STDOUT) ? "\033[H\033[2J" : "\n", stdout);
    for (size_t i = 0; i < roster->count; i++) {
        (void)fflush(stdout);
        if (!readings[i].ok)
            log_error("%s", readings[i].error.text);
        if (readings[i].ok && !settings->json) {
            cli_print(COLOUR_NONE, "%s", i > 0 ? "\n" : "");
            print_status(&readings[i].status);
        }
        if (!settings->json)
            print_waiting(&readings[i].waiting);
    }
    if (settings->json)
        print_json(roster, readings);
    const struct reading *worst = &readings[find_worst(readings, roster->count)];
    return worst->ok ? EXIT_DONE : (int)error_exit_code(worst->error.kind);
}

static int watch(const struct settings *settings, struct roster *roster, struct reading *readings)
{
    while (os_events_poll() == 0) {
        int64_t next = os_clock_ms() + WATCH_EVERY_MS;
        int status = report(settings, roster, readings);
        if (status == EXIT_USAGE || fflush(stdout) != 0 || ferror(stdout))
            return status;
        while (os_events_poll() == 0 && os_clock_ms() < next)
            os_events_wait(next);
        for (size_t i = 0; i < roster->count; i++) {
            struct server *server = roster->servers[i];
            if (server->process ? !os_process_running(server->process) : server->target.vacant)
                server_follow(server);
        }
    }
    return EXIT_DONE;
}

int cmd_status(struct invocation *invocation)
{
    const struct settings *settings = &invocation->settings;
    struct roster roster;
    struct error error;
    struct reading *readings = NULL;
    if (roster_open(&invocation->choice, &roster, &error)) {
        readings = calloc(roster.count, sizeof *readings);
        error_set(&error, ERR_SYSTEM, "out of memory");
    }
    int status = EXIT_DONE;
    if (!readings)
        status = cli_fail(invocation, &error);
    else if (settings->watch)
        status = watch(settings, &roster, readings);
    else
        status = report(settings, &roster, readings);
    free(readings);
    roster_close(&roster);
    return status;
}
