#include "server/absence.h"

#include "discover/processes.h"
#include "net/http.h"
#include "os/system.h"
#include "state/state.h"
#include "util/duration.h"

#define KNOCK_MS SECONDS(1)

struct evidence {
    struct net *net;
    char stopped[MEMBER_NAME_MAX]; /* "" until one is found */
    bool doubted;
};

static bool no_process_looks_like_a_server(void)
{
    struct candidates found = {0};
    struct error ignored;
    bool none = processes_find(NULL, &found, &ignored) && found.count == 0;
    processes_free(&found);
    return none;
}

/* A server may run under a name that discovery does not know. The call has no credentials. */
static bool refuses_connections(struct net *net, const char *url)
{
    struct endpoint endpoint;
    struct error error;
    if (!endpoint_parse(url, &endpoint, &error))
        return false;
    struct http_request request = {
        .endpoint = &endpoint, .path = "/", .deadline = os_clock_ms() + KNOCK_MS};
    struct http_call *call = http_fetch(net, &request, &error);
    bool refused = !call && error.kind == ERR_DOWN;
    http_free(call);
    return refused;
}

static void weigh(void *context, const struct local_state *state)
{
    struct evidence *evidence = context;
    evidence->doubted = evidence->doubted || !refuses_connections(evidence->net, state->endpoint);
    if (state->drained)
        text_copy(evidence->stopped, sizeof evidence->stopped,
                  state->self.name[0] ? state->self.name : state->endpoint);
}

bool absence_is_ours(const struct settings *settings, struct error *why)
{
    struct error ignored;
    if (settings_single_out_server(settings) || settings->backend ||
        !no_process_looks_like_a_server())
        return false;
    struct evidence evidence = {.net = net_new(NULL, NULL, &ignored)};
    if (evidence.net)
        state_each(settings->state_dir, weigh, &evidence);
    net_free(evidence.net);
    if (!evidence.stopped[0] || evidence.doubted)
        return false;
    error_set(why, ERR_DOWN, "no server runs on this host, and bowout took %s out of service",
              evidence.stopped);
    return true;
}
