/* Is a member that does not answer us down? A refused connection says only that one port is closed
 * to us, and silence says nothing, so it takes other signs. */
#ifndef BOWOUT_CORE_LIVENESS_H
#define BOWOUT_CORE_LIVENESS_H

#include "core/view.h"

enum port {
    PORT_UNTRIED, /* or its answer may still come */
    PORT_SILENT,
    PORT_REFUSES,
    PORT_ANSWERS,
};

/* Whether the leader gets raft's messages from it. */
enum last_contact {
    LAST_CONTACT_UNKNOWN,
    LAST_CONTACT_PENDING, /* that is being found out */
    LAST_CONTACT_HEARD,
    LAST_CONTACT_UNHEARD,
};

struct liveness {
    bool refuses;   /* its client port does */
    enum port raft; /* the port on which its peers call it */
    enum last_contact last_contact;
};

/* For a member that is MEMBER_UNKNOWN or MEMBER_UNCHECKABLE, with the cause in `why`. Marks it as
 * down or as alive where the signs show that, and adds them to the cause. */
void liveness_apply(const struct liveness *liveness, struct member *member);

#endif
