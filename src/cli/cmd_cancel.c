#include <inttypes.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "os/events.h"
#include "os/system.h"
#include "run/hold_note.h"
#include "run/waiter.h"
#include "server/ask.h"
#include "server/group.h"
#include "server/records.h"
#include "util/duration.h"

#define POLL_MS 250

struct cancelling {
    const struct settings *settings;
    struct protection_cancel cancel;
    int64_t deadline;
    struct outcome outcome;
    json_t *called_off;
};

static void report(struct cancelling *cancelling, const char *member, const char *what)
{
    struct outcome *outcome = &cancelling->outcome;
    bool dry_run = cancelling->settings->dry_run;
    char line[ERROR_TEXT_MAX];
    text_format(line, sizeof line, "%s %s%s%s", dry_run ? "dry run: would call off" : "called off",
                what, member ? " on " : "", member ? member : "");
    log_info("%s", line);
    json_array_append_new(
        cancelling->called_off,
        json_pack("{s:o, s:o}", "member", report_text(member), "what", report_string(what)));
    outcome->changed |= !dry_run;
    if (outcome->exit_code != EXIT_DONE)
        return;
    outcome->code = dry_run ? "dry-run" : "cancelled";
    text_append(outcome->why, sizeof outcome->why, "%s%s", outcome->why[0] ? "; " : "", line);
}

static void fail(struct cancelling *cancelling, const struct error *error, const char *fix)
{
    struct outcome *outcome = &cancelling->outcome;
    bool changed = outcome->changed;
    run_log_outcome(outcome);
    outcome_from_error(outcome, error);
    outcome->changed = changed;
    if (changed && outcome->exit_code == EXIT_REFUSED)
        outcome->exit_code = EXIT_FAILED;
    text_copy(outcome->fix, sizeof outcome->fix, fix);
}

/* A wait inside the service manager's own job ends only with the stop. */
static void find_too_late(struct cancelling *cancelling, const struct local_servers *local_servers)
{
    struct hold_notes *found = calloc(1, sizeof *found);
    struct turn_record record;
    struct error error;
    for (size_t i = 0; found && i <= local_servers->count; i++)
        hold_notes_gather(found, i ? &local_servers->servers[i - 1]->store : NULL);
    error_clear(&error);
    turn_record_read(&record);
    for (size_t i = 0; i < record.ask_count; i++)
        if (record.asks[i].stage == ASK_GRANTED)
            error_set(&error, ERR_REFUSED, "%s is under way", ask_title(&record.asks[i]).text);
    for (size_t i = 0; found && i < found->count; i++)
        if (!found->notes[i].can_cancel)
            error_set(&error, ERR_REFUSED, "the stop of %s (%s) has begun, and waits for %s",
                      found->notes[i].member, found->notes[i].reason, found->notes[i].waiting_for);
    free(found);
    if (error.kind == ERR_NONE)
        return;
    error_wrap(&error, "too late to call it off");
    fail(cancelling, &error, "`bowout check` says whether this host can put its stops off");
}

static void cancel_here(struct cancelling *cancelling)
{
    bool dry_run = cancelling->settings->dry_run;
    struct turn_record cancelled;
    struct error error;
    if (!waiter_cancel(cancelling->cancel.user, dry_run, &cancelled, &error)) {
        error_wrap(&error, "cannot call %s off", ask_title(cancelled.asks).text);
        fail(cancelling, &error, "run this as root");
        return;
    }
    for (size_t i = 0; i < cancelled.ask_count; i++)
        report(cancelling, NULL, ask_title(&cancelled.asks[i]).text);
    if (!dry_run && !waiter_await_cancel(cancelling->deadline, &error))
        fail(cancelling, &error, "see `journalctl -u bowout-wait`");
}

static void set_cancel(struct protection *protection, const void *cancel)
{
    protection->cancel = *(const struct protection_cancel *)cancel;
}

static bool can_be_called_off(const struct protection_entry *entry)
{
    return entry && entry->waiting_since && entry->waiting_until >= calendar_now_ms() / 1000 &&
           (text_equal(entry->occasion, "restart") || text_equal(entry->occasion, "reboot"));
}

/* Each member strikes its wait out of the record when it has put everything back. */
static bool still_waits(const struct protection *now, const struct protection_entry *was)
{
    const struct protection_entry *entry = protection_find(now, was->id);
    return can_be_called_off(was) && entry && entry->waiting_since == was->waiting_since;
}

static void await_members(struct cancelling *cancelling, struct server *server,
                          const struct protection *before, struct protection *now)
{
    struct error ignored;
    for (size_t i = 0; i < before->count;) {
        if (!still_waits(now, &before->entries[i]))
            i++;
        else if (os_clock_ms() >= cancelling->deadline ||
                 !net_sleep(server->net, os_clock_ms() + POLL_MS, &ignored))
            return;
        else if (!records_read_protection(server, server_call_deadline(server), now, &ignored))
            *now = *before;
    }
}

/* Announces it to the cluster, and leaves in `before` who was waiting. */
static bool announce(struct cancelling *cancelling, struct server *server,
                     struct cluster_view *view, struct protection *before, struct error *err)
{
    struct identity self;
    if (!server_is_usable(server, err))
        return false;
    (void)server_identify(server, server_call_deadline(server), &self, err); /* else its peers */
    return server->backend->ops->cluster.view(server->backend, server_call_deadline(server), view,
                                              err) &&
           records_read_protection(server, server_call_deadline(server), before, err) &&
           (cancelling->settings->dry_run ||
            records_change_protection(server, server_call_deadline(server), set_cancel,
                                      &cancelling->cancel, err));
}

