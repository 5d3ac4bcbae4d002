/* A drain, a stop or a leave: a loop around one attempt. An attempt that is blocked puts back what
 * it has changed. The run then ends, or pauses and makes the next. */
#include "core/budget.h"
#include "core/machines/prove.h"
#include "core/pace.h"
#include "core/policy.h"
#include "core/turn.h"

/* A transfer that fails may stall the clients for a moment. */
#define STEP_DOWN_PAUSE_LEAST_MS SECONDS(5)
#define ENQUEUE_PAUSE_MOST_MS SECONDS(30)
/* A site's step often refuses for a while after the last host's turn. */
#define WORTH_TELLING_MS SECONDS(30)

enum {
    QUEUE = 1,
    PREPARE,
    STOP,
    ANNOUNCE,
    RANK,
    REREAD,
    STEP_DOWN,
    UNDO,
    OTHER_OWNER,
    OTHER_CAUSES,
    ENQUEUE,
    DEQUEUE,
    PAUSE
};

static int begin_attempt(struct sequence *seq)
{
    const struct request *request = seq->request;
    unsigned due = (request->in_group ? STEP_SLOT : STEPS_ON_CLUSTER) | STEP_PREFLIGHT;
    if (request_takes_turn(request)) {
        due |= request->site.before_stop_ms > 0 ? STEP_BEFORE_STOP : 0;
        due |= request->site.grace_ms > 0 ? STEP_GRACE : 0;
        due |= request->maintenance ? STEP_MAINTENANCE : 0;
    }
    seq->attempt = (struct attempt){.due = due};
    seq->outcome.skipped = seq->outcome.moot = 0;
    if (request->in_group)
        seq->outcome.transfer = TRANSFER_NOT_LEADER;
    seq->slot.owned = false;
    seq->budget.phase_end = NEVER;
    return QUEUE;
}

/* A transfer without the slot, for a leader that is held or drained. Nobody stops, so one successor
 * is all that it takes. */
static int begin_step_down(struct sequence *seq)
{
    budget_begin_phase(seq);
    if (request_is_stop_event(seq->request)) /* the time after the wait is for the stop */
        seq->budget.phase_end = duration_min(seq->budget.phase_end, seq->budget.wait_end);
    seq->attempt = (struct attempt){.due = STEP_TRANSFER};
    seq->found = seq->slot.seen;
    return RANK;
}

static int on_ranking(struct sequence *seq)
{
    (void)prove_judge(seq);
    return request_is_stop_event(seq->request) ? REREAD : STEP_DOWN;
}

/* The proof may have waited for the owner to come back, which is just when the next member takes
 * the slot and stops. A transfer to that one would stall all writes until it timed out. */
static int on_reread(struct sequence *seq)
{
    if (text_equal(slot_epoch(&seq->slot.seen), slot_epoch(&seq->found)))
        return STEP_DOWN;
    seq->wait.step_down_at = seq->wait.until = seq->now; /* after the next look */
    return PAUSE;
}

static int after_queue(struct sequence *seq)
{
    seq->wait.why[0] = '\0';
    seq->outcome.queued_ms = seq->now - seq->began;
    timer_note(&seq->queue.vacancy, false, seq->now);
    if (seq->request->goal == GOAL_SHUTDOWN && (seq->outcome.skipped & STEP_SLOT))
        return machine_fail(seq, CAUSE_FINAL, &seq->block.error);
    if (seq->request->goal == GOAL_STEP_DOWN)
        return begin_step_down(seq);
    if (seq->request->goal == GOAL_SHUTDOWN)
        return ANNOUNCE;
    return (seq->queue.in_line || seq->queue.overtakes) && !seq->request->dry_run ? DEQUEUE
                                                                                  : PREPARE;
}

