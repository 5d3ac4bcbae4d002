/* Carries out --before-stop, --grace and --after-start. */
#ifndef BOWOUT_RUN_SITE_STEPS_H
#define BOWOUT_RUN_SITE_STEPS_H

#include "core/event.h"
#include "server/server.h"

/* Start it with its first four fields. */
struct site_runner {
    struct server *server;
    const struct event *event;
    /* Sleeps until then. False, with ERR_INTERRUPTED, if the run has been told to stop waiting. */
    bool (*sleep)(void *context, int64_t until, struct error *err);
    void *context;

    /* By this run, and not by an earlier one of the same turn. */
    bool ran_before_stop;
    bool withdrew;
};

/* Performs the sequence's action, which is one of the site's. A command that ran and failed, or
 * that was ended at its limit, is ERR_REFUSED. */
bool site_steps_perform(struct site_runner *runner, struct error *err);

/* Fails if one of the commands cannot be split into words. */
bool site_steps_check(const struct settings *settings, struct error *err);

#endif
