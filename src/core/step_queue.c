#include "core/step_queue.h"

#include "core/steps.h"
#include "util/calendar.h"

#define POLL_MS 250
/* A leader leaves a free slot alone for longer than a queueing follower takes to see it. */
#define LEADER_YIELD_MS 1200
#define OWNER_PROBE_EVERY_MS SECONDS(1)
/* Past --wait, a command starts its watch afresh only this often: an owner enters and renews. */
#define OVERTIME_CHANGES_MAX 4

void queue_rejoin(struct sequence *seq)
{
    timer_stop(&seq->queue.trouble);
    timer_stop(&seq->queue.vacancy);
    step_go(seq, STATE_VIEW);
}

bool queue_has_met_owner(const struct sequence *seq)
{
    return seq->queue.met_owner;
}

static void look_again(struct sequence *seq, int64_t pause_ms)
{
    if (seq->now < seq->wait_end)
        pause_ms = duration_min(pause_ms, seq->wait_end - seq->now);
    step_go_after(seq, STATE_VIEW, pause_ms);
}

static void end_queue(struct sequence *seq)
{
    step_not_waiting(seq);
    seq->outcome.queued_ms = seq->now - seq->began;
}

void queue_go_without_slot(struct sequence *seq, const char *why)
{
    end_queue(seq);
    seq->outcome.out_of_time |= seq->now >= seq->wait_end;
    step_skip(seq, STEP_SLOT, "going on without the slot: %s", why);
    proof_begin(seq);
}

static void go_without_cluster(struct sequence *seq, const char *why)
{
    end_queue(seq);
    step_skip(seq, STEP_SLOT | STEP_PROOF | STEP_TRANSFER,
              "going on without the slot, a proof or a hand-over: %s", why);
    if (leave_check(seq))
        transfer_begin(seq);
}

static bool worth_waiting_out(const struct sequence *seq)
{
    const struct request *request = &seq->request;
    bool lost =
        survey_has_listed(seq) && (quorum_is_lost(&seq->view) || view_voters(&seq->view) == 0);
    if (seq->now >= seq->hard_end || seq->interrupts > 0)
        return false;
    /* The owner may have been the leader, and its stop the cause. */
    if ((seq->queue.met_owner || hold_was_renewed(seq)) && seq->now < seq->wait_end &&
        !(lost && request->stop_event))
        return true;
    int64_t patience = request->timeout_ms;
    if (!request->stop_event)
        patience = duration_min(patience, seq->capabilities->election_ms);
    return !lost && seq->now - seq->queue.trouble.since < patience;
}

void queue_end_trouble(struct sequence *seq)
{
    timer_stop(&seq->queue.trouble);
}

void queue_meet_trouble(struct sequence *seq, const struct error *error)
{
    timer_stop(&seq->queue.vacancy);
    timer_start(&seq->queue.trouble, seq->action.not_before);
    if (error_is_transient(error->kind) && worth_waiting_out(seq)) {
        step_waiting(seq, NEVER, "the cluster to answer (%s)", error->text);
        look_again(seq, POLL_MS);
    } else if (!step_fails_open(seq) || seq->request.goal == GOAL_SHUTDOWN) {
        step_give_up(seq, error);
    } else if (survey_has_listed(seq) && !error_is_transient(error->kind)) {
        queue_go_without_slot(seq, error->text);
    } else {
        go_without_cluster(seq, error->text);
    }
}

static struct slot_record make_record(const struct sequence *seq)
{
    const struct request *request = &seq->request;
    const struct member *self = view_find(&seq->view, seq->self.id);
    struct slot_record record = {
        .owner_voter = self && self->voter,
        .kind = request->goal == GOAL_SHUTDOWN ? SLOT_SHUTDOWN : SLOT_STOP,
        .voters = view_voters(&seq->view),
        .allowance_ms = request_allowance_ms(request),
    };
    text_copy(record.owner_id, sizeof record.owner_id, seq->self.id);
    text_copy(record.owner_name, sizeof record.owner_name, step_name(seq));
    text_copy(record.reason, sizeof record.reason, request->reason);
    calendar_format((request->clock_offset_ms + seq->now) / 1000, record.since,
                    sizeof record.since);
    if (RULE(STOP_SETS_MARK) && request->goal != GOAL_DRAIN)
        record.mark = seq->process.mark;
    return record;
}

