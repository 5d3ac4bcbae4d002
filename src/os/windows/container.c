/* Windows containers are not looked into. */
#include "os/container.h"

bool os_container_of(long pid, struct os_container *container)
{
    (void)pid;
    *container = (struct os_container){0};
    return false;
}

bool os_container_is_launcher(long pid)
{
    (void)pid;
    return false;
}

bool os_container_is_launched_by(const struct os_container *container, long pid)
{
    (void)container;
    (void)pid;
    return false;
}

bool os_container_find_launcher(const struct os_container *container,
                                bool (*accept)(void *context, long pid), void *context)
{
    (void)container;
    (void)accept;
    (void)context;
    return false;
}
