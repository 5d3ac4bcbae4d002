#include "core/step_move.h"

#include "core/steps.h"

static void retry(struct sequence *seq, const struct error *error)
{
    if (!step_outwaits(seq, &seq->move.trouble, STATE_MOVE_READ, error))
        step_give_up(seq, error);
}

/* NULL if that ended the sequence. */
static const struct member *choose(struct sequence *seq)
{
    const struct cluster_view *view = &seq->view;
    struct successor_wishes wishes = step_wishes(seq, view->leader);
    size_t ranked[VIEW_MEMBERS_MAX];
    struct error error;
    if (!seq->request.to[0]) {
        if (successor_rank(view, seq->barrier, &wishes, ranked) > 0)
            return &view->members[ranked[0]];
        step_refuse(seq, "successor", "no other voter is caught up",
                    "see `bowout status`, and bring the missing members back");
        return NULL;
    }
    const struct member *named = successor_lookup(view, seq->request.to, &error);
    if (!named) {
        error.kind = ERR_USAGE;
        error_wrap(&error, "--to");
        step_fail(seq, &error);
    }
    return named;
}

/* NULL if nothing does. */
static const char *objection(const struct sequence *seq, const struct member *member)
{
    if (!member->voter)
        return "it is not a voter";
    if (!quorum_caught_up(member, seq->barrier))
        return quorum_why_not(member);
    if (slot_owned_by(&seq->slot.seen, member->id) && !seq->request.force)
        return "it owns the slot, and may stop at any moment";
    return NULL;
}

static void hand_over(struct sequence *seq, const struct member *to)
{
    char why[ERROR_TEXT_MAX];
    if (text_equal(to->id, seq->view.leader)) {
        step_done(seq, "already-leads", "%s leads already", to->name);
    } else if (objection(seq, to)) {
        text_format(why, sizeof why, "%s cannot take over (%s)", to->name, objection(seq, to));
        step_refuse(seq, "successor", why, "bring it back, or name another with --to");
    } else if (seq->request.dry_run) {
        step_done(seq, "dry-run", "dry run: would hand leadership from %s to %s",
                  seq->outcome.leader, to->name);
    } else {
        seq->move.began = seq->now;
        step_transfer(seq, STATE_MOVE_TRANSFER, to->id, step_leads(seq));
        /* By then raft has given up a transfer that is stuck, so none is left to cancel. */
        seq->action.deadline += seq->capabilities->call_ms;
        step_waiting(seq, seq->action.deadline, "%s to take over leadership", to->name);
    }
}

static void after_trial(struct sequence *seq, const struct verdict *verdict,
                        const struct error *error)
{
    struct error no_leader;
    error_set(&no_leader, ERR_UNAVAILABLE, "there is no leader");
    if (!verdict || !seq->view.leader[0]) {
        retry(seq, verdict ? &no_leader : error);
        return;
    }
    const struct member *to = choose(seq);
    if (to)
        hand_over(seq, to);
}

void move_on_read(struct sequence *seq, const struct event *event)
{
    struct error error;
    if (step_read_failed(event, &error)) {
        retry(seq, &error);
        return;
    }
    turn_see(seq, event->slot);
    if (seq->request.force || !freeze_refuses(seq))
        trial_begin(seq, true, NEVER, after_trial);
}

void move_on_transfer(struct sequence *seq, const struct event *event)
{
    struct outcome *outcome = &seq->outcome;
    struct error error = event->error;
    char from[MEMBER_NAME_MAX];
    text_copy(from, sizeof from, outcome->leader);
    step_not_waiting(seq);
    if (!step_failed(event)) {
        outcome->changed = !text_equal(event->leader, seq->view.leader);
        step_take_leader(seq, event->leader);
        error_set(&error, ERR_UNAVAILABLE, "%s did not take over, and %s leads",
                  view_name(&seq->view, seq->action.member),
                  outcome->leader[0] ? outcome->leader : "nobody");
    }
    if (!step_failed(event) && text_equal(event->leader, seq->action.member)) {
        outcome->transfer = TRANSFER_DONE;
        outcome->transfer_ms = seq->now - seq->move.began;
        step_done(seq, "handed-over", "handed leadership from %s to %s in %s", from,
                  outcome->leader, duration_show(outcome->transfer_ms).text);
        return;
    }
    bool has_own_code = error.kind == ERR_UNSUPPORTED || error.kind == ERR_DENIED;
    outcome->transfer = error.kind == ERR_UNSUPPORTED ? TRANSFER_UNSUPPORTED : TRANSFER_FAILED;
    if (!has_own_code)
        error.kind = ERR_UNAVAILABLE;
    error_wrap(&error, "could not hand leadership over from %s", from);
    step_fail(seq, &error);
    if (!has_own_code)
        outcome->code = "handoff-failed";
}
