/* `stop`, `leave` and `unlock`, which act on one server. */
#include "cli/cli.h"

static int act(struct invocation *invocation, enum goal goal)
{
    struct local_servers local_servers;
    struct outcome outcome;
    struct error error;
    struct server *server =
        local_servers_open_one(&invocation->choice, false, &local_servers, &error);
    if (server) {
        struct request request;
        run_request(server, goal, RUN_COMMAND, &request);
        run_sequence(server, &request, &outcome);
        cli_write_textfiles(&local_servers);
    } else {
        outcome_from_error(&outcome, &error);
    }
    local_servers_close(&local_servers);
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
