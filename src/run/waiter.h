/* The waiter: the one process that waits for a host's turn, as an ordinary service on an ordinary
 * running machine. All that it has to know is in the turn's record, so a new one takes over from
 * one that has crashed or been restarted. */
#ifndef BOWOUT_RUN_WAITER_H
#define BOWOUT_RUN_WAITER_H

#include "run/run.h"
#include "run/turn_record.h"

/* waiter.c. Serves the record's asks until there are none. Returns the exit code. */
int waiter_run(const struct server_choice *choice);

/* waiter_jobs.c: keeps the asks and the service manager's jobs in step. */

/* Cancels the asks whose jobs have been cancelled, and forgets those that have come to pass. Puts
 * the rest off if `stuck` is not NULL, which then says why, or if they have kept another unit
 * waiting for too long. `*clear_at` is when they were last seen not to. Returns whether
 * they keep one waiting now. */
bool waiter_review(const char *stuck, int64_t *clear_at);

/* For a caller that has the lock. The first cancels an ask's jobs, and tells everyone. The second
 * lets the jobs of one go that has its turn, or queues them anew. */
void waiter_put_off(struct ask *ask, const char *why);
bool waiter_carry_out(const struct ask *ask, struct error *err);

/* waiter_cancel.c */

/* Marks every ask that waits as cancelled, and leaves those in `cancelled`. With `dry_run` it only
 * finds them. */
bool waiter_cancel(const char *user, bool dry_run, struct turn_record *cancelled,
                   struct error *err);

/* For another process: waits until the waiter has put everything back. */
bool waiter_await_cancel(int64_t deadline, struct error *err);

/* For the waiter: takes the cancelled asks' jobs away, gives back any turn that they had, and tells
 * the history. */
void waiter_tidy(const struct server_choice *choice);

#endif
