#include "cli/host.h"

#include <string.h>

#include "os/events.h"
#include "os/system.h"
#include "util/duration.h"

bool host_open(const struct invocation *invocation, struct host *host, struct error *err)
{
    memset(host, 0, sizeof *host);
    if (!cli_servers_open(invocation, true, &host->servers, err))
        return false;
    for (size_t i = 0; i < host->servers.count; i++) {
        const struct settings *settings = &host->servers.settings[i];
        for (size_t j = 0; j < i; j++)
            if (settings->snapshot && invocation->command->bit != CMD_RESUME &&
                text_equal(settings->snapshot, host->servers.settings[j].snapshot))
                return error_set(err, ERR_USAGE,
                                 "two servers cannot share one --snapshot: name one "
                                 "with --server, or set it in each one's section of bowout.conf");
        host->outcomes[i].code = "not-tried";
        host->outcomes[i].exit_code = EXIT_REFUSED;
    }
    return true;
}

void host_close(struct host *host)
{
    for (size_t i = 0; i < TARGET_SERVERS_MAX; i++)
        os_lock_release(host->locks[i]);
    cli_servers_close(&host->servers);
}

/* Keeps what an earlier run on the same server did. */
static void merge(struct outcome *into, const struct outcome *earlier)
{
    into->changed |= earlier->changed;
    into->took_slot |= earlier->took_slot;
    into->skipped |= earlier->skipped;
    if (into->handoff == HANDOFF_SKIPPED)
        into->handoff = earlier->handoff;
    if (!into->leader[0])
        text_copy(into->leader, sizeof into->leader, earlier->leader);
}

static bool run_on(struct host *host, size_t index, const struct request *request)
{
    struct outcome earlier = host->outcomes[index];
    struct outcome *outcome = &host->outcomes[index];
    run_sequence(host->servers.opened[index], request, outcome);
    merge(outcome, &earlier);
    return outcome->exit_code == EXIT_DONE;
}

static bool sum_up(struct host *host, size_t speaker)
{
    struct outcome *whole = &host->outcome;
    *whole = host->outcomes[speaker];
    if (host->servers.count > 1)
        text_format(whole->why, sizeof whole->why, "%s: %s", host->servers.names.names[speaker],
                    host->outcomes[speaker].why);
    for (size_t i = 0; i < host->servers.count; i++) {
        whole->changed |= host->outcomes[i].changed;
        whole->skipped |= host->outcomes[i].skipped;
    }
    if (whole->changed && whole->exit_code == EXIT_REFUSED)
        whole->exit_code = EXIT_FAILED;
    return whole->exit_code == EXIT_DONE;
}

static void make_drain_request(struct server *server, const char *program, struct request *request)
{
    run_request(server, GOAL_DRAIN, program ? OCCASION_GUARD : OCCASION_COMMAND, request);
    if (program && !server->settings->reason) /* its arguments may hold secrets */
        text_append(request->reason, sizeof request->reason, " -- %s", program);
}

static bool take_turn(struct host *host, size_t index, const char *program, int64_t began)
{
    struct server *server = host->servers.opened[index];
    struct request request;
    make_drain_request(server, program, &request);
    request.wait_ms = duration_max(request.wait_ms - (os_clock_ms() - began), 0);
    request.hold_only = index + 1 < host->servers.count;
    if (!request.dry_run) {
        host->locks[index] = run_lock_drain(server, &request, &host->outcomes[index]);
        if (!host->locks[index])
            return false;
    }
    return run_on(host, index, &request);
}

static bool hand_over(struct host *host, size_t index, const char *program)
{
    struct request request;
    make_drain_request(host->servers.opened[index], program, &request);
    request.wait_ms = 0;
    request.snapshot = false;
    return request.dry_run || run_on(host, index, &request);
}

void host_give_back(struct host *host)
{
    for (size_t i = host->servers.count; i-- > 0;) {
        struct server *server = host->servers.opened[i];
        struct outcome *taken = &host->outcomes[i];
        struct request request;
        struct outcome outcome;
        if (!taken->took_slot || !taken->changed)
            continue;
        server->stops_seen = os_events_poll();
        run_request(server, GOAL_RESUME, OCCASION_COMMAND, &request);
        request.wait_ms = request.timeout_ms;
        run_sequence(server, &request, &outcome);
        cli_log_outcome(&outcome);
        taken->changed = outcome.exit_code != EXIT_DONE || taken->handoff == HANDOFF_DONE;
    }
}

static bool abandon(struct host *host, size_t culprit)
{
    if (host->servers.count > 1)
        host_give_back(host);
    return sum_up(host, culprit);
}

bool host_drain(struct host *host, const char *program)
{
    size_t count = host->servers.count;
    int64_t began = os_clock_ms();
    for (size_t i = 0; i < count; i++) {
        if (count > 1)
            log_info("draining %s", host->servers.names.names[i]);
        if (!take_turn(host, i, program, began))
            return abandon(host, i);
    }
    for (size_t i = 0; i + 1 < count; i++)
        if (!hand_over(host, i, program))
            return abandon(host, i);
    return sum_up(host, count - 1);
}

bool host_each(struct host *host, enum goal goal, enum occasion occasion)
{
    size_t speaker = 0;
    bool ok = true;
    for (size_t i = 0; i < host->servers.count; i++) {
        struct request request;
        run_request(host->servers.opened[i], goal, occasion, &request);
        /* A guard's --wait is for the queue, and may be too short for any restart. */
        if (occasion == OCCASION_GUARD)
            request.wait_ms = duration_max(request.wait_ms, request.timeout_ms);
        if (ok)
            speaker = i;
        if (!run_on(host, i, &request) && !ok)
            cli_log_outcome(&host->outcomes[i]);
        ok &= host->outcomes[i].exit_code == EXIT_DONE;
    }
    return sum_up(host, speaker);
}

int host_finish(const struct invocation *invocation, const struct host *host)
{
    cli_log_outcome(&host->outcome);
    if (invocation->settings.json) {
        json_t *json = report_outcome(&host->outcome);
        for (size_t i = 0; host->servers.count > 1 && i < host->servers.count; i++)
            cli_add_server_json(json, host->servers.names.names[i],
                                report_outcome(&host->outcomes[i]));
        cli_print_json(json);
    }
    return (int)host->outcome.exit_code;
}
