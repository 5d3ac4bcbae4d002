#include "check/status.h"

#include <stdlib.h>
#include <string.h>

#include "check/proof.h"
#include "core/judge.h"
#include "os/socket.h"
#include "os/system.h"
#include "server/ask.h"
#include "server/open.h"
#include "server/preflight.h"
#include "server/records.h"
#include "util/duration.h"

/* How long a silent member is waited for. */
#define PROBE_MS 1500
/* With no barrier to go by, a member this many entries behind the leader counts as not caught up.
 * A healthy one is behind only by what was written between its answer and the leader's. */
#define LAG_TOLERATED 1000

static uint64_t recent_index(const struct cluster_view *view)
{
    const struct member *leader = view_find(view, view->leader);
    return leader && leader->index > LAG_TOLERATED ? leader->index - LAG_TOLERATED : 0;
}

bool status_member_healthy(const struct status *status, const struct member *member)
{
    return quorum_caught_up(member, recent_index(&status->view));
}

const struct protection_entry *status_protection(const struct status *status,
                                                 const struct member *member)
{
    static const struct protection_entry NOTHING;
    const struct protection_entry *entry = protection_find(&status->protection, member->id);
    return entry ? entry : &NOTHING;
}

bool status_is_protected(const struct status *status, const struct member *member,
                         char why[ERROR_TEXT_MAX])
{
    return protection_holds(status_protection(status, member), status->when, why);
}

static void add_warning(void *context, const char *name, enum finding_level level,
                        const char *detail, const char *fix)
{
    struct status *status = context;
    (void)name;
    if (level == FINDING_OK || status->warning_count == STATUS_WARNINGS_MAX)
        return;
    char *warning = status->warnings[status->warning_count++];
    text_format(warning, ERROR_TEXT_MAX, "%s%s%s", detail, text_is_set(fix) ? ". Fix: " : "",
                fix ? fix : "");
    for (char *at = strchr(warning, '\n'); at; at = strchr(at, '\n'))
        *at = ' ';
}

static struct stop_question make_question(const struct server *server, const struct status *status)
{
    const struct cluster_view *view = &status->view;
    bool promotable = quorum_is_promotable(&server->capabilities, server->state.promote);
    struct stop_question question = {
        .view = view,
        .goal = {.barrier = recent_index(view),
                 .needed = quorum_needed(view, status->self.id, promotable)},
        .expect_voters = (size_t)server->settings.expect_voters,
        .forecast = true,
        .slot = status->slot_known ? &status->slot : NULL,
    };
    text_copy(question.goal.self, sizeof question.goal.self, status->self.id);
    return question;
}

/* Plainer words for a no that needs no count of the voters; NULL if there are none. */
static const char *simple_cause(const struct status *status)
{
    const struct member *self = view_find(&status->view, status->self.id);
    if (!status->view.leader[0])
        return "the cluster has no leader";
    if (!status->self.id[0])
        return "it does not answer, so which member it is is not known";
    if (self && self->voter && view_voters(&status->view) == 1)
        return "it is the only voter: the cluster is down while it is";
    return NULL;
}

static void judge(struct server *server, struct status *status, const struct error *slot_error)
{
    const char *client_refusal = server->capabilities.client_refusal;
    struct stop_question question = make_question(server, status);
    struct preflight_cache preflight_cache = {0};
    question.preflight = server_preflight_result(server, false, &preflight_cache);
    struct verdict verdict = judge_stop(&question);
    const struct probe_goal *goal = &question.goal;
    char *why = status->why;
    if (status->self.client && judge_preflight(question.preflight).safe) {
        status->safe_to_stop = !client_refusal;
        text_copy(why, ERROR_TEXT_MAX,
                  client_refusal ? client_refusal : "a client agent has no part in quorum");
    } else if (text_equal(verdict.code, "shutdown")) {
        status->safe_to_stop = true;
        text_copy(why, ERROR_TEXT_MAX, verdict.why);
    } else if (!status->self.client && simple_cause(status) &&
               quorum_check_cluster(&status->view, question.expect_voters).safe) {
        text_copy(why, ERROR_TEXT_MAX, simple_cause(status));
    } else if (!verdict.safe) {
        text_copy(why, ERROR_TEXT_MAX, verdict.why);
    } else if (!status->slot_known || status->slot.stale) {
        text_format(why, ERROR_TEXT_MAX, "the slot cannot be read: %s",
                    status->slot_known ? "the leader does not answer" : slot_error->text);
    } else {
        status->safe_to_stop = true;
        text_format(why, ERROR_TEXT_MAX, "%zu other voters are up, and %zu are needed",
                    quorum_count(&status->view, goal->barrier, goal->self), goal->needed);
    }
}

