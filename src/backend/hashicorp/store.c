/* Reading the store: our keys, and snapshots. Writes differ too much between the two to share. */
#include <inttypes.h>
#include <string.h>

#include "backend/hashicorp/archive.h"
#include "backend/hashicorp/hashicorp.h"
#include "os/system.h"

bool hashicorp_nonce(char out[HASHICORP_NONCE_MAX], struct error *err)
{
    unsigned char bytes[HASHICORP_NONCE_MAX / 2];
    if (!os_random(bytes, sizeof bytes, err))
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        text_format(&out[2 * i], 3, "%02x", bytes[i]);
    return true;
}

bool hashicorp_key_read(struct backend *backend, const char *name, int64_t deadline,
                        struct stored_value *stored, struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    char path[2 * BACKEND_KEY_MAX];
    text_format(path, sizeof path, "%s%s%s", api->flavour->key_path, name,
                api->flavour->consistent);
    struct call call = {.path = path, .right = RIGHT_SLOT, .also = 404};
    struct answer answer;
    int64_t now = os_clock_ms();
    memset(stored, 0, sizeof *stored);
    if (!routes_call(api, &call, now + (deadline - now) * 4 / 5, &answer, err)) {
        text_format(path, sizeof path, "%s%s?stale", api->flavour->key_path, name);
        stored->stale = true;
        struct error first = *err;
        if (!error_is_transient(err->kind) || !routes_call_any(api, &call, deadline, &answer, err))
            return false;
        /* A server that has a leader and says "not now" is busy, and its copy is no answer. */
        if (first.kind == ERR_UNAVAILABLE && answer.route->leader[0])
            return answer_close(&answer, true, err) && error_set(err, first.kind, "%s", first.text);
    }
    return answer.status == 404 ||
           answer_close(&answer, api->flavour->read_value(answer.json, stored, err), err);
}

/* A server finds the leader by gossip. Outside that pool it still gets the log, and serves nobody.
 */
bool hashicorp_serve(struct backend *backend, int64_t deadline, bool voter, struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    char path[2 * BACKEND_KEY_MAX];
    (void)voter;
    text_format(path, sizeof path, "%s%s%s", api->flavour->key_path, BACKEND_SLOT_KEY,
                api->flavour->consistent);
    struct call call = {.path = path, .right = RIGHT_SLOT, .also = 404};
    struct answer answer;
    return call_route(api, &api->routes[0], &call, deadline, &answer, err) &&
           answer_close(&answer, true, err);
}

/* A blocking query, which the local server answers from its own copy. */
struct http_call *hashicorp_key_watch(struct backend *backend, const char *name, uint64_t revision)
{
    struct hashicorp *api = hashicorp_of(backend);
    char path[2 * BACKEND_KEY_MAX];
    struct error ignored;
    text_format(path, sizeof path, "%s%s?stale&index=%" PRIu64, api->flavour->key_path, name,
                revision);
    struct call call = {.path = path, .right = RIGHT_SLOT};
    return call_start(api, &api->routes[0], &call, NEVER, &ignored);
}

struct download {
    struct archive *archive;
    const struct snapshot_sink *sink;
};

static bool take_bytes(void *context, const void *data, size_t size, struct error *err)
{
    const struct download *download = context;
    return archive_feed(download->archive, data, size, err) &&
           download->sink->write(download->sink->context, data, size, 0, err);
}

bool hashicorp_snapshot(struct backend *backend, int64_t idle_ms, const struct snapshot_sink *sink,
                        struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    struct download download = {.archive = archive_new(err), .sink = sink};
    struct call call = {.path = api->flavour->snapshot_path,
                        .right = RIGHT_SNAPSHOT,
                        .stream = take_bytes,
                        .stream_context = &download,
                        .idle_ms = idle_ms};
    struct answer answer;
    bool saved = download.archive &&
                 routes_call(api, &call, os_clock_ms() + idle_ms, &answer, err) &&
                 answer_close(&answer, archive_verify(download.archive, err), err);
    archive_free(download.archive);
    return saved;
}
