/* Asks the members, and the peers that the operator named, for their status, all at once. */
#include <stdlib.h>
#include <string.h>

#include "backend/etcd/agreement.h"
#include "backend/etcd/membership.h"
#include "backend/etcd/operations.h"
#include "backend/peer_probe.h"
#include "os/socket.h"
#include "os/system.h"
#include "util/duration.h"
#include "util/version.h"

#define GRACE_MS 40 /* once the answer is known, for those not heard yet: one may show a split */
#define PATIENCE_MS 1000 /* for a named peer that cannot be one of our members */
#define QUIET_MS 300     /* without an answer, before other signs of life are looked for */
#define SILENCE_MS 1200  /* longer than a follower takes to miss its leader */
#define FIRST_PAUSE_MS 2
#define LAST_PAUSE_MS 100

/* A member's own list of members, against the route's. */
enum listing {
    LISTING_UNREAD,
    LISTING_SAME, /* or it will not show it to us */
    LISTING_OTHER,
};

struct contact {
    struct endpoint endpoint;
    const struct etcd_member *listed; /* NULL for a named peer */
    struct member *member;            /* likewise */
    size_t url;                       /* which of the listed URLs `endpoint` is */
    bool may_be_up;                   /* one of them did something other than refuse */
    bool replied; /* one of them turned us away, or said what we do not understand */
    bool heard;
    bool compared; /* it has been checked for a split */
    uint64_t answered_as;
    struct etcd_call call;
    bool in_step; /* by its last status alone, it is up and past the barrier */
    struct etcd_call list_call;
    enum listing listing;
    int64_t asked_at, due_at, pause_ms;

    /* Of a member whose last call got no answer from it. */
    struct absence {
        bool on;
        enum member_state state;
        bool refuses;
        char why[MEMBER_WHY_MAX];
    } absence;
    struct peer_probe peer_probe;
    bool undecided; /* signs of it may still come */
};

struct survey {
    struct etcd *etcd;
    struct cluster_view *view;
    const struct probe_goal *goal; /* NULL to ask each only once */
    struct etcd_status reference;  /* the route's */
    int64_t started, deadline, slowest_ms;
    bool logged_in;
    bool patient; /* with every named peer, though it may be a frozen member */
    struct etcd_last_contact last_contact;
    struct etcd_agreement agreement;
    bool comparing; /* a status that is on its way may show that another member is at fault */
    struct etcd_raft_config other_raft_config;
    size_t count;
    struct contact contacts[3 * VIEW_MEMBERS_MAX];
};

static bool fill_view(const struct etcd *etcd, const struct etcd_status *status,
                      struct cluster_view *view, struct error *err)
{
    view_clear(view);
    text_copy(view->leader, sizeof view->leader, etcd_id_show(status->leader).text);
    view->term = status->term;
    etcd_describe_alarm(status, &etcd->raft_config, &view->alarm);
    for (size_t i = 0; i < etcd->raft_config.count; i++) {
        const struct etcd_member *listed = &etcd->raft_config.members[i];
        struct member *member = view_add(view, etcd_id_show(listed->id).text, listed->name, err);
        if (!member)
            return false;
        member->voter = !listed->learner;
        text_copy_n(member->peer_url, sizeof member->peer_url, listed->peer_urls,
                    strcspn(listed->peer_urls, ","));
        if (listed->local_only)
            continue;
        text_copy(member->url, sizeof member->url, listed->urls[0]);
        for (size_t u = 0; u < listed->url_count; u++)
            member->at_endpoint |= text_equal(listed->urls[u], etcd->config.endpoint.url);
    }
    return true;
}

static bool is_self(const struct survey *survey, const struct contact *contact)
{
    return contact->listed && contact->listed->id == survey->etcd->self_id;
}

static size_t place_of(const struct survey *survey, const struct contact *contact)
{
    return (size_t)(contact->member - survey->view->members);
}

