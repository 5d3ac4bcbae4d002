#include "discover/next_start.h"

#include <string.h>

#include "discover/processes.h"
#include "discover/profile.h"
#include "init/next_start.h"
#include "os/textfile.h"
#include "util/wrapper_line.h"

#define VARIABLE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static bool can_start(const struct source *source, const char *program)
{
    return init_next_start_finds(source->pid, program, source->workdir,
                                 values_text(&source->environment, "PATH", NULL));
}

/* Nothing is said of a container's program, since the next start may be from another image. */
static void need_program(const struct source *source, const char *program,
                         struct preflight *preflight)
{
    char root[OS_PATH_MAX];
    if (source->pid &&
        !(os_inspect_path(source->pid, "/", root, sizeof root) && init_next_start_sees(root)))
        return;
    struct preflight_item item = {.name = "program", .state = PREFLIGHT_MET};
    if (!can_start(source, program)) {
        item.state = init_next_start_sees(program) ? PREFLIGHT_UNMET : PREFLIGHT_DOUBTFUL;
        item.fix = "put the server's program back";
    }
    text_format(item.detail, sizeof item.detail, "%s is %s", program,
                item.fix ? "missing, or is not executable" : "there to be started");
    preflight_add(preflight, &item);
}

/* It is started by the name that it was called, which may be a link that has been pointed at a new
 * release. A name that is not a whole path may have been found in ways that we cannot repeat. */
static void need_own_program(const struct os_facts *facts, const struct source *source,
                             struct preflight *preflight)
{
    const char *called = buffer_text(&facts->arguments);
    bool may_be_title = strchr(called, ' '); /* written over its arguments */
    if ((source_is_absolute(called) && !may_be_title) || can_start(source, called))
        need_program(source, called, preflight);
    else if (facts->program[0])
        need_program(source, facts->program, preflight);
}

/* As systemd does it: ${NAME} anywhere, and $$ for a dollar. */
static void expand(const char *word, const struct values *variables, struct buffer *out)
{
    while (*word) {
        char name[VALUES_KEY_MAX];
        size_t length = text_starts_with(word, "${") ? strspn(word + 2, VARIABLE_CHARACTERS) : 0;
        if (length && word[2 + length] == '}' && text_copy_n(name, sizeof name, word + 2, length)) {
            buffer_append_text(out, values_text(variables, name, ""));
            word += length + 3;
        } else {
            buffer_append(out, word, 1);
            word += text_starts_with(word, "$$") ? 2 : 1;
        }
    }
}

/* A word that is $NAME alone is split into several. */
static bool add_word(const char *word, const char *origin, struct source *source, struct error *err)
{
    if (word[0] == '$' && word[1] && !word[1 + strspn(word + 1, VARIABLE_CHARACTERS)])
        return parse_words(values_text(&source->environment, word + 1, ""), origin, &source->words,
                           err);
    struct buffer text = {.limit = TEXTFILE_MAX};
    expand(word, &source->environment, &text);
    bool ok = text.failed ? error_set(err, ERR_USAGE, "%s: an argument is too long", origin)
                          : values_add(&source->words, "", buffer_text(&text), origin, 0, err);
    buffer_free(&text);
    return ok;
}

/* The first of the words that start the server, which follow "--" under `bowout run`. */
static const char *server_command(const struct buffer *words)
{
    const char *word = buffer_text(words);
    if (!wrapper_line_fits(source_file_name(word), words))
        return word;
    while (word && !text_equal(word, "--"))
        word = buffer_next_string(words, word);
    return word ? buffer_next_string(words, word) : NULL;
}

/* Replaces the arguments and variables of the running process with the unit's. What the manager
 * adds by itself, such as $CREDENTIALS_DIRECTORY, stays. */
