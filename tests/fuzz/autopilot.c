/* What Consul and Nomad send. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "backend/consul/consul.h"
#include "backend/hashicorp/archive.h"
#include "backend/nomad/nomad.h"

static void check_raft_config(const struct raft_config *raft_config)
{
    REQUIRE(raft_config->count <= VIEW_MEMBERS_MAX);
    REQUIRE_ENDED(raft_config->leader);
    for (const struct raft_server *server = raft_config->servers;
         server < raft_config->servers + raft_config->count; server++) {
        char host[RAFT_ADDRESS_MAX];
        unsigned port;
        REQUIRE(!server->id[0] || raft_config_find(raft_config, server->id) == server);
        REQUIRE(!address_split(server->address, host, &port) || port <= UINT16_MAX);
    }
}

static bool read_self(const json_t *reply,
                      bool (*read)(const json_t *, struct agent_self *, struct error *),
                      struct error *err)
{
    static struct agent_self self;
    memset(&self, 0, sizeof self);
    if (!read(reply, &self, err))
        return false;
    REQUIRE(self.identity.id[0] && self.identity.name[0]);
    REQUIRE(self.http_port <= UINT16_MAX && self.https_port <= UINT16_MAX);
    check_raft_config(&self.raft_config);
    return true;
}

bool fuzz_agent_self(const struct fuzz_input *input, struct error *err)
{
    json_t *reply = reply_parse(input->data, input->size, err);
    bool consul = reply && read_self(reply, consul_read_self, err);
    bool nomad = reply && read_self(reply, nomad_read_self, err);
    json_decref(reply);
    return consul || nomad;
}

/* A node of Nomad, or a pair: the checks of a Consul agent, and those that its servers have. */
bool fuzz_agent_client(const struct fuzz_input *input, struct error *err)
{
    struct nomad_node node = {0};
    json_t *reply = reply_parse(input->data, input->size, err);
    bool taken = json_is_array(reply)
                     ? consul_judge_checks(json_array_get(reply, 0), json_array_get(reply, 1), err)
                     : reply && nomad_read_node(reply, &node, err);
    REQUIRE(fuzz_is_printable(node.status));
    json_decref(reply);
    return taken;
}

bool fuzz_agent_members(const struct fuzz_input *input, struct error *err)
{
    static struct raft_config raft_config;
    static struct health health;
    static struct gossip gossip;
    json_t *reply = reply_parse(input->data, input->size, err);
    if (!reply)
        return false;
    bool is_raft_config = reply_read_raft_config(reply, &raft_config, err) ||
                          reply_read_addresses(reply, &raft_config, err);
    if (is_raft_config)
        check_raft_config(&raft_config);
    bool is_health = reply_read_health(reply, &health, err);
    REQUIRE(!is_health || health.count <= COUNT_OF(health.servers));
    bool is_gossip = reply_read_gossip(reply, "dc", "dc1", &gossip, err);
    REQUIRE(!is_gossip || gossip.count <= COUNT_OF(gossip.servers));
    json_decref(reply);
    return is_raft_config || is_health || is_gossip;
}

static bool read_slot(const json_t *reply,
                      bool (*read)(const json_t *, struct stored_value *, struct error *),
                      struct error *err)
{
    struct stored_value slot = {0};
    bool ok = read(reply, &slot, err);
    REQUIRE(!ok || slot.revision > 0); /* 0 would say that the slot is free */
    REQUIRE_ENDED(slot.value);
    return ok;
}

bool fuzz_agent_store(const struct fuzz_input *input, struct error *err)
{
    uint64_t index = 0;
    REQUIRE(!reply_failure(400 + (int)(input->size % 110), input->text, err));
    json_t *reply = reply_parse(input->data, input->size, err);
    bool ok = reply &&
              (read_slot(reply, consul_read_value, err) || read_slot(reply, nomad_read_value, err));
    bool committed = reply && consul_read_txn(reply, &index, err);
    REQUIRE(!committed || index > 0); /* any member is past a barrier of 0 */
    json_decref(reply);
    return ok || committed;
}

static bool read_archive(const unsigned char *data, size_t size, size_t piece, struct error *err)
{
    struct archive *archive = archive_new(err);
    bool ok = archive != NULL;
    for (size_t at = 0; ok && at < size; at += piece)
        ok = archive_feed(archive, data + at, piece < size - at ? piece : size - at, err);
    ok = ok && archive_verify(archive, err);
    archive_free(archive);
    return ok;
}

/* The caller frees the result. */
static unsigned char *gzip(const struct fuzz_input *input, size_t *size)
{
    z_stream stream = {.next_in = (unsigned char *)input->text, .avail_in = (uInt)input->size};
    REQUIRE(deflateInit2(&stream, 0, Z_DEFLATED, 16 + 9, 1, Z_DEFAULT_STRATEGY) == Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, input->size) + 64;
    unsigned char *packed = malloc(stream.avail_out);
    stream.next_out = packed;
    REQUIRE(packed && deflate(&stream, Z_FINISH) == Z_STREAM_END);
    *size = stream.total_out;
    deflateEnd(&stream);
    return packed;
}

/* Input that is not gzipped is gzipped here, so that the fuzzer works on the tar file itself. */
bool fuzz_archive(const struct fuzz_input *input, struct error *err)
{
    size_t size = input->size;
    unsigned char *packed = input->text[0] == '\037' ? NULL : gzip(input, &size);
    const unsigned char *data = packed ? packed : input->data;
    bool ok = read_archive(data, size, size, err);
    REQUIRE(read_archive(data, size, 7 + size % 100, err) == ok);
    free(packed);
    return ok;
}
