/* Three threads take part. The dispatcher's takes controls, and only notes them. The service's
 * own reports to the manager, so progress is shown whatever the main thread is waiting for. */
#include "init/windows/service.h"

#include <stdio.h>
#include <stdlib.h>

#include "init/windows/service_config.h"
#include "os/system.h"
#include "os/windows/command_line.h"
#include "os/windows/event_log.h"
#include "os/windows/process_table.h"
#include "os/windows/stop_request.h"
#include "util/duration.h"

#define PROGRESS_INTERVAL SECONDS(1)
#define LEAST_WAIT_HINT SECONDS(10)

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
} service = {
    .lock = SRWLOCK_INIT,
    .changed = CONDITION_VARIABLE_INIT,
    .status.dwServiceType = SERVICE_WIN32_OWN_PROCESS,
    .running_at = NEVER,
};

/* With the lock held. Once it has said "stopped", the manager may end us at any moment. */
static void report(DWORD state)
{
    SERVICE_STATUS *status = &service.status;
    bool pending = state == SERVICE_START_PENDING || state == SERVICE_STOP_PENDING;

    if (!service.handle || status->dwCurrentState == SERVICE_STOPPED)
        return;
    status->dwCurrentState = state;
    /* A stop may still be waiting for its turn when Windows begins to shut down. */
    status->dwControlsAccepted =
        (state == SERVICE_RUNNING ? SERVICE_ACCEPT_STOP : 0) |
        (state == SERVICE_RUNNING || state == SERVICE_STOP_PENDING ? SERVICE_ACCEPT_PRESHUTDOWN
                                                                   : 0);
    status->dwCheckPoint = pending ? status->dwCheckPoint + 1 : 0;
    status->dwWaitHint =
        pending ? (DWORD)duration_max(win32_time_left(service.stopped_by), LEAST_WAIT_HINT) : 0;
    SetServiceStatus(service.handle, status);
}

static void begin_stop(DWORD control, const char *why)
{
    log_info("%s", why);
    AcquireSRWLockExclusive(&service.lock);
    bool first = service.stop_control == 0;
    if (first || control == SERVICE_CONTROL_PRESHUTDOWN) {
        service.stop_control = control;
        report(SERVICE_STOP_PENDING);
    }
    ReleaseSRWLockExclusive(&service.lock);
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
    else if (control == SERVICE_CONTROL_REHEARSE && service.may_rehearse)
        begin_stop(SERVICE_CONTROL_PRESHUTDOWN, "rehearsing a shutdown of Windows");
    else if (control != SERVICE_CONTROL_INTERROGATE)
        return ERROR_CALL_NOT_IMPLEMENTED;
    return NO_ERROR;
}

static void report_progress_until_stopped(void)
{
    AcquireSRWLockExclusive(&service.lock);
    report(SERVICE_START_PENDING);
    SetEvent(service.connected);
    while (service.handle && service.status.dwCurrentState != SERVICE_STOPPED) {
        int64_t next = os_clock_ms() + PROGRESS_INTERVAL;
        if (service.status.dwCurrentState == SERVICE_START_PENDING)
            next = duration_min(next, service.running_at);
        SleepConditionVariableSRW(&service.changed, &service.lock, win32_time_left(next), 0);

        DWORD state = service.status.dwCurrentState;
        if (state == SERVICE_START_PENDING && os_clock_ms() >= service.running_at)
            report(SERVICE_RUNNING);
        else if (state != SERVICE_RUNNING)
            report(state);
    }
    ReleaseSRWLockExclusive(&service.lock);
}

static void WINAPI service_main(DWORD argc, wchar_t **argv)
{
    const wchar_t *name = argc > 0 ? argv[0] : L"bowout";

    win32_utf8(service.name, sizeof service.name, name);
    /* Any user may send a service's own controls, unless `install` has taken that right away. */
    service.may_rehearse = service_config_role(service.name) != SERVICE_ROLE_FOREIGN;
    event_log_open(service.name);
    service.handle = RegisterServiceCtrlHandlerExW(name, on_control, NULL);
    report_progress_until_stopped();
}

static DWORD WINAPI dispatch(void *unused)
{
    wchar_t any_name[] = L"";
    const SERVICE_TABLE_ENTRYW table[] = {{any_name, service_main}, {NULL, NULL}};

    (void)unused;
    StartServiceCtrlDispatcherW(table);
    SetEvent(service.connected);
    return 0;
}

static void report_stopped(int result)
{
    (void)fflush(NULL);
    AcquireSRWLockExclusive(&service.lock);
    if (service.stop_control)
        result = 0; /* as a failure, it would have a service that was told to stop started again */
    service.status.dwWin32ExitCode = result == 0 ? NO_ERROR : ERROR_SERVICE_SPECIFIC_ERROR;
    service.status.dwServiceSpecificExitCode = (DWORD)result;
    report(SERVICE_STOPPED);
    ReleaseSRWLockExclusive(&service.lock);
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
    service.connected = CreateEventW(NULL, TRUE, FALSE, NULL);
    HANDLE thread = service.connected ? CreateThread(NULL, 0, dispatch, NULL, 0, NULL) : NULL;
    if (!thread)
        return win32_error(err, "cannot connect to the service manager");
    CloseHandle(thread);
    WaitForSingleObject(service.connected, INFINITE);
    if (service_name()) {
        log_setup(event_log_write, LOG_LEVEL_INFO); /* until the options say where to log */
        command_line_restore_percents(argv);
    }
    return atexit(report_early_exit) == 0 || error_set(err, ERR_SYSTEM, "out of memory");
}

const char *service_name(void)
{
    return service.handle ? service.name : NULL;
}

DWORD service_stop_control(void)
{
    AcquireSRWLockShared(&service.lock);
    DWORD control = service.stop_control;
    ReleaseSRWLockShared(&service.lock);
    return control;
}

void init_report_ready(void)
{
    AcquireSRWLockExclusive(&service.lock);
    service.running_at = duration_min(service.running_at, os_clock_ms() + SETTLING_TIME);
    ReleaseSRWLockExclusive(&service.lock);
    WakeConditionVariable(&service.changed);
}

void init_report_stopping(int64_t budget_ms)
{
    AcquireSRWLockExclusive(&service.lock);
    service.stopped_by = os_clock_ms() + budget_ms;
    report(SERVICE_STOP_PENDING);
    ReleaseSRWLockExclusive(&service.lock);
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
