/* Discovery finds no server. Is that because bowout stopped it, or is this the wrong host? */
#ifndef BOWOUT_SERVER_ABSENCE_H
#define BOWOUT_SERVER_ABSENCE_H

#include "config/settings.h"
#include "util/error.h"

/* True, with the evidence in `why`, if the settings name no server, no process looks like one, the
 * local state has a member that is drained or stopped, and nothing listens at any endpoint that
 * the local state knows. Otherwise `why` stays as it is. */
bool absence_is_ours(const struct settings *settings, struct error *why);

#endif
