/* tests/sim/simulate                  10,000 schedules, then each rule switched off in turn
 * tests/sim/simulate COUNT [FIRST]    that many schedules
 * tests/sim/simulate trace SEED [RULE]   one schedule, step by step
 *
 * With no argument, $BOWOUT_TEST_SCHEDULES stands for COUNT. */
#include "sim.h"

#include <inttypes.h>
#include <stdlib.h>

#define USUAL_COUNT 10000
#define ROLL_EVERY 49 /* odd, so that rolls meet every size and kind of cluster */
#define FLEET_EVERY 23
#define REPAIR_EVERY 47
#define UPGRADE_EVERY 53
#define SEARCH_MAX 200000

/* Each rule, and the invariant that must fail without it. */
static const struct {
    const char *name;
    const char *invariant;
} RULES[] = {
    {"STOP_REENTERS", "re-entry"},
    {"STOP_SETS_MARK", "one at a time"},
    {"STOP_KEEPS_DRAIN", "one at a time"},
    {"MARK_HOLDS_SLOT", "one at a time"},
    {"ONE_DRAIN_AT_A_TIME", "one at a time"},
    {"DRAIN_WAITS_FOR_DRAIN", "one at a time"},
    {"REPEAT_IS_TAKER", "re-entry"},
    {"UNDO_ONLY_IF_TAKEN", "one at a time"},
    {"UNDO_ONLY_IF_UNENTERED", "one at a time"},
    {"RESUME_HAS_NO_DEADLINE", "slot freed"},
    {"DRAIN_OUTLASTS_RESTART", "one at a time"},
    {"RESUME_SPARES_NEW_DRAIN", "one at a time"},
    {"RESUME_OUTWAITS_LEAVE", "one at a time"},
    {"IDLE_STOP_LAPSES", "slot freed"},
    {"DRAIN_NEVER_LAPSES", "one at a time"},
    {"OWNER_IS_CAUGHT_UP", "one at a time"},
    {"WATCH_FOR_ALLOWANCE", "one at a time"},
    {"WATCH_PAST_WAIT", "slot freed"},
    {"REPLACED_OWNER_LAPSES", "slot freed"},
    {"ABSENCE_PROVES_NOTHING", "one at a time"},
    {"EVICT_SPARES_OWNER", "membership"},
    {"EVICT_FREES_SLOT", "slot freed"},
    {"LEADER_GOES_LAST", "one change of leader"},
    {"ERROR_WAITS", "doubt waits"},
    {"WAIT_FOR_PROOF", "doubt waits"},
    {"WAIT_RUNS_FROM_LAST_TURN", "doubt waits"},
    {"SHRUNK_CLUSTER_WAITS", "doubt waits"},
    {"BLIP_IS_NO_CURE", "doubt waits"},
    {"OTHER_PORT_IS_LIFE", "doubt waits"},
    {"LOST_QUORUM_IS_CURED", "cure"},
    {"SILENCE_IS_CURED", "cure"},
    {"BORROWS_FROM_ABSENT", "one at a time"},
    {"EVEN_COUNT_IS_PASSING", "replacement"},
    {"RESUME_FREES_REPLACED", "replacement"},
    {"PRECHECK_BEFORE_SLOT", "mend"},
    {"HELD_LEADER_STEPS_DOWN", "hand-over"},
    {"EXPIRED_BORROWS", "one at a time"},
    {"LOAN_IS_RETURNED", "loan"},
    {"RESUME_ENDS_LOAN", "slot freed"},
    {"ALL_SLOTS_OR_NONE", "deadlock"},
    {"GATE_NEVER_LAPSES", "one at a time"},
    {"FULL_STORE_SLICES", "one at a time"},
    {"RENEW_BEFORE_SIGNAL", "one at a time"},
    {"BARRIER", "quorum"},
    {"PROOF_AFTER_SLOT", "quorum"},
    {"CLOSED_PORT_IS_NOT_DOWN", "failing closed"},
    {"BUSY_IS_NOT_DOWN", "membership"},
    {"PROOF_UNDER_SUCCESSOR", "quorum"},
    {"WAIT_FOR_SUCCESSOR", "hold"},
    {"FREEZE_BARS_TAKEOVER", "freeze"},
    {"FREEZE_OUTLASTS_TURN", "freeze"},
    {"PROOF_AFTER_SITE_STEP", "quorum"},
    {"WAIT_FOR_SITE_STEP", "site step"},
    {"PINNED_NEVER_LAPSES", "one at a time"},
    {"CHANGED_MEMBER_SETTLES", "settling"},
    {"SETTLES_AS_ONE_PROCESS", "settling"},
    {"FAILURE_RESTARTS_SETTLING", "settling"},
    {"SETTLING_PINS_SLOT", "settling"},
    {"OWNER_HAS_TIME_TO_PIN", "settling"},
    {"BACK_MEANS_SERVING", "settling"},
    {"UNSERVING_PINS_SLOT", "settling"},
    {"RESTARTED_SUCCEEDS", "two changes of leader"},
};

