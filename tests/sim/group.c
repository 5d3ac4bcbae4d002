/* Groups in the simulator: hosts that run the real machines against one store, on a virtual clock.
 *
 * tests/sim/simulate_groups              seeded schedules, rolls of up to 1,000 hosts, and then
 *                                        each rule switched off in turn
 * tests/sim/simulate_groups trace SEED   one schedule, step by step
 *
 * $BOWOUT_TEST_SCHEDULES replaces the usual number of schedules. */
#include "sim.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/group.h"

#define USUAL_COUNT 1000
#define SELF_ID "self"
#define FAULTS_END_MS MINUTES(3)
#define SCHEDULE_END_MS MINUTES(90)
#define HAND_ON_MOST_MS 250
#define CALLS_A_TURN_MOST 200 /* at any size */

enum stage {
    HOST_ASKS,  /* by `guard`, or as the waiter does for a reboot */
    HOST_STOPS, /* its unit's own stop event, which follows the waiter's */
    HOST_DOWN,
    HOST_RESUMES,
    HOST_OVER,
    HOST_LOST, /* it never returns */
};

/* Where the action in hand is. */
enum leg {
    LEG_NONE, /* there is no run */
    LEG_BEGIN,
    LEG_ARRIVE,
    LEG_REPLY,
};

struct host {
    struct group_host self;
    bool reboots;
    bool is_doomed;
    bool is_unlocked;
    bool drained;
    bool in_maintenance;
    bool had_turn;
    unsigned boots;
    enum stage stage;
    enum leg leg;
    int64_t wake;
    uint64_t queue_revision; /* that a change of the queue has read */
    struct request request;
    struct sequence seq;
    struct result result;
    struct slot slot;
};

/* A write that timed out, and has yet to reach the store. */
struct slow_write {
    int64_t at;
    struct group_host self;
    struct action action;
};

static struct site {
    struct world *dice; /* only its random numbers are used */
    FILE *trace;
    int64_t now;
    struct places places;
    struct group_queue queue;
    size_t count;
    struct host *hosts;
    unsigned fault_rate; /* in 1000 */
    int64_t down_least_ms, down_most_ms;
    int64_t outage_from, outage_until;
    int64_t freeze_at, thaw_at;
    struct slow_write late;
    unsigned runs;
    uint64_t calls;
    int64_t freed_at;
    int64_t slowest_hand_on_ms;
    const char *broken;
    char detail[ERROR_TEXT_MAX];
} site;

static struct {
    uint64_t turns, lost_hosts, lost_replies, late_writes, crashes, twins_met;
} seen;

#define breaks(invariant, ...)                                                                     \
    (site.broken                                                                                   \
         ? false                                                                                   \
         : (site.broken = (invariant), text_format(site.detail, sizeof site.detail, __VA_ARGS__)))

static int64_t between(int64_t least, int64_t most)
{
    return world_between(site.dice, least, most);
}

static bool fault(unsigned weight)
{
    return site.now < FAULTS_END_MS && world_chance(site.dice, weight * site.fault_rate);
}

static void say(void *host, enum log_level level, const char *line)
{
    (void)level;
    if (site.trace)
        fprintf(site.trace, "%8" PRId64 " %s: %s\n", site.now, ((struct host *)host)->self.address,
                line);
}

/* A watch names the revision that was read, so it also ends for a change that came before it. */
static void ring_watch(struct host *host)
{
    if (host->leg != LEG_BEGIN || !host->seq.action.awaits_slot ||
        host->slot.revision == site.places.revision)
        return;
    site.calls++;
    sequence_end_pause(&host->seq, site.now + 1);
    host->wake = duration_min(host->wake, site.now + 1);
}

static void await_action(struct host *host)
{
    host->leg = LEG_BEGIN;
    host->wake = duration_max(host->seq.action.not_before, site.now);
    ring_watch(host);
}

