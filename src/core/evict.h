/* Which members may be removed for being down. */
#ifndef BOWOUT_CORE_EVICT_H
#define BOWOUT_CORE_EVICT_H

#include "core/quorum.h"
#include "core/slot.h"

struct evict_question {
    const struct cluster_view *view; /* a probe against `barrier` */
    uint64_t barrier;
    const struct slot *slot; /* read after the probe, so that it explains whoever that found down */
    const char *member;      /* an id; NULL for every member that is down */
    size_t min_voters;
    size_t expect_voters; /* 0 for no check */
    bool hearsay;         /* members are not asked: their states are the cluster's report on them */
    bool force;           /* a named member of which there is no sign counts as down */
};

struct evict_plan {
    struct verdict verdict;
    size_t count;
    size_t members[VIEW_MEMBERS_MAX]; /* indexes into the view; all go, or none */
    const struct member *spared;      /* down, but it owns the slot for a restart; or NULL */
};

void evict_decide(const struct evict_question *question, struct evict_plan *plan);

/* The names of the plan's members, with commas between them. */
void evict_list(const struct evict_plan *plan, const struct cluster_view *view, char *out,
                size_t size);
/* Does the slot go with this member? An announced shutdown is the whole cluster's, and stays. */
bool evict_frees_slot(const struct slot *slot, const char *id);

#endif
