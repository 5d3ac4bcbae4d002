#include "core/step_identify.h"

#include "core/steps.h"

#define CLUSTER_STEPS (STEP_SLOT | STEP_PROOF | STEP_TRANSFER)

bool identify_has_named_peers(const struct sequence *seq)
{
    return seq->identify.named_peers;
}

static void fail_usage(struct sequence *seq, const char *text)
{
    struct error error;
    error_set(&error, ERR_USAGE, "%s", text);
    step_fail(seq, &error);
}

static bool can_stop(const struct sequence *seq)
{
    return seq->process.state == PROCESS_SERVER || seq->request.no_signal;
}

/* True if the process is no obstacle. Not even --force signals one that is not the server. */
static bool check_process(struct sequence *seq)
{
    const struct process_report *process = &seq->process;
    bool signals = step_stops_process(seq) && !seq->request.no_signal;
    if (process->state == PROCESS_FOREIGN || (signals && process->state == PROCESS_GONE))
        step_refuse(seq, "wrong-process", process->why,
                    "name the server's own process with --pid or --pidfile");
    else if (signals && process->state == PROCESS_PROTECTED)
        step_refuse(seq, "cannot-signal", process->why,
                    "run `bowout drain`, then stop it by its own means");
    else if (signals && process->state == PROCESS_NONE && seq->request.goal == GOAL_STOP)
        fail_usage(seq, "there is no process to stop: give --pid or --pidfile, or use `drain`");
    else
        return true;
    return false;
}

static void begin_without_cluster(struct sequence *seq)
{
    if (seq->request.goal == GOAL_STOP && seq->process.state == PROCESS_GONE)
        step_done(seq, "already-stopped", "already stopped: %s", seq->process.why);
    else if (seq->request.goal == GOAL_DRAIN || seq->request.goal == GOAL_RESUME)
        step_done(seq, "no-cluster", "nothing to do: it is no member of a cluster");
    else if (seq->request.goal != GOAL_STOP)
        fail_usage(seq, "this needs a cluster, and the backend is none");
    else if (check_process(seq))
        stop_begin(seq);
}

static void begin_client(struct sequence *seq)
{
    const char *refusal = seq->capabilities->client_refusal;
    if (seq->request.goal == GOAL_SHUTDOWN) {
        fail_usage(seq, "this is a client agent: announce a shutdown on one of the servers");
    } else if (seq->request.goal == GOAL_STEP_DOWN) {
        step_done(seq, "client", "%s is a client agent, and never leads", step_name(seq));
    } else if (refusal && !step_fails_open(seq)) {
        step_refuse(seq, "client", refusal, "");
    } else if (!preflight_holds(seq)) {
        step_say(seq, LOG_LEVEL_INFO, "%s is a client agent: it has no part in quorum",
                 step_name(seq));
        seq->outcome.transfer = TRANSFER_NOT_LEADER;
        transfer_begin(seq);
    }
}

/* The command of a guard may be what brings a dead server back. */
static bool is_guard_of_dead(const struct sequence *seq)
{
    return seq->request.goal == GOAL_DRAIN && seq->request.rolling &&
           seq->process.state == PROCESS_GONE && seq->silence.kind == ERR_DOWN;
}

/* Neither the server nor its peers could tell us anything. */
static void give_up_on_silence(struct sequence *seq)
{
    if (seq->request.goal == GOAL_LEAVE && seq->process.has_left && seq->silence.kind == ERR_DOWN) {
        seq->outcome.left = true;
        step_done(seq, "already-removed",
                  "%s is already removed, by this host's own record: no peer could be asked",
                  step_name(seq));
    } else if (seq->request.goal == GOAL_STOP && step_fails_open(seq) && can_stop(seq)) {
        step_skip(seq, STEP_IDENTIFY | CLUSTER_STEPS | (leave_is_on(seq) ? STEP_LEAVE : 0),
                  "stopping without the slot, a proof or a hand-over: %s", seq->silence.text);
        leave_call_off(seq);
        stop_begin(seq);
    } else if (is_guard_of_dead(seq) && seq->request.force) {
        step_skip(seq, STEP_IDENTIFY | CLUSTER_STEPS, "going on without the slot or a proof: %s",
                  seq->silence.text);
        step_done(seq, "already-stopped", "%s", seq->silence.text);
    } else {
        step_fail(seq, &seq->silence);
    }
}

