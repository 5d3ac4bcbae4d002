/* Keeps what other accounts put into a unit's environment away from root's hooks. */
#ifndef BOWOUT_INIT_SYSTEMD_ENVIRONMENT_H
#define BOWOUT_INIT_SYSTEMD_ENVIRONMENT_H

#include "util/buffer.h"

/* Sets `out` to what struct init_unit calls the service's exposure. */
void environment_exposure(const char *service, char *out, size_t size);

/* Finds the first EnvironmentFile= of a service that others than root can change. */
bool environment_open_file(const char *service, char *path, size_t size);

#endif
