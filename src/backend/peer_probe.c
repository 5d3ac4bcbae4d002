#include "backend/peer_probe.h"

#include "os/socket.h"
#include "os/system.h"
#include "util/duration.h"

#define AGAIN_MS 200
#define AGAIN_IF_LOGGED_MS SECONDS(2)
#define CALL_LEAST_MS SECONDS(3)

/* A frozen server's kernel still accepts connections, so only what its process does counts. */
static enum port read_port(const struct http_call *call, const struct peer_probe_target *target)
{
    struct error err;
    if (http_result(call, &err) || err.kind == ERR_TLS || err.kind == ERR_REPLY ||
        (!target->path && http_hung_up(call)))
        return PORT_ANSWERS;
    return err.kind == ERR_DOWN ? PORT_REFUSES : PORT_SILENT;
}

static void ask(struct peer_probe *peer_probe, struct net *net,
                const struct peer_probe_target *target)
{
    int64_t now = os_clock_ms();
    int64_t patience_ms = target->patience_ms + os_socket_refusal_ms();
    struct endpoint endpoint;
    struct error ignored;
    struct http_request request = {.endpoint = &endpoint,
                                   .tls = target->tls,
                                   .path = target->path ? target->path : "/",
                                   .deadline = now + duration_max(CALL_LEAST_MS, 2 * patience_ms)};
    if (endpoint_parse(target->url, &endpoint, &ignored))
        peer_probe->call = http_start(net, &request, &ignored);
    if (!peer_probe->call)
        peer_probe->port = PORT_SILENT;
    peer_probe->due_at = peer_probe->call ? now + patience_ms : NEVER;
}

void peer_probe_take(struct peer_probe *peer_probe, struct net *net,
                     const struct peer_probe_target *target)
{
    int64_t now = os_clock_ms();
    if (peer_probe->call && http_done(peer_probe->call)) {
        peer_probe->port = read_port(peer_probe->call, target);
        peer_probe->due_at =
            now +
            (peer_probe->port == PORT_ANSWERS && !target->path ? AGAIN_IF_LOGGED_MS : AGAIN_MS);
        http_free(peer_probe->call);
        peer_probe->call = NULL;
    } else if (now >= peer_probe->due_at && peer_probe->call) {
        peer_probe->port = PORT_SILENT;
        peer_probe->due_at = NEVER;
    } else if (now >= peer_probe->due_at) {
        ask(peer_probe, net, target);
    }
}

int64_t peer_probe_due(const struct peer_probe *peer_probe)
{
    return peer_probe->call && http_done(peer_probe->call) ? 0 : peer_probe->due_at;
}

void peer_probe_end(struct peer_probe *peer_probe)
{
    http_free(peer_probe->call);
    *peer_probe = (struct peer_probe){0};
}
