/* bowout.conf. */
#ifndef BOWOUT_CONFIG_CONFIG_FILE_H
#define BOWOUT_CONFIG_CONFIG_FILE_H

#include "config/options.h"

/* Adds each key with options_add(). ERR_NOT_FOUND if there is no such file; any other failure is
 * ERR_USAGE and names the file and line. Keys that could be read are added even then, so that a
 * stop event can go on with them. */
bool config_file_read(const char *path, struct option_values *values, struct error *err);

/* The same for a file's bytes. `name` is for messages and origins. */
bool config_file_parse(const void *data, size_t size, const char *name,
                       struct option_values *values, struct error *err);

#endif
