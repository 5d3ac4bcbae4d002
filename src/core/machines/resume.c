/* The resume. Its order matters: read the slot, see that the marked process is gone, and only then
 * make the barrier, so that it is the new process that is seen to be caught up. The slot is then
 * freed at the revision that was read, which fails if a stop has entered it meanwhile.
 *
 * A member is back when it has caught up, serves a request itself, and can be dialled. To settle is
 * to pass all that again and again, as one process. A group's host has nothing to catch up with,
 * and may need --after-start before it can serve. */
#include "core/budget.h"
#include "core/machine.h"
#include "core/turn.h"

#define WORTH_A_LINE_MS SECONDS(10)
#define AFTER_PROMOTION_MS 50
#define SETTLING_LOOK_MS SECONDS(1)

enum {
    READ = 1,
    PIN,
    CATCH_UP,
    PROMOTE,
    SERVE,
    MAINTENANCE,
    AFTER_START,
    RELEASE
};

#define not_back_since(seq, why) machine_fail_with(seq, CAUSE_NOT_BACK, ERR_UNAVAILABLE, "%s", why)

static void enter_phase(struct sequence *seq, enum phase phase, const char *not_back)
{
    struct resume *resume = &seq->resume;
    if (resume->phase != phase || !text_equal(resume->not_back, not_back))
        machine_emit(seq, EVENT_PHASE);
    resume->phase = phase;
    text_copy(resume->not_back, sizeof resume->not_back, not_back);
}

/* The member has failed. If it was settling, that time counts for nothing. */
static void relapse(struct sequence *seq, const char *why)
{
    struct resume *resume = &seq->resume;
    if (!resume->settling.until || resume->settling.done)
        return;
    machine_say(seq, LOG_LEVEL_WARNING, "%s has failed while it settled: %s", machine_name(seq),
                why);
    resume->settling.until = 0;
    resume->settling.relapses++;
}

static int unwind(struct sequence *seq, bool waits)
{
    const struct block *block = &seq->block;
    if (block->error.kind != ERR_INTERRUPTED) {
        if (RULE(FAILURE_RESTARTS_SETTLING))
            relapse(seq, block->error.text);
        enter_phase(seq, block->cause == CAUSE_SITE_STEP ? PHASE_AFTER_START : PHASE_CATCHING_UP,
                    block->error.text);
    }
    if (!waits)
        return FINISHED;
    if (block->cause == CAUSE_SITE_STEP && !seq->resume.step_failed)
        machine_say(seq, LOG_LEVEL_WARNING, "the turn of %s goes on, since %s; trying again",
                    machine_name(seq), block->error.text);
    seq->resume.step_failed |= block->cause == CAUSE_SITE_STEP;
    if (block->cause != CAUSE_SITE_STEP && !seq->resume.said_waiting &&
        seq->evidence.first[block->cause].length_ms >= WORTH_A_LINE_MS) {
        seq->resume.said_waiting = true;
        machine_say(seq, block->passing ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
                    "still waiting for %s to be back: %s", machine_name(seq), block->error.text);
    }
    seq->pause_ms = seq->wait.until - seq->now;
    return START;
}

static int finish_kept(struct sequence *seq)
{
    const struct slot_record *record = &seq->resume.own.record;
    seq->outcome.drained = true;
    if (record->kind == SLOT_DRAIN)
        return machine_finish(seq, "slot-kept", "%s stays drained (%s) until `bowout resume`",
                              machine_name(seq), record->reason);
    return machine_finish(seq, "slot-kept",
                          "%s keeps its turn, because its server (pid %ld) has not stopped yet",
                          machine_name(seq), record->mark.pid);
}

static bool has_lent(const struct sequence *seq, const struct slot *slot)
{
    return RULE(RESUME_ENDS_LOAN) && slot_is_lent(slot) && slot->record.kind != SLOT_SHUTDOWN &&
           text_equal(slot->lender.owner_id, seq->self.id);
}

