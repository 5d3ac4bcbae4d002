#include "server/ask.h"

#include <stdlib.h>
#include <string.h>

#include "backend/peer_probe.h"
#include "discover/processes.h"
#include "os/system.h"
#include "server/absence.h"
#include "server/group.h"
#include "server/memory.h"
#include "server/ownership.h"
#include "server/rider.h"
#include "server/target.h"
#include "state/slot_codec.h"
#include "util/calendar.h"
#include "util/duration.h"
#include "util/log.h"

struct question {
    struct server *server;
    int64_t deadline;
    struct identity *self;
    struct error *err;
};

static bool identify(const struct question *question, struct error *err)
{
    struct backend *backend = question->server->backend;
    return backend->ops->cluster.identify(backend, question->deadline, question->self, err);
}

/* One that rejects our credentials, is too old or is sealed has been found all the same. */
static bool was_reached(const struct error *err)
{
    return err->kind == ERR_NONE || err->kind == ERR_DENIED || err->kind == ERR_UNSUPPORTED ||
           err->kind == ERR_SEALED;
}

static bool try_route(const struct question *question, const struct server_route *route,
                      const char *origin)
{
    struct server *server = question->server;
    struct error error;
    if (!target_take_route(&server->settings, route, origin, &server->target, &error) ||
        !server_connect(server, &error))
        return false;
    if (identify(question, &error))
        error_clear(&error);
    if (was_reached(&error))
        *question->err = error;
    return was_reached(&error);
}

/* No credential goes out in the clear unless the socket is seen to speak no TLS. */
static bool try_socket(const struct question *question, const struct target *written,
                       const struct endpoint *socket, enum tls_probe answer)
{
    struct server_route route;
    char origin[64];
    if (answer == TLS_PROBE_REFUSED || !target_route(written, &route))
        return false;
    route.endpoint = *socket;
    if (socket->tls == (answer == TLS_PROBE_PLAIN) &&
        !tls_probe_other_scheme(socket, &route.endpoint))
        return false;
    if (!written->outdated && text_equal(route.endpoint.url, written->endpoint.url))
        return false; /* that has just failed */
    if (route.endpoint.tls && !route.tls_server_name[0])
        text_copy(route.tls_server_name, sizeof route.tls_server_name, written->name_under_tls);
    text_format(origin, sizeof origin, "the sockets of pid %ld", written->server_pid);
    return try_route(question, &route, origin);
}

/* Those that speak plain HTTP come first, since an attempt at TLS on a port of raft's is slow. */
static bool try_detours(const struct question *question, const struct target *written)
{
    enum tls_probe answers[TARGET_DETOURS_MAX];
    size_t count = written->detour_count;
    for (size_t i = 0; i < count; i++) {
        answers[i] = tls_probe(question->server->net, &written->detours[i], question->deadline);
        if (answers[i] == TLS_PROBE_PLAIN &&
            try_socket(question, written, &written->detours[i], answers[i]))
            return true;
    }
    for (size_t i = 0; i < count; i++)
        if (answers[i] != TLS_PROBE_PLAIN &&
            try_socket(question, written, &written->detours[i], answers[i]))
            return true;
    return false;
}

static bool same_route(const struct server_route *a, const struct target *b)
{
    return text_equal(a->endpoint.url, b->endpoint.url) && text_equal(a->cacert, b->cacert) &&
           text_equal(a->cert, b->cert) && text_equal(a->tls_server_name, b->tls_server_name);
}

/* First the way that led to this very process before, which alone knows its old TLS files. */
static bool try_others(const struct question *question, const struct target *written)
{
    struct server_record known = question->server->state.server;
    struct mark running = ownership_mark_of(written->server_pid);
    /* One that has yet to get TLS needs the new files for those of its peers that have it. */
    struct server_route next;
    if (!known.route.endpoint.tls && written->endpoint.tls && target_route(written, &next)) {
        next.endpoint = known.route.endpoint;
        known.route = next;
    }
    if (mark_equal(&known.process, &running) && !same_route(&known.route, written) &&
        try_route(question, &known.route, ORIGIN_STATE))
        return true;
    if (!written->outdated && written->endpoint.port)
        return try_socket(question, written, &written->endpoint,
                          tls_probe(question->server->net, &written->endpoint, question->deadline));
    return try_detours(question, written);
}

