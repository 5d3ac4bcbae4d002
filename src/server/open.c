#include "server/open.h"

#include <stdlib.h>
#include <string.h>

#include "os/events.h"
#include "os/system.h"
#include "server/absence.h"
#include "server/group.h"
#include "server/memory.h"
#include "server/rider.h"
#include "server/section.h"
#include "server/target.h"
#include "util/duration.h"
#include "util/log.h"

#define DYING_MS SECONDS(1)

static bool is_interrupted(void *context)
{
    const struct interruption *interruption = context;
    unsigned stops = os_events_poll();
    return !interruption->barred &&
           (stops > interruption->stops_seen ||
            (interruption->cancelled && interruption->cancelled(interruption->context)));
}

static void drop_process(struct server *server)
{
    if (server->process != server->choice.process)
        os_process_close(server->process);
    os_process_close(server->parent);
    server->process = server->parent = NULL;
    server->unit_known = false;
}

/* Finds what the settings, as they stand, lead to. */
static void locate(struct server *server)
{
    struct target *target = &server->target;
    struct os_process *given = server->choice.process;
    struct error error;
    drop_process(server);
    if (target_resolve(&server->settings, given ? os_process_pid(given) : 0, server->choice.source,
                       target, &server->presence, &server->trouble))
        error_clear(&server->trouble);
    if (given && target->pid && target->pid != os_process_pid(given))
        given = NULL; /* it only launched the server's container */
    server->process = given;
    if (!given && target->pid && !(server->process = os_process_open(target->pid, &error)) &&
        error.kind != ERR_NOT_FOUND && server->trouble.kind == ERR_NONE)
        server->trouble = error;
    if (server_is_vacant(server) && target->pid_source == PID_PIDFILE)
        drop_process(server); /* that number has passed to something else */
    if (server->process && !server_is_vacant(server))
        server->presence = PRESENCE_RUNNING;
}

/* A server that is down is still known to be so, although no way may lead to its peers. */
static void open_backend(struct server *server)
{
    struct error error;
    if (!server->target.ops || !server->target.endpoint.url[0] || server->choice.source ||
        server_connect(server, &error))
        return;
    if (error.kind == ERR_REFUSED && !strstr(server->absence.text, error.text))
        text_append(server->absence.text, sizeof server->absence.text, "; %s", error.text);
    if (error.kind != ERR_REFUSED && server->trouble.kind == ERR_NONE)
        server->trouble = error;
}

/* Returns whether a process was seen that had been, or seemed to be, the server. */
static bool resolve_once(struct server *server)
{
    struct absence absence = {0};
    do {
        section_choose(&server->choice, NULL, &server->settings, &server->section,
                       &server->installation);
        locate(server);
    } while (server_is_vacant(server) && absence_take_installed_unit(server));
    bool vacant = server_is_vacant(server);
    if (vacant)
        absence_examine(server, &absence);
    if (section_complete(server, &absence.state.server) || absence.known_pid) {
        if (absence.known_pid)
            server->settings.pid = absence.known_pid;
        locate(server);
    }
    if (vacant && server_is_vacant(server))
        absence_conclude(server, &absence);
    else
        memory_open(server);
    if (server->installation && server->trouble.kind == ERR_NONE)
        server->trouble = server->installation->trouble;
    open_backend(server);
    return server->process || server->target.server_pid || absence.known_pid;
}

static void release_own(struct server *server)
{
    server_disconnect(server);
    drop_process(server);
    target_forget(&server->target);
    options_free(&server->reread_file);
    free(server->group);
}

static void release(struct server *server)
{
    release_own(server);
    if (server->carrier)
        release_own(server->carrier);
    free(server->carrier);
}

/* Forgets all but what the caller has set. */
static void reset(struct server *server)
{
    struct server_choice choice = server->choice;
    struct interruption interruption = server->interruption;
    struct net *net = server->net;
    bool read_only = server->read_only;
    struct session session = server->session;
    memset(server, 0, sizeof *server);
    server->session = session;
    text_wipe(session.token, sizeof session.token);
    server->choice = choice;
    server->interruption = interruption;
    server->net = net;
    server->read_only = read_only;
}

static bool has_died(struct os_process *process)
{
    int64_t deadline = os_clock_ms() + DYING_MS;
    while (process && os_process_running(process) && os_process_is_dying(process) &&
           os_clock_ms() < deadline)
        os_process_wait(process, deadline);
    return !process || !os_process_running(process);
}

/* A process that is dying has nothing left to read, and counts as running until its last thread has
 * ended. It must pass neither for some other program, nor for a server that we then stopped. */
static void resolve_own(struct server *server)
{
    if (resolve_once(server) && server->trouble.kind != ERR_NONE && has_died(server->process)) {
        release(server);
        reset(server);
        resolve_once(server);
    }
}

/* The carrier waits on the rider's net, and so is interrupted with it. */
static bool open_carrier(struct server *server, struct error *err)
{
    struct server *carrier = calloc(1, sizeof *carrier);
    if (!carrier)
        return error_set(err, ERR_SYSTEM, "out of memory");
    carrier->choice = rider_choose_carrier(server);
    carrier->net = server->net;
    resolve_own(carrier);
    server_disconnect(server);
    server->carrier = carrier;
    return true;
}

