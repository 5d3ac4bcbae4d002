#include "run/identify.h"

#include <string.h>

#include "server/ask.h"
#include "server/open.h"
#include "server/ownership.h"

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
    return run->seq->request.stop_event &&
           ownership_judge(run->server, false, run->process, &ignored) &&
           run->process->state == PROCESS_SERVER && run->process->prepared;
}

/* A resume outlasts the process that it began with, and the next may listen elsewhere. */
static void follow_restart(const struct identifying *run)
{
    struct server *server = run->server;
    const struct request *request = &run->seq->request;
    bool has_exited = server->process && !os_process_running(server->process);
    if (request->goal == GOAL_RESUME && !request->automatic &&
        (has_exited || run->seq->silence.kind != ERR_NONE))
        server_follow(server);
}

/* The server itself says whether its maintenance mode is ours, so lost state does not strand it. */
static void look_for_maintenance(const struct identifying *run)
{
    struct backend *backend = run->server->backend;
    struct error error;
    if (run->seq->request.goal == GOAL_RESUME && backend->ops->cluster.in_maintenance &&
        !run->seq->request.maintenance &&
        !backend->ops->cluster.in_maintenance(backend, run->seq->action.deadline,
                                              &run->event->in_maintenance, &error))
        log_debug("cannot tell whether it is in maintenance: %s", error.text);
}

bool identify_perform(const struct identifying *run, struct error *err)
{
    struct server *server = run->server;
    const struct request *request = &run->seq->request;
    memset(run->identity, 0, sizeof *run->identity);
    follow_restart(run);
    bool answered = false;
    if (server->backend && is_prepared_stop(run))
        error_set(err, ERR_DOWN, "it is being stopped");
    else if (server_has_cluster(server))
        answered = server_ask(server, run->seq->action.deadline, run->identity, err);
    if (answered)
        look_for_maintenance(run);
    bool ok = ownership_judge(server, answered, run->process, err) && answered;
    if (!ok)
        recall_identity(server, run->identity);
    else if (!run->identity->name[0] && text_equal(run->identity->id, server->state.self.id))
        text_copy(run->identity->name, sizeof run->identity->name, server->state.self.name);
    if (!os_process_can_terminate())
        run->identity->leaves_on_terminate = run->identity->leaves_on_interrupt;
    bool stops = request->goal == GOAL_STOP || request->goal == GOAL_LEAVE;
    if (stops && !request->stop_event && run->process->state == PROCESS_SERVER)
        ownership_find_manager(server, run->process);
    run->event->has_peers = server_has_peers(server);
    run->event->named_peers = server->target.peer_count > 0;
    return ok || !server_has_cluster(server);
}
