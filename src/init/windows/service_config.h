/* What the service manager has stored about a service. */
#ifndef BOWOUT_INIT_WINDOWS_SERVICE_CONFIG_H
#define BOWOUT_INIT_WINDOWS_SERVICE_CONFIG_H

#include "os/windows/win32.h"

enum service_role {
    SERVICE_ROLE_FOREIGN, /* `bowout install` did not make it */
    SERVICE_ROLE_WRAPPER,
    SERVICE_ROLE_COMPANION,
};

enum service_role service_config_role(const char *name);
bool service_config_set_role(const char *name, enum service_role role, struct error *err);

/* ERR_NOT_FOUND if there is no such service. The caller calls CloseServiceHandle(). */
SC_HANDLE service_config_open(const char *name, DWORD access, struct error *err);

/* Needs SERVICE_QUERY_CONFIG. The caller frees the result, which is NULL on failure. */
QUERY_SERVICE_CONFIGW *service_config_read(SC_HANDLE service);

/* Needs SERVICE_QUERY_CONFIG. 0 if it cannot be read. */
DWORD service_config_preshutdown_ms(SC_HANDLE service);

/* Needs SERVICE_QUERY_STATUS. */
bool service_config_status(SC_HANDLE service, SERVICE_STATUS_PROCESS *status);

#endif
