#include "core/policy.h"

#include "core/budget.h"
#include "core/machine.h"
#include "core/pace.h"

#define RETRY_LEAST_MS 50
#define RETRY_MOST_MS 250
#define RACE_PAUSE_MOST_MS SECONDS(2)
/* A server that has just started may reject good credentials until it has caught up. */
#define DENIED_PATIENCE_MS SECONDS(3)

/* A slot that stays another's is left to the watch. A free one is not: on a full store, a member
 * that looked so rarely would miss its time slice. */
#define STUCK_AFTER_MS MINUTES(1)
#define STUCK_PAUSE_MS SECONDS(15)

/* A pause grows by a part of the time that has been waited for the same cause. */
static const struct {
    const char *before; /* the error's text, on the live line */
    const char *after;
    int64_t least_ms;
    int64_t part;
    int64_t most_ms;
} WAITS[CAUSE_COUNT] = {
    [CAUSE_CLUSTER] = {"the cluster to answer (", ")", 250, 20, SECONDS(5)},
    [CAUSE_SERVER] = {"the server to answer (", ")", 250, 20, SECONDS(5)},
    /* A change of the slot ends this pause. */
    [CAUSE_TURN] = {"our turn: ", "", 250, 20, SECONDS(3)},
    [CAUSE_HOST] = {"the turn of this host's ", "", 0, 1, 0},
    /* Each attempt adds an entry to the cluster's log. */
    [CAUSE_QUORUM] = {"quorum: ", "", 250, 20, SECONDS(5)},
    [CAUSE_TOO_FEW] = {"a member to be replaced: ", "", 250, 20, SECONDS(1)},
    /* Only another transfer can show that these two are mended, and each one stalls the clients. */
    [CAUSE_SUCCESSOR] = {"the others to reach each other: ", "", SECONDS(10), 1, MINUTES(5)},
    [CAUSE_TRANSFER] = {"another member to be able to lead: ", "", SECONDS(10), 1, MINUTES(5)},
    [CAUSE_SITE_STEP] = {"the site's step to succeed: ", "", SECONDS(1), 3, SECONDS(30)},
    [CAUSE_NO_RETURN] = {"a mend, since ", "", PREFLIGHT_FRESH_MS, 1, PREFLIGHT_FRESH_MS},
    [CAUSE_NOT_BACK] = {"this member to be back (", ")", 50, 10, SECONDS(5)},
    [CAUSE_OPTIONAL] = {"the server to answer (", ")"},
    [CAUSE_TIDYING] = {"the cluster to answer (", ")"},
};

/* One slow answer is not enough, however short --wait is. */
static bool has_answered_nowhere(const struct sequence *seq)
{
    const struct timer *silent = &seq->evidence.silent;
    return RULE(SILENCE_IS_CURED) && silent->on &&
           silent->length_ms >= duration_max(seq->request->silence_ms, seq->request->timeout_ms);
}

/* A stop that was waiting before quorum was lost was not asked for as its cure. */
static bool has_never_had_leader(const struct sequence *seq)
{
    const struct evidence *evidence = &seq->evidence;
    if (evidence->had_leader && RULE(BLIP_IS_NO_CURE))
        return false;
    if (seq->request->hold_ms == 0 && quorum_is_lost(&seq->view))
        return true;
    return RULE(LOST_QUORUM_IS_CURED) && evidence->leaderless.on &&
           evidence->leaderless.length_ms >= seq->request->timeout_ms;
}

bool policy_watches_for_cure(const struct sequence *seq)
{
    const struct evidence *evidence = &seq->evidence;
    return request_is_stop_event(seq->request) && !has_answered_nowhere(seq) &&
           !has_never_had_leader(seq) &&
           (evidence->silent.on || (evidence->leaderless.on && !evidence->had_leader));
}

bool policy_step_down_is_due(const struct sequence *seq)
{
    return budget_is_held(seq) && seq->wait.cause > CAUSE_SERVER &&
           !(seq->capabilities && seq->capabilities->hands_over_on_signal) &&
           seq->now >= seq->wait.step_down_at && seq->now < seq->budget.wait_end;
}

/* Until when a stop event waits for what blocks it; 0 if it does not. It is the whole of the wait
 * for any cause that is not named here. */
