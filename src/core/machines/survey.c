/* Who is the server, is the process that server, and what if it does not answer? Is this the
 * cluster that we were told to expect, and does this member need a turn? It ends with a reading of
 * the slot. */
#include <inttypes.h>

#include "core/machine.h"
#include "core/policy.h"
#include "core/turn.h"

enum {
    IDENTIFY = 1,
    ASK_PEERS,
    IS_IT_DOWN,
    SILENT,
    IDENTIFIED,
    VIEW,
    SNAPSHOT,
    READ,
    PREFLIGHT
};

/* Will the server come back? That is asked again while we queue, since its files are often edited
 * just before a restart. True if a command is refused. */
static bool take_preflight(struct sequence *seq)
{
    const struct preflight_result *found = seq->result->preflight;
    if (!found || seq->request->preflight != PREFLIGHT_INSIST)
        return false;
    struct verdict verdict = judge_preflight(found);
    text_format(seq->no_return, sizeof seq->no_return, "%s would not come back: %s",
                machine_name(seq), found->why);
    if (verdict.safe)
        seq->no_return[0] = '\0';
    /* A command that cannot ask the server fails for that, with another exit code. */
    if (verdict.safe || request_is_stop_event(seq->request) ||
        (machine_failed(seq) && !found->in_configuration))
        return false;
    machine_refuse_by(seq, CAUSE_FINAL, verdict);
    if (found->in_configuration) { /* as for every other file that cannot be read */
        seq->block.error.kind = ERR_USAGE;
        seq->block.code = error_word(ERR_USAGE);
    }
    return true;
}

/* Has the attempt go to the signal with no step but these. */
static void bypass(struct sequence *seq, unsigned steps)
{
    seq->attempt.due &= steps;
    seq->attempt.bypassed = true;
}

static bool can_stop(const struct sequence *seq)
{
    return seq->process.state == PROCESS_SERVER || seq->request->extent != EXTENT_ALL;
}

static unsigned leave_if_meant(const struct sequence *seq)
{
    return request_leaves(seq->request, &seq->self) ? STEP_LEAVE : 0;
}

/* A client agent's stop signal makes it leave, with or without the cluster's help. To skip that
 * leave would be to kill the agent. */
static unsigned leave_by_signal(const struct sequence *seq)
{
    return seq->self.client && request_signal_leaves(seq->request->stop_signal, &seq->self)
               ? leave_if_meant(seq)
               : 0;
}

/* IDENTIFIED if the process is no obstacle. Not even --force signals one that is not the server.
 * Where the service manager would signal it if we gave up, a stop event waits. */
static int check_process(struct sequence *seq)
{
    const struct process_report *process = &seq->process;
    bool signals = request_signals(seq->request);
    if (process->state == PROCESS_FOREIGN || (signals && process->state == PROCESS_GONE))
        return machine_refuse(
            seq, request_is_stop_event(seq->request) && !signals ? CAUSE_SERVER : CAUSE_FINAL,
            "wrong-process", "name the server's own process with --pid or --pidfile", "%s",
            process->why);
    if (signals && process->state == PROCESS_PROTECTED)
        return machine_refuse(seq, CAUSE_FINAL, "cannot-signal",
                              "run `bowout drain`, then stop it by its own means", "%s",
                              process->why);
    if (signals && process->state == PROCESS_NONE && seq->request->goal == GOAL_STOP)
        return machine_fail_usage(
            seq, "there is no process to stop: give --pid or --pidfile, or use `drain`");
    return IDENTIFIED;
}

static int begin_without_cluster(struct sequence *seq)
{
    enum goal goal = seq->request->goal;
    if (goal == GOAL_STOP && seq->process.state == PROCESS_GONE)
        return machine_finish(seq, "already-stopped", "already stopped: %s", seq->process.why);
    if (goal == GOAL_DRAIN)
        return machine_finish(seq, "no-cluster", "nothing to do: it is no member of a cluster");
    if (goal != GOAL_STOP)
        return machine_fail_usage(seq, "this needs a cluster, and the backend is none");
    bypass(seq, STEPS_OF_SITE);
    return check_process(seq);
}

