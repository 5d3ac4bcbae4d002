/* What a request to the API asks for. No I/O: bytes in, a decision out. */
#ifndef BOWOUT_DAEMON_API_ROUTE_H
#define BOWOUT_DAEMON_API_ROUTE_H

#include "daemon/daemon_board.h"
#include "os/socket.h"

#define API_BODY_MAX 4096

enum route {
    ROUTE_HEALTH,
    ROUTE_READY,
    ROUTE_STATUS,
    ROUTE_METRICS,
    ROUTE_DRAIN,
    ROUTE_RESUME,
    ROUTE_PRE_REBOOT,
    ROUTE_STEADY_STATE,
};

struct api_policy {
    bool trusted; /* a unix socket: whoever could connect may act */
    bool fleetlock;
    const char *token; /* NULL or "" if there is none, and then nobody may act over TCP */
};

/* A header that is absent is NULL. */
struct api_request {
    const char *method;
    const char *path;
    bool has_query;
    const char *authorization;
    const char *fleetlock_header;
    const char *body;
    size_t body_size; /* over API_BODY_MAX it is refused, and `body` is not read */
};

struct api_refusal {
    unsigned status;
    bool fleetlock;    /* it is to be worded as that protocol asks */
    const char *code;  /* static */
    const char *allow; /* for a 405, the methods; static */
    char why[ERROR_TEXT_MAX];
};

/* Checks the path, the method, the caller's right and the body, in that order. True, with `route`
 * and `job`, if the request is to be served; false with `refusal`. */
bool route_request(const struct api_policy *policy, const struct api_request *request,
                   enum route *route, struct job *job, struct api_refusal *refusal);

/* address.c: the value of --listen. */

/* Reads "IP:PORT", "[IPV6]:PORT", "localhost:PORT", ":PORT" (every IPv4 address), "unix:PATH" or an
 * absolute path. Anything else is ERR_USAGE. */
bool api_address_parse(const char *text, struct os_address *address, struct error *err);

/* Can only this machine connect to it? */
bool api_address_is_local(const struct os_address *address);

/* reply.c: what the API answers. No I/O. */

/* Each function below starts one. The caller frees `body`, and sends nothing if that has failed. */
struct api_reply {
    unsigned status;
    const char *content_type;
    const char *allow; /* NULL, or that header */
    struct buffer body;
};

void api_reply_refusal(struct api_reply *reply, const struct api_refusal *refusal);
void api_reply_health(struct api_reply *reply);

/* For ROUTE_READY, ROUTE_STATUS and ROUTE_METRICS. `age_ms` is that of the report's sighting. */
void api_reply_report(struct api_reply *reply, enum route route, const struct daemon_report *report,
                      int64_t age_ms);

void api_reply_outcome(struct api_reply *reply, const struct job *job,
                       const struct outcome *outcome);

#endif
