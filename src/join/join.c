#include "join/join.h"

#include <stdlib.h>

#include "backend/etcd/membership.h"
#include "core/quorum.h"
#include "join/join_member.h"
#include "os/system.h"
#include "run/run.h"
#include "util/duration.h"
#include "util/log.h"

#define RETRY_MS 250
/* A member that has its data may be the one that the cluster is waiting for. */
#define RESTART_LOOK_MS SECONDS(2)
#define INITIAL_CLUSTER_MAX ((size_t)64 << 10)

struct join {
    struct server *server; /* its target is the new member, and its backend the cluster to join */
    struct join_member member;
    struct cluster_view view;
    const struct etcd_raft_config *raft_config; /* NULL if the cluster was not reached */
    uint64_t id;                                /* ours in it; 0 while we have none */
    struct buffer initial_cluster;              /* empty for a member that starts from its data */
    struct join_launch launch;
    bool changed;
    const char *code;
    char summary[ERROR_TEXT_MAX];
};

/* The member's own address may be in the list, so that all members can share one list. */
static bool read_urls(struct server *server, struct error *err)
{
    const struct settings *settings = &server->settings;
    const char *urls = settings->join ? settings->join : settings->peers;
    size_t count = 0;
    if (urls && !endpoint_parse_list(urls, server->routes, VIEW_MEMBERS_MAX, &count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!text_equal(server->routes[i].url, server->target.endpoint.url))
            server->routes[server->route_count++] = server->routes[i];
    return server->route_count > 0 ||
           error_set(err, ERR_USAGE, "name another member of the cluster with --join URL");
}

static bool has_log(const struct join *join)
{
    return join->member.data == JOIN_DATA_OWNED || join->member.data == JOIN_DATA_UNKNOWN;
}

/* A member with data is left with no backend where it cannot ask the cluster, or must not. */
static bool open_server(struct join *join, const struct server_choice *choice, struct error *err)
{
    struct server_choice chosen = *choice;
    chosen.source = &join->member.source;
    struct server *server = join->server = server_open(&chosen, err);
    if (!server)
        return false;
    if (join->member.forces_new_cluster)
        error_set(&server->trouble, ERR_USAGE,
                  "etcd is set to force a new cluster, so it cannot join one");
    if (server->trouble.kind != ERR_NONE && has_log(join))
        return true;
    if (server->trouble.kind != ERR_NONE) {
        *err = server->trouble;
        return false;
    }
    if (!read_urls(server, err))
        return false;
    /* The local server does not run yet, so a peer stands in for it. */
    struct backend_config config = server_backend_config(server);
    config.endpoint = server->routes[0];
    config.known_id = "";
    config.tls.server_name = config.server_name_for_peers ? config.tls.server_name : NULL;
    config.server_name_for_peers = true;
    return server_open_backend(server, &BACKEND_ETCD, &config, err);
}

static bool accept_view(struct join *join, int64_t deadline, struct error *err)
{
    struct verdict whole = quorum_check_split(&join->view);
    if (!whole.safe)
        return error_set(err, ERR_REFUSED, "refusing to join: %s", whole.why);
    join->raft_config = etcd_current_raft_config(join->server->backend, deadline, err);
    return join->raft_config != NULL;
}

static bool look(struct join *join, int64_t deadline, struct error *err)
{
    join->raft_config = NULL;
    return BACKEND_ETCD.cluster.view(join->server->backend, deadline, &join->view, err) &&
           accept_view(join, deadline, err);
}

/* With no data to say which cluster is ours, the quickest of two must not win. */
static bool look_at_every_url(struct join *join, struct error *err)
{
    const struct server *server = join->server;
    join->raft_config = NULL;
    return etcd_view_patiently(server->backend, server_call_deadline(server), &join->view, err) &&
           accept_view(join, server_call_deadline(server), err);
}

static bool pause_until(struct join *join, int64_t end, struct error *err)
{
    if (!error_is_transient(err->kind) || os_clock_ms() + RETRY_MS >= end)
        return false;
    log_progress("waiting to join (%s)", err->text);
    return net_sleep(join->server->net, os_clock_ms() + RETRY_MS, err);
}

static bool reach_cluster(struct join *join, struct error *err)
{
    const struct settings *settings = &join->server->settings;
    int64_t patience = duration_min(settings->timeout_ms, BACKEND_ETCD.capabilities.election_ms);
    int64_t end = os_clock_ms() + duration_max(settings->wait_ms, patience);
    while (!look_at_every_url(join, err))
        if (!pause_until(join, end, err))
            return error_wrap(err, "%s has no data, and does not start without its cluster",
                              join->member.name);
    return true;
}

static bool archive(struct join *join, const char *whose, struct error *err)
{
    const struct settings *settings = &join->server->settings;
    if (!settings->archive_data)
        return error_set(err, ERR_REFUSED,
                         "%s holds %s: pass --archive-data to move it aside and join anew",
                         join->member.data_dir, whose);
    log_info("%s holds %s", join->member.data_dir, whose);
    join->changed |= !settings->dry_run;
    return settings->dry_run || join_member_archive(&join->member, err);
}

/* What is listed at our address with no data behind it can never return. */
static bool replace(struct join *join, const struct etcd_member *old, struct error *err)
{
    struct outcome outcome;
    log_info("member %s has the address of %s, whose data is gone: replacing it",
             etcd_id_show(old->id).text, join->member.name);
    evict_run(join->server, etcd_id_show(old->id).text, RUN_GUARD, &outcome);
    join->changed |= outcome.changed;
    if (outcome.exit_code == EXIT_DONE)
        return join->server->settings.dry_run ||
               look(join, server_call_deadline(join->server), err);
    return error_set(err, outcome.exit_code == EXIT_REFUSED ? ERR_REFUSED : ERR_UNAVAILABLE, "%s",
                     outcome.why);
}

/* Sets join->id if the list has an entry that is waiting for this member to start. */
static void find_own_entry(struct join *join)
{
    for (size_t i = 0; i < join->raft_config->count; i++) {
        const struct etcd_member *listed = &join->raft_config->members[i];
        if (!listed->started && join_member_is_at(&join->member, listed, true))
            join->id = listed->id;
    }
}

/* Every refusal comes before the first change. */
static bool find_worst(struct join *join, const struct etcd_member **old, struct error *err)
{
    const struct join_member *member = &join->member;
    struct verdict gate =
        quorum_check_cluster(&join->view, (size_t)join->server->settings.expect_voters);
    if (!gate.safe)
        return error_set(err, ERR_REFUSED, "refusing to join: %s; %s", gate.why, gate.fix);
    for (size_t i = 0; i < join->raft_config->count; i++) {
        const struct etcd_member *listed = &join->raft_config->members[i];
        if (listed->id == join->id)
            continue;
        if (join_member_is_at(member, listed, false))
            *old = listed;
        else if (text_equal(listed->name, member->name))
            return error_set(err, ERR_REFUSED,
                             "the member at %s is named %s too: choose another name or, if that "
                             "one is gone for good, run `bowout evict %s`",
                             listed->peer_urls, member->name, etcd_id_show(listed->id).text);
    }
    return true;
}

static bool add_learner(struct join *join, struct error *err)
{
    const struct server *server = join->server;
    int64_t end =
        os_clock_ms() + duration_max(server->settings.wait_ms, server->settings.timeout_ms);
    for (;;) {
        struct error refusal = {ERR_UNAVAILABLE, "the learner is not in the member list"};
        bool accepted = etcd_add_learner(server->backend, server_call_deadline(server),
                                         join->member.peer_urls, err);
        if (!accepted)
            refusal = *err;
        if (look(join, server_call_deadline(server), err))
            find_own_entry(join);
        else if (!error_is_transient(err->kind))
            return false;
        if (join->id != 0)
            break;
        *err = refusal;
        if (err->kind == ERR_CONFLICT)
            err->kind = ERR_UNAVAILABLE; /* an id comes from the URL and the second of the clock */
        if (pause_until(join, end, err))
            continue;
        if (err->kind == ERR_UNAVAILABLE)
            error_set(err, join->changed ? ERR_UNAVAILABLE : ERR_REFUSED,
                      "%s; if a member is gone for good, run `bowout evict` first", err->text);
        return error_wrap(err, "%s has not been added", join->member.name);
    }
    join->changed = true;
    log_info("added %s as the learner %s", join->member.name, etcd_id_show(join->id).text);
    return true;
}

static bool settled_voters(const struct cluster_view *view, const struct probe_goal *goal)
{
    struct probe_goal one = *goal;
    for (size_t i = 0; i < view->count; i++) {
        text_copy(one.member, sizeof one.member, view->members[i].id);
        if (view->members[i].voter && !quorum_settled_member(view, &one))
            return false;
    }
    return true;
}

/* etcd exits if the peer that it happens to ask has not yet heard of it. */
static bool let_all_hear(struct join *join, struct error *err)
{
    const struct server *server = join->server;
    struct probe_goal goal = {.settled = settled_voters};
    return (BACKEND_ETCD.cluster.barrier(server->backend, server_call_deadline(server),
                                         &goal.barrier, err) &&
            BACKEND_ETCD.cluster.probe(server->backend,
                                       os_clock_ms() + server->capabilities.probe_ms, &goal,
                                       &join->view, err)) ||
           error_is_transient(err->kind);
}

static void conclude(struct join *join, const char *code, const char *words)
{
    join->code = code;
    text_format(join->summary, sizeof join->summary, "%s %s", join->member.name, words);
}

/* `stale` describes data that has to go first; NULL if there is none. */
static bool join_anew(struct join *join, const char *stale, struct error *err)
{
    const struct etcd_member *old = NULL;
    find_own_entry(join);
    /* A learner that was cut off in its very first start leaves an empty database, and no log. */
    if (join->member.data == JOIN_DATA_NO_LOG && join->id == 0)
        stale = "a database without its log";
    if (!find_worst(join, &old, err) || (stale && !archive(join, stale, err)) ||
        (old && !replace(join, old, err)))
        return false;
    if (join->server->settings.dry_run) {
        conclude(join, "dry-run", "would join as a learner (dry run)");
        return true;
    }
    if (join->id != 0)
        log_info("%s was added before, as %s", join->member.name, etcd_id_show(join->id).text);
    else if (!add_learner(join, err))
        return false;
    conclude(join, "joined", "is ready to start, and its resume will promote it");
    return join_write_initial_cluster(&join->member, join->raft_config, join->id,
                                      &join->initial_cluster, err) &&
           let_all_hear(join, err);
}

/* With a log, etcd starts as the member that it was, and cannot found a cluster. */
static bool start_from_data(struct join *join, struct error *err)
{
    const struct join_member *member = &join->member;
    char whose[ERROR_TEXT_MAX];
    conclude(join, "member", "starts from its data");
    if (member->data == JOIN_DATA_UNKNOWN) {
        log_warning("cannot tell whose data is in %s", member->data_dir);
        return true;
    }
    if (!join->server->backend) {
        log_warning("not asking whether %s is still a member: %s", member->name,
                    join->server->trouble.text);
        return true;
    }
    if (!look(join, os_clock_ms() + RESTART_LOOK_MS, err)) {
        if (err->kind != ERR_INTERRUPTED)
            log_info("cannot ask whether %s is still a member: %s", member->name, err->text);
        return err->kind != ERR_INTERRUPTED;
    }
    if (join->raft_config->cluster_id != member->owner.cluster_id)
        return error_set(err, ERR_REFUSED,
                         "%s holds data of another cluster (%s) than the one to join (%s): correct "
                         "--join, or move that folder away",
                         member->data_dir, etcd_id_show(member->owner.cluster_id).text,
                         etcd_id_show(join->raft_config->cluster_id).text);
    if (etcd_raft_config_find(join->raft_config, member->owner.member_id)) {
        join->id = member->owner.member_id;
        return true;
    }
    text_format(whose, sizeof whose, "the data of member %s, which was removed from the cluster",
                etcd_id_show(member->owner.member_id).text);
    return join_anew(join, whose, err);
}

static void add_peer(struct local_state *state, const struct endpoint *peer)
{
    for (size_t i = 0; i < state->peer_count; i++)
        if (text_equal(state->peers[i].url, peer->url))
            return;
    if (state->peer_count < COUNT_OF(state->peers))
        state->peers[state->peer_count++] = *peer;
}

/* A learner cannot list its peers, so its resume finds them here. */
static void note_join(struct local_state *state, const void *context)
{
    const struct join *join = context;
    const struct etcd_member *own =
        join->raft_config ? etcd_raft_config_find(join->raft_config, join->id) : NULL;
    state->promote = !own || own->learner;
    if (join->initial_cluster.length > 0) {
        state->self = (struct identity){0};
        state->left = state->drained = false;
        state->peer_count = 0;
    }
    for (size_t i = 0; join->raft_config && i < join->raft_config->count; i++) {
        const struct etcd_member *listed = &join->raft_config->members[i];
        struct endpoint peer;
        struct error ignored;
        if (listed != own && !listed->local_only &&
            endpoint_parse(listed->urls[0], &peer, &ignored))
            add_peer(state, &peer);
    }
    for (size_t i = 0; i < join->server->route_count; i++)
        add_peer(state, &join->server->routes[i]);
}

static void note_nothing(struct local_state *state, const void *context)
{
    (void)state;
    (void)context;
}

static bool decide(struct join *join, struct error *err)
{
    struct server *server = join->server;
    bool dry_run = server->settings.dry_run;
    if (!has_log(join) && !dry_run &&
        !store_update(&server->store, &server->state, note_nothing, NULL, err))
        return error_wrap(err, "a join needs a --state-dir that can be written");
    bool ok = has_log(join) ? start_from_data(join, err)
                            : reach_cluster(join, err) && join_anew(join, NULL, err);
    log_progress("%s", "");
    if (!ok || dry_run || store_update(&server->store, &server->state, note_join, join, err))
        return ok;
    log_warning("if %s is a learner, promote it by hand: %s", join->member.name, err->text);
    return true;
}

static struct join *open_join(const struct server_choice *choice, const struct settings *settings,
                              char *const *argv, struct error *err)
{
    struct join *join = calloc(1, sizeof *join);
    if (!join) {
        error_set(err, ERR_SYSTEM, "out of memory");
        return NULL;
    }
    join->initial_cluster.limit = INITIAL_CLUSTER_MAX;
    if (settings->backend && !text_equal_nocase(settings->backend, BACKEND_ETCD.name))
        error_set(err, ERR_USAGE,
                  "joining is for etcd: the others do it by themselves, with retry_join");
    else if (join_member_read(settings, argv, &join->member, err) && open_server(join, choice, err))
        return join;
    join_free(join);
    return NULL;
}

struct join *join_prepare(const struct server_choice *choice, char *const *argv, struct error *err)
{
    struct settings settings;
    server_settings(choice, &settings);
    if (settings.dry_run) {
        error_set(err, ERR_USAGE, "run --join has no dry run: try `bowout join --dry-run`");
        return NULL;
    }
    struct join *join = open_join(choice, &settings, argv, err);
    if (join && decide(join, err) &&
        join_launch_prepare(&join->member, &join->server->store,
                            buffer_text(&join->initial_cluster), argv, &join->launch, err)) {
        log_info("%s", join->summary);
        server_close(join->server);
        join->server = NULL;
        return join;
    }
    join_free(join);
    return NULL;
}

char **join_argv(struct join *join)
{
    return join->launch.argv;
}

char **join_env(struct join *join)
{
    return join->launch.env;
}

void join_free(struct join *join)
{
    if (!join)
        return;
    server_close(join->server);
    join_member_free(&join->member);
    join_launch_free(&join->launch);
    buffer_free(&join->initial_cluster);
    free(join);
}

/* Shows, before the cluster is changed, that etcd will get the variables and heed them. */
static bool check_env_file(const struct join *join, const char *path, struct error *err)
{
    struct values flags = {0};
    bool ok = parse_flags(&join->member.source.words, 0, &flags, err);
    bool overruled = *join->member.config_file || values_find(&flags, "initial-cluster") ||
                     values_find(&flags, "initial-cluster-state");
    values_free(&flags);
    if (ok && overruled)
        return error_set(err, ERR_USAGE,
                         "etcd does not heed %s beside a configuration file or an "
                         "--initial-cluster flag: use `bowout run --join`",
                         path);
    struct os_draft *draft = ok ? os_draft_open(path, 0600, err) : NULL;
    if (draft)
        os_draft_discard(draft);
    return draft != NULL;
}

void join_for_unit(const struct server_choice *choice, char *const *argv, struct outcome *outcome)
{
    struct error error;
    struct settings chosen;
    const struct settings *settings = &chosen;
    server_settings(choice, &chosen);
    struct join *join = open_join(choice, settings, argv, &error);
    if (join && check_env_file(join, settings->env_file, &error) && decide(join, &error) &&
        (settings->dry_run ||
         join_write_env_file(buffer_text(&join->initial_cluster), settings->env_file, &error))) {
        *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = join->code};
        text_copy(outcome->why, sizeof outcome->why, join->summary);
        log_info("%s", join->summary);
    } else {
        outcome_from_error(outcome, &error);
    }
    if (join) {
        outcome->changed = join->changed;
        text_copy(outcome->leader, sizeof outcome->leader,
                  view_name(&join->view, join->view.leader));
    }
    join_free(join);
}
