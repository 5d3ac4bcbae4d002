/* What `check` and `status` report: missing rights, and settings that defeat a careful stop. */
#include <string.h>

#include "backend/hashicorp/hashicorp.h"

void trial_note(struct rights_trial *trial, enum right right, const struct error *err)
{
    if (!err)
        return;
    if (err->kind == ERR_DENIED) {
        trial->missing[right] = true;
        if (strstr(err->text, "not valid"))
            trial->rejected = *err;
    } else if (err->kind != ERR_CONFLICT && trial->undecided.kind == ERR_NONE) {
        trial->undecided = *err;
    }
}

void trial_call(struct hashicorp *api, struct rights_trial *trial, const struct call *call,
                int64_t deadline)
{
    struct answer answer;
    struct error err;
    bool passed = call_route(api, &api->routes[0], call, backend_one_call(&api->backend, deadline),
                             &answer, &err);
    json_decref(answer.json);
    trial_note(trial, call->right, passed ? NULL : &err);
}

void trial_store(struct hashicorp *api, struct rights_trial *trial, int64_t deadline)
{
    struct backend *backend = &api->backend;
    struct stored_value slot;
    struct error err;
    uint64_t index = 0;
    bool may = backend->ops->store.read(backend, BACKEND_SLOT_KEY,
                                        backend_one_call(&api->backend, deadline), &slot, &err) &&
               backend->ops->cluster.barrier(backend, backend_one_call(&api->backend, deadline),
                                             &index, &err);
    trial_note(trial, RIGHT_SLOT, may ? NULL : &err);
    if (trial->undecided.kind != ERR_NONE)
        return;
    may = backend->ops->store.write(backend, BACKEND_SLOT_KEY,
                                    backend_one_call(&api->backend, deadline), "check",
                                    BACKEND_NO_REVISION, &index, &err);
    trial_note(trial, RIGHT_SLOT, may ? NULL : &err);
    may = backend->ops->store.delete(backend, BACKEND_SLOT_KEY,
                                     backend_one_call(&api->backend, deadline), BACKEND_NO_REVISION,
                                     &err);
    trial_note(trial, RIGHT_SLOT, may ? NULL : &err);
}

bool trial_name_is_plain(const char *name)
{
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    return name[0] != '\0' && name[strspn(name, PLAIN)] == '\0';
}

void trial_report(const struct hashicorp *api, const struct rights_trial *trial, const char *node,
                  enum finding_level level, const struct grant *remedy,
                  const struct finding_sink *sink)
{
    struct grant grant = *remedy;
    grant.is_optional = trial->rejected.kind == ERR_NONE;
    char lacking[ERROR_TEXT_MAX] = "";
    char detail[2 * ERROR_TEXT_MAX];
    for (size_t right = 0; right < RIGHT_COUNT; right++) {
        char rule[MEMBER_NAME_MAX + 64];
        call_name_right(api, (enum right)right, node, rule, sizeof rule);
        if (trial->missing[right])
            text_append(lacking, sizeof lacking, "%s%s", lacking[0] ? "; " : "", rule);
        grant.is_optional &= !trial->missing[right] || right == RIGHT_OPERATOR_WRITE ||
                             right == RIGHT_AGENT_WRITE || right == RIGHT_NODE_WRITE;
    }
    if (trial->rejected.kind != ERR_NONE) {
        sink->add_denial(sink->context, "rights", FINDING_FAIL, trial->rejected.text, &grant);
    } else if (lacking[0]) {
        text_format(detail, sizeof detail, "%s: %s",
                    api->hides_expiry                ? "the token has expired, or lacks"
                    : text_is_set(api->config.token) ? "the token lacks"
                                                     : "no token was given, and a stop needs",
                    lacking);
        sink->add_denial(sink->context, "rights", level, detail, &grant);
    } else if (trial->undecided.kind != ERR_NONE) {
        text_format(detail, sizeof detail, "could not be tried: %s", trial->undecided.text);
        sink->add(sink->context, "rights", FINDING_FAIL, detail,
                  "run the check again once the cluster is healthy");
    } else {
        sink->add(sink->context, "rights", FINDING_OK, "every call that a stop makes is allowed",
                  NULL);
    }
}

