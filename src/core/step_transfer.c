#include "core/step_transfer.h"

#include "core/steps.h"

#define ATTEMPTS_LEAST 3
#define LEADER_POLL_MS 50
/* Kept back from the attempts, so that a stuck one can be cancelled and the slot renewed. */
#define RESERVE_MS SECONDS(1)
#define UNFIT_PAUSE_LEAST_MS SECONDS(10)
#define UNFIT_PAUSE_MOST_MS SECONDS(300)

static int64_t attempts_end(const struct sequence *seq)
{
    return duration_min(seq->phase_end, seq->hard_end) -
           duration_min(RESERVE_MS, seq->request.timeout_ms / 10);
}

/* The one that --to names, else each in turn by rank. NULL if there is none. */
static const struct member *next_successor(const struct sequence *seq)
{
    const char *named = survey_successor(seq);
    size_t count = proof_witness_count(seq);
    for (size_t i = 0; i < count; i++) {
        const struct member *member = proof_witness(seq, i);
        if (text_equal(member->id, named) &&
            (seq->transfer.attempts == 0 || !seq->request.stop_event))
            return member;
    }
    if (count == 0 || (named[0] && !step_fails_open(seq)))
        return NULL;
    return proof_witness(seq, (seq->transfer.attempts + seq->transfer.setbacks) % count);
}

static bool may_attempt(const struct sequence *seq)
{
    size_t count = proof_witness_count(seq);
    size_t most = count > ATTEMPTS_LEAST ? count : ATTEMPTS_LEAST;
    return seq->transfer.attempts < most && seq->now < attempts_end(seq);
}

static void go_on(struct sequence *seq)
{
    step_not_waiting(seq);
    if (seq->request.goal != GOAL_STEP_DOWN)
        renew_begin(seq);
    else
        step_done(seq, "stepped-down", "%s leads", seq->outcome.leader);
}

static bool is_bent_on_stopping(const struct sequence *seq)
{
    return step_fails_open(seq) && seq->request.goal != GOAL_STEP_DOWN;
}

/* Only another transfer can show that the fault is mended, and each one stalls the clients. */
static int64_t pause_before_next_try(const struct sequence *seq)
{
    int64_t pause = duration_max(seq->request.timeout_ms, UNFIT_PAUSE_LEAST_MS);
    for (size_t i = 1; i < seq->transfer.setbacks && pause < UNFIT_PAUSE_MOST_MS; i++)
        pause *= 2;
    return duration_min(pause, UNFIT_PAUSE_MOST_MS);
}

/* If nobody can be elected with our help, the others may not reach enough of each other. */
static bool holds_for_successor(struct sequence *seq, const struct error *cause)
{
    if (!proof_has_passed(seq) || seq->transfer.attempts == 0 ||
        seq->outcome.transfer == TRANSFER_DONE || !error_is_transient(cause->kind) ||
        !hold_has_time(seq) || !RULE(HOLD_FOR_SUCCESSOR))
        return false;
    char why[ERROR_TEXT_MAX];
    text_format(why, sizeof why, "another member to be able to lead: %s", cause->text);
    seq->transfer.setbacks++;
    return hold_for(seq, why, pause_before_next_try(seq));
}

static void give_up(struct sequence *seq, const struct error *cause)
{
    struct error error = *cause;
    if (holds_for_successor(seq, cause))
        return;
    seq->outcome.transfer = TRANSFER_FAILED;
    if (is_bent_on_stopping(seq)) {
        step_skip(seq, STEP_TRANSFER, "going on without a hand-over: %s", error.text);
        go_on(seq);
        return;
    }
    if (error.kind != ERR_DENIED)
        error.kind = ERR_UNAVAILABLE;
    error_wrap(&error, "could not hand leadership over from %s", step_name(seq));
    step_fail(seq, &error);
    if (error.kind != ERR_DENIED)
        seq->outcome.code = "handoff-failed";
}

