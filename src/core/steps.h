/* What the steps of the sequence share. Each state stands for one action in progress, and has one
 * function that takes its result.
 *
 * A step is a pair step_NAME.[ch]. The header declares its part of `struct sequence`, its handlers,
 * and the functions through which other steps enter it or ask it. A new step also needs its states
 * here, and their rows in sequence.c. */
#ifndef BOWOUT_CORE_STEPS_H
#define BOWOUT_CORE_STEPS_H

#include "core/judge.h"
#include "core/rules.h"
#include "core/sequence.h"
#include "util/duration.h"

#define RETRY_MS 200

enum state {
    STATE_IDENTIFY,
    STATE_HUNG_VIEW,
    STATE_HUNG_BARRIER,
    STATE_HUNG_PROBE,
    STATE_VIEW,
    STATE_SNAPSHOT,
    STATE_QUEUE_READ,
    STATE_OWNER_BARRIER,
    STATE_OWNER_PROBE,
    STATE_TRIAL_BARRIER,
    STATE_TRIAL_PROBE,
    STATE_RETURN,
    STATE_TAKE,
    STATE_BARRIER,
    STATE_PROBE,
    STATE_BEFORE_STOP,
    STATE_GRACE,
    STATE_MAINTENANCE,
    STATE_STEP_DOWN_READ,
    STATE_LEADER,
    STATE_TRANSFER,
    STATE_TRANSFER_CANCEL,
    STATE_TAKE_BACK,
    STATE_RENEW,
    STATE_RENEW_READ,
    STATE_LEAVE,
    STATE_WATCH_CLIENT,
    STATE_REMOVE,
    STATE_FREE,
    STATE_FREE_READ,
    STATE_AWAIT_OWN_EXIT,
    STATE_SIGNAL,
    STATE_AWAIT_EXIT,
    STATE_KILL,
    STATE_AWAIT_KILL,
    STATE_UNDO_MAINTENANCE,
    STATE_UNDO_SITE,
    STATE_UNDO_READ,
    STATE_UNDO_RESTORE,
    STATE_UNDO_DELETE,
    STATE_RESUME_READ,
    STATE_RESUME_BARRIER,
    STATE_RESUME_PROBE,
    STATE_RESUME_PROMOTE,
    STATE_RESUME_MAINTENANCE,
    STATE_AFTER_START,
    STATE_RESUME_REWRITE,
    STATE_RESUME_FREE,
    STATE_UNLOCK_READ,
    STATE_UNLOCK_DELETE,
    STATE_EVICT_VIEW,
    STATE_EVICT_BARRIER,
    STATE_EVICT_PROBE,
    STATE_EVICT_READ,
    STATE_EVICT_REMOVE,
    STATE_EVICT_FREE,
    STATE_EVICT_FREE_READ,
    STATE_FREEZE_VIEW,
    STATE_FREEZE_READ,
    STATE_FREEZE_WRITE,
    STATE_MOVE_READ,
    STATE_MOVE_TRANSFER,
    STATE_FINISHED,
};

/* Enters a state, now or after a pause, with the usual deadline for its action. */
void step_go(struct sequence *seq, enum state state);
void step_go_after(struct sequence *seq, enum state state, int64_t pause_ms);
void step_probe(struct sequence *seq, enum state state, const char *member,
                bool (*settled)(const struct cluster_view *, const struct probe_goal *));
/* Writes `record` over the slot as last seen, with a new nonce. */
void step_write(struct sequence *seq, enum state state, const struct slot_record *record);
/* Frees the slot as last seen or, if it was borrowed, gives it back to its lender. */
void step_release(struct sequence *seq, enum state state);
void step_transfer(struct sequence *seq, enum state state, const char *to, bool leads);
/* For a command that takes no turn: enters the state again if the error may pass, and has not
 * outlasted an election. */
bool step_outwaits(struct sequence *seq, struct timer *trouble, enum state state,
                   const struct error *error);
/* Moves the end of a stop event's wait, and with it that of its budget. */
void step_extend_wait(struct sequence *seq, int64_t until);
/* Forgets the slot and all that rested on it. The caller chooses the next state. */
void step_start_over(struct sequence *seq);

/* Sets the live line. It stays until it is set again, or cleared by step_not_waiting(). */
void step_waiting(struct sequence *seq, int64_t until, const char *format, ...) PRINTF_LIKE(3, 4);
void step_not_waiting(struct sequence *seq);
void step_say(const struct sequence *seq, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Notes the steps as skipped, and warns. */
void step_skip(struct sequence *seq, unsigned steps, const char *format, ...) PRINTF_LIKE(3, 4);

void step_take_view(struct sequence *seq, const struct cluster_view *view);
void step_take_leader(struct sequence *seq, const char *id);
const char *step_name(const struct sequence *seq);
bool step_failed(const struct event *event);
/* For ACTION_SLOT_READ: a stale copy is a failure too. Fills `error` with the cause. */
bool step_read_failed(const struct event *event, struct error *error);
bool step_leads(const struct sequence *seq);
struct successor_wishes step_wishes(const struct sequence *seq, const char *leader);
size_t step_voters_needed(const struct sequence *seq); /* for it to stop as a member */
bool step_stops_process(const struct sequence *seq);
/* A stop event, or --force. `leave` is never forced: it has nothing to go on to. */
bool step_fails_open(const struct sequence *seq);

/* The three ways to end. The last two first put back what was changed. */
void step_done(struct sequence *seq, const char *code, const char *format, ...) PRINTF_LIKE(3, 4);
void step_refuse(struct sequence *seq, const char *code, const char *why, const char *fix);
void step_fail(struct sequence *seq, const struct error *error);
/* A refusal because of the slot as last seen. */
void step_refuse_for_slot(struct sequence *seq);
/* The cluster did not serve us: a refusal if that means no quorum, else a failure. */
void step_give_up(struct sequence *seq, const struct error *error);

#endif
