/* Runs the machines, and carries out what the failure policy decides. */
#include "core/sequence.h"

#include <string.h>

#include "core/budget.h"
#include "core/machine.h"
#include "core/pace.h"
#include "core/policy.h"
#include "core/turn.h"

static const struct result SUCCESS;

static struct frame *innermost(struct sequence *seq)
{
    return &seq->frames[seq->depth - 1];
}

struct state_name sequence_state_name(const struct sequence *seq)
{
    struct state_name name = {"finished"};
    if (seq->depth > 0 && seq->frames[seq->depth - 1].machine->shared)
        text_format(name.text, sizeof name.text, "%s-%s", machine_state(seq, 1)->name,
                    machine_state(seq, 0)->name);
    else if (seq->depth > 0)
        text_copy(name.text, sizeof name.text, machine_state(seq, 0)->name);
    return name;
}

/* A transition that the table lacks is a defect. To abort would have the service manager stop the
 * server, so it counts as a failure like any other. */
static int assert_allowed(struct sequence *seq, unsigned allowed, int next)
{
    if (next == BLOCKED || (allowed & TO(next)))
        return next;
    struct error error;
    error_set(&error, ERR_SYSTEM, "a defect in bowout: state %d cannot follow %s", next,
              sequence_state_name(seq).text);
    seq->defects++;
    machine_say(seq, LOG_LEVEL_ERROR, "%s", error.text);
    return machine_fail(seq, CAUSE_CLUSTER, &error);
}

static int handle(struct sequence *seq, const struct result *result)
{
    const struct state *state = machine_state(seq, 0);
    struct evidence *evidence = &seq->evidence;
    seq->result = result;
    int next = state->handle ? assert_allowed(seq, state->next, state->handle(seq)) : START;
    while (!state->handle && !(state->next & TO(next)))
        next++;
    if (next != BLOCKED && evidence->trouble_in == innermost(seq)->machine &&
        (evidence->trouble_at == innermost(seq)->state || next == DONE)) {
        timer_note(&evidence->trouble, false, seq->now);
        evidence->retrying = false;
    }
    return next;
}

static void note_trouble(struct sequence *seq)
{
    struct evidence *evidence = &seq->evidence;
    if (!evidence->trouble.on || evidence->trouble_cause != seq->block.cause) {
        evidence->trouble = (struct timer){.on = true, .since = seq->action.not_before};
        evidence->trouble_in = innermost(seq)->machine;
        evidence->trouble_at = innermost(seq)->state;
        evidence->trouble_cause = seq->block.cause;
    }
    timer_note(&evidence->trouble, true, seq->now);
    timer_note(&evidence->first[seq->block.cause], true, seq->now);
}

static void set_refusal(struct sequence *seq)
{
    static const char *const VERBS[] = {
        [GOAL_DRAIN] = "drain",
        [GOAL_STOP] = "stop",
        [GOAL_LEAVE] = "remove",
        [GOAL_SHUTDOWN] = "announce a shutdown from",
        [GOAL_RESUME] = "resume",
        [GOAL_UNLOCK] = "unlock from",
        [GOAL_STEP_DOWN] = "move leadership off",
        [GOAL_EVICT] = "evict",
        [GOAL_FREEZE] = "freeze the cluster of",
        [GOAL_THAW] = "thaw the cluster of",
        [GOAL_HANDOVER] = "move leadership in the cluster of",
    };
    const struct request *request = seq->request;
    struct block *block = &seq->block;
    struct outcome *outcome = &seq->outcome;
    const char *subject = machine_name(seq);
    if (request->goal == GOAL_EVICT)
        subject =
            request->evictee[0] ? view_name(&seq->view, request->evictee) : "the dead members";
    if (block->cause == CAUSE_NOT_BACK && block->passing)
        (void)machine_doing(seq, "%s is not back after %s", subject,
                            duration_show(request->wait_ms).text);
    if (block->doing[0])
        error_wrap(&block->error, "%s", block->doing);
    /* Where a member is to go, a cluster that does not serve is a refusal that names who is
     * missing. */
    struct verdict verdict = judge_failed_call(&seq->view, &block->error);
    if (block->cause == CAUSE_CLUSTER && !verdict.safe &&
        (seq->frames[0].machine == &MACHINE_WAIT || request->goal == GOAL_HANDOVER))
        machine_refuse_by(seq, CAUSE_CLUSTER, verdict);
    outcome->exit_code = error_exit_code(block->error.kind);
    outcome->code = block->code ? block->code : error_word(block->error.kind);
    if (block->code && (block->error.kind == ERR_REFUSED || block->error.kind == ERR_USAGE))
        error_wrap(&block->error, "refusing to %s %s", VERBS[request->goal], subject);
    text_copy(outcome->why, sizeof outcome->why, block->error.text);
    text_copy(outcome->fix, sizeof outcome->fix, block->fix);
}

