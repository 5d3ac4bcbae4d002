/* The terminals of those who are logged in. */
#ifndef BOWOUT_OS_TERMINALS_H
#define BOWOUT_OS_TERMINALS_H

/* Shows one line, made printable, on each of them. A terminal that is stalled, or that we may not
 * write to, misses the line. */
void os_terminals_tell(const char *line);

#endif
