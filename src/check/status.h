/* A look at the cluster that writes nothing: advice, not proof. */
#ifndef BOWOUT_CHECK_STATUS_H
#define BOWOUT_CHECK_STATUS_H

#include <jansson.h>

#include "check/group_status.h"
#include "server/server.h"
#include "state/protection.h"

#define STATUS_WARNINGS_MAX 8

struct status {
    const char *backend;
    struct identity self;
    bool answers;             /* the local server does; else all this is from its peers */
    struct cluster_view view; /* sorted by name */
    bool slot_known;          /* false if the slot could not be read; `why` then says so */
    struct slot slot;
    bool protection_known; /* false if that record could not be read */
    struct protection protection;
    int64_t when; /* in seconds since 1970 */
    struct roll roll;
    struct group_status group;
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

/* If not, `why` says so. */
bool status_is_protected(const struct status *status, const struct member *member,
                         char why[ERROR_TEXT_MAX]);

/* For one who looks again and again, between two looks. Keeps the peers that `last` (which may be
 * NULL) shows, for while the server is away, and finds the server anew after a restart. */
void status_follow(struct server *server, const struct status *last);

/* The caller owns it. NULL when memory runs out. */
json_t *status_report(const struct status *status);

/* In a cluster with no leader, the voter from which a recovery would lose least, among those that
 * have said how far their logs go. NULL if none has, or if there is a leader. */
const struct member *status_newest(const struct cluster_view *view);

/* A voter that status_newest() could not compare, although it may still run. */
bool status_may_be_newer(const struct member *member);

/* How many entries it is behind the leader. False if that is not known. */
bool status_lag(const struct cluster_view *view, const struct member *member, uint64_t *lag);

#endif
