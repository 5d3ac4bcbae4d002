/* Processes: the server that we stop, and the children that we start. */
#ifndef BOWOUT_OS_PROCESS_H
#define BOWOUT_OS_PROCESS_H

#include "util/error.h"

/* On Windows the first two are both Ctrl-C. */
enum os_signal {
    OS_SIGNAL_TERMINATE,
    OS_SIGNAL_INTERRUPT,
    OS_SIGNAL_KILL,
};

/* False where OS_SIGNAL_TERMINATE reaches a process as an interrupt. */
bool os_process_can_terminate(void);

/* A handle on one process. It never comes to mean another when the pid is used again. */
struct os_process;

/* ERR_NOT_FOUND if no such process runs. The caller closes the handle. */
struct os_process *os_process_open(long pid, struct error *err);
void os_process_close(struct os_process *process);

long os_process_pid(const struct os_process *process);
long os_process_own_pid(void);

/* When it started, in the system's own unit. With the pid and the boot id, that names it. */
uint64_t os_process_start(const struct os_process *process);

/* Did it start clearly after the file was last written? Then that file is not its pidfile. */
bool os_process_is_newer_than(const struct os_process *process, const char *path);

/* Has the file or folder been changed since it started? */
bool os_process_is_older_than(const struct os_process *process, const char *path);

/* False only once it has exited and all its sockets and files are closed. */
bool os_process_running(struct os_process *process);

/* Has it died, although it counts as running until the last of its threads has ended? */
bool os_process_is_dying(const struct os_process *process);

/* Succeeds too if it has already gone. */
bool os_process_signal(struct os_process *process, enum os_signal signal, struct error *err);

/* Would os_process_signal() be allowed? Sends nothing. */
bool os_process_may_signal(struct os_process *process, struct error *err);

/* As os_events_wait(), and it also ends when the process exits. */
void os_process_wait(struct os_process *process, int64_t deadline);

struct os_spawn {
    char *const *argv;      /* argv[0] is looked up in PATH; no shell is involved */
    char *const *extra_env; /* "NAME=value" to add or replace, ended by NULL; may be NULL */
    const char *workdir;    /* NULL: ours */
    const char *log_file;   /* Windows: its output goes here, rotated by size; NULL: as ours */
    bool is_server;         /* out of reach of a terminal's Ctrl-C, and never left as an orphan */
    bool output_to_stderr;  /* keeps our standard output clean for --json */
};

/* Starts a child with default signal handling. ERR_NOT_FOUND if there is no such program. */
struct os_process *os_process_spawn(const struct os_spawn *spawn, struct error *err);

/* For a child with `is_server`: signals it and all that it has started, also once it has exited. */
void os_process_signal_all(struct os_process *child, enum os_signal signal);

/* For a child that has exited: its status as a shell reports it, 128+N after signal N. */
int os_process_exit_status(struct os_process *child);

/* The file name of its program, without the folder or ".exe". False if that cannot be read. */
bool os_process_name(const struct os_process *process, char *out, size_t size);

enum os_listener {
    OS_LISTENER_UNKNOWN,    /* cannot be read: no right, or another network namespace */
    OS_LISTENER_NOBODY,     /* the address is on this machine, and nothing listens there */
    OS_LISTENER_PROCESS,    /* the process itself */
    OS_LISTENER_DESCENDANT, /* a process that it started, as a wrapper or a login shell does */
    OS_LISTENER_OTHER,      /* another process, or another machine */
};

/* Who accepts connections at a numeric address and port or, with port 0, at a unix socket's path?
 */
enum os_listener os_process_listener(const struct os_process *process, const char *address,
                                     unsigned port);

#endif