static void finish_dry_run(struct sequence *seq)
{
    const struct member *successor = next_successor(seq);
    char plan[ERROR_TEXT_MAX] = "";
    if (proof_has_passed(seq))
        text_append(plan, sizeof plan, "take the slot, prove quorum, ");
    if (seq->request.site.before_stop_ms > 0)
        text_append(plan, sizeof plan, "run --before-stop, ");
    if (seq->request.site.grace_ms > 0)
        text_append(plan, sizeof plan, "give clients %s, ",
                    duration_show(seq->request.site.grace_ms).text);
    if (step_leads(seq) && successor)
        text_append(plan, sizeof plan, "hand leadership to %s, ", successor->name);
    if (leave_is_on(seq))
        text_append(plan, sizeof plan, "leave the cluster, ");
    if (step_stops_process(seq) && seq->process.state == PROCESS_SERVER)
        text_append(plan, sizeof plan, "stop pid %ld, ", seq->process.mark.pid);
    step_done(seq, "dry-run", "dry run: would %sand report %s as %s", plan, step_name(seq),
              step_stops_process(seq) ? "done" : "drained");
}

static void check_leader(struct sequence *seq)
{
    bool due = !seq->self.client && !seq->request.hold_only && seq->silence.kind == ERR_NONE &&
               !(seq->outcome.skipped & STEP_TRANSFER);
    if (seq->silence.kind != ERR_NONE && step_leads(seq)) {
        give_up(seq, &seq->silence); /* only the leader itself can be asked */
    } else if (due && proof_has_passed(seq) && !view_find(&seq->view, seq->self.id)) {
        seq->outcome.transfer =
            TRANSFER_NOT_LEADER; /* it is no member, and may never hear of one */
        go_on(seq);
    } else if (due) {
        step_go(seq, hold_is_stepping_down(seq) ? STATE_STEP_DOWN_READ : STATE_LEADER);
    } else {
        go_on(seq);
    }
}

void transfer_begin(struct sequence *seq)
{
    if (site_begin(seq, transfer_begin))
        return;
    seq->transfer.attempts = 0;
    timer_stop(&seq->transfer.trouble);
    if (seq->request.dry_run) {
        finish_dry_run(seq);
    } else if (seq->request.maintenance && !seq->request.hold_only &&
               seq->request.goal != GOAL_STEP_DOWN) {
        seq->transfer.maintenance_sent = true;
        seq->action.on = true;
        step_go(seq, STATE_MAINTENANCE);
    } else {
        check_leader(seq);
    }
}

bool transfer_sent_maintenance(const struct sequence *seq)
{
    return seq->transfer.maintenance_sent;
}

void transfer_on_maintenance(struct sequence *seq, const struct event *event)
{
    struct error error = event->error;
    if (!step_failed(event)) {
        step_say(seq, LOG_LEVEL_INFO, "took the services of %s out of discovery", step_name(seq));
    } else if (step_fails_open(seq)) {
        step_skip(seq, STEP_MAINTENANCE, "going on without maintenance mode: %s", error.text);
    } else {
        seq->transfer.maintenance_sent = error_is_transient(error.kind);
        error_wrap(&error, "turning maintenance mode on");
        step_fail(seq, &error);
        return;
    }
    check_leader(seq);
}

static void note_moved(struct sequence *seq)
{
    seq->outcome.transfer = TRANSFER_DONE;
    seq->outcome.transfer_ms = seq->now - seq->transfer.began;
    seq->outcome.changed = true;
    text_copy(seq->transfer.successor, sizeof seq->transfer.successor, seq->view.leader);
    step_say(seq, LOG_LEVEL_INFO, "handed leadership to %s in %s", seq->outcome.leader,
             duration_show(seq->outcome.transfer_ms).text);
}

