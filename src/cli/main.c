#include "config.h"

#include <stdio.h>

#include "cli/cli.h"
#include "daemon/metrics.h"
#include "init/init.h"
#include "os/console.h"
#include "os/events.h"
#include "os/system.h"
#include "util/log.h"

static int dispatch(struct invocation *invocation)
{
    const struct settings *settings = &invocation->settings;
    if (settings->version) {
        cli_print(COLOUR_NONE, "%s\n", PACKAGE_STRING);
        return EXIT_DONE;
    }
    if (settings->help) {
        cli_help(invocation->command);
        return EXIT_DONE;
    }
    invocation->choice.on_wait = metrics_on_wait;
    if (invocation->command->bit & (CMD_HOOK | CMD_GUARD))
        os_events_outlast_terminal();
    if (invocation->command->bit & (CMD_HOOK | CMD_RUN | CMD_DAEMON))
        os_console_keep_in_journal();
    return invocation->command->run(invocation);
}

/* A log that cannot be written must not keep a server from being started or stopped. */
static bool start_log(const struct invocation *invocation, struct error *err)
{
    struct settings settings = invocation->settings;
    if (invocation->command && (invocation->command->bit & (CMD_INSTALL | CMD_UNINSTALL)))
        settings.log_file = NULL; /* it is the service's, not ours */
    if (cli_start_log(&settings, err))
        return true;
    err->kind = ERR_USAGE;
    if (!invocation->command ||
        !(invocation->command->bit & (CMD_HOOK | CMD_RUN | CMD_DAEMON | CMD_PROCEED | CMD_CANCEL)))
        return false;
    log_warning("%s", err->text);
    return true;
}

int main(int argc, char **argv)
{
    static struct invocation invocation;
    struct error error;
    /* With the defaults, for what is said before the options have been read. */
    bool ok = cli_start_log(&invocation.settings, &error) && os_start(&argc, &argv, &error) &&
              init_connect(argv, &error);
    if (ok)
        init_distrust_environment(argv);
    ok = ok && os_events_start(&error) && cli_parse(argc, argv, &invocation, &error) &&
         start_log(&invocation, &error);
    int status = ok ? dispatch(&invocation) : cli_fail(&invocation, &error);
    /* The status of a command that changed something says what became of that, not of its report.
     */
    bool only_reports = !invocation.command || (invocation.command->bit & (CMD_STATUS | CMD_CHECK));
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_error("standard output could not be written");
        if (status == EXIT_DONE && only_reports)
            status = EXIT_FAILED;
    }
    cli_free(&invocation);
    return status;
}