/* One that was overtaken while it waited for another server of its host goes back to the front. */
static void prepare_enqueue(struct sequence *seq)
{
    struct action *action = &seq->action;
    bool is_lasting = seq->wait.cause == CAUSE_SITE_STEP &&
                      seq->evidence.first[CAUSE_SITE_STEP].length_ms >= WORTH_TELLING_MS;
    action->first = seq->queue.has_waited_in_line;
    action->can_cancel = seq->request->hold_ms > 0 && seq->request->extent <= EXTENT_TURN;
    text_copy(action->blocked_by, sizeof action->blocked_by, is_lasting ? seq->wait.why : "");
}

/* The write may have arrived whatever the error, and the next look shows whether it has. */
static int on_enqueue(struct sequence *seq)
{
    const struct error *error = &seq->result->error;
    struct queue *queue = &seq->queue;
    if (error->kind == ERR_REFUSED && !request_is_stop_event(seq->request))
        return machine_refuse(seq, CAUSE_FINAL, "group-full", "split the group in two", "%s",
                              error->text);
    queue->in_line = error->kind != ERR_CONFLICT && error->kind != ERR_REFUSED;
    queue->lost_races = queue->in_line ? 0 : queue->lost_races + 1;
    if (queue->in_line && queue->has_waited_in_line)
        seq->slot.seen.group.ahead = 0;
    if (seq->wait.cause == CAUSE_TURN && !machine_failed(seq) && !pace_is_far(seq))
        seq->wait.until = seq->now; /* a place may have come free meanwhile */
    if (seq->wait.cause == CAUSE_TURN && !queue->in_line)
        seq->wait.until = duration_min(seq->now + pace_backoff_ms(seq, ENQUEUE_PAUSE_MOST_MS),
                                       seq->budget.wait_end);
    return PAUSE;
}

static void prepare_dequeue(struct sequence *seq)
{
    seq->action.first = seq->queue.overtakes && seq->slot.owned;
}

/* The run has its place, or has ended without one. */
static int after_dequeue(struct sequence *seq)
{
    seq->queue.in_line = seq->queue.overtakes = false;
    return seq->outcome.code ? FINISHED : PREPARE;
}

/* It comes back only if the slot was lost. Another member may have had its turn meanwhile, so the
 * proof is void. */
static int after_stop(struct sequence *seq)
{
    machine_say(seq, LOG_LEVEL_WARNING, "the slot is no longer ours: starting over");
    return begin_attempt(seq);
}

/* The probe has given each member the chance to store the announcement, which it must be able to
 * read when there is no quorum any more. */
static int after_announcement(struct sequence *seq)
{
    if (seq->request->dry_run)
        return machine_finish(seq, "dry-run",
                              "dry run: would announce that the whole cluster is going down");
    seq->outcome.changed = true;
    return machine_finish(seq, "shutdown",
                          "announced that the whole cluster is going down: stops will not wait, "
                          "hand over or leave until `bowout resume`");
}

static int after_step_down(struct sequence *seq)
{
    if (request_is_stop_event(seq->request))
        return PAUSE;
    return machine_finish(seq, "stepped-down", "%s leads", seq->outcome.leader);
}

static void say_why(struct sequence *seq)
{
    const struct wait *wait = &seq->wait;
    int64_t left_ms = seq->budget.wait_end - seq->now;
    if (wait->cause != CAUSE_TURN)
        machine_say(seq, wait->cause <= CAUSE_SERVER ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                    "%s keeps running, and waits for %s", machine_name(seq), wait->why);
    else if (seq->request->hold_ms > 0 || left_ms <= 0)
        machine_say(seq, LOG_LEVEL_INFO, "waiting for %s", wait->why);
    else
        machine_say(seq, LOG_LEVEL_INFO, "waiting up to %s for %s", duration_show(left_ms).text,
                    wait->why);
}