static bool read_cluster(struct server *server, struct status *status, struct error *err)
{
    struct backend *backend = server->backend;
    if (!backend->ops->cluster.view(backend, server_call_deadline(server), &status->view, err))
        return false;
    /* The list alone is still worth showing if the members cannot be asked. */
    struct cluster_view probed;
    struct probe_goal goal = {.settled = quorum_settled_all};
    struct error error;
    text_copy(goal.self, sizeof goal.self, status->self.id);
    int64_t limit =
        duration_min(capabilities_pace(&server->capabilities, PROBE_MS) + os_socket_refusal_ms(),
                     server->settings.timeout_ms);
    if (backend->ops->cluster.probe(backend, os_clock_ms() + limit, &goal, &probed, &error)) {
        if (!probed.split[0])
            text_copy(probed.split, sizeof probed.split, status->view.split);
        view_copy(&status->view, &probed);
    } else if (error.kind == ERR_INTERRUPTED) {
        *err = error;
        return false;
    } else {
        add_warning(status, "probe", FINDING_WARN, error.text, NULL);
    }
    return true;
}

static void gather_advice(struct server *server, struct status *status)
{
    struct inspection inspection = {
        .self = &status->self,
        .name = status->self.name,
        .view = &status->view,
        .advice_only = true,
    };
    struct finding_sink sink = {.add = add_warning, .context = status};
    server->backend->ops->cluster.inspect(server->backend, server_call_deadline(server),
                                          &inspection, &sink);
}

/* `problem` is this host's own word, which its cluster may not have been told. */
static void read_protection(struct server *server, struct status *status, const char *problem)
{
    struct error error;
    status->protection_known = records_read_proofs(server, &status->protection, &error);
    if (!status->protection_known) {
        error_wrap(&error, "who is protected is not known");
        add_warning(status, "protection", FINDING_WARN, error.text, NULL);
    }
    status->when = calendar_now_ms() / 1000;
    for (size_t i = 0; i < status->protection.count; i++) {
        struct protection_entry *entry = &status->protection.entries[i];
        if (entry->waiting_until < status->when)
            entry->waiting_since = 0;
        if (problem[0] && text_equal(entry->id, status->self.id))
            text_copy(entry->problem, sizeof entry->problem, problem);
    }
}

static void read_roll(struct server *server, struct status *status)
{
    const struct member *owner = view_find(&status->view, status->slot.record.owner_id);
    struct roll_facts facts = {.view = &status->view,
                               .slot = &status->slot,
                               .protection = &status->protection,
                               .owner_healthy = owner && status_member_healthy(status, owner),
                               .now = status->when};
    struct error error;
    if (roll_read(server, &facts, &status->roll, &error))
        return;
    error_wrap(&error, "how far the roll has come is not known");
    add_warning(status, "roll", FINDING_WARN, error.text, NULL);
}

/* n2 comes before n10. */
static int by_name(const void *first, const void *second)
{
    static const char DIGITS[] = "0123456789";
    const char *a = ((const struct member *)first)->name;
    const char *b = ((const struct member *)second)->name;
    for (; *a || *b; a++, b++) {
        size_t a_digits = strspn(a, DIGITS);
        size_t b_digits = strspn(b, DIGITS);
        if (a_digits && b_digits && a_digits != b_digits)
            return a_digits < b_digits ? -1 : 1;
        if (*a != *b)
            return (unsigned char)*a < (unsigned char)*b ? -1 : 1;
    }
    return strcmp(((const struct member *)first)->id, ((const struct member *)second)->id);
}

/* The slot is the group's places as this host sees them. */
static bool gather_group(struct server *server, struct status *status, struct error *err)
{
    const struct slot *slot = &status->slot;
    struct error error;
    status->answers = server_ask(server, server_call_deadline(server), &status->self, err);
    if (!status->answers ||
        !server_peek_slot(server, server_call_deadline(server), &status->slot, err))
        return false;
    status->slot_known = status->protection_known = true;
    status->when = calendar_now_ms() / 1000;
    if (!group_status_read(server, &status->group, &status->roll, &error))
        add_warning(status, "roll", FINDING_WARN, error.text, NULL);
    const struct group_status *group = &status->group;
    bool is_full = slot->state == SLOT_OWNED && group->owner_count >= group->limit;
    bool has_room = !is_full && !slot_is_frozen(slot) && !slot->group.is_twins &&
                    slot->state != SLOT_UNREADABLE;
    status->safe_to_stop = !slot->stale && (slot_admits(slot, status->self.id) || has_room);
    if (slot->stale)
        text_copy(status->why, sizeof status->why, "the cluster has no leader");
    else if (slot_admits(slot, status->self.id))
        text_copy(status->why, sizeof status->why, "it has its turn");
    else if (has_room)
        text_format(status->why, sizeof status->why, "%zu of the group's %zu places are taken",
                    group->owner_count, group->limit);
    else
        slot_describe(slot, status->why, sizeof status->why);
    return true;
}

