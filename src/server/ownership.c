#include "server/ownership.h"

#include <string.h>

#include "os/inspect.h"
#include "os/system.h"
#include "server/wrapper.h"
#include "state/slot_codec.h"
#include "util/duration.h"
#include "util/log.h"

/* systemd's default, for a manager that does not say. */
#define MANAGER_LIMIT_MS SECONDS(90)
#define SUPERVISOR_GENERATIONS 2

static struct mark make_mark(const struct os_process *process)
{
    struct mark mark = {.pid = os_process_pid(process), .start = os_process_start(process)};
    os_boot_id(mark.boot, sizeof mark.boot);
    return mark;
}

struct mark ownership_mark_of(long pid)
{
    struct error error;
    struct os_process *process = pid ? os_process_open(pid, &error) : NULL;
    struct mark mark = process ? make_mark(process) : (struct mark){0};
    os_process_close(process);
    return mark;
}

bool ownership_mark_runs(const struct mark *mark)
{
    struct mark found = ownership_mark_of(mark->pid);
    if (found.start == 0)
        found.start = mark->start; /* hidden from us, so it may be the one */
    return mark_equal(mark, &found);
}

static enum os_listener find_listener(const struct server *server, bool answered)
{
    const struct endpoint *endpoint = &server->target.endpoint;
    const char *address = endpoint->host;
    if (answered && endpoint->port && server->backend && server->backend->address[0])
        address = server->backend->address;
    else if (endpoint->port && text_equal_nocase(address, "localhost"))
        address = "127.0.0.1";
    enum os_listener listener = os_process_listener(server->process, address, endpoint->port);
    /* An answer with no listener means address translation, which hides the socket. */
    return answered && listener == OS_LISTENER_NOBODY ? OS_LISTENER_UNKNOWN : listener;
}

static void judge_named(struct server *server, bool answered, const char *name,
                        struct process_report *report)
{
    const struct target *target = &server->target;
    enum os_listener listener = find_listener(server, answered);
    bool looks_right = text_starts_with(name, product_program(target->product));
    bool known =
        target->pid_source == PID_DISCOVERED || mark_equal(&report->mark, &server->state.process);
    server->is_wrapper = listener == OS_LISTENER_DESCENDANT && text_equal(name, "bowout");
    if (listener == OS_LISTENER_PROCESS || server->is_wrapper ||
        (listener == OS_LISTENER_NOBODY && known) ||
        (listener == OS_LISTENER_UNKNOWN && (known || (answered && looks_right))))
        return;
    if (listener == OS_LISTENER_DESCENDANT) {
        /* It may be a login shell, or init itself. */
        report->state = PROCESS_PROTECTED;
        text_format(report->why, sizeof report->why,
                    "pid %ld (%s) is not the server at %s, only one of its ancestors", target->pid,
                    name, target->endpoint.url);
    } else if (target->pid_source == PID_PIDFILE && name[0] && !looks_right) {
        report->state = PROCESS_GONE;
        text_format(report->why, sizeof report->why, "the pidfile %s is stale: pid %ld is %s",
                    server->settings.pidfile, target->pid, name);
    } else {
        report->state = PROCESS_FOREIGN;
        text_format(report->why, sizeof report->why, "pid %ld (%s) does not listen on %s",
                    target->pid, name, target->endpoint.url);
    }
}

/* A trusted process that is no server itself may be a container runtime's client, whose server is
 * nobody's descendant. Then an endpoint that the operator gave is taken at their word. */
static bool check_trusted(const struct server *server, const char *name, struct error *err)
{
    const struct target *target = &server->target;
    if (find_listener(server, true) != OS_LISTENER_OTHER ||
        (server->settings.endpoint && !text_starts_with(name, product_program(target->product))))
        return true;
    return error_set(err, ERR_REFUSED, "the server at %s is not pid %ld (%s): correct --endpoint",
                     target->endpoint.url, os_process_pid(server->process), name);
}

static void judge_absent(const struct server *server, struct process_report *report)
{
    const struct target *target = &server->target;
    report->state = target->pid_source == PID_NONE ? PROCESS_NONE : PROCESS_GONE;
    if (target->pid_source != PID_PIDFILE)
        text_format(report->why, sizeof report->why, "no process has pid %ld", target->pid);
    else if (target->pid == 0)
        text_format(report->why, sizeof report->why, "the pidfile %s names no process",
                    server->settings.pidfile);
    else
        text_format(report->why, sizeof report->why,
                    "the pidfile %s is stale: no process has pid %ld", server->settings.pidfile,
                    target->pid);
}

/* A command may have been aimed at the server, or at us as its wrapper. */
static bool names_server(const struct mark *mark, const struct os_process *process)
{
    struct mark own = make_mark(process);
    return mark_equal(mark, &own) ||
           (mark->pid == os_process_own_pid() && ownership_mark_runs(mark));
}

static bool is_prepared(const struct local_state *state, const struct os_process *process)
{
    return names_server(&state->prepared.process, process) &&
           (state->left || os_clock_ms() < state->prepared.until);
}

bool ownership_made_to_leave(const struct state_store *store, const struct os_process *process)
{
    struct local_state state;
    struct error ignored;
    return store_load(store, &state, &ignored) && state.left &&
           names_server(&state.process, process);
}

/* That there is no such process must not pass for a server that has stopped. */
static bool fits_nothing(const struct server *server)
{
    return server->backend ? server->presence == PRESENCE_WRONG_ENDPOINT &&
                                 server->target.pid_source == PID_NONE
                           : server->trouble.kind != ERR_NONE;
}

