#include "init/systemd/install_plan.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_MAX ((size_t)1024 * 1024)
#define WORDS_MAX 256
#define POD "pod" /* a mode of set-up, but none that --mode has */

/* In the order in which systemd looks. */
static const char *const UNIT_FOLDERS[] = {INSTALL_UNIT_FOLDER, "/run/systemd/system",
                                           "/usr/local/lib/systemd/system",
                                           "/usr/lib/systemd/system", "/lib/systemd/system"};

/* The first line of an Exec setting, without its prefixes. */
struct command {
    char *text;
    size_t count;
    const char *words[WORDS_MAX + 1]; /* "" past the last */
    bool varies[WORDS_MAX + 1];       /* it holds a specifier or variable for systemd to fill in */
};

struct set_up {
    const char *root;
    char name[INIT_UNIT_MAX];
    const char *mode; /* NULL until one is found */
    char origin[OS_PATH_MAX];
    struct command command;
    size_t first_option;
    bool by_install;
};

/* Undoes the escapes that `install` writes. Returns the rest of the line. */
static const char *take_word(const char *at, char *out, bool *varies)
{
    for (char quote = 0; *at && *at != '\n' && (quote || !strchr(" \t", *at)); at++) {
        char digits[3];
        uint64_t byte = 0;
        if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = (char)(quote ? 0 : *at);
        } else if (text_starts_with(at, "\\x") && at[2] && at[3] &&
                   text_copy_n(digits, sizeof digits, at + 2, 2) &&
                   text_to_u64(digits, 16, &byte)) {
            *out++ = (char)byte;
            at += 3;
        } else if (at[1] && (*at == '\\' || (strchr("%$", *at) && at[1] == *at))) {
            *out++ = *++at;
        } else {
            *varies |= *at == '%' || *at == '$';
            *out++ = *at;
        }
    }
    *out = '\0';
    return at;
}

static void command_split(struct command *command, const char *line)
{
    *command = (struct command){.text = malloc(strlen(line) + 1)};
    for (size_t i = 0; i <= WORDS_MAX; i++)
        command->words[i] = "";
    line += strspn(line, "-+!@:|");
    for (char *out = command->text; out && *line && *line != '\n' && command->count < WORDS_MAX;
         out += strlen(out) + 1) {
        line = take_word(line, out, &command->varies[command->count]);
        line += strspn(line, " \t");
        command->words[command->count++] = out;
    }
}

static bool read_settings(const char *path, struct systemd_settings *settings)
{
    struct buffer text = {.limit = TEXT_MAX};
    struct error ignored;
    bool ok = os_file_read(path, &text, &ignored) &&
              systemd_settings_parse(settings, buffer_text(&text), &ignored);
    buffer_free(&text);
    return ok;
}

/* Reads a unit's own file, or else its template's. */
static bool read_unit(const char *root, const char *name, struct systemd_settings *settings,
                      char path[OS_PATH_MAX])
{
    const char *at = strchr(name, '@');
    for (size_t i = 0; i < COUNT_OF(UNIT_FOLDERS); i++)
        if (text_format(path, OS_PATH_MAX, "%s%s/%s", root, UNIT_FOLDERS[i], name) &&
            read_settings(path, settings))
            return true;
    for (size_t i = 0; at && i < COUNT_OF(UNIT_FOLDERS); i++)
        if (text_format(path, OS_PATH_MAX, "%s%s/%.*s@.service", root, UNIT_FOLDERS[i],
                        (int)(at - name), name) &&
            read_settings(path, settings))
            return true;
    return false;
}

/* Takes the line as the set-up's if it runs bowout for that mode. */
static void consider(struct set_up *set_up, const char *mode, const char *line, const char *path,
                     bool is_ours)
{
    struct command command;
    command_split(&command, line);
    const char *const *words = command.words;
    bool pod = text_equal(mode, POD);
    bool hook = pod || text_equal(mode, "hook");
    bool fits = hook
                    ? text_equal(words[1], "hook") && text_equal(words[2], pod ? "started" : "stop")
                    : text_equal(words[1], text_equal(mode, "wrapper") ? "run" : "daemon");
    if (!fits || !(is_ours || strstr(words[0], "bowout"))) {
        free(command.text);
        return;
    }
    free(set_up->command.text);
    set_up->command = command;
    set_up->mode = mode;
    set_up->first_option = hook ? 3 : 2;
    text_copy(set_up->origin, sizeof set_up->origin, path);
}

static void consider_companion(struct set_up *set_up, const char *kind, const char *mode)
{
    char name[INIT_UNIT_MAX];
    char path[OS_PATH_MAX];
    struct systemd_settings settings;
    systemd_settings_init(&settings);
    if (systemd_companion_name(kind, set_up->name, name) &&
        read_unit(set_up->root, name, &settings, path))
        consider(set_up, mode, systemd_setting(&settings, SYSTEMD_EXEC_START), path, true);
    systemd_settings_free(&settings);
}

