/* What must hold, judged from the true state of the cluster. docs/internals/simulator.md says it in
 * prose. */
#include "sim.h"

#include <inttypes.h>

#include "state/history.h"

void check_fail(struct world *w, const char *invariant, const char *format, ...)
{
    if (w->broken)
        return;
    w->broken = invariant;
    va_list args;
    va_start(args, format);
    text_vformat(w->detail, sizeof w->detail, format, args);
    va_end(args);
    world_say(w, NULL, "VIOLATION of %s: %s", invariant, w->detail);
}

bool check_leaves_for_good(const struct request *request)
{
    return request->goal == GOAL_LEAVE ||
           (request->goal == GOAL_STOP && request->kind == RUN_POWEROFF &&
            request->policy == POLICY_LEAVE_ON_POWEROFF);
}

static bool policy_leaves(const struct world *w, const struct request *request)
{
    bool by_signal = request->policy == POLICY_AUTO && host_signal_leaves(w, request->stop_signal);
    return check_leaves_for_good(request) ||
           (request->goal == GOAL_STOP && (request->policy == POLICY_LEAVE || by_signal));
}

static size_t count_bits(unsigned bits)
{
    size_t count = 0;
    for (; bits; bits >>= 1)
        count += bits & 1;
    return count;
}

/* Four voters are three and a replacement, unless they are what is left of five. */
static size_t whole(const struct world *w, size_t voters)
{
    return voters == 4 && w->founding_voters < 4 ? 3 : voters;
}

static struct node *owner_of_slot(struct world *w)
{
    FOR_EACH_NODE (node, w)
        if (w->slot.state == SLOT_OWNED && text_equal(node->name, w->slot.record.owner_name))
            return node;
    return NULL;
}

void check_void(struct world *w, struct node *node)
{
    if (!node)
        return;
    node->voided_tick = w->tick;
    node->out = node->unvouched = false;
}

void check_nodes(struct world *w)
{
    size_t serving = 0;
    FOR_EACH_NODE (node, w)
        serving += node->voter && cluster_serving(node);
    if (cluster_voters(w) > w->intended) /* as the next resume records */
        w->intended = cluster_voters(w);
    FOR_EACH_NODE (node, w) {
        bool available = node->voter && cluster_serving(node);
        if (node->available && !available)
            node->lost_tick = w->tick;
        node->available = available;
        /* Its vote is back also if another server has it. */
        if (node->out && node->pid != node->out_pid && cluster_serving(node) && !node->unvouched &&
            (node->voter || !node->out_as_voter || serving >= node->out_of_voters))
            node->out = false;
        if (!node->member)
            node->absent_tick = w->tick;
    }
}

static bool was_absent_since(const struct node *node, uint64_t tick)
{
    return !node->member || node->absent_tick >= tick;
}

static void check_evict_frees(struct world *w, const struct late_write *write, struct node *owner)
{
    bool replaced = !text_equal(owner->id, w->slot.record.owner_id);
    if (!replaced && !was_absent_since(owner, write->began_tick))
        check_fail(w, "one at a time", "%s frees the slot of %s, which it has not seen out",
                   write->request.run_id, owner->name);
    check_void(w, owner);
}

