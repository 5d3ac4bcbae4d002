#include "run/waiter.h"

#include <limits.h>
#include <stdlib.h>

#include "init/jobs.h"
#include "os/events.h"
#include "os/system.h"
#include "run/ahead.h"
#include "server/records.h"
#include "util/duration.h"
#include "util/log.h"

#define READ_RECORD_EVERY_MS 500
#define REVIEW_EVERY_MS SECONDS(2)
#define ASK_CLUSTER_EVERY_MS SECONDS(10)
/* While a turn is being carried out. */
#define FOLLOW_EVERY_MS 200
#define RETRY_MS SECONDS(2)
#define PLAN_MAX 4096

/* What the waiter has seen of `cancel --all` in one server's cluster. */
struct cancel_watch {
    bool has_read;
    char id[SLOT_NONCE_MAX / 2];
    int64_t ask_at;
};

struct waiter {
    struct run_watch watch;
    const struct server_choice *choice;
    struct ahead ahead;
    enum init_stop_reason reason;
    char plan[PLAN_MAX];      /* what the runs are for */
    char processes[PLAN_MAX]; /* which the installed units had then */
    int64_t began;            /* when the earliest of that was asked for */
    int64_t read_at;
    int64_t review_at;
    int64_t clear_at; /* see waiter_review() */
    bool keeps_others;
    int64_t changed_hands;
    struct cancel_watch cancels[SOURCES_INSTALLED_MAX][2]; /* a voter's, and its rider's */
};

/* Restarts come first. They were asked for after any reboot, which would have taken their place,
 * and one may be the cure for what the reboot waits for. */
static enum init_stop_reason choose(const struct turn_record *record)
{
    enum init_stop_reason reason = INIT_STOP_NONE;
    for (const struct ask *ask = record->asks; ask < record->asks + record->ask_count; ask++) {
        if (ask_waits(ask) && reason != INIT_STOP_RESTART)
            reason = ask->reason;
        if (ask->stage == ASK_CANCELLED)
            return INIT_STOP_NONE;
    }
    return reason;
}

static bool is_served(const struct turn_record *record, const struct ask *ask)
{
    return ask_waits(ask) && ask->reason == choose(record);
}

/* A text that changes whenever other asks are to be served. */
static void describe_plan(const struct turn_record *record, char plan[PLAN_MAX])
{
    plan[0] = '\0';
    for (const struct ask *ask = record->asks; ask < record->asks + record->ask_count; ask++)
        if (is_served(record, ask))
            text_append(plan, PLAN_MAX, "%s@%lld ",
                        ask->reason == INIT_STOP_RESTART ? ask->unit : "", (long long)ask->began);
}

/* One that changes when a server that was down has started, which a reboot must not overlook. */
static void describe_processes(const struct sources *sources, char processes[PLAN_MAX])
{
    processes[0] = '\0';
    for (size_t i = 0; i < sources->installed_count; i++) {
        char run_id[INIT_RUN_ID_MAX] = "";
        if (init_is_running(sources->installed[i]->unit))
            (void)init_run_id(sources->installed[i]->unit, run_id);
        text_append(processes, PLAN_MAX, "%s ", run_id);
    }
}

static bool has_stage(const struct turn_record *record, enum ask_stage stage)
{
    for (size_t i = 0; i < record->ask_count; i++)
        if (record->asks[i].stage == stage)
            return true;
    return false;
}

/* A cancel counts if it came after the first reading, so no two clocks have to agree. Only where
 * that reading was long in coming do we go by the time that it names. */
static void heed_cluster(struct waiter *waiter, struct server *server, enum run_moment moment)
{
    const struct sources *sources = waiter->choice->sources;
    size_t index = 0;
    while (index + 1 < sources->installed_count &&
           sources->installed[index] != server->installation)
        index++;
    struct cancel_watch *seen = &waiter->cancels[index][server->carrier != NULL];
    struct protection protection;
    struct turn_record cancelled;
    struct error err;
    if (!server->backend || (server->target.known_client && !server->group) ||
        (moment == RUN_READY ? !seen->ask_at : os_clock_ms() < seen->ask_at))
        return;
    seen->ask_at = os_clock_ms() + ASK_CLUSTER_EVERY_MS;
    if (!records_read_protection(server, records_deadline(server), &protection, &err))
        return;
    const struct protection_cancel *cancel = &protection.cancel;
    int64_t waited_ms = os_clock_ms() - waiter->began;
    int64_t age_ms = calendar_now_ms() - SECONDS(cancel->at);
    bool is_news = seen->has_read
                       ? !text_equal(cancel->id, seen->id)
                       : waited_ms > REVIEW_EVERY_MS && age_ms >= 0 && age_ms < waited_ms;
    seen->has_read = true;
    text_copy(seen->id, sizeof seen->id, cancel->id);
    if (is_news && cancel->id[0] && !waiter_cancel(cancel->user, false, &cancelled, &err))
        log_warning("%s", err.text);
    waiter->read_at = 0;
}

