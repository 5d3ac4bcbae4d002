#include "run/gate.h"

#include "run/stop_event.h"
#include "server/roster.h"
#include "util/log.h"

struct gate {
    size_t count;
    struct server *servers[ROSTER_MAX];
    bool out_of_time; /* for one server, and so for the host */
    struct stop_watch watch;
    struct outcome *outcome;
};

static void run_ahead(struct gate *gate, struct server *server, bool hold_only)
{
    static const struct stop_event REBOOT = {.reason = OS_STOP_REBOOT, .ahead = true};
    struct request request;
    struct outcome outcome;
    if (gate->watch.dropped)
        return;
    stop_event_prepare(server, &REBOOT, &request);
    bool was_forced = request.waived[0];
    request.hold_only = hold_only;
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
        run_ahead(gate, gate->servers[i], i + 1 < gate->count);
    }
    /* Their proofs are as old as the wait for the last slot, so they are made again. */
    for (size_t i = 0; i + 1 < gate->count; i++)
        run_ahead(gate, gate->servers[i], false);
}

void gate_pass(const struct server_choice *choice, struct outcome *outcome)
{
    struct gate gate = {.watch.reason = OS_STOP_REBOOT, .outcome = outcome};
    struct roster roster;
    struct error error;
    *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "not-a-reboot"};
    if (os_manager_enter_shutdown() != OS_STOP_REBOOT) {
        text_copy(outcome->why, sizeof outcome->why, "the machine is not rebooting");
        return;
    }
    if (!roster_open(choice, &roster, &error))
        log_warning("going on in spite of this: %s", error.text);
    for (size_t i = 0; i < roster.count; i++) {
        struct server *server = roster.servers[i];
        if (server->installation && server_has_cluster(server) && server->presence != PRESENCE_GONE)
            gate.servers[gate.count++] = server;
    }
    take_turns(&gate);
    if (!gate.watch.dropped)
        outcome->code = "drained";
    text_copy(outcome->why, sizeof outcome->why,
              gate.watch.dropped ? "the reboot was cancelled, or has become a power-off"
                                 : "the reboot goes on");
    log_info("%s", outcome->why);
    roster_close(&roster);
}
