/* The command line of one of the site's steps. No shell reads it. */
#ifndef BOWOUT_SERVER_SITE_COMMAND_H
#define BOWOUT_SERVER_SITE_COMMAND_H

#include "discover/values.h"

#define SITE_WORDS_MAX 128

struct site_command {
    struct values words;
    char *argv[SITE_WORDS_MAX + 1];
};

/* Splits it at white space outside quotes. `option` is for the error. The caller frees the command,
 * after a failure too. */
bool site_command_parse(const char *line, const char *option, struct site_command *command,
                        struct error *err);
void site_command_free(struct site_command *command);

#endif
