#include "run/run.h"

#include "os/system.h"
#include "util/duration.h"

#define ASK_EVERY_MS SECONDS(2)

/* A cancelled job does not bring a unit back: the manager goes on stopping it once we return. */
static bool is_news(const struct stop_watch *watch, enum init_stop_reason reason)
{
    return reason != watch->reason &&
           (reason == INIT_STOP_STOP || reason == INIT_STOP_REBOOT || reason == INIT_STOP_POWEROFF);
}

void stop_watch_look(struct stop_watch *watch, struct sequence *seq)
{
    if (!seq->action.between_attempts || os_clock_ms() < watch->ask_at)
        return;
    enum init_stop_reason reason = init_read_stop_reason(watch->unit);
    watch->ask_at = os_clock_ms() + ASK_EVERY_MS;
    if (!is_news(watch, reason))
        return;
    watch->reason = reason;
    watch->dropped = true;
    sequence_drop(seq);
}
