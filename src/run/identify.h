/* Carries out ACTION_IDENTIFY: who the server is, and whether the process is that server. */
#ifndef BOWOUT_RUN_IDENTIFY_H
#define BOWOUT_RUN_IDENTIFY_H

#include "core/event.h"
#include "server/server.h"

struct identifying {
    struct server *server;
    const struct event *event;
    /* These three are filled in, also after a failure. */
    struct result *result;
    struct identity *identity;
    struct process_report *process;
};

bool identify_perform(const struct identifying *run, struct error *err);

#endif