static void begin_silent(struct sequence *seq, bool has_peers)
{
    enum goal goal = seq->request.goal;
    enum error_kind kind = seq->silence.kind;
    enum process_state process = seq->process.state;
    bool absent = process == PROCESS_GONE || (process == PROCESS_NONE && seq->request.stop_event);
    bool ask_peers = has_peers && error_is_transient(kind);
    if (goal == GOAL_STOP && absent && (kind == ERR_DOWN || seq->request.stop_event)) {
        step_done(seq, "already-stopped", "already stopped: %s",
                  process == PROCESS_GONE ? seq->process.why : seq->silence.text);
    } else if (seq->self.client && kind == ERR_DENIED && step_stops_process(seq) && can_stop(seq)) {
        begin_client(seq); /* it leaves by signal, which needs no token */
    } else if (ask_peers && ((goal == GOAL_STOP && can_stop(seq)) || is_guard_of_dead(seq) ||
                             (goal == GOAL_LEAVE && process != PROCESS_FOREIGN))) {
        step_say(seq, LOG_LEVEL_INFO, "%s; asking its peers", seq->silence.text);
        step_go(seq, STATE_HUNG_VIEW);
    } else if (error_is_transient(kind) || !preflight_holds(seq)) {
        /* It holds where the certificate that would keep the server out shuts us out too. */
        give_up_on_silence(seq);
    }
}

/* These are about the cluster, and any member of it will do. */
static void begin_for_cluster(struct sequence *seq, const struct event *event)
{
    enum goal goal = seq->request.goal;
    bool ask_peers =
        event->has_peers && error_is_transient(event->error.kind) && goal != GOAL_HANDOVER;
    if (seq->self.client && goal != GOAL_UNLOCK)
        fail_usage(seq, "this is a client agent: run this on one of the servers");
    else if (step_failed(event) && !ask_peers)
        step_fail(seq, &event->error);
    else if (goal == GOAL_UNLOCK)
        step_go(seq, STATE_UNLOCK_READ);
    else if (goal == GOAL_HANDOVER)
        step_go(seq, STATE_MOVE_READ);
    else
        freeze_begin(seq);
}

void identify_on_answer(struct sequence *seq, const struct event *event)
{
    const struct request *request = &seq->request;
    if (hold_outwaits(seq, event))
        return;
    seq->self = *event->identity;
    seq->process = *event->process;
    seq->silence = event->error;
    seq->identify.named_peers = event->named_peers;
    if (step_failed(event) && request->known_client && !seq->self.id[0])
        seq->self = (struct identity){
            .client = true, .leaves_on_terminate = true, .leaves_on_interrupt = true};
    seq->request.maintenance |= event->in_maintenance;
    leave_decide(seq);
    if (!(request->stop_event && seq->process.prepared) && preflight_steps_in(seq, event))
        return;

    if (!seq->capabilities) {
        begin_without_cluster(seq);
    } else if (request->stop_event && seq->process.prepared && can_stop(seq)) {
        step_say(seq, LOG_LEVEL_INFO, "a bowout command has prepared this stop");
        site_waive(seq);
        stop_begin(seq);
    } else if (request->goal == GOAL_RESUME) {
        resume_begin(seq);
    } else if (request->goal == GOAL_UNLOCK || request->goal == GOAL_FREEZE ||
               request->goal == GOAL_THAW || request->goal == GOAL_HANDOVER) {
        begin_for_cluster(seq, event);
    } else if (step_failed(event)) {
        begin_silent(seq, event->has_peers);
    } else if (check_process(seq)) {
        if (seq->self.client)
            begin_client(seq);
        else
            step_go(seq, STATE_VIEW);
    }
}

