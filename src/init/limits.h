/* What keeps a wait on this host from being all that it is elsewhere. Only local files are read. */
#ifndef BOWOUT_INIT_LIMITS_H
#define BOWOUT_INIT_LIMITS_H

#include <stdbool.h>

/* Where a gate that was wired by hand may have been put. */
#define INIT_LOCAL_UNIT_FOLDER "/usr/local/lib/systemd/system"

struct init_limits {
    bool is_windows;      /* a stop or shutdown that has begun there cannot be put off */
    bool is_ec2;          /* a reboot by its API ends in a reset */
    bool gate_comes_late; /* it is in that folder, which is mounted after units are loaded */
};

void init_limits_read(struct init_limits *limits);

#endif
