#include "run/progress.h"

#include <string.h>

#include "os/system.h"
#include "os/terminals.h"
#include "server/ownership.h"
#include "util/calendar.h"
#include "util/duration.h"

/* Reminders start at --wait, within these bounds, and come half as often each time. */
#define REMIND_FIRST_LEAST_MS SECONDS(5)
#define REMIND_FIRST_MOST_MS MINUTES(5)
#define REMIND_MOST_MS MINUTES(30)
#define PASS_ON_EVERY_MS SECONDS(30)
/* A message to the manager is dropped while its queue is full, as during a reload. */
#define REPEAT_STATUS_MS SECONDS(10)
/* The same that `install` adds to a unit's limit. */
#define MANAGER_MARGIN_MS SECONDS(15)

/* By one budget at a time, so that the manager still ends a bowout that hangs. */
static void extend_limit(struct progress *progress, const struct event *event)
{
    const struct request *request = event->request;
    int64_t budget_ms = request->wait_ms + request->timeout_ms + request_site_ms(request);
    int64_t end = duration_min(event->hard_end, event->next->not_before + budget_ms);
    /* The first budget is within the unit's own limit. */
    if (!request_is_stop_event(request) || event->hard_end <= event->began + budget_ms ||
        end < progress->promised_end + SECONDS(1))
        return;
    progress->promised_end = end;
    init_report_stopping(duration_max(end - os_clock_ms(), 0) + request->kill_after_ms +
                         MANAGER_MARGIN_MS);
}

/* Is it too late for `proceed` to make a difference? */
static bool is_past_waiting(const struct event *event)
{
    enum action_type type = event->next->type;
    bool awaits_borrower = slot_is_lent(event->slot) && !event->epoch[0];
    return (event->outcome->out_of_time && !awaits_borrower) || type == ACTION_LEAVE ||
           type == ACTION_REMOVE || type == ACTION_SIGNAL || type == ACTION_AWAIT_EXIT ||
           type == ACTION_FINISH;
}

static void pass_on(const struct progress *progress, struct server *server, bool may_call)
{
    if (server->choice.on_wait)
        server->choice.on_wait(server->choice.context, server, &progress->note, may_call);
}

void progress_pause(struct progress *progress, struct server *server, const struct event *event)
{
    int64_t now = os_clock_ms();
    if (!progress->note.writer.pid || now < progress->pass_on_at)
        return;
    progress->pass_on_at = now + PASS_ON_EVERY_MS;
    server->interruption.barred = true;
    pass_on(progress, server, now + event->request->timeout_ms < event->wait_end);
    server->interruption.barred = false;
}

void progress_drop_note(struct progress *progress, struct server *server)
{
    if (!progress->note.writer.pid)
        return;
    hold_note_remove(&progress->place);
    progress->note = (struct hold_note){0};
    pass_on(progress, server, false);
}

static void begin_note(struct hold_note *note, const struct server *server,
                       const struct event *event)
{
    note->writer = ownership_mark_of(os_process_own_pid());
    text_copy(note->server, sizeof note->server, server_name(server));
    text_copy(note->endpoint, sizeof note->endpoint, server->target.endpoint.url);
    text_copy(note->reason, sizeof note->reason, event->request->reason);
    calendar_now(note->since);
}

/* The short waits within a hold, as for a proof, are neither its cause nor its end. */
static bool changes_note(const struct hold_note *note, const struct action *action)
{
    if (!action->waiting_for[0] || (note->held && !action->held && os_clock_ms() < note->until))
        return false;
    return !text_equal(note->waiting_for, action->waiting_for) ||
           note->until != action->waiting_until || (action->held && !note->held);
}

/* A note stands through the short steps between two waits, so that it does not come and go. */
static void keep_note(struct progress *progress, struct server *server, const struct event *event)
{
    const struct action *action = event->next;
    struct hold_note *note = &progress->note;
    struct error error;
    bool first = !note->writer.pid;
    const struct run_watch *watch = progress->watch;
    bool put_off = watch && watch->put_off;
    if (is_past_waiting(event))
        progress_drop_note(progress, server);
    if (is_past_waiting(event) || event->outcome->called_off ||
        !(changes_note(note, action) ||
          (action->between_attempts && !first && put_off != note->put_off)))
        return;
    if (first)
        begin_note(note, server, event);
    text_copy(note->member, sizeof note->member,
              event->self->name[0] ? event->self->name : note->server);
    text_copy(note->member_id, sizeof note->member_id, event->self->id);
    text_copy(note->waiting_for, sizeof note->waiting_for, action->waiting_for);
    note->until = action->waiting_until;
    note->held |= action->held;
    note->can_cancel = watch && watch->can_cancel;
    note->put_off = put_off;
    if (!hold_note_write(server, note, &progress->place, &error))
        log_write(first ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
                  "`bowout status` and `proceed` will not see this wait: %s", error.text);
    progress->pass_on_at = 0;
}

