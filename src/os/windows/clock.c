#include "os/system.h"
#include "os/windows/win32.h"

int64_t os_clock_ms(void)
{
    LARGE_INTEGER ticks;
    LARGE_INTEGER rate;

    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * 1000 +
           ticks.QuadPart % rate.QuadPart * 1000 / rate.QuadPart;
}