static void note_absence(struct contact *contact, enum member_state state, bool refuses,
                         const char *why)
{
    contact->in_step = false;
    contact->absence = (struct absence){.on = true, .state = state, .refuses = refuses};
    text_copy(contact->absence.why, sizeof contact->absence.why, why);
}

static void add_members(struct survey *survey)
{
    const struct etcd *etcd = survey->etcd;
    for (size_t i = 0; i < etcd->raft_config.count; i++) {
        struct contact *contact = &survey->contacts[survey->count++];
        struct error ignored;
        *contact = (struct contact){.endpoint = etcd->config.endpoint,
                                    .listed = &etcd->raft_config.members[i],
                                    .member = &survey->view->members[i]};
        /* A learner does not serve the list. */
        if (!survey->goal || contact->listed->learner ||
            contact->listed->id == survey->reference.member_id)
            contact->listing = LISTING_SAME;
        if (is_self(survey, contact) ||
            endpoint_parse(contact->listed->urls[0], &contact->endpoint, &ignored))
            continue;
        contact->heard = true;
        contact->due_at = NEVER;
        if (contact->listed->started)
            note_absence(contact, MEMBER_UNCHECKABLE, false, "advertises no client URL");
        else
            note_absence(contact, MEMBER_UNKNOWN, true, "has never started");
    }
}

static void add_named_peers(struct survey *survey)
{
    const struct backend_config *config = &survey->etcd->config;
    for (size_t i = 0; i < config->named_peer_count; i++) {
        bool known = text_equal(config->peers[i].url, survey->etcd->route.url);
        for (size_t c = 0; c < survey->count; c++)
            known |= text_equal(config->peers[i].url, survey->contacts[c].endpoint.url);
        if (!known && survey->count < COUNT_OF(survey->contacts))
            survey->contacts[survey->count++] = (struct contact){.endpoint = config->peers[i]};
    }
}

static void ask_again(const struct survey *survey, struct contact *contact)
{
    contact->pause_ms =
        duration_min(duration_max(2 * contact->pause_ms, FIRST_PAUSE_MS), LAST_PAUSE_MS);
    if (survey->goal)
        contact->due_at = os_clock_ms() + contact->pause_ms;
}

static void note_failure(struct survey *survey, struct contact *contact,
                         const struct error *failure)
{
    struct member *member = contact->member;
    const struct etcd_member *listed = contact->listed;
    /* Our own deadline says nothing new of a member that has answered before. */
    if (!member ||
        (failure->kind == ERR_TIMEOUT && (member->state != MEMBER_UNKNOWN || contact->absence.on)))
        return;
    contact->may_be_up |= failure->kind != ERR_DOWN;
    contact->replied = (contact->replied && contact->url != 0) ||
                       failure->kind == ERR_UNAVAILABLE || failure->kind == ERR_DENIED ||
                       failure->kind == ERR_REPLY;
    if (!is_self(survey, contact)) {
        struct error ignored;
        contact->url = (contact->url + 1) % listed->url_count;
        endpoint_parse(listed->urls[contact->url], &contact->endpoint, &ignored);
        if (contact->url != 0) {
            contact->due_at = 0;
            return;
        }
    }
    if (listed->local_only && !is_self(survey, contact)) {
        char why[MEMBER_WHY_MAX];
        text_format(why, sizeof why, "advertises only %s", listed->urls[0]);
        note_absence(contact, MEMBER_UNCHECKABLE, false, why);
    } else if (failure->kind == ERR_TLS || failure->kind == ERR_DENIED ||
               failure->kind == ERR_USAGE) {
        /* Something does run at its address, so only the leader can tell whether that is it. */
        note_absence(contact, MEMBER_UNCHECKABLE, false, failure->text);
        peer_probe_end(&contact->peer_probe);
        contact->peer_probe = (struct peer_probe){.port = PORT_SILENT, .due_at = NEVER};
    } else {
        note_absence(contact, MEMBER_UNKNOWN, !contact->may_be_up, failure->text);
        contact->pause_ms = duration_max(contact->pause_ms, 10);
        ask_again(survey, contact);
    }
    contact->may_be_up = false;
}

