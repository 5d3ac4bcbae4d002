/* The one way in for a stop that the init system asks for: by a hook, a signal to the wrapper or
 * the sidecar, or a control to a Windows service. */
#ifndef BOWOUT_RUN_STOP_EVENT_H
#define BOWOUT_RUN_STOP_EVENT_H

#include "run/run.h"

struct stop_event {
    enum os_stop_reason reason;
    const enum os_signal *received; /* the signal that a wrapper got; else NULL */
    bool no_signal; /* a sidecar's: the manager signals the server once we have exited */
};

/* Does all that can be done, whatever the server's trouble, and within its manager's limit. */
void stop_event_run(struct server *server, const struct stop_event *event, struct outcome *outcome);

/* How long one may take with these settings: wait + timeout + kill-after. */
int64_t stop_event_budget_ms(const struct settings *settings);

/* Shrinks one to fit a service manager's limit: `wait` first. 0 means no limit. */
void stop_event_fit(struct request *request, int64_t limit_ms);

#endif
