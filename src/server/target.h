/* What one set of settings leads to, completed by discovery: a process, an endpoint, credentials.
 */
#ifndef BOWOUT_SERVER_TARGET_H
#define BOWOUT_SERVER_TARGET_H

#include "backend/backend.h"
#include "config/settings.h"
#include "discover/profile.h"
#include "state/state.h"

#define TARGET_DETOURS_MAX 8
#define TARGET_NAME_MAX 128
#define TARGET_SECRET_MAX 4096

/* The origin of an endpoint or a file that this host only remembers. */
#define ORIGIN_STATE "the local state"

enum pid_source {
    PID_NONE,       /* no process was named or found */
    PID_OPTION,     /* --pid: not signalled until it is shown to be the server */
    PID_PIDFILE,    /* the same; the pid is 0 if the file is missing or empty */
    PID_DISCOVERED, /* the endpoint was read from this very process */
    PID_TRUSTED,    /* our own child, or the main process that the service manager names */
};

/* Whether a server is there. */
enum presence {
    PRESENCE_UNKNOWN, /* its process was not found, which does not show that there is none */
    PRESENCE_RUNNING,
    PRESENCE_AMBIGUOUS, /* several run that could be meant */

    /* The search has shown that no such process runs: see server_is_vacant(). */
    PRESENCE_DOWN,     /* this host has such a server */
    PRESENCE_UNSEEN,   /* nothing here fits, and nothing runs that could be meant instead */
    PRESENCE_MISNAMED, /* nothing fits, or several do, or what runs may be the one that was meant */

    /* It has an endpoint, and no process was found there. */
    PRESENCE_PRESUMED_DOWN,  /* its remembered process is gone; an answer would undo this */
    PRESENCE_WRONG_ENDPOINT, /* that refuses, nothing is known of it, and other servers run here */
};

/* Unset text is "". */
struct target {
    const struct product *product; /* NULL if it is not known, and for --backend none */
    const struct backend_ops *ops; /* the product's */
    struct endpoint endpoint;
    struct endpoint peers[VIEW_MEMBERS_MAX];
    size_t peer_count;
    long pid;
    enum pid_source pid_source;
    /* The process that is shown to be a server: `pid`, or one that it started. 0 if none is. */
    long server_pid;
    long parent_pid;   /* that one's */
    bool static_pod;   /* the kubelet would revive it */
    bool known_client; /* its configuration says that it is a client agent */
    /* The endpoint came from ETCDCTL_ENDPOINTS or the like, and may be another host's. It may be
     * read, but not changed unless the process `pid` is shown to be what answers there. */
    bool unproven;
    char cacert[OS_PATH_MAX];
    char cert[OS_PATH_MAX];
    char key[OS_PATH_MAX];
    char tls_server_name[256];
    bool server_name_for_peers;
    char user[256];
    char password[TARGET_SECRET_MAX];
    char token[TARGET_SECRET_MAX];
    struct error unloaded; /* ERR_NONE, or why some of these credentials could not be had */

    /* The files of a running server may have changed since it read them. These are its sockets at
     * which the API may then be, the likeliest first. */
    bool from_files; /* the endpoint came from those, and not from an option or a variable */
    size_t detour_count;
    struct endpoint detours[TARGET_DETOURS_MAX];
    bool outdated;            /* it is seen not to listen where they say */
    struct error unreadable;  /* they cannot be read now, so the endpoint is the first detour */
    char name_under_tls[256]; /* to verify, should an http endpoint turn out to speak TLS */

    int64_t raft_timeout_ms; /* its election timeout; 0 if that is not set */
    unsigned peer_port;      /* as in struct profile */

    char advertised[ENDPOINT_URL_MAX]; /* the first URL that it advertises for its API */
    char seal_url[ENDPOINT_URL_MAX];   /* as in struct profile */

    bool leaves_known; /* its configuration was read, and says what the two signals do */
    bool leaves_on_terminate;
    bool leaves_on_interrupt;

    /* For `check` to show. */
    char member[256]; /* its name in its own configuration */
    char data_dir[OS_PATH_MAX];
    bool configured; /* that configuration was read */
    unsigned traits; /* enum profile_trait */
    char own_cert[OS_PATH_MAX];
    char token_file[OS_PATH_MAX];
    char password_file[OS_PATH_MAX];
    struct {
        char backend[ORIGIN_MAX];
        char endpoint[ORIGIN_MAX];
        char pid[ORIGIN_MAX];
        char cacert[ORIGIN_MAX];
        char cert[ORIGIN_MAX];
        char key[ORIGIN_MAX];
        char tls_server_name[ORIGIN_MAX];
        char user[ORIGIN_MAX];
        char password[ORIGIN_MAX];
        char token[ORIGIN_MAX];
    } origins;
    struct profile_notes notes;
};

/* Fills `target`. `trusted_pid`, unless 0, is the server's process beyond doubt. `source`, unless
 * NULL, is what an etcd is about to be started with, and no process is looked for. After a failure
 * the target holds what was found, and `presence` is PRESENCE_AMBIGUOUS or PRESENCE_MISNAMED if
 * that was the cause; else it is PRESENCE_UNKNOWN. The caller calls target_forget() either way. */
bool target_resolve(const struct settings *settings, long trusted_pid, const struct source *source,
                    struct target *target, enum presence *presence, struct error *err);

/* `pid` is 0 if the file is missing or empty. */
bool target_read_pidfile(const char *path, long *pid, struct error *err);

/* Wipes its secrets. */
void target_forget(struct target *target);

/* target_credentials.c: the part of target_resolve() that finds what we log in with. */

/* Adds the peers and the credentials to a target that has its product and endpoint. Each value
 * comes from our options, else the product's variables, else the server's configuration. The
 * variables of an installed server's unit count after our own. After a failure it has those that
 * could be had. */
bool target_complete(const struct settings *settings, const struct profile *profile,
                     struct target *target, struct error *err);

/* Loads its credentials again without the server's configuration. What that gave stays. */
bool target_reload(const struct settings *settings, struct target *target, struct error *err);

/* Sends the target another way, where the route's TLS files stand for the server's configuration.
 * `origin` says where it came from. */
bool target_take_route(const struct settings *settings, const struct server_route *route,
                       const char *origin, struct target *target, struct error *err);

/* The way that it goes now. False if a path is too long for a route. */
bool target_route(const struct target *target, struct server_route *route);

#endif
