#include "core/liveness.h"

#include "core/rules.h"

static void add_cause(struct member *member, const char *words)
{
    text_append(member->why, sizeof member->why, "%s%s", member->why[0] ? ", " : "", words);
}

void liveness_apply(const struct liveness *liveness, struct member *member)
{
    bool runs = liveness->raft == PORT_ANSWERS || liveness->last_contact == LAST_CONTACT_HEARD;
    bool shut = liveness->raft == PORT_REFUSES && liveness->last_contact != LAST_CONTACT_PENDING;
    if ((liveness->refuses && !RULE(CLOSED_PORT_IS_NOT_DOWN)) ||
        (!liveness->refuses && !RULE(BUSY_IS_NOT_DOWN))) {
        member->state = MEMBER_DOWN;
    } else if (runs) {
        member->alive = true;
        add_cause(member, liveness->last_contact == LAST_CONTACT_HEARD
                              ? "but the leader hears from it"
                              : "but its peer port answers");
    } else if (shut || liveness->last_contact == LAST_CONTACT_UNHEARD) {
        member->state = MEMBER_DOWN;
        member->silent = !shut;
        if (!shut || !liveness->refuses)
            add_cause(member, shut ? "and its peer port refuses connections"
                                   : "and the leader does not hear from it");
    }
}
