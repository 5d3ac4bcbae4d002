#include "check/proof.h"

#include <string.h>

#include "core/quorum.h"
#include "init/install.h"
#include "os/inspect.h"
#include "os/system.h"
#include "run/run.h"
#include "server/ask.h"
#include "server/group.h"
#include "util/duration.h"
#include "util/log.h"

#define NOTE_SUFFIX ".unproven"
#define FILE_MAX ((size_t)1 << 20)
/* A member that is stopping closes its client port seconds before its peer port. */
#define STOPPING_MS SECONDS(8)
/* A server that has just started may reject good credentials until it has caught up. */
#define STARTING_MS SECONDS(3)

const char PROOF_OPEN_THE_PORTS[] =
    "open each member's client port to the other members, and have it listen on and advertise a "
    "client URL that they can reach, with a certificate for that address";

/* Does it run, and yet take no call from this host? A member that is only busy still serves the
 * page with its version, which takes no lock. */
static bool is_closed_to_us(struct server *server, const struct member *member)
{
    struct endpoint endpoint;
    struct error err;
    if (member->state != MEMBER_UNKNOWN || !member->alive ||
        !endpoint_parse(member->url, &endpoint, &err))
        return member->state == MEMBER_UNCHECKABLE;
    struct http_tls tls = server_backend_config(server).tls;
    struct http_request request = {.endpoint = &endpoint,
                                   .tls = &tls,
                                   .path = "/version",
                                   .deadline = os_clock_ms() + server->capabilities.probe_ms};
    struct http_call *call = http_fetch(server->net, &request, &err);
    bool closed = !call && error_is_transient(err.kind);
    http_free(call);
    return closed;
}

bool proof_reaches_enough(struct server *server, const struct cluster_view *view,
                          const struct probe_goal *goal, struct error *err)
{
    char closed[ERROR_TEXT_MAX / 2] = "";
    size_t others = 0;
    size_t open = 0;
    if (!view->leader[0] || server->capabilities.states_are_hearsay)
        return true;
    for (const struct member *it = view->members; it < view->members + view->count; it++) {
        if (!it->voter || text_equal(it->id, goal->self))
            continue;
        others++;
        if (is_closed_to_us(server, it))
            text_append(closed, sizeof closed, "%s%s%s%s (%s)", closed[0] ? ", " : "", it->name,
                        it->url[0] ? " at " : "", it->url, it->why);
        else
            open++;
    }
    return open >= goal->needed || others < goal->needed ||
           error_set(err, ERR_REFUSED,
                     "this host could never prove quorum, so a restart or reboot would wait for "
                     "ever: it cannot ask %s",
                     closed);
}

bool proof_probe(struct server *server, const struct identity *self, struct probe_goal *goal,
                 struct cluster_view *view, struct error *err)
{
    struct backend *backend = server->backend;
    const struct cluster_ops *cluster = &backend->ops->cluster;
    text_copy(goal->self, sizeof goal->self, self->id);
    if (!cluster->view(backend, server_call_deadline(server), view, err))
        return false;
    if (!view->leader[0] ||
        !cluster->barrier(backend, server_call_deadline(server), &goal->barrier, err))
        goal->barrier = 0;
    goal->needed = quorum_needed(
        view, self->id, quorum_is_promotable(&server->capabilities, server->state.promote));
    int64_t patience = duration_min(server->capabilities.probe_ms, server->settings.timeout_ms);
    net_renew_connections(server->net, &server->target.endpoint);
    return cluster->probe(backend, os_clock_ms() + patience, goal, view, err);
}

static bool may_leave(struct server *server, const struct identity *self)
{
    struct request request;
    run_request(server, GOAL_STOP, RUN_STOP_EVENT, &request);
    request.kind = RUN_POWEROFF; /* as some stop event will be */
    struct identity configured = {.leaves_on_terminate = server->target.leaves_on_terminate,
                                  .leaves_on_interrupt = server->target.leaves_on_interrupt};
    return request_leaves(&request, self ? self : &configured);
}

void proof_inspect(struct server *server, const struct identity *self,
                   const struct cluster_view *view, bool rights_only,
                   const struct finding_sink *sink)
{
    struct inspection inspection = {.self = self,
                                    .name =
                                        self && self->name[0] ? self->name : server->target.member,
                                    .view = view,
                                    .may_leave = may_leave(server, self),
                                    .maintenance = server->settings.maintenance,
                                    .rights_only = rights_only};
    server->backend->ops->cluster.inspect(
        server->backend, os_clock_ms() + server->settings.timeout_ms, &inspection, sink);
}

