/* Every kind of error at every action: for a moment or for good, on one member or on all. */
#include "sim.h"

#define MOMENT_MOST_MS SECONDS(4)

/* An interruption is no error of a call, and run.c deals it out. */
static enum error_kind any_kind(struct world *w)
{
    enum error_kind kind = (enum error_kind)world_between(w, ERR_NONE + 1, ERR_SYSTEM - 1);
    return kind == ERR_INTERRUPTED ? ERR_SYSTEM : kind;
}

void errors_begin(struct world *w, struct node *node, enum action_type action, int64_t until)
{
    struct injected_error *error = &w->errors[w->error_count++];
    *error = (struct injected_error){.kind = any_kind(w),
                                     .action = action,
                                     .spreads = world_chance(w, 300),
                                     .node = node,
                                     .until = until};
    w->tally->faults++;
    world_say(w, node, "FAULT: action %d%s fails with '%s' %s%s", action,
              error->spreads ? " and every call" : "", error_word(error->kind),
              until == NEVER ? "for good" : "for a while", node ? "" : " on every member");
}

/* An error begins when a run comes to its action, so that rare actions get their share. */
static void draw(struct world *w, struct job *job)
{
    enum action_type action = job->run.seq.action.type;
    bool first = !(job->run.actions_seen & 1U << action);
    bool rare = action == ACTION_SNAPSHOT || action == ACTION_REMOVE || action == ACTION_CALL_OFF ||
                action == ACTION_PROMOTE;
    unsigned weight = action == ACTION_TRANSFER_CANCEL ? 100 : rare ? 10 : 1; /* only etcd has it */
    job->run.actions_seen |= 1U << action;
    if (!first || w->error_count == ERRORS_MAX || !world_chance(w, w->error_rate * weight))
        return;
    bool lasts = world_chance(w, 500);
    bool on_all = world_chance(w, 500);
    errors_begin(w, on_all ? NULL : job->node, action,
                 lasts ? NEVER : w->now + world_between(w, 1, MOMENT_MOST_MS));
    w->tally->errors[action][2 * lasts + on_all] |= 1U << w->errors[w->error_count - 1].kind;
}

enum error_kind errors_meet(struct world *w, struct job *job)
{
    const struct action *action = &job->run.seq.action;
    draw(w, job);
    for (size_t i = 0; i < w->error_count; i++) {
        const struct injected_error *error = &w->errors[i];
        if (w->now < error->until && (!error->node || error->node == job->node) &&
            (error->action == action->type || (error->spreads && !run_is_local(action))))
            /* A server that says so is sealed, which host.c deals out. */
            return error->kind == ERR_SEALED && action->type == ACTION_IDENTIFY ? ERR_UNAVAILABLE
                                                                                : error->kind;
    }
    return ERR_NONE;
}

bool errors_may_follow_success(enum error_kind kind)
{
    return kind == ERR_TIMEOUT || kind == ERR_NETWORK || kind == ERR_REPLY ||
           kind == ERR_UNAVAILABLE;
}

bool errors_are_covered(const struct tally *tally, FILE *report)
{
    const unsigned all = (2U << ERR_SYSTEM) - 1 - (1U << ERR_NONE) - (1U << ERR_INTERRUPTED);
    bool covered = true;
    for (int action = ACTION_IDENTIFY; action < ACTION_FINISH; action++) {
        for (int reach = 0; reach < ERROR_REACHES; reach++) {
            /* No client agent leaves here, a stage is no call, and group.c has its own faults. */
            if (tally->errors[action][reach] == all || action == ACTION_WATCH_CLIENT ||
                action == ACTION_AWAIT_HOST || run_is_of_group((enum action_type)action))
                continue;
            covered = false;
            if (report)
                fprintf(report, "FAIL action %d has not met every kind of error\n", action);
        }
    }
    return covered;
}
