#include "server/knock.h"

#include <string.h>

#include "os/system.h"
#include "util/duration.h"

/* Windows takes about two seconds to report a refusal. */
#define KNOCK_MS SECONDS(3)

bool knock_turn(const struct endpoint *endpoint, struct endpoint *turned)
{
    char url[ENDPOINT_URL_MAX + 1];
    struct error ignored;
    return endpoint->port &&
           text_format(url, sizeof url, "%s%s", endpoint->tls ? "http" : "https",
                       strchr(endpoint->url, ':')) &&
           endpoint_parse(url, turned, &ignored);
}

enum knock knock(struct net *net, const struct endpoint *endpoint, int64_t deadline)
{
    struct endpoint plain = *endpoint;
    struct error error;
    if (endpoint->tls)
        (void)knock_turn(endpoint, &plain);
    struct http_request request = {.endpoint = &plain,
                                   .path = "/",
                                   .deadline = duration_min(deadline, os_clock_ms() + KNOCK_MS)};
    struct http_call *call = http_fetch(net, &request, &error);
    enum knock result = call ? KNOCK_PLAIN : error.kind == ERR_DOWN ? KNOCK_REFUSED : KNOCK_OTHER;
    http_free(call);
    return result;
}
