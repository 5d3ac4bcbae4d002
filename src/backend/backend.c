#include "backend/backend.h"

#include "os/system.h"
#include "util/duration.h"
#include "util/version.h"

bool backend_accepts(const struct backend_ops *ops, const char *version, struct error *err)
{
    return !ops->oldest_release || !version_is_before(version, ops->oldest_release) ||
           error_set(err, ERR_UNSUPPORTED, "%s %s is too old: bowout needs %s or later, for %s",
                     ops->capabilities.product, version, ops->oldest_release, ops->older_ones_lack);
}

int64_t backend_one_call(const struct backend *backend, int64_t deadline)
{
    return duration_min(deadline, os_clock_ms() + backend->capabilities.call_ms);
}

#define RAFT_TIMEOUT_MOST_MS SECONDS(50) /* no server accepts a longer one */

struct capabilities capabilities_for(const struct capabilities *usual, int64_t raft_timeout_ms)
{
    struct capabilities paced = *usual;
    paced.raft_timeout_ms = duration_min(raft_timeout_ms, RAFT_TIMEOUT_MOST_MS);
    int64_t extra_ms = paced.raft_timeout_ms - usual->raft_timeout_ms;
    if (extra_ms <= 0 || usual->raft_timeout_ms == 0)
        return *usual;
    paced.pace_percent = 100 * paced.raft_timeout_ms / usual->raft_timeout_ms;
    paced.call_ms += 2 * extra_ms;
    paced.probe_ms += 2 * extra_ms;
    paced.transfer_ms = capabilities_pace(&paced, usual->transfer_ms);
    paced.election_ms = capabilities_pace(&paced, usual->election_ms);
    return paced;
}

int64_t capabilities_pace(const struct capabilities *capabilities, int64_t usual_ms)
{
    return usual_ms * duration_max(capabilities->pace_percent, 100) / 100;
}
