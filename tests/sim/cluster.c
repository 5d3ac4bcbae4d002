/* As much of raft and autopilot as bowout can observe. An entry commits at once on every member
 * that is serving and linked to the leader, provided that those are a majority of the voters. */
#include "sim.h"

static bool is_reachable(const struct node *node)
{
    return node->listening && !node->frozen && !node->cut_off;
}

bool cluster_serving(const struct node *node)
{
    return is_reachable(node) && node->member && !node->lagging;
}

bool cluster_sealed(const struct world *w, const struct node *node)
{
    return w->flavour->seals && node->timers[TIMER_LISTEN] != NEVER && !node->signalled;
}

size_t cluster_voters(struct world *w)
{
    size_t voters = 0;
    FOR_EACH_NODE (node, w)
        voters += node->voter;
    return voters;
}

struct node *cluster_find(struct world *w, const char *id)
{
    FOR_EACH_NODE (node, w)
        if (text_equal(node->id, id))
            return node;
    return NULL;
}

static bool could_call(const struct world *w, const struct node *from, const struct node *to,
                       uint64_t since)
{
    uint64_t cut = from->cannot_call[to - w->nodes];
    return cut == 0 || cut >= since;
}

bool cluster_can_call(const struct world *w, const struct node *from, const struct node *to)
{
    return from == to || (!from->cut_off && !to->cut_off && could_call(w, from, to, NO_TICK));
}

/* Only etcd's messages go over a connection that either end has opened. */
bool cluster_linked(const struct world *w, const struct node *leader, const struct node *node,
                    uint64_t since)
{
    return could_call(w, leader, node, since) ||
           (!w->flavour->capabilities.promotes_non_voters && could_call(w, node, leader, since));
}

bool cluster_can_lead(struct world *w, const struct node *node)
{
    size_t votes = 0;
    FOR_EACH_NODE (other, w)
        votes += other->voter && cluster_serving(other) && cluster_linked(w, node, other, NO_TICK);
    return node->voter && cluster_serving(node) && votes > cluster_voters(w) / 2;
}

bool cluster_has_quorum(struct world *w)
{
    FOR_EACH_NODE (node, w)
        if (cluster_can_lead(w, node))
            return true;
    return false;
}

static bool needs_autopilot(struct world *w, const struct node *node)
{
    if (!w->flavour->capabilities.promotes_non_voters || !w->leader)
        return false;
    if (!w->flavour->autopilot) /* Vault's does nothing else */
        return !node->voter && node->in_contact;
    if (!node->member)
        return is_reachable(node) && !node->has_left && !node->signalled;
    if (!is_reachable(node))
        return w->removes_dead && (!node->voter || cluster_voters(w) > 2);
    return !node->voter && node->in_contact;
}

static void update_node(struct world *w, struct node *node)
{
    if (node->reachable)
        node->reachable_at = w->now;
    if (node->in_contact)
        node->contact_at = w->now;
    if (node->reachable != is_reachable(node))
        node->timers[TIMER_AUTOPILOT] = NEVER;
    node->reachable = is_reachable(node);
    bool apart = w->leader && !cluster_linked(w, w->leader, node, NO_TICK);
    if (apart)
        node->apart_tick = w->tick;
    node->in_contact = w->leader && cluster_serving(node) && !apart;
    if (node->in_contact) {
        node->known_leader = w->leader;
        node->index = w->commit;
        node->term = w->term;
        if (node->copy.revision != w->slot.revision)
            node->copy = w->slot;
    }
    if (!needs_autopilot(w, node))
        node->timers[TIMER_AUTOPILOT] = NEVER;
    else if (node->timers[TIMER_AUTOPILOT] == NEVER)
        node->timers[TIMER_AUTOPILOT] =
            w->now + world_between(w, 100, 1500) + (node->reachable ? 0 : w->stale_ms);
}

void cluster_update(struct world *w)
{
    bool quorum = cluster_has_quorum(w);
    if (w->leader && !cluster_can_lead(w, w->leader)) {
        world_say(w, NULL, quorum ? "there is no leader" : "there is no quorum");
        w->leader = NULL;
    }
    if (w->leader || !quorum)
        w->election_at = NEVER;
    else if (w->election_at == NEVER)
        w->election_at = w->now + world_between(w, 200, w->flavour->capabilities.election_ms / 2);
    FOR_EACH_NODE (node, w)
        update_node(w, node);
    check_nodes(w);
}

void cluster_set_leader(struct world *w, struct node *leader)
{
    w->leader = leader;
    w->term++;
    w->leader_changes++;
    w->blocked_until = 0;
    world_say(w, leader, "leads");
    cluster_commit(w, NULL);
}

void cluster_elect(struct world *w)
{
    struct node *winner;
    do
        winner = &w->nodes[world_between(w, 0, (int64_t)w->size - 1)];
    while (!cluster_can_lead(w, winner));
    cluster_set_leader(w, winner);
}

void cluster_step_down(struct world *w)
{
    size_t first = (size_t)world_between(w, 0, (int64_t)w->size - 1);
    for (size_t i = 0; i < w->size; i++) {
        struct node *node = &w->nodes[(first + i) % w->size];
        if (node != w->leader && node->in_contact && cluster_can_lead(w, node)) {
            cluster_set_leader(w, node);
            return;
        }
    }
}

/* A watch may miss a change. */
static void wake_watchers(struct world *w)
{
    FOR_EACH_JOB (job, w) {
        struct run *run = &job->run;
        if (!run->active || run->phase != CALL_WAITING || !run->seq.action.awaits_slot ||
            job->wake <= w->now || world_chance(w, w->loss_rate))
            continue;
        job->wake = w->now;
        sequence_end_pause(&run->seq, w->now);
    }
}

uint64_t cluster_commit(struct world *w, const struct slot *slot)
{
    w->commit++;
    if (slot) {
        /* A lender's count of voters is as old when it gets the slot back. */
        bool is_loan = slot_is_lent(slot) || text_starts_with(slot->record.epoch, "back-");
        if (!text_equal(w->slot.record.epoch, slot->record.epoch) && !is_loan)
            w->epoch_tick = w->tick;
        w->slot = *slot;
        w->slot.revision = slot->state == SLOT_FREE ? 0 : w->commit;
        w->slot_tick = w->tick;
        wake_watchers(w);
    }
    cluster_update(w);
    return w->commit;
}

void cluster_remove(struct world *w, struct node *node)
{
    world_say(w, node, "is out of the cluster");
    node->member = node->voter = false;
    node->removed_tick = w->tick;
    cluster_commit(w, NULL);
}

void cluster_autopilot(struct world *w, struct node *node)
{
    if (node->member && !is_reachable(node)) {
        world_say(w, node, "autopilot takes it for dead");
        cluster_remove(w, node);
        return;
    }
    world_say(w, node, node->member ? "autopilot promotes it" : "joins as a non-voter");
    node->voter = node->member;
    node->member = true;
    cluster_commit(w, NULL);
}