/* A server's files are often edited just before its restart. If it is found elsewhere, the
 * question has its answer. Otherwise the target is as it was. */
static bool find_elsewhere(const struct question *question)
{
    struct server *server = question->server;
    struct target *target = &server->target;
    struct target *written = malloc(sizeof *written);
    struct error error;
    if (!written)
        return false;
    *written = *target;
    bool found = try_others(question, written);
    if (found && written->unreadable.kind == ERR_NONE)
        profile_note(&target->notes, "discovery",
                     "restart the server, to put its files into effect",
                     "pid %ld answers at %s, not as its files say (%s, from %s): they have changed "
                     "since it started",
                     target->server_pid, target->endpoint.url, written->endpoint.url,
                     written->origins.endpoint);
    if (found) {
        log_write(server->read_only || server->told_moved ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO,
                  "the files of pid %ld have changed since it started: asking it at %s",
                  target->server_pid, target->endpoint.url);
        server->told_moved = true;
        target->from_files = false;
        text_copy(server->store.endpoint, sizeof server->store.endpoint, target->endpoint.url);
    } else if (!text_equal(target->origins.endpoint, written->origins.endpoint) ||
               !text_equal(target->endpoint.url, written->endpoint.url) || !server->backend) {
        *target = *written;
        if (!server_connect(server, &error))
            server->trouble = error;
    }
    target_forget(written);
    free(written);
    return found;
}

static bool ask_running(const struct question *question)
{
    struct server *server = question->server;
    const struct target *target = &server->target;
    struct error *err = question->err;
    bool may_have_moved = target->from_files && os_process_running(server->process);
    bool outdated = may_have_moved && target->outdated;
    /* Where its files point now, another server may answer. */
    if (outdated && find_elsewhere(question))
        return err->kind == ERR_NONE;
    if (!server->backend)
        return server_is_usable(server, err);
    if (identify(question, err))
        return true;
    bool conclusive = was_reached(err) || err->kind == ERR_TIMEOUT || err->kind == ERR_INTERRUPTED;
    return may_have_moved && !outdated && !conclusive && find_elsewhere(question) &&
           err->kind == ERR_NONE;
}

static bool ask_unseen(const struct question *question)
{
    struct server *server = question->server;
    struct error *err = question->err;
    /* While it is down, any local user can listen where it did. */
    if (server->presence == PRESENCE_DOWN) {
        *err = server->absence;
        return false;
    }
    bool answered = identify(question, err);
    if (server->presence == PRESENCE_PRESUMED_DOWN && (answered || err->kind != ERR_DOWN))
        server->presence = PRESENCE_UNKNOWN;
    else if (server->presence == PRESENCE_PRESUMED_DOWN)
        error_wrap(err, "%s", server->absence.text);
    else if (!answered && err->kind == ERR_DOWN && !server->state.self.id[0])
        server->presence =
            absence_list_running(NULL, err) ? PRESENCE_WRONG_ENDPOINT : PRESENCE_UNKNOWN;
    return answered;
}

/* As with a missing token, it runs and will not talk to us, and a signal can still stop it. */
static bool explain_failure(const struct server *server, struct error *err)
{
    const struct target *target = &server->target;
    /* libcurl reads the TLS files at each call, and does not always say which one it could not. */
    if (err->kind == ERR_TLS && strstr(err->text, "cannot load"))
        server_blame_credentials(server, err);
    if (err->kind == ERR_TLS && (target->traits & TRAIT_ISSUED_CERTIFICATE))
        error_set(err, ERR_DENIED,
                  "%s: with auto_encrypt or auto_config it comes from the Connect CA, so pass the "
                  "RootCert of /v1/connect/ca/roots",
                  err->text);
    return false;
}

