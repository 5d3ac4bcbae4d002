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
        return request->kind == RUN_POWEROFF;
    case POLICY_LEAVE:
        return true;
    case POLICY_KEEP:
        break;
    }
    return false;
}

bool request_is_stop_event(const struct request *request)
{
    return request->kind == RUN_STOP_EVENT || request->kind == RUN_POWEROFF;
}

bool request_stops(const struct request *request)
{
    return request->goal == GOAL_STOP || request->goal == GOAL_LEAVE;
}

bool request_signals(const struct request *request)
{
    return request_stops(request) && request->extent == EXTENT_ALL;
}

bool request_may_skip(const struct request *request)
{
    return request_is_stop_event(request) || (request->force && request->goal != GOAL_LEAVE);
}

bool request_takes_turn(const struct request *request)
{
    return request->goal == GOAL_DRAIN || request_stops(request);
}

int64_t request_site_ms(const struct request *request)
{
    return request->site.before_stop_ms + request->site.vacate_ms + request->site.grace_ms +
           request->site.after_start_ms;
}

int64_t request_allowance_ms(const struct request *request)
{
    return request->timeout_ms + request->kill_after_ms + request_site_ms(request);
}

void outcome_from_error(struct outcome *outcome, const struct error *err)
{
    *outcome = (struct outcome){
        .exit_code = error_exit_code(err->kind),
        .code = error_word(err->kind),
    };
    text_copy(outcome->why, sizeof outcome->why, err->text);
}
