/* What the files that know Linux share. */
#ifndef BOWOUT_OS_LINUX_LINUX_H
#define BOWOUT_OS_LINUX_LINUX_H

#include <sys/types.h>

#include "os/file.h"
#include "os/process.h"

/* If this file exists, it holds the id of a soft boot, which keeps the kernel's own. */
#define LINUX_SOFT_BOOT_ID "/run/bowout-boot-id"

struct os_process {
    pid_t pid;
    int pidfd; /* -1 before Linux 5.3, or where a sandbox forbids the call */
    uint64_t start;
    bool child;
    bool exited;
    int status; /* of a child that has exited, as a shell reports it */
    struct os_process *next_child;
};

struct linux_stat {
    char name[32];
    char state;
    bool forked; /* and has not started a program since */
    pid_t parent;
    long threads;
    uint64_t start;
};

/* Reads /proc/PID/stat. */
bool linux_stat_read(pid_t pid, struct linux_stat *stat);

/* Until it is forgotten, a child's status is kept for it when orphans are reaped. */
void linux_events_adopt(struct os_process *child);

/* Records what waitpid() said of a child. */
void linux_events_reaped(struct os_process *child, int wait_status);

/* Makes sure that the signal plumbing no longer points at a handle that is being closed. */
void linux_events_forget(const struct os_process *process);

/* os_events_wait(), which also ends when `descriptor` is readable, unless that is -1. */
void linux_events_wait(int descriptor, int64_t deadline);

/* Called before anything is opened, so that children get those descriptors and no others. */
void linux_spawn_note_inherited(void);

/* Sends text to the unix socket at that path or, after '@', of that abstract name. It never blocks:
 * the text is lost instead. */
void linux_send_datagram(const char *name, const char *message);

/* Writes everything, through short writes and signals. */
bool linux_write_all(int descriptor, const void *data, size_t size);

/* inspect_paths.c: where a process's files are: in /proc, and under the names that it and we have
 * for them. */

struct proc_path {
    char text[64];
};

struct proc_path linux_proc_path(long pid, const char *file);

bool linux_same_file(const char *a, const char *b);

/* The reverse of os_inspect_path(): the way to our `path` through /proc/PID/root. False if the
 * process has no mount that shows it. */
bool linux_path_through_root(long pid, const char *path, char out[OS_PATH_MAX]);

#endif
