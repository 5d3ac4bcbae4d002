/* What the files of the sequence share. Each state stands for one action in progress, and has one
 * function that takes its result and must end by choosing the next state or finishing. */
#ifndef BOWOUT_CORE_STEPS_H
#define BOWOUT_CORE_STEPS_H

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
    STATE_HOLDER_BARRIER,
    STATE_HOLDER_PROBE,
    STATE_TAKE,
    STATE_BARRIER,
    STATE_PROBE,
    STATE_MAINTENANCE,
    STATE_LEADER,
    STATE_TRANSFER,
    STATE_TRANSFER_CANCEL,
    STATE_RENEW,
    STATE_RENEW_READ,
    STATE_LEAVE,
    STATE_REMOVE,
    STATE_FREE,
    STATE_FREE_READ,
    STATE_AWAIT_OWN_EXIT,
    STATE_SIGNAL,
    STATE_AWAIT_EXIT,
    STATE_KILL,
    STATE_AWAIT_KILL,
    STATE_UNDO_MAINTENANCE,
    STATE_UNDO_READ,
    STATE_UNDO_RESTORE,
    STATE_UNDO_DELETE,
    STATE_RESUME_READ,
    STATE_RESUME_BARRIER,
    STATE_RESUME_PROBE,
    STATE_RESUME_PROMOTE,
    STATE_RESUME_MAINTENANCE,
    STATE_RESUME_DOWNGRADE,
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
    STATE_FINISHED,
};

typedef void step_handler(struct sequence *seq, const struct event *event);

/* sequence.c */

/* Enters a state, now or after a pause, with the usual deadline for its action. */
void step_go(struct sequence *seq, enum state state);
void step_go_after(struct sequence *seq, enum state state, int64_t pause_ms);
void step_probe(struct sequence *seq, enum state state, const char *member,
                bool (*settled)(const struct cluster_view *, const struct probe_goal *));
/* Writes `record` over the slot as last seen, with a new nonce. */
void step_write(struct sequence *seq, enum state state, const struct slot_record *record);
/* Takes note that the last write arrived. */
void step_wrote(struct sequence *seq, uint64_t revision);
void step_delete(struct sequence *seq, enum state state);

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
size_t step_voters_needed(const struct sequence *seq); /* for it to stop as a member */
bool step_stops_process(const struct sequence *seq);
/* A stop event, or --force. `leave` is never forced: it has nothing to go on to. */
bool step_fails_open(const struct sequence *seq);
bool step_is_our_nonce(const struct sequence *seq, const char *nonce);

/* The three ways to end. The last two first put back what was changed. */
void step_done(struct sequence *seq, const char *code, const char *format, ...) PRINTF_LIKE(3, 4);
void step_refuse(struct sequence *seq, const char *code, const char *why, const char *fix);
void step_fail(struct sequence *seq, const struct error *error);
/* The cluster did not serve us: a refusal if that means no quorum, else a failure. */
void step_give_up(struct sequence *seq, const struct error *error);

/* step_identify.c */
step_handler identify_on_answer, identify_on_hung_view, identify_on_hung_barrier,
    identify_on_hung_probe;

/* step_survey.c */
step_handler survey_on_view, survey_on_snapshot;
/* Is the view one that must be refused? Then the sequence has been ended. */
bool survey_refuses_view(struct sequence *seq);

/* step_queue.c */
step_handler queue_on_read, queue_on_holder_barrier, queue_on_holder_probe, queue_on_take;

/* step_proof.c */
void proof_begin(struct sequence *seq);
step_handler proof_on_barrier, proof_on_probe;

/* step_handoff.c */
void handoff_begin(struct sequence *seq);
step_handler handoff_on_maintenance, handoff_on_leader, handoff_on_transfer, handoff_on_cancel;

/* step_renew.c */
void renew_begin(struct sequence *seq);
step_handler renew_on_write, renew_on_read;

/* step_leave.c */
/* Applies the conditions for a leave. False if that ended the sequence; otherwise seq->leaving
 * says whether it is still on. */
bool leave_check(struct sequence *seq);
bool leave_is_below_floor(const struct sequence *seq);
void leave_begin(struct sequence *seq);
void leave_call(struct sequence *seq);
/* Carries on for a member that was out of the cluster before we came. */
void leave_found_done(struct sequence *seq);
step_handler leave_on_result, leave_on_free, leave_on_free_read;

/* step_stop.c */
/* Ends a drain or, for a stop, goes on to the signal. */
void stop_begin(struct sequence *seq);
/* Carries on once the member is out of the cluster, or has failed to get out. */
void stop_after_leave(struct sequence *seq);
step_handler stop_on_own_exit, stop_on_signal, stop_on_exit, stop_on_kill, stop_on_killed;

/* step_undo.c */
void undo_begin(struct sequence *seq);
step_handler undo_on_maintenance, undo_on_read, undo_on_write;

/* step_resume.c */
void resume_begin(struct sequence *seq);
step_handler resume_on_read, resume_on_barrier, resume_on_probe, resume_on_promote,
    resume_on_maintenance, resume_on_write;

/* step_evict.c */
/* Whom it is asked to evict, for a message. */
const char *evict_subject(const struct sequence *seq);
step_handler evict_on_view, evict_on_barrier, evict_on_probe, evict_on_read, evict_on_remove,
    evict_on_free, evict_on_free_read;
/* step_unlock.c */
step_handler unlock_on_read, unlock_on_delete;

#endif
