#include "core/step_survey.h"

#include "core/steps.h"

#include <inttypes.h>

bool survey_refuses_view(struct sequence *seq)
{
    struct verdict verdict = quorum_check_cluster(&seq->view, seq->request.expect_voters);
    if (verdict.safe)
        return false;
    if (!step_fails_open(seq)) {
        step_refuse(seq, verdict.code, verdict.why, verdict.fix);
        return true;
    }
    if (turn_is_held(seq) && hold_for_quorum(seq, &verdict))
        return true;
    if (!seq->survey.overruled)
        step_skip(seq, STEP_PROOF, "%s", verdict.why);
    seq->survey.overruled = true;
    return false;
}

bool survey_was_overruled(const struct sequence *seq)
{
    return seq->survey.overruled;
}

void survey_forget(struct sequence *seq)
{
    seq->survey.overruled = false;
    seq->outcome.skipped &= ~(unsigned)STEP_PROOF;
}

bool survey_has_listed(const struct sequence *seq)
{
    return seq->survey.has_listed;
}

const struct error *survey_error(const struct sequence *seq)
{
    return seq->survey.error.kind != ERR_NONE ? &seq->survey.error : NULL;
}

const char *survey_successor(const struct sequence *seq)
{
    return seq->survey.successor;
}

static void introduce(const struct sequence *seq)
{
    const struct member *self = view_find(&seq->view, seq->self.id);
    size_t voters = view_voters(&seq->view);
    const char *role = "is no member of";
    if (step_leads(seq))
        role = "leads";
    else if (self)
        role = self->voter ? "is a follower in" : "is a non-voter in";
    char term[32] = "";
    if (seq->view.term)
        text_format(term, sizeof term, ", term %" PRIu64, seq->view.term);
    step_say(seq, LOG_LEVEL_INFO, "%s %s %s %s (%zu voter%s%s)", step_name(seq), role,
             seq->capabilities->product, seq->self.version, voters, voters == 1 ? "" : "s", term);
}

/* Turns --to into an id. False if that ended the sequence. */
static bool check_successor(struct sequence *seq)
{
    const struct request *request = &seq->request;
    if (!request->to[0])
        return true;
    struct error error;
    const struct member *to = successor_lookup(&seq->view, request->to, &error);
    if (to && to->voter && !text_equal(to->id, seq->self.id)) {
        text_copy(seq->survey.successor, sizeof seq->survey.successor, to->id);
        return true;
    }
    if (!to)
        error.kind = ERR_USAGE;
    else if (to->voter)
        error_set(&error, ERR_USAGE, "%s is this very member", to->name);
    else
        error_set(&error, ERR_REFUSED, "%s is not a voter, so it cannot lead", to->name);
    error_wrap(&error, "--to");
    if (!request->stop_event) {
        step_fail(seq, &error);
        return false;
    }
    step_say(seq, LOG_LEVEL_WARNING, "ignoring %s", error.text);
    return true;
}

static void pass_as_only_voter(struct sequence *seq)
{
    if (seq->request.goal == GOAL_SHUTDOWN || seq->request.goal == GOAL_STEP_DOWN) {
        step_done(seq, "only-voter", "%s is the only voter: nothing to do", step_name(seq));
    } else if (!preflight_holds(seq) && leave_check(seq)) {
        seq->outcome.moot = (STEP_SLOT | STEP_PROOF | STEP_TRANSFER) & ~seq->outcome.skipped;
        step_skip(seq, seq->outcome.moot, "%s is the only voter: the cluster is down while it is",
                  step_name(seq));
        transfer_begin(seq);
    }
}

static void choose_path(struct sequence *seq)
{
    const struct member *self = view_find(&seq->view, seq->self.id);
    if (self && self->voter && view_voters(&seq->view) == 1 && !queue_has_met_owner(seq)) {
        pass_as_only_voter(seq);
    } else if (!self && !seq->capabilities->readmits_running && step_stops_process(seq)) {
        leave_found_done(seq); /* and nothing will bring it back in */
    } else if (seq->request.goal != GOAL_STEP_DOWN) {
        step_go(seq, STATE_QUEUE_READ);
    } else if (step_leads(seq)) {
        proof_begin(seq);
    } else {
        seq->outcome.transfer = TRANSFER_NOT_LEADER;
        step_done(seq, "not-leader", "%s does not lead", step_name(seq));
    }
}

void survey_on_view(struct sequence *seq, const struct event *event)
{
    if (preflight_steps_in(seq, event))
        return;
    seq->survey.error = event->error;
    if (step_failed(event)) {
        /* The slot may still be readable, and say that the whole cluster is going down. */
        if (seq->request.goal == GOAL_STEP_DOWN)
            step_fail(seq, &event->error);
        else
            step_go(seq, STATE_QUEUE_READ);
        return;
    }
    step_take_view(seq, event->view);
    bool first = !seq->survey.has_listed;
    seq->survey.has_listed = true;
    if (first)
        introduce(seq);
    /* A member that we are queueing behind may be missing for a while; the proof checks again. */
    if (first && (survey_refuses_view(seq) || !check_successor(seq)))
        return;
    if (first && seq->request.snapshot && !seq->request.dry_run)
        step_go(seq, STATE_SNAPSHOT);
    else
        choose_path(seq);
}

void survey_on_snapshot(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        char why[ERROR_TEXT_MAX];
        text_format(why, sizeof why, "the snapshot failed: %s", event->error.text);
        step_refuse(seq, "snapshot", why,
                    event->error.kind == ERR_TIMEOUT ? "raise --timeout if the server needs longer "
                                                       "to prepare it, or go without --snapshot"
                                                     : "mend that, or go without --snapshot");
        return;
    }
    seq->wait_end = seq->now + seq->request.wait_ms;
    step_go(seq, STATE_VIEW);
}
