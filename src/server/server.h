/* A server, and what is known of it. open.h gives one. */
#ifndef BOWOUT_SERVER_SERVER_H
#define BOWOUT_SERVER_SERVER_H

#include "config/sources.h"
#include "server/target.h"
#include "state/store.h"

struct group;
struct hold_note;
struct server;

/* What --group is to make of a server that votes: see rider.h. */
enum server_role {
    ROLE_OWN,     /* it stays that voter */
    ROLE_RIDER,   /* it becomes the rider beside it */
    ROLE_CARRIER, /* whatever it is, it only serves a rider */
};

/* All that a caller knows beforehand. What it points to must outlive the server. */
struct server_choice {
    const struct sources *sources;
    char name[TARGET_NAME_MAX]; /* unless "", stands for --server */
    char unit[INIT_UNIT_MAX];   /* unless "", stands for a missing --unit */
    const char *program;        /* that is to be started as the server; may be NULL */
    /* Unless NULL, the server's process beyond doubt: our child, or the manager's main process.
     * Discovery reads it, so open the server when it is needed, not right after the spawn. */
    struct os_process *process;
    const struct source *source; /* unless NULL, what an etcd is about to be started with */
    bool pid_is_spent;           /* --pid has exited, and that number may come to mean anything */
    /* Unless NULL, is told when a stop event's wait begins, changes or ends, and now and then
     * while it lasts. With `may_call`, the run has time for calls on the server. */
    void (*on_wait)(void *context, struct server *server, const struct hold_note *note,
                    bool may_call);
    /* Unless NULL, is told when clients should leave the member, and if that is taken back. */
    void (*on_withdrawal)(void *context, bool withdrawn);
    void *context;      /* of those two */
    const char *set_up; /* "hook", "sidecar" or "wrapper" if this process is one; else NULL */
    enum server_role role;
    bool is_listed;    /* among all of the host's, so that a typed --group may be another's */
    const char *group; /* unless NULL, stands for --group, but not for a voter that has none */
    const struct settings *rider; /* of a carrier: these say which cluster, and how to log in */
};

/* What cuts a wait for this server short. */
struct interruption {
    /* Each stop request (os/events.h) past this count does, and a run then raises the count. */
    unsigned stops_seen;
    /* If set, it is asked at each wake-up, and a yes does too. */
    bool (*cancelled)(void *context);
    void *context;
    bool barred; /* the action in hand must finish */
};

/* Filled as far as it can be, also after a failure. */
struct server {
    struct server_choice choice;
    struct settings settings;
    const char *section;                     /* of bowout.conf; NULL if it has none */
    const struct installation *installation; /* NULL if it has none */
    struct option_values reread_file;        /* bowout.conf as server_reread() last found it */
    struct target target;                    /* with the product */
    struct error trouble;                    /* ERR_NONE, or why a command must not act on it */

    enum presence presence; /* as it was found; `process` says whether that has exited since */
    struct error absence;   /* only the words for server_is_down(), as ERR_DOWN */

    struct os_process *process; /* NULL if none was named or found, or it is gone */
    bool is_wrapper;            /* that process is a `bowout run`, and the server its child */
    struct os_process *parent;  /* for a stop: the `bowout run` that the process is the child of */
    bool unit_known;
    struct init_unit unit; /* see server_unit() */

    struct state_store store;
    struct local_state state;
    struct server_record sighting; /* of its process as it runs now; its product is "" if none */
    struct setup_record setup;     /* of that process: see service_read_setup() */
    bool read_only;                /* writes no local state */

    struct net *net;
    struct backend *backend;          /* NULL if there is no endpoint to be had */
    struct capabilities capabilities; /* the backend's; a run keeps them while that is reopened */
    struct session session;           /* of all its backends in turn */
    struct endpoint routes[2 * VIEW_MEMBERS_MAX];
    size_t route_count;
    struct os_pin pins[3]; /* the CA, certificate and key, if another account's state names them */
    struct interruption interruption;

    struct group *group;              /* NULL unless its turn is a place in one */
    struct server *carrier;           /* NULL unless it is a rider, whose `backend` is this one's */
    char key_prefix[BACKEND_KEY_MAX]; /* of all its records */

    /* Of ask.c. */
    struct {
        bool kept; /* for the next server_ask() */
        struct identity self;
        struct error error;
    } answer;
    bool told_moved;               /* the log has said that it is not where its files say */
    char member_id[MEMBER_ID_MAX]; /* that the store was last found by */
};

/* The server through which it calls its cluster: itself, unless it is a rider. */
#define server_carrier(server) ((server)->carrier ? (server)->carrier : (server))

/* Does it vote, and does its host need a place in a group too? */
bool server_has_rider(const struct server *server);

/* The name under which the store has one of its records. */
struct store_key {
    char name[BACKEND_KEY_MAX];
};
struct store_key server_key(const struct server *server, const char *name);

/* False for --backend none. */
bool server_has_cluster(const struct server *server);

/* Is it a server of this host that does not run? */
bool server_is_down(const struct server *server);

/* Has the search shown that no such server runs, whether or not this host has one? */
bool server_is_vacant(const struct server *server);

/* Is there a backend that a command may call? */
bool server_is_usable(const struct server *server, struct error *err);

/* May bowout add and remove members of its cluster? */
bool server_allows_member_changes(const struct server *server, struct error *err);

/* What --server calls it. */
const char *server_name(const struct server *server);

/* Who would revive its process. The manager is asked once. */
const struct init_unit *server_unit(struct server *server);

/* The signal that it would get if bowout were not there: --stop-signal, else `received` (the one
 * that its wrapper got; may be NULL), else its unit's. */
enum stop_signal server_stop_signal(struct server *server, const enum os_signal *received);

/* The process that the service manager says is the server of a hook; 0 if it names none. */
long server_main_pid(const struct settings *settings);

/* For a backend on the target, with all its routes as named peers. It points into the server. */
struct backend_config server_backend_config(const struct server *server);
/* Sets `backend` and `capabilities`. */
bool server_open_backend(struct server *server, const struct backend_ops *ops,
                         const struct backend_config *config, struct error *err);

/* Opens the backend anew for the target as it stands, with the peers that are known. Addresses
 * from another account's state are used only where that account could make the same call itself.
 * ERR_REFUSED if that rules out the endpoint. */
bool server_connect(struct server *server, struct error *err);
void server_disconnect(struct server *server);

/* The deadline for one call that starts now. */
int64_t server_call_deadline(const struct server *server);

/* Is another member's address known, from --peers or from the local state? */
bool server_has_peers(const struct server *server);

#endif
