/* Takes the slot: one that is free, this member's own, or lapsed. A stop event whose time is up
 * borrows another's, so that the next one whose time is up does not go with it. */
#include <string.h>

#include "core/budget.h"
#include "core/machines/prove.h"
#include "core/pace.h"
#include "core/turn.h"
#include "util/calendar.h"

#define POLL_MS 250
/* A leader leaves a free slot alone for longer than a queueing follower takes to see it. */
#define LEADER_YIELD_MS 1200
#define OWNER_PROBE_EVERY_MS SECONDS(1)
/* Past --wait, a command starts its watch afresh only this often: an owner enters and renews. */
#define OVERTIME_CHANGES_MAX 4
/* A member's pre-check must end in the first half of its time slice. The second is for
 * its transfer and its exit, and for clocks that disagree. */
#define SLICE_MS SECONDS(8)

enum {
    SURVEY = 1,
    WATCH_OWNER,
    RETURN_LOAN,
    OWNED,
    MAY_BORROW,
    PRECHECK,
    AWAIT_HOST,
    TAKE,
    SLICE
};

static const struct skip WITHOUT_SLOT = {STEP_SLOT, "going on without the slot", DONE, NULL};

static struct slot_record make_record(const struct sequence *seq)
{
    const struct request *request = seq->request;
    const struct member *self = machine_self(seq);
    struct slot_record record = {
        .owner_voter = self && self->voter,
        .kind = request->goal == GOAL_SHUTDOWN ? SLOT_SHUTDOWN : SLOT_STOP,
        .voters = view_voters(&seq->view),
        .allowance_ms = request_allowance_ms(request),
        .settle_ms = request->settle_ms,
    };
    text_copy(record.owner_id, sizeof record.owner_id, seq->self.id);
    text_copy(record.owner_name, sizeof record.owner_name, machine_name(seq));
    text_copy(record.reason, sizeof record.reason, request->reason);
    calendar_format((request->clock_offset_ms + seq->now) / 1000, record.since,
                    sizeof record.since);
    if (RULE(STOP_SETS_MARK) && request->goal != GOAL_DRAIN)
        record.mark = seq->process.mark;
    return record;
}

/* Another run may still rely on what the record says, so nothing in it gets weaker. */
static struct slot_record make_entry(const struct sequence *seq, const struct slot_record *found)
{
    struct slot_record ours = make_record(seq);
    bool stronger =
        found->kind == SLOT_LEAVE || (RULE(STOP_KEEPS_DRAIN) && found->kind == SLOT_DRAIN);
    struct slot_record entry = stronger && ours.kind == SLOT_STOP ? *found : ours;
    text_copy(entry.epoch, sizeof entry.epoch, found->epoch);
    text_copy(entry.since, sizeof entry.since, found->since);
    entry.owner_voter = ours.owner_voter || found->owner_voter;
    entry.voters = found->voters;
    entry.pinned = found->pinned;
    entry.allowance_ms = duration_max(ours.allowance_ms, found->allowance_ms);
    entry.mark = ours.mark.pid ? ours.mark : found->mark;
    return entry;
}

static int edit_to_take(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    struct slot_record record = make_record(seq);
    seq->slot.asked = true;
    if (seen->state == SLOT_OWNED && turn_is_our_nonce(seq, seen->record.nonce))
        return DONE; /* only the reply was lost */
    if (slot_owned_by(seen, seq->self.id) && !seq->attempt.borrows) {
        seq->slot.entered = seen->record;
        record = make_entry(seq, &seen->record);
    }
    turn_write(seq, &record);
    if (seq->attempt.borrows)
        seq->action.lender = seen->record;
    return TURN_WRITE;
}

