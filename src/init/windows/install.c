#include "init/install.h"

#include "init/windows/install_plan.h"
#include "os/system.h"
#include "os/windows/log_file.h"
#include "util/duration.h"

#include <sddl.h>
#include <stdlib.h>
#include <string.h>

#define COMPANION_STOP_PATIENCE SECONDS(60)

/* Windows' default, less the right of every user and service to send controls from 128 up. */
#define SERVICE_RULES                                                                              \
    L"D:(A;;CCLCSWRPWPDTLOCRRC;;;SY)(A;;CCDCLCSWRPWPDTLOCRSDRCWDWO;;;BA)"                          \
    L"(A;;CCLCSWLORC;;;IU)(A;;CCLCSWLORC;;;SU)"

/* Of each path that the service needs, the topmost part that did not exist yet, or "". */
struct fresh_paths {
    char log[OS_PATH_MAX];
    char state[OS_PATH_MAX];
};

static bool need_administrator(const char *verb, const char *name, struct error *err)
{
    return security_is_administrator() ||
           error_set(err, ERR_SYSTEM,
                     "cannot %s the service %s without administrator rights: use a prompt that "
                     "was opened with \"Run as administrator\"",
                     verb, name);
}

static void find_fresh(const char *path, char fresh[OS_PATH_MAX])
{
    char part[OS_PATH_MAX];

    fresh[0] = '\0';
    text_copy(part, sizeof part, path);
    for (bool more = true; more && !os_file_exists(part); more = win32_cut_base_name(part))
        text_copy(fresh, OS_PATH_MAX, part);
}

/* Only what is empty can go, apart from a log file that we have just made. */
static void remove_fresh(const char *path, const char *fresh)
{
    char part[OS_PATH_MAX];
    wchar_t wide[OS_PATH_MAX];

    text_copy(part, sizeof part, path);
    for (bool more = *fresh; more && strlen(part) >= strlen(fresh);
         more = win32_cut_base_name(part))
        if (win32_wide(wide, COUNT_OF(wide), part) && !RemoveDirectoryW(wide) &&
            text_equal(part, path))
            DeleteFileW(wide);
}

static bool make_files(const struct install_plan *plan, struct error *err)
{
    if (!os_folder_make(plan->log_folder, err))
        return error_set(err, ERR_USAGE, "cannot write the log file %s: %s", plan->log_file,
                         err->text);
    return log_file_create(plan->log_file, err) && os_folder_make(plan->state_folder, err);
}

static void show_missing_right(const struct install_plan *plan, const char *folder,
                               const char *so_that, struct buffer *shown)
{
    buffer_format(shown,
                  "note: %s may not be able to write in %s. So that %s:\n"
                  "  icacls \"%s\" /grant \"%s:(OI)(CI)M\"\n",
                  plan->account, folder, so_that, folder, plan->account);
}

/* A folder that was there already may hold anything, so its permissions stay as they are. */
static bool grant_files(const struct install_plan *plan, const struct fresh_paths *fresh,
                        struct buffer *shown, struct error *err)
{
    union security_id account;

    if (!install_plan_find_account(plan, &account, err))
        return false;
    if (IsWellKnownSid(&account, WinLocalSystemSid))
        return true;
    bool own_log = plan->log_is_default || (*fresh->log && !text_equal(fresh->log, plan->log_file));
    bool own_state = plan->state_is_default || *fresh->state;
    if (!security_grant(own_log ? plan->log_folder : plan->log_file, &account, err) ||
        (own_state && !security_grant(plan->state_folder, &account, err)))
        return false;
    if (!own_log && !security_may_write_folder(plan->log_folder, &account))
        show_missing_right(plan, plan->log_folder, "the log can be rotated", shown);
    if (!own_state && !security_may_write_folder(plan->state_folder, &account))
        show_missing_right(plan, plan->state_folder, "it remembers its peers", shown);
    return true;
}

static bool set_recovery(SC_HANDLE service, struct buffer *shown)
{
    SC_ACTION restarts[] = {
        {SC_ACTION_RESTART, (DWORD)SECONDS(5)},
        {SC_ACTION_RESTART, (DWORD)SECONDS(15)},
        {SC_ACTION_RESTART, (DWORD)SECONDS(60)}, /* the last is repeated */
    };
    SERVICE_FAILURE_ACTIONSW actions = {
        .dwResetPeriod = 3600, .cActions = COUNT_OF(restarts), .lpsaActions = restarts};
    /* Without this, only bowout's own death would count as a failure, not the one it reports. */
    SERVICE_FAILURE_ACTIONS_FLAG flag = {.fFailureActionsOnNonCrashFailures = TRUE};

    if (!ChangeServiceConfig2W(service, SERVICE_CONFIG_FAILURE_ACTIONS, &actions))
        return false;
    if (ChangeServiceConfig2W(service, SERVICE_CONFIG_FAILURE_ACTIONS_FLAG, &flag))
        return true;
    if (GetLastError() != ERROR_INVALID_LEVEL && GetLastError() != RPC_S_INVALID_TAG)
        return false;
    buffer_append_text(shown, "note: this service manager cannot restart a service that reports a "
                              "failure\n");
    return true;
}

