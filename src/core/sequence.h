/* The sequence, as a step function: an event goes in and the next action comes out. It does no I/O
 * and reads no clock, so the agent and the simulator drive the very same code.
 *
 *     sequence_start(&seq, &request, capabilities, &narrator, now);
 *     while (seq.action.type != ACTION_FINISH)
 *         sequence_step(&seq, perform(&seq.action));
 *     use(&seq.outcome);
 */
#ifndef BOWOUT_CORE_SEQUENCE_H
#define BOWOUT_CORE_SEQUENCE_H

#include "core/step_borrow.h"
#include "core/step_evict.h"
#include "core/step_freeze.h"
#include "core/step_hold.h"
#include "core/step_identify.h"
#include "core/step_leave.h"
#include "core/step_move.h"
#include "core/step_preflight.h"
#include "core/step_proof.h"
#include "core/step_queue.h"
#include "core/step_renew.h"
#include "core/step_resume.h"
#include "core/step_rota.h"
#include "core/step_site.h"
#include "core/step_stop.h"
#include "core/step_survey.h"
#include "core/step_transfer.h"
#include "core/step_trial.h"
#include "core/step_undo.h"
#include "core/step_unlock.h"
#include "core/turn.h"
#include "util/log.h"

/* Is told each decision and its reason. `say` may be NULL. */
struct narrator {
    void (*say)(void *context, enum log_level level, const char *line);
    void *context;
};

/* Callers may read what every step shares, and `slot.seen` and `stop.removed`. */
struct sequence {
    /* What every step shares. */
    struct action action;
    struct outcome outcome;

    struct request request;                  /* as it was given */
    const struct capabilities *capabilities; /* NULL: a process with no cluster */
    struct narrator narrator;
    int state;

    int64_t began;
    int64_t now;
    int64_t wait_end;  /* of the queue, or of a resume; a hold moves it on */
    int64_t phase_end; /* no call on the cluster goes past this */
    int64_t hard_end;  /* nor, in a stop event, past this, which keeps it within its budget */
    unsigned interrupts;

    struct identity self;
    struct process_report process;
    struct error silence; /* why the local server did not say who it is */
    struct cluster_view view;
    struct restarted_members restarted;
    uint64_t barrier; /* the last, which a probe is held against */

    /* Each of the rest belongs to one file, and the others go through that file's header. It
     * starts zeroed. */
    struct turn slot;
    struct identify_step identify;
    struct preflight_step preflight;
    struct survey_step survey;
    struct queue_step queue;
    struct hold_step hold;
    struct borrow_step borrow;
    struct rota_step rota;
    struct trial_step trial;
    struct proof_step proof;
    struct site_step site;
    struct transfer_step transfer;
    struct renew_step renew;
    struct leave_step leave;
    struct stop_step stop;
    struct undo_step undo;
    struct resume_step resume;
    struct unlock_step unlock;
    struct evict_step evict;
    struct freeze_step freeze;
    struct move_step move;
};

void sequence_start(struct sequence *seq, const struct request *request,
                    const struct capabilities *capabilities, const struct narrator *narrator,
                    int64_t now);

/* Takes the result of seq->action and sets the next. */
void sequence_step(struct sequence *seq, const struct event *event);

/* Has the action begin now, for which it has as much time as it had. */
void sequence_end_pause(struct sequence *seq, int64_t now);

/* For traces. */
const char *sequence_state_name(const struct sequence *seq);

#endif
