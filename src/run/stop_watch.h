/* The reason for a stop can change while it is held: a restart becomes a stop, a reboot or a
 * power-off, and a reboot is overtaken by a power-off. */
#ifndef BOWOUT_RUN_STOP_WATCH_H
#define BOWOUT_RUN_STOP_WATCH_H

#include "core/sequence.h"
#include "init/init.h"

struct stop_watch {
    const char *unit;             /* as for init_read_stop_reason() */
    enum init_stop_reason reason; /* the latest */
    /* The rest starts zeroed. */
    int64_t ask_at;
    bool dropped; /* the sequence has finished with nothing done, since the reason has changed */
};

/* Between two steps. Asks the manager now and then, and drops a hold whose reason has gone. */
void stop_watch_look(struct stop_watch *watch, struct sequence *seq);

#endif
