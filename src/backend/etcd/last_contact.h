/* Whom the leader hears from. etcd has no call for that, but its /metrics count the bytes of raft's
 * messages from each peer, and a follower that runs answers every heartbeat, even while its store
 * is busy. */
#ifndef BOWOUT_BACKEND_ETCD_LAST_CONTACT_H
#define BOWOUT_BACKEND_ETCD_LAST_CONTACT_H

#include "backend/etcd/call.h"
#include "core/liveness.h"

/* It starts zeroed, and is ended with etcd_last_contact_end(). */
struct etcd_last_contact {
    bool unavailable;
    struct http_call *call;
    int64_t asked_at, due_at;
    int64_t sampled_at; /* when the last reading was asked for; 0 before the first */
    struct etcd_peer_traffic {
        struct etcd_traffic last;
        bool grew;             /* at some reading after the first */
        int64_t since;         /* when the reading came that first showed this count */
    } peers[VIEW_MEMBERS_MAX]; /* in the order of etcd->raft_config */
};

/* Takes in a reading, and asks the leader for another if that is due. It does not wait. */
void etcd_last_contact_take(struct etcd_last_contact *last_contact, struct etcd *etcd,
                            uint64_t leader_id, const struct endpoint *leader, int64_t deadline);
int64_t etcd_last_contact_due(const struct etcd_last_contact *last_contact);
void etcd_last_contact_end(struct etcd_last_contact *last_contact);

/* Of the member at this place in etcd->raft_config. `silence_ms` without a message make it unheard.
 */
enum last_contact etcd_last_contact_of(const struct etcd_last_contact *last_contact, size_t member,
                                       enum port raft, int64_t silence_ms);

#endif
