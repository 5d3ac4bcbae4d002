#include "config.h"

#include "run/registration.h"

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
    const char *text; /* the set-up, or the occasion of the wait */
    int64_t since;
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
    raise_size(protection, news);
    protection_prune(protection, &NO_VIEW);
}

static void set_set_up(struct protection *protection, const void *context)
{
    const struct news *news = context;
    struct protection_entry *entry = protection_enter(protection, news->id);
    text_copy(entry->set_up, sizeof entry->set_up, news->text);
    text_copy(entry->version, sizeof entry->version, news->text[0] ? PACKAGE_VERSION : "");
    entry->confirmed = calendar_now_ms() / 1000;
    raise_size(protection, news);
    protection_prune(protection, news->view);
}

static void strike_out(struct protection *protection, const void *context)
{
    struct protection_entry *entry =
        protection_enter(protection, ((const struct news *)context)->id);
    entry->confirmed = entry->waiting_since = 0;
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
                        .since = (event->request->clock_offset_ms + event->began) / 1000,
                        .voters = view_voters(event->view)};
    if (!request_takes_turn(event->request) || records_deadline(server) >= event->wait_end ||
        event->now < duration_max(registration->renew_at, event->began + WORTH_TELLING_MS))
        return;
    registration->has_told = true;
    registration->renew_at =
        event->now + (tell(server, event, set_wait, &news) ? RENEW_EVERY_MS : RETRY_MS);
}

/* A resume confirms the set-up, and the size at which it has found the cluster. */
static void confirm(struct server *server, const struct event *event)
{
    struct news news = {.id = event->self->id,
                        .text = registration_set_up(server),
                        .view = event->view,
                        .voters = view_voters(event->view)};
    if (news.text || news.voters > VOTERS_TOO_FEW)
        tell(server, event, news.text ? set_set_up : raise_size, &news);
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
        confirm(server, event);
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
    struct cluster_view view;
    if (!self.client && set_up[0] &&
        server->backend->ops->cluster.view(server->backend, server_call_deadline(server), &view,
                                           err))
        news.voters = view_voters(&view);
    return self.client ||
           records_change_protection(server, records_deadline(server), set_set_up, &news, err);
}
