/* Step 4: take the node out of discovery if asked to, and hand leadership over. */
#ifndef BOWOUT_CORE_STEP_TRANSFER_H
#define BOWOUT_CORE_STEP_TRANSFER_H

#include "core/action.h"
#include "core/timer.h"

struct transfer_step {
    struct timer trouble; /* no leader is known */
    bool maintenance_sent;
    size_t attempts;
    int64_t began;
    struct error failure;
    char successor[MEMBER_ID_MAX]; /* who took over */
    size_t setbacks;            /* so often has the cluster been found to need us as its leader */
    char unfit[ERROR_TEXT_MAX]; /* why the cluster could not be left to the successor */
};

void transfer_begin(struct sequence *seq);
/* Carries on after a second proof. */
void transfer_go_on(struct sequence *seq);
/* Was it we who moved leadership, and can the server be kept from stopping? */
bool transfer_may_take_back(const struct sequence *seq);
/* After a second proof that failed for this reason. If it may, takes leadership back and returns
 * true. A command is then refused, and a stop event holds. */
bool transfer_take_back(struct sequence *seq, const char *why);
/* Has this run found that the cluster needs this member to lead? */
bool transfer_is_needed(const struct sequence *seq);
/* May this run have turned maintenance mode on? */
bool transfer_sent_maintenance(const struct sequence *seq);

step_handler transfer_on_maintenance, transfer_on_leader, transfer_on_transfer, transfer_on_cancel,
    transfer_on_take_back;

#endif
