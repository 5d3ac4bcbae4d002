/* Everything that sets an option, kept apart until it is known which server is meant. */
#ifndef BOWOUT_CONFIG_SOURCES_H
#define BOWOUT_CONFIG_SOURCES_H

#include "config/options.h"
#include "init/init.h"

#define SOURCES_INSTALLED_MAX 32

/* What `install` has set up for one server. Unset text is "". */
struct installation {
    char name[INIT_UNIT_MAX]; /* that install was given */
    char unit[INIT_UNIT_MAX]; /* that runs the server */
    char program[INIT_UNIT_MAX];
    struct option_values given; /* its options, and its mode */
    struct option_values added; /* those that install chose itself */
    bool has_file;              /* it was given a --config, which stands in for bowout.conf */
    struct option_values file;
    struct error trouble;             /* with that file */
    struct init_variables *variables; /* of that unit; may be NULL */
};

/* Start it zeroed; sources_free() frees it. Settings that were merged from it point into it. */
struct sources {
    struct option_values flags;
    struct option_values environment;
    struct option_values file;
    size_t installed_count;
    struct installation *installed[SOURCES_INSTALLED_MAX];
};

/* Each keeps what it could read, also when it fails. They are called in this order. */
bool sources_read_environment(struct sources *sources, struct error *err);
bool sources_read_file(struct sources *sources, struct error *err);
/* `of_events`: the command is, sets up or checks a stop event. */
void sources_read_installed(struct sources *sources, bool of_events);

void sources_free_installed(struct sources *sources);
void sources_free(struct sources *sources);

/* From weakest to strongest: the defaults, the file, its section, the installation, the environment
 * and the flags. `installation` and `section` may be NULL. */
void sources_merge(const struct sources *sources, const struct installation *installation,
                   const char *section, struct settings *settings);

/* The keys of the file that holds for an installation, which may be NULL. */
const struct option_values *sources_file(const struct sources *sources,
                                         const struct installation *installation);

/* The installation of that name, or for that unit. NULL if there is none, or for NULL. */
const struct installation *sources_installation(const struct sources *sources, const char *name);

/* The group that a flag or a variable names; NULL if none does. */
const char *sources_typed_group(const struct sources *sources);

/* The installation that is in that group, other than `except`, which may be NULL. */
const struct installation *sources_group_installation(const struct sources *sources,
                                                      const char *group,
                                                      const struct installation *except);

/* The name of a unit or a program without its folder and suffix. */
void sources_stem(const char *path, char stem[INIT_UNIT_MAX]);
bool sources_same_stem(const char *a, const char *b);

/* config_file.c: bowout.conf. */

/* Adds each key with options_add(). ERR_NOT_FOUND if there is no such file; any other failure is
 * ERR_USAGE and names the file and line. Keys that could be read are added even then, so that a
 * stop event can go on with them. */
bool config_file_read(const char *path, struct option_values *values, struct error *err);

/* The same for a file's bytes. `name` is for messages and origins. */
bool config_file_parse(const void *data, size_t size, const char *name,
                       struct option_values *values, struct error *err);

#endif