/* Once it has succeeded it is not run again, unless the member has had another stop since. */
static bool owes_after_start(const struct sequence *seq)
{
    const struct resume *resume = &seq->resume;
    bool owns = slot_owned_by(&resume->own, seq->self.id);
    bool has_run =
        resume->vouched && (!owns || text_equal(resume->vouched_for, resume->own.record.nonce));
    return seq->request->site.after_start_ms > 0 && (seq->request->was_drained || owns) && !has_run;
}

static bool is_in_maintenance(const struct sequence *seq)
{
    return (seq->request->maintenance || seq->in_maintenance) && !seq->resume.cleared_maintenance;
}

static int end_turn(struct sequence *seq)
{
    seq->wait.why[0] = '\0';
    if (is_in_maintenance(seq))
        return MAINTENANCE;
    if (owes_after_start(seq))
        return AFTER_START;
    if (seq->resume.release == RELEASE_FREE)
        return RELEASE;
    if (seq->slot.seen.state == SLOT_UNREADABLE && seq->request->kind != RUN_START)
        return machine_refuse_by(seq, CAUSE_FINAL, judge_owned_slot(&seq->slot.seen, &seq->view));
    return machine_finish(seq, "resumed", "%s is in service, and owns no slot", machine_name(seq));
}

static void take_process(struct sequence *seq)
{
    struct resume *resume = &seq->resume;
    const struct mark *known = &resume->settling.process;
    const struct mark *found = &seq->result->server;
    if (RULE(SETTLES_AS_ONE_PROCESS) &&
        (known->pid != found->pid || known->start != found->start)) {
        relapse(seq, "its server has been started again");
        resume->settling.until = 0;
        resume->settling.done = false;
    }
    resume->settling.process = *found;
    resume->settling.identified_at = seq->action.not_before;
    resume->settling.has_changed = seq->result->has_changed;
}

/* Only a turn has anything to settle. The automatic resume goes by the run that took the turn too,
 * since nobody can give it an option for the occasion. */
static int64_t settle_ms(const struct sequence *seq)
{
    const struct resume *resume = &seq->resume;
    int64_t asked = resume->own.record.settle_ms;
    int64_t given = seq->request->settle_ms;
    if (!slot_owned_by(&resume->own, seq->self.id) || slot_is_kind(&resume->own, SLOT_SHUTDOWN))
        return 0;
    if (given != SETTLE_IF_CHANGED && seq->request->kind != RUN_START)
        return given;
    if (duration_max(asked, given) != SETTLE_IF_CHANGED)
        return duration_max(asked, given);
    return RULE(CHANGED_MEMBER_SETTLES) && resume->settling.has_changed ? SETTLE_CHANGED_MS : 0;
}

/* To the others, a member that is caught up and keeps its `stop` would seem to have forgotten it.
 */
static bool needs_pin(const struct sequence *seq)
{
    const struct slot *own = &seq->resume.own;
    return slot_owned_by(own, seq->self.id) && own->record.kind == SLOT_STOP &&
           !own->record.pinned && !seq->resume.store_is_full && !seq->request->in_group &&
           ((RULE(SETTLING_PINS_SLOT) && settle_ms(seq) > 0) ||
            (RULE(UNSERVING_PINS_SLOT) && seq->resume.unserving));
}

static int on_identity(struct sequence *seq)
{
    machine_take_identity(seq);
    if (!machine_failed(seq))
        take_process(seq);
    if (!seq->capabilities)
        return machine_finish(seq, "no-cluster", "nothing to do: it is no member of a cluster");
    bool takes_no_turn = seq->self.client && !seq->request->in_group;
    if (takes_no_turn && seq->silence.kind == ERR_DENIED && !is_in_maintenance(seq))
        return end_turn(seq);
    if (machine_is_silent(seq))
        return machine_fail(seq, CAUSE_NOT_BACK, &seq->silence);
    if (seq->process.state == PROCESS_FOREIGN)
        return machine_refuse(seq, CAUSE_FINAL, "wrong-process",
                              "name the server's own process with --pid or --pidfile", "%s",
                              seq->process.why);
    if (seq->self.client && seq->request->dry_run)
        return machine_finish(seq, "dry-run", "dry run: would put %s back in service",
                              machine_name(seq));
    return takes_no_turn ? end_turn(seq) : READ;
}

