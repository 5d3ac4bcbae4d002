/* Where the log goes: the terminal, a file, and the system's own log where it has one. */
#ifndef BOWOUT_OS_CONSOLE_H
#define BOWOUT_OS_CONSOLE_H

#include "util/error.h"
#include "util/log.h"

enum os_stream {
    OS_STDOUT,
    OS_STDERR,
};

/* Its width if the stream is a terminal that takes ANSI escapes, else 0. */
unsigned os_console_columns(enum os_stream stream);

/* Writes to standard error. A closed or full pipe loses the text: it never holds up a stop. */
void os_console_write(const char *text);

/* What a line on standard error must start with to get that priority in the system's log; "" unless
 * it goes there. */
const char *os_console_level_mark(enum log_level level);

/* For a hook or daemon. If it is a unit's own command and the unit sends its output elsewhere,
 * os_console_record() writes to the journal too. */
void os_console_keep_in_journal(void);

/* Opens the file that os_console_record() appends to. */
bool os_console_open_log(const char *path, struct error *err);

/* Adds a line, with the time, to the log file if one is open. In a Windows service the line also
 * goes to the Event Log. */
void os_console_record(enum log_level level, const char *line);

/* Adds an entry to systemd's journal, where there is one. `fields` is names and values in turn,
 * ended by NULL. */
void os_console_record_fields(const char *message, const char *const *fields);

#endif
