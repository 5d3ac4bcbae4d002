#include "run/run.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/together.h"
#include "os/system.h"
#include "run/notes.h"
#include "run/perform.h"
#include "server/group.h"
#include "server/ownership.h"

static bool settle_membership(const struct server *server, struct request *request,
                              struct error *err)
{
    static const struct identity STAYS_ON_SIGNALS;
    bool changes = request->goal == GOAL_EVICT || request_leaves(request, &STAYS_ON_SIGNALS);
    if (!changes || server_allows_member_changes(server, err))
        return true;
    if (request_is_stop_event(request))
        log_warning("keeping membership: %s", err->text);
    request->policy = POLICY_KEEP;
    return request_is_stop_event(request);
}

/* Adds what is new for each run, and drops what this kind of server does not have. */
static bool complete(const struct server *server, struct request *request, struct error *err)
{
    const struct backend_ops *ops = server->backend ? server->backend->ops : NULL;
    uint64_t id = 0;
    if (!os_random(&id, sizeof id, err)) {
        if (!request_is_stop_event(request))
            return false;
        id = (uint64_t)os_clock_ms();
    }
    text_format(request->run_id, sizeof request->run_id, "%016" PRIx64, id);
    request->clock_offset_ms = calendar_now_ms() - os_clock_ms();
    text_make_printable(request->reason);
    text_make_printable(request->user);
    if (!request_is_stop_event(request) && request->kind != RUN_START &&
        !site_steps_check(&server->settings, err))
        return false;
    request->promote &= ops && ops->cluster.promote;
    if (request->maintenance &&
        !(server->group ? group_client_ops(server) != NULL : ops && ops->cluster.maintenance)) {
        log_debug("this server has no maintenance mode");
        request->maintenance = false;
    }
    return !request->snapshot || (ops && ops->cluster.snapshot) ||
           error_set(err, ERR_USAGE, "--snapshot does not work with %s", ops ? ops->name : "none");
}

/* A stop event begins whatever the trouble, and waits for a mend. Without a backend, nothing could
 * ever answer a resume, and there is nobody to evict through. */
static bool may_begin(const struct server *server, const struct request *request, struct error *err)
{
    bool needs_backend = request->goal == GOAL_EVICT || request->snapshot ||
                         (request->goal == GOAL_RESUME && server_has_cluster(server));
    return request_is_stop_event(request) || (server->trouble.kind == ERR_NONE && !needs_backend) ||
           server_is_usable(server, err);
}

/* NULL, with the reason in `outcome`, if it cannot begin. */
static struct run *begin(struct server *server, const struct request *request,
                         struct run_watch *watch, struct outcome *outcome)
{
    struct request completed = *request;
    struct error error;
    struct run *run = calloc(1, sizeof *run);
    if (!run)
        error_set(&error, ERR_SYSTEM, "out of memory");
    else if (settle_membership(server, &completed, &error) && may_begin(server, request, &error) &&
             complete(server, &completed, &error))
        error_clear(&error);
    if (!run || error.kind != ERR_NONE) {
        outcome_from_error(outcome, &error);
        free(run);
        return NULL;
    }
    if (server->target.unreadable.kind != ERR_NONE)
        log_warning("going by the running process, since its files cannot be used: %s",
                    server->target.unreadable.text);
    run->server = server;
    run->request = completed;
    run->watch = watch;
    perform_start(run);
    return run;
}

static void end(struct run *run, struct outcome *outcome)
{
    struct server *server = run->server;
    const struct request *request = &run->request;
    net_close_connections(server->net);
    *outcome = run->seq.outcome;
    if (!request->dry_run && request->goal != GOAL_EVICT) /* which is about another member */
        notes_outcome(server, &run->latest,
                      run->history_writer.loaded ? &run->history_writer.local_history : NULL);
    else if (run->history_writer.loaded)
        notes_local_history(server, &run->history_writer.local_history);
    if (request_signals(request) && outcome->exit_code == EXIT_DONE && !request->dry_run &&
        (outcome->stopped || run->process.state == PROCESS_GONE))
        ownership_remove_pidfile(server);
    free(run);
}

