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
#define SEARCH_MAX 200000

/* Each rule, and the invariant that must fail without it. */
static const struct {
    const char *name;
    const char *invariant;
} RULES[RULE_COUNT] = {
    [RULE_STOP_REENTERS] = {"stop-reenters", "re-entry"},
    [RULE_STOP_SETS_MARK] = {"stop-sets-mark", "one at a time"},
    [RULE_STOP_KEEPS_DRAIN] = {"stop-keeps-drain", "one at a time"},
    [RULE_MARK_HOLDS_SLOT] = {"mark-holds-slot", "one at a time"},
    [RULE_ONE_DRAIN_AT_A_TIME] = {"one-drain-at-a-time", "one at a time"},
    [RULE_DRAIN_WAITS_FOR_DRAIN] = {"drain-waits-for-drain", "one at a time"},
    [RULE_REPEAT_IS_TAKER] = {"repeat-is-taker", "re-entry"},
    [RULE_UNDO_ONLY_IF_TAKEN] = {"undo-only-if-taken", "one at a time"},
    [RULE_UNDO_ONLY_IF_UNENTERED] = {"undo-only-if-unentered", "one at a time"},
    [RULE_RESUME_HAS_NO_DEADLINE] = {"resume-has-no-deadline", "slot freed"},
    [RULE_DRAIN_OUTLASTS_RESTART] = {"drain-outlasts-restart", "one at a time"},
    [RULE_RESUME_SPARES_NEW_DRAIN] = {"resume-spares-new-drain", "one at a time"},
    [RULE_RESUME_OUTWAITS_LEAVE] = {"resume-outwaits-leave", "one at a time"},
    [RULE_IDLE_STOP_LAPSES] = {"idle-stop-lapses", "slot freed"},
    [RULE_DRAIN_NEVER_LAPSES] = {"drain-never-lapses", "one at a time"},
    [RULE_OWNER_IS_CAUGHT_UP] = {"holder-is-caught-up", "one at a time"},
    [RULE_WATCH_FOR_ALLOWANCE] = {"watch-for-allowance", "one at a time"},
    [RULE_WATCH_PAST_WAIT] = {"watch-past-wait", "slot freed"},
    [RULE_REPLACED_OWNER_LAPSES] = {"replaced-holder-lapses", "slot freed"},
    [RULE_ABSENCE_PROVES_NOTHING] = {"absence-proves-nothing", "one at a time"},
    [RULE_EVICT_SPARES_OWNER] = {"evict-spares-holder", "membership"},
    [RULE_EVICT_FREES_SLOT] = {"evict-frees-slot", "slot freed"},
    [RULE_LEADER_GOES_LAST] = {"leader-goes-last", "one change of leader"},
    [RULE_HOLD_FOR_TURN] = {"hold-for-turn", "hold"},
    [RULE_HOLD_FOR_PROOF] = {"hold-for-proof", "hold"},
    [RULE_HOLD_RUNS_FROM_LAST_TURN] = {"hold-runs-from-last-turn", "hold"},
    [RULE_HOLD_AWAITS_DROPPED_VOTER] = {"hold-awaits-dropped-voter", "hold"},
    [RULE_TRIAL_BEFORE_SLOT] = {"trial-before-slot", "mend"},
    [RULE_HELD_LEADER_STEPS_DOWN] = {"held-leader-steps-down", "hand-over"},
    [RULE_EXPIRED_BORROWS] = {"expired-borrows", "one at a time"},
    [RULE_LOAN_IS_RETURNED] = {"loan-is-returned", "loan"},
    [RULE_RESUME_ENDS_LOAN] = {"resume-ends-loan", "slot freed"},
    [RULE_GATE_KEEPS_ORDER] = {"gate-keeps-order", "roll"},
    [RULE_GATE_NEVER_LAPSES] = {"gate-never-lapses", "one at a time"},
    [RULE_FULL_STORE_ROTA] = {"full-store-rota", "one at a time"},
    [RULE_RENEW_BEFORE_SIGNAL] = {"renew-before-signal", "one at a time"},
    [RULE_BARRIER] = {"barrier", "quorum"},
    [RULE_PROOF_AFTER_SLOT] = {"proof-after-slot", "quorum"},
    [RULE_CLOSED_PORT_IS_NOT_DOWN] = {"closed-port-is-not-down", "failing open"},
    [RULE_BUSY_IS_NOT_DOWN] = {"busy-is-not-down", "membership"},
    [RULE_PROOF_UNDER_SUCCESSOR] = {"proof-under-successor", "quorum"},
    [RULE_HOLD_FOR_SUCCESSOR] = {"hold-for-successor", "hold"},
    [RULE_FREEZE_BARS_TAKEOVER] = {"freeze-bars-takeover", "freeze"},
    [RULE_FREEZE_OUTLASTS_TURN] = {"freeze-outlasts-turn", "freeze"},
    [RULE_PROOF_AFTER_SITE_STEP] = {"proof-after-site-step", "quorum"},
    [RULE_HOLD_FOR_SITE_STEP] = {"hold-for-site-step", "site step"},
    [RULE_AFTER_START_PINS_SLOT] = {"after-start-pins-slot", "one at a time"},
    [RULE_RESTARTED_SUCCEEDS] = {"veteran-succeeds", "two changes of leader"},
};

