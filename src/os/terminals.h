/* The terminals of those who are logged in. */
#ifndef BOWOUT_OS_TERMINALS_H
#define BOWOUT_OS_TERMINALS_H

#include "util/buffer.h"

/* Shows one line, made printable, on each terminal that is not yet in `told`, and adds it there. A
 * terminal that is stalled, or that we may not write to, misses the line. */
void os_terminals_tell(const char *line, struct buffer *told);

#endif