static int unwind(struct sequence *seq, bool waits)
{
    struct wait *wait = &seq->wait;
    const struct block *block = &seq->block;
    if (request_is_stop_event(seq->request) && machine_has_trait(seq, ASIDE) &&
        !seq->outcome.called_off) {
        /* Only the transfer has failed, and the wait goes on. */
        machine_say(seq, LOG_LEVEL_WARNING, "%s", seq->outcome.why);
        wait->step_down_at = seq->now + duration_max(seq->now - seq->began - seq->request->wait_ms,
                                                     STEP_DOWN_PAUSE_LEAST_MS);
    } else if (waits) {
        size_t sealed = view_count_in_state(&seq->view, MEMBER_SEALED); /* which needs a person */
        bool is_news = !wait->has_begun || wait->cause != block->cause ||
                       wait->kind != block->error.kind || sealed > wait->sealed;
        wait->sealed = sealed;
        wait->has_begun = true;
        wait->cause = block->cause;
        wait->kind = block->error.kind;
        wait->doubted |= seq->slot.owned && block->cause != CAUSE_HOST;
        if (block->cause == CAUSE_HOST) /* it no longer watches the slot */
            timer_note(&seq->queue.vacancy, false, seq->now);
        if (is_news)
            say_why(seq);
    } else {
        wait->why[0] = '\0';
    }
    wait->unfit_successors +=
        block->cause == CAUSE_SUCCESSOR || (block->cause == CAUSE_TRANSFER && waits);
    return UNDO;
}

/* A leader is often restarted because it is unwell, so it does not lead through a hold. It hands
 * over only once, or members that hold together would pass leadership round. */
static bool is_to_step_down(const struct sequence *seq)
{
    return RULE(HELD_LEADER_STEPS_DOWN) && machine_leads(seq) && !machine_is_silent(seq) &&
           seq->wait.unfit_successors == 0 && view_voters(&seq->view) > 1;
}

/* Has a command been refused short of its proof, for a cause that --force would pass? */
static bool may_hide_causes(const struct sequence *seq)
{
    static const char *const CODES[] = {"no-return", "expected-voters", "split",
                                        "frozen",    "slot-held",       "slot-unreadable"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(CODES); i++)
        found |= text_equal(seq->outcome.code, CODES[i]);
    return found && seq->capabilities && request_takes_turn(seq->request) &&
           !request_may_skip(seq->request) && !seq->attempt.proof.passed && !seq->self.client &&
           !machine_is_silent(seq);
}

/* A run that has written to the slot has read it, and might now find only its own late write. */
static int look_for_other_causes(struct sequence *seq)
{
    budget_begin_phase(seq);
    return seq->slot.writes ? OTHER_CAUSES : OTHER_OWNER;
}

/* It writes no barrier, so it is a forecast like that of `status`. */
static void prepare_forecast(struct sequence *seq)
{
    struct probe_goal *goal = &seq->action.goal;
    *goal = (struct probe_goal){0};
    text_copy(goal->self, sizeof goal->self, seq->self.id);
    prove_aim(seq);
}

static int on_forecast(struct sequence *seq)
{
    struct slot slot = turn_heeded(seq);
    struct stop_question question = {.view = &seq->view,
                                     .goal = seq->action.goal,
                                     .expect_voters = seq->request->expect_voters,
                                     .slot = seq->slot.current ? &slot : NULL};
    struct outcome *outcome = &seq->outcome;
    question.goal.needed = prove_voters_needed_to_go(seq);
    if (!machine_failed(seq) && seq->view.count > 1)
        judge_add_other_causes(&question, outcome->code, outcome->why, sizeof outcome->why);
    return FINISHED;
}

static int after_undo(struct sequence *seq)
{
    struct wait *wait = &seq->wait;
    if (!wait->why[0] && seq->queue.in_line && !seq->request->dry_run)
        return DEQUEUE;
    if (!wait->why[0])
        return may_hide_causes(seq) ? look_for_other_causes(seq) : FINISHED;
    if (wait->interruption.kind != ERR_NONE)
        return machine_fail(seq, CAUSE_FINAL, &wait->interruption);
    if (seq->request->in_group)
        return seq->queue.in_line || wait->cause <= CAUSE_SERVER ? PAUSE : ENQUEUE;
    if (!policy_step_down_is_due(seq))
        return PAUSE;
    wait->step_down_at = NEVER;
    if (!is_to_step_down(seq))
        return PAUSE;
    machine_say(seq, LOG_LEVEL_INFO, "%s is held, and need not lead meanwhile", machine_name(seq));
    return begin_step_down(seq);
}

