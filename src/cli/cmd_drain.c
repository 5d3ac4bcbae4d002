/* `drain`, `resume`, `freeze`, `thaw` and `handover`, which act on every server of the host. */
#include "cli/cli.h"
#include "server/group.h"
#include "server/wrapper.h"

static bool is_looked_after(struct server *server)
{
    struct wrapper wrapper;
    if (server->group)
        return server->installation && (!sources_typed_group(server->choice.sources) ||
                                        options_last(&server->installation->given, "group"));
    return server->installation || server->is_wrapper ||
           wrapper_find(server->target.parent_pid, &wrapper) || server_unit(server)->drains_itself;
}

void cli_warn_of_no_resume(struct host *host)
{
    for (size_t i = 0; i < host->local_servers.count; i++) {
        struct server *server = host->local_servers.servers[i];
        const struct outcome *outcome = &host->outcomes[i];
        bool holds_slot = outcome->drained && (!server->state.self.client || server->group) &&
                          !(outcome->skipped & STEP_SLOT) && !server->settings.dry_run;
        if (holds_slot && server->group && !is_looked_after(server))
            log_warning(
                "no unit here is installed in the group %s, so nothing will free this "
                "host's place after a reboot: run `bowout resume --group %s` once it is back",
                server->group->name, server->group->name);
        else if (holds_slot && !is_looked_after(server))
            log_warning("bowout is not installed for %s, so nothing will resume it after a reboot, "
                        "and no other member gets a turn: run `bowout resume` once it is back, "
                        "unless a `bowout daemon` or your init script does that",
                        server_name(server));
    }
}

static int act(struct invocation *invocation, enum goal goal)
{
    struct host host;
    struct error error;
    int status = EXIT_DONE;
    if (host_open(&invocation->choice, goal, &host, &error)) {
        if (goal != GOAL_DRAIN)
            host_each(&host, goal, RUN_COMMAND);
        else if (host_drain(&host, NULL))
            cli_warn_of_no_resume(&host);
        status = cli_finish_host(invocation, &host);
    } else {
        status = cli_fail(invocation, &error);
    }
    host_close(&host);
    return status;
}

int cmd_drain(struct invocation *invocation)
{
    return act(invocation, invocation->settings.cluster ? GOAL_SHUTDOWN : GOAL_DRAIN);
}

int cmd_resume(struct invocation *invocation)
{
    return act(invocation, GOAL_RESUME);
}

int cmd_freeze(struct invocation *invocation)
{
    struct error error;
    if (invocation->settings.reason)
        return act(invocation, GOAL_FREEZE);
    error_set(&error, ERR_USAGE,
              "freeze needs --reason TEXT, which everyone that it stops will see");
    return cli_fail(invocation, &error);
}

int cmd_thaw(struct invocation *invocation)
{
    return act(invocation, GOAL_THAW);
}

int cmd_handover(struct invocation *invocation)
{
    return act(invocation, GOAL_HANDOVER);
}
