#include "os/process.h"

#include <stdlib.h>

#include "os/system.h"
#include "os/windows/process_table.h"
#include "os/windows/security.h"
#include "os/windows/win32.h"
#include "util/duration.h"

#define KILLED_STATUS 137      /* what a shell reports after SIGKILL */
#define CLEARLY_LATER 20000000 /* 2 s, as a FILETIME */
#define LEFTOVERS_PATIENCE SECONDS(5)
#define LOOK_AGAIN_MS SECONDS(1) /* at a process whose exit cannot wake us */

/* Windows lets no ordinary service open a process of LocalSystem. It still lists it. */
static bool find_listed(DWORD pid, struct process_entry *found)
{
    struct process_table table;

    bool unknown = !process_table_read(&table); /* which must not pass for an exit */
    const struct process_entry *entry = process_table_find(&table, pid);
    bool listed = entry != NULL;
    if (listed)
        *found = *entry;
    process_table_free(&table);
    return listed || unknown;
}

static bool has_exited(const struct os_process *process)
{
    struct process_entry now = process->listed;

    if (process->handle)
        return WaitForSingleObject(process->handle, 0) == WAIT_OBJECT_0;
    return !find_listed(process->pid, &now) || now.start != process->listed.start;
}

struct os_process *os_process_open(long pid, struct error *err)
{
    struct os_process *process = NULL;
    struct os_process found = {.pid = (DWORD)pid};

    found.handle =
        security_open_process(SYNCHRONIZE | PROCESS_QUERY_LIMITED_INFORMATION, found.pid);
    bool exists = false;
    if (found.handle) {
        exists = !has_exited(&found);
    } else if (GetLastError() == ERROR_ACCESS_DENIED) {
        exists = find_listed(found.pid, &found.listed);
    } else if (GetLastError() != ERROR_INVALID_PARAMETER) {
        win32_error(err, "cannot open pid %ld", pid);
        return NULL;
    }
    if (!exists)
        error_set(err, ERR_NOT_FOUND, "no process has pid %ld", pid);
    else if (!(process = malloc(sizeof *process)))
        error_set(err, ERR_SYSTEM, "out of memory");
    else
        *process = found;
    if (!process)
        win32_close(found.handle);
    return process;
}

void os_process_close(struct os_process *process)
{
    if (!process)
        return;
    if (process->exit_watch)
        UnregisterWaitEx(process->exit_watch, INVALID_HANDLE_VALUE);
    win32_close(process->job);
    win32_close(process->capture);
    win32_close(process->handle);
    free(process);
}

long os_process_own_pid(void)
{
    return (long)GetCurrentProcessId();
}

long os_process_pid(const struct os_process *process)
{
    return (long)process->pid;
}

uint64_t os_process_start(const struct os_process *process)
{
    FILETIME start;
    FILETIME unused[3];

    if (!process->handle)
        return process->listed.start;
    if (!GetProcessTimes(process->handle, &start, &unused[0], &unused[1], &unused[2]))
        return 0;
    return win32_time(start);
}

bool os_process_is_newer_than(const struct os_process *process, const char *path)
{
    uint64_t written = 0;
    return win32_last_written(path, &written) &&
           os_process_start(process) > written + CLEARLY_LATER;
}

bool os_process_is_older_than(const struct os_process *process, const char *path)
{
    uint64_t written = 0;
    return win32_last_written(path, &written) && written > os_process_start(process);
}

static bool job_is_busy(HANDLE job)
{
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION usage;
    return QueryInformationJobObject(job, JobObjectBasicAccountingInformation, &usage, sizeof usage,
                                     NULL) &&
           usage.ActiveProcesses > 0;
}

/* What a server has started may hold its ports, and its last words may still be in the pipe. */
static void clear_leftovers(struct os_process *child)
{
    int64_t deadline = os_clock_ms() + LEFTOVERS_PATIENCE;

    if (child->job) {
        TerminateJobObject(child->job, KILLED_STATUS);
        while (job_is_busy(child->job) && os_clock_ms() < deadline)
            Sleep(5);
    }
    if (child->capture)
        WaitForSingleObject(child->capture, win32_time_left(deadline));
    win32_close(child->job);
    win32_close(child->capture);
    child->job = child->capture = NULL;
}

bool os_process_running(struct os_process *process)
{
    if (!has_exited(process))
        return true;
    clear_leftovers(process);
    return false;
}

static bool terminate(const struct os_process *process, bool really, struct error *err)
{
    if (!process->handle) /* nothing keeps its pid from passing to another */
        return error_set(err, ERR_SYSTEM, "cannot end pid %lu: access is denied", process->pid);
    HANDLE handle = security_open_process(PROCESS_TERMINATE, process->pid);
    bool ok = handle && (!really || TerminateProcess(handle, KILLED_STATUS));
    win32_close(handle);
    return ok || win32_error(err, "cannot end pid %lu", process->pid);
}

/* The status is set before the threads are ended. */
bool os_process_is_dying(const struct os_process *process)
{
    DWORD status = STILL_ACTIVE;
    return GetExitCodeProcess(process->handle, &status) && status != STILL_ACTIVE;
}

bool os_process_signal(struct os_process *process, enum os_signal signal, struct error *err)
{
    if (has_exited(process))
        return true;
    if (signal == OS_SIGNAL_KILL)
        return terminate(process, true, err) || has_exited(process);
    if (process->is_child && !process->job)
        return true; /* it is in our console, so the Ctrl-C that we pass on has reached it too */
    return interrupt_process(process->pid,
                             process->is_child ? INTERRUPT_OWN_CONSOLE : INTERRUPT_IF_ALONE, err) ||
           has_exited(process);
}

void os_process_signal_all(struct os_process *child, enum os_signal signal)
{
    struct error ignored;
    if (signal == OS_SIGNAL_KILL)
        TerminateJobObject(child->job, 1);
    else
        (void)os_process_signal(child, signal, &ignored);
}

bool os_process_can_terminate(void)
{
    return false;
}

bool os_process_may_signal(struct os_process *process, struct error *err)
{
    return process->is_child ||
           (terminate(process, false, err) &&
            interrupt_process(process->pid, INTERRUPT_CHECK, err)) ||
           has_exited(process);
}

void os_process_wait(struct os_process *process, int64_t deadline)
{
    if (!process->handle)
        deadline = duration_min(deadline, os_clock_ms() + LOOK_AGAIN_MS);
    stop_request_wait(process->handle, deadline);
}

int os_process_exit_status(struct os_process *child)
{
    DWORD code = EXIT_FAILED;
    GetExitCodeProcess(child->handle, &code);
    return (int)code;
}

bool os_process_name(const struct os_process *process, char *out, size_t size)
{
    wchar_t wide[OS_PATH_MAX];
    char path[OS_PATH_MAX];
    DWORD count = COUNT_OF(wide);

    if (!process->handle)
        return text_copy(out, size, process->listed.name);
    return QueryFullProcessImageNameW(process->handle, 0, wide, &count) &&
           win32_utf8(path, sizeof path, wide) && process_table_program_name(out, size, path);
}
