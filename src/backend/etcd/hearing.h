/* Whom the leader hears from. etcd has no call for that, but its /metrics count the bytes of raft's
 * messages from each peer, and a follower that runs answers every heartbeat, even while its store
 * is busy. */
#ifndef BOWOUT_BACKEND_ETCD_HEARING_H
#define BOWOUT_BACKEND_ETCD_HEARING_H

#include "backend/etcd/call.h"
#include "core/signs.h"

/* It starts zeroed, and is ended with etcd_hearing_end(). */
struct etcd_hearing {
    bool unavailable;
    struct http_call *call;
    int64_t asked_at, due_at;
    int64_t sampled_at; /* when the last reading was asked for; 0 before the first */
    struct etcd_peer_traffic {
        struct etcd_traffic last;
        bool grew;             /* at some reading after the first */
        int64_t since;         /* when the reading came that first showed this count */
    } peers[VIEW_MEMBERS_MAX]; /* in the order of etcd->roster */
};

/* Takes in a reading, and asks the leader for another if that is due. It does not wait. */
void etcd_hearing_take(struct etcd_hearing *hearing, struct etcd *etcd, uint64_t leader_id,
                       const struct endpoint *leader, int64_t deadline);
int64_t etcd_hearing_due(const struct etcd_hearing *hearing);
void etcd_hearing_end(struct etcd_hearing *hearing);

/* Of the member at this place in etcd->roster. `silence_ms` without a message make it unheard. */
enum hearing etcd_hearing_of(const struct etcd_hearing *hearing, size_t member, enum port raft,
                             int64_t silence_ms);

#endif