static void append_advice(const struct progress *progress, char *out, size_t size)
{
    if (progress->place.stem[0])
        text_append(out, size, "; %s", hold_note_advice(&progress->note));
    else if (os_process_can_terminate())
        text_append(out, size, "; SIGTERM to pid %ld lets it go, at the risk of an outage",
                    progress->note.writer.pid);
}

static void show_status(struct progress *progress, const struct action *action)
{
    const struct hold_note *note = &progress->note;
    const char *waiting_for = note->held ? note->waiting_for : action->waiting_for;
    char line[LOG_LINE_MAX] = "";
    if (action->type != ACTION_FINISH && waiting_for[0])
        text_format(line, sizeof line, "%swaiting for %s", note->held ? "held, " : "", waiting_for);
    if (line[0] && note->writer.pid)
        append_advice(progress, line, sizeof line);
    if (!line[0] && !progress->status[0])
        return;
    int64_t now = os_clock_ms();
    if (!text_equal(progress->status, line) || now >= progress->repeat_status_at) {
        progress->repeat_status_at = now + REPEAT_STATUS_MS;
        text_copy(progress->status, sizeof progress->status, line);
        init_report_status(line);
    }
    int64_t until = note->held ? note->until : action->waiting_until;
    int64_t left = until - now;
    /* The time comes first, where a narrow terminal does not cut it off. */
    if (line[0] && until < NEVER && left >= SECONDS(1))
        log_progress("[%s left] %s", duration_show(left / 1000 * 1000).text, line);
    else
        log_progress("%s", line);
}

static void announce(struct progress *progress, const struct request *request)
{
    const struct hold_note *note = &progress->note;
    int64_t now = os_clock_ms();
    int64_t least =
        duration_min(duration_max(request->wait_ms, REMIND_FIRST_LEAST_MS), REMIND_FIRST_MOST_MS);
    bool reminds = now >= progress->remind_at;
    bool has_news =
        !text_equal(progress->logged, note->waiting_for) && now >= progress->logged_at + least;
    if (!reminds && !has_news)
        return;
    char line[LOG_LINE_MAX];
    hold_note_describe(note, line, sizeof line);
    if (note->until < NEVER && note->until >= now + SECONDS(1))
        text_append(line, sizeof line, "; %s left",
                    duration_show((note->until - now) / 1000 * 1000).text);
    append_advice(progress, line, sizeof line);
    log_warning("%s", line);
    text_copy(progress->logged, sizeof progress->logged, note->waiting_for);
    progress->logged_at = now;
    if (!reminds)
        return;
    progress->remind_after_ms =
        duration_min(duration_max(2 * progress->remind_after_ms, least), REMIND_MOST_MS);
    progress->remind_at = now + progress->remind_after_ms;
    os_terminals_tell(line);
}

void progress_update(struct progress *progress, struct server *server, const struct event *event)
{
    extend_limit(progress, event);
    if (request_is_stop_event(event->request))
        keep_note(progress, server, event);
    show_status(progress, event->next);
    if (progress->note.held)
        announce(progress, event->request);
}

enum permit progress_permit(const struct progress *progress)
{
    return hold_note_permit(&progress->place);
}

void progress_preflight(struct progress *progress, const struct preflight_result *found,
                        const char *member)
{
    char line[ERROR_TEXT_MAX] = "";
    bool blocks = found->certain && !found->allowed;
    if (progress->was_blocked && !blocks)
        log_info("%s", found->certain ? "going on, as a drain has allowed" : "that is mended");
    if (!member[0])
        member = "the server";
    if (found->why[0])
        text_format(line, sizeof line, "%s %s not come back: %s", member,
                    found->certain ? "would" : "may", found->why);
    if (line[0] && !text_equal(line, progress->preflight))
        log_warning("%s", line);
    text_copy(progress->preflight, sizeof progress->preflight, line);
    progress->was_blocked = blocks;
}
