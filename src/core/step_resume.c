#include "core/step_resume.h"

#include "core/steps.h"

#define PAUSE_LEAST_MS 50
#define PAUSE_MOST_MS SECONDS(5)
/* A server that has just started may reject good credentials until it has caught up. */
#define DENIED_PATIENCE_MS SECONDS(3)
#define WORTH_A_LINE_MS SECONDS(10)
#define STEP_PAUSE_LEAST_MS SECONDS(1)
#define STEP_PAUSE_MOST_MS SECONDS(30)

static void retry(struct sequence *seq, const struct error *cause)
{
    timer_start(&seq->resume.trouble, seq->now);
    int64_t waited = seq->now - seq->resume.trouble.since;
    bool passing = error_is_transient(cause->kind) || cause->kind == ERR_CONFLICT ||
                   (cause->kind == ERR_DENIED && waited < DENIED_PATIENCE_MS);
    if (seq->now >= seq->wait_end || (!passing && !seq->request.automatic)) {
        struct error error = *cause;
        if (passing && cause->kind != ERR_DENIED)
            error_wrap(&error, "%s is not back after %s", step_name(seq),
                       duration_show(seq->request.wait_ms).text);
        step_fail(seq, &error);
        return;
    }
    if (!seq->resume.said_waiting && waited >= WORTH_A_LINE_MS) {
        seq->resume.said_waiting = true;
        step_say(seq, passing ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
                 "still waiting for %s to be back: %s", step_name(seq), cause->text);
    }
    int64_t pause = duration_min(duration_max(waited / 10, PAUSE_LEAST_MS), PAUSE_MOST_MS);
    step_waiting(seq, seq->wait_end, "%s to be back (%s)", step_name(seq), cause->text);
    step_go_after(seq, STATE_IDENTIFY, duration_min(pause, seq->wait_end - seq->now));
}

static void retry_because(struct sequence *seq, const char *why)
{
    struct error error;
    error_set(&error, ERR_UNAVAILABLE, "%s", why);
    retry(seq, &error);
}

static void finish_kept(struct sequence *seq)
{
    const struct slot_record *record = &seq->resume.own.record;
    seq->outcome.drained = true;
    if (record->kind == SLOT_DRAIN)
        step_done(seq, "slot-kept", "%s stays drained (%s) until `bowout resume`", step_name(seq),
                  record->reason);
    else
        step_done(seq, "slot-kept", "the slot stays as a %s: pid %ld, which it is for, still runs",
                  slot_kind_word(record->kind), record->mark.pid);
}

static bool has_lent(const struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    return RULE(RESUME_ENDS_LOAN) && slot_is_lent(seen) && seen->record.kind != SLOT_SHUTDOWN &&
           text_equal(seen->lender.owner_id, seq->self.id);
}

static void release_slot(struct sequence *seq)
{
    step_not_waiting(seq);
    if (seq->resume.release == RELEASE_FREE && has_lent(seq)) {
        turn_prepare_lender(seq, &(struct slot_record){0});
        step_go(seq, STATE_RESUME_REWRITE);
    } else if (seq->resume.release == RELEASE_FREE) {
        step_release(seq, STATE_RESUME_FREE);
    } else if (seq->slot.seen.state == SLOT_UNREADABLE && !seq->request.automatic) {
        step_refuse_for_slot(seq);
    } else {
        step_done(seq, "resumed", "%s is in service, and owns no slot", step_name(seq));
    }
}

/* Once it has succeeded it is not run again, unless the member has had another stop since. */
static bool owes_after_start(const struct sequence *seq)
{
    const struct resume_step *resume = &seq->resume;
    bool ends_turn = seq->request.was_drained || slot_owned_by(&resume->own, seq->self.id);
    bool has_run = resume->vouched && (!slot_owned_by(&resume->own, seq->self.id) ||
                                       text_equal(resume->vouched_for, resume->own.record.nonce));
    return seq->request.site.after_start_ms > 0 && ends_turn && !has_run;
}

