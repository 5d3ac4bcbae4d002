/* The entries of BACKEND_ETCD, which backend/backend.h describes, by the file that has them. */
#ifndef BOWOUT_BACKEND_ETCD_OPERATIONS_H
#define BOWOUT_BACKEND_ETCD_OPERATIONS_H

#include "backend/etcd/route.h"
#include "core/liveness.h"

static inline struct etcd *etcd_of(struct backend *backend)
{
    return (struct etcd *)backend;
}

/* refresh.c */

/* Reads etcd->raft_config, and the status of the member that gave it, which is then the route. It
 * prefers one that has a leader, and waits for it to have applied `index`. */
bool etcd_refresh(struct etcd *etcd, uint64_t index, int64_t deadline, struct etcd_status *status,
                  struct error *err);

/* An address at which the leader answers us. */
bool etcd_find_leader(struct etcd *etcd, int64_t deadline, struct endpoint *endpoint);

/* The release of the local server, from the one page that needs no login. ERR_USAGE if the
 * endpoint is plainly another kind of server. */
bool etcd_fetch_version(struct etcd *etcd, int64_t deadline, char version[MEMBER_VERSION_MAX],
                        struct error *err);

/* survey.c */
bool etcd_view(struct backend *backend, int64_t deadline, struct cluster_view *view,
               struct error *err);
bool etcd_probe(struct backend *backend, int64_t deadline, const struct probe_goal *goal,
                struct cluster_view *view, struct error *err);

/* store.c */
bool etcd_key_read(struct backend *backend, const char *name, int64_t deadline,
                   struct stored_value *stored, struct error *err);
bool etcd_key_write(struct backend *backend, const char *name, int64_t deadline, const char *value,
                    uint64_t expected, uint64_t *revision, struct error *err);
bool etcd_key_delete(struct backend *backend, const char *name, int64_t deadline, uint64_t expected,
                     struct error *err);
struct http_call *etcd_key_watch(struct backend *backend, const char *name, uint64_t revision);
bool etcd_serve(struct backend *backend, int64_t deadline, bool voter, struct error *err);
bool etcd_barrier(struct backend *backend, int64_t deadline, uint64_t *index, struct error *err);

/* lease.c */
bool etcd_lease_renew(struct backend *backend, const char *name, int64_t deadline, int64_t life_ms,
                      struct error *err);
bool etcd_lease_read(struct backend *backend, const char *name, int64_t deadline, int64_t *left_ms,
                     struct error *err);

/* transfer.c */
bool etcd_shows_no_lead(struct backend *backend, const char *id, int64_t deadline);
bool etcd_leader(struct backend *backend, int64_t deadline, char id[MEMBER_ID_MAX],
                 struct error *err);
bool etcd_transfer(struct backend *backend, int64_t deadline, const char *to, bool leads,
                   char leader[MEMBER_ID_MAX], struct error *err);
bool etcd_transfer_cancel(struct backend *backend, int64_t deadline, struct error *err);

/* membership.c */
bool etcd_leave(struct backend *backend, int64_t deadline, const char *id, struct error *err);
bool etcd_remove(struct backend *backend, int64_t deadline, const struct member *member,
                 struct error *err);
bool etcd_promote(struct backend *backend, int64_t deadline, const char *id, struct error *err);

/* snapshot.c */
bool etcd_snapshot(struct backend *backend, int64_t idle_ms, const struct snapshot_sink *sink,
                   struct error *err);

/* inspect.c */
void etcd_inspect(struct backend *backend, int64_t deadline, const struct inspection *inspection,
                  const struct finding_sink *sink);

/* split.c. Tells two clusters from one that is merely holding an election. */

/* `other` has the route's cluster id, which `--force-new-cluster` and a restore can keep, but names
 * another leader. Fills `split` if they are two clusters. False only when interrupted. */
bool etcd_check_split(struct etcd *etcd, const struct endpoint *other, int64_t deadline,
                      char split[ERROR_TEXT_MAX], struct error *err);

/* rights.c: what an etcd user needs, which differs by patch release. No I/O. */

/* Is a transfer for the role root alone? So it is on any release that we do not know. */
bool etcd_transfer_needs_root(const char *version);

/* Appends the commands that give `user` the least that bowout needs. If it `is_new`, they first
 * make it, with a random password in $secret. */
void etcd_write_role(struct buffer *out, const char *user, bool is_new, bool root);

/* last_contact.c: whom the leader hears from. etcd has no call for that, but its /metrics count the
 * bytes of raft's messages from each peer, and a follower that runs answers every heartbeat, even
 * while its store is busy. */

/* It starts zeroed, and is ended with etcd_last_contact_end(). */
struct etcd_last_contact {
    bool unavailable;
    struct http_call *call;
    int64_t asked_at, due_at;
    int64_t sampled_at; /* when the last reading was asked for; 0 before the first */
    struct etcd_peer_traffic {
        struct etcd_traffic last;
        bool grew;             /* at some reading after the first */
        int64_t since;         /* when the reading came that first showed this count */
    } peers[VIEW_MEMBERS_MAX]; /* in the order of etcd->raft_config */
};

/* Takes in a reading, and asks the leader for another if that is due. It does not wait. */
void etcd_last_contact_take(struct etcd_last_contact *last_contact, struct etcd *etcd,
                            uint64_t leader_id, const struct endpoint *leader, int64_t deadline);
int64_t etcd_last_contact_due(const struct etcd_last_contact *last_contact);
void etcd_last_contact_end(struct etcd_last_contact *last_contact);

/* Of the member at this place in etcd->raft_config. `silence_ms` without a message make it unheard.
 */
enum last_contact etcd_last_contact_of(const struct etcd_last_contact *last_contact, size_t member,
                                       enum port raft, int64_t silence_ms);

#endif