/* The writes by which an operator knowingly steps outside the guarantee. */
void check_slot_change(struct world *w, const struct late_write *write)
{
    const struct request *request = &write->request;
    struct node *owner = owner_of_slot(w);
    if (request->goal == GOAL_FREEZE || request->goal == GOAL_THAW)
        return;
    /* To give the slot to a lender or a freeze is to free it, as far as the borrower goes. */
    bool returns = text_starts_with(write->action.record.nonce, "back-") &&
                   !text_equal(write->action.record.nonce, w->slot.record.nonce);
    bool writes = write->action.type == ACTION_SLOT_WRITE && !returns;
    w->slot_shared =
        writes &&
        (!text_starts_with(write->action.record.epoch, request->run_id) ||
         (w->slot_shared && text_equal(write->action.record.epoch, w->slot.record.epoch)));
    if (writes && write->action.record.kind == SLOT_SHUTDOWN)
        FOR_EACH_NODE (node, w)
            check_void(w, node);
    if (request->goal == GOAL_UNLOCK ||
        (writes && write->action.lender.owner_id[0] && !slot_is_lent(&w->slot)))
        check_void(w, owner);
    if (request->goal == GOAL_EVICT)
        check_evict_frees(w, write, owner);
    if (owner != write->node || request->goal == GOAL_EVICT)
        return;
    bool for_good = check_leaves_for_good(request) || w->slot.record.kind == SLOT_LEAVE;
    if (!writes && for_good && was_absent_since(owner, write->began_tick))
        check_void(w, owner);
    if (request->goal == GOAL_RESUME && request->kind != RUN_START &&
        w->slot.record.kind == SLOT_LEAVE)
        check_void(w, owner);
    if (write->stray || (writes && write->action.record.kind == SLOT_LEAVE))
        owner->drain_voided_tick = w->tick;
    /* After a resume while it is being stopped, or a leave that fails, the slot may lapse. */
    if (writes && (request->goal == GOAL_RESUME || write->action.record.kind == SLOT_LEAVE))
        owner->unpinned_tick = w->tick;
    owner->unvouched &= owner->unpinned_tick != w->tick;
    if (write->stray && owner->out_by_drain)
        owner->out = false;
}

/* An owner that is no member has lost its turn if it was leaving, or if others make up the count.
 */
static void note_probe(struct world *w, struct run *run)
{
    run->caught_up = 0;
    for (size_t i = 0; i < run->view.count; i++) {
        const struct member *member = &run->view.members[i];
        const struct node *node = cluster_find(w, member->id);
        if (node && member->voter && member->state == MEMBER_UP &&
            member->index >= run->seq.action.goal.barrier)
            run->caught_up |= node_bit(w, node);
    }
    const struct slot_record *record = &w->slot.record;
    if (w->slot.state == SLOT_OWNED && !view_find(&run->view, record->owner_id) &&
        (record->kind == SLOT_LEAVE || count_bits(run->caught_up) >= whole(w, record->voters)))
        check_void(w, owner_of_slot(w));
}

static void note_reading(struct job *job)
{
    struct run *run = &job->run;
    const struct slot *slot = &run->slot;
    run->saw_shutdown |= slot_is_kind(slot, SLOT_SHUTDOWN);
    if (slot_is_frozen(slot))
        run->frozen_revision = slot->revision;
    run->met_own_loan |= slot_is_lent(slot) && slot_owned_by(slot, job->node->id) &&
                         !turn_is_our_nonce(&run->seq, slot->record.epoch);
    if (slot->stale)
        return;
    if (turn_is_our_nonce(&run->seq, slot->record.nonce))
        run->known_revision = slot->revision;
    if (!run->read_slot && run->request.goal == GOAL_RESUME && run->request.kind != RUN_START)
        run->stray =
            slot_is_kind(slot, SLOT_DRAIN) && (!text_equal(slot->record.epoch, job->epoch) ||
                                               job->drain.tick <= job->node->drain_voided_tick);
    run->read_slot = true;
}

/* A name means the first member that was seen with it, and failing that the slot's owner. */
static void note_evictee(struct run *run)
{
    const struct result *result = &run->result;
    const char *name = run->request.evictee;
    struct error ignored;
    const struct member *listed =
        run_is_in(run, "view") ? view_lookup(result->view, name, &ignored) : NULL;
    bool deciding = run_is_in(run, "read-slot") && !result->slot->stale;
    if (deciding)
        text_copy(run->decided_epoch, sizeof run->decided_epoch, result->slot->record.epoch);
    if (!run->meant[0] && listed)
        text_copy(run->meant, sizeof run->meant, listed->id);
    else if (!run->meant[0] && deciding && !view_lookup(&run->view, name, &ignored) &&
             text_equal(result->slot->record.owner_name, name))
        text_copy(run->meant, sizeof run->meant, result->slot->record.owner_id);
}

