#include "os/heap.h"

#include <malloc.h>

void os_heap_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
