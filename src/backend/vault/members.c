/* Which node answers, and who is in its cluster. No call tells a standby's id, so that is worked
 * out from the member list and from the node's configuration. */
#include <string.h>

#include "backend/vault/vault.h"
#include "os/system.h"

#define PLACING_MS 1500

static const struct call ASK_LEADER = {.path = VAULT_ASK_LEADER};
static const struct call ASK_SEAL = {.path = VAULT_ASK_SEAL};
static const struct call READ_RAFT_CONFIG = {.path = "/v1/sys/storage/raft/configuration",
                                             .right = RIGHT_OPERATOR_READ};
static const struct call READ_NODES = {.path = "/v1/sys/ha-status", .right = RIGHT_NODE_READ};

void vault_describe_sealed(const struct vault_seal *seal, const char *name,
                           char why[MEMBER_WHY_MAX])
{
    if (seal->removed)
        text_copy(why, MEMBER_WHY_MAX, "sealed, since it has been removed from the cluster");
    else if (!seal->initialized)
        text_copy(why, MEMBER_WHY_MAX, "sealed, and has yet to join a cluster");
    else if (vault_needs_keys(seal))
        text_format(why, MEMBER_WHY_MAX, "sealed: unseal %s", name);
    else
        text_format(why, MEMBER_WHY_MAX, "sealed: if its %s seal does not open it, unseal %s",
                    seal->type, name);
}

/* A node that is sealed or down does not tell its cluster's id. If that is not remembered either, a
 * peer that the operator named is taken at its word. */
static bool prove_route(struct hashicorp *api, struct route *route, struct error *err)
{
    char *ours = api->self.identity.cluster;
    const char *theirs = vault_node_at(api, route)->seal.cluster_id;
    if (!ours[0] && route->origin == ROUTE_NAMED)
        text_copy(ours, sizeof api->self.identity.cluster, theirs);
    route->proven = theirs[0] && text_equal(ours, theirs);
    if (!theirs[0] || !ours[0])
        return error_set(err, ERR_UNAVAILABLE, "%s: not shown to be of this cluster",
                         route->endpoint.url);
    return route->proven ||
           error_set(err, ERR_REFUSED, "%s: not a member of this cluster", route->endpoint.url);
}

/* This is where a standby would redirect to. Like any other route, it gets no token until it has
 * shown that it is of our cluster. */
static void learn_leader(struct hashicorp *api, const struct vault_leader *leader)
{
    struct endpoint endpoint;
    struct error ignored;
    if (!leader->is_self && endpoint_parse(leader->url, &endpoint, &ignored) && endpoint.port)
        routes_add(api, &endpoint, ROUTE_DERIVED);
}

bool vault_take_greeting(struct hashicorp *api, struct route *route, struct error *err)
{
    struct vault_node *node = vault_node_at(api, route);
    struct answer answer;
    bool is_local = route->origin == ROUTE_LOCAL;
    node->understood = node->leader.is_self = false;
    if (!is_local && (!call_finish(api, route, &ASK_SEAL, route->peers_call, &answer, err) ||
                      !answer_close(&answer, vault_read_seal(answer.json, &node->seal, err), err)))
        return false;
    if (!is_local && node->seal.sealed)
        return error_set(err, ERR_SEALED, "%s: it is sealed", route->endpoint.url);
    if (!call_finish(api, route, &ASK_LEADER, route->leader_call, &answer, err) ||
        !answer_close(&answer, vault_read_leader(answer.json, &node->leader, err), err))
        return false;
    node->understood = true;
    route->leads = node->leader.is_self;
    text_copy(route->leader, sizeof route->leader, node->leader.address);
    if (is_local)
        learn_leader(api, &node->leader);
    return is_local || prove_route(api, route, err);
}

bool vault_ask_leader(struct hashicorp *api, struct route *route, int64_t deadline,
                      struct vault_leader *leader, struct error *err)
{
    struct answer answer;
    return call_route(api, route, &ASK_LEADER, deadline, &answer, err) &&
           answer_close(&answer, vault_read_leader(answer.json, leader, err), err);
}

/* For an endpoint that is another name of a member's raft host. At another port than that member's
 * own, a load balancer may answer. */
static const struct raft_server *find_dialled(const struct hashicorp *api,
                                              const struct raft_config *list)
{
    const struct raft_server *server = raft_config_find_host(list, api->backend.address);
    struct endpoint listed;
    struct error ignored;
    return server && endpoint_parse(server->api, &listed, &ignored) &&
                   listed.port == api->config.endpoint.port
               ? server
               : NULL;
}

/* The surest sign comes first. The node's files may have been edited since it read them, so the id
 * that the same process had before counts for more than theirs. NULL if it is no member. */
