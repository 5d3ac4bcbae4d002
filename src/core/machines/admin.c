/* The commands that are about the cluster, take no turn, and can be run on any member: `unlock`,
 * `freeze`, `thaw` and `handover`. */
#include "core/machines/prove.h"
#include "core/turn.h"
#include "util/calendar.h"

enum {
    UNLOCK = 1,
    VIEW,
    FREEZE,
    THAW,
    READ,
    RANK,
    TRANSFER
};

static int on_identity(struct sequence *seq)
{
    enum goal goal = seq->request->goal;
    bool ask_peers = seq->result->has_peers && error_is_transient(seq->result->error.kind) &&
                     goal != GOAL_HANDOVER;
    machine_take_identity(seq);
    if (!seq->capabilities)
        return machine_fail_usage(seq, "this needs a cluster, and the backend is none");
    if (seq->self.client && goal != GOAL_UNLOCK &&
        (!seq->request->in_group || goal == GOAL_HANDOVER))
        return machine_fail_usage(seq, "this is a client agent: run this on one of the servers");
    if (machine_failed(seq) && !ask_peers)
        return machine_fail(seq, CAUSE_FINAL, &seq->result->error);
    struct error error;
    if (goal == GOAL_HANDOVER && seq->request->to[0] &&
        !successor_can_be_named(seq->capabilities, &error))
        return machine_fail(seq, CAUSE_FINAL, &error);
    if (goal == GOAL_UNLOCK || goal == GOAL_THAW)
        return goal == GOAL_UNLOCK ? UNLOCK : THAW;
    if (goal == GOAL_FREEZE)
        return seq->request->in_group ? FREEZE : VIEW;
    return READ;
}

/* After a delete whose reply was lost, a new owner's slot is not the one that we were to free. */
static int edit_to_unlock(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    if (seq->found.state != SLOT_FREE &&
        (seen->state == SLOT_FREE || !text_equal(seen->record.epoch, seq->found.record.epoch)))
        return DONE;
    seq->found = *seen;
    if (seen->state == SLOT_FREE)
        return machine_finish(seq, "already-free", "the slot is free already");
    if (slot_is_kind(seen, SLOT_FREEZE))
        return machine_refuse_by(seq, CAUSE_FINAL, judge_owned_slot(&seq->slot.seen, &seq->view));
    return seq->request->dry_run ? DONE : turn_release(seq);
}

static int on_unlock(struct sequence *seq)
{
    const struct slot *found = &seq->found;
    char was[ERROR_TEXT_MAX];
    if (machine_failed(seq))
        return machine_doing(seq, "the slot cannot be freed");
    if (found->state == SLOT_OWNED)
        text_format(was, sizeof was, "%s held (%s since %s: %s)", found->record.owner_name,
                    slot_kind_word(found->record.kind), found->record.since, found->record.reason);
    else
        text_format(was, sizeof was, "was unreadable (%s)", found->why);
    seq->outcome.changed = !seq->request->dry_run;
    if (seq->request->dry_run)
        return machine_finish(seq, "dry-run", "dry run: would free the slot, which %s", was);
    return machine_finish(seq, "unlocked", "freed the %s, which %s",
                          seq->request->in_group ? "place" : "slot", was);
}

static int on_view(struct sequence *seq)
{
    if (view_voters(&seq->view) != 1)
        return FREEZE;
    return machine_refuse(seq, CAUSE_FINAL, "too-few-voters",
                          "add members until there are three voters",
                          "its only voter takes no turns, so a freeze would hold nothing back");
}

static struct freeze make_freeze(const struct sequence *seq)
{
    const struct request *request = seq->request;
    struct freeze freeze = {0};
    int64_t now_ms = request->clock_offset_ms + seq->now;
    text_copy(freeze.id, sizeof freeze.id, request->run_id);
    text_copy(freeze.user, sizeof freeze.user, request->user);
    text_copy(freeze.reason, sizeof freeze.reason, request->reason);
    calendar_format(now_ms / 1000, freeze.since, sizeof freeze.since);
    if (request->freeze_ms > 0)
        freeze.until = (now_ms + request->freeze_ms + 999) / 1000;
    return freeze;
}

