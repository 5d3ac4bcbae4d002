#include <openssl/evp.h>
#include <string.h>

#include "backend/consul/consul.h"

/* The port of the listener, such as "tcp://0.0.0.0:8500", that is open at the raft host. */
static unsigned port_at(const json_t *listeners, const char *raft_address)
{
    for (size_t i = 0; i < json_array_size(listeners); i++) {
        const char *url = json_string_value(json_array_get(listeners, i));
        char host[RAFT_ADDRESS_MAX];
        unsigned port = 0;
        if (url && text_starts_with(url, "tcp://") &&
            address_split(url + strlen("tcp://"), host, &port) &&
            address_covers(host, raft_address))
            return port;
    }
    return 0;
}

bool consul_read_self(const json_t *reply, struct agent_self *self, struct error *err)
{
    const json_t *config = json_object_get(reply, "Config");
    const json_t *stats = json_object_get(reply, "Stats");
    const json_t *debug = json_object_get(reply, "DebugConfig");
    const json_t *server = json_object_get(config, "Server");
    struct identity *identity = &self->identity;
    if (!config && json_object_get(reply, "config") && json_object_get(reply, "stats"))
        return error_set(err, ERR_USAGE, "this is Nomad, not Consul: pass --backend nomad");
    if (!json_is_boolean(server))
        return reply_malformed(err, "it describes no Consul agent");
    if (!reply_set_identity(identity, reply_text(config, "NodeID"), reply_text(config, "NodeName"),
                            reply_text(config, "Version"), err))
        return false;
    text_copy(self->scope, sizeof self->scope, reply_text(config, "Datacenter"));
    identity->client = json_is_false(server);

    /* DebugConfig is no stable interface. Without it, go by the defaults: only clients leave. */
    const json_t *on_terminate = json_object_get(debug, "LeaveOnTerm");
    const json_t *not_on_interrupt = json_object_get(debug, "SkipLeaveOnInt");
    identity->leaves_on_terminate = on_terminate ? json_is_true(on_terminate) : identity->client;
    identity->leaves_on_interrupt =
        not_on_interrupt ? json_is_false(not_on_interrupt) : identity->client;
    if (identity->client)
        return true;

    if (!reply_read_server(json_object_get(reply, "Member"), json_object_get(stats, "raft"),
                           json_object_get(stats, "consul"), self, err))
        return false;
    self->http_port = port_at(json_object_get(debug, "HTTPAddrs"), self->address);
    self->https_port = port_at(json_object_get(debug, "HTTPSAddrs"), self->address);
    return true;
}

/* Keeps as much as fits, and counts all. */
static bool decode_value(const char *base64, struct stored_value *stored)
{
    size_t length = strlen(base64);
    if (length % 4 != 0)
        return false;
    for (size_t at = 0; at < length; at += 4) {
        unsigned char bytes[3];
        if (EVP_DecodeBlock(bytes, (const unsigned char *)base64 + at, 4) != sizeof bytes)
            return false;
        size_t padding = (size_t)(base64[at + 2] == '=') + (size_t)(base64[at + 3] == '=');
        for (size_t i = 0; i + padding < sizeof bytes; i++, stored->size++)
            if (stored->size < sizeof stored->value - 1)
                stored->value[stored->size] = (char)bytes[i];
    }
    return true;
}

bool consul_read_value(const json_t *reply, struct stored_value *stored, struct error *err)
{
    const json_t *entry = json_array_get(reply, 0);
    stored->revision = reply_number(entry, "ModifyIndex");
    return (stored->revision > 0 && decode_value(reply_text(entry, "Value"), stored)) ||
           reply_malformed(err, "it holds no key");
}

bool consul_read_txn(const json_t *reply, uint64_t *index, struct error *err)
{
    const json_t *errors = json_object_get(reply, "Errors");
    if (json_array_size(errors) > 0) {
        const char *what = reply_text(json_array_get(errors, 0), "What");
        if (strstr(what, "index is stale") || strstr(what, "failed to check index") ||
            strstr(what, "failed index check"))
            return error_set(err, ERR_CONFLICT, "the slot has changed");
        return reply_failure(409, what, err);
    }
    const json_t *results = json_object_get(reply, "Results");
    if (index)
        *index = reply_number(json_object_get(json_array_get(results, 0), "KV"), "ModifyIndex");
    return (results && (!index || *index > 0)) || reply_malformed(err, "it has no result");
}
