/* What the backends for HashiCorp's servers share. All are built on the same raft library, and are
 * called, routed to and removed alike. The agents, Consul and Nomad, also have the same gossip and
 * autopilot, and show them through nearly the same HTTP API. */
#ifndef BOWOUT_BACKEND_HASHICORP_HASHICORP_H
#define BOWOUT_BACKEND_HASHICORP_HASHICORP_H

#include "backend/backend.h"
#include "backend/hashicorp/replies.h"
#include "backend/peer_probe.h"
#include "util/duration.h"

#define HASHICORP_PREFIX "bowout/"
#define HASHICORP_SLOT_KEY HASHICORP_PREFIX BACKEND_SLOT_KEY
#define HASHICORP_BARRIER BACKEND_SLOT_KEY "-barrier"
#define HASHICORP_NONCE_MAX 33

/* The local server, the peers that we were given, and one derived address for each member. */
#define ROUTES_MAX (1 + 3 * VIEW_MEMBERS_MAX)

enum right {
    RIGHT_NONE, /* the call is sent without the token */
    RIGHT_AGENT_READ,
    RIGHT_AGENT_WRITE,
    RIGHT_NODE_READ,
    RIGHT_NODE_WRITE,
    RIGHT_OPERATOR_READ,
    RIGHT_OPERATOR_WRITE,
    RIGHT_SLOT,
    RIGHT_SNAPSHOT,
    RIGHT_AUTOPILOT_READ,
    RIGHT_STEP_DOWN,
    RIGHT_COUNT,
};

struct hashicorp;
struct rights_trial;
struct route;

struct call {
    const char *method; /* NULL for GET */
    const char *path;
    const json_t *body;
    enum right right;
    int also;         /* a status that is an answer too, beside 200 and 204 */
    bool ignore_body; /* the answer has no JSON; that of a 200 must still be JSON, or empty */
    bool is_login;    /* the answer holds a secret, so no error quotes it */
    /* As in struct http_request. */
    bool (*stream)(void *context, const void *data, size_t size, struct error *err);
    void *stream_context;
    int64_t idle_ms;
};

/* How the agents and Vault differ. */
struct dialect {
    /* The greeting: two calls that need no token and no leader. The local server gets the first. */
    struct call ask_leader;
    struct call ask_peers;
    bool calls_leader; /* a call goes to the leader itself, if that can be reached */
    /* Reads both replies into the route. False unless it may be used. */
    bool (*take_greeting)(struct hashicorp *api, struct route *route, struct error *err);
    bool (*read_failure)(int status, const char *body, struct error *err);
    /* Unless NULL, sets config.token before each call that needs one. `again` after the last was
     * turned down: it then fails unless there is another to try. */
    bool (*log_in)(struct hashicorp *api, struct route *route, bool again, int64_t deadline,
                   struct error *err);
    /* Reads api->raft_config. */
    bool (*read_members)(struct hashicorp *api, int64_t deadline, bool *from_leader,
                         struct error *err);
    bool (*ask_removal)(struct hashicorp *api, int64_t deadline, const char *id, struct error *err);
};

/* agent.c */
extern const struct dialect AGENT_DIALECT;

/* How each server differs. */
struct flavour {
    const struct backend_ops *ops;
    const struct dialect *dialect;
    const char *token_header;
    const char *snapshot_path;
    const char *rights[RIGHT_COUNT]; /* as the operator writes them; NODE stands for our name */
    /* The rest are for the agents. */
    const char *index_header; /* every answer about a key has it, also that there is none */
    const char *scope_tag;    /* the gossip tag that names one raft cluster */
    const char *transfer_path;
    const char *transfer_since;   /* the first version that has that call */
    const char *force_leave_path; /* a name follows */
    bool listens_everywhere;      /* unless told otherwise, the API is open to its peers */
    bool raft_config_needs_management;
    void (*try_rights)(struct hashicorp *api, struct rights_trial *trial, int64_t deadline,
                       const struct inspection *inspection, const struct finding_sink *sink);
    bool (*read_self)(const json_t *reply, struct agent_self *self, struct error *err);
    bool (*read_value)(const json_t *reply, struct stored_value *stored, struct error *err);
    const char *key_path;   /* a key's name follows */
    const char *consistent; /* the query for a linearizable read */
};

enum route_origin {
    ROUTE_LOCAL,
    ROUTE_NAMED,   /* by the operator */
    ROUTE_CACHED,  /* it served an earlier run */
    ROUTE_DERIVED, /* from the member list */
};

