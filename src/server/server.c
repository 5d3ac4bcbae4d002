#include "server/server.h"

#include <limits.h>

#include "discover/k3s.h"
#include "discover/processes.h"
#include "os/socket.h"
#include "os/system.h"
#include "server/group.h"
#include "util/duration.h"
#include "util/log.h"

#define REJECTION_SUFFIX ".rejected"

static void add_route(struct server *server, const struct endpoint *route)
{
    if (text_equal(route->url, server->target.endpoint.url))
        return;
    for (size_t i = 0; i < server->route_count; i++)
        if (text_equal(server->routes[i].url, route->url))
            return;
    server->routes[server->route_count++] = *route;
}

void server_disconnect(struct server *server)
{
    if (server->backend && !server->carrier)
        server->backend->ops->close(server->backend);
    server->backend = NULL;
    for (size_t i = 0; i < COUNT_OF(server->pins); i++)
        os_file_unpin(&server->pins[i]);
}

struct backend_config server_backend_config(const struct server *server)
{
    const struct target *target = &server->target;
    return (struct backend_config){
        .net = server->net,
        .endpoint = target->endpoint,
        .peers = server->routes,
        .peer_count = server->route_count,
        .named_peer_count = server->route_count,
        .known_id = server->state.self.id,
        .known_cluster = server->state.self.cluster,
        .tls = {target->cacert, target->cert, target->key, target->tls_server_name},
        .server_name_for_peers = target->server_name_for_peers,
        .raft_timeout_ms = target->raft_timeout_ms,
        .user = target->user,
        .password = target->password,
        .token = target->token,
        .token_file = target->token_file,
        .program = target->product ? product_program(target->product) : NULL,
        .name = target->unproven ? "" : target->member,
        .advertised = target->unproven ? "" : target->advertised,
        .seal_url = target->seal_url,
    };
}

bool server_open_backend(struct server *server, const struct backend_ops *ops,
                         const struct backend_config *config, struct error *err)
{
    server->backend = ops->open(config, err);
    if (!server->backend)
        return false;
    server->capabilities = server->backend->capabilities;
    server->capabilities.probe_ms += os_socket_refusal_ms();
    return true;
}

/* Does the account that wrote the state have all of our credentials anyway? Pins the TLS files. */
static bool share_credentials(struct server *server, struct error *err)
{
    const struct target *target = &server->target;
    const char *const files[] = {target->cacert, target->cert, target->key, target->token_file,
                                 target->password_file};
    if ((target->token[0] && !target->token_file[0]) ||
        (target->password[0] && !target->password_file[0]))
        return error_set(err, ERR_REFUSED, "it does not have our token or password");
    struct os_impersonation *impersonation = store_impersonate(&server->store, err);
    bool ok = impersonation != NULL;
    for (size_t i = 0; ok && i < COUNT_OF(files); i++) {
        struct os_pin secret = {0};
        if (files[i][0] && !os_is_privileged())
            ok = error_set(err, ERR_REFUSED, "only root can tell whether it may read %s", files[i]);
        else if (files[i][0])
            ok =
                os_file_pin(files[i], i < COUNT_OF(server->pins) ? &server->pins[i] : &secret, err);
        os_file_unpin(&secret);
    }
    os_impersonation_end(impersonation);
    return ok;
}

static void recall_rejection(void *context, struct buffer *rejection)
{
    const struct server *server = context;
    struct error ignored;
    if (server->store.stem[0])
        (void)store_read_file(&server->store, REJECTION_SUFFIX, rejection, &ignored);
}

/* Even a command that only looks writes this, since it has spent one of the role's tries. */
static void remember_rejection(void *context, const char *rejection)
{
    const struct server *server = context;
    struct error error;
    if (!store_write_file(&server->store, REJECTION_SUFFIX, rejection, &error))
        log_warning("could not note that the login was rejected: %s", error.text);
}

bool server_connect(struct server *server, struct error *err)
{
    const struct target *target = &server->target;
    struct error why = {ERR_REFUSED, "it names a unix socket"}; /* which may be for root alone */
    server_disconnect(server);
    bool foreign = store_account(&server->store) != OS_ACCOUNT_TRUSTED;
    bool shared = foreign && share_credentials(server, &why);
    bool remembered = text_equal(target->origins.endpoint, ORIGIN_STATE);
    if (foreign && remembered && !(shared && target->endpoint.port))
        return error_set(err, ERR_REFUSED,
                         "the addresses in %s are not used, since its account might not be able to "
                         "call them as we do (%s): pass --endpoint and --peers",
                         server->store.folder, why.text);
    server->route_count = 0;
    for (size_t i = 0; i < target->peer_count; i++)
        add_route(server, &target->peers[i]);
    size_t named = server->route_count;
    for (size_t i = 0; i < server->state.peer_count; i++)
        if (!foreign || (shared && server->state.peers[i].port))
            add_route(server, &server->state.peers[i]);
    struct backend_config config = server_backend_config(server);
    config.named_peer_count = named;
    config.session = &server->session;
    config.session->recall = recall_rejection;
    config.session->remember = remember_rejection;
    config.session->context = server;
    if (foreign && remembered)
        config.tls = (struct http_tls){server->pins[0].path, server->pins[1].path,
                                       server->pins[2].path, target->tls_server_name};
    return server_open_backend(server, target->ops, &config, err);
}

