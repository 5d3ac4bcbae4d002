/* The one table of options. It drives flags, BOWOUT_* variables, bowout.conf, --help, the manual
 * pages and shell completion. */
#ifndef BOWOUT_CONFIG_OPTIONS_H
#define BOWOUT_CONFIG_OPTIONS_H

#include "config/settings.h"
#include "util/error.h"

/* Commands, as bits. */
enum {
    CMD_STATUS = 1 << 0,
    CMD_DRAIN = 1 << 1,
    CMD_RESUME = 1 << 2,
    CMD_STOP = 1 << 3,
    CMD_LEAVE = 1 << 4,
    CMD_GUARD = 1 << 5,
    CMD_RUN = 1 << 6,
    CMD_DAEMON = 1 << 7,
    CMD_HOOK = 1 << 8,
    CMD_CHECK = 1 << 9,
    CMD_INSTALL = 1 << 10,
    CMD_UNINSTALL = 1 << 11,
    CMD_UNLOCK = 1 << 12,
    CMD_JOIN = 1 << 13,
    CMD_EVICT = 1 << 14,
    CMD_PROCEED = 1 << 15,
    CMD_HISTORY = 1 << 16,
    CMD_FREEZE = 1 << 17,
    CMD_THAW = 1 << 18,
    CMD_HANDOVER = 1 << 19,
    CMD_CANCEL = 1 << 20,
    CMD_WAIT = 1 << 21,
    CMD_ALL = (1 << 22) - 1,
};

enum option_type {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_PATH,
    OPTION_COMMAND, /* text that we run, so root takes it only from where root alone can write */
    OPTION_CHOICE,  /* one of the words in `argument`, which '|' separates */
    OPTION_NUMBER,  /* 1 or more */
    OPTION_DURATION,
    OPTION_LIMIT, /* a duration, or "forever" */
    OPTION_URL,
    OPTION_URLS,
};

struct option_spec {
    const char *name; /* "kill-after": --kill-after, BOWOUT_KILL_AFTER, kill-after in the file */
    const char *argument; /* for --help; NULL for a flag */
    const char *group;
    const char *help;
    const char *fallback; /* the default, in words; may be NULL */
    size_t offset;        /* in struct settings */
    enum option_type type;
    unsigned commands; /* those that it means something to, and whose --help lists it */
    char letter;       /* its short form, or 0 */
    bool exclusive;    /* as a flag of any other command it is an error, not ignored */
    bool per_occasion; /* as given to install it is the stop event's, and not a command's own */
    bool flag_only;    /* no variable or key sets it */
};

extern const struct option_spec OPTIONS[];
extern const size_t OPTION_COUNT;

/* Whatever its case, and with '_' or '-'. NULL if there is none. */
const struct option_spec *options_find(const char *name);

bool options_is_credential(const struct option_spec *spec);

/* The variable that sets the option with that name, such as BOWOUT_KILL_AFTER. */
#define OPTION_VARIABLE_MAX 96
void options_variable(const char *name, char out[OPTION_VARIABLE_MAX]);

/* The name nearest to a misspelt one, or NULL if none is near. */
const char *options_nearest(const char *name);

/* One source of values, in the order given. Start it zeroed; options_free() frees it. */
struct option_values {
    size_t count;
    struct option_value {
        const struct option_spec *spec;
        char *section; /* in bowout.conf, the server that it is for; NULL for all */
        char *value;   /* "true" or "false" for a flag */
        char *origin;
    } * items;
};

/* Checks a value and adds a copy of it. The error names `origin`. */
bool options_add(struct option_values *values, const struct option_spec *spec, const char *section,
                 const char *value, const char *origin, struct error *err);
void options_free(struct option_values *values);

/* For values from the environment (`file` is NULL) or a file: takes out the commands that we may
 * not run from there, and then fails. */
bool options_drop_untrusted(struct option_values *values, const char *file, struct error *err);

/* The last value of the option with that name, in any section; NULL if there is none. */
const char *options_last(const struct option_values *values, const char *name);

void options_defaults(struct settings *settings);

/* Lays the values of one section (NULL: those outside any) over `settings`, which then points
 * into `values`. */
void options_apply(const struct option_values *values, const char *section,
                   struct settings *settings);

#endif