static int on_take(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    const struct slot_record *lender = &seen->lender;
    seq->attempt.borrows = false;
    if (seq->result->error.kind == ERR_NO_SPACE && request_is_stop_event(seq->request) &&
        !seq->request->in_group)
        return SLICE;
    seq->queue.lost_races += seq->result->error.kind == ERR_CONFLICT && !seq->queue.in_line;
    if (machine_failed(seq))
        return BLOCKED;
    seq->queue.lost_races = 0;
    seq->queue.has_waited_in_line = false;
    seq->slot.owned = seq->slot.confirmed = true;
    text_copy(seq->slot.epoch, sizeof seq->slot.epoch, seen->record.epoch);
    seq->outcome.took_slot = turn_is_our_nonce(seq, seen->record.epoch);
    seq->outcome.out_of_time |= slot_is_lent(seen);
    if (lender->kind == SLOT_FREEZE)
        machine_skip(seq, STEP_SLOT, "going on in spite of %s (since %s: %s)", lender->owner_name,
                     lender->since, lender->reason);
    else if (slot_is_lent(seen))
        machine_skip(
            seq, STEP_SLOT, "going on out of turn: borrowed the slot from %s (%s since %s: %s)",
            lender->owner_name, slot_kind_word(lender->kind), lender->since, lender->reason);
    else if (seq->outcome.took_slot && slot_is_frozen(seen))
        machine_say(seq, LOG_LEVEL_WARNING, "took the slot in spite of the freeze by %s: %s",
                    seen->freeze.user, seen->freeze.reason);
    else if (seq->outcome.took_slot)
        machine_say(seq, LOG_LEVEL_INFO, "took %s", machine_turn_word(seq));
    else
        machine_say(seq, LOG_LEVEL_INFO, "%s owns %s already", machine_name(seq),
                    machine_turn_word(seq));
    return DONE;
}

static int take_with_host(const struct sequence *seq)
{
    return seq->request->together ? AWAIT_HOST : TAKE;
}

static void prepare_await_host(struct sequence *seq)
{
    seq->action.stage = STAGE_MAY_TAKE;
}

/* A member whose last attempt failed first shows that the next can pass, so that it does not keep
 * the slot from whoever is mending the cluster. */
static int take(struct sequence *seq)
{
    if (seq->request->dry_run)
        return DONE;
    return RULE(PRECHECK_BEFORE_SLOT) && seq->wait.doubted && seq->now < seq->budget.wait_end &&
                   !seq->request->in_group
               ? PRECHECK
               : take_with_host(seq);
}

static const struct skip UNCHECKED = {.next = TAKE};

static int on_precheck(struct sequence *seq)
{
    struct verdict verdict = prove_judge(seq);
    return verdict.safe ? take_with_host(seq) : prove_refuse(seq, &verdict);
}

/* How long it is since our last time slice began. Members have theirs in the order of their ids. */
static int64_t into_slice(const struct sequence *seq)
{
    int64_t rank = 0;
    for (size_t i = 0; i < seq->view.count; i++)
        rank += strcmp(seq->view.members[i].id, seq->self.id) < 0;
    int64_t round = SLICE_MS * duration_max((int64_t)seq->view.count, 1);
    return (seq->request->clock_offset_ms + seq->now + round - rank * SLICE_MS) % round;
}

static int wait_for_slice(struct sequence *seq, const char *why)
{
    return machine_refuse(seq, CAUSE_TURN, "no-space", "",
                          "the store is full, so members take turns by the clock: %s", why);
}

/* A store that is full takes no slot, just when every member is restarted to give it more room.
 * Stop events then take turns by the time of day. That rests on clocks that agree to about two
 * seconds, and keeps members apart only until the proof can see one go. */
static int on_slice(struct sequence *seq)
{
    struct verdict verdict = prove_judge(seq);
    if (!verdict.safe)
        return prove_refuse(seq, &verdict);
    /* Of five, one that is down in its turn would pass the proof. A wait that has an end keeps its
     * last part for the slices, since that member may never come back. */
    if (seq->now < seq->budget.wait_end - seq->request->wait_ms / 2 &&
        quorum_count(&seq->view, seq->barrier, seq->self.id) < view_voters(&seq->view) - 1)
        return wait_for_slice(seq, "another member is down");
    if (RULE(FULL_STORE_SLICES) && into_slice(seq) >= SLICE_MS / 2)
        return wait_for_slice(seq, "it is another's time");
    machine_skip(
        seq, STEP_SLOT,
        "going on without the slot: the store is full, so members take turns by the clock");
    return DONE;
}

static bool may_a_follower_want_a_turn(const struct sequence *seq)
{
    for (size_t i = 0; i < seq->view.count; i++) {
        const struct member *member = &seq->view.members[i];
        if (member->voter && !text_equal(member->id, seq->self.id) &&
            !turn_has_gone_before(seq, member->id))
            return true;
    }
    return false;
}