/* The call takes no GET, so its absence and its presence each show without any effect. */
static void inspect_transfer(struct hashicorp *api, int64_t deadline,
                             const struct finding_sink *sink)
{
    const struct flavour *flavour = api->flavour;
    struct call call = {.path = flavour->transfer_path, .also = 405, .ignore_body = true};
    struct answer answer;
    struct error err;
    if (call_route(api, &api->routes[0], &call, backend_one_call(&api->backend, deadline), &answer,
                   &err)) {
        sink->add(sink->context, "transfer", FINDING_OK, "the server can hand leadership over",
                  NULL);
    } else if (err.kind == ERR_UNSUPPORTED) {
        char detail[256];
        char fix[256];
        text_format(detail, sizeof detail,
                    "%s %s cannot hand leadership over, so stopping the leader costs an election",
                    flavour->ops->capabilities.product, api->self.identity.version);
        text_format(fix, sizeof fix,
                    "upgrade to %s or later; until then, raft_multiplier = 1 shortens the election",
                    flavour->transfer_since);
        sink->add(sink->context, "transfer", FINDING_WARN, detail, fix);
    }
}

static void inspect_signals(const struct hashicorp *api, const struct inspection *inspection,
                            const struct finding_sink *sink)
{
    const struct identity *self = inspection->self;
    if (!self->leaves_on_terminate)
        return;
    const char *detail =
        inspection->may_leave
            ? "leave_on_terminate is set, so a stop, a reboot too, takes this server out of the "
              "cluster"
        : self->leaves_on_interrupt
            ? "SIGTERM and SIGINT both make this server leave, so only SIGKILL keeps its membership"
            : "leave_on_terminate is set: bowout keeps membership by sending SIGINT, but a SIGTERM "
              "from anyone else makes this server leave";
    char fix[160];
    text_format(fix, sizeof fix,
                "unless its address changes at each start, put this in %s's configuration:\n"
                "leave_on_terminate = false",
                api->flavour->ops->capabilities.product);
    sink->add(sink->context, "leave-on-terminate", FINDING_WARN, detail, fix);
}

static void inspect_cleanup(struct hashicorp *api, int64_t deadline, size_t voters, size_t intended,
                            const struct finding_sink *sink)
{
    static const struct call READ_SETTINGS = {.path = "/v1/operator/autopilot/configuration",
                                              .right = RIGHT_OPERATOR_READ};
    struct answer answer;
    struct error err;
    if (!routes_call(api, &READ_SETTINGS, backend_one_call(&api->backend, deadline), &answer, &err))
        return;
    bool cleans = !json_is_false(json_object_get(answer.json, "CleanupDeadServers"));
    uint64_t floor = reply_number(answer.json, "MinQuorum");
    json_decref(answer.json);
    if (!cleans || floor >= voters) {
        sink->add(sink->context, "autopilot", FINDING_OK,
                  "autopilot leaves a stopped server in the cluster", NULL);
        return;
    }
    char detail[256];
    char fix[128];
    text_format(detail, sizeof detail,
                "autopilot removes a server within a minute of its stop, and the cluster shrinks "
                "unnoticed: cleanup_dead_servers is on, and min_quorum is %u with %zu voters",
                (unsigned)floor, voters);
    text_format(fix, sizeof fix, "%s operator autopilot set-config -min-quorum=%zu",
                api->flavour->ops->name, intended);
    sink->add(sink->context, "autopilot", FINDING_WARN, detail, fix);
}

/* Names the servers in gossip that are not in raft: those that are alive, or those that are not. */
static void list_outsiders(const struct gossip *gossip, const struct cluster_view *view, bool alive,
                           char *out, size_t size)
{
    out[0] = '\0';
    for (size_t i = 0; i < gossip->count; i++) {
        const struct gossip_entry *server = &gossip->servers[i];
        if ((server->status == GOSSIP_ALIVE) == alive && !view_find(view, server->id))
            text_append(out, size, "%s%s", out[0] ? ", " : "", server->name);
    }
}

