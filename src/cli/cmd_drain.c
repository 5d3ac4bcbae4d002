/* `drain` and `resume`, which act on every server of the host. */
#include "cli/cli.h"

static int act(struct invocation *invocation, enum goal goal)
{
    struct host host;
    struct error error;
    int status = EXIT_DONE;
    if (host_open(&invocation->choice, goal, &host, &error)) {
        if (goal == GOAL_DRAIN)
            host_drain(&host, NULL);
        else
            host_each(&host, goal, OCCASION_COMMAND);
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