/* Another run may still rely on what the record says, so nothing in it gets weaker. */
static struct slot_record make_entry(const struct sequence *seq, const struct slot_record *held)
{
    struct slot_record ours = make_record(seq);
    bool stronger =
        held->kind == SLOT_LEAVE || (RULE(STOP_KEEPS_DRAIN) && held->kind == SLOT_DRAIN);
    struct slot_record entry = stronger && ours.kind == SLOT_STOP ? *held : ours;
    text_copy(entry.epoch, sizeof entry.epoch, held->epoch);
    text_copy(entry.since, sizeof entry.since, held->since);
    entry.owner_voter = ours.owner_voter || held->owner_voter;
    entry.voters = held->voters;
    entry.pinned = held->pinned;
    entry.allowance_ms = duration_max(ours.allowance_ms, held->allowance_ms);
    entry.mark = ours.mark.pid ? ours.mark : held->mark;
    return entry;
}

static void take(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    if (hold_tries_first(seq))
        return;
    step_not_waiting(seq);
    if (seq->request.dry_run) {
        proof_begin(seq);
        return;
    }
    struct slot_record record = make_record(seq);
    if (slot_owned_by(seen, seq->self.id)) {
        turn_enter(seq);
        record = make_entry(seq, &seen->record);
    }
    turn_ask(seq);
    step_write(seq, STATE_TAKE, &record);
}

void queue_take_on_loan(struct sequence *seq)
{
    struct slot_record record = make_record(seq);
    step_not_waiting(seq);
    turn_ask(seq);
    step_write(seq, STATE_TAKE, &record);
    seq->action.lender = seq->slot.seen.record;
}

static void start_holding(struct sequence *seq)
{
    const struct slot_record *record = &seq->slot.seen.record;
    const struct slot_record *lender = &seq->slot.seen.lender;
    turn_begin(seq);
    timer_stop(&seq->queue.trouble);
    seq->outcome.took_slot = turn_is_our_nonce(seq, record->epoch);
    end_queue(seq);
    seq->outcome.out_of_time |= slot_is_lent(&seq->slot.seen);
    if (lender->kind == SLOT_FREEZE)
        step_skip(seq, STEP_SLOT, "going on in spite of %s (since %s: %s)", lender->owner_name,
                  lender->since, lender->reason);
    else if (slot_is_lent(&seq->slot.seen))
        step_skip(seq, STEP_SLOT,
                  "going on out of turn: borrowed the slot from %s, which is up (%s since %s: %s)",
                  lender->owner_name, slot_kind_word(lender->kind), lender->since, lender->reason);
    else if (seq->outcome.took_slot)
        step_say(seq, LOG_LEVEL_INFO, "took the slot");
    else
        step_say(seq, LOG_LEVEL_INFO, "%s owns the slot already", step_name(seq));
    proof_begin(seq);
}

void queue_on_take(struct sequence *seq, const struct event *event)
{
    if (!step_failed(event)) {
        turn_wrote(seq, event->number);
        start_holding(seq);
    } else if (event->error.kind == ERR_CONFLICT) {
        step_go(seq, STATE_QUEUE_READ);
    } else if (event->error.kind != ERR_NO_SPACE || !rota_begin(seq, &event->error)) {
        queue_meet_trouble(seq, &event->error); /* the next reading shows whether it arrived */
    }
}

void queue_on_return(struct sequence *seq, const struct event *event)
{
    if (step_failed(event) && event->error.kind != ERR_CONFLICT)
        queue_meet_trouble(seq, &event->error);
    else
        step_go(seq, STATE_QUEUE_READ);
}

/* Was the owner evicted from a cluster that cannot spare another voter until it is replaced? */
static bool awaits_replacement(const struct sequence *seq)
{
    size_t voters = view_voters(&seq->view);
    /* A leave does not wait: the owner may have been another leave, of which only one can win. */
    bool comes_back = seq->request.goal == GOAL_DRAIN || seq->request.goal == GOAL_STOP;
    return comes_back && !step_fails_open(seq) && seq->now < seq->wait_end && voters <= 2 &&
           voters < seq->queue.met_voters;
}

static bool has_gone_before(const struct sequence *seq, const char *id)
{
    for (size_t i = 0; i < seq->queue.owner_count; i++)
        if (text_equal(seq->queue.owners[i], id))
            return true;
    return false;
}

static bool may_a_follower_want_a_turn(const struct sequence *seq)
{
    for (size_t i = 0; i < seq->view.count; i++) {
        const struct member *member = &seq->view.members[i];
        if (member->voter && !text_equal(member->id, seq->self.id) &&
            !has_gone_before(seq, member->id))
            return true;
    }
    return false;
}

/* A leader that goes last makes a whole roll cost one change of leader. */
static void take_when_due(struct sequence *seq)
{
    timer_start(&seq->queue.vacancy, seq->now);
    int64_t due = duration_min(seq->queue.vacancy.since + LEADER_YIELD_MS, seq->wait_end);
    if (seq->queue.met_leave) { /* or the record would count the member that has left */
        seq->queue.met_leave = false;
        look_again(seq, 0);
    } else if (RULE(LEADER_GOES_LAST) && step_leads(seq) && seq->now < due &&
               seq->request.goal != GOAL_SHUTDOWN && may_a_follower_want_a_turn(seq)) {
        step_waiting(seq, due, "any follower that wants to go first");
        look_again(seq, duration_min(POLL_MS, due - seq->now));
    } else {
        take(seq);
    }
}

