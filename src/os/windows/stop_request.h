/* The side of os/events.h that the files that know Windows use. */
#ifndef BOWOUT_OS_WINDOWS_STOP_REQUEST_H
#define BOWOUT_OS_WINDOWS_STOP_REQUEST_H

#include "os/events.h"
#include "os/windows/win32.h"

/* Queues a stop request for the main thread. Any thread may call it, at any time. */
void stop_request_add(void);

/* As os_events_wait(), and it also ends when `other` is signalled, unless that is NULL. */
void stop_request_wait(HANDLE other, int64_t deadline);

#endif