static void start_run(struct host *host)
{
    static const struct capabilities STORE = {
        .product = "the store", .call_ms = 1000, .election_ms = 2500};
    struct request *request = &host->request;
    *request = (struct request){.goal = host->reboots ? GOAL_STOP : GOAL_DRAIN,
                                .kind = host->reboots ? RUN_STOP_EVENT : RUN_GUARD,
                                .in_group = true,
                                .maintenance = true,
                                .was_drained = host->drained,
                                .wait_ms = SCHEDULE_END_MS,
                                .silence_ms = SCHEDULE_END_MS,
                                .timeout_ms = SECONDS(10),
                                .site.vacate_ms = SECONDS(10),
                                .reason = "a roll"};
    if (host->reboots) {
        request->extent = host->stage == HOST_ASKS ? EXTENT_GATE : EXTENT_NO_SIGNAL;
        request->wait_ms = SECONDS(20);
        request->hold_ms = NEVER;
    }
    if (host->stage == HOST_RESUMES) {
        request->goal = GOAL_RESUME;
        request->kind = host->reboots ? RUN_START : RUN_GUARD;
        request->extent = EXTENT_ALL;
        request->hold_ms = 0;
    }
    text_format(request->run_id, sizeof request->run_id, "%016" PRIx64,
                (uint64_t)between(0, NEVER) + ++site.runs);
    text_format(request->boot, sizeof request->boot, "boot-%u", host->boots);
    sequence_start(&host->seq, request, &STORE, &(struct narrator){site.trace ? say : NULL, host},
                   site.now);
    await_action(host);
}

static void enter(struct host *host, enum stage stage, int64_t after_ms)
{
    host->stage = stage;
    host->leg = LEG_NONE;
    host->wake = stage >= HOST_OVER ? NEVER : site.now + after_ms;
}

/* The promise: never more hosts are down than the lowest concurrency among them. */
static void go_down(struct host *host)
{
    size_t down = 0;
    size_t limit = GROUP_CONCURRENCY_MAX;
    enter(host, host->is_doomed ? HOST_LOST : HOST_DOWN,
          between(site.down_least_ms, site.down_most_ms));
    host->had_turn = true;
    seen.turns++;
    seen.lost_hosts += host->is_doomed;
    for (const struct host *it = site.hosts; it < site.hosts + site.count; it++) {
        if ((it->stage != HOST_DOWN && it->stage != HOST_LOST) || it->is_unlocked)
            continue;
        down++;
        limit = it->self.concurrency < limit ? it->self.concurrency : limit;
    }
    if (down > limit)
        breaks("at most N down", "%zu hosts are down, with a concurrency of %zu", down, limit);
    if (!host->in_maintenance && site.fault_rate == 0)
        breaks("maintenance first", "%s went down without it", host->self.name);
    if (site.freed_at)
        site.slowest_hand_on_ms = duration_max(site.slowest_hand_on_ms, site.now - site.freed_at);
    site.freed_at = 0;
}

/* An operator repeats a command that was refused. */
static void end_run(struct host *host)
{
    const struct outcome *outcome = &host->seq.outcome;
    bool done = outcome->exit_code == EXIT_DONE;
    if (host->seq.defects)
        breaks("transitions", "%s made one that no table allows", host->self.name);
    if (!done)
        say(host, LOG_LEVEL_ERROR, outcome->why);
    host->drained =
        host->stage == HOST_RESUMES && done ? outcome->drained : host->drained || outcome->drained;
    if (!done)
        enter(host, host->stage, SECONDS(1));
    else if (host->stage == HOST_RESUMES)
        enter(host, HOST_OVER, 0);
    else if (host->stage == HOST_ASKS && host->reboots)
        enter(host, HOST_STOPS, between(0, site.down_least_ms / 10));
    else
        go_down(host);
}

static void ring_watches(void)
{
    site.places.revision++;
    for (struct host *it = site.hosts; it < site.hosts + site.count; it++)
        ring_watch(it);
}

static bool write_places(const struct group_host *self, const struct action *action)
{
    struct slot before;
    size_t count = site.places.count;
    if (action->expected != site.places.revision)
        return false;
    group_show(&site.places, &site.queue, self, SELF_ID, &before);
    group_change(&site.places, &site.queue, self, SELF_ID, action);
    if (site.places.count > count && slot_is_frozen(&before))
        breaks("freeze", "%s took a place in a freeze", self->name);
    if (slot_is_frozen(&before) != (site.places.freeze.id[0] != '\0'))
        breaks("freeze", "a write of %s has changed the freeze", self->name);
    if (site.places.count > count && site.fault_rate == 0 && before.group.queued &&
        before.group.ahead + count >= before.group.limit)
        breaks("order", "%s went before %zu others", self->name, before.group.ahead);
    if (site.places.count < count && site.queue.count > 0)
        site.freed_at = site.now;
    ring_watches();
    return true;
}

