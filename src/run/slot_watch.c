#include "run/slot_watch.h"

#include "os/system.h"
#include "util/duration.h"
#include "util/log.h"

/* The pace when watches end although the slot stays as it is. */
#define POLL_MS SECONDS(1)

static void end(struct slot_watch *watch)
{
    http_free(watch->call);
    watch->call = NULL;
}

/* An open watch holds up the exit of the server, so none outlives the queue. */
void slot_watch_follow(struct slot_watch *watch, struct server *server, const struct event *event)
{
    struct backend *backend = server->backend;
    uint64_t revision = event->slot->revision;
    bool is_same = revision == watch->revision;
    if (event->next->type == ACTION_SLOT_READ) /* the other half of each look */
        return;
    if (!event->next->awaits_slot || !is_same)
        end(watch);
    if (!event->next->awaits_slot || watch->call)
        return;
    watch->earliest = watch->has_rung && is_same ? os_clock_ms() + POLL_MS : 0;
    watch->has_rung = false;
    watch->revision = revision;
    watch->call =
        backend->ops->store.watch(backend, server_key(server, BACKEND_SLOT_KEY).name, revision);
}

bool slot_watch_sleep(struct slot_watch *watch, struct net *net, int64_t until, bool *rang,
                      struct error *err)
{
    *rang = false;
    do {
        bool ended = watch->call && http_done(watch->call);
        if (ended && os_clock_ms() >= watch->earliest) {
            log_debug("the slot may have changed");
            end(watch);
            *rang = watch->has_rung = true;
            return true;
        }
        if (!net_wait(net, ended ? duration_min(until, watch->earliest) : until, err))
            return false;
    } while (os_clock_ms() < until);
    return true;
}
