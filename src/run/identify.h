/* Carries out ACTION_IDENTIFY: who the server is, and whether the process is that server. */
#ifndef BOWOUT_RUN_IDENTIFY_H
#define BOWOUT_RUN_IDENTIFY_H

#include "core/sequence.h"
#include "server/server.h"

struct identifying {
    struct server *server;
    const struct sequence *seq;
    /* These three are filled in, also after a failure. */
    struct event *event;
    struct identity *identity;
    struct process_report *process;
};

bool identify_perform(const struct identifying *run, struct error *err);

#endif
