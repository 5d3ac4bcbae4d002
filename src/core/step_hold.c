#include "core/step_hold.h"

#include "core/steps.h"

/* Longer than one look at a cluster that serves, however short --wait is. */
#define LEASE_LEAST_MS SECONDS(5)
#define PAUSE_LEAST_MS 250
/* A change of the slot ends the pause. */
#define TURN_PAUSE_MOST_MS SECONDS(3)
/* Each trial adds an entry to the cluster's log. */
#define TRIAL_PAUSE_MOST_MS SECONDS(5)
/* A transfer that fails may stall the clients for a moment. */
#define STEP_DOWN_PAUSE_LEAST_MS SECONDS(5)

static int64_t wait_due(const struct sequence *seq)
{
    return seq->began + seq->request.wait_ms;
}

static int64_t hold_due(const struct sequence *seq)
{
    const struct request *request = &seq->request;
    int64_t due = duration_max(wait_due(seq), seq->hold.changed_hands) + request->hold_ms;
    if (request->longest_wait_ms > 0)
        due = duration_min(due, seq->began + request->longest_wait_ms);
    return duration_min(due, NEVER);
}

static int64_t pause_up_to(const struct sequence *seq, int64_t most_ms)
{
    int64_t pause = (seq->now - duration_max(seq->began, seq->hold.changed_hands)) / 20;
    return duration_min(duration_max(pause, PAUSE_LEAST_MS), most_ms);
}

void hold_start(struct sequence *seq)
{
    seq->hold.voters = seq->request.expect_voters;
    seq->hold.over = !seq->request.stop_event || seq->request.hold_ms == 0;
    if (text_equal(seq->request.waived, WAIVED_ALWAYS))
        hold_end(seq);
}

void hold_end(struct sequence *seq)
{
    seq->hold.over = true;
    seq->outcome.out_of_time = true;
    seq->wait_end = duration_min(seq->wait_end, seq->now);
}

void hold_see_slot(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    const char *epoch = slot_epoch(seen);
    if (text_equal(seq->request.waived, epoch))
        hold_end(seq);
    if (RULE(HOLD_RUNS_FROM_LAST_TURN) && seq->hold.epoch[0] &&
        !text_equal(seq->hold.epoch, epoch) && !turn_is_our_nonce(seq, epoch) &&
        !turn_is_our_nonce(seq, seq->hold.epoch))
        seq->hold.changed_hands = seq->now;
    text_copy(seq->hold.epoch, sizeof seq->hold.epoch, epoch);
    size_t voters = view_voters(&seq->view);
    if (seen->state == SLOT_OWNED && seen->record.kind != SLOT_LEAVE &&
        seen->record.voters > voters)
        voters = seen->record.voters;
    if (voters > seq->hold.voters)
        seq->hold.voters = voters;
}

bool hold_was_renewed(const struct sequence *seq)
{
    return seq->hold.renewed;
}

bool hold_has_time(const struct sequence *seq)
{
    return !seq->hold.over && seq->hold.errand == ERRAND_NONE && seq->now < hold_due(seq);
}

bool hold_is_idle(const struct sequence *seq)
{
    return seq->hold.renewed && hold_has_time(seq) && !turn_is_held(seq) &&
           seq->action.waiting_for[0] && (seq->state == STATE_VIEW || seq->state == STATE_IDENTIFY);
}

void hold_drop(struct sequence *seq)
{
    step_done(seq, "superseded", "the reason for stopping %s has changed", step_name(seq));
}

static bool renew_after(struct sequence *seq, int64_t pause_ms)
{
    if (!hold_has_time(seq) || quorum_is_lost(&seq->view))
        return false;
    int64_t lease = pause_ms + duration_max(seq->request.wait_ms, LEASE_LEAST_MS);
    step_extend_wait(seq, duration_min(seq->now + lease, hold_due(seq)));
    seq->hold.renewed = true;
    return true;
}

bool hold_renew(struct sequence *seq)
{
    return renew_after(seq, 0);
}

/* Autopilot removes a server that is only rebooting, so too few voters may be enough again. */
static bool has_shrunk(const struct sequence *seq)
{
    return RULE(HOLD_AWAITS_DROPPED_VOTER) && view_voters(&seq->view) < seq->hold.voters;
}

static bool has_voters_to_spare(const struct sequence *seq)
{
    const struct member *self = view_find(&seq->view, seq->self.id);
    return view_voters(&seq->view) - (self && self->voter) >= step_voters_needed(seq);
}

static bool may_yet_pass(const struct sequence *seq, const struct verdict *verdict)
{
    return RULE(HOLD_FOR_PROOF) && (!verdict->hopeless || has_shrunk(seq));
}

/* A leader is often restarted because it is unwell, so it does not lead through a hold. It hands
 * over only once, or members that hold together would pass leadership round. */
static bool steps_down(struct sequence *seq)
{
    if (!seq->action.held || seq->now < seq->hold.step_down_at)
        return false;
    seq->hold.step_down_at = NEVER;
    if (!RULE(HELD_LEADER_STEPS_DOWN) || !step_leads(seq) || transfer_is_needed(seq) ||
        view_voters(&seq->view) == 1)
        return false;
    step_say(seq, LOG_LEVEL_INFO, "%s is held, and need not lead meanwhile", step_name(seq));
    seq->hold.errand = ERRAND_STEP_DOWN;
    seq->request.goal = GOAL_STEP_DOWN;
    seq->request.hold_only = false;
    leave_decide(seq);
    proof_begin(seq);
    return true;
}

