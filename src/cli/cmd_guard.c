#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "os/console.h"
#include "os/events.h"
#include "os/system.h"
#include "run/history_writer.h"
#include "run/host.h"
#include "run/turn_record.h"
#include "server/ask.h"
#include "util/duration.h"
#include "util/log.h"
#include "util/sha256.h"

/* As a shell reports them. */
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define SALT_SUFFIX ".salt"
#define SALT_MAX 64

/* Which turn a `guard` takes. The slot's reason tells a repeat, which takes up the turn that a
 * failed run has kept, from another command, which must not end that turn and release the roll. */

/* Arguments may hold a password, and the whole cluster can read the tag. Without the salt, which
 * stays on this host, no guess can be tried against it. */
static void find_salt(const struct server *server, struct buffer *salt)
{
    struct state_store store = server->store;
    struct error ignored; /* a drain refuses a folder that it cannot use, and says why */
    uint64_t random[2] = {0};
    text_format(store.stem, sizeof store.stem, "%s/guard", store.folder);
    if (store.folder[0] && store_read_file(&store, SALT_SUFFIX, salt, &ignored) && salt->length)
        return;
    buffer_free(salt);
    (void)os_random(random, sizeof random, &ignored);
    buffer_format(salt, "%016" PRIx64 "%016" PRIx64 "\n", random[0], random[1]);
    if (store.folder[0] && !server->settings.dry_run)
        (void)store_write_file(&store, SALT_SUFFIX, buffer_text(salt), &ignored);
}

/* Names a command for the default reason: its program, and a tag that stands for its arguments. */
static void guard_turn_label(struct server *server, char *const *command, char *out, size_t size)
{
    text_copy(out, size, command[0]);
    if (!command[1])
        return;
    struct buffer salt = {.limit = SALT_MAX};
    unsigned char digest[SHA256_SIZE] = {0};
    struct error ignored;
    struct sha256 *hash = sha256_new();
    find_salt(server, &salt);
    bool ok = hash && sha256_add(hash, buffer_text(&salt), salt.length);
    for (char *const *word = command; ok && *word; word++)
        ok = sha256_add(hash, *word, strlen(*word) + 1);
    if (!ok || !sha256_finish(hash, digest))
        (void)os_random(digest, sizeof digest, &ignored); /* then it repeats nothing */
    text_append(out, size, " [%02x%02x%02x%02x]", digest[0], digest[1], digest[2], digest[3]);
    sha256_free(hash);
    buffer_free(&salt);
}

static void append_quoted(char *out, size_t size, const char *word)
{
    text_append(out, size, "'");
    for (; *word; word++) {
        if (*word == '\'')
            text_append(out, size, "'\\''");
        else
            text_append(out, size, "%c", *word);
    }
    text_append(out, size, "'");
}

/* Is the member drained for something other than this command? Then `advice` says what to do. */
static bool is_kept_for_another(struct server *server, const char *label, char *advice, size_t size)
{
    struct request request;
    struct slot slot;
    struct error ignored;
    const char *id = server_ask_ahead(server);
    host_drain_request(server, label, &request);
    text_make_printable(request.reason);
    if (!server->backend || !server->state.drained ||
        !server_read_slot(server, server_call_deadline(server), &slot, &ignored) ||
        !slot_owned_by(&slot, id) || slot.record.kind != SLOT_DRAIN ||
        text_equal(slot.record.reason, request.reason))
        return false;
    text_format(advice, size,
                "%s is still drained for another command: once it is well, run `bowout resume`. "
                "If this one is to mend it or roll it back, take up that turn with --reason ",
                slot.record.owner_name);
    append_quoted(advice, size, slot.record.reason);
    return true;
}

/* host_drain(), which also says how to get into a turn that this host has kept for another. */
static bool guard_turn_take(struct host *host, const char *label)
{
    char advice[ERROR_TEXT_MAX] = "";
    for (size_t i = 0; i < host->local_servers.count && !advice[0]; i++) {
        struct server *server = host->local_servers.servers[i];
        if (server->state.drained && is_kept_for_another(server, label, advice, sizeof advice) &&
            run_wait_ms(&server->settings, GOAL_DRAIN, RUN_GUARD) > 0)
            log_warning("%s", advice);
    }
    if (host_drain(host, label))
        return true;
    if (advice[0] && text_equal(host->outcome.code, "slot-held"))
        text_copy(host->outcome.fix, sizeof host->outcome.fix, advice);
    return false;
}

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

static void tell_history(struct host *host, int status, const char *cause)
{
    for (size_t i = 0; i < host->local_servers.count; i++) {
        struct server *server = host->local_servers.servers[i];
        if (cause) /* which may be a request to stop */
            server->interruption.stops_seen = os_events_poll();
        history_writer_command(server, status, cause);
    }
}

static int after_command(const struct invocation *invocation, struct host *host, int status)
{
    const char *program = invocation->child[0];
    bool interrupted = os_events_poll() > 0;
    if (status == 0 && !interrupted)
        tell_history(host, status, NULL);
    if (status != 0 || interrupted) {
        if (interrupted)
            set_result(host, EXIT_FAILED, "interrupted", "interrupted while %s ran", program);
        else
            set_result(host, EXIT_FAILED, "command-failed", "%s failed with status %d", program,
                       status);
        tell_history(host, status, host->outcome.why);
        text_copy(host->outcome.fix, sizeof host->outcome.fix,
                  "keeping the slot, which halts the roll: repeat this command, or mend this "
                  "member and run `bowout resume`");
    } else if (invocation->settings.no_resume || init_shutdown_pending() ||
               turn_record_has_reboot()) {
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
        if (error.kind != ERR_INTERRUPTED)
            tell_history(host, error.kind == ERR_NOT_FOUND ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN,
                         error.text);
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