static void report_answer(struct cancelling *cancelling, const char *member, const char *what,
                          bool has_answered)
{
    struct error error;
    error_set(&error, ERR_SYSTEM, "%s has not answered, and %s may still wait there", member, what);
    if (has_answered)
        report(cancelling, member, what);
    else
        fail(cancelling, &error, "run `bowout cancel` there, which says why");
}

static void cancel_in_cluster(struct cancelling *cancelling, struct server *server)
{
    struct cluster_view view;
    struct protection before;
    struct error error;
    if (!announce(cancelling, server, &view, &before, &error)) {
        error_wrap(&error, "cannot tell the cluster of %s", server_name(server));
        fail(cancelling, &error, "run `bowout cancel` on each member");
        return;
    }
    struct protection now = before;
    if (!cancelling->settings->dry_run)
        await_members(cancelling, server, &before, &now);
    for (const struct protection_entry *was = before.entries; was < before.entries + before.count;
         was++) {
        char what[32];
        text_format(what, sizeof what, "the %s", was->occasion);
        if (can_be_called_off(was))
            report_answer(cancelling, view_name(&view, was->id), what,
                          cancelling->settings->dry_run || !still_waits(&now, was));
    }
}

static bool is_in_queue(const struct group_queue *queue, const struct queue_entry *was)
{
    for (size_t i = 0; i < queue->count; i++)
        if (text_equal(queue->entries[i].id, was->id))
            return true;
    return false;
}

static bool await_hosts(struct cancelling *cancelling, struct server *server,
                        const struct group_queue *before, struct error *err)
{
    if (!records_change_protection(server, server_call_deadline(server), set_cancel,
                                   &cancelling->cancel, err))
        return false;
    for (size_t i = 0; i < before->count;) {
        if (!before->entries[i].can_cancel ||
            !is_in_queue(&server->group->queue, &before->entries[i]))
            i++;
        else if (os_clock_ms() >= cancelling->deadline ||
                 !net_sleep(server->net, os_clock_ms() + POLL_MS, err))
            break;
        else
            (void)group_read_queue(server, server_call_deadline(server), err);
    }
    return true;
}

/* A group's hosts hear of it as members do, and answer by leaving its queue. */
static void cancel_in_group(struct cancelling *cancelling, struct server *server)
{
    bool dry_run = cancelling->settings->dry_run;
    struct group_queue *before = malloc(sizeof *before);
    struct error error = {ERR_SYSTEM, "out of memory"};
    bool ok = before && server_find_way_in(server, &error) &&
              group_read_queue(server, server_call_deadline(server), &error);
    if (ok)
        *before = server->group->queue;
    if (!ok || (!dry_run && !await_hosts(cancelling, server, before, &error))) {
        error_wrap(&error, "cannot tell the group %s", server->group->name);
        fail(cancelling, &error, "run `bowout cancel` on each host");
        free(before);
        return;
    }
    for (const struct queue_entry *was = before->entries; was < before->entries + before->count;
         was++)
        if (was->can_cancel)
            report_answer(cancelling, was->name[0] ? was->name : was->id, "the restart or reboot",
                          dry_run || !is_in_queue(&server->group->queue, was));
    free(before);
}

int cmd_cancel(struct invocation *invocation)
{
    const struct settings *settings = &invocation->settings;
    struct cancelling cancelling = {.settings = settings,
                                    .cancel.at = calendar_now_ms() / 1000,
                                    .deadline = os_clock_ms() + settings->timeout_ms,
                                    .outcome.code = "nothing-waits"};
    struct outcome *outcome = &cancelling.outcome;
    struct local_servers local_servers;
    struct error error;
    uint64_t id = 0;
    if (!os_random(&id, sizeof id, &error))
        return cli_fail(invocation, &error);
    if (invocation->config_trouble.kind != ERR_NONE)
        log_warning("going on in spite of a bad setting: %s", invocation->config_trouble.text);
    text_format(cancelling.cancel.id, sizeof cancelling.cancel.id, "%016" PRIx64, id);
    os_user_name(cancelling.cancel.user, sizeof cancelling.cancel.user);
    cancelling.called_off = json_array();

    cancel_here(&cancelling);
    if (!local_servers_open(&invocation->choice, &local_servers, &error) && settings->all)
        fail(&cancelling, &error, "");
    find_too_late(&cancelling, &local_servers);
    local_servers_drop_clients(&local_servers);
    for (size_t i = 0; settings->all && i < local_servers.count; i++)
        (local_servers.servers[i]->group ? cancel_in_group : cancel_in_cluster)(
            &cancelling, local_servers.servers[i]);
    local_servers_close(&local_servers);

    if (outcome->exit_code == EXIT_DONE && !outcome->why[0]) {
        text_format(outcome->why, sizeof outcome->why, "no restart or reboot waits on %s",
                    settings->all ? "any member" : "this host");
        log_info("%s", outcome->why);
    }
    run_log_outcome(outcome);
    if (settings->json) {
        json_t *json = report_outcome(outcome);
        json_object_set(json, "cancelled", cancelling.called_off);
        cli_print_json(json);
    }
    json_decref(cancelling.called_off);
    return (int)outcome->exit_code;
}
