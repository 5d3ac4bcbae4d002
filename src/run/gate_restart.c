#include "run/gate.h"

#include "init/jobs.h"
#include "os/system.h"
#include "run/turn_record.h"
#include "server/node.h"
#include "util/log.h"

/* The ask is on record, and the waiter started, before anything is held that only it can release.
 */
static bool hold(struct turn_record *record, const char *unit, struct error *err)
{
    struct ask ask = {.reason = INIT_STOP_RESTART, .began = os_clock_ms()};
    text_copy(ask.unit, sizeof ask.unit, unit);
    (void)init_run_id(unit, ask.run_id);
    const struct ask *earlier = turn_record_find(record, unit);
    bool is_same = earlier && text_equal(earlier->run_id, ask.run_id);
    if (is_same && earlier->stage == ASK_GRANTED)
        return true;
    if (is_same && ask_waits(earlier))
        ask.began = earlier->began;
    bool is_first = record->ask_count == 0;
    const struct ask *placed = turn_record_put(record, &ask);
    if (!placed)
        return error_set(err, ERR_USAGE, "too many restarts wait already");
    if (turn_record_write(record, err) && init_start_waiter(is_first, err) &&
        init_hold_restart(unit, err))
        return true;
    struct error ignored;
    turn_record_remove(record, placed);
    (void)init_release_restart(unit, false, &ignored);
    return false;
}

/* A stop means "be down", and its wait has an end. So it is left to the server's own stop event. */
static bool give_way_to_stop(struct turn_record *record, const char *unit, struct error *err)
{
    const struct ask *ask = turn_record_find(record, unit);
    if (!ask)
        return true;
    if (ask_waits(ask))
        log_info("%s has become a stop", ask_title(ask).text);
    turn_record_remove(record, ask);
    return init_release_restart(unit, false, err);
}

/* Returns whether the unit is being stopped or restarted. */
static bool see_to(struct turn_record *record, const char *unit)
{
    struct init_restart restart;
    struct error err;
    bool ok = init_read_restart(unit, &restart, &err);
    if (ok && restart.stopping)
        ok = give_way_to_stop(record, unit, &err);
    else if (ok && restart.queued && init_is_running(unit))
        ok = hold(record, unit, &err);
    if (!ok)
        log_warning("leaving %s to its own stop event: %s", unit, err.text);
    return restart.queued || restart.stopping;
}

void gate_hold_restarts(const struct server_choice *choice, struct outcome *outcome)
{
    const struct sources *sources = choice->sources;
    struct turn_record record;
    struct error err;
    char target[INIT_UNIT_MAX];
    *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "not-a-restart"};
    text_copy(outcome->why, sizeof outcome->why, "no restart waits");
    enum init_stop_reason shutdown = init_read_shutdown(target);
    if (shutdown != INIT_STOP_NONE && shutdown != INIT_STOP_UNKNOWN)
        return;
    struct os_lock *lock = turn_record_lock(&record, &err);
    bool is_for_a_server = !lock;
    if (!lock)
        log_warning("leaving each server to its own stop event: %s", err.text);
    for (size_t i = 0; lock && i < sources->installed_count; i++)
        if (!node_kind(sources->installed[i]->unit))
            is_for_a_server |= see_to(&record, sources->installed[i]->unit);
    if (record.ask_count > 0) {
        outcome->code = "waiting";
        text_copy(outcome->why, sizeof outcome->why, "the waiter takes the turn");
    }
    turn_record_commit(&record, lock);
    if (is_for_a_server) /* and so not for this gate's own sake, as in an uninstall */
        init_rearm_gates();
}