/* A leader that goes last makes a whole roll cost one change of leader. */
static int meet_free_slot(struct sequence *seq)
{
    struct queue *queue = &seq->queue;
    timer_note(&queue->vacancy, true, seq->now);
    int64_t due = duration_min(queue->vacancy.since + LEADER_YIELD_MS, seq->budget.wait_end);
    if (queue->met_leave) { /* or the record would count the member that has left */
        queue->met_leave = false;
        return SURVEY;
    }
    if (!RULE(LEADER_GOES_LAST) || !machine_leads(seq) || seq->now >= due ||
        seq->request->goal == GOAL_SHUTDOWN || !may_a_follower_want_a_turn(seq))
        return take(seq);
    seq->pause_ms = duration_min(POLL_MS, due - seq->now);
    return SURVEY;
}

/* It is left to those who are ahead in the queue, for as long as it takes them to notice. */
static int meet_free_place(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    struct queue *queue = &seq->queue;
    int64_t patience_ms = RULE(QUEUE_KEEPS_ORDER) ? pace_patience_ms(&seen->group) : 0;
    if (seen->revision != queue->watched_revision) {
        queue->watched_revision = seen->revision;
        queue->watched_since = seq->now;
        timer_note(&queue->vacancy, false, seq->now);
    }
    timer_note(&queue->vacancy, true, seq->now);
    bool is_due = queue->vacancy.length_ms >= patience_ms &&
                  (patience_ms == 0 || RULE(DEAD_WAITERS_ARE_PASSED));
    queue->overtakes = is_due && patience_ms > 0;
    return is_due || seq->now >= seq->budget.wait_end ? take(seq) : OWNED;
}

static bool watches_past_wait(const struct sequence *seq)
{
    return RULE(WATCH_PAST_WAIT) && !request_may_skip(seq->request) && !seq->request->dry_run &&
           seq->now >= seq->budget.wait_end && seq->queue.overtime_changes <= OVERTIME_CHANGES_MAX;
}

/* For so long an owner must be seen back, so that its resume can pin the slot if it has to settle.
 * By default that is as long as to settle takes. */
static int64_t time_to_pin_ms(const struct slot_record *record)
{
    return RULE(WATCH_FOR_ALLOWANCE) && RULE(OWNER_HAS_TIME_TO_PIN) ? record->allowance_ms / 3 * 2
                                                                    : 0;
}

static bool owner_probe_is_due(const struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    if (seq->request->dry_run || slot_owned_by(seen, seq->self.id) ||
        seq->now < seq->queue.next_probe || !slot_may_lapse(seen, &seq->view))
        return false;
    return !view_find(&seq->view, seen->record.owner_id) ||
           seq->now - seq->queue.watched_since >=
               seen->record.allowance_ms - time_to_pin_ms(&seen->record) ||
           watches_past_wait(seq);
}

static int meet_owner(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    struct queue *queue = &seq->queue;
    queue->met_owner = true;
    queue->met_leave = slot_is_kind(seen, SLOT_LEAVE);
    timer_note(&queue->vacancy, false, seq->now);
    if (seen->revision != queue->watched_revision) {
        queue->watched_revision = seen->revision;
        queue->watched_since = seq->now;
        queue->next_probe = 0;
        timer_note(&queue->owner_back, false, seq->now);
        queue->takeover = TAKEOVER_NEVER;
        queue->overtime_changes += seq->now >= seq->budget.wait_end;
    }
    if (!slot_may_lapse(seen, &seq->view)) /* its owner may have dropped out while we watched */
        queue->takeover = TAKEOVER_NEVER;
    queue->watched_ms = seq->now - queue->watched_since;
    return owner_probe_is_due(seq) ? WATCH_OWNER : OWNED;
}

/* A drain waits for a leave of the same member, and for a drain that someone else asked for. A
 * borrowed slot is no turn, so only a run that may go out of turn enters one. */
