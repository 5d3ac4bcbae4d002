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

/* Each type of unit that a shutdown stops has a drop-in, from INSTALL_ORDERS on. */
#define INSTALL_UNIT_TYPES 10

enum install_file {
    /* One for the host: see install_gate.c. */
    INSTALL_GATE,
    INSTALL_GATE_STARTER,
    INSTALL_GATE_EXEMPTION,
    INSTALL_RESTART_GATE,
    INSTALL_RESTART_GATE_EXEMPTION,
    INSTALL_WAITER,
    INSTALL_PROVER,
    INSTALL_PROVER_TIMER,
    INSTALL_PROVER_EXEMPTION,
    INSTALL_FAILURE_REPORTER,
    INSTALL_SOFT_REBOOT_UNIT,
    INSTALL_SOFT_REBOOT_WANTS,
    INSTALL_REBOOT_LIMIT,
    INSTALL_KEXEC_LIMIT,
    INSTALL_SOFT_REBOOT_LIMIT, /* only ever removed */
    INSTALL_ORDERS,
    INSTALL_HOST_FILE_COUNT = INSTALL_ORDERS + INSTALL_UNIT_TYPES,
    /* The service's own. */
    INSTALL_RESUME_UNIT = INSTALL_HOST_FILE_COUNT,
    INSTALL_SIDECAR_UNIT,
    INSTALL_RESTART_GATE_PART,
    /* Only for a pod: see install_pod.c. */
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
    bool puts_off; /* this systemd is new enough */
    bool has_soft_reboot;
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

/* The lines that confine a unit of ours. */
extern const char INSTALL_SANDBOX[];

/* install_gate.c. The files of the host's gates, its waiter (see init/jobs.h) and the timer of its
 * proofs. Decides and writes text; touches nothing. */

/* `budget_ms` is the sum for the servers that use the gate, and 0 if there are none. */
void install_gate_fill(struct install_plan *plan, int64_t budget_ms, const char *program);

/* install_pod.c. The files that a Kubernetes node needs beside the gate, since its etcd is a pod
 * and no unit. Writes text; touches nothing. */

/* Gives them their paths, which are named for the plan's service. */
void install_pod_name(struct install_plan *plan);

/* `sandbox` is the lines that confine a unit of ours. */
void install_pod_fill(struct install_plan *plan, const char *program, const char *sandbox);

/* install_survey.c. What the host has before an install or uninstall changes it. */

/* Lays a unit's files over `stock`, but for our drop-in. */
bool install_survey_unit(const char *unit, struct systemd_settings *stock, struct error *err);

/* The sum of the budgets of the host's servers but this one. */
int64_t install_survey_others(const char *service);

/* Sets what the plan has to know of the manager. */
bool install_survey_manager(struct install_plan *plan, struct error *err);

/* stop_commands.c. What becomes of a unit's own ExecStop= lines once bowout is installed in it. */

/* `lines` has one command a line. Appends "ExecStop=COMMAND\n" to `kept` for each that is to run
 * still, and a sentence on each to `notes`. One that only sends a signal is kept if `may_signal`.
 * Returns how many were dropped. */
size_t stop_commands_sort(const char *lines, bool may_signal, struct buffer *kept,
                          struct buffer *notes);

/* unit_text.c. Spells values as systemd's unit files want them. */

/* Starts the text of one of the plan's files with our signature and `body`, and returns it. */
struct buffer *install_file_begin(struct install_plan *plan, size_t file, const char *body);

/* One word of a command line, so that systemd hands it over as it is. Variables are expanded in
 * arguments, but not in the program's path. */
void unit_text_word(struct buffer *text, const char *word, bool is_argument);

/* The line KEY=SECONDS, rounded up. `limit_ms` may be NEVER. */
void unit_text_limit(struct buffer *text, const char *key, int64_t limit_ms);

/* installed.c: reads the set-ups back from systemd's files. */

/* installed_each(), for the tree under `root`, which is "" for this host. */
void installed_each_under(const char *root,
                          void (*visit)(void *context, const struct installed *installed),
                          void *context);

#endif