static struct world world;

static bool play(uint64_t seed, FILE *trace, struct tally *tally)
{
    if (seed % FLEET_EVERY == 0)
        schedule_fleet(&world, seed, trace, tally);
    else if (seed % REPAIR_EVERY == 0)
        schedule_repair(&world, seed, trace, tally);
    else if (seed % UPGRADE_EVERY == 0)
        schedule_upgrade(&world, seed, trace, tally);
    else if (seed % ROLL_EVERY == 0)
        schedule_roll(&world, seed, trace, tally);
    else
        schedule_mixed(&world, seed, trace, tally);
    return !world.broken;
}

static bool play_many(uint64_t first, uint64_t count, struct tally *tally)
{
    uint64_t failures = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        if (play(seed, NULL, tally))
            continue;
        if (failures++ == 0)
            play(seed, stdout, &(struct tally){0});
        printf("FAIL seed %" PRIu64 ": %s: %s\n", seed, world.broken, world.detail);
    }
    printf("%" PRIu64 " schedules, %" PRIu64 " failed: %" PRIu64 " runs of %" PRIu64
           " steps, %" PRIu64 " members taken down, %" PRIu64 " evicted, %" PRIu64
           " refusals, %" PRIu64 " call-offs, %" PRIu64 " agent crashes, %" PRIu64
           " other faults\n",
           count, failures, tally->runs, tally->steps, tally->takedowns, tally->evictions,
           tally->refusals, tally->call_offs, tally->crashes, tally->faults);
    return failures == 0;
}

static bool has_crashed_everywhere(const struct tally *tally, FILE *report)
{
    bool covered = true;
    for (size_t i = 0; run_place(i); i++) {
        /* No client agent leaves here, and group.c has its own crashes. */
        if (tally->crashed_in[i] || run_place(i)->action == ACTION_WATCH_CLIENT ||
            run_is_of_group(run_place(i)->action))
            continue;
        covered = false;
        if (report)
            fprintf(report, "FAIL no agent crashed in the state %s\n", run_place(i)->name);
    }
    return covered;
}

/* Plays on until an agent has crashed in each state, and each action has met each error. */
static bool covers_everything(struct tally *tally)
{
    bool passed = true;
    for (uint64_t seed = USUAL_COUNT + 1;
         !(has_crashed_everywhere(tally, NULL) && errors_are_covered(tally, NULL)) &&
         seed < SEARCH_MAX;
         seed++)
        passed &= play(seed, NULL, tally) || play(seed, stdout, tally);
    passed &= has_crashed_everywhere(tally, stdout);
    return errors_are_covered(tally, stdout) && passed;
}

static bool is_missed(size_t rule)
{
    struct tally tally = {0};
    rule_switched_off = RULES[rule].name;
    for (uint64_t seed = 1; seed <= SEARCH_MAX; seed++) {
        if (!play(seed, NULL, &tally) && text_equal(world.broken, RULES[rule].invariant)) {
            printf("without %s, seed %" PRIu64 " breaks %s: %s\n", RULES[rule].name, seed,
                   world.broken, world.detail);
            rule_switched_off = NULL;
            return play(seed, NULL, &tally);
        }
    }
    printf("FAIL without %s, no schedule breaks %s\n", RULES[rule].name, RULES[rule].invariant);
    return false;
}

static bool run_all(void)
{
    struct tally tally = {0};
    bool passed = play_many(1, USUAL_COUNT, &tally);
    passed &= covers_everything(&tally);
    for (size_t rule = 0; rule < COUNT_OF(RULES); rule++)
        passed &= is_missed(rule);
    return passed;
}

static bool switch_off(const char *name)
{
    for (size_t rule = 0; rule < COUNT_OF(RULES); rule++)
        if (text_equal(name, RULES[rule].name))
            rule_switched_off = RULES[rule].name;
    return rule_switched_off != NULL;
}

int main(int argc, char **argv)
{
    struct tally tally = {0};
    uint64_t count;
    uint64_t seed = 1;
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    if (argc == 1 && text_to_u64(getenv("BOWOUT_TEST_SCHEDULES"), 10, &count))
        return play_many(seed, count, &tally) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (argc == 1)
        return run_all() ? EXIT_SUCCESS : EXIT_FAILURE;
    if (argc <= 3 && text_to_u64(argv[1], 10, &count) &&
        (argc == 2 || text_to_u64(argv[2], 10, &seed)))
        return play_many(seed, count, &tally) ? EXIT_SUCCESS : EXIT_FAILURE;
    if ((argc == 3 || (argc == 4 && switch_off(argv[3]))) && text_equal(argv[1], "trace") &&
        text_to_u64(argv[2], 10, &seed))
        return play(seed, stdout, &tally) ? EXIT_SUCCESS : EXIT_FAILURE;
    fprintf(stderr, "usage: simulate [COUNT [FIRST-SEED]]\n       simulate trace SEED [RULE]\n");
    return EXIT_USAGE;
}
