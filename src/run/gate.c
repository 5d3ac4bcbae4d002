#include "run/gate.h"

#include <string.h>

#include "discover/kubelet.h"
#include "os/events.h"
#include "os/file.h"
#include "os/system.h"
#include "run/stop_event.h"
#include "server/local_servers.h"
#include "server/node.h"
#include "util/duration.h"
#include "util/log.h"

#define POLL_MS 100

struct gate {
    size_t count;
    struct server *servers[LOCAL_SERVERS_MAX];
    bool out_of_time; /* for one server, and so for the host */
    int64_t deadline; /* at which the servers are stopped whatever we do, or NEVER */
    struct stop_watch watch;
    struct outcome *outcome;
};

static void fit(struct request *request, int64_t deadline)
{
    if (deadline < NEVER)
        stop_event_fit(request, duration_max(deadline - os_clock_ms(), 1), false);
}

static void run_ahead(struct gate *gate, struct server *server, enum extent extent)
{
    static const struct stop_event REBOOT = {.reason = INIT_STOP_REBOOT, .ahead = true};
    struct request request;
    struct outcome outcome;
    if (gate->watch.dropped)
        return;
    stop_event_prepare(server, &REBOOT, &request);
    fit(&request, gate->deadline);
    bool was_forced = request.waived[0];
    request.extent = extent;
    if (gate->out_of_time)
        text_copy(request.waived, sizeof request.waived, WAIVED_ALWAYS);
    run_watched(server, &request, &gate->watch, &outcome);
    if (outcome.exit_code != EXIT_DONE)
        log_warning("not holding the reboot for %s: %s", server_name(server), outcome.why);
    gate->out_of_time |= outcome.out_of_time && !was_forced;
    gate->outcome->changed |= outcome.changed;
    gate->outcome->skipped |= outcome.skipped;
}

static void take_turns(struct gate *gate)
{
    for (size_t i = 1; i < gate->count; i++)
        gate->servers[i - 1]->next_down = gate->servers[i];
    for (size_t i = 0; i < gate->count && !gate->watch.dropped; i++) {
        log_info("taking the turn of %s before the reboot", server_name(gate->servers[i]));
        run_ahead(gate, gate->servers[i], i + 1 < gate->count ? EXTENT_SLOT : EXTENT_GATE);
    }
    /* Their proofs are as old as the wait for the last slot, so they are made again. */
    for (size_t i = 0; i + 1 < gate->count; i++)
        run_ahead(gate, gate->servers[i], EXTENT_GATE);
}

static void gather(struct gate *gate, const struct server_choice *choice,
                   struct local_servers *local_servers)
{
    struct error error;
    if (!local_servers_open(choice, local_servers, &error))
        log_warning("going on in spite of this: %s", error.text);
    for (size_t i = 0; i < local_servers->count; i++) {
        struct server *server = local_servers->servers[i];
        if (server->installation && server_has_cluster(server) && !server_is_down(server))
            gate->servers[gate->count++] = server;
    }
}

static void run_now(const struct gate *gate, struct server *server, const struct stop_event *event)
{
    struct request request;
    struct outcome outcome;
    stop_event_prepare(server, event, &request);
    if (event->ahead && server_unit(server)->contains)
        request.extent = EXTENT_TURN;
    fit(&request, gate->deadline);
    run_sequence(server, &request, &outcome);
    run_log_outcome(&outcome);
}

static bool is_to_leave(const struct server *server, enum init_stop_reason reason)
{
    const char *policy = server->settings.policy;
    return text_equal(policy, "leave") ||
           (reason == INIT_STOP_POWEROFF && text_equal(policy, "leave-on-poweroff"));
}

/* Past the gate, a container's scope or daemon is stopped without waiting for its unit, and a pod
 * has none. So what is left of the stop event comes now: the turn, unless a reboot has taken that,
 * and a container's leave. */
static void see_containers_off(const struct gate *gate, enum init_stop_reason reason)
{
    bool needs_turn = reason == INIT_STOP_POWEROFF || reason == INIT_STOP_STOP;
    for (size_t i = 0; i < gate->count; i++) {
        struct server *server = gate->servers[i];
        bool contained = gate->deadline == NEVER && server_unit(server)->contains;
        if (needs_turn && (contained || (server->process && node_runs(server))))
            run_now(gate, server, &(struct stop_event){.reason = reason, .ahead = true});
        if (contained && is_to_leave(server, reason))
            run_now(gate, server, &(struct stop_event){.reason = reason, .no_signal = true});
    }
}