static bool watches_past_wait(const struct sequence *seq)
{
    return RULE(WATCH_PAST_WAIT) && !step_fails_open(seq) && !seq->request.dry_run &&
           seq->queue.overtime_changes <= OVERTIME_CHANGES_MAX;
}

static void wait_or_give_up(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    char why[ERROR_TEXT_MAX];
    slot_describe(seen, why, sizeof why);
    if (hold_for_turn(seq, why))
        return;
    if (seq->now < seq->wait_end) {
        step_waiting(seq, seq->wait_end, "our turn: %s", why);
        look_again(seq, POLL_MS);
        seq->action.awaits_slot = true;
    } else if (seq->queue.takeover == TAKEOVER_WATCHING && watches_past_wait(seq)) {
        step_waiting(seq, seq->queue.watched_since + seen->record.allowance_ms,
                     "%s to stop or prove idle: %s", seen->record.owner_name, why);
        look_again(seq, POLL_MS);
    } else if (!step_fails_open(seq)) {
        step_refuse_for_slot(seq);
    } else if (seq->request.goal == GOAL_SHUTDOWN) {
        step_say(seq, LOG_LEVEL_WARNING, "announcing the shutdown although %s", why);
        take(seq);
    } else if (!borrow_begin(seq)) {
        queue_go_without_slot(seq, why);
    }
}

static bool owner_probe_is_due(const struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    if (seq->request.dry_run || slot_owned_by(seen, seq->self.id) ||
        seq->now < seq->queue.next_probe || !slot_may_lapse(seen, &seq->view))
        return false;
    return !view_find(&seq->view, seen->record.owner_id) ||
           seq->now - seq->queue.watched_since >= seen->record.allowance_ms ||
           (seq->now >= seq->wait_end && watches_past_wait(seq));
}

static void queue_behind_owner(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    if (!seq->queue.met_owner && seq->now < seq->wait_end) {
        char owner[ERROR_TEXT_MAX];
        slot_describe(seen, owner, sizeof owner);
        if (seq->request.hold_ms > 0)
            step_say(seq, LOG_LEVEL_INFO, "waiting for our turn: %s", owner);
        else
            step_say(seq, LOG_LEVEL_INFO, "waiting up to %s for our turn: %s",
                     duration_show(seq->wait_end - seq->now).text, owner);
    }
    seq->queue.met_owner = true;
    if (seq->queue.owner_count < VIEW_MEMBERS_MAX && !has_gone_before(seq, seen->record.owner_id))
        text_copy(seq->queue.owners[seq->queue.owner_count++], MEMBER_ID_MAX,
                  seen->record.owner_id);
    seq->queue.met_leave = slot_is_kind(seen, SLOT_LEAVE);
    seq->queue.met_voters =
        seen->state == SLOT_OWNED && seen->record.kind != SLOT_LEAVE ? seen->record.voters : 0;
    timer_stop(&seq->queue.vacancy);
    timer_stop(&seq->queue.trouble);
    if (seen->revision != seq->queue.watched_revision) {
        seq->queue.watched_revision = seen->revision;
        seq->queue.watched_since = seq->now;
        seq->queue.next_probe = 0;
        seq->queue.takeover = TAKEOVER_NEVER;
        seq->queue.overtime_changes += seq->now >= seq->wait_end;
    }
    if (!slot_may_lapse(seen, &seq->view)) /* its owner may have dropped out while we watched */
        seq->queue.takeover = TAKEOVER_NEVER;
    if (owner_probe_is_due(seq)) {
        seq->queue.watched_ms = seq->now - seq->queue.watched_since;
        step_go(seq, STATE_OWNER_BARRIER);
    } else {
        wait_or_give_up(seq);
    }
}

void queue_on_owner_barrier(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        queue_on_owner_probe(seq, event);
        return;
    }
    const char *owner = seq->slot.seen.record.owner_id;
    seq->barrier = event->number;
    step_probe(seq, STATE_OWNER_PROBE, owner,
               view_find(&seq->view, owner) || slot_is_kind(&seq->slot.seen, SLOT_LEAVE)
                   ? quorum_settled_member
                   : quorum_settled_all);
    if (seq->request.stop_event) /* the time after the wait is for our own turn */
        seq->action.deadline = duration_min(seq->action.deadline, seq->wait_end);
}

