#include "os/linux/inspect_account.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/magic.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "os/file.h"

#define LINKS_MAX 40
#define ACL_ENTRIES_MAX 256

/* A file or folder on the way, held so that it cannot be swapped after it has been judged. */
struct step {
    int descriptor;
    char handle[32]; /* a path that leads to it */
    struct stat status;
    bool in_proc;
};

/* Judges a folder that is about to be searched, or with `last`, what the path ends at. */
typedef bool step_judge(const struct step *step, bool last, const void *context);

/* Closes what the step held. It stays as it was after a failure. */
static bool step_to(struct step *step, const char *name, int flags)
{
    struct step next = {.descriptor = openat(step->descriptor, name, O_PATH | O_CLOEXEC | flags)};
    struct statfs system;
    if (next.descriptor < 0)
        return false;
    if (fstat(next.descriptor, &next.status) != 0 || fstatfs(next.descriptor, &system) != 0) {
        close(next.descriptor);
        return false;
    }
    next.in_proc = system.f_type == PROC_SUPER_MAGIC;
    text_format(next.handle, sizeof next.handle, "/proc/self/fd/%d", next.descriptor);
    if (step->descriptor >= 0)
        close(step->descriptor);
    *step = next;
    return true;
}

static bool refuse(int cause)
{
    errno = cause;
    return false;
}

/* Follows `path` from the folder `start`, one name at a time. Sets errno when it fails: EPERM if
 * `judge` said no. The caller closes the step's descriptor, after a failure too. */
static bool walk(struct step *step, const char *start, const char *path, step_judge *judge,
                 const void *context)
{
    char rest[OS_PATH_MAX];
    char name[OS_PATH_MAX];
    char target[OS_PATH_MAX];
    int links = 0;
    *step = (struct step){.descriptor = AT_FDCWD};
    if (!text_copy(rest, sizeof rest, path))
        return refuse(ENAMETOOLONG);
    if (!step_to(step, start, 0))
        return false;
    for (const char *at = rest + strspn(rest, "/"); *at; at += strspn(at, "/")) {
        size_t length = strcspn(at, "/");
        text_copy_n(name, sizeof name, at, length);
        at += length;
        if (!judge(step, false, context))
            return refuse(EPERM);
        ssize_t size = readlinkat(step->descriptor, name, target, sizeof target);
        if (size <= 0) {
            if (!step_to(step, name, O_NOFOLLOW))
                return false;
            continue;
        }
        if (++links > LINKS_MAX || !text_format(name, sizeof name, "%.*s%s", (int)size, target, at))
            return refuse(ELOOP);
        text_copy(rest, sizeof rest, name);
        at = rest;
        if (rest[0] == '/' && !step_to(step, "/", 0))
            return false;
    }
    return judge(step, true, context) || refuse(EPERM);
}

static void step_close(const struct step *step)
{
    int cause = errno;
    if (step->descriptor >= 0)
        close(step->descriptor);
    errno = cause;
}

struct acl {
    struct posix_acl_xattr_header header;
    struct posix_acl_xattr_entry entries[ACL_ENTRIES_MAX];
};

/* The number of entries: 0 if there is no ACL, and -1 if it cannot be read. */
static int read_acl(const struct step *step, struct acl *acl)
{
    ssize_t size = getxattr(step->handle, "system.posix_acl_access", acl, sizeof *acl);
    if (size < (ssize_t)sizeof acl->header)
        return size < 0 && (errno == ENODATA || errno == ENOTSUP) ? 0 : -1;
    return (int)(((size_t)size - sizeof acl->header) / sizeof acl->entries[0]);
}

/* With an ACL, the group's bits are the most that any of its entries grants. */
static bool is_roots_alone(const struct step *step, bool last, const void *context)
{
    const struct stat *status = &step->status;
    struct acl acl;
    (void)context;
    if (last && S_ISCHR(status->st_mode))
        return status->st_uid == 0; /* /dev/null */
    return status->st_uid == 0 && !(status->st_mode & S_IWOTH) &&
           (!(status->st_mode & S_IWGRP) || (status->st_gid == 0 && read_acl(step, &acl) == 0));
}

/* What is missing, or hidden from us, is as safe as the last folder that we could see. */
static bool path_is_open(const char *path)
{
    struct step step;
    bool safe = walk(&step, path[0] == '/' ? "/" : ".", path, is_roots_alone, NULL) ||
                errno == ENOENT || errno == ENOTDIR || errno == EACCES;
    step_close(&step);
    return !safe;
}

/* Each beginning of the pattern counts: a file that matched a moment ago may be gone. */
bool access_is_open_to_others(const char *pattern)
{
    char part[OS_PATH_MAX];
    bool open = !text_copy(part, sizeof part, pattern) || path_is_open(part);
    for (char *end = part + strlen(part); !open && end && strpbrk(part, "*?[\\");
         end = strrchr(part, '/')) {
        glob_t found = {0};
        *end = '\0';
        int result = glob(part, GLOB_NOSORT, NULL, &found);
        open = result != 0 && result != GLOB_NOMATCH;
        for (size_t i = 0; result == 0 && !open && i < found.gl_pathc; i++)
            open = path_is_open(found.gl_pathv[i]);
        globfree(&found);
    }
    return open;
}

bool linux_account_is_in(const struct linux_account *account, gid_t group)
{
    for (size_t i = 0; i < account->group_count; i++)
        if (account->groups[i] == group)
            return true;
    return account->gid == group;
}

/* The rules of acl(5). /proc has others, and links that lead past any folder. */
static bool account_may_pass(const struct step *step, bool last, const void *context)
{
    const struct linux_account *account = context;
    const struct stat *status = &step->status;
    unsigned right = last ? ACL_READ : ACL_EXECUTE;
    struct acl acl;
    if (step->in_proc || !(S_ISDIR(status->st_mode) || S_ISREG(status->st_mode)))
        return false;
    if (account->uid == 0)
        return true;
    if (account->uid == status->st_uid)
        return (status->st_mode >> 6) & right;
    int count = read_acl(step, &acl);
    bool group_bits = (status->st_mode >> 3) & right;
    bool in_group = linux_account_is_in(account, status->st_gid);
    bool granted = count == 0;
    for (int i = 0; i < count; i++) {
        unsigned tag = le16toh(acl.entries[i].e_tag);
        uint32_t id = le32toh(acl.entries[i].e_id);
        bool has_right = le16toh(acl.entries[i].e_perm) & right;
        if (tag == ACL_USER && id == account->uid)
            return has_right && group_bits;
        if ((tag == ACL_GROUP || tag == ACL_GROUP_OBJ) &&
            linux_account_is_in(account, tag == ACL_GROUP ? id : status->st_gid)) {
            in_group = true;
            granted |= has_right;
        }
    }
    return count >= 0 && (in_group ? granted && group_bits : (status->st_mode & right) != 0);
}

int access_open_for(const struct linux_account *account, long pid, const char *path)
{
    char its_root[64];
    struct step step;
    const char *start = path[0] == '/' ? "/" : ".";
    text_format(its_root, sizeof its_root, "/proc/%ld/root/", pid);
    if (text_starts_with(path, its_root)) {
        start = its_root;
        path += strlen(its_root);
    }
    int descriptor = -1;
    if (walk(&step, start, path, account_may_pass, account))
        descriptor = open(step.handle, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    else if (errno == EPERM)
        errno = EACCES;
    step_close(&step);
    return descriptor;
}