static void end_turn(struct sequence *seq)
{
    if (owes_after_start(seq))
        site_go(seq, STATE_AFTER_START, seq->request.site.after_start_ms, "--after-start to end");
    else
        release_slot(seq);
}

static void retry_after_start(struct sequence *seq, const struct error *cause)
{
    bool first = !seq->resume.failing.on;
    timer_start(&seq->resume.failing, seq->now);
    int64_t pause = duration_max((seq->now - seq->resume.failing.since) / 4, STEP_PAUSE_LEAST_MS);
    pause = duration_min(pause, STEP_PAUSE_MOST_MS);
    if (seq->now + pause >= seq->wait_end ||
        (cause->kind != ERR_REFUSED && !seq->request.automatic)) {
        struct error error;
        error_set(&error, ERR_SYSTEM, "%s is up, but its turn has not ended: %s", step_name(seq),
                  cause->text);
        step_fail(seq, &error);
        seq->outcome.code = "after-start";
        text_copy(
            seq->outcome.fix, sizeof seq->outcome.fix,
            "mend that and run `bowout resume`, or pass --force to end the turn all the same");
        return;
    }
    if (first)
        step_say(seq, LOG_LEVEL_WARNING, "the turn of %s goes on, since %s; trying again",
                 step_name(seq), cause->text);
    step_waiting(seq, seq->wait_end, "the site's step to succeed: %s", cause->text);
    step_go_after(seq, STATE_IDENTIFY, pause);
}

void resume_on_after_start(struct sequence *seq, const struct event *event)
{
    if (step_failed(event) && !seq->request.force) {
        retry_after_start(seq, &event->error);
        return;
    }
    if (step_failed(event))
        step_skip(seq, STEP_AFTER_START, "going on although %s", event->error.text);
    seq->resume.vouched = true;
    text_copy(seq->resume.vouched_for, sizeof seq->resume.vouched_for,
              seq->resume.own.record.nonce);
    step_go(seq, STATE_IDENTIFY); /* the server may have failed while the step ran */
}

static bool is_in_maintenance(const struct sequence *seq)
{
    return seq->request.maintenance && !seq->resume.cleared_maintenance;
}

static void clear_maintenance(struct sequence *seq)
{
    if (is_in_maintenance(seq)) {
        seq->action.on = false;
        step_go(seq, STATE_RESUME_MAINTENANCE);
    } else {
        end_turn(seq);
    }
}

void resume_begin(struct sequence *seq)
{
    if (seq->self.client && seq->silence.kind == ERR_DENIED && !is_in_maintenance(seq))
        end_turn(seq);
    else if (seq->silence.kind != ERR_NONE)
        retry(seq, &seq->silence);
    else if (seq->process.state == PROCESS_FOREIGN)
        step_refuse(seq, "wrong-process", seq->process.why,
                    "name the server's own process with --pid or --pidfile");
    else if (seq->self.client && seq->request.dry_run)
        step_done(seq, "dry-run", "dry run: would put %s back in service", step_name(seq));
    else if (seq->self.client)
        clear_maintenance(seq);
    else
        step_go(seq, STATE_RESUME_READ);
}

void resume_on_read(struct sequence *seq, const struct event *event)
{
    struct error error;
    if (step_read_failed(event, &error)) {
        retry(seq, &error);
        return;
    }
    if (event->slot->revision != seq->slot.seen.revision)
        seq->resume.watched_since = seq->now;
    turn_see(seq, event->slot);
    struct slot *own = &seq->resume.own;
    *own = *event->slot;
    if (has_lent(seq))
        own->record = own->lender;
    if (!seq->resume.has_read)
        seq->resume.first = *own;
    seq->resume.has_read = true;
    struct resumer resumer = {
        .id = seq->self.id,
        .boot = seq->request.boot,
        .automatic = seq->request.automatic,
        .mark_running = event->mark_running,
        .first = &seq->resume.first,
        .watched_ms = seq->now - seq->resume.watched_since,
    };
    seq->resume.release = slot_release_rule(own, &resumer);
    if (!seq->self.name[0] && slot_owned_by(own, seq->self.id))
        text_copy(seq->self.name, sizeof seq->self.name, own->record.owner_name);
    if (seq->request.dry_run) {
        step_done(seq, "dry-run", "dry run: would wait until %s is caught up, and %s",
                  step_name(seq),
                  seq->resume.release == RELEASE_FREE ? "free the slot" : "free nothing");
    } else if (seq->resume.release == RELEASE_KEEP) {
        finish_kept(seq);
    } else if (seq->resume.release == RELEASE_LATER) {
        retry_because(seq, "its leave may still be under way");
    } else if (seq->resume.release == RELEASE_TO_STOP) {
        own->record.kind = SLOT_STOP;
        own->record.pinned = false;
        step_write(seq, STATE_RESUME_REWRITE, &own->record);
    } else {
        step_go(seq, STATE_RESUME_BARRIER);
    }
}