static bool take_unit(const struct init_next_start *unit, const char *command, const char *name,
                      struct source *source, struct error *err)
{
    struct values running = source->environment;
    bool ok = true;
    source->environment = (struct values){0};
    values_free(&source->words);
    for (size_t i = 0; ok && i < running.count; i++)
        if (text_ends_with(running.items[i].key, "_DIRECTORY") ||
            text_equal(running.items[i].key, "HOME") || text_equal(running.items[i].key, "PATH"))
            ok = values_add(&source->environment, running.items[i].key, running.items[i].text, name,
                            0, err);
    values_free(&running);
    ok = ok && source_add_environment(source, &unit->variables, name, err);
    for (const char *word = command; ok && (word = buffer_next_string(&unit->words, word));)
        ok = add_word(word, name, source, err);
    return ok;
}

static bool is_the_server(const char *command, const struct next_start *start,
                          const struct os_facts *facts)
{
    return product_by_program(source_file_name(command)) == start->product ||
           text_equal(command, buffer_text(&facts->arguments));
}

/* False if the configuration need not be looked at any further. */
static bool follow_unit(const struct next_start *start, const struct init_next_start *unit,
                        const struct os_facts *facts, struct source *source,
                        struct preflight *preflight)
{
    static const struct source ON_THE_HOST = {0};
    struct error err;
    const char *command = server_command(&unit->words);
    preflight->sees_reboots = true;
    if (unit->not_at_boot[0])
        preflight_fail(
            preflight, "boot", CONCERNS_REBOOT,
            "enable it with `systemctl enable`; if something else starts it at boot, set "
            "allow-no-return in bowout.conf",
            "%s will not start at boot: it is %s, and no other unit wants it", start->unit,
            unit->not_at_boot);
    if (unit->prepares)
        preflight->doubt = "its unit runs another command first, which may see to that";
    if (unit->outdated)
        preflight->doubt = "its unit has been edited, and not yet reloaded";
    need_program(start->contained ? &ON_THE_HOST : source, unit->program, preflight);
    if (unit->missing.kind != ERR_NONE)
        preflight_add_configuration(preflight, &unit->missing);
    if (start->contained) {
        preflight->doubt = "its unit starts a container, which may have other files and settings";
        return true;
    }
    if (!command || strchr(command, '$') || !is_the_server(command, start, facts)) {
        preflight->doubt = "its unit starts it through another program, which may see to that";
        if (source->pid)
            need_own_program(facts, source, preflight);
        return true;
    }
    if (!take_unit(unit, command, start->unit, source, &err)) {
        preflight_add_configuration(preflight, &err);
        return false;
    }
    source->keeps_rights = source->pid && !unit->has_any_rights &&
                           os_inspect_keeps_rights(source->pid, unit->user, &unit->groups);
    if (command != unit->words.data)
        need_program(source, command, preflight);
    return true;
}

static bool follow(const struct next_start *start, const struct os_facts *facts,
                   struct source *source, struct preflight *preflight)
{
    struct init_next_start unit = {0};
    struct error err = {.kind = ERR_UNSUPPORTED};
    bool going = true;
    if (start->unit && init_next_start_read(start->unit, &unit, &err)) {
        going = follow_unit(start, &unit, facts, source, preflight);
    } else {
        if (err.kind != ERR_UNSUPPORTED)
            preflight->doubt = "its unit, which may have changed, cannot be read";
        if (source->pid)
            need_own_program(facts, source, preflight);
        source->keeps_rights =
            source->pid && os_inspect_keeps_rights(source->pid, NULL, &unit.groups);
    }
    init_next_start_free(&unit);
    return going;
}

void next_start_preflight(const struct next_start *start, struct preflight *preflight)
{
    struct os_facts facts = {0};
    struct source source = {.pid = start->pid};
    struct error err;
    /* One that is dying has no arguments left. */
    if (!start->pid || !os_inspect_process(start->pid, &facts, &err) || !facts.arguments.length ||
        !processes_fill_source(&facts, &source, &err))
        source.pid = 0;
    bool going = follow(start, &facts, &source, preflight);
    if (going && start->files)
        files_preflight(start->files, start->product, preflight);
    else if (going && source.pid && !start->product->preflight(&source, preflight, &err))
        preflight_add_configuration(preflight, &err);
    preflight->doubt = NULL;
    os_inspect_free(&facts);
    source_free(&source);
}
