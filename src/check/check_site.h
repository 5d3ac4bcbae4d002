/* The findings on what the operator has a say in: who is protected, and the site's own steps. */
#ifndef BOWOUT_CHECK_CHECK_SITE_H
#define BOWOUT_CHECK_CHECK_SITE_H

#include "check/check.h"

void check_site_members(struct check *check, struct server *server,
                        const struct cluster_view *view);

/* Runs neither of them. */
void check_site_steps(struct check *check, const struct settings *settings);

#endif
