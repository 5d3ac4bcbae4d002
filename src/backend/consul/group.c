/* A Consul client in a group: maintenance mode first, and back once its node's checks pass. The
 * servers answer for DNS, so it is their word that counts. */
#include "backend/consul/consul.h"

#define NODE_MAINTENANCE "_node_maintenance"

static bool withdraw(struct backend *backend, int64_t deadline, const char *reason, bool again,
                     struct error *err)
{
    (void)again; /* its notes say whose it is */
    return backend->ops->cluster.maintenance(backend, deadline, true, reason, err);
}

static bool restore(struct backend *backend, int64_t deadline, struct error *err)
{
    return backend->ops->cluster.maintenance(backend, deadline, false, NULL, err);
}

static bool read_servers_checks(struct hashicorp *api, int64_t deadline, struct answer *answer,
                                struct error *err)
{
    struct buffer path;
    bool ready = call_path(&path, "/v1/health/node/", api->self.identity.name, err);
    struct call call = {.path = path.data, .right = RIGHT_NODE_WRITE};
    bool answered = ready && routes_call(api, &call, deadline, answer, err);
    buffer_free(&path);
    return answered;
}

static const json_t *find_check(const json_t *list, const char *id)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(reply_text(json_array_get(list, i), "CheckID"), id))
            return json_array_get(list, i);
    return NULL;
}

static bool is_vacated(struct backend *backend, int64_t deadline, struct error *err)
{
    struct answer answer;
    if (!read_servers_checks(hashicorp_of(backend), deadline, &answer, err))
        return false;
    bool is_known = find_check(answer.json, NODE_MAINTENANCE) != NULL;
    json_decref(answer.json);
    return is_known ||
           error_set(err, ERR_UNAVAILABLE, "the servers have not heard of its maintenance mode");
}

static bool passes(const json_t *check, const char *id, struct error *err)
{
    const char *status = reply_text(check, "Status");
    return text_equal(status, "passing") ||
           (check
                ? error_set(err, ERR_UNAVAILABLE, "its check %.100s is %.20s", id, status)
                : error_set(err, ERR_UNAVAILABLE, "the servers do not have its check %.100s", id));
}

bool consul_judge_checks(json_t *agents, const json_t *servers, struct error *err)
{
    if (!json_is_object(agents) || !json_is_array(servers))
        return reply_malformed(err, "it is no list of checks");
    for (void *at = json_object_iter(agents); at; at = json_object_iter_next(agents, at)) {
        const char *id = json_object_iter_key(at);
        if (!text_equal(id, NODE_MAINTENANCE) && !text_starts_with(id, "_service_maintenance:") &&
            !(passes(json_object_iter_value(at), id, err) &&
              passes(find_check(servers, id), id, err)))
            return false;
    }
    bool in_maintenance = json_object_get(agents, NODE_MAINTENANCE) != NULL;
    if (in_maintenance != (find_check(servers, NODE_MAINTENANCE) != NULL))
        return error_set(err, ERR_UNAVAILABLE, "the servers %s",
                         in_maintenance ? "have not heard from it since its start"
                                        : "still have it in maintenance mode");
    /* A leader that has missed its rejoining adds this check up to a minute later. The node is in
     * DNS without it. */
    const json_t *gossip = find_check(servers, "serfHealth");
    return !gossip || passes(gossip, "serfHealth", err);
}

/* Without this right Consul leaves the services' checks out of its lists, and says nothing. This
 * call tests the right before it finds that there is no such service. */
static bool may_read_services(struct hashicorp *api, int64_t deadline, struct error *err)
{
    static const struct call READ_NO_SERVICE = {.path =
                                                    "/v1/agent/health/service/name/bowout-check",
                                                .right = RIGHT_NODE_WRITE,
                                                .ignore_body = true};
    struct answer answer;
    if (call_route(api, &api->routes[0], &READ_NO_SERVICE, deadline, &answer, err) ||
        answer.status == 404)
        return true;
    if (err->kind == ERR_DENIED)
        error_set(err, ERR_DENIED, "the token lacks " CONSUL_SERVICE_RULE);
    return false;
}

static bool is_back(struct backend *backend, int64_t deadline, struct error *err)
{
    static const struct call READ_CHECKS = {.path = "/v1/agent/checks", .right = RIGHT_NODE_WRITE};
    struct hashicorp *api = hashicorp_of(backend);
    struct answer agents = {0};
    struct answer servers = {0};
    bool back = may_read_services(api, deadline, err) &&
                call_route(api, &api->routes[0], &READ_CHECKS, deadline, &agents, err) &&
                read_servers_checks(api, deadline, &servers, err) &&
                consul_judge_checks(agents.json, servers.json, err);
    json_decref(agents.json);
    json_decref(servers.json);
    return back;
}

static bool try_rights(struct backend *backend, int64_t deadline, struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    return consul_may_write_node(api, api->self.identity.name, deadline, err) &&
           may_read_services(api, deadline, err);
}

const struct group_ops GROUP_OF_CONSUL = {.write_grant = consul_write_group_grant,
                                          .withdraw = withdraw,
                                          .restore = restore,
                                          .is_vacated = is_vacated,
                                          .is_back = is_back,
                                          .try_rights = try_rights};
