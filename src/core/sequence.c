#include "core/steps.h"

#include <string.h>

/* Kept back from a stop event's budget, for the kill to take effect. */
#define KILL_RESERVE_MS 500

enum trait {
    /* An action that changes something is never interrupted, so that we learn what became of it. */
    INTERRUPTIBLE = 1 << 0,
    /* On the way to a stop, and nothing has yet been done that would make the server exit. */
    EARLY = 1 << 1,
    /* It is not begun again after an interruption, which its handler takes as a failure. */
    ONCE = 1 << 2,
};

static const struct {
    const char *name;
    step_handler *handle;
    enum action_type action;
    unsigned traits;
} STATES[] = {
    [STATE_IDENTIFY] = {"identify", identify_on_answer, ACTION_IDENTIFY, INTERRUPTIBLE | EARLY},
    [STATE_HUNG_VIEW] = {"hung-view", identify_on_hung_view, ACTION_VIEW, INTERRUPTIBLE | EARLY},
    [STATE_HUNG_BARRIER] = {"hung-barrier", identify_on_hung_barrier, ACTION_BARRIER,
                            INTERRUPTIBLE | EARLY},
    [STATE_HUNG_PROBE] = {"hung-probe", identify_on_hung_probe, ACTION_PROBE,
                          INTERRUPTIBLE | EARLY},
    [STATE_VIEW] = {"view", survey_on_view, ACTION_VIEW, INTERRUPTIBLE | EARLY},
    [STATE_SNAPSHOT] = {"snapshot", survey_on_snapshot, ACTION_SNAPSHOT, INTERRUPTIBLE | EARLY},
    [STATE_QUEUE_READ] = {"queue-read", queue_on_read, ACTION_SLOT_READ, INTERRUPTIBLE | EARLY},
    [STATE_OWNER_BARRIER] = {"holder-barrier", queue_on_owner_barrier, ACTION_BARRIER,
                             INTERRUPTIBLE | EARLY},
    [STATE_OWNER_PROBE] = {"holder-probe", queue_on_owner_probe, ACTION_PROBE,
                           INTERRUPTIBLE | EARLY},
    [STATE_TRIAL_BARRIER] = {"trial-barrier", trial_on_barrier, ACTION_BARRIER,
                             INTERRUPTIBLE | EARLY},
    [STATE_TRIAL_PROBE] = {"trial-probe", trial_on_probe, ACTION_PROBE, INTERRUPTIBLE | EARLY},
    [STATE_RETURN] = {"return", queue_on_return, ACTION_SLOT_WRITE, EARLY},
    [STATE_TAKE] = {"take", queue_on_take, ACTION_SLOT_WRITE, EARLY},
    [STATE_BARRIER] = {"barrier", proof_on_barrier, ACTION_BARRIER, INTERRUPTIBLE | EARLY},
    [STATE_PROBE] = {"probe", proof_on_probe, ACTION_PROBE, INTERRUPTIBLE | EARLY},
    [STATE_BEFORE_STOP] = {"before-stop", site_on_before_stop, ACTION_BEFORE_STOP,
                           INTERRUPTIBLE | EARLY | ONCE},
    [STATE_GRACE] = {"grace", site_on_grace, ACTION_GRACE, INTERRUPTIBLE | EARLY | ONCE},
    [STATE_MAINTENANCE] = {"maintenance", transfer_on_maintenance, ACTION_MAINTENANCE, EARLY},
    [STATE_STEP_DOWN_READ] = {"step-down-read", hold_on_step_down_read, ACTION_SLOT_READ,
                              INTERRUPTIBLE | EARLY},
    [STATE_LEADER] = {"leader", transfer_on_leader, ACTION_LEADER, INTERRUPTIBLE | EARLY},
    [STATE_TRANSFER] = {"transfer", transfer_on_transfer, ACTION_TRANSFER, EARLY},
    [STATE_TRANSFER_CANCEL] = {"transfer-cancel", transfer_on_cancel, ACTION_TRANSFER_CANCEL,
                               EARLY},
    [STATE_TAKE_BACK] = {"take-back", transfer_on_take_back, ACTION_TRANSFER, EARLY},
    [STATE_RENEW] = {"renew", renew_on_write, ACTION_SLOT_WRITE, EARLY},
    [STATE_RENEW_READ] = {"renew-read", renew_on_read, ACTION_SLOT_READ, INTERRUPTIBLE | EARLY},
    [STATE_LEAVE] = {"leave", leave_on_result, ACTION_LEAVE, 0},
    [STATE_WATCH_CLIENT] = {"watch-client", leave_on_result, ACTION_WATCH_CLIENT, 0},
    [STATE_REMOVE] = {"remove", leave_on_result, ACTION_REMOVE, 0},
    [STATE_FREE] = {"free", leave_on_free, ACTION_SLOT_DELETE, 0},
    [STATE_FREE_READ] = {"free-read", leave_on_free_read, ACTION_SLOT_READ, 0},
    [STATE_AWAIT_OWN_EXIT] = {"await-own-exit", stop_on_own_exit, ACTION_AWAIT_EXIT, 0},
    [STATE_SIGNAL] = {"signal", stop_on_signal, ACTION_SIGNAL, 0},
    [STATE_AWAIT_EXIT] = {"await-exit", stop_on_exit, ACTION_AWAIT_EXIT, 0},
    [STATE_KILL] = {"kill", stop_on_kill, ACTION_SIGNAL, 0},
    [STATE_AWAIT_KILL] = {"await-kill", stop_on_killed, ACTION_AWAIT_EXIT, 0},
    [STATE_UNDO_MAINTENANCE] = {"undo-maintenance", undo_on_maintenance, ACTION_MAINTENANCE, 0},
    [STATE_UNDO_SITE] = {"undo-site", undo_on_site, ACTION_CALL_OFF, INTERRUPTIBLE | ONCE},
    [STATE_UNDO_READ] = {"undo-read", undo_on_read, ACTION_SLOT_READ, 0},
    [STATE_UNDO_RESTORE] = {"undo-restore", undo_on_write, ACTION_SLOT_WRITE, 0},
    [STATE_UNDO_DELETE] = {"undo-delete", undo_on_write, ACTION_SLOT_DELETE, 0},
    [STATE_RESUME_READ] = {"resume-read", resume_on_read, ACTION_SLOT_READ, INTERRUPTIBLE},
    [STATE_RESUME_BARRIER] = {"resume-barrier", resume_on_barrier, ACTION_BARRIER, INTERRUPTIBLE},
    [STATE_RESUME_PROBE] = {"resume-probe", resume_on_probe, ACTION_PROBE, INTERRUPTIBLE},
    [STATE_RESUME_PROMOTE] = {"resume-promote", resume_on_promote, ACTION_PROMOTE, INTERRUPTIBLE},
    [STATE_RESUME_MAINTENANCE] = {"resume-maintenance", resume_on_maintenance, ACTION_MAINTENANCE,
                                  INTERRUPTIBLE},
    [STATE_AFTER_START] = {"after-start", resume_on_after_start, ACTION_AFTER_START, INTERRUPTIBLE},
    [STATE_RESUME_REWRITE] = {"resume-rewrite", resume_on_write, ACTION_SLOT_WRITE, 0},
    [STATE_RESUME_FREE] = {"resume-free", resume_on_write, ACTION_SLOT_DELETE, 0},
    [STATE_UNLOCK_READ] = {"unlock-read", unlock_on_read, ACTION_SLOT_READ, INTERRUPTIBLE},
    [STATE_UNLOCK_DELETE] = {"unlock-delete", unlock_on_delete, ACTION_SLOT_DELETE, 0},
    [STATE_EVICT_VIEW] = {"evict-view", evict_on_view, ACTION_VIEW, INTERRUPTIBLE},
    [STATE_EVICT_BARRIER] = {"evict-barrier", evict_on_barrier, ACTION_BARRIER, INTERRUPTIBLE},
    [STATE_EVICT_PROBE] = {"evict-probe", evict_on_probe, ACTION_PROBE, INTERRUPTIBLE},
    [STATE_EVICT_READ] = {"evict-read", evict_on_read, ACTION_SLOT_READ, INTERRUPTIBLE},
    [STATE_EVICT_REMOVE] = {"evict-remove", evict_on_remove, ACTION_REMOVE, 0},
    [STATE_EVICT_FREE] = {"evict-free", evict_on_free, ACTION_SLOT_DELETE, 0},
    [STATE_EVICT_FREE_READ] = {"evict-free-read", evict_on_free_read, ACTION_SLOT_READ, 0},
    [STATE_FREEZE_VIEW] = {"freeze-view", freeze_on_view, ACTION_VIEW, INTERRUPTIBLE},
    [STATE_FREEZE_READ] = {"freeze-read", freeze_on_read, ACTION_SLOT_READ, INTERRUPTIBLE},
    [STATE_FREEZE_WRITE] = {"freeze-write", freeze_on_write, ACTION_SLOT_WRITE, 0},
    [STATE_MOVE_READ] = {"move-read", move_on_read, ACTION_SLOT_READ, INTERRUPTIBLE},
    [STATE_MOVE_TRANSFER] = {"move-transfer", move_on_transfer, ACTION_TRANSFER, 0},
    [STATE_FINISHED] = {"finished", NULL, ACTION_FINISH, 0},
};