bool server_has_rider(const struct server *server)
{
    return server->settings.group && !server->group;
}

struct store_key server_key(const struct server *server, const char *name)
{
    struct store_key key;
    text_format(key.name, sizeof key.name, "%s%s", server->key_prefix, name);
    return key;
}

bool server_has_cluster(const struct server *server)
{
    return !text_equal(server->settings.backend, "none");
}

bool server_is_down(const struct server *server)
{
    return server->presence == PRESENCE_DOWN || server->presence == PRESENCE_PRESUMED_DOWN;
}

bool server_is_vacant(const struct server *server)
{
    return server->presence == PRESENCE_DOWN || server->presence == PRESENCE_UNSEEN ||
           server->presence == PRESENCE_MISNAMED;
}

bool server_is_usable(const struct server *server, struct error *err)
{
    if (server->trouble.kind != ERR_NONE)
        *err = server->trouble;
    else if (!server_has_cluster(server))
        error_set(err, ERR_USAGE, "with --backend none there is no cluster");
    else if (!server->backend)
        *err = server->absence;
    else
        return true;
    return false;
}

bool server_allows_member_changes(const struct server *server, struct error *err)
{
    const char *data_dir = server->target.data_dir;
    return k3s_allows_member_changes(data_dir[0] ? data_dir : server->state.server.data_dir, err);
}

const char *server_name(const struct server *server)
{
    if (server->carrier && !(server->carrier->choice.rider && server->settings.unit))
        return server->group->self_id;
    if (server->settings.server && !server->carrier)
        return server->settings.server;
    const struct product *product = server->target.product;
    const char *unit = server->settings.unit;
    if (product && (!unit || sources_same_stem(unit, product->name)))
        return product->name;
    return unit ? unit : "the server";
}

const struct init_unit *server_unit(struct server *server)
{
    struct init_unit *unit = &server->unit;
    struct init_unit named;
    struct error ignored;
    long pid = 0;
    if (server->unit_known)
        return unit;
    server->unit_known = true;
    *unit = (struct init_unit){.owner = INIT_OWNER_NONE};
    if (server->process)
        processes_owner(server->process, unit);
    if (unit->owner != INIT_OWNER_UNIT && server->settings.unit &&
        init_find_unit(server->settings.unit, &named, &pid, &ignored) &&
        (!server->process || pid == os_process_pid(server->process))) {
        if (unit->owner == INIT_OWNER_KUBELET)
            named.owner = INIT_OWNER_KUBELET;
        *unit = named;
    }
    return unit;
}

enum stop_signal server_stop_signal(struct server *server, const enum os_signal *received)
{
    bool interrupt = false;
    if (settings_origin(&server->settings, "stop-signal"))
        interrupt = text_equal(server->settings.stop_signal, "INT");
    else if (received)
        interrupt = *received == OS_SIGNAL_INTERRUPT;
    else if (server_unit(server)->name[0])
        interrupt = server->unit.stop_signal == OS_SIGNAL_INTERRUPT;
    return interrupt ? SIGNAL_INTERRUPT : SIGNAL_TERMINATE;
}

long server_main_pid(const struct settings *settings)
{
    const char *text = os_getenv("MAINPID");
    struct init_unit unit;
    struct error ignored;
    uint64_t number = 0;
    long pid = 0;
    if ((settings->pid || settings->pidfile) && !settings->unit)
        return 0;
    if (text && text_to_u64(text, 10, &number) && number <= INT_MAX)
        return (long)number;
    return settings->unit && init_find_unit(settings->unit, &unit, &pid, &ignored) ? pid : 0;
}

int64_t server_call_deadline(const struct server *server)
{
    int64_t limit = server->settings.timeout_ms;
    if (server->backend)
        limit = duration_min(limit, server->capabilities.call_ms);
    return os_clock_ms() + limit;
}

bool server_has_peers(const struct server *server)
{
    return server->route_count > 0;
}
