#include "cli/cli.h"
#include "run/evict.h"
#include "server/ask.h"

/* The local server may be the very member that is down: its peers then do the work. */
static bool find_way_in(struct server *server, struct error *err)
{
    struct identity self;
    return server_is_usable(server, err) &&
           (server_ask(server, server_call_deadline(server), &self, err) ||
            (error_is_transient(err->kind) && server_has_peers(server)));
}

int cmd_evict(struct invocation *invocation)
{
    const char *member = invocation->operand_count > 0 ? invocation->operands[0] : NULL;
    struct error error;
    if (invocation->settings.dead ? member != NULL : !text_is_set(member)) {
        error_set(&error, ERR_USAGE, "evict takes either a member's name or id, or --dead");
        return cli_fail(invocation, &error);
    }
    struct roster roster;
    struct outcome outcome;
    struct server *server = roster_open_one(&invocation->choice, false, &roster, &error);
    if (server && find_way_in(server, &error))
        evict_run(server, member, &outcome);
    else
        outcome_from_error(&outcome, &error);
    roster_close(&roster);
    return cli_finish(invocation, &outcome);
}