const char *sequence_state_name(const struct sequence *seq)
{
    return STATES[seq->state].name;
}

static int64_t usual_limit(const struct sequence *seq, enum action_type action)
{
    const struct capabilities *capabilities = seq->capabilities;
    int64_t limit = seq->request.timeout_ms;
    if (!capabilities || action == ACTION_LEAVE || action == ACTION_WATCH_CLIENT ||
        action == ACTION_REMOVE)
        return limit;
    if (action == ACTION_PROBE)
        return duration_min(limit, capabilities->probe_ms);
    if (action == ACTION_TRANSFER)
        return duration_min(limit, capabilities->transfer_ms);
    return duration_min(limit, capabilities->call_ms);
}

void step_go_after(struct sequence *seq, enum state state, int64_t pause_ms)
{
    struct action *action = &seq->action;
    int64_t end = duration_max(duration_min(seq->phase_end, seq->hard_end), seq->now);
    seq->state = (int)state;
    action->type = STATES[state].action;
    action->interruptible = STATES[state].traits & INTERRUPTIBLE;
    action->awaits_slot = false;
    action->not_before = duration_min(seq->now + pause_ms, end);
    action->deadline = duration_min(action->not_before + usual_limit(seq, action->type), end);
}

void sequence_end_pause(struct sequence *seq, int64_t now)
{
    struct action *action = &seq->action;
    action->not_before = duration_min(action->not_before, now);
    action->deadline =
        duration_min(action->deadline, action->not_before + usual_limit(seq, action->type));
}

