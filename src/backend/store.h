/* A server as a store of keys. backend.h says what every operation promises. */
#ifndef BOWOUT_BACKEND_STORE_H
#define BOWOUT_BACKEND_STORE_H

#include "net/http.h"

/* Every key's name starts with this one's, since the policies that `check` prints cover no other.
 */
#define BACKEND_SLOT_KEY "slot"
#define BACKEND_KEY_MAX 64
#define BACKEND_SLOT_MAX 8192
#define BACKEND_VALUE_MAX 15360 /* a variable of Nomad 1.4 holds 16 KiB */
/* No key ever has it, so a write that expects it tries a right and changes nothing. */
#define BACKEND_NO_REVISION ((uint64_t)1 << 52)

struct backend;

/* One of our keys, as stored. */
struct stored_value {
    uint64_t revision; /* 0 if there is no key */
    bool stale;        /* from the local copy, since the cluster has no leader */
    size_t size;       /* of the whole value, even if that is over BACKEND_VALUE_MAX */
    char value[BACKEND_VALUE_MAX];
};

struct store_ops {
    /* A linearizable read. With no leader it gives the local copy instead, marked as stale. */
    bool (*read)(struct backend *backend, const char *name, int64_t deadline,
                 struct stored_value *stored, struct error *err);

    /* Compare-and-swap on the revision (0: there must be no key). ERR_CONFLICT if it lost. After
     * any other error, or a conflict that follows a change of route, the caller reads it back. */
    bool (*write)(struct backend *backend, const char *name, int64_t deadline, const char *value,
                  uint64_t expected, uint64_t *revision, struct error *err);
    bool (*delete)(struct backend *backend, const char *name, int64_t deadline, uint64_t expected,
                   struct error *err);

    /* Starts a call to the local server that ends, with whatever result, when the key is no longer
     * at that revision. It may end sooner, or miss a change that comes as it starts. The caller
     * frees it. NULL if it could not start. */
    struct http_call *(*watch)(struct backend *backend, const char *name, uint64_t revision);

    /* Both are NULL unless the store keeps every old value of a key, so that a key which is written
     * again and again would fill it. A lease has a name and no value, runs out by the cluster's own
     * clock, and adds nothing to the store. An election starts its time afresh. */
    bool (*lease_renew)(struct backend *backend, const char *name, int64_t deadline,
                        int64_t life_ms, struct error *err);
    /* `left_ms` is 0 if there is no such lease. */
    bool (*lease_read)(struct backend *backend, const char *name, int64_t deadline,
                       int64_t *left_ms, struct error *err);
};

#endif
