/* How each member is. Each node says for itself how much of the log it has applied. Its health
 * endpoint and autopilot's verdict are both seconds late, and prove nothing. */
#include <inttypes.h>
#include <string.h>

#include "backend/vault/vault.h"
#include "core/quorum.h"
#include "os/system.h"

#define BEHIND_AGAIN_MS 40 /* a standby hears of a commit within 100 ms */
#define ABSENT_AGAIN_MS 250
#define LIST_AGAIN_MS 500
#define VIEW_AGE_MS SECONDS(1)
#define LEADERLESS_MS SECONDS(1)
#define UNHEARD_MS SECONDS(10) /* a standby calls the active node every 2 to 5 s */

static const struct call READ_AUTOPILOT = {.path = "/v1/sys/storage/raft/autopilot/state",
                                           .right = RIGHT_AUTOPILOT_READ};

/* One probe or view. */
struct look {
    struct hashicorp *api;
    int64_t began;
    uint64_t barrier;
    struct raft_config list;
    json_t *autopilot; /* NULL unless it was needed, and could be had */
    struct raft_ports ports;
};

static void look_end(struct look *look)
{
    raft_ports_end(&look->ports);
    json_decref(look->autopilot);
}

/* NULL if no address is known for it. */
static struct route *route_to(struct hashicorp *api, const struct raft_server *server)
{
    if (text_equal(server->id, api->self.identity.id))
        return &api->routes[0];
    const struct route *found = routes_find(api, server);
    for (size_t i = 0; !found && i < api->route_count; i++)
        if (text_equal(api->routes[i].endpoint.url, server->api))
            found = &api->routes[i];
    return found ? &api->routes[found - api->routes] : NULL;
}

static bool is_unheard(const struct look *look, const struct member *member)
{
    return vault_read_silence_ms(look->autopilot, member->id) >=
           capabilities_pace(&look->api->backend.capabilities, UNHEARD_MS);
}

/* A route's errors begin with its address, which the member has already. */
static const char *cause_of(const struct route *route)
{
    const char *text = route->error.text;
    size_t length = strlen(route->endpoint.url);
    return text_starts_with(text, route->endpoint.url) && text[length] == ':' ? text + length + 2
                                                                              : text;
}

static void mark_sealed(struct hashicorp *api, const struct route *route, struct member *member)
{
    member->state = MEMBER_SEALED;
    vault_describe_sealed(&vault_node_at(api, route)->seal, member->name, member->why);
}

static void mark_absent(struct look *look, const struct raft_server *server,
                        const struct route *route, struct member *member)
{
    bool failed = route && route->heard >= look->began;
    enum error_kind kind = failed ? route->error.kind : ERR_NONE;
    bool is_lasting = kind == ERR_TLS || kind == ERR_REFUSED || kind == ERR_DENIED;
    view_set_state(member,
                   is_lasting && server->advertises_api ? MEMBER_UNCHECKABLE : MEMBER_UNKNOWN,
                   failed  ? cause_of(route)
                   : route ? "no answer"
                           : "the address of its API is not known");
    /* A node logs each try of its raft port, so one that may be about to answer is left alone. */
    if (!server->address[0] || (route && !failed && os_clock_ms() < look->began + LIST_AGAIN_MS))
        return;
    struct liveness liveness = {
        .refuses = kind == ERR_DOWN,
        .raft = raft_ports_try(&look->ports, look->api->config.net, server->address),
    };
    if (liveness.raft == PORT_SILENT && is_unheard(look, member))
        liveness.last_contact = LAST_CONTACT_UNHEARD;
    liveness_apply(&liveness, member);
}

static void mark_present(struct look *look, const struct route *route, struct member *member)
{
    const struct vault_node *node = vault_node_at(look->api, route);
    const struct raft_server *leader = raft_config_find(&look->list, look->list.leader);
    member->index = leader ? node->leader.applied_index : node->leader.last_index;
    if (!leader)
        view_set_state(member, MEMBER_UNSETTLED, "there is no leader");
    else if (!text_equal(node->leader.address, leader->address) ||
             node->leader.is_self != text_equal(member->id, leader->id))
        view_set_state(member, MEMBER_UNSETTLED, "it follows another leader, or none");
    else if (look->barrier == 0 && is_unheard(look, member))
        view_set_state(member, MEMBER_UNSETTLED, "the leader does not hear from it");
    else
        view_set_state(member, MEMBER_UP, "");
    if (member->state == MEMBER_UP && member->index < look->barrier)
        text_format(member->why, sizeof member->why,
                    "last seen at index %" PRIu64 ", short of %" PRIu64, member->index,
                    look->barrier);
}

