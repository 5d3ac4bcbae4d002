/* Processes as /proc shows them. */
#include "os/inspect.h"

#include <dirent.h>
#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "os/posix/inspect_account.h"
#include "os/posix/posix.h"

#define STRINGS_MAX ((size_t)4 << 20)
#define PIDFILE_SLACK_S 2

struct proc_path {
    char text[64];
};

static struct proc_path proc_path(long pid, const char *file)
{
    struct proc_path path;
    text_format(path.text, sizeof path.text, "/proc/%ld/%s", pid, file);
    return path;
}

bool os_inspect_list(void (*visit)(void *context, const struct os_listed *process), void *context,
                     struct error *err)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return error_errno(err, "cannot list the processes in /proc");
    const struct dirent *entry = NULL;
    while ((entry = readdir(folder))) {
        uint64_t pid = 0;
        struct posix_stat stat;
        if (text_to_u64(entry->d_name, 10, &pid) && posix_stat_read((pid_t)pid, &stat) &&
            stat.state != 'Z')
            visit(context, &(struct os_listed){(long)pid, stat.parent, stat.name});
    }
    closedir(folder);
    return true;
}

static bool read_strings(long pid, const char *file, struct buffer *out, struct error *err)
{
    return os_file_read(proc_path(pid, file).text, out, err) &&
           (!out->length || !out->data[out->length - 1] || buffer_append(out, "", 1));
}

static void read_link(long pid, const char *file, char out[OS_PATH_MAX])
{
    static const char GONE[] = " (deleted)"; /* as after an upgrade of its package */
    ssize_t length = readlink(proc_path(pid, file).text, out, OS_PATH_MAX);
    out[length > 0 && length < OS_PATH_MAX ? length : 0] = '\0';
    if (text_ends_with(out, GONE))
        out[strlen(out) - strlen(GONE)] = '\0';
}

static bool same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static void name_account(uid_t uid, char *out, size_t size)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[4096];
    if (uid == 0)
        text_copy(out, size, "root");
    else if (getpwuid_r(uid, &entry, strings, sizeof strings, &found) == 0 && found)
        text_copy(out, size, found->pw_name);
    else
        text_format(out, size, "uid %lu", (unsigned long)uid);
}

bool os_inspect_process(long pid, struct os_facts *facts, struct error *err)
{
    struct posix_account account;
    struct error ignored;
    struct stat program;
    *facts = (struct os_facts){.arguments.limit = STRINGS_MAX, .environment.limit = STRINGS_MAX};
    if (!posix_account_read(pid, &account))
        return error_set(err, ERR_NOT_FOUND, "no process has pid %ld", pid);
    if (!read_strings(pid, "cmdline", &facts->arguments, err))
        return false;
    facts->environment_known = read_strings(pid, "environ", &facts->environment, &ignored);
    read_link(pid, "cwd", facts->workdir);
    read_link(pid, "exe", facts->program);
    name_account(account.uid, facts->owner, sizeof facts->owner);
    struct posix_stat family;
    facts->parent = posix_stat_read((pid_t)pid, &family) ? family.parent : 0;

    /* Anyone can start a set-user-id program under a name and with arguments of their choice. */
    bool seen = stat(proc_path(pid, "exe").text, &program) == 0;
    bool borrowed = account.mixed || (seen && (program.st_mode & S_ISUID));
    facts->owner_trusted = !borrowed && (account.uid == 0 || account.uid == geteuid());
    facts->program_installed =
        seen && !borrowed && program.st_uid == 0 && !(program.st_mode & (S_IWGRP | S_IWOTH));

    struct stat network;
    facts->other_network = stat(proc_path(pid, "ns/net").text, &network) == 0 &&
                           !same_file(proc_path(pid, "ns/net").text, "/proc/self/ns/net");
    return true;
}

void os_inspect_free(struct os_facts *facts)
{
    buffer_free(&facts->arguments);
    buffer_free(&facts->environment);
}

struct mount {
    char device[32];
    char root[OS_PATH_MAX]; /* the folder of its file system that it shows */
    char point[OS_PATH_MAX];
};

