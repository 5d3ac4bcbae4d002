#include "core/step_proof.h"

#include "core/steps.h"

#define PROOF_RETRY_MS 500

/* A stop event keeps the last third of its time for the transfer, the leave and the renewal. A
 * second proof is part of the transfer. */
static int64_t proof_end(const struct sequence *seq)
{
    int64_t end = duration_min(seq->phase_end, seq->hard_end);
    if (seq->proof.again)
        return end - seq->request.timeout_ms / 10;
    return seq->request.stop_event ? end - seq->request.timeout_ms / 3 : end;
}

static size_t goal_of_proof(const struct sequence *seq)
{
    const struct member *self = view_find(&seq->view, seq->self.id);
    size_t voters = view_voters(&seq->view);
    /* Both commit the removal, and the one that remains is then a quorum by itself. That also holds
     * for a non-voter which is promoted meanwhile. */
    if (leave_is_on(seq) && seq->capabilities->leaves_by_call &&
        (voters == 1 || (voters == 2 && seq->request.min_voters <= 1 && self && self->voter)))
        return 1;
    return step_voters_needed(seq);
}

/* The one whose answer the probe waits for, even when it has enough others. */
static const char *wanted_successor(const struct sequence *seq)
{
    struct successor_wishes wishes = step_wishes(seq, seq->self.id);
    if (!step_leads(seq))
        return "";
    return survey_successor(seq)[0] ? survey_successor(seq)
                                    : successor_favourite(&seq->view, &wishes);
}

static void probe(struct sequence *seq)
{
    bool announcing = seq->request.goal == GOAL_SHUTDOWN;
    step_probe(seq, STATE_PROBE, wanted_successor(seq),
               announcing ? quorum_settled_all : quorum_settled_stop);
    seq->action.goal.needed = goal_of_proof(seq);
    if (seq->now < proof_end(seq))
        seq->action.deadline = duration_min(seq->action.deadline, proof_end(seq));
    step_waiting(seq, seq->action.deadline, "the other voters to show that they are caught up");
}

void proof_begin(struct sequence *seq)
{
    seq->phase_end = seq->now + seq->request.timeout_ms;
    seq->proof.passed = seq->proof.again = false;
    seq->proof.count = 0;
    timer_stop(&seq->proof.trouble);
    seq->barrier = 0;
    if (seq->request.dry_run)
        probe(seq);
    else
        step_go(seq, STATE_BARRIER);
}

bool proof_begin_again(struct sequence *seq)
{
    /* A member that is drained already must not lead, whatever its successor can reach. */
    bool drained = seq->request.goal == GOAL_STEP_DOWN && !seq->request.stop_event;
    if (!RULE(PROOF_UNDER_SUCCESSOR) || !seq->proof.passed || drained ||
        text_equal(seq->proof.leader, seq->view.leader))
        return false;
    seq->proof.passed = false;
    seq->proof.again = true;
    timer_stop(&seq->proof.trouble);
    /* Requests that met the transfer are still with us, and would fail if we stopped now. */
    bool relays = seq->outcome.transfer == TRANSFER_DONE && seq->request.goal != GOAL_STEP_DOWN;
    int64_t pause_ms = duration_min(seq->capabilities->relay_ms, (proof_end(seq) - seq->now) / 4);
    step_go_after(seq, STATE_BARRIER, relays ? duration_max(pause_ms, 0) : 0);
    return true;
}

bool proof_has_passed(const struct sequence *seq)
{
    return seq->proof.passed;
}

void proof_void(struct sequence *seq)
{
    seq->proof.passed = false;
}

size_t proof_witness_count(const struct sequence *seq)
{
    return seq->proof.count;
}

const struct member *proof_witness(const struct sequence *seq, size_t rank)
{
    return &seq->view.members[seq->proof.ranked[rank]];
}

static bool may_retry(const struct sequence *seq)
{
    return turn_is_held(seq) && seq->interrupts == 0 && !quorum_is_lost(&seq->view) &&
           seq->now + PROOF_RETRY_MS < proof_end(seq);
}

/* A command tries again only for as long as an election can take. So does a stop event that can
 * take leadership back, since a member may be without a leader until it does. */
static bool may_wait_for_election(struct sequence *seq)
{
    bool persists = seq->request.stop_event && !(seq->proof.again && transfer_may_take_back(seq));
    timer_start(&seq->proof.trouble, seq->action.not_before);
    return may_retry(seq) &&
           (persists || seq->now - seq->proof.trouble.since < seq->capabilities->election_ms);
}

