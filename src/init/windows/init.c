/* Our own service, and the others as the service control manager knows them. */
#include "init/init.h"

#include <stdio.h>
#include <stdlib.h>

#include "init/windows/service_config.h"
#include "os/system.h"
#include "os/windows/log_file.h"
#include "os/windows/process_table.h"
#include "os/windows/win32.h"
#include "util/duration.h"

#define LISTING_BYTES (256 << 10) /* the most that one call returns */
/* `sc control NAME 128` does what the pre-shutdown control does, which only Windows can send. */
#define SERVICE_CONTROL_REHEARSE 128
#define PROGRESS_INTERVAL SECONDS(1)
#define LEAST_WAIT_HINT SECONDS(10)

/* This process as a Windows service. */

/* Three threads take part. The dispatcher's takes controls, and only notes them. The service's
 * own reports to the manager, so progress is shown whatever the main thread is waiting for. */

/* A server that dies within this time fails the start, where whoever started it will see that. */
#define SETTLING_TIME 500

static struct {
    SRWLOCK lock;
    CONDITION_VARIABLE changed;
    HANDLE connected;
    SERVICE_STATUS_HANDLE handle;
    SERVICE_STATUS status;
    char name[INIT_UNIT_MAX];
    bool may_rehearse;
    DWORD stop_control;
    int64_t running_at;
    int64_t stopped_by;
} our_service = {
    .lock = SRWLOCK_INIT,
    .changed = CONDITION_VARIABLE_INIT,
    .status.dwServiceType = SERVICE_WIN32_OWN_PROCESS,
    .running_at = NEVER,
};

/* NULL unless we are a service. */
static const char *service_name(void)
{
    return our_service.handle ? our_service.name : NULL;
}

/* With the lock held. Once it has said "stopped", the manager may end us at any moment. */
static void report(DWORD state)
{
    SERVICE_STATUS *status = &our_service.status;
    bool pending = state == SERVICE_START_PENDING || state == SERVICE_STOP_PENDING;

    if (!our_service.handle || status->dwCurrentState == SERVICE_STOPPED)
        return;
    status->dwCurrentState = state;
    /* A stop may still be waiting for its turn when Windows begins to shut down. */
    status->dwControlsAccepted =
        (state == SERVICE_RUNNING ? SERVICE_ACCEPT_STOP : 0) |
        (state == SERVICE_RUNNING || state == SERVICE_STOP_PENDING ? SERVICE_ACCEPT_PRESHUTDOWN
                                                                   : 0);
    status->dwCheckPoint = pending ? status->dwCheckPoint + 1 : 0;
    status->dwWaitHint =
        pending ? (DWORD)duration_max(win32_time_left(our_service.stopped_by), LEAST_WAIT_HINT) : 0;
    SetServiceStatus(our_service.handle, status);
}

static void begin_stop(DWORD control, const char *why)
{
    log_info("%s", why);
    AcquireSRWLockExclusive(&our_service.lock);
    bool first = our_service.stop_control == 0;
    if (first || control == SERVICE_CONTROL_PRESHUTDOWN) {
        our_service.stop_control = control;
        report(SERVICE_STOP_PENDING);
    }
    ReleaseSRWLockExclusive(&our_service.lock);
    if (first) /* a second request would end the wait for our turn */
        stop_request_add();
}

static DWORD WINAPI on_control(DWORD control, DWORD type, void *data, void *context)
{
    (void)type;
    (void)data;
    (void)context;
    if (control == SERVICE_CONTROL_STOP)
        begin_stop(control, "the service was told to stop");
    else if (control == SERVICE_CONTROL_PRESHUTDOWN)
        begin_stop(control, "Windows is shutting down");
    else if (control == SERVICE_CONTROL_REHEARSE && our_service.may_rehearse)
        begin_stop(SERVICE_CONTROL_PRESHUTDOWN, "rehearsing a shutdown of Windows");
    else if (control != SERVICE_CONTROL_INTERROGATE)
        return ERROR_CALL_NOT_IMPLEMENTED;
    return NO_ERROR;
}