/* A way into the cluster. A peer gets no token until it has shown that it is of our cluster. */
struct route {
    struct endpoint endpoint;
    enum route_origin origin;
    bool by_role; /* its certificate is checked for the name that all servers share */
    bool proven;
    bool tried; /* by the call in hand */
    /* The greeting. */
    struct http_call *leader_call;
    struct http_call *peers_call;
    int64_t greeted;               /* when the last one began; 0 for never */
    int64_t heard;                 /* when the last one that ended began */
    bool answered;                 /* that one */
    bool leads;                    /* by its own word; only with dialect.calls_leader */
    char leader[RAFT_ADDRESS_MAX]; /* whom it named, if it answered; "" for nobody */
    struct error error;            /* if it did not */
    enum accord accord;            /* of the members that it listed */
};

struct hashicorp {
    struct backend backend;
    const struct flavour *flavour;
    struct backend_config config;
    struct agent_self self;            /* as last heard; its id is "" until then */
    struct raft_config raft_config;    /* the last member list */
    const struct route *listed_by;     /* the route that gave it; NULL for none yet */
    char shared_name[SHARED_NAME_MAX]; /* that all servers' certificates have; may be "" */
    char split[ERROR_TEXT_MAX];
    bool raft_config_denied; /* the token cannot read raft's configuration */
    bool hides_expiry; /* the server answers an expired token as it does one that lacks a right */
    bool left;         /* the local server is out, and about to stop serving */
    struct http_call *leave_call;
    size_t route_count;
    struct route routes[ROUTES_MAX]; /* the first is the local server */
    struct route *current;           /* it served a call a moment ago, at `current_since` */
    int64_t current_since;
};

static inline struct hashicorp *hashicorp_of(struct backend *backend)
{
    return (struct hashicorp *)backend;
}

/* call.c: one call to one server. */

struct answer {
    int status;
    json_t *json; /* NULL for an empty body, a 404 or a failure; the caller frees it */
    struct route *route;
    struct http_gist gist;
};

/* Is it the local server, or a peer that may be trusted with our secrets? */
bool call_may_have_token(const struct hashicorp *api, const struct route *route);
struct http_call *call_start(struct hashicorp *api, const struct route *route,
                             const struct call *call, int64_t deadline, struct error *err);
/* Reads the outcome of a call that is done. */
bool call_finish(struct hashicorp *api, struct route *route, const struct call *call,
                 const struct http_call *http, struct answer *answer, struct error *err);
bool call_route(struct hashicorp *api, struct route *route, const struct call *call,
                int64_t deadline, struct answer *answer, struct error *err);
/* Frees the answer's JSON, and returns `understood`. If that is false, names the server in `err`,
 * and the call too if its reply is at fault. */
bool answer_close(struct answer *answer, bool understood, struct error *err);

/* `prefix`, and then `value`, escaped. The caller frees the buffer. */
bool call_path(struct buffer *path, const char *prefix, const char *value, struct error *err);

/* The right as the operator writes it. */
void call_name_right(const struct hashicorp *api, enum right right, const char *node, char *out,
                     size_t size);

/* routes.c: which server to call. */

/* `size` is that of a struct that begins with a struct hashicorp. */
struct backend *hashicorp_open(const struct flavour *flavour, size_t size,
                               const struct backend_config *config, struct error *err);
void hashicorp_close(struct backend *backend);

void routes_add(struct hashicorp *api, const struct endpoint *endpoint, enum route_origin origin);
/* Keeps a member list, and derives the members' addresses from it. */
void routes_learn(struct hashicorp *api, const struct raft_config *raft_config);
/* Greets each peer that has not been greeted for `age_ms`, and takes in the replies so far. */
void routes_greet(struct hashicorp *api, int64_t age_ms);
/* The same for one route, which may be the local one. */
void routes_greet_one(struct hashicorp *api, struct route *route, int64_t age_ms);
/* The same for each peer, but waits a moment for those that it greets. False if interrupted. */
bool routes_meet(struct hashicorp *api, int64_t age_ms, int64_t deadline, struct error *err);
/* Has any peer shown that it is of our cluster? */
bool routes_know_a_peer(const struct hashicorp *api);
/* The route to a member's own API, proven or not; NULL if there is none. */
const struct route *routes_find(const struct hashicorp *api, const struct raft_server *server);

/* Makes a call that needs a leader: through the local server or, if that cannot serve it, through
 * each peer that can. ERR_UNAVAILABLE at once if none of them knows a leader. */
bool routes_call(struct hashicorp *api, const struct call *call, int64_t deadline,
                 struct answer *answer, struct error *err);
/* The same for a call that any server answers from its own copy. */
bool routes_call_any(struct hashicorp *api, const struct call *call, int64_t deadline,
                     struct answer *answer, struct error *err);

/* members.c: who is in the cluster. */

/* Autopilot's report. It comes with status 429 while any server is unhealthy. */
extern const struct call READ_HEALTH;
extern const struct call READ_SELF;

