/* Windows containers are not looked into, and no control plane runs on Windows. */
#include "discover/container.h"
#include "discover/kubelet.h"

bool container_of_process(long pid, struct container *container)
{
    (void)pid;
    *container = (struct container){0};
    return false;
}

bool container_is_launcher(long pid)
{
    (void)pid;
    return false;
}

bool container_is_launched_by(const struct container *container, long pid)
{
    (void)container;
    (void)pid;
    return false;
}

bool container_find_launcher(const struct container *container,
                             bool (*accept)(void *context, long pid), void *context)
{
    (void)container;
    (void)accept;
    (void)context;
    return false;
}

bool container_is_another_pod(long pid)
{
    (void)pid;
    return false;
}

long kubelet_delayer(void)
{
    return 0;
}

enum init_stop_reason kubelet_delayed(void)
{
    return INIT_STOP_NONE;
}

bool kubelet_read_delay(struct kubelet_delay *delay)
{
    *delay = (struct kubelet_delay){0};
    return false;
}

bool kubelet_has_run(const char *deployment)
{
    (void)deployment;
    return false;
}

void kubelet_take_call(void)
{
}

void kubelet_answer_call(void)
{
}
