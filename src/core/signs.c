#include "core/signs.h"

#include "core/rules.h"

static void add_cause(struct member *member, const char *words)
{
    text_append(member->why, sizeof member->why, "%s%s", member->why[0] ? ", " : "", words);
}

void signs_apply(const struct signs *signs, struct member *member)
{
    bool runs = signs->raft == PORT_ANSWERS || signs->hearing == HEARING_HEARD;
    bool shut = signs->raft == PORT_REFUSES && signs->hearing != HEARING_PENDING;
    if ((signs->refuses && !RULE(CLOSED_PORT_IS_NOT_DOWN)) ||
        (!signs->refuses && !RULE(BUSY_IS_NOT_DOWN))) {
        member->state = MEMBER_DOWN;
    } else if (runs) {
        member->alive = true;
        add_cause(member, signs->hearing == HEARING_HEARD ? "but the leader hears from it"
                                                          : "but its peer port answers");
    } else if (shut || signs->hearing == HEARING_UNHEARD) {
        member->state = MEMBER_DOWN;
        member->silent = !shut;
        if (!shut || !signs->refuses)
            add_cause(member, shut ? "and its peer port refuses connections"
                                   : "and the leader does not hear from it");
    }
}