/* Leaves every machine but the outermost, which takes over. */
static int unwind(struct sequence *seq, bool waits)
{
    const struct machine *outermost = seq->frames[0].machine;
    seq->depth = 1;
    if (!outermost->unwind)
        return FINISHED;
    return assert_allowed(seq, outermost->unwinds_to, outermost->unwind(seq, waits));
}

static int skip(struct sequence *seq, const struct skip *how)
{
    seq->outcome.out_of_time |= seq->now >= seq->budget.wait_end &&
                                seq->block.cause < CAUSE_TOO_FEW &&
                                request_is_stop_event(seq->request);
    timer_note(&seq->evidence.trouble, false, seq->now);
    if (how->warning)
        machine_skip(seq, how->steps, "%s: %s", how->warning, seq->block.error.text);
    return how->handle ? how->handle(seq) : how->next;
}

static int follow_policy(struct sequence *seq)
{
    const struct state *state = machine_state(seq, 0);
    note_trouble(seq);
    enum decision decision = policy_decide(seq);
    seq->evidence.retrying = decision == DECISION_RETRY;
    switch (decision) {
    case DECISION_RETRY:
        seq->pause_ms = policy_pause_ms(seq, decision);
        return state->retry == START ? innermost(seq)->state : state->retry;
    case DECISION_WAIT:
        seq->wait.until = seq->now + policy_pause_ms(seq, decision);
        policy_describe(seq, seq->wait.why, sizeof seq->wait.why);
        return unwind(seq, true);
    case DECISION_SKIP:
        return assert_allowed(seq, state->next, skip(seq, state->skip));
    case DECISION_REFUSE:
        break;
    }
    set_refusal(seq);
    return unwind(seq, false);
}

/* A shared machine is blocked, and so is the state that ran it. */
static int pass_block_on(struct sequence *seq)
{
    seq->depth--;
    const struct state *state = machine_state(seq, 0);
    if (seq->block.cause != CAUSE_CLUSTER)
        return BLOCKED;
    seq->block.cause = state->cause;
    if (!(state->traits & TOLERANT))
        return BLOCKED;
    return handle(seq, &(struct result){.error = seq->block.error});
}

/* An action that changes something is never interrupted, so that we learn what became of it. A
 * barrier's place in the log is all that matters of it, and a resume repeats what it does. */
static bool is_interruptible(const struct sequence *seq)
{
    enum action_type type = seq->action.type;
    if (type == ACTION_SLOT_READ || type == ACTION_MAINTENANCE) /* as part of putting things back */
        return seq->frames[0].machine != &MACHINE_WAIT ||
               (type == ACTION_SLOT_READ && machine_has_trait(seq, EARLY));
    return type <= ACTION_PROMOTE || action_is_site_step(&seq->action);
}