static void note_member(struct survey *survey, struct contact *contact,
                        const struct etcd_status *status)
{
    struct member *member = contact->member;
    const struct etcd_status *reference = &survey->reference;
    text_copy(member->version, sizeof member->version, status->version);
    contact->absence.on = contact->undecided = member->alive = member->silent = false;
    peer_probe_end(&contact->peer_probe);
    member->index = status->applied;
    member->answer_ms = os_clock_ms() - contact->asked_at;
    if (status->corrupt)
        view_set_state(member, MEMBER_UNSOUND, "its data is corrupt (alarm CORRUPT)");
    else if (version_is_before(status->version, survey->etcd->backend.ops->oldest_release))
        view_set_state(member, MEMBER_UNCHECKABLE, "too old to report its applied index");
    else if (status->leader == 0)
        view_set_state(member, MEMBER_UNSETTLED, "has no leader");
    else if (status->leader != reference->leader || status->term != reference->term)
        view_set_state(member, MEMBER_UNSETTLED, "follows another leader");
    else if (status->learner && member->voter)
        view_set_state(member, MEMBER_UNSETTLED, "still takes itself for a learner");
    else
        view_set_state(member, MEMBER_UP, "");
    if (status->leader != 0 && status->term > reference->term)
        survey->view->unsettled = true;
    contact->in_step =
        member->state == MEMBER_UP && survey->goal && member->index >= survey->goal->barrier;
    if (member->state == MEMBER_UP)
        etcd_agreement_note(&survey->agreement, place_of(survey, contact), status);
    if (!contact->in_step && member->state != MEMBER_UNCHECKABLE && member->state != MEMBER_UNSOUND)
        ask_again(survey, contact);
}

static bool note_status(struct survey *survey, struct contact *contact,
                        const struct etcd_status *status, struct error *err)
{
    struct cluster_view *view = survey->view;
    const struct etcd_status *reference = &survey->reference;
    const struct etcd_member *listed = contact->listed;
    bool foreign = status->cluster_id != reference->cluster_id;
    contact->answered_as = foreign ? 0 : status->member_id;
    if (foreign && !(listed && listed->local_only))
        text_format(view->split, sizeof view->split,
                    "%s%s%s is in another cluster (%s) than %s (%s)",
                    listed ? contact->member->name : "", listed ? " at " : "",
                    contact->endpoint.url, etcd_id_show(status->cluster_id).text,
                    survey->etcd->route.url, etcd_id_show(reference->cluster_id).text);
    if (!foreign && !contact->compared && status->leader != 0 && reference->leader != 0 &&
        status->leader != reference->leader) {
        contact->compared = true;
        if (!etcd_check_split(survey->etcd, &contact->endpoint, survey->deadline, view->split, err))
            return false;
    }
    if (listed && contact->answered_as == listed->id) {
        note_member(survey, contact, status);
    } else if (listed) {
        struct error stranger;
        error_set(&stranger, ERR_USAGE, "%s answers at its address %s",
                  foreign ? "another cluster"
                          : view_name(view, etcd_id_show(status->member_id).text),
                  contact->endpoint.url);
        note_failure(survey, contact, &stranger);
    }
    return true;
}

static bool take_answer(struct survey *survey, struct contact *contact, struct error *err)
{
    struct etcd *etcd = survey->etcd;
    struct etcd_status status;
    struct error failure;
    bool answered =
        etcd_call_result(&contact->call, &failure) &&
        etcd_read_status(contact->call.reply, contact->call.reply_size, &status, &failure);
    if (!answered && failure.kind == ERR_REPLY)
        error_set(&failure, ERR_REPLY, "%s (%s)", failure.text,
                  http_gist(contact->call.http, true).text);
    etcd_call_end(&contact->call);
    contact->heard = true;
    if (answered) {
        survey->slowest_ms = duration_max(survey->slowest_ms, os_clock_ms() - contact->asked_at);
        return note_status(survey, contact, &status, err);
    }
    /* A member forgets every token when it restarts. Others may have failed with the same one. */
    if (failure.kind == ERR_DENIED && contact->pause_ms == 0 &&
        etcd_may_trust(etcd, &contact->endpoint) &&
        (survey->logged_in || etcd_should_login(etcd, &contact->call))) {
        survey->logged_in = true;
        contact->pause_ms = FIRST_PAUSE_MS;
        contact->due_at = 0;
        contact->heard = false;
        return etcd_login(etcd, survey->deadline, err) || err->kind != ERR_INTERRUPTED;
    }
    if (failure.kind == ERR_DENIED && !etcd_may_trust(etcd, &contact->endpoint))
        error_set(&failure, ERR_DENIED, "wants a login, which we do not send over http");
    note_failure(survey, contact, &failure);
    return true;
}

