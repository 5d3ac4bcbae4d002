/* What stands behind os/process.h. */
#ifndef BOWOUT_OS_WINDOWS_PROCESS_HANDLE_H
#define BOWOUT_OS_WINDOWS_PROCESS_HANDLE_H

#include "os/process.h"
#include "os/windows/process_table.h"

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

#endif
