/* The value of every option, after flags, the environment and bowout.conf have been merged.
 * option_table.c has the table that fills it and owns the strings. Unset text is NULL. */
#ifndef BOWOUT_CONFIG_SETTINGS_H
#define BOWOUT_CONFIG_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SETTINGS_MAX 80

/* The default --wait of a stop event and of `resume`, and that of `guard`. */
#define SETTINGS_EVENT_WAIT_MS ((int64_t)5 * 60 * 1000)
#define SETTINGS_GUARD_WAIT_MS ((int64_t)30 * 60 * 1000)

struct init_variables;

struct settings {
    /* Which server. */
    const char *backend;
    const char *endpoint;
    const char *peers;
    int64_t pid; /* 0 if unset */
    const char *pidfile;
    const char *server;
    const char *server_config;
    const char *unit;

    /* Credentials. */
    const char *cacert;
    const char *cert;
    const char *key;
    const char *tls_server_name;
    const char *user;
    const char *password_file;
    const char *token_file;
    const char *role_id;
    const char *secret_id_file;
    struct init_variables *unit_variables; /* of an installed server's unit; may be NULL */

    /* The stop. */
    const char *policy;
    const char *stop_signal; /* "TERM" or "INT" */
    int64_t min_voters;
    int64_t expect_voters; /* 0 if unset */
    int64_t wait_ms;       /* -1 if unset: the default depends on the command */
    int64_t hold_ms;       /* NEVER for "forever" */
    int64_t reboot_hold_ms;
    int64_t timeout_ms;
    int64_t kill_after_ms;
    int64_t settle_ms; /* -1 if unset: the default depends on whether the server has changed */
    const char *to;
    const char *prefer;
    const char *reason;
    const char *snapshot;
    bool maintenance;
    bool allow_no_return;
    bool ignore_freeze;
    bool force;
    bool dry_run;

    /* A group. */
    const char *group;
    int64_t concurrency;

    /* The site's own steps. */
    const char *before_stop;
    const char *after_start;
    int64_t step_timeout_ms;
    int64_t grace_ms;

    /* Of one command each. */
    int64_t freeze_ms; /* 0 if unset */
    bool cluster;
    bool watch;
    bool no_resume;
    bool dead;
    bool all;
    bool purge;
    const char *join;
    const char *env_file;
    bool archive_data;
    const char *mode;
    const char *account;
    const char *workdir;

    /* The daemon. */
    const char *listen;
    const char *api_token_file;
    bool fleetlock;
    const char *textfile;

    /* Output and files. */
    bool json;
    bool quiet;
    bool verbose;
    bool help;
    bool version;
    const char *config;
    const char *log_file;
    const char *state_dir;

    /* Where each value that was set came from. */
    size_t origin_count;
    struct {
        const char *name;
        const char *origin;
    } origins[SETTINGS_MAX];
};

/* For an option's name: "--cacert", "BOWOUT_CACERT" or "FILE:LINE". NULL if it was not set. */
const char *settings_origin(const struct settings *settings, const char *name);

/* Do they say which of the host's servers is meant, or that none is? */
bool settings_single_out_server(const struct settings *settings);

#endif
