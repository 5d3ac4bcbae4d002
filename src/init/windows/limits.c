#include "init/limits.h"

void init_limits_read(struct init_limits *limits)
{
    *limits = (struct init_limits){.is_windows = true};
}
