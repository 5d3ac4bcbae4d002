#include "server/server.h"

#include <stdlib.h>
#include <string.h>

#include "os/events.h"
#include "os/system.h"
#include "server/ownership.h"
#include "state/slot_codec.h"
#include "util/duration.h"

static bool is_interrupted(void *context)
{
    struct server *server = context;
    unsigned stops = os_events_poll();
    return !server->uninterruptible &&
           (stops > server->stops_seen || (!server->in_stop_event && server->cancelled &&
                                           server->cancelled(server->cancelled_context)));
}

static void add_route(struct server *server, const struct endpoint *route)
{
    if (text_equal(route->url, server->target.endpoint.url))
        return;
    for (size_t i = 0; i < server->route_count; i++)
        if (text_equal(server->routes[i].url, route->url))
            return;
    server->routes[server->route_count++] = *route;
}

static bool open_backend(struct server *server, struct error *err)
{
    const struct target *target = &server->target;
    struct error error;
    state_locate(&server->store, server->settings->state_dir, &target->endpoint);
    if (!state_load(&server->store, &server->state, &error) && server->store.stem[0])
        log_warning("ignoring the local state: %s", error.text);
    for (size_t i = 0; i < target->peer_count; i++)
        add_route(server, &target->peers[i]);
    size_t named = server->route_count;
    for (size_t i = 0; i < server->state.peer_count; i++)
        add_route(server, &server->state.peers[i]);
    struct backend_config config = {
        .net = server->net,
        .endpoint = target->endpoint,
        .peers = server->routes,
        .peer_count = server->route_count,
        .named_peer_count = named,
        .known_id = server->state.self.id,
        .tls = {target->cacert, target->cert, target->key, target->tls_server_name},
        .server_name_for_peers = target->server_name_for_peers,
        .user = target->user,
        .password = target->password,
        .token = target->token,
    };
    server->backend = target->ops->open(&config, err);
    return server->backend != NULL;
}

static struct server *make_server(const struct settings *settings, struct error *err)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server) {
        error_set(err, ERR_SYSTEM, "out of memory");
        return NULL;
    }
    server->settings = settings;
    server->net = net_new(is_interrupted, server, err);
    if (!server->net) {
        free(server);
        return NULL;
    }
    return server;
}

static bool resolve(struct server *server, long trusted_pid, struct error *err)
{
    return target_resolve(server->settings, trusted_pid, &server->target, err) &&
           (!server->target.ops || open_backend(server, err));
}

static bool open_process(struct server *server, struct error *err)
{
    if (server->target.pid == 0)
        return true;
    server->owns_process = true;
    server->process = os_process_open(server->target.pid, err);
    return server->process || err->kind == ERR_NOT_FOUND;
}

struct server *server_open(const struct settings *settings, struct error *err)
{
    struct server *server = make_server(settings, err);
    if (server && !(resolve(server, 0, err) && open_process(server, err))) {
        server_close(server);
        return NULL;
    }
    return server;
}

struct server *server_open_for(const struct settings *settings, struct os_process *process,
                               struct error *err)
{
    struct server *server = make_server(settings, err);
    if (!server)
        return NULL;
    struct error error;
    if (!resolve(server, os_process_pid(process), &error))
        server->trouble = error;
    server->process = process;
    server->target.pid = os_process_pid(process);
    server->target.pid_source = PID_TRUSTED;
    return server;
}

void server_close(struct server *server)
{
    if (!server)
        return;
    if (server->backend)
        server->backend->ops->close(server->backend);
    if (server->owns_process)
        os_process_close(server->process);
    net_free(server->net);
    target_forget(&server->target);
    free(server);
}

int64_t server_call_deadline(const struct server *server)
{
    int64_t limit = server->settings->timeout_ms;
    if (server->target.ops)
        limit = duration_min(limit, server->target.ops->capabilities.call_ms);
    return os_clock_ms() + limit;
}

bool server_has_peers(const struct server *server)
{
    return server->route_count > 0;
}

bool server_identify(struct server *server, int64_t deadline, struct identity *self,
                     struct error *err)
{
    struct process_report report;
    if (!server->backend)
        return error_set(err, ERR_USAGE, "this needs a cluster, and the backend is none");
    if (!server->backend->ops->identify(server->backend, deadline, self, err) ||
        !ownership_judge(server, true, &report, err))
        return false;
    return report.state != PROCESS_FOREIGN || error_set(err, ERR_REFUSED, "%s", report.why);
}

bool server_peek_slot(struct server *server, int64_t deadline, struct slot *slot, struct error *err)
{
    struct stored_slot stored = {0};
    memset(slot, 0, sizeof *slot);
    if (!server->backend->ops->slot_read(server->backend, deadline, &stored, err))
        return false;
    slot->revision = stored.revision;
    slot->stale = stored.stale;
    if (stored.revision == 0)
        return true;
    if (stored.size < sizeof stored.value) {
        slot_decode(stored.value, stored.size, slot);
    } else {
        slot->state = SLOT_UNREADABLE;
        text_format(slot->why, sizeof slot->why, "it is over the limit of %d bytes",
                    BACKEND_SLOT_MAX);
    }
    return true;
}

bool server_read_slot(struct server *server, int64_t deadline, struct slot *slot, struct error *err)
{
    return server_peek_slot(server, deadline, slot, err) &&
           (!slot->stale || error_set(err, ERR_UNAVAILABLE, "no leader answers for the slot"));
}
