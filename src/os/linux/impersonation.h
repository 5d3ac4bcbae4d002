/* Lends one thread the file rights of another account. */
#ifndef BOWOUT_OS_LINUX_IMPERSONATION_H
#define BOWOUT_OS_LINUX_IMPERSONATION_H

#include "os/linux/inspect_account.h"

/* Needs CAP_SETUID and CAP_SETGID. After a failure the thread may have taken a part. */
bool linux_impersonation_become(const struct linux_account *account);

/* Has this thread the file rights of another account than our own? */
bool linux_is_impersonating(void);

#endif
