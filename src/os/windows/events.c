#include "os/events.h"

#include "os/windows/win32.h"

static struct {
    SRWLOCK lock;
    HANDLE news; /* NULL before os_events_start() */
    unsigned requests;
    void (*wake)(void *context);
    void *context;
} events = {.lock = SRWLOCK_INIT};

void stop_request_add(void)
{
    AcquireSRWLockExclusive(&events.lock);
    events.requests++;
    ReleaseSRWLockExclusive(&events.lock);
    os_events_wake();
}

static BOOL WINAPI on_console_event(DWORD event)
{
    if (event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT) {
        stop_request_add();
    } else if (event == CTRL_CLOSE_EVENT) {
        stop_request_add();
        Sleep(INFINITE); /* Windows ends us when this returns, and otherwise in a few seconds */
    }
    /* Log-off and shutdown events reach only services, whose manager says when to stop. */
    return TRUE;
}

bool os_events_start(struct error *err)
{
    HANDLE news = CreateEventW(NULL, FALSE, FALSE, NULL);

    /* Ignoring Ctrl-C is inherited, and would pass on to the server that we stop with it. */
    if (!news || !SetConsoleCtrlHandler(NULL, FALSE) ||
        !SetConsoleCtrlHandler(on_console_event, TRUE)) {
        win32_close(news);
        return win32_error(err, "cannot listen for Ctrl-C");
    }
    AcquireSRWLockExclusive(&events.lock);
    events.news = news;
    ReleaseSRWLockExclusive(&events.lock);
    return true;
}

unsigned os_events_poll(void)
{
    AcquireSRWLockShared(&events.lock);
    unsigned requests = events.requests;
    ReleaseSRWLockShared(&events.lock);
    return requests;
}

enum os_signal os_events_stop_signal(void)
{
    return OS_SIGNAL_INTERRUPT; /* whatever we got, Ctrl-C is what the server will get */
}

void os_events_outlast_terminal(void)
{
    /* Windows ends a program whose console is closed, whatever it does. */
}

void os_events_forward_to(struct os_process *child)
{
    (void)child; /* Windows has no such signals, and no zombies */
}

int os_events_descriptor(void)
{
    return -1;
}

void os_events_set_waker(void (*wake)(void *context), void *context)
{
    AcquireSRWLockExclusive(&events.lock);
    events.wake = wake;
    events.context = context;
    ReleaseSRWLockExclusive(&events.lock);
}

void os_events_wake(void)
{
    AcquireSRWLockShared(&events.lock);
    if (events.news)
        SetEvent(events.news);
    if (events.wake)
        events.wake(events.context);
    ReleaseSRWLockShared(&events.lock);
}

void stop_request_wait(HANDLE other, int64_t deadline)
{
    HANDLE handles[2];
    DWORD count = 0;

    if (events.news)
        handles[count++] = events.news;
    if (other)
        handles[count++] = other;
    if (count > 0)
        WaitForMultipleObjects(count, handles, FALSE, win32_time_left(deadline));
    else
        Sleep(win32_time_left(deadline));
}

void os_events_wait(int64_t deadline)
{
    stop_request_wait(NULL, deadline);
}
