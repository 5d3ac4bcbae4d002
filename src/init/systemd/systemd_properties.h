/* Single settings that systemd and logind are asked for. The rules of systemd.h hold. */
#ifndef BOWOUT_INIT_SYSTEMD_SYSTEMD_PROPERTIES_H
#define BOWOUT_INIT_SYSTEMD_SYSTEMD_PROPERTIES_H

#include "util/buffer.h"
#include "util/error.h"

/* Appends the items of the service's UnsetEnvironment=, each ended by a zero byte. */
bool systemd_service_unset_environment(const char *name, struct buffer *items, struct error *err);

/* How long logind lets a lock delay a shutdown; NEVER if without end. Fails if it does not run. */
bool systemd_shutdown_delay_limit(int64_t *limit_ms, struct error *err);

#endif
