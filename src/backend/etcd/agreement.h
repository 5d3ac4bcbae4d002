/* Do members that follow one leader hold the same data? One that has lost
 * writes can go on applying the log, and nothing else in its status shows it. */
#ifndef BOWOUT_BACKEND_ETCD_AGREEMENT_H
#define BOWOUT_BACKEND_ETCD_AGREEMENT_H

#include "backend/etcd/reply.h"

enum agreement {
    AGREEMENT_HOLDS,
    AGREEMENT_IN_DOUBT, /* another status of this member will tell */
    AGREEMENT_BROKEN,
};

/* It starts zeroed. Members go by their place in the member list. No I/O. */
struct etcd_agreement {
    struct etcd_sample {
        unsigned count;
        unsigned doubts; /* of the samples, so many were asked for to settle one */
        uint64_t revision, committed, applied;
        uint64_t applied_before;
        bool lacks[VIEW_MEMBERS_MAX]; /* writes that this other member is shown to have */
    } members[VIEW_MEMBERS_MAX];
};

/* Takes in a status, which was asked for after the member's last one came. */
void etcd_agreement_note(struct etcd_agreement *agreement, size_t member,
                         const struct etcd_status *status);

enum agreement etcd_agreement_of(const struct etcd_agreement *agreement, size_t member);

#endif
