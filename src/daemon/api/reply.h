/* What the API answers. No I/O. */
#ifndef BOWOUT_DAEMON_API_REPLY_H
#define BOWOUT_DAEMON_API_REPLY_H

#include "daemon/api/route.h"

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
