/* What we tell systemd of ourselves. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "init/init.h"
#include "os/linux/linux.h"
#include "os/system.h"
#include "util/duration.h"
#include "util/log.h"

/* Less than any daemon-reload takes. */
#define REPEAT_EVERY_MS 10
#define IDLE_EVERY_MS 250

static _Atomic int64_t stopped_by;
static int64_t alive_until; /* 0 in a process that has never said so */

/* Not sd_notify(), which blocks while systemd's queue is full and needs the library. */
static void notify(const char *message)
{
    linux_send_datagram(os_getenv("NOTIFY_SOCKET"), message);
}

void init_report_ready(void)
{
    notify("READY=1");
}

/* Not STOPPING=1. After a signal that was not systemd's own, it would make systemd skip ExecStop=
 * and start its stop timer. */
static bool extend_limit(void)
{
    char message[64];
    int64_t left_ms = stopped_by - os_clock_ms();
    if (left_ms <= 0)
        return false;
    text_format(message, sizeof message, "EXTEND_TIMEOUT_USEC=%lld", (long long)left_ms * 1000);
    notify(message);
    return true;
}

/* A daemon-reload, as any package causes, makes systemd forget an extension, and a stop that is
 * past its TimeoutStopSec= is then ended at once. But messages are read before timers, so one that
 * arrives during the reload saves it. This only repeats the deadline and never moves it, so the
 * limit still ends a bowout whose main thread hangs. */
static void *repeat_extension(void *unused)
{
    for (;;)
        (void)poll(NULL, 0, extend_limit() ? REPEAT_EVERY_MS : IDLE_EVERY_MS);
    return unused;
}

static void start_repeating(void)
{
    pthread_t thread;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, repeat_extension, NULL) == 0)
        pthread_detach(thread);
    else
        log_warning("cannot start a thread: a daemon-reload may cut this stop short");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void init_report_stopping(int64_t budget_ms)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    stopped_by = os_clock_ms() + budget_ms;
    if (!alive_until && os_getenv("NOTIFY_SOCKET") && extend_limit())
        pthread_once(&once, start_repeating);
}

void init_report_alive(void)
{
    const char *limit_us = os_getenv("WATCHDOG_USEC");
    if (!limit_us || os_clock_ms() < alive_until)
        return;
    alive_until = os_clock_ms() + strtoll(limit_us, NULL, 10) / 1000 / 4;
    notify("WATCHDOG=1");
}

/* systemd names the socket only to those whom NotifyAccess= lets use it. */
bool init_extends_limit(void)
{
    return os_getenv("NOTIFY_SOCKET") != NULL;
}

void init_report_status(const char *line)
{
    char message[LOG_LINE_MAX];
    text_format(message, sizeof message, "STATUS=%s", line);
    text_make_printable(message);
    notify(message);
}
