#include "core/evict.h"

#include "core/rules.h"

static bool refuse(struct evict_plan *plan, const char *code, const char *fix, const char *format,
                   ...) PRINTF_LIKE(4, 5);

static bool refuse(struct evict_plan *plan, const char *code, const char *fix, const char *format,
                   ...)
{
    va_list args;
    va_start(args, format);
    text_vformat(plan->verdict.why, sizeof plan->verdict.why, format, args);
    va_end(args);
    text_copy(plan->verdict.fix, sizeof plan->verdict.fix, fix);
    plan->verdict.code = code;
    plan->verdict.hopeless = true;
    plan->count = 0;
    return false;
}

/* The leader is up whether or not we can reach it: it has just committed the barrier. */
static bool is_down(const struct cluster_view *view, const struct member *member)
{
    return member->state == MEMBER_DOWN && !text_equal(member->id, view->leader);
}

/* Is there no sign either way? */
static bool is_unknowable(const struct cluster_view *view, const struct member *member)
{
    return (member->state == MEMBER_UNKNOWN || member->state == MEMBER_UNCHECKABLE) &&
           !member->alive && !text_equal(member->id, view->leader);
}

/* Is it reported as up without having shown that it is? Health reports outlive a server. */
static bool is_in_doubt(const struct evict_question *question, const struct member *member)
{
    return question->hearsay && !quorum_caught_up(member, question->barrier) &&
           (member->state == MEMBER_UP || member->state == MEMBER_UNSETTLED);
}

static bool refuse_unknowable(const struct evict_question *question, struct evict_plan *plan,
                              const struct member *member)
{
    refuse(plan, "cannot-check", "", "cannot tell whether %s is down (%s)", member->name,
           quorum_why_not(member));
    text_format(plan->verdict.fix, sizeof plan->verdict.fix,
                "make sure that it is, then run `bowout evict %s --force`", member->name);
    plan->verdict.hopeless = !question->hearsay; /* the cluster has yet to report on it */
    return false;
}

static bool choose_named(const struct evict_question *question, struct evict_plan *plan)
{
    static const char FIX[] = "run `bowout leave` on that member, or stop it first";
    const struct cluster_view *view = question->view;
    const struct member *member = view_find(view, question->member);
    if (!member)
        return true;
    if (is_down(view, member) || (is_unknowable(view, member) && question->force)) {
        plan->members[plan->count++] = (size_t)(member - view->members);
        return true;
    }
    if (is_unknowable(view, member))
        return refuse_unknowable(question, plan, member);
    if (member->alive)
        return refuse(plan, "member-up", FIX, "%s is not down (%s)", member->name, member->why);
    refuse(plan, "member-up", FIX, "%s is not down: it %s", member->name,
           is_in_doubt(question, member) ? "lags, but is seen as alive" : "answers");
    plan->verdict.hopeless = !is_in_doubt(question, member);
    return false;
}

static bool choose_dead(const struct evict_question *question, struct evict_plan *plan)
{
    const struct cluster_view *view = question->view;
    const struct slot *slot = question->slot;
    char owner[ERROR_TEXT_MAX];
    slot_describe(slot, owner, sizeof owner);
    for (size_t i = 0; i < view->count; i++) {
        const struct member *member = &view->members[i];
        if (is_in_doubt(question, member)) {
            refuse(plan, "member-up", "try again once `bowout status` shows it as up or down",
                   "%s lags, but is seen as alive", member->name);
            plan->verdict.hopeless = false;
            return false;
        }
        if (member->state == MEMBER_UNKNOWN && is_unknowable(view, member))
            return refuse_unknowable(question, plan, member);
        if (!is_down(view, member))
            continue;
        if (slot->state == SLOT_UNREADABLE || slot_is_kind(slot, SLOT_SHUTDOWN))
            return refuse(plan, "slot-held", "name each member that is gone for good",
                          "%s may only be restarting: %s", member->name, owner);
        if (RULE(EVICT_SPARES_OWNER) && slot_owned_by(slot, member->id) &&
            slot->record.kind != SLOT_LEAVE)
            plan->spared = member;
        else
            plan->members[plan->count++] = i;
    }
    if (plan->count > 0 || !plan->spared)
        return true;
    refuse(plan, "slot-held", "", "%s may only be restarting: %s", plan->spared->name, owner);
    text_format(plan->verdict.fix, sizeof plan->verdict.fix,
                "if it is gone for good, name it: `bowout evict %s`", plan->spared->name);
    return false;
}

void evict_list(const struct evict_plan *plan, const struct cluster_view *view, char *out,
                size_t size)
{
    text_copy(out, size, "");
    for (size_t i = 0; i < plan->count; i++)
        text_append(out, size, "%s%s", i ? ", " : "", view->members[plan->members[i]].name);
}

static bool check_remainder(const struct evict_question *question, struct evict_plan *plan)
{
    const struct cluster_view *view = question->view;
    const struct slot *slot = question->slot;
    char names[ERROR_TEXT_MAX];
    size_t before = view_voters(view);
    size_t after = before;
    bool silent = false;
    for (size_t i = 0; i < plan->count; i++) {
        const struct member *member = &view->members[plan->members[i]];
        after -= member->voter;
        silent |= member->voter && (member->state != MEMBER_DOWN || member->silent);
    }
    evict_list(plan, view, names, sizeof names);
    size_t caught_up = quorum_count(view, question->barrier, NULL);
    if (after < before && after < question->min_voters)
        return refuse(plan, "min-voters", "add a replacement first, or lower --min-voters",
                      "removing %s would bring the voters down to %zu, and --min-voters is %zu",
                      names, after, question->min_voters);
    if (plan->count > 0 && caught_up < after / 2 + 1)
        return refuse(plan, "no-quorum", "bring more members back first",
                      "without %s only %zu of the %zu voters needed would be caught up", names,
                      caught_up, after / 2 + 1);
    /* One that is only silent towards us may be what the owner's proof rests on. */
    if (silent && slot->state == SLOT_OWNED &&
        quorum_count(view, question->barrier, slot->record.owner_id) < after / 2 + 1)
        return refuse(plan, "slot-held", "try again after `bowout resume` on that member",
                      "%s owns the slot and may stop, and %s may be up, and needed for quorum",
                      slot->record.owner_name, names);
    return true;
}

void evict_decide(const struct evict_question *question, struct evict_plan *plan)
{
    const struct cluster_view *view = question->view;
    *plan = (struct evict_plan){.verdict.code = "ok"};
    struct verdict gate = quorum_check_cluster(view, question->expect_voters);
    if (!gate.safe) {
        plan->verdict = gate;
    } else if (!view->leader[0] || view->unsettled) {
        /* A probe that an election cut short has not given every member its time to answer. */
        refuse(plan, "no-quorum", "bring a majority of the members back", "there is no leader");
        plan->verdict.hopeless = quorum_is_lost(view);
    } else {
        plan->verdict.safe =
            (question->member ? choose_named(question, plan) : choose_dead(question, plan)) &&
            check_remainder(question, plan);
    }
}

bool evict_frees_slot(const struct slot *slot, const char *id)
{
    return RULE(EVICT_FREES_SLOT) && slot_owned_by(slot, id) && slot->record.kind != SLOT_SHUTDOWN;
}
