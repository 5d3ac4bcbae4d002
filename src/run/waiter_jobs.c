#include "run/waiter.h"

#include "init/jobs.h"
#include "os/system.h"
#include "os/terminals.h"
#include "util/duration.h"
#include "util/log.h"

/* For so long may a restart that waits keep another unit from starting. */
#define KEEP_OTHERS_MS SECONDS(10)

static bool is_same_run(const struct ask *ask)
{
    char run_id[INIT_RUN_ID_MAX];
    return !init_run_id(ask->unit, run_id) || text_equal(run_id, ask->run_id);
}

/* Returns whether the ask is to stay on record. A manager that says nothing changes nothing. */
static bool review_restart(struct ask *ask, char kept[INIT_UNIT_MAX])
{
    struct init_restart restart;
    struct error err;
    if (ask->stage == ASK_PUT_OFF)
        return is_same_run(ask);
    if (!init_read_restart(ask->unit, &restart, &err))
        return true;
    if (restart.kept[0] && ask->stage == ASK_QUEUED)
        text_copy(kept, INIT_UNIT_MAX, restart.kept);
    if (restart.queued && (ask->stage == ASK_GRANTED ? is_same_run(ask) : restart.held))
        return true;
    if (!restart.queued && !restart.stopping && init_is_running(ask->unit) && is_same_run(ask)) {
        ask->stage = ASK_CANCELLED;
        return true;
    }
    /* It has come to pass or become a stop. Or someone has taken the hold away. */
    if (!init_release_restart(ask->unit, !restart.queued && ask->stage == ASK_QUEUED, &err))
        log_warning("%s", err.text);
    return false;
}

static void review_reboot(struct ask *ask)
{
    char target[INIT_UNIT_MAX];
    /* logind queues the job only when it has done waiting, so it is asked first. */
    if (ask->stage != ASK_PUT_OFF && !(ask->stage == ASK_GRANTED && init_shutdown_pending()) &&
        init_read_shutdown(target) == INIT_STOP_NONE)
        ask->stage = ASK_CANCELLED;
}

/* `reboot` has returned long ago, so its caller can only be told on the terminal. */
void waiter_put_off(struct ask *ask, const char *why)
{
    char line[LOG_LINE_MAX];
    struct error err;
    if (!(ask->reason == INIT_STOP_RESTART ? init_release_restart(ask->unit, true, &err)
                                           : init_cancel_shutdown(&err))) {
        log_error("%s", err.text);
        return;
    }
    ask->stage = ASK_PUT_OFF;
    text_format(line, sizeof line,
                "%s is put off, since %s. Everything keeps running, and it happens by itself in "
                "turn; `bowout cancel` calls it off",
                ask_title(ask).text, why);
    log_warning("%s", line);
    os_terminals_tell(line);
}

bool waiter_review(const char *stuck, int64_t *clear_at)
{
    struct turn_record record;
    struct error err;
    char kept[INIT_UNIT_MAX] = "";
    char why[ERROR_TEXT_MAX];
    char target[INIT_UNIT_MAX];
    struct os_lock *lock = turn_record_lock(&record, &err);
    struct turn_record before = record;
    for (size_t i = lock ? record.ask_count : 0; i-- > 0;) {
        struct ask *ask = &record.asks[i];
        if (ask->stage == ASK_CANCELLED)
            continue;
        if (ask->reason != INIT_STOP_RESTART)
            review_reboot(ask);
        else if (!review_restart(ask, kept))
            turn_record_remove(&record, ask);
    }
    if (!kept[0])
        *clear_at = os_clock_ms();
    text_format(why, sizeof why, "it keeps %s waiting", kept);
    if (!stuck && os_clock_ms() >= *clear_at + KEEP_OTHERS_MS)
        stuck = why;
    bool changed = record.ask_count != before.ask_count;
    for (size_t i = 0; lock && i < record.ask_count; i++) {
        struct ask *ask = &record.asks[i];
        if (stuck && ask->stage == ASK_QUEUED &&
            (ask->reason == INIT_STOP_RESTART || init_read_shutdown(target) == INIT_STOP_REBOOT))
            waiter_put_off(ask, stuck);
        changed |= ask->stage != before.asks[i].stage;
    }
    if (changed)
        turn_record_commit(&record, lock);
    else
        os_lock_release(lock);
    return kept[0] != '\0';
}

/* A reboot that is still queued stands at the gate, which reads the record. */
bool waiter_carry_out(const struct ask *ask, struct error *err)
{
    log_info("%s has its turn", ask_title(ask).text);
    if (ask->reason != INIT_STOP_RESTART)
        return ask->stage == ASK_QUEUED || init_begin_shutdown(ask->unit, err);
    return ask->stage == ASK_QUEUED ? init_release_restart(ask->unit, false, err)
                                    : init_restart_unit(ask->unit, err);
}
