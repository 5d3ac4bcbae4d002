/* Each action, served as src/backend/backend.h promises and no better. */
#include "sim.h"

#include <stdlib.h>

#include "core/liveness.h"

/* For how long a server still names a leader that it has lost touch with. */
#define BELIEF_MS 400

static bool fail(struct run *run, enum error_kind kind, const char *text)
{
    run->result.error.kind = kind;
    text_copy(run->result.error.text, sizeof run->result.error.text, text);
    return true;
}

static bool is_over(const struct world *w, const struct job *job)
{
    return w->now >= job->run.seq.action.deadline;
}

static bool look_again(struct world *w, struct job *job, int64_t pause_ms)
{
    if (is_over(w, job))
        return fail(&job->run, ERR_TIMEOUT, "no answer");
    job->wake = duration_min(w->now + pause_ms, job->run.seq.action.deadline);
    return false;
}

static bool answers(const struct node *node)
{
    return node->listening && !node->frozen && !node->port_closed && !node->busy;
}

static bool answers_us(const struct world *w, const struct job *job, const struct node *node)
{
    return answers(node) && cluster_can_call(w, job->node, node);
}

static bool fail_silent(struct world *w, struct job *job)
{
    if (cluster_sealed(w, job->node) && !job->node->port_closed)
        return fail(&job->run, ERR_SEALED, "it is sealed");
    if (job->node->listening && !job->node->port_closed)
        return look_again(w, job, 500);
    return fail(&job->run, ERR_DOWN, "connection refused");
}

/* The server that takes a call on the cluster. NULL if none answers. */
static struct node *route(struct world *w, const struct job *job)
{
    struct node *local = job->node;
    if (answers(local) && local->member && (local->voter || w->flavour->autopilot))
        return local;
    if (w->has_peers)
        FOR_EACH_NODE (peer, w)
            if (peer != local && peer->voter && answers_us(w, job, peer))
                return peer;
    return answers(local) ? local : NULL;
}

static const char *leader_known_to(const struct world *w, const struct node *node)
{
    bool believes = node->in_contact || w->now - node->contact_at < BELIEF_MS;
    return believes && node->known_leader ? node->known_leader->id : "";
}

static void make_mark(const struct node *node, long pid, struct mark *mark)
{
    text_format(mark->boot, sizeof mark->boot, "%s-boot%u", node->name, node->boot);
    mark->pid = pid;
    mark->start = (uint64_t)pid;
}

static bool identify(struct world *w, struct job *job)
{
    return answers(job->node) || fail_silent(w, job);
}

static bool leader_hears(const struct world *w, const struct node *node)
{
    return w->leader && node->reachable && cluster_linked(w, w->leader, node, NO_TICK);
}

static enum port try_raft_port(const struct world *w, const struct job *job,
                               const struct node *node)
{
    if (!cluster_can_call(w, job->node, node) || node->host_down || node->frozen)
        return PORT_SILENT;
    return node->listening ? PORT_ANSWERS : PORT_REFUSES;
}

/* For a member that does not answer us. */
static void read_liveness(struct world *w, const struct job *job, const struct node *node,
                          struct member *member)
{
    struct liveness liveness = {.raft = try_raft_port(w, job, node)};
    liveness.refuses = liveness.raft == PORT_REFUSES || (node->port_closed && !node->host_down &&
                                                         cluster_can_call(w, job->node, node));
    if (job->run.seq.action.type == ACTION_PROBE && job->run.seq.action.goal.seeks_dead &&
        w->leader && w->leader != node && answers_us(w, job, w->leader))
        liveness.last_contact = leader_hears(w, node) ? LAST_CONTACT_HEARD : LAST_CONTACT_UNHEARD;
    liveness_apply(&liveness, member);
}

static void describe_member(struct world *w, const struct job *job, const struct node *node,
                            struct member *member)
{
    bool seen = node->reachable && (!job->node->cut_off || node == job->node);
    bool early = !RULE(PROOF_AFTER_SLOT) && run_is_in(&job->run, "prove") &&
                 (job->run.serving_at_start & node_bit(w, node));
    member->answer_ms = world_between(w, 1, 9);
    if (early) { /* what a proof made before queueing would have shown */
        member->state = MEMBER_UP;
        member->index = w->commit;
    } else if (w->flavour->autopilot) {
        bool fresh = w->now >= job->run.due;
        member->state = seen || w->now - node->reachable_at < w->stale_ms ? MEMBER_UP : MEMBER_DOWN;
        member->index = fresh || node->index == 0 ? node->index : 1;
        member->silent =
            member->state == MEMBER_DOWN && try_raft_port(w, job, node) != PORT_REFUSES;
        if (member->state == MEMBER_UP && node->term != w->term)
            member->state = MEMBER_UNSETTLED;
    } else if (cluster_sealed(w, node) && !node->port_closed &&
               cluster_can_call(w, job->node, node)) {
        member->state = MEMBER_SEALED;
    } else if (!node->cut_off && answers_us(w, job, node)) {
        member->state = leader_hears(w, node) ? MEMBER_UP : MEMBER_UNSETTLED;
        member->index = node->index;
    } else {
        read_liveness(w, job, node, member);
    }
}