/* Copies a field of mountinfo, where a space is \040, and returns the start of the next. */
static const char *take_field(const char *at, char *out, size_t size)
{
    size_t length = 0;
    for (; *at && *at != ' ' && *at != '\n'; at++) {
        char character = *at;
        if (character == '\\' && strspn(at + 1, "01234567") >= 3) {
            character = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        }
        if (length + 1 < size)
            out[length++] = character;
    }
    out[length] = '\0';
    return at + (*at == ' ');
}

/* Returns the next line, or NULL if there was none to read. */
static const char *take_mount(const char *at, struct mount *mount)
{
    if (!*at)
        return NULL;
    for (int i = 0; i < 3; i++) /* two ids come first */
        at = take_field(at, mount->device, sizeof mount->device);
    at = take_field(at, mount->root, sizeof mount->root);
    at = take_field(at, mount->point, sizeof mount->point);
    at += strcspn(at, "\n");
    return at + (*at == '\n');
}

/* What follows `folder` in `path`: "" or from a slash on. NULL if it is not inside. */
static const char *below(const char *path, const char *folder)
{
    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length])
               ? path + length
               : NULL;
}

static bool join(char *out, size_t size, const char *folder, const char *rest)
{
    return text_format(out, size, "%s%s", text_equal(folder, "/") && *rest ? "" : folder, rest);
}

/* Finds the file's place in its file system, and then a mount of ours that shows that place. */
static bool find_in_our_mounts(long pid, const char *path, const char *same_as, char *out,
                               size_t size)
{
    struct buffer table = {.limit = STRINGS_MAX};
    struct error ignored;
    struct mount mount;
    char device[sizeof mount.device] = "";
    char place[OS_PATH_MAX] = "";
    size_t longest = 0;
    (void)os_file_read(proc_path(pid, "mountinfo").text, &table, &ignored);
    for (const char *at = buffer_text(&table); (at = take_mount(at, &mount));) {
        const char *rest = below(path, mount.point);
        if (rest && strlen(mount.point) >= longest && join(place, sizeof place, mount.root, rest)) {
            longest = strlen(mount.point);
            text_copy(device, sizeof device, mount.device);
        }
    }
    buffer_free(&table);
    bool found = false;
    (void)os_file_read("/proc/self/mountinfo", &table, &ignored);
    for (const char *at = buffer_text(&table); !found && (at = take_mount(at, &mount));) {
        const char *rest = text_equal(mount.device, device) ? below(place, mount.root) : NULL;
        found = rest && join(out, size, mount.point, rest) && same_file(out, same_as);
    }
    buffer_free(&table);
    return found;
}

/* A path through /proc is the last choice, since it ends with the process. */
bool os_inspect_path(long pid, const char *path, char *out, size_t size)
{
    char inside[OS_PATH_MAX];
    if (!text_format(inside, sizeof inside, "/proc/%ld/root%s", pid, path))
        return false;
    if (same_file(inside, path) ||
        (access(inside, F_OK) != 0 &&
         (errno == EACCES || same_file(proc_path(pid, "root").text, "/"))))
        return text_copy(out, size, path);
    return find_in_our_mounts(pid, path, inside, out, size) || text_copy(out, size, inside);
}

bool os_inspect_wrote(long pid, const char *path)
{
    struct posix_account account;
    struct posix_stat process;
    struct stat file;
    struct timespec uptime;
    if (stat(path, &file) != 0 || !posix_account_read(pid, &account) ||
        !posix_stat_read((pid_t)pid, &process) || clock_gettime(CLOCK_BOOTTIME, &uptime) != 0)
        return false;
    time_t age = uptime.tv_sec - (time_t)(process.start / (uint64_t)sysconf(_SC_CLK_TCK));
    return file.st_uid == account.uid || file.st_mtime + PIDFILE_SLACK_S >= time(NULL) - age;
}

enum os_path_kind os_inspect_file(const char *path, bool *exposed)
{
    struct stat status;
    bool found = stat(path, &status) == 0;
    if (exposed)
        *exposed = found && (status.st_mode & S_IROTH);
    if (!found)
        return OS_PATH_MISSING;
    return S_ISREG(status.st_mode)   ? OS_PATH_FILE
           : S_ISDIR(status.st_mode) ? OS_PATH_FOLDER
                                     : OS_PATH_OTHER;
}
