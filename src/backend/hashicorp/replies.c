#include "backend/hashicorp/replies.h"

#include <stdlib.h>
#include <string.h>

#include "net/http.h"

#define PORT_MAX 65535
#define EXACT_REAL_MAX 0x1p53

bool reply_malformed(struct error *err, const char *what)
{
    return error_set(err, ERR_REPLY, "the reply is malformed: %s", what);
}

json_t *reply_parse(const void *data, size_t size, struct error *err)
{
    json_error_t problem;
    const char *text = size > 0 ? data : "";
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_t *json = json_loadb(text, size, flags, &problem);
    /* Go has unsigned 64-bit numbers, such as a key's flags. Jansson reads those only as reals. */
    if (!json && json_error_code(&problem) == json_error_numeric_overflow)
        json = json_loadb(text, size, flags | JSON_DECODE_INT_AS_REAL, &problem);
    /* Not problem.text: it quotes the reply, and a reply can hold secrets. */
    if (!json && json_error_code(&problem) == json_error_premature_end_of_input)
        reply_malformed(err, "its JSON is cut short");
    else if (!json)
        error_set(err, ERR_REPLY, "the reply is malformed: not JSON, at byte %d", problem.position);
    return json;
}

const char *reply_text(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : "";
}

uint64_t reply_number(const json_t *object, const char *key)
{
    json_int_t integer = json_integer_value(json_object_get(object, key));
    double real = json_real_value(json_object_get(object, key));
    uint64_t number = 0;
    if (integer > 0)
        return (uint64_t)integer;
    if (real > 0 && real < EXACT_REAL_MAX)
        return (uint64_t)real;
    return text_to_u64(reply_text(object, key), 10, &number) ? number : 0;
}

void reply_take_value(const json_t *value, struct stored_value *stored)
{
    stored->size = json_string_length(value);
    if (stored->size > 0)
        memcpy(stored->value, json_string_value(value),
               stored->size < sizeof stored->value ? stored->size : sizeof stored->value - 1);
}

static bool mentions(const char *text, const char *const *phrases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(text, phrases[i]))
            return true;
    return false;
}

bool reply_failure(int status, const char *body, struct error *err)
{
    /* Errors cross RPC as text and mostly arrive as status 500, so the words are all there is. */
    static const char *const DENIALS[] = {"Permission denied", "PermissionDenied",
                                          "ACL not found",     "ACL token not found",
                                          "ACL token expired", "ACL token is invalid"};
    static const char *const PASSING[] = {"leader",          "Leader",
                                          "rpc error",       "RPC",
                                          "Not ready",       "timeout",
                                          "timed out",       "EOF",
                                          "shutdown",        "No known Consul",
                                          "no servers",      "connection",
                                          "not initialized", "has not been initialized",
                                          "legacy mode"};
    char words[200];
    text_copy(words, sizeof words, body);
    char *said = text_trim(words);
    text_make_printable(said);

    enum error_kind kind = ERR_REPLY;
    if (status == 401 || status == 403 ||
        (status != 429 && mentions(body, DENIALS, COUNT_OF(DENIALS))))
        kind = ERR_DENIED;
    else if (status == 404 || status == 501)
        kind = ERR_UNSUPPORTED;
    else if (http_is_busy(status) || strstr(body, "rate limit") ||
             (status == 500 && mentions(body, PASSING, COUNT_OF(PASSING))))
        kind = ERR_UNAVAILABLE;
    return error_set(err, kind, "HTTP %d%s%s", status, said[0] ? ": " : "", said);
}

struct raft_server *raft_config_add(struct raft_config *raft_config, const char *id,
                                    const char *address, struct error *err)
{
    if (raft_config->count == VIEW_MEMBERS_MAX) {
        error_set(err, ERR_REPLY, "the member list is over the limit of %d", VIEW_MEMBERS_MAX);
        return NULL;
    }
    struct raft_server *server = &raft_config->servers[raft_config->count];
    memset(server, 0, sizeof *server);
    if (id && (id[0] == '\0' || !http_is_word(id) || raft_config_find(raft_config, id) ||
               !text_copy(server->id, sizeof server->id, id))) {
        reply_malformed(err, "a member's id is empty, overlong or repeated");
        return NULL;
    }
    if (!address || !http_is_word(address) ||
        !text_copy(server->address, sizeof server->address, address)) {
        reply_malformed(err, "a member's address is no address");
        return NULL;
    }
    raft_config->count++;
    return server;
}

