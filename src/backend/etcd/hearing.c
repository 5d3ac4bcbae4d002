#include "backend/etcd/hearing.h"

#include "os/system.h"
#include "util/duration.h"

#define AGAIN_MS 250

static void take_reading(struct etcd_hearing *hearing, const struct etcd *etcd, uint64_t leader_id)
{
    struct error ignored;
    const char *page = buffer_text(http_body(hearing->call));
    hearing->unavailable = !http_result(hearing->call, &ignored) ||
                           http_status(hearing->call) != 200 ||
                           !etcd_metrics_are_of_leader(page, leader_id);
    for (size_t i = 0; i < etcd->roster.count && !hearing->unavailable; i++) {
        struct etcd_peer_traffic *peer = &hearing->peers[i];
        struct etcd_traffic traffic = etcd_read_traffic(page, etcd->roster.members[i].id);
        bool grew = hearing->sampled_at && traffic.received > peer->last.received;
        if (grew || !hearing->sampled_at)
            peer->since = os_clock_ms();
        peer->grew |= grew;
        peer->last = traffic;
    }
    hearing->sampled_at = hearing->asked_at;
}

void etcd_hearing_take(struct etcd_hearing *hearing, struct etcd *etcd, uint64_t leader_id,
                       const struct endpoint *leader, int64_t deadline)
{
    if (hearing->call && http_done(hearing->call)) {
        if (os_clock_ms() < deadline)
            take_reading(hearing, etcd, leader_id);
        etcd_hearing_end(hearing);
        hearing->due_at = hearing->unavailable ? NEVER : os_clock_ms() + AGAIN_MS;
    }
    if (os_clock_ms() < hearing->due_at)
        return;
    struct error ignored;
    struct http_tls tls = etcd_tls_for(etcd, leader);
    struct http_request request = {
        .endpoint = leader, .tls = &tls, .path = "/metrics", .deadline = deadline};
    hearing->asked_at = os_clock_ms();
    hearing->due_at = NEVER;
    hearing->call = http_start(etcd->config.net, &request, &ignored);
    hearing->unavailable = !hearing->call;
}

int64_t etcd_hearing_due(const struct etcd_hearing *hearing)
{
    return hearing->call && http_done(hearing->call) ? 0 : hearing->due_at;
}

void etcd_hearing_end(struct etcd_hearing *hearing)
{
    http_free(hearing->call);
    hearing->call = NULL;
}

enum hearing etcd_hearing_of(const struct etcd_hearing *hearing, size_t member, enum port raft,
                             int64_t silence_ms)
{
    const struct etcd_peer_traffic *peer = &hearing->peers[member];
    if (hearing->unavailable)
        return HEARING_UNKNOWN;
    if (!hearing->sampled_at)
        return HEARING_PENDING;
    /* The connections of a process that has ended close at once. Those of a frozen one do not. */
    if ((raft == PORT_REFUSES && !peer->last.connected) ||
        hearing->sampled_at - peer->since >= silence_ms)
        return HEARING_UNHEARD;
    return peer->grew ? HEARING_HEARD : HEARING_PENDING;
}