static void take_effect(struct host *host, struct error *err)
{
    const struct action *action = &host->seq.action;
    bool fits = true;
    if (action->type == ACTION_SLOT_READ) {
        group_show(&site.places, &site.queue, &host->self, SELF_ID, &host->slot);
        seen.twins_met += host->slot.group.is_twins;
    } else if (action->type == ACTION_SLOT_WRITE || action->type == ACTION_SLOT_DELETE) {
        fits = write_places(&host->self, action);
        host->result.number = site.places.revision;
    } else if (action->type == ACTION_ENQUEUE || action->type == ACTION_DEQUEUE) {
        fits = host->queue_revision == site.queue.revision;
        site.queue.revision +=
            fits && group_change_queue(&site.queue, &site.places, &host->self, action, err);
    } else if (action->type == ACTION_MAINTENANCE) {
        host->in_maintenance = action->on;
    }
    if (!fits)
        error_set(err, ERR_CONFLICT, "the key has changed");
}

static void begin_call(struct host *host)
{
    static const struct identity SELF = {.id = SELF_ID, .name = "it", .client = true};
    static const struct process_report NO_PROCESS = {.state = PROCESS_NONE};
    const struct action *action = &host->seq.action;
    bool is_double = action->type == ACTION_SLOT_READ || action->type == ACTION_ENQUEUE ||
                     action->type == ACTION_DEQUEUE;
    host->result = (struct result){.identity = &SELF, .process = &NO_PROCESS, .slot = &host->slot};
    host->queue_revision = site.queue.revision;
    site.calls += 1 + is_double;
    if (action->type == ACTION_SLOT_WRITE && text_equal(action->record.owner_id, SELF_ID) &&
        !slot_owned_by(&host->seq.slot.seen, SELF_ID))
        group_note_taker(&host->self.takers, host->request.run_id);
    host->leg = LEG_ARRIVE;
    host->wake = site.now + between(1, 4);
}

static void arrive(struct host *host)
{
    static const enum error_kind KINDS[] = {ERR_DOWN,   ERR_TIMEOUT, ERR_UNAVAILABLE,
                                            ERR_DENIED, ERR_REPLY,   ERR_NO_SPACE};
    const struct action *action = &host->seq.action;
    struct error *err = &host->result.error;
    bool writes = action->type == ACTION_SLOT_WRITE || action->type == ACTION_SLOT_DELETE;
    if (action->type == ACTION_IDENTIFY) {
        /* It is no call on the store. */
    } else if (site.now >= site.outage_from && site.now < site.outage_until) {
        error_set(err, ERR_UNAVAILABLE, "there is no leader");
    } else if (writes && site.late.at == NEVER && fault(2)) {
        site.late = (struct slow_write){site.now + between(1, SECONDS(3)), host->self, *action};
        error_set(err, ERR_TIMEOUT, "the write is late");
        seen.late_writes++;
    } else if (fault(1)) {
        error_set(err, KINDS[between(0, COUNT_OF(KINDS) - 1)], "the call has failed");
    } else {
        take_effect(host, err);
        if (fault(writes ? 4 : 1)) {
            error_set(err, ERR_NETWORK, "the reply was lost");
            seen.lost_replies++;
        }
    }
    host->leg = LEG_REPLY;
    host->wake = site.now + between(1, 4);
}

/* A bowout that is killed in the queue may stay away, and leave its entry behind. */
static void reply(struct host *host)
{
    bool is_paused =
        host->seq.action.type == ACTION_SLOT_READ && !slot_owned_by(&host->slot, SELF_ID);
    if (fault(1) && world_chance(site.dice, 300)) {
        bool stays_away = host->stage == HOST_ASKS && is_paused && !host->self.takers.run_ids[0][0];
        say(host, LOG_LEVEL_ERROR, "FAULT: bowout is killed");
        seen.crashes++;
        host->had_turn |= stays_away;
        enter(host, stays_away ? HOST_OVER : host->stage, between(1, SECONDS(5)));
        return;
    }
    host->result.now = site.now;
    sequence_step(&host->seq, &host->result);
    if (host->seq.action.type == ACTION_FINISH)
        end_run(host);
    else
        await_action(host);
}