/* Also lays the file over `all`. What `install` wrote counts before what is wired by hand. */
static void consider_drop_in(struct set_up *set_up, const char *path, struct systemd_settings *all)
{
    struct buffer text = {.limit = TEXT_MAX};
    struct systemd_settings own;
    struct error ignored;
    systemd_settings_init(&own);
    if (os_file_read(path, &text, &ignored) &&
        systemd_settings_parse(all, buffer_text(&text), &ignored) && !set_up->by_install &&
        systemd_settings_parse(&own, buffer_text(&text), &ignored)) {
        set_up->by_install = text_ends_with(path, "/" INSTALL_DROP_IN_NAME) &&
                             text_starts_with(buffer_text(&text), INSTALL_SIGNATURE);
        const char *stops = systemd_setting(&own, SYSTEMD_EXEC_STOP);
        const char *last = strrchr(stops, '\n');
        consider(set_up, "hook", stops, path, set_up->by_install);
        if (last)
            consider(set_up, "hook", last + 1, path, set_up->by_install);
        consider(set_up, "wrapper", systemd_setting(&own, SYSTEMD_EXEC_START), path,
                 set_up->by_install);
        if (strstr(buffer_text(&text), "\nWants=" SYSTEMD_SIDECAR "@"))
            consider_companion(set_up, SYSTEMD_SIDECAR, "sidecar");
        if (strstr(buffer_text(&text), "\n" INSTALL_POD_MARK))
            consider_companion(set_up, SYSTEMD_RESUME, POD);
    }
    systemd_settings_free(&own);
    buffer_free(&text);
}

/* A line that was written by hand may spell "--name value", or a bare switch. Returns the index of
 * the word after the options. The caller frees each option. */
static size_t collect_options(const struct set_up *set_up, char **options, size_t *count)
{
    const struct command *command = &set_up->command;
    size_t i = set_up->first_option;
    for (; i < command->count && !text_equal(command->words[i], "--"); i++) {
        struct buffer option = {.limit = TEXT_MAX};
        const char *word = command->words[i];
        bool has_next = i + 1 < command->count && command->words[i + 1][0] != '-';
        if (!text_starts_with(word, "--"))
            continue;
        if (strchr(word, '='))
            buffer_append_text(&option, word);
        else
            buffer_format(&option, "%s=%s", word, has_next ? command->words[++i] : "true");
        if (option.failed || command->varies[i] || text_starts_with(option.data, "--unit="))
            buffer_free(&option);
        else
            options[(*count)++] = option.data;
    }
    return i;
}

/* Moves the options that `listed` has among its words from `options` to `defaults`. */
static void set_defaults_apart(const char *listed, char **options, size_t *count, char **defaults)
{
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        const char *found = strstr(listed, options[i]);
        if (found && strchr(" ", found[strlen(options[i])]))
            *defaults++ = options[i];
        else
            options[kept++] = options[i];
    }
    options[ *count = kept] = NULL;
}

static void report(const struct set_up *set_up, const struct systemd_settings *all,
                   void (*visit)(void *context, const struct installed *installed), void *context)
{
    char *options[WORDS_MAX + 1] = {NULL};
    char *defaults[WORDS_MAX + 1] = {NULL};
    char added[OS_PATH_MAX];
    size_t count = 0;
    struct command server;
    struct installed installed = {.name = set_up->name,
                                  .unit = set_up->name,
                                  .mode = text_equal(set_up->mode, POD) ? NULL : set_up->mode,
                                  .origin = set_up->origin,
                                  .options = options,
                                  .defaults = defaults,
                                  .by_install = set_up->by_install,
                                  .budget_ms = systemd_setting_limit_ms(all, SYSTEMD_OUR_BUDGET)};
    installed.stop_commands = systemd_setting(all, SYSTEMD_OUR_EXEC_STOP);
    size_t end = collect_options(set_up, options, &count);
    bool wrapper = text_equal(set_up->mode, "wrapper");
    text_format(added, sizeof added, "--state-dir=" INSTALL_STATE_FOLDER "/%s", set_up->name);
    if (wrapper && count && text_equal(options[count - 1], added)) {
        installed.state_dir = strchr(added, '=') + 1;
        free(options[--count]);
        options[count] = NULL;
    }
    set_defaults_apart(systemd_setting(all, SYSTEMD_OUR_DEFAULTS), options, &count, defaults);
    command_split(&server, systemd_setting(all, SYSTEMD_EXEC_START));
    const struct command *owner = wrapper ? &set_up->command : &server;
    size_t first = wrapper ? end + 1 : 0;
    if (first < owner->count && !owner->varies[first])
        installed.program = owner->words[first];
    visit(context, &installed);
    free(server.text);
    while (count)
        free(options[--count]);
    for (char **option = defaults; *option; option++)
        free(*option);
}

/* The name of the service to which a drop-in belongs. */
static bool service_of(const char *path, char name[INIT_UNIT_MAX])
{
    char folder[OS_PATH_MAX];
    struct error ignored;
    return text_copy_n(folder, sizeof folder, path,
                       (size_t)(strrchr(path, '/') - path) - strlen(".d")) &&
           systemd_service_name(strrchr(folder, '/') + 1, name, &ignored);
}

void installed_each_under(const char *root,
                          void (*visit)(void *context, const struct installed *installed),
                          void *context)
{
    char path[OS_PATH_MAX];
    glob_t found = {0};
    text_format(path, sizeof path, "%s" INSTALL_UNIT_FOLDER "/*.service.d/*.conf", root);
    size_t count = glob(path, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    /* Sorted, so the drop-ins of one service follow each other. */
    for (size_t i = 0; i < count;) {
        struct set_up set_up = {.root = root};
        struct systemd_settings all;
        char name[INIT_UNIT_MAX];
        if (!service_of(found.gl_pathv[i], set_up.name)) {
            i++;
            continue;
        }
        systemd_settings_init(&all);
        (void)read_unit(root, set_up.name, &all, path);
        while (i < count && service_of(found.gl_pathv[i], name) && text_equal(name, set_up.name))
            consider_drop_in(&set_up, found.gl_pathv[i++], &all);
        if (set_up.mode)
            report(&set_up, &all, visit, context);
        free(set_up.command.text);
        systemd_settings_free(&all);
    }
    globfree(&found);
}

void installed_each(void (*visit)(void *context, const struct installed *installed), void *context)
{
    installed_each_under("", visit, context);
}
