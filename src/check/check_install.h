/* Is the host set up as `install` would set it up today? */
#ifndef BOWOUT_CHECK_CHECK_INSTALL_H
#define BOWOUT_CHECK_CHECK_INSTALL_H

#include "check/check.h"

/* The time that a reboot must allow a server with these settings. May be NEVER. */
int64_t check_reboot_ms(const struct settings *settings);

/* The gate, and the manager's limit on a reboot. */
void check_install(struct check *check, const struct settings *settings,
                   const struct init_unit *unit);

#endif
