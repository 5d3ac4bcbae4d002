#include "server/ask.h"

#include <string.h>

#include "os/system.h"
#include "util/duration.h"

/* Windows takes about two seconds to report a refusal. */
#define TLS_PROBE_MS SECONDS(3)

bool tls_probe_other_scheme(const struct endpoint *endpoint, struct endpoint *turned)
{
    char url[ENDPOINT_URL_MAX + 1];
    struct error ignored;
    return endpoint->port &&
           text_format(url, sizeof url, "%s%s", endpoint->tls ? "http" : "https",
                       strchr(endpoint->url, ':')) &&
           endpoint_parse(url, turned, &ignored);
}

enum tls_probe tls_probe(struct net *net, const struct endpoint *endpoint, int64_t deadline)
{
    struct endpoint plain = *endpoint;
    struct error error;
    if (endpoint->tls)
        (void)tls_probe_other_scheme(endpoint, &plain);
    struct http_request request = {.endpoint = &plain,
                                   .path = "/",
                                   .deadline =
                                       duration_min(deadline, os_clock_ms() + TLS_PROBE_MS)};
    struct http_call *call = http_fetch(net, &request, &error);
    enum tls_probe result = call                     ? TLS_PROBE_PLAIN
                            : error.kind == ERR_DOWN ? TLS_PROBE_REFUSED
                                                     : TLS_PROBE_OTHER;
    http_free(call);
    return result;
}
