/* Holds a restart in front of the units that depend on the server.
 *
 * A unit's stop waits for that of every unit which is ordered after it. The restart gate is ordered
 * after all units, so it comes first, but while it works no unit can start. So it only makes a
 * transient unit, the hold, which is ordered after the units that this restart involves, and whose
 * stop lasts until it is killed. A list of dependents that `install` wrote would go out of date. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "init/jobs.h"
#include "init/systemd/job_list.h"
#include "init/systemd/systemd.h"
#include "os/system.h"

#define LIST_MAX ((size_t)1 << 20)
#define POLL_MS 2
#define USUAL_STOP_MS SECONDS(90)

static bool is_listed(const struct buffer *units, const char *unit)
{
    const char *listed = buffer_next_string(units, NULL);
    while (listed && !text_equal(listed, unit))
        listed = buffer_next_string(units, listed);
    return listed != NULL;
}

/* Adds the units that these properties of `unit` name and that have a job, each once. */
static void add_related(struct session *session, const char *unit, const char *const *properties,
                        sd_bus_message *jobs, struct buffer *units)
{
    const char *name = NULL;
    for (; *properties; properties++)
        if (job_unit_property(session, unit, *properties, "as") &&
            session_check(session, sd_bus_message_enter_container(session->reply, 'a', "s")))
            while (sd_bus_message_read_basic(session->reply, 's', &name) > 0)
                if (job_list_find(jobs, name).id && !is_listed(units, name) &&
                    !text_equal(name, SYSTEMD_RESTART_GATE))
                    buffer_append(units, name, strlen(name) + 1);
    session_check(session, units->failed ? -E2BIG : 0);
}

/* The unit, and those to which systemd has passed its restart on. */
static void list_involved(struct session *session, const char *unit, struct buffer *units)
{
    static const char *const DEPENDENTS[] = {"Unit.RequiredBy", "Unit.RequisiteOf", "Unit.BoundBy",
                                             "Unit.ConsistsOf", NULL};
    sd_bus_message *jobs = job_list_all(session);
    buffer_append(units, unit, strlen(unit) + 1);
    for (size_t at = 0; session->ok && at < units->length; at += strlen(units->data + at) + 1) {
        char name[INIT_UNIT_MAX]; /* the list may move as it grows */
        text_copy(name, sizeof name, units->data + at);
        add_related(session, name, DEPENDENTS, jobs, units);
    }
    sd_bus_message_unref(jobs);
}

static bool name_hold(const char *unit, char hold[INIT_UNIT_MAX], struct error *err)
{
    return systemd_companion_name(SYSTEMD_HOLD, unit, hold) ||
           error_set(err, ERR_USAGE, "the name of %s is too long", unit);
}

static void start_hold(struct session *session, const char *unit, const char *hold,
                       const struct buffer *involved)
{
    char title[2 * INIT_UNIT_MAX];
    sd_bus_message *call = NULL;
    text_format(title, sizeof title, "bowout's hold on the restart of %s", unit);
    if (session_check(session,
                      sd_bus_message_new_method_call(session->bus, &call, DESTINATION, MANAGER_PATH,
                                                     MANAGER, "StartTransientUnit")) &&
        session_check(session, sd_bus_message_append(call, "ss", hold, "ignore-dependencies")) &&
        session_check(session, sd_bus_message_open_container(call, 'a', "(sv)")))
        session_check(session,
                      sd_bus_message_append(
                          call, "(sv)(sv)(sv)(sv)(sv)(sv)(sv)(sv)", "Description", "s", title,
                          "DefaultDependencies", "b", 0, "IgnoreOnIsolate", "b", 1, "CollectMode",
                          "s", "inactive-or-failed", "Type", "s", "oneshot", "RemainAfterExit", "b",
                          1, "TimeoutStopUSec", "t", UINT64_MAX, "ExecStop", "a(sasb)", 1,
                          "/bin/sleep", 2, "sleep", "2147483647", 1));
    for (const char *name = NULL; session->ok && (name = buffer_next_string(involved, name));)
        session_check(session, sd_bus_message_append(call, "(sv)", "After", "as", 1, name));
    if (session->ok && session_check(session, sd_bus_message_close_container(call)) &&
        session_check(session, sd_bus_message_append(call, "a(sa(sv))", 0)))
        session_send(session, call);
    sd_bus_message_unref(call);
}

static bool is_in_state(struct session *session, const char *unit, const char *state)
{
    return text_equal(job_unit_text(session, unit, "Unit.ActiveState"), state);
}

/* The session's deadline bounds this. */
static void await_state(struct session *session, const char *unit, const char *state)
{
    while (session->ok && !is_in_state(session, unit, state) &&
           session_check(session, os_clock_ms() < session->deadline ? 0 : -ETIMEDOUT))
        (void)poll(NULL, 0, POLL_MS);
}

bool init_hold_restart(const char *unit, struct error *err)
{
    struct session session;
    struct buffer involved = {.limit = LIST_MAX};
    char hold[INIT_UNIT_MAX];
    if (!name_hold(unit, hold, err))
        return false;
    if (session_open(&session, CHANGE_MS, err) && is_in_state(&session, hold, "inactive")) {
        list_involved(&session, unit, &involved);
        start_hold(&session, unit, hold, &involved);
        await_state(&session, hold, "active");
    }
    /* A job that ignores the order keeps no other waiting. */
    session_ask(&session, "StopUnit", "ss", hold, "ignore-requirements");
    buffer_free(&involved);
    return session_close(&session) || error_wrap(err, "holding the restart of %s", unit);
}