static void report_progress_until_stopped(void)
{
    AcquireSRWLockExclusive(&our_service.lock);
    report(SERVICE_START_PENDING);
    SetEvent(our_service.connected);
    while (our_service.handle && our_service.status.dwCurrentState != SERVICE_STOPPED) {
        int64_t next = os_clock_ms() + PROGRESS_INTERVAL;
        if (our_service.status.dwCurrentState == SERVICE_START_PENDING)
            next = duration_min(next, our_service.running_at);
        SleepConditionVariableSRW(&our_service.changed, &our_service.lock, win32_time_left(next),
                                  0);

        DWORD state = our_service.status.dwCurrentState;
        if (state == SERVICE_START_PENDING && os_clock_ms() >= our_service.running_at)
            report(SERVICE_RUNNING);
        else if (state != SERVICE_RUNNING)
            report(state);
    }
    ReleaseSRWLockExclusive(&our_service.lock);
}

static void WINAPI service_main(DWORD argc, wchar_t **argv)
{
    const wchar_t *name = argc > 0 ? argv[0] : L"bowout";

    win32_utf8(our_service.name, sizeof our_service.name, name);
    /* Any user may send a service's own controls, unless `install` has taken that right away. */
    our_service.may_rehearse = service_config_role(our_service.name) != SERVICE_ROLE_FOREIGN;
    event_log_open(our_service.name);
    our_service.handle = RegisterServiceCtrlHandlerExW(name, on_control, NULL);
    report_progress_until_stopped();
}

static DWORD WINAPI dispatch(void *unused)
{
    wchar_t any_name[] = L"";
    const SERVICE_TABLE_ENTRYW table[] = {{any_name, service_main}, {NULL, NULL}};

    (void)unused;
    StartServiceCtrlDispatcherW(table);
    SetEvent(our_service.connected);
    return 0;
}

static void report_stopped(int result)
{
    (void)fflush(NULL);
    AcquireSRWLockExclusive(&our_service.lock);
    if (our_service.stop_control)
        result = 0; /* as a failure, it would have a service that was told to stop started again */
    our_service.status.dwWin32ExitCode = result == 0 ? NO_ERROR : ERROR_SERVICE_SPECIFIC_ERROR;
    our_service.status.dwServiceSpecificExitCode = (DWORD)result;
    report(SERVICE_STOPPED);
    ReleaseSRWLockExclusive(&our_service.lock);
}

/* It counts only if init_serve() was never reached, which takes a bad option or file. */
static void report_early_exit(void)
{
    report_stopped(EXIT_USAGE);
}

bool init_connect(char **argv, struct error *err)
{
    if (!process_table_we_are_service())
        return true;
    our_service.connected = CreateEventW(NULL, TRUE, FALSE, NULL);
    HANDLE thread = our_service.connected ? CreateThread(NULL, 0, dispatch, NULL, 0, NULL) : NULL;
    if (!thread)
        return win32_error(err, "cannot connect to the service manager");
    CloseHandle(thread);
    WaitForSingleObject(our_service.connected, INFINITE);
    if (service_name()) {
        log_setup(event_log_write, LOG_LEVEL_INFO); /* until the options say where to log */
        command_line_restore_percents(argv);
    }
    return atexit(report_early_exit) == 0 || error_set(err, ERR_SYSTEM, "out of memory");
}

/* The control that asked us to stop, as STOP or PRESHUTDOWN; 0 if there has been none. */
static DWORD service_stop_control(void)
{
    AcquireSRWLockShared(&our_service.lock);
    DWORD control = our_service.stop_control;
    ReleaseSRWLockShared(&our_service.lock);
    return control;
}

void init_report_ready(void)
{
    AcquireSRWLockExclusive(&our_service.lock);
    our_service.running_at = duration_min(our_service.running_at, os_clock_ms() + SETTLING_TIME);
    ReleaseSRWLockExclusive(&our_service.lock);
    WakeConditionVariable(&our_service.changed);
}

void init_report_stopping(int64_t budget_ms)
{
    AcquireSRWLockExclusive(&our_service.lock);
    our_service.stopped_by = os_clock_ms() + budget_ms;
    report(SERVICE_STOP_PENDING);
    ReleaseSRWLockExclusive(&our_service.lock);
}

void init_report_status(const char *line)
{
    (void)line; /* the service manager has no place for one */
}

int init_serve(int (*body)(void *context), void *context)
{
    int result = body(context);
    report_stopped(result);
    return result;
}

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

bool init_start_unit(const char *name, struct error *err)
{
    (void)name;
    return error_set(err, ERR_UNSUPPORTED, "Windows queues no start behind a stop");
}

void init_report_alive(void)
{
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
