#include "run/gate.h"

#include "discover/kubelet.h"
#include "init/jobs.h"
#include "os/events.h"
#include "os/file.h"
#include "os/system.h"
#include "run/waiter.h"
#include "server/node.h"
#include "util/duration.h"
#include "util/log.h"

/* No unit can start while a reboot stands at the gate. A turn that nothing is in the way of takes
 * less than this, and one that takes longer only makes the reboot come twice. */
#define PATIENCE_MS SECONDS(5)
#define WAITER_STOP_MS SECONDS(10)
#define POLL_MS 50

static void conclude(struct outcome *outcome, const char *code, const char *why)
{
    outcome->code = code;
    text_copy(outcome->why, sizeof outcome->why, why);
    log_info("%s", why);
}

/* A shutdown stops the servers anyway, so it takes the place of their restarts. */
static void drop_restarts(struct turn_record *record)
{
    struct error err;
    for (size_t i = record->ask_count; i-- > 0;) {
        const struct ask *ask = &record->asks[i];
        if (ask->reason != INIT_STOP_RESTART)
            continue;
        if (!init_release_restart(ask->unit, false, &err))
            log_warning("%s", err.text);
        turn_record_remove(record, ask);
    }
}

/* A second request joins the first. False if the waiter cannot be asked. */
static bool ask_waiter(const char *target)
{
    struct turn_record record;
    struct error err;
    struct ask ask = {.reason = INIT_STOP_REBOOT, .began = os_clock_ms()};
    struct os_lock *lock = turn_record_lock(&record, &err);
    const struct ask *earlier = turn_record_find(&record, NULL);
    bool is_first = record.ask_count == 0;
    if (earlier && earlier->reason == INIT_STOP_REBOOT && earlier->stage != ASK_CANCELLED)
        ask = *earlier;
    text_copy(ask.unit, sizeof ask.unit, target);
    if (lock)
        drop_restarts(&record);
    bool ok = lock && turn_record_put(&record, &ask) && turn_record_write(&record, &err) &&
              (ask.stage == ASK_GRANTED || init_start_waiter(is_first, &err));
    os_lock_release(lock);
    if (!ok)
        log_warning("the reboot cannot be put off, so it is held: %s", err.text);
    return ok;
}

static void await_waiter(void)
{
    struct turn_record record;
    const struct ask *ask = NULL;
    for (int64_t deadline = os_clock_ms() + PATIENCE_MS;;) {
        turn_record_read(&record);
        ask = turn_record_find(&record, NULL);
        if (!ask || ask->stage != ASK_QUEUED || os_clock_ms() >= deadline || os_events_poll() > 0)
            return;
        os_events_wait(os_clock_ms() + POLL_MS);
    }
}

/* Under the lock, so that the waiter cannot queue its own reboot before this one is cancelled.
 * Returns what the shutdown has become: INIT_STOP_NONE if it does not go on. */
static enum init_stop_reason pass_or_put_off(struct outcome *outcome)
{
    struct turn_record record;
    struct error err;
    char target[INIT_UNIT_MAX];
    struct os_lock *lock = turn_record_lock(&record, &err);
    struct ask *ask = turn_record_find(&record, NULL);
    enum init_stop_reason reason = init_read_shutdown(target);
    reason = reason == INIT_STOP_UNKNOWN ? INIT_STOP_REBOOT : reason;
    if (reason == INIT_STOP_REBOOT && !(ask && ask->stage == ASK_GRANTED)) {
        if (ask && ask_waits(ask))
            waiter_put_off(ask, "this host does not have its turn yet");
        else if (!init_cancel_shutdown(&err))
            log_error("%s", err.text);
        /* The waiter's own start may have been among the jobs. */
        if (!init_start_waiter(false, &err))
            log_error("%s", err.text);
        reason = INIT_STOP_NONE;
    } else if (reason == INIT_STOP_NONE && !(ask && ask->stage == ASK_PUT_OFF)) {
        init_rearm_gates(); /* after `systemctl cancel` */
    }
    if (reason == INIT_STOP_NONE)
        conclude(outcome, "not-a-reboot", "the machine goes on running");
    turn_record_commit(&record, lock);
    return reason;
}

/* Forgets whatever was waiting. A bowout that cannot ask the manager learns from the record why its
 * server is stopped. With INIT_STOP_NONE, that is taken back. */
static void record_shutdown(enum init_stop_reason reason, const char *target)
{
    struct turn_record record;
    struct error err;
    struct ask ask = {.reason = reason, .stage = ASK_GRANTED, .began = os_clock_ms()};
    text_copy(ask.unit, sizeof ask.unit, target);
    struct os_lock *lock = turn_record_lock(&record, &err);
    const struct ask *earlier = turn_record_find(&record, NULL);
    if (!lock)
        log_warning("%s", err.text);
    if (earlier && ask_waits(earlier) && reason != INIT_STOP_REBOOT)
        log_info("%s that was waiting is forgotten", ask_title(earlier).text);
    drop_restarts(&record);
    record.ask_count = 0;
    if (reason != INIT_STOP_NONE)
        (void)turn_record_put(&record, &ask);
    turn_record_commit(&record, lock);
}

static void hold_shutdown(const struct server_choice *choice, enum init_stop_reason reason,
                          const char *target, struct outcome *outcome)
{
    record_shutdown(reason, target);
    init_stop_now(NULL, os_clock_ms() + WAITER_STOP_MS);
    enum init_stop_reason became = gate_hold(choice, reason, NEVER, outcome);
    if (became != reason)
        record_shutdown(became, "");
    if (became == INIT_STOP_NONE)
        init_rearm_gates();
    else if (became == INIT_STOP_REBOOT)
        conclude(outcome, "drained", "the reboot goes on");
}

void gate_pass(const struct server_choice *choice, struct outcome *outcome)
{
    char target[INIT_UNIT_MAX];
    enum init_stop_reason reason = init_read_shutdown(target);
    *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "not-a-reboot"};
    text_copy(outcome->why, sizeof outcome->why, "the machine is not rebooting");
    if (reason == INIT_STOP_REBOOT && init_has_waiter() && ask_waiter(target)) {
        await_waiter();
        reason = pass_or_put_off(outcome);
        if (reason == INIT_STOP_REBOOT) {
            init_stop_now(NULL, 0);
            gate_leave_containers(choice);
            conclude(outcome, "drained", "the reboot goes on");
            return;
        }
    }
    if (reason == INIT_STOP_REBOOT || reason == INIT_STOP_POWEROFF || reason == INIT_STOP_STOP)
        hold_shutdown(choice, reason, target, outcome);
}

/* When the kubelet will signal etcd, whatever we say; very late if that is not known. */
static int64_t find_deadline(const struct sources *sources)
{
    const struct node_kind *kind = node_kind_here(sources);
    struct kubelet_shutdown shutdown;
    struct error ignored;
    if (!kind || !node_read_shutdown(kind, &shutdown, &ignored))
        return NEVER - 1;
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
    struct turn_record record;
    int64_t deadline = find_deadline(choice->sources);
    struct os_lock *lock = await_lock();
    turn_record_read(&record);
    if (record.pass_count > 0) {
        conclude(outcome, "drained", "this node has its turn already");
    } else {
        (void)gate_hold(choice, reason, deadline, outcome);
        conclude(outcome, "drained",
                 reason == INIT_STOP_REBOOT ? "the reboot goes on" : "the shutdown goes on");
    }
    os_lock_release(lock);
}

void gate_answer_pre_stop(const struct server_choice *choice, struct outcome *outcome)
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
