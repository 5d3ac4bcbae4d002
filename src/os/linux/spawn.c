#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/file.h"
#include "os/linux/linux.h"
#include "os/process.h"

#define INHERITED_MAX 1024

/* What a child that could not start tells its parent. */
struct failure {
    int code;
    bool in_workdir;
};

/* Descriptors that we were started with are passed on: they may be the server's sockets. Those that
 * a library opens without O_CLOEXEC are not. */
static bool inherited[INHERITED_MAX];

static int parse_descriptor(const char *name)
{
    uint64_t number = 0;
    return text_to_u64(name, 10, &number) && number < INHERITED_MAX ? (int)number : -1;
}

static bool note_descriptor(void *context, const char *name)
{
    int descriptor = parse_descriptor(name);
    (void)context;
    if (descriptor >= 0)
        inherited[descriptor] = fcntl(descriptor, F_GETFD) == 0;
    return true;
}

static bool withhold_descriptor(void *context, const char *name)
{
    int descriptor = parse_descriptor(name);
    (void)context;
    if (descriptor > STDERR_FILENO && !inherited[descriptor])
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return true;
}

static void visit_descriptors(bool (*visit)(void *context, const char *name))
{
    struct error ignored; /* with no /proc, a child gets a descriptor or two too many */
    (void)os_folder_list("/proc/self/fd", visit, NULL, &ignored);
}

void linux_spawn_note_inherited(void)
{
    visit_descriptors(note_descriptor);
}

static bool is_replaced(const char *entry, char *const *extra)
{
    size_t name = strcspn(entry, "=") + 1;
    for (; extra && *extra; extra++)
        if (strncmp(entry, *extra, name) == 0)
            return true;
    return false;
}

/* Built before the fork: other threads may hold the allocator's lock when it happens. */
static char **make_environment(char *const *extra)
{
    size_t most = 1;
    for (char **entry = environ; *entry; entry++)
        most++;
    for (char *const *entry = extra; entry && *entry; entry++)
        most++;
    char **merged = calloc(most, sizeof *merged);
    if (!merged)
        return NULL;
    size_t count = 0;
    for (char **entry = environ; *entry; entry++)
        if (!is_replaced(*entry, extra))
            merged[count++] = *entry;
    for (char *const *entry = extra; entry && *entry; entry++)
        merged[count++] = *entry;
    return merged;
}

static bool reset_signals(void)
{
    static const int RESET[] = {SIGPIPE, SIGXFSZ, SIGTERM, SIGINT, SIGQUIT};
    for (size_t i = 0; i < COUNT_OF(RESET); i++)
        if (signal(RESET[i], SIG_DFL) == SIG_ERR)
            return false;
    sigset_t none;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

/* A session of its own keeps the terminal's signals away and, unlike a background process group,
 * lets it go on writing to that terminal. If we are killed it is asked to stop, since nobody would
 * be left to do so. */
static bool detach(pid_t parent)
{
    return setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent;
}

/* Our terminal or pipe may have gone while we queued, and a write to it would fail the child. */
static bool replace_dead_outputs(void)
{
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        struct pollfd watched = {.fd = descriptor};
        if (poll(&watched, 1, 0) <= 0)
            continue;
        int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
        if (nowhere < 0 || dup2(nowhere, descriptor) < 0)
            return false;
        close(nowhere);
    }
    return true;
}

static _Noreturn void become(const struct os_spawn *spawn, char **environment, pid_t parent,
                             int report)
{
    struct failure failure;
    memset(&failure, 0, sizeof failure);
    if (spawn->workdir && chdir(spawn->workdir) != 0)
        failure.in_workdir = true;
    else if ((!spawn->is_server || detach(parent)) && reset_signals() && replace_dead_outputs() &&
             (!spawn->output_to_stderr || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0))
        execvpe(spawn->argv[0], spawn->argv, environment);
    failure.code = errno;
    linux_write_all(report, &failure, sizeof failure);
    _exit(127);
}

static pid_t start(const struct os_spawn *spawn, char **environment, struct error *err)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0) {
        error_errno(err, "cannot run %s", spawn->argv[0]);
        return -1;
    }
    visit_descriptors(withhold_descriptor);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0)
        become(spawn, environment, parent, report[1]);
    if (pid < 0)
        error_errno(err, "cannot run %s", spawn->argv[0]);
    close(report[1]);
    struct failure failure;
    if (pid > 0 && read(report[0], &failure, sizeof failure) == (ssize_t)sizeof failure) {
        waitpid(pid, NULL, 0);
        pid = -1;
        errno = failure.code;
        if (failure.in_workdir)
            error_errno(err, "cannot enter %s", spawn->workdir);
        else
            error_errno(err, "cannot run %s", spawn->argv[0]);
    }
    close(report[0]);
    return pid;
}

struct os_process *os_process_spawn(const struct os_spawn *spawn, struct error *err)
{
    struct os_process *child = calloc(1, sizeof *child);
    char **environment = make_environment(spawn->extra_env);
    pid_t pid = -1;
    if (child && environment)
        pid = start(spawn, environment, err);
    else
        error_set(err, ERR_SYSTEM, "out of memory");
    free(environment);
    if (pid < 0) {
        free(child);
        return NULL;
    }
    /* It needs no pidfd: its pid is ours until we reap it, and SIGCHLD ends our waits. */
    struct linux_stat stat;
    *child = (struct os_process){.pid = pid, .pidfd = -1, .child = true};
    if (linux_stat_read(pid, &stat))
        child->start = stat.start;
    linux_events_adopt(child);
    return child;
}
