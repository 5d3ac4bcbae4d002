#include "cli/cli.h"
#include "join/join.h"

int cmd_join(struct invocation *invocation)
{
    struct settings settings = invocation->settings;
    if (invocation->operand_count > 0)
        settings.join = invocation->operands[0];
    if (!settings.env_file) {
        struct error error;
        error_set(&error, ERR_USAGE,
                  "join needs --env-file, for the variables that etcd must start with; "
                  "`bowout run --join` starts it itself");
        return cli_fail(invocation, &error);
    }
    struct outcome outcome;
    join_for_unit(&settings, invocation->child, &outcome);
    return cli_finish(invocation, &outcome);
}
