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

struct reading {
    bool ok;
    struct status status;
    struct error error;
    struct hold_note waiting;
};

static void fill_name(const struct status *status, const struct member *member, char *cell)
{
    text_format(cell, ERROR_TEXT_MAX, "%s %s", text_equal(member->id, status->self.id) ? "*" : " ",
                member->name);
}

static void fill_member(const void *context, size_t index, struct table_row *row)
{
    enum {
        NAME,
        ID,
        ROLE,
        LAG,
        RELEASE,
        HEALTH
    };
    const struct status *status = context;
    const struct member *member = &status->view.members[index];
    const char *role = member->voter ? "follower" : "non-voter";
    bool leads = text_equal(member->id, status->view.leader);
    bool healthy = status_member_healthy(status, member);
    uint64_t lag = 0;
    fill_name(status, member, row->cells[NAME]);
    text_copy(row->cells[ID], ERROR_TEXT_MAX, member->id);
    text_copy(row->cells[ROLE], ERROR_TEXT_MAX, leads ? "leader" : role);
    if (status_lag(&status->view, member, &lag))
        text_format(row->cells[LAG], ERROR_TEXT_MAX, "%" PRIu64, lag);
    text_copy(row->cells[RELEASE], ERROR_TEXT_MAX, member->version);
    text_copy(row->cells[HEALTH], ERROR_TEXT_MAX, healthy ? "healthy" : quorum_why_not(member));
    for (size_t column = NAME; leads && column < HEALTH; column++)
        row->colours[column] = COLOUR_BOLD;
    row->colours[HEALTH] = healthy ? COLOUR_GREEN : COLOUR_RED;
}

static void fill_protection(const void *context, size_t index, struct table_row *row)
{
    enum {
        NAME,
        PROTECTED,
        SET_UP,
        BOWOUT,
        CONFIRMED,
        TURN
    };
    const struct status *status = context;
    const struct member *member = &status->view.members[index];
    const struct protection_entry *entry = status_protection(status, member);
    char since[CALENDAR_TEXT_MAX];
    char why[ERROR_TEXT_MAX];
    bool is_protected = status_is_protected(status, member, why);
    fill_name(status, member, row->cells[NAME]);
    text_copy(row->cells[PROTECTED], ERROR_TEXT_MAX, is_protected ? "yes" : "no");
    row->colours[PROTECTED] = is_protected ? COLOUR_GREEN : COLOUR_YELLOW;
    text_copy(row->cells[SET_UP], ERROR_TEXT_MAX, entry->set_up);
    text_copy(row->cells[BOWOUT], ERROR_TEXT_MAX, entry->version);
    if (entry->confirmed)
        calendar_format(entry->confirmed, row->cells[CONFIRMED], ERROR_TEXT_MAX);
    calendar_format(entry->waiting_since, since, sizeof since);
    if (slot_owned_by(&status->slot, member->id))
        text_copy(row->cells[TURN], ERROR_TEXT_MAX, "owns the slot");
    else if (entry->waiting_since)
        text_format(row->cells[TURN], ERROR_TEXT_MAX, "waiting since %s (%s)", since,
                    entry->occasion);
    else
        text_copy(row->cells[TURN], ERROR_TEXT_MAX, "-");
}

static void print_members(const struct status *status)
{
    static const char *const MEMBERS[] = {"  NAME", "ID", "ROLE", "LAG", "VERSION", "HEALTH", NULL};
    static const char *const PROTECTION[] = {"  NAME",    "PROTECTED", "SET-UP", "BOWOUT",
                                             "CONFIRMED", "TURN",      NULL};
    table_print(MEMBERS, status->view.count, fill_member, status);
    if (!status->protection_known)
        return;
    cli_print(COLOUR_NONE, "\n");
    table_print(PROTECTION, status->view.count, fill_protection, status);
}

/* One line, whatever a server put in it. */
static void print_line(enum colour colour, const char *label, const char *text)
{
    char line[ERROR_TEXT_MAX];
    text_copy_printable(line, sizeof line, text);
    cli_print(colour, "%s", label);
    cli_print(COLOUR_NONE, "%s\n", line);
}

/* Where nothing is set up, the table says enough. */
static void print_unprotected(const struct status *status)
{
    for (size_t i = 0; status->protection_known && i < status->view.count; i++) {
        const struct member *member = &status->view.members[i];
        char why[ERROR_TEXT_MAX];
        char text[ERROR_TEXT_MAX];
        if (status_is_protected(status, member, why) ||
            !status_protection(status, member)->set_up[0])
            continue;
        text_format(text, sizeof text, "%s: %s", member->name, why);
        print_line(COLOUR_YELLOW, "not protected: ", text);
    }
}

static void print_roll(const struct roll *roll)
{
    char text[ERROR_TEXT_MAX];
    if (!roll->under_way)
        return;
    roll_describe(roll, text, sizeof text);
    print_line(COLOUR_NONE, "roll: ", text);
    if (roll->halted[0])
        print_line(COLOUR_RED, "halted: ", roll->halted);
}

/* For whoever has to rebuild the cluster from one survivor. */
static void print_newest(const struct cluster_view *view)
{
    if (view->leader[0] || view->count == 0)
        return;
    const struct member *newest = status_newest(view);
    char text[ERROR_TEXT_MAX] = "not known";
    if (newest)
        text_format(text, sizeof text, "%s, up to index %" PRIu64, newest->name, newest->index);
    if (newest && newest->index_term)
        text_append(text, sizeof text, " of term %" PRIu64, newest->index_term);
    print_line(COLOUR_BOLD, "newest data: ", text);
    text[0] = '\0';
    for (size_t i = 0; i < view->count; i++)
        if (status_may_be_newer(&view->members[i]))
            text_append(text, sizeof text, "%s%s", text[0] ? ", " : "", view->members[i].name);
    if (!text[0])
        return;
    text_append(text, sizeof text,
                ", which this host cannot ask: run `bowout status` on each that survives");
    print_line(COLOUR_YELLOW, "not compared: ", text);
}

