/* No control plane runs on Windows. */
#include "os/kubelet.h"

long os_kubelet_delayer(void)
{
    return 0;
}

enum os_stop_reason os_kubelet_delayed(void)
{
    return OS_STOP_NONE;
}

void os_kubelet_take_call(void)
{
}

void os_kubelet_answer_call(void)
{
}