static void begin_action(struct sequence *seq, const struct state *state)
{
    struct action *action = &seq->action;
    const struct wait *wait = &seq->wait;
    action->type = state->action;
    action->interruptible = is_interruptible(seq);
    action->awaits_slot =
        seq->action.between_attempts && wait->cause == CAUSE_TURN && !pace_is_far(seq);
    action->yields =
        seq->request->together && (action->between_attempts || action->type == ACTION_AWAIT_HOST);
    action->held = wait->why[0] && budget_is_held(seq);
    action->waiting_until =
        seq->resume.phase == PHASE_SETTLING ? seq->resume.settling.until : seq->budget.wait_end;
    text_copy(action->waiting_for, sizeof action->waiting_for, wait->why);
    if (seq->evidence.retrying && !action->held)
        policy_describe(seq, action->waiting_for, sizeof action->waiting_for);
    budget_time_action(seq, seq->pause_ms);
    seq->pause_ms = 0;
    if (state->prepare)
        state->prepare(seq);
    machine_emit(seq, EVENT_ACTION);
    if (action->type == ACTION_SIGNAL || action->type == ACTION_LEAVE ||
        action->type == ACTION_REMOVE)
        machine_emit(seq, EVENT_GOING_DOWN);
}

static void finish(struct sequence *seq)
{
    /* Exit 3 promises that nothing changed. */
    if (seq->outcome.changed && seq->outcome.exit_code == EXIT_REFUSED)
        seq->outcome.exit_code = EXIT_FAILED;
    seq->depth = 0;
    seq->action.type = ACTION_FINISH;
    seq->action.yields = true;
    seq->action.waiting_for[0] = '\0';
    seq->action.held = seq->action.awaits_slot = seq->action.between_attempts = false;
    seq->events &= ~(1U << EVENT_ACTION | 1U << EVENT_PAUSED);
    machine_emit(seq, EVENT_FINISHED);
}

/* Goes from state to state until one has an action, or the run is over. */
static void advance(struct sequence *seq, int next)
{
    while (next != FINISHED) {
        if (next == BLOCKED) {
            next = innermost(seq)->machine->shared ? pass_block_on(seq) : follow_policy(seq);
            continue;
        }
        if (next == DONE)
            seq->depth--;
        else
            innermost(seq)->state = next;
        const struct state *state = machine_state(seq, 0);
        if (next != DONE && state->machine) {
            seq->frames[seq->depth++] = (struct frame){state->machine, START};
            next = START;
        } else if (next == DONE || state->action == ACTION_NONE) {
            next = handle(seq, &SUCCESS);
        } else {
            begin_action(seq, state);
            return;
        }
    }
    finish(seq);
}

static const struct machine *choose_machine(const struct request *request)
{
    switch (request->goal) {
    case GOAL_RESUME:
        return &MACHINE_RESUME;
    case GOAL_EVICT:
        return &MACHINE_EVICT;
    case GOAL_HANDOVER:
    case GOAL_UNLOCK:
    case GOAL_FREEZE:
    case GOAL_THAW:
        return &MACHINE_ADMIN;
    default:
        return &MACHINE_WAIT;
    }
}

void sequence_start(struct sequence *seq, const struct request *request,
                    const struct capabilities *capabilities, const struct narrator *narrator,
                    int64_t now)
{
    memset(seq, 0, sizeof *seq);
    seq->request = request;
    seq->capabilities = capabilities;
    seq->narrator = *narrator;
    seq->began = seq->now = now;
    seq->action.between_attempts = request->together;
    budget_start(seq);
    seq->frames[seq->depth++].machine = choose_machine(request);
    advance(seq, START);
}

/* Takes note of what a call that has succeeded has shown. */
static void learn(struct sequence *seq, const struct result *result)
{
    enum action_type action = seq->action.type;
    if (action == ACTION_SLOT_READ)
        budget_see_slot(seq, turn_see(seq, result->slot));
    if (action != ACTION_VIEW && action != ACTION_PROBE)
        return;
    view_copy(&seq->view, result->view);
    machine_take_leader(seq, result->view->leader);
    if (machine_self(seq))
        text_copy(seq->self.name, sizeof seq->self.name, machine_self(seq)->name);
}