static const struct raft_server *find_self(struct hashicorp *api, const struct raft_config *list)
{
    const struct backend_config *config = &api->config;
    const struct vault_leader *leader = &vault_of(api)->nodes[0].leader;
    const struct raft_server *const signs[] = {
        leader->is_self ? raft_config_find_address(list, leader->address) : NULL,
        raft_config_find_api(list, config->endpoint.url),
        text_is_set(config->name) ? raft_config_find(list, config->known_id) : NULL,
        raft_config_find(list, config->name),
        raft_config_find_api(list, config->advertised),
        find_dialled(api, list),
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (signs[i])
            return signs[i];
    return NULL;
}

static bool ask(struct hashicorp *api, struct route *route, const struct call *call,
                int64_t deadline, struct answer *answer, struct error *err)
{
    return route ? call_route(api, route, call, deadline, answer, err)
                 : routes_call(api, call, deadline, answer, err);
}

/* `route` is NULL for whichever can serve. */
static bool read_list(struct hashicorp *api, struct route *route, int64_t deadline,
                      struct raft_config *list, struct error *err)
{
    struct answer answer;
    return ask(api, route, &READ_RAFT_CONFIG, deadline, &answer, err) &&
           answer_close(&answer, vault_read_raft_config(answer.json, list, err), err) &&
           ask(api, route, &READ_NODES, deadline, &answer, err) &&
           answer_close(
               &answer,
               vault_read_api_urls(answer.json, &api->config.endpoint, list, api->shared_name, err),
               err);
}

/* If the local node had to be identified without a list, this one may show that to be wrong. It
 * would then pass for no member, or count as one of its own peers. */
bool vault_read_members(struct hashicorp *api, int64_t deadline, bool *from_leader,
                        struct error *err)
{
    struct raft_config list;
    if (!read_list(api, NULL, deadline, &list, err))
        return false;
    const char *id = api->self.identity.id;
    const struct raft_server *self = vault_of(api)->is_placed ? NULL : find_self(api, &list);
    if (self && id[0] && !text_equal(self->id, id))
        return error_set(err, ERR_UNAVAILABLE, "%s: this node is %s, and was taken for %s",
                         api->config.endpoint.url, self->id, id);
    *from_leader = true;
    routes_learn(api, &list);
    return true;
}

static bool set_identity(struct hashicorp *api, const char *id, const char *name, struct error *err)
{
    return reply_set_identity(&api->self.identity, id, name, vault_of(api)->nodes[0].seal.version,
                              err);
}

static bool place(struct hashicorp *api, int64_t deadline, struct error *err)
{
    const struct backend_config *config = &api->config;
    const char *hint = text_is_set(config->name) ? config->name : config->known_id;
    struct raft_config list;
    if (text_is_set(hint))
        deadline = duration_min(deadline, os_clock_ms() + PLACING_MS);
    bool listed = read_list(api, &api->routes[0], deadline, &list, err);
    const struct raft_server *self = listed ? find_self(api, &list) : NULL;
    if (self) {
        vault_of(api)->is_placed = set_identity(api, self->id, self->name, err);
        routes_learn(api, &list);
        return vault_of(api)->is_placed;
    }
    if (!listed && (err->kind == ERR_INTERRUPTED || !text_is_set(hint)))
        return false;
    if (!text_is_set(hint))
        return error_set(
            err, ERR_USAGE,
            "%s: cannot tell which member this is: give its api_addr as --endpoint, or "
            "name its files with --server-config",
            config->endpoint.url);
    return set_identity(api, hint, hint, err);
}

static bool ask_seal(struct hashicorp *api, int64_t deadline, struct vault_seal *seal,
                     struct error *err)
{
    struct answer answer;
    if (call_route(api, &api->routes[0], &ASK_SEAL, deadline, &answer, err))
        return answer_close(&answer, vault_read_seal(answer.json, seal, err), err);
    if (err->kind == ERR_UNSUPPORTED)
        error_set(err, ERR_USAGE, "%s: this is no Vault or OpenBao (it has no %s): check --backend",
                  api->config.endpoint.url, ASK_SEAL.path);
    return false;
}

bool vault_identify(struct backend *backend, int64_t deadline, struct identity *self,
                    struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    struct vault *vault = vault_of(api);
    struct vault_node *node = &vault->nodes[0];
    const char *name = api->self.identity.name[0]      ? api->self.identity.name
                       : text_is_set(api->config.name) ? api->config.name
                                                       : "this node";
    char why[MEMBER_WHY_MAX];
    if (!ask_seal(api, deadline, &node->seal, err))
        return false;
    if (node->seal.sealed) {
        vault_describe_sealed(&node->seal, name, why);
        return error_set(err, ERR_SEALED, "%s is %s", name, why);
    }
    text_copy(api->self.identity.cluster, sizeof api->self.identity.cluster, node->seal.cluster_id);
    if (!text_equal(node->seal.storage, "raft")) {
        const char *product = backend->capabilities.product;
        *self = (struct identity){.client = true};
        return reply_set_identity(self, product, product, node->seal.version, err);
    }
    if (!vault->is_placed &&
        (!vault_ask_leader(api, &api->routes[0], deadline, &node->leader, err) ||
         !place(api, deadline, err)))
        return false;
    *self = api->self.identity;
    text_copy(self->version, sizeof self->version, node->seal.version);
    return true;
}

bool vault_leader(struct backend *backend, int64_t deadline, char id[MEMBER_ID_MAX],
                  struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    const char *self = api->self.identity.id;
    struct vault_leader leader;
    bool from_leader = false;
    if (!vault_ask_leader(api, &api->routes[0], deadline, &leader, err) ||
        (leader.address[0] && !leader.is_self &&
         !raft_config_find_address(&api->raft_config, leader.address) &&
         !vault_read_members(api, deadline, &from_leader, err)))
        return false;
    const struct raft_server *named = raft_config_find_address(&api->raft_config, leader.address);
    text_copy(id, MEMBER_ID_MAX,
              leader.is_self                          ? self
              : named && !text_equal(named->id, self) ? named->id
                                                      : "");
    return true;
}