static void ask_for_list(struct survey *survey, struct contact *contact)
{
    struct error ignored;
    contact->list_call = ETCD_LIST_CALL;
    etcd_call_start(survey->etcd, &contact->endpoint, &contact->list_call, survey->deadline,
                    &ignored);
}

static void take_list(struct survey *survey, struct contact *contact)
{
    struct etcd_call *call = &contact->list_call;
    struct etcd_raft_config *theirs = &survey->other_raft_config;
    struct error failure;
    if (etcd_call_result(call, &failure) &&
        etcd_read_raft_config(call->reply, call->reply_size, false, theirs, &failure))
        contact->listing = etcd_raft_config_same(theirs, &survey->etcd->raft_config)
                               ? LISTING_SAME
                               : LISTING_OTHER;
    else if (call->fault == ETCD_FAULT_LEARNER ||
             (!error_is_transient(failure.kind) && failure.kind != ERR_REPLY))
        contact->listing = LISTING_SAME;
    etcd_call_end(call);
    if (contact->listing != LISTING_OTHER)
        return;
    /* It may be the route's list that is out of date by now. */
    survey->view->unsettled |= contact->listed->id == survey->reference.member_id;
    for (size_t i = 0; i < survey->etcd->raft_config.count; i++) {
        struct contact *route = &survey->contacts[i];
        if (route->listed->id == survey->reference.member_id && !route->list_call.http)
            ask_for_list(survey, route);
    }
}

/* A member that is in step counts only once it is seen to agree with the others. */
static void compare(struct survey *survey, struct contact *contact)
{
    if (!contact->in_step)
        return;
    enum agreement agreement = etcd_agreement_of(&survey->agreement, place_of(survey, contact));
    bool in_doubt = agreement == AGREEMENT_IN_DOUBT;
    if (agreement == AGREEMENT_BROKEN)
        view_set_state(contact->member, MEMBER_UNSOUND,
                       "its data has diverged: it has another revision at the same index");
    else if (contact->listing == LISTING_OTHER)
        view_set_state(contact->member, MEMBER_UNSETTLED, "lists other members");
    else if (in_doubt || contact->listing == LISTING_UNREAD)
        view_set_state(contact->member, MEMBER_UNSETTLED, "has yet to be compared with the others");
    else
        view_set_state(contact->member, MEMBER_UP, "");
    survey->comparing |= in_doubt;
    if (contact->call.http || contact->due_at != NEVER)
        return;
    if (in_doubt)
        contact->due_at = 0;
    else if (contact->listing != LISTING_SAME && !contact->list_call.http)
        ask_again(survey, contact);
}

static void ask_if_due(struct survey *survey, struct contact *contact)
{
    struct error failure;
    if (os_clock_ms() < contact->due_at)
        return;
    contact->due_at = NEVER;
    contact->asked_at = os_clock_ms();
    contact->call = ETCD_STATUS_CALL;
    if (contact->member && contact->listing != LISTING_SAME && !contact->list_call.http &&
        !contact->absence.on)
        ask_for_list(survey, contact);
    if (etcd_call_start(survey->etcd, &contact->endpoint, &contact->call, survey->deadline,
                        &failure))
        return;
    contact->heard = true;
    note_failure(survey, contact, &failure);
}