/* A restart keeps its caller waiting for as long as the roll moves. A reboot that stands at the
 * gate keeps every unit from starting, so it is put off at its first pause. */
static void review(struct waiter *waiter, const struct event *latest, enum run_moment moment)
{
    const struct request *request = latest->request;
    char why[ERROR_TEXT_MAX];
    int64_t now = os_clock_ms();
    waiter->changed_hands = duration_max(waiter->changed_hands, latest->changed_hands);
    bool is_stuck = moment == RUN_PAUSED && latest->next->waiting_for[0];
    if (waiter->reason == INIT_STOP_RESTART) {
        is_stuck &= now >= waiter->changed_hands + request->wait_ms &&
                    now + REVIEW_EVERY_MS < latest->wait_end;
        text_format(why, sizeof why, "it has waited %s for %s",
                    duration_show(request->wait_ms).text, latest->next->waiting_for);
    } else {
        text_format(why, sizeof why, "it waits for %s", latest->next->waiting_for);
    }
    waiter->review_at = now + REVIEW_EVERY_MS;
    if (init_has_news() || waiter->keeps_others || is_stuck || moment == RUN_READY)
        waiter->keeps_others = waiter_review(is_stuck ? why : NULL, &waiter->clear_at);
    else
        waiter->clear_at = now;
}

static bool has_lost_a_server(const struct ahead *ahead)
{
    for (size_t i = 0; i < ahead->count; i++)
        if (ahead->servers[i]->process && !os_process_running(ahead->servers[i]->process))
            return true;
    return false;
}

static bool calls_off(struct run_watch *watch, const struct event *latest, enum run_moment moment)
{
    struct waiter *waiter = (struct waiter *)watch;
    struct turn_record record;
    char text[PLAN_MAX];
    if (os_events_poll() > 0)
        return true;
    bool is_at_gate = moment == RUN_PAUSED && waiter->reason == INIT_STOP_REBOOT && !watch->put_off;
    for (size_t i = 0; moment != RUN_BUSY && !is_at_gate && i < waiter->ahead.count; i++)
        heed_cluster(waiter, waiter->ahead.servers[i], moment);
    /* A review that falls due within a call is left to the pause, if one comes soon. */
    int64_t review_at = waiter->review_at + (moment == RUN_BUSY ? SECONDS(1) : 0);
    bool reviews = moment == RUN_READY || is_at_gate || os_clock_ms() >= review_at;
    if (!reviews && os_clock_ms() < waiter->read_at)
        return false;
    init_report_alive();
    turn_record_read(&record);
    waiter->read_at = os_clock_ms() + READ_RECORD_EVERY_MS;
    if (!has_stage(&record, ASK_QUEUED) && !has_stage(&record, ASK_GRANTED)) {
        init_stop_listening();
        waiter->clear_at = os_clock_ms();
        waiter->review_at = waiter->clear_at + REVIEW_EVERY_MS;
    } else if (reviews) {
        review(waiter, latest, moment);
        turn_record_read(&record);
    }
    watch->put_off = !has_stage(&record, ASK_QUEUED);
    describe_plan(&record, text);
    if (!text_equal(text, waiter->plan) || has_lost_a_server(&waiter->ahead))
        return true;
    if (moment != RUN_READY || waiter->reason != INIT_STOP_REBOOT)
        return false;
    describe_processes(waiter->choice->sources, text);
    return !text_equal(text, waiter->processes);
}

/* A slot lapses once its owner has run on for longer than its stop may take. That stop now begins
 * with the units that depend on the server. */
