#include <stdlib.h>

#include "cli/cli.h"
#include "os/events.h"
#include "os/system.h"
#include "run/hold_note.h"
#include "server/ownership.h"
#include "util/duration.h"

#define POLL_MS 50

/* What bowout.conf says of the server is for finding it, and narrows nothing here. */
static bool names_server(const struct sources *sources)
{
    static const char *const NAMES[] = {"server", "unit",    "backend",      "endpoint",
                                        "pid",    "pidfile", "server-config"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (options_last(&sources->flags, NAMES[i]) ||
            options_last(&sources->environment, NAMES[i]))
            return true;
    return false;
}

static bool is_meant(const struct hold_note *note, const struct local_servers *local_servers)
{
    for (size_t i = 0; i < local_servers->count; i++)
        if (hold_note_is_about(note, local_servers->servers[i]) ||
            (local_servers->servers[i]->settings.server &&
             text_equal(local_servers->servers[i]->settings.server, note->server)))
            return true;
    return false;
}

/* No server is asked anything, and unless one is named none has to be found. */
static bool find(const struct invocation *invocation, struct hold_notes *found, struct error *err)
{
    struct local_servers local_servers;
    bool ok = local_servers_open(&invocation->choice, &local_servers, err);
    hold_notes_gather(found, NULL);
    for (size_t i = 0; i < local_servers.count; i++)
        hold_notes_gather(found, &local_servers.servers[i]->store);
    if (names_server(&invocation->sources)) {
        size_t kept = 0;
        for (size_t i = 0; i < found->count; i++) {
            if (!is_meant(&found->notes[i], &local_servers))
                continue;
            found->notes[kept] = found->notes[i];
            found->places[kept++] = found->places[i];
        }
        found->count = kept;
        ok = ok && local_servers_check(&local_servers, err);
    }
    local_servers_close(&local_servers);
    return ok || found->count > 0;
}

static bool await_answer(const struct hold_note *note, const struct state_store *place,
                         int64_t deadline, struct error *err)
{
    while (hold_note_permit(place) != PERMIT_NONE && ownership_mark_runs(&note->writer)) {
        if (os_events_poll() > 0 || os_clock_ms() >= deadline)
            return error_set(err, os_events_poll() > 0 ? ERR_INTERRUPTED : ERR_SYSTEM,
                             "the stop of %s is told to go, but bowout (pid %ld) has not answered",
                             note->member, note->writer.pid);
        os_events_wait(os_clock_ms() + POLL_MS);
    }
    return true;
}

static void fail(struct outcome *outcome, const struct error *error, const char *fix)
{
    bool changed = outcome->changed;
    run_log_outcome(outcome);
    outcome_from_error(outcome, error);
    outcome->changed = changed;
    text_copy(outcome->fix, sizeof outcome->fix, fix);
}

/* Adds to `gone` each that has taken its leave. */
static void let_go(const struct invocation *invocation, const struct hold_notes *found,
                   struct outcome *outcome, json_t *gone)
{
    const struct settings *settings = &invocation->settings;
    enum permit permit = names_server(&invocation->sources) ? PERMIT_SERVER : PERMIT_HOST;
    int64_t deadline = os_clock_ms() + settings->timeout_ms;
    bool told[HOLD_NOTES_MAX] = {false};
    struct error error;
    for (size_t i = 0; i < found->count; i++) {
        told[i] = settings->dry_run || hold_note_give_permit(&found->places[i], permit, &error);
        outcome->changed |= told[i] && !settings->dry_run;
        if (told[i])
            continue;
        error_wrap(&error, "cannot let the stop of %s go", found->notes[i].member);
        fail(outcome, &error, "run this as root, or as the account of that stop event");
    }
    for (size_t i = 0; i < found->count; i++) {
        const struct hold_note *note = &found->notes[i];
        if (!told[i])
            continue;
        if (!settings->dry_run && !await_answer(note, &found->places[i], deadline, &error)) {
            fail(outcome, &error,
                 "it goes as soon as it runs again; if it hangs, its service "
                 "manager ends it at the unit's stop limit");
            continue;
        }
        char line[ERROR_TEXT_MAX];
        text_format(line, sizeof line, "%s the stop of %s (%s) go, which %s for %s",
                    settings->dry_run ? "dry run: would let" : "let", note->member, note->reason,
                    settings->dry_run ? "waits" : "was waiting", note->waiting_for);
        log_info("%s", line);
        if (outcome->exit_code == EXIT_DONE)
            text_append(outcome->why, sizeof outcome->why, "%s%s", outcome->why[0] ? "; " : "",
                        line);
        json_t *stop = hold_note_report(note);
        json_object_del(stop, "fix");
        json_array_append_new(gone, stop);
    }
}

int cmd_proceed(struct invocation *invocation)
{
    struct error error;
    struct hold_notes *found = calloc(1, sizeof *found);
    error_set(&error, ERR_SYSTEM, "out of memory");
    if (invocation->config_trouble.kind != ERR_NONE)
        log_warning("going on in spite of a bad setting: %s", invocation->config_trouble.text);
    if (!found || !find(invocation, found, &error)) {
        free(found);
        return cli_fail(invocation, &error);
    }
    struct outcome outcome = {.exit_code = EXIT_DONE};
    json_t *gone = json_array();
    if (found->count > 0) {
        outcome.code = invocation->settings.dry_run ? "dry-run" : "let-go";
        let_go(invocation, found, &outcome, gone);
    } else {
        outcome.code = "nothing-waits";
        text_format(outcome.why, sizeof outcome.why, "nothing waits to stop %s",
                    names_server(&invocation->sources) ? "that server" : "a server on this host");
        log_info("%s", outcome.why);
    }
    free(found);
    run_log_outcome(&outcome);
    if (invocation->settings.json) {
        json_t *json = report_outcome(&outcome);
        json_object_set(json, "stops", gone);
        cli_print_json(json);
    }
    json_decref(gone);
    return (int)outcome.exit_code;
}