/* After any trouble the server is asked afresh who it is, which also reads the credentials again.
 */
static int begin_pause(struct sequence *seq)
{
    struct wait *wait = &seq->wait;
    struct outcome kept = {.out_of_time = seq->budget.permitted, .changed = seq->changes.in_force};
    text_copy(kept.leader, sizeof kept.leader, seq->outcome.leader);
    seq->outcome = kept;
    begin_attempt(seq);
    seq->pause_ms = wait->until - seq->now;
    seq->action.between_attempts = true;
    if (wait->cause > CAUSE_SERVER && (seq->view.leader[0] || seq->request->in_group))
        machine_emit(seq, EVENT_PAUSED);
    seq->attempt.identified = wait->cause == CAUSE_TURN && !machine_is_silent(seq);
    return QUEUE;
}

static const struct state TABLE[] = {
    [START] = {"start", .handle = begin_attempt, TO(QUEUE)},
    [QUEUE] = {"queue", .machine = &MACHINE_QUEUE, .handle = after_queue,
               TO(DEQUEUE) | TO(PREPARE) | TO(ANNOUNCE) | TO(RANK), EARLY},
    [PREPARE] = {"prepare", .machine = &MACHINE_PREPARE, .next = TO(STOP), EARLY},
    [STOP] = {"stop", .machine = &MACHINE_STOP, .handle = after_stop, TO(QUEUE)},
    [ANNOUNCE] = {"announce", .machine = &MACHINE_PROVE, .handle = after_announcement, TO(FINISHED),
                  TOLERANT},
    [RANK] = {"rank", .machine = &MACHINE_PROVE, prove_aim, .handle = on_ranking,
              TO(REREAD) | TO(STEP_DOWN), EARLY | ASIDE},
    [REREAD] = {"reread-slot", ACTION_SLOT_READ, .handle = on_reread, TO(STEP_DOWN) | TO(PAUSE),
                EARLY | ASIDE},
    [STEP_DOWN] = {"step-down", .machine = &MACHINE_TRANSFER, .handle = after_step_down,
                   TO(PAUSE) | TO(FINISHED), EARLY | ASIDE},
    [UNDO] = {"undo", .machine = &MACHINE_UNDO, .handle = after_undo,
              TO(PAUSE) | TO(RANK) | TO(OTHER_OWNER) | TO(OTHER_CAUSES) | TO(ENQUEUE) |
                  TO(DEQUEUE) | TO(FINISHED)},
    [OTHER_OWNER] = {"other-owner", ACTION_SLOT_READ, .next = TO(OTHER_CAUSES), TOLERANT},
    [OTHER_CAUSES] = {"other-causes", ACTION_PROBE, .prepare = prepare_forecast,
                      .handle = on_forecast, TO(FINISHED), TOLERANT},
    [ENQUEUE] = {"enqueue", ACTION_ENQUEUE, .prepare = prepare_enqueue, .handle = on_enqueue,
                 TO(PAUSE), TOLERANT},
    [DEQUEUE] = {"dequeue", ACTION_DEQUEUE, .prepare = prepare_dequeue, .handle = after_dequeue,
                 TO(PREPARE) | TO(FINISHED), .cause = CAUSE_TIDYING,
                 .skip = &(const struct skip){.handle = after_dequeue}},
    [PAUSE] = {"pause", .handle = begin_pause, TO(QUEUE)},
};

const struct machine MACHINE_WAIT = {"wait", STATES(TABLE), .unwind = unwind, TO(UNDO)};
