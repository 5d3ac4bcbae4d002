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
