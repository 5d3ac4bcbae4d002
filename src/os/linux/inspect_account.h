/* The account that a process runs as. */
#ifndef BOWOUT_OS_LINUX_INSPECT_ACCOUNT_H
#define BOWOUT_OS_LINUX_INSPECT_ACCOUNT_H

#include <stdbool.h>
#include <sys/types.h>

#define LINUX_GROUPS_MAX 256

struct linux_account {
    uid_t uid; /* the real one: who started it, unless it is `set_user_id` */
    gid_t gid;
    bool set_user_id; /* its program is, or its effective or saved user is another */
    size_t group_count;
    gid_t groups[LINUX_GROUPS_MAX];
};

bool linux_account_read(long pid, struct linux_account *account);
bool linux_account_is_in(const struct linux_account *account, gid_t group);

/* impersonation.c: lends one thread the file rights of another account. */

/* Needs CAP_SETUID and CAP_SETGID. After a failure the thread may have taken a part. */
bool linux_impersonation_become(const struct linux_account *account);

/* Has this thread the file rights of another account than our own? */
bool linux_is_impersonating(void);

/* access.c: who can get at a path, worked out from the owner, mode and ACL of each step of it. */

/* Can anyone but root change or make a file that fits this pattern, or put another in its place? */
bool access_is_open_to_others(const char *pattern);

/* For when we cannot take the rights of the account of `pid`: opens for reading what that account
 * could. -1, with errno set, if it could not, or if that cannot be told. */
int access_open_for(const struct linux_account *account, long pid, const char *path);

#endif