static bool ask_own(struct server *server, int64_t deadline, struct identity *self,
                    struct error *err)
{
    const struct question question = {server, deadline, self, err};
    memset(self, 0, sizeof *self);
    if (!server->backend)
        return server_is_usable(server, err);
    if (server->target.unloaded.kind != ERR_NONE && !server_is_down(server))
        return error_set(err, ERR_DENIED, "%s", server->target.unloaded.text);
    if (!(server->presence == PRESENCE_RUNNING ? ask_running : ask_unseen)(&question))
        return explain_failure(server, err);
    if (memory_settle(server, self->id) &&
        !(server_connect(server, err) && identify(&question, err)))
        return false;
    error_clear(err);
    memory_sight(server);
    return true;
}

/* Only a client agent of this host has to say who it is. Any other carrier just keeps the keys, and
 * its members are the way in while it is down itself. */
static bool ask_as_rider(struct server *server, int64_t deadline, struct identity *self,
                         struct error *err)
{
    struct server *carrier = server->carrier;
    struct process_report report;
    struct cluster_view view;
    bool answered = server_is_usable(server, err) && ask_own(carrier, deadline, self, err);
    bool ok = answered ? ownership_judge(carrier, true, &report, err)
                       : server->trouble.kind == ERR_NONE && !carrier->target.known_client &&
                             err->kind != ERR_INTERRUPTED;
    if (answered && ok && !carrier->process && !self->client &&
        !carrier->capabilities.states_are_hearsay)
        (void)carrier->backend->ops->cluster.view(carrier->backend, deadline, &view, err);
    rider_follow_carrier(server);
    *self = (struct identity){.client = true};
    text_copy(self->id, sizeof self->id, group_self_id(server));
    text_copy(self->name, sizeof self->name, server->target.member);
    if (ok)
        error_clear(err);
    return ok;
}

bool server_ask(struct server *server, int64_t deadline, struct identity *self, struct error *err)
{
    if (!server->answer.kept)
        return (server->carrier ? ask_as_rider : ask_own)(server, deadline, self, err);
    server->answer.kept = false;
    *self = server->answer.self;
    *err = server->answer.error;
    return err->kind == ERR_NONE;
}

const char *server_ask_ahead(struct server *server)
{
    struct identity self;
    struct error error;
    server->answer.kept = false;
    net_keep_connections(server->net);
    bool answered = server_ask(server, server_call_deadline(server), &self, &error);
    net_close_connections(server->net);
    server->answer.kept = server->backend && error.kind != ERR_INTERRUPTED;
    server->answer.self = self;
    server->answer.error = error;
    return answered ? server->answer.self.id : server->state.self.id;
}

bool server_identify(struct server *server, int64_t deadline, struct identity *self,
                     struct error *err)
{
    struct process_report report;
    if (!server_is_usable(server, err) || !server_ask(server, deadline, self, err) ||
        !ownership_judge(server, true, &report, err))
        return false;
    return report.state != PROCESS_FOREIGN || error_set(err, ERR_REFUSED, "%s", report.why);
}

bool server_find_way_in(struct server *server, struct error *err)
{
    struct identity self;
    return server_is_usable(server, err) &&
           (server_ask(server, server_call_deadline(server), &self, err) ||
            (error_is_transient(err->kind) && server_has_peers(server)));
}

/* `how` is what to say if there is no such credential. A secret from a variable has no file. */
static void name_source(struct error *blame, const char *what, const char *file, const char *origin,
                        const char *how)
{
    if (file[0])
        text_append(blame->text, sizeof blame->text, "; the %s is in %s (from %s)", what, file,
                    origin);
    else if (origin[0])
        text_append(blame->text, sizeof blame->text, "; the %s is from %s", what, origin);
    else if (how)
        text_append(blame->text, sizeof blame->text,
                    "; no %s was given: set %s in bowout.conf, or as a flag", what, how);
}

