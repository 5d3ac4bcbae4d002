#include "run/waiter.h"

#include "init/jobs.h"
#include "os/events.h"
#include "os/system.h"
#include "run/history_writer.h"
#include "run/host.h"
#include "util/duration.h"
#include "util/log.h"

#define POLL_MS 50

static void keep_only(struct turn_record *record, bool (*wanted)(const struct ask *))
{
    for (size_t i = record->ask_count; i-- > 0;)
        if (!wanted(&record->asks[i]))
            turn_record_remove(record, &record->asks[i]);
}

static bool is_cancelled(const struct ask *ask)
{
    return ask->stage == ASK_CANCELLED;
}

bool waiter_cancel(const char *user, bool dry_run, struct turn_record *cancelled, struct error *err)
{
    struct turn_record record;
    turn_record_read(cancelled);
    keep_only(cancelled, ask_waits);
    if (dry_run || cancelled->ask_count == 0)
        return true;
    struct os_lock *lock = turn_record_lock(&record, err);
    *cancelled = record;
    keep_only(cancelled, ask_waits);
    for (struct ask *ask = record.asks; ask < record.asks + record.ask_count; ask++) {
        if (!ask_waits(ask))
            continue;
        ask->stage = ASK_CANCELLED;
        text_copy(ask->cancelled_by, sizeof ask->cancelled_by, user);
    }
    bool ok = lock && turn_record_write(&record, err);
    os_lock_release(lock);
    return ok;
}

bool waiter_await_cancel(int64_t deadline, struct error *err)
{
    struct turn_record record;
    for (bool first = true;; first = false) {
        turn_record_read(&record);
        keep_only(&record, is_cancelled);
        if (record.ask_count == 0)
            return true;
        if (first && !init_start_waiter(false, err))
            return false;
        if (os_events_poll() > 0 || os_clock_ms() >= deadline)
            return error_set(err, os_events_poll() > 0 ? ERR_INTERRUPTED : ERR_SYSTEM,
                             "%s is called off, but bowout-wait.service has not finished with it",
                             ask_title(record.asks).text);
        os_events_wait(os_clock_ms() + POLL_MS);
    }
}

static void tidy_server(struct server *server, struct turn_record *cancelled,
                        struct turn_record *undone)
{
    const struct ask *ask = turn_record_find(cancelled, server->installation->unit);
    const struct pass *pass = turn_record_pass(cancelled, server);
    struct outcome outcome;
    ask = ask ? ask : turn_record_find(cancelled, NULL);
    if (!ask)
        return;
    if (pass)
        undone->passes[undone->pass_count++] = *pass;
    if (pass && pass->took_slot)
        host_give_back_slot(server, &outcome);
    history_writer_cancel(server, ask->cancelled_by, ask_title(ask).text);
}

static void forget(const struct turn_record *undone)
{
    struct turn_record record;
    struct error err;
    struct os_lock *lock = turn_record_lock(&record, &err);
    for (const struct ask *was = undone->asks; was < undone->asks + undone->ask_count; was++) {
        const struct ask *ask =
            turn_record_find(&record, was->reason == INIT_STOP_RESTART ? was->unit : NULL);
        if (ask && is_cancelled(ask)) /* else it has been asked for anew */
            turn_record_remove(&record, ask);
    }
    for (size_t i = 0; i < undone->pass_count; i++)
        for (size_t j = record.pass_count; j-- > 0;)
            if (record.passes[j].process.pid == undone->passes[i].process.pid)
                record.passes[j] = record.passes[--record.pass_count];
    turn_record_commit(&record, lock);
}

void waiter_tidy(const struct server_choice *choice)
{
    struct turn_record cancelled;
    struct local_servers local_servers;
    struct error err;
    struct os_lock *lock = turn_record_lock(&cancelled, &err);
    keep_only(&cancelled, is_cancelled);
    struct turn_record undone = cancelled;
    undone.pass_count = 0;
    for (size_t i = cancelled.ask_count; i-- > 0;) {
        const struct ask *ask = &cancelled.asks[i];
        if (ask->reason == INIT_STOP_RESTART && !init_release_restart(ask->unit, true, &err)) {
            log_warning("%s", err.text);
            turn_record_remove(&undone, &undone.asks[i]); /* to be tried again */
        } else {
            log_warning("%s is called off%s%s", ask_title(ask).text,
                        ask->cancelled_by[0] ? " by " : "", ask->cancelled_by);
        }
    }
    os_lock_release(lock);
    if (undone.ask_count == 0)
        return;
    cancelled.ask_count = 0;
    for (size_t i = 0; i < undone.ask_count; i++)
        (void)turn_record_put(&cancelled, &undone.asks[i]);
    (void)local_servers_open(choice, &local_servers, &err);
    for (size_t i = 0; i < local_servers.count; i++)
        if (local_servers.servers[i]->installation)
            tidy_server(local_servers.servers[i], &cancelled, &undone);
    local_servers_close(&local_servers);
    forget(&undone);
}
