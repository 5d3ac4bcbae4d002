/* A cluster, its hosts, its operators and their bowout runs, on a virtual clock. Only src/core is
 * real. All chance comes from one generator, so a seed repeats a schedule exactly. */
#ifndef BOWOUT_TESTS_SIM_H
#define BOWOUT_TESTS_SIM_H

#include <stdio.h>

#ifndef BOWOUT_SWITCHABLE_RULES
#define BOWOUT_SWITCHABLE_RULES
#endif
#include "core/machine.h"
#include "core/sequence.h"
#include "core/turn.h"

#define NODES_MAX 5
#define JOBS_MAX 40
#define FAULTS_MAX 6
#define LATE_WRITES_MAX 4
#define PLACES_MAX 80
#define SHARED_STATES_MAX 4
#define ERRORS_MAX 3
#define ERROR_REACHES 4 /* for a moment or for good, on one member or on all */

/* A kind of server. Its times are a fraction of the real ones, in about the same order. */
struct flavour {
    struct capabilities capabilities;
    bool autopilot; /* health comes second-hand and late, and membership changes by itself */
    bool transfers;
    bool seals; /* a server starts sealed, and serves no copy of a key without a leader */
};

enum flavour_name {
    FLAVOUR_ETCD,
    FLAVOUR_OLD_CONSUL,
    FLAVOUR_CONSUL,
    FLAVOUR_NOMAD,
    FLAVOUR_VAULT,
    FLAVOUR_COUNT,
};
extern const struct flavour FLAVOURS[FLAVOUR_COUNT];

extern const char *rule_switched_off; /* NULL if none is */

enum node_timer {
    TIMER_START,
    TIMER_LISTEN,
    TIMER_CATCH_UP,
    TIMER_LEAVE,
    TIMER_CLOSE,
    TIMER_EXIT,
    TIMER_UNBUSY,
    TIMER_THAW,
    TIMER_RECONNECT,
    TIMER_MEND_LINKS,
    TIMER_OPEN_PORT,
    TIMER_AUTOPILOT,
    TIMER_REPLACE,
    TIMER_COUNT,
};

/* A host and its server. Fields that end in _tick are values of world.tick. */
struct node {
    char name[8];
    char id[16];
    unsigned generation;
    unsigned boot;
    long pid; /* 0 while no server runs */
    bool host_down;
    bool listening;
    bool signalled;
    bool frozen;
    bool cut_off;
    bool port_closed;                /* its client port refuses every host, and raft goes on */
    bool busy;                       /* its clients get no answer, and raft goes on */
    uint64_t cannot_call[NODES_MAX]; /* the tick since which it cannot call that host; or 0 */
    bool lagging;
    bool unserving;     /* it follows the log, and yet is of no use */
    unsigned installed; /* counts the changes to its program and configuration */
    unsigned running;   /* which of those its process has */
    unsigned accepted;  /* and which it had at its last resume */
    bool member;
    bool voter;
    bool has_left; /* this process will not join again */
    bool retired;  /* decommissioned or destroyed: nobody starts it again */
    bool maintenance;
    int64_t starts_at; /* no server starts before then */
    uint64_t index;
    uint64_t term;             /* of that entry */
    struct slot copy;          /* of the slot, as of `index` */
    struct node *known_leader; /* when it last had one */
    int64_t contact_at;        /* and when that was */
    int64_t reachable_at;
    bool in_contact;
    bool reachable;
    int64_t timers[TIMER_COUNT];

    /* What the invariants remember. */
    bool available;
    uint64_t lost_tick;   /* when it last ceased to be a serving voter */
    uint64_t apart_tick;  /* when a cut link last kept it from the leader */
    uint64_t absent_tick; /* when it was last no member */
    uint64_t removed_tick;
    uint64_t started_tick;
    uint64_t voided_tick; /* claims from before this are outside the guarantee */
    uint64_t drain_voided_tick;
    uint64_t unpinned_tick;
    bool out; /* taken down within the guarantee, and not back yet */
    bool out_as_voter;
    size_t out_of_voters;
    bool out_by_drain;
    long out_pid;
    bool unvouched; /* and it stays out until --after-start has succeeded */
    bool resume_crashed;
};

