/* A restart or reboot that lacks its turn or its proof keeps the server running past --wait.
 *
 * The hold is a lease. Each time that the cluster shows that it serves and that waiting can help,
 * the wait starts afresh. So every way out of a wait is also one out of a hold, and a bowout that
 * hangs is never owed more time than one budget. */
#ifndef BOWOUT_CORE_STEP_HOLD_H
#define BOWOUT_CORE_STEP_HOLD_H

#include "core/action.h"
#include "core/quorum.h"

enum errand {
    ERRAND_NONE,
    ERRAND_UNDO,
    ERRAND_STEP_DOWN,
};

struct hold_step {
    int64_t changed_hands;      /* when the slot last did */
    char epoch[SLOT_NONCE_MAX]; /* of the last reading; "" before the first */
    size_t voters;              /* the most that the cluster is known to have had */
    bool over;
    bool in_doubt; /* the slot is not asked for again before a trial has passed */
    bool renewed;
    int64_t step_down_at; /* no sooner; NEVER once that is done */
    enum errand errand;   /* other steps are at work for us, and their finish is not the run's */
    int64_t pause_ms;     /* after the errand */
    char why[ERROR_TEXT_MAX];
};

void hold_start(struct sequence *seq);
/* Takes note of the slot as last seen. */
void hold_see_slot(struct sequence *seq);
/* There is to be no more waiting. */
void hold_end(struct sequence *seq);
/* Has the wait been started afresh? */
bool hold_was_renewed(const struct sequence *seq);
/* Is there any hold left? */
bool hold_has_time(const struct sequence *seq);

/* Is it between two looks at the cluster, with nothing taken that would have to be put back? */
bool hold_is_idle(const struct sequence *seq);
/* Finishes such a run, with nothing done. */
void hold_drop(struct sequence *seq);

/* Starts the wait afresh, unless there is no hold left or quorum is lost. */
bool hold_renew(struct sequence *seq);

/* Each of these returns true if the stop event holds, and has then chosen the next state. */

/* While the slot is another's. */
bool hold_for_turn(struct sequence *seq, const char *why);
/* For a step that cannot go on, with or without the slot. Puts back what has been done, and
 * starts over after the pause. `why` completes "waiting for". */
bool hold_for(struct sequence *seq, const char *why, int64_t pause_ms);
/* The same after a proof that said no, unless no proof can ever pass. */
bool hold_for_quorum(struct sequence *seq, const struct verdict *verdict);
/* The same after an error that may pass. */
bool hold_for_answer(struct sequence *seq, const struct error *error);
/* Before the slot is asked for. A member that lacked its proof tries that first, so that it does
 * not keep the slot from whoever is mending the cluster. */
bool hold_tries_first(struct sequence *seq);
/* When the server does not say who it is, as the run starts over. */
bool hold_outwaits(struct sequence *seq, const struct event *event);

/* Is a held leader handing over, which it does without the slot? */
bool hold_is_stepping_down(const struct sequence *seq);
step_handler hold_on_step_down_read;

/* For the sequence, when a step has finished the run. That may have been only an errand. */
void hold_end_errand(struct sequence *seq);

#endif