static void fill_owner(const void *context, size_t index, struct table_row *row)
{
    const struct group_owner *owner = &((const struct group_status *)context)->owners[index];
    const char *const cells[] = {owner->record.owner_name, owner->record.owner_id,
                                 owner->address,           slot_kind_word(owner->record.kind),
                                 owner->record.since,      owner->record.reason};
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        text_copy(row->cells[i], ERROR_TEXT_MAX, cells[i]);
        row->colours[i] = owner->stuck[0] ? COLOUR_RED : COLOUR_NONE;
    }
}

static void print_group(const struct status *status)
{
    static const char *const TITLES[] = {"HOST", "ID", "ADDRESS", "KIND", "SINCE", "REASON", NULL};
    const struct group_status *group = &status->group;
    char text[ERROR_TEXT_MAX];
    text_format(text, sizeof text, "%s, kept in %s: %zu at a time, %zu in their turn, %zu waiting",
                group->name, status->backend, group->limit, group->owner_count, group->waiting);
    print_line(COLOUR_NONE, "group ", text);
    if (group->owner_count > 0)
        table_print(TITLES, group->owner_count, fill_owner, group);
    for (size_t i = 0; !status->roll.halted[0] && i < group->owner_count; i++)
        if (group->owners[i].stuck[0])
            print_line(COLOUR_YELLOW, "stuck: ", group->owners[i].stuck);
}

static void print_cluster(const struct status *status)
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
}

static void print_status(const struct status *status)
{
    char text[ERROR_TEXT_MAX];
    (status->group.name[0] ? print_group : print_cluster)(status);
    print_roll(&status->roll);
    print_newest(&status->view);
    print_unprotected(status);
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
    cli_print(COLOUR_NONE, " since %s: %s\n%s\n", note->since, text, hold_note_advice(note));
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

static void print_json(const struct local_servers *local_servers, const struct reading *readings)
{
    json_t *json = reading_json(&readings[find_worst(readings, local_servers->count)]);
    for (size_t i = local_servers->count; i-- > 0;)
        if (readings[i].waiting.writer.pid)
            json_object_set_new(json, "waiting", hold_note_report(&readings[i].waiting));
    const struct roll *roll = NULL;
    for (size_t i = 0; i < local_servers->count; i++) {
        const struct roll *own = &readings[i].status.roll;
        if (readings[i].ok && own->under_way && (!roll || (own->halted[0] && !roll->halted[0])))
            roll = own;
    }
    if (roll)
        json_object_set_new(json, "roll", roll_report(roll));
    for (size_t i = 0; local_servers->count > 1 && i < local_servers->count; i++)
        cli_add_server_json(json, server_name(local_servers->servers[i]),
                            reading_json(&readings[i]));
    cli_print_json(json);
}

static int report(const struct settings *settings, struct local_servers *local_servers,
                  struct reading *readings)
{
    for (size_t i = 0; i < local_servers->count; i++) {
        struct reading *reading = &readings[i];
        local_servers->servers[i]->read_only = true;
        reading->ok = status_gather(local_servers->servers[i], &reading->status, &reading->error);
        hold_note_of(local_servers->servers[i], &reading->waiting);
        metrics_write_textfile(local_servers->servers[i], reading->ok ? &reading->status : NULL);
    }
    if (settings->watch && os_events_poll() > 0)
        return EXIT_DONE;
    if (settings->watch && !settings->json)
        (void)fputs(os_console_columns(OS_STDOUT) ? "\033[H\033[2J" : "\n", stdout);
    for (size_t i = 0; i < local_servers->count; i++) {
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
        print_json(local_servers, readings);
    const struct reading *worst = &readings[find_worst(readings, local_servers->count)];
    return worst->ok ? EXIT_DONE : (int)error_exit_code(worst->error.kind);
}

static int watch(const struct settings *settings, struct local_servers *local_servers,
                 struct reading *readings)
{
    while (os_events_poll() == 0) {
        int64_t next = os_clock_ms() + WATCH_EVERY_MS;
        int status = report(settings, local_servers, readings);
        if (status == EXIT_USAGE || fflush(stdout) != 0 || ferror(stdout))
            return status;
        while (os_events_poll() == 0 && os_clock_ms() < next)
            os_events_wait(next);
        for (size_t i = 0; i < local_servers->count; i++)
            status_follow(local_servers->servers[i], readings[i].ok ? &readings[i].status : NULL);
    }
    return EXIT_DONE;
}

int cmd_status(struct invocation *invocation)
{
    const struct settings *settings = &invocation->settings;
    struct local_servers local_servers;
    struct error error;
    struct reading *readings = NULL;
    if (local_servers_open(&invocation->choice, &local_servers, &error)) {
        local_servers_keep_typed_group(&local_servers);
        readings = calloc(local_servers.count, sizeof *readings);
        error_set(&error, ERR_SYSTEM, "out of memory");
    }
    int status = EXIT_DONE;
    if (!readings)
        status = cli_fail(invocation, &error);
    else if (settings->watch)
        status = watch(settings, &local_servers, readings);
    else
        status = report(settings, &local_servers, readings);
    free(readings);
    local_servers_close(&local_servers);
    return status;
}
