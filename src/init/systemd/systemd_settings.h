/* A unit's settings as its own files spell them, which systemd's answers do not preserve. */
#ifndef BOWOUT_INIT_SYSTEMD_SYSTEMD_SETTINGS_H
#define BOWOUT_INIT_SYSTEMD_SYSTEMD_SETTINGS_H

#include "util/buffer.h"
#include "util/error.h"

enum systemd_key {
    /* Lists, one item a line. */
    SYSTEMD_EXEC_START,
    SYSTEMD_EXEC_STOP,
    SYSTEMD_OUR_EXEC_STOP,
    /* Single values: the last assignment. */
    SYSTEMD_TYPE,
    SYSTEMD_USER,
    SYSTEMD_DYNAMIC_USER,
    SYSTEMD_NOTIFY_ACCESS,
    SYSTEMD_PROTECT_SYSTEM,
    SYSTEMD_ROOT_DIRECTORY,
    SYSTEMD_ROOT_IMAGE,
    SYSTEMD_STOP_LIMIT,
    /* Our own, which systemd passes over. */
    SYSTEMD_OUR_BUDGET,
    SYSTEMD_OUR_DEFAULTS,
    SYSTEMD_KEY_COUNT,
};

struct systemd_settings {
    struct buffer values[SYSTEMD_KEY_COUNT];
};

void systemd_settings_init(struct systemd_settings *settings);
void systemd_settings_free(struct systemd_settings *settings);

/* Lays one file's text over the settings. */
bool systemd_settings_parse(struct systemd_settings *settings, const char *text, struct error *err);

/* "" if it is unset. */
const char *systemd_setting(const struct systemd_settings *settings, enum systemd_key key);

/* A time limit: NEVER if it is "infinity" or 0, and 0 if it is unset or no time span. */
int64_t systemd_setting_limit_ms(const struct systemd_settings *settings, enum systemd_key key);

/* Appends the assignments of an EnvironmentFile= as NAME=VALUE, each ended by a zero byte. */
void systemd_variables_parse(const char *text, struct buffer *variables);

#endif
