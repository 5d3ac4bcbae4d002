/* Wires bowout into the service manager. */
#ifndef BOWOUT_INIT_INSTALL_H
#define BOWOUT_INIT_INSTALL_H

#include "util/buffer.h"
#include "util/error.h"

/* Where `install` has systemd take the call of a pod's preStop hook. */
#define INSTALL_POD_HOOK_HOST "127.0.0.1"
#define INSTALL_POD_HOOK_PORT "2378"

/* How often a member's proof is repeated. */
#define INSTALL_PROOF_EVERY_S 120

#define INSTALL_DEFAULTS_MAX 3

struct install_request {
    const char *name;           /* the unit to wire into, or the Windows service to create */
    const char *mode;           /* "hook", "sidecar" or "wrapper"; NULL for the system's default */
    char *const *options;       /* our own flags to pass on, each "--name=value", ended by NULL */
    const bool *option_is_path; /* for each: its value is a path, maybe relative to our folder */
    char *const *defaults;      /* the same for those that install sets for want of being told */
    char *const *command; /* the server's command line, ended by NULL; NULL if none was given */
    const char *account;  /* Windows; NULL for LocalService */
    const char *workdir;  /* Windows; NULL for the server's folder */
    const char *log_file; /* NULL if none was given */
    int64_t budget_ms;    /* wait + timeout + kill-after */
    int64_t reboot_ms;    /* Windows: the longest that it may keep a shutdown waiting, or NEVER */
    bool exits_1_on_stop; /* the server answers its stop signal with status 1 */
    bool follows_signal;  /* the policy is `auto`: whether it leaves is up to that signal */
    bool for_pod;         /* the unit runs the kubelet, and the server is a static pod */
    bool dry_run;
    bool shows_files; /* the text of all of them, and not only of the unit's drop-in */
};

/* How long the unit gives its server to exit, where this set-up takes that over; else 0. */
int64_t install_patience_ms(const char *name, const char *mode);

/* False if the sandbox of the unit whose process this is hides that path from it. */
bool install_sandbox_shows(long pid, const char *path);

/* Both add to `shown`, for the operator, what they write or remove, and set `changed`. A failure
 * leaves nothing half made. Both are safe to repeat, and neither restarts the server. */
bool install_apply(const struct install_request *install, struct buffer *shown, bool *changed,
                   struct error *err);
bool install_remove(const char *name, bool dry_run, struct buffer *shown, bool *changed,
                    struct error *err);

struct installed {
    const char *name;   /* "consul.service" in full, or the Windows service */
    const char *unit;   /* what runs the server: another for a Windows companion; may be NULL */
    const char *mode;   /* "hook", "sidecar" or "wrapper"; NULL for a pod, or with no modes */
    const char *origin; /* the file or service that holds the options, for messages */
    /* What install was given, each "--name=value", ended by NULL; not what it adds by itself. */
    char *const *options;
    char *const *defaults; /* what it set for want of being told, in the same form; may be NULL */
    const char *state_dir; /* the folder that install made for a wrapper's account; else NULL */
    const char *program;   /* the first word of the server's command line; NULL if not known */
    bool by_install;       /* and not wired by hand */
    int64_t budget_ms;     /* as in struct install_request; 0 if install did not give it a gate */
    const char *stop_commands; /* the unit's own at the time of such an install, one a line */
};

/* Reads back what is set up on this host, by `install` or from contrib/systemd. Needs no rights
 * and asks no daemon. What `visit` is given lives until it returns. */
void installed_each(void (*visit)(void *context, const struct installed *installed), void *context);

/* How a shutdown of this host would go for one of its servers. */
struct install_gate {
    bool outdated; /* an earlier release installed the server, and gave it no gate */
    bool stale;    /* the unit's own stop commands have changed since the install */
    bool exists;
    bool active;
    bool proves;        /* the timer of the proofs is active */
    bool puts_off;      /* a reboot, and the unit's restart, wait outside the manager's queue */
    bool could_put_off; /* the manager is new enough for that */
};

/* False if the system has no gates, cannot be asked, or has no set-up for that unit. */
bool install_read_gate(const char *unit, struct install_gate *gate);

#endif
