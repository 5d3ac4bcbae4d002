#include "core/pace.h"

#include "core/rules.h"
#include "util/duration.h"

/* So many watch beside those who could go at once. */
#define SPARE_WATCHERS 3
/* No turn is over sooner than the first of these. Where one has lasted a minute, the next is taken
 * to last at least the second. */
#define QUICKEST_TURN_MS 50
#define SLOW_TURN_MS SECONDS(1)
#define SLOW_AFTER_MS MINUTES(1)
#define FAR_PAUSE_MOST_MS MINUTES(1)
#define BACKOFF_LEAST_MS 50
#define DOUBLINGS_MAX 10
/* Longer than a leader leaves a free slot to its followers, since a host may need both. */
#define PATIENCE_LEAST_MS SECONDS(2)
#define PATIENCE_EACH_MS 250

static int64_t places_from_front(const struct group_standing *standing)
{
    return (int64_t)standing->ahead - (int64_t)standing->limit - SPARE_WATCHERS + 1;
}

bool pace_is_far(const struct sequence *seq)
{
    return seq->request->in_group && RULE(ONLY_THE_FRONT_WATCHES) &&
           (!seq->queue.in_line || places_from_front(&seq->slot.seen.group) > 0);
}

int64_t pace_far_pause_ms(const struct sequence *seq)
{
    bool is_slow = seq->now - seq->queue.watched_since >= SLOW_AFTER_MS;
    int64_t turns = RULE(ONLY_THE_FRONT_WATCHES) ? places_from_front(&seq->slot.seen.group) : 0;
    return duration_min(turns * (is_slow ? SLOW_TURN_MS : QUICKEST_TURN_MS), FAR_PAUSE_MOST_MS);
}

/* The run's id is random, so its hash stands in for a die. */
int64_t pace_backoff_ms(const struct sequence *seq, int64_t most_ms)
{
    unsigned losses = seq->queue.lost_races;
    uint64_t hash = 14695981039346656037U + losses + ((uint64_t)seq->slot.writes << 8);
    for (const char *at = seq->request->run_id; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 1099511628211U;
    int64_t window = (int64_t)BACKOFF_LEAST_MS << duration_min(losses, DOUBLINGS_MAX);
    return 1 + (int64_t)((hash >> 16) % (uint64_t)duration_min(window, most_ms));
}

int64_t pace_patience_ms(const struct group_standing *standing)
{
    int64_t passed = (int64_t)(standing->ahead + standing->taken) - (int64_t)standing->limit;
    return passed < 0
               ? 0
               : PATIENCE_LEAST_MS + duration_min(passed * PATIENCE_EACH_MS, FAR_PAUSE_MOST_MS);
}