static int begin_client(struct sequence *seq)
{
    const char *refusal = seq->capabilities->client_refusal;
    if (seq->request->goal == GOAL_SHUTDOWN)
        return machine_fail_usage(
            seq, "this is a client agent: announce a shutdown on one of the servers");
    if (seq->request->goal == GOAL_STEP_DOWN)
        return machine_finish(seq, "client", "%s is a client agent, and never leads",
                              machine_name(seq));
    if (seq->request->in_group)
        return IDENTIFIED;
    if (refusal && !request_may_skip(seq->request))
        return machine_refuse(seq, CAUSE_FINAL, "client", "", "%s", refusal);
    if (!seq->wait.has_begun)
        machine_say(seq, LOG_LEVEL_INFO, "%s is a client agent: it has no part in quorum",
                    machine_name(seq));
    seq->outcome.transfer = TRANSFER_NOT_LEADER;
    seq->attempt.due &= ~(unsigned)STEPS_ON_CLUSTER;
    return IDENTIFIED;
}

/* A place does not lapse, and needs no proof. The agent through which the host took it may have
 * been stopped since. */
static bool has_place_already(const struct sequence *seq)
{
    const struct request *request = seq->request;
    return request->in_group && request_is_stop_event(request) && request->was_drained;
}

static void go_by_own_record(struct sequence *seq, const struct error *error)
{
    machine_say(seq, LOG_LEVEL_INFO, "%s has its turn already, by this host's own record (%s)",
                machine_name(seq), error->text);
    bypass(seq, 0);
    seq->attempt.due |= leave_by_signal(seq);
}

/* The command of a guard may be what brings a dead server back. */
static bool is_guard_of_dead(const struct sequence *seq)
{
    return seq->request->goal == GOAL_DRAIN && seq->request->kind == RUN_GUARD &&
           seq->process.state == PROCESS_GONE && seq->silence.kind == ERR_DOWN;
}

static int begin_silent(struct sequence *seq, bool has_peers)
{
    const struct request *request = seq->request;
    enum error_kind kind = seq->silence.kind;
    enum process_state process = seq->process.state;
    bool is_gone = request_is_stop_event(request)
                       ? process == PROCESS_GONE || (process == PROCESS_NONE && kind == ERR_DOWN)
                       : process == PROCESS_GONE && kind == ERR_DOWN;
    bool needs_peers = (request->goal == GOAL_STOP && can_stop(seq)) || is_guard_of_dead(seq) ||
                       (request->goal == GOAL_LEAVE && process != PROCESS_FOREIGN);
    if (request->goal == GOAL_STOP && is_gone)
        return machine_finish(seq, "already-stopped", "already stopped: %s",
                              process == PROCESS_GONE ? seq->process.why : seq->silence.text);
    if (has_place_already(seq)) {
        go_by_own_record(seq, &seq->silence);
        return IDENTIFIED;
    }
    if (request->in_group)
        return SILENT;
    if (seq->self.client && kind == ERR_DENIED && request_stops(request) && can_stop(seq))
        return begin_client(seq); /* it leaves by signal, which needs no token */
    if (!needs_peers || !has_peers || !error_is_transient(kind))
        return SILENT;
    if (!seq->wait.has_begun)
        machine_say(seq, LOG_LEVEL_INFO, "%s; asking its peers", seq->silence.text);
    return ASK_PEERS;
}

static int on_identity(struct sequence *seq)
{
    machine_take_identity(seq);
    if (seq->capabilities && request_is_stop_event(seq->request) && seq->process.prepared &&
        can_stop(seq)) {
        machine_say(seq, LOG_LEVEL_INFO, "a bowout command has prepared this stop");
        bypass(seq, 0);
        return IDENTIFIED;
    }
    if (take_preflight(seq))
        return BLOCKED;
    if (!seq->capabilities)
        return begin_without_cluster(seq);
    if (machine_failed(seq))
        return begin_silent(seq, seq->result->has_peers);
    int next = check_process(seq);
    return next == IDENTIFIED && seq->self.client ? begin_client(seq) : next;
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
        seq->attempt.guessed = true;
    }
}

static int on_peers_view(struct sequence *seq)
{
    if (!machine_failed(seq) && !seq->self.id[0] && seq->request->goal == GOAL_STOP)
        guess_self(seq);
    bool can_tell = !machine_failed(seq) && seq->self.id[0] && !seq->self.client &&
                    quorum_check_split(&seq->view).safe;
    return can_tell ? IS_IT_DOWN : SILENT;
}

static void aim_at_self(struct sequence *seq)
{
    struct probe_goal *goal = &seq->action.goal;
    text_copy(goal->member, sizeof goal->member, seq->self.id);
    goal->settled = quorum_settled_member_and_rest;
    goal->seeks_dead = true;
    machine_waiting(seq, "the peers to say whether %s is down", machine_name(seq));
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
    if (quorum_caught_up(self, seq->barrier) || self->alive || machine_leads(seq) ||
        self->state == MEMBER_UNCHECKABLE)
        return false;
    return self->state == MEMBER_DOWN || others_work_without(seq);
}

