/* The address of a server's API. */
#ifndef BOWOUT_NET_ENDPOINT_H
#define BOWOUT_NET_ENDPOINT_H

#include "util/error.h"

#define ENDPOINT_URL_MAX 320

struct endpoint {
    char url[ENDPOINT_URL_MAX]; /* in one form: "https://[::1]:2379", "unix:/run/api.sock" */
    char host[256];             /* without brackets; for a unix socket, its path */
    unsigned port;              /* 0 for a unix socket */
    bool tls;
};

/* Reads http://, https://, unix:PATH, unix://PATH and unixs: (TLS on a unix socket). Anything else,
 * or a URL with a user, a query or a path, is ERR_USAGE; the message never repeats a password. */
bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *err);

/* Reads URLs that commas separate. ERR_USAGE if there are more than `most`. */
bool endpoint_parse_list(const char *text, struct endpoint *endpoints, size_t most, size_t *count,
                         struct error *err);

/* Is it "localhost", or a loopback address? A name that only begins like one is not. */
bool endpoint_host_is_loopback(const char *host);

#endif
