/* The turn for a shutdown that cannot be put off: a power-off, one that the kubelet has begun, and
 * any on a host that has no waiter. */
#include "run/gate.h"

#include <stdlib.h>

#include "init/jobs.h"
#include "os/system.h"
#include "run/ahead.h"
#include "run/stop_event.h"
#include "server/node.h"
#include "util/duration.h"
#include "util/log.h"

#define ASK_EVERY_MS SECONDS(2)

struct hold {
    struct run_watch watch;
    struct ahead ahead;
    enum init_stop_reason reason;
    int64_t deadline;
    int64_t ask_at;     /* the manager, whether the reboot still stands */
    int64_t give_up_at; /* on the turn, and leave the wait to the servers' own stop events */
    int64_t end;        /* of the time for which a power-off keeps the other units waiting */
};

static bool calls_off(struct run_watch *watch, const struct event *latest, enum run_moment moment)
{
    struct hold *hold = (struct hold *)watch;
    char target[INIT_UNIT_MAX];
    (void)latest;
    if (moment == RUN_BUSY || (moment == RUN_PAUSED && os_clock_ms() < hold->ask_at) ||
        hold->ask_at == NEVER)
        return moment == RUN_PAUSED && os_clock_ms() >= hold->give_up_at;
    hold->ask_at = os_clock_ms() + ASK_EVERY_MS;
    enum init_stop_reason reason = init_read_shutdown(target);
    if (reason != INIT_STOP_UNKNOWN) /* a manager that reloads says nothing for a while */
        hold->reason = reason;
    return hold->reason != INIT_STOP_REBOOT;
}

/* Past the gate, a container's scope or daemon is stopped without waiting for its unit, and a pod
 * has none. A rider's carrier may stop before it. So the whole of their wait comes here. */
static bool has_no_later_wait(struct server *server)
{
    return server->carrier || server_unit(server)->contains ||
           (server->process && node_runs(server));
}

static void limit_power_off(struct hold *hold)
{
    const struct ahead *ahead = &hold->ahead;
    int64_t timeout_ms = 0;
    bool may_give_up = true;
    for (size_t i = 0; i < ahead->count; i++) {
        timeout_ms = duration_max(timeout_ms, ahead->requests[i].timeout_ms);
        may_give_up &= !has_no_later_wait(ahead->servers[i]);
    }
    hold->end = os_clock_ms() + timeout_ms;
    hold->give_up_at = may_give_up ? hold->end - timeout_ms / 3 : NEVER;
}

static bool take_turn(struct hold *hold, struct outcome *outcome)
{
    struct ahead *ahead = &hold->ahead;
    struct turn_record record;
    struct error ignored;
    ahead_prepare(ahead, hold->reason);
    for (size_t i = 0; hold->deadline < NEVER && i < ahead->count; i++)
        stop_event_fit(&ahead->requests[i], duration_max(hold->deadline - os_clock_ms(), 1), false);
    hold->ask_at = hold->reason == INIT_STOP_REBOOT && hold->deadline == NEVER ? 0 : NEVER;
    hold->give_up_at = NEVER;
    if (hold->reason != INIT_STOP_REBOOT)
        limit_power_off(hold);
    if (!ahead_run(ahead, &hold->watch))
        return false;
    struct os_lock *lock = turn_record_lock(&record, &ignored);
    ahead_admit(ahead, &record);
    turn_record_commit(&record, lock);
    for (size_t i = 0; i < ahead->count; i++) {
        outcome->changed |= ahead->outcomes[i].changed;
        outcome->skipped |= ahead->outcomes[i].skipped;
    }
    return true;
}

/* The network may be gone by the time that its own stop event gets its turn. */
static void step_down(const struct hold *hold, struct server *server)
{
    struct request request;
    struct outcome outcome;
    run_request(server, GOAL_STEP_DOWN, RUN_COMMAND, &request);
    request.timeout_ms = duration_max(hold->end - os_clock_ms(), 1);
    run_sequence(server, &request, &outcome);
    run_log_outcome(&outcome);
}

/* A client agent that merely leaves on its signal goes on serving the units that stop before it. */
static bool is_to_leave(struct server *server, enum init_stop_reason reason)
{
    struct request request;
    stop_event_prepare(server, &(struct stop_event){.reason = reason}, &request);
    bool by_signal = request.policy == POLICY_AUTO;
    return request_leaves(&request, &server->state.self) &&
           !(by_signal && (server->state.self.client || server_unit(server)->contains));
}

/* A leave needs the network, so it comes now. It is part of the server's own stop event. */
static void leave_now(const struct hold *hold, struct server *server)
{
    const struct init_unit *unit = server_unit(server);
    struct request request;
    struct outcome outcome;
    if (unit->contains) {
        stop_event_prepare(server, &(struct stop_event){.reason = hold->reason, .no_signal = true},
                           &request);
        run_sequence(server, &request, &outcome);
        run_log_outcome(&outcome);
    } else if (hold->reason != INIT_STOP_REBOOT && unit->owner == INIT_OWNER_UNIT) {
        log_info("stopping %s before the other units, since it is to leave", unit->name);
        init_stop_now(unit->name, duration_max(hold->end, os_clock_ms() + ASK_EVERY_MS));
    }
}

static void see_off(struct hold *hold, struct outcome *outcome)
{
    struct ahead *ahead = &hold->ahead;
    bool was_reboot = hold->reason == INIT_STOP_REBOOT;
    bool has_turn = take_turn(hold, outcome);
    if (!has_turn && was_reboot) {
        log_info("the reboot %s",
                 hold->reason == INIT_STOP_NONE ? "was cancelled" : "has become a power-off");
        has_turn = hold->reason != INIT_STOP_NONE && take_turn(hold, outcome);
    }
    for (size_t i = 0; hold->reason != INIT_STOP_NONE && i < ahead->count; i++) {
        if (!has_turn && !ahead->servers[i]->target.known_client)
            step_down(hold, ahead->servers[i]);
        else if (has_turn && hold->deadline == NEVER &&
                 is_to_leave(ahead->servers[i], hold->reason))
            leave_now(hold, ahead->servers[i]);
    }
}

enum init_stop_reason gate_hold(const struct server_choice *choice, enum init_stop_reason reason,
                                int64_t deadline, struct outcome *outcome)
{
    struct hold *hold = calloc(1, sizeof *hold);
    if (!hold)
        return reason;
    hold->watch.calls_off = calls_off;
    hold->reason = reason;
    hold->deadline = deadline;
    ahead_open(&hold->ahead, choice, NULL);
    see_off(hold, outcome);
    reason = hold->reason;
    ahead_close(&hold->ahead);
    free(hold);
    return reason;
}

void gate_leave_containers(const struct server_choice *choice)
{
    struct hold *hold = calloc(1, sizeof *hold);
    if (!hold)
        return;
    hold->reason = INIT_STOP_REBOOT;
    ahead_open(&hold->ahead, choice, NULL);
    for (size_t i = 0; i < hold->ahead.count; i++)
        if (is_to_leave(hold->ahead.servers[i], hold->reason))
            leave_now(hold, hold->ahead.servers[i]);
    ahead_close(&hold->ahead);
    free(hold);
}