static bool restrict_controls(SC_HANDLE service)
{
    PSECURITY_DESCRIPTOR rules = NULL;
    bool ok = ConvertStringSecurityDescriptorToSecurityDescriptorW(SERVICE_RULES, SDDL_REVISION_1,
                                                                   &rules, NULL) &&
              SetServiceObjectSecurity(service, DACL_SECURITY_INFORMATION, rules);
    LocalFree(rules);
    return ok;
}

static bool configure(SC_HANDLE service, const struct install_plan *plan, struct buffer *shown,
                      struct error *err)
{
    wchar_t wrapper[] = L"A server run by bowout, which makes it safe to stop.";
    wchar_t companion[] = L"bowout: drains this machine's cluster member before a shutdown.";
    SERVICE_DESCRIPTIONW description = {plan->role == SERVICE_ROLE_WRAPPER ? wrapper : companion};
    SERVICE_PRESHUTDOWN_INFO limit = {plan->preshutdown_ms};

    if (!ChangeServiceConfig2W(service, SERVICE_CONFIG_PRESHUTDOWN_INFO, &limit))
        return win32_error(err, "cannot set its pre-shutdown limit");
    if (!ChangeServiceConfig2W(service, SERVICE_CONFIG_DESCRIPTION, &description))
        return win32_error(err, "cannot set its description");
    if (!set_recovery(service, shown))
        return win32_error(err, "cannot set its recovery actions");
    if (!restrict_controls(service))
        return win32_error(err, "cannot set its permissions");
    return event_log_register(plan->name, plan->program, err) &&
           service_config_set_role(plan->name, plan->role, err);
}

static SC_HANDLE create_service(const struct install_plan *plan, struct error *err)
{
    wchar_t *name = win32_wide_copy(plan->name);
    wchar_t *line = win32_wide_copy(plan->command_line.data);
    wchar_t *account = win32_wide_copy(plan->account);
    SC_HANDLE manager = OpenSCManagerW(NULL, NULL, SC_MANAGER_CREATE_SERVICE);
    SC_HANDLE service = NULL;

    if (manager && name && line && account)
        service = CreateServiceW(manager, name, name, SERVICE_ALL_ACCESS, SERVICE_WIN32_OWN_PROCESS,
                                 SERVICE_AUTO_START, SERVICE_ERROR_NORMAL, line, NULL, NULL, NULL,
                                 account, NULL);
    if (!service)
        win32_error(err, "cannot create the service %s", plan->name);
    if (manager)
        CloseServiceHandle(manager);
    free(name);
    free(line);
    free(account);
    return service;
}

static bool carry_out(const struct install_plan *plan, struct buffer *shown, struct error *err)
{
    struct fresh_paths fresh;
    struct error ignored;

    find_fresh(plan->log_file, fresh.log);
    find_fresh(plan->state_folder, fresh.state);
    SC_HANDLE service = make_files(plan, err) ? create_service(plan, err) : NULL;
    bool ok =
        service && configure(service, plan, shown, err) && grant_files(plan, &fresh, shown, err);
    if (service && !ok) {
        error_wrap(err, "cannot create the service %s", plan->name);
        event_log_unregister(plan->name, &ignored);
        DeleteService(service);
    }
    if (service)
        CloseServiceHandle(service);
    if (!ok) {
        remove_fresh(plan->log_file, fresh.log);
        remove_fresh(plan->state_folder, fresh.state);
    }
    return ok;
}

static bool same_text(const wchar_t *stored, const char *wanted,
                      bool (*equal)(const char *a, const char *b))
{
    char *text = stored ? win32_utf8_copy(stored) : NULL;
    bool same = text && equal(text, wanted);
    free(text);
    return same;
}

static bool update_service(const struct install_plan *plan, struct buffer *shown, struct error *err)
{
    SC_HANDLE service = service_config_open(plan->name, SERVICE_ALL_ACCESS, err);
    if (!service)
        return false;
    wchar_t *line = win32_wide_copy(plan->command_line.data);
    bool ok = (line &&
               ChangeServiceConfigW(service, SERVICE_NO_CHANGE, SERVICE_NO_CHANGE,
                                    SERVICE_NO_CHANGE, line, NULL, NULL, NULL, NULL, NULL, NULL)) ||
              win32_error(err, "cannot change the service %s", plan->name);
    ok = ok && configure(service, plan, shown, err);
    free(line);
    CloseServiceHandle(service);
    return ok;
}

/* Sets `exists`, and fails if what exists was not made from the same options. It is `current`
 * unless it lacks install's defaults, or has another pre-shutdown limit. */
static bool check_existing(const struct install_plan *plan, bool *exists, bool *current,
                           struct error *err)
{
    SC_HANDLE service = service_config_open(plan->name, SERVICE_QUERY_CONFIG, err);

