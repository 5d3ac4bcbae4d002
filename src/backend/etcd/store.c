/* Our keys, and the barrier. */
#include <string.h>

#include "backend/etcd/operations.h"
#include "os/system.h"
#include "util/duration.h"

#define STALE_READ_MS 500
#define COMPARE_MOD_REVISION 2

struct path {
    char text[BACKEND_KEY_MAX];
};

static struct path path_of(const char *name)
{
    struct path path;
    text_format(path.text, sizeof path.text, ETCD_PREFIX "%s", name);
    return path;
}

static bool read_key(struct etcd *etcd, const char *name, bool stale, int64_t deadline,
                     struct stored_value *stored, enum etcd_fault *fault, struct error *err)
{
    Pb__Key key = PB__KEY__INIT;
    struct path path = path_of(name);
    key.key = path.text;
    key.has_serializable = key.serializable = stale;
    struct etcd_call call = {.method = "KV/Range", .request = &key, .needs_leader = !stale};
    bool done = etcd_ask(etcd, &call, deadline, err) &&
                (etcd_read_range(call.reply, call.reply_size, stored, err) ||
                 etcd_call_failed(&call, &etcd->route, err));
    stored->stale = stale;
    *fault = call.fault;
    etcd_call_end(&call);
    return done;
}

bool etcd_key_read(struct backend *backend, const char *name, int64_t deadline,
                   struct stored_value *stored, struct error *err)
{
    struct etcd *etcd = etcd_of(backend);
    enum etcd_fault fault = ETCD_FAULT_OTHER;
    struct error ignored;
    /* A member may take longer to notice that quorum is lost than we have. */
    int64_t reserve = duration_min((deadline - os_clock_ms()) / 4, STALE_READ_MS);
    if (read_key(etcd, name, false, deadline - reserve, stored, &fault, err))
        return true;
    return (fault == ETCD_FAULT_NO_LEADER || err->kind == ERR_TIMEOUT) &&
           read_key(etcd, name, true, deadline, stored, &fault, &ignored);
}

bool etcd_serve(struct backend *backend, int64_t deadline, bool voter, struct error *err)
{
    struct etcd *etcd = etcd_of(backend);
    Pb__Key key = PB__KEY__INIT;
    key.key = ETCD_BARRIER_KEY;
    key.has_serializable = key.serializable = !voter;
    struct etcd_call call = {.method = "KV/Range", .request = &key, .needs_leader = true};
    bool done = etcd_ask_at(etcd, &etcd->config.endpoint, &call, deadline, err);
    etcd_call_end(&call);
    return done;
}

/* `value` is NULL to delete. */
static bool swap(struct etcd *etcd, const char *name, int64_t deadline, const char *value,
                 uint64_t expected, uint64_t *revision, struct error *err)
{
    Pb__Compare compare = PB__COMPARE__INIT;
    Pb__Put put = PB__PUT__INIT;
    Pb__Key key = PB__KEY__INIT;
    Pb__Operation change = PB__OPERATION__INIT;
    Pb__Txn txn = PB__TXN__INIT;
    compare.target = COMPARE_MOD_REVISION;
    struct path path = path_of(name);
    compare.key = put.key = key.key = path.text;
    compare.mod_revision = expected;
    put.value = (char *)value;
    change.put = value ? &put : NULL;
    change.delete_range = value ? NULL : &key;
    txn.compare = &compare;
    txn.success = &change;

    struct etcd_call call = {.method = "KV/Txn", .request = &txn, .needs_leader = true};
    bool done = etcd_ask(etcd, &call, deadline, err) &&
                (etcd_read_txn(call.reply, call.reply_size, revision, err) ||
                 etcd_call_failed(&call, &etcd->route, err));
    etcd_call_end(&call);
    if (done || err->kind != ERR_CONFLICT || !call.repeated)
        return done;

    /* We may have lost to our own first try. */
    struct stored_value now;
    struct error conflict = *err;
    if (!read_key(etcd, name, false, deadline, &now, &call.fault, err))
        return false;
    *err = conflict;
    *revision = now.revision;
    return value ? now.size == strlen(value) && text_equal(now.value, value) : now.revision == 0;
}