static void note_not_leading(struct sequence *seq)
{
    if (seq->outcome.transfer != TRANSFER_DONE && seq->transfer.attempts > 0)
        note_moved(seq);
    else if (seq->outcome.transfer != TRANSFER_DONE)
        seq->outcome.transfer = TRANSFER_NOT_LEADER;
}

static void attempt(struct sequence *seq)
{
    const struct member *successor = next_successor(seq);
    const struct member *named = view_find(&seq->view, survey_successor(seq));
    if (!successor && named && !step_fails_open(seq)) {
        char why[ERROR_TEXT_MAX];
        text_format(why, sizeof why, "%s cannot take over (%s)", named->name,
                    quorum_why_not(named));
        step_refuse(seq, "successor", why, "bring it back, or name another with --to");
        return;
    }
    if (!successor || !may_attempt(seq)) {
        if (seq->transfer.failure.kind == ERR_NONE)
            error_set(&seq->transfer.failure, ERR_UNAVAILABLE, "%s",
                      successor ? "time ran out" : "no other voter is caught up");
        give_up(seq, &seq->transfer.failure);
        return;
    }
    if (seq->transfer.attempts++ == 0)
        seq->transfer.began = seq->now;
    timer_stop(&seq->transfer.trouble);
    step_transfer(seq, STATE_TRANSFER, successor->id, true);
    seq->action.deadline = duration_min(seq->action.deadline, attempts_end(seq));
    step_waiting(seq, seq->action.deadline, "%s to take over leadership", successor->name);
}

static void wait_for_leader(struct sequence *seq, const struct error *cause)
{
    timer_start(&seq->transfer.trouble, seq->now);
    if (error_is_transient(cause->kind) && seq->now < attempts_end(seq) && seq->interrupts == 0 &&
        seq->now - seq->transfer.trouble.since < seq->capabilities->election_ms &&
        (proof_has_passed(seq) || seq->transfer.attempts > 0)) {
        step_waiting(seq, attempts_end(seq), "a leader to be elected");
        step_go_after(seq, STATE_LEADER, LEADER_POLL_MS);
    } else {
        give_up(seq, cause);
    }
}

/* This comes right before each attempt: some servers forward the call, and would depose another. */
void transfer_on_leader(struct sequence *seq, const struct event *event)
{
    struct error error = event->error;
    if (!step_failed(event)) {
        step_take_leader(seq, event->leader);
        error_set(&error, ERR_UNAVAILABLE, "there is no leader");
    }
    if (step_failed(event) || !event->leader[0]) {
        /* A follower that is cut off knows no leader, though its peers may have one. */
        if (step_failed(event) || seq->transfer.attempts > 0 || !proof_begin_again(seq))
            wait_for_leader(seq, &error);
    } else if (step_leads(seq)) {
        if (seq->outcome.transfer == TRANSFER_DONE)
            step_say(seq, LOG_LEVEL_WARNING, "leadership has come back to %s", step_name(seq));
        seq->outcome.transfer = TRANSFER_SKIPPED;
        attempt(seq);
    } else {
        note_not_leading(seq);
        if (!proof_begin_again(seq))
            go_on(seq);
    }
}

void transfer_go_on(struct sequence *seq)
{
    if (step_leads(seq)) {
        step_go(seq, STATE_LEADER);
        return;
    }
    note_not_leading(seq);
    go_on(seq);
}

bool transfer_may_take_back(const struct sequence *seq)
{
    return seq->outcome.transfer == TRANSFER_DONE &&
           (!is_bent_on_stopping(seq) || hold_has_time(seq));
}

bool transfer_is_needed(const struct sequence *seq)
{
    return seq->transfer.setbacks > 0;
}