static void step(struct host *host)
{
    if (host->leg == LEG_NONE && host->stage == HOST_DOWN) {
        host->boots += host->reboots;
        host->stage = HOST_RESUMES;
    }
    if (host->leg == LEG_NONE)
        start_run(host);
    else
        (host->leg == LEG_BEGIN ? begin_call : host->leg == LEG_ARRIVE ? arrive : reply)(host);
}

static void set_freeze(int64_t *at, const char *id)
{
    *at = NEVER;
    text_copy(site.places.freeze.id, sizeof site.places.freeze.id, id);
    ring_watches();
}

/* Half way through, an operator writes off the hosts that have not returned. */
static void unlock_the_lost(void)
{
    for (struct host *it = site.hosts; it < site.hosts + site.count; it++) {
        const struct place *place = group_find_place(&site.places, &it->self);
        if (it->stage != HOST_LOST || it->is_unlocked)
            continue;
        if (!place) {
            breaks("no lease", "%s never returned, and has lost its place", it->self.name);
            continue;
        }
        it->is_unlocked = true;
        group_remove_place(&site.places, place);
        ring_watches();
    }
}

static void play_out(void)
{
    int64_t unlock_at = FAULTS_END_MS;
    while (!site.broken) {
        struct host *next = site.hosts;
        for (struct host *it = site.hosts; it < site.hosts + site.count; it++)
            next = it->wake < next->wake ? it : next;
        site.now = duration_min(duration_min(duration_min(next->wake, site.late.at),
                                             duration_min(site.freeze_at, site.thaw_at)),
                                unlock_at);
        if (site.now > SCHEDULE_END_MS)
            break;
        if (site.now == site.late.at) {
            site.late.at = NEVER;
            write_places(&site.late.self, &site.late.action);
        } else if (site.now == site.freeze_at) {
            set_freeze(&site.freeze_at, "freeze");
        } else if (site.now == site.thaw_at) {
            set_freeze(&site.thaw_at, "");
        } else if (site.now == unlock_at) {
            unlock_the_lost();
            unlock_at += FAULTS_END_MS;
        } else {
            step(next);
        }
    }
    for (const struct host *it = site.hosts; it < site.hosts + site.count; it++)
        if (!it->had_turn || it->stage < HOST_OVER)
            breaks("each has its turn", "%s has not ended it", it->self.name);
}

static void build(uint64_t seed, size_t count, size_t concurrency, FILE *trace)
{
    static struct world dice;
    static struct host hosts[GROUP_WAITING_MAX];
    memset(&site, 0, sizeof site);
    dice.random = seed;
    site.dice = &dice;
    site.trace = trace;
    site.hosts = hosts;
    site.count = count;
    site.late.at = site.freeze_at = site.thaw_at = NEVER;
    for (size_t i = 0; i < count; i++) {
        struct host *host = memset(&hosts[i], 0, sizeof hosts[i]);
        host->self.concurrency = concurrency;
        text_format(host->self.id, sizeof host->self.id, "%08zx", i);
        text_format(host->self.name, sizeof host->self.name, "h%zu", i);
        text_format(host->self.address, sizeof host->self.address, "a%zu", i);
    }
}

/* A few hosts, some of them clones, with other ideas of the concurrency, and every fault. */
static bool play_mixed(uint64_t seed, FILE *trace)
{
    build(seed, 2 + seed % 11, 1 + seed % 4, trace);
    site.fault_rate = seed % 5 ? (unsigned)between(1, 30) : 0;
    site.down_least_ms = 100;
    site.down_most_ms = between(200, SECONDS(20));
    for (struct host *it = site.hosts; it < site.hosts + site.count; it++) {
        it->reboots = world_chance(site.dice, 500);
        it->wake = world_chance(site.dice, 700) ? 0 : between(0, SECONDS(30));
        it->is_doomed = fault(5);
        if (fault(10))
            it->self.concurrency = (size_t)between(1, 4);
        if (it > site.hosts && fault(5))
            memcpy(it->self.id, it[-1].self.id, sizeof it->self.id);
    }
    if (fault(15)) {
        site.outage_from = between(0, SECONDS(20));
        site.outage_until = site.outage_from + between(1, SECONDS(30));
    }
    if (fault(15)) {
        site.freeze_at = between(0, SECONDS(10));
        site.thaw_at = site.freeze_at + between(1, SECONDS(90));
    }
    play_out();
    return !site.broken;
}