static bool wrapper_can_read(long pid, const char *path, struct error *err)
{
    struct buffer text = {.limit = FILE_MAX};
    bool ok = !text_is_set(path) || os_inspect_file(path, NULL) != OS_PATH_FILE ||
              (install_sandbox_shows(pid, path) && os_inspect_read(pid, path, &text, err));
    buffer_free(&text);
    return ok ||
           error_set(err, ERR_REFUSED,
                     "a wrapper has the server's account and sandbox, and cannot read %s", path);
}

static bool wrapper_can_read_all(const struct server *server, struct error *err)
{
    const struct target *target = &server->target;
    char usual[OS_PATH_MAX] = "";
    if (!text_equal(server->settings.mode, "wrapper") || server->choice.set_up ||
        !target->server_pid || !os_is_privileged())
        return true;
    (void)os_default_config_path(usual, sizeof usual);
    const char *const files[] = {server->settings.config ? server->settings.config : usual,
                                 target->token_file,
                                 target->password_file,
                                 target->endpoint.tls ? target->cacert : NULL,
                                 target->endpoint.tls ? target->cert : NULL,
                                 target->endpoint.tls ? target->key : NULL};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (!wrapper_can_read(target->server_pid, files[i], err))
            return false;
    return true;
}

/* `install` makes a path that it is given absolute. */
static bool is_found_from_anywhere(const char *path, const char *origin, struct error *err)
{
    bool is_absolute = strchr("/\\", path[0]) || path[1] == ':';
    return is_absolute || origin[0] == '-' ||
           error_set(err, ERR_REFUSED,
                     "%s names %s by a relative path, and a stop runs in another folder", origin,
                     path);
}

bool proof_finds_files(struct server *server, struct error *err)
{
    const struct target *target = &server->target;
    if (!server->process || server_unit(server)->owner != INIT_OWNER_UNIT)
        return true;
    return is_found_from_anywhere(target->token_file, target->origins.token, err) &&
           is_found_from_anywhere(target->password_file, target->origins.password, err) &&
           wrapper_can_read_all(server, err);
}

/* A drop-in that was added since the install may have emptied ExecStop=. */
static bool hook_would_run(struct server *server, struct error *err)
{
    if (!server->choice.set_up || !server->installation || !server->process ||
        !text_equal(server->settings.mode, "hook"))
        return true;
    const struct init_unit *unit = server_unit(server);
    return unit->owner != INIT_OWNER_UNIT || unit->drains_itself ||
           error_set(err, ERR_REFUSED, "%s no longer runs bowout when it stops", unit->name);
}

/* Any other failure of a trial, such as an alarm, says nothing of our rights. */
static void take_finding(void *context, const char *name, enum finding_level level,
                         const char *detail, const char *fix)
{
    struct proof *proof = context;
    (void)name;
    (void)fix;
    if (level == FINDING_FAIL && proof->cause.kind == ERR_NONE)
        error_set(&proof->cause, ERR_UNAVAILABLE, "%s", detail);
}

static void take_denial(void *context, const char *name, enum finding_level level,
                        const char *detail, const struct grant *grant)
{
    struct proof *proof = context;
    (void)name;
    if (level != FINDING_FAIL || (proof->cause.kind == ERR_DENIED && !proof->takes_turn))
        return;
    error_set(&proof->cause, ERR_DENIED, "%s", detail);
    proof->takes_turn = grant->is_optional;
}

bool proof_may_write(struct server *server, const char *key, struct error *err)
{
    struct backend *backend = server->backend;
    const struct store_ops *store = &backend->ops->store;
    int64_t deadline = server_call_deadline(server);
    uint64_t revision = 0;
    return (store->write(backend, key, deadline, "check", BACKEND_NO_REVISION, &revision, err) ||
            err->kind == ERR_CONFLICT) &&
           (store->delete (backend, key, deadline, BACKEND_NO_REVISION, err) ||
            err->kind == ERR_CONFLICT);
}