void step_go(struct sequence *seq, enum state state)
{
    step_go_after(seq, state, 0);
}

void step_probe(struct sequence *seq, enum state state, const char *member,
                bool (*settled)(const struct cluster_view *, const struct probe_goal *))
{
    struct probe_goal *goal = &seq->action.goal;
    *goal = (struct probe_goal){.barrier = seq->barrier, .settled = settled};
    text_copy(goal->self, sizeof goal->self, seq->self.id);
    text_copy(goal->member, sizeof goal->member, member);
    step_go(seq, state);
}

void step_write(struct sequence *seq, enum state state, const struct slot_record *record)
{
    turn_prepare_write(seq, record);
    step_go(seq, state);
}

void step_release(struct sequence *seq, enum state state)
{
    step_go(seq, state);
    turn_prepare_release(seq);
}

void step_transfer(struct sequence *seq, enum state state, const char *to, bool leads)
{
    text_copy(seq->action.member, sizeof seq->action.member, to);
    seq->action.leads = leads;
    step_go(seq, state);
}

bool step_outwaits(struct sequence *seq, struct timer *trouble, enum state state,
                   const struct error *error)
{
    timer_start(trouble, seq->action.not_before);
    int64_t end =
        trouble->since + duration_min(seq->request.timeout_ms, seq->capabilities->election_ms);
    if ((!error_is_transient(error->kind) && error->kind != ERR_CONFLICT) || seq->now >= end)
        return false;
    step_waiting(seq, end, "the cluster to answer (%s)", error->text);
    step_go_after(seq, state, RETRY_MS);
    return true;
}

void step_extend_wait(struct sequence *seq, int64_t until)
{
    int64_t timeout_ms = seq->request.timeout_ms;
    seq->wait_end = duration_max(seq->wait_end, until);
    seq->hard_end = seq->wait_end + timeout_ms + request_site_ms(&seq->request) -
                    duration_min(KILL_RESERVE_MS, timeout_ms / 10);
}

void step_start_over(struct sequence *seq)
{
    turn_lose(seq);
    proof_void(seq);
    seq->phase_end = NEVER;
    seq->outcome.skipped &= survey_was_overruled(seq) ? STEP_PROOF : 0;
    leave_decide(seq);
}

