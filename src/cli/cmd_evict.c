#include "cli/cli.h"
#include "run/run.h"
#include "server/ask.h"

int cmd_evict(struct invocation *invocation)
{
    const char *member = invocation->operand_count > 0 ? invocation->operands[0] : NULL;
    struct error error;
    if (invocation->settings.dead ? member != NULL : !text_is_set(member)) {
        error_set(&error, ERR_USAGE, "evict takes either a member's name or id, or --dead");
        return cli_fail(invocation, &error);
    }
    struct local_servers local_servers;
    struct outcome outcome;
    struct server *server =
        local_servers_open_one(&invocation->choice, false, &local_servers, &error);
    if (server && server_find_way_in(server, &error))
        evict_run(server, member, RUN_COMMAND, &outcome);
    else
        outcome_from_error(&outcome, &error);
    local_servers_close(&local_servers);
    return cli_finish(invocation, &outcome);
}