/* Reads the leader's count of messages, if something rests on it. Returns when to come back. */
static int64_t listen_to_leader(struct survey *survey)
{
    if (!survey->goal || !survey->goal->seeks_dead)
        survey->last_contact.unavailable = true;
    for (size_t i = 0; i < survey->count && !survey->last_contact.unavailable; i++) {
        const struct contact *contact = &survey->contacts[i];
        if (!contact->listed || contact->listed->id != survey->reference.leader)
            continue;
        bool routed = survey->reference.member_id == survey->reference.leader;
        etcd_last_contact_take(&survey->last_contact, survey->etcd, survey->reference.leader,
                               routed ? &survey->etcd->route : &contact->endpoint,
                               survey->deadline);
        return etcd_last_contact_due(&survey->last_contact);
    }
    survey->last_contact.unavailable = true;
    return NEVER;
}

/* Judges a member that does not answer by other signs. Returns when to come back. */
static int64_t look_for_liveness(struct survey *survey, struct contact *contact)
{
    struct member *member = contact->member;
    int64_t quiet_at = survey->started + QUIET_MS;
    if (member && !contact->heard && !contact->absence.on) {
        if (os_clock_ms() < quiet_at)
            return quiet_at;
        note_absence(contact, MEMBER_UNKNOWN, false, "no answer");
    }
    if (!member || !contact->absence.on)
        return NEVER;
    /* With TLS, a handshake that either side rejects is an answer too. */
    struct http_tls tls = {.cacert = survey->etcd->config.tls.cacert};
    struct peer_probe_target target = {member->peer_url, &tls, "/raft/probing",
                                       etcd_pace(survey->etcd, PATIENCE_MS)};
    peer_probe_take(&contact->peer_probe, survey->etcd->config.net, &target);
    int64_t due = duration_min(peer_probe_due(&contact->peer_probe), listen_to_leader(survey));

    struct liveness liveness = {.refuses = contact->absence.refuses,
                                .raft = contact->peer_probe.port};
    if (contact->listed->id != survey->reference.leader)
        liveness.last_contact =
            etcd_last_contact_of(&survey->last_contact, place_of(survey, contact), liveness.raft,
                                 etcd_pace(survey->etcd, SILENCE_MS));
    view_set_state(member, contact->absence.state, contact->absence.why);
    member->alive = member->silent = false;
    liveness_apply(&liveness, member);
    /* Whatever replies at its address may well be the member, so no other sign shows it down. */
    if (contact->replied && member->state == MEMBER_DOWN) {
        view_set_state(member, contact->absence.state, contact->absence.why);
        member->silent = false;
    }
    contact->undecided =
        !member->alive && member->state != MEMBER_DOWN &&
        (liveness.raft == PORT_UNTRIED || liveness.last_contact == LAST_CONTACT_PENDING);
    return due;
}

static size_t count_unheard_members(const struct survey *survey)
{
    size_t unheard = 0;
    for (size_t i = 0; i < survey->etcd->raft_config.count; i++) {
        uint64_t id = survey->etcd->raft_config.members[i].id;
        bool heard = id == survey->reference.member_id;
        for (size_t c = 0; c < survey->count; c++)
            heard |= survey->contacts[c].answered_as == id;
        unheard += !heard;
    }
    return unheard;
}

/* When to stop waiting, as things stand. A named peer that is silent may be just another name for a
 * frozen member, which must not slow a yes; more of them than that are worth waiting for. */