_Static_assert(STATE_FINISHED < 64, "a tally has one bit for each state");

static struct world world;

static bool play(uint64_t seed, FILE *trace, struct tally *tally)
{
    if (seed % FLEET_EVERY == 0)
        schedule_fleet(&world, seed, trace, tally);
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
           " refusals, %" PRIu64 " agent crashes, %" PRIu64 " other faults\n",
           count, failures, tally->runs, tally->steps, tally->takedowns, tally->evictions,
           tally->refusals, tally->crashes, tally->faults);
    return failures == 0;
}

/* Plays on until an agent has crashed in each state, however rare. */
static bool covers_every_state(struct tally *tally)
{
    static struct sequence seq;
    const uint64_t all = (UINT64_C(1) << STATE_FINISHED) - 1;
    tally->states_crashed |= UINT64_C(1) << STATE_WATCH_CLIENT; /* no client agent is simulated */
    bool covered = true;
    for (uint64_t seed = USUAL_COUNT + 1; tally->states_crashed != all && seed < SEARCH_MAX; seed++)
        covered &= play(seed, NULL, tally) || play(seed, stdout, tally);
    for (seq.state = 0; seq.state < STATE_FINISHED; seq.state++) {
        if (!(tally->states_crashed & UINT64_C(1) << seq.state)) {
            printf("FAIL no agent crashed in the state %s\n", sequence_state_name(&seq));
            covered = false;
        }
    }
    return covered;
}

static bool is_missed(enum rule rule)
{
    struct tally tally = {0};
    rule_switched_off = rule;
    for (uint64_t seed = 1; seed <= SEARCH_MAX; seed++) {
        if (!play(seed, NULL, &tally) && text_equal(world.broken, RULES[rule].invariant)) {
            printf("without %s, seed %" PRIu64 " breaks %s: %s\n", RULES[rule].name, seed,
                   world.broken, world.detail);
            rule_switched_off = RULE_NONE;
            return play(seed, NULL, &tally);
        }
    }
    printf("FAIL without %s, no schedule breaks %s\n", RULES[rule].name, RULES[rule].invariant);
    return false;
}

static bool run_all(void)
{
    static const uint64_t RARE[] = {
        522071, /* the server crashes while --after-start runs */
        744595, /* a stop event holds after a leave whose reply was lost */
    };
    struct tally tally = {0};
    bool passed = play_many(1, USUAL_COUNT, &tally);
    for (size_t i = 0; i < COUNT_OF(RARE); i++)
        passed &= play(RARE[i], NULL, &tally) || play(RARE[i], stdout, &tally);
    passed &= covers_every_state(&tally);
    for (int rule = RULE_NONE + 1; rule < RULE_COUNT; rule++)
        passed &= is_missed((enum rule)rule);
    return passed;
}

static bool switch_off(const char *name)
{
    for (int rule = RULE_NONE + 1; rule < RULE_COUNT; rule++)
        if (text_equal(name, RULES[rule].name))
            rule_switched_off = (enum rule)rule;
    return rule_switched_off != RULE_NONE;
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
