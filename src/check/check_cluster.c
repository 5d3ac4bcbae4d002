/* The findings that come from talking to the server and its peers. */
#include "check/check.h"
#include "core/judge.h"
#include "os/system.h"
#include "run/run.h"
#include "server/ask.h"
#include "util/duration.h"

#define STOPPING_MS SECONDS(8)

static const char OPEN_THE_PORTS[] =
    "open each member's client port to the other members, and have it listen on and advertise a "
    "client URL that they can reach, with a certificate for that address";

static const char *fix_for(const struct error *err)
{
    switch (err->kind) {
    case ERR_DOWN:
        return "start the server, or give its address with --endpoint";
    case ERR_TLS:
        return "if it is the server's certificate that fails, name its CA with --cacert and a name "
               "that it is valid for with --tls-server-name; if it is ours, name one with "
               "clientAuth usage, from the CA that the server trusts, with --cert and --key; renew "
               "either if it has expired";
    case ERR_DENIED:
        return "give credentials that the server accepts: --token-file, or --user and "
               "--password-file";
    case ERR_REFUSED:
        return "correct --pid, --pidfile or the endpoint, so that they name one server";
    case ERR_UNSUPPORTED:
        return "upgrade it; until then a stop event stops the server with no check";
    case ERR_USAGE:
        return "correct --backend or --endpoint";
    default:
        return "see the server's log, and that the endpoint has the right scheme and port";
    }
}

static bool check_identity(struct check *check, struct server *server, struct identity *self,
                           struct error *err)
{
    const struct target *target = &server->target;
    if (!server_identify(server, server_call_deadline(server), self, err)) {
        bool harmless = target->known_client && err->kind == ERR_DENIED;
        char fix[ERROR_TEXT_MAX];
        text_copy(fix, sizeof fix, fix_for(err));
        if (harmless && (target->traits & TRAIT_ISSUED_CERTIFICATE))
            text_append(fix, sizeof fix, "; name the Connect CA with --cacert");
        if (server_is_down(server))
            text_format(fix, sizeof fix,
                        "start it or, if it is gone for good, run `bowout uninstall %s`%s",
                        server_name(server),
                        server->section ? " and take its section out of bowout.conf" : "");
        check_add(check, "server", harmless ? FINDING_WARN : FINDING_FAIL, fix, "%s%s", err->text,
                  harmless ? "; a client agent leaves on its signal all the same" : "");
        return false;
    }
    const char *name = self->name[0] ? self->name : target->member;
    check_add(check, "server", FINDING_OK, NULL, "%s %s %s answers as %s",
              target->ops->capabilities.product, self->version, self->client ? "client" : "server",
              name[0] ? name : self->id);
    if (target->unproven && !server->process)
        check_add(
            check, "endpoint", FINDING_FAIL, "if it is the server that you mean, pass --endpoint",
            "%s names %s, which is not shown to be on this host, so bowout will change nothing",
            target->origins.endpoint, target->endpoint.url);
    if (self->client && target->ops->capabilities.client_refusal)
        check_add(check, "client", FINDING_FAIL, "use bowout on the servers only", "%s",
                  target->ops->capabilities.client_refusal);
    return true;
}

static void advise_on(const struct member *member, char fix[ERROR_TEXT_MAX])
{
    if (member->state == MEMBER_UNSOUND)
        quorum_describe_replacing(member, fix);
    else if (member->state == MEMBER_UNCHECKABLE)
        text_copy(fix, ERROR_TEXT_MAX,
                  "have it advertise a client address that this host can reach, with a "
                  "certificate for that address");
    else if (member->alive)
        text_copy(fix, ERROR_TEXT_MAX,
                  "let it finish what keeps it busy, or open its client port to this host");
    else
        text_copy(fix, ERROR_TEXT_MAX,
                  "bring it back, or remove it with `bowout evict` if it is gone for good");
}

static void check_peers(struct check *check, const struct cluster_view *view,
                        const struct probe_goal *goal)
{
    bool all = true;
    for (size_t i = 0; i < view->count; i++) {
        const struct member *member = &view->members[i];
        bool unsound = member->state == MEMBER_UNSOUND;
        if ((text_equal(member->id, goal->self) && !unsound) ||
            quorum_caught_up(member, goal->barrier))
            continue;
        char fix[ERROR_TEXT_MAX];
        advise_on(member, fix);
        all = false;
        check_add(check, "peers", unsound ? FINDING_FAIL : FINDING_WARN, fix, "%s%s%s: %s",
                  member->name, member->url[0] ? " at " : "", member->url, quorum_why_not(member));
    }
    if (all && view->count > 1)
        check_add(check, "peers", FINDING_OK, NULL, "every other member is up and caught up");
}

static void check_quorum(struct check *check, const struct settings *settings,
                         const struct cluster_view *view, const struct probe_goal *goal)
{
    static const char GROW[] = "add members until there are three voters";
    size_t voters = view_voters(view);
    /* The gate and the slot have findings of their own. */
    struct stop_question question = {
        .view = view, .goal = *goal, .past_gate = true, .forecast = true};
    struct verdict verdict = judge_stop(&question);
    const struct member *self = view_find(view, goal->self);
    struct verdict whole = quorum_check_split(view);
    struct verdict enough = quorum_check_voters(view, (size_t)settings->expect_voters);
    if (!whole.safe)
        check_add(check, "split", FINDING_FAIL,
                  "decide which cluster is the right one, and join the others' members to it", "%s",
                  view->split);
    if (!enough.safe)
        check_add(check, "voters", FINDING_FAIL, enough.fix, "%s", enough.why);
    if (voters == 1 && self && self->voter)
        check_add(check, "quorum", FINDING_WARN, GROW,
                  "this is the only voter, so every stop is an outage");
    else if (voters == 2 && self && self->voter && quorum_count(view, goal->barrier, goal->self))
        check_add(check, "quorum", FINDING_WARN, GROW,
                  "with two voters, neither can stop without an outage, so every drain is refused");
    else if (verdict.safe)
        check_add(check, "quorum", FINDING_OK, NULL, "it holds without this member (%zu voters)",
                  voters);
    else if (whole.safe)
        check_add(check, "quorum", FINDING_FAIL, verdict.fix, "a drain would be refused: %s",
                  verdict.why);
}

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