static void inspect_outsiders(const struct gossip *gossip, const struct cluster_view *view,
                              const struct finding_sink *sink)
{
    char names[ERROR_TEXT_MAX / 2];
    char detail[ERROR_TEXT_MAX];
    list_outsiders(gossip, view, true, names, sizeof names);
    if (!names[0])
        return;
    text_format(detail, sizeof detail,
                "alive as a server, but not in this raft cluster: %s (still joining, or a cluster "
                "of its own)",
                names);
    sink->add(sink->context, "outsiders", FINDING_WARN, detail,
              "if this lasts, look for more than one server that bootstraps by itself");
}

/* Autopilot marks a server that it removes as "left", just like one that was retired on purpose.
 * So absence counts only where the number of voters is not one that anybody would have chosen.
 * Returns the number that the cluster should have. */
static size_t inspect_size(const struct hashicorp *api, const struct gossip *gossip,
                           const struct cluster_view *view, const struct finding_sink *sink)
{
    char gone[ERROR_TEXT_MAX / 2];
    list_outsiders(gossip, view, false, gone, sizeof gone);
    size_t voters = view_voters(view);
    size_t intended = voters + (gone[0] && voters % 2 == 0);
    intended = api->self.expect > intended ? api->self.expect : intended;
    if (view->count >= intended)
        return intended;
    char detail[ERROR_TEXT_MAX];
    char fix[ERROR_TEXT_MAX];
    text_format(detail, sizeof detail, "the cluster has shrunk from %zu voters to %zu", intended,
                voters);
    if (gone[0])
        text_append(detail, sizeof detail, ": %s left, or autopilot removed it while it was down",
                    gone);
    text_format(fix, sizeof fix,
                "start or replace what is missing (or lower bootstrap_expect, if this was meant), "
                "and keep autopilot from removing servers:\n"
                "%s operator autopilot set-config -min-quorum=%zu",
                api->flavour->ops->name, intended);
    sink->add(sink->context, "shrunk", FINDING_WARN, detail, fix);
    return intended;
}

static void inspect_peers(const struct hashicorp *api, const struct inspection *inspection,
                          const struct finding_sink *sink)
{
    if (routes_know_a_peer(api) || inspection->view->count < 2)
        return;
    sink->add(sink->context, "peer-api", inspection->may_leave ? FINDING_WARN : FINDING_OK,
              "no other server's API can be reached from here; a stop needs none, but a leave uses "
              "one to see this server out and to free the slot",
              inspection->may_leave ? "set peers in bowout.conf to the other servers' API addresses"
                                    : NULL);
}

void hashicorp_inspect(struct backend *backend, int64_t deadline,
                       const struct inspection *inspection, const struct finding_sink *sink)
{
    struct hashicorp *api = hashicorp_of(backend);
    const struct cluster_view *view = inspection->view;
    struct rights_trial trial = {0};
    struct error err;
    bool known = inspection->self || inspection->advice_only ||
                 members_read_self(api, backend_one_call(backend, deadline), &err);
    trial_note(&trial, RIGHT_AGENT_READ, known ? NULL : &err);
    if (!inspection->advice_only && (known || err.kind == ERR_DENIED))
        api->flavour->try_rights(api, &trial, deadline, inspection, sink);
    if (!inspection->self || inspection->self->client || inspection->rights_only)
        return;
    if (!inspection->advice_only) {
        inspect_transfer(api, deadline, sink);
        inspect_signals(api, inspection, sink);
    }
    if (!view || view->count == 0)
        return;
    if (!inspection->advice_only)
        inspect_peers(api, inspection, sink);
    struct gossip gossip;
    members_read_gossip(api, backend_one_call(&api->backend, deadline), &gossip, &err);
    inspect_outsiders(&gossip, view, sink);
    size_t intended = inspect_size(api, &gossip, view, sink);
    if (view->leader[0] && view_voters(view) > 2)
        inspect_cleanup(api, deadline, view_voters(view), intended, sink);
}
