/* `evict`: look at the members, remove those that core/evict.h allows, and free their slot. It
 * takes no slot itself: a member that is down adds nothing to anybody's quorum. */
#include "core/machine.h"
#include "core/turn.h"

enum {
    VIEW = 1,
    WHO_IS_DOWN,
    READ,
    REMOVE,
    FREE
};

static bool is_named(const struct sequence *seq)
{
    return seq->request->evictee[0] != '\0';
}

static int finish(struct sequence *seq)
{
    const struct evict_plan *plan = &seq->evict.plan;
    char names[ERROR_TEXT_MAX];
    evict_list(plan, &seq->view, names, sizeof names);
    seq->resized = view_voters(&seq->view);
    for (size_t i = 0; i < plan->count; i++)
        seq->resized -= seq->view.members[plan->members[i]].voter;
    if (!seq->request->dry_run && seq->request->kind == RUN_COMMAND) /* a join replaces it */
        machine_emit(seq, EVENT_RESIZED);
    if (plan->spared)
        machine_say(seq, LOG_LEVEL_WARNING,
                    "leaving %s, which owns the slot for a restart: name it if it is gone for good",
                    plan->spared->name);
    if (plan->count > 0 && seq->request->dry_run)
        return machine_finish(seq, "dry-run", "dry run: would evict %s", names);
    if (plan->count > 0)
        return machine_finish(seq, "evicted", "evicted %s", names);
    if (is_named(seq))
        return machine_finish(seq, "already-removed", "%s is already removed",
                              seq->request->evictee);
    return machine_finish(seq, "none-down", "no member is down");
}

static int remove_next(struct sequence *seq)
{
    const struct evict_plan *plan = &seq->evict.plan;
    if (seq->evict.removed == plan->count)
        return finish(seq);
    const struct member *member = &seq->view.members[plan->members[seq->evict.removed]];
    machine_say(seq, LOG_LEVEL_INFO, "%s (%s) is down: %s", member->name, member->id,
                quorum_why_not(member));
    text_copy(seq->action.member, sizeof seq->action.member, member->id);
    return REMOVE;
}

static int free_slot_of(struct sequence *seq, const char *id)
{
    return evict_frees_slot(&seq->found, id) ? FREE : remove_next(seq);
}

/* An election, or a report that is still catching up with a death, may pass. */
static int decide(struct sequence *seq)
{
    const struct request *request = seq->request;
    struct evict_plan *plan = &seq->evict.plan;
    struct evict_question question = {.view = &seq->view,
                                      .barrier = seq->barrier,
                                      .slot = &seq->slot.seen,
                                      .member = is_named(seq) ? seq->evict.id : NULL,
                                      .min_voters = request->min_voters,
                                      .expect_voters = request->expect_voters,
                                      .hearsay = seq->capabilities->states_are_hearsay,
                                      .force = request->force};
    evict_decide(&question, plan);
    seq->found = seq->slot.seen;
    if (!plan->verdict.safe) {
        machine_refuse_by(seq, CAUSE_CLUSTER, plan->verdict);
        seq->block.passing = plan->verdict.may_pass;
        return BLOCKED;
    }
    if (request->dry_run)
        return finish(seq);
    return plan->count == 0 ? free_slot_of(seq, seq->evict.id) : remove_next(seq);
}

static int on_view(struct sequence *seq)
{
    if (machine_failed(seq))
        return machine_fail(seq, seq->view.count > 0 ? CAUSE_CLUSTER : CAUSE_FINAL,
                            &seq->result->error);
    seq->barrier = 0;
    /* The name is looked up once: while we wait, it may pass to the member's replacement. */
    struct error error = {0};
    const struct member *named = is_named(seq) && !seq->evict.id[0]
                                     ? view_lookup(&seq->view, seq->request->evictee, &error)
                                     : NULL;
    if (named)
        text_copy(seq->evict.id, sizeof seq->evict.id, named->id);
    if (!seq->view.leader[0] || !quorum_check_split(&seq->view).safe)
        return decide(seq);
    return error.kind == ERR_USAGE ? machine_fail(seq, CAUSE_FINAL, &error) : WHO_IS_DOWN;
}

