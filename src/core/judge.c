#include "core/judge.h"

static const struct verdict NO_OBJECTION = {.safe = true, .code = "ok"};

struct verdict judge_preflight(const struct preflight_result *preflight)
{
    if (!preflight || !preflight->certain || preflight->allowed)
        return NO_OBJECTION;
    struct verdict verdict = {.code = "no-return"};
    text_format(verdict.why, sizeof verdict.why, "it would not come back: %s", preflight->why);
    text_format(verdict.fix, sizeof verdict.fix, "%s, or pass --allow-no-return", preflight->fix);
    return verdict;
}

struct verdict judge_failed_write(const struct cluster_view *view, const struct error *error)
{
    const struct alarm *alarm = &view->alarm;
    bool known = error->kind != ERR_NONE && error->kind == alarm->error.kind;
    if (!known && error->kind != ERR_NO_SPACE)
        return NO_OBJECTION;
    struct verdict verdict = {
        .hopeless = true,
        .code = error_word(error->kind),
        .fix = "free some space and clear the alarm, or pass --force to go without the slot"};
    text_copy(verdict.why, sizeof verdict.why, known ? alarm->error.text : error->text);
    if (known && alarm->fix[0])
        text_copy(verdict.fix, sizeof verdict.fix, alarm->fix);
    return verdict;
}

struct verdict judge_busy(const struct member *self)
{
    struct verdict verdict = {
        .code = "member-up",
        .fix = "let it finish what keeps it busy, such as a defragmentation, or open its client "
               "port to this host; or pass --force to stop it as it is"};
    text_format(verdict.why, sizeof verdict.why, "it does not answer us, and yet is not down (%s)",
                self->alive ? self->why : "its peers see it at work");
    return verdict;
}

static struct verdict judge_slot(const struct stop_question *question)
{
    const struct slot *slot = question->slot;
    bool owner_has_left =
        slot_is_kind(slot, SLOT_LEAVE) && !view_find(question->view, slot->record.owner_id);
    if (slot->state == SLOT_FREE || slot_admits(slot, question->goal.self) ||
        (owner_has_left && !slot_is_frozen(slot)))
        return NO_OBJECTION;
    struct verdict verdict = {.code = slot_refusal_code(slot)};
    slot_describe(slot, verdict.why, sizeof verdict.why);
    slot_describe_fix(slot, question->view, verdict.fix, sizeof verdict.fix);
    return verdict;
}

static struct verdict judge_way_to_proof(const struct stop_question *question)
{
    const struct cluster_view *view = question->view;
    const struct member *self = view_find(view, question->goal.self);
    if (self && self->alive)
        return judge_busy(self);
    struct verdict verdict = question->slot ? judge_slot(question) : NO_OBJECTION;
    return verdict.safe ? judge_failed_write(view, &view->alarm.error) : verdict;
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
