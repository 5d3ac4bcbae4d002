#include "os/process.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "os/file.h"
#include "os/linux/linux.h"
#include "os/system.h"
#include "util/duration.h"

#define PIDFILE_SLACK_S 2
#define POLL_WITHOUT_PIDFD_MS 20

/* Counted from the field after the name, as 0. */
enum {
    FIELD_STATE = 0,
    FIELD_PARENT = 1,
    FIELD_FLAGS = 6,
    FIELD_THREADS = 17,
    FIELD_START = 19,
};
#define FORKED_WITHOUT_EXEC 0x40U /* the kernel's PF_FORKNOEXEC */

static bool parse_stat(char *text, struct linux_stat *stat)
{
    /* The name may hold spaces and brackets of its own. */
    char *open = strchr(text, '(');
    char *close = strrchr(text, ')');
    if (!open || !close || close < open)
        return false;
    text_copy_n(stat->name, sizeof stat->name, open + 1, (size_t)(close - open - 1));
    char *rest = NULL;
    char *word = strtok_r(close + 1, " ", &rest);
    for (int field = 0; word; field++, word = strtok_r(NULL, " ", &rest)) {
        uint64_t number = 0;
        bool is_number = text_to_u64(word, 10, &number);
        if (field == FIELD_STATE)
            stat->state = word[0];
        else if (field == FIELD_PARENT)
            stat->parent = (pid_t)number;
        else if (field == FIELD_FLAGS)
            stat->forked = (number & FORKED_WITHOUT_EXEC) != 0;
        else if (field == FIELD_THREADS)
            stat->threads = (long)number;
        else if (field == FIELD_START) {
            stat->start = number;
            return is_number;
        }
    }
    return false;
}

bool linux_stat_read(pid_t pid, struct linux_stat *stat)
{
    struct buffer text = {.limit = 4096};
    struct error ignored;
    *stat = (struct linux_stat){0};
    bool ok = os_file_read(linux_proc_path(pid, "stat").text, &text, &ignored) && text.data &&
              parse_stat(text.data, stat);
    buffer_free(&text);
    return ok;
}

struct os_process *os_process_open(long pid, struct error *err)
{
    struct os_process *process = calloc(1, sizeof *process);
    if (!process) {
        error_set(err, ERR_SYSTEM, "out of memory");
        return NULL;
    }
    /* To kill(), 0 and below mean whole groups. */
    process->exited = pid <= 0 || pid > INT_MAX;
    process->pid = (pid_t)pid;
    process->pidfd = process->exited ? -1 : (int)syscall(SYS_pidfd_open, process->pid, 0);
    struct linux_stat stat;
    if (!process->exited && linux_stat_read(process->pid, &stat))
        process->start = stat.start;
    if (!os_process_running(process)) {
        os_process_close(process);
        error_set(err, ERR_NOT_FOUND, "no process has pid %ld", pid);
        return NULL;
    }
    return process;
}

void os_process_close(struct os_process *process)
{
    if (!process)
        return;
    linux_events_forget(process);
    if (process->pidfd >= 0)
        close(process->pidfd);
    free(process);
}

bool os_process_can_terminate(void)
{
    return true;
}

long os_process_own_pid(void)
{
    return getpid();
}

long os_process_pid(const struct os_process *process)
{
    return process->pid;
}

uint64_t os_process_start(const struct os_process *process)
{
    return process->start;
}

bool os_process_is_newer_than(const struct os_process *process, const char *path)
{
    struct stat file;
    long ticks = sysconf(_SC_CLK_TCK);
    if (stat(path, &file) != 0 || ticks <= 0 || process->start == 0)
        return false;
    int64_t age = os_clock_ms() / 1000 - (int64_t)process->start / ticks;
    return time(NULL) - age > file.st_mtime + PIDFILE_SLACK_S;
}

/* A file that is moved or copied into place may keep its date, and so its inode's date counts. */
bool os_process_is_older_than(const struct os_process *process, const char *path)
{
    struct stat file;
    struct timespec now;
    long ticks = sysconf(_SC_CLK_TCK);
    if (stat(path, &file) != 0 || ticks <= 0 || clock_gettime(CLOCK_REALTIME, &now) != 0)
        return false;
    int64_t file_age_ms = ((int64_t)now.tv_sec - file.st_ctim.tv_sec) * 1000 +
                          (now.tv_nsec - file.st_ctim.tv_nsec) / 1000000;
    /* The start is rounded down to a tick, and each of the two clocks is read a little apart. */
    return file_age_ms < os_clock_ms() - ((int64_t)process->start + 2) * 1000 / ticks;
}

static bool has_exited(const struct os_process *process)
{
    if (process->pidfd >= 0) {
        struct pollfd watched = {.fd = process->pidfd, .events = POLLIN};
        return poll(&watched, 1, 0) > 0;
    }
    struct linux_stat stat;
    if (!linux_stat_read(process->pid, &stat))
        return kill(process->pid, 0) != 0 && errno == ESRCH; /* /proc may hide it from us */
    /* The first thread shows as a zombie while the others still hold the ports. */
    return stat.start != process->start || (stat.state == 'Z' && stat.threads <= 1);
}

bool os_process_running(struct os_process *process)
{
    int status = 0;
    if (process->exited)
        return false;
    if (!process->child)
        process->exited = has_exited(process);
    else if (waitpid(process->pid, &status, WNOHANG) == process->pid)
        linux_events_reaped(process, status);
    return !process->exited;
}

/* The first thing that it loses is its memory, and with that its command line. */
bool os_process_is_dying(const struct os_process *process)
{
    char first = 0;
    size_t size = sizeof first;
    struct error ignored;
    return os_file_read_start(linux_proc_path(process->pid, "cmdline").text, &first, &size,
                              &ignored) &&
           size == 0;
}

static bool send_signal(struct os_process *process, int number, struct error *err)
{
    if (!os_process_running(process))
        return true;
    long result = process->pidfd >= 0
                      ? syscall(SYS_pidfd_send_signal, process->pidfd, number, NULL, 0)
                      : kill(process->pid, number);
    return result == 0 || errno == ESRCH ||
           error_errno(err, "cannot signal pid %ld", (long)process->pid);
}

bool os_process_signal(struct os_process *process, enum os_signal signal, struct error *err)
{
    static const int NUMBERS[] = {
        [OS_SIGNAL_TERMINATE] = SIGTERM,
        [OS_SIGNAL_INTERRUPT] = SIGINT,
        [OS_SIGNAL_KILL] = SIGKILL,
    };
    return send_signal(process, NUMBERS[signal], err);
}

/* A group's number is not used again while any process is in it. */
void os_process_signal_all(struct os_process *child, enum os_signal signal)
{
    kill(-child->pid, signal == OS_SIGNAL_KILL ? SIGKILL : SIGTERM);
}

bool os_process_may_signal(struct os_process *process, struct error *err)
{
    return send_signal(process, 0, err);
}

void os_process_wait(struct os_process *process, int64_t deadline)
{
    if (!os_process_running(process))
        return;
    if (process->pidfd < 0 && !process->child)
        deadline = duration_min(deadline, os_clock_ms() + POLL_WITHOUT_PIDFD_MS);
    linux_events_wait(process->pidfd, deadline);
}

int os_process_exit_status(struct os_process *child)
{
    return child->status;
}

bool os_process_name(const struct os_process *process, char *out, size_t size)
{
    struct linux_stat stat;
    return linux_stat_read(process->pid, &stat) && text_copy(out, size, stat.name);
}
