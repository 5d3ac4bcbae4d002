/* For how long something has been seen to be so, without a break. Zeroed, it is not so. */
#ifndef BOWOUT_CORE_TIMER_H
#define BOWOUT_CORE_TIMER_H

#include <stdbool.h>
#include <stdint.h>

struct timer {
    bool on;
    int64_t since;
    int64_t length_ms; /* up to the last time that it was seen, which may be long ago */
};

/* It is seen to be so, or not to be, at `now`. */
static inline void timer_note(struct timer *timer, bool is_so, int64_t now)
{
    int64_t since = timer->on ? timer->since : now;
    *timer = is_so ? (struct timer){true, since, now - since} : (struct timer){0};
}

#endif