static bool may_enter(const struct sequence *seq, const struct slot *seen)
{
    if (request_may_skip(seq->request) ? !slot_owned_by(seen, seq->self.id)
                                       : !slot_admits(seen, seq->self.id) || slot_is_lent(seen))
        return false;
    if (seq->request->goal != GOAL_DRAIN)
        return RULE(STOP_REENTERS);
    if (seen->record.kind != SLOT_DRAIN)
        return seen->record.kind != SLOT_LEAVE;
    return text_equal(seen->record.reason, seq->request->reason) ? RULE(REPEAT_IS_TAKER)
                                                                 : !RULE(DRAIN_WAITS_FOR_DRAIN);
}

/* A command does not queue for a freeze that will outlast its wait. */
static bool is_frozen_out(const struct sequence *seq, const struct slot *seen)
{
    int64_t until = seen->freeze.until;
    return slot_is_frozen(seen) && !request_may_skip(seq->request) &&
           (!until || SECONDS(until) > seq->request->clock_offset_ms + seq->budget.wait_end);
}

static int after_survey(struct sequence *seq)
{
    const struct slot heeded = turn_heeded(seq);
    const struct slot *seen = &heeded;
    if (!machine_is_due(seq, STEP_SLOT))
        return DONE;
    seq->queue.in_line = seen->group.queued;
    seq->queue.has_waited_in_line |= seen->group.queued;
    seq->queue.overtakes = false;
    if (seen->state == SLOT_FREE)
        return seq->request->in_group ? meet_free_place(seq) : meet_free_slot(seq);
    if (turn_is_our_nonce(seq, seen->record.epoch) && turn_is_our_nonce(seq, seen->record.nonce))
        return TAKE; /* it is ours by a write whose reply was lost */
    if (turn_is_our_nonce(seq, seen->record.nonce) || may_enter(seq, seen))
        return take(seq);
    return is_frozen_out(seq, seen)
               ? machine_refuse_by(seq, CAUSE_FINAL, judge_owned_slot(seen, &seq->view))
               : meet_owner(seq);
}

static void aim_at_owner(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    struct probe_goal *goal = &seq->action.goal;
    text_copy(goal->member, sizeof goal->member, seen->record.owner_id);
    if (view_find(&seq->view, goal->member) || slot_is_kind(seen, SLOT_LEAVE))
        goal->settled = quorum_settled_member;
    if (request_is_stop_event(seq->request)) /* the time after the wait is for our own turn */
        budget_cap_action(seq, seq->budget.wait_end);
}

static int on_owner_probe(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    struct queue *queue = &seq->queue;
    queue->takeover = machine_failed(seq)
                          ? TAKEOVER_NOT_NOW
                          : slot_may_take_over(seen, &seq->view, seq->barrier, queue->watched_ms);
    timer_note(&queue->owner_back, queue->takeover >= TAKEOVER_WATCHING, seq->now);
    if (queue->takeover == TAKEOVER_NOW && view_find(&seq->view, seen->record.owner_id) &&
        queue->owner_back.length_ms < time_to_pin_ms(&seen->record))
        queue->takeover = TAKEOVER_WATCHING;
    if (queue->takeover != TAKEOVER_NOW) {
        queue->next_probe = seq->now + OWNER_PROBE_EVERY_MS;
        return OWNED;
    }
    if (view_find(&seq->view, seen->record.owner_id))
        machine_say(seq, LOG_LEVEL_INFO,
                    "taking the slot over: %s is caught up, and has not touched it for %s",
                    seen->record.owner_name, duration_show(queue->watched_ms).text);
    else
        machine_say(seq, LOG_LEVEL_INFO, "taking the slot over: %s has left or been replaced",
                    seen->record.owner_name);
    return slot_is_lent(seen) ? RETURN_LOAN : take(seq);
}

/* A command watches an idle owner for its allowance, whatever --wait says. */
static int on_owned_slot(struct sequence *seq)
{
    const struct slot heeded = turn_heeded(seq);
    const struct slot *seen = &heeded;
    machine_refuse_by(seq, CAUSE_TURN, judge_owned_slot(seen, &seq->view));
    if (seq->queue.takeover != TAKEOVER_WATCHING || !watches_past_wait(seq))
        return BLOCKED;
    text_format(seq->wait.why, sizeof seq->wait.why, "%s to stop or prove idle: %s",
                seen->record.owner_name, seq->block.error.text);
    seq->pause_ms = POLL_MS;
    return SURVEY;
}

