/* Leases with no key attached. To grant, renew or lose one adds no revision. */
#include <string.h>

#include "backend/etcd/call.h"
#include "backend/etcd/operations.h"
#include "util/duration.h"
#include "util/sha256.h"

#define REPLY_MAX 1024

static bool find_id(const char *name, int64_t *id, struct error *err)
{
    unsigned char digest[SHA256_SIZE] = {0};
    struct sha256 *hash = sha256_new();
    bool ok = hash && sha256_add(hash, name, strlen(name)) && sha256_finish(hash, digest);
    sha256_free(hash);
    *id = 1; /* so that it is positive */
    for (size_t i = 0; i < sizeof *id - 1; i++)
        *id = *id * 256 + digest[i];
    return ok || error_set(err, ERR_SYSTEM, "out of memory");
}

/* For a lease that it does not have, etcd answers with a time of 0 or -1. */
static bool ask(struct backend *backend, const char *method, const void *request, int64_t deadline,
                int64_t *left_ms, struct error *err)
{
    struct etcd *etcd = etcd_of(backend);
    struct etcd_call call = {.method = method, .request = request, .needs_leader = true};
    bool answered = etcd_ask(etcd, &call, deadline, err);
    Pb__LeaseReply *reply = answered && call.reply_size <= REPLY_MAX
                                ? pb__lease_reply__unpack(NULL, call.reply_size, call.reply)
                                : NULL;
    bool ok = reply != NULL;
    if (answered && !ok)
        error_set(err, ERR_REPLY, "%s: its reply on a lease is malformed", etcd->route.url);
    *left_ms = ok && reply->ttl > 0 && reply->ttl <= DURATION_MAX / 1000 ? SECONDS(reply->ttl) : 0;
    pb__lease_reply__free_unpacked(reply, NULL);
    etcd_call_end(&call);
    return ok;
}

bool etcd_lease_renew(struct backend *backend, const char *name, int64_t deadline, int64_t life_ms,
                      struct error *err)
{
    Pb__LeaseId lease = PB__LEASE_ID__INIT;
    Pb__LeaseGrant grant = PB__LEASE_GRANT__INIT;
    int64_t left_ms = 0;
    if (!find_id(name, &lease.id, err) ||
        !ask(backend, "Lease/LeaseKeepAlive", &lease, deadline, &left_ms, err))
        return false;
    grant.id = lease.id;
    grant.ttl = life_ms / 1000;
    return left_ms > 0 || ask(backend, "Lease/LeaseGrant", &grant, deadline, &left_ms, err) ||
           err->kind == ERR_CONFLICT;
}

bool etcd_lease_read(struct backend *backend, const char *name, int64_t deadline, int64_t *left_ms,
                     struct error *err)
{
    Pb__LeaseId lease = PB__LEASE_ID__INIT;
    return find_id(name, &lease.id, err) &&
           ask(backend, "Lease/LeaseTimeToLive", &lease, deadline, left_ms, err);
}