void queue_on_owner_probe(struct sequence *seq, const struct event *event)
{
    const struct slot *seen = &seq->slot.seen;
    seq->queue.takeover = TAKEOVER_NOT_NOW;
    if (!step_failed(event)) {
        step_take_view(seq, event->view);
        seq->queue.takeover =
            slot_may_take_over(seen, &seq->view, seq->barrier, seq->queue.watched_ms);
    }
    if (seq->queue.takeover != TAKEOVER_NOW) {
        seq->queue.next_probe = seq->now + OWNER_PROBE_EVERY_MS;
        wait_or_give_up(seq);
        return;
    }
    if (view_find(&seq->view, seen->record.owner_id))
        step_say(seq, LOG_LEVEL_INFO,
                 "taking the slot over: %s is caught up, and has not touched it for %s",
                 seen->record.owner_name, duration_show(seq->queue.watched_ms).text);
    else
        step_say(seq, LOG_LEVEL_INFO, "taking the slot over: %s has left or been replaced",
                 seen->record.owner_name);
    if (slot_is_lent(seen))
        step_release(seq, STATE_RETURN);
    else
        take(seq);
}

static void meet_shutdown(struct sequence *seq)
{
    char why[ERROR_TEXT_MAX];
    char fix[ERROR_TEXT_MAX];
    const struct slot_record *record = &seq->slot.seen.record;
    text_format(why, sizeof why, "%s announced that the whole cluster is going down (%s)",
                record->owner_name, record->reason);
    step_not_waiting(seq);
    if (seq->request.goal == GOAL_SHUTDOWN) {
        seq->outcome.changed = turn_is_our_nonce(seq, record->nonce);
        step_done(seq, "shutdown", "%s", why);
    } else if (seq->request.goal == GOAL_LEAVE || (seq->request.rolling && !seq->request.force)) {
        slot_describe_fix(&seq->slot.seen, &seq->view, fix, sizeof fix);
        step_refuse(seq, "shutdown", why, fix);
    } else {
        step_say(seq, LOG_LEVEL_INFO, "%s: no wait, hand-over or leave", why);
        site_waive(seq);
        leave_call_off(seq);
        stop_begin(seq);
    }
}

/* A drain waits for a leave of the same member, and for a drain that someone else asked for. A
 * borrowed slot is no turn, so only a run that may go out of turn enters one. */
static bool may_enter(const struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    if (step_fails_open(seq) ? !slot_owned_by(seen, seq->self.id)
                             : !slot_admits(seen, seq->self.id) || slot_is_lent(seen))
        return false;
    if (seq->request.goal != GOAL_DRAIN)
        return RULE(STOP_REENTERS);
    if (seen->record.kind != SLOT_DRAIN)
        return seen->record.kind != SLOT_LEAVE;
    return text_equal(seen->record.reason, seq->request.reason) ? RULE(REPEAT_IS_TAKER)
                                                                : !RULE(DRAIN_WAITS_FOR_DRAIN);
}

/* A command does not queue for a freeze that will outlast its wait. */
static bool is_frozen_out(const struct sequence *seq)
{
    int64_t until = seq->slot.seen.freeze.until;
    return slot_is_frozen(&seq->slot.seen) && !step_fails_open(seq) &&
           (!until || SECONDS(until) > seq->request.clock_offset_ms + seq->wait_end);
}

void queue_on_read(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        queue_meet_trouble(seq, survey_error(seq) ? survey_error(seq) : &event->error);
        return;
    }
    const struct slot *seen = &seq->slot.seen;
    turn_see(seq, event->slot);
    bool ours = seen->state == SLOT_OWNED && turn_is_our_nonce(seq, seen->record.nonce);
    if (ours)
        turn_confirm(seq);
    hold_see_slot(seq);
    if (slot_is_kind(seen, SLOT_SHUTDOWN)) {
        meet_shutdown(seq); /* even from a stale copy: the last members down have no quorum */
    } else if (survey_error(seq)) {
        queue_meet_trouble(seq, survey_error(seq));
    } else if (seen->stale) {
        struct error error;
        error_set(&error, ERR_UNAVAILABLE, "there is no leader");
        seq->queue.met_owner |= seen->state != SLOT_FREE && !slot_owned_by(seen, seq->self.id);
        queue_meet_trouble(seq, &error);
    } else if (ours) {
        if (!hold_tries_first(seq))
            start_holding(seq);
    } else if (preflight_holds(seq)) {
        timer_stop(&seq->queue.trouble);
    } else if (seen->state == SLOT_FREE && awaits_replacement(seq)) {
        timer_stop(&seq->queue.trouble);
        step_waiting(seq, seq->wait_end, "the last holder of the slot to be replaced");
        look_again(seq, POLL_MS);
    } else if (seen->state == SLOT_FREE) {
        take_when_due(seq);
    } else if (may_enter(seq)) {
        take(seq);
    } else if (is_frozen_out(seq)) {
        step_refuse_for_slot(seq);
    } else {
        queue_behind_owner(seq);
    }
}
