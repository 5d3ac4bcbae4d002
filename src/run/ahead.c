#include "run/ahead.h"

#include "run/stop_event.h"
#include "server/ask.h"
#include "util/log.h"

static bool is_asked_for(const struct server *server, struct turn_record *restarts)
{
    const struct ask *ask =
        restarts ? turn_record_find(restarts, server->installation->unit) : NULL;
    return !restarts || (ask && ask_waits(ask));
}

/* Two members of one cluster can never have the turn together. So a second one is left to its own
 * stop event, and so is one of which that cannot be told. */
static bool may_share_a_cluster(const struct ahead *ahead, struct server *server)
{
    struct cluster_view view;
    struct error err;
    for (size_t i = 0; i < ahead->count; i++) {
        struct server *other = ahead->servers[i];
        if (other->target.ops != server->target.ops || other->target.known_client ||
            server->target.known_client)
            continue;
        const char *id = server_ask_ahead(other);
        if (id[0] && server_is_usable(server, &err) && server_ask_ahead(server)[0] &&
            server->backend->ops->cluster.view(server->backend, server_call_deadline(server), &view,
                                               &err) &&
            !view_find(&view, id))
            continue;
        log_warning("leaving %s to its own stop event, since it may be in one cluster with %s",
                    server_name(server), server_name(other));
        return true;
    }
    return false;
}

void ahead_open(struct ahead *ahead, const struct server_choice *choice,
                struct turn_record *restarts)
{
    struct error error;
    ahead->count = 0;
    if (!local_servers_open(choice, &ahead->local_servers, &error))
        log_warning("going on in spite of this: %s", error.text);
    for (size_t i = 0; i < ahead->local_servers.count; i++) {
        struct server *server = ahead->local_servers.servers[i];
        if (server->installation && server_has_cluster(server) && !server_is_down(server) &&
            is_asked_for(server, restarts) && !may_share_a_cluster(ahead, server))
            ahead->servers[ahead->count++] = server;
    }
}

void ahead_close(struct ahead *ahead)
{
    local_servers_close(&ahead->local_servers);
    ahead->count = 0;
}

void ahead_prepare(struct ahead *ahead, enum init_stop_reason reason)
{
    for (size_t i = 0; i < ahead->count; i++)
        stop_event_prepare(ahead->servers[i], &(struct stop_event){.reason = reason, .ahead = true},
                           &ahead->requests[i]);
}

bool ahead_run(struct ahead *ahead, struct run_watch *watch)
{
    bool called_off = false;
    for (size_t i = 0; i < ahead->count; i++)
        log_info("taking the turn of %s before the %s", server_name(ahead->servers[i]),
                 ahead->requests[i].occasion);
    run_together(ahead->count, ahead->servers, ahead->requests, watch, ahead->outcomes);
    for (size_t i = 0; i < ahead->count; i++) {
        const struct outcome *outcome = &ahead->outcomes[i];
        called_off |= outcome->called_off;
        if (outcome->exit_code != EXIT_DONE && !outcome->called_off)
            log_warning("leaving %s to its own stop event: %s", server_name(ahead->servers[i]),
                        outcome->why);
    }
    return !called_off;
}

void ahead_admit(const struct ahead *ahead, struct turn_record *record)
{
    for (size_t i = 0; i < ahead->count; i++)
        turn_record_admit(record, ahead->servers[i], &ahead->outcomes[i]);
}
