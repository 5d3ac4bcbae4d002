/* Spells values as systemd's unit files want them. */
#ifndef BOWOUT_INIT_SYSTEMD_UNIT_TEXT_H
#define BOWOUT_INIT_SYSTEMD_UNIT_TEXT_H

#include "util/buffer.h"

/* One word of a command line, so that systemd hands it over as it is. Variables are expanded in
 * arguments, but not in the program's path. */
void unit_text_word(struct buffer *text, const char *word, bool is_argument);

/* The line KEY=SECONDS, rounded up. `limit_ms` may be NEVER. */
void unit_text_limit(struct buffer *text, const char *key, int64_t limit_ms);

#endif
