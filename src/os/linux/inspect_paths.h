/* Where a process's files are: in /proc, and under the names that it and we have for them. */
#ifndef BOWOUT_OS_LINUX_INSPECT_PATHS_H
#define BOWOUT_OS_LINUX_INSPECT_PATHS_H

#include "os/file.h"

struct proc_path {
    char text[64];
};

struct proc_path linux_proc_path(long pid, const char *file);

bool linux_same_file(const char *a, const char *b);

/* The reverse of os_inspect_path(): the way to our `path` through /proc/PID/root. False if the
 * process has no mount that shows it. */
bool linux_path_through_root(long pid, const char *path, char out[OS_PATH_MAX]);

#endif