/* All ask at the same instant, and nothing fails. */
static bool play_roll(size_t count, size_t concurrency, bool reports)
{
    build(count, count, concurrency, NULL);
    site.down_least_ms = 300;
    site.down_most_ms = 600;
    for (struct host *it = site.hosts; it < site.hosts + site.count; it++)
        it->reboots = (it - site.hosts) % 2;
    play_out();
    uint64_t each = site.calls / count;
    if (each > CALLS_A_TURN_MOST)
        breaks("cost", "a turn among %zu hosts took %" PRIu64 " calls", count, each);
    if (concurrency == 1 && site.slowest_hand_on_ms > HAND_ON_MOST_MS)
        breaks("hand-on", "a place stayed free for %" PRId64 " ms", site.slowest_hand_on_ms);
    if (reports)
        printf("%s%zu hosts, %zu at a time: %" PRIu64
               " calls a turn, and a place free for at most %" PRId64 " ms %s\n",
               site.broken ? "FAIL " : "", count, concurrency, each, site.slowest_hand_on_ms,
               site.detail);
    return !site.broken;
}

static bool is_missed(const char *rule, const char *invariant)
{
    rule_switched_off = rule;
    bool is_found = !play_roll(100, 1, false) && text_equal(site.broken, invariant);
    for (uint64_t seed = 1; !is_found && seed <= USUAL_COUNT; seed++)
        is_found = !play_mixed(seed, NULL) && text_equal(site.broken, invariant);
    rule_switched_off = NULL;
    printf("%swithout %s, %s breaks %s %s\n", is_found ? "" : "FAIL ", rule,
           is_found ? "a schedule" : "no schedule", invariant, site.detail);
    return is_found;
}

static bool play_many(uint64_t count)
{
    uint64_t failures = 0;
    for (uint64_t seed = 1; seed <= count; seed++) {
        if (play_mixed(seed, NULL))
            continue;
        printf("FAIL seed %" PRIu64 ": %s: %s\n", seed, site.broken, site.detail);
        failures++;
    }
    printf("%" PRIu64 " schedules, %" PRIu64 " failed: %" PRIu64 " turns, %" PRIu64
           " hosts that never returned, %" PRIu64 " lost replies, %" PRIu64 " late writes, %" PRIu64
           " crashes, %" PRIu64 " meetings with a clone\n",
           count, failures, seen.turns, seen.lost_hosts, seen.lost_replies, seen.late_writes,
           seen.crashes, seen.twins_met);
    return failures == 0 && seen.lost_hosts && seen.lost_replies && seen.late_writes &&
           seen.crashes && seen.twins_met;
}

int main(int argc, char **argv)
{
    uint64_t number = USUAL_COUNT;
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    if (argc == 3 && text_equal(argv[1], "trace") && text_to_u64(argv[2], 10, &number))
        return play_mixed(number, stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (argc > 1) {
        fprintf(stderr, "usage: simulate_groups [trace SEED]\n");
        return EXIT_USAGE;
    }
    if (text_to_u64(getenv("BOWOUT_TEST_SCHEDULES"), 10, &number))
        return play_many(number) ? EXIT_SUCCESS : EXIT_FAILURE;
    bool passed = play_many(USUAL_COUNT);
    passed &= play_roll(20, 1, true);
    passed &= play_roll(200, 1, true);
    passed &= play_roll(500, 1, true);
    passed &= play_roll(GROUP_WAITING_MAX, 1, true);
    passed &= play_roll(500, GROUP_CONCURRENCY_MAX, true);
    passed &= is_missed("LOWEST_CONCURRENCY_HOLDS", "at most N down");
    passed &= is_missed("CLONES_NEVER_SHARE", "at most N down");
    passed &= is_missed("DEAD_WAITERS_ARE_PASSED", "each has its turn");
    passed &= is_missed("QUEUE_KEEPS_ORDER", "order");
    passed &= is_missed("ONLY_THE_FRONT_WATCHES", "cost");
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
