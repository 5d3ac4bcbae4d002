/* Hands the local server's leadership to a voter that has passed the proof. A proof shows that the
 * others reach one leader, and nothing of whether they reach the next, so it is then made again. */
#include "core/budget.h"
#include "core/machines/prove.h"

#define TRIES_LEAST 3
#define LEADER_POLL_MS 50
/* Kept back from the tries, so that a stuck one can be cancelled and the slot renewed. */
#define RESERVE_MS SECONDS(1)

enum {
    LEADER = 1,
    TRANSFER,
    CANCEL,
    PROVE_AGAIN
};

static int64_t tries_end(const struct sequence *seq)
{
    return budget_end(seq) - duration_min(RESERVE_MS, seq->request->timeout_ms / 10);
}

/* If nobody can be elected with our help, the others may not reach enough of each other. A token
 * that lacks the right shows nothing of the kind. */
static int give_up(struct sequence *seq, const struct error *error, bool passing)
{
    bool optional = error->kind == ERR_DENIED || !seq->attempt.proof.passed;
    machine_fail_transfer(seq, optional ? CAUSE_OPTIONAL : CAUSE_TRANSFER, error,
                          machine_name(seq));
    seq->block.passing &= passing;
    return BLOCKED;
}

static const struct skip WITHOUT_TRANSFER = {STEP_TRANSFER, "going on without a hand-over", DONE,
                                             NULL};

/* To ask for it first would cost clients the same pause, and could cost them a second one. */
static int leave_to_signal(struct sequence *seq)
{
    seq->outcome.transfer = machine_leads(seq) ? TRANSFER_ON_SIGNAL : TRANSFER_NOT_LEADER;
    if (machine_leads(seq))
        machine_say(seq, LOG_LEVEL_INFO,
                    "%s will hand leadership over when it gets its stop signal. Whether the others "
                    "can reach each other, as that needs, cannot be known",
                    machine_name(seq));
    return DONE;
}

static int begin(struct sequence *seq)
{
    if (!machine_is_due(seq, STEP_TRANSFER))
        return DONE;
    if (seq->capabilities->hands_over_on_signal)
        return leave_to_signal(seq);
    if (machine_is_silent(seq)) /* only the leader itself can be asked */
        return machine_leads(seq) ? give_up(seq, &seq->silence, false) : DONE;
    if (!seq->attempt.proof.passed || machine_self(seq))
        return LEADER;
    seq->outcome.transfer = TRANSFER_NOT_LEADER; /* it is no member, and may never hear of one */
    return DONE;
}

/* The one that --to names, else each in turn by rank. NULL if there is none. */
static const struct member *next_successor(const struct sequence *seq, size_t *count)
{
    const char *named = seq->queue.successor;
    size_t tries = seq->attempt.transfer.tries;
    size_t ranked[VIEW_MEMBERS_MAX];
    *count = prove_rank(seq, seq->self.id, ranked);
    for (size_t i = 0; i < *count; i++) {
        const struct member *member = &seq->view.members[ranked[i]];
        if (text_equal(member->id, named) && (tries == 0 || !request_is_stop_event(seq->request)))
            return member;
    }
    if (*count == 0 || (named[0] && !request_may_skip(seq->request)))
        return NULL;
    return &seq->view.members[ranked[(tries + seq->wait.unfit_successors) % *count]];
}

static int try_next(struct sequence *seq)
{
    size_t count = 0;
    const struct member *successor = next_successor(seq, &count);
    const struct member *named = view_find(&seq->view, seq->queue.successor);
    struct error *failure = &seq->attempt.transfer.failure;
    size_t tries = seq->attempt.transfer.tries;
    if (!successor && named && !request_may_skip(seq->request))
        return machine_refuse(seq, CAUSE_FINAL, "successor",
                              "bring it back, or name another with --to",
                              "%s cannot take over (%s)", named->name, quorum_why_not(named));
    if (!successor || (tries >= TRIES_LEAST && tries >= count) || seq->now >= tries_end(seq)) {
        if (failure->kind == ERR_NONE)
            error_set(failure, ERR_UNAVAILABLE, "%s",
                      successor ? "time ran out" : "no other voter is caught up");
        return give_up(seq, failure, false);
    }
    if (seq->attempt.transfer.tries++ == 0)
        seq->attempt.transfer.began = seq->now;
    text_copy(seq->action.member, sizeof seq->action.member, successor->id);
    return TRANSFER;
}

