/* The rules that safety rests on, by name. In bowout RULE() is the constant true. The simulator's
 * own build of the core can switch each off, to show that the simulator notices. */
#ifndef BOWOUT_CORE_RULES_H
#define BOWOUT_CORE_RULES_H

#include <stdbool.h>

enum rule {
    RULE_NONE,
    RULE_STOP_REENTERS,
    RULE_STOP_SETS_MARK,
    RULE_STOP_KEEPS_DRAIN,
    RULE_MARK_HOLDS_SLOT,
    RULE_ONE_DRAIN_AT_A_TIME, /* kept by the agent's lock */
    RULE_DRAIN_WAITS_FOR_DRAIN,
    RULE_REPEAT_IS_TAKER,
    RULE_UNDO_ONLY_IF_TAKEN,
    RULE_UNDO_ONLY_IF_UNENTERED,
    RULE_RESUME_HAS_NO_DEADLINE,
    RULE_DRAIN_OUTLASTS_RESTART,
    RULE_RESUME_SPARES_NEW_DRAIN,
    RULE_RESUME_OUTWAITS_LEAVE,
    RULE_IDLE_STOP_LAPSES,
    RULE_DRAIN_NEVER_LAPSES,
    RULE_HOLDER_IS_CAUGHT_UP,
    RULE_WATCH_FOR_ALLOWANCE,
    RULE_WATCH_PAST_WAIT,
    RULE_REPLACED_HOLDER_LAPSES,
    RULE_ABSENCE_PROVES_NOTHING,
    RULE_EVICT_SPARES_HOLDER,
    RULE_EVICT_FREES_SLOT,
    RULE_LEADER_GOES_LAST,
    RULE_HOLD_FOR_TURN,
    RULE_HOLD_FOR_PROOF,
    RULE_HOLD_RUNS_FROM_LAST_TURN,
    RULE_HOLD_AWAITS_DROPPED_VOTER,
    RULE_TRIAL_BEFORE_SLOT,
    RULE_HELD_LEADER_STEPS_DOWN,
    RULE_EXPIRED_BORROWS,
    RULE_LOAN_IS_RETURNED,
    RULE_RESUME_ENDS_LOAN,
    RULE_GATE_KEEPS_ORDER, /* kept by the agent's roster */
    RULE_GATE_NEVER_LAPSES,
    RULE_FULL_STORE_ROTA,
    RULE_RENEW_BEFORE_SIGNAL,
    RULE_BARRIER,
    RULE_PROOF_AFTER_SLOT, /* kept by the order of the states */
    RULE_COUNT,
};

#ifdef BOWOUT_SWITCHABLE_RULES
extern enum rule rule_switched_off;
#define RULE(name) (rule_switched_off != RULE_##name)
#else
#define RULE(name) true
#endif

#endif
