#include "backend/etcd/operations.h"

#include "os/system.h"
#include "util/duration.h"

#define AGAIN_MS 250

static void take_reading(struct etcd_last_contact *last_contact, const struct etcd *etcd,
                         uint64_t leader_id)
{
    struct error ignored;
    const char *page = buffer_text(http_body(last_contact->call));
    last_contact->unavailable = !http_result(last_contact->call, &ignored) ||
                                http_status(last_contact->call) != 200 ||
                                !etcd_metrics_are_of_leader(page, leader_id);
    for (size_t i = 0; i < etcd->raft_config.count && !last_contact->unavailable; i++) {
        struct etcd_peer_traffic *peer = &last_contact->peers[i];
        struct etcd_traffic traffic = etcd_read_traffic(page, etcd->raft_config.members[i].id);
        bool grew = last_contact->sampled_at && traffic.received > peer->last.received;
        if (grew || !last_contact->sampled_at)
            peer->since = os_clock_ms();
        peer->grew |= grew;
        peer->last = traffic;
    }
    last_contact->sampled_at = last_contact->asked_at;
}

void etcd_last_contact_take(struct etcd_last_contact *last_contact, struct etcd *etcd,
                            uint64_t leader_id, const struct endpoint *leader, int64_t deadline)
{
    if (last_contact->call && http_done(last_contact->call)) {
        if (os_clock_ms() < deadline)
            take_reading(last_contact, etcd, leader_id);
        etcd_last_contact_end(last_contact);
        last_contact->due_at = last_contact->unavailable ? NEVER : os_clock_ms() + AGAIN_MS;
    }
    if (os_clock_ms() < last_contact->due_at)
        return;
    struct error ignored;
    struct http_tls tls = etcd_tls_for(etcd, leader);
    struct http_request request = {
        .endpoint = leader, .tls = &tls, .path = "/metrics", .deadline = deadline};
    last_contact->asked_at = os_clock_ms();
    last_contact->due_at = NEVER;
    last_contact->call = http_start(etcd->config.net, &request, &ignored);
    last_contact->unavailable = !last_contact->call;
}

int64_t etcd_last_contact_due(const struct etcd_last_contact *last_contact)
{
    return last_contact->call && http_done(last_contact->call) ? 0 : last_contact->due_at;
}

void etcd_last_contact_end(struct etcd_last_contact *last_contact)
{
    http_free(last_contact->call);
    last_contact->call = NULL;
}

enum last_contact etcd_last_contact_of(const struct etcd_last_contact *last_contact, size_t member,
                                       enum port raft, int64_t silence_ms)
{
    const struct etcd_peer_traffic *peer = &last_contact->peers[member];
    if (last_contact->unavailable)
        return LAST_CONTACT_UNKNOWN;
    if (!last_contact->sampled_at)
        return LAST_CONTACT_PENDING;
    /* The connections of a process that has ended close at once. Those of a frozen one do not. */
    if ((raft == PORT_REFUSES && !peer->last.connected) ||
        last_contact->sampled_at - peer->since >= silence_ms)
        return LAST_CONTACT_UNHEARD;
    return peer->grew ? LAST_CONTACT_HEARD : LAST_CONTACT_PENDING;
}