/* What a run's right to take its member down rests on. */
struct claim {
    uint64_t tick;       /* when it asked for the slot; 0 if it never did */
    uint64_t steps_tick; /* when the site's steps ended */
    bool voter;
    bool is_drain;
    bool guaranteed;
    bool led; /* it did not hand over, so it cannot know whether the others reach each other */
};

enum call_phase {
    CALL_WAITING, /* for action.not_before */
    CALL_AT_SERVER,
    CALL_ANSWERED,
    CALL_YIELDED, /* to the other runs of its host */
};

/* One run of the sequence, and the call that it has in flight. */
struct run {
    bool active;
    struct request request;
    long pid; /* the process that it was given */
    int64_t began;
    uint64_t began_tick;
    bool states_seen[PLACES_MAX][SHARED_STATES_MAX];
    unsigned actions_seen;
    unsigned steps_at_once;

    enum call_phase phase;
    unsigned polls;
    int64_t due; /* when the server has what this call is waiting for */
    bool reply_lost;
    enum error_kind garbled; /* unless ERR_NONE, what becomes of the reply */
    bool has_renewed;
    bool server_lives; /* it answered on some port when it was last asked who it is */
    struct result result;
    struct identity identity;
    struct process_report process;
    struct slot slot;

    /* What the invariants remember. */
    struct claim claim;
    unsigned serving_at_start; /* a bit for each node */
    unsigned caught_up;        /* voters, at the last probe */
    unsigned seen_down;        /* members that were out of reach at the last probe */
    size_t voters;             /* in the last view */
    bool paused;
    bool could_not_signal;
    bool paused_after_renewal;
    bool saw_own_seal; /* when it last asked its server who it is */
    bool saw_shutdown;
    bool met_own_loan; /* another run of its member had run out of time, and borrowed the slot */
    bool told_it_leads;
    bool owes_cancel;
    bool read_slot;
    uint64_t frozen_revision; /* of the last reading that had a freeze */
    uint64_t known_revision;  /* of the last write that it knows to be its own */
    bool stray;               /* a resume that is not ending its own drain */
    bool signalled;
    bool removed;
    bool set_maintenance;
    bool ran_before_stop;
    bool began_site_steps; /* and has not taken them back */
    bool withdrawn;
    bool could_not_undo; /* a call has failed as it last put things back */
    bool called_off;
    char meant[MEMBER_ID_MAX];          /* whom an evict names */
    char decided_epoch[SLOT_NONCE_MAX]; /* of the slot that an evict decided on */

    /* What the excuses rest on. */
    unsigned excused; /* the steps that it has skipped so far */
    bool interrupted;
    bool host_is_let_go; /* a person has said so for another of its servers */
    bool was_served;     /* by a cluster that had a leader beyond doubt */
    bool lacks_leader;
    bool saw_quorum_lost;
    bool store_was_full;
    size_t intended;
    char seen_epoch[SLOT_NONCE_MAX];
    char seen_nonce[SLOT_NONCE_MAX];
    int64_t saw_new_owner; /* these four are when it last did */
    int64_t saw_new_turn;
    int64_t saw_leader_at;
    int64_t saw_life_at;

    struct cluster_view view; /* these two are large, and are not cleared */
    struct sequence seq;
};

enum job_kind {
    JOB_COMMAND,
    JOB_STOP_EVENT,
    JOB_DRAIN, /* drain, restart, resume: by hand or under `guard` */
    JOB_AUTOMATIC_RESUME,
};

enum job_phase {
    JOB_DUE,
    JOB_RUNNING,
    JOB_RESTARTING,
    JOB_AWAITING_SERVER,
    JOB_RESUMING,
    JOB_OVER,
};

