/* The site's own steps and its freezes: how they behave, and what must hold of them. */
#include "sim.h"

#define FAILS_IN_1000 250

void site_draw(struct world *w)
{
    if (!world_chance(w, 250))
        return;
    w->site.before_stop_ms = world_chance(w, 700) ? SECONDS(3) : 0;
    w->site.grace_ms = world_chance(w, 300) ? SECONDS(2) : 0;
    w->site.after_start_ms = world_chance(w, 700) ? SECONDS(2) : 0;
}

/* A command takes any time, and may fail or hang. */
bool site_serve(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    const struct action *action = &run->seq.action;
    bool is_command = action->type != ACTION_GRACE &&
                      (action->type != ACTION_CALL_OFF || w->site.after_start_ms > 0);
    int64_t left = duration_max(action->deadline - w->now, 0);
    bool fails = is_command && !w->gentle && world_chance(w, FAILS_IN_1000);
    run->began_site_steps |= action->type == ACTION_BEFORE_STOP || action->type == ACTION_GRACE;
    if (run->polls == 0) {
        job->wake = w->now + (is_command && !fails ? world_between(w, 0, left) : left);
        return false;
    }
    if (fails || (w->before_stop_fails && action->type == ACTION_BEFORE_STOP))
        error_set(&run->result.error, ERR_REFUSED, "the step failed");
    else if (action->type == ACTION_BEFORE_STOP)
        run->ran_before_stop = true;
    else if (action->type == ACTION_CALL_OFF)
        run->ran_before_stop = false;
    if (action->type == ACTION_BEFORE_STOP || action->type == ACTION_GRACE)
        run->claim.steps_tick = w->tick;
    if (action->type == ACTION_AFTER_START && (!fails || run->request.force))
        job->node->unvouched = false;
    return true;
}

void check_before_stop(struct world *w, const struct run *run)
{
    const char *id = run->request.run_id;
    if (w->site.before_stop_ms == 0 || run->ran_before_stop || run->saw_shutdown ||
        run->request.force || !run->claim.tick)
        return;
    if (!request_is_stop_event(&run->request))
        check_fail(w, "site step", "%s goes on although --before-stop has not succeeded", id);
    else if (run->request.hold_ms > 0 && !excuses_person_said_so(w, run) &&
             run->seq.silence.kind == ERR_NONE &&
             !(run->seq.outcome.skipped & (STEP_SLOT | STEP_PROOF)))
        check_fail(w, "site step", "%s skips --before-stop within its hold", id);
}

void check_freeze(struct world *w, const struct late_write *write)
{
    const struct request *request = &write->request;
    const struct action *action = &write->action;
    struct slot before = w->slot;
    slot_expire(&before, (request->clock_offset_ms + w->now) / 1000);
    if (!slot_is_frozen(&before) || request->goal == GOAL_THAW || request->goal == GOAL_FREEZE)
        return;
    bool is_turn = action->type == ACTION_SLOT_WRITE &&
                   text_starts_with(action->record.epoch, request->run_id) &&
                   !text_equal(action->record.epoch, before.record.epoch);
    if (action->type == ACTION_SLOT_DELETE || !text_equal(action->freeze.id, before.freeze.id))
        check_fail(w, "freeze", "%s ends the freeze", request->run_id);
    else if (is_turn && !request->force && !request->ignore_freeze && !action->lender.owner_id[0])
        check_fail(w, "freeze", "%s begins a turn in a freeze", request->run_id);
}
