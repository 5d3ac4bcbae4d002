/* `stop`, `leave` and `unlock`, which act on one server. */
#include "cli/cli.h"

static int act(struct invocation *invocation, enum goal goal)
{
    struct local_servers local_servers;
    struct outcome outcome;
    struct error error;
    bool listed = local_servers_open(&invocation->choice, &local_servers, &error);
    local_servers_keep_typed_group(&local_servers);
    struct server *server = listed ? local_servers_pick_one(&local_servers, false, &error) : NULL;
    if (server && !server->group && invocation->operand_count > 0) {
        error_set(&error, ERR_USAGE,
                  "a cluster has one slot, so unlock takes a host only with --group");
        server = NULL;
    }
    if (server) {
        struct request request;
        run_request(server, goal, RUN_COMMAND, &request);
        text_copy(request.evictee, sizeof request.evictee, invocation->operands[0]);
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
