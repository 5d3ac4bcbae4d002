#include "init/windows/install_plan.h"

#include <string.h>

#include "os/system.h"
#include "os/windows/win32.h"
#include "util/duration.h"

#define NAME_MAX_BYTES 80
#define PRESHUTDOWN_MARGIN SECONDS(15)

/* The service manager takes these names in any language of Windows; a look-up does not. */
static const struct {
    const char *short_name;
    const char *name;
    WELL_KNOWN_SID_TYPE id;
} BUILT_IN[] = {
    {"LocalService", "NT AUTHORITY\\LocalService", WinLocalServiceSid},
    {"NetworkService", "NT AUTHORITY\\NetworkService", WinNetworkServiceSid},
    {"LocalSystem", "LocalSystem", WinLocalSystemSid},
};

/* It also becomes the name of a folder and of a registry key. */
bool install_plan_check_name(const char *name, struct error *err)
{
    char printable[NAME_MAX_BYTES + 1];

    text_copy_printable(printable, sizeof printable, name);
    if (!*name || !text_equal(printable, name) || strpbrk(name, "\\/:*?\"<>|") || *name == ' ' ||
        strchr(". ", name[strlen(name) - 1]))
        return error_set(
            err, ERR_USAGE,
            "'%s' cannot name a service: use up to %d characters, none of \\/:*?\"<>|, "
            "and no dot or space at the end",
            printable, NAME_MAX_BYTES);
    return true;
}

bool install_plan_find_account(const struct install_plan *plan, union security_id *id,
                               struct error *err)
{
    wchar_t name[COUNT_OF(plan->account)];
    wchar_t domain[256];
    DWORD domain_count = COUNT_OF(domain);
    DWORD size = sizeof *id;
    SID_NAME_USE use = SidTypeUnknown;

    for (size_t i = 0; i < COUNT_OF(BUILT_IN); i++)
        if (text_equal(plan->account, BUILT_IN[i].name))
            return CreateWellKnownSid(BUILT_IN[i].id, NULL, id, &size) ||
                   win32_error(err, "cannot find the account %s", plan->account);
    const char *account = plan->account + (text_starts_with(plan->account, ".\\") ? 2 : 0);
    if (win32_wide(name, COUNT_OF(name), account) &&
        LookupAccountNameW(NULL, name, id, &size, domain, &domain_count, &use))
        return true;
    win32_error(err, "cannot find the account %s", plan->account);
    err->kind = ERR_USAGE;
    return false;
}

static bool plan_account(const char *account, struct install_plan *plan, struct error *err)
{
    char virtual_account[sizeof plan->account];
    union security_id id;

    if (!account)
        account = BUILT_IN[0].name;
    for (size_t i = 0; i < COUNT_OF(BUILT_IN); i++)
        if (text_equal_nocase(account, BUILT_IN[i].short_name) ||
            text_equal_nocase(account, BUILT_IN[i].name))
            return text_copy(plan->account, sizeof plan->account, BUILT_IN[i].name);
    if (!text_format(plan->account, sizeof plan->account, "%s%s",
                     strpbrk(account, "\\@") ? "" : ".\\", account))
        return error_set(err, ERR_USAGE, "--account is too long");
    text_format(virtual_account, sizeof virtual_account, "NT SERVICE\\%s", plan->name);
    return text_equal_nocase(account, virtual_account) || install_plan_find_account(plan, &id, err);
}

static bool plan_role(const struct install_request *install, struct install_plan *plan,
                      struct error *err)
{
    bool wraps = install->command && install->command[0];

    plan->role = wraps ? SERVICE_ROLE_WRAPPER : SERVICE_ROLE_COMPANION;
    if (install->mode && !text_equal(install->mode, wraps ? "wrapper" : "sidecar"))
        return error_set(err, ERR_USAGE,
                         "--mode %s does not fit: on Windows a command after -- makes a wrapper, "
                         "and none makes a sidecar",
                         install->mode);
    if (install->workdir && !wraps)
        return error_set(err, ERR_USAGE, "--workdir needs a server's command after --");
    return true;
}

static bool stop_listing(void *context, const char *name)
{
    (void)context;
    (void)name;
    return false;
}

static bool plan_server(const struct install_request *install, struct install_plan *plan,
                        struct error *err)
{
    wchar_t wide[OS_PATH_MAX];
    DWORD type = 0;