static int64_t stop_event_waits_until(const struct sequence *seq)
{
    const struct request *request = seq->request;
    int64_t end = seq->budget.wait_end;
    if (has_answered_nowhere(seq) || has_never_had_leader(seq))
        return 0; /* the restart is the cure */
    switch (seq->block.cause) {
    case CAUSE_TOO_FEW:
    case CAUSE_OPTIONAL:
        return 0;
    case CAUSE_QUORUM:
    case CAUSE_SUCCESSOR:
        return RULE(WAIT_FOR_PROOF) ? end : 0;
    case CAUSE_TURN: /* one that has borrowed the slot is given a little longer to return it */
        return slot_is_lent(&seq->slot.seen) && seq->budget.interrupts < 2
                   ? end + request->timeout_ms / 2
                   : end;
    case CAUSE_TRANSFER: /* only the leader itself can be asked, and it may never answer again */
        if (machine_is_silent(seq))
            end = duration_min(end, seq->began + request->wait_ms);
        return request->hold_ms > 0 && RULE(WAIT_FOR_SUCCESSOR) ? end : 0;
    case CAUSE_SITE_STEP:
        return request->hold_ms > 0 && RULE(WAIT_FOR_SITE_STEP) && !machine_is_silent(seq) ? end
                                                                                           : 0;
    case CAUSE_NO_RETURN:
        return request->hold_ms > 0 ? end : 0;
    default:
        return RULE(ERROR_WAITS) ? end : 0;
    }
}

static bool resume_waits(const struct sequence *seq)
{
    const struct block *block = &seq->block;
    if (block->cause == CAUSE_SITE_STEP)
        return !seq->request->force && (seq->request->kind == RUN_START || block->passing);
    return seq->request->kind == RUN_START || block->passing ||
           (block->error.kind == ERR_DENIED &&
            seq->evidence.first[block->cause].length_ms < DENIED_PATIENCE_MS);
}

/* The owner of the slot may have been the leader, and its stop the cause of the trouble. Or it was
 * evicted, and has yet to be replaced. A leave does not wait for that: of two, only one can win. */
static bool command_waits(const struct sequence *seq)
{
    const struct block *block = &seq->block;
    if (block->cause == CAUSE_TOO_FEW)
        return seq->queue.met_owner && seq->evidence.most_voters > VOTERS_TOO_FEW &&
               seq->request->goal != GOAL_LEAVE && !seq->request->force;
    return block->cause == CAUSE_TURN ||
           (block->cause == CAUSE_CLUSTER && block->passing &&
            (seq->request->in_group || (seq->queue.met_owner && !seq->slot.owned)));
}

static int64_t waits_until(const struct sequence *seq)
{
    if (request_is_stop_event(seq->request))
        return stop_event_waits_until(seq);
    bool waits = seq->request->goal == GOAL_RESUME ? resume_waits(seq) : command_waits(seq);
    return waits ? seq->budget.wait_end : 0;
}

/* Trouble that may pass is given as long as an election takes. */
static int64_t retries_until(const struct sequence *seq)
{
    const struct request *request = seq->request;
    const struct block *block = &seq->block;
    bool lost_race = block->error.kind == ERR_CONFLICT;
    if (!block->passing || !seq->capabilities || (request->goal == GOAL_RESUME && !lost_race) ||
        action_is_site_step(&seq->action))
        return 0;
    int64_t end = seq->evidence.trouble.since +
                  duration_min(request->timeout_ms, seq->capabilities->election_ms);
    if (request->goal == GOAL_EVICT) /* the cluster's report on a death takes its time */
        return duration_max(end, seq->budget.wait_end + request->timeout_ms);
    if (block->cause == CAUSE_TIDYING)
        return duration_min(end, budget_end(seq));
    if (!lost_race && (seq->budget.interrupts > 0 || quorum_is_lost(&seq->view)))
        return 0;
    /* A stop event that goes on regardless still needs time for the transfer and the renewal. */
    return duration_min(end, request_is_stop_event(request) && !lost_race ? budget_end_less(seq, 3)
                                                                          : budget_end(seq));
}

enum decision policy_decide(const struct sequence *seq)
{
    enum cause cause = seq->block.cause;
    if (cause == CAUSE_FINAL)
        return DECISION_REFUSE;
    if (cause == CAUSE_HOST) /* that server's own run decides for how long */
        return DECISION_WAIT;
    if (seq->now + policy_pause_ms(seq, DECISION_RETRY) < retries_until(seq))
        return DECISION_RETRY;
    if (cause == CAUSE_TIDYING)
        return DECISION_SKIP;
    if (machine_has_trait(seq, ASIDE))
        return DECISION_REFUSE;
    if (seq->now < waits_until(seq))
        return DECISION_WAIT;
    return request_may_skip(seq->request) && machine_state(seq, 0)->skip ? DECISION_SKIP
                                                                         : DECISION_REFUSE;
}

