/* Reads back the services that `install` made. */
#include <stdlib.h>
#include <string.h>

#include "init/init.h"
#include "init/install.h"
#include "init/windows/service_config.h"
#include "os/windows/win32.h"

/* A service's line always has a --log-file, and a wrapper's a --workdir. */
static bool is_added(const char *name, const char *word)
{
    char logs[OS_PATH_MAX];
    char usual[2 * OS_PATH_MAX];
    struct error ignored;

    return text_starts_with(word, "--workdir=") ||
           (folders_path(FOLDERS_MACHINE, FOLDERS_LOGS, logs, sizeof logs, &ignored) &&
            text_format(usual, sizeof usual, "--log-file=%s\\%s\\output.log", logs, name) &&
            text_equal_nocase(word, usual));
}

/* Moves the options to the front of `words`, over the program and its command. What follows
 * --log-file was not given to install. */
static void describe(char **words, struct installed *installed,
                     char *defaults[INSTALL_DEFAULTS_MAX])
{
    size_t kept = 0;
    size_t added = 0;
    bool given = true;
    char **word = words + 2;

    command_line_restore_percents(word);
    for (; *word && !text_equal(*word, "--"); word++) {
        if (!installed->unit && text_starts_with(*word, "--unit="))
            installed->unit = strchr(*word, '=') + 1;
        else if (given && !is_added(installed->name, *word))
            words[kept++] = *word;
        else if (!is_added(installed->name, *word) && added < INSTALL_DEFAULTS_MAX)
            defaults[added++] = *word;
        given &= !text_starts_with(*word, "--log-file=");
    }
    installed->program = *word ? word[1] : NULL;
    words[kept] = NULL;
    installed->options = words;
}

static void visit_service(const char *name,
                          void (*visit)(void *context, const struct installed *installed),
                          void *context)
{
    enum service_role role = service_config_role(name);
    char origin[INIT_UNIT_MAX + 16];
    struct error ignored;
    int count = 0;

    SC_HANDLE service = role == SERVICE_ROLE_FOREIGN
                            ? NULL
                            : service_config_open(name, SERVICE_QUERY_CONFIG, &ignored);
    if (!service)
        return;
    QUERY_SERVICE_CONFIGW *config = service_config_read(service);
    CloseServiceHandle(service);
    char **words = config ? command_line_split(config->lpBinaryPathName, &count) : NULL;
    if (words && count >= 2) {
        char *defaults[INSTALL_DEFAULTS_MAX + 1] = {NULL};
        struct installed installed = {.name = name,
                                      .defaults = defaults,
                                      .unit = role == SERVICE_ROLE_WRAPPER ? name : NULL,
                                      .origin = origin,
                                      .by_install = true};
        text_format(origin, sizeof origin, "the service %s", name);
        describe(words, &installed, defaults);
        visit(context, &installed);
    }
    free(words);
    free(config);
}

int64_t install_patience_ms(const char *name, const char *mode)
{
    (void)name;
    (void)mode;
    return 0;
}

bool install_sandbox_shows(long pid, const char *path)
{
    (void)pid;
    (void)path;
    return true;
}

bool install_read_gate(const char *unit, struct install_gate *gate)
{
    (void)unit;
    *gate = (struct install_gate){0};
    return false;
}

void installed_each(void (*visit)(void *context, const struct installed *installed), void *context)
{
    HKEY services = NULL;

    if (RegOpenKeyExW(HKEY_LOCAL_MACHINE, L"SYSTEM\\CurrentControlSet\\Services", 0,
                      KEY_ENUMERATE_SUB_KEYS, &services) != ERROR_SUCCESS)
        return;
    for (DWORD i = 0;; i++) {
        wchar_t wide[256]; /* the longest name of a key */
        char name[INIT_UNIT_MAX];
        DWORD length = COUNT_OF(wide);

        if (RegEnumKeyExW(services, i, wide, &length, NULL, NULL, NULL, NULL) != ERROR_SUCCESS)
            break;
        if (win32_utf8(name, sizeof name, wide))
            visit_service(name, visit, context);
    }
    RegCloseKey(services);
}