/* The steps that a voter is given with --group are the group's. */
static void join_group(struct server *server)
{
    struct settings *settings = &server->settings;
    struct error error = {0};
    if (!settings->group && !server->choice.group)
        return;
    bool is_server = rider_is_on_a_server(server);
    bool votes = is_server && !server->target.known_client;
    if (server->choice.group && (settings->group || !votes))
        settings->group = server->choice.group;
    if (votes && server->choice.role == ROLE_OWN) {
        if (sources_group_installation(server->choice.sources, settings->group,
                                       server->installation))
            settings->group = NULL; /* that unit has the host's place */
        if (settings->group)
            settings->before_stop = settings->after_start = NULL;
        return;
    }
    if (!server_has_cluster(server))
        error_set(&error, ERR_USAGE,
                  "a group keeps its turns in a cluster, so it cannot have --backend none");
    else if (((is_server && !votes) || open_carrier(server, &error)) &&
             group_attach(server, &error))
        error_clear(&error);
    if (server->carrier && server->group && server->key_prefix[0])
        rider_mount(server);
    if (error.kind == ERR_NONE)
        return;
    server_disconnect(server); /* no call must reach the voters' keys instead */
    server->trouble = error;
}

static void resolve(struct server *server)
{
    resolve_own(server);
    join_group(server);
}

void server_settings(const struct server_choice *choice, struct settings *settings)
{
    const char *section = NULL;
    const struct installation *installation = NULL;
    section_choose(choice, NULL, settings, &section, &installation);
}

struct server *server_open(const struct server_choice *choice, struct error *err)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server) {
        error_set(err, ERR_SYSTEM, "out of memory");
        return NULL;
    }
    server->choice = *choice;
    server->net = net_new(is_interrupted, &server->interruption, err);
    if (!server->net) {
        free(server);
        return NULL;
    }
    resolve(server);
    return server;
}

struct server *server_open_rider(const struct server *server, struct error *err)
{
    struct server_choice choice = server->choice;
    choice.role = ROLE_RIDER;
    return server_open(&choice, err);
}

void server_close(struct server *server)
{
    if (!server)
        return;
    release(server);
    text_wipe(server->session.token, sizeof server->session.token);
    net_free(server->net);
    free(server);
}

/* Runs the search again. False, with nothing changed, if that leads to another process or shows
 * less than is known, as while the server's files are being edited. */
static bool rediscover(struct server *server)
{
    struct target *target = &server->target;
    struct os_process *given = server->choice.process;
    struct target *fresh = malloc(sizeof *fresh);
    enum presence presence = PRESENCE_UNKNOWN;
    struct error error;
    if (!fresh)
        return false;
    if (target_resolve(&server->settings, given ? os_process_pid(given) : 0, NULL, fresh, &presence,
                       &error))
        error_clear(&error);
    bool better = fresh->pid == target->pid && fresh->endpoint.url[0] &&
                  (fresh->configured || !target->configured);
    if (better) {
        bool is_first = !target->endpoint.url[0];
        *target = *fresh;
        server->trouble = error;
        server->presence = PRESENCE_RUNNING;
        if (is_first)
            memory_open(server);
    }
    target_forget(fresh);
    free(fresh);
    return better;
}

static void reread_own(struct server *server)
{
    struct error error;
    if (!server_has_cluster(server))
        return;
    server->answer.kept = false;
    server_disconnect(server);
    bool file_read = section_reread(server, &error);
    if (!file_read)
        log_debug("keeping the credentials' settings: %s", error.text);
    bool runs = server->process && os_process_running(server->process);
    if (!(runs && rediscover(server)) && server->target.endpoint.url[0] && server->target.ops &&
        target_reload(&server->settings, &server->target, &server->trouble))
        error_clear(&server->trouble);
    if (!file_read && server->installation && server->trouble.kind == ERR_NONE)
        server->trouble = server->installation->trouble;
    memory_reload(server);
    open_backend(server);
}

static void follow(struct server *server, void (*find)(struct server *server));

/* A rider outlasts any one process of its carrier's. */
void server_reread(struct server *server)
{
    struct server *carrier = server->carrier;
    struct error ignored;
    if (!carrier) {
        reread_own(server);
        return;
    }
    server->answer.kept = false;
    (void)section_reread(server, &ignored);
    if (carrier->process ? !os_process_running(carrier->process)
                         : !carrier->backend || server_is_down(carrier))
        follow(carrier, resolve_own);
    reread_own(carrier);
    rider_follow_carrier(server);
    memory_reload(server);
}

/* A pid is good for one start. After that the server goes by its name. */
static void forget_pid(struct server *server, const struct server *before)
{
    const struct target *target = &before->target;
    struct server_choice *choice = &server->choice;
    char pid[24];
    text_format(pid, sizeof pid, "%ld", target->pid);
    const char *name = before->settings.server ? before->settings.server : "";
    const char *colon = strchr(name, ':');
    if (!target->product || (!before->settings.pid && !text_equal(colon ? colon + 1 : name, pid)))
        return;
    choice->pid_is_spent = true;
    if (!before->section || !text_equal_nocase(before->section, name))
        text_format(choice->name, sizeof choice->name, "%s%s%s", target->product->name,
                    target->member[0] ? ":" : "", target->member);
}

/* The backend points into the struct, so the new answer is worked out in the old one's place. */
static void follow(struct server *server, void (*find)(struct server *server))
{
    struct server *before = server->choice.process ? NULL : malloc(sizeof *before);
    if (!before)
        return;
    *before = *server;
    reset(server);
    if (!before->process || !os_process_running(before->process))
        forget_pid(server, before);
    find(server);
    bool better = server->presence == PRESENCE_RUNNING && server->trouble.kind == ERR_NONE;
    if (better || !before->backend) {
        release(before);
    } else {
        release(server);
        *server = *before;
        target_forget(&before->target);
    }
    free(before);
}

void server_follow(struct server *server)
{
    follow(server, resolve);
}