int64_t policy_pause_ms(const struct sequence *seq, enum decision decision)
{
    enum cause cause = seq->block.cause;
    if (decision == DECISION_RETRY && seq->request->in_group &&
        seq->block.error.kind == ERR_CONFLICT)
        return pace_backoff_ms(seq, RACE_PAUSE_MOST_MS);
    if (decision == DECISION_RETRY)
        return duration_min(RETRY_LEAST_MS + seq->evidence.trouble.length_ms / 4, RETRY_MOST_MS);
    int64_t waited_ms = seq->evidence.first[cause].length_ms;
    if (cause == CAUSE_TURN)
        waited_ms = request_is_stop_event(seq->request) ? seq->now - seq->budget.changed_hands : 0;
    if (cause == CAUSE_TURN && seq->request->in_group) /* where no owner is watched for a lapse */
        waited_ms = seq->slot.seen.state == SLOT_FREE ? 0 : seq->now - seq->queue.watched_since;
    int64_t pause_ms =
        duration_min(WAITS[cause].least_ms + waited_ms / WAITS[cause].part, WAITS[cause].most_ms);
    if (cause == CAUSE_TURN && waited_ms >= STUCK_AFTER_MS && seq->slot.seen.state != SLOT_FREE)
        pause_ms = STUCK_PAUSE_MS;
    if (cause == CAUSE_TURN && seq->request->in_group)
        pause_ms = duration_max(pause_ms, pace_far_pause_ms(seq));
    return duration_min(pause_ms, waits_until(seq) - seq->now);
}

void policy_describe(const struct sequence *seq, char *out, size_t size)
{
    enum cause cause = seq->block.cause;
    text_format(out, size, "%s%s%s", WAITS[cause].before, seq->block.error.text,
                WAITS[cause].after);
}

/* A server goes on naming a leader that it has lost, for as long as an election may take. If it is
 * first seen without one much later, nothing shows that it had none before. */
static void observe_view(struct sequence *seq, const struct result *result)
{
    struct evidence *evidence = &seq->evidence;
    const struct cluster_view *view = result->view;
    const struct member *self = view_find(view, seq->self.id);
    int64_t age_ms = seq->action.not_before - seq->began;
    if (view->leader[0])
        evidence->had_leader |=
            evidence->leaderless.on || seq->now - seq->began > seq->capabilities->election_ms;
    else if (!evidence->leaderless.on)
        evidence->had_leader |= age_ms > seq->capabilities->election_ms + seq->request->timeout_ms;
    timer_note(&evidence->leaderless, !view->leader[0], seq->now);
    if (self && self->alive)
        timer_note(&evidence->silent, false, seq->now);
    evidence->intended = result->intended;
    if (view_voters(view) > evidence->most_voters)
        evidence->most_voters = view_voters(view);
}

void policy_observe(struct sequence *seq, const struct result *result)
{
    struct evidence *evidence = &seq->evidence;
    enum action_type action = seq->action.type;
    enum error_kind kind = result->error.kind;
    if (action == ACTION_IDENTIFY && kind != ERR_INTERRUPTED)
        timer_note(&evidence->silent,
                   (kind == ERR_DOWN || kind == ERR_TIMEOUT) &&
                       !(RULE(OTHER_PORT_IS_LIFE) && result->shows_life),
                   seq->now);
    if (kind != ERR_NONE)
        return;
    if (action == ACTION_VIEW || action == ACTION_PROBE)
        observe_view(seq, result);
    evidence->had_leader |= action == ACTION_BARRIER || action == ACTION_SLOT_WRITE ||
                            (action == ACTION_SLOT_READ && !result->slot->stale);
    const struct slot_record *record = action == ACTION_SLOT_READ ? &result->slot->record : NULL;
    if (record && record->kind != SLOT_LEAVE && record->voters > evidence->most_voters)
        evidence->most_voters = record->voters;
}

/* Autopilot removes a server that is only rebooting, so the member list alone does not tell. A stop
 * that has seen more voters goes on waiting even after an `evict`, which a replacement may follow.
 */
bool policy_is_meant_small(const struct sequence *seq)
{
    const struct evidence *evidence = &seq->evidence;
    if (seq->request->expect_voters)
        return seq->request->expect_voters <= VOTERS_TOO_FEW;
    if (!RULE(SHRUNK_CLUSTER_WAITS) || !request_is_stop_event(seq->request))
        return true;
    return evidence->most_voters <= VOTERS_TOO_FEW && evidence->intended.voters <= VOTERS_TOO_FEW &&
           (evidence->intended.decided || seq->view.founding_voters <= VOTERS_TOO_FEW);
}