static int on_peers_probe(struct sequence *seq)
{
    const struct request *request = seq->request;
    const struct member *self = machine_self(seq);
    if (machine_failed(seq))
        return SILENT;
    bool down = !self || is_seen_down(seq, self);
    if (request->goal == GOAL_LEAVE && !self) {
        seq->outcome.left = true;
        bypass(seq, 0);
        return IDENTIFIED;
    }
    if (down && request->goal == GOAL_STOP &&
        (!self || others_work_without(seq) || !RULE(CLOSED_PORT_IS_NOT_DOWN))) {
        machine_skip(seq, STEP_SLOT | STEP_PROOF | leave_if_meant(seq),
                     "%s is down already and the cluster works without it: stopping it without the "
                     "slot",
                     machine_name(seq));
        seq->outcome.transfer = TRANSFER_NOT_LEADER;
        bypass(seq, STEPS_OF_SITE);
        return IDENTIFIED;
    }
    if ((down || request_is_stop_event(request)) && !seq->attempt.guessed)
        return IDENTIFIED; /* it takes its turn through its peers */
    if (self && !request_may_skip(request) &&
        (self->alive || machine_leads(seq) || quorum_caught_up(self, seq->barrier))) {
        struct verdict busy = judge_busy(self);
        return machine_refuse_by(seq, CAUSE_FINAL, busy);
    }
    error_wrap(&seq->silence, "the peers of %s do not see it as down, yet", machine_name(seq));
    return SILENT;
}

/* Neither the server nor its peers could tell us anything. */
static int on_silence(struct sequence *seq)
{
    if (seq->request->goal == GOAL_LEAVE && seq->process.has_left &&
        seq->silence.kind == ERR_DOWN) {
        seq->outcome.left = true;
        return machine_finish(
            seq, "already-removed",
            "%s is already removed, by this host's own record: no peer could be asked",
            machine_name(seq));
    }
    if (!(seq->request->goal == GOAL_STOP && can_stop(seq)) && !is_guard_of_dead(seq))
        return machine_fail(seq, CAUSE_FINAL, &seq->silence);
    bool needs_turn =
        (!seq->self.client && seq->silence.kind != ERR_SEALED) || seq->request->in_group;
    machine_fail(seq, needs_turn ? CAUSE_SERVER : CAUSE_OPTIONAL, &seq->silence);
    seq->block.passing = false;
    return BLOCKED;
}

static int go_on_unidentified(struct sequence *seq)
{
    if (is_guard_of_dead(seq)) {
        machine_skip(seq, STEP_IDENTIFY | STEPS_ON_CLUSTER,
                     "going on without the slot or a proof: %s", seq->silence.text);
        return machine_finish(seq, "already-stopped", "%s", seq->silence.text);
    }
    unsigned leave = leave_by_signal(seq);
    machine_skip(seq, STEP_IDENTIFY | STEPS_ON_CLUSTER | (leave_if_meant(seq) & ~leave),
                 "stopping without the slot, a proof or a hand-over: %s", seq->block.error.text);
    /* A client's certificate that shuts us out may keep the agent itself out too. */
    bypass(seq, STEPS_OF_SITE | (error_is_transient(seq->silence.kind) ? 0 : STEP_PREFLIGHT));
    seq->attempt.due |= leave;
    return IDENTIFIED;
}

static int begin(struct sequence *seq)
{
    return seq->attempt.identified ? IDENTIFIED : IDENTIFY;
}

static int on_identified(struct sequence *seq)
{
    seq->attempt.identified = true;
    seq->attempt.due |= seq->attempt.bypassed ? 0 : leave_if_meant(seq);
    if (!machine_is_due(seq, STEP_SLOT))
        return PREFLIGHT;
    return seq->request->in_group ? READ : VIEW;
}

static void introduce(const struct sequence *seq)
{
    const struct member *self = machine_self(seq);
    size_t voters = view_voters(&seq->view);
    const char *role = "is no member of";
    if (machine_leads(seq))
        role = "leads";
    else if (self)
        role = self->voter ? "is a follower in" : "is a non-voter in";
    char term[32] = "";
    if (seq->view.term)
        text_format(term, sizeof term, ", term %" PRIu64, seq->view.term);
    machine_say(seq, LOG_LEVEL_INFO, "%s %s %s %s (%zu voter%s%s)", machine_name(seq), role,
                seq->capabilities->product, seq->self.version, voters, voters == 1 ? "" : "s",
                term);
}