static int go_out_of_turn(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    if (seq->request->goal == GOAL_SHUTDOWN) {
        machine_say(seq, LOG_LEVEL_WARNING, "announcing the shutdown although %s",
                    seq->block.error.text);
        return take(seq);
    }
    bool may_borrow = RULE(EXPIRED_BORROWS) && request_is_stop_event(seq->request) &&
                      seen->state == SLOT_OWNED && !slot_is_lent(seen) &&
                      seen->revision != seq->queue.declined;
    if (!may_borrow)
        machine_skip(seq, STEP_SLOT, "%s: %s", WITHOUT_SLOT.warning, seq->block.error.text);
    seq->attempt.borrows = may_borrow && seq->request->in_group; /* which needs no proof */
    return seq->attempt.borrows ? TAKE : may_borrow ? MAY_BORROW : DONE;
}

static void aim_to_borrow(struct sequence *seq)
{
    prove_aim(seq);
    budget_cap_action(seq, seq->now + seq->request->timeout_ms / 3);
}

/* The proof may have failed because another member has just borrowed the slot and gone. */
static int decline(struct sequence *seq)
{
    seq->queue.declined = seq->slot.seen.revision;
    return SURVEY;
}

/* Too few voters for --expect-voters are no reason to go together. */
static int on_borrowing_proof(struct sequence *seq)
{
    seq->attempt.borrows =
        quorum_count(&seq->view, seq->barrier, seq->self.id) >= prove_voters_needed(seq) &&
        (RULE(BORROWS_FROM_ABSENT) ||
         quorum_caught_up(view_find(&seq->view, seq->slot.seen.record.owner_id), seq->barrier));
    return seq->attempt.borrows ? TAKE : decline(seq);
}

#define TAKING (TO(AWAIT_HOST) | TO(TAKE))

static const struct state TABLE[] = {
    [START] = {"start", .next = TO(SURVEY)},
    [SURVEY] = {"survey", .machine = &MACHINE_SURVEY, .handle = after_survey,
                TO(SURVEY) | TO(WATCH_OWNER) | TO(OWNED) | TO(PRECHECK) | TAKING | TO(DONE)},
    [WATCH_OWNER] = {"watch-owner", .machine = &MACHINE_PROVE, aim_at_owner,
                     .handle = on_owner_probe, TO(OWNED) | TO(RETURN_LOAN) | TO(PRECHECK) | TAKING,
                     TOLERANT},
    [RETURN_LOAN] = {"return-loan", .machine = &MACHINE_UPDATE, .edit = turn_release,
                     .next = TO(SURVEY) | TO(DONE), .retry = SURVEY, .skip = &WITHOUT_SLOT},
    [OWNED] = {"owned", .handle = on_owned_slot, TO(SURVEY) | TO(MAY_BORROW) | TO(TAKE) | TO(DONE),
               .skip = &(const struct skip){.handle = go_out_of_turn}},
    [MAY_BORROW] = {"may-borrow", .machine = &MACHINE_PROVE, aim_to_borrow,
                    .handle = on_borrowing_proof, TO(TAKE) | TO(SURVEY), .retry = SURVEY,
                    .skip = &(const struct skip){.handle = decline}},
    [PRECHECK] = {"precheck", .machine = &MACHINE_PROVE, prove_aim, .handle = on_precheck, TAKING,
                  .retry = SURVEY, .skip = &UNCHECKED},
    [AWAIT_HOST] = {"host-may-take", ACTION_AWAIT_HOST, .prepare = prepare_await_host,
                    .next = TO(TAKE), .cause = CAUSE_HOST},
    [TAKE] = {"take", .machine = &MACHINE_UPDATE, .edit = edit_to_take, on_take,
              TO(SLICE) | TO(DONE), TOLERANT, .retry = SURVEY, .skip = &WITHOUT_SLOT},
    [SLICE] = {"time-slice", .machine = &MACHINE_PROVE, .handle = on_slice, TO(DONE),
               .retry = SURVEY, .skip = &WITHOUT_SLOT},
};

const struct machine MACHINE_QUEUE = {"queue", STATES(TABLE)};
