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

#endif
