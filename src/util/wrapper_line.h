/* The command line of a wrapper: `bowout [OPTION...] run [OPTION...] -- SERVER...`. */
#ifndef BOWOUT_UTIL_WRAPPER_LINE_H
#define BOWOUT_UTIL_WRAPPER_LINE_H

#include "util/buffer.h"

/* Are these its words, each ended by a zero byte? `name` is the program's, without its folder. */
bool wrapper_line_fits(const char *name, const struct buffer *words);

#endif