static void fill_view(struct world *w, struct job *job, const struct node *via, bool with_health)
{
    struct cluster_view *view = &job->run.view;
    view_clear(view);
    view->term = w->term;
    view->founding_voters = w->founding_voters;
    text_copy(view->leader, sizeof view->leader, leader_known_to(w, via));
    FOR_EACH_NODE (node, w) {
        if (!node->member)
            continue;
        struct member *member = view_add(view, node->id, node->name, &job->run.result.error);
        if (!member)
            abort();
        member->voter = node->voter;
        member->at_endpoint = node == job->node;
        if (w->has_peers)
            text_copy(member->url, sizeof member->url, node->name);
        if (with_health)
            describe_member(w, job, node, member);
    }
    job->run.result.view = view;
    job->run.result.intended = (struct intended_size){w->intended, true};
}

static bool view(struct world *w, struct job *job, const struct node *via)
{
    fill_view(w, job, via, !via->in_contact);
    return true;
}

static bool probe(struct world *w, struct job *job, const struct node *via)
{
    struct run *run = &job->run;
    const struct probe_goal *goal = &run->seq.action.goal;
    if (run->polls == 0)
        run->due = w->now + (w->flavour->autopilot ? world_between(w, 0, 400) : 0);
    if (w->flavour->autopilot && !via->in_contact)
        return fail(run, ERR_UNAVAILABLE, "no cluster leader");
    fill_view(w, job, via, true);
    run->seen_down = 0;
    FOR_EACH_NODE (node, w) {
        bool isolated = !leader_hears(w, node) && !cluster_can_call(w, job->node, node);
        run->seen_down |=
            !node->reachable || job->node->cut_off || isolated ? node_bit(w, node) : 0;
    }
    run->view.unsettled = !w->leader;
    if (is_over(w, job) || run->view.unsettled || goal->settled(&run->view, goal))
        return true;
    return look_again(w, job, run->due > w->now ? run->due - w->now : 300);
}

static bool slot_read(const struct world *w, struct job *job, const struct node *via)
{
    struct run *run = &job->run;
    if (w->flavour->seals && !via->in_contact)
        return fail(run, ERR_UNAVAILABLE, "there is no active node");
    run->slot = via->copy;
    run->slot.stale = !via->in_contact;
    slot_expire(&run->slot, (run->request.clock_offset_ms + w->now) / 1000);
    run->result.restarted = &w->restarted;
    run->result.slot = &run->slot;
    return true;
}

static bool compare_and_swap(struct world *w, const struct late_write *write)
{
    const struct action *action = &write->action;
    if (action->expected != w->slot.revision)
        return false;
    struct slot slot = {.state = SLOT_FREE};
    if (action->type == ACTION_SLOT_WRITE) {
        slot = (struct slot){.state = SLOT_OWNED,
                             .record = action->record,
                             .lender = action->lender,
                             .freeze = action->freeze};
        world_say(w, NULL, "slot: %s of %s, tenure %s, marks pid %ld, %zu voters (%s)",
                  slot_kind_word(slot.record.kind), slot.record.owner_id, slot.record.epoch,
                  slot.record.mark.pid, slot.record.voters, slot.record.reason);
    } else {
        world_say(w, NULL, "slot: free");
    }
    check_freeze(w, write);
    check_slot_change(w, write);
    cluster_commit(w, &slot);
    return true;
}

void call_apply_late(struct world *w, const struct late_write *write)
{
    if (!w->leader || !compare_and_swap(w, write))
        return;
    world_say(w, write->node, "(that was a late write of %s)", write->request.run_id);
    if (write->began_tick < w->epoch_tick) /* its count of voters is as old as that */
        w->epoch_tick = write->began_tick;
}

static bool slot_write(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    struct late_write write = {.node = job->node,
                               .request = run->request,
                               .stray = run->stray,
                               .began_tick = run->began_tick,
                               .action = run->seq.action};
    if (w->full && write.action.type == ACTION_SLOT_WRITE)
        return fail(run, ERR_NO_SPACE, "the store is full");
    if (w->late_count < LATE_WRITES_MAX && world_chance(w, w->loss_rate)) {
        write.at = w->now + world_between(w, 1, SECONDS(4));
        w->late[w->late_count++] = write;
        return fail(run, ERR_NETWORK, "connection reset");
    }
    if (!compare_and_swap(w, &write))
        return fail(run, ERR_CONFLICT, "the slot has changed");
    run->result.number = w->slot.revision;
    return true;
}

