#include "cli/cli.h"
#include "daemon/daemon.h"
#include "join/join.h"

static int serve(void *context)
{
    struct invocation *invocation = context;
    const struct settings *settings = &invocation->settings;
    struct supervised server = {.argv = invocation->child};
    struct error err;
    if (!api_check(settings, &err))
        return cli_fail(invocation, &err);
    if (!settings->join)
        return api_serve_during(&invocation->choice, settings, supervise, &server);

    struct join *join = join_prepare(&invocation->choice, invocation->child, &err);
    if (!join)
        return err.kind == ERR_INTERRUPTED ? EXIT_DONE : cli_fail(invocation, &err);
    server = (struct supervised){.argv = join_argv(join), .extra_env = join_env(join)};
    int status = api_serve_during(&invocation->choice, settings, supervise, &server);
    join_free(join);
    return status;
}

int cmd_run(struct invocation *invocation)
{
    return init_serve(serve, invocation);
}