    *exists = service != NULL;
    if (!service)
        return err->kind == ERR_NOT_FOUND;
    QUERY_SERVICE_CONFIGW *config = service_config_read(service);
    const wchar_t *line = config ? config->lpBinaryPathName : NULL;
    bool same_line = same_text(line, plan->command_line.data, text_equal);
    bool same = config && (same_line || same_text(line, plan->given_line.data, text_equal)) &&
                same_text(config->lpServiceStartName, plan->account, text_equal_nocase);
    *current = same_line && service_config_preshutdown_ms(service) == plan->preshutdown_ms;
    free(config);
    CloseServiceHandle(service);
    if (service_config_role(plan->name) == SERVICE_ROLE_FOREIGN)
        return error_set(err, ERR_USAGE,
                         "the name %s is in use: a service that bowout did not make already "
                         "exists; choose another name",
                         plan->name);
    return same || error_set(err, ERR_USAGE,
                             "the name %s is in use: the service already exists with other "
                             "settings; choose another name, or run `bowout uninstall %s` first",
                             plan->name, plan->name);
}

static void show_plan(const struct install_plan *plan, struct buffer *shown)
{
    buffer_format(shown,
                  "service %s, started at boot and after a failure\n"
                  "  command:            %s\n"
                  "  account:            %s\n"
                  "  log file:           %s\n"
                  "  pre-shutdown limit: %s\n",
                  plan->name, plan->command_line.data, plan->account, plan->log_file,
                  duration_show(plan->preshutdown_ms).text);
}

bool install_apply(const struct install_request *install, struct buffer *shown, bool *changed,
                   struct error *err)
{
    struct install_plan plan = {0};
    bool exists = false;
    bool current = false;

    bool ok = (install->dry_run || need_administrator("create", install->name, err)) &&
              install_plan_make(install, &plan, err) &&
              check_existing(&plan, &exists, &current, err);
    if (ok)
        show_plan(&plan, shown);
    *changed = ok && !current && !install->dry_run;
    if (*changed)
        ok = *changed = exists ? update_service(&plan, shown, err) : carry_out(&plan, shown, err);
    if (*changed && exists)
        buffer_append_text(shown, "the service was updated: its holds count from its next start\n");
    else if (*changed)
        buffer_format(shown, "start it with: sc.exe start \"%s\"\n", plan.name);
    buffer_free(&plan.given_line);
    buffer_free(&plan.command_line);
    return ok;
}

static bool is_stopped(SC_HANDLE service)
{
    SERVICE_STATUS_PROCESS status;
    return service_config_status(service, &status) && status.dwCurrentState == SERVICE_STOPPED;
}

static bool stop_companion(SC_HANDLE service, const char *name, struct error *err)
{
    int64_t deadline = os_clock_ms() + COMPANION_STOP_PATIENCE;

    while (!is_stopped(service)) {
        SERVICE_STATUS status;
        if (os_clock_ms() >= deadline)
            return error_set(err, ERR_SYSTEM, "the service %s does not stop", name);
        /* While it is starting or stopping this fails, and the next round settles it. */
        ControlService(service, SERVICE_CONTROL_STOP, &status);
        Sleep(50);
    }
    return true;
}

static bool check_removable(SC_HANDLE service, const char *name, struct error *err)
{
    enum service_role role = service_config_role(name);

    if (role == SERVICE_ROLE_FOREIGN)
        return error_set(err, ERR_REFUSED,
                         "bowout did not make the service %s, and leaves it alone", name);
    if (role == SERVICE_ROLE_WRAPPER && !is_stopped(service))
        return error_set(err, ERR_REFUSED,
                         "the service %s is running its server: stop it first, with `bowout stop` "
                         "or `sc.exe stop %s`",
                         name, name);
    return true;
}

static bool remove_service(SC_HANDLE service, const char *name, struct error *err)
{
    return stop_companion(service, name, err) && event_log_unregister(name, err) &&
           (DeleteService(service) || GetLastError() == ERROR_SERVICE_MARKED_FOR_DELETE ||
            win32_error(err, "cannot remove the service %s", name));
}

bool install_remove(const char *name, bool dry_run, struct buffer *shown, bool *changed,
                    struct error *err)
{
    *changed = false;
    if (!install_plan_check_name(name, err) ||
        !(dry_run || need_administrator("remove", name, err)))
        return false;
    SC_HANDLE service = service_config_open(
        name, SERVICE_QUERY_STATUS | (dry_run ? 0 : SERVICE_STOP | DELETE), err);
    if (!service)
        return err->kind == ERR_NOT_FOUND;
    bool ok =
        check_removable(service, name, err) && (dry_run || remove_service(service, name, err));
    CloseServiceHandle(service);
    if (ok)
        buffer_format(shown, "remove the service %s and its event source; its logs and data stay\n",
                      name);
    *changed = ok && !dry_run;
    return ok;
}
