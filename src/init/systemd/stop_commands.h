/* What becomes of a unit's own ExecStop= lines once bowout is installed in it. */
#ifndef BOWOUT_INIT_SYSTEMD_STOP_COMMANDS_H
#define BOWOUT_INIT_SYSTEMD_STOP_COMMANDS_H

#include "util/buffer.h"

/* `lines` has one command a line. Appends "ExecStop=COMMAND\n" to `kept` for each that is to run
 * still, and a sentence on each to `notes`. One that only sends a signal is kept if `may_signal`.
 * Returns how many were dropped. */
size_t stop_commands_sort(const char *lines, bool may_signal, struct buffer *kept,
                          struct buffer *notes);

#endif