void step_waiting(struct sequence *seq, int64_t until, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_vformat(seq->action.waiting_for, sizeof seq->action.waiting_for, format, args);
    va_end(args);
    seq->action.waiting_until = until;
}

void step_not_waiting(struct sequence *seq)
{
    seq->action.waiting_for[0] = '\0';
    seq->action.held = false;
}

static void narrate(const struct sequence *seq, enum log_level level, const char *format,
                    va_list args) PRINTF_LIKE(3, 0);

static void narrate(const struct sequence *seq, enum log_level level, const char *format,
                    va_list args)
{
    if (!seq->narrator.say)
        return;
    char line[LOG_LINE_MAX];
    text_vformat(line, sizeof line, format, args);
    seq->narrator.say(seq->narrator.context, level, line);
}

void step_say(const struct sequence *seq, enum log_level level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    narrate(seq, level, format, args);
    va_end(args);
}

void step_skip(struct sequence *seq, unsigned steps, const char *format, ...)
{
    seq->outcome.skipped |= steps;
    va_list args;
    va_start(args, format);
    narrate(seq, LOG_LEVEL_WARNING, format, args);
    va_end(args);
}

void step_take_leader(struct sequence *seq, const char *id)
{
    text_copy(seq->view.leader, sizeof seq->view.leader, id);
    text_copy(seq->outcome.leader, sizeof seq->outcome.leader, view_name(&seq->view, id));
}

void step_take_view(struct sequence *seq, const struct cluster_view *view)
{
    view_copy(&seq->view, view);
    step_take_leader(seq, view->leader);
    const struct member *self = view_find(view, seq->self.id);
    if (self)
        text_copy(seq->self.name, sizeof seq->self.name, self->name);
}

const char *step_name(const struct sequence *seq)
{
    if (seq->self.name[0])
        return seq->self.name;
    return seq->self.id[0] ? seq->self.id : "the server";
}

bool step_failed(const struct event *event)
{
    return event->error.kind != ERR_NONE;
}

bool step_read_failed(const struct event *event, struct error *error)
{
    *error = event->error;
    if (!step_failed(event) && event->slot->stale)
        error_set(error, ERR_UNAVAILABLE, "there is no leader");
    return error->kind != ERR_NONE;
}

bool step_leads(const struct sequence *seq)
{
    return seq->self.id[0] && text_equal(seq->view.leader, seq->self.id);
}

struct successor_wishes step_wishes(const struct sequence *seq, const char *leader)
{
    return (struct successor_wishes){.prefer = seq->request.prefer,
                                     .restarted = &seq->restarted,
                                     .leader = leader,
                                     .owner = seq->slot.seen.record.owner_id};
}

size_t step_voters_needed(const struct sequence *seq)
{
    return quorum_needed(&seq->view, seq->self.id,
                         quorum_is_promotable(seq->capabilities, seq->request.promote));
}

bool step_stops_process(const struct sequence *seq)
{
    return seq->request.goal == GOAL_STOP || seq->request.goal == GOAL_LEAVE;
}

bool step_fails_open(const struct sequence *seq)
{
    return seq->request.stop_event || (seq->request.force && seq->request.goal != GOAL_LEAVE);
}

void step_done(struct sequence *seq, const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_vformat(seq->outcome.why, sizeof seq->outcome.why, format, args);
    va_end(args);
    seq->outcome.exit_code = EXIT_DONE;
    seq->outcome.code = code;
    step_say(seq, LOG_LEVEL_INFO, "%s", seq->outcome.why);
    step_go(seq, STATE_FINISHED);
}

void step_refuse(struct sequence *seq, const char *code, const char *why, const char *fix)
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
    struct outcome *outcome = &seq->outcome;
    outcome->exit_code = EXIT_REFUSED;
    outcome->code = code;
    text_format(outcome->why, sizeof outcome->why, "refusing to %s %s: %s",
                VERBS[seq->request.goal],
                seq->request.goal == GOAL_EVICT ? evict_subject(seq) : step_name(seq), why);
    text_copy(outcome->fix, sizeof outcome->fix, fix);
    undo_begin(seq);
}

void step_refuse_for_slot(struct sequence *seq)
{
    char why[ERROR_TEXT_MAX];
    char fix[ERROR_TEXT_MAX];
    slot_describe(&seq->slot.seen, why, sizeof why);
    slot_describe_fix(&seq->slot.seen, &seq->view, fix, sizeof fix);
    step_refuse(seq, slot_refusal_code(&seq->slot.seen), why, fix);
}

