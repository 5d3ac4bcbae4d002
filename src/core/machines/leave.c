/* Takes the local member out of the cluster, and frees the slot of one that is not coming back. */
#include "core/machines/leave.h"

#include "core/budget.h"
#include "core/turn.h"

/* For freeing the slot, which the next member would otherwise take over. */
#define FREE_MS SECONDS(4)

enum {
    LEAVE = 1,
    REMOVE,
    WATCH_CLIENT,
    FREE
};

static bool has_peer_address(const struct sequence *seq)
{
    for (size_t i = 0; i < seq->view.count; i++)
        if (seq->view.members[i].url[0] && !text_equal(seq->view.members[i].id, seq->self.id))
            return true;
    return seq->named_peers;
}

/* A server with no leave call would only be let back in if it were removed while it runs. */
static bool has_way_out(const struct sequence *seq)
{
    const struct identity *self = &seq->self;
    if (seq->capabilities->leaves_by_call || machine_is_silent(seq))
        return true;
    if (!request_signals(seq->request))
        return request_signal_leaves(seq->request->stop_signal, self);
    return seq->process.state == PROCESS_SERVER &&
           (self->leaves_on_terminate || self->leaves_on_interrupt || has_peer_address(seq));
}

bool leave_is_below_floor(const struct sequence *seq)
{
    const struct member *self = machine_self(seq);
    size_t voters = view_voters(&seq->view);
    return machine_is_due(seq, STEP_LEAVE) && self && self->voter &&
           (voters - 1 < seq->request->min_voters || voters == 1);
}

bool leave_is_for_good(const struct sequence *seq)
{
    return seq->request->goal == GOAL_LEAVE ||
           (machine_is_due(seq, STEP_LEAVE) && seq->request->policy == POLICY_LEAVE_ON_POWEROFF);
}

struct verdict leave_judge(const struct sequence *seq)
{
    if (!machine_is_due(seq, STEP_LEAVE) || seq->self.client)
        return VERDICT_YES;
    if (leave_is_below_floor(seq))
        return verdict_no(
            "min-voters",
            "add its replacement first and let it become a voter, or lower --min-voters",
            "leaving would bring the voters down to %zu, and --min-voters is %zu",
            view_voters(&seq->view) - 1, seq->request->min_voters);
    if (!seq->attempt.proof.passed || !(seq->slot.owned || seq->request->dry_run) ||
        (seq->outcome.skipped & STEP_SLOT))
        return verdict_no("no-quorum", "see `bowout status` for what is in the way",
                          "a leave needs the slot and proof of quorum");
    if (!has_way_out(seq))
        return verdict_no("cannot-leave", "give --pid and --peers",
                          "%s has no leave call: it must be stopped, then removed through a peer",
                          seq->capabilities->product);
    return VERDICT_YES;
}

static int begin_freeing(struct sequence *seq)
{
    const struct member *self = machine_self(seq);
    seq->resized = view_voters(&seq->view) - (self && self->voter);
    if (!seq->self.client && leave_is_for_good(seq))
        machine_emit(seq, EVENT_RESIZED);
    /* A member that leaves by policy is expected back, so its `stop` stays until its resume. One
     * that was gone already will never resume, so its `leave` frees whatever it still owns. */
    if (seq->attempt.leave.removed &&
        !(seq->slot.owned && slot_is_kind(&seq->slot.seen, SLOT_LEAVE)))
        return DONE;
    seq->budget.phase_end = seq->now + FREE_MS;
    return FREE;
}

static int begin(struct sequence *seq)
{
    if (seq->outcome.left)
        return seq->request->goal == GOAL_LEAVE && !seq->request->dry_run ? begin_freeing(seq)
                                                                          : DONE;
    seq->attempt.leave.pending = false;
    if (seq->self.client && seq->attempt.stop.signalled)
        return WATCH_CLIENT;
    return machine_is_silent(seq) && machine_self(seq) ? REMOVE : LEAVE;
}

static void prepare_call(struct sequence *seq)
{
    text_copy(seq->action.member, sizeof seq->action.member, seq->self.id);
    if (seq->attempt.stop.signalled && !seq->attempt.stop.gone)
        budget_cap_action(seq, seq->attempt.stop.until);
    machine_waiting(seq, "%s to be out of the cluster", machine_name(seq));
}

static int on_failure(struct sequence *seq, const struct error *error)
{
    bool untouched =
        !seq->attempt.stop.signalled &&
        (error->kind == ERR_DENIED || error->kind == ERR_REFUSED || error->kind == ERR_UNSUPPORTED);
    if (seq->self.client && !untouched && seq->process.state == PROCESS_SERVER &&
        request_signals(seq->request)) {
        seq->attempt.leave.doubt = *error; /* it is on its way out all the same */
        return DONE;
    }
    seq->block.passing = false; /* the backend has tried until the deadline */
    if (!untouched) {
        /* It may yet go, so the slot stays: nobody else may count on it. */
        seq->changes.kept = seq->outcome.changed = true;
        seq->block.error.kind = ERR_UNAVAILABLE;
        seq->block.code = "leave-failed";
        text_copy(seq->block.fix, sizeof seq->block.fix,
                  "see `bowout status`, then repeat this command, or `bowout resume` to stay");
    }
    return machine_doing(seq, "%s has not been seen to leave", machine_name(seq));
}

static int on_result(struct sequence *seq)
{
    if (machine_failed(seq))
        return on_failure(seq, &seq->result->error);
    seq->outcome.left = seq->outcome.changed = seq->attempt.leave.removed = true;
    seq->removed = seq->self.id;
    machine_emit(seq, EVENT_REMOVED);
    machine_say(seq, LOG_LEVEL_INFO, "%s is out of the cluster", machine_name(seq));
    return begin_freeing(seq);
}

static int go_on_as_member(struct sequence *seq)
{
    machine_skip(seq, STEP_LEAVE, "%s: %s", seq->block.doing, seq->block.error.text);
    return DONE;
}

static int edit_to_free(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    return slot_owned_by(seen, seq->self.id) && !slot_is_kind(seen, SLOT_SHUTDOWN)
               ? turn_release(seq)
               : DONE;
}

static int on_free(struct sequence *seq)
{
    seq->outcome.changed |= seq->slot.wrote;
    if (seq->slot.wrote)
        machine_say(seq, LOG_LEVEL_INFO, "freed the slot");
    return DONE;
}

static const struct skip LEAVE_BEHIND = {
    0, "the next member takes the slot over, since it could not be freed", DONE, NULL};

#define CALL(name, action)                                                                         \
    {                                                                                              \
        name, action, .prepare = prepare_call, .handle = on_result, TO(FREE) | TO(DONE), TOLERANT, \
                      CAUSE_OPTIONAL, .skip = &(const struct skip)                                 \
        {                                                                                          \
            .handle = go_on_as_member                                                              \
        }                                                                                          \
    }

static const struct state TABLE[] = {
    [START] = {"start", .handle = begin,
               TO(LEAVE) | TO(REMOVE) | TO(WATCH_CLIENT) | TO(FREE) | TO(DONE)},
    [LEAVE] = CALL("leave", ACTION_LEAVE),
    [REMOVE] = CALL("remove", ACTION_REMOVE),
    [WATCH_CLIENT] = CALL("watch-client", ACTION_WATCH_CLIENT),
    [FREE] = {"free", .machine = &MACHINE_UPDATE, .edit = edit_to_free, on_free, TO(DONE),
              .cause = CAUSE_TIDYING, .skip = &LEAVE_BEHIND},
};

const struct machine MACHINE_LEAVE = {"leave", STATES(TABLE)};