void check_event(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    const struct result *result = &run->result;
    enum action_type type = run->seq.action.type;
    run->told_it_leads = false;
    if (run->seq.depth > 1 && run->seq.frames[1].machine == &MACHINE_UNDO)
        run->could_not_undo |= call_failed(result) && !result->called_off;
    if (call_failed(result))
        return;
    if (type == ACTION_SLOT_DELETE)
        run->could_not_undo &= run->began_site_steps || job->node->maintenance;
    run->began_site_steps &= type != ACTION_CALL_OFF;
    if (result->view) {
        const struct member *self = view_find(result->view, job->node->id);
        run->voters = view_voters(result->view);
        run->claim.voter = self && self->voter;
    }
    if (run->request.goal == GOAL_EVICT)
        note_evictee(run);
    if (type == ACTION_PROBE)
        note_probe(w, run);
    if (type == ACTION_SLOT_READ)
        note_reading(job);
    if (type == ACTION_SLOT_WRITE)
        run->known_revision = result->number;
    run->told_it_leads = type == ACTION_LEADER && text_equal(result->leader, job->node->id);
}

static bool changes_something(enum action_type type)
{
    return type != ACTION_IDENTIFY && type != ACTION_VIEW && type != ACTION_SLOT_READ &&
           type != ACTION_PROBE && type != ACTION_SERVE && type != ACTION_LEADER;
}

/* Has this run just read a slot that is its own to enter, and yet chosen to wait or give up? */
static bool queues_behind_itself(const struct job *job)
{
    const struct run *run = &job->run;
    const struct slot *slot = run->result.slot;
    if (!slot || call_failed(&run->result) || slot->stale || !slot_owned_by(slot, job->node->id) ||
        run->seq.queue.watched_revision != slot->revision || slot_is_lent(slot) ||
        slot->revision == run->frozen_revision)
        return false;
    return run->request.goal == GOAL_STOP ||
           (run->request.goal == GOAL_DRAIN && slot->record.kind == SLOT_DRAIN &&
            text_equal(slot->record.reason, run->request.reason));
}

static void check_entry(struct world *w, const struct job *job)
{
    if (queues_behind_itself(job))
        check_fail(w, "re-entry", "%s queues behind its own member", job->run.request.run_id);
}

void check_skipping(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    unsigned skipped = run->seq.outcome.skipped & (STEP_SLOT | STEP_PROOF);
    if ((skipped & ~run->excused) && !excuses_allow(w, job, skipped))
        check_fail(w, request_is_stop_event(&run->request) ? "doubt waits" : "failing closed",
                   "%s skips the slot or the proof with no excuse", run->request.run_id);
    run->excused = skipped;
}

void check_action(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    const struct action *action = &run->seq.action;
    const char *id = run->request.run_id;
    check_entry(w, job);
    if (run_is_in(run, "take"))
        run->claim.tick = w->tick;
    if (action->deadline >= NEVER)
        check_fail(w, "termination", "%s makes a call with no deadline", id);
    if (run->request.dry_run && changes_something(action->type))
        check_fail(w, "dry run", "%s goes on to %s", id, sequence_state_name(&run->seq).text);
    if (run->owes_cancel && action->type != ACTION_TRANSFER_CANCEL)
        check_fail(w, "hand-over", "%s leaves a stuck hand-over blocking writes", id);
    run->owes_cancel = false;
    if (!run_is_in(run, "transfer") && !run_is_in(run, "handover"))
        return;
    const struct node *to = cluster_find(w, action->member);
    bool is_own = run_is_in(run, "transfer");
    if (is_own && !run->told_it_leads)
        check_fail(w, "hand-over", "%s has not just seen that it leads", id);
    if (to && ((is_own && to == job->node) || !(run->caught_up & node_bit(w, to))))
        check_fail(w, "hand-over", "%s names %s, which is no caught-up voter", id, to->name);
}

struct claim check_claim(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    unsigned skipped = run->seq.outcome.skipped & (STEP_SLOT | STEP_PROOF);
    struct claim claim = run->claim;
    if (job->node->member || !w->flavour->capabilities.exits_after_leave) /* or it goes by itself */
        check_before_stop(w, run);
    bool out_anyway = !claim.tick && was_absent_since(job->node, run->began_tick);
    /* Only the marked process owns the slot of a `stop` that leaves by policy. */
    bool outlived = run->request.goal == GOAL_STOP && !check_leaves_for_good(&run->request) &&
                    job->node->pid != run->pid;
    claim.led = run->seq.outcome.transfer != TRANSFER_DONE &&
                run->seq.outcome.transfer != TRANSFER_NOT_LEADER;
    claim.is_drain = run->request.goal == GOAL_DRAIN;
    claim.guaranteed =
        !skipped && !run->saw_shutdown && !run->paused_after_renewal && !out_anyway && !outlived;
    if (claim.guaranteed && !claim.tick)
        check_fail(w, "one at a time", "%s goes on without ever asking for the slot",
                   run->request.run_id);
    return claim;
}