/* A call-off asks for everything to be put back, so a step that was doing that is begun again. */
static int give_up(struct sequence *seq, const struct result *result)
{
    bool is_first = seq->wait.interruption.kind == ERR_NONE;
    seq->wait.interruption = result->error;
    if (is_first)
        budget_catch_up(seq);
    if (machine_state(seq, 0)->cause != CAUSE_TIDYING)
        return machine_fail(seq, CAUSE_FINAL, &result->error);
    return is_first && result->called_off ? innermost(seq)->state
                                          : machine_fail(seq, CAUSE_TIDYING, &result->error);
}

/* A command gives up. A stop event does only if it is called off. Otherwise it hurries, and does
 * not begin a site's step again. */
static int interrupt(struct sequence *seq, const struct result *result)
{
    const struct state *state = machine_state(seq, 0);
    if (!request_is_stop_event(seq->request) || seq->outcome.called_off)
        return give_up(seq, result);
    budget_hurry(seq);
    return action_is_site_step(&seq->action) ? machine_fail(seq, state->cause, &result->error)
                                             : innermost(seq)->state;
}

static int take_result(struct sequence *seq, const struct result *result)
{
    const struct state *state = machine_state(seq, 0);
    struct error error = result->error;
    seq->outcome.called_off |= result->called_off;
    /* If the server has died under a stop that had not touched it, any slot of ours stays. */
    if (result->process_gone && seq->request->goal == GOAL_STOP &&
        seq->process.state == PROCESS_SERVER && machine_has_trait(seq, EARLY)) {
        seq->outcome.drained = seq->slot.asked;
        return machine_finish(seq, "already-stopped", "%s exited before it was asked to",
                              machine_name(seq));
    }
    if (error.kind == ERR_INTERRUPTED)
        return interrupt(seq, result);
    if (error.kind == ERR_NONE)
        learn(seq, result);
    if (error.kind == ERR_NONE && state->action == ACTION_SLOT_READ && result->slot->stale)
        error_set(&error, ERR_UNAVAILABLE, "there is no leader");
    if (error.kind != ERR_NONE)
        machine_fail(seq, state->cause, &error);
    return error.kind == ERR_NONE || (state->traits & TOLERANT) ? handle(seq, result) : BLOCKED;
}

void sequence_step(struct sequence *seq, const struct result *result)
{
    if (seq->depth == 0)
        return;
    seq->now = result->now;
    seq->action.between_attempts = false;
    if (result->restarted)
        seq->restarted = *result->restarted;
    policy_observe(seq, result);
    advance(seq, take_result(seq, result));
}

bool sequence_next_event(struct sequence *seq, struct event *event)
{
    *event = (struct event){.member = seq->removed,
                            .voters = seq->resized,
                            .request = seq->request,
                            .next = &seq->action,
                            .outcome = &seq->outcome,
                            .self = &seq->self,
                            .process = &seq->process,
                            .answered = !machine_is_silent(seq),
                            .view = &seq->view,
                            .slot = &seq->slot.seen,
                            .epoch = seq->slot.owned ? seq->slot.epoch : "",
                            .phase = seq->resume.phase,
                            .not_back = seq->resume.not_back,
                            .relapses = seq->resume.settling.relapses,
                            .began = seq->began,
                            .now = seq->now,
                            .changed_hands = seq->budget.changed_hands,
                            .wait_end = seq->budget.wait_end,
                            .hard_end = seq->budget.hard_end};
    bool has_one = seq->events != 0;
    while (has_one && !(seq->events & 1U << event->type))
        event->type++;
    seq->events &= ~(1U << event->type);
    return has_one;
}

void sequence_end_pause(struct sequence *seq, int64_t now)
{
    struct action *action = &seq->action;
    int64_t early_ms = duration_max(action->not_before - now, 0);
    action->not_before -= early_ms;
    action->deadline -= early_ms;
}

void sequence_resume(struct sequence *seq, int64_t now)
{
    seq->now = now;
    budget_catch_up(seq);
    begin_action(seq, machine_state(seq, 0));
    seq->action.yields = false;
}