/* The network may not have given this host its address yet. */
static int check_host(struct sequence *seq)
{
    const struct slot *own = &seq->resume.own;
    if (own->group.is_twins && seq->request->was_drained)
        return machine_refuse_by(seq, CAUSE_NOT_BACK, judge_owned_slot(own, &seq->view));
    if (owes_after_start(seq))
        return AFTER_START;
    return slot_owned_by(own, seq->self.id) || is_in_maintenance(seq) ? SERVE : end_turn(seq);
}

static int on_read(struct sequence *seq)
{
    struct resume *resume = &seq->resume;
    struct slot *own = &resume->own;
    if (seq->slot.seen.revision != own->revision)
        resume->watched_since = seq->now;
    *own = seq->slot.seen;
    if (has_lent(seq, own))
        own->record = own->lender;
    if (!resume->has_read)
        resume->first = *own;
    resume->has_read = true;
    struct resumer resumer = {
        .id = seq->self.id,
        .boot = seq->request->boot,
        .automatic = seq->request->kind == RUN_START,
        .mark_running = seq->result->mark_running,
        .first = &resume->first,
        .watched_ms = seq->now - resume->watched_since,
    };
    resume->release = slot_release_rule(own, &resumer);
    if (!seq->self.name[0] && slot_owned_by(own, seq->self.id))
        text_copy(seq->self.name, sizeof seq->self.name, own->record.owner_name);
    if (seq->request->dry_run)
        return machine_finish(seq, "dry-run", "dry run: would wait until %s is caught up, and %s",
                              machine_name(seq),
                              resume->release == RELEASE_FREE ? "free the slot" : "free nothing");
    if (resume->release == RELEASE_KEEP)
        return finish_kept(seq);
    if (resume->release == RELEASE_LATER)
        return not_back_since(seq, "its leave may still be under way");
    if (resume->release == RELEASE_TO_STOP)
        return RELEASE;
    if (seq->request->in_group)
        return check_host(seq);
    return needs_pin(seq) ? PIN : CATCH_UP;
}

static int edit_to_pin(struct sequence *seq)
{
    struct slot_record record = seq->resume.own.record;
    record.pinned = true;
    return has_lent(seq, &seq->slot.seen) ? turn_set_lender(seq, &record)
                                          : turn_write(seq, &record);
}

/* A store that is full takes no pin, and still lets the slot be freed. */
static int on_pin(struct sequence *seq)
{
    seq->resume.store_is_full = seq->result->error.kind == ERR_NO_SPACE;
    return machine_failed(seq) && !seq->resume.store_is_full ? BLOCKED : READ;
}

/* Is the slot's owner no member, by the last member list? Then it takes every voter's answer to
 * tell whether the cluster is whole without it. */
static bool may_be_vacated(const struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    return RULE(RESUME_FREES_REPLACED) && seq->resume.release == RELEASE_NOTHING &&
           seq->view.count > 0 && !view_find(&seq->view, seen->record.owner_id) &&
           slot_may_lapse(seen, &seq->view);
}

static void aim_at_self(struct sequence *seq)
{
    struct probe_goal *goal = &seq->action.goal;
    text_copy(goal->member, sizeof goal->member, seq->self.id);
    if (!may_be_vacated(seq))
        goal->settled = quorum_settled_member;
    machine_waiting(seq, "%s to catch up", machine_name(seq));
}

static int on_probe(struct sequence *seq)
{
    const struct member *self = machine_self(seq);
    const struct slot *own = &seq->resume.own;
    if (!self)
        return not_back_since(seq, "it is not in the member list");
    if (!quorum_caught_up(self, seq->barrier))
        return not_back_since(seq, quorum_why_not(self));
    if (!self->voter && seq->request->promote) {
        text_copy(seq->action.member, sizeof seq->action.member, self->id);
        return PROMOTE;
    }
    if (!self->voter && !(slot_owned_by(own, self->id) &&
                          slot_owner_is_back(&own->record, &seq->view, seq->barrier)))
        return not_back_since(seq, "it is not a voter yet");
    if (may_be_vacated(seq) && seq->action.goal.settled != quorum_settled_all)
        return CATCH_UP;
    if (may_be_vacated(seq) && slot_is_vacated(&seq->slot.seen, &seq->view, seq->barrier))
        seq->resume.release = RELEASE_FREE;
    return SERVE;
}