static void aim_at_dead(struct sequence *seq)
{
    struct probe_goal *goal = &seq->action.goal;
    text_copy(goal->member, sizeof goal->member, seq->evict.id);
    if (is_named(seq))
        goal->settled = quorum_settled_member_and_rest;
    goal->seeks_dead = true;
    /* A silence takes time to confirm, so the probe gets its whole time whatever --timeout is. */
    seq->action.deadline = seq->action.not_before + seq->capabilities->probe_ms;
    machine_waiting(seq, "the members to show which of them are up");
}

/* A name that no member has may be that of the slot's owner, or of one that we evicted before. */
static bool find_absent(struct sequence *seq, struct error *err)
{
    const struct slot *slot = &seq->slot.seen;
    const struct slot_record *record = &slot->record;
    const char *name = seq->request->evictee;
    if (view_lookup(&seq->view, name, err))
        return error_set(err, ERR_UNAVAILABLE, "%s has only just been listed", name);
    if (slot->state == SLOT_OWNED && !view_find(&seq->view, record->owner_id) &&
        (text_equal(record->owner_id, name) || text_equal(record->owner_name, name)))
        return text_copy(seq->evict.id, sizeof seq->evict.id, record->owner_id);
    err->kind = ERR_USAGE;
    return seq->request->evicted_before;
}

static int on_read(struct sequence *seq)
{
    struct error error;
    if (is_named(seq) && !seq->evict.id[0] && !find_absent(seq, &error))
        return machine_fail(seq, CAUSE_CLUSTER, &error);
    return slot_is_frozen(&seq->slot.seen)
               ? machine_refuse_by(seq, CAUSE_FINAL, judge_owned_slot(&seq->slot.seen, &seq->view))
               : decide(seq);
}

static void prepare_removal(struct sequence *seq)
{
    machine_waiting(seq, "%s to be out of the cluster", view_name(&seq->view, seq->action.member));
}

static int on_removal(struct sequence *seq)
{
    const struct member *member = &seq->view.members[seq->evict.plan.members[seq->evict.removed++]];
    if (machine_failed(seq))
        return machine_doing(seq, "%s has not been removed", member->name);
    seq->outcome.changed = true;
    seq->removed = member->id;
    machine_emit(seq, EVENT_REMOVED);
    return free_slot_of(seq, member->id);
}

/* A server that has come back may have taken the slot anew, for a stop that relies on it. */
static int edit_to_free(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    return text_equal(seen->record.epoch, seq->found.record.epoch) &&
                   evict_frees_slot(seen, seq->found.record.owner_id)
               ? turn_release(seq)
               : DONE;
}

static int on_free(struct sequence *seq)
{
    if (machine_failed(seq))
        return machine_doing(
            seq, "the member is out, but its slot may still be held; repeat this command");
    seq->outcome.changed |= seq->slot.wrote;
    if (seq->slot.wrote)
        machine_say(seq, LOG_LEVEL_INFO, "freed the slot, which %s held",
                    seq->found.record.owner_name);
    return remove_next(seq);
}

#define AFTER_DECISION (TO(REMOVE) | TO(FREE) | TO(FINISHED))

static const struct state TABLE[] = {
    [START] = {"start", .next = TO(VIEW)},
    [VIEW] = {"view", ACTION_VIEW, .handle = on_view, TO(WHO_IS_DOWN), TOLERANT},
    [WHO_IS_DOWN] = {"who-is-down", .machine = &MACHINE_PROVE, aim_at_dead, .next = TO(READ),
                     .retry = VIEW},
    [READ] = {"read-slot", ACTION_SLOT_READ, .handle = on_read, AFTER_DECISION, .retry = VIEW},
    [REMOVE] = {"remove", ACTION_REMOVE, .prepare = prepare_removal, .handle = on_removal,
                AFTER_DECISION, TOLERANT, CAUSE_FINAL},
    [FREE] = {"free", .machine = &MACHINE_UPDATE, .edit = edit_to_free, on_free,
              TO(REMOVE) | TO(FINISHED), TOLERANT},
};

const struct machine MACHINE_EVICT = {"evict", STATES(TABLE)};
