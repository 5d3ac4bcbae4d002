/* What the commands share. Each command is one cmd_*.c with one entry in the table of commands.c.
 */
#ifndef BOWOUT_CLI_CLI_H
#define BOWOUT_CLI_CLI_H

#include "config/options.h"
#include "run/run.h"
#include "state/report.h"
#include "util/log.h"

#define CLI_OPERANDS_MAX 4

struct invocation;

struct command {
    const char *name;
    const char *usage; /* what follows the name: "[OPTIONS] -- COMMAND..." */
    const char *summary;
    const char *description; /* paragraphs, wrapped by the reader */
    const char *examples;    /* lines */
    int (*run)(struct invocation *invocation);
    unsigned bit;
    unsigned min_operands;
    unsigned max_operands;
    bool takes_command; /* words after "--" */
    bool needs_command;
};

extern const struct command COMMANDS[];
extern const size_t COMMAND_COUNT;

struct invocation {
    const struct command *command;
    size_t operand_count;
    const char *operands[CLI_OPERANDS_MAX];
    char **child; /* the words after "--", ended by NULL; NULL if there are none */
    struct option_values flags;
    struct option_values environment;
    struct option_values file;
    struct settings settings; /* all three merged, with the file's section for --server */
    /* `hook` runs in spite of a bad variable or file, which is reported here. */
    struct error config_trouble;
};

/* Reads the arguments, the environment and bowout.conf. With --help or --version there may be no
 * command. The caller calls cli_free(), after a failure too. */
bool cli_parse(int argc, char **argv, struct invocation *invocation, struct error *err);
void cli_free(struct invocation *invocation);

/* Prints the help of one command or, for NULL, of all. */
void cli_help(const struct command *command);

/* Sends the log where the options say. */
bool cli_start_log(const struct settings *settings, struct error *err);

/* The settings for one server: as invocation->settings, but with that section and --server. */
void cli_settings_for(const struct invocation *invocation, const char *server,
                      struct settings *settings);

/* The servers that a command acts on, in the order in which their slots are taken. */
struct servers {
    size_t count;
    struct target_names names;
    struct settings settings[TARGET_SERVERS_MAX];
    struct server *opened[TARGET_SERVERS_MAX];
};

/* Fills `count` (at least 1) and `settings`: the server that the options single out, else those
 * that have a section in bowout.conf, else those that run here. Unless `several`, more than one
 * is an error that lists them. */
bool cli_servers_find(const struct invocation *invocation, bool several, struct servers *servers,
                      struct error *err);

/* The same, and opens an agent for each. The caller closes them, after a failure too. */
bool cli_servers_open(const struct invocation *invocation, bool several, struct servers *servers,
                      struct error *err);
void cli_servers_close(struct servers *servers);

/* Prints one object on standard output and releases it. */
void cli_print_json(json_t *object);

/* Adds one server's object, which it takes over, to the "servers" list of the whole host's. */
void cli_add_server_json(json_t *whole, const char *name, json_t *part);

/* Logs why an outcome is not "done", and its fix. */
void cli_log_outcome(const struct outcome *outcome);

/* Both report as the options ask (a failure on standard error; JSON) and return the exit code. */
int cli_finish(const struct invocation *invocation, const struct outcome *outcome);
int cli_fail(const struct invocation *invocation, const struct error *err);

enum colour {
    COLOUR_NONE,
    COLOUR_BOLD,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_RED,
};

/* Prints to standard output, in colour only on a terminal and without NO_COLOR. New lines in the
 * result stay; any other control character does not. */
void cli_print(enum colour colour, const char *format, ...) PRINTF_LIKE(2, 3);

int cmd_status(struct invocation *invocation);
int cmd_drain(struct invocation *invocation);
int cmd_resume(struct invocation *invocation);
int cmd_stop(struct invocation *invocation);
int cmd_leave(struct invocation *invocation);
int cmd_guard(struct invocation *invocation);
int cmd_unlock(struct invocation *invocation);
int cmd_run(struct invocation *invocation);
int cmd_daemon(struct invocation *invocation);
int cmd_hook(struct invocation *invocation);
int cmd_check(struct invocation *invocation);
int cmd_install(struct invocation *invocation);
int cmd_uninstall(struct invocation *invocation);
int cmd_join(struct invocation *invocation);
int cmd_evict(struct invocation *invocation);

#endif