/* Asks the local server, and keeps the answer in api->self. */
bool members_read_self(struct hashicorp *api, int64_t deadline, struct error *err);
/* Reads api->raft_config from the leader or, failing that, from one server's copy. */
bool members_read(struct hashicorp *api, int64_t deadline, bool *from_leader, struct error *err);
bool members_read_gossip(struct hashicorp *api, int64_t deadline, struct gossip *gossip,
                         struct error *err);
void members_sort(struct cluster_view *view);
/* Fills a view from api->raft_config, with every state unknown. */
bool members_to_view(const struct hashicorp *api, struct cluster_view *view, struct error *err);
/* Sets api->split if a member, or a peer that the operator named, is of another cluster. */
bool members_find_split(struct hashicorp *api, int64_t deadline, struct error *err);

bool hashicorp_identify(struct backend *backend, int64_t deadline, struct identity *self,
                        struct error *err);
bool hashicorp_leader(struct backend *backend, int64_t deadline, char id[MEMBER_ID_MAX],
                      struct error *err);

/* raft_ports.c: the ports on which the members' peers call them. */

/* It starts zeroed, and is ended with raft_ports_end(). */
struct raft_ports {
    size_t count;
    struct {
        char address[RAFT_ADDRESS_MAX];
        struct peer_probe peer_probe;
    } items[VIEW_MEMBERS_MAX];
};

/* Does not wait. A server logs each try, so this is only for one that seems to be down. */
enum port raft_ports_try(struct raft_ports *ports, struct net *net, const char *address);
void raft_ports_end(struct raft_ports *ports);

/* firsthand.c */

/* Asks each server of api->raft_config how far it has come. If all are past the barrier under the
 * same leader, that takes the place of what `health` has for them. False if some cannot be asked.
 */
bool firsthand_ask(struct hashicorp *api, int64_t deadline, uint64_t barrier,
                   struct health *health);

/* With no leader: notes in `view` where the log ends of each server that says so in time. */
void firsthand_ask_log_ends(struct hashicorp *api, int64_t deadline, struct cluster_view *view);

/* probe.c: how each member is. */

bool hashicorp_view(struct backend *backend, int64_t deadline, struct cluster_view *view,
                    struct error *err);
bool hashicorp_probe(struct backend *backend, int64_t deadline, const struct probe_goal *goal,
                     struct cluster_view *view, struct error *err);

/* store.c: our keys and snapshots. */

bool hashicorp_nonce(char out[HASHICORP_NONCE_MAX], struct error *err);
bool hashicorp_key_read(struct backend *backend, const char *name, int64_t deadline,
                        struct stored_value *stored, struct error *err);
bool hashicorp_serve(struct backend *backend, int64_t deadline, bool voter, struct error *err);
struct http_call *hashicorp_key_watch(struct backend *backend, const char *name, uint64_t revision);
bool hashicorp_snapshot(struct backend *backend, int64_t idle_ms, const struct snapshot_sink *sink,
                        struct error *err);

/* change.c: leadership and membership. */

bool hashicorp_transfer(struct backend *backend, int64_t deadline, const char *to, bool leads,
                        char leader[MEMBER_ID_MAX], struct error *err);
/* Starts the local agent's leave call, which it answers only when it is about to exit. */
bool hashicorp_call_leave(struct hashicorp *api, int64_t deadline, struct error *err);
bool hashicorp_leave_was_refused(struct hashicorp *api, struct error *err);
bool hashicorp_leave(struct backend *backend, int64_t deadline, const char *id, struct error *err);
bool hashicorp_remove(struct backend *backend, int64_t deadline, const struct member *member,
                      struct error *err);

/* inspect.c: what `check` and `status` report. */

/* The rights that a token was seen to lack. */
struct rights_trial {
    bool missing[RIGHT_COUNT];
    struct error rejected;  /* the token is not known at all */
    struct error undecided; /* a trial got no answer */
};

/* Notes the outcome of a call that needs `right`; `err` is NULL if it went through. */
void trial_note(struct rights_trial *trial, enum right right, const struct error *err);
/* Makes a call that changes nothing, on the local server, and notes its outcome. */
void trial_call(struct hashicorp *api, struct rights_trial *trial, const struct call *call,
                int64_t deadline);
/* Tries the rights on our keys. */
void trial_store(struct hashicorp *api, struct rights_trial *trial, int64_t deadline);
/* Is a name plain in HCL and in the shell alike, so that it can go into a policy? */
bool trial_name_is_plain(const char *name);
/* Reports a trial: missing rights at `level`, with `remedy` as their fix. */
void trial_report(const struct hashicorp *api, const struct rights_trial *trial, const char *node,
                  enum finding_level level, const struct grant *remedy,
                  const struct finding_sink *sink);

void hashicorp_inspect(struct backend *backend, int64_t deadline,
                       const struct inspection *inspection, const struct finding_sink *sink);

#endif