static void note_not_leading(struct sequence *seq)
{
    struct outcome *outcome = &seq->outcome;
    if (seq->attempt.transfer.tries > 0 && !seq->attempt.transfer.moved) {
        seq->attempt.transfer.moved = outcome->changed = true;
        outcome->transfer_ms = seq->now - seq->attempt.transfer.began;
        machine_say(seq, LOG_LEVEL_INFO, "handed leadership to %s in %s", outcome->leader,
                    duration_show(outcome->transfer_ms).text);
    }
    if (seq->attempt.transfer.moved)
        outcome->transfer = TRANSFER_DONE;
    else if (outcome->transfer != TRANSFER_DONE)
        outcome->transfer = TRANSFER_NOT_LEADER;
}

/* A member that is drained already must not lead, whatever its successor can reach. */
static bool needs_new_proof(const struct sequence *seq)
{
    return RULE(PROOF_UNDER_SUCCESSOR) && seq->attempt.proof.passed &&
           seq->request->goal != GOAL_STEP_DOWN &&
           !text_equal(seq->attempt.proof.leader, seq->view.leader);
}

/* Requests that met the transfer are still with us, and would fail if we stopped now. */
static int prove_again(struct sequence *seq)
{
    if (seq->attempt.transfer.moved && !machine_has_trait(seq, ASIDE))
        seq->pause_ms =
            duration_min(seq->capabilities->relay_ms, (budget_end_less(seq, 10) - seq->now) / 4);
    return PROVE_AGAIN;
}

/* This comes right before each try: some servers forward the call, and would depose another. */
static int on_leader(struct sequence *seq)
{
    bool has_tried = seq->attempt.transfer.tries > 0;
    struct error error = seq->result->error;
    if (!machine_failed(seq))
        machine_take_leader(seq, seq->result->leader);
    if (!machine_failed(seq) && !seq->result->leader[0]) {
        /* A follower that is cut off knows no leader, though its peers may have one. */
        if (!has_tried && needs_new_proof(seq))
            return prove_again(seq);
        error_set(&error, ERR_UNAVAILABLE, "there is no leader");
    }
    if (error.kind != ERR_NONE)
        return give_up(seq, &error, has_tried || seq->attempt.proof.passed);
    if (!machine_leads(seq)) {
        note_not_leading(seq);
        return needs_new_proof(seq) ? prove_again(seq) : DONE;
    }
    if (seq->attempt.transfer.moved)
        machine_say(seq, LOG_LEVEL_WARNING, "leadership has come back to %s", machine_name(seq));
    seq->attempt.transfer.moved = false;
    seq->outcome.transfer = TRANSFER_SKIPPED;
    return try_next(seq);
}

static void prepare_transfer(struct sequence *seq)
{
    seq->action.leads = true;
    budget_cap_action(seq, tries_end(seq));
    machine_waiting(seq, "%s to take over leadership", view_name(&seq->view, seq->action.member));
}

static int on_failed_try(struct sequence *seq)
{
    struct error *failure = &seq->attempt.transfer.failure;
    *failure = seq->result->error;
    if (!machine_failed(seq))
        error_set(failure, ERR_UNAVAILABLE, "%s did not take over",
                  view_name(&seq->view, seq->action.member));
    if (failure->kind == ERR_DENIED)
        return give_up(seq, failure, false);
    machine_say(seq, LOG_LEVEL_WARNING, "the hand-over did not work: %s", failure->text);
    if (seq->capabilities->cancels_transfer)
        return CANCEL;
    seq->pause_ms = LEADER_POLL_MS;
    return LEADER;
}

