/* The value of --listen. */
#ifndef BOWOUT_DAEMON_API_ADDRESS_H
#define BOWOUT_DAEMON_API_ADDRESS_H

#include "os/socket.h"

/* Reads "IP:PORT", "[IPV6]:PORT", "localhost:PORT", ":PORT" (every IPv4 address), "unix:PATH" or an
 * absolute path. Anything else is ERR_USAGE. */
bool api_address_parse(const char *text, struct os_address *address, struct error *err);

/* Can only this machine connect to it? */
bool api_address_is_local(const struct os_address *address);

#endif
