#include "run/host.h"

#include <string.h>

#include "os/events.h"
#include "os/system.h"
#include "util/duration.h"
#include "util/log.h"

#define LOOK_EVERY_MS 200

static bool check_snapshots(const struct local_servers *local_servers, struct error *err)
{
    for (size_t i = 0; i < local_servers->count; i++) {
        const char *path = local_servers->servers[i]->settings.snapshot;
        for (size_t j = 0; path && j < i; j++)
            if (text_equal(path, local_servers->servers[j]->settings.snapshot))
                return error_set(err, ERR_USAGE,
                                 "two servers cannot share one --snapshot: name one "
                                 "with --server, or set it in each one's section of bowout.conf");
    }
    return true;
}

bool host_open(const struct server_choice *choice, enum goal goal, struct host *host,
               struct error *err)
{
    memset(host, 0, sizeof *host);
    for (size_t i = 0; i < LOCAL_SERVERS_MAX; i++)
        host->outcomes[i] = (struct outcome){.exit_code = EXIT_REFUSED, .code = "not-tried"};
    if (!local_servers_open(choice, &host->local_servers, err))
        return false;
    if (goal == GOAL_SHUTDOWN && sources_typed_group(choice->sources))
        return error_set(err, ERR_USAGE, "--cluster is for the voters, and takes no --group");
    if (goal == GOAL_SHUTDOWN)
        local_servers_drop_groups(&host->local_servers);
    if (goal == GOAL_FREEZE || goal == GOAL_THAW || goal == GOAL_HANDOVER)
        local_servers_drop_clients(&host->local_servers);
    return goal == GOAL_RESUME || goal == GOAL_THAW ||
           (local_servers_check(&host->local_servers, err) &&
            check_snapshots(&host->local_servers, err));
}

void host_close(struct host *host)
{
    for (size_t i = 0; i < LOCAL_SERVERS_MAX; i++)
        os_lock_release(host->locks[i]);
    local_servers_close(&host->local_servers);
}

/* Keeps what an earlier run on the same server did. */
static void merge(struct outcome *into, const struct outcome *earlier)
{
    into->changed |= earlier->changed;
    into->took_slot |= earlier->took_slot;
    into->skipped |= earlier->skipped;
    if (into->transfer == TRANSFER_SKIPPED)
        into->transfer = earlier->transfer;
    if (!into->leader[0])
        text_copy(into->leader, sizeof into->leader, earlier->leader);
}

static bool run_on(struct host *host, size_t index, const struct request *request)
{
    struct outcome earlier = host->outcomes[index];
    struct outcome *outcome = &host->outcomes[index];
    run_sequence(host->local_servers.servers[index], request, outcome);
    merge(outcome, &earlier);
    return outcome->exit_code == EXIT_DONE;
}

static bool sum_up(struct host *host, size_t speaker)
{
    struct outcome *whole = &host->outcome;
    *whole = host->outcomes[speaker];
    if (host->local_servers.count > 1)
        text_format(whole->why, sizeof whole->why, "%s: %s",
                    server_name(host->local_servers.servers[speaker]), host->outcomes[speaker].why);
    for (size_t i = 0; i < host->local_servers.count; i++) {
        whole->changed |= host->outcomes[i].changed;
        whole->skipped |= host->outcomes[i].skipped;
    }
    if (whole->changed && whole->exit_code == EXIT_REFUSED)
        whole->exit_code = EXIT_FAILED;
    return whole->exit_code == EXIT_DONE;
}

void host_drain_request(struct server *server, const char *program, struct request *request)
{
    run_request(server, GOAL_DRAIN, program ? RUN_GUARD : RUN_COMMAND, request);
    if (program && !server->settings.reason) /* its arguments may hold secrets */
        text_append(request->reason, sizeof request->reason, " -- %s", program);
}

/* Keeps the locks that it takes. */
static bool prepare_drain(struct host *host, size_t index, const char *program, int64_t began,
                          struct request *request)
{
    struct server *server = host->local_servers.servers[index];
    host_drain_request(server, program, request);
    request->wait_ms = duration_max(request->wait_ms - (os_clock_ms() - began), 0);
    if (!request->dry_run)
        host->locks[index] = drain_lock_take(server, request, &host->outcomes[index]);
    return request->dry_run || host->locks[index];
}

void host_give_back_slot(struct server *server, struct outcome *outcome)
{
    struct request request;
    server->interruption.stops_seen = os_events_poll();
    run_request(server, GOAL_RESUME, RUN_COMMAND, &request);
    request.wait_ms = request.timeout_ms;
    request.settle_ms = 0;
    request.force = true; /* nothing has stopped, so no step of the site's may keep the slot */
    if (!server->state.site.before_stop)
        request.site.after_start_ms = 0;
    run_sequence(server, &request, outcome);
    run_log_outcome(outcome);
}