static bool step_down(struct world *w, struct job *job)
{
    if (job->request.goal != GOAL_HANDOVER)
        check_fail(w, "hand-over", "%s asks for what the stop signal does",
                   job->run.request.run_id);
    if (!job->node->in_contact)
        return fail(&job->run, ERR_UNAVAILABLE, "there is no active node");
    cluster_step_down(w);
    text_copy(job->run.result.leader, MEMBER_ID_MAX, leader_known_to(w, job->node));
    return true;
}

static bool transfer(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    struct node *to = cluster_find(w, run->seq.action.member);
    bool leads = run->seq.action.leads;
    if (w->flavour->capabilities.hands_over_on_signal)
        return step_down(w, job);
    if (!w->flavour->transfers)
        return fail(run, ERR_UNSUPPORTED, "no such call");
    if (run->polls == 0) {
        /* Only etcd turns the call down on a follower: the others forward it. */
        if (!job->node->in_contact || (w->leader != job->node && leads && !w->flavour->autopilot))
            return fail(run, ERR_UNAVAILABLE, "not the leader");
        if (to && to->in_contact && cluster_can_lead(w, to) &&
            (w->gentle || !world_chance(w, 150))) {
            cluster_set_leader(w, to);
        } else if (w->flavour->capabilities.cancels_transfer) {
            w->blocked_until = w->now + SECONDS(1);
            run->owes_cancel = run_is_in(run, "transfer");
        }
    }
    text_copy(run->result.leader, sizeof run->result.leader, leader_known_to(w, job->node));
    if (leads ? run->result.leader[0] && !text_equal(run->result.leader, job->node->id)
              : text_equal(run->result.leader, run->seq.action.member)) {
        run->owes_cancel = false;
        return true;
    }
    return is_over(w, job) || look_again(w, job, 200);
}

/* It will not join again, and a server that has a leave call exits by itself. One that has sealed
 * itself is stopped by whoever replaces it. */
static void depart(struct world *w, struct node *node)
{
    node->has_left = true;
    if (node->pid && (w->flavour->capabilities.leaves_by_call || w->flavour->seals) &&
        !node->signalled)
        node->timers[TIMER_EXIT] = w->now + world_between(w, 50, world_chance(w, 800) ? 900 : 9000);
}

static bool take_out(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    struct node *node = job->node;
    check_leave(w, job);
    if (!run->signalled) {
        struct claim claim = check_claim(w, job);
        check_takedown(w, node, &claim, true);
    }
    run->removed = true;
    depart(w, node);
    cluster_remove(w, node);
    return true;
}

/* etcd will not remove a member if those that remain would be short of a quorum. */
static bool removal_is_refused(struct world *w, const struct node *leaver)
{
    size_t serving = 0;
    FOR_EACH_NODE (node, w)
        serving += node != leaver && node->voter && node->in_contact;
    size_t remaining = cluster_voters(w) - leaver->voter;
    return remaining == 0 || (!w->flavour->autopilot && serving <= remaining / 2);
}

static bool leave(struct world *w, struct job *job, const struct node *via)
{
    struct run *run = &job->run;
    struct node *node = job->node;
    if (run->polls == 0) {
        if (world_chance(w, w->loss_rate))
            return fail(run, ERR_DENIED, "permission denied");
        run->due = w->now + (!w->gentle && world_chance(w, 400) ? world_between(w, 0, 3000) : 0);
    }
    if (!via || !via->in_contact || (node->member && w->now < run->due))
        return look_again(w, job, 200);
    bool by_itself = run->seq.action.type == ACTION_LEAVE && w->flavour->autopilot;
    if (!node->member) {
        /* The leave call is made whether the server is listed or not. */
        if (by_itself && w->flavour->capabilities.exits_after_leave && node->pid == run->pid &&
            !node->has_left) {
            depart(w, node);
            cluster_update(w);
        }
        return true;
    }
    bool possible =
        !by_itself || (w->flavour->capabilities.leaves_by_call ? via == node : !node->pid);
    return possible && !removal_is_refused(w, node) ? take_out(w, job) : look_again(w, job, 200);
}

/* A removed etcd exits. Any other server joins again if it comes back. */
static bool evict(struct world *w, struct job *job, const struct node *via)
{
    struct node *node = cluster_find(w, job->run.seq.action.member);
    if (!via || !via->in_contact || (node && node->member && removal_is_refused(w, node)))
        return look_again(w, job, 200);
    if (!node || !node->member)
        return true;
    check_eviction(w, job, node);
    job->run.removed = true;
    if (!w->flavour->autopilot)
        depart(w, node);
    cluster_remove(w, node);
    return true;
}