/* Go writes an empty list as null. */
static bool is_list(const json_t *value)
{
    return json_is_array(value) || json_is_null(value);
}

bool reply_read_raft_config(const json_t *reply, struct raft_config *raft_config, struct error *err)
{
    const json_t *servers = json_object_get(reply, "Servers");
    raft_config->count = 0;
    raft_config->leader[0] = '\0';
    if (!is_list(servers))
        return reply_malformed(err, "it has no list of servers");
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const json_t *item = json_array_get(servers, i);
        const json_t *voter = json_object_get(item, "Voter");
        struct raft_server *server =
            raft_config_add(raft_config, reply_text(item, "ID"), reply_text(item, "Address"), err);
        if (!server)
            return false;
        if (!json_is_boolean(voter))
            return reply_malformed(err, "it does not say who votes");
        server->voter = json_is_true(voter);
        const char *name = reply_text(item, json_object_get(item, "Node") ? "Node" : "Name");
        text_copy_printable(server->name, sizeof server->name,
                            text_equal(name, "(unknown)") ? "" : name);
        if (json_is_true(json_object_get(item, "Leader")))
            text_copy(raft_config->leader, sizeof raft_config->leader, server->id);
    }
    return true;
}

bool reply_read_addresses(const json_t *reply, struct raft_config *raft_config, struct error *err)
{
    raft_config->count = 0;
    raft_config->leader[0] = '\0';
    if (!is_list(reply))
        return reply_malformed(err, "it is no list of addresses");
    for (size_t i = 0; i < json_array_size(reply); i++)
        if (!raft_config_add(raft_config, NULL, json_string_value(json_array_get(reply, i)), err))
            return false;
    return true;
}

/* Consul's member list has serf's numbers, and everything else its words. */
static enum gossip_status read_gossip_status(const json_t *value)
{
    static const char *const WORDS[] = {[GOSSIP_UNKNOWN] = "none",
                                        [GOSSIP_ALIVE] = "alive",
                                        [GOSSIP_LEAVING] = "leaving",
                                        [GOSSIP_LEFT] = "left",
                                        [GOSSIP_FAILED] = "failed"};
    const char *word = json_is_string(value) ? json_string_value(value) : "";
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (text_equal(word, WORDS[i]) ||
            (json_is_number(value) && json_number_value(value) == (double)i))
            return (enum gossip_status)i;
    return GOSSIP_UNKNOWN;
}

int64_t reply_read_contact(const char *text)
{
    const double minute = 60000;
    char *unit = NULL;
    double number = strtod(text, &unit);
    double ms = minute;
    if (text_equal(unit, "s"))
        ms = number * 1000;
    else if (text_equal(unit, "ms"))
        ms = number;
    else if (text_equal(unit, "\xc2\xb5s") || text_equal(unit, "ns"))
        ms = 0;
    return (int64_t)(ms >= 0 && ms < minute ? ms : minute);
}

bool reply_read_health(const json_t *reply, struct health *health, struct error *err)
{
    const json_t *servers = json_object_get(reply, "Servers");
    health->count = 0;
    if (!is_list(servers) || json_array_size(servers) > VIEW_MEMBERS_MAX)
        return reply_malformed(err, "it has no list of servers, or one that is over the limit");
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const json_t *item = json_array_get(servers, i);
        struct health_entry *server = &health->servers[i];
        if (!text_copy(server->id, sizeof server->id, reply_text(item, "ID")) || !server->id[0])
            return reply_malformed(err, "a member's id is empty or overlong");
        text_copy_printable(server->version, sizeof server->version, reply_text(item, "Version"));
        server->gossip = read_gossip_status(json_object_get(item, "SerfStatus"));
        server->healthy = json_is_true(json_object_get(item, "Healthy"));
        server->last_index = reply_number(item, "LastIndex");
        server->last_term = reply_number(item, "LastTerm");
        server->last_contact_ms = reply_read_contact(reply_text(item, "LastContact"));
        health->count++;
    }
    return true;
}

