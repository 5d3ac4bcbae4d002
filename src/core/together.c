#include "core/together.h"

#include "core/budget.h"
#include "core/machine.h"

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
    return is_finished(seq) && seq->outcome.exit_code != EXIT_DONE &&
           (!request_is_stop_event(seq->request) || seq->outcome.called_off);
}

/* The host goes down with that server, so the others gain nothing by waiting. */
static bool is_out_of_time(const struct sequence *seq)
{
    return seq->outcome.out_of_time && !seq->request->waived[0];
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
            together->runs[i]->action.stage < together->runs[hindmost]->action.stage)
            hindmost = i;
    return hindmost;
}

static void share_permit(const struct together *together, struct sequence *seq, int64_t now)
{
    seq->now = now;
    if (!seq->outcome.out_of_time &&
        find(together, ~together->alone, is_out_of_time) < together->count)
        budget_permit(seq);
}

static size_t attempt_now(struct together *together, size_t i, int64_t now)
{
    share_permit(together, together->runs[i], now);
    sequence_resume(together->runs[i], now);
    together->begun |= 1U << i;
    together->tried |= 1U << i;
    return i;
}

static size_t wait_for(struct together *together, size_t i, int64_t now)
{
    struct action *action = &together->runs[i]->action;
    together->tried = 1U << i;
    action->yields = false;
    return action->not_before < now ? attempt_now(together, i, now) : i;
}

static size_t send_back(struct together *together, size_t i, size_t blocked, int64_t now)
{
    struct result result = {.now = now};
    const struct capabilities *theirs = together->runs[blocked]->capabilities;
    error_set(&result.error, ERR_REFUSED, "%s", theirs ? theirs->product : "other server");
    together->tried &= ~(1U << i);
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
        share_permit(together, together->runs[i], now);
        sequence_step(together->runs[i], &(struct result){.now = now});
    }
    return i;
}

size_t together_next(struct together *together, int64_t now)
{
    size_t none = together->count;
    together->called_off |= find(together, ~0U, is_refused) < none;
    if (together->called_off)
        return call_off(together, find(together, ~0U, is_unfinished), now);

    size_t blocked = find(together, together->tried, is_paused);
    size_t ahead = find_hindmost(together);
    if (blocked < none && ahead < none)
        return RULE(ALL_SLOTS_OR_NONE) ? send_back(together, ahead, blocked, now)
                                       : let_pass(together, ahead, now);
    /* Each makes its first attempt at once, since the failure policy goes by how things stood when
     * the stop was asked for. After that, only the one that is blocked makes any. */
    size_t idle = find(together, blocked < none ? ~together->begun : ~0U, is_paused);
    if (idle < none)
        return attempt_now(together, idle, now);
    return blocked < none ? wait_for(together, blocked, now) : let_pass(together, ahead, now);
}