/* Turns --to into an id. */
static bool find_successor(struct sequence *seq, struct error *err)
{
    if (!successor_can_be_named(seq->capabilities, err))
        return false;
    const struct member *to = successor_lookup(&seq->view, seq->request->to, err);
    if (to && to->voter && !text_equal(to->id, seq->self.id))
        return text_copy(seq->queue.successor, sizeof seq->queue.successor, to->id);
    if (!to)
        err->kind = ERR_USAGE;
    else if (to->voter)
        error_set(err, ERR_USAGE, "%s is this very member", to->name);
    else
        error_set(err, ERR_REFUSED, "%s is not a voter, so it cannot lead", to->name);
    return error_wrap(err, "--to");
}

static int pass_as_only_voter(struct sequence *seq)
{
    if (!request_takes_turn(seq->request))
        return machine_finish(seq, "only-voter", "%s is the only voter: nothing to do",
                              machine_name(seq));
    seq->attempt.due &= ~(unsigned)STEPS_ON_CLUSTER;
    seq->outcome.moot = STEPS_ON_CLUSTER;
    return PREFLIGHT;
}

static int choose_path(struct sequence *seq)
{
    const struct member *self = machine_self(seq);
    if (self && self->voter && view_voters(&seq->view) == 1 && !seq->queue.met_owner &&
        seq->request->expect_voters <= 1 && policy_is_meant_small(seq))
        return pass_as_only_voter(seq);
    if (!self && !seq->capabilities->readmits_running && request_stops(seq->request)) {
        seq->outcome.left = true; /* and nothing will bring it back in */
        bypass(seq, 0);
        return DONE;
    }
    if (seq->request->goal != GOAL_STEP_DOWN)
        return READ;
    seq->attempt.due = 0;
    if (machine_leads(seq))
        return DONE;
    seq->outcome.transfer = TRANSFER_NOT_LEADER;
    return machine_finish(seq, "not-leader", "%s does not lead", machine_name(seq));
}

/* A member that we queue behind may be missing for a while, so only the first list is judged here.
 * The proof judges again. */
static int on_first_view(struct sequence *seq)
{
    const struct request *request = seq->request;
    struct verdict verdict = quorum_check_cluster(&seq->view, request->expect_voters);
    struct error error;
    seq->queue.has_listed = true;
    introduce(seq);
    if (!verdict.safe && !request_may_skip(request))
        return machine_refuse_by(seq, CAUSE_FINAL, verdict);
    if (request->to[0] && !find_successor(seq, &error)) {
        if (!request_is_stop_event(request))
            return machine_fail(seq, CAUSE_FINAL, &error);
        machine_say(seq, LOG_LEVEL_WARNING, "ignoring %s", error.text);
    }
    return request->snapshot && !request->dry_run ? SNAPSHOT : choose_path(seq);
}

static int on_view(struct sequence *seq)
{
    if (take_preflight(seq))
        return BLOCKED;
    seq->queue.list_error = seq->result->error;
    if (machine_failed(seq) && seq->request->goal == GOAL_STEP_DOWN)
        return machine_fail(seq, CAUSE_FINAL, &seq->result->error);
    if (machine_failed(seq))
        return READ; /* the slot may still say that the whole cluster is going down */
    return seq->queue.has_listed ? choose_path(seq) : on_first_view(seq);
}

static int on_snapshot(struct sequence *seq)
{
    const struct error *error = &seq->result->error;
    const char *fix =
        error->kind == ERR_TIMEOUT
            ? "raise --timeout if the server needs longer to prepare it, or go without --snapshot"
            : "mend that, or go without --snapshot";
    seq->budget.wait_end = seq->now + seq->request->wait_ms;
    return machine_failed(seq) ? machine_refuse(seq, CAUSE_FINAL, "snapshot", fix,
                                                "the snapshot failed: %s", error->text)
                               : VIEW;
}

static int meet_shutdown(struct sequence *seq)
{
    const struct request *request = seq->request;
    const struct slot_record *record = &seq->slot.seen.record;
    char why[ERROR_TEXT_MAX];
    char fix[ERROR_TEXT_MAX];
    text_format(why, sizeof why, "%s announced that the whole cluster is going down (%s)",
                record->owner_name, record->reason);
    if (request->goal == GOAL_SHUTDOWN) {
        seq->outcome.changed = turn_is_our_nonce(seq, record->nonce);
        return machine_finish(seq, "shutdown", "%s", why);
    }
    if (request->goal == GOAL_LEAVE || (request->kind == RUN_GUARD && !request->force)) {
        slot_describe_fix(&seq->slot.seen, &seq->view, fix, sizeof fix);
        return machine_refuse(seq, CAUSE_FINAL, "shutdown", fix, "%s", why);
    }
    machine_say(seq, LOG_LEVEL_INFO, "%s: no wait, hand-over or leave", why);
    bypass(seq, 0);
    return DONE;
}

