/* The leave of a client agent. It is one gossip message, and the agent exits the same way whether
 * or not anybody heard it. A leader that has heard it takes the node out of the catalog, and the
 * agent passes calls on to the servers for three seconds more. */
#include "backend/consul/consul.h"
#include "os/system.h"

#define POLL_MS 100
#define LOOK_MS 2000

/* A token that may not read the node is told that there is none, and is shown no such member. */
static bool may_read_node(struct hashicorp *api, int64_t deadline, struct error *err)
{
    static const struct call READ_POOL = {.path = "/v1/agent/members", .right = RIGHT_NODE_READ};
    const char *name = api->self.identity.name;
    struct answer answer;
    bool shown = false;
    if (!routes_call_any(api, &READ_POOL, deadline, &answer, err))
        return false;
    for (size_t i = 0; i < json_array_size(answer.json); i++)
        shown |= text_equal(reply_text(json_array_get(answer.json, i), "Name"), name);
    return answer_close(
        &answer, shown || error_set(err, ERR_DENIED, "the token may not read node \"%s\"", name),
        err);
}

/* Asked for a name that no node has, Consul answers with the node whose id begins like it. */
static bool shows_node(const json_t *reply, const char *name)
{
    const char *shown = reply_text(json_object_get(reply, "Node"), "Node");
    return !json_is_null(reply) && (!shown[0] || text_equal_nocase(shown, name));
}

/* `was_listed` says whether the servers have shown us the node. */
static bool is_out(struct hashicorp *api, int64_t deadline, bool *was_listed, struct error *err)
{
    struct buffer path;
    struct answer answer;
    bool ready = call_path(&path, "/v1/catalog/node/", api->self.identity.name, err);
    struct call call = {.path = path.data, .right = RIGHT_NODE_READ};
    bool answered = ready && routes_call(api, &call, deadline, &answer, err);
    buffer_free(&path);
    if (!answered)
        return false;
    bool listed = shows_node(answer.json, api->self.identity.name);
    *was_listed |= listed;
    (void)answer_close(&answer, true, err);
    return !listed ? *was_listed || may_read_node(api, deadline, err)
                   : error_set(err, ERR_UNAVAILABLE, "the servers still list it");
}

bool consul_watch_client(struct backend *backend, int64_t deadline, struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    const struct route *local = &api->routes[0];
    bool was_listed = false;
    for (;;) {
        if (is_out(api, duration_min(deadline, os_clock_ms() + LOOK_MS), &was_listed, err))
            return true;
        if (err->kind == ERR_INTERRUPTED || hashicorp_leave_was_refused(api, err))
            return false;
        bool exited = !local->answered && local->error.kind == ERR_DOWN;
        if (exited || !error_is_transient(err->kind) || os_clock_ms() + POLL_MS >= deadline)
            break;
        if (!net_sleep(api->config.net, os_clock_ms() + POLL_MS, err))
            return false;
    }
    return was_listed ? error_set(err, ERR_UNAVAILABLE, "the servers still list it")
                      : error_set(err, ERR_UNAVAILABLE, "no server could be asked (%s)", err->text);
}

bool consul_leave(struct backend *backend, int64_t deadline, const char *id, struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    if (!api->self.identity.client)
        return hashicorp_leave(backend, deadline, id, err);
    if (!hashicorp_call_leave(api, deadline, err))
        return false;
    struct error unconfirmed;
    bool confirmed = consul_watch_client(backend, deadline, &unconfirmed);
    if (!confirmed && !http_wait(api->leave_call, err))
        return false;
    if (!confirmed && !hashicorp_leave_was_refused(api, err))
        *err = unconfirmed;
    return confirmed;
}