static void begin_settling(struct sequence *seq, int64_t length_ms)
{
    struct resume *resume = &seq->resume;
    resume->settling.until = seq->now + length_ms;
    if (resume->settling.relapses == 0)
        budget_allow_settling(seq, length_ms);
    machine_say(seq, LOG_LEVEL_INFO, "%s%s must stay healthy for %s before its turn ends",
                machine_name(seq),
                resume->settling.has_changed ? " has a new program or configuration, and" : "",
                duration_show(length_ms).text);
}

/* It has settled once a whole look has passed that began after the time was up. */
static int settle(struct sequence *seq)
{
    struct resume *resume = &seq->resume;
    int64_t length_ms = settle_ms(seq);
    if (length_ms == 0 || resume->settling.done)
        return end_turn(seq);
    if (!resume->settling.until)
        begin_settling(seq, length_ms);
    resume->settling.done = resume->settling.identified_at >= resume->settling.until;
    if (resume->settling.done) {
        machine_say(seq, LOG_LEVEL_INFO, "%s has settled", machine_name(seq));
        return end_turn(seq);
    }
    enter_phase(seq, PHASE_SETTLING, "");
    text_format(seq->wait.why, sizeof seq->wait.why, "%s to settle", machine_name(seq));
    seq->pause_ms = duration_min(SETTLING_LOOK_MS, resume->settling.until - seq->now);
    return START;
}

static int on_serve(struct sequence *seq)
{
    struct resume *resume = &seq->resume;
    if (machine_failed(seq) && RULE(BACK_MEANS_SERVING) && !seq->request->force) {
        resume->unserving = true;
        return needs_pin(seq) ? PIN : BLOCKED;
    }
    if (machine_failed(seq))
        machine_say(seq, LOG_LEVEL_WARNING, "going on although %s", seq->result->error.text);
    if (resume->phase == PHASE_CATCHING_UP)
        resume->not_back[0] = '\0';
    if (!seq->request->in_group)
        machine_say(
            seq, resume->step_failed || resume->settling.until ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO,
            "%s is a caught-up %s", machine_name(seq),
            machine_self(seq)->voter ? "voter" : "non-voter");
    return settle(seq);
}

static int on_promote(struct sequence *seq)
{
    seq->outcome.changed = true;
    machine_say(seq, LOG_LEVEL_INFO, "promoted %s to a voter", machine_name(seq));
    seq->pause_ms = AFTER_PROMOTION_MS;
    return READ;
}

static int on_maintenance(struct sequence *seq)
{
    seq->resume.cleared_maintenance = seq->outcome.changed = true;
    if (seq->request->in_group) /* the next host must not go before the cluster has heard of it */
        return SERVE;
    machine_say(seq, LOG_LEVEL_INFO, "put the services of %s back in discovery", machine_name(seq));
    return end_turn(seq);
}

static void prepare_after_start(struct sequence *seq)
{
    enter_phase(seq, PHASE_AFTER_START, seq->resume.step_failed ? seq->resume.not_back : "");
    budget_time_site_step(seq, seq->request->site.after_start_ms);
    machine_waiting(seq, "--after-start to end");
}

/* It starts over, since the server may have failed while the step ran. */
static int vouch(struct sequence *seq)
{
    struct resume *resume = &seq->resume;
    enter_phase(seq, PHASE_AFTER_START, "");
    resume->vouched = true;
    text_copy(resume->vouched_for, sizeof resume->vouched_for, resume->own.record.nonce);
    return START;
}

static int on_after_start(struct sequence *seq)
{
    if (!machine_failed(seq))
        return vouch(seq);
    machine_refuse(
        seq, CAUSE_SITE_STEP, "after-start",
        "mend that and run `bowout resume`, or pass --force to end the turn all the same", "%s",
        seq->result->error.text);
    seq->block.error.kind = ERR_SYSTEM;
    seq->block.passing = seq->result->error.kind == ERR_REFUSED; /* it has run, and may do better */
    return machine_doing(seq, "%s is up, but its turn has not ended", machine_name(seq));
}

