/* Reads the set-ups back from systemd's files. */
#ifndef BOWOUT_INIT_SYSTEMD_INSTALLED_H
#define BOWOUT_INIT_SYSTEMD_INSTALLED_H

#include "init/install.h"

/* installed_each(), for the tree under `root`, which is "" for this host. */
void installed_each_under(const char *root,
                          void (*visit)(void *context, const struct installed *installed),
                          void *context);

#endif
