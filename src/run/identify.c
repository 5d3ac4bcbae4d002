#include "run/identify.h"

#include <string.h>

#include "os/system.h"
#include "server/ask.h"
#include "server/open.h"
#include "server/ownership.h"
#include "server/service.h"
#include "util/duration.h"
#include "util/log.h"

#define OTHER_PORTS_MS SECONDS(1)

/* Its configuration says which signal makes it leave, even where the server will not tell us. */
static void recall_identity(const struct server *server, struct identity *identity)
{
    const struct target *target = &server->target;
    *identity = server->state.self;
    if (target->leaves_known) {
        identity->client = target->known_client;
        identity->leaves_on_terminate = target->leaves_on_terminate;
        identity->leaves_on_interrupt = target->leaves_on_interrupt;
    }
}

/* Then the server is not asked anything: it may be hung, or have left and be on its way out. */
static bool is_prepared_stop(const struct identifying *run)
{
    struct error ignored;
    return request_is_stop_event(run->event->request) &&
           ownership_judge(run->server, false, run->process, &ignored) &&
           run->process->state == PROCESS_SERVER && run->process->prepared;
}

/* A resume outlasts the process that it began with, and the next may listen elsewhere. */
static void follow_restart(const struct identifying *run)
{
    struct server *server = run->server;
    const struct request *request = run->event->request;
    bool has_exited = server->process && !os_process_running(server->process);
    if (request->goal == GOAL_RESUME && request->kind != RUN_START &&
        (has_exited || !run->event->answered))
        server_follow(server);
}

/* The server itself says whether its maintenance mode is ours, so lost state does not strand it. */
static void look_for_maintenance(const struct identifying *run)
{
    struct backend *backend = run->server->backend;
    struct error error;
    if (run->event->request->goal == GOAL_RESUME && backend->ops->cluster.in_maintenance &&
        !run->event->request->maintenance &&
        !backend->ops->cluster.in_maintenance(backend, run->event->next->deadline,
                                              &run->result->in_maintenance, &error))
        log_debug("cannot tell whether it is in maintenance: %s", error.text);
}

/* Only a stop that holds has any use for the answer. */
static bool shows_life(const struct identifying *run, const struct error *cause)
{
    return run->event->request->hold_ms == 0 || run->server->carrier || run->process->prepared ||
           (cause->kind != ERR_DOWN && cause->kind != ERR_TIMEOUT) ||
           server_shows_life(run->server,
                             duration_min(os_clock_ms() + OTHER_PORTS_MS, run->event->hard_end));
}

bool identify_perform(const struct identifying *run, struct error *err)
{
    struct server *server = run->server;
    const struct request *request = run->event->request;
    memset(run->identity, 0, sizeof *run->identity);
    follow_restart(run);
    bool answered = false;
    if (server->backend && is_prepared_stop(run))
        error_set(err, ERR_DOWN, "it is being stopped");
    else if (server_has_cluster(server))
        answered = server_ask(server, run->event->next->deadline, run->identity, err);
    bool has_ended =
        server_is_down(server) || (server->process && !os_process_running(server->process));
    if (server->carrier && has_ended && (request->goal == GOAL_RESUME || request_stops(request)))
        answered = error_set(err, ERR_DOWN, "%s is not running", server_name(server));
    if (answered && !server->carrier)
        look_for_maintenance(run);
    bool ok = ownership_judge(server, answered, run->process, err) && answered;
    if (!ok)
        recall_identity(server, run->identity);
    else if (!run->identity->name[0] && text_equal(run->identity->id, server->state.self.id))
        text_copy(run->identity->name, sizeof run->identity->name, server->state.self.name);
    if (!os_process_can_terminate())
        run->identity->leaves_on_terminate = run->identity->leaves_on_interrupt;
    if (!ok)
        run->result->shows_life = shows_life(run, err);
    if (request_stops(request) && !request_is_stop_event(request) &&
        run->process->state == PROCESS_SERVER)
        ownership_find_manager(server, run->process);
    if (ok && !run->identity->client) {
        service_read_setup(server);
        run->result->server = server->setup.process;
        run->result->has_changed = service_has_changed(server, run->identity);
    }
    if (server->group)
        run->result->server = run->process->mark;
    run->result->has_peers = server_has_peers(server);
    run->result->named_peers = server->target.peer_count > 0;
    return ok || !server_has_cluster(server);
}