bool proof_make_group_calls(struct server *server, struct error *err)
{
    const struct group_ops *client = group_client_ops(server);
    struct identity self;
    struct slot slot;
    if (server_identify(server, server_call_deadline(server), &self, err) &&
        server_read_slot(server, server_call_deadline(server), &slot, err) &&
        proof_may_write(server, server_key(server, BACKEND_SLOT_KEY).name, err) &&
        proof_may_write(server, server_key(server, GROUP_QUEUE_KEY).name, err) &&
        (!client || client->try_rights(server->backend, server_call_deadline(server), err)))
        return true;
    server_blame_credentials(server, err);
    return false;
}

/* False, and with the cause in the proof, if a call has failed. */
static bool make_calls(struct server *server, struct proof *proof, struct probe_goal *goal)
{
    struct error *cause = &proof->cause;
    if (!server_identify(server, server_call_deadline(server), &proof->self, cause))
        return false;
    if (proof->self.client)
        return error_set(cause, ERR_UNAVAILABLE, "a client agent takes no turn");
    if (!proof_probe(server, &proof->self, goal, &proof->view, cause))
        return false;
    if (!proof->view.leader[0])
        return error_set(cause, ERR_UNAVAILABLE, "the cluster has no leader");
    /* Our rights are tried also if the barrier has failed, which is one of those trials. */
    error_clear(cause);
    proof_inspect(server, &proof->self, &proof->view, true,
                  &(struct finding_sink){take_finding, proof, take_denial});
    return cause->kind == ERR_NONE;
}

/* Sets the cause, and returns for how long that must last to be a failure; NEVER if it is none. */
static int64_t try_once(struct server *server, struct proof *proof)
{
    struct probe_goal goal = {.settled = quorum_settled_stop};
    struct error *cause = &proof->cause;
    view_clear(&proof->view);
    proof->takes_turn = false;
    if (server->group ? proof_make_group_calls(server, cause) : make_calls(server, proof, &goal)) {
        if (!proof_reaches_enough(server, &proof->view, &goal, cause)) {
            text_append(cause->text, sizeof cause->text, "; %s", PROOF_OPEN_THE_PORTS);
            return capabilities_pace(&server->capabilities, STOPPING_MS);
        }
        error_clear(cause);
    }
    server_blame_credentials(server, cause);
    if (cause->kind == ERR_DENIED || cause->kind == ERR_TLS)
        return STARTING_MS;
    return cause->kind == ERR_UNSUPPORTED || cause->kind == ERR_USAGE ? 0 : NEVER;
}

void proof_make(struct server *server, struct proof *proof)
{
    struct error *cause = &proof->cause;
    int64_t began = os_clock_ms();
    memset(proof, 0, sizeof *proof);
    if (!server_has_cluster(server) || (server->target.known_client && !server->group)) {
        error_set(cause, ERR_UNAVAILABLE, "it takes no turn");
        return;
    }
    if (!server_is_usable(server, cause) || !proof_finds_files(server, cause) ||
        !hook_would_run(server, cause)) {
        if (server->process && os_process_running(server->process) &&
            !error_is_transient(cause->kind))
            proof->result = PROOF_FAILED;
        return;
    }
    for (;;) {
        int64_t must_last_ms = try_once(server, proof);
        if (cause->kind == ERR_NONE)
            proof->result = PROOF_PASSED;
        else if (must_last_ms < NEVER && os_clock_ms() >= began + must_last_ms)
            proof->result = PROOF_FAILED;
        if (proof->result != PROOF_UNDECIDED || must_last_ms == NEVER ||
            !net_sleep(server->net, os_clock_ms() + SECONDS(1), cause))
            return;
    }
}

void proof_note(const struct server *server, const struct proof *proof)
{
    struct error err;
    const char *problem = proof->result == PROOF_FAILED ? proof->cause.text : NULL;
    if (!store_write_file(&server->store, NOTE_SUFFIX, problem, &err))
        log_warning("could not keep the local state: %s", err.text);
}

void proof_read_note(const struct state_store *store, char problem[ERROR_TEXT_MAX])
{
    struct buffer text = {.limit = ERROR_TEXT_MAX};
    struct error ignored;
    if (store->stem[0])
        (void)store_read_file(store, NOTE_SUFFIX, &text, &ignored);
    text_copy_printable(problem, ERROR_TEXT_MAX, buffer_text(&text));
    buffer_free(&text);
}