bool reply_read_gossip(const json_t *members, const char *scope_tag, const char *scope,
                       struct gossip *gossip, struct error *err)
{
    gossip->count = 0;
    if (!is_list(members))
        return reply_malformed(err, "it is no list of members");
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *item = json_array_get(members, i);
        const json_t *tags = json_object_get(item, "Tags");
        const char *role = reply_text(tags, "role");
        if ((!text_equal(role, "consul") && !text_equal(role, "nomad")) ||
            (scope[0] && !text_equal(reply_text(tags, scope_tag), scope)) ||
            gossip->count == COUNT_OF(gossip->servers))
            continue;
        struct gossip_entry *server = &gossip->servers[gossip->count++];
        text_copy_printable(server->id, sizeof server->id, reply_text(tags, "id"));
        text_copy_printable(server->name, sizeof server->name, reply_text(item, "Name"));
        text_copy_printable(server->version, sizeof server->version, reply_text(tags, "build"));
        server->version[strcspn(server->version, ":")] = '\0';
        server->status = read_gossip_status(json_object_get(item, "Status"));
    }
    return true;
}

/* Takes the word after `label` at *cursor, up to a space or a brace. */
static bool take_word(const char **cursor, const char *label, char *out, size_t size)
{
    if (!text_starts_with(*cursor, label))
        return false;
    const char *word = *cursor + strlen(label);
    size_t length = strcspn(word, " }");
    *cursor = word + length;
    return text_copy_n(out, size, word, length);
}

/* Raft prints it as "[{Suffrage:Voter ID:a Address:b} {Suffrage:Nonvoter ID:c Address:d}]". */
static bool read_configuration(const char *text, struct raft_config *raft_config, struct error *err)
{
    for (const char *cursor = text; (cursor = strchr(cursor, '{'));) {
        char suffrage[16];
        char id[MEMBER_ID_MAX];
        char address[RAFT_ADDRESS_MAX];
        if (!take_word(&cursor, "{Suffrage:", suffrage, sizeof suffrage) ||
            !take_word(&cursor, " ID:", id, sizeof id) ||
            !take_word(&cursor, " Address:", address, sizeof address))
            return reply_malformed(err, "raft's configuration is unreadable");
        struct raft_server *server = raft_config_add(raft_config, id, address, err);
        if (!server)
            return false;
        server->voter = text_equal(suffrage, "Voter");
    }
    return true;
}

bool reply_read_server(const json_t *member, const json_t *raft, const json_t *stats,
                       struct agent_self *self, struct error *err)
{
    const json_t *tags = json_object_get(member, "Tags");
    const char *host = reply_text(member, "Addr");
    const char *id = self->identity.id;
    const char *leader_address = json_string_value(json_object_get(stats, "leader_addr"));
    if (!json_is_object(raft) || !leader_address)
        return reply_malformed(err, "a server that has no raft statistics, or none on its leader");
    if (!read_configuration(reply_text(raft, "latest_configuration"), &self->raft_config, err))
        return false;
    self->term = reply_number(raft, "term");
    self->applied_index = reply_number(raft, "applied_index");
    self->last_term = reply_number(raft, "last_log_term");
    self->last_index = reply_number(raft, "last_log_index");
    self->expect = (size_t)(reply_number(tags, "expect") & 0xff);

    const struct raft_server *own = raft_config_find(&self->raft_config, id);
    if (own)
        text_copy(self->address, sizeof self->address, own->address);
    else
        text_format(self->address, sizeof self->address, strchr(host, ':') ? "[%s]:%s" : "%s:%s",
                    host, reply_text(tags, "port"));

    /* A server that has just stepped down can still have its own address as the leader's. */
    const struct raft_server *leader = raft_config_find_address(&self->raft_config, leader_address);
    if (text_equal(reply_text(raft, "state"), "Leader"))
        text_copy(self->raft_config.leader, sizeof self->raft_config.leader, id);
    else if (leader && leader != own)
        text_copy(self->raft_config.leader, sizeof self->raft_config.leader, leader->id);
    return true;
}

bool reply_set_identity(struct identity *identity, const char *id, const char *name,
                        const char *version, struct error *err)
{
    if (!id[0] || !http_is_word(id) || !text_copy(identity->id, sizeof identity->id, id) ||
        !name[0] || !text_copy(identity->name, sizeof identity->name, name))
        return reply_malformed(err, "the agent's id or name is empty or overlong");
    text_make_printable(identity->name);
    text_copy_printable(identity->version, sizeof identity->version, version);
    return true;
}