void resume_on_barrier(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        retry(seq, &event->error);
        return;
    }
    seq->barrier = event->number;
    step_probe(seq, STATE_RESUME_PROBE, seq->self.id, quorum_settled_member);
    step_waiting(seq, seq->wait_end, "%s to catch up", step_name(seq));
}

void resume_on_probe(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        retry(seq, &event->error);
        return;
    }
    step_take_view(seq, event->view);
    const struct member *self = view_find(&seq->view, seq->self.id);
    bool needs_no_vote = slot_owned_by(&seq->resume.own, seq->self.id) &&
                         slot_owner_is_back(&seq->resume.own.record, &seq->view, seq->barrier);
    if (!self) {
        retry_because(seq, "it is not in the member list");
    } else if (!quorum_caught_up(self, seq->barrier)) {
        retry_because(seq, quorum_why_not(self));
    } else if (!self->voter && seq->request.promote) {
        text_copy(seq->action.member, sizeof seq->action.member, self->id);
        step_go(seq, STATE_RESUME_PROMOTE);
    } else if (!self->voter && !needs_no_vote) {
        retry_because(seq, "it is not a voter yet");
    } else {
        step_say(seq, seq->resume.failing.on ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO,
                 "%s is a caught-up %s", step_name(seq), self->voter ? "voter" : "non-voter");
        clear_maintenance(seq);
    }
}

void resume_on_promote(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        retry(seq, &event->error);
        return;
    }
    seq->outcome.changed = true;
    step_say(seq, LOG_LEVEL_INFO, "promoted %s to a voter", step_name(seq));
    step_go_after(seq, STATE_RESUME_READ, PAUSE_LEAST_MS);
}

void resume_on_maintenance(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        retry(seq, &event->error);
        return;
    }
    seq->resume.cleared_maintenance = true;
    seq->outcome.changed = true;
    step_say(seq, LOG_LEVEL_INFO, "put the services of %s back in discovery", step_name(seq));
    end_turn(seq);
}

void resume_on_write(struct sequence *seq, const struct event *event)
{
    const struct slot *seen = &seq->slot.seen;
    if (event->error.kind == ERR_CONFLICT) {
        step_go(seq, STATE_RESUME_READ);
    } else if (step_failed(event)) {
        retry(seq, &event->error);
    } else if (seq->resume.release == RELEASE_TO_STOP) {
        seq->outcome.changed = true;
        turn_wrote(seq, event->number);
        finish_kept(seq);
    } else {
        seq->outcome.changed = true;
        if (has_lent(seq))
            step_done(seq, "resumed", "%s is back in service, and %s keeps the slot it borrowed",
                      step_name(seq), seen->record.owner_name);
        else if (slot_is_frozen(seen))
            step_done(seq, "resumed", "%s is back in service, and the cluster stays frozen",
                      step_name(seq));
        else if (slot_is_lent(seen))
            step_done(seq, "resumed", "gave the slot back to %s: %s is back in service",
                      seen->lender.owner_name, step_name(seq));
        else
            step_done(seq, "resumed", "freed the slot: %s is back in service", step_name(seq));
    }
}
