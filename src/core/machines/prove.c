/* Commits a barrier, and asks every member whether it has reached it. A dry run only asks. */
#include "core/machines/prove.h"

#include "core/budget.h"
#include "core/policy.h"

enum {
    BARRIER = 1,
    PROBE
};

static int begin(struct sequence *seq)
{
    seq->attempt.proof.probed = seq->attempt.proof.passed = false;
    seq->barrier = 0;
    return seq->request->dry_run ? PROBE : BARRIER;
}

static int on_barrier(struct sequence *seq)
{
    seq->barrier = RULE(BARRIER) ? seq->result->number : 0;
    return PROBE;
}

static void prepare_probe(struct sequence *seq)
{
    struct probe_goal *goal = &seq->action.goal;
    *goal = (struct probe_goal){.barrier = seq->barrier, .settled = quorum_settled_all};
    text_copy(goal->self, sizeof goal->self, seq->self.id);
    if (machine_state(seq, 1)->prepare)
        machine_state(seq, 1)->prepare(seq);
}

static int on_probe(struct sequence *seq)
{
    seq->attempt.proof.probed = true;
    return DONE;
}

static const struct state TABLE[] = {
    [START] = {"start", .handle = begin, .next = TO(BARRIER) | TO(PROBE)},
    [BARRIER] = {"barrier", ACTION_BARRIER, .handle = on_barrier, .next = TO(PROBE)},
    [PROBE] = {"probe", ACTION_PROBE, .prepare = prepare_probe, .handle = on_probe, TO(DONE)},
};

const struct machine MACHINE_PROVE = {"prove", STATES(TABLE), .shared = true};

size_t prove_voters_needed(const struct sequence *seq)
{
    return quorum_needed(&seq->view, seq->self.id,
                         quorum_is_promotable(seq->capabilities, seq->request->promote));
}

/* In a leave from two voters both commit the removal, and the one that remains is then a quorum by
 * itself. That also holds for a non-voter which is promoted meanwhile. */
size_t prove_voters_needed_to_go(const struct sequence *seq)
{
    const struct member *self = machine_self(seq);
    size_t voters = view_voters(&seq->view);
    if (machine_is_due(seq, STEP_LEAVE) && seq->capabilities->leaves_by_call &&
        policy_is_meant_small(seq) &&
        (voters == 1 || (voters == 2 && seq->request->min_voters <= 1 && self && self->voter)))
        return 1;
    return prove_voters_needed(seq);
}

static struct successor_wishes list_wishes(const struct sequence *seq, const char *leader)
{
    return (struct successor_wishes){.prefer = seq->request->prefer,
                                     .restarted = &seq->restarted,
                                     .leader = leader,
                                     .owner = seq->slot.seen.record.owner_id};
}

size_t prove_rank(const struct sequence *seq, const char *leader, size_t ranked[VIEW_MEMBERS_MAX])
{
    struct successor_wishes wishes = list_wishes(seq, leader);
    return seq->attempt.proof.probed ? successor_rank(&seq->view, seq->barrier, &wishes, ranked)
                                     : 0;
}

void prove_aim(struct sequence *seq)
{
    struct probe_goal *goal = &seq->action.goal;
    struct successor_wishes wishes = list_wishes(seq, seq->self.id);
    const char *named = seq->queue.successor;
    goal->settled = quorum_settled_stop;
    goal->needed = prove_voters_needed_to_go(seq);
    if (machine_leads(seq))
        text_copy(goal->member, sizeof goal->member,
                  named[0] ? named : successor_favourite(&seq->view, &wishes));
    /* A stop event that goes on without its proof still needs time for the transfer. */
    int64_t end = budget_end_less(seq, seq->attempt.transfer.tries > 0 ? 10 : 3);
    if (request_is_stop_event(seq->request) && seq->now < end)
        budget_cap_action(seq, end);
    machine_waiting(seq, "the other voters to show that they are caught up");
}

struct verdict prove_judge(struct sequence *seq)
{
    struct stop_question question = {.view = &seq->view,
                                     .goal = seq->action.goal,
                                     .expect_voters = seq->request->expect_voters,
                                     .forecast = seq->request->dry_run};
    /* Only this member list is newer than the barrier, and it may differ from the last. */
    question.goal.needed = prove_voters_needed_to_go(seq);
    struct verdict verdict = judge_stop(&question);
    seq->attempt.proof.passed = verdict.safe;
    text_copy(seq->attempt.proof.leader, sizeof seq->attempt.proof.leader, seq->view.leader);
    return verdict;
}

int prove_refuse(struct sequence *seq, const struct verdict *verdict)
{
    bool too_few = text_equal(verdict->code, "too-few-voters");
    machine_refuse_by(seq, too_few && policy_is_meant_small(seq) ? CAUSE_TOO_FEW : CAUSE_QUORUM,
                      *verdict);
    if (too_few && seq->block.cause == CAUSE_QUORUM)
        error_wrap(&seq->block.error, "the cluster has shrunk");
    seq->block.passing =
        verdict->may_pass &&
        (seq->view.unsettled || prove_voters_needed_to_go(seq) != seq->action.goal.needed);
    return BLOCKED;
}
