/* Signals are blocked and read from a signalfd, so no code of ours runs in a handler. */
#include "os/events.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/linux/linux.h"
#include "os/system.h"
#include "util/duration.h"

static struct {
    int signals;
    int wakeups;
    int either; /* an epoll set of those two */
    unsigned stops;
    enum os_signal first_stop;
    bool forwarding;
    bool outlasts_terminal;
    struct os_process *child; /* that signals are forwarded to */
    struct os_process *children;
} events = {.signals = -1, .wakeups = -1, .either = -1};

static bool watch(int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN};
    return descriptor >= 0 && epoll_ctl(events.either, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool os_events_start(struct error *err)
{
    static const int TAKEN[] = {SIGTERM, SIGINT,  SIGQUIT,  SIGHUP,
                                SIGUSR1, SIGUSR2, SIGWINCH, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(TAKEN); i++)
        if (TAKEN[i] != SIGHUP || !is_ignored(SIGHUP)) /* nohup must keep working */
            sigaddset(&set, TAKEN[i]);
    /* An inherited SIG_IGN for SIGCHLD would throw our children's statuses away. */
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || signal(SIGXFSZ, SIG_IGN) == SIG_ERR ||
        signal(SIGCHLD, SIG_DFL) == SIG_ERR || sigprocmask(SIG_BLOCK, &set, NULL) != 0)
        return error_errno(err, "blocking signals");
    events.signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    events.wakeups = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    events.either = epoll_create1(EPOLL_CLOEXEC);
    if (events.either < 0 || !watch(events.signals) || !watch(events.wakeups))
        return error_errno(err, "setting up signal handling");
    return true;
}

void linux_events_reaped(struct os_process *child, int wait_status)
{
    child->exited = true;
    child->status =
        WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static void reap(void)
{
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        for (struct os_process *child = events.children; child; child = child->next_child)
            if (child->pid == pid && !child->exited)
                linux_events_reaped(child, status);
}

static void handle(int number)
{
    if (number == SIGTERM || number == SIGINT || number == SIGQUIT ||
        (number == SIGHUP && !events.outlasts_terminal)) {
        if (events.stops++ == 0)
            events.first_stop = number == SIGINT ? OS_SIGNAL_INTERRUPT : OS_SIGNAL_TERMINATE;
    } else if (number == SIGCHLD) {
        if (events.forwarding)
            reap();
    } else if (events.child && !events.child->exited) {
        /* Until we reap it, its pid cannot mean another process. */
        kill(events.child->pid, number);
    }
}

unsigned os_events_poll(void)
{
    if (events.either < 0)
        return 0;
    eventfd_t count = 0;
    eventfd_read(events.wakeups, &count);
    struct signalfd_siginfo info;
    while (read(events.signals, &info, sizeof info) == (ssize_t)sizeof info)
        handle((int)info.ssi_signo);
    return events.stops;
}

enum os_signal os_events_stop_signal(void)
{
    return events.first_stop;
}

void os_events_outlast_terminal(void)
{
    events.outlasts_terminal = true;
}

void os_events_forward_to(struct os_process *child)
{
    os_events_outlast_terminal();
    events.forwarding = true;
    events.child = child;
}

void linux_events_adopt(struct os_process *child)
{
    child->next_child = events.children;
    events.children = child;
}

void linux_events_forget(const struct os_process *process)
{
    struct os_process **link = &events.children;
    while (*link && *link != process)
        link = &(*link)->next_child;
    if (*link)
        *link = process->next_child;
    if (events.child == process)
        events.child = NULL;
}

int os_events_descriptor(void)
{
    return events.either;
}

void os_events_set_waker(void (*wake)(void *context), void *context)
{
    /* Waits for the network watch os_events_descriptor() instead. */
    (void)wake;
    (void)context;
}

void os_events_wake(void)
{
    if (events.wakeups >= 0)
        eventfd_write(events.wakeups, 1);
}

void linux_events_wait(int descriptor, int64_t deadline)
{
    struct pollfd watched[] = {{.fd = events.either, .events = POLLIN},
                               {.fd = descriptor, .events = POLLIN}};
    int64_t left = duration_min(duration_max(deadline - os_clock_ms(), 0), MINUTES(60));
    if (poll(watched, COUNT_OF(watched), (int)left) > 0)
        os_events_poll();
}

void os_events_wait(int64_t deadline)
{
    linux_events_wait(-1, deadline);
}