static int on_read(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    struct error error = seq->queue.list_error.kind ? seq->queue.list_error : seq->result->error;
    /* Even a stale copy counts: the last members down have no quorum. */
    if (!machine_failed(seq) && slot_is_kind(seen, SLOT_SHUTDOWN))
        return meet_shutdown(seq);
    if (error.kind == ERR_NONE && seen->stale) {
        error_set(&error, ERR_UNAVAILABLE, "there is no leader");
        seq->queue.met_owner |= seen->state != SLOT_FREE && !slot_owned_by(seen, seq->self.id);
    }
    if (error.kind == ERR_NONE)
        return PREFLIGHT;
    if (has_place_already(seq)) {
        go_by_own_record(seq, &error);
        return DONE;
    }
    timer_note(&seq->queue.vacancy, false, seq->now);
    return machine_fail(seq, CAUSE_CLUSTER, &error);
}

static int go_on_without_cluster(struct sequence *seq)
{
    const struct error *error = &seq->block.error;
    if (seq->request->in_group || (seq->queue.has_listed && !error_is_transient(error->kind)))
        machine_skip(seq, STEP_SLOT, "going on without the slot: %s", error->text);
    else
        machine_skip(seq, STEPS_ON_CLUSTER, "going on without the slot, a proof or a hand-over: %s",
                     error->text);
    return DONE;
}

static int pass_preflight(struct sequence *seq)
{
    if (seq->outcome.moot)
        machine_skip(seq, seq->outcome.moot,
                     "%s is the only voter: the cluster is down while it is", machine_name(seq));
    return DONE;
}

static int check_preflight(struct sequence *seq)
{
    if (seq->no_return[0] && machine_is_due(seq, STEP_PREFLIGHT) &&
        request_is_stop_event(seq->request))
        return machine_refuse(seq, CAUSE_NO_RETURN, "no-return", "", "%s", seq->no_return);
    return pass_preflight(seq);
}

static const struct state TABLE[] = {
    [START] = {"start", .handle = begin, TO(IDENTIFY) | TO(IDENTIFIED)},
    [IDENTIFY] = {"identify", ACTION_IDENTIFY, .handle = on_identity,
                  TO(ASK_PEERS) | TO(SILENT) | TO(IDENTIFIED) | TO(FINISHED), TOLERANT,
                  .skip = &(const struct skip){.handle = go_on_unidentified}},
    [ASK_PEERS] = {"ask-peers", ACTION_VIEW, .handle = on_peers_view, TO(IS_IT_DOWN) | TO(SILENT),
                   TOLERANT},
    [IS_IT_DOWN] = {"is-it-down", .machine = &MACHINE_PROVE, aim_at_self, .handle = on_peers_probe,
                    TO(SILENT) | TO(IDENTIFIED), TOLERANT},
    [SILENT] = {"silent", .handle = on_silence, TO(IDENTIFIED) | TO(FINISHED),
                .skip = &(const struct skip){.handle = go_on_unidentified}},
    [IDENTIFIED] = {"identified", .handle = on_identified, TO(VIEW) | TO(READ) | TO(PREFLIGHT)},
    [VIEW] = {"view", ACTION_VIEW, .handle = on_view,
              TO(SNAPSHOT) | TO(READ) | TO(PREFLIGHT) | TO(DONE) | TO(FINISHED), TOLERANT},
    [SNAPSHOT] = {"snapshot", ACTION_SNAPSHOT, .handle = on_snapshot, TO(VIEW), TOLERANT},
    [READ] = {"read-slot", ACTION_SLOT_READ, .handle = on_read,
              TO(PREFLIGHT) | TO(DONE) | TO(FINISHED), TOLERANT, .retry = IDENTIFIED,
              .skip = &(const struct skip){.handle = go_on_without_cluster}},
    [PREFLIGHT] = {"preflight", .handle = check_preflight, TO(DONE),
                   .skip = &(const struct skip){.handle = pass_preflight}},
};

const struct machine MACHINE_SURVEY = {"survey", STATES(TABLE)};
