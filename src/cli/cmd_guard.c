#include "cli/cli.h"
#include "os/console.h"
#include "os/events.h"
#include "run/guard_turn.h"
#include "util/duration.h"

/* As a shell reports them. */
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

static void set_result(struct host *host, enum exit_code exit_code, const char *code,
                       const char *format, ...) PRINTF_LIKE(4, 5);

static void set_result(struct host *host, enum exit_code exit_code, const char *code,
                       const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_vformat(host->outcome.why, sizeof host->outcome.why, format, args);
    va_end(args);
    host->outcome.exit_code = exit_code;
    host->outcome.code = code;
    if (exit_code == EXIT_DONE)
        log_info("%s", host->outcome.why);
}

/* A terminal's Ctrl-C reaches the command by itself, so only what else we get is passed on. */
static int await_command(struct os_process *child)
{
    unsigned passed_on = 0;
    while (os_process_running(child)) {
        struct error error;
        unsigned stops = os_events_poll();
        bool from_terminal = stops == 1 && os_events_stop_signal() == OS_SIGNAL_INTERRUPT &&
                             os_console_columns(OS_STDERR) > 0;
        if (stops > passed_on && !from_terminal &&
            !os_process_signal(child, stops == 1 ? os_events_stop_signal() : OS_SIGNAL_TERMINATE,
                               &error))
            log_warning("%s", error.text);
        passed_on = stops;
        os_process_wait(child, NEVER);
    }
    return os_process_exit_status(child);
}

static int after_command(const struct invocation *invocation, struct host *host, int status)
{
    const char *program = invocation->child[0];
    bool interrupted = os_events_poll() > 0;
    if (status != 0 || interrupted) {
        if (interrupted)
            set_result(host, EXIT_FAILED, "interrupted", "interrupted while %s ran", program);
        else
            set_result(host, EXIT_FAILED, "command-failed", "%s failed with status %d", program,
                       status);
        text_copy(host->outcome.fix, sizeof host->outcome.fix,
                  "keeping the slot, which halts the roll: repeat this command, or mend this "
                  "member and run `bowout resume`");
    } else if (invocation->settings.no_resume || init_shutdown_pending()) {
        set_result(host, EXIT_DONE, "slot-kept", "keeping the slot until the resume: %s",
                   invocation->settings.no_resume ? "--no-resume was given"
                                                  : "a shutdown is pending");
        cli_warn_of_no_resume(host);
    } else {
        host_each(host, GOAL_RESUME, RUN_GUARD);
    }
    int own = cli_finish_host(invocation, host);
    return status != 0 ? status : own;
}

static int guard(const struct invocation *invocation, struct host *host)
{
    const char *program = invocation->child[0];
    char label[SLOT_REASON_MAX];
    guard_turn_label(host->local_servers.servers[0], invocation->child, label, sizeof label);
    if (!guard_turn_take(host, label))
        return cli_finish_host(invocation, host);
    if (invocation->settings.dry_run) {
        log_info("dry run: would then run %s, and resume", program);
        return cli_finish_host(invocation, host);
    }
    cli_write_textfiles(&host->local_servers);
    struct os_spawn spawn = {.argv = invocation->child,
                             .output_to_stderr = invocation->settings.json};
    struct os_process *child = NULL;
    struct error error;
    if (os_events_poll() > 0)
        error_set(&error, ERR_INTERRUPTED, "interrupted before %s was run", program);
    else
        child = os_process_spawn(&spawn, &error);
    if (!child) {
        host_give_back(host);
        set_result(host, EXIT_FAILED, error_word(error.kind), "%s", error.text);
        int own = cli_finish_host(invocation, host);
        if (error.kind == ERR_INTERRUPTED)
            return own;
        return error.kind == ERR_NOT_FOUND ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    }
    log_info("running %s", program);
    int status = await_command(child);
    os_process_close(child);
    return after_command(invocation, host, status);
}

int cmd_guard(struct invocation *invocation)
{
    struct host host;
    struct error error;
    int status = host_open(&invocation->choice, GOAL_DRAIN, &host, &error)
                     ? guard(invocation, &host)
                     : cli_fail(invocation, &error);
    host_close(&host);
    return status;
}