bool init_release_restart(const char *unit, bool cancel, struct error *err)
{
    struct session session;
    struct job job;
    char hold[INIT_UNIT_MAX];
    if (!name_hold(unit, hold, err))
        return false;
    session_open(&session, CHANGE_MS, err);
    sd_bus_message *jobs = job_list_all(&session);
    uint32_t id = job_list_find(jobs, hold).id;
    sd_bus_message *held = cancel && id ? job_list_behind(&session, id) : NULL;
    /* The job of a dependent that has crashed meanwhile is also what brings it back. */
    while (job_list_next(held, &job))
        if (text_equal(job.type, "restart") && !text_equal(job.unit, SYSTEMD_RESTART_GATE) &&
            (text_equal(job.unit, unit) || job_unit_runs(&session, job.unit)))
            session_ask(&session, "CancelJob", "u", job.id);
    if (is_in_state(&session, hold, "active")) { /* its own stop still waits for a gate */
        session_ask(&session, "StopUnit", "ss", hold, "ignore-dependencies");
        await_state(&session, hold, "deactivating");
    }
    if (is_in_state(&session, hold, "deactivating")) {
        session_ask(&session, "KillUnit", "ssi", hold, "all", SIGTERM);
        await_state(&session, hold, "inactive");
    }
    sd_bus_message_unref(held);
    sd_bus_message_unref(jobs);
    return session_close(&session) || error_wrap(err, "releasing the restart of %s", unit);
}

static bool is_ours(const char *unit)
{
    return text_starts_with(unit, "bowout-") || text_starts_with(unit, SYSTEMD_SIDECAR "@");
}

/* A unit that runs loses nothing by a late restart. Nor does one that is only started for the sake
 * of this restart, unless it has crashed. */
static bool is_kept(struct session *session, const struct job *job, const struct buffer *pulled)
{
    if (is_ours(job->unit))
        return false;
    if (text_equal(job->type, "stop"))
        return true;
    if (is_listed(pulled, job->unit))
        return text_starts_with(job_unit_text(session, job->unit, "Unit.SubState"), "auto-restart");
    return !job_unit_runs(session, job->unit);
}

/* Looks at a held job, and at those that wait for it in turn. */
static void find_kept(struct session *session, sd_bus_message *jobs, const struct job *held,
                      char kept[INIT_UNIT_MAX])
{
    static const char *const PULLED[] = {"Unit.Wants", "Unit.Requires", "Unit.BindsTo", NULL};
    struct buffer pulled = {.limit = LIST_MAX};
    struct job job;
    if (is_kept(session, held, &pulled))
        text_copy(kept, INIT_UNIT_MAX, held->unit);
    sd_bus_message *behind = kept[0] ? NULL : job_list_behind(session, held->id);
    while (!kept[0] && job_list_next(behind, &job)) {
        if (!is_ours(job.unit) && !pulled.length)
            add_related(session, held->unit, PULLED, jobs, &pulled);
        if (is_kept(session, &job, &pulled))
            text_copy(kept, INIT_UNIT_MAX, job.unit);
    }
    sd_bus_message_unref(behind);
    buffer_free(&pulled);
}

bool init_read_restart(const char *unit, struct init_restart *restart, struct error *err)
{
    struct session session;
    struct job job;
    char hold[INIT_UNIT_MAX];
    *restart = (struct init_restart){0};
    if (!name_hold(unit, hold, err))
        return false;
    session_open(&session, QUESTION_MS, err);
    sd_bus_message *jobs = job_list_all(&session);
    uint32_t id = job_list_find(jobs, hold).id;
    restart->queued = text_equal(job_list_find(jobs, unit).type, "restart");
    restart->stopping = text_equal(job_list_find(jobs, unit).type, "stop");
    restart->held = id != 0;
    sd_bus_message *held = restart->held && restart->queued ? job_list_behind(&session, id) : NULL;
    while (job_list_next(held, &job)) {
        if (is_ours(job.unit))
            continue;
        restart->dependents += !text_equal(job.unit, unit);
        if (!restart->kept[0])
            find_kept(&session, jobs, &job, restart->kept);
    }
    sd_bus_message_unref(held);
    sd_bus_message_unref(jobs);
    return session_close(&session);
}

static struct session listener;

void init_stop_listening(void)
{
    if (listener.bus)
        (void)session_close(&listener);
    listener = (struct session){0};
}

/* systemd sends its signals to each direct connection, unasked. */
bool init_has_news(void)
{
    static struct error ignored;
    bool has_news = !listener.bus;
    int status = listener.bus || session_open(&listener, QUESTION_MS, &ignored) ? 1 : -ENOTCONN;
    while (status > 0 && (status = sd_bus_process(listener.bus, NULL)) != 0)
        has_news = true;
    if (status < 0)
        init_stop_listening();
    return has_news;
}

bool init_is_running(const char *unit)
{
    struct session session;
    struct error ignored;
    session_open(&session, QUESTION_MS, &ignored);
    bool runs = job_unit_runs(&session, unit);
    return session_close(&session) && runs;
}

bool init_restart_unit(const char *unit, struct error *err)
{
    return systemd_queue(SYSTEMD_TRY_RESTART, unit, err) || error_wrap(err, "restarting %s", unit);
}

int64_t init_usual_stop_ms(void)
{
    struct error ignored;
    int64_t limit_ms = NEVER;
    return systemd_default_stop_limit(&limit_ms, &ignored) && limit_ms < NEVER ? limit_ms
                                                                               : USUAL_STOP_MS;
}
