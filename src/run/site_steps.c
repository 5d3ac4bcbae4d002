#include "run/site_steps.h"

#include "os/system.h"
#include "run/notes.h"
#include "server/group.h"
#include "server/memory.h"
#include "server/site_command.h"
#include "util/duration.h"
#include "util/log.h"

#define LOOK_EVERY_MS 20
#define VACATE_LOOK_MOST_MS SECONDS(1)
/* From the request to end to the kill. It is part of the limit. */
#define LAST_WORDS_MS SECONDS(1)

struct variables {
    char texts[8][SLOT_REASON_MAX + 32];
    char *list[9];
};

/* None is named like an option, since the command may well run bowout. */
static void describe_turn(const struct site_runner *runner, const char *step,
                          struct variables *variables)
{
    const struct server *server = runner->server;
    const struct event *event = runner->event;
    const struct request *request = event->request;
    const struct history_entry *turn = &server->state.local_history.turn;
    bool recalled = request->goal == GOAL_RESUME && turn->id[0];
    const char *const values[][2] = {
        {"STEP", step},
        {"MEMBER", event->self->name[0] ? event->self->name : server->target.member},
        {"MEMBER_ID", server->group ? server->group->host.id : event->self->id},
        {"BACKEND", server->backend ? server->backend->ops->name : "none"},
        {"OCCASION", recalled ? turn->kind : request->occasion},
        {"REASON", recalled ? turn->reason : request->reason},
        {"USER", recalled ? turn->user : request->user},
        {"CALLED_OFF", event->next->type == ACTION_CALL_OFF ? "true" : "false"},
    };
    _Static_assert(COUNT_OF(values) == COUNT_OF(variables->texts), "each needs its room");
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        text_format(variables->texts[i], sizeof variables->texts[i], "BOWOUT_TURN_%s=%s",
                    values[i][0], values[i][1]);
        text_make_printable(variables->texts[i]);
        variables->list[i] = variables->texts[i];
    }
    variables->list[COUNT_OF(values)] = NULL;
}

static void end_command(struct os_process *child, int64_t deadline)
{
    os_process_signal_all(child, OS_SIGNAL_TERMINATE);
    while (os_process_running(child) && os_clock_ms() < deadline)
        os_process_wait(child, deadline);
    os_process_signal_all(child, OS_SIGNAL_KILL);
    os_process_wait(child, os_clock_ms() + LOOK_EVERY_MS);
    (void)os_process_running(child); /* which reaps it */
}

static bool await_command(struct site_runner *runner, struct os_process *child, const char *title,
                          struct error *err)
{
    int64_t began = os_clock_ms();
    int64_t deadline = runner->event->next->deadline;
    int64_t last_words = duration_min(LAST_WORDS_MS, (deadline - began) / 10);
    bool going = true;
    while (going && os_process_running(child)) {
        int64_t now = os_clock_ms();
        going = now < deadline - last_words
                    ? runner->sleep(runner->context, now + LOOK_EVERY_MS, err)
                    : error_set(err, ERR_REFUSED, "%s did not finish within %s, and was ended",
                                title, duration_show(deadline - runner->event->now).text);
    }
    if (!going) {
        end_command(child, os_clock_ms() + last_words);
        if (err->kind == ERR_INTERRUPTED)
            error_set(err, ERR_INTERRUPTED, "%s was interrupted", title);
        return false;
    }
    int status = os_process_exit_status(child);
    if (status != 0)
        return error_set(err, ERR_REFUSED, "%s failed with status %d", title, status);
    log_info("%s succeeded in %s", title, duration_show(os_clock_ms() - began).text);
    return true;
}

/* Only the program is ever named, since its arguments may hold secrets. */
static bool run_command(struct site_runner *runner, const char *option, const char *line,
                        struct error *err)
{
    struct site_command command;
    struct variables variables;
    char title[ERROR_TEXT_MAX / 2];
    describe_turn(runner, option + sizeof "--" - 1, &variables);
    struct os_spawn spawn = {.argv = command.argv,
                             .extra_env = variables.list,
                             .is_server = true,
                             .output_to_stderr = true};
    struct os_process *child = NULL;
    if (site_command_parse(line, option, &command, err)) {
        text_format(title, sizeof title, "%s (%s)", option, command.argv[0]);
        if (!(child = os_process_spawn(&spawn, err)))
            error_wrap(err, "%s", option);
    }
    bool ok = child && await_command(runner, child, title, err);
    os_process_close(child);
    site_command_free(&command);
    return ok;
}

