#include "backend/vault/replies.h"

#include <string.h>

#include "util/duration.h"

#define USUAL_PORT 8200
#define LIFE_MOST_S ((uint64_t)365 * 24 * 3600)

static bool is_true(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static const json_t *data_of(const json_t *reply, const char *key)
{
    return json_object_get(json_object_get(reply, "data"), key);
}

bool vault_read_seal(const json_t *reply, struct vault_seal *seal, struct error *err)
{
    *seal = (struct vault_seal){.sealed = is_true(reply, "sealed"),
                                .initialized = is_true(reply, "initialized"),
                                .removed = is_true(reply, "removed_from_cluster"),
                                .keys_needed = reply_number(reply, "t")};
    text_copy_printable(seal->type, sizeof seal->type, reply_text(reply, "type"));
    text_copy_printable(seal->storage, sizeof seal->storage, reply_text(reply, "storage_type"));
    text_copy_printable(seal->cluster_id, sizeof seal->cluster_id, reply_text(reply, "cluster_id"));
    text_copy_printable(seal->version, sizeof seal->version, reply_text(reply, "version"));
    return (json_is_boolean(json_object_get(reply, "sealed")) && seal->storage[0]) ||
           reply_malformed(err, "it does not say whether the node is sealed, or how it stores");
}

bool vault_needs_keys(const struct vault_seal *seal)
{
    return text_equal(seal->type, "shamir");
}

/* Raft has "host:port" where everything else has "https://host:port". */
static const char *raft_address_in(const json_t *object, const char *key)
{
    const char *url = reply_text(object, key);
    const char *scheme_end = strstr(url, "://");
    return scheme_end ? scheme_end + strlen("://") : url;
}

bool vault_read_leader(const json_t *reply, struct vault_leader *leader, struct error *err)
{
    *leader = (struct vault_leader){.is_self = is_true(reply, "is_self"),
                                    .applied_index = reply_number(reply, "raft_applied_index"),
                                    .last_index = reply_number(reply, "raft_committed_index")};
    text_copy_printable(leader->url, sizeof leader->url, reply_text(reply, "leader_address"));
    text_copy_printable(leader->address, sizeof leader->address,
                        raft_address_in(reply, "leader_cluster_address"));
    leader->address[strcspn(leader->address, "/")] = '\0';
    return (is_true(reply, "ha_enabled") && (leader->address[0] || !leader->is_self)) ||
           reply_malformed(err, "it describes no node of a cluster");
}

/* A node with no node_id makes up a UUID, by which no operator knows it. */
static void name_server(struct raft_server *server)
{
    const size_t uuid_length = 36;
    char host[RAFT_ADDRESS_MAX];
    unsigned port = 0;
    bool is_made_up =
        strlen(server->id) == uuid_length && strspn(server->id, "0123456789abcdef-") == uuid_length;
    text_copy(server->name, sizeof server->name,
              is_made_up && address_split(server->address, host, &port) ? host : server->id);
}

bool vault_read_raft_config(const json_t *reply, struct raft_config *raft_config, struct error *err)
{
    const json_t *servers = json_object_get(data_of(reply, "config"), "servers");
    raft_config->count = 0;
    raft_config->leader[0] = '\0';
    if (json_array_size(servers) == 0)
        return reply_malformed(err, "it has no list of servers");
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const json_t *item = json_array_get(servers, i);
        struct raft_server *server = raft_config_add(raft_config, reply_text(item, "node_id"),
                                                     reply_text(item, "address"), err);
        if (!server)
            return false;
        if (!json_is_boolean(json_object_get(item, "voter")))
            return reply_malformed(err, "it does not say who votes");
        server->voter = is_true(item, "voter");
        name_server(server);
        if (is_true(item, "leader"))
            text_copy(raft_config->leader, sizeof raft_config->leader, server->id);
    }
    return true;
}

/* What the node with that raft address advertises, if that leads to it and to no other. */
static bool find_advertised(const json_t *nodes, const char *address, struct endpoint *endpoint,
                            char balancer[SHARED_NAME_MAX])
{
    const char *url = "";
    char host[RAFT_ADDRESS_MAX];
    unsigned port = 0;
    struct error ignored;
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (text_equal(raft_address_in(json_array_get(nodes, i), "cluster_address"), address))
            url = reply_text(json_array_get(nodes, i), "api_address");
    if (!endpoint_parse(url, endpoint, &ignored) || !endpoint->port ||
        !address_split(address, host, &port) ||
        (address_is_loopback(endpoint->host) && !address_is_loopback(host)))
        return false;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (text_equal(reply_text(node, "api_address"), url) &&
            !text_equal(raft_address_in(node, "cluster_address"), address)) {
            text_copy(balancer, SHARED_NAME_MAX, endpoint->host);
            return false;
        }
    }
    return true;
}

