#include "core/evict.h"

#include "core/rules.h"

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

static struct verdict for_now(bool may_pass, struct verdict verdict)
{
    verdict.may_pass = may_pass;
    return verdict;
}

/* Where states are hearsay, the cluster has yet to report on it. */
static struct verdict refuse_unknowable(const struct evict_question *question,
                                        const struct member *member)
{
    struct verdict verdict = verdict_no("cannot-check", "", "cannot tell whether %s is down (%s)",
                                        member->name, quorum_why_not(member));
    text_format(verdict.fix, sizeof verdict.fix,
                "make sure that it is, then run `bowout evict %s --force`", member->name);
    return for_now(question->hearsay, verdict);
}

static struct verdict choose_named(const struct evict_question *question, struct evict_plan *plan)
{
    static const char FIX[] = "run `bowout leave` on that member, or stop it first";
    const struct cluster_view *view = question->view;
    const struct member *member = view_find(view, question->member);
    if (member && (is_down(view, member) || (is_unknowable(view, member) && question->force)))
        plan->members[plan->count++] = (size_t)(member - view->members);
    if (!member || plan->count > 0)
        return VERDICT_YES;
    if (is_unknowable(view, member))
        return refuse_unknowable(question, member);
    if (member->alive)
        return verdict_no("member-up", FIX, "%s is not down (%s)", member->name, member->why);
    bool in_doubt = is_in_doubt(question, member);
    return for_now(in_doubt, verdict_no("member-up", FIX, "%s is not down: it %s", member->name,
                                        in_doubt ? "lags, but is seen as alive" : "answers"));
}

static struct verdict choose_dead(const struct evict_question *question, struct evict_plan *plan)
{
    const struct cluster_view *view = question->view;
    const struct slot *slot = question->slot;
    char owner[ERROR_TEXT_MAX];
    char fix[ERROR_TEXT_MAX];
    slot_describe(slot, owner, sizeof owner);
    for (size_t i = 0; i < view->count; i++) {
        const struct member *member = &view->members[i];
        if (is_in_doubt(question, member))
            return for_now(true, verdict_no("member-up",
                                            "try again once `bowout status` shows it as up or down",
                                            "%s lags, but is seen as alive", member->name));
        if (member->state == MEMBER_UNKNOWN && is_unknowable(view, member))
            return refuse_unknowable(question, member);
        if (!is_down(view, member))
            continue;
        if (slot->state == SLOT_UNREADABLE || slot_is_kind(slot, SLOT_SHUTDOWN))
            return verdict_no("slot-held", "name each member that is gone for good",
                              "%s may only be restarting: %s", member->name, owner);
        if (RULE(EVICT_SPARES_OWNER) && slot_owned_by(slot, member->id) &&
            slot->record.kind != SLOT_LEAVE)
            plan->spared = member;
        else
            plan->members[plan->count++] = i;
    }
    if (plan->count > 0 || !plan->spared)
        return VERDICT_YES;
    text_format(fix, sizeof fix, "if it is gone for good, name it: `bowout evict %s`",
                plan->spared->name);
    return verdict_no("slot-held", fix, "%s may only be restarting: %s", plan->spared->name, owner);
}

void evict_list(const struct evict_plan *plan, const struct cluster_view *view, char *out,
                size_t size)
{
    text_copy(out, size, "");
    for (size_t i = 0; i < plan->count; i++)
        text_append(out, size, "%s%s", i ? ", " : "", view->members[plan->members[i]].name);
}

static struct verdict check_remainder(const struct evict_question *question,
                                      struct evict_plan *plan)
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
        return verdict_no("min-voters", "add a replacement first, or lower --min-voters",
                          "removing %s would bring the voters down to %zu, and --min-voters is %zu",
                          names, after, question->min_voters);
    if (plan->count > 0 && caught_up < after / 2 + 1)
        return verdict_no("no-quorum", "bring more members back first",
                          "without %s only %zu of the %zu voters needed would be caught up", names,
                          caught_up, after / 2 + 1);
    /* One that is only silent towards us may be what the owner's proof rests on. */
    if (silent && slot->state == SLOT_OWNED &&
        quorum_count(view, question->barrier, slot->record.owner_id) < after / 2 + 1)
        return verdict_no("slot-held", "try again after `bowout resume` on that member",
                          "%s owns the slot and may stop, and %s may be up, and needed for quorum",
                          slot->record.owner_name, names);
    return VERDICT_YES;
}

void evict_decide(const struct evict_question *question, struct evict_plan *plan)
{
    const struct cluster_view *view = question->view;
    *plan = (struct evict_plan){.verdict = quorum_check_cluster(view, question->expect_voters)};
    /* A probe that an election cut short has not given every member its time to answer. */
    if (plan->verdict.safe && (!view->leader[0] || view->unsettled))
        plan->verdict = for_now(
            !quorum_is_lost(view),
            verdict_no("no-quorum", "bring a majority of the members back", "there is no leader"));
    if (plan->verdict.safe)
        plan->verdict =
            question->member ? choose_named(question, plan) : choose_dead(question, plan);
    if (plan->verdict.safe)
        plan->verdict = check_remainder(question, plan);
    if (!plan->verdict.safe)
        plan->count = 0;
}

bool evict_frees_slot(const struct slot *slot, const char *id)
{
    return RULE(EVICT_FREES_SLOT) && slot_owned_by(slot, id) && slot->record.kind != SLOT_SHUTDOWN;
}
