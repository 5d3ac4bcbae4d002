/* Who can get at a path, worked out from the owner, mode and ACL of each step of it. */
#ifndef BOWOUT_OS_LINUX_ACCESS_H
#define BOWOUT_OS_LINUX_ACCESS_H

#include "os/linux/inspect_account.h"

/* Can anyone but root change or make a file that fits this pattern, or put another in its place? */
bool access_is_open_to_others(const char *pattern);

/* For when we cannot take the rights of the account of `pid`: opens for reading what that account
 * could. -1, with errno set, if it could not, or if that cannot be told. */
int access_open_for(const struct linux_account *account, long pid, const char *path);

#endif