/* What one operator or init system does. */
struct job {
    enum job_kind kind;
    enum job_phase phase;
    struct node *node;
    int64_t wake;
    struct request request;
    bool reboots;
    bool names_no_process;
    bool locked; /* it holds its member's drain lock */
    int64_t lock_end;
    int64_t resume_wait_ms; /* 0 for a few seconds */
    unsigned repeats;
    unsigned restarts;
    long restarted_pid;
    struct claim drain;
    char epoch[SLOT_NONCE_MAX];
    struct run run;
};

enum fault_kind {
    FAULT_KILL,
    FAULT_FREEZE,
    FAULT_CUT_OFF,
    FAULT_BUSY,
    FAULT_LAG,
    FAULT_REBOOT,
    FAULT_ELECTION,
    FAULT_DESTROY,
    FAULT_CLOSED_PORT,
    FAULT_PARTIAL, /* it and some others cannot reach each other */
    FAULT_ONE_WAY, /* it cannot call some others, and they can call it */
    FAULT_COUNT,
};

struct fault {
    int64_t at;
    enum fault_kind kind;
    struct node *node;
};

/* A write that reaches the log after its sender has given up on it. */
struct late_write {
    int64_t at;
    struct node *node;
    struct request request;
    bool stray;
    uint64_t began_tick;
    struct action action;
};

struct injected_error {
    enum error_kind kind;
    enum action_type action;
    bool spreads;      /* to every call */
    struct node *node; /* NULL for every member */
    int64_t until;
};

struct tally {
    uint64_t steps;
    uint64_t runs;
    uint64_t takedowns; /* those within the guarantee, which were checked */
    uint64_t evictions;
    uint64_t refusals;
    uint64_t call_offs;
    uint64_t crashes;
    uint64_t faults;
    bool crashed_in[PLACES_MAX];
    unsigned errors[ACTION_FINISH][ERROR_REACHES]; /* a bit for each kind */
};

struct world {
    uint64_t random;
    int64_t now;
    uint64_t tick; /* orders what happens within one millisecond */
    FILE *trace;   /* NULL for none */
    struct tally *tally;
    const char *broken; /* the first invariant that failed */
    char detail[ERROR_TEXT_MAX * 2];

    const struct flavour *flavour;
    bool leaves_on_terminate;
    bool leaves_on_interrupt;
    bool removes_dead;
    bool has_peers;
    int64_t stale_ms;       /* for how long a dead server is still reported as healthy */
    unsigned loss_rate;     /* of calls, in 1000 */
    unsigned mishap_rate;   /* crashes, pauses and interrupts of a run, in 1000 for each state */
    unsigned call_off_rate; /* in 1000, for each state of a run that goes with its host */
    unsigned error_rate;    /* in 1000, for each action of a run */
    bool gentle;            /* servers exit and return promptly, and every transfer works */
    struct site_times site; /* on every host */
    int64_t settle_ms;      /* likewise */
    bool before_stop_fails;
    struct restarted_members restarted; /* as the history has them */
    bool full;                          /* the store takes no new value */

    size_t size;
    size_t founding_voters; /* 0 where the server has no such setting */
    size_t intended;        /* how many voters it is meant to have */
    struct node nodes[NODES_MAX];
    struct node *leader;
    uint64_t term;
    uint64_t commit;
    int64_t election_at;
    int64_t blocked_until; /* by a stuck transfer */
    unsigned leader_changes;
    struct slot slot;
    uint64_t slot_tick;
    uint64_t epoch_tick;
    bool slot_shared; /* another run than its taker has written it */
    long last_pid;

    size_t error_count;
    struct injected_error errors[ERRORS_MAX];
    size_t fault_count;
    struct fault faults[FAULTS_MAX];
    size_t late_count;
    size_t job_count;
    struct late_write late[LATE_WRITES_MAX]; /* these two are large, and are not cleared */
    struct job jobs[JOBS_MAX];
};

