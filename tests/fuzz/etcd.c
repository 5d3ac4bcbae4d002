/* What etcd sends. */
#include "fuzz.h"

#include <string.h>

#include "backend/etcd/operations.h"
#include "backend/etcd/reply.h"
#include "backend/etcd/snapshot.h"

/* grpc-status on one line, grpc-message on the next. */
bool fuzz_grpc_status(const struct fuzz_input *input, struct error *err)
{
    char *lines[2] = {0};
    struct grpc_status status;
    fuzz_lines(input->text, lines, COUNT_OF(lines));
    if (!grpc_read_status(lines[0], lines[1], &status, err))
        return false;
    REQUIRE_ENDED(status.text);
    if (status.code != GRPC_OK) {
        etcd_read_fault(&status, err);
        REQUIRE(err->kind != ERR_NONE);
    }
    return true;
}

bool fuzz_etcd_status(const struct fuzz_input *input, struct error *err)
{
    struct etcd_status status;
    if (!etcd_read_status(input->data, input->size, &status, err))
        return false;
    REQUIRE_ENDED(status.version);
    REQUIRE_ENDED(status.alarms);
    REQUIRE(etcd_id_parse(etcd_id_show(status.member_id).text) == status.member_id);
    etcd_transfer_needs_root(status.version);
    return true;
}

bool fuzz_etcd_members(const struct fuzz_input *input, struct error *err)
{
    static struct etcd_raft_config raft_config;
    if (!etcd_read_raft_config(input->data, input->size, input->size % 2, &raft_config, err))
        return false;
    REQUIRE(raft_config.count <= VIEW_MEMBERS_MAX);
    for (const struct etcd_member *member = raft_config.members;
         member < raft_config.members + raft_config.count; member++) {
        struct endpoint endpoint;
        REQUIRE(etcd_raft_config_find(&raft_config, member->id) ==
                member); /* none may count twice */
        REQUIRE_ENDED(member->name);
        REQUIRE_ENDED(member->peer_urls);
        REQUIRE(member->url_count <= ETCD_URLS_MAX);
        for (size_t i = 0; i < member->url_count; i++)
            REQUIRE(endpoint_parse(member->urls[i], &endpoint, err));
    }
    return true;
}

/* A framed reply to a read, a transaction or a login. */
bool fuzz_etcd_store(const struct fuzz_input *input, struct error *err)
{
    static struct stored_value slot;
    char token[ETCD_TOKEN_MAX];
    const unsigned char *message;
    size_t size;
    uint64_t revision;
    if (!grpc_unframe(input->data, input->size, &message, &size, err))
        return false;
    REQUIRE(message >= input->data && message + size <= input->data + input->size);
    (void)etcd_watch_has_begun(message, size);
    bool is_token = etcd_read_token(message, size, token, err);
    REQUIRE(!is_token || !strpbrk(token, "\r\n")); /* it goes into a header */
    bool is_range = etcd_read_range(message, size, &slot, err);
    REQUIRE(!is_range || slot.size <= size);
    return etcd_read_txn(message, size, &revision, err) || is_range || is_token;
}

static bool count_bytes(void *context, const void *data, size_t size, uint64_t total,
                        struct error *err)
{
    (void)data;
    (void)err;
    *(uint64_t *)context += size;
    REQUIRE(*(uint64_t *)context <= total);
    return true;
}

static bool read_snapshot(const struct fuzz_input *input, size_t piece, struct error *err)
{
    uint64_t written = 0;
    struct snapshot_sink sink = {count_bytes, &written};
    struct etcd_snapshot_reader reader;
    bool ok = etcd_snapshot_open(&reader, &sink, err);
    for (size_t at = 0; ok && at < input->size; at += piece)
        ok = grpc_stream_feed(&reader.stream, input->data + at,
                              piece < input->size - at ? piece : input->size - at, err);
    return etcd_snapshot_close(&reader, err) && ok;
}

/* The verdict must not depend on how the network cut the stream. */
bool fuzz_etcd_snapshot(const struct fuzz_input *input, struct error *err)
{
    bool ok = read_snapshot(input, input->size, err);
    REQUIRE(read_snapshot(input, 1 + input->size % 7, err) == ok);
    return ok;
}
