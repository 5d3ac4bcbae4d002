#include "backend/etcd/snapshot.h"

#include <string.h>

#include "backend/etcd/operations.h"
#include "os/system.h"
#include "util/duration.h"

#define SNAPSHOT_MAX ((uint64_t)1 << 48)

/* The checksum goes into the file too: `etcdctl snapshot restore` looks for it there. */
static bool take_blob(struct etcd_snapshot_reader *reader, const Pb__SnapshotChunk *chunk,
                      struct error *err)
{
    const ProtobufCBinaryData *blob = &chunk->blob;
    if (blob->len == 0)
        return true;
    if (reader->received == 0 && chunk->remaining_bytes < SNAPSHOT_MAX)
        reader->size = blob->len + chunk->remaining_bytes;
    if (reader->received + blob->len <= reader->size) {
        if (!sha256_add(reader->hash, blob->data, blob->len))
            return error_set(err, ERR_SYSTEM, "cannot compute SHA-256");
    } else if (reader->received == reader->size && blob->len == SHA256_SIZE) {
        memcpy(reader->checksum, blob->data, SHA256_SIZE);
    } else {
        return error_set(err, ERR_REPLY, "the snapshot is not of the size that was announced");
    }
    reader->received += blob->len;
    return reader->sink->write(reader->sink->context, blob->data, blob->len,
                               reader->size + SHA256_SIZE, err);
}

static bool take_message(void *reader, const unsigned char *message, size_t size, struct error *err)
{
    Pb__SnapshotChunk *chunk = pb__snapshot_chunk__unpack(NULL, size, message);
    if (!chunk)
        return error_set(err, ERR_REPLY, "the reply is malformed: it is no etcd snapshot");
    bool taken = take_blob(reader, chunk, err);
    pb__snapshot_chunk__free_unpacked(chunk, NULL);
    return taken;
}

bool etcd_snapshot_open(struct etcd_snapshot_reader *reader, const struct snapshot_sink *sink,
                        struct error *err)
{
    *reader = (struct etcd_snapshot_reader){
        .stream = {.take = take_message, .context = reader}, .sink = sink, .hash = sha256_new()};
    return reader->hash || error_set(err, ERR_SYSTEM, "cannot compute SHA-256");
}

bool etcd_snapshot_close(struct etcd_snapshot_reader *reader, struct error *err)
{
    unsigned char digest[SHA256_SIZE];
    bool whole = grpc_stream_close(&reader->stream) && reader->size > 0 &&
                 reader->received == reader->size + SHA256_SIZE;
    bool right = whole && sha256_finish(reader->hash, digest) &&
                 memcmp(digest, reader->checksum, sizeof digest) == 0;
    sha256_free(reader->hash);
    return right || error_set(err, ERR_REPLY, "the snapshot %s",
                              whole ? "does not match its checksum" : "was cut short");
}

bool etcd_snapshot(struct backend *backend, int64_t idle_ms, const struct snapshot_sink *sink,
                   struct error *err)
{
    struct etcd *etcd = etcd_of(backend);
    /* The barrier logs in, and finds a member that holds every write made so far. */
    uint64_t index = 0;
    if (!etcd_barrier(backend, os_clock_ms() + idle_ms, &index, err))
        return false;
    struct etcd_snapshot_reader reader;
    struct etcd_call call = {
        .method = "Maintenance/Snapshot", .stream = &reader.stream, .idle_ms = idle_ms};
    bool done = etcd_snapshot_open(&reader, sink, err) &&
                etcd_call_start(etcd, &etcd->route, &call, NEVER, err) &&
                http_wait(call.http, err) && etcd_call_result(&call, err);
    etcd_call_end(&call);
    if (call.fault == ETCD_FAULT_NO_RIGHT)
        error_set(err, err->kind, "%s: a snapshot needs the role root", err->text);
    struct error ignored;
    done = etcd_snapshot_close(&reader, done ? err : &ignored) && done;
    return done || (err->kind != ERR_SYSTEM && error_wrap(err, "%s", etcd->route.url));
}
