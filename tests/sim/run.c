/* The agent's loop around the sequence, and all that can befall a call or the agent itself. */
#include "sim.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* With no time passing, more steps than this are a busy loop. */
#define STEPS_AT_ONCE_MAX 100

static void narrate(void *context, enum log_level level, const char *line)
{
    const struct world *w = context;
    fprintf(w->trace, "%20s%s%s\n", "", log_level_prefix(level), line);
}

bool run_is_local(const struct action *action)
{
    return action->type == ACTION_SIGNAL || action->type == ACTION_AWAIT_EXIT ||
           action_is_site_step(action);
}

static const struct state *places[PLACES_MAX];
static size_t place_count;

static size_t find_place(const struct state *state)
{
    size_t number = 0;
    while (number < place_count && places[number] != state)
        number++;
    return number;
}

bool run_is_of_group(enum action_type action)
{
    return action == ACTION_ENQUEUE || action == ACTION_DEQUEUE || action == ACTION_VACATE;
}

const struct state *run_place(size_t number)
{
    static const struct machine *const MACHINES[] = {
        &MACHINE_WAIT,     &MACHINE_SURVEY, &MACHINE_QUEUE, &MACHINE_PREPARE,
        &MACHINE_TRANSFER, &MACHINE_STOP,   &MACHINE_LEAVE, &MACHINE_UNDO,
        &MACHINE_RESUME,   &MACHINE_EVICT,  &MACHINE_ADMIN};
    bool is_first = place_count == 0;
    for (size_t i = 0; is_first && i < COUNT_OF(MACHINES); i++) {
        for (size_t j = 0; j < MACHINES[i]->count && place_count < PLACES_MAX; j++) {
            const struct state *state = &MACHINES[i]->states[j];
            if (state->machine ? state->machine->shared
                               : state->action != ACTION_NONE && state->action != ACTION_AWAIT_HOST)
                places[place_count++] = state;
        }
    }
    return number < place_count ? places[number] : NULL;
}

static const struct state *place_of(const struct run *run)
{
    const struct sequence *seq = &run->seq;
    return machine_state(seq, seq->frames[seq->depth - 1].machine->shared);
}

bool run_is_in(const struct run *run, const char *name)
{
    return run->seq.depth > 0 && text_equal(place_of(run)->name, name);
}

static void end(struct world *w, struct job *job, const struct outcome *outcome)
{
    job->run.active = false;
    job->wake = NEVER;
    job_run_ended(w, job, outcome);
}

static void begin_action(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    const struct outcome *outcome = &run->seq.outcome;
    if (run->seq.action.type == ACTION_FINISH) {
        world_say(w, job->node, "%s exits %d (%s)%s%s", run->request.run_id, outcome->exit_code,
                  outcome->code, outcome->exit_code ? ": " : "",
                  outcome->exit_code ? outcome->why : "");
        check_outcome(w, job);
        end(w, job, outcome);
        return;
    }
    if (run->seq.action.yields) {
        run->phase = CALL_YIELDED;
        job->wake = NEVER;
        return;
    }
    check_action(w, job);
    run->has_renewed = run->seq.frames[1].machine == &MACHINE_STOP;
    run->phase = CALL_WAITING;
    run->polls = 0;
    run->reply_lost = false;
    run->garbled = ERR_NONE;
    error_clear(&run->result.error);
    run->result.called_off = false;
    run->result.view = NULL;
    run->result.slot = NULL;
    run->result.leader[0] = '\0';
    job->wake = duration_max(w->now, run->seq.action.not_before);
}

void run_start(struct world *w, struct job *job, const struct request *request)
{
    static const char *const GOALS[] = {"drain",  "stop",   "leave",     "shutdown",
                                        "resume", "unlock", "step down", "evict",
                                        "freeze", "thaw",   "handover"};
    static const char *const POLICIES[] = {"", ", keep", ", leave", ", leave-on-poweroff"};
    struct run *run = &job->run;
    struct node *node = job->node;
    memset(run, 0, offsetof(struct run, view));
    run->active = true;
    run->request = *request;
    run->request.site = w->site;
    run->request.settle_ms = w->settle_ms;
    run->request.ignore_freeze |= request->force &&
                                  (request->goal == GOAL_DRAIN || request->goal == GOAL_STOP) &&
                                  !request_is_stop_event(request);
    run->request.was_drained = node->unvouched;
    run->pid = job->names_no_process || request->goal == GOAL_RESUME ? 0 : node->pid;
    run->began = w->now;
    run->began_tick = w->tick;
    FOR_EACH_NODE (peer, w)
        run->serving_at_start |= cluster_serving(peer) ? node_bit(w, peer) : 0;
    text_format(run->request.run_id, sizeof run->request.run_id, "r%04" PRIu64, w->tick);
    text_format(run->request.boot, sizeof run->request.boot, "boot%u", node->boot);
    text_copy(run->identity.id, sizeof run->identity.id, node->id);
    text_copy(run->identity.name, sizeof run->identity.name, node->name);
    text_copy(run->identity.version, sizeof run->identity.version, "1.0");
    run->identity.leaves_on_terminate = w->leaves_on_terminate;
    run->identity.leaves_on_interrupt = w->leaves_on_interrupt;
    run->result.identity = &run->identity;
    run->result.process = &run->process;

    world_say(
        w, node, "%s: %s%s%s%s%s%s%s (wait %" PRId64 ", timeout %" PRId64 ", kill %" PRId64 ")",
        run->request.run_id, GOALS[request->goal], request_is_stop_event(request) ? " event" : "",
        request->kind == RUN_START ? ", automatic" : "", request->force ? ", forced" : "",
        request->dry_run ? ", dry run" : "", request->extent != EXTENT_ALL ? ", no signal" : "",
        POLICIES[request->policy], request->wait_ms, request->timeout_ms, request->kill_after_ms);
    run->request.promote = !w->flavour->capabilities.promotes_non_voters && !node->voter;
    run->request.silence_ms = request->wait_ms;
    w->tally->runs++;
    struct narrator narrator = {.say = w->trace ? narrate : NULL, .context = w};
    sequence_start(&run->seq, &run->request, &w->flavour->capabilities, &narrator, w->now);
    begin_action(w, job);
}

