/* What the system will do at a server's next start. Nothing here runs or changes anything. */
#ifndef BOWOUT_INIT_NEXT_START_H
#define BOWOUT_INIT_NEXT_START_H

#include "os/file.h"

struct init_next_start {
    char program[OS_PATH_MAX];
    /* These three hold strings that each end in a zero byte. */
    struct buffer words;     /* the command line, with its variables not yet expanded */
    struct buffer variables; /* "NAME=value", with those of its files; the last of a name counts */
    struct buffer groups;    /* that its unit names for it */
    char user[128];          /* "" for root */
    bool has_any_rights;     /* it is given a capability that overrides the modes of files */
    /* Unless "", the state of a unit that nothing starts at boot, such as "disabled". */
    char not_at_boot[32];
    bool prepares;        /* a command that is not bowout's runs before it */
    bool outdated;        /* the unit's files have changed since the manager read them */
    struct error missing; /* unless ERR_NONE, a file of variables that it must have is not there */
};

/* As the manager now has the unit. ERR_UNSUPPORTED where a start repeats the last one. The caller
 * calls init_next_start_free(), after a failure too. */
bool init_next_start_read(const char *unit, struct init_next_start *start, struct error *err);

static inline void init_next_start_free(struct init_next_start *start)
{
    buffer_free(&start->words);
    buffer_free(&start->variables);
    buffer_free(&start->groups);
}

/* Would the process `pid` (0: ourselves) find a file to execute by this name, from `workdir` and
 * with this $PATH (NULL: the usual one)? True too if we have no right to look. */
bool init_next_start_finds(long pid, const char *program, const char *workdir, const char *search);

/* Will the next start find at its path what we find at ours? Not if that is inside a container, or
 * in a place for files that are made anew for each run or boot. */
bool init_next_start_sees(const char *path);

#endif
