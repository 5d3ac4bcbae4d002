/* What listens at an address? Asked in plain HTTP, and with no credentials. */
#ifndef BOWOUT_SERVER_KNOCK_H
#define BOWOUT_SERVER_KNOCK_H

#include "net/http.h"

enum knock {
    KNOCK_REFUSED, /* nothing does */
    KNOCK_PLAIN,   /* something answers without TLS */
    KNOCK_OTHER,   /* something speaks TLS or another protocol, or there is no telling */
};

enum knock knock(struct net *net, const struct endpoint *endpoint, int64_t deadline);

/* The same address with the other scheme. False for a unix socket. */
bool knock_turn(const struct endpoint *endpoint, struct endpoint *turned);

#endif
