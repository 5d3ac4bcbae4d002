#include "core/budget.h"

#include "core/machine.h"

/* Kept back from a stop event's budget, for the kill to take effect. */
#define KILL_RESERVE_MS 500

static void end_wait_at(struct sequence *seq, int64_t end)
{
    const struct request *request = seq->request;
    struct budget *budget = &seq->budget;
    int64_t latest = request->longest_wait_ms > 0 ? seq->began + request->longest_wait_ms : NEVER;
    int64_t overtime_from = duration_min(duration_max(end, budget->overtime_from), latest);
    budget->wait_end = duration_min(duration_min(end, latest), NEVER);
    if (request_is_stop_event(request) && budget->wait_end < NEVER && budget->interrupts < 2)
        budget->hard_end = overtime_from + request->timeout_ms + request_site_ms(request) -
                           duration_min(KILL_RESERVE_MS, request->timeout_ms / 10);
}

static void begin_wait(struct sequence *seq)
{
    seq->budget.changed_hands = seq->now;
    end_wait_at(seq, seq->now + seq->request->wait_ms + seq->request->hold_ms);
}

static bool is_lent_to_another(const struct sequence *seq)
{
    return slot_is_lent(&seq->slot.seen) && !slot_owned_by(&seq->slot.seen, seq->self.id);
}

/* Even with a permit it goes in turn, if another member that was let go has borrowed the slot. */
void budget_permit(struct sequence *seq)
{
    int64_t end = seq->now;
    if (is_lent_to_another(seq) && seq->budget.interrupts < 2)
        end = duration_max(end, seq->budget.changed_hands + seq->request->wait_ms);
    seq->budget.permitted = seq->outcome.out_of_time = true;
    end_wait_at(seq, duration_min(seq->budget.wait_end, end));
}

void budget_run_out(struct sequence *seq)
{
    seq->outcome.out_of_time = true;
    if (!is_lent_to_another(seq))
        end_wait_at(seq, duration_min(seq->budget.wait_end, seq->now));
}

void budget_start(struct sequence *seq)
{
    const struct request *request = seq->request;
    seq->budget.phase_end = seq->budget.hard_end = NEVER;
    begin_wait(seq);
    if (request->dry_run)
        end_wait_at(seq, seq->now);
    if (RULE(RESUME_HAS_NO_DEADLINE) && request->kind == RUN_START)
        end_wait_at(seq, NEVER);
    if (text_equal(request->waived, WAIVED_ALWAYS))
        budget_permit(seq);
}

void budget_see_slot(struct sequence *seq, bool new_turn)
{
    const struct request *request = seq->request;
    if (RULE(WAIT_RUNS_FROM_LAST_TURN) && new_turn && request->kind == RUN_STOP_EVENT &&
        (!seq->budget.permitted || slot_is_lent(&seq->slot.seen)))
        begin_wait(seq);
    if (seq->budget.permitted ||
        (request->waived[0] && text_equal(request->waived, slot_epoch(&seq->slot.seen))))
        budget_permit(seq);
}

void budget_hurry(struct sequence *seq)
{
    if (++seq->budget.interrupts == 1) {
        machine_say(seq, LOG_LEVEL_WARNING, "asked again to stop: not waiting any longer");
    } else {
        machine_say(seq, LOG_LEVEL_WARNING, "asked yet again to stop: stopping now");
        seq->budget.hard_end = duration_min(seq->budget.hard_end, seq->now);
    }
    budget_permit(seq);
}

void budget_catch_up(struct sequence *seq)
{
    seq->budget.overtime_from = seq->now;
    end_wait_at(seq, seq->budget.wait_end);
}

void budget_allow_settling(struct sequence *seq, int64_t settle_ms)
{
    end_wait_at(seq, duration_max(seq->budget.wait_end, seq->now + settle_ms));
}

static int64_t yielded_ms(const struct sequence *seq)
{
    return duration_max(seq->now - seq->action.not_before, 0);
}

void budget_pass_stage(struct sequence *seq)
{
    struct budget *budget = &seq->budget;
    budget->overtime_from = duration_min(
        duration_max(budget->wait_end, budget->overtime_from) + yielded_ms(seq), seq->now);
    end_wait_at(seq, budget->wait_end);
    budget_begin_phase(seq);
}

bool budget_has_yielded_long(const struct sequence *seq)
{
    return yielded_ms(seq) > seq->request->timeout_ms / 3;
}

void budget_extend_wait(struct sequence *seq, int64_t latest)
{
    const struct budget *budget = &seq->budget;
    if (seq->request->kind == RUN_STOP_EVENT && !budget->permitted && budget->wait_end < latest)
        end_wait_at(seq, duration_min(budget->wait_end + yielded_ms(seq), latest));
}

bool budget_is_held(const struct sequence *seq)
{
    return seq->request->hold_ms > 0 && seq->now >= seq->began + seq->request->wait_ms;
}

void budget_begin_phase(struct sequence *seq)
{
    seq->budget.phase_end = seq->now + seq->request->timeout_ms;
}

int64_t budget_end(const struct sequence *seq)
{
    return duration_min(seq->budget.phase_end, seq->budget.hard_end);
}

int64_t budget_end_less(const struct sequence *seq, int64_t part)
{
    return budget_end(seq) - seq->request->timeout_ms / part;
}

static int64_t usual_limit(const struct sequence *seq, enum action_type action)
{
    const struct capabilities *capabilities = seq->capabilities;
    int64_t limit = seq->request->timeout_ms;
    if (!capabilities || action == ACTION_LEAVE || action == ACTION_WATCH_CLIENT ||
        action == ACTION_REMOVE)
        return limit;
    if (action == ACTION_PROBE)
        return duration_min(limit, capabilities->probe_ms);
    if (action == ACTION_TRANSFER)
        return duration_min(limit, capabilities->transfer_ms);
    return duration_min(limit, capabilities->call_ms);
}

void budget_time_action(struct sequence *seq, int64_t pause_ms)
{
    struct action *action = &seq->action;
    int64_t end = duration_max(budget_end(seq), seq->now);
    action->not_before = duration_min(seq->now + duration_max(pause_ms, 0), end);
    action->deadline = duration_min(action->not_before + usual_limit(seq, action->type), end);
}

void budget_cap_action(struct sequence *seq, int64_t deadline)
{
    seq->action.deadline = duration_min(seq->action.deadline, deadline);
}

/* A stop event keeps a third of --timeout for what follows. */
void budget_time_site_step(struct sequence *seq, int64_t limit_ms)
{
    seq->action.deadline =
        duration_min(seq->now + limit_ms, seq->budget.hard_end - seq->request->timeout_ms / 3);
}
