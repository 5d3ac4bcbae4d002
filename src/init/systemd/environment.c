/* A file that another account can write may have changed since systemd read it, so its contents
 * cannot tell us what to drop. Each value is looked up afresh in root's own sources instead. */
#include "init/systemd/systemd.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "init/systemd/launch.h"
#include "init/systemd/systemd_properties.h"
#include "init/systemd/systemd_settings.h"
#include "init/variables.h"
#include "os/file.h"
#include "os/linux/inspect_account.h"
#include "os/system.h"
#include "util/duration.h"
#include "util/log.h"

#define LIST_MAX ((size_t)16 * 1024 * 1024)
#define ASK_EVERY_MS MINUTES(1)

static const char *first_open(const struct buffer *files)
{
    const char *file = buffer_next_string(files, NULL);
    while (file && !access_is_open_to_others(file))
        file = buffer_next_string(files, file);
    return file;
}

bool environment_open_file(const char *service, char *path, size_t size)
{
    struct buffer files = {.limit = LIST_MAX};
    struct error ignored;
    const char *open =
        systemd_service_environment_files(service, &files, &ignored) ? first_open(&files) : NULL;
    text_copy(path, size, open);
    buffer_free(&files);
    return path[0] != '\0';
}

void environment_exposure(const char *service, char *out, size_t size)
{
    char path[OS_PATH_MAX];
    out[0] = '\0';
    if (environment_open_file(service, path, sizeof path) && systemd_service_has_bare_hook(service))
        text_format(out, size,
                    "%s runs bowout's hooks as root with the variables of %s, which others than "
                    "root can change",
                    service, path);
}

/* In a list of variables, an item that begins with this mark says where those after it are set. No
 * name can begin with it, since it starts a comment. */
#define PLACE_MARK '#'

/* `level` is that of the log's line about a file that cannot be read. */
static void add_roots_files(const struct buffer *files, struct buffer *trusted,
                            enum log_level level)
{
    for (const char *file = NULL; (file = buffer_next_string(files, file));) {
        glob_t found = {0};
        bool any = !access_is_open_to_others(file) && glob(file, 0, NULL, &found) == 0;
        for (size_t i = 0; any && i < found.gl_pathc; i++) {
            struct buffer text = {.limit = LIST_MAX};
            struct error err;
            buffer_format(trusted, "%c%s%c", PLACE_MARK, found.gl_pathv[i], 0);
            if (os_file_read(found.gl_pathv[i], &text, &err))
                systemd_variables_parse(buffer_text(&text), trusted);
            else
                log_write(level, "%s", err.text);
            buffer_free(&text);
        }
        globfree(&found);
    }
}

/* The last assignment counts. */
static const char *look_up_with_place(const struct buffer *list, const char *name,
                                      const char **place)
{
    const char *value = NULL;
    const char *here = NULL;
    size_t length = strlen(name);
    for (const char *item = NULL; (item = buffer_next_string(list, item));) {
        if (item[0] == PLACE_MARK) {
            here = item + 1;
        } else if (text_starts_with(item, name) && item[length] == '=') {
            value = item + length + 1;
            *place = here;
        }
    }
    return value;
}

static const char *look_up(const struct buffer *list, const char *name)
{
    const char *place = NULL;
    return look_up_with_place(list, name, &place);
}

