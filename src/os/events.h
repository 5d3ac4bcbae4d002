/* Stop events, and what else may wake the one thread that runs the sequence. */
#ifndef BOWOUT_OS_EVENTS_H
#define BOWOUT_OS_EVENTS_H

#include "os/process.h"

/* Takes over the stop signals (SIGTERM, SIGINT, SIGQUIT, and SIGHUP unless it is forwarded; console
 * events on Windows), and ignores SIGPIPE. Call it once, before any thread starts. */
bool os_events_start(struct error *err);

/* Handles what is pending (forwards signals, reaps children) and returns how many stop requests
 * have come since the start. Never blocks. Main thread only. */
unsigned os_events_poll(void);

/* Whether the first stop request was an interrupt (Ctrl-C) or a termination. */
enum os_signal os_events_stop_signal(void);

/* From now on SIGHUP, SIGUSR1, SIGUSR2 and SIGWINCH go to `child` and are no stop requests, and
 * orphans that come to us are reaped. With NULL, those signals are dropped. */
void os_events_forward_to(struct os_process *child);

/* From now on the loss of our terminal (SIGHUP) is no stop request. Children are not affected. */
void os_events_outlast_terminal(void);

/* A descriptor that is readable while os_events_poll() has work, or -1 on a system that calls the
 * waker instead. */
int os_events_descriptor(void);

/* `wake` is then called, from any thread, when os_events_poll() has news: a stop request, or a
 * child's exit. It ends a wait for the network. NULL removes it. */
void os_events_set_waker(void (*wake)(void *context), void *context);

/* Ends the main thread's os_events_wait() or wait for the network. Any thread may call it. */
void os_events_wake(void);

/* Blocks until the deadline (os_clock_ms; NEVER for none), a signal, a child's exit or
 * os_events_wake(), whichever is first. It may return early: callers loop on their condition. */
void os_events_wait(int64_t deadline);

#endif