static int64_t closing_time(const struct survey *survey)
{
    size_t silent_members = 0;
    size_t silent_peers = 0;
    bool asking = false;
    bool undecided = false;
    for (size_t i = 0; i < survey->count; i++) {
        const struct contact *contact = &survey->contacts[i];
        asking |= contact->call.http || contact->list_call.http || contact->due_at != NEVER ||
                  contact->undecided;
        undecided |= contact->undecided;
        silent_members += contact->member && (!contact->heard || contact->undecided);
        silent_peers += !contact->member && !contact->heard;
    }
    const struct probe_goal *goal = survey->goal;
    if (!asking || *survey->view->split || (goal && survey->view->unsettled))
        return 0;
    if (goal && (survey->comparing || (undecided && goal->seeks_dead) ||
                 !goal->settled(survey->view, goal)))
        return NEVER;
    if (silent_peers > (survey->patient ? 0 : count_unheard_members(survey)) ||
        (silent_members > 0 && survey->reference.leader == 0))
        return survey->started + etcd_pace(survey->etcd, PATIENCE_MS) + os_socket_refusal_ms();
    if (silent_members + silent_peers > 0)
        return survey->started + GRACE_MS + 2 * survey->slowest_ms;
    return 0;
}

static bool has_ended(const struct etcd_call *call)
{
    return call->http && http_done(call->http);
}

static bool run(struct survey *survey, struct error *err)
{
    for (;;) {
        int64_t wake_at = survey->deadline;
        for (size_t i = 0; i < survey->count; i++) {
            struct contact *contact = &survey->contacts[i];
            if (has_ended(&contact->call) && !take_answer(survey, contact, err))
                return false;
            if (has_ended(&contact->list_call))
                take_list(survey, contact);
        }
        survey->comparing = false;
        for (size_t i = 0; i < survey->count; i++) {
            struct contact *contact = &survey->contacts[i];
            compare(survey, contact);
            ask_if_due(survey, contact);
            wake_at = duration_min(wake_at, contact->due_at);
            wake_at = duration_min(wake_at, look_for_liveness(survey, contact));
        }
        int64_t closing = duration_min(closing_time(survey), survey->deadline);
        if (os_clock_ms() >= closing)
            return true;
        /* A login or a check for a split may have let other calls end unseen. */
        for (size_t i = 0; i < survey->count; i++)
            if (has_ended(&survey->contacts[i].call) || has_ended(&survey->contacts[i].list_call))
                wake_at = 0;
        if (!net_wait(survey->etcd->config.net, duration_min(wake_at, closing), err))
            return false;
    }
}

static bool survey_cluster(struct etcd *etcd, int64_t deadline, const struct probe_goal *goal,
                           bool patient, struct cluster_view *view, struct error *err)
{
    struct etcd_status reference;
    if (!etcd_refresh(etcd, goal ? goal->barrier : 0, deadline, &reference, err) ||
        !fill_view(etcd, &reference, view, err))
        return false;
    struct survey *survey = calloc(1, sizeof *survey);
    if (!survey)
        return error_set(err, ERR_SYSTEM, "out of memory");
    survey->etcd = etcd;
    survey->view = view;
    survey->goal = goal;
    survey->patient = patient;
    survey->reference = reference;
    survey->started = os_clock_ms();
    survey->deadline = deadline;
    if (reference.leader == 0) {
        /* Nobody will pass a barrier: all there is to learn is who is down. */
        view->unsettled = goal && goal->barrier > 0;
        survey->goal = NULL;
    }
    if (goal || reference.leader == 0)
        add_members(survey);
    add_named_peers(survey);
    bool done = run(survey, err);
    for (size_t i = 0; i < survey->count; i++) {
        etcd_call_end(&survey->contacts[i].call);
        etcd_call_end(&survey->contacts[i].list_call);
        peer_probe_end(&survey->contacts[i].peer_probe);
    }
    etcd_last_contact_end(&survey->last_contact);
    free(survey);
    return done;
}

bool etcd_view(struct backend *backend, int64_t deadline, struct cluster_view *view,
               struct error *err)
{
    return survey_cluster(etcd_of(backend), deadline, NULL, false, view, err);
}

bool etcd_view_patiently(struct backend *backend, int64_t deadline, struct cluster_view *view,
                         struct error *err)
{
    return survey_cluster(etcd_of(backend), deadline, NULL, true, view, err);
}

bool etcd_probe(struct backend *backend, int64_t deadline, const struct probe_goal *goal,
                struct cluster_view *view, struct error *err)
{
    return survey_cluster(etcd_of(backend), deadline, goal, false, view, err);
}