/* Takes in its answer, and asks again if that is due. */
static void mark(struct look *look, struct member *member)
{
    struct hashicorp *api = look->api;
    const struct raft_server *server = raft_config_find(&look->list, member->id);
    struct route *route = route_to(api, server);
    if (route)
        routes_greet_one(api, route,
                         route->heard < look->began                ? os_clock_ms() - look->began + 1
                         : quorum_caught_up(member, look->barrier) ? LIST_AGAIN_MS
                         : route->answered                         ? BEHIND_AGAIN_MS
                                                                   : ABSENT_AGAIN_MS);
    bool heard = route && route->heard >= look->began;
    member->alive = member->silent = false;
    if (heard && route->error.kind == ERR_SEALED)
        mark_sealed(api, route, member);
    else if (heard &&
             (route->answered || (!look->list.leader[0] && vault_node_at(api, route)->understood)))
        mark_present(look, route, member);
    else
        mark_absent(look, server, route, member);
    if (route)
        text_copy(member->version, sizeof member->version, vault_node_at(api, route)->seal.version);
}

static bool fill(struct look *look, struct cluster_view *view, struct error *err)
{
    struct hashicorp *api = look->api;
    view_clear(view);
    text_copy(view->leader, sizeof view->leader, look->list.leader);
    for (size_t i = 0; i < look->list.count; i++) {
        const struct raft_server *server = &look->list.servers[i];
        struct member *member = view_add(view, server->id, server->name, err);
        if (!member)
            return false;
        member->voter = server->voter;
        member->at_endpoint = text_equal(server->api, api->config.endpoint.url);
        text_copy(member->url, sizeof member->url, server->api);
    }
    members_sort(view);
    return true;
}

static void find_split(const struct hashicorp *api, struct cluster_view *view)
{
    for (const struct route *it = api->routes; it < api->routes + api->route_count; it++)
        if (it->origin == ROUTE_NAMED && it->error.kind == ERR_REFUSED)
            text_format(view->split, sizeof view->split,
                        "%s is of a separate cluster: its cluster id is not that of %s",
                        it->endpoint.url, api->config.endpoint.url);
}

/* A standby's word counts for nothing here, and neither does a call that has only been turned away:
 * a stop event that never sees a leader goes without its turn. */
static bool shows_no_leader(struct hashicorp *api, const struct error *failure)
{
    if (strstr(failure->text, "HTTP 429"))
        return false;
    for (const struct route *it = api->routes; it < api->routes + api->route_count; it++) {
        const struct vault_node *node = vault_node_at(api, it);
        enum error_kind kind = it->error.kind;
        bool is_away = kind == ERR_NONE || kind == ERR_SEALED || kind == ERR_DOWN ||
                       kind == ERR_TIMEOUT || kind == ERR_NETWORK;
        if (kind != ERR_REFUSED && (node->understood ? node->leader.is_self : !is_away))
            return false;
    }
    return true;
}

static void add_stand_in(struct raft_config *list, const char *id, const char *name,
                         const struct endpoint *endpoint)
{
    char address[RAFT_ADDRESS_MAX];
    struct error ignored;
    text_format(address, sizeof address, strchr(endpoint->host, ':') ? "[%s]:%u" : "%s:%u",
                endpoint->host, endpoint->port + 1); /* raft's usual port */
    struct raft_server *server = raft_config_add(list, id, address, &ignored);
    if (!server)
        return;
    server->voter = true;
    text_copy(server->name, sizeof server->name, name);
    text_copy(server->api, sizeof server->api, endpoint->url);
}

/* Without an active node nobody lists the members. The last list stands in, or else the addresses
 * that are known. Where none is, the local node must still not pass for the only voter. */
static void recall_list(struct look *look)
{
    const struct hashicorp *api = look->api;
    const struct identity *self = &api->self.identity;
    look->list = api->raft_config;
    look->list.leader[0] = '\0';
    if (look->list.count > 0)
        return;
    add_stand_in(&look->list, self->id, self->name, &api->config.endpoint);
    for (size_t i = 1; i < api->route_count; i++) {
        const struct route *route = &api->routes[i];
        char id[MEMBER_ID_MAX];
        text_format(id, sizeof id, "unknown-%zu", i);
        if (route->origin != ROUTE_DERIVED ||
            (api->config.peer_count == 0 && route->error.kind != ERR_REFUSED))
            add_stand_in(&look->list, id, route->endpoint.host, &route->endpoint);
    }
    if (api->config.peer_count == 0 && look->list.count < VIEW_MEMBERS_MAX)
        look->list.servers[look->list.count++] =
            (struct raft_server){.id = "unknown", .name = "any other", .voter = true};
}

