#include "cli/cli.h"
#include "daemon/daemon.h"
#include "daemon/prover.h"
#include "run/gate.h"
#include "run/waiter.h"

static bool is_event(const char *word)
{
    static const char *const EVENTS[] = {"stop",     "started", "drain",    "restart",
                                         "shutdown", "wait",    "pre-stop", "prove"};
    for (size_t i = 0; i < COUNT_OF(EVENTS); i++)
        if (text_equal(word, EVENTS[i]))
            return true;
    return false;
}

int cmd_hook(struct invocation *invocation)
{
    const struct settings *settings = &invocation->settings;
    const char *event = invocation->operands[0];
    struct outcome outcome;
    struct error err;
    if (text_equal(event, "stopped"))
        return hook_stopped(settings) ? EXIT_DONE : HOOK_EXIT_SERVER_FAILED;
    if (!is_event(event)) {
        error_set(&err, ERR_USAGE,
                  "there is no hook '%s': choose stop, stopped, started, drain, restart, shutdown, "
                  "wait, pre-stop or prove",
                  event);
        return cli_fail(invocation, &err);
    }
    if (invocation->config_trouble.kind != ERR_NONE)
        log_warning("going on in spite of a bad setting: %s", invocation->config_trouble.text);
    if (text_equal(event, "started"))
        return hook_started(&invocation->choice, &err) ? EXIT_DONE : cli_fail(invocation, &err);
    if (text_equal(event, "prove"))
        return prover_run(&invocation->choice, &err) ? EXIT_DONE : cli_fail(invocation, &err);
    if (text_equal(event, "wait"))
        return waiter_run(&invocation->choice);
    if (text_equal(event, "restart"))
        gate_hold_restarts(&invocation->choice, &outcome);
    else if (text_equal(event, "shutdown"))
        gate_pass(&invocation->choice, &outcome);
    else if (text_equal(event, "pre-stop"))
        gate_answer_pre_stop(&invocation->choice, &outcome);
    else if (text_equal(event, "drain"))
        hook_drain(&invocation->choice, &outcome);
    else
        hook_stop(&invocation->choice, &outcome);
    return cli_finish(invocation, &outcome);
}
