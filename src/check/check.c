/* The course of a check, and its findings about this host. */
#include "check/check.h"

#include <stdlib.h>
#include <time.h>

#include "run/stop_event.h"
#include "server/ask.h"
#include "server/preflight.h"
#include "state/report.h"
#include "util/duration.h"

static void check_process(struct check *check, struct server *server, const struct init_unit *unit)
{
    struct error err;
    long pid = server->target.pid;
    if (server->target.static_pod || unit->owner == INIT_OWNER_KUBELET) {
        check->target.static_pod = true;
        bool set_up = check_node(check, server);
        check_add(check, "process", set_up ? FINDING_OK : FINDING_WARN,
                  set_up ? NULL
                         : "run `bowout drain`, then move the manifest away or shut the host down",
                  "it is a Kubernetes pod, which the kubelet would start again, so `stop` refuses");
    } else if (server_is_down(server)) {
        return; /* the finding on the server says so */
    } else if (!server->process && server->target.pid_source != PID_NONE) {
        check_add(check, "process", FINDING_FAIL, "start the server, or correct --pid or --pidfile",
                  "%s names no running process", server->target.origins.pid);
    } else if (!server->process) {
        check_add(check, "process", FINDING_WARN, "pass --pid, --pidfile or --unit",
                  "no process of this server was found, so `stop` has none to signal");
    } else if (os_process_may_signal(server->process, &err)) {
        check_add(check, "process", FINDING_OK, NULL, "we may signal pid %ld", pid);
    } else if (unit->owner == INIT_OWNER_UNIT && err.kind == ERR_UNSUPPORTED) {
        check_add(check, "process", FINDING_OK, NULL, "pid %ld is stopped through %s", pid,
                  unit->name);
    } else {
        check_add(check, "process", FINDING_FAIL, "run bowout as root, or as the server's account",
                  "%s", err.text);
    }
}

static void check_unit(struct check *check, const struct settings *settings,
                       const struct init_unit *unit)
{
    char install[INIT_UNIT_MAX + 32];
    int64_t budget = stop_event_budget_ms(settings);
    if (unit->owner != INIT_OWNER_UNIT)
        return;
    text_format(install, sizeof install, "bowout install %s", unit->name);
    if (unit->exposure[0])
        check_add(check, "exposure", FINDING_FAIL, install, "%s", unit->exposure);
    if (!unit->drains_itself)
        check_add(check, "unit", FINDING_WARN, install,
                  "bowout does not run when %s stops, or when the host shuts down", unit->name);
    else if (unit->stop_limit_ms && unit->stop_limit_ms < budget)
        check_add(check, "unit", FINDING_WARN, install,
                  "%s allows a stop %s, but its time limits come to %s, so a stop will "
                  "give up its wait early",
                  unit->name, duration_show(unit->stop_limit_ms).text, duration_show(budget).text);
    else
        check_add(check, "unit", FINDING_OK, NULL,
                  "%s runs bowout when it stops, and allows it the %s that it may take", unit->name,
                  duration_show(budget).text);
}

static void check_last_stop(struct check *check, const struct local_state *state)
{
    char skipped[128];
    if (!state->last_stop.when[0])
        return;
    outcome_list_steps(state->last_stop.skipped, skipped, sizeof skipped);
    if (skipped[0])
        check_add(check, "last-stop", FINDING_WARN,
                  "mend the cause, which the log of that stop gives; a clean stop clears this",
                  "the stop at %s skipped %s: %s", state->last_stop.when, skipped,
                  state->last_stop.why);
    else if (state->last_stop.killed)
        check_add(check, "last-stop", FINDING_WARN,
                  "if the server is only slow to exit, raise kill-after",
                  "the stop at %s had to kill the server", state->last_stop.when);
    else
        check_add(check, "last-stop", FINDING_OK, NULL, "the stop at %s did every step",
                  state->last_stop.when);
}

static void check_state(struct check *check, const struct server *server)
{
    struct error err;
    if (!store_check(&server->store, &err))
        check_add(check, "state", FINDING_FAIL,
                  "mend that, or name another folder with --state-dir",
                  "%s; a drain needs that folder", err.text);
}

static void check_discovery(struct check *check, const struct server *server)
{
    const struct target *target = &server_carrier(server)->target;
    if (server->trouble.kind != ERR_NONE)
        check_add(check, "discovery", FINDING_FAIL,
                  "correct that, or give the values yourself: --backend, --endpoint, and the "
                  "credentials that `bowout check --help` lists",
                  "%s", server->trouble.text);
    for (size_t i = 0; i < target->notes.count; i++) {
        const struct profile_note *note = &target->notes.items[i];
        check_add(check, note->name, FINDING_WARN, note->fix, "%s", note->detail);
    }
}

/* A file that bowout uses itself has a finding already, which only a graver one adds to. */
static bool is_reported(const struct check *check, const char *detail, enum finding_level level)
{
    for (size_t i = 0; i < check->count; i++)
        if (check->findings[i].level >= level && text_equal(check->findings[i].detail, detail))
            return true;
    return false;
}

static void check_preflight(struct check *check, struct server *server)
{
    static const enum finding_level LEVELS[] = {[PREFLIGHT_MET] = FINDING_OK,
                                                [PREFLIGHT_ENDING] = FINDING_WARN,
                                                [PREFLIGHT_DOUBTFUL] = FINDING_WARN,
                                                [PREFLIGHT_UNMET] = FINDING_FAIL};
    struct preflight preflight;
    bool has_configuration = false;
    server_preflight(server, &preflight);
    for (size_t i = 0; i < preflight.count; i++) {
        const struct preflight_item *item = &preflight.items[i];
        has_configuration |= item->is_configuration;
        if (!is_reported(check, item->detail, LEVELS[item->state]))
            check_add(check, item->name, LEVELS[item->state], item->fix, "%s", item->detail);
    }
    if (!has_configuration && server->target.unreadable.kind != ERR_NONE)
        check_add(check, "discovery", FINDING_WARN,
                  "correct that, or pass --endpoint; until then a stop goes by its process", "%s",
                  server->target.unreadable.text);
}

struct check *check_run(struct server *server)
{
    struct check *check = calloc(1, sizeof *check);
    if (!check)
        return NULL;
    server->read_only = true;
    bool sound = server->trouble.kind == ERR_NONE;
    if (sound && server_has_cluster(server))
        server_ask_ahead(server); /* which may find it elsewhere than its files say */
    check->target = server_carrier(server)->target;
    target_forget(&check->target);
    check_discovery(check, server);
    check_files(check, (int64_t)time(NULL));
    check_preflight(check, server);
    if (!sound)
        return check;
    if (server_has_cluster(server)) {
        (server->group ? check_group : check_cluster)(check, server);
        check_state(check, server);
    }
    if (!server->carrier) /* a rider's process is left to its service manager */
        check_process(check, server, server_unit(server));
    check_unit(check, &server->settings, server_unit(server));
    check_install(check, server_unit(server));
    check_host_limits(check, server);
    if (!server->carrier)
        check_neighbours(check, server);
    check_site_steps(check, &server->settings);
    check_last_stop(check, &server->state);
    return check;
}