    if (plan->role != SERVICE_ROLE_WRAPPER)
        return true;
    if (!command_line_find_program(install->command[0], plan->server, err)) {
        err->kind = ERR_USAGE;
        return false;
    }
    if (!win32_wide(wide, COUNT_OF(wide), plan->server) || !GetBinaryTypeW(wide, &type))
        return error_set(err, ERR_USAGE, "cannot run %s: it is not a Windows program",
                         plan->server);
    if (!win32_full_path(install->workdir ? install->workdir : plan->server, plan->workdir, err))
        return false;
    if (!install->workdir)
        win32_cut_base_name(plan->workdir);
    return os_folder_list(plan->workdir, stop_listing, NULL, err) ||
           error_set(err, ERR_USAGE, "--workdir: %s", err->text);
}

static const char *option_value(char *const *options, const char *prefix)
{
    const char *value = NULL;
    for (; options && *options; options++)
        if (text_starts_with(*options, prefix))
            value = *options + strlen(prefix);
    return value;
}

static bool plan_files(const struct install_request *install, struct install_plan *plan,
                       struct error *err)
{
    const char *state = option_value(install->options, "--state-dir=");
    char log[OS_PATH_MAX];

    plan->state_is_default = !state;
    if (state ? !win32_full_path(state, plan->state_folder, err)
              : !folders_path(FOLDERS_MACHINE, FOLDERS_STATE, plan->state_folder, OS_PATH_MAX, err))
        return false;
    plan->log_is_default = !install->log_file;
    if (plan->log_is_default) {
        if (!folders_path(FOLDERS_MACHINE, FOLDERS_LOGS, log, sizeof log, err))
            return false;
        text_append(log, sizeof log, "\\%s\\output.log", plan->name);
    }
    if (!win32_full_path(plan->log_is_default ? log : install->log_file, plan->log_file, err))
        return false;
    text_copy(plan->log_folder, sizeof plan->log_folder, plan->log_file);
    win32_cut_base_name(plan->log_folder);
    return true;
}

/* `name` ends at a '=', if it has one. */
static void add_path_option(struct buffer *line, const char *name, const char *path)
{
    char word[OS_PATH_MAX + 64];
    text_format(word, sizeof word, "%.*s=%s", (int)strcspn(name, "="), name, path);
    command_line_add(line, word);
}

/* A service starts in System32, so no path may stay relative. */
static bool add_options(struct buffer *line, const struct install_request *install,
                        struct error *err)
{
    for (size_t i = 0; install->options && install->options[i]; i++) {
        const char *option = install->options[i];
        char path[OS_PATH_MAX];

        if (text_starts_with(option, "--log-file="))
            continue;
        if (!install->option_is_path[i])
            command_line_add(line, option);
        else if (win32_full_path(option + strcspn(option, "=") + 1, path, err))
            add_path_option(line, option, path);
        else
            return false;
    }
    return true;
}

static bool plan_command_line(const struct install_request *install,
                              const struct install_plan *plan, char *const *defaults,
                              struct buffer *line, struct error *err)
{
    line->limit = COMMAND_LINE_MAX;
    command_line_start(line, plan->program);
    command_line_add(line, plan->role == SERVICE_ROLE_WRAPPER ? "run" : "daemon");
    if (!add_options(line, install, err))
        return false;
    add_path_option(line, "--log-file", plan->log_file);
    if (defaults)
        command_line_add_all(line, defaults);
    if (plan->role == SERVICE_ROLE_WRAPPER) {
        add_path_option(line, "--workdir", plan->workdir);
        command_line_add(line, "--");
        command_line_add(line, plan->server);
        command_line_add_all(line, install->command + 1);
    }
    if (!line->failed && !command_line_hide_percents(line, err))
        return false;
    return !line->failed ||
           error_set(err, ERR_USAGE, "the service's command line would be too long for Windows");
}

bool install_plan_make(const struct install_request *install, struct install_plan *plan,
                       struct error *err)
{
    plan->name = install->name;
    plan->preshutdown_ms = (DWORD)duration_min(install->reboot_ms + PRESHUTDOWN_MARGIN, MAXLONG);
    return install_plan_check_name(install->name, err) && plan_role(install, plan, err) &&
           plan_account(install->account, plan, err) && plan_server(install, plan, err) &&
           plan_files(install, plan, err) &&
           os_program_path(plan->program, sizeof plan->program, err) &&
           plan_command_line(install, plan, install->defaults, &plan->command_line, err) &&
           plan_command_line(install, plan, NULL, &plan->given_line, err);
}