static bool promote(struct world *w, struct job *job)
{
    if (!job->node->in_contact)
        return fail(&job->run, ERR_UNAVAILABLE, "too soon");
    world_say(w, job->node, "is promoted");
    job->node->voter = true;
    cluster_commit(w, NULL);
    return true;
}

static bool send_signal(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    struct node *node = job->node;
    enum stop_signal signal = run->seq.action.signal;
    if (node->pid == run->pid) {
        if (host_signal_leaves(w, signal) && !run->removed && !run->seq.outcome.left)
            check_leave(w, job);
        if (!run->signalled && !run->removed) {
            struct claim claim = check_claim(w, job);
            check_takedown(w, node, &claim, false);
        }
        host_signal(w, node, signal);
    }
    run->signalled = true;
    return true;
}

static bool serve_locally(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    if (!answers(job->node))
        return fail_silent(w, job);
    switch (run->seq.action.type) {
    case ACTION_MAINTENANCE:
        run->set_maintenance =
            run->seq.action.on && (run->set_maintenance || !job->node->maintenance);
        job->node->maintenance = run->seq.action.on;
        return true;
    case ACTION_SERVE:
        return (job->node->in_contact && !job->node->unserving) ||
               fail(run, ERR_UNAVAILABLE, "it serves no request itself");
    case ACTION_LEADER:
        text_copy(run->result.leader, sizeof run->result.leader, leader_known_to(w, job->node));
        return true;
    case ACTION_TRANSFER:
        return transfer(w, job);
    case ACTION_TRANSFER_CANCEL:
        w->blocked_until = 0;
        return true;
    default:
        return true;
    }
}

static bool serve_write(struct world *w, struct job *job, const struct node *via)
{
    if (!via->in_contact && job->run.polls == 0 && world_chance(w, 500))
        return fail(&job->run, ERR_UNAVAILABLE, "no leader");
    if (!via->in_contact || w->now < w->blocked_until)
        return look_again(w, job, 300);
    if (job->run.seq.action.type == ACTION_PROMOTE)
        return promote(w, job);
    if (job->run.seq.action.type != ACTION_BARRIER)
        return slot_write(w, job);
    job->run.result.number = cluster_commit(w, NULL);
    return true;
}

/* What the agent adds to an answer, from this host. */
static void look_at_process(struct world *w, struct job *job)
{
    struct run *run = &job->run;
    struct node *node = job->node;
    if (run->result.slot)
        run->result.mark_running = node->pid && run->slot.record.mark.pid == node->pid;
    if (run->seq.action.type != ACTION_IDENTIFY)
        return;
    run->server_lives = node->listening && !node->frozen;
    run->result.shows_life = run->server_lives;
    run->process = (struct process_report){.state = PROCESS_NONE};
    if (run->request.goal != GOAL_RESUME && !job->names_no_process) {
        run->process.state = run->pid && run->pid == node->pid ? PROCESS_SERVER : PROCESS_GONE;
        if (run->process.state == PROCESS_SERVER)
            make_mark(node, run->pid, &run->process.mark);
        else
            text_copy(run->process.why, sizeof run->process.why, "its process has exited");
    }
    make_mark(node, node->pid, &run->result.server);
    run->result.has_changed = node->running != node->accepted;
    run->result.has_peers = w->has_peers;
}

static bool serve(struct world *w, struct job *job)
{
    struct node *via = route(w, job);
    if (action_is_site_step(&job->run.seq.action))
        return site_serve(w, job);
    switch (job->run.seq.action.type) {
    case ACTION_IDENTIFY:
        return identify(w, job);
    case ACTION_SIGNAL:
        return send_signal(w, job);
    case ACTION_AWAIT_EXIT:
        return job->node->pid != job->run.pid || look_again(w, job, NEVER);
    case ACTION_VIEW:
        return via ? view(w, job, via) : fail_silent(w, job);
    case ACTION_PROBE:
        return via ? probe(w, job, via) : fail_silent(w, job);
    case ACTION_SLOT_READ:
        return via ? slot_read(w, job, via) : fail_silent(w, job);
    case ACTION_SLOT_WRITE:
    case ACTION_SLOT_DELETE:
    case ACTION_BARRIER:
    case ACTION_PROMOTE:
        return via ? serve_write(w, job, via) : fail_silent(w, job);
    case ACTION_LEAVE:
    case ACTION_REMOVE:
        return (job->request.goal == GOAL_EVICT ? evict : leave)(w, job, via);
    default:
        return serve_locally(w, job);
    }
}

bool call_serve(struct world *w, struct job *job)
{
    /* An error that is set already means that the request never got there. */
    bool answered = call_failed(&job->run.result) || serve(w, job);
    job->run.polls++;
    if (answered)
        look_at_process(w, job);
    return answered;
}
