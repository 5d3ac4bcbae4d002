/* Is a member that does not answer us down? A refused connection says only that one port is closed
 * to us, and silence says nothing, so it takes other signs. */
#ifndef BOWOUT_CORE_SIGNS_H
#define BOWOUT_CORE_SIGNS_H

#include "core/view.h"

enum port {
    PORT_UNTRIED, /* or its answer may still come */
    PORT_SILENT,
    PORT_REFUSES,
    PORT_ANSWERS,
};

/* Whether the leader gets raft's messages from it. */
enum hearing {
    HEARING_UNKNOWN,
    HEARING_PENDING, /* that is being found out */
    HEARING_HEARD,
    HEARING_UNHEARD,
};

struct signs {
    bool refuses;   /* its client port does */
    enum port raft; /* the port on which its peers call it */
    enum hearing hearing;
};

/* For a member that is MEMBER_UNKNOWN or MEMBER_UNCHECKABLE, with the cause in `why`. Marks it as
 * down or as alive where the signs show that, and adds them to the cause. */
void signs_apply(const struct signs *signs, struct member *member);

#endif