/* With no endpoint to hold it against, only discovery can vouch for a process that was named. */
static void judge_unresolved(const struct server *server, struct process_report *report)
{
    if (server->target.server_pid == server->target.pid)
        return;
    report->state = PROCESS_FOREIGN;
    text_copy(report->why, sizeof report->why, server->trouble.text);
}

bool ownership_judge(struct server *server, bool answered, struct process_report *report,
                     struct error *err)
{
    const struct target *target = &server->target;
    memset(report, 0, sizeof *report);
    report->has_left = server->state.left;
    answered &= !server->carrier; /* a rider's process has nothing to do with the endpoint */
    if (!answered && server_is_down(server)) {
        report->state = PROCESS_GONE;
        text_copy(report->why, sizeof report->why, server->absence.text);
    } else if (!answered && !server->process && !server->carrier && fits_nothing(server)) {
        report->state = PROCESS_FOREIGN;
        text_copy(report->why, sizeof report->why, "what was named is no server of this host");
    } else if (!server->process || !os_process_running(server->process)) {
        judge_absent(server, report);
    } else {
        char name[64] = "";
        if (!os_process_name(server->process, name, sizeof name))
            name[0] = '\0';
        report->state = PROCESS_SERVER;
        report->mark = make_mark(server->process);
        if (target->pid_source == PID_TRUSTED) {
            if (answered && !check_trusted(server, name, err))
                return false;
        } else if (server->backend && !server->carrier) {
            judge_named(server, answered, name, report);
        } else if (server_has_cluster(server) && !server->carrier) {
            judge_unresolved(server, report);
        } else if (target->pid_source == PID_PIDFILE &&
                   os_process_is_newer_than(server->process, server->settings.pidfile)) {
            report->state = PROCESS_FOREIGN;
            text_format(report->why, sizeof report->why,
                        "the pidfile %s is stale: pid %ld (%s) started after it was written",
                        server->settings.pidfile, target->pid, name);
        }
        report->prepared = is_prepared(&server->state, server->process);
        report->prepared_signal = server->state.prepared.signal;
    }
    if (report->state != PROCESS_SERVER)
        memset(&report->mark, 0, sizeof report->mark);
    enum os_listener listener = OS_LISTENER_UNKNOWN;
    if (target->unproven && answered && server->process)
        listener = find_listener(server, answered);
    return !target->unproven || !answered || listener == OS_LISTENER_PROCESS ||
           listener == OS_LISTENER_DESCENDANT ||
           error_set(err, ERR_REFUSED,
                     "%s comes from the environment, and no process here was found to be that "
                     "server: pass it as --endpoint if you mean it",
                     target->endpoint.url);
}

/* Signalled behind its wrapper's back, the server would seem to have crashed. */
static bool find_parent(struct server *server)
{
    const struct target *target = &server->target;
    struct wrapper wrapper;
    struct error ignored;
    if (!server->parent && target->server_pid == target->pid &&
        wrapper_find(target->parent_pid, &wrapper))
        server->parent = os_process_open(target->parent_pid, &ignored);
    return server->parent != NULL;
}

/* Linux cuts the name of a process after 15 characters. */
static bool is_supervisor(const char *name)
{
    static const char *const NAMES[] = {"runsv",     "supervisord",     "s6-supervise",
                                        "supervise", "supervise-daemo", "supervise-daemon"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (text_equal(name, NAMES[i]))
            return true;
    return false;
}

/* A script or a `bowout run` may stand between the two. */
static void find_supervisor(long pid, char *out, size_t size)
{
    for (int generation = 0; pid && !out[0] && generation < SUPERVISOR_GENERATIONS; generation++) {
        char name[64];
        struct os_facts facts = {0};
        struct error ignored;
        struct os_process *process = os_process_open(pid, &ignored);
        if (process && os_process_name(process, name, sizeof name) && is_supervisor(name))
            text_format(out, size, "%s (pid %ld)", name, pid);
        os_process_close(process);
        pid = os_inspect_process(pid, &facts, &ignored) ? facts.parent : 0;
        os_inspect_free(&facts);
    }
}

void ownership_find_manager(struct server *server, struct process_report *report)
{
    struct error error;
    uint64_t main_pid = 0;
    server_unit(server);
    /* As the unit's own ExecStop=, we would wait for a manager that is waiting for us. */
    if (server->unit.stopping && text_to_u64(os_getenv("MAINPID"), 10, &main_pid) &&
        main_pid == (uint64_t)(server->unit.contains ? server->unit.main_pid
                                                     : os_process_pid(server->process)))
        server->unit.owner = INIT_OWNER_NONE;
    if (server->unit.owner == INIT_OWNER_NONE)
        find_supervisor(server->target.parent_pid, report->supervisor, sizeof report->supervisor);
    if (server->target.static_pod || server->unit.owner == INIT_OWNER_KUBELET) {
        report->state = PROCESS_PROTECTED;
        text_copy(report->why, sizeof report->why,
                  "it is a Kubernetes static pod, which the kubelet would start again");
    } else if (server->unit.owner == INIT_OWNER_UNIT || server->is_wrapper || find_parent(server)) {
        report->managed = true;
        report->manager_limit_ms =
            server->unit.stop_limit_ms > 0 ? server->unit.stop_limit_ms : MANAGER_LIMIT_MS;
    } else if (!os_process_may_signal(server->process, &error)) {
        report->state = PROCESS_PROTECTED;
        text_copy(report->why, sizeof report->why, error.text);
    }
}

void ownership_remove_pidfile(const struct server *server)
{
    const char *path = server->settings.pidfile;
    struct error error;
    long pid = 0;
    if (path && target_read_pidfile(path, &pid, &error) && pid != 0 && pid == server->target.pid &&
        !os_file_remove(path, &error))
        log_warning("%s", error.text);
}
