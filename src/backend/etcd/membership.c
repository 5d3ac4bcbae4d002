#include "backend/etcd/membership.h"

#include <string.h>

#include "backend/etcd/operations.h"
#include "os/system.h"
#include "util/duration.h"
#include "util/log.h"

#define RETRY_MS 200
#define PEER_URLS_MAX 16

const struct etcd_raft_config *etcd_current_raft_config(struct backend *backend, int64_t deadline,
                                                        struct error *err)
{
    struct etcd_status status;
    uint64_t index = 0;
    if (!etcd_barrier(backend, deadline, &index, err) ||
        !etcd_refresh(etcd_of(backend), index, deadline, &status, err))
        return NULL;
    return &etcd_of(backend)->raft_config;
}

bool etcd_add_learner(struct backend *backend, int64_t deadline, const char *peer_urls,
                      struct error *err)
{
    char text[ETCD_PEER_URLS_MAX];
    char *urls[PEER_URLS_MAX];
    Pb__MemberAdd add = PB__MEMBER_ADD__INIT;
    add.peer_urls = urls;
    add.is_learner = true;
    char *next = text_copy(text, sizeof text, peer_urls) ? text : NULL;
    while (next && add.n_peer_urls < COUNT_OF(urls)) {
        urls[add.n_peer_urls++] = next;
        if ((next = strchr(next, ',')))
            *next++ = '\0';
    }
    if (next || add.n_peer_urls == 0)
        return error_set(err, ERR_USAGE, "too many peer URLs");
    struct etcd_call call = {.method = "Cluster/MemberAdd", .request = &add, .needs_leader = true};
    bool done = etcd_ask(etcd_of(backend), &call, deadline, err);
    etcd_call_end(&call);
    return done;
}

/* With no endpoint, the call goes by the route. */
static bool change(struct etcd *etcd, const struct endpoint *endpoint, const char *method,
                   uint64_t id, int64_t deadline, struct etcd_call *call, struct error *err)
{
    Pb__MemberId member = PB__MEMBER_ID__INIT;
    member.id = id;
    *call =
        (struct etcd_call){.method = method, .request = &member, .needs_leader = true, .avoid = id};
    bool done = endpoint ? etcd_ask_at(etcd, endpoint, call, deadline, err)
                         : etcd_ask(etcd, call, deadline, err);
    etcd_call_end(call);
    call->request = NULL;
    return done;
}

/* A follower passes this call on to the leader without our credentials. That works only where none
 * are needed, so it is the last resort. */
bool etcd_promote(struct backend *backend, int64_t deadline, const char *id, struct error *err)
{
    struct etcd *etcd = etcd_of(backend);
    struct etcd_call call;
    struct endpoint leader;
    bool direct = etcd_find_leader(etcd, (os_clock_ms() + deadline) / 2, &leader);
    if (change(etcd, direct ? &leader : NULL, "Cluster/MemberPromote", etcd_id_parse(id), deadline,
               &call, err) ||
        call.fault == ETCD_FAULT_IS_VOTER)
        return true;
    if (!direct && call.fault != ETCD_FAULT_NOT_NOW)
        error_wrap(err, "the leader, which alone can promote if authentication is on, does not "
                        "answer us");
    return false;
}

/* A removed member exits before it can say so, so the call goes through another where it can. */
static void avoid_member(struct etcd *etcd, uint64_t id, int64_t deadline)
{
    bool through_it = id == etcd->self_id && etcd_is_local(etcd, &etcd->route);
    const struct etcd_member *member = etcd_raft_config_find(&etcd->raft_config, id);
    for (size_t i = 0; member && i < member->url_count; i++)
        through_it |= text_equal(member->urls[i], etcd->route.url);
    if (through_it)
        etcd_route_around(etcd, id, deadline);
}

static bool remove_member(struct etcd *etcd, uint64_t id, int64_t deadline, struct error *err)
{
    bool in_doubt = false; /* a try may have taken effect, or may yet */
    struct error refusal = {0};
    for (;;) {
        int64_t call_deadline = backend_one_call(&etcd->backend, deadline);
        struct etcd_call call;
        avoid_member(etcd, id, call_deadline);
        bool accepted = change(etcd, NULL, "Cluster/MemberRemove", id, call_deadline, &call, err);
        if (!accepted && err->kind == ERR_INTERRUPTED)
            return false;
        bool for_good = !accepted && (err->kind == ERR_DENIED || err->kind == ERR_UNSUPPORTED);
        bool for_now = call.fault == ETCD_FAULT_NOT_NOW || call.fault == ETCD_FAULT_NO_LEADER;
        in_doubt |= call.repeated || !(for_good || for_now);
        if (for_good && !in_doubt)
            return false;
        if (!accepted)
            refusal = *err;

        /* The list alone, and no status: the route may still be the member that was removed. */
        int64_t read_deadline = backend_one_call(&etcd->backend, deadline);
        if (etcd_raft_config_at(etcd, NULL, read_deadline, &etcd->raft_config, err)) {
            if (!etcd_raft_config_find(&etcd->raft_config, id))
                return true;
            error_set(err, ERR_REPLY, "%s still lists the member", etcd->route.url);
        }
        if (err->kind == ERR_INTERRUPTED)
            return false;
        if (!accepted)
            *err = refusal;
        /* No try starts so late that the deadline would leave its outcome in doubt. */
        if (os_clock_ms() + 3 * RETRY_MS >= deadline)
            break;
        log_progress("waiting to remove the member: %s", err->text);
        if (!net_sleep(etcd->config.net, os_clock_ms() + RETRY_MS, err))
            return false;
    }
    err->kind = in_doubt ? ERR_TIMEOUT : ERR_REFUSED;
    return false;
}

bool etcd_leave(struct backend *backend, int64_t deadline, const char *id, struct error *err)
{
    struct etcd *etcd = etcd_of(backend);
    uint64_t number = etcd_id_parse(id);
    if (number == 0)
        return error_set(err, ERR_REFUSED, "'%s' is no etcd member id", id);
    bool done = remove_member(etcd, number, deadline, err);
    etcd->self_removed |= done && number == etcd->self_id;
    log_progress("%s", "");
    return done;
}

bool etcd_remove(struct backend *backend, int64_t deadline, const struct member *member,
                 struct error *err)
{
    return etcd_leave(backend, deadline, member->id, err);
}
