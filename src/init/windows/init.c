/* Other services, as the service control manager knows them. service.c has our own side. */
#include "init/init.h"

#include <stdlib.h>

#include "init/windows/service.h"
#include "init/windows/service_config.h"
#include "os/windows/process_table.h"

#define LISTING_BYTES (256 << 10) /* the most that one call returns */

static bool find_by_pid(SC_HANDLE manager, DWORD pid, char name[INIT_UNIT_MAX])
{
    ENUM_SERVICE_STATUS_PROCESSW *listing = malloc(LISTING_BYTES);
    DWORD position = 0;
    bool found = false;

    for (bool more = listing != NULL; more && !found;) {
        DWORD needed = 0;
        DWORD count = 0;
        more = !EnumServicesStatusExW(manager, SC_ENUM_PROCESS_INFO, SERVICE_WIN32, SERVICE_ACTIVE,
                                      (BYTE *)listing, LISTING_BYTES, &needed, &count, &position,
                                      NULL);
        if (more && (GetLastError() != ERROR_MORE_DATA || count == 0))
            break;
        for (DWORD i = 0; i < count && !found; i++)
            found = listing[i].ServiceStatusProcess.dwProcessId == pid &&
                    win32_utf8(name, INIT_UNIT_MAX, listing[i].lpServiceName);
    }
    free(listing);
    return found;
}

/* The child of any other service may be no more than that: a task of Nomad, or a remote shell. */
static bool find_by_wrapper(SC_HANDLE manager, DWORD pid, char name[INIT_UNIT_MAX])
{
    struct process_table table;

    process_table_read(&table);
    const struct process_entry *parent =
        process_table_parent(&table, process_table_find(&table, pid));
    bool found =
        parent && find_by_pid(manager, parent->pid, name) &&
        (text_equal(parent->name, "bowout") || service_config_role(name) == SERVICE_ROLE_WRAPPER);
    process_table_free(&table);
    return found;
}

static void describe(const char *name, struct init_unit *unit)
{
    /* Consul and Nomad take a stop control as an interrupt, and Ctrl-C is one. */
    *unit = (struct init_unit){.owner = INIT_OWNER_UNIT, .stop_signal = OS_SIGNAL_INTERRUPT};
    text_copy(unit->name, sizeof unit->name, name);
    enum service_role role = service_config_role(name);
    unit->drains_itself = role == SERVICE_ROLE_WRAPPER;

    /* Only a pre-shutdown has a limit, and only bowout asks for one. */
    bool limited =
        role != SERVICE_ROLE_FOREIGN || service_stop_control() == SERVICE_CONTROL_PRESHUTDOWN;
    struct error ignored;
    SC_HANDLE service = limited ? service_config_open(name, SERVICE_QUERY_CONFIG, &ignored) : NULL;
    if (service) {
        unit->stop_limit_ms = service_config_preshutdown_ms(service);
        CloseServiceHandle(service);
    }
}

bool init_unit_of_main(long pid, struct init_unit *unit)
{
    (void)pid;
    (void)unit;
    return false;
}

void init_unit_of(const struct os_process *process, struct init_unit *unit)
{
    SC_HANDLE manager = OpenSCManagerW(NULL, NULL, SC_MANAGER_ENUMERATE_SERVICE);
    DWORD pid = (DWORD)os_process_pid(process);
    char name[INIT_UNIT_MAX];

    *unit = (struct init_unit){.owner = INIT_OWNER_NONE};
    if (!manager)
        return;
    if (find_by_pid(manager, pid, name) || find_by_wrapper(manager, pid, name))
        describe(name, unit);
    CloseServiceHandle(manager);
}

static bool read_status(const char *name, SERVICE_STATUS_PROCESS *status, struct error *err)
{
    SC_HANDLE service = service_config_open(name, SERVICE_QUERY_STATUS, err);
    if (!service)
        return false;
    bool ok = service_config_status(service, status) ||
              win32_error(err, "cannot ask how the service %s is", name);
    CloseServiceHandle(service);
    return ok;
}

bool init_find_unit(const char *name, struct init_unit *unit, long *pid, struct error *err)
{
    SERVICE_STATUS_PROCESS status;

    if (!name && !(name = service_name()))
        return error_set(err, ERR_NOT_FOUND, "this process is not a service");
    if (!read_status(name, &status, err))
        return false;
    describe(name, unit);
    *pid = status.dwCurrentState == SERVICE_STOPPED ? 0 : (long)status.dwProcessId;
    return true;
}

bool init_stop_unit(const struct init_unit *unit, struct error *err)
{
    SERVICE_STATUS status = {0};
    SC_HANDLE service = service_config_open(unit->name, SERVICE_STOP, err);
    if (!service)
        return false;
    bool ok = ControlService(service, SERVICE_CONTROL_STOP, &status) ||
              GetLastError() == ERROR_SERVICE_NOT_ACTIVE ||
              status.dwCurrentState == SERVICE_STOP_PENDING ||
              win32_error(err, "cannot stop the service %s", unit->name);
    CloseServiceHandle(service);
    return ok;
}

enum init_stop_reason init_read_stop_reason(const char *unit)
{
    SERVICE_STATUS_PROCESS status;
    struct error ignored;

    /* Windows does not tell a service whether the machine will come back, so assume that it will.
     */
    if (init_shutdown_pending())
        return INIT_STOP_REBOOT;
    if (!unit)
        return !service_name()          ? INIT_STOP_UNKNOWN
               : service_stop_control() ? INIT_STOP_STOP_OR_RESTART
                                        : INIT_STOP_NONE;
    if (!read_status(unit, &status, &ignored))
        return INIT_STOP_UNKNOWN;
    return status.dwCurrentState == SERVICE_STOP_PENDING ? INIT_STOP_STOP_OR_RESTART
                                                         : INIT_STOP_NONE;
}

bool init_run_id(const char *name, char id[INIT_RUN_ID_MAX])
{
    (void)name;
    id[0] = '\0';
    return false;
}

enum init_stop_reason init_enter_shutdown(void)
{
    return init_read_stop_reason(NULL);
}

bool init_gate_is_at_work(void)
{
    return false;
}

/* Nothing tells of a shutdown that is only scheduled. */
bool init_shutdown_pending(void)
{
    return service_stop_control() == SERVICE_CONTROL_PRESHUTDOWN ||
           GetSystemMetrics(SM_SHUTTINGDOWN);
}

/* A service has an environment of its own, which only administrators can write. */
void init_distrust_environment(char **argv)
{
    (void)argv;
}

/* A pre-shutdown ends at its limit whatever progress is reported. */
bool init_extends_limit(void)
{
    return service_name() && !init_shutdown_pending();
}