/* A member that failed after the slot was asked for cannot be held against bowout. */
static bool failed_since(const struct node *node, const struct claim *claim)
{
    return !node->available && !node->out && node->lost_tick >= claim->tick &&
           node->lost_tick >= claim->steps_tick;
}

/* The most votes that another member could get once this one is down. Nor can a link that was cut
 * since be held against bowout. */
static size_t count_votes_without(struct world *w, const struct node *node,
                                  const struct claim *claim, bool only_voters)
{
    size_t most = 0;
    FOR_EACH_NODE (candidate, w) {
        size_t votes = 0;
        FOR_EACH_NODE (other, w)
            votes += other != node && (other->voter || !only_voters) &&
                     (other->available || failed_since(other, claim)) &&
                     cluster_linked(w, candidate, other, claim->led ? 0 : claim->tick);
        if (candidate != node && votes > most)
            most = votes;
    }
    return most;
}

void check_takedown(struct world *w, struct node *node, const struct claim *claim, bool removal)
{
    history_note_restart(&w->restarted, node->id);
    if (!claim->guaranteed || claim->tick <= node->voided_tick || !node->voter)
        return;
    w->tally->takedowns++;
    size_t voters = removal ? 0 : 1;
    size_t remaining = count_votes_without(w, node, claim, false);
    FOR_EACH_NODE (other, w) {
        if (other == node)
            continue;
        if (other->out)
            check_fail(w, "one at a time", "%s goes down while %s is not back", node->name,
                       other->name);
        voters += other->voter || failed_since(other, claim);
    }
    /* An eviction since the claim has lowered the quorum too. */
    if (remaining <= voters / 2 &&
        count_votes_without(w, node, claim, true) <= (cluster_voters(w) - removal) / 2)
        check_fail(w, "quorum", "%s goes down, and %zu of %zu voters remain", node->name, remaining,
                   voters);
    node->out = true;
    node->unvouched = w->site.after_start_ms > 0 && node->unpinned_tick < claim->tick &&
                      w->slot.record.kind != SLOT_LEAVE;
    node->out_pid = node->pid;
    node->out_by_drain = claim->is_drain;
    node->out_as_voter = claim->voter;
    node->out_of_voters = owner_of_slot(w) == node ? w->slot.record.voters : NODES_MAX;
}

void check_leave(struct world *w, struct job *job)
{
    const struct run *run = &job->run;
    const char *id = run->request.run_id;
    if (!policy_leaves(w, &run->request))
        check_fail(w, "membership", "%s leaves against its policy", id);
    if (!run->claim.tick || (run->seq.outcome.skipped & (STEP_SLOT | STEP_PROOF)))
        check_fail(w, "membership", "%s leaves without the slot and a proof", id);
    if (run->claim.voter && run->voters <= run->request.min_voters)
        check_fail(w, "membership", "%s leaves %zu voters, with --min-voters %zu", id,
                   run->voters - 1, run->request.min_voters);
}

void check_eviction(struct world *w, struct job *job, struct node *node)
{
    const struct run *run = &job->run;
    const struct request *request = &run->request;
    const char *id = request->run_id;
    bool named = request->evictee[0];
    w->tally->evictions++;
    if (!(run->seen_down & node_bit(w, node)) || (named && !text_equal(run->meant, node->id)))
        check_fail(w, "membership", "%s evicts %s, which was up or was not named", id, node->name);
    if (!named && slot_owned_by(&run->slot, node->id) && run->slot.record.kind != SLOT_LEAVE)
        check_fail(w, "membership", "%s evicts %s, which is only restarting", id, node->name);
    if (view_find(&run->view, node->id)->voter && run->voters <= request->min_voters)
        check_fail(w, "membership", "%s leaves %zu voters, with --min-voters %zu", id,
                   run->voters - 1, request->min_voters);
    /* If it has come back since the probe, another's proof may rest on it. */
    FOR_EACH_NODE (other, w)
        if (other == node || cluster_serving(node))
            check_void(w, other);
}

