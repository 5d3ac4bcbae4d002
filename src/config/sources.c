#include "config/sources.h"

#include <stdlib.h>
#include <string.h>

#include "init/install.h"
#include "init/variables.h"
#include "os/file.h"
#include "os/system.h"
#include "util/log.h"

#define NAME_MAX_LENGTH 96

bool sources_read_environment(struct sources *sources, struct error *err)
{
    struct error later;
    bool ok = true;
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        char name[OPTION_VARIABLE_MAX];
        options_variable(OPTIONS[i].name, name);
        const char *value = OPTIONS[i].flag_only ? NULL : os_getenv(name);
        if (value)
            ok &= options_add(&sources->environment, &OPTIONS[i], NULL, value, name,
                              ok ? err : &later);
    }
    return options_drop_untrusted(&sources->environment, NULL, ok ? err : &later) && ok;
}

/* The file that a flag or a variable names; NULL if none does. */
static const char *named_file(const struct sources *sources)
{
    const char *flag = options_last(&sources->flags, "config");
    return flag ? flag : options_last(&sources->environment, "config");
}

bool sources_read_file(struct sources *sources, struct error *err)
{
    char fallback[OS_PATH_MAX];
    const char *named = named_file(sources);
    if (!named && !os_default_config_path(fallback, sizeof fallback))
        return true;
    if (config_file_read(named ? named : fallback, &sources->file, err))
        return true;
    bool absent = err->kind == ERR_NOT_FOUND;
    err->kind = ERR_USAGE;
    return absent && !named;
}

/* A later release may have installed an option that this one does not know. */
static void add_installed(struct option_values *values, const char *name, const char *value,
                          const char *origin)
{
    const struct option_spec *spec = options_find(name);
    struct error err;
    if (value && spec && !options_add(values, spec, NULL, value, origin, &err))
        log_warning("ignoring %s", err.text);
}

static void add_flags(struct option_values *values, char *const *flags, const char *origin,
                      bool of_events)
{
    for (char *const *flag = flags; flag && *flag; flag++) {
        char name[NAME_MAX_LENGTH];
        const char *start = *flag + strspn(*flag, "-");
        size_t length = strcspn(start, "=");
        text_copy_n(name, sizeof name, start, length);
        const struct option_spec *spec = options_find(name);
        if (spec && (of_events || !spec->per_occasion))
            add_installed(values, name, start[length] ? start + length + 1 : "true", origin);
    }
}

struct reading {
    struct sources *sources;
    bool of_events;
};

static void take_installation(void *context, const struct installed *installed)
{
    const struct reading *reading = context;
    struct sources *sources = reading->sources;
    struct installation *installation =
        sources->installed_count < SOURCES_INSTALLED_MAX ? calloc(1, sizeof *installation) : NULL;
    if (!installation) {
        log_warning("ignoring what is installed for %s: there is no room for it", installed->name);
        return;
    }
    sources->installed[sources->installed_count++] = installation;
    text_copy(installation->name, sizeof installation->name, installed->name);
    text_copy(installation->unit, sizeof installation->unit, installed->unit);
    installation->variables = init_variables_new(installed->unit);
    sources_stem(installed->program, installation->program);
    add_flags(&installation->given, installed->options, installed->origin, reading->of_events);
    if (!options_drop_untrusted(&installation->given, installed->origin, &installation->trouble))
        log_warning("ignoring %s", installation->trouble.text);
    add_flags(&installation->added, installed->defaults, installed->origin, reading->of_events);
    add_installed(&installation->given, "mode", installed->mode, installed->origin);
    add_installed(&installation->added, "state-dir", installed->state_dir, installed->origin);
    const char *file = named_file(sources) ? NULL : options_last(&installation->given, "config");
    installation->has_file = file != NULL;
    if (!file || config_file_read(file, &installation->file, &installation->trouble))
        error_clear(&installation->trouble);
    else
        installation->trouble.kind = ERR_USAGE;
}

void sources_read_installed(struct sources *sources, bool of_events)
{
    installed_each(take_installation, &(struct reading){sources, of_events});
}

void sources_free_installed(struct sources *sources)
{
    while (sources->installed_count > 0) {
        struct installation *installation = sources->installed[--sources->installed_count];
        options_free(&installation->given);
        options_free(&installation->added);
        options_free(&installation->file);
        init_variables_free(installation->variables);
        free(installation);
    }
}

void sources_free(struct sources *sources)
{
    options_free(&sources->flags);
    options_free(&sources->environment);
    options_free(&sources->file);
    sources_free_installed(sources);
}

const struct option_values *sources_file(const struct sources *sources,
                                         const struct installation *installation)
{
    return installation && installation->has_file ? &installation->file : &sources->file;
}

void sources_merge(const struct sources *sources, const struct installation *installation,
                   const char *section, struct settings *settings)
{
    options_defaults(settings);
    options_apply(sources_file(sources, installation), NULL, settings);
    if (section)
        options_apply(sources_file(sources, installation), section, settings);
    if (installation) {
        options_apply(&installation->added, NULL, settings);
        options_apply(&installation->given, NULL, settings);
        settings->unit_variables = installation->variables;
    }
    options_apply(&sources->environment, NULL, settings);
    options_apply(&sources->flags, NULL, settings);
}

const char *sources_typed_group(const struct sources *sources)
{
    const char *flag = options_last(&sources->flags, "group");
    return flag ? flag : options_last(&sources->environment, "group");
}

const struct installation *sources_group_installation(const struct sources *sources,
                                                      const char *group,
                                                      const struct installation *except)
{
    for (size_t i = 0; group && i < sources->installed_count; i++)
        if (sources->installed[i] != except &&
            text_equal(options_last(&sources->installed[i]->given, "group"), group))
            return sources->installed[i];
    return NULL;
}

void sources_stem(const char *path, char stem[INIT_UNIT_MAX])
{
    for (const char *at = path; at && *at; at++)
        if (*at == '/' || (*at == '\\' && !text_ends_with(path, ".service")))
            path = at + 1;
    text_copy(stem, INIT_UNIT_MAX, path);
    if (text_ends_with(stem, ".service") || text_ends_with(stem, ".exe"))
        *strrchr(stem, '.') = '\0';
}

bool sources_same_stem(const char *a, const char *b)
{
    char first[INIT_UNIT_MAX];
    char second[INIT_UNIT_MAX];
    sources_stem(a, first);
    sources_stem(b, second);
    return first[0] && text_equal_nocase(first, second);
}

const struct installation *sources_installation(const struct sources *sources, const char *name)
{
    for (size_t i = 0; i < sources->installed_count; i++)
        if (sources_same_stem(sources->installed[i]->name, name) ||
            sources_same_stem(sources->installed[i]->unit, name))
            return sources->installed[i];
    return NULL;
}
