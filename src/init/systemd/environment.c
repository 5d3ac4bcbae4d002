/* A file that another account can write may have changed since systemd read it, so its contents
 * cannot tell us what to drop. Each value is looked up afresh in root's own sources instead. */
#include "init/systemd/systemd.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "init/systemd/launch.h"
#include "init/systemd/systemd_settings.h"
#include "os/file.h"
#include "os/linux/inspect_account.h"
#include "os/system.h"
#include "util/log.h"

#define LIST_MAX ((size_t)16 * 1024 * 1024)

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

static void add_roots_files(const struct buffer *files, struct buffer *trusted)
{
    for (const char *file = NULL; (file = buffer_next_string(files, file));) {
        glob_t found = {0};
        bool any = !access_is_open_to_others(file) && glob(file, 0, NULL, &found) == 0;
        for (size_t i = 0; any && i < found.gl_pathc; i++) {
            struct buffer text = {.limit = LIST_MAX};
            struct error err;
            if (os_file_read(found.gl_pathv[i], &text, &err))
                systemd_variables_parse(buffer_text(&text), trusted);
            else
                log_warning("%s", err.text);
            buffer_free(&text);
        }
        globfree(&found);
    }
}

/* The last assignment counts. */
static const char *look_up(const struct buffer *list, const char *name)
{
    const char *value = NULL;
    size_t length = strlen(name);
    for (const char *item = NULL; (item = buffer_next_string(list, item));)
        if (text_starts_with(item, name) && item[length] == '=')
            value = item + length + 1;
    return value;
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
    add_roots_files(files, &trusted);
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
