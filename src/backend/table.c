/* Every backend that there is. */
#include "backend/backend.h"

static const struct backend_ops *const BACKENDS[] = {&BACKEND_ETCD, &BACKEND_CONSUL, &BACKEND_NOMAD,
                                                     &BACKEND_VAULT};

const struct backend_ops *backend_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(BACKENDS); i++)
        if (text_equal_nocase(BACKENDS[i]->name, name))
            return BACKENDS[i];
    return NULL;
}
