#include "core/request.h"

bool request_signal_leaves(enum stop_signal signal, const struct identity *self)
{
    return (signal == SIGNAL_TERMINATE && self->leaves_on_terminate) ||
           (signal == SIGNAL_INTERRUPT && self->leaves_on_interrupt);
}

bool request_leaves(const struct request *request, const struct identity *self)
{
    if (request->goal != GOAL_STOP)
        return request->goal == GOAL_LEAVE;
    switch (request->policy) {
    case POLICY_AUTO:
        return request_signal_leaves(request->stop_signal, self);
    case POLICY_LEAVE_ON_POWEROFF:
        return request->poweroff;
    case POLICY_LEAVE:
        return true;
    case POLICY_KEEP:
        break;
    }
    return false;
}

bool request_takes_turn(const struct request *request)
{
    return request->goal == GOAL_DRAIN || request->goal == GOAL_STOP || request->goal == GOAL_LEAVE;
}

int64_t request_site_ms(const struct request *request)
{
    return request->site.before_stop_ms + request->site.grace_ms + request->site.after_start_ms;
}

int64_t request_allowance_ms(const struct request *request)
{
    return request->timeout_ms + request->kill_after_ms + request_site_ms(request);
}

const char *outcome_word(const struct outcome *outcome)
{
    if (outcome->exit_code == EXIT_DONE)
        return "done";
    return outcome->exit_code == EXIT_REFUSED ? "refused" : "failed";
}

const char *outcome_transfer_word(enum transfer transfer)
{
    static const char *const WORDS[] = {
        [TRANSFER_SKIPPED] = "skipped",       [TRANSFER_DONE] = "done",
        [TRANSFER_NOT_LEADER] = "not-leader", [TRANSFER_UNSUPPORTED] = "unsupported",
        [TRANSFER_FAILED] = "failed",
    };
    return WORDS[transfer];
}

const char *outcome_step_word(enum step step)
{
    switch (step) {
    case STEP_IDENTIFY:
        return "identify";
    case STEP_SLOT:
        return "slot";
    case STEP_PROOF:
        return "proof";
    case STEP_TRANSFER:
        return "handoff";
    case STEP_MAINTENANCE:
        return "maintenance";
    case STEP_BEFORE_STOP:
        return "before-stop";
    case STEP_AFTER_START:
        return "after-start";
    case STEP_LEAVE:
        break;
    }
    return "leave";
}

void outcome_list_steps(unsigned steps, char *out, size_t size)
{
    text_copy(out, size, "");
    for (unsigned step = 1; step < 1U << STEP_COUNT; step <<= 1)
        if (steps & step)
            text_append(out, size, "%s%s", out[0] ? ", " : "", outcome_step_word(step));
}

void outcome_from_error(struct outcome *outcome, const struct error *err)
{
    *outcome = (struct outcome){
        .exit_code = error_exit_code(err->kind),
        .code = error_word(err->kind),
    };
    text_copy(outcome->why, sizeof outcome->why, err->text);
}
