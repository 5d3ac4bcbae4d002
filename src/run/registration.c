#include "config.h"

#include "run/registration.h"

#include "server/ask.h"
#include "server/node.h"
#include "server/records.h"
#include "util/duration.h"

/* Longer than a leader leaves a free slot to its followers. */
#define WORTH_TELLING_MS SECONDS(2)
#define RENEW_EVERY_MS MINUTES(1)
#define RETRY_MS SECONDS(10)
#define LIFE_MS (3 * RENEW_EVERY_MS)

struct news {
    const char *id;
    const char *text; /* the set-up, or the occasion of the wait */
    int64_t since;
    const struct cluster_view *view;
};

static const struct cluster_view NO_VIEW;

static void set_wait(struct protection *protection, const void *context)
{
    const struct news *news = context;
    struct protection_entry *entry = protection_enter(protection, news->id);
    entry->waiting_since = news->since;
    entry->waiting_until = news->since ? (calendar_now_ms() + LIFE_MS) / 1000 : 0;
    text_copy(entry->occasion, sizeof entry->occasion, news->since ? news->text : "");
    protection_prune(protection, &NO_VIEW);
}

static void set_set_up(struct protection *protection, const void *context)
{
    const struct news *news = context;
    struct protection_entry *entry = protection_enter(protection, news->id);
    text_copy(entry->set_up, sizeof entry->set_up, news->text);
    text_copy(entry->version, sizeof entry->version, news->text[0] ? PACKAGE_VERSION : "");
    entry->confirmed = calendar_now_ms() / 1000;
    protection_prune(protection, news->view);
}

static void strike_out(struct protection *protection, const void *context)
{
    struct protection_entry *entry =
        protection_enter(protection, ((const struct news *)context)->id);
    entry->confirmed = entry->waiting_since = 0;
    protection_prune(protection, &NO_VIEW);
}

static bool tell(struct server *server, const struct sequence *seq, protection_change *change,
                 const struct news *news)
{
    struct error error;
    int64_t deadline = duration_min(records_deadline(server), seq->hard_end);
    bool told = records_change_protection(server, deadline, change, news, &error);
    if (!told)
        log_debug("could not update the record of protection: %s", error.text);
    return told;
}

static bool is_member(const struct server *server, const struct sequence *seq)
{
    return server->backend && seq->self.id[0] && !seq->self.client && !seq->request.dry_run &&
           seq->process.state != PROCESS_FOREIGN;
}

/* Only while the cluster serves, and the time is not needed for the stop. */
static bool is_in_pause(const struct server *server, const struct sequence *seq)
{
    return seq->action.not_before > seq->now && seq->action.waiting_for[0] && !turn_is_held(seq) &&
           seq->view.leader[0] && !seq->slot.seen.stale && records_deadline(server) < seq->wait_end;
}

void registration_update(struct registration *registration, struct server *server,
                         const struct sequence *seq)
{
    struct news news = {.id = seq->self.id, .text = seq->request.occasion};
    if (!is_member(server, seq) || !request_takes_turn(&seq->request))
        return;
    bool is_over = seq->action.type == ACTION_FINISH || site_is_withdrawn(seq);
    if (is_over && registration->since) {
        *registration = (struct registration){0};
        tell(server, seq, set_wait, &news);
    } else if (!is_over && is_in_pause(server, seq) &&
               seq->now >= duration_max(registration->renew_at, seq->began + WORTH_TELLING_MS)) {
        news.since = registration->since = (seq->request.clock_offset_ms + seq->began) / 1000;
        registration->renew_at =
            seq->now + (tell(server, seq, set_wait, &news) ? RENEW_EVERY_MS : RETRY_MS);
    }
}

void registration_removed(struct server *server, const struct sequence *seq, const char *id)
{
    if (!seq->self.client)
        tell(server, seq, strike_out, &(struct news){.id = id});
}

const char *registration_set_up(struct server *server)
{
    if (!server->installation)
        return server->choice.set_up;
    const char *mode = options_last(&server->installation->given, "mode");
    if (mode)
        return mode;
    return node_kind(server->installation->name) ? "pod" : "service";
}

void registration_outcome(struct server *server, const struct sequence *seq)
{
    struct news news = {
        .id = seq->self.id, .text = registration_set_up(server), .view = &seq->view};
    if (seq->request.goal == GOAL_RESUME && seq->outcome.exit_code == EXIT_DONE && news.text &&
        is_member(server, seq))
        tell(server, seq, set_set_up, &news);
}

bool registration_report(struct server *server, const char *set_up, struct error *err)
{
    struct identity self;
    if (!server_has_cluster(server))
        return true;
    if (!server_is_usable(server, err))
        return false;
    if (!server_identify(server, records_deadline(server), &self, err)) {
        self = server->state.self;
        if (!self.client &&
            (!self.id[0] || !error_is_transient(err->kind) || !server_has_peers(server)))
            return false;
    }
    struct news news = {.id = self.id, .text = set_up, .view = &NO_VIEW};
    return self.client ||
           records_change_protection(server, records_deadline(server), set_set_up, &news, err);
}
