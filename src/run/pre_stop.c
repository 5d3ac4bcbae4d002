#include "run/pre_stop.h"

#include <string.h>

#include "discover/kubelet.h"
#include "os/events.h"
#include "os/folder.h"
#include "os/system.h"
#include "run/gate.h"
#include "server/node.h"
#include "util/duration.h"
#include "util/log.h"

#define POLL_MS 100

/* When the kubelet will signal etcd, whatever we say; NEVER if that is not known. */
static int64_t find_deadline(const struct sources *sources)
{
    const struct node_kind *kind = node_kind_here(sources);
    struct kubelet_shutdown shutdown;
    struct error ignored;
    if (!kind || !node_read_shutdown(kind, &shutdown, &ignored))
        return NEVER;
    return os_clock_ms() + duration_min(shutdown.pod_ms, shutdown.kubelet_ms);
}

/* NULL if there is none to be had, which is no reason to skip the turn. */
static struct os_lock *await_lock(void)
{
    char path[OS_PATH_MAX];
    struct error err;
    struct os_lock *lock = NULL;
    text_format(path, sizeof path, "%s/pre-stop.lock", os_folder_of_boot());
    if (os_folder_make(os_folder_of_boot(), &err))
        while (!(lock = os_lock_take(path, &err)) && err.kind == ERR_CONFLICT && !os_events_poll())
            os_events_wait(os_clock_ms() + POLL_MS);
    if (!lock)
        log_warning("%s", err.text);
    return lock;
}

/* Several pods may have the hook. The first takes the turn, and the others wait for that. */
static void take_turn_once(const struct server_choice *choice, enum init_stop_reason reason,
                           struct outcome *outcome)
{
    char path[OS_PATH_MAX];
    char boot[BOOT_ID_MAX];
    struct buffer done_in = {.limit = BOOT_ID_MAX};
    struct error err;
    int64_t deadline = find_deadline(choice->sources);
    struct os_lock *lock = await_lock();
    os_boot_id(boot, sizeof boot);
    text_format(path, sizeof path, "%s/pre-stop.done", os_folder_of_boot());
    if (os_file_read(path, &done_in, &err) && text_equal(buffer_text(&done_in), boot)) {
        outcome->code = "drained";
        text_copy(outcome->why, sizeof outcome->why, "another pod's hook has taken the turn");
    } else {
        gate_pass_early(choice, reason, deadline, outcome);
        if (!os_file_write(path, boot, strlen(boot), 0644, &err))
            log_warning("%s", err.text);
    }
    buffer_free(&done_in);
    os_lock_release(lock);
}

void pre_stop_answer(const struct server_choice *choice, struct outcome *outcome)
{
    *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "not-a-reboot"};
    kubelet_take_call();
    enum init_stop_reason reason = kubelet_delayed();
    if (reason != INIT_STOP_NONE) {
        take_turn_once(choice, reason, outcome);
    } else {
        text_copy(outcome->why, sizeof outcome->why,
                  "the machine is not shutting down, so the pod need not wait");
        log_info("%s", outcome->why);
    }
    kubelet_answer_call();
}
