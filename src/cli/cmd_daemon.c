#include "cli/cli.h"
#include "daemon/api/server.h"

static int serve(void *context)
{
    struct invocation *invocation = context;
    struct servers servers;
    struct error err;
    const struct settings *settings = &invocation->settings;
    /* The server may not run yet, but several that do must be told apart. */
    if (!api_check(settings, &err) ||
        (!settings->unit && !cli_servers_find(invocation, false, &servers, &err)))
        return cli_fail(invocation, &err);
    return api_serve_during(settings->unit ? settings : &servers.settings[0], daemon_accompany,
                            NULL);
}

int cmd_daemon(struct invocation *invocation)
{
    return os_manager_serve(serve, invocation);
}
