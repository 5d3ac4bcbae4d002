/* The quorum proof. */
#ifndef BOWOUT_CORE_QUORUM_H
#define BOWOUT_CORE_QUORUM_H

#include "core/view.h"

struct verdict {
    bool safe;
    bool may_pass;    /* a refusal that may lift in a moment */
    const char *code; /* the stable word for a refusal */
    char why[ERROR_TEXT_MAX];
    char fix[ERROR_TEXT_MAX]; /* for a refusal, what clears it */
};

/* Each is safe, or not, with that code, fix and reason. */
#define VERDICT_YES ((struct verdict){.safe = true, .code = "ok"})
struct verdict verdict_no(const char *code, const char *fix, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* The gate before any change: is this the cluster that we were told to expect? It is not if it has
 * fewer voters than `expect_voters` (0 for no check), or else if it is split. */
struct verdict quorum_check_cluster(const struct cluster_view *view, size_t expect_voters);
/* Its two halves, for those who report both or ask at different times. */
struct verdict quorum_check_voters(const struct cluster_view *view, size_t expect_voters);
struct verdict quorum_check_split(const struct cluster_view *view);

/* Is it up, and past the barrier? */
bool quorum_caught_up(const struct member *member, uint64_t barrier);

/* How many voters other than `except` (which may be NULL) are caught up. */
size_t quorum_count(const struct cluster_view *view, uint64_t barrier, const char *except);

/* If this member is a non-voter, may it become a voter at any moment? `resume_promotes`: it joined
 * as a learner, and its own resume is to promote it. */
bool quorum_is_promotable(const struct capabilities *capabilities, bool resume_promotes);

/* How many other voters must be caught up for `self` to stop. */
size_t quorum_needed(const struct cluster_view *view, const char *self, bool promotable);

/* May goal->self stop without costing the cluster its quorum? */
struct verdict quorum_check_stop(const struct cluster_view *view, const struct probe_goal *goal);

/* Are so many voters known to be down that no leader can be elected? Silence does not count:
 * it may be we who are cut off. */
bool quorum_is_lost(const struct cluster_view *view);

/* Values for probe_goal.settled. */
/* quorum_check_stop() can no longer change, and goal->member, if named, has been heard. */
bool quorum_settled_stop(const struct cluster_view *view, const struct probe_goal *goal);
/* goal->member is caught up, or is not going to be. */
bool quorum_settled_member(const struct cluster_view *view, const struct probe_goal *goal);
/* And so many of all the voters are caught up that they make a quorum. */
bool quorum_settled_member_and_rest(const struct cluster_view *view, const struct probe_goal *goal);
/* Every member is caught up, or is not going to be. */
bool quorum_settled_all(const struct cluster_view *view, const struct probe_goal *goal);

/* The way out for a member that is MEMBER_UNSOUND. */
void quorum_describe_replacing(const struct member *member, char fix[ERROR_TEXT_MAX]);

/* A few words on why a member is not caught up. */
const char *quorum_why_not(const struct member *member);

#endif