/* What an earlier run has done for the turn in which the member is still drained. */
static struct site_progress recall(const struct site_runner *runner)
{
    const struct local_state *state = &runner->server->state;
    struct site_progress fresh = {0};
    memory_reload(runner->server);
    text_copy(fresh.boot, sizeof fresh.boot, runner->event->request->boot);
    text_copy(fresh.epoch, sizeof fresh.epoch, runner->event->epoch);
    if (state->drained && text_equal(state->site.boot, fresh.boot) &&
        text_equal(state->site.epoch, fresh.epoch))
        fresh = state->site;
    return fresh;
}

static bool run_before_stop(struct site_runner *runner, struct error *err)
{
    struct site_progress progress = recall(runner);
    if (progress.before_stop) {
        log_info("--before-stop has run for this turn already");
        return true;
    }
    runner->ran_before_stop = true;
    if (!run_command(runner, "--before-stop", runner->server->settings.before_stop, err)) {
        runner->ran_before_stop = err->kind == ERR_REFUSED || err->kind == ERR_INTERRUPTED;
        return false;
    }
    progress.before_stop = true;
    notes_site(runner->server, &progress);
    return true;
}

static bool give_grace(struct site_runner *runner, struct error *err)
{
    const struct request *request = runner->event->request;
    struct site_progress progress = recall(runner);
    int64_t now = calendar_now_ms();
    if (!progress.unready_since) {
        runner->withdrew = true;
        progress.before_stop |= runner->ran_before_stop;
        progress.unready_since = now;
        progress.unready_until =
            now + request->site.grace_ms + request->timeout_ms + request->kill_after_ms;
        notes_site(runner->server, &progress);
    }
    int64_t left = request->site.grace_ms - duration_max(now - progress.unready_since, 0);
    if (left <= 0)
        return true;
    log_info("giving clients %s to move away", duration_show(left).text);
    return runner->sleep(runner->context,
                         duration_min(os_clock_ms() + left, runner->event->next->deadline), err);
}

static bool await_vacancy(struct site_runner *runner, struct error *err)
{
    struct server *server = runner->server;
    int64_t began = os_clock_ms();
    int64_t deadline = runner->event->next->deadline;
    while (!group_client_ops(server)->is_vacated(
        server->backend, duration_min(server_call_deadline(server), deadline), err)) {
        int64_t now = os_clock_ms();
        int64_t next = now + duration_min(LOOK_EVERY_MS + (now - began) / 10, VACATE_LOOK_MOST_MS);
        if (!error_is_transient(err->kind))
            return false;
        if (next + LOOK_EVERY_MS >= deadline)
            return error_wrap(err, "after %s", duration_show(now - began).text);
        if (!runner->sleep(runner->context, next, err))
            return false;
    }
    return true;
}

static bool call_off(struct site_runner *runner, struct error *err)
{
    const char *line = runner->server->settings.after_start;
    bool undoes = runner->ran_before_stop && line;
    if (runner->ran_before_stop || runner->withdrew)
        notes_site(runner->server, &(struct site_progress){0});
    runner->ran_before_stop = runner->withdrew = false;
    return !undoes || run_command(runner, "--after-start", line, err);
}

bool site_steps_perform(struct site_runner *runner, struct error *err)
{
    switch (runner->event->next->type) {
    case ACTION_BEFORE_STOP:
        return run_before_stop(runner, err);
    case ACTION_VACATE:
        return await_vacancy(runner, err);
    case ACTION_GRACE:
        return give_grace(runner, err);
    case ACTION_CALL_OFF:
        return call_off(runner, err);
    default:
        memory_reload(runner->server);
        return run_command(runner, "--after-start", runner->server->settings.after_start, err);
    }
}

static bool check_line(const char *line, const char *option, struct error *err)
{
    struct site_command command = {0};
    bool ok = !line || site_command_parse(line, option, &command, err);
    site_command_free(&command);
    return ok;
}

bool site_steps_check(const struct settings *settings, struct error *err)
{
    return check_line(settings->before_stop, "--before-stop", err) &&
           check_line(settings->after_start, "--after-start", err);
}
