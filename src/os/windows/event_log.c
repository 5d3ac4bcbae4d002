#include "os/windows/log_file.h"

#define SOURCES_KEY "SYSTEM\\CurrentControlSet\\Services\\EventLog\\Application\\"
#define NAME_MAX_UNITS 512
#define EVENT_LINE 1 /* the one message of messages.mc */

static HANDLE source;

static bool source_name(wchar_t out[NAME_MAX_UNITS], const char *prefix, const char *service)
{
    char name[3 * NAME_MAX_UNITS];
    text_format(name, sizeof name, "%sbowout-%s", prefix, service);
    return win32_wide(out, NAME_MAX_UNITS, name);
}

bool event_log_register(const char *service, const char *program, struct error *err)
{
    wchar_t key[NAME_MAX_UNITS];
    wchar_t file[OS_PATH_MAX];
    DWORD types = EVENTLOG_ERROR_TYPE | EVENTLOG_WARNING_TYPE | EVENTLOG_INFORMATION_TYPE;

    if (source_name(key, SOURCES_KEY, service) && win32_wide(file, COUNT_OF(file), program)) {
        LSTATUS status =
            RegSetKeyValueW(HKEY_LOCAL_MACHINE, key, L"EventMessageFile", REG_EXPAND_SZ, file,
                            (DWORD)((wcslen(file) + 1) * sizeof *file));
        if (status == ERROR_SUCCESS)
            status = RegSetKeyValueW(HKEY_LOCAL_MACHINE, key, L"TypesSupported", REG_DWORD, &types,
                                     sizeof types);
        if (status == ERROR_SUCCESS)
            return true;
        SetLastError((DWORD)status);
    }
    return win32_error(err, "cannot register the event source bowout-%s", service);
}

bool event_log_unregister(const char *service, struct error *err)
{
    wchar_t key[NAME_MAX_UNITS];

    if (source_name(key, SOURCES_KEY, service))
        SetLastError((DWORD)RegDeleteKeyW(HKEY_LOCAL_MACHINE, key));
    return GetLastError() == ERROR_SUCCESS || GetLastError() == ERROR_FILE_NOT_FOUND ||
           win32_error(err, "cannot remove the event source bowout-%s", service);
}

void event_log_open(const char *service)
{
    wchar_t name[NAME_MAX_UNITS];

    if (source_name(name, "", service))
        source = RegisterEventSourceW(NULL, name);
}

void event_log_write(enum log_level level, const char *line)
{
    wchar_t wide[LOG_LINE_MAX];
    const wchar_t *strings[] = {wide};
    WORD type = level == LOG_LEVEL_ERROR     ? EVENTLOG_ERROR_TYPE
                : level == LOG_LEVEL_WARNING ? EVENTLOG_WARNING_TYPE
                                             : EVENTLOG_INFORMATION_TYPE;

    if (source && level <= LOG_LEVEL_INFO && win32_wide(wide, COUNT_OF(wide), line))
        ReportEventW(source, type, 0, EVENT_LINE, NULL, COUNT_OF(strings), 0, strings, NULL);
}
