#include <string.h>

#include "backend/nomad/nomad.h"

#define PORT_MAX 65535

/* addresses.http is one address, or several with spaces between them. */
static bool listens_at(const json_t *config, const char *raft_address)
{
    const char *bound = reply_text(json_object_get(config, "Addresses"), "HTTP");
    if (!bound[0])
        bound = reply_text(config, "BindAddr");
    for (size_t length = 0; *bound != '\0'; bound += length + (bound[length] == ' ')) {
        char host[RAFT_ADDRESS_MAX];
        length = strcspn(bound, " ");
        if (text_copy_n(host, sizeof host, bound, length) && address_covers(host, raft_address))
            return true;
    }
    return false;
}

bool nomad_read_self(const json_t *reply, struct agent_self *self, struct error *err)
{
    const json_t *config = json_object_get(reply, "config");
    const json_t *member = json_object_get(reply, "member");
    const json_t *stats = json_object_get(reply, "stats");
    const json_t *server = json_object_get(json_object_get(config, "Server"), "Enabled");
    const char *version = reply_text(json_object_get(config, "Version"), "Version");
    struct identity *identity = &self->identity;
    if (!config && json_object_get(reply, "Config") && json_object_get(reply, "Stats"))
        return error_set(err, ERR_USAGE, "this is Consul, not Nomad: pass --backend consul");
    if (!json_is_boolean(server))
        return reply_malformed(err, "it describes no Nomad agent");
    text_copy(self->scope, sizeof self->scope, reply_text(config, "Region"));
    identity->client = json_is_false(server);
    identity->leaves_on_terminate = json_is_true(json_object_get(config, "LeaveOnTerm"));
    identity->leaves_on_interrupt = json_is_true(json_object_get(config, "LeaveOnInt"));
    if (identity->client) {
        const char *id = reply_text(json_object_get(stats, "client"), "node_id");
        const char *name = reply_text(config, "NodeName");
        return reply_set_identity(identity, id, name[0] ? name : id, version, err);
    }

    if (!reply_set_identity(identity, reply_text(json_object_get(member, "Tags"), "id"),
                            reply_text(member, "Name"), version, err) ||
        !reply_read_server(member, json_object_get(stats, "raft"), json_object_get(stats, "nomad"),
                           self, err))
        return false;
    uint64_t port = reply_number(json_object_get(config, "Ports"), "HTTP");
    bool tls = json_is_true(json_object_get(json_object_get(config, "TLSConfig"), "EnableHTTP"));
    if (port <= PORT_MAX && listens_at(config, self->address))
        *(tls ? &self->https_port : &self->http_port) = (unsigned)port;
    return true;
}

bool nomad_read_value(const json_t *reply, struct stored_value *stored, struct error *err)
{
    const json_t *value = json_object_get(json_object_get(reply, "Items"), NOMAD_SLOT_ITEM);
    stored->revision = reply_number(reply, "ModifyIndex");
    reply_take_value(value, stored);
    return stored->revision > 0 || reply_malformed(err, "it holds no variable");
}
