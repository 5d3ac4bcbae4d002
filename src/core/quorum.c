#include "core/quorum.h"

#include <inttypes.h>

struct verdict verdict_no(const char *code, const char *fix, const char *format, ...)
{
    struct verdict verdict = {.code = code};
    va_list args;
    va_start(args, format);
    text_vformat(verdict.why, sizeof verdict.why, format, args);
    va_end(args);
    text_copy(verdict.fix, sizeof verdict.fix, fix);
    return verdict;
}

struct verdict quorum_check_voters(const struct cluster_view *view, size_t expect_voters)
{
    size_t voters = view_voters(view);
    if (voters >= expect_voters)
        return VERDICT_YES;
    return verdict_no("expected-voters",
                      "bring the missing voters back, or correct --expect-voters",
                      "the cluster has %zu voter%s where %zu are expected: it has shrunk or split",
                      voters, voters == 1 ? "" : "s", expect_voters);
}

struct verdict quorum_check_split(const struct cluster_view *view)
{
    if (!view->split[0])
        return VERDICT_YES;
    return verdict_no("split",
                      "mend the split first: `bowout status` on each member shows its side",
                      "the cluster is split: %s", view->split);
}

struct verdict quorum_check_cluster(const struct cluster_view *view, size_t expect_voters)
{
    struct verdict verdict = quorum_check_voters(view, expect_voters);
    return verdict.safe ? quorum_check_split(view) : verdict;
}

bool quorum_caught_up(const struct member *member, uint64_t barrier)
{
    return member && member->state == MEMBER_UP && member->index >= barrier;
}

static bool is_other_voter(const struct member *member, const char *self)
{
    return member->voter && !text_equal(member->id, self);
}

/* Has the probe learnt all that it can of this member? */
static bool is_decided(const struct member *member, uint64_t barrier)
{
    return !member || quorum_caught_up(member, barrier) || member->state == MEMBER_DOWN ||
           member->state == MEMBER_UNCHECKABLE || member->state == MEMBER_UNSOUND ||
           member->state == MEMBER_SEALED;
}

static size_t majority(size_t voters)
{
    return voters / 2 + 1;
}

static size_t goal_needed(const struct cluster_view *view, const struct probe_goal *goal)
{
    return goal->needed ? goal->needed : majority(view_voters(view));
}

size_t quorum_count(const struct cluster_view *view, uint64_t barrier, const char *except)
{
    size_t count = 0;
    for (size_t i = 0; i < view->count; i++)
        count += is_other_voter(&view->members[i], except) &&
                 quorum_caught_up(&view->members[i], barrier);
    return count;
}

bool quorum_is_promotable(const struct capabilities *capabilities, bool resume_promotes)
{
    return capabilities->promotes_non_voters || resume_promotes;
}

size_t quorum_needed(const struct cluster_view *view, const char *self, bool promotable)
{
    const struct member *member = view_find(view, self);
    size_t voters = view_voters(view);
    /* Promoted between the proof and the signal, it would be one voter more and one more down. */
    if (promotable && !(member && member->voter))
        return majority(voters + 1);
    return majority(voters);
}

const char *quorum_why_not(const struct member *member)
{
    if (member->why[0])
        return member->why;
    switch (member->state) {
    case MEMBER_UP:
        return "has not caught up";
    case MEMBER_UNSETTLED:
        return "follows another leader, or none";
    case MEMBER_DOWN:
        return "down";
    case MEMBER_UNCHECKABLE:
        return "cannot be asked from here";
    case MEMBER_UNSOUND:
        return "disagrees with the others";
    case MEMBER_SEALED:
        return "sealed";
    case MEMBER_UNKNOWN:
        break;
    }
    return "no answer";
}

void quorum_describe_replacing(const struct member *member, char fix[ERROR_TEXT_MAX])
{
    text_format(fix, ERROR_TEXT_MAX,
                "replace %s: stop it, run `bowout evict %s` on another member, and let it join "
                "again with no data",
                member->name, member->name);
}

static void explain_yes(struct verdict *verdict, const struct cluster_view *view,
                        const struct probe_goal *goal)
{
    char names[ERROR_TEXT_MAX] = "";
    for (size_t i = 0; i < view->count; i++) {
        const struct member *member = &view->members[i];
        if (is_other_voter(member, goal->self) && quorum_caught_up(member, goal->barrier))
            text_append(names, sizeof names, "%s%s", names[0] ? ", " : "", member->name);
    }
    text_format(verdict->why, sizeof verdict->why,
                "quorum holds without %s: %s reached index %" PRIu64, view_name(view, goal->self),
                names, goal->barrier);
}