void step_fail(struct sequence *seq, const struct error *error)
{
    seq->outcome.exit_code = error_exit_code(error->kind);
    seq->outcome.code = error_word(error->kind);
    text_copy(seq->outcome.why, sizeof seq->outcome.why, error->text);
    undo_begin(seq);
}

void step_give_up(struct sequence *seq, const struct error *error)
{
    struct verdict alarm = judge_failed_write(&seq->view, error);
    if (!alarm.safe) {
        step_refuse(seq, alarm.code, alarm.why, alarm.fix);
        return;
    }
    if (error->kind != ERR_UNAVAILABLE && error->kind != ERR_TIMEOUT) {
        step_fail(seq, error);
        return;
    }
    char why[ERROR_TEXT_MAX];
    const char *fix = "see `bowout status`: this member may be cut off or behind, or others may be "
                      "down; or pass --force to risk an outage";
    text_format(why, sizeof why, "no quorum answers through this member (%s", error->text);
    for (size_t i = 0; i < seq->view.count; i++) {
        const struct member *member = &seq->view.members[i];
        if (member->voter && member->state != MEMBER_UP && member->why[0]) {
            text_append(why, sizeof why, "; %s: %s", member->name, member->why);
            fix = "see `bowout status` and bring the missing members back, or pass --force";
        }
    }
    text_append(why, sizeof why, ")");
    step_refuse(seq, "no-quorum", why, fix);
}

void sequence_start(struct sequence *seq, const struct request *request,
                    const struct capabilities *capabilities, const struct narrator *narrator,
                    int64_t now)
{
    memset(seq, 0, sizeof *seq);
    seq->request = *request;
    seq->capabilities = capabilities;
    seq->narrator = *narrator;
    seq->began = seq->now = now;
    seq->wait_end = now + (request->dry_run ? 0 : request->wait_ms);
    if (RULE(RESUME_HAS_NO_DEADLINE) && request->automatic)
        seq->wait_end = NEVER;
    seq->phase_end = NEVER;
    seq->hard_end = NEVER;
    if (request->stop_event)
        step_extend_wait(seq, now);
    hold_start(seq);
    step_go(seq, request->goal == GOAL_EVICT ? STATE_EVICT_VIEW : STATE_IDENTIFY);
}

/* A command gives up. A stop event cannot: asked again it stops waiting, and asked once more it
 * stops talking to the cluster, so that each remaining call fails at once. */
static void hurry(struct sequence *seq)
{
    hold_end(seq);
    if (++seq->interrupts == 1) {
        step_say(seq, LOG_LEVEL_WARNING, "asked again to stop: not waiting any longer");
    } else {
        step_say(seq, LOG_LEVEL_WARNING, "asked yet again to stop: stopping now");
        seq->hard_end = duration_min(seq->hard_end, seq->now);
    }
}

static void interrupt(struct sequence *seq, const struct event *event)
{
    struct error error;
    error_set(&error, ERR_INTERRUPTED, "interrupted");
    if (seq->request.stop_event)
        hurry(seq);
    if (STATES[seq->state].traits & ONCE)
        STATES[seq->state].handle(seq, event);
    else if (seq->request.stop_event)
        step_go(seq, (enum state)seq->state);
    else
        step_fail(seq, &error);
}

/* Has the server died under a stop that had not yet touched it? Any slot that we hold then stays,
 * since the member is down. */
static bool died_early(const struct sequence *seq, const struct event *event)
{
    return event->process_gone && seq->request.goal == GOAL_STOP &&
           seq->process.state == PROCESS_SERVER && (STATES[seq->state].traits & EARLY);
}

void sequence_step(struct sequence *seq, const struct event *event)
{
    if (seq->state == STATE_FINISHED)
        return;
    seq->now = event->now;
    if (event->restarted)
        seq->restarted = *event->restarted;
    if (died_early(seq, event)) {
        seq->outcome.drained = turn_was_asked(seq);
        step_done(seq, "already-stopped", "%s exited before it was asked to", step_name(seq));
        return;
    }
    if (event->error.kind == ERR_INTERRUPTED)
        interrupt(seq, event);
    else
        STATES[seq->state].handle(seq, event);
    if (seq->state == STATE_FINISHED)
        hold_end_errand(seq);
}
