#include "config.h"

#include "run/registration.h"

#include <string.h>

#include "os/system.h"
#include "server/ask.h"
#include "server/node.h"
#include "server/records.h"
#include "util/duration.h"
#include "util/log.h"

/* Longer than a leader leaves a free slot to its followers. */
#define WORTH_TELLING_MS SECONDS(2)
#define RENEW_EVERY_MS MINUTES(1)
#define RETRY_MS SECONDS(10)
#define LIFE_MS (3 * RENEW_EVERY_MS)

struct news {
    const char *id;
    const char *text; /* the set-up, the occasion of the wait, or the phase */
    const char *why;
    const char *epoch;
    int64_t since;
    const char *problem;
    bool spares_store;
    struct protection_entry *stored; /* is set to the entry as it is written */
    const struct cluster_view *view;
    size_t voters;
};

static const struct cluster_view NO_VIEW;

static void raise_size(struct protection *protection, const void *context)
{
    size_t voters = ((const struct news *)context)->voters;
    if (voters > protection->size.voters)
        protection->size = (struct intended_size){.voters = voters};
}

static void set_size(struct protection *protection, const void *context)
{
    size_t voters = ((const struct news *)context)->voters;
    if (protection->size.voters > 0 || voters <= VOTERS_TOO_FEW)
        protection->size = (struct intended_size){.voters = voters, .decided = true};
}

static void set_wait(struct protection *protection, const void *context)
{
    const struct news *news = context;
    struct protection_entry *entry = protection_enter(protection, news->id);
    entry->waiting_since = news->since;
    entry->waiting_until = news->since ? (calendar_now_ms() + LIFE_MS) / 1000 : 0;
    text_copy(entry->occasion, sizeof entry->occasion, news->since ? news->text : "");
    text_copy_printable(entry->why, sizeof entry->why, news->why);
    raise_size(protection, news);
    protection_prune(protection, &NO_VIEW);
}

/* The rest of a sentence may name a port or a time, and so differ at each proof. */
static bool is_same_problem(const char *a, const char *b)
{
    size_t length = strcspn(a, ":");
    return length == strcspn(b, ":") && strncmp(a, b, length) == 0;
}

static void set_proof(struct protection *protection, const void *context)
{
    const struct news *news = context;
    struct protection_entry *entry = protection_enter(protection, news->id);
    int64_t now = calendar_now_ms() / 1000;
    bool passed = !news->problem[0];
    bool repeats = text_equal(entry->set_up, news->text) && entry->proved == passed &&
                   text_equal(entry->version, PACKAGE_VERSION) &&
                   is_same_problem(entry->problem, news->problem) && entry->confirmed > 0 &&
                   entry->confirmed <= now;
    if (!repeats || !news->spares_store) {
        text_copy(entry->set_up, sizeof entry->set_up, news->text);
        text_copy(entry->version, sizeof entry->version, PACKAGE_VERSION);
        text_copy_printable(entry->problem, sizeof entry->problem, news->problem);
        entry->proved = passed;
        entry->confirmed = now;
    }
    *news->stored = *entry;
    raise_size(protection, news);
    protection_prune(protection, news->view);
}

static void set_no_set_up(struct protection *protection, const void *context)
{
    const char *id = ((const struct news *)context)->id;
    const struct protection_entry *found = protection_find(protection, id);
    if (!found || !found->set_up[0])
        return;
    struct protection_entry *entry = protection_enter(protection, id);
    entry->set_up[0] = entry->version[0] = entry->problem[0] = '\0';
    entry->proved = false;
    entry->confirmed = calendar_now_ms() / 1000;
}

static void set_phase(struct protection *protection, const void *context)
{
    const struct news *news = context;
    struct protection_entry *entry = protection_enter(protection, news->id);
    text_copy(entry->phase, sizeof entry->phase, news->text);
    text_copy(entry->epoch, sizeof entry->epoch, news->epoch);
    if (!entry->waiting_since)
        text_copy_printable(entry->why, sizeof entry->why, news->why);
    raise_size(protection, news);
    protection_prune(protection, news->view);
}

static void strike_out(struct protection *protection, const void *context)
{
    struct protection_entry *entry =
        protection_enter(protection, ((const struct news *)context)->id);
    entry->confirmed = entry->waiting_since = 0;
    entry->phase[0] = '\0';
    protection_prune(protection, &NO_VIEW);
}

static bool tell(struct server *server, const struct event *event, protection_change *change,
                 const struct news *news)
{
    struct error error;
    int64_t deadline = duration_min(records_deadline(server), event->hard_end);
    bool told = records_change_protection(server, deadline, change, news, &error);
    if (!told)
        log_debug("could not update the record of protection: %s", error.text);
    return told;
}

