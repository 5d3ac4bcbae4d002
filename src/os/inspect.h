/* Looking into processes that we did not start, for discovery. Nothing here changes anything. */
#ifndef BOWOUT_OS_INSPECT_H
#define BOWOUT_OS_INSPECT_H

#include "os/file.h"

struct os_listed {
    long pid;
    long parent;
    const char *name; /* as os_process_name() gives it */
    bool forked;      /* it is still a copy of its parent, whose name and arguments it has */
};

/* Calls `visit` for each running process, in no order. */
bool os_inspect_list(void (*visit)(void *context, const struct os_listed *process), void *context,
                     struct error *err);

struct os_facts {
    /* Both hold UTF-8 strings, each followed by a zero byte that counts in the length. */
    struct buffer arguments;
    struct buffer environment; /* "NAME=value" */
    bool environment_known;    /* false if we have no right to read it */
    char workdir[OS_PATH_MAX]; /* as the process sees it; "" if unknown */
    char program[OS_PATH_MAX]; /* the file that it runs; "" if unknown */
    char program_stamp[64];    /* changes with that file's date; "" if unknown */
    long parent;               /* 0 if unknown */
    char owner[128];           /* its account's name, for people to read */
    os_account account;        /* the same; means nothing if it is `set_user_id` */
    /* It has, or may have taken, other rights than those of the account that started it. Anyone can
     * start such a program under a name and with arguments of their choice. */
    bool set_user_id;
    /* It runs as we do, or as an administrator; on Windows also as a service's account. */
    bool owner_trusted;
    bool program_installed; /* only an administrator can have put its program where it is */
    bool other_network;     /* its loopback is not ours */
};

/* ERR_NOT_FOUND if it is gone. The caller calls os_inspect_free(), after a failure too. */
bool os_inspect_process(long pid, struct os_facts *facts, struct error *err);

static inline void os_inspect_free(struct os_facts *facts)
{
    buffer_free(&facts->arguments);
    buffer_free(&facts->environment);
}

/* A TCP socket that accepts connections. */
struct os_socket {
    char address[48]; /* numeric, without brackets; "0.0.0.0" or "::" for a wildcard */
    unsigned port;
};

/* Fills in at most `most` of them, and sets `count`. False if they cannot be read. */
bool os_inspect_sockets(long pid, struct os_socket *sockets, size_t most, size_t *count);

/* Does the process hold a TCP connection that came in on either port? True too if that cannot be
 * found out. */
bool os_inspect_is_dialled(long pid, unsigned port, unsigned other_port);

/* The path by which we reach the file that the process calls `path`, which is absolute. They differ
 * only if it is in a container. False if the result does not fit. */
bool os_inspect_path(long pid, const char *path, char *out, size_t size);

/* Could the process's account read this file itself? True too if there is no such file. */
bool os_inspect_may_read(long pid, const char *path);

/* Would a new start have no more rights to files than the process has, as far as we can tell those?
 * `user` is the account that it would get, or NULL for the process's own. `groups` holds the names
 * of further groups, each followed by a zero byte. */
bool os_inspect_keeps_rights(long pid, const char *user, const struct buffer *groups);

/* As os_file_read(), but with no more rights than the process's account has, and never a pipe. */
bool os_inspect_read(long pid, const char *path, struct buffer *out, struct error *err);

/* Was this file written by the process's account, or since the process began? A pidfile that was
 * not may be stale, with its number now another's. */
bool os_inspect_wrote(long pid, const char *path);

/* Is it on a file system that this machine keeps in memory? */
bool os_inspect_is_in_memory(const char *path);

enum os_path_kind {
    OS_PATH_MISSING, /* or out of our reach */
    OS_PATH_FILE,
    OS_PATH_FOLDER,
    OS_PATH_OTHER,
};

/* Follows links. `exposed`, unless NULL, is set if every user may read it. */
enum os_path_kind os_inspect_file(const char *path, bool *exposed);

#endif