void host_give_back(struct host *host)
{
    for (size_t i = host->local_servers.count; i-- > 0;) {
        struct outcome *taken = &host->outcomes[i];
        struct outcome outcome;
        if (!taken->took_slot || !taken->changed)
            continue;
        host_give_back_slot(host->local_servers.servers[i], &outcome);
        taken->changed = outcome.exit_code != EXIT_DONE || taken->transfer == TRANSFER_DONE;
    }
}

bool host_drain(struct host *host, const char *program)
{
    size_t count = host->local_servers.count;
    size_t speaker = count - 1;
    struct request requests[LOCAL_SERVERS_MAX];
    int64_t began = os_clock_ms();
    for (size_t i = 0; i < count; i++)
        if (!prepare_drain(host, i, program, began, &requests[i]))
            return sum_up(host, i);
    for (size_t i = 0; count > 1 && i < count; i++)
        log_info("draining %s", server_name(host->local_servers.servers[i]));
    run_together(count, host->local_servers.servers, requests, NULL, host->outcomes);
    for (size_t i = count; i-- > 0;) {
        struct outcome *outcome = &host->outcomes[i];
        if (outcome->called_off) {
            outcome->exit_code = outcome->changed ? EXIT_FAILED : EXIT_REFUSED;
            outcome->code = "not-tried";
        } else if (outcome->exit_code != EXIT_DONE) {
            speaker = i;
        }
    }
    return sum_up(host, speaker);
}

static bool is_to_come(const struct server *server)
{
    return server_has_cluster(server) &&
           (server->presence == PRESENCE_DOWN || server->presence == PRESENCE_UNSEEN);
}

/* Just after a boot, there may be nothing yet that could be asked. */
static bool await_start(struct server *server, int64_t wait_ms, struct error *err)
{
    int64_t deadline = os_clock_ms() + wait_ms;
    bool going = true;
    for (bool first = true; going && is_to_come(server); first = false) {
        bool gone = server_is_down(server);
        *err = gone ? server->absence : server->trouble;
        if (server->settings.dry_run || os_clock_ms() >= deadline) {
            going = !first && error_wrap(err, "%s has not started after %s", server_name(server),
                                         duration_show(wait_ms).text);
            break;
        }
        if (first)
            log_info("waiting for %s to start: %s", server_name(server), err->text);
        log_progress("[%s left] waiting for %s to start",
                     duration_show((deadline - os_clock_ms()) / 1000 * 1000).text,
                     server_name(server));
        going = net_sleep(server->net, duration_min(deadline, os_clock_ms() + LOOK_EVERY_MS), err);
        server_follow(server);
    }
    log_progress("%s", "");
    return going;
}

static bool run_goal(struct host *host, size_t index, enum goal goal, enum run_kind kind)
{
    struct server *server = host->local_servers.servers[index];
    struct request request;
    struct error error;
    int64_t began = os_clock_ms();
    int64_t wait_ms = run_wait_ms(&server->settings, goal, kind);
    /* A guard's --wait is for the queue, and may be too short for any restart. */
    if (kind == RUN_GUARD)
        wait_ms = duration_max(wait_ms, server->settings.timeout_ms);
    bool awaited = goal == GOAL_RESUME && is_to_come(server);
    if (awaited && !await_start(server, wait_ms, &error)) {
        struct outcome earlier = host->outcomes[index];
        outcome_from_error(&host->outcomes[index], &error);
        merge(&host->outcomes[index], &earlier);
        return false;
    }
    run_request(server, goal, kind, &request);
    request.wait_ms = duration_max(wait_ms - (awaited ? os_clock_ms() - began : 0), 0);
    return run_on(host, index, &request);
}

bool host_each(struct host *host, enum goal goal, enum run_kind kind)
{
    size_t count = host->local_servers.count;
    size_t speaker = count - 1;
    bool to_come[LOCAL_SERVERS_MAX];
    for (size_t i = 0; i < count; i++)
        to_come[i] = is_to_come(host->local_servers.servers[i]);
    /* One that may never start must not keep the others' slots held meanwhile. */
    for (size_t i = 0; i < 2 * count; i++)
        if (to_come[i % count] == (i >= count))
            run_goal(host, i % count, goal, kind);
    for (size_t i = count; i-- > 0;)
        if (host->outcomes[i].exit_code != EXIT_DONE)
            speaker = i;
    for (size_t i = speaker + 1; i < count; i++)
        run_log_outcome(&host->outcomes[i]);
    return sum_up(host, speaker);
}
