#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "os/linux/linux.h"

/* A file system that counts no blocks or no inodes has no limit on them. */
static const char *find_worst(const char *folder)
{
    struct statvfs system;
    bool root = geteuid() == 0;
    if (statvfs(folder, &system) != 0)
        return NULL;
    if (system.f_flag & ST_RDONLY)
        return "its file system is read-only";
    if (system.f_files && (root ? system.f_ffree : system.f_favail) == 0)
        return "its file system is out of inodes";
    if (system.f_blocks && (root ? system.f_bfree : system.f_bavail) == 0)
        return "its file system is full";
    return NULL;
}

bool os_folder_check(const char *path, struct error *err)
{
    char copy[OS_PATH_MAX];
    struct stat status;
    text_copy(copy, sizeof copy, path);
    char *nearest = copy;
    while (stat(nearest, &status) != 0) {
        if (errno != ENOENT || text_equal(nearest, "."))
            return error_errno(err, "cannot write in %s", path);
        nearest = dirname(nearest);
    }
    const char *preflight = S_ISDIR(status.st_mode) ? find_worst(nearest) : "it is not a folder";
    if (preflight)
        return error_set(err, ERR_SYSTEM, "cannot write in %s: %s", path, preflight);
    return faccessat(AT_FDCWD, nearest, W_OK | X_OK, AT_EACCESS) == 0 ||
           error_errno(err, "cannot write in %s", path);
}

const char *os_folder_of_boot(void)
{
    return "/run/bowout";
}

bool os_folder_same(const char *a, const char *b)
{
    return linux_same_file(a, b);
}