/* A turn that is under way is neither waited for nor disturbed. */
static int edit_to_freeze(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    struct freeze freeze = make_freeze(seq);
    if (text_equal(seen->freeze.id, freeze.id))
        return DONE;
    if (seen->state == SLOT_UNREADABLE)
        return machine_refuse_by(seq, CAUSE_FINAL, judge_owned_slot(&seq->slot.seen, &seq->view));
    seq->found = *seen;
    return seq->request->dry_run ? DONE : turn_set_freeze(seq, &freeze);
}

static int on_freeze(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    int64_t end = seq->request->dry_run ? make_freeze(seq).until : seen->freeze.until;
    char text[ERROR_TEXT_MAX];
    char until[CALENDAR_TEXT_MAX] = "`bowout thaw`";
    if (slot_is_frozen(&seq->found)) {
        slot_describe_freeze(&seq->found.freeze, text, sizeof text);
        machine_say(seq, LOG_LEVEL_WARNING, "this takes the place of another freeze (%s)", text);
    }
    if (seen->state == SLOT_OWNED && seen->record.kind != SLOT_FREEZE)
        machine_say(seq, LOG_LEVEL_WARNING, "%s has its turn already (%s), and may finish it",
                    seen->record.owner_name, seen->record.reason);
    if (end)
        calendar_format(end, until, sizeof until);
    seq->outcome.changed = !seq->request->dry_run;
    if (seq->request->dry_run)
        return machine_finish(seq, "dry-run", "dry run: would freeze the cluster until %s", until);
    return machine_finish(seq, "frozen", "no turn begins until %s", until);
}

/* After a write whose reply was lost, a new freeze is not the one that we were to end. */
static int edit_to_thaw(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    if (slot_is_frozen(&seq->found) && !text_equal(seq->found.freeze.id, seen->freeze.id))
        return DONE;
    seq->found = *seen;
    return seq->request->dry_run || !slot_is_frozen(seen)
               ? DONE
               : turn_set_freeze(seq, &(struct freeze){0});
}

static int on_thaw(struct sequence *seq)
{
    char was[ERROR_TEXT_MAX];
    slot_describe_freeze(&seq->found.freeze, was, sizeof was);
    if (!slot_is_frozen(&seq->found))
        return machine_finish(seq, "not-frozen", "the cluster is not frozen");
    if (seq->request->dry_run)
        return machine_finish(seq, "dry-run", "dry run: would end the freeze (%s)", was);
    seq->outcome.changed = true;
    return machine_finish(seq, "thawed", "ended the freeze (%s)", was);
}

static int on_read(struct sequence *seq)
{
    return slot_is_frozen(&seq->slot.seen) && !seq->request->force
               ? machine_refuse_by(seq, CAUSE_FINAL, judge_owned_slot(&seq->slot.seen, &seq->view))
               : RANK;
}

/* Why that member cannot take over; NULL if it can. */
static const char *objection(const struct sequence *seq, const struct member *member)
{
    if (!member->voter)
        return "it is not a voter";
    if (!quorum_caught_up(member, seq->barrier))
        return quorum_why_not(member);
    if (slot_owned_by(&seq->slot.seen, member->id) && !seq->request->force)
        return "it owns the slot, and may stop at any moment";
    return NULL;
}

static const char *name_successor(const struct sequence *seq, const char *id)
{
    return seq->capabilities->hands_over_on_signal ? "another voter" : view_name(&seq->view, id);
}

static int hand_over(struct sequence *seq, const struct member *to)
{
    if (text_equal(to->id, seq->view.leader))
        return machine_finish(seq, "already-leads", "%s leads already", to->name);
    if (objection(seq, to))
        return machine_refuse(seq, CAUSE_FINAL, "successor",
                              "bring it back, or name another with --to",
                              "%s cannot take over (%s)", to->name, objection(seq, to));
    if (seq->request->dry_run)
        return machine_finish(seq, "dry-run", "dry run: would hand leadership from %s to %s",
                              seq->outcome.leader, name_successor(seq, to->id));
    text_copy(seq->action.member, sizeof seq->action.member, to->id);
    return TRANSFER;
}

