/* The host's one record of its turn: what has been asked for, and which servers may go. The gates,
 * the waiter, the servers' own stop events and `cancel` share it, and pass each other nothing else.
 *
 * It is in the run-time folder, so a full disk is no obstacle, and it names its boot, so that not
 * even a soft-reboot keeps it. Only root writes it. A waiter may outlive an upgrade of bowout, so a
 * later release may only add fields. */
#ifndef BOWOUT_RUN_TURN_RECORD_H
#define BOWOUT_RUN_TURN_RECORD_H

#include "server/local_servers.h"

#define TURN_ASKS_MAX (LOCAL_SERVERS_MAX + 1)
#define TURN_USER_MAX (2 * USER_NAME_MAX)

enum ask_stage {
    ASK_QUEUED,  /* the service manager has its job, which waits */
    ASK_PUT_OFF, /* that job is cancelled, and the waiter will queue another */
    ASK_GRANTED,
    ASK_CANCELLED, /* and the waiter has yet to tidy up */
};

/* One restart, or the host's one shutdown. */
struct ask {
    enum init_stop_reason reason;
    char unit[INIT_UNIT_MAX];     /* that is to restart, or the target of a reboot */
    char run_id[INIT_RUN_ID_MAX]; /* of a restart: the run of that unit which it is to end */
    enum ask_stage stage;
    int64_t began;                    /* os_clock_ms() */
    char cancelled_by[TURN_USER_MAX]; /* "" if that is not known */
};

/* The turn of one server's process has been taken ahead of its own stop event. */
struct pass {
    struct mark process;
    bool waived; /* all that the stop event could wait for has been waited for */
    bool took_slot;
};

struct turn_record {
    size_t ask_count;
    struct ask asks[TURN_ASKS_MAX];
    size_t pass_count;
    struct pass passes[LOCAL_SERVERS_MAX];
};

/* Empty if there is none, or it cannot be read. Passes of processes that have gone are left out. */
void turn_record_read(struct turn_record *record);

/* Reads it under the lock, which keeps out every other change. NULL on failure. */
struct os_lock *turn_record_lock(struct turn_record *record, struct error *err);
bool turn_record_write(const struct turn_record *record, struct error *err);
/* Writes it, logs a failure, and releases the lock. Does nothing for NULL. */
void turn_record_commit(const struct turn_record *record, struct os_lock *lock);

/* The restart of that unit or, for NULL, the shutdown. NULL if there is none. */
struct ask *turn_record_find(struct turn_record *record, const char *unit);
/* Puts it in the place of the one for the same thing. NULL if the record is full. */
struct ask *turn_record_put(struct turn_record *record, const struct ask *ask);
void turn_record_remove(struct turn_record *record, const struct ask *ask);

/* Has it yet to get its turn? */
bool ask_waits(const struct ask *ask);
/* "the restart of etcd.service", "the reboot", "the kexec" */
struct ask_title {
    char text[INIT_UNIT_MAX + 32];
};
struct ask_title ask_title(const struct ask *ask);

/* NULL if that server has none. */
struct pass *turn_record_pass(struct turn_record *record, const struct server *server);
/* Gives it one, by the outcome of a run ahead of its stop event. */
void turn_record_admit(struct turn_record *record, const struct server *server,
                       const struct outcome *outcome);

/* Is a reboot waiting for its turn, or under way? */
bool turn_record_has_reboot(void);

#endif