/* Could this host prove quorum once every member is up? If not, `err` names the members that it
 * cannot ask. A cluster with no leader shows too little to say no. */
static bool could_prove(struct server *server, const struct cluster_view *view,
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

/* The proof that a stop makes. Without a barrier, as with no leader, it is the look of `status`. */
static bool probe_members(struct server *server, const struct identity *self, bool may_write,
                          struct probe_goal *goal, struct cluster_view *view, struct error *err)
{
    struct backend *backend = server->backend;
    const struct cluster_ops *cluster = &backend->ops->cluster;
    *goal = (struct probe_goal){.settled = quorum_settled_all};
    text_copy(goal->self, sizeof goal->self, self->id);
    if (!cluster->view(backend, server_call_deadline(server), view, err))
        return false;
    if (!may_write || !view->leader[0] ||
        !cluster->barrier(backend, server_call_deadline(server), &goal->barrier, err))
        goal->barrier = 0;
    goal->needed = quorum_needed(
        view, self->id, quorum_is_promotable(&server->capabilities, server->state.promote));
    int64_t patience = duration_min(server->capabilities.probe_ms, server->settings.timeout_ms);
    return cluster->probe(backend, os_clock_ms() + patience, goal, view, err);
}

/* A member that is stopping closes its client port seconds before its peer port, so a no has to
 * last longer than that. */
bool check_could_prove(struct server *server, struct error *err)
{
    struct identity self;
    struct cluster_view view;
    struct probe_goal goal;
    int64_t lasted_at = os_clock_ms() + capabilities_pace(&server->capabilities, STOPPING_MS);
    server->read_only = true;
    if (!server_is_usable(server, err) || server->capabilities.states_are_hearsay)
        return true;
    while (server_identify(server, server_call_deadline(server), &self, err) &&
           probe_members(server, &self, false, &goal, &view, err) &&
           !could_prove(server, &view, &goal, err))
        if (os_clock_ms() >= lasted_at || !net_sleep(server->net, os_clock_ms() + SECONDS(1), err))
            return error_set(err, err->kind, "%s; %s", err->text, OPEN_THE_PORTS);
    return true;
}

/* If it cannot be read, the backend's trial of our rights says so. */
static void check_slot(struct check *check, struct server *server, const struct identity *self,
                       const struct cluster_view *view)
{
    struct slot slot;
    struct error ignored;
    char detail[ERROR_TEXT_MAX];
    char fix[ERROR_TEXT_MAX];
    if (!server_read_slot(server, server_call_deadline(server), &slot, &ignored))
        return;
    if (slot.state == SLOT_FREE) {
        check_add(check, "slot", FINDING_OK, NULL, "it is free");
        return;
    }
    slot_describe(&slot, detail, sizeof detail);
    char boot[BOOT_ID_MAX];
    os_boot_id(boot, sizeof boot);
    if (slot_owned_by(&slot, self->id) && slot.record.kind == SLOT_DRAIN && boot[0] &&
        slot.record.boot[0] && !text_equal(slot.record.boot, boot)) {
        check_add(check, "slot", FINDING_FAIL,
                  "run `bowout resume`; `bowout install` has that done after every reboot",
                  "%s, from before this host's last boot, so no other member can take a turn",
                  detail);
        return;
    }
    slot_describe_fix(&slot, view, fix, sizeof fix);
    check_add(check, "slot", slot.state == SLOT_OWNED ? FINDING_WARN : FINDING_FAIL, fix, "%s",
              detail);
}

static void add_finding(void *context, const char *name, enum finding_level level,
                        const char *detail, const char *fix)
{
    check_add(context, name, level, fix, "%s", detail);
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

void check_cluster(struct check *check, struct server *server)
{
    struct identity self;
    struct cluster_view view;
    struct error err;
    struct inspection inspection = {.name = server->target.member,
                                    .maintenance = server->settings.maintenance};
    if (check_identity(check, server, &self, &err))
        inspection.self = &self;
    else if (err.kind != ERR_DENIED || server->target.known_client)
        return;
    if (inspection.self && self.name[0])
        inspection.name = self.name;
    if (inspection.self && !self.client) {
        struct probe_goal goal;
        if (probe_members(server, &self, true, &goal, &view, &err)) {
            check_peers(check, &view, &goal);
            check_quorum(check, &server->settings, &view, &goal);
            if (!could_prove(server, &view, &goal, &err))
                check_add(check, "proof", FINDING_FAIL, OPEN_THE_PORTS, "%s", err.text);
            inspection.view = &view;
            check_slot(check, server, &self, &view);
            check_site_members(check, server, &view);
        } else {
            check_add(check, "members", FINDING_FAIL, fix_for(&err), "%s", err.text);
        }
    }
    inspection.may_leave = may_leave(server, inspection.self);
    struct finding_sink sink = {add_finding, check};
    server->backend->ops->cluster.inspect(
        server->backend, os_clock_ms() + server->settings.timeout_ms, &inspection, &sink);
}