bool address_split(const char *address, char host[RAFT_ADDRESS_MAX], unsigned *port)
{
    const char *colon = strrchr(address, ':');
    uint64_t number = 0;
    if (!colon || !text_to_u64(colon + 1, 10, &number) || number == 0 || number > PORT_MAX)
        return false;
    size_t length = (size_t)(colon - address);
    size_t bracket = length >= 2 && address[0] == '[' && address[length - 1] == ']';
    *port = (unsigned)number;
    return text_copy_n(host, RAFT_ADDRESS_MAX, address + bracket, length - 2 * bracket);
}

bool address_to_endpoint(const char *host, unsigned port, bool tls, struct endpoint *endpoint)
{
    char url[ENDPOINT_URL_MAX];
    struct error ignored;
    return text_format(url, sizeof url, strchr(host, ':') ? "%s://[%s]:%u" : "%s://%s:%u",
                       tls ? "https" : "http", host, port) &&
           endpoint_parse(url, endpoint, &ignored);
}

bool address_is_loopback(const char *host)
{
    return endpoint_host_is_loopback(host) || text_equal(host, "0.0.0.0");
}

bool address_covers(const char *bound, const char *address)
{
    char host[RAFT_ADDRESS_MAX];
    unsigned port = 0;
    return address_split(address, host, &port) &&
           (text_equal(bound, host) || text_equal(bound, "0.0.0.0") || text_equal(bound, "::") ||
            text_equal(bound, "[::]"));
}

const struct raft_server *raft_config_find(const struct raft_config *raft_config, const char *id)
{
    for (size_t i = 0; i < raft_config->count; i++)
        if (text_equal(raft_config->servers[i].id, id))
            return &raft_config->servers[i];
    return NULL;
}

const struct raft_server *raft_config_find_address(const struct raft_config *raft_config,
                                                   const char *address)
{
    for (size_t i = 0; i < raft_config->count && address[0]; i++)
        if (text_equal(raft_config->servers[i].address, address))
            return &raft_config->servers[i];
    return NULL;
}

const struct raft_server *raft_config_find_api(const struct raft_config *raft_config,
                                               const char *url)
{
    for (size_t i = 0; i < raft_config->count && text_is_set(url); i++)
        if (text_equal(raft_config->servers[i].api, url))
            return &raft_config->servers[i];
    return NULL;
}

const struct raft_server *raft_config_find_host(const struct raft_config *raft_config,
                                                const char *host)
{
    const struct raft_server *found = NULL;
    for (size_t i = 0; i < raft_config->count; i++) {
        char other[RAFT_ADDRESS_MAX];
        unsigned port = 0;
        if (!address_split(raft_config->servers[i].address, other, &port) ||
            !text_equal(other, host))
            continue;
        if (found)
            return NULL;
        found = &raft_config->servers[i];
    }
    return found;
}

const struct health_entry *health_find(const struct health *health, const char *id)
{
    for (size_t i = 0; i < health->count; i++)
        if (text_equal(health->servers[i].id, id))
            return &health->servers[i];
    return NULL;
}

const struct gossip_entry *gossip_find(const struct gossip *gossip, const char *id)
{
    /* A server that was renamed is listed twice: the record that is alive counts. */
    const struct gossip_entry *found = NULL;
    for (size_t i = 0; i < gossip->count; i++)
        if (text_equal(gossip->servers[i].id, id) &&
            (!found || gossip->servers[i].status == GOSSIP_ALIVE))
            found = &gossip->servers[i];
    return found;
}

enum accord raft_config_accord(const struct raft_config *cluster, const struct raft_config *own)
{
    bool same = true;
    for (size_t i = 0; i < own->count; i++)
        same &= raft_config_find_address(cluster, own->servers[i].address) != NULL;
    for (size_t i = 0; i < cluster->count; i++)
        same &= !cluster->servers[i].voter ||
                raft_config_find_address(own, cluster->servers[i].address);
    if (same || cluster->count == 0 || own->count == 0)
        return ACCORD_SAME;
    return own->count == 1 ? ACCORD_ALONE : ACCORD_OTHER;
}
