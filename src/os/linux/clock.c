#include "os/system.h"

#include <stdlib.h>
#include <time.h>

int64_t os_clock_ms(void)
{
    struct timespec now = {0};
    if (clock_gettime(CLOCK_BOOTTIME, &now) != 0)
        abort(); /* no deadline would ever come */
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
