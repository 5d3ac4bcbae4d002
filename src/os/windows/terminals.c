#include "os/terminals.h"

void os_terminals_tell(const char *line, struct buffer *told)
{
    (void)line; /* Windows ends every session before it stops a service for a shutdown */
    (void)told;
}