static int go_on_without_step(struct sequence *seq)
{
    machine_skip(seq, STEP_AFTER_START, "going on although %s", seq->block.error.text);
    return vouch(seq);
}

static int edit_to_release(struct sequence *seq)
{
    struct slot_record *own = &seq->resume.own.record;
    if (seq->resume.release == RELEASE_TO_STOP) {
        own->kind = SLOT_STOP;
        own->pinned = false;
        return turn_write(seq, own);
    }
    return has_lent(seq, &seq->slot.seen) ? turn_set_lender(seq, &(struct slot_record){0})
                                          : turn_release(seq);
}

static int on_release(struct sequence *seq)
{
    const struct slot *before = &seq->slot.before;
    seq->outcome.changed = true;
    if (seq->resume.release == RELEASE_TO_STOP)
        return finish_kept(seq);
    if (seq->request->in_group)
        return machine_finish(seq, "resumed", "freed its place in the group: %s is back in service",
                              machine_name(seq));
    if (has_lent(seq, before))
        return machine_finish(seq, "resumed",
                              "%s is back in service, and %s keeps the slot it borrowed",
                              machine_name(seq), before->record.owner_name);
    if (slot_is_frozen(before))
        return machine_finish(seq, "resumed", "%s is back in service, and the cluster stays frozen",
                              machine_name(seq));
    if (slot_is_lent(before))
        return machine_finish(seq, "resumed", "gave the slot back to %s: %s is back in service",
                              before->lender.owner_name, machine_name(seq));
    return machine_finish(seq, "resumed", "freed the slot: %s is back in service",
                          machine_name(seq));
}

#define END_TURN (TO(AFTER_START) | TO(RELEASE) | TO(FINISHED))

static const struct state TABLE[] = {
    [START] = {"identify", ACTION_IDENTIFY, .handle = on_identity,
               TO(READ) | TO(MAINTENANCE) | TO(AFTER_START) | TO(FINISHED), TOLERANT},
    [READ] = {"read-slot", ACTION_SLOT_READ, .handle = on_read,
              TO(PIN) | TO(CATCH_UP) | TO(SERVE) | END_TURN, .cause = CAUSE_NOT_BACK},
    [PIN] = {"pin", .machine = &MACHINE_UPDATE, .edit = edit_to_pin, on_pin, TO(READ), TOLERANT,
             .cause = CAUSE_NOT_BACK, .retry = READ},
    [CATCH_UP] = {"catch-up", .machine = &MACHINE_PROVE, aim_at_self, .handle = on_probe,
                  TO(CATCH_UP) | TO(PROMOTE) | TO(SERVE), .cause = CAUSE_NOT_BACK},
    [PROMOTE] = {"promote", ACTION_PROMOTE, .handle = on_promote, TO(READ),
                 .cause = CAUSE_NOT_BACK},
    [SERVE] = {"serve", ACTION_SERVE, .handle = on_serve,
               TO(START) | TO(PIN) | TO(MAINTENANCE) | END_TURN, TOLERANT, .cause = CAUSE_NOT_BACK},
    [MAINTENANCE] = {"end-maintenance", ACTION_MAINTENANCE, .handle = on_maintenance,
                     TO(SERVE) | END_TURN, .cause = CAUSE_NOT_BACK},
    [AFTER_START] = {"after-start", ACTION_AFTER_START, .prepare = prepare_after_start,
                     .handle = on_after_start, TO(START), TOLERANT,
                     .skip = &(const struct skip){.handle = go_on_without_step}},
    [RELEASE] = {"release", .machine = &MACHINE_UPDATE, .edit = edit_to_release, on_release,
                 TO(FINISHED), .cause = CAUSE_NOT_BACK, .retry = READ},
};

const struct machine MACHINE_RESUME = {"resume", STATES(TABLE), .unwind = unwind,
                                       TO(START) | TO(FINISHED)};
