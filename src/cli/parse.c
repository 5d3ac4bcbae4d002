/* From arguments, variables and bowout.conf to one invocation. */
#include <string.h>

#include "cli/cli.h"
#include "os/system.h"

#define WORD_MAX 96

static bool set_command(struct invocation *invocation, const char *word, struct error *err)
{
    const char *nearest = NULL;
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (text_equal(COMMANDS[i].name, word)) {
            invocation->command = &COMMANDS[i];
            return true;
        }
        if (!nearest && text_distance(COMMANDS[i].name, word) <= 2)
            nearest = COMMANDS[i].name;
    }
    if (nearest)
        return error_set(err, ERR_USAGE, "unknown command '%s': did you mean %s?", word, nearest);
    return error_set(err, ERR_USAGE, "unknown command '%s': see `bowout --help`", word);
}

static bool add_word(struct invocation *invocation, const char *word, struct error *err)
{
    const struct command *command = invocation->command;
    if (!command && text_equal(word, "help"))
        return options_add(&invocation->sources.flags, options_find("help"), NULL, "true", "--help",
                           err);
    if (!command)
        return set_command(invocation, word, err);
    if (invocation->operand_count < command->max_operands) {
        invocation->operands[invocation->operand_count++] = word;
        return true;
    }
    return error_set(err, ERR_USAGE, "unexpected argument '%s'%s; usage: bowout %s %s", word,
                     command->takes_command ? ": put -- before the command to run" : "",
                     command->name, command->usage);
}

static bool add_letters(struct invocation *invocation, const char *letters, struct error *err)
{
    for (const char *letter = letters + 1; *letter; letter++) {
        const struct option_spec *spec = NULL;
        for (size_t i = 0; i < OPTION_COUNT; i++)
            if (OPTIONS[i].letter == *letter)
                spec = &OPTIONS[i];
        char origin[] = {'-', *letter, '\0'};
        if (!spec)
            return error_set(err, ERR_USAGE, "unknown option '%.*s': see `bowout --help`",
                             (int)strcspn(letters, "="), letters);
        if (!options_add(&invocation->sources.flags, spec, NULL, "true", origin, err))
            return false;
    }
    return true;
}

/* Takes its value from the next word if need be, and then advances *words. An unknown flag's value
 * is never repeated: it may be a secret. */
static bool add_flag(struct invocation *invocation, char ***words, struct error *err)
{
    const char *word = **words;
    char flag[WORD_MAX];
    size_t length = strcspn(word, "=");
    text_copy_n(flag, sizeof flag, word, length);
    const struct option_spec *spec = options_find(flag + 2);
    if (!spec) {
        const char *nearest = options_nearest(flag + 2);
        if (nearest)
            return error_set(err, ERR_USAGE, "unknown option '%s': did you mean --%s?", flag,
                             nearest);
        return error_set(err, ERR_USAGE, "unknown option '%s': see `bowout --help`", flag);
    }
    const char *value = "true";
    const char *next = (*words)[1];
    if (word[length] == '=')
        value = word + length + 1;
    else if (spec->type != OPTION_FLAG && (!next || text_starts_with(next, "--")))
        return error_set(err, ERR_USAGE, "%s needs a value: %s", flag, spec->argument);
    else if (spec->type != OPTION_FLAG)
        value = *++*words;
    return options_add(&invocation->sources.flags, spec, NULL, value, flag, err);
}

/* Goes on past a mistake, so that --json is honoured wherever it stands. */
static bool read_arguments(char **words, struct invocation *invocation, struct error *err)
{
    struct error later;
    bool ok = true;
    for (; *words && !text_equal(*words, "--"); words++) {
        struct error *into = ok ? err : &later;
        if (text_starts_with(*words, "--"))
            ok &= add_flag(invocation, &words, into);
        else if (**words == '-' && (*words)[1])
            ok &= add_letters(invocation, *words, into);
        else
            ok &= add_word(invocation, *words, into);
    }
    if (*words && words[1])
        invocation->child = words + 1;
    return ok;
}

static bool check_shape(const struct invocation *invocation, struct error *err)
{
    const struct command *command = invocation->command;
    if (!command)
        return error_set(err, ERR_USAGE, "no command was given: see `bowout --help`");
    for (size_t i = 0; i < invocation->sources.flags.count; i++) {
        const struct option_spec *spec = invocation->sources.flags.items[i].spec;
        if (spec->exclusive && !(spec->commands & command->bit))
            return error_set(err, ERR_USAGE, "--%s is not an option of %s: see `bowout %s --help`",
                             spec->name, command->name, command->name);
    }
    const char *problem = NULL;
    if (invocation->operand_count < command->min_operands)
        problem = "an argument is missing";
    else if (command->needs_command && !invocation->child)
        problem = "there is no command to run after --";
    else if (invocation->child && !command->takes_command)
        problem = "it runs no command, yet one follows --";
    return !problem || error_set(err, ERR_USAGE, "%s: %s; usage: bowout %s %s", command->name,
                                 problem, command->name, command->usage);
}

