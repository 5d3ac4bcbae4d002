#include "server/open.h"

#include <string.h>

#include "discover/container.h"
#include "init/next_start.h"
#include "os/system.h"
#include "server/ownership.h"
#include "util/duration.h"

#define START_PATIENCE_MS SECONDS(10)
#define LOOK_EVERY_MS 200

#define HOW_TO_RUN_A_CONTAINER                                                                     \
    "as root and in the foreground: `docker run --name NAME`, `docker start -a NAME`, `podman "    \
    "run`, `ctr run`, or a Quadlet"

/* What a unit's ExecStart= shows. */
struct command_signs {
    bool server;    /* a product's program or image */
    bool container; /* a runtime's client */
    bool nameless;  /* a `docker run`, whose container nothing ties to the client */
};

/* Such as "/usr/bin/etcd", "coreos/etcd:v3.6.0" or "consul@dc2.service". */
static bool names_product(const char *word)
{
    char name[INIT_UNIT_MAX];
    word = source_file_name(word);
    text_copy_n(name, sizeof name, word, strcspn(word, ":@ "));
    if (text_ends_with(name, ".service"))
        *strrchr(name, '.') = '\0';
    return product_by_program(name) != NULL;
}

static struct command_signs read_liveness(const struct init_next_start *start)
{
    const char *program = source_file_name(start->program);
    bool docker = text_equal(program, "docker");
    bool runs = false;
    bool named = false;
    struct command_signs liveness = {.container = docker || text_equal(program, "podman") ||
                                                  text_equal(program, "ctr")};
    for (const char *word = NULL; (word = buffer_next_string(&start->words, word));) {
        liveness.server |= names_product(word);
        runs |= text_equal(word, "run");
        named |= text_starts_with(word, "--name") || word[0] == '$';
    }
    liveness.nameless = docker && runs && !named;
    return liveness;
}

static bool refuse_headless(const struct init_unit *unit, struct error *err)
{
    return error_set(err, ERR_REFUSED,
                     "%s keeps no main process, so bowout would protect nothing there. Have the "
                     "unit run the server itself, or its container " HOW_TO_RUN_A_CONTAINER
                     ". Or stop the server under `bowout guard`",
                     unit->name);
}

static bool refuse_vacant(const struct init_unit *unit, bool of_container, struct error *err)
{
    if (of_container)
        return error_set(err, ERR_REFUSED,
                         "no server was found in a container of %s, so bowout would protect "
                         "nothing there. If it is still starting, try again. The unit must run "
                         "it " HOW_TO_RUN_A_CONTAINER "; else name the server with --endpoint",
                         unit->name);
    return error_set(
        err, ERR_REFUSED,
        "%s runs no server that bowout knows, so it would protect nothing there. If the "
        "server is still starting, try again; if it runs outside the unit and stops with it, "
        "name it with --endpoint. Otherwise install the server's own unit, which `bowout "
        "check` names",
        unit->name);
}

/* Finds the server as a hook would. ERR_DOWN if a later look may find one. */
static bool look_as_hook(const struct server *server, long pid, struct error *err)
{
    struct server_choice choice = server->choice;
    struct process_report report;
    choice.process = os_process_open(pid, err);
    struct server *seen = choice.process ? server_open(&choice, err) : NULL;
    bool ok = false;
    if (seen && seen->target.server_pid)
        ok = seen->target.endpoint.url[0] || !container_is_launcher(pid) ||
             error_set(err, ERR_REFUSED,
                       "bowout cannot reach the server in the container of %s, so it would "
                       "protect nothing: %s",
                       server->settings.unit, seen->trouble.text);
    else if (seen && !seen->backend && !server_is_vacant(seen))
        error_set(err, ERR_REFUSED, "%s: %s", server->settings.unit, seen->trouble.text);
    else
        ok = (seen && seen->backend && ownership_judge(seen, true, &report, err)) ||
             error_set(err, ERR_DOWN, "no server was found");
    server_close(seen);
    os_process_close(choice.process);
    return ok;
}

static bool check_running(const struct server *server, const struct init_unit *unit, long pid,
                          const struct command_signs *liveness, struct error *err)
{
    struct init_unit now;
    struct error ignored;
    bool likely = liveness->server || liveness->container || product_guess(unit->name);
    int64_t deadline = os_clock_ms() + (likely ? START_PATIENCE_MS : 0);
    while (!look_as_hook(server, pid, err)) {
        if (err->kind != ERR_DOWN)
            return false;
        if (os_clock_ms() >= deadline ||
            !net_sleep(server->net, os_clock_ms() + LOOK_EVERY_MS, &ignored) ||
            !init_find_unit(unit->name, &now, &pid, &ignored))
            return refuse_vacant(unit, liveness->container || container_is_launcher(pid), err);
    }
    return true;
}

static bool check_stopped(const struct server *server, const struct init_unit *unit,
                          const struct command_signs *liveness, struct error *err)
{
    const struct settings *settings = &server->settings;
    return liveness->server || names_product(unit->name) || server->installation ||
           server->section || settings->backend || settings->endpoint || settings->server_config ||
           settings->pidfile ||
           error_set(err, ERR_REFUSED,
                     "%s is not running, and nothing shows that it starts a server, so bowout "
                     "might protect nothing there. Start it first, or say which it starts with "
                     "--backend",
                     unit->name);
}

bool coverage_check(const struct server *server, struct error *err)
{
    const struct settings *settings = &server->settings;
    struct init_next_start start = {0};
    struct init_unit unit;
    struct error ignored;
    long pid = 0;
    if (server->carrier) /* any unit can take turns in a group */
        return server_is_usable(server, err);
    if (!server_has_cluster(server) || !settings->unit ||
        !init_find_unit(settings->unit, &unit, &pid, &ignored))
        return true;
    bool has_units =
        init_next_start_read(unit.name, &start, &ignored) || ignored.kind != ERR_UNSUPPORTED;
    struct command_signs liveness = read_liveness(&start);
    init_next_start_free(&start);
    if (!has_units)
        return true;
    if (unit.oneshot || (unit.headless && !settings->pidfile && !settings->endpoint))
        return refuse_headless(&unit, err);
    if (!settings->endpoint && text_equal(settings->mode, "wrapper") &&
        (liveness.container || container_is_launcher(pid)))
        return error_set(err, ERR_REFUSED,
                         "%s runs a container, and a wrapper would hold only its runtime's "
                         "client: use --mode hook or sidecar",
                         unit.name);
    if (!settings->endpoint && liveness.nameless)
        return error_set(err, ERR_REFUSED,
                         "%s does not name its container, so bowout would not find it: add --name "
                         "to its `docker run`, and restart it under `bowout guard`",
                         unit.name);
    return pid ? check_running(server, &unit, pid, &liveness, err)
               : check_stopped(server, &unit, &liveness, err);
}