#define FOR_EACH_NODE(it, w)                                                                       \
    for (struct node * (it) = (w)->nodes; (it) < (w)->nodes + (w)->size; (it)++)
#define FOR_EACH_JOB(it, w)                                                                        \
    for (struct job * (it) = (w)->jobs; (it) < (w)->jobs + (w)->job_count; (it)++)

static inline unsigned node_bit(const struct world *w, const struct node *node)
{
    return 1U << (node - w->nodes);
}

static inline bool call_failed(const struct result *result)
{
    return result->error.kind != ERR_NONE;
}

#define NO_TICK UINT64_MAX

/* world.c: the clock, chance and the trace */

/* A healthy, gentle cluster that n1 leads, with nothing planned. */
void world_init(struct world *w, uint64_t seed, enum flavour_name flavour, size_t size,
                struct tally *tally);
/* When the next thing is due. */
int64_t world_next(struct world *w);
/* Does that thing. False if nothing is due before `end`, or an invariant has failed. */
bool world_step(struct world *w, int64_t end);
int64_t world_between(struct world *w, int64_t least, int64_t most);
bool world_chance(struct world *w, unsigned in_1000);
void world_say(const struct world *w, const struct node *node, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* cluster.c: raft and autopilot */

bool cluster_sealed(const struct world *w, const struct node *node);
bool cluster_serving(const struct node *node);
bool cluster_can_call(const struct world *w, const struct node *from, const struct node *to);
/* Would raft work between the two, were the first to lead? Links cut from `since` on do not count.
 */
bool cluster_linked(const struct world *w, const struct node *leader, const struct node *node,
                    uint64_t since);
/* Would it get the votes? */
bool cluster_can_lead(struct world *w, const struct node *node);
size_t cluster_voters(struct world *w);
bool cluster_has_quorum(struct world *w);
struct node *cluster_find(struct world *w, const char *id);
/* Draws the consequences of a change to any node. */
void cluster_update(struct world *w);
/* The leader chooses its own successor, if any other can lead. */
void cluster_step_down(struct world *w);
void cluster_elect(struct world *w);
void cluster_set_leader(struct world *w, struct node *leader);
/* Appends an entry and returns its index. `slot`, unless NULL, is the key's new value. */
uint64_t cluster_commit(struct world *w, const struct slot *slot);
void cluster_remove(struct world *w, struct node *node);
void cluster_autopilot(struct world *w, struct node *node);

/* host.c: processes and faults */

bool host_signal_leaves(const struct world *w, enum stop_signal signal);
void host_signal(struct world *w, struct node *node, enum stop_signal signal);
void host_reboot(struct world *w, struct node *node);
void host_start_at(struct node *node, int64_t at);
/* Until a TIMER_MEND_LINKS of either. */
void host_cut(struct world *w, struct node *from, struct node *to);
void host_fault(struct world *w, struct node *node, enum fault_kind kind);
void host_timer(struct world *w, struct node *node, enum node_timer timer);

/* calls.c: what a backend does with each action */

/* Fills in job->run.result and returns true, or sets job->wake to look again and returns false. */
bool call_serve(struct world *w, struct job *job);
void call_apply_late(struct world *w, const struct late_write *write);

/* errors.c: calls that fail */

/* An error of any kind, on that member or, for NULL, on all. */
void errors_begin(struct world *w, struct node *node, enum action_type action, int64_t until);
/* What the job's next action fails with; ERR_NONE if it does not. */
enum error_kind errors_meet(struct world *w, struct job *job);
/* May a call that fails so have been carried out? */
bool errors_may_follow_success(enum error_kind kind);
/* Has each action met each kind of error, with each reach? Unless `report` is NULL, says which has
 * not. */
bool errors_are_covered(const struct tally *tally, FILE *report);

/* excuses.c: the only reasons to go without the turn or the proof */

/* Takes note of the result that the job's run is about to get. */
void excuses_note(const struct world *w, struct job *job);
bool excuses_person_said_so(const struct world *w, const struct run *run);
bool excuses_restart_is_cure(const struct world *w, const struct run *run);
bool excuses_allow(const struct world *w, const struct job *job, unsigned skipped);

/* site.c: the site's own steps, and freezes */

void site_draw(struct world *w);
/* As call_serve(). */
bool site_serve(struct world *w, struct job *job);
void check_before_stop(struct world *w, const struct run *run);
void check_freeze(struct world *w, const struct late_write *write);

/* run.c: what the agent does around the sequence */

/* Is it carried out on the host, with no call to a server? */
bool run_is_local(const struct action *action);
/* The states of all machines that call for an action, where a shared machine counts as the state
 * that runs it. NULL past the last. */
const struct state *run_place(size_t number);
bool run_is_of_group(enum action_type action);
/* Is it in the place of this name? */
bool run_is_in(const struct run *run, const char *name);
void run_start(struct world *w, struct job *job, const struct request *request);
/* Its sequence has been given its next action. */
void run_go_on(struct world *w, struct job *job);
void run_wake(struct world *w, struct job *job);

/* jobs.c: operators and init systems */

struct request job_request(enum goal goal);
struct job *job_add(struct world *w, enum job_kind kind, struct node *node, int64_t at,
                    const struct request *request);
void job_wake(struct world *w, struct job *job);
/* `outcome` is NULL if the run crashed. */
void job_run_ended(struct world *w, struct job *job, const struct outcome *outcome);
void job_abandon(struct job *job);

/* invariants.c */

void check_fail(struct world *w, const char *invariant, const char *format, ...) PRINTF_LIKE(3, 4);
bool check_leaves_for_good(const struct request *request);
/* Puts what this member was promised so far outside the guarantee. */
void check_void(struct world *w, struct node *node);
void check_nodes(struct world *w);
void check_skipping(struct world *w, struct job *job);
void check_action(struct world *w, struct job *job);
void check_event(struct world *w, struct job *job);
void check_slot_change(struct world *w, const struct late_write *write);
/* The claim of a run that is about to signal, leave or report a drain. */
struct claim check_claim(struct world *w, struct job *job);
void check_takedown(struct world *w, struct node *node, const struct claim *claim, bool removal);
void check_leave(struct world *w, struct job *job);
void check_eviction(struct world *w, struct job *job, struct node *node);
/* Does the slot stand as this run took it, though the run could have given it back? */
bool check_keeps_slot(const struct world *w, const struct job *job);
void check_called_off(struct world *w, const struct job *job);
/* When a stop event's wait and hold have ended at the latest. */
int64_t check_wait_end(const struct run *run);
void check_outcome(struct world *w, struct job *job);

/* schedule.c, repair.c, fleet.c and upgrade.c */

/* A healthy cluster of the size and kind that the seed gives. */
void schedule_draw_world(struct world *w, uint64_t seed, FILE *trace, struct tally *tally);

/* Each plays one schedule to its end. w->broken then says whether an invariant failed. */
void schedule_mixed(struct world *w, uint64_t seed, FILE *trace, struct tally *tally);
/* `guard` on every member, at once or one by one in any order, with no fault. */
void schedule_roll(struct world *w, uint64_t seed, FILE *trace, struct tally *tally);
/* One restart that must not wait for ever, or one member that is replaced. */
void schedule_repair(struct world *w, uint64_t seed, FILE *trace, struct tally *tally);
/* A restart or reboot of every host at once. */
void schedule_fleet(struct world *w, uint64_t seed, FILE *trace, struct tally *tally);
/* A new program or configuration on every member, which may fail once it has caught up. */
void schedule_upgrade(struct world *w, uint64_t seed, FILE *trace, struct tally *tally);

#endif
