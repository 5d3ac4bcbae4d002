#include "cli/cli.h"
#include "run/evict.h"

/* The local server may be the very member that is down: its peers then do the work. */
static bool find_way_in(struct server *server, struct error *err)
{
    struct identity self;
    if (!server->backend)
        return error_set(err, ERR_USAGE, "this needs a cluster, and the backend is none");
    return server->backend->ops->identify(server->backend, server_call_deadline(server), &self,
                                          err) ||
           (error_is_transient(err->kind) && server_has_peers(server));
}

int cmd_evict(struct invocation *invocation)
{
    const char *member = invocation->operand_count > 0 ? invocation->operands[0] : NULL;
    struct error error;
    if (invocation->settings.dead ? member != NULL : !text_is_set(member)) {
        error_set(&error, ERR_USAGE, "evict takes either a member's name or id, or --dead");
        return cli_fail(invocation, &error);
    }
    struct servers servers;
    struct outcome outcome;
    if (cli_servers_open(invocation, false, &servers, &error) &&
        find_way_in(servers.opened[0], &error))
        evict_run(servers.opened[0], member, &outcome);
    else
        outcome_from_error(&outcome, &error);
    cli_servers_close(&servers);
    return cli_finish(invocation, &outcome);
}
