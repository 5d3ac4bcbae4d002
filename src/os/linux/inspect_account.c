/* Reading files with another account's rights. The kernel decides, so links, ACLs and a file that
 * is swapped at the last moment cannot mislead us. Where we may not take those
 * rights, access.c applies the kernel's rules. */
#include "os/linux/inspect_account.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pthread.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/inspect.h"
#include "os/linux/linux.h"

static size_t read_numbers(const char *status, const char *label, gid_t *numbers, size_t most)
{
    const char *at = strstr(status, label);
    size_t count = 0;
    for (at = at ? at + strlen(label) : ""; count < most;) {
        char word[24];
        uint64_t number = 0;
        at += strspn(at, " \t");
        size_t length = strspn(at, "0123456789");
        if (!text_copy_n(word, sizeof word, at, length) || !text_to_u64(word, 10, &number))
            break;
        numbers[count++] = (gid_t)number;
        at += length;
    }
    return count;
}

bool linux_account_read(long pid, struct linux_account *account)
{
    struct stat program;
    struct buffer status = {.limit = (size_t)1 << 20};
    struct error ignored;
    gid_t users[3] = {0};
    bool ok = os_file_read(linux_proc_path(pid, "status").text, &status, &ignored) &&
              read_numbers(buffer_text(&status), "\nUid:", users, 3) == 3 &&
              read_numbers(buffer_text(&status), "\nGid:", &account->gid, 1) == 1;
    account->uid = users[0];
    account->set_user_id =
        users[1] != users[0] || users[2] != users[0] ||
        (stat(linux_proc_path(pid, "exe").text, &program) == 0 && (program.st_mode & S_ISUID));
    account->group_count =
        read_numbers(buffer_text(&status), "\nGroups:", account->groups, LINUX_GROUPS_MAX);
    buffer_free(&status);
    return ok;
}

static bool overrides_modes(long pid)
{
    static const char LABEL[] = "\nCapEff:";
    struct buffer status = {.limit = (size_t)1 << 20};
    struct error ignored;
    (void)os_file_read(linux_proc_path(pid, "status").text, &status, &ignored);
    const char *at = strstr(buffer_text(&status), LABEL);
    bool overrides = !at || (strtoull(at + strlen(LABEL), NULL, 16) &
                             (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH));
    buffer_free(&status);
    return overrides;
}

static bool is_in_named_groups(const struct linux_account *account, const struct buffer *names)
{
    for (const char *name = NULL; (name = buffer_next_string(names, name));) {
        struct group entry;
        struct group *found = NULL;
        char strings[16384];
        if (getgrnam_r(name, &entry, strings, sizeof strings, &found) != 0 || !found ||
            !linux_account_is_in(account, found->gr_gid))
            return false;
    }
    return true;
}

/* The usual mend is to add the account to the file's group, which takes effect at the next start.
 */
bool os_inspect_keeps_rights(long pid, const char *user, const struct buffer *groups)
{
    struct linux_account account;
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[4096];
    gid_t listed[LINUX_GROUPS_MAX];
    int count = LINUX_GROUPS_MAX;
    if (!linux_account_read(pid, &account) || account.set_user_id || overrides_modes(pid) ||
        (geteuid() != 0 && geteuid() != account.uid) ||
        getpwuid_r(account.uid, &entry, strings, sizeof strings, &found) != 0 || !found ||
        (user && !text_equal(user, found->pw_name)) ||
        getgrouplist(found->pw_name, account.gid, listed, &count) < 0)
        return false;
    while (count > 0 && linux_account_is_in(&account, listed[count - 1]))
        count--;
    return count == 0 && is_in_named_groups(&account, groups);
}

struct opening {
    struct linux_account account;
    const char *path;
    bool switched;
    int descriptor;
    int error;
};

/* Runs in a thread of its own, which ends with the rights that it took. */
static void *open_in_thread(void *context)
{
    struct opening *opening = context;
    opening->switched = linux_impersonation_become(&opening->account);
    if (!opening->switched)
        return NULL;
    opening->descriptor = open(opening->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    opening->error = errno;
    return NULL;
}

/* A volume is often below a folder that only root may enter, which its container never passes. */
static int open_through_root(const struct linux_account *account, long pid, const char *path)
{
    char inside[OS_PATH_MAX];
    bool shown = !linux_same_file(linux_proc_path(pid, "root").text, "/") &&
                 linux_path_through_root(pid, path, inside);
    errno = EACCES;
    return shown ? access_open_for(account, pid, inside) : -1;
}

/* -1, with errno set, unless it is a file or folder that the account may read. */
static int open_as(long pid, const char *path, struct stat *file)
{
    struct opening opening = {.path = path, .descriptor = -1, .error = EACCES};
    pthread_t thread;
    /* A set-user-id program may have made itself root, and its caller has chosen the path. */
    if (!linux_account_read(pid, &opening.account) || opening.account.set_user_id) {
        errno = EACCES;
        return -1;
    }
    if (pthread_create(&thread, NULL, open_in_thread, &opening) == 0)
        pthread_join(thread, NULL);
    errno = opening.error;
    if (!opening.switched)
        opening.descriptor = access_open_for(&opening.account, pid, path);
    if (opening.descriptor < 0 && errno == EACCES)
        opening.descriptor = open_through_root(&opening.account, pid, path);
    if (opening.descriptor < 0)
        return -1;
    if (fstat(opening.descriptor, file) == 0 && (S_ISREG(file->st_mode) || S_ISDIR(file->st_mode)))
        return opening.descriptor;
    close(opening.descriptor);
    errno = EACCES;
    return -1;
}

bool os_inspect_may_read(long pid, const char *path)
{
    struct stat file;
    int descriptor = open_as(pid, path, &file);
    if (descriptor < 0)
        return errno == ENOENT;
    close(descriptor);
    return true;
}

bool os_inspect_read(long pid, const char *path, struct buffer *out, struct error *err)
{
    struct stat file;
    int descriptor = open_as(pid, path, &file);
    char chunk[4096];
    ssize_t got = -1;
    while (descriptor >= 0 && (got = read(descriptor, chunk, sizeof chunk)) > 0 &&
           buffer_append(out, chunk, (size_t)got))
        continue;
    if (got < 0)
        error_errno(err, "cannot read %s with the rights of pid %ld", path, pid);
    else if (got > 0)
        error_set(err, ERR_USAGE, "%s is over the limit of %zu bytes", path, out->limit);
    text_wipe(chunk, sizeof chunk);
    if (descriptor >= 0)
        close(descriptor);
    return got == 0;
}
