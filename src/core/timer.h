/* An unbroken stretch of time for which something has been so. Zeroed, it is not so. */
#ifndef BOWOUT_CORE_TIMER_H
#define BOWOUT_CORE_TIMER_H

#include <stdbool.h>
#include <stdint.h>

struct timer {
    bool on;
    int64_t since;
};

/* It is so at `when`. A timer that is on already keeps its start. */
static inline void timer_start(struct timer *timer, int64_t when)
{
    if (!timer->on)
        *timer = (struct timer){.on = true, .since = when};
}

static inline void timer_stop(struct timer *timer)
{
    timer->on = false;
}

#endif
