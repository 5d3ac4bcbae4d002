#include "init/windows/service_config.h"

#include <stdlib.h>

#include "init/init.h"

#define ROLE_VALUE L"BowoutRole"
#define KEY_MAX (INIT_UNIT_MAX + 64)
#define CONFIG_MAX (128 << 10)

/* The key goes when the service does. */
static bool parameters_key(wchar_t out[KEY_MAX], const char *name)
{
    char key[KEY_MAX];
    return text_format(key, sizeof key, "SYSTEM\\CurrentControlSet\\Services\\%s\\Parameters",
                       name) &&
           win32_wide(out, KEY_MAX, key);
}

enum service_role service_config_role(const char *name)
{
    wchar_t key[KEY_MAX];
    DWORD role = SERVICE_ROLE_FOREIGN;
    DWORD size = sizeof role;

    if (!parameters_key(key, name) ||
        RegGetValueW(HKEY_LOCAL_MACHINE, key, ROLE_VALUE, RRF_RT_REG_DWORD, NULL, &role, &size) ||
        role > SERVICE_ROLE_COMPANION)
        return SERVICE_ROLE_FOREIGN;
    return (enum service_role)role;
}

bool service_config_set_role(const char *name, enum service_role role, struct error *err)
{
    wchar_t key[KEY_MAX];
    DWORD value = role;
    LSTATUS status = ERROR_INVALID_NAME;

    if (parameters_key(key, name))
        status =
            RegSetKeyValueW(HKEY_LOCAL_MACHINE, key, ROLE_VALUE, REG_DWORD, &value, sizeof value);
    SetLastError((DWORD)status);
    return status == ERROR_SUCCESS || win32_error(err, "cannot mark the service as bowout's");
}

SC_HANDLE service_config_open(const char *name, DWORD access, struct error *err)
{
    wchar_t wide[INIT_UNIT_MAX];
    SC_HANDLE manager = OpenSCManagerW(NULL, NULL, SC_MANAGER_CONNECT);
    SC_HANDLE service = NULL;

    if (manager && win32_wide(wide, COUNT_OF(wide), name))
        service = OpenServiceW(manager, wide, access);
    if (!service && GetLastError() == ERROR_SERVICE_DOES_NOT_EXIST)
        error_set(err, ERR_NOT_FOUND, "there is no service %s", name);
    else if (!service)
        win32_error(err, "cannot open the service %s", name);
    if (manager)
        CloseServiceHandle(manager);
    return service;
}

QUERY_SERVICE_CONFIGW *service_config_read(SC_HANDLE service)
{
    DWORD size = 0;

    QueryServiceConfigW(service, NULL, 0, &size);
    QUERY_SERVICE_CONFIGW *config = size > 0 && size <= CONFIG_MAX ? malloc(size) : NULL;
    if (config && QueryServiceConfigW(service, config, size, &size))
        return config;
    free(config);
    return NULL;
}

DWORD service_config_preshutdown_ms(SC_HANDLE service)
{
    SERVICE_PRESHUTDOWN_INFO limit;
    DWORD size = 0;

    if (!QueryServiceConfig2W(service, SERVICE_CONFIG_PRESHUTDOWN_INFO, (BYTE *)&limit,
                              sizeof limit, &size))
        return 0;
    return limit.dwPreshutdownTimeout;
}

bool service_config_status(SC_HANDLE service, SERVICE_STATUS_PROCESS *status)
{
    DWORD size = 0;
    return QueryServiceStatusEx(service, SC_STATUS_PROCESS_INFO, (BYTE *)status, sizeof *status,
                                &size);
}
