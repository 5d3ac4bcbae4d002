/* Reads the set-ups back from systemd's files. */
#ifndef BOWOUT_OS_POSIX_INSTALLED_H
#define BOWOUT_OS_POSIX_INSTALLED_H

#include "os/install.h"

/* os_install_each(), for the tree under `root`, which is "" for this host. */
void installed_each(const char *root,
                    void (*visit)(void *context, const struct os_installed *installed),
                    void *context);

#endif
