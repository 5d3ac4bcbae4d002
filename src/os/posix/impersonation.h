/* Lends one thread the file rights of another account. */
#ifndef BOWOUT_OS_POSIX_IMPERSONATION_H
#define BOWOUT_OS_POSIX_IMPERSONATION_H

#include "os/posix/inspect_account.h"

/* Needs CAP_SETUID and CAP_SETGID. After a failure the thread may have taken a part. */
bool posix_impersonation_become(const struct posix_account *account);

/* Has this thread the file rights of another account than our own? */
bool posix_is_impersonating(void);

#endif