bool etcd_key_write(struct backend *backend, const char *name, int64_t deadline, const char *value,
                    uint64_t expected, uint64_t *revision, struct error *err)
{
    return swap(etcd_of(backend), name, deadline, value, expected, revision, err);
}

bool etcd_key_delete(struct backend *backend, const char *name, int64_t deadline, uint64_t expected,
                     struct error *err)
{
    struct etcd *etcd = etcd_of(backend);
    uint64_t revision = 0;
    if (swap(etcd, name, deadline, NULL, expected, &revision, err))
        return true;
    if (err->kind != ERR_NO_SPACE)
        return false;
    /* A full database turns down every transaction, but not a plain delete. Nor can anyone write
     * the slot while it is full, so reading it first does the work of the comparison. */
    struct stored_value now;
    enum etcd_fault fault = ETCD_FAULT_OTHER;
    if (!read_key(etcd, name, false, deadline, &now, &fault, err))
        return false;
    if (now.revision != expected)
        return error_set(err, ERR_CONFLICT, "the slot has changed meanwhile");
    struct etcd_call call = {.method = "KV/DeleteRange", .needs_leader = true};
    Pb__Key key = PB__KEY__INIT;
    struct path path = path_of(name);
    key.key = path.text;
    call.request = &key;
    bool done = etcd_ask_at(etcd, &etcd->route, &call, deadline, err); /* never sent twice */
    etcd_call_end(&call);
    return done;
}

/* The first message says that the watch has begun. Any other is a change, or the watch's end. */
static bool take_watch_message(void *context, const unsigned char *message, size_t size,
                               struct error *err)
{
    (void)context;
    return etcd_watch_has_begun(message, size) ||
           error_set(err, ERR_CONFLICT, "the key may have changed");
}

/* From now on, since the revision itself may have been compacted away. */
struct http_call *etcd_key_watch(struct backend *backend, const char *name, uint64_t revision)
{
    (void)revision;
    struct etcd *etcd = etcd_of(backend);
    Pb__Key key = PB__KEY__INIT;
    Pb__Watch watch = PB__WATCH__INIT;
    struct path path = path_of(name);
    struct error ignored;
    key.key = path.text;
    watch.create = &key;
    grpc_stream_close(&etcd->watch);
    etcd->watch = (struct grpc_stream){.take = take_watch_message};
    struct etcd_call call = {
        .method = "Watch/Watch", .request = &watch, .needs_leader = true, .stream = &etcd->watch};
    etcd_call_start(etcd, &etcd->config.endpoint, &call, NEVER, &ignored);
    return call.http;
}

/* Deleting an absent key adds to the log and not to the store, and works even when that is full or
 * corrupt. */
static bool add_entry(struct etcd *etcd, int64_t deadline, struct error *err)
{
    Pb__Key key = PB__KEY__INIT;
    key.key = ETCD_BARRIER_KEY;
    struct etcd_call call = {.method = "KV/DeleteRange", .request = &key, .needs_leader = true};
    uint64_t revision = 0;
    /* On the wire, its reply is a transaction's, with the count of keys for the verdict. */
    bool done = etcd_ask(etcd, &call, deadline, err)
                    ? etcd_read_txn(call.reply, call.reply_size, &revision, err) ||
                          err->kind == ERR_CONFLICT || etcd_call_failed(&call, &etcd->route, err)
                    : call.fault == ETCD_FAULT_CORRUPT;
    etcd_call_end(&call);
    return done;
}

/* The member that answered has applied the entry, so its commit index is at or past it. Should it
 * fall silent just then, half of the time is left to go through another. */
bool etcd_barrier(struct backend *backend, int64_t deadline, uint64_t *index, struct error *err)
{
    struct etcd *etcd = etcd_of(backend);
    struct etcd_status status;
    for (bool last = false; add_entry(etcd, deadline, err); last = true) {
        struct endpoint applied_by = etcd->route;
        if (etcd_status_at(etcd, &applied_by, last ? deadline : (os_clock_ms() + deadline) / 2,
                           &status, err)) {
            *index = status.committed;
            return *index != 0 ||
                   error_set(err, ERR_REPLY, "%s: its status has no index", applied_by.url);
        }
        if (last || err->kind != ERR_TIMEOUT)
            break;
    }
    return false;
}
