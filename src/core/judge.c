#include "core/judge.h"

struct verdict judge_preflight(const struct preflight_result *preflight)
{
    if (!preflight || !preflight->certain || preflight->allowed)
        return VERDICT_YES;
    struct verdict verdict =
        verdict_no("no-return", "", "it would not come back: %s", preflight->why);
    text_format(verdict.fix, sizeof verdict.fix, "%s, or pass --allow-no-return", preflight->fix);
    return verdict;
}

static struct verdict judge_failed_write(const struct cluster_view *view, const struct error *error)
{
    const struct alarm *alarm = &view->alarm;
    bool known = error->kind != ERR_NONE && error->kind == alarm->error.kind;
    if (!known && error->kind != ERR_NO_SPACE)
        return VERDICT_YES;
    const char *fix = "free some space and clear the alarm, or pass --force to go without the slot";
    return verdict_no(error_word(error->kind), known && alarm->fix[0] ? alarm->fix : fix, "%s",
                      known ? alarm->error.text : error->text);
}

struct verdict judge_failed_call(const struct cluster_view *view, const struct error *error)
{
    struct verdict alarm = judge_failed_write(view, error);
    if (!alarm.safe || (error->kind != ERR_UNAVAILABLE && error->kind != ERR_TIMEOUT))
        return alarm;
    const char *fix = "see `bowout status`: this member may be cut off or behind, or others may be "
                      "down; or pass --force to risk an outage";
    char missing[ERROR_TEXT_MAX] = "";
    for (size_t i = 0; i < view->count; i++) {
        const struct member *member = &view->members[i];
        if (member->voter && member->state != MEMBER_UP && member->why[0])
            text_append(missing, sizeof missing, "; %s: %s", member->name, member->why);
    }
    if (missing[0])
        fix = "see `bowout status` and bring the missing members back, or pass --force";
    return verdict_no("no-quorum", fix, "no quorum answers through this member (%s%s)", error->text,
                      missing);
}

struct verdict judge_busy(const struct member *self)
{
    return verdict_no(
        "member-up",
        "let it finish what keeps it busy, such as a defragmentation, or open its client "
        "port to this host; or pass --force to stop it as it is",
        "it does not answer us, and yet is not down (%s)",
        self->alive ? self->why : "its peers see it at work");
}

struct verdict judge_owned_slot(const struct slot *slot, const struct cluster_view *view)
{
    struct verdict verdict = {.code =
                                  slot->state == SLOT_UNREADABLE ? "slot-unreadable" : "slot-held"};
    if (slot_is_frozen(slot))
        verdict.code = "frozen";
    slot_describe(slot, verdict.why, sizeof verdict.why);
    slot_describe_fix(slot, view, verdict.fix, sizeof verdict.fix);
    const struct member *owner = view_find(view, slot->record.owner_id);
    if (owner && owner->state == MEMBER_SEALED)
        text_append(verdict.why, sizeof verdict.why, ", and is %s", quorum_why_not(owner));
    return verdict;
}

static struct verdict judge_turn(const struct stop_question *question)
{
    const struct slot *slot = question->slot;
    if (!slot || slot->state == SLOT_FREE || slot_admits(slot, question->goal.self) ||
        slot_is_vacated(slot, question->view, question->goal.barrier))
        return VERDICT_YES;
    return judge_owned_slot(slot, question->view);
}

static struct verdict judge_way_to_proof(const struct stop_question *question)
{
    const struct cluster_view *view = question->view;
    const struct member *self = view_find(view, question->goal.self);
    if (self && self->alive)
        return judge_busy(self);
    struct verdict verdict = judge_turn(question);
    return verdict.safe ? judge_failed_write(view, &view->alarm.error) : verdict;
}

void judge_add_other_causes(const struct stop_question *question, const char *code, char *why,
                            size_t size)
{
    const struct cluster_view *view = question->view;
    const struct verdict verdicts[] = {
        quorum_check_voters(view, question->expect_voters),
        quorum_check_split(view),
        judge_turn(question),
        judge_failed_write(view, &view->alarm.error),
        quorum_check_stop(view, &question->goal),
    };
    for (size_t i = 0; i < COUNT_OF(verdicts); i++)
        if (!verdicts[i].safe && !text_equal(verdicts[i].code, code))
            text_append(why, size, "; also, %s", verdicts[i].why);
}

struct verdict judge_stop(const struct stop_question *question)
{
    struct verdict verdict = judge_preflight(question->preflight);
    if (verdict.safe && !question->past_gate)
        verdict = quorum_check_cluster(question->view, question->expect_voters);
    if (verdict.safe && question->slot && slot_is_kind(question->slot, SLOT_SHUTDOWN)) {
        verdict.code = "shutdown";
        text_format(verdict.why, sizeof verdict.why,
                    "%s announced that the whole cluster is going down",
                    question->slot->record.owner_name);
        return verdict;
    }
    if (verdict.safe && question->forecast)
        verdict = judge_way_to_proof(question);
    return verdict.safe ? quorum_check_stop(question->view, &question->goal) : verdict;
}