bool transfer_take_back(struct sequence *seq, const char *why)
{
    if (!transfer_may_take_back(seq) || (is_bent_on_stopping(seq) && !hold_renew(seq)))
        return false;
    text_format(seq->transfer.unfit, sizeof seq->transfer.unfit, "with %s leading, %s",
                view_name(&seq->view, seq->transfer.successor), why);
    step_say(seq, LOG_LEVEL_WARNING, "%s: taking leadership back", seq->transfer.unfit);
    seq->transfer.setbacks++;
    seq->phase_end = NEVER;
    step_transfer(seq, STATE_TAKE_BACK, seq->self.id, false);
    /* The leader has to be found and called first. */
    seq->action.deadline =
        duration_min(seq->action.deadline + seq->capabilities->call_ms, seq->hard_end);
    step_waiting(seq, seq->action.deadline, "%s to lead again", step_name(seq));
    return true;
}

static void stay_for_quorum(struct sequence *seq)
{
    char why[ERROR_TEXT_MAX];
    text_format(why, sizeof why, "the others to reach each other: %s", seq->transfer.unfit);
    if (!is_bent_on_stopping(seq))
        step_refuse(seq, "no-quorum", seq->transfer.unfit,
                    "see that the other members can reach each other, and not only this one; or "
                    "pass --force to accept an outage");
    else if (!hold_for(seq, why, pause_before_next_try(seq)))
        proof_begin(seq); /* the hold has just run out */
}

void transfer_on_take_back(struct sequence *seq, const struct event *event)
{
    step_not_waiting(seq);
    if (!step_failed(event))
        step_take_leader(seq, event->leader);
    if (!step_failed(event) && step_leads(seq)) {
        seq->outcome.transfer = TRANSFER_FAILED;
        seq->outcome.transfer_ms = 0;
        seq->outcome.changed = false;
        step_say(seq, LOG_LEVEL_INFO, "%s leads again", step_name(seq));
    } else {
        step_say(seq, LOG_LEVEL_WARNING, "leadership has not come back to %s%s%s", step_name(seq),
                 step_failed(event) ? ": " : "", event->error.text);
    }
    stay_for_quorum(seq);
}

static void attempt_failed(struct sequence *seq, const struct event *event)
{
    struct error *failure = &seq->transfer.failure;
    *failure = event->error;
    if (!step_failed(event))
        error_set(failure, ERR_UNAVAILABLE, "%s did not take over",
                  view_name(&seq->view, seq->action.member));
    if (failure->kind == ERR_DENIED) {
        give_up(seq, failure);
        return;
    }
    step_say(seq, LOG_LEVEL_WARNING, "the hand-over did not work: %s", failure->text);
    if (seq->capabilities->cancels_transfer)
        step_go(seq, STATE_TRANSFER_CANCEL);
    else
        step_go_after(seq, STATE_LEADER, LEADER_POLL_MS);
}

void transfer_on_transfer(struct sequence *seq, const struct event *event)
{
    if (event->error.kind == ERR_UNSUPPORTED) {
        seq->outcome.transfer = TRANSFER_UNSUPPORTED;
        step_say(seq, LOG_LEVEL_WARNING,
                 "%s %s cannot hand over leadership: an election will follow its stop. "
                 "Whether the others can reach each other, as that needs, cannot be known",
                 seq->capabilities->product, seq->self.version);
        go_on(seq);
    } else if (step_failed(event) || text_equal(event->leader, seq->self.id)) {
        attempt_failed(seq, event);
    } else if (!event->leader[0]) {
        step_go(seq, STATE_LEADER); /* it has stepped down, and the votes are on their way */
    } else {
        step_take_leader(seq, event->leader);
        note_moved(seq);
        if (proof_begin_again(seq))
            return;
        if (step_stops_process(seq))
            step_go(seq, STATE_LEADER); /* see that it has not come back */
        else
            go_on(seq);
    }
}

void transfer_on_cancel(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) /* as it does if the transfer has worked after all */
        step_say(seq, LOG_LEVEL_DEBUG, "cancelling the hand-over: %s", event->error.text);
    step_go(seq, STATE_LEADER);
}
