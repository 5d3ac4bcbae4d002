#include "core/step_freeze.h"

#include "core/steps.h"
#include "util/calendar.h"

void freeze_begin(struct sequence *seq)
{
    step_go(seq, seq->request.goal == GOAL_FREEZE ? STATE_FREEZE_VIEW : STATE_FREEZE_READ);
}

bool freeze_refuses(struct sequence *seq)
{
    if (!slot_is_frozen(&seq->slot.seen))
        return false;
    step_refuse_for_slot(seq);
    return true;
}

static void retry(struct sequence *seq, enum state state, const struct error *error)
{
    if (!step_outwaits(seq, &seq->freeze.trouble, state, error))
        step_fail(seq, error);
}

void freeze_on_view(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        retry(seq, STATE_FREEZE_VIEW, &event->error);
        return;
    }
    step_take_view(seq, event->view);
    if (view_voters(&seq->view) == 1)
        step_refuse(seq, "too-few-voters",
                    "its only voter takes no turns, so a freeze would hold nothing back",
                    "add members until there are three voters");
    else
        step_go(seq, STATE_FREEZE_READ);
}

static struct freeze make_freeze(const struct sequence *seq)
{
    const struct request *request = &seq->request;
    struct freeze freeze = {0};
    int64_t now_ms = request->clock_offset_ms + seq->now;
    text_copy(freeze.id, sizeof freeze.id, request->run_id);
    text_copy(freeze.user, sizeof freeze.user, request->user);
    text_copy(freeze.reason, sizeof freeze.reason, request->reason);
    calendar_format(now_ms / 1000, freeze.since, sizeof freeze.since);
    if (request->freeze_ms > 0)
        freeze.until = (now_ms + request->freeze_ms + 999) / 1000;
    return freeze;
}

static void finish_thaw(struct sequence *seq)
{
    char was[ERROR_TEXT_MAX];
    slot_describe_freeze(&seq->freeze.found, was, sizeof was);
    seq->outcome.changed = seq->freeze.found.id[0] && !seq->request.dry_run;
    if (!seq->freeze.found.id[0])
        step_done(seq, "not-frozen", "the cluster is not frozen");
    else if (seq->request.dry_run)
        step_done(seq, "dry-run", "dry run: would end the freeze (%s)", was);
    else
        step_done(seq, "thawed", "ended the freeze (%s)", was);
}

static void finish_freeze(struct sequence *seq, const struct freeze *freeze)
{
    const struct slot *seen = &seq->slot.seen;
    char text[ERROR_TEXT_MAX];
    char until[CALENDAR_TEXT_MAX] = "`bowout thaw`";
    if (seq->freeze.found.id[0]) {
        slot_describe_freeze(&seq->freeze.found, text, sizeof text);
        step_say(seq, LOG_LEVEL_WARNING, "this takes the place of another freeze (%s)", text);
    }
    if (seen->state == SLOT_OWNED && seen->record.kind != SLOT_FREEZE)
        step_say(seq, LOG_LEVEL_WARNING, "%s has its turn already (%s), and may finish it",
                 seen->record.owner_name, seen->record.reason);
    if (freeze->until)
        calendar_format(freeze->until, until, sizeof until);
    seq->outcome.changed = !seq->request.dry_run;
    if (seq->request.dry_run)
        step_done(seq, "dry-run", "dry run: would freeze the cluster until %s", until);
    else
        step_done(seq, "frozen", "no turn begins until %s", until);
}

static void write_freeze(struct sequence *seq, const struct freeze *freeze)
{
    step_go(seq, STATE_FREEZE_WRITE);
    turn_prepare_freeze(seq, freeze);
}

static void thaw(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    /* After a write whose reply was lost, a new freeze is not the one that we were to end. */
    bool is_over = seq->freeze.found.id[0] && !text_equal(seq->freeze.found.id, seen->freeze.id);
    /* Release 0.1.0 goes on seeing one that has run out. */
    bool is_left_over = seen->state == SLOT_FREE && seen->revision != 0;
    if (!is_over)
        seq->freeze.found = seen->freeze;
    if (is_over || seq->request.dry_run || !(slot_is_frozen(seen) || is_left_over))
        finish_thaw(seq);
    else
        write_freeze(seq, &(struct freeze){0});
}

static void wait_for_owner(struct sequence *seq)
{
    char why[ERROR_TEXT_MAX];
    slot_describe(&seq->slot.seen, why, sizeof why);
    text_append(why, sizeof why, ", with a release of bowout that would drop a freeze");
    if (seq->now >= seq->wait_end) {
        step_refuse(seq, "slot-held", why, "try again after that turn, or queue with --wait");
        return;
    }
    step_waiting(seq, seq->wait_end, "the slot: %s", why);
    step_go_after(seq, STATE_FREEZE_READ, RETRY_MS);
}

void freeze_on_read(struct sequence *seq, const struct event *event)
{
    const struct slot *seen = &seq->slot.seen;
    struct freeze freeze = make_freeze(seq);
    struct error error;
    if (step_read_failed(event, &error)) {
        retry(seq, STATE_FREEZE_READ, &error);
        return;
    }
    turn_see(seq, event->slot);
    if (seq->request.goal == GOAL_THAW) {
        thaw(seq);
    } else if (text_equal(seen->freeze.id, freeze.id)) {
        finish_freeze(seq, &seen->freeze);
    } else if (seen->state == SLOT_UNREADABLE) {
        step_refuse_for_slot(seq);
    } else if (seen->drops_freeze) {
        timer_stop(&seq->freeze.trouble);
        wait_for_owner(seq);
    } else {
        seq->freeze.found = seen->freeze;
        if (seq->request.dry_run)
            finish_freeze(seq, &freeze);
        else
            write_freeze(seq, &freeze);
    }
}

void freeze_on_write(struct sequence *seq, const struct event *event)
{
    if (step_failed(event))
        retry(seq, STATE_FREEZE_READ, &event->error);
    else if (seq->request.goal == GOAL_THAW)
        finish_thaw(seq);
    else
        finish_freeze(seq, &seq->action.freeze);
}