/* What systemd gives every command. No hook needs these, and their loss is no news. */
static bool is_routine(const char *name)
{
    static const char *const NAMES[] = {"HOME",           "LOGNAME", "USER",   "SHELL",
                                        "JOURNAL_STREAM", "PIDFILE", "TMPDIR", "MAINPIDFDID"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (text_equal(name, NAMES[i]))
            return true;
    return text_starts_with(name, "SYSTEMD_EXEC_") || text_starts_with(name, "MEMORY_PRESSURE_") ||
           text_ends_with(name, "_DIRECTORY");
}

static void put(const char *name, const char *value)
{
    if (value && setenv(name, value, 1) != 0)
        log_warning("cannot set $%s", name);
}

/* Only the names that we were given, so that UnsetEnvironment= holds. */
static void restore(const struct buffer *given, const struct buffer *trusted, const char *why)
{
    for (const char *item = NULL; (item = buffer_next_string(given, item));) {
        char name[256];
        size_t length = strcspn(item, "=");
        if (!item[length] || !text_copy_n(name, sizeof name, item, length))
            continue;
        const char *value = trusted == given ? item + length + 1 : look_up(trusted, name);
        put(name, value);
        if ((!value || !text_equal(value, item + length + 1)) && !is_routine(name))
            log_warning("ignoring $%s: %s", name, why);
    }
}

static void restore_roots(const char *service, const struct buffer *given, const char *open_file,
                          const struct buffer *files)
{
    struct buffer trusted = {.limit = LIST_MAX};
    struct error err;
    char why[LOG_LINE_MAX];
    (void)os_file_read("/proc/1/environ", &trusted, &err); /* for PassEnvironment= */
    buffer_append(&trusted, "", 1);
    if (!systemd_service_environment(service, &trusted, &err))
        log_warning("%s", err.text);
    add_roots_files(files, &trusted, LOG_LEVEL_WARNING);
    text_format(why, sizeof why, "it may come from %s, which others than root can change",
                open_file);
    restore(given, &trusted, why);
    /* The server may have exited since we were started. */
    put("EXIT_CODE", look_up(&trusted, "EXIT_CODE"));
    put("EXIT_STATUS", look_up(&trusted, "EXIT_STATUS"));
    buffer_free(&trusted);
}

/* The environment is empty meanwhile, since libsystemd reads it too. */
static void sift(const struct buffer *given, bool launched)
{
    const struct buffer nothing = {0};
    struct buffer files = {.limit = LIST_MAX};
    char service[INIT_UNIT_MAX];
    struct error err;
    bool is_root = geteuid() == 0;
    bool in_service = is_root && systemd_service_of(0, service);
    bool known = in_service && systemd_service_environment_files(service, &files, &err);
    const char *open_file = known ? first_open(&files) : NULL;
    if (open_file)
        restore_roots(service, given, open_file, &files);
    else if (in_service && !known)
        restore(given, &nothing, err.text);
    else if (is_root && !in_service && launched)
        restore(given, &nothing, "outside a systemd service, its source cannot be told");
    else
        restore(given, given, NULL);
    buffer_free(&files);

    /* What systemd starts stands in the server's WorkingDirectory=. */
    char folder[OS_PATH_MAX];
    if (in_service && (launched || getppid() == 1) &&
        (!getcwd(folder, sizeof folder) || access_is_open_to_others(folder)) && chdir("/") != 0)
        abort();
}

static bool is_hook(char **argv)
{
    for (; *argv && !text_equal(*argv, "--"); argv++)
        if (text_equal(*argv, "hook"))
            return true;
    return false;
}

void init_distrust_environment(char **argv)
{
    struct buffer given = {.limit = LIST_MAX};
    /* A unit's variables always include systemd's own, so a file cannot feign this. */
    bool launched = environ[0] != NULL;
    for (char **entry = environ; *entry; entry++)
        launched &= text_starts_with(*entry, LAUNCH_HELD);
    if (!launched && (geteuid() != 0 || !is_hook(argv)))
        return;
    for (char **entry = environ; *entry; entry++) {
        const char *item = *entry + (launched ? strlen(LAUNCH_HELD) : 0);
        buffer_append(&given, item, strlen(item) + 1);
    }
    static char *empty[] = {NULL};
    environ = empty;
    sift(&given, launched);
    buffer_free(&given);

    /* Again from the start, for those of root's variables that the loader and libraries read. */
    char program[OS_PATH_MAX];
    struct error ignored;
    if (launched && os_program_path(program, sizeof program, &ignored))
        execv(program, argv);
}

/* What systemd says of a unit's variables. */
struct declaration {
    struct buffer assignments;
    struct buffer files;
    struct buffer unset;
};

struct init_variables {
    char unit[INIT_UNIT_MAX];
    int64_t ask_at;
    struct declaration declared;
    struct buffer first; /* `now`, as the first read left it */
    struct buffer now;
};

struct init_variables *init_variables_new(const char *unit)
{
    struct init_variables *variables =
        os_is_privileged() && text_is_set(unit) ? calloc(1, sizeof *variables) : NULL;
    if (variables) {
        text_copy(variables->unit, sizeof variables->unit, unit);
        variables->first.limit = variables->now.limit = LIST_MAX;
    }
    return variables;
}

static void free_declaration(struct declaration *declaration)
{
    buffer_free(&declaration->assignments);
    buffer_free(&declaration->files);
    buffer_free(&declaration->unset);
}

void init_variables_free(struct init_variables *variables)
{
    if (!variables)
        return;
    free_declaration(&variables->declared);
    buffer_free(&variables->first);
    buffer_free(&variables->now);
    free(variables);
}

static void ask_systemd(struct init_variables *variables)
{
    const char *unit = variables->unit;
    struct declaration fresh = {{.limit = LIST_MAX}, {.limit = LIST_MAX}, {.limit = LIST_MAX}};
    struct error err;
    buffer_format(&fresh.assignments, "%cthe environment of %s%c", PLACE_MARK, unit, 0);
    if (!systemd_service_environment(unit, &fresh.assignments, &err) ||
        !systemd_service_environment_files(unit, &fresh.files, &err) ||
        !systemd_service_unset_environment(unit, &fresh.unset, &err)) {
        log_debug("reading the variables of %s: %s", unit, err.text);
        free_declaration(&fresh);
        return;
    }
    free_declaration(&variables->declared);
    variables->declared = fresh;
    variables->ask_at = os_clock_ms() + ASK_EVERY_MS;
}

void init_variables_read(struct init_variables *variables)
{
    if (!variables)
        return;
    if (os_clock_ms() >= variables->ask_at)
        ask_systemd(variables);
    const struct declaration *declared = &variables->declared;
    struct buffer *now = &variables->now;
    buffer_free(now);
    buffer_append(now, buffer_text(&declared->assignments), declared->assignments.length);
    add_roots_files(&declared->files, now, LOG_LEVEL_DEBUG);
    if (now->failed)
        buffer_free(now); /* its last value may have been cut */
    if (!variables->first.length)
        buffer_append(&variables->first, buffer_text(now), now->length);
}

/* An item of UnsetEnvironment= is a name, or a whole assignment. */
static bool is_unset(const struct buffer *unset, const char *name, const char *value)
{
    for (const char *item = NULL; (item = buffer_next_string(unset, item));)
        if (text_equal(item, name))
            return true;
    return text_equal(look_up(unset, name), value);
}

const char *init_variables_get(const struct init_variables *variables, const char *name,
                               char *origin, size_t size)
{
    const char *place = NULL;
    const char *value = variables ? look_up_with_place(&variables->now, name, &place) : NULL;
    if (!text_is_set(value) || is_unset(&variables->declared.unset, name, value))
        return NULL;
    text_format(origin, size, "%s in %s", name, place);
    return value;
}

const char *init_variables_get_own(const struct init_variables *variables, const char *name)
{
    const char *value = os_getenv(name);
    bool is_copy = value && variables && text_equal(value, look_up(&variables->first, name)) &&
                   !is_unset(&variables->declared.unset, name, value);
    return is_copy ? NULL : value;
}

bool init_variables_drop_own(const char *name)
{
    return os_getenv(name) && unsetenv(name) == 0;
}
