#include "core/step_site.h"

#include "core/steps.h"

#define PAUSE_LEAST_MS SECONDS(2)
#define PAUSE_MOST_MS MINUTES(1)

/* --timeout does not bound them. A stop event keeps a third of that for what follows. */
void site_go(struct sequence *seq, int state, int64_t limit_ms, const char *what)
{
    step_go(seq, (enum state)state);
    seq->action.deadline =
        duration_min(seq->now + limit_ms, seq->hard_end - seq->request.timeout_ms / 3);
    step_waiting(seq, seq->action.deadline, "%s", what);
}

static void go_on(struct sequence *seq)
{
    step_not_waiting(seq);
    if (proof_has_passed(seq) && RULE(PROOF_AFTER_SITE_STEP)) {
        seq->outcome.skipped &= ~(unsigned)STEP_PROOF; /* as for a leave that was called off */
        proof_begin(seq);
        return;
    }
    seq->phase_end = seq->now + seq->request.timeout_ms;
    seq->site.sequel(seq);
}

static bool begins_grace(struct sequence *seq)
{
    seq->site.withdrawn = true;
    if (seq->request.site.grace_ms == 0 || seq->interrupts > 0)
        return false;
    seq->site.acted = true;
    site_go(seq, STATE_GRACE, seq->request.site.grace_ms, "clients to move away");
    return true;
}

bool site_begin(struct sequence *seq, site_sequel *sequel)
{
    const struct request *request = &seq->request;
    if (seq->site.begun || !request_takes_turn(request) || request->hold_only || request->dry_run)
        return false;
    seq->site.begun = true;
    seq->site.sequel = sequel;
    if (request->site.before_stop_ms == 0)
        return begins_grace(seq);
    if (seq->interrupts > 0) {
        step_skip(seq, STEP_BEFORE_STOP, "going on without --before-stop: told not to wait");
        return begins_grace(seq);
    }
    seq->site.acted = true;
    site_go(seq, STATE_BEFORE_STOP, request->site.before_stop_ms, "--before-stop to end");
    return true;
}

void site_waive(struct sequence *seq)
{
    seq->site.begun = seq->site.withdrawn = true;
}

bool site_is_withdrawn(const struct sequence *seq)
{
    return seq->site.withdrawn;
}

bool site_has_acted(const struct sequence *seq)
{
    return seq->site.acted;
}

bool site_calls_off(struct sequence *seq)
{
    bool acted = seq->site.acted;
    seq->site.begun = seq->site.acted = seq->site.withdrawn = false;
    if (acted)
        site_go(seq, STATE_UNDO_SITE, seq->request.site.after_start_ms, "--after-start to end");
    return acted;
}

/* Members whose steps all fail pass the slot round, which starts each one's hold afresh. So this
 * counts from the first failure. */
static bool holds(struct sequence *seq, const struct error *error)
{
    char why[ERROR_TEXT_MAX];
    timer_start(&seq->site.failing, seq->now);
    int64_t failing_ms = seq->now - seq->site.failing.since;
    text_format(why, sizeof why, "the site's step to succeed: %s", error->text);
    return RULE(HOLD_FOR_SITE_STEP) && seq->silence.kind == ERR_NONE &&
           failing_ms < seq->request.wait_ms + seq->request.hold_ms &&
           hold_for(seq, why,
                    duration_min(duration_max(failing_ms / 2, PAUSE_LEAST_MS), PAUSE_MOST_MS));
}

static bool is_interrupted_command(const struct sequence *seq, const struct event *event)
{
    return event->error.kind == ERR_INTERRUPTED && !seq->request.stop_event;
}

void site_on_before_stop(struct sequence *seq, const struct event *event)
{
    if (is_interrupted_command(seq, event)) {
        step_fail(seq, &event->error);
    } else if (step_failed(event) && !step_fails_open(seq)) {
        step_refuse(seq, "before-stop", event->error.text,
                    "mend that, or pass --force to go on without it");
    } else if (!step_failed(event) || !holds(seq, &event->error)) {
        if (step_failed(event))
            step_skip(seq, STEP_BEFORE_STOP, "going on although %s", event->error.text);
        if (!begins_grace(seq))
            go_on(seq);
    }
}

void site_on_grace(struct sequence *seq, const struct event *event)
{
    if (is_interrupted_command(seq, event))
        step_fail(seq, &event->error);
    else
        go_on(seq);
}
