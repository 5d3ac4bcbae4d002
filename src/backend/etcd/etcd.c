#include <stdlib.h>

#include "backend/etcd/operations.h"
#include "util/duration.h"

static struct backend *etcd_open(const struct backend_config *config, struct error *err)
{
    struct etcd *etcd = calloc(1, sizeof *etcd);
    if (!etcd) {
        error_set(err, ERR_SYSTEM, "out of memory");
        return NULL;
    }
    etcd->backend.ops = &BACKEND_ETCD;
    etcd->backend.capabilities =
        capabilities_for(&BACKEND_ETCD.capabilities, config->raft_timeout_ms);
    etcd->config = *config;
    etcd->route = config->endpoint;
    etcd->self_id = etcd_id_parse(config->known_id);
    return &etcd->backend;
}

static void etcd_close(struct backend *backend)
{
    if (!backend)
        return;
    text_wipe(etcd_of(backend)->token, ETCD_TOKEN_MAX);
    grpc_stream_close(&etcd_of(backend)->watch);
    free(backend);
}

/* The endpoint gave no gRPC status. Finds out what it is, if it will say. */
static void explain_stranger(struct etcd *etcd, int64_t deadline, struct error *err)
{
    char version[MEMBER_VERSION_MAX];
    struct error found;
    if (etcd_fetch_version(etcd, deadline, version, &found))
        error_set(err, err->kind, "%s (it is etcd %s: is this its port for gRPC clients?)",
                  err->text, version);
    else if (found.kind == ERR_USAGE)
        *err = found;
}

/* Sets etcd->self_removed. Whatever else is amiss, the call for the status will report. */
static bool look_for_removal(struct etcd *etcd, int64_t deadline, struct error *err)
{
    struct etcd_raft_config *own = malloc(sizeof *own);
    if (!own)
        return error_set(err, ERR_SYSTEM, "out of memory");
    bool listed = etcd_raft_config_at(etcd, &etcd->config.endpoint, deadline, own, err);
    etcd->self_removed = listed && own->given_by != 0 && !etcd_raft_config_find(own, own->given_by);
    free(own);
    return listed || (err->kind != ERR_TIMEOUT && err->kind != ERR_INTERRUPTED);
}

static bool etcd_identify(struct backend *backend, int64_t deadline, struct identity *self,
                          struct error *err)
{
    struct etcd *etcd = etcd_of(backend);
    const struct endpoint *local = &etcd->config.endpoint;
    struct etcd_call call = ETCD_STATUS_CALL;
    struct etcd_status status;
    bool done = look_for_removal(etcd, deadline, err) &&
                etcd_ask_at(etcd, local, &call, deadline, err) &&
                (etcd_read_status(call.reply, call.reply_size, &status, err) ||
                 etcd_call_failed(&call, local, err));
    if (call.http && http_done(call.http)) {
        text_copy(backend->address, sizeof backend->address, http_peer_address(call.http));
        const char *type = http_header(call.http, "content-type");
        if (!done && (err->kind == ERR_NETWORK || err->kind == ERR_REPLY) &&
            !(type && text_starts_with(type, "application/grpc")))
            explain_stranger(etcd, deadline, err);
    }
    etcd_call_end(&call);
    if (!done || !backend_accepts(backend->ops, status.version, err))
        return false;
    etcd->cluster_id = status.cluster_id;
    etcd->self_id = status.member_id;
    if (!status.learner)
        etcd->route = *local;
    *self = (struct identity){0};
    text_copy(self->id, sizeof self->id, etcd_id_show(status.member_id).text);
    text_copy(self->version, sizeof self->version, status.version);
    return true;
}

const struct backend_ops BACKEND_ETCD = {
    .name = "etcd",
    .capabilities = {.product = "etcd",
                     .raft_timeout_ms = SECONDS(1),
                     .call_ms = SECONDS(5),
                     .probe_ms = SECONDS(3),
                     .transfer_ms = 700, /* raft gives a transfer up after an election timeout */
                     .election_ms = SECONDS(5),
                     .cancels_transfer = true,
                     .leaves_by_call = true,
                     .exits_after_leave = true},
    .oldest_release = "3.4",
    .older_ones_lack = "the applied index that proves quorum",
    .group = &GROUP_OF_ETCD,
    .open = etcd_open,
    .close = etcd_close,
    .store =
        {
            .read = etcd_key_read,
            .write = etcd_key_write,
            .delete = etcd_key_delete,
            .watch = etcd_key_watch,
            .lease_renew = etcd_lease_renew,
            .lease_read = etcd_lease_read,
        },
    .cluster =
        {
            .identify = etcd_identify,
            .view = etcd_view,
            .leader = etcd_leader,
            .shows_no_lead = etcd_shows_no_lead,
            .barrier = etcd_barrier,
            .probe = etcd_probe,
            .serve = etcd_serve,
            .transfer = etcd_transfer,
            .transfer_cancel = etcd_transfer_cancel,
            .leave = etcd_leave,
            .remove = etcd_remove,
            .inspect = etcd_inspect,
            .snapshot = etcd_snapshot,
            .promote = etcd_promote,
        },
};
