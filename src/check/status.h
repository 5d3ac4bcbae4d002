/* A look at the cluster that writes nothing: advice, not proof. */
#ifndef BOWOUT_CHECK_STATUS_H
#define BOWOUT_CHECK_STATUS_H

#include <jansson.h>

#include "server/server.h"
#include "state/protection.h"

#define STATUS_WARNINGS_MAX 8

struct status {
    const char *backend;
    struct identity self;
    struct cluster_view view;
    bool slot_known; /* false if the slot could not be read; `why` then says so */
    struct slot slot;
    bool protection_known; /* false if that record could not be read */
    struct protection protection;
    bool safe_to_stop;
    char why[ERROR_TEXT_MAX];
    size_t warning_count;
    char warnings[STATUS_WARNINGS_MAX][ERROR_TEXT_MAX];
};

/* Fails only if there is nothing to report. Takes a few seconds at most. */
bool status_gather(struct server *server, struct status *status, struct error *err);

bool status_member_healthy(const struct status *status, const struct member *member);

/* What its bowout has reported; zeroed if there is nothing. */
const struct protection_entry *status_protection(const struct status *status,
                                                 const struct member *member);

/* The caller owns it. NULL when memory runs out. */
json_t *status_report(const struct status *status);

/* How many entries it is behind the leader. False if that is not known. */
bool status_lag(const struct cluster_view *view, const struct member *member, uint64_t *lag);

#endif