/* A slot that was taken after the decision is that of a server that came back. */
static void check_evicted_holds_no_slot(struct world *w, const struct run *run)
{
    const struct slot_record *record = &w->slot.record;
    if (slot_owned_by(&w->slot, run->meant) && record->kind != SLOT_SHUTDOWN &&
        text_equal(record->epoch, run->decided_epoch))
        check_fail(w, "slot freed", "%s evicts %s, and leaves its slot", run->request.run_id,
                   record->owner_name);
}

static void check_refusal(struct world *w, struct job *job)
{
    const struct run *run = &job->run;
    const char *id = run->request.run_id;
    w->tally->refusals++;
    if (run->signalled || run->removed || run->set_maintenance || run->seq.outcome.changed)
        check_fail(w, "exit 3", "%s refuses after it has changed something", id);
    /* A write of which the run never learnt may still land. It is a `stop`, which lapses. */
    if (run->known_revision && run->known_revision == w->slot.revision &&
        turn_is_our_nonce(&run->seq, w->slot.record.epoch) && !w->slot_shared)
        check_fail(w, "exit 3", "%s refuses and keeps the slot", id);
}

/* As after a refusal, a write of which the run never learnt may still land, and then lapses. */
bool check_keeps_slot(const struct world *w, const struct job *job)
{
    bool is_known =
        job->run.known_revision == w->slot.revision || !slot_is_kind(&w->slot, SLOT_STOP);
    return slot_owned_by(&w->slot, job->node->id) && is_known && !job->run.could_not_undo &&
           turn_is_our_nonce(&job->run.seq, w->slot.record.epoch);
}

void check_called_off(struct world *w, const struct job *job)
{
    const struct run *run = &job->run;
    const struct node *node = job->node;
    const char *id = run->request.run_id;
    if (node->pid != run->pid || node->signalled || !node->member)
        check_fail(w, "call-off", "%s is called off, and its server has been touched", id);
    if (!run->seq.outcome.called_off || run->seq.outcome.drained)
        check_fail(w, "call-off", "%s is called off, and does not say so", id);
    if (check_keeps_slot(w, job))
        check_fail(w, "call-off", "%s is called off, and keeps the slot", id);
    if (run->withdrawn || ((run->set_maintenance || run->began_site_steps) && !run->could_not_undo))
        check_fail(w, "call-off", "%s is called off, and its member stays out of service", id);
}

int64_t check_wait_end(const struct run *run)
{
    const struct request *request = &run->request;
    return duration_max(run->saw_new_owner, run->began) + request->wait_ms + request->hold_ms;
}

void check_outcome(struct world *w, struct job *job)
{
    const struct run *run = &job->run;
    const struct request *request = &run->request;
    const struct outcome *outcome = &run->seq.outcome;
    const char *id = request->run_id;
    bool runs = run->pid && run->pid == job->node->pid;
    bool done = outcome->exit_code == EXIT_DONE && !request->dry_run;
    int64_t budget = check_wait_end(run) - run->began + request_allowance_ms(request);
    check_entry(w, job);
    if (outcome->exit_code == EXIT_REFUSED)
        check_refusal(w, job);
    if (done && request->goal == GOAL_EVICT)
        check_evicted_holds_no_slot(w, run);
    /* Runs that go together share their time, which fleet.c judges. */
    if (request_is_stop_event(request) && !request->together && !run->paused &&
        w->now - run->began > budget)
        check_fail(w, "budget", "%s takes %" PRId64 " ms of %" PRId64, id, w->now - run->began,
                   budget);
    if ((request_is_stop_event(request) || (done && request_stops(request))) && runs &&
        request->extent == EXTENT_ALL && !(run->could_not_signal && !done))
        check_fail(w, "true report", "%s ends, and the server still runs", id);
    if ((outcome->left || (done && request->goal == GOAL_LEAVE)) &&
        !was_absent_since(job->node, run->began_tick))
        check_fail(w, "true report", "%s says that it left, and it has not", id);
}
