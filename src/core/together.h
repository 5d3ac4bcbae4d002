/* The runs of a host's servers that are about to stop together. They take all their slots or none,
 * so no run waits while another owns a slot, and no two hosts can wait for each other.
 *
 * One run works at a time, until it yields: between two attempts, or at a stage of its attempt that
 * it may pass only with the others.
 *
 *     while ((i = together_next(&together, now)) < together.count)
 *         while (!runs[i]->action.yields)
 *             sequence_step(runs[i], perform(&runs[i]->action));
 *
 * No such run sends a signal or leaves its cluster, since neither could be put back. */
#ifndef BOWOUT_CORE_TOGETHER_H
#define BOWOUT_CORE_TOGETHER_H

#include "core/sequence.h"

#define TOGETHER_MAX 8

/* Start it zeroed but for the runs. The masks have a bit for each run. */
struct together {
    size_t count;
    /* In the order that every host keeps. Each has been started with `together` in its request. */
    struct sequence *runs[TOGETHER_MAX];
    /* The caller may set this, and every run then puts back what it has changed. It is cleared
     * again if it comes too late, when a run has finished with its turn. */
    bool called_off;
    unsigned alone; /* for the caller to set: the run's permit is not for the others */
    unsigned begun; /* it need make no attempt while another run is blocked */
    unsigned tried; /* since the last wait */
    bool has_turn;  /* a run is past STAGE_READY */
};

/* Decides which run goes on, and sets its next action. Returns `count` once all have finished. */
size_t together_next(struct together *together, int64_t now);

#endif
