/* Whom to hand leadership to, among the voters that are fit for it. */
#ifndef BOWOUT_CORE_SUCCESSOR_H
#define BOWOUT_CORE_SUCCESSOR_H

#include "core/view.h"

#define RESTARTED_MAX 4

/* The members that had the last turns, the latest first. A roll does not come to them again. */
struct restarted_members {
    size_t count;
    char ids[RESTARTED_MAX][MEMBER_ID_MAX];
};

struct successor_wishes {
    const char *prefer; /* as in a request */
    const struct restarted_members *restarted;
    const char *leader; /* who is to be succeeded */
    const char *owner;  /* of the slot, who may stop at any moment; may be "" */
};

/* As view_lookup(). "n1.global" also goes by "n1", so that one name serves all of a host's servers.
 */
const struct member *successor_lookup(const struct cluster_view *view, const char *name,
                                      struct error *err);

/* Fills `named` with the voters that a list of names stands for, in its order, and returns how
 * many. Other names are passed over, since the list may be for several clusters. */
size_t successor_preferred(const struct cluster_view *view, const char *prefer,
                           const struct member *named[VIEW_MEMBERS_MAX]);

/* The id of the one that would be chosen if all were fit; "" if there is no such wish. */
const char *successor_favourite(const struct cluster_view *view,
                                const struct successor_wishes *wishes);

/* Fills `ranked` with the indexes of the caught-up voters but the leader, and returns how many. The
 * preferred come first, the restarted next unless they are slow to answer, and the owner last. The
 * rest go by lag, and then by the quickest answer. */
size_t successor_rank(const struct cluster_view *view, uint64_t barrier,
                      const struct successor_wishes *wishes, size_t ranked[VIEW_MEMBERS_MAX]);

/* Can --to be obeyed? ERR_USAGE if not. */
bool successor_can_be_named(const struct capabilities *capabilities, struct error *err);

#endif
