/* Reads the member list and the release, which several operations start from. */
#include <inttypes.h>
#include <jansson.h>

#include "backend/etcd/operations.h"
#include "os/system.h"
#include "util/duration.h"

#define VERSION_MS 1000
#define LOOK_MS 1500
#define APPLY_POLL_MS 3

bool etcd_fetch_version(struct etcd *etcd, int64_t deadline, char version[MEMBER_VERSION_MAX],
                        struct error *err)
{
    struct http_request request = {
        .endpoint = &etcd->config.endpoint,
        .tls = &etcd->config.tls,
        .method = "GET",
        .path = "/version",
        .deadline = duration_min(deadline, os_clock_ms() + etcd_pace(etcd, VERSION_MS))};
    struct http_call *call = http_fetch(etcd->config.net, &request, err);
    if (!call)
        return false;
    int status = http_status(call);
    json_t *page = json_loads(buffer_text(http_body(call)), 0, NULL);
    text_copy_printable(version, MEMBER_VERSION_MAX,
                        json_string_value(json_object_get(page, "etcdserver")));
    json_decref(page);
    http_free(call);
    return *version ||
           error_set(err, status == 404 || status / 100 == 3 ? ERR_USAGE : ERR_REPLY,
                     "%s is not etcd: check --backend and --endpoint", etcd->config.endpoint.url);
}

/* `lag` gets the last reason for going on waiting. */
static bool poll_until_applied(struct etcd *etcd, uint64_t index, int64_t deadline,
                               struct etcd_status *status, struct error *lag, struct error *err)
{
    bool looked_around = false;
    for (;;) {
        /* The status comes first, so that the list is at least as new as the index that it shows.
         */
        if (!etcd_status_at(etcd, NULL, deadline, status, err))
            return false;
        struct endpoint asked = etcd->route;
        if (!etcd_raft_config_at(etcd, NULL, deadline, &etcd->raft_config, err))
            return false;
        if (etcd->cluster_id == 0)
            etcd->cluster_id = status->cluster_id;
        if (!text_equal(asked.url, etcd->route.url))
            continue;
        if (status->leader == 0 && !looked_around) {
            /* It may be cut off from a cluster that has one. */
            looked_around = true;
            if (etcd_route_around(etcd, 0, (os_clock_ms() + deadline) / 2))
                continue;
        }
        if (status->leader == 0 || status->applied >= index)
            return true;
        error_set(lag, ERR_TIMEOUT, "%s has applied only index %" PRIu64 " of %" PRIu64, asked.url,
                  status->applied, index);
        if (!net_sleep(etcd->config.net, os_clock_ms() + APPLY_POLL_MS, err))
            return false;
    }
}

bool etcd_refresh(struct etcd *etcd, uint64_t index, int64_t deadline, struct etcd_status *status,
                  struct error *err)
{
    struct error lag = {0};
    if (poll_until_applied(etcd, index, deadline, status, &lag, err))
        return true;
    /* The last poll ran out of time through no fault of its own. */
    if (err->kind == ERR_TIMEOUT && lag.kind != ERR_NONE)
        *err = lag;
    return false;
}

bool etcd_find_leader(struct etcd *etcd, int64_t deadline, struct endpoint *endpoint)
{
    struct etcd_status status;
    struct error ignored;
    if (!etcd_refresh(etcd, 0, deadline, &status, &ignored))
        return false;
    uint64_t id = status.leader;
    const struct etcd_member *leader = etcd_raft_config_find(&etcd->raft_config, id);
    *endpoint = etcd->route;
    bool found = status.member_id == id;
    size_t advertised = leader && !leader->local_only ? leader->url_count : 0;
    for (size_t i = 0; !found && i < advertised + etcd->config.peer_count; i++) {
        if (i >= advertised)
            *endpoint = etcd->config.peers[i - advertised];
        else if (!endpoint_parse(leader->urls[i], endpoint, &ignored))
            continue;
        found = etcd_may_trust(etcd, endpoint) &&
                etcd_status_at(etcd, endpoint,
                               duration_min(deadline, os_clock_ms() + etcd_pace(etcd, LOOK_MS)),
                               &status, &ignored) &&
                status.member_id == id;
    }
    return found;
}
