#include "backend/backend.h"

#include "util/version.h"

static const struct backend_ops *const BACKENDS[] = {&BACKEND_ETCD, &BACKEND_CONSUL,
                                                     &BACKEND_NOMAD};

const struct backend_ops *backend_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(BACKENDS); i++)
        if (text_equal_nocase(BACKENDS[i]->name, name))
            return BACKENDS[i];
    return NULL;
}

bool backend_accepts(const struct backend_ops *ops, const char *version, struct error *err)
{
    return !ops->oldest_release || !version_is_before(version, ops->oldest_release) ||
           error_set(err, ERR_UNSUPPORTED, "%s %s is too old: bowout needs %s or later, for %s",
                     ops->capabilities.product, version, ops->oldest_release, ops->older_ones_lack);
}
