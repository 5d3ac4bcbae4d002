#include "os/linux/linux.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "os/inspect.h"

#define TABLE_MAX ((size_t)4 << 20)

struct proc_path linux_proc_path(long pid, const char *file)
{
    struct proc_path path;
    text_format(path.text, sizeof path.text, "/proc/%ld/%s", pid, file);
    return path;
}

bool linux_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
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
    struct buffer table = {.limit = TABLE_MAX};
    struct error ignored;
    struct mount mount;
    char device[sizeof mount.device] = "";
    char place[OS_PATH_MAX] = "";
    size_t longest = 0;
    (void)os_file_read(linux_proc_path(pid, "mountinfo").text, &table, &ignored);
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
        found = rest && join(out, size, mount.point, rest) && linux_same_file(out, same_as);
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
    if (linux_same_file(inside, path) ||
        (access(inside, F_OK) != 0 &&
         (errno == EACCES || linux_same_file(linux_proc_path(pid, "root").text, "/"))))
        return text_copy(out, size, path);
    return find_in_our_mounts(pid, path, inside, out, size) || text_copy(out, size, inside);
}

/* Some ending of the path leads from one of its mounts to the same file. */
bool linux_path_through_root(long pid, const char *path, char out[OS_PATH_MAX])
{
    struct buffer table = {.limit = TABLE_MAX};
    struct error ignored;
    struct mount mount;
    bool found = false;
    (void)os_file_read(linux_proc_path(pid, "mountinfo").text, &table, &ignored);
    for (const char *at = buffer_text(&table); !found && (at = take_mount(at, &mount));) {
        for (const char *rest = path; !found; rest += 1 + strcspn(rest + 1, "/")) {
            found = text_format(out, OS_PATH_MAX, "/proc/%ld/root%s%s", pid, mount.point, rest) &&
                    linux_same_file(out, path);
            if (!*rest)
                break;
        }
    }
    buffer_free(&table);
    return found;
}

/* A container may be lent a folder of its host's memory, which outlasts the container's reboot. Its
 * own such file systems are those that it has mounted whole. */
bool os_inspect_is_in_memory(const char *path)
{
    struct statfs system;
    struct stat file;
    if (statfs(path, &system) != 0 || stat(path, &file) != 0 ||
        (system.f_type != TMPFS_MAGIC && (uint32_t)system.f_type != RAMFS_MAGIC))
        return false;
    struct buffer table = {.limit = TABLE_MAX};
    struct error ignored;
    struct mount mount;
    char device[sizeof mount.device];
    bool is_own = false;
    text_format(device, sizeof device, "%u:%u", major(file.st_dev), minor(file.st_dev));
    (void)os_file_read("/proc/self/mountinfo", &table, &ignored);
    for (const char *at = buffer_text(&table); !is_own && (at = take_mount(at, &mount));)
        is_own = text_equal(mount.device, device) && text_equal(mount.root, "/");
    buffer_free(&table);
    return is_own;
}
