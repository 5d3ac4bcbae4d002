#include "core/step_trial.h"

#include "core/steps.h"

static void probe(struct sequence *seq)
{
    step_probe(seq, STATE_TRIAL_PROBE, "",
               seq->trial.hears_all ? quorum_settled_all : quorum_settled_stop);
    seq->action.goal.needed = step_voters_needed(seq);
    seq->action.deadline = duration_min(seq->action.deadline, seq->trial.end);
}

void trial_begin(struct sequence *seq, bool hears_all, int64_t end, trial_sequel *sequel)
{
    seq->trial = (struct trial_step){.sequel = sequel, .hears_all = hears_all, .end = end};
    if (seq->request.dry_run) {
        probe(seq);
        return;
    }
    step_go(seq, STATE_TRIAL_BARRIER);
    seq->action.deadline = duration_min(seq->action.deadline, end);
}

void trial_on_barrier(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        seq->trial.sequel(seq, NULL, &event->error);
        return;
    }
    seq->barrier = event->number;
    probe(seq);
}

void trial_on_probe(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        seq->trial.sequel(seq, NULL, &event->error);
        return;
    }
    step_take_view(seq, event->view);
    struct stop_question question = {
        .view = &seq->view, .goal = seq->action.goal, .expect_voters = seq->request.expect_voters};
    question.goal.needed = step_voters_needed(seq);
    struct verdict verdict = judge_stop(&question);
    seq->trial.sequel(seq, &verdict, NULL);
}
