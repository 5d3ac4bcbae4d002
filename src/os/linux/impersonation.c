#include "os/linux/inspect_account.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/file.h"

/* The C library's setgroups() would change every thread. */
#ifdef SYS_setgroups32
#define SYS_SET_GROUPS SYS_setgroups32
#else
#define SYS_SET_GROUPS SYS_setgroups
#endif

#define NO_GROUP 65534

struct os_impersonation {
    bool taken;
    struct linux_account before;
};

/* These two calls report no failure, and answer an invalid id with the current one. */
static uid_t file_user(void)
{
    return (uid_t)setfsuid((uid_t)-1);
}

static gid_t file_group(void)
{
    return (gid_t)setfsgid((gid_t)-1);
}

bool linux_impersonation_become(const struct linux_account *account)
{
    if (syscall(SYS_SET_GROUPS, account->group_count, account->groups) != 0)
        return false;
    setfsgid(account->gid);
    setfsuid(account->uid);
    return file_group() == account->gid && file_user() == account->uid;
}

bool linux_is_impersonating(void)
{
    return geteuid() == 0 && file_user() != 0;
}

/* A link that is not root's counts as its owner's, wherever it leads. */
os_account os_folder_account(const char *folder)
{
    struct stat status;
    if (lstat(folder, &status) != 0 || (status.st_uid == 0 && stat(folder, &status) != 0))
        return OS_ACCOUNT_TRUSTED;
    return status.st_uid == geteuid() ? OS_ACCOUNT_TRUSTED : status.st_uid;
}

/* The folder's own group says nothing: it may be root's. */
static void look_up(uid_t user, struct linux_account *account)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char space[4096];
    int count = LINUX_GROUPS_MAX;
    *account = (struct linux_account){.uid = user, .gid = NO_GROUP};
    if (getpwuid_r(user, &entry, space, sizeof space, &found) != 0 || !found)
        return;
    account->gid = found->pw_gid;
    if (getgrouplist(found->pw_name, found->pw_gid, account->groups, &count) >= 0)
        account->group_count = (size_t)count;
}

struct os_impersonation *os_impersonate(os_account account, struct error *err)
{
    struct os_impersonation *impersonation = calloc(1, sizeof *impersonation);
    if (!impersonation) {
        error_set(err, ERR_SYSTEM, "out of memory");
        return NULL;
    }
    if (account == OS_ACCOUNT_TRUSTED || geteuid() != 0 || linux_is_impersonating())
        return impersonation;
    struct linux_account rights;
    look_up((uid_t)account, &rights);
    int count = getgroups(LINUX_GROUPS_MAX, impersonation->before.groups);
    impersonation->before.gid = file_group();
    impersonation->before.group_count = count > 0 ? (size_t)count : 0;
    impersonation->taken = count >= 0;
    if (impersonation->taken && linux_impersonation_become(&rights))
        return impersonation;
    os_impersonation_end(impersonation);
    error_set(err, ERR_SYSTEM,
              "the rights of uid %lu cannot be taken without CAP_SETUID and CAP_SETGID", account);
    return NULL;
}

void os_impersonation_end(struct os_impersonation *impersonation)
{
    /* This fails only where the taking did, and so changed nothing. */
    if (impersonation && impersonation->taken)
        (void)linux_impersonation_become(&impersonation->before);
    free(impersonation);
}