static void allow_for_dependents(struct request *request, const char *unit)
{
    struct init_restart restart;
    struct error ignored;
    if (init_read_restart(unit, &restart, &ignored) && (restart.dependents || !restart.held))
        request->kill_after_ms +=
            init_usual_stop_ms() * duration_max((int64_t)restart.dependents, 1);
}

/* An ask that has been cancelled at the last moment gets its passes too, so that waiter_tidy()
 * gives the turn back. False if the manager could not be told. */
static bool grant(struct waiter *waiter)
{
    struct turn_record record;
    struct error err;
    char plan[PLAN_MAX];
    struct os_lock *lock = turn_record_lock(&record, &err);
    struct turn_record before = record;
    bool ok = lock != NULL;
    describe_plan(&record, plan);
    ahead_admit(&waiter->ahead, &record);
    ok = ok && turn_record_write(&record, &err);
    for (size_t i = 0; ok && text_equal(plan, waiter->plan) && i < record.ask_count; i++)
        if (is_served(&before, &before.asks[i]) && (ok = waiter_carry_out(&record.asks[i], &err)))
            record.asks[i].stage = ASK_GRANTED;
    if (!ok)
        log_error("%s", err.text);
    turn_record_commit(&record, lock);
    return ok;
}

static bool take_turn(struct waiter *waiter, struct turn_record *record)
{
    struct ahead *ahead = &waiter->ahead;
    enum init_stop_reason reason = waiter->reason = choose(record);
    describe_plan(record, waiter->plan);
    if (reason == INIT_STOP_REBOOT)
        describe_processes(waiter->choice->sources, waiter->processes);
    waiter->began = os_clock_ms();
    for (size_t i = 0; i < record->ask_count; i++)
        if (is_served(record, &record->asks[i]))
            waiter->began = duration_min(waiter->began, record->asks[i].began);
    waiter->changed_hands = waiter->read_at = 0;
    waiter->watch.put_off = !has_stage(record, ASK_QUEUED);
    ahead_open(ahead, waiter->choice, reason == INIT_STOP_RESTART ? record : NULL);
    ahead_prepare(ahead, reason);
    for (size_t i = 0; i < ahead->count; i++) {
        /* To stop the waiter is no reason to hurry a server's stop. */
        ahead->servers[i]->interruption.stops_seen = UINT_MAX;
        if (reason == INIT_STOP_RESTART)
            allow_for_dependents(&ahead->requests[i], ahead->servers[i]->installation->unit);
    }
    bool ok = !ahead_run(ahead, &waiter->watch) || grant(waiter);
    init_stop_listening();
    ahead_close(ahead);
    return ok;
}

/* A restart of the waiter, a shutdown and a stray signal leave the asks to the next waiter. */
static int exit_on_request(const struct server_choice *choice)
{
    struct turn_record cancelled;
    struct error err;
    enum init_stop_reason reason = init_read_stop_reason(NULL);
    if (reason == INIT_STOP_STOP && waiter_cancel("", false, &cancelled, &err))
        waiter_tidy(choice);
    return reason == INIT_STOP_NONE || reason == INIT_STOP_UNKNOWN ? EXIT_FAILED : EXIT_DONE;
}

static bool serve(struct waiter *waiter)
{
    struct turn_record record;
    init_report_alive();
    waiter->keeps_others = waiter_review(NULL, &waiter->clear_at);
    waiter->review_at = os_clock_ms() + REVIEW_EVERY_MS;
    waiter_tidy(waiter->choice);
    turn_record_read(&record);
    if (record.ask_count == 0)
        return false;
    if (choose(&record) == INIT_STOP_NONE)
        os_events_wait(os_clock_ms() + FOLLOW_EVERY_MS);
    else if (!take_turn(waiter, &record))
        os_events_wait(os_clock_ms() + RETRY_MS);
    return true;
}

int waiter_run(const struct server_choice *choice)
{
    struct waiter *waiter = calloc(1, sizeof *waiter);
    if (!waiter)
        return EXIT_FAILED;
    waiter->watch = (struct run_watch){.calls_off = calls_off, .can_cancel = true};
    waiter->choice = choice;
    waiter->clear_at = os_clock_ms();
    bool going = true;
    while (going && os_events_poll() == 0)
        going = serve(waiter);
    free(waiter);
    return going ? exit_on_request(choice) : EXIT_DONE;
}