static bool read_list(struct look *look, int64_t deadline, struct error *err)
{
    struct hashicorp *api = look->api;
    struct error interruption;
    bool from_leader = false;
    int64_t now = os_clock_ms();
    if (vault_read_members(api, now + (deadline - now) * 3 / 5, &from_leader, err)) {
        look->list = api->raft_config;
        return true;
    }
    if (look->barrier > 0 || !error_is_transient(err->kind))
        return false;
    if (!routes_meet(api, VIEW_AGE_MS, deadline, &interruption))
        return error_set(err, interruption.kind, "%s", interruption.text);
    if (!shows_no_leader(api, err))
        return false;
    recall_list(look);
    return true;
}

static bool mark_leaderless(struct look *look, int64_t deadline, struct cluster_view *view,
                            struct error *err)
{
    deadline = duration_min(deadline, os_clock_ms() + LEADERLESS_MS);
    for (;;) {
        bool undecided = false;
        for (size_t i = 0; i < view->count; i++) {
            mark(look, &view->members[i]);
            undecided |= view->members[i].state == MEMBER_UNKNOWN && !view->members[i].alive &&
                         view->members[i].url[0];
        }
        if (!undecided || os_clock_ms() >= deadline)
            return true;
        if (!net_wait(look->api->config.net, deadline, err))
            return false;
    }
}

/* Those that wait for their turn say who has to be unsealed, so even a view shows that. */
static bool mark_only_sealed(struct look *look, int64_t deadline, struct cluster_view *view,
                             struct error *err)
{
    if (!routes_meet(look->api, VIEW_AGE_MS, deadline, err))
        return false;
    for (struct member *it = view->members; it < view->members + view->count; it++) {
        const struct route *route = route_to(look->api, raft_config_find(&look->list, it->id));
        if (route)
            text_copy(it->version, sizeof it->version,
                      vault_node_at(look->api, route)->seal.version);
        if (route && route->error.kind == ERR_SEALED)
            mark_sealed(look->api, route, it);
    }
    return true;
}

bool vault_view(struct backend *backend, int64_t deadline, struct cluster_view *view,
                struct error *err)
{
    struct look look = {.api = hashicorp_of(backend), .began = os_clock_ms()};
    bool done = read_list(&look, deadline, err) && fill(&look, view, err) &&
                (view->leader[0] ? mark_only_sealed : mark_leaderless)(&look, deadline, view, err);
    find_split(look.api, view);
    look_end(&look);
    return done;
}

/* Without it, a member that is silent is only not known to be down. */
static void read_autopilot(struct look *look, int64_t deadline)
{
    struct answer answer;
    struct error ignored;
    if (!routes_call(look->api, &READ_AUTOPILOT, deadline, &answer, &ignored))
        return;
    json_decref(look->autopilot);
    look->autopilot = answer.json;
}

/* The active node may change, or hear of a standby's address, while we wait. */
static bool read_list_again(struct look *look, int64_t deadline, struct cluster_view *view,
                            struct error *err)
{
    if (!read_list(look, deadline, err)) {
        view->unsettled = true;
        return error_is_transient(err->kind);
    }
    read_autopilot(look, deadline);
    return fill(look, view, err);
}

static bool look_until_settled(struct look *look, int64_t deadline, const struct probe_goal *goal,
                               struct cluster_view *view, struct error *err)
{
    if (!read_list(look, deadline, err) || !fill(look, view, err))
        return false;
    if (view->leader[0] && (goal->barrier == 0 || goal->seeks_dead))
        read_autopilot(look, deadline);
    if (look->api->config.named_peer_count > 0 &&
        !routes_meet(look->api, VIEW_AGE_MS, deadline, err))
        return false;
    for (int64_t list_at = os_clock_ms() + LIST_AGAIN_MS; view->leader[0];) {
        for (size_t i = 0; i < view->count; i++)
            mark(look, &view->members[i]);
        const struct member *leader = view_find(view, view->leader);
        view->unsettled |= leader->state == MEMBER_UNSETTLED || leader->state == MEMBER_SEALED;
        int64_t now = os_clock_ms();
        if (goal->settled(view, goal) || now >= deadline)
            return true;
        if (!net_wait(look->api->config.net, duration_min(deadline, now + BEHIND_AGAIN_MS), err))
            return false;
        if (now < list_at || now + 2 * LIST_AGAIN_MS > deadline)
            continue;
        if (!read_list_again(look, now + 2 * LIST_AGAIN_MS, view, err))
            return false;
        list_at = os_clock_ms() + LIST_AGAIN_MS;
    }
    view->unsettled = true;
    return mark_leaderless(look, deadline, view, err);
}

bool vault_probe(struct backend *backend, int64_t deadline, const struct probe_goal *goal,
                 struct cluster_view *view, struct error *err)
{
    struct look look = {
        .api = hashicorp_of(backend), .began = os_clock_ms(), .barrier = goal->barrier};
    bool done = look_until_settled(&look, deadline, goal, view, err);
    find_split(look.api, view);
    look_end(&look);
    return done;
}