/* The probe has given each member the chance to store the announcement, which it must be able to
 * read when there is no quorum any more. */
static void finish_announcement(struct sequence *seq)
{
    step_not_waiting(seq);
    if (seq->request.dry_run) {
        step_done(seq, "dry-run", "dry run: would announce that the whole cluster is going down");
        return;
    }
    seq->outcome.changed = true;
    step_done(seq, "shutdown",
              "announced that the whole cluster is going down: stops will not wait, hand over or "
              "leave until `bowout resume`");
}

static void go_on(struct sequence *seq)
{
    step_not_waiting(seq);
    if (!leave_check(seq))
        return;
    if (seq->proof.again)
        transfer_go_on(seq);
    else
        transfer_begin(seq);
}

static void handle_error(struct sequence *seq, const struct error *error)
{
    if (seq->request.goal == GOAL_SHUTDOWN) {
        finish_announcement(seq);
    } else if (error_is_transient(error->kind) && may_wait_for_election(seq)) {
        step_waiting(seq, proof_end(seq), "the cluster to answer (%s)", error->text);
        step_go_after(seq, STATE_BARRIER, RETRY_MS);
    } else if (seq->proof.again && transfer_take_back(seq, error->text)) {
        return;
    } else if (step_fails_open(seq)) {
        if (hold_for_answer(seq, error))
            return;
        step_skip(seq, STEP_PROOF, "going on without proof of quorum: %s", error->text);
        go_on(seq);
    } else {
        step_give_up(seq, error);
    }
}

void proof_on_barrier(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        handle_error(seq, &event->error);
        return;
    }
    seq->barrier = RULE(BARRIER) ? event->number : 0;
    probe(seq);
}

static void handle_no(struct sequence *seq, const struct verdict *verdict, bool inconclusive)
{
    if (seq->proof.again && !(inconclusive && may_wait_for_election(seq)) &&
        transfer_take_back(seq, verdict->why))
        return;
    bool insists = seq->request.stop_event && seq->request.goal != GOAL_STEP_DOWN;
    bool retry = insists ? may_retry(seq) : inconclusive && may_wait_for_election(seq);
    if (retry && !verdict->hopeless) {
        step_waiting(seq, proof_end(seq), "quorum: %s", verdict->why);
        step_go_after(seq, STATE_BARRIER, inconclusive ? RETRY_MS : PROOF_RETRY_MS);
    } else if (seq->request.goal == GOAL_STEP_DOWN) {
        go_on(seq); /* nobody stops, so one successor is all that it takes */
    } else if (step_fails_open(seq)) {
        if (hold_for_quorum(seq, verdict))
            return;
        step_skip(seq, STEP_PROOF, "going on without proof of quorum: %s", verdict->why);
        go_on(seq);
    } else if (verdict->hopeless && leave_is_below_floor(seq)) {
        leave_check(seq); /* its refusal is the more useful one */
    } else {
        step_refuse(seq, verdict->code, verdict->why, verdict->fix);
    }
}

void proof_on_probe(struct sequence *seq, const struct event *event)
{
    if (step_failed(event) || seq->request.goal == GOAL_SHUTDOWN) {
        handle_error(seq, &event->error);
        return;
    }
    step_take_view(seq, event->view);
    struct successor_wishes wishes = step_wishes(seq, seq->self.id);
    seq->proof.count = successor_rank(&seq->view, seq->barrier, &wishes, seq->proof.ranked);
    if (survey_refuses_view(seq))
        return;
    /* Only this member list is newer than the barrier, and it may differ from the last. */
    struct stop_question question = {.view = &seq->view,
                                     .goal = seq->action.goal,
                                     .past_gate = true,
                                     .forecast = seq->request.dry_run &&
                                                 seq->request.goal != GOAL_STEP_DOWN};
    question.goal.needed = goal_of_proof(seq);
    struct verdict verdict = judge_stop(&question);
    if (!verdict.safe) {
        handle_no(seq, &verdict,
                  seq->view.unsettled || question.goal.needed != seq->action.goal.needed);
        return;
    }
    seq->proof.passed = !survey_was_overruled(seq);
    text_copy(seq->proof.leader, sizeof seq->proof.leader, seq->view.leader);
    if (seq->proof.again)
        step_say(seq, LOG_LEVEL_INFO, "with %s leading, %s", seq->outcome.leader, verdict.why);
    else if (!seq->request.dry_run)
        step_say(seq, LOG_LEVEL_INFO, "%s", verdict.why);
    go_on(seq);
}
