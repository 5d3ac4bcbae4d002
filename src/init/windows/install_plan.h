/* The service that `install` is to make, worked out and checked before anything is changed. */
#ifndef BOWOUT_INIT_WINDOWS_INSTALL_PLAN_H
#define BOWOUT_INIT_WINDOWS_INSTALL_PLAN_H

#include "init/install.h"
#include "init/windows/service_config.h"
#include "os/windows/security.h"

struct install_plan {
    const char *name;
    enum service_role role;
    char account[512];
    char program[OS_PATH_MAX]; /* bowout.exe */
    char server[OS_PATH_MAX];  /* this and workdir are "" for a companion */
    char workdir[OS_PATH_MAX];
    char log_file[OS_PATH_MAX];
    char log_folder[OS_PATH_MAX];
    char state_folder[OS_PATH_MAX];
    bool log_is_default;
    bool state_is_default;
    DWORD preshutdown_ms;
    struct buffer command_line;
    struct buffer given_line; /* the same without install's defaults, as release 0.2.0 wrote it */
};

/* Start the plan zeroed. The caller frees its two lines, after a failure too. */
bool install_plan_make(const struct install_request *install, struct install_plan *plan,
                       struct error *err);

bool install_plan_check_name(const char *name, struct error *err);

/* A service's virtual account can be found only once the service exists. */
bool install_plan_find_account(const struct install_plan *plan, union security_id *id,
                               struct error *err);

#endif
