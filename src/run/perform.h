/* One run on a real server. It is for run.c, which begins and ends runs, and for perform.c, which
 * carries their actions out. */
#ifndef BOWOUT_RUN_PERFORM_H
#define BOWOUT_RUN_PERFORM_H

#include "run/history_writer.h"
#include "run/progress.h"
#include "run/registration.h"
#include "run/run.h"
#include "run/site_steps.h"
#include "run/slot_watch.h"
#include "server/preflight.h"

struct run {
    struct server *server;
    struct run_watch *watch; /* may be NULL */
    bool called_off;         /* by that */
    struct sequence seq;
    struct request request;
    struct capabilities capabilities;
    struct event latest; /* how the run stands */
    struct result result;
    struct identity identity;
    struct process_report process;
    struct cluster_view view;
    struct slot slot;
    struct progress progress;
    enum permit permit; /* that `bowout proceed` has given */
    struct preflight_cache preflight_cache;
    struct site_runner site;
    struct history_writer history_writer;
    struct registration registration;
    struct slot_watch slot_watch;
    struct restarted_members restarted;
    bool in_doubt; /* the credentials or the server's files may be why a call has failed */
    bool signalled;
};

/* For a run that is zeroed but for its server, its request and its watch. */
void perform_start(struct run *run);

/* Carries actions out until the run has finished, or yields to the host's other runs. */
void perform_until_yield(struct run *run);

#endif