static int64_t latency(struct world *w, const struct action *action)
{
    int64_t left = duration_max(action->deadline - w->now, 0);
    if (run_is_local(action))
        return 0;
    return duration_min(left, world_between(w, 1, world_chance(w, w->loss_rate) ? left : 8));
}

static void lose(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    bool silently = world_chance(w, 500);
    error_set(&run->result.error, silently ? ERR_TIMEOUT : ERR_NETWORK, "lost");
    job->wake = silently ? duration_max(w->now, run->seq.action.deadline) : w->now + 1;
}

static void send_request(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    const struct action *action = &run->seq.action;
    run->phase = CALL_AT_SERVER;
    job->wake = w->now + latency(w, action);
    enum error_kind kind = errors_meet(w, job);
    if (errors_may_follow_success(kind) && !run_is_local(action) && world_chance(w, 500))
        run->garbled = kind;
    else if (kind != ERR_NONE)
        error_set(&run->result.error, kind, "injected: %s", error_word(kind));
    run->could_not_signal |=
        kind != ERR_NONE && (action->type == ACTION_SIGNAL || action->type == ACTION_AWAIT_EXIT);
    if (run_is_local(action) || call_failed(&run->result))
        return;
    if (w->now >= action->deadline)
        error_set(&run->result.error, ERR_TIMEOUT, "time ran out");
    else if (world_chance(w, w->loss_rate / 2))
        lose(w, job);
    else
        run->reply_lost = world_chance(w, w->loss_rate);
}

/* True if the run does not get its answer now. It is tried once in each state, so that rare states
 * get their share. */
static bool suffer_mishap(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    const struct state *place = place_of(run);
    size_t number = run_place(0) ? find_place(place) : PLACES_MAX;
    if (number >= place_count)
        abort();
    bool *seen =
        &run->states_seen[number][place->machine ? run->seq.frames[run->seq.depth - 1].state : 0];
    bool first = !*seen;
    *seen = true;
    bool rare = run->seq.action.type == ACTION_REMOVE || run_is_in(run, "end-maintenance");
    if (first && run->request.together && run->seq.action.interruptible && !run->called_off &&
        world_chance(w, w->call_off_rate * (action_is_site_step(&run->seq.action) ? 3 : 1))) {
        error_set(&run->result.error, ERR_INTERRUPTED, "called off");
        run->called_off = run->result.called_off = true;
    }
    if (!first || !world_chance(w, w->mishap_rate * (rare ? 10 : 1)))
        return false;
    int64_t kind = world_between(w, 0, 3);
    if (kind == 0 && run->seq.action.interruptible && run->request.kind != RUN_START) {
        error_set(&run->result.error, ERR_INTERRUPTED, "interrupted");
        return false;
    }
    if (kind == 1) {
        world_say(w, job->node, "FAULT: %s is paused", run->request.run_id);
        run->paused = true;
        run->paused_after_renewal |= run->has_renewed;
        job->wake = w->now + run->request.timeout_ms + run->request.kill_after_ms +
                    world_between(w, 0, SECONDS(4));
        return true;
    }
    world_say(w, job->node, "FAULT: %s crashes in %s", run->request.run_id,
              sequence_state_name(&run->seq).text);
    w->tally->crashes++;
    w->tally->crashed_in[number] = true;
    end(w, job, NULL);
    return true;
}

void run_go_on(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    if (run->seq.defects > 0)
        check_fail(w, "table", "%s takes a transition that no table allows", run->request.run_id);
    check_skipping(w, job);
    for (struct event event; sequence_next_event(&run->seq, &event);) {
        if (event.type == EVENT_RESIZED)
            w->intended = event.voters;
        if (event.type == EVENT_WITHDRAWN || event.type == EVENT_CALLED_OFF)
            run->withdrawn = event.type == EVENT_WITHDRAWN;
    }
    begin_action(w, job);
}

static void deliver(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    if (suffer_mishap(w, job))
        return;
    run->steps_at_once = w->now == run->result.now ? run->steps_at_once + 1 : 0;
    if (run->steps_at_once > STEPS_AT_ONCE_MAX)
        check_fail(w, "termination", "%s spins in %s", run->request.run_id,
                   sequence_state_name(&run->seq).text);
    run->result.now = w->now;
    run->result.process_gone = run->pid && run->pid != job->node->pid;
    if (w->trace)
        world_say(w, job->node, "%s   %s%s%s", run->request.run_id,
                  sequence_state_name(&run->seq).text, call_failed(&run->result) ? ": " : "",
                  run->result.error.text);
    excuses_note(w, job);
    check_event(w, job);
    w->tally->steps++;
    sequence_step(&run->seq, &run->result);
    run_go_on(w, job);
}

void run_wake(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    if (run->phase == CALL_WAITING) {
        send_request(w, job);
    } else if (run->phase == CALL_ANSWERED) {
        deliver(w, job);
    } else if (call_serve(w, job)) {
        run->phase = CALL_ANSWERED;
        job->wake = w->now + latency(w, &run->seq.action);
        if (run->reply_lost)
            lose(w, job);
        else if (run->garbled != ERR_NONE)
            error_set(&run->result.error, run->garbled, "injected: %s", error_word(run->garbled));
    }
}