static bool gather(struct server *server, struct status *status, struct error *err)
{
    memset(status, 0, sizeof *status);
    if (!server_is_usable(server, err))
        return false;
    struct error silence;
    status->backend = server->backend->ops->name;
    if (server->group)
        return gather_group(server, status, err);
    bool answers = server_ask(server, server_call_deadline(server), &status->self, &silence);
    status->answers = answers;
    if (server->target.unreadable.kind != ERR_NONE)
        add_warning(status, "discovery", FINDING_WARN, server->target.unreadable.text, NULL);
    if (!answers) {
        status->self = server->state.self;
        add_warning(status, "endpoint", FINDING_WARN, silence.text, NULL);
    }
    bool may_ask = answers || (error_is_transient(silence.kind) && server_has_peers(server));
    if (!may_ask || !read_cluster(server, status, err)) {
        if (!answers)
            *err = silence;
        if (!answers || !status->self.client)
            return false;
        view_clear(&status->view); /* a client's token need not allow more */
        add_warning(status, "members", FINDING_WARN, err->text, NULL);
    }
    qsort(status->view.members, status->view.count, sizeof *status->view.members, by_name);
    const struct member *self = view_find(&status->view, status->self.id);
    if (self || !status->self.name[0])
        text_copy(status->self.name, sizeof status->self.name, self ? self->name : status->self.id);
    struct error slot_error;
    status->slot_known =
        server_peek_slot(server, server_call_deadline(server), &status->slot, &slot_error);
    struct error unproven = {0};
    proof_read_note(&server->store, unproven.text);
    if (status->slot_known && status->view.count > 0) {
        read_protection(server, status, unproven.text);
        read_roll(server, status);
    }
    if (unproven.text[0] && !status->protection_known) {
        error_wrap(&unproven, "this member is not protected, since its proof has failed");
        add_warning(status, "proof", FINDING_WARN, unproven.text, NULL);
    }
    if (answers && status->view.leader[0] && status->slot_known && !status->slot.stale)
        gather_advice(server, status);
    judge(server, status, &slot_error);
    return true;
}

bool status_gather(struct server *server, struct status *status, struct error *err)
{
    net_keep_connections(server->net);
    bool gathered = gather(server, status, err);
    net_close_connections(server->net);
    return gathered;
}

/* Only in memory, since a look writes nothing. */
static void keep_peers(struct server *server, const struct status *last)
{
    struct local_state *state = &server->state;
    struct error err;
    state->self = last->self;
    state->peer_count = 0;
    for (const struct member *it = last->view.members; it < last->view.members + last->view.count;
         it++)
        if (!text_equal(it->id, last->self.id) && it->url[0] &&
            endpoint_parse(it->url, &state->peers[state->peer_count], &err))
            state->peer_count++;
    if (state->peer_count > 0 && !server_connect(server, &err))
        server->trouble = err;
}

void status_follow(struct server *server, const struct status *last)
{
    if (server->carrier && !last)
        server_reread(server);
    if (last && last->answers && !server->group && !server_has_peers(server))
        keep_peers(server, last);
    if (server->process ? !os_process_running(server->process) : server_is_vacant(server))
        server_follow(server);
}

bool status_lag(const struct cluster_view *view, const struct member *member, uint64_t *lag)
{
    const struct member *leader = view_find(view, view->leader);
    if (!leader || leader->index == 0 || member->index == 0)
        return false;
    *lag = leader->index > member->index ? leader->index - member->index : 0;
    return true;
}

/* Raft's own order: a long log from an old term holds entries that no majority ever took. */
static bool is_newer(const struct member *member, const struct member *than)
{
    if (member->index_term != than->index_term)
        return member->index_term > than->index_term;
    return member->index > than->index;
}

const struct member *status_newest(const struct cluster_view *view)
{
    const struct member *newest = NULL;
    for (const struct member *it = view->members; it < view->members + view->count; it++)
        if (it->voter && it->index > 0 && it->state != MEMBER_UNSOUND &&
            (!newest || is_newer(it, newest)))
            newest = it;
    return view->leader[0] ? NULL : newest;
}

bool status_may_be_newer(const struct member *member)
{
    return member->voter && member->index == 0 && (member->state != MEMBER_DOWN || member->silent);
}
