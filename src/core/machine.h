/* A run is a stack of small state machines. A state stands for one action, for a run of another
 * machine, or for a decision alone. Its handler takes the result and returns the next state.
 *
 * No handler decides what follows a failure. It says that its step is blocked, and so does any
 * action that fails. core/policy.h decides, and sequence.c carries that out. */
#ifndef BOWOUT_CORE_MACHINE_H
#define BOWOUT_CORE_MACHINE_H

#include "core/judge.h"
#include "core/rules.h"
#include "core/state.h"
#include "util/duration.h"

/* Every machine begins in state 0, and can be left in these three ways. */
enum {
    START,
    DONE = 29, /* back to the machine that ran it */
    FINISHED,  /* the run is over, and has its outcome */
    BLOCKED,   /* see seq->block; any state may be */
};

#define TO(state) (1U << (state))

enum trait {
    /* Its handler is called after a failure too. seq->block is then set, in case it says BLOCKED.
     */
    TOLERANT = 1 << 0,
    /* Nothing has yet been done that would make the server exit. */
    EARLY = 1 << 1,
    /* It is no step of the stop, so it is neither waited for nor skipped. */
    ASIDE = 1 << 2,
};

typedef int state_handler(struct sequence *seq);

/* How a run goes on without a step. */
struct skip {
    unsigned steps;      /* that are then reported as skipped */
    const char *warning; /* unless NULL, it is logged with the cause */
    int next;
    state_handler *handle; /* unless NULL, it gives the next state */
};

struct state {
    const char *name;
    enum action_type action;
    const struct machine *machine;
    /* Unless NULL, completes the action, which has its usual deadline. In a state that runs
     * MACHINE_PROVE, that action is the probe. */
    void (*prepare)(struct sequence *seq);
    /* For MACHINE_UPDATE. It is given the slot as last seen, and returns one of turn.h's changes,
     * or a way to leave that machine. */
    state_handler *edit;
    state_handler *handle; /* NULL for a state that always goes on to the first of `next` */
    unsigned next;         /* the states that `handle` and `skip` may return */
    unsigned traits;

    /* For when it is blocked. */
    enum cause cause;        /* that a failed action counts as */
    int retry;               /* where it is tried again; START for this very state */
    const struct skip *skip; /* NULL if no run can go on without it */
};

struct machine {
    const char *name;
    const struct state *states;
    size_t count;
    bool shared; /* if it is blocked, it is the state that ran it that counts as blocked */
    /* For the outermost one, unless NULL: takes over once the run is to wait, or has been refused.
     */
    int (*unwind)(struct sequence *seq, bool waits);
    unsigned unwinds_to;
};

#define STATES(table) .states = (table), .count = COUNT_OF(table)

/* Those that a run begins with. */
extern const struct machine MACHINE_WAIT, MACHINE_RESUME, MACHINE_EVICT, MACHINE_ADMIN;
/* The parts of MACHINE_WAIT. */
extern const struct machine MACHINE_SURVEY, MACHINE_QUEUE, MACHINE_PREPARE, MACHINE_TRANSFER,
    MACHINE_STOP, MACHINE_LEAVE, MACHINE_UNDO;
/* The shared ones. */
extern const struct machine MACHINE_PROVE, MACHINE_UPDATE;

/* The state of the innermost machine or, for 1, that of the machine which ran it. */
const struct state *machine_state(const struct sequence *seq, size_t outward);
/* Has any state that the run is in this trait? */
bool machine_has_trait(const struct sequence *seq, enum trait trait);

/* Each of these returns BLOCKED. */
int machine_fail(struct sequence *seq, enum cause cause, const struct error *error);
int machine_refuse_by(struct sequence *seq, enum cause cause, struct verdict verdict);
#define machine_refuse(seq, cause, ...) machine_refuse_by(seq, cause, verdict_no(__VA_ARGS__))
#define machine_fail_with(seq, cause, kind, ...)                                                   \
    (error_set(&(seq)->block.error, kind, __VA_ARGS__),                                            \
     machine_fail(seq, cause, &(seq)->block.error))
#define machine_fail_usage(seq, ...) machine_fail_with(seq, CAUSE_FINAL, ERR_USAGE, __VA_ARGS__)
/* After one of those: says what was being done, for the message of a refusal. */
#define machine_doing(seq, ...)                                                                    \
    (text_format((seq)->block.doing, sizeof(seq)->block.doing, __VA_ARGS__), BLOCKED)
/* For a transfer that has failed: a denial speaks for itself, and all else has one code. */
int machine_fail_transfer(struct sequence *seq, enum cause cause, const struct error *error,
                          const char *from);

/* Returns FINISHED. */
int machine_finish(struct sequence *seq, const char *code, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Notes the steps as skipped and no longer due, and warns. */
#define machine_skip(seq, steps, ...)                                                              \
    ((seq)->outcome.skipped |= (steps), (seq)->attempt.due &= ~(unsigned)(steps),                  \
     machine_say(seq, LOG_LEVEL_WARNING, __VA_ARGS__))
bool machine_is_due(const struct sequence *seq, unsigned steps);

void machine_say(const struct sequence *seq, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Sets the live line for the action that is being prepared. */
void machine_waiting(struct sequence *seq, const char *format, ...) PRINTF_LIKE(2, 3);
#define machine_emit(seq, type) ((seq)->events |= 1U << (type))

bool machine_failed(const struct sequence *seq);
/* Takes note of the result of ACTION_IDENTIFY, also if that has failed. */
void machine_take_identity(struct sequence *seq);
void machine_take_leader(struct sequence *seq, const char *id);

/* "the slot", or what stands for it in a group. */
const char *machine_turn_word(const struct sequence *seq);

/* The local member. */
const char *machine_name(const struct sequence *seq);
const struct member *machine_self(const struct sequence *seq); /* NULL if it is not listed */
bool machine_leads(const struct sequence *seq);
bool machine_is_silent(const struct sequence *seq);

#endif