/* A slip in a file must not keep a server from being stopped, or from starting at boot, or bowout
 * from being removed. Someone who has just named the file by hand is told at once instead. */
static bool outlives_bad_settings(const struct invocation *invocation, bool only_the_file)
{
    unsigned command = invocation->command->bit;
    if (command != CMD_RUN)
        return command & (CMD_HOOK | CMD_PROCEED | CMD_CANCEL | CMD_UNINSTALL);
    if (!only_the_file || (invocation->settings.config && !os_getenv("INVOCATION_ID")))
        return false;
    log_warning("going on in spite of a bad setting: %s", invocation->config_trouble.text);
    return true;
}

/* For `stop` and `leave` in an ExecStop= line. Any other command may well run in a unit that is not
 * the server's, and `hook` reads the variable itself. */
static bool add_main_pid(struct invocation *invocation, struct error *err)
{
    const struct settings *settings = &invocation->settings;
    const char *pid = os_getenv("MAINPID");
    if (!pid || !(invocation->command->bit & (CMD_STOP | CMD_LEAVE)) || settings->pid ||
        settings->pidfile || settings->unit || settings->server)
        return true;
    if (!options_add(&invocation->sources.environment, options_find("pid"), NULL, pid, "$MAINPID",
                     err))
        return false;
    server_settings(&invocation->choice, &invocation->settings);
    return true;
}

/* Without a group, client agents would all go at once. A FleetLock client names its own. */
static bool check_concurrency(const struct invocation *invocation, struct error *err)
{
    const struct sources *sources = &invocation->sources;
    bool has_group = sources_typed_group(sources) || options_last(&sources->file, "group") ||
                     invocation->settings.fleetlock;
    for (size_t i = 0; i < sources->installed_count; i++)
        has_group |= options_last(&sources->installed[i]->given, "group") != NULL;
    return has_group || !options_last(&sources->flags, "concurrency") ||
           !(invocation->command->bit & (CMD_DRAIN | CMD_GUARD | CMD_INSTALL)) ||
           error_set(err, ERR_USAGE, "--concurrency needs --group: voters always go one at a time");
}

/* What the command's own words say of the server. */
static bool make_choice(struct invocation *invocation, struct error *err)
{
    struct server_choice *choice = &invocation->choice;
    unsigned command = invocation->command->bit;
    const char *operand = invocation->operands[0];
    if (command != CMD_GUARD && invocation->child)
        choice->program = invocation->child[0];
    if (command == CMD_HOOK)
        choice->set_up = "hook";
    else if (command & (CMD_RUN | CMD_DAEMON))
        choice->set_up = command == CMD_RUN ? "wrapper" : "sidecar";
    if (command == CMD_INSTALL)
        text_copy(choice->unit, sizeof choice->unit, operand);
    return command != CMD_JOIN || !operand ||
           options_add(&invocation->sources.flags, options_find("join"), NULL, operand, "--join",
                       err);
}

bool cli_parse(int argc, char **argv, struct invocation *invocation, struct error *err)
{
    memset(invocation, 0, sizeof *invocation);
    bool ok = read_arguments(argv + (argc > 0), invocation, err);
    struct error trouble;
    bool configured = sources_read_environment(&invocation->sources, &trouble);
    invocation->choice.sources = &invocation->sources;
    server_settings(&invocation->choice, &invocation->settings);
    if (!ok || invocation->settings.help || invocation->settings.version)
        return ok;
    if (!check_shape(invocation, err) || !make_choice(invocation, err))
        return false;
    struct error later;
    bool only_the_file = configured;
    configured &= sources_read_file(&invocation->sources, configured ? &trouble : &later);
    server_settings(&invocation->choice, &invocation->settings);
    /* Only now: an installed --log-file or --listen is that service's, and not this process's. */
    sources_read_installed(&invocation->sources,
                           invocation->command->bit &
                               (CMD_CHECK | CMD_INSTALL | CMD_HOOK | CMD_RUN | CMD_DAEMON));
    if (configured)
        return check_concurrency(invocation, err) && add_main_pid(invocation, err);
    invocation->config_trouble = trouble;
    *err = trouble;
    return outlives_bad_settings(invocation, only_the_file);
}

void cli_free(struct invocation *invocation)
{
    sources_free(&invocation->sources);
}
