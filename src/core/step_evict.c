#include "core/step_evict.h"

#include "core/steps.h"

#define LOOK_AGAIN_MS 250
#define FREE_ATTEMPTS_MAX 3

static const struct slot NO_SLOT = {.state = SLOT_FREE};

static bool is_named(const struct sequence *seq)
{
    return seq->request.evictee[0] != '\0';
}

const char *evict_subject(const struct sequence *seq)
{
    return is_named(seq) ? view_name(&seq->view, seq->request.evictee) : "the dead members";
}

/* An election, or a report that is still catching up with a death, is waited out. */
static bool look_again(struct sequence *seq, const char *why)
{
    int64_t end = seq->wait_end + seq->request.timeout_ms;
    if (seq->now + LOOK_AGAIN_MS >= end)
        return false;
    step_waiting(seq, end, "the cluster to settle (%s)", why);
    step_go_after(seq, STATE_EVICT_VIEW, LOOK_AGAIN_MS);
    return true;
}

static void look_failed(struct sequence *seq, const struct error *error)
{
    if (!error_is_transient(error->kind) || seq->view.count == 0 || !look_again(seq, error->text))
        step_fail(seq, error);
}

static void finish(struct sequence *seq)
{
    const struct evict_plan *plan = &seq->evict.plan;
    char names[ERROR_TEXT_MAX];
    evict_list(plan, &seq->view, names, sizeof names);
    step_not_waiting(seq);
    if (plan->spared)
        step_say(seq, LOG_LEVEL_WARNING,
                 "leaving %s, which owns the slot for a restart: name it if it is gone for good",
                 plan->spared->name);
    if (plan->count > 0 && seq->request.dry_run)
        step_done(seq, "dry-run", "dry run: would evict %s", names);
    else if (plan->count > 0)
        step_done(seq, "evicted", "evicted %s", names);
    else if (is_named(seq))
        step_done(seq, "already-removed", "%s is already removed", seq->request.evictee);
    else
        step_done(seq, "none-down", "no member is down");
}

static void remove_next(struct sequence *seq)
{
    const struct evict_plan *plan = &seq->evict.plan;
    if (seq->evict.removed == plan->count) {
        finish(seq);
        return;
    }
    const struct member *member = &seq->view.members[plan->members[seq->evict.removed]];
    step_say(seq, LOG_LEVEL_INFO, "%s (%s) is down: %s", member->name, member->id,
             quorum_why_not(member));
    text_copy(seq->action.member, sizeof seq->action.member, member->id);
    step_go(seq, STATE_EVICT_REMOVE);
    step_waiting(seq, seq->action.deadline, "%s to be out of the cluster", member->name);
}

/* Frees the slot as last seen, if it is that of `id`, which is out. */
static void free_slot_of(struct sequence *seq, const char *id)
{
    if (evict_frees_slot(&seq->slot.seen, id))
        step_release(seq, STATE_EVICT_FREE);
    else
        remove_next(seq);
}

static void decide(struct sequence *seq)
{
    struct evict_plan *plan = &seq->evict.plan;
    struct evict_question question = {.view = &seq->view,
                                      .barrier = seq->barrier,
                                      .slot = &seq->slot.seen,
                                      .member = is_named(seq) ? seq->evict.id : NULL,
                                      .min_voters = seq->request.min_voters,
                                      .expect_voters = seq->request.expect_voters,
                                      .hearsay = seq->capabilities->states_are_hearsay,
                                      .force = seq->request.force};
    evict_decide(&question, plan);
    if (!plan->verdict.safe) {
        if (plan->verdict.hopeless || !look_again(seq, plan->verdict.why))
            step_refuse(seq, plan->verdict.code, plan->verdict.why, plan->verdict.fix);
    } else if (seq->request.dry_run) {
        finish(seq);
    } else if (plan->count == 0) {
        free_slot_of(seq, seq->evict.id);
    } else {
        remove_next(seq);
    }
}

static void probe(struct sequence *seq)
{
    step_probe(seq, STATE_EVICT_PROBE, seq->evict.id,
               is_named(seq) ? quorum_settled_member_and_rest : quorum_settled_all);
    seq->action.goal.seeks_dead = true;
    /* A silence takes time to confirm, so the probe gets its whole time whatever --timeout is. */
    seq->action.deadline = seq->now + seq->capabilities->probe_ms;
    step_waiting(seq, seq->action.deadline, "the members to show which of them are up");
}

