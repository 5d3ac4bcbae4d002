/* The files that wire bowout into a systemd service. Decides and writes text; touches nothing. */
#ifndef BOWOUT_INIT_SYSTEMD_INSTALL_PLAN_H
#define BOWOUT_INIT_SYSTEMD_INSTALL_PLAN_H

#include "init/install.h"
#include "init/systemd/systemd.h"
#include "init/systemd/systemd_settings.h"
#include "os/file.h"
#include "util/duration.h"

#define INSTALL_UNIT_FOLDER "/etc/systemd/system"
#define INSTALL_STATE_FOLDER "/var/lib/bowout"
/* Drop-ins apply in the order of their names, and ours must follow override.conf. */
#define INSTALL_DROP_IN_NAME "zz-bowout.conf"

/* Each of our files begins so. One that does not is somebody else's, and is left alone. */
#define INSTALL_SIGNATURE "# Written by `bowout install`."

/* The line by which a drop-in is known to be for a pod. */
#define INSTALL_POD_MARK "X-BowoutServer=pod\n"

/* What a unit's stop limit allows beyond bowout's budget. */
#define INSTALL_STOP_MARGIN_MS SECONDS(15)

enum install_file {
    /* One for the host: see install_gate.h. */
    INSTALL_GATE,
    INSTALL_GATE_STARTER,
    INSTALL_GATE_EXEMPTION,
    INSTALL_SERVICES_ORDER,
    INSTALL_SCOPES_ORDER,
    INSTALL_SOFT_REBOOT_UNIT,
    INSTALL_SOFT_REBOOT_WANTS,
    INSTALL_REBOOT_LIMIT,
    INSTALL_KEXEC_LIMIT,
    INSTALL_SOFT_REBOOT_LIMIT,
    INSTALL_HOST_FILE_COUNT,
    /* The service's own. */
    INSTALL_RESUME_UNIT = INSTALL_HOST_FILE_COUNT,
    INSTALL_SIDECAR_UNIT,
    /* Only for a pod: see install_pod.h. */
    INSTALL_CONTAINERD_ORDER,
    INSTALL_CRIO_ORDER,
    INSTALL_DOCKER_ORDER,
    INSTALL_PRE_STOP_UNIT,
    INSTALL_PRE_STOP_SOCKET,
    INSTALL_DROP_IN, /* last, since it names the others */
    INSTALL_FILE_COUNT,
};

struct install_plan {
    char service[INIT_UNIT_MAX];
    struct {
        char unit[INIT_UNIT_MAX]; /* "" but for the units beside the service */
        char path[OS_PATH_MAX];
        struct buffer text; /* empty if the file is not to exist */
    } files[INSTALL_FILE_COUNT];
    /* For the caller to set before the filling. */
    char launcher[OS_PATH_MAX]; /* "" if there is none */
    int64_t default_stop_limit_ms;
    /* Set by the filling. */
    bool uses_hook;
    bool has_bare_hook;             /* one that runs as root without the launcher */
    char state_folder[OS_PATH_MAX]; /* unless "", to be made for the service's User= */
    struct buffer notes;            /* lines for the operator */
};

/* The plan in which none of the files exists. The caller frees it, after a failure too. */
bool install_plan_init(struct install_plan *plan, const char *service, struct error *err);
void install_plan_free(struct install_plan *plan);

/* `stock` holds the service's settings without our drop-in; `program` is our own path. */
bool install_plan_fill(struct install_plan *plan, const struct install_request *install,
                       const struct systemd_settings *stock, const char *program,
                       struct error *err);

#endif