/* Only while the time is not needed for the stop. */
static void tell_wait(struct registration *registration, struct server *server,
                      const struct event *event)
{
    struct news news = {.id = event->self->id,
                        .text = event->request->occasion,
                        .why = event->next->waiting_for,
                        .since = (event->request->clock_offset_ms + event->began) / 1000,
                        .voters = view_voters(event->view)};
    if (!request_takes_turn(event->request) || records_deadline(server) >= event->wait_end ||
        event->now < event->began + WORTH_TELLING_MS ||
        (event->now < registration->renew_at && is_same_problem(registration->why, news.why)) ||
        event->now < registration->rest_until)
        return;
    registration->has_told = true;
    registration->rest_until = event->now + RETRY_MS;
    text_copy(registration->why, sizeof registration->why, news.why);
    registration->renew_at =
        event->now + (tell(server, event, set_wait, &news) ? RENEW_EVERY_MS : RETRY_MS);
}

/* A member that is back within moments costs no write, and a cause that keeps changing costs few.
 */
static void tell_phase(struct registration *registration, struct server *server,
                       const struct event *event)
{
    if (event->phase == PHASE_NONE || !slot_owned_by(event->slot, event->self->id) ||
        (event->phase == PHASE_CATCHING_UP && event->now < event->began + WORTH_TELLING_MS))
        return;
    bool is_new =
        event->phase != registration->phase || (event->not_back[0] && !registration->why[0]);
    if (!is_new &&
        (event->now < registration->renew_at || text_equal(registration->why, event->not_back)))
        return;
    struct news news = {.id = event->self->id,
                        .text = PHASE_WORDS[event->phase],
                        .epoch = slot_epoch(event->slot),
                        .why = event->not_back,
                        .view = &NO_VIEW};
    if (event->now < registration->rest_until)
        return;
    if (!tell(server, event, set_phase, &news)) {
        registration->rest_until = os_clock_ms() + RETRY_MS;
        return;
    }
    registration->phase = event->phase;
    registration->renew_at = event->now + duration_max(RETRY_MS, (event->now - event->began) / 4);
    text_copy(registration->why, sizeof registration->why, event->not_back);
}

/* A resume also confirms the size at which it has found the cluster. */
static void tell_return(const struct registration *registration, struct server *server,
                        const struct event *event)
{
    struct news news = {
        .id = event->self->id, .view = event->view, .voters = view_voters(event->view)};
    if (registration->phase != PHASE_NONE || news.voters > VOTERS_TOO_FEW)
        tell(server, event, set_phase, &news);
}

void registration_observe(struct registration *registration, struct server *server,
                          const struct event *event)
{
    const struct request *request = event->request;
    bool is_over = event->type == EVENT_WITHDRAWN || event->type == EVENT_FINISHED;
    if (!server->backend || event->self->client || request->dry_run ||
        event->process->state == PROCESS_FOREIGN)
        return;
    if (event->type == EVENT_REMOVED) /* should it return, its bowout has to report again */
        tell(server, event, strike_out, &(struct news){.id = event->member});
    if (event->type == EVENT_RESIZED)
        tell(server, event, set_size, &(struct news){.voters = event->voters});
    if (!event->self->id[0])
        return;
    if (event->type == EVENT_PAUSED)
        tell_wait(registration, server, event);
    if (is_over && registration->has_told) {
        *registration = (struct registration){0};
        tell(server, event, set_wait, &(struct news){.id = event->self->id});
    }
    if (event->type == EVENT_FINISHED && request->goal == GOAL_RESUME &&
        event->outcome->exit_code == EXIT_DONE)
        tell_return(registration, server, event);
    else if (event->type == EVENT_ACTION && request->goal == GOAL_RESUME)
        tell_phase(registration, server, event);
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

bool registration_report_proof(struct server *server, const char *id,
                               const struct cluster_view *view, const char *problem,
                               struct error *err)
{
    struct protection_entry stored = {0};
    int64_t deadline = server_call_deadline(server);
    struct news news = {.id = id,
                        .text = registration_set_up(server),
                        .view = view,
                        .voters = view_voters(view),
                        .problem = problem,
                        .spares_store = records_keep_old_values(server),
                        .stored = &stored};
    return records_change_protection(server, deadline, set_proof, &news, err) &&
           (!news.spares_store || !stored.proved ||
            records_renew_proof(server, deadline, &stored, err));
}

bool registration_withdraw(struct server *server, struct error *err)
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
    return self.client || records_change_protection(server, records_deadline(server), set_no_set_up,
                                                    &(struct news){.id = self.id}, err);
}
