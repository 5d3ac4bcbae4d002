#include "backend/pulse.h"

#include "os/socket.h"
#include "os/system.h"
#include "util/duration.h"

#define AGAIN_MS 200
#define AGAIN_IF_LOGGED_MS SECONDS(2)
#define CALL_LEAST_MS SECONDS(3)

/* A frozen server's kernel still accepts connections, so only what its process does counts. */
static enum port read_port(const struct http_call *call, const struct pulse_target *target)
{
    struct error err;
    if (http_result(call, &err) || err.kind == ERR_TLS || err.kind == ERR_REPLY ||
        (!target->path && http_hung_up(call)))
        return PORT_ANSWERS;
    return err.kind == ERR_DOWN ? PORT_REFUSES : PORT_SILENT;
}

static void ask(struct pulse *pulse, struct net *net, const struct pulse_target *target)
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
        pulse->call = http_start(net, &request, &ignored);
    if (!pulse->call)
        pulse->port = PORT_SILENT;
    pulse->due_at = pulse->call ? now + patience_ms : NEVER;
}

void pulse_take(struct pulse *pulse, struct net *net, const struct pulse_target *target)
{
    int64_t now = os_clock_ms();
    if (pulse->call && http_done(pulse->call)) {
        pulse->port = read_port(pulse->call, target);
        pulse->due_at =
            now + (pulse->port == PORT_ANSWERS && !target->path ? AGAIN_IF_LOGGED_MS : AGAIN_MS);
        http_free(pulse->call);
        pulse->call = NULL;
    } else if (now >= pulse->due_at && pulse->call) {
        pulse->port = PORT_SILENT;
        pulse->due_at = NEVER;
    } else if (now >= pulse->due_at) {
        ask(pulse, net, target);
    }
}

int64_t pulse_due(const struct pulse *pulse)
{
    return pulse->call && http_done(pulse->call) ? 0 : pulse->due_at;
}

void pulse_end(struct pulse *pulse)
{
    http_free(pulse->call);
    *pulse = (struct pulse){0};
}
