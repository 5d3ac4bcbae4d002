/* Waiting must end where it cannot help: a restart that is the cure goes, and the slot of a member
 * that has been replaced lapses. */
#include "sim.h"

#define WAIT_MS SECONDS(8)
#define PATIENCE_MS MINUTES(1)

static void play_for(struct world *w, int64_t length_ms)
{
    int64_t end = w->now + length_ms;
    while (world_step(w, end))
        continue;
}

static bool restart_goes(struct world *w, struct node *node)
{
    struct request request = job_request(GOAL_STOP);
    long pid = node->pid;
    request.wait_ms = WAIT_MS;
    request.hold_ms = NEVER;
    job_add(w, JOB_STOP_EVENT, node, w->now + world_between(w, 0, 2000), &request);
    play_for(w, PATIENCE_MS);
    return node->pid != pid;
}

static void lose_quorum(struct world *w)
{
    for (size_t i = 0; i <= w->size / 2; i++) {
        w->nodes[w->size - 1 - i].starts_at = NEVER;
        host_reboot(w, &w->nodes[w->size - 1 - i]);
    }
    if (!restart_goes(w, w->nodes))
        check_fail(w, "cure", "quorum is lost, and the restart waits");
}

static void hang(struct world *w)
{
    w->has_peers = false;
    w->nodes[0].frozen = true;
    cluster_update(w);
    if (!restart_goes(w, w->nodes))
        check_fail(w, "cure", "the server answers nowhere, and the restart waits");
}

static struct node *drain_and_remove(struct world *w)
{
    struct node *node = &w->nodes[1];
    struct request drain = job_request(GOAL_DRAIN);
    job_add(w, JOB_COMMAND, node, w->now, &drain);
    play_for(w, SECONDS(10));
    node->retired = true;
    host_reboot(w, node);
    cluster_remove(w, node);
    return node;
}

/* The usual replacement: the new member is added before the old one is switched off. */
static void replace_fourth(struct world *w)
{
    w->size = 4;
    w->founding_voters = 3;
    w->leader = w->nodes;
    cluster_update(w);
    drain_and_remove(w);
    if (!restart_goes(w, w->nodes))
        check_fail(w, "replacement", "three voters are up, and wait for a fourth that is gone");
}

static void come_back_with_new_id(struct world *w)
{
    struct node *node = drain_and_remove(w);
    node->timers[TIMER_REPLACE] = w->now;
    play_for(w, PATIENCE_MS);
    if (w->slot.state != SLOT_FREE)
        check_fail(w, "replacement", "%s is back with a new id, and its old one owns the slot",
                   node->name);
}

void schedule_repair(struct world *w, uint64_t seed, FILE *trace, struct tally *tally)
{
    schedule_draw_world(w, seed, trace, tally);
    int64_t kind = world_between(w, 0, 3);
    if (kind == 0)
        lose_quorum(w);
    else if (kind == 1)
        hang(w);
    else if (kind == 2 && w->size > 4)
        replace_fourth(w);
    else
        come_back_with_new_id(w);
}