static int on_ranking(struct sequence *seq)
{
    const struct cluster_view *view = &seq->view;
    size_t ranked[VIEW_MEMBERS_MAX];
    struct error error;
    if (!view->leader[0])
        return machine_fail_with(seq, CAUSE_CLUSTER, ERR_UNAVAILABLE, "there is no leader");
    if (!seq->request->to[0] && prove_rank(seq, view->leader, ranked) > 0)
        return hand_over(seq, &view->members[ranked[0]]);
    if (!seq->request->to[0])
        return machine_refuse(seq, CAUSE_FINAL, "successor",
                              "see `bowout status`, and bring the missing members back",
                              "no other voter is caught up");
    const struct member *named = successor_lookup(view, seq->request->to, &error);
    return named ? hand_over(seq, named) : machine_fail_usage(seq, "--to: %s", error.text);
}

static void prepare_transfer(struct sequence *seq)
{
    seq->action.leads = machine_leads(seq);
    /* By then raft has given up a transfer that is stuck, so none is left to cancel. */
    seq->action.deadline += seq->capabilities->call_ms;
    machine_waiting(seq, "%s to take over leadership", name_successor(seq, seq->action.member));
}

static int on_transfer(struct sequence *seq)
{
    struct outcome *outcome = &seq->outcome;
    struct error error = seq->result->error;
    char from[MEMBER_NAME_MAX];
    text_copy(from, sizeof from, outcome->leader);
    if (!machine_failed(seq)) {
        outcome->changed = !text_equal(seq->result->leader, seq->view.leader);
        machine_take_leader(seq, seq->result->leader);
        error_set(&error, ERR_UNAVAILABLE, "%s did not take over, and %s leads",
                  name_successor(seq, seq->action.member),
                  outcome->leader[0] ? outcome->leader : "nobody");
    }
    if (!machine_failed(seq) && (seq->capabilities->hands_over_on_signal
                                     ? outcome->changed && seq->result->leader[0]
                                     : text_equal(seq->result->leader, seq->action.member))) {
        outcome->transfer = TRANSFER_DONE;
        outcome->transfer_ms = seq->now - seq->action.not_before;
        return machine_finish(seq, "handed-over", "handed leadership from %s to %s in %s", from,
                              outcome->leader, duration_show(outcome->transfer_ms).text);
    }
    return machine_fail_transfer(seq, CAUSE_FINAL, &error, from);
}

static const struct state TABLE[] = {
    [START] = {"identify", ACTION_IDENTIFY, .handle = on_identity,
               TO(UNLOCK) | TO(VIEW) | TO(FREEZE) | TO(THAW) | TO(READ), TOLERANT},
    [UNLOCK] = {"unlock", .machine = &MACHINE_UPDATE, .edit = edit_to_unlock, on_unlock,
                TO(FINISHED), TOLERANT},
    [VIEW] = {"view", ACTION_VIEW, .handle = on_view, TO(FREEZE)},
    [FREEZE] = {"freeze", .machine = &MACHINE_UPDATE, .edit = edit_to_freeze, on_freeze,
                TO(FINISHED)},
    [THAW] = {"thaw", .machine = &MACHINE_UPDATE, .edit = edit_to_thaw, on_thaw, TO(FINISHED)},
    [READ] = {"read-slot", ACTION_SLOT_READ, .handle = on_read, TO(RANK)},
    [RANK] = {"rank", .machine = &MACHINE_PROVE, .handle = on_ranking, TO(TRANSFER) | TO(FINISHED),
              .retry = READ},
    [TRANSFER] = {"handover", ACTION_TRANSFER, .prepare = prepare_transfer, .handle = on_transfer,
                  TO(FINISHED), TOLERANT},
};

const struct machine MACHINE_ADMIN = {"admin", STATES(TABLE)};