void run_sequence(struct server *server, const struct request *request, struct outcome *outcome)
{
    run_watched(server, request, NULL, outcome);
}

void run_watched(struct server *server, const struct request *request, struct run_watch *watch,
                 struct outcome *outcome)
{
    struct run *run = begin(server, request, watch, outcome);
    if (!run)
        return;
    perform_until_yield(run);
    end(run, outcome);
}

/* Only the run that the host waits for has a note, so that `proceed` is answered. */
static void take_turns(struct together *together, struct run **runs, struct run_watch *watch)
{
    struct run *last = NULL;
    for (size_t i = 0; (i = together_next(together, os_clock_ms())) < together->count;) {
        struct run *run = runs[i];
        const struct action *action = &run->seq.action;
        if (last && last != run) {
            progress_drop_note(&last->progress, last->server);
            net_close_connections(last->server->net);
        }
        last = run;
        perform_until_yield(run);
        if (run->permit == PERMIT_SERVER)
            together->alone |= 1U << i;
        if (watch && action->type == ACTION_AWAIT_HOST && action->stage == STAGE_READY)
            together->called_off |= watch->calls_off(watch, &run->latest, RUN_READY);
    }
}

void run_together(size_t count, struct server *const *servers, const struct request *requests,
                  struct run_watch *watch, struct outcome *outcomes)
{
    _Static_assert(LOCAL_SERVERS_MAX <= TOGETHER_MAX, "all of a host's servers may go together");
    struct together together = {0};
    struct run *runs[TOGETHER_MAX];
    struct outcome *ends[TOGETHER_MAX];
    for (size_t i = 0; i < count; i++) {
        struct request request = requests[i];
        request.together = true;
        struct run *run = begin(servers[i], &request, watch, &outcomes[i]);
        together.called_off |= !run && !request_is_stop_event(&request);
        if (!run)
            continue;
        runs[together.count] = run;
        ends[together.count] = &outcomes[i];
        together.runs[together.count++] = &run->seq;
    }
    size_t begun = together.count;
    take_turns(&together, runs, watch);
    for (size_t i = 0; i < begun; i++)
        end(runs[i], ends[i]);
}

void run_with_rider(struct server *server, const struct request *request, struct outcome *outcome)
{
    struct request requests[2] = {[1] = *request};
    struct outcome outcomes[2] = {0};
    struct error error;
    if (!server_has_rider(server)) {
        run_sequence(server, request, outcome);
        return;
    }
    struct server *const servers[2] = {server_open_rider(server, &error), server};
    if (!servers[0]) {
        outcome_from_error(outcome, &error);
        return;
    }
    servers[0]->interruption = server->interruption;
    run_request(servers[0], request->goal, request->kind, &requests[0]);
    requests[0].wait_ms = request->wait_ms;
    requests[0].force = request->force;
    requests[0].ignore_freeze = request->ignore_freeze;
    requests[0].dry_run = request->dry_run;
    text_copy(requests[0].user, sizeof requests[0].user, request->user);
    text_copy(requests[0].reason, sizeof requests[0].reason, request->reason);
    if (request->goal == GOAL_RESUME)
        run_sequence(server, request, &outcomes[1]);
    else
        run_together(2, servers, requests, NULL, outcomes);
    if (request->goal == GOAL_RESUME && outcomes[1].exit_code == EXIT_DONE)
        run_sequence(servers[0], &requests[0], &outcomes[0]);
    *outcome = outcomes[outcomes[0].exit_code == EXIT_DONE ||
                        (outcomes[0].called_off && outcomes[1].exit_code != EXIT_DONE)];
    outcome->changed = outcomes[0].changed || outcomes[1].changed;
    server_close(servers[0]);
}

void run_log_outcome(const struct outcome *outcome)
{
    if (outcome->exit_code == EXIT_DONE)
        return;
    log_error("%s", outcome->why);
    if (outcome->fix[0])
        log_error("%s", outcome->fix);
}
