/* This process as a Windows service. */
#ifndef BOWOUT_INIT_WINDOWS_SERVICE_H
#define BOWOUT_INIT_WINDOWS_SERVICE_H

#include "init/init.h"
#include "os/windows/win32.h"

/* `sc control NAME 128` does what the pre-shutdown control does, which only Windows can send. */
#define SERVICE_CONTROL_REHEARSE 128

/* NULL unless we are a service. */
const char *service_name(void);

/* The control that asked us to stop, as STOP or PRESHUTDOWN; 0 if there has been none. */
DWORD service_stop_control(void);

#endif