static void explain_no(struct verdict *verdict, const struct cluster_view *view,
                       const struct probe_goal *goal)
{
    char causes[ERROR_TEXT_MAX] = "";
    char names[ERROR_TEXT_MAX] = "";
    const struct member *unsound = NULL;
    for (size_t i = 0; i < view->count; i++) {
        const struct member *member = &view->members[i];
        if (text_equal(member->id, goal->self) ||
            (member->voter && quorum_caught_up(member, goal->barrier)))
            continue;
        text_append(causes, sizeof causes, "%s%s: %s", causes[0] ? "; " : "", member->name,
                    member->voter ? quorum_why_not(member) : "not a voter");
        if (member->voter && member->state == MEMBER_UNSOUND)
            unsound = member;
        if (member->voter)
            text_append(names, sizeof names, "%s%s", names[0] ? ", " : "", member->name);
    }
    size_t voters = view_voters(view);
    const struct member *self = view_find(view, goal->self);
    if (voters - (self && self->voter) < goal_needed(view, goal)) {
        *verdict = verdict_no(
            "too-few-voters", "bring a third voter in",
            voters == 1
                ? "the cluster has only %zu voter, and would need this one too once it is promoted"
                : "the cluster has only %zu voters, and needs them all for quorum",
            voters);
    } else {
        verdict->code = "no-quorum";
        text_format(verdict->why, sizeof verdict->why,
                    "only %zu of the %zu voters needed would remain",
                    quorum_count(view, goal->barrier, goal->self), goal_needed(view, goal));
        text_format(verdict->fix, sizeof verdict->fix,
                    verdict->may_pass ? "bring %s back" : "mend what keeps %s from being checked",
                    names);
        if (unsound)
            quorum_describe_replacing(unsound, verdict->fix);
    }
    if (causes[0])
        text_append(verdict->why, sizeof verdict->why, " (%s)", causes);
    text_append(verdict->fix, sizeof verdict->fix, ", or pass --force to accept an outage");
}

struct verdict quorum_check_stop(const struct cluster_view *view, const struct probe_goal *goal)
{
    struct verdict verdict = {.code = "ok"};
    size_t needed = goal_needed(view, goal);
    size_t checkable = 0;
    for (size_t i = 0; i < view->count; i++)
        checkable += is_other_voter(&view->members[i], goal->self) &&
                     view->members[i].state != MEMBER_UNCHECKABLE;
    verdict.safe = quorum_count(view, goal->barrier, goal->self) >= needed;
    verdict.may_pass = checkable >= needed;
    if (verdict.safe)
        explain_yes(&verdict, view, goal);
    else
        explain_no(&verdict, view, goal);
    return verdict;
}

bool quorum_is_lost(const struct cluster_view *view)
{
    size_t voters = view_voters(view);
    size_t dead = 0;
    for (size_t i = 0; i < view->count; i++) {
        const struct member *member = &view->members[i];
        dead += member->voter && ((member->state == MEMBER_DOWN && !member->silent) ||
                                  member->state == MEMBER_SEALED);
    }
    return voters > 0 && voters - dead < majority(voters);
}

bool quorum_settled_stop(const struct cluster_view *view, const struct probe_goal *goal)
{
    if (quorum_count(view, goal->barrier, goal->self) >= goal_needed(view, goal))
        return quorum_settled_member(view, goal);
    /* A no waits for every voter, so that the refusal blames only those at fault and a stop event
     * still finds a successor. */
    for (size_t i = 0; i < view->count; i++)
        if (is_other_voter(&view->members[i], goal->self) &&
            !is_decided(&view->members[i], goal->barrier))
            return false;
    return view->count > 0;
}

bool quorum_settled_member(const struct cluster_view *view, const struct probe_goal *goal)
{
    return view->count > 0 && is_decided(view_find(view, goal->member), goal->barrier);
}

bool quorum_settled_all(const struct cluster_view *view, const struct probe_goal *goal)
{
    for (size_t i = 0; i < view->count; i++)
        if (!is_decided(&view->members[i], goal->barrier))
            return false;
    return view->count > 0;
}

bool quorum_settled_member_and_rest(const struct cluster_view *view, const struct probe_goal *goal)
{
    return (quorum_settled_member(view, goal) &&
            quorum_count(view, goal->barrier, NULL) > view_voters(view) / 2) ||
           quorum_settled_all(view, goal);
}
