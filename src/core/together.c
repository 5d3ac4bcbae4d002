#include "core/together.h"

#include "core/budget.h"
#include "core/machine.h"
#include "core/policy.h"

static bool is_finished(const struct sequence *seq)
{
    return seq->action.type == ACTION_FINISH;
}

static bool is_at_stage(const struct sequence *seq)
{
    return seq->action.type == ACTION_AWAIT_HOST;
}

static bool is_paused(const struct sequence *seq)
{
    return seq->action.between_attempts;
}

static bool is_unfinished(const struct sequence *seq)
{
    return !is_finished(seq);
}

/* A stop event that has failed keeps nothing waiting, and the host goes down all the same. */
static bool is_refused(const struct sequence *seq)
{
    return seq->outcome.called_off || (is_finished(seq) && seq->outcome.exit_code != EXIT_DONE &&
                                       !request_is_stop_event(seq->request));
}

/* The host is to wait no longer for that server, and so for none. */
static bool is_out_of_time(const struct sequence *seq)
{
    return request_is_stop_event(seq->request) && seq->outcome.out_of_time &&
           !seq->request->waived[0];
}

static bool is_permitted(const struct sequence *seq)
{
    return is_out_of_time(seq) && seq->budget.permitted;
}

/* Has it to make attempts even while another run is blocked? It may have failed to give its slot
 * back. And two looks that lie far apart do not show that a silence has lasted. */
static bool cannot_idle(const struct sequence *seq)
{
    return seq->slot.asked || policy_watches_for_cure(seq) ||
           (machine_leads(seq) && policy_step_down_is_due(seq));
}

/* At the last stage the oldest renewal goes first, so that no run finishes before it is repeated.
 */
static bool is_behind(const struct action *action, const struct action *other)
{
    if (action->stage == STAGE_READY && other->stage == STAGE_READY)
        return action->not_before < other->not_before;
    return action->stage < other->stage;
}

/* The first run among those of the mask for which `test` holds; `count` if there is none. */
static size_t find(const struct together *together, unsigned among,
                   bool (*test)(const struct sequence *))
{
    size_t i = 0;
    while (i < together->count && !((among & 1U << i) && test(together->runs[i])))
        i++;
    return i;
}

static size_t find_hindmost(const struct together *together)
{
    size_t hindmost = find(together, ~0U, is_at_stage);
    for (size_t i = hindmost; i < together->count; i++)
        if (is_at_stage(together->runs[i]) &&
            is_behind(&together->runs[i]->action, &together->runs[hindmost]->action))
            hindmost = i;
    return hindmost;
}

/* A person's word ends the pause of a run that is blocked, too. */
static void share_permit(struct together *together)
{
    if (find(together, ~together->alone, is_permitted) == together->count)
        return;
    for (size_t i = 0; i < together->count; i++) {
        if (is_finished(together->runs[i]) || together->runs[i]->budget.permitted)
            continue;
        budget_permit(together->runs[i]);
        together->tried &= ~(1U << i);
    }
}

/* A hold that has run out is no permit. It starts afresh if another host borrows a slot first. */
static void share_end_of_wait(const struct together *together, size_t i)
{
    if (find(together, ~together->alone & ~(1U << i), is_out_of_time) < together->count)
        budget_run_out(together->runs[i]);
}

static int64_t last_wait_end(const struct together *together)
{
    int64_t end = 0;
    for (size_t i = 0; i < together->count; i++)
        end = duration_max(end, together->runs[i]->budget.wait_end);
    return end;
}

static size_t attempt_now(struct together *together, size_t i, int64_t now)
{
    budget_extend_wait(together->runs[i], last_wait_end(together));
    share_end_of_wait(together, i);
    sequence_resume(together->runs[i], now);
    together->begun |= 1U << i;
    together->tried |= 1U << i;
    return i;
}

static size_t wait_for(struct together *together, size_t blocked, int64_t now)
{
    struct action *action = &together->runs[blocked]->action;
    for (size_t i = 0; i < together->count; i++)
        if (i != blocked && cannot_idle(together->runs[i]))
            together->begun &= ~(1U << i);
    together->tried = 1U << blocked;
    action->yields = false;
    return action->not_before < now ? attempt_now(together, blocked, now) : blocked;
}

static size_t send_back(struct together *together, size_t i, size_t blocked, int64_t now)
{
    struct result result = {.now = now};
    const struct capabilities *theirs = together->runs[blocked]->capabilities;
    error_set(&result.error, ERR_REFUSED, "%s", theirs ? theirs->product : "other server");
    together->tried &= ~(1U << i);
    budget_catch_up(together->runs[i]);
    sequence_step(together->runs[i], &result);
    return i;
}

static size_t call_off(struct together *together, size_t i, int64_t now)
{
    struct result result = {.now = now, .called_off = true};
    error_set(&result.error, ERR_INTERRUPTED, "called off");
    if (i < together->count)
        sequence_step(together->runs[i], &result);
    return i;
}

static size_t let_pass(struct together *together, size_t i, int64_t now)
{
    if (i < together->count) {
        struct sequence *seq = together->runs[i];
        share_end_of_wait(together, i);
        sequence_step(seq, &(struct result){.now = now});
        together->has_turn |= is_finished(seq) && seq->action.stage == STAGE_READY;
    }
    return i;
}

size_t together_next(struct together *together, int64_t now)
{
    size_t none = together->count;
    together->called_off |= find(together, ~0U, is_refused) < none;
    together->called_off &= !together->has_turn;
    if (together->called_off)
        return call_off(together, find(together, ~0U, is_unfinished), now);

    for (size_t i = 0; i < together->count; i++)
        if (is_unfinished(together->runs[i]))
            together->runs[i]->now = now;
    share_permit(together);
    size_t blocked = find(together, together->tried, is_paused);
    size_t ahead = find_hindmost(together);
    if (blocked < none && ahead < none)
        return RULE(ALL_SLOTS_OR_NONE) ? send_back(together, ahead, blocked, now)
                                       : let_pass(together, ahead, now);
    /* Each makes its first attempt at once, since the failure policy goes by how things stood when
     * the stop was asked for. After that, the others are idle while one is blocked. */
    size_t idle = find(together, blocked < none ? ~together->begun : ~0U, is_paused);
    if (idle < none)
        return attempt_now(together, idle, now);
    return blocked < none ? wait_for(together, blocked, now) : let_pass(together, ahead, now);
}