static int on_transfer(struct sequence *seq)
{
    if (seq->result->error.kind == ERR_UNSUPPORTED) {
        seq->outcome.transfer = TRANSFER_UNSUPPORTED;
        machine_say(seq, LOG_LEVEL_WARNING,
                    "%s %s cannot hand over leadership: an election will follow its stop. "
                    "Whether the others can reach each other, as that needs, cannot be known",
                    seq->capabilities->product, seq->self.version);
        return DONE;
    }
    if (machine_failed(seq) || text_equal(seq->result->leader, seq->self.id))
        return on_failed_try(seq);
    if (!seq->result->leader[0])
        return LEADER; /* it has stepped down, and the votes are on their way */
    machine_take_leader(seq, seq->result->leader);
    note_not_leading(seq);
    if (needs_new_proof(seq))
        return prove_again(seq);
    /* Before a signal, see that leadership has not come back. */
    return request_stops(seq->request) && !machine_has_trait(seq, ASIDE) ? LEADER : DONE;
}

static int on_cancel(struct sequence *seq)
{
    if (machine_failed(seq)) /* as it does if the transfer has worked after all */
        machine_say(seq, LOG_LEVEL_DEBUG, "cancelling the hand-over: %s", seq->result->error.text);
    return LEADER;
}

/* It was we who moved leadership, so the undo takes it back. */
static int blame_successor(struct sequence *seq)
{
    char *unfit = seq->changes.unfit;
    bool passing = seq->block.passing;
    text_format(unfit, sizeof seq->changes.unfit, "with %s leading, %s", seq->outcome.leader,
                seq->block.error.text);
    machine_refuse(seq, CAUSE_SUCCESSOR, "no-quorum",
                   "see that the other members can reach each other, and not only this one; or "
                   "pass --force to accept an outage",
                   "%s", unfit);
    seq->block.passing = passing;
    return BLOCKED;
}

static int on_new_proof(struct sequence *seq)
{
    struct verdict verdict = {0};
    seq->changes.unfit[0] = '\0';
    if (!machine_failed(seq) && !(verdict = prove_judge(seq)).safe)
        prove_refuse(seq, &verdict);
    if (!verdict.safe)
        return seq->attempt.transfer.moved && seq->block.cause != CAUSE_TOO_FEW
                   ? blame_successor(seq)
                   : BLOCKED;
    machine_say(seq, LOG_LEVEL_INFO, "with %s leading, %s", seq->outcome.leader, verdict.why);
    if (machine_leads(seq))
        return LEADER;
    note_not_leading(seq);
    return DONE;
}

static int go_on_without_proof(struct sequence *seq)
{
    seq->changes.unfit[0] = '\0';
    machine_skip(seq, STEP_PROOF, "going on without proof of quorum: %s", seq->block.error.text);
    return machine_leads(seq) ? LEADER : DONE;
}

static const struct state TABLE[] = {
    [START] = {"start", .handle = begin, TO(LEADER) | TO(DONE), .skip = &WITHOUT_TRANSFER},
    [LEADER] = {"leader", ACTION_LEADER, .handle = on_leader,
                TO(TRANSFER) | TO(PROVE_AGAIN) | TO(DONE), TOLERANT, .skip = &WITHOUT_TRANSFER},
    [TRANSFER] = {"transfer", ACTION_TRANSFER, .prepare = prepare_transfer, .handle = on_transfer,
                  TO(LEADER) | TO(CANCEL) | TO(PROVE_AGAIN) | TO(DONE), TOLERANT,
                  .skip = &WITHOUT_TRANSFER},
    [CANCEL] = {"cancel", ACTION_TRANSFER_CANCEL, .handle = on_cancel, TO(LEADER), TOLERANT},
    [PROVE_AGAIN] = {"prove-again", .machine = &MACHINE_PROVE, prove_aim, .handle = on_new_proof,
                     TO(LEADER) | TO(DONE), TOLERANT,
                     .skip = &(const struct skip){.handle = go_on_without_proof}},
};

const struct machine MACHINE_TRANSFER = {"transfer", STATES(TABLE)};