/* As gate_pass(), for servers that will be stopped by `deadline`. A pod's hook comes here before
 * the shutdown reaches the gate. */
static void pass(const struct server_choice *choice, enum init_stop_reason reason, int64_t deadline,
                 struct outcome *outcome)
{
    struct gate gate = {.deadline = deadline, .watch.reason = INIT_STOP_REBOOT, .outcome = outcome};
    struct local_servers local_servers;
    *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "not-a-reboot"};
    text_copy(outcome->why, sizeof outcome->why, "the machine is not rebooting");
    if (reason != INIT_STOP_REBOOT && reason != INIT_STOP_POWEROFF && reason != INIT_STOP_STOP)
        return;
    gather(&gate, choice, &local_servers);
    if (reason == INIT_STOP_REBOOT) {
        take_turns(&gate);
        if (gate.watch.dropped)
            reason = init_enter_shutdown();
        else
            outcome->code = "drained";
        text_copy(outcome->why, sizeof outcome->why,
                  gate.watch.dropped ? "the reboot was cancelled, or has become a power-off"
                                     : "the reboot goes on");
        log_info("%s", outcome->why);
    }
    if (reason != INIT_STOP_NONE)
        see_containers_off(&gate, reason);
    local_servers_close(&local_servers);
}

void gate_pass(const struct server_choice *choice, struct outcome *outcome)
{
    pass(choice, init_enter_shutdown(), NEVER, outcome);
}

/* When the kubelet will signal etcd, whatever we say; NEVER if that is not known. */
static int64_t find_deadline(const struct sources *sources)
{
    const struct node_kind *kind = node_kind_here(sources);
    struct kubelet_shutdown shutdown;
    struct error ignored;
    if (!kind || !node_read_shutdown(kind, &shutdown, &ignored))
        return NEVER;
    return os_clock_ms() + duration_min(shutdown.pod_ms, shutdown.kubelet_ms);
}

/* NULL if there is none to be had, which is no reason to skip the turn. */
static struct os_lock *await_lock(void)
{
    char path[OS_PATH_MAX];
    struct error err;
    struct os_lock *lock = NULL;
    text_format(path, sizeof path, "%s/pre-stop.lock", os_folder_of_boot());
    if (os_folder_make(os_folder_of_boot(), &err))
        while (!(lock = os_lock_take(path, &err)) && err.kind == ERR_CONFLICT && !os_events_poll())
            os_events_wait(os_clock_ms() + POLL_MS);
    if (!lock)
        log_warning("%s", err.text);
    return lock;
}

/* Several pods may have the hook. The first takes the turn, and the others wait for that. */
static void take_turn_once(const struct server_choice *choice, enum init_stop_reason reason,
                           struct outcome *outcome)
{
    char path[OS_PATH_MAX];
    char boot[BOOT_ID_MAX];
    struct buffer done_in = {.limit = BOOT_ID_MAX};
    struct error err;
    int64_t deadline = find_deadline(choice->sources);
    struct os_lock *lock = await_lock();
    os_boot_id(boot, sizeof boot);
    text_format(path, sizeof path, "%s/pre-stop.done", os_folder_of_boot());
    if (os_file_read(path, &done_in, &err) && text_equal(buffer_text(&done_in), boot)) {
        outcome->code = "drained";
        text_copy(outcome->why, sizeof outcome->why, "another pod's hook has taken the turn");
    } else {
        pass(choice, reason, deadline, outcome);
        if (!os_file_write(path, boot, strlen(boot), 0644, &err))
            log_warning("%s", err.text);
    }
    buffer_free(&done_in);
    os_lock_release(lock);
}

void gate_answer_pre_stop(const struct server_choice *choice, struct outcome *outcome)
{
    *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "not-a-reboot"};
    kubelet_take_call();
    enum init_stop_reason reason = kubelet_delayed();
    if (reason != INIT_STOP_NONE) {
        take_turn_once(choice, reason, outcome);
    } else {
        text_copy(outcome->why, sizeof outcome->why,
                  "the machine is not shutting down, so the pod need not wait");
        log_info("%s", outcome->why);
    }
    kubelet_answer_call();
}
