#include "cli/cli.h"
#include "join/join.h"

int cmd_join(struct invocation *invocation)
{
    if (!invocation->settings.env_file) {
        struct error error;
        error_set(&error, ERR_USAGE,
                  "join needs --env-file, for the variables that etcd must start with; "
                  "`bowout run --join` starts it itself");
        return cli_fail(invocation, &error);
    }
    struct outcome outcome;
    join_for_unit(&invocation->choice, invocation->child, &outcome);
    return cli_finish(invocation, &outcome);
}
