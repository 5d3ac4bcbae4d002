/* The server to act on: the settings, completed by discovery. */
#ifndef BOWOUT_SERVER_TARGET_H
#define BOWOUT_SERVER_TARGET_H

#include "backend/backend.h"
#include "config/settings.h"
#include "discover/profile.h"

#define TARGET_SERVERS_MAX 8
#define TARGET_NAME_MAX 128
#define TARGET_SECRET_MAX 4096

enum pid_source {
    PID_NONE,       /* no process was named or found */
    PID_OPTION,     /* --pid: not signalled until it is shown to be the server */
    PID_PIDFILE,    /* the same; the pid is 0 if the file is missing or empty */
    PID_DISCOVERED, /* the endpoint was read from this very process */
    PID_TRUSTED,    /* our own child, or the main process that the service manager names */
};

/* Unset text is "". */
struct target {
    char name[TARGET_NAME_MAX];    /* what --server calls it */
    const struct backend_ops *ops; /* NULL for --backend none */
    struct endpoint endpoint;
    struct endpoint peers[VIEW_MEMBERS_MAX];
    size_t peer_count;
    long pid;
    enum pid_source pid_source;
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

    bool leaves_known; /* its configuration was read, and says what the two signals do */
    bool leaves_on_terminate;
    bool leaves_on_interrupt;

    /* For `check` to show. */
    char member[256]; /* its name in its own configuration */
    bool configured;  /* that configuration was read */
    unsigned traits;  /* enum profile_trait */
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

struct target_names {
    size_t count;
    char names[TARGET_SERVERS_MAX][TARGET_NAME_MAX];
};

/* The servers that run on this host, as values for --server, in the fixed order in which their
 * slots are taken. Gives none if the settings already single one out, or none is found. Fails,
 * listing them, if they must not be acted on together: two of one kind may be one cluster. */
bool target_list(const struct settings *settings, struct target_names *names, struct error *err);

/* Fills `target`. `trusted_pid`, unless 0, is the server's process beyond doubt. After a failure
 * the target holds what was found; ERR_DOWN means that the named process is gone and nothing else
 * gives an endpoint. The caller calls target_forget() either way. */
bool target_resolve(const struct settings *settings, long trusted_pid, struct target *target,
                    struct error *err);

/* The same for an etcd that is about to be started with `source`. */
bool target_resolve_source(const struct settings *settings, const struct source *source,
                           struct target *target, struct error *err);

/* `pid` is 0 if the file is missing or empty. */
bool target_read_pidfile(const char *path, long *pid, struct error *err);

/* Wipes its secrets and frees what it owns. */
void target_forget(struct target *target);

#endif