bool vault_read_api_urls(const json_t *reply, const struct endpoint *local,
                         struct raft_config *raft_config, char balancer[SHARED_NAME_MAX],
                         struct error *err)
{
    const json_t *nodes = data_of(reply, "nodes");
    char host[RAFT_ADDRESS_MAX];
    unsigned port = 0;
    struct endpoint endpoint;
    bool tls = local->tls;
    bool has_model = false;
    unsigned offset = 0; /* from a raft port to the API's, modulo the range of the type */
    if (!json_is_array(nodes) || json_array_size(nodes) > (size_t)4 * VIEW_MEMBERS_MAX)
        return reply_malformed(err, "it has no list of nodes, or one that is over the limit");
    for (size_t i = 0; i < raft_config->count; i++) {
        struct raft_server *server = &raft_config->servers[i];
        if (!find_advertised(nodes, server->address, &endpoint, balancer) ||
            raft_config_find_api(raft_config, endpoint.url) ||
            !address_split(server->address, host, &port))
            continue;
        text_copy(server->api, sizeof server->api, endpoint.url);
        server->advertises_api = has_model = true;
        tls = endpoint.tls;
        offset = endpoint.port - port;
    }
    for (size_t i = 0; i < raft_config->count; i++) {
        struct raft_server *server = &raft_config->servers[i];
        if (server->api[0] || !address_split(server->address, host, &port))
            continue;
        port = has_model ? port + offset : local->port ? local->port : USUAL_PORT;
        if (address_to_endpoint(host, port, tls, &endpoint) &&
            !raft_config_find_api(raft_config, endpoint.url))
            text_copy(server->api, sizeof server->api, endpoint.url);
    }
    return true;
}

int64_t vault_read_silence_ms(const json_t *reply, const char *id)
{
    const char *contact =
        reply_text(json_object_get(data_of(reply, "servers"), id), "last_contact");
    return contact[0] ? reply_read_contact(contact) : 0;
}

bool vault_read_mount(const json_t *reply, struct error *err)
{
    char type[32];
    text_copy_printable(type, sizeof type, reply_text(json_object_get(reply, "data"), "type"));
    if (!type[0])
        return reply_malformed(err, "it describes no mount");
    if (!text_equal(type, "kv") && !text_equal(type, "generic"))
        return error_set(err, ERR_USAGE,
                         VAULT_MOUNT
                         "/ is a mount of the engine %s, and bowout needs that path for "
                         "the KV engine: move it with `secrets move`",
                         type);
    return text_equal(reply_text(data_of(reply, "options"), "version"), "2") ||
           error_set(err, ERR_USAGE,
                     VAULT_MOUNT "/ is a KV mount of version 1, which cannot keep two members from "
                                 "taking a turn at once (`bowout check` prints the fix)");
}

bool vault_read_value(const json_t *reply, struct stored_value *stored, uint64_t *version,
                      struct error *err)
{
    const json_t *items = data_of(reply, "data");
    *version = reply_number(data_of(reply, "metadata"), "version");
    if (*version == 0) {
        const json_t *errors = json_object_get(reply, "errors");
        return (json_is_array(errors) && json_array_size(errors) == 0) ||
               reply_malformed(err, "it holds no secret with a version");
    }
    if (json_is_null(items) || (json_is_object(items) && json_object_size(items) == 0))
        return true;
    stored->revision = *version;
    reply_take_value(json_object_get(items, VAULT_ITEM), stored);
    return true;
}

bool vault_read_login(const json_t *reply, char token[SESSION_TOKEN_MAX], int64_t *life_ms,
                      struct error *err)
{
    const json_t *auth = json_object_get(reply, "auth");
    const char *given = reply_text(auth, "client_token");
    uint64_t life_s = reply_number(auth, "lease_duration");
    *life_ms = SECONDS((int64_t)(life_s < LIFE_MOST_S ? life_s : LIFE_MOST_S));
    if (given[0] && http_is_word(given) && text_copy(token, SESSION_TOKEN_MAX, given))
        return true;
    text_wipe(token, SESSION_TOKEN_MAX);
    return reply_malformed(err, "it holds no token");
}

/* Go joins several causes as "2 errors occurred:\n\t* one\n\t* two\n\n". The last says most. */
static void take_last_cause(const char *text, char *out, size_t size)
{
    for (const char *item = NULL; (item = strstr(text, "\n\t* "));)
        text = item + strlen("\n\t* ");
    text_copy_n(out, size, text, strcspn(text, "\n"));
}

bool vault_read_failure(int status, const char *body, struct error *err)
{
    char words[200];
    json_t *reply = reply_parse(body, strlen(body), err);
    const char *first = json_string_value(json_array_get(json_object_get(reply, "errors"), 0));
    take_last_cause(first ? first : reply ? "" : body, words, sizeof words);
    json_decref(reply);
    if (status == 400 && strstr(words, "check-and-set parameter did not match"))
        return error_set(err, ERR_CONFLICT, "the slot has changed");
    if (status == 404 && strstr(words, "no handler for route \"" VAULT_MOUNT "/"))
        return strstr(words, "not found")
                   ? error_set(err, ERR_USAGE,
                               "nothing is mounted at " VAULT_MOUNT "/, where bowout keeps its "
                               "keys (`bowout check` prints the fix)")
                   : error_set(err, ERR_UNAVAILABLE, "the mount " VAULT_MOUNT "/ is not ready");
    if (status == 403 && strstr(words, "invalid token"))
        return error_set(err, ERR_DENIED, "HTTP 403: the token has expired, or is unknown");
    if (status == 503 && strstr(words, "is sealed"))
        return error_set(err, ERR_SEALED, "it is sealed");
    if (status == 307)
        return error_set(err, ERR_UNAVAILABLE,
                         "HTTP 307: a redirect, as from a standby that cannot pass a call on");
    reply_failure(status, words, err);
    /* The first is a change of the active node, and the second a new mount's first moments. */
    if ((status == 500 && (strstr(words, "active") || strstr(words, "context canceled"))) ||
        (status == 400 && text_starts_with(words, "Upgrading from non-versioned")))
        err->kind = ERR_UNAVAILABLE;
    return false;
}
