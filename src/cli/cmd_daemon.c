#include "cli/cli.h"
#include "daemon/daemon.h"

static int serve(void *context)
{
    struct invocation *invocation = context;
    struct local_servers local_servers;
    struct error err;
    struct settings settings = invocation->settings;
    struct server_choice choice = invocation->choice;
    if (!api_check(&settings, &err))
        return cli_fail(invocation, &err);
    if (settings.unit)
        return api_serve_during(&choice, &settings, daemon_accompany, NULL);
    /* The server may not run yet, but several that do must be told apart. */
    const struct server *server = local_servers_open_one(&choice, true, &local_servers, &err);
    bool ok = server &&
              (server->presence != PRESENCE_AMBIGUOUS || local_servers_check(&local_servers, &err));
    if (ok) {
        choice = server->choice;
        settings = server->settings;
        settings.server = NULL; /* these two may point into what is about to be closed */
        settings.unit = settings.unit && choice.unit[0] ? choice.unit : settings.unit;
    }
    local_servers_close(&local_servers);
    return ok ? api_serve_during(&choice, &settings, daemon_accompany, NULL)
              : cli_fail(invocation, &err);
}

int cmd_daemon(struct invocation *invocation)
{
    return init_serve(serve, invocation);
}
