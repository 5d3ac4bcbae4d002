#include <string.h>

#include "cli/cli.h"

#define WIDTH 79
#define OPTION_COLUMN 28

/* Wraps at spaces. The first line starts at `column`, and later ones at `indent`. */
static void print_wrapped(const char *text, size_t column, size_t indent)
{
    bool fresh = true;
    while (*text) {
        size_t length = strcspn(text, " \n");
        if (!fresh && column + 1 + length > WIDTH) {
            cli_print(COLOUR_NONE, "\n%*s", (int)indent, "");
            column = indent;
            fresh = true;
        }
        cli_print(COLOUR_NONE, "%s%.*s", fresh ? "" : " ", (int)length, text);
        column += length + !fresh;
        fresh = false;
        text += length;
        if (*text == '\n') {
            cli_print(COLOUR_NONE, "\n");
            column = 0;
            fresh = true;
        }
        text += *text != '\0';
    }
    cli_print(COLOUR_NONE, "\n");
}

static void print_option(const struct option_spec *spec)
{
    char head[128] = "  ";
    char help[512];
    if (spec->letter)
        text_append(head, sizeof head, "-%c, ", spec->letter);
    text_append(head, sizeof head, "--%s%s%s", spec->name, spec->argument ? " " : "",
                spec->argument ? spec->argument : "");
    if (strlen(head) + 2 > OPTION_COLUMN)
        cli_print(COLOUR_NONE, "%s\n%*s", head, OPTION_COLUMN, "");
    else
        cli_print(COLOUR_NONE, "%-*s", OPTION_COLUMN, head);
    text_copy(help, sizeof help, spec->help);
    if (spec->fallback)
        text_append(help, sizeof help, " Default: %s.", spec->fallback);
    print_wrapped(help, OPTION_COLUMN, OPTION_COLUMN);
}

static void print_all_options(void)
{
    const char *group = NULL;
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        if (OPTIONS[i].group != group)
            cli_print(COLOUR_BOLD, "\n%s:\n", OPTIONS[i].group);
        group = OPTIONS[i].group;
        print_option(&OPTIONS[i]);
    }
}

static void print_own_options(const struct command *command)
{
    cli_print(COLOUR_BOLD, "\nOptions:\n");
    for (size_t i = 0; i < CLI_OWN_OPTIONS_MAX && command->options[i].name; i++) {
        const struct own_option *own = &command->options[i];
        struct option_spec spec = *options_find(own->name);
        spec.help = own->help ? own->help : spec.help;
        spec.fallback = own->fallback ? own->fallback : spec.fallback;
        print_option(&spec);
    }
}

static void print_other_options(const struct command *command)
{
    char names[1024] = "`bowout --help` describes the rest:";
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        bool other = OPTIONS[i].commands & command->bit;
        for (size_t own = 0; own < CLI_OWN_OPTIONS_MAX; own++)
            other &= !text_equal(command->options[own].name, OPTIONS[i].name);
        if (other)
            text_append(names, sizeof names, " --%s", OPTIONS[i].name);
    }
    cli_print(COLOUR_NONE, "\n");
    print_wrapped(names, 0, 2);
}

static void print_examples(const char *lines)
{
    cli_print(COLOUR_BOLD, "\nExamples:\n");
    while (*lines) {
        size_t length = strcspn(lines, "\n");
        cli_print(COLOUR_NONE, "  %.*s\n", (int)length, lines);
        lines += length + (lines[length] == '\n');
    }
}

static void print_overview(void)
{
    cli_print(COLOUR_NONE, "Usage: bowout COMMAND [OPTIONS]\n\n");
    print_wrapped(
        "Makes it safe to stop a member of an etcd, Consul, Nomad or Vault cluster: waits its "
        "turn, proves that quorum will hold, and hands over leadership.",
        0, 0);
    cli_print(COLOUR_BOLD, "\nCommands:\n");
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        cli_print(COLOUR_NONE, "  %-11s%s\n", COMMANDS[i].name, COMMANDS[i].summary);
    print_all_options();
    cli_print(COLOUR_NONE, "\n");
    print_wrapped(
        "Each option is also BOWOUT_NAME in the environment and a key in bowout.conf. "
        "A duration is 500ms, 30s, 2m or bare seconds.\n\n"
        "Exit codes: 0 done, 1 failed, 2 bad usage or configuration, 3 refused as unsafe "
        "with nothing changed, 4 the server cannot be reached or rejects the credentials.",
        0, 0);
    print_examples("bowout status                            # is it safe to stop this member?\n"
                   "bowout guard -- systemctl restart etcd   # on all members: a rolling restart\n"
                   "bowout install consul                    # make stops and reboots safe\n"
                   "bowout COMMAND --help                    # more on one command");
}

void cli_help(const struct command *command)
{
    if (!command) {
        print_overview();
        return;
    }
    cli_print(COLOUR_NONE, "Usage: bowout %s %s\n\n", command->name, command->usage);
    print_wrapped(command->description, 0, 0);
    print_examples(command->examples);
    print_own_options(command);
    print_other_options(command);
}