void server_blame_credentials(const struct server *server, struct error *err)
{
    const struct target *target = &server_carrier(server)->target;
    struct error blame = {0};
    bool denied = err->kind == ERR_DENIED;
    if ((!denied && err->kind != ERR_TLS) || !target->product ||
        (target->unloaded.kind != ERR_NONE && strstr(err->text, target->unloaded.text)))
        return;
    bool has_roles = product_has_roles(target->product);
    if (denied && has_roles && target->user[0])
        name_source(&blame, "secret id", target->password_file, target->origins.password, NULL);
    else if (denied && has_roles && !target->token[0])
        name_source(&blame, "client certificate", target->cert, target->origins.cert, NULL);
    else if (denied && target->product->variables.token)
        name_source(&blame, "token", target->token_file, target->origins.token, "token-file");
    else if (denied)
        name_source(&blame, "password", target->password_file, target->origins.password,
                    "user and password-file");
    /* With no user, etcd takes the name in the certificate for one. */
    if (!denied || (target->product->variables.user && !target->user[0] && target->endpoint.tls))
        name_source(&blame, "client certificate", target->cert, target->origins.cert,
                    denied ? NULL : "cert and key");
    if (!denied) {
        name_source(&blame, "key", target->key, target->origins.key, NULL);
        name_source(&blame, "CA", target->cacert, target->origins.cacert, "cacert");
    }
    if (!strstr(err->text, blame.text))
        text_append(err->text, sizeof err->text, "%s", blame.text);
}

/* The sockets of the server's process that are not its API's. False if they cannot be found out,
 * or if it has some and none of them can be called from here. */
static bool find_other_ports(const struct server *server, struct endpoint *ports, size_t *count)
{
    const struct target *target = &server->target;
    struct candidates found = {0};
    struct listening listening = {0};
    struct error ignored;
    size_t others = 0;
    if (processes_find_under(target->server_pid, target->product, TRUST_FULL, &found, &ignored) &&
        found.count == 1)
        processes_listening(&found.items[0], &listening);
    for (size_t i = 0; i < listening.count; i++) {
        if (listening.sockets[i].port == target->endpoint.port)
            continue;
        others++;
        *count += listening_endpoint(&listening, i, false, &ports[*count]) &&
                  processes_serves(&found.items[0], &ports[*count]);
    }
    processes_free(&found);
    return listening.known && (*count > 0 || others == 0);
}

bool server_shows_life(struct server *server, int64_t deadline)
{
    struct endpoint ports[PROFILE_SOCKETS_MAX];
    struct peer_probe probes[PROFILE_SOCKETS_MAX] = {0};
    struct error ignored;
    size_t count = 0;
    bool alive = !server->target.server_pid || !find_other_ports(server, ports, &count);
    for (bool open = true; !alive && open;) {
        int64_t due = deadline;
        open = false;
        for (size_t i = 0; i < count; i++) {
            if (probes[i].port == PORT_REFUSES)
                continue;
            struct peer_probe_target port = {.url = ports[i].url,
                                             .patience_ms = deadline - os_clock_ms()};
            peer_probe_take(&probes[i], server->net, &port);
            alive |=
                probes[i].port == PORT_ANSWERS || (probes[i].call && http_hung_up(probes[i].call));
            open |= probes[i].port != PORT_REFUSES && os_clock_ms() < deadline;
            due = duration_min(due, peer_probe_due(&probes[i]));
        }
        /* An interruption leaves it in doubt. */
        if (!alive && open)
            alive = !net_wait(server->net, due, &ignored);
    }
    for (size_t i = 0; i < count; i++)
        peer_probe_end(&probes[i]);
    /* The kernel hangs up too, for a process that has died. */
    return alive && (!server->process || os_process_running(server->process));
}

bool server_peek_slot(struct server *server, int64_t deadline, struct slot *slot, struct error *err)
{
    struct stored_value stored = {0};
    memset(slot, 0, sizeof *slot);
    if (server->group)
        return group_read(server, deadline, slot, err);
    if (!server->backend->ops->store.read(server->backend, BACKEND_SLOT_KEY, deadline, &stored,
                                          err))
        return false;
    slot->revision = stored.revision;
    slot->stale = stored.stale;
    if (stored.revision == 0)
        return true;
    if (stored.size < BACKEND_SLOT_MAX) {
        slot_decode(stored.value, stored.size, slot);
        slot_expire(slot, calendar_now_ms() / 1000);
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
