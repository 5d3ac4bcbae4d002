/* The clock, chance and the trace. */
#include "sim.h"

#include <inttypes.h>
#include <string.h>

const char *rule_switched_off;

bool rule_is_on(const char *name)
{
    return !rule_switched_off || strcmp(name, rule_switched_off) != 0;
}

#define AUTOPILOT                                                                                  \
    .call_ms = 1500, .probe_ms = 1500, .transfer_ms = 800, .election_ms = 2500,                    \
    .promotes_non_voters = true, .readmits_running = true, .states_are_hearsay = true

const struct flavour FLAVOURS[FLAVOUR_COUNT] = {
    [FLAVOUR_ETCD] = {{.product = "etcd",
                       .call_ms = 1000,
                       .probe_ms = 800,
                       .transfer_ms = 400,
                       .election_ms = 1500,
                       .cancels_transfer = true,
                       .leaves_by_call = true,
                       .exits_after_leave = true},
                      .transfers = true},
    [FLAVOUR_OLD_CONSUL] =
        {{.product = "old Consul", AUTOPILOT, .leaves_by_call = true, .exits_after_leave = true},
         .autopilot = true},
    [FLAVOUR_CONSUL] =
        {{.product = "Consul", AUTOPILOT, .leaves_by_call = true, .exits_after_leave = true},
         .autopilot = true,
         .transfers = true},
    [FLAVOUR_NOMAD] = {{.product = "Nomad", AUTOPILOT}, .autopilot = true, .transfers = true},
    [FLAVOUR_VAULT] = {{.product = "Vault",
                        .call_ms = 1000,
                        .probe_ms = 800,
                        .transfer_ms = 800,
                        .election_ms = 2500,
                        .promotes_non_voters = true,
                        .hands_over_on_signal = true},
                       .seals = true},
};

/* SplitMix64. */
static uint64_t next_random(struct world *w)
{
    uint64_t z = w->random += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

int64_t world_between(struct world *w, int64_t least, int64_t most)
{
    return most <= least ? least : least + (int64_t)(next_random(w) % (uint64_t)(most - least + 1));
}

bool world_chance(struct world *w, unsigned in_1000)
{
    return in_1000 > 0 && next_random(w) % 1000 < in_1000;
}

void world_say(const struct world *w, const struct node *node, const char *format, ...)
{
    if (!w->trace)
        return;
    char line[LOG_LINE_MAX];
    va_list args;
    va_start(args, format);
    text_vformat(line, sizeof line, format, args);
    va_end(args);
    fprintf(w->trace, "%4" PRId64 ".%03" PRId64 " %-2s %s\n", w->now / 1000, w->now % 1000,
            node ? node->name : "", line);
}

void world_init(struct world *w, uint64_t seed, enum flavour_name flavour, size_t size,
                struct tally *tally)
{
    memset(w, 0, offsetof(struct world, late));
    w->random = seed;
    w->tally = tally;
    w->flavour = &FLAVOURS[flavour];
    w->size = w->intended = size;
    w->founding_voters = w->flavour->autopilot ? size : 0;
    w->has_peers = true;
    w->gentle = true;
    w->tick = 1;
    w->term = 1;
    w->commit = 100;
    w->last_pid = 100;
    w->election_at = NEVER;
    w->leader = &w->nodes[0];
    FOR_EACH_NODE (node, w) {
        text_format(node->name, sizeof node->name, "n%d", (int)(node - w->nodes) + 1);
        text_format(node->id, sizeof node->id, "%s.0", node->name);
        node->pid = ++w->last_pid;
        node->listening = node->member = node->voter = true;
        for (int timer = 0; timer < TIMER_COUNT; timer++)
            node->timers[timer] = NEVER;
    }
    cluster_update(w);
}

/* When the next thing other than a job is due. */
static int64_t next_happening(struct world *w)
{
    int64_t at = w->election_at;
    FOR_EACH_NODE (node, w)
        for (int timer = 0; timer < TIMER_COUNT; timer++)
            at = duration_min(at, node->timers[timer]);
    for (size_t i = 0; i < w->fault_count; i++)
        at = duration_min(at, w->faults[i].at);
    for (size_t i = 0; i < w->late_count; i++)
        at = duration_min(at, w->late[i].at);
    return at;
}

static void happen(struct world *w)
{
    if (w->election_at <= w->now) {
        cluster_elect(w);
        return;
    }
    FOR_EACH_NODE (node, w) {
        for (int timer = 0; timer < TIMER_COUNT; timer++) {
            if (node->timers[timer] <= w->now) {
                node->timers[timer] = NEVER;
                host_timer(w, node, (enum node_timer)timer);
                return;
            }
        }
    }
    for (size_t i = 0; i < w->fault_count; i++) {
        if (w->faults[i].at <= w->now) {
            w->faults[i].at = NEVER;
            host_fault(w, w->faults[i].node, w->faults[i].kind);
            return;
        }
    }
    for (size_t i = 0; i < w->late_count; i++) {
        if (w->late[i].at <= w->now) {
            call_apply_late(w, &w->late[i]);
            w->late[i] = w->late[--w->late_count];
            return;
        }
    }
}

/* NULL if what is due first, at `at`, is no job. */
static struct job *next_job(struct world *w, int64_t *at)
{
    struct job *due = NULL;
    *at = next_happening(w);
    FOR_EACH_JOB (job, w) {
        if (job->wake < *at) {
            *at = job->wake;
            due = job;
        }
    }
    return due;
}

int64_t world_next(struct world *w)
{
    int64_t at;
    next_job(w, &at);
    return at;
}

bool world_step(struct world *w, int64_t end)
{
    int64_t at;
    struct job *due = next_job(w, &at);
    if (w->broken || at >= end)
        return false;
    w->now = duration_max(w->now, at);
    w->tick++;
    if (!due)
        happen(w);
    else if (due->run.active)
        run_wake(w, due);
    else
        job_wake(w, due);
    return true;
}