bool hold_is_stepping_down(const struct sequence *seq)
{
    return seq->hold.errand == ERRAND_STEP_DOWN;
}

/* The proof may have waited for the owner to come back, which is just when the next member takes
 * the slot and stops. A transfer to that one would stall all writes until it timed out. */
void hold_on_step_down_read(struct sequence *seq, const struct event *event)
{
    if (step_failed(event) || text_equal(slot_epoch(event->slot), seq->hold.epoch)) {
        step_go(seq, STATE_LEADER);
        return;
    }
    seq->hold.step_down_at = seq->now + 1; /* after the next look */
    step_done(seq, "superseded", "the slot has changed hands, so %s leads for now", step_name(seq));
}

static void look_again(struct sequence *seq, enum state state, int64_t pause_ms)
{
    step_waiting(seq, hold_due(seq), "%s", seq->hold.why);
    seq->action.held = seq->now >= wait_due(seq);
    if (!steps_down(seq))
        step_go_after(seq, state, duration_min(pause_ms, seq->wait_end - seq->now));
}

bool hold_for_turn(struct sequence *seq, const char *why)
{
    bool helps = has_voters_to_spare(seq) || has_shrunk(seq) || slot_is_frozen(&seq->slot.seen);
    int64_t pause_ms = pause_up_to(seq, TURN_PAUSE_MOST_MS);
    if (!RULE(HOLD_FOR_TURN) || !helps || !renew_after(seq, pause_ms))
        return false;
    text_format(seq->hold.why, sizeof seq->hold.why, "our turn: %s", why);
    look_again(seq, STATE_VIEW, pause_ms);
    seq->action.awaits_slot = seq->state == STATE_VIEW;
    return true;
}

bool hold_for(struct sequence *seq, const char *why, int64_t pause_ms)
{
    if (!renew_after(seq, pause_ms))
        return false;
    if (!seq->hold.in_doubt || turn_is_held(seq))
        step_say(seq, LOG_LEVEL_INFO, "%s keeps running, and waits for %s", step_name(seq), why);
    text_copy(seq->hold.why, sizeof seq->hold.why, why);
    seq->hold.pause_ms = pause_ms;
    seq->hold.in_doubt = true;
    seq->hold.errand = ERRAND_UNDO;
    if (turn_is_held(seq) || site_has_acted(seq))
        undo_begin(seq);
    else
        step_go(seq, STATE_FINISHED);
    return true;
}

bool hold_for_quorum(struct sequence *seq, const struct verdict *verdict)
{
    char why[ERROR_TEXT_MAX];
    text_format(why, sizeof why, "quorum: %s", verdict->why);
    return may_yet_pass(seq, verdict) && hold_for(seq, why, PAUSE_LEAST_MS);
}

bool hold_for_answer(struct sequence *seq, const struct error *error)
{
    char why[ERROR_TEXT_MAX];
    text_format(why, sizeof why, "the cluster to answer (%s)", error->text);
    return turn_is_held(seq) && (error_is_transient(error->kind) || error->kind == ERR_CONFLICT) &&
           hold_for(seq, why, PAUSE_LEAST_MS);
}

static void after_trial(struct sequence *seq, const struct verdict *verdict,
                        const struct error *error)
{
    if (!verdict) {
        queue_meet_trouble(seq, error);
    } else if (!verdict->safe && may_yet_pass(seq, verdict) && hold_renew(seq)) {
        queue_end_trouble(seq);
        text_format(seq->hold.why, sizeof seq->hold.why, "quorum: %s", verdict->why);
        look_again(seq, STATE_VIEW, pause_up_to(seq, TRIAL_PAUSE_MOST_MS));
    } else {
        seq->hold.in_doubt = false;
        if (verdict->safe)
            survey_forget(seq);
        else
            seq->hold.over = true;
        queue_rejoin(seq);
    }
}

bool hold_tries_first(struct sequence *seq)
{
    bool in_doubt = seq->hold.in_doubt && RULE(TRIAL_BEFORE_SLOT);
    if (!hold_has_time(seq) || !(in_doubt || survey_was_overruled(seq)))
        return false;
    trial_begin(seq, false, NEVER, after_trial);
    return true;
}

bool hold_outwaits(struct sequence *seq, const struct event *event)
{
    if (!seq->hold.in_doubt || seq->now >= seq->wait_end || event->process_gone ||
        !error_is_transient(event->error.kind))
        return false;
    step_go_after(seq, STATE_IDENTIFY, duration_min(RETRY_MS, seq->wait_end - seq->now));
    return true;
}

void hold_end_errand(struct sequence *seq)
{
    enum errand errand = seq->hold.errand;
    if (errand == ERRAND_NONE)
        return;
    if (errand == ERRAND_STEP_DOWN && seq->outcome.exit_code != EXIT_DONE) {
        step_say(seq, LOG_LEVEL_WARNING, "%s", seq->outcome.why);
        seq->hold.step_down_at =
            seq->now + duration_max(seq->now - wait_due(seq), STEP_DOWN_PAUSE_LEAST_MS);
    }
    seq->hold.errand = ERRAND_NONE;
    seq->request.goal = GOAL_STOP;
    seq->outcome = (struct outcome){.out_of_time = seq->outcome.out_of_time};
    step_start_over(seq);
    if (seq->hold.over)
        step_go(seq, STATE_VIEW);
    else
        look_again(seq, seq->hold.in_doubt ? STATE_IDENTIFY : STATE_VIEW, seq->hold.pause_ms);
}