void evict_on_view(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        look_failed(seq, &event->error);
        return;
    }
    step_take_view(seq, event->view);
    seq->barrier = 0;
    /* The name is looked up once: while we wait, it may pass to the member's replacement. */
    struct error error = {0};
    const struct member *named = is_named(seq) && !seq->evict.id[0]
                                     ? view_lookup(&seq->view, seq->request.evictee, &error)
                                     : NULL;
    if (named)
        text_copy(seq->evict.id, sizeof seq->evict.id, named->id);

    if (!seq->view.leader[0] || !quorum_check_split(&seq->view).safe)
        decide(seq);
    else if (error.kind == ERR_USAGE)
        step_fail(seq, &error);
    else if (seq->request.dry_run)
        probe(seq);
    else
        step_go(seq, STATE_EVICT_BARRIER);
}

void evict_on_barrier(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        look_failed(seq, &event->error);
        return;
    }
    seq->barrier = event->number;
    probe(seq);
}

void evict_on_probe(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        look_failed(seq, &event->error);
        return;
    }
    step_take_view(seq, event->view);
    step_go(seq, STATE_EVICT_READ);
}

/* A name that no member has may be that of the slot's owner, or of one that we evicted before. */
static bool find_absent(struct sequence *seq, struct error *err)
{
    const struct slot *slot = &seq->slot.seen;
    const struct slot_record *record = &slot->record;
    const char *name = seq->request.evictee;
    if (view_lookup(&seq->view, name, err))
        return error_set(err, ERR_UNAVAILABLE, "%s has only just been listed", name);
    if (slot->state == SLOT_OWNED && !view_find(&seq->view, record->owner_id) &&
        (text_equal(record->owner_id, name) || text_equal(record->owner_name, name)))
        return text_copy(seq->evict.id, sizeof seq->evict.id, record->owner_id);
    err->kind = ERR_USAGE;
    return seq->request.evicted_before;
}

void evict_on_read(struct sequence *seq, const struct event *event)
{
    struct error error;
    bool failed = step_read_failed(event, &error);
    if (!failed)
        turn_see(seq, event->slot);
    if (failed || (is_named(seq) && !seq->evict.id[0] && !find_absent(seq, &error)))
        look_failed(seq, &error);
    else if (!freeze_refuses(seq))
        decide(seq);
}

void evict_on_remove(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        struct error error = event->error;
        error_wrap(&error, "%s has not been removed", view_name(&seq->view, seq->action.member));
        step_fail(seq, &error);
        return;
    }
    step_not_waiting(seq);
    seq->outcome.changed = true;
    seq->evict.removed++;
    free_slot_of(seq, seq->action.member);
}

static void free_failed(struct sequence *seq, const struct error *cause)
{
    struct error error = *cause;
    if (++seq->evict.free_attempts < FREE_ATTEMPTS_MAX) {
        step_go_after(seq, STATE_EVICT_FREE_READ, error.kind == ERR_CONFLICT ? 0 : LOOK_AGAIN_MS);
        return;
    }
    error_wrap(&error, "the member is out, but its slot may still be held; repeat this command");
    step_fail(seq, &error);
}

void evict_on_free(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        free_failed(seq, &event->error);
        return;
    }
    step_say(seq, LOG_LEVEL_INFO, "freed the slot, which %s held",
             seq->slot.seen.record.owner_name);
    seq->outcome.changed = true;
    turn_see(seq, &NO_SLOT);
    remove_next(seq);
}

void evict_on_free_read(struct sequence *seq, const struct event *event)
{
    struct error error;
    if (step_read_failed(event, &error)) {
        free_failed(seq, &error);
        return;
    }
    /* A server that has come back may have taken the slot anew, for a stop that relies on it. */
    struct slot_record evicted = seq->slot.seen.record;
    bool same = text_equal(event->slot->record.epoch, evicted.epoch);
    turn_see(seq, same ? event->slot : &NO_SLOT);
    free_slot_of(seq, evicted.owner_id);
}