/* With no remembered id, the member that advertises our endpoint stands in for it. That is enough
 * to stop a process that owns the endpoint and is shown to be down, and never to remove one. */
static void guess_self(struct sequence *seq)
{
    size_t matches = 0;
    const struct member *match = NULL;
    for (size_t i = 0; i < seq->view.count; i++) {
        if (seq->view.members[i].at_endpoint) {
            match = &seq->view.members[i];
            matches++;
        }
    }
    if (matches == 1) {
        text_copy(seq->self.id, sizeof seq->self.id, match->id);
        text_copy(seq->self.name, sizeof seq->self.name, match->name);
        seq->identify.guessed = true;
    }
}

static void probe_self(struct sequence *seq)
{
    step_probe(seq, STATE_HUNG_PROBE, seq->self.id, quorum_settled_member_and_rest);
    seq->action.goal.seeks_dead = true;
    step_waiting(seq, seq->action.deadline, "the peers to say whether %s is down", step_name(seq));
}

void identify_on_hung_view(struct sequence *seq, const struct event *event)
{
    if (!step_failed(event)) {
        step_take_view(seq, event->view);
        if (!seq->self.id[0] && seq->request.goal == GOAL_STOP)
            guess_self(seq);
    }
    if (step_failed(event) || !seq->self.id[0] || seq->self.client ||
        !quorum_check_split(&seq->view).safe)
        give_up_on_silence(seq);
    else if (seq->request.dry_run)
        probe_self(seq);
    else
        step_go(seq, STATE_HUNG_BARRIER);
}

void identify_on_hung_barrier(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        give_up_on_silence(seq);
        return;
    }
    seq->barrier = event->number;
    probe_self(seq);
}

/* The barrier alone does not show that: it may have passed on this member's own vote. */
static bool others_work_without(const struct sequence *seq)
{
    return !seq->view.unsettled &&
           quorum_count(&seq->view, seq->barrier, seq->self.id) > view_voters(&seq->view) / 2;
}

/* A member that is short of the barrier is down only if the others are not short of it too: else
 * it is the probe that failed. */
static bool is_seen_down(const struct sequence *seq, const struct member *self)
{
    if (quorum_caught_up(self, seq->barrier) || self->alive || step_leads(seq) ||
        self->state == MEMBER_UNCHECKABLE)
        return false;
    return self->state == MEMBER_DOWN || others_work_without(seq);
}

void identify_on_hung_probe(struct sequence *seq, const struct event *event)
{
    step_not_waiting(seq);
    if (step_failed(event)) {
        give_up_on_silence(seq);
        return;
    }
    step_take_view(seq, event->view);
    const struct member *self = view_find(&seq->view, seq->self.id);
    bool down = !self || is_seen_down(seq, self);
    if (seq->request.goal == GOAL_LEAVE && !self) {
        leave_found_done(seq);
    } else if (down && seq->request.goal == GOAL_STOP &&
               (!self || others_work_without(seq) || !RULE(CLOSED_PORT_IS_NOT_DOWN))) {
        step_skip(seq, STEP_SLOT | STEP_PROOF | (leave_is_on(seq) ? STEP_LEAVE : 0),
                  "%s is down already and the cluster works without it: stopping it without the "
                  "slot",
                  step_name(seq));
        leave_call_off(seq);
        seq->outcome.transfer = TRANSFER_NOT_LEADER;
        stop_begin(seq);
    } else if ((down || seq->request.stop_event) && !seq->identify.guessed) {
        step_go(seq, STATE_VIEW); /* the whole sequence, through its peers */
    } else if (self && !step_fails_open(seq) &&
               (self->alive || step_leads(seq) || quorum_caught_up(self, seq->barrier))) {
        struct verdict busy = judge_busy(self);
        step_refuse(seq, busy.code, busy.why, busy.fix);
    } else {
        error_wrap(&seq->silence, "the peers of %s do not see it as down, yet", step_name(seq));
        give_up_on_silence(seq);
    }
}
