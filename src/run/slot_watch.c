#include "run/slot_watch.h"

#include "os/system.h"
#include "util/duration.h"
#include "util/log.h"

/* The pace when watches end although the slot stays as it is. */
#define POLL_MS SECONDS(1)
/* Where there is no watch. A leader leaves a free slot to its followers for somewhat longer. */
#define READ_EVERY_MS 750

static void end(struct slot_watch *watch)
{
    http_free(watch->call);
    watch->call = NULL;
    watch->polls = false;
}

/* An open watch holds up the exit of the server, so none outlives the queue. */
void slot_watch_follow(struct slot_watch *watch, struct server *server, const struct event *event)
{
    struct backend *backend = server->backend;
    uint64_t revision = event->slot->revision;
    bool is_same = revision == watch->revision;
    /* A voter's look ends with this, after the action that paused. In a group it is that action. */
    if (event->next->type == ACTION_SLOT_READ && !event->next->between_attempts)
        return;
    if (!event->next->awaits_slot || !is_same)
        end(watch);
    if (!event->next->awaits_slot || watch->call || watch->polls)
        return;
    watch->earliest = watch->has_rung && is_same ? os_clock_ms() + POLL_MS : 0;
    watch->has_rung = false;
    watch->revision = revision;
    watch->polls = !backend->ops->store.watch;
    if (watch->polls)
        watch->earliest = os_clock_ms() + READ_EVERY_MS;
    else
        watch->call =
            backend->ops->store.watch(backend, server_key(server, BACKEND_SLOT_KEY).name, revision);
}

/* One read costs far less than the attempt that would otherwise have to be made as often. */
static bool poll_shows_change(struct slot_watch *watch, const struct server *server)
{
    struct backend *backend = server->backend;
    struct stored_value stored;
    struct error ignored;
    if (!watch->polls || !backend || os_clock_ms() < watch->earliest)
        return false;
    bool changed = backend->ops->store.read(backend, server_key(server, BACKEND_SLOT_KEY).name,
                                            os_clock_ms() + POLL_MS, &stored, &ignored) &&
                   stored.revision != watch->revision;
    watch->earliest = os_clock_ms() + READ_EVERY_MS;
    return changed;
}

bool slot_watch_sleep(struct slot_watch *watch, const struct server *server, int64_t until,
                      bool *rang, struct error *err)
{
    *rang = false;
    do {
        bool ended = watch->call && http_done(watch->call);
        if ((ended && os_clock_ms() >= watch->earliest) || poll_shows_change(watch, server)) {
            log_debug("the slot may have changed");
            end(watch);
            *rang = watch->has_rung = true;
            return true;
        }
        if (!net_wait(server->net,
                      ended || (watch->polls && server->backend)
                          ? duration_min(until, watch->earliest)
                          : until,
                      err))
            return false;
    } while (os_clock_ms() < until);
    return true;
}
