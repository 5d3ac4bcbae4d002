/* What the commands share. Each command is one cmd_*.c with one entry in the table of commands.c.
 */
#ifndef BOWOUT_CLI_CLI_H
#define BOWOUT_CLI_CLI_H

#include "config/options.h"
#include "run/host.h"
#include "state/report.h"
#include "util/log.h"

#define CLI_OPERANDS_MAX 4
#define CLI_OWN_OPTIONS_MAX 9

struct invocation;

/* An option that a command's help describes. It only names the others that the command takes. */
struct own_option {
    const char *name;
    const char *fallback; /* its default for this command; NULL if that is the option table's */
    const char *help;     /* likewise */
};

struct command {
    const char *name;
    const char *usage; /* what follows the name: "[OPTIONS] -- COMMAND..." */
    const char *summary;
    const char *description; /* paragraphs, wrapped by the reader */
    const char *examples;    /* lines */
    struct own_option options[CLI_OWN_OPTIONS_MAX];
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
    struct sources sources;
    struct server_choice choice;
    struct settings settings; /* as far as they can be told before a server is looked for */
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

/* Prints one object on standard output and releases it. */
void cli_print_json(json_t *object);

/* Adds one server's object, which it takes over, to the "servers" list of the whole host's. */
void cli_add_server_json(json_t *whole, const char *name, json_t *part);

/* Both report as the options ask (a failure on standard error; JSON) and return the exit code. */
int cli_finish(const struct invocation *invocation, const struct outcome *outcome);
int cli_fail(const struct invocation *invocation, const struct error *err);

/* Writes each server's --textfile. */
void cli_write_textfiles(const struct local_servers *local_servers);

/* As cli_finish(), for all of a host's servers. */
int cli_finish_host(const struct invocation *invocation, const struct host *host);

/* For a host that stays drained: says so of each server that no automatic resume is set up for. */
void cli_warn_of_no_resume(struct host *host);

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
int cmd_proceed(struct invocation *invocation);
int cmd_cancel(struct invocation *invocation);
int cmd_run(struct invocation *invocation);
int cmd_daemon(struct invocation *invocation);
int cmd_hook(struct invocation *invocation);
int cmd_check(struct invocation *invocation);
int cmd_install(struct invocation *invocation);
int cmd_uninstall(struct invocation *invocation);
int cmd_join(struct invocation *invocation);
int cmd_evict(struct invocation *invocation);
int cmd_wait(struct invocation *invocation);
int cmd_history(struct invocation *invocation);
int cmd_freeze(struct invocation *invocation);
int cmd_thaw(struct invocation *invocation);
int cmd_handover(struct invocation *invocation);

/* Checks one server, and returns whether nothing failed. With `report` NULL it prints the findings
 * from that level up, and for FINDING_OK all that `check` does. Otherwise it prints nothing and
 * gives the JSON object, which the caller owns. */
bool cmd_check_server(struct server *server, enum finding_level least, json_t **report);

/* What `install` and `uninstall` did or would do, and then `shown`. Prints that, or returns it as
 * JSON. */
json_t *cmd_install_report(const struct invocation *invocation, const struct buffer *shown,
                           bool changed, const char *code);

/* shell.c. A unit's stop gets nothing from the shell in which `install` or `check` is typed. */

/* Does `install` write this option into the units? */
bool shell_option_is_installed(const struct option_spec *spec);

/* Forgets our variables that would decide how a server is found, reached or stopped, and lists
 * their names in `dropped`. Servers that were opened before must have been closed. */
bool shell_drop_variables(struct invocation *invocation, char dropped[ERROR_TEXT_MAX],
                          struct error *err);

/* Gives a server that is not installed yet the variables of its unit. The caller frees the result
 * with init_variables_free(), once the server is closed. */
struct init_variables *shell_lend_unit_variables(struct server *server);

/* Columns of text on standard output. */

#define TABLE_COLUMNS_MAX 10

struct table_row {
    char cells[TABLE_COLUMNS_MAX][ERROR_TEXT_MAX];
    enum colour colours[TABLE_COLUMNS_MAX];
};

/* Is given a zeroed row. A cell that it leaves empty shows as "-", unless it is the last. */
typedef void table_filler(const void *context, size_t index, struct table_row *row);

/* `titles` is ended by NULL. Whatever a cell holds, it stays in its place. */
void table_print(const char *const *titles, size_t rows, table_filler *fill, const void *context);

#endif
