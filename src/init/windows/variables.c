/* No service's variables are read here. */
#include "init/variables.h"

#include "os/system.h"

struct init_variables *init_variables_new(const char *unit)
{
    (void)unit;
    return NULL;
}

void init_variables_free(struct init_variables *variables)
{
    (void)variables;
}

void init_variables_read(struct init_variables *variables)
{
    (void)variables;
}

const char *init_variables_get(const struct init_variables *variables, const char *name,
                               char *origin, size_t size)
{
    (void)variables;
    (void)name;
    text_copy(origin, size, "");
    return NULL;
}

const char *init_variables_get_own(const struct init_variables *variables, const char *name)
{
    (void)variables;
    return os_getenv(name);
}

bool init_variables_drop_own(const char *name)
{
    (void)name;
    return false;
}
