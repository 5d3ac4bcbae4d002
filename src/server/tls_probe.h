/* What listens at an address? Asked in plain HTTP, and with no credentials. */
#ifndef BOWOUT_SERVER_TLS_PROBE_H
#define BOWOUT_SERVER_TLS_PROBE_H

#include "net/http.h"

enum tls_probe {
    TLS_PROBE_REFUSED, /* nothing does */
    TLS_PROBE_PLAIN,   /* something answers without TLS */
    TLS_PROBE_OTHER,   /* something speaks TLS or another protocol, or there is no telling */
};

enum tls_probe tls_probe(struct net *net, const struct endpoint *endpoint, int64_t deadline);

/* The same address with the other scheme. False for a unix socket. */
bool tls_probe_other_scheme(const struct endpoint *endpoint, struct endpoint *turned);

#endif
