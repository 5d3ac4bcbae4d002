/* The agent's loop around the sequence, and all that can befall a call or the agent itself. */
#include "sim.h"

#include <inttypes.h>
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
           site_is_step(action);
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
    check_action(w, job);
    run->phase = CALL_WAITING;
    run->polls = 0;
    run->reply_lost = false;
    run->garbled = ERR_NONE;
    error_clear(&run->event.error);
    run->event.view = NULL;
    run->event.slot = NULL;
    run->event.leader[0] = '\0';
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
    run->event.identity = &run->identity;
    run->event.process = &run->process;

    world_say(
        w, node, "%s: %s%s%s%s%s%s%s (wait %" PRId64 ", timeout %" PRId64 ", kill %" PRId64 ")",
        run->request.run_id, GOALS[request->goal], request->stop_event ? " event" : "",
        request->automatic ? ", automatic" : "", request->force ? ", forced" : "",
        request->dry_run ? ", dry run" : "", request->no_signal ? ", no signal" : "",
        POLICIES[request->policy], request->wait_ms, request->timeout_ms, request->kill_after_ms);
    run->request.promote = !w->flavour->autopilot && !node->voter;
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
    error_set(&run->event.error, silently ? ERR_TIMEOUT : ERR_NETWORK, "lost");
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
        error_set(&run->event.error, kind, "injected: %s", error_word(kind));
    run->could_not_signal |=
        kind != ERR_NONE && (action->type == ACTION_SIGNAL || action->type == ACTION_AWAIT_EXIT);
    if (run_is_local(action) || step_failed(&run->event))
        return;
    if (w->now >= action->deadline)
        error_set(&run->event.error, ERR_TIMEOUT, "time ran out");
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
    uint64_t state = UINT64_C(1) << run->seq.state;
    bool first = !(run->states_seen & state);
    run->states_seen |= state;

    bool rare = run->seq.state == STATE_REMOVE || run->seq.state == STATE_UNDO_MAINTENANCE ||
                run->seq.state == STATE_EVICT_FREE_READ;
    if (!first || !world_chance(w, w->mishap_rate * (rare ? 10 : 1)))
        return false;
    int64_t kind = world_between(w, 0, 3);
    if (kind == 0 && run->seq.action.interruptible && !run->request.automatic) {
        error_set(&run->event.error, ERR_INTERRUPTED, "interrupted");
        return false;
    }
    if (kind == 1) {
        world_say(w, job->node, "FAULT: %s is paused", run->request.run_id);
        run->paused = true;
        run->paused_after_renewal |= run->seq.state >= STATE_RENEW;
        job->wake = w->now + run->request.timeout_ms + run->request.kill_after_ms +
                    world_between(w, 0, SECONDS(4));
        return true;
    }
    world_say(w, job->node, "FAULT: %s crashes in %s", run->request.run_id,
              sequence_state_name(&run->seq));
    w->tally->crashes++;
    w->tally->states_crashed |= state;
    end(w, job, NULL);
    return true;
}

static void deliver(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    if (suffer_mishap(w, job))
        return;
    run->steps_at_once = w->now == run->event.now ? run->steps_at_once + 1 : 0;
    if (run->steps_at_once > STEPS_AT_ONCE_MAX)
        check_fail(w, "termination", "%s spins in %s", run->request.run_id,
                   sequence_state_name(&run->seq));
    run->event.now = w->now;
    run->event.process_gone = run->pid && run->pid != job->node->pid;
    if (w->trace)
        world_say(w, job->node, "%s   %s%s%s", run->request.run_id, sequence_state_name(&run->seq),
                  step_failed(&run->event) ? ": " : "", run->event.error.text);
    excuses_note(w, job);
    check_event(w, job);
    w->tally->steps++;
    sequence_step(&run->seq, &run->event);
    begin_action(w, job);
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
            error_set(&run->event.error, run->garbled, "injected: %s", error_word(run->garbled));
    }
}
