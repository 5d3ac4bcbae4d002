/* `stop`, `leave` and `unlock`, which act on one server. */
#include "cli/cli.h"
#include "server/absence.h"

/* Without bowout the server would get its unit's signal, which is what --policy auto goes by. */
static void use_unit_signal(struct server *server, struct request *request)
{
    if (!server->process || settings_origin(server->settings, "stop-signal"))
        return;
    os_manager_owner(server->process, &server->unit);
    if (server->unit.owner == OS_OWNER_UNIT && server->unit.stop_signal == OS_SIGNAL_INTERRUPT)
        request->stop_signal = SIGNAL_INTERRUPT;
}

static int act(struct invocation *invocation, enum goal goal)
{
    struct servers servers;
    struct outcome outcome;
    struct error error;
    if (cli_servers_open(invocation, false, &servers, &error)) {
        struct request request;
        run_request(servers.opened[0], goal, OCCASION_COMMAND, &request);
        if (goal == GOAL_STOP)
            use_unit_signal(servers.opened[0], &request);
        run_sequence(servers.opened[0], &request, &outcome);
    } else if (goal == GOAL_STOP &&
               (error.kind == ERR_DOWN || absence_is_ours(&invocation->settings, &error))) {
        /* The process is gone, and with it all that there was to discover from. */
        outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "already-stopped"};
        text_format(outcome.why, sizeof outcome.why, "already stopped: %s", error.text);
        log_info("%s", outcome.why);
    } else {
        outcome_from_error(&outcome, &error);
    }
    cli_servers_close(&servers);
    return cli_finish(invocation, &outcome);
}

int cmd_stop(struct invocation *invocation)
{
    return act(invocation, GOAL_STOP);
}

int cmd_leave(struct invocation *invocation)
{
    return act(invocation, GOAL_LEAVE);
}

int cmd_unlock(struct invocation *invocation)
{
    return act(invocation, GOAL_UNLOCK);
}
