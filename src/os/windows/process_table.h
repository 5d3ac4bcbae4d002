/* Every process on this machine at one moment. Reading it needs no right to any of them. */
#ifndef BOWOUT_OS_WINDOWS_PROCESS_TABLE_H
#define BOWOUT_OS_WINDOWS_PROCESS_TABLE_H

#include "os/process.h"
#include "os/windows/win32.h"

#define SERVICE_MANAGER_PROGRAM "services"

struct process_entry {
    DWORD pid;
    DWORD parent_pid;
    uint64_t start; /* as a FILETIME */
    char name[128]; /* as process_table_program_name() gives it */
};

/* What stands behind os/process.h. */
struct os_process {
    HANDLE handle; /* while it is open, no other process gets the pid */
    DWORD pid;
    struct process_entry listed; /* all that is known of it if `handle` is NULL */
    /* Of a child only. */
    bool is_child;
    HANDLE exit_watch;
    HANDLE job;     /* of a server: it and all that it starts, killed when this closes */
    HANDLE capture; /* the thread that copies its output to the log file */
};

struct process_table {
    size_t count;
    struct process_entry *entries;
};

/* On failure the table is empty. Either way the caller frees it. */
bool process_table_read(struct process_table *table);
void process_table_free(struct process_table *table);

/* Each of these takes NULL, and returns NULL or false if there is no such process. */
const struct process_entry *process_table_find(const struct process_table *table, DWORD pid);
const struct process_entry *process_table_parent(const struct process_table *table,
                                                 const struct process_entry *child);

/* Is `pid` the process `ancestor`, or one of its descendants? */
bool process_table_descends(const struct process_table *table, DWORD pid, DWORD ancestor);

/* Did the service manager start this process? */
bool process_table_we_are_service(void);

/* A program's file name in lower case, without its folder or ".exe". */
bool process_table_program_name(char *out, size_t size, const char *path);

/* interrupt.c: ctrl-C for another process: the only way to ask a console program to stop.
 *
 * It can be sent only from within that process's console, and reaches everything in it. To leave
 * our own console and be hit by our own event would be reckless, so a copy of bowout does it. */

enum interrupt_mode {
    INTERRUPT_OWN_CONSOLE, /* we made the console for it */
    INTERRUPT_IF_ALONE,    /* only if no bystander would get it too */
    INTERRUPT_CHECK,       /* as INTERRUPT_IF_ALONE, but send nothing */
};

/* The caller holds a handle on the process, which keeps its pid from being used again. */
bool interrupt_process(DWORD pid, enum interrupt_mode mode, struct error *err);

/* Returns only if these are not the arguments that interrupt_process() gives the copy. */
void interrupt_act_as_helper(int argc, char **argv);

#endif
