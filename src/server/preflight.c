#include "server/preflight.h"

#include <time.h>

#include "discover/k3s.h"
#include "discover/next_start.h"
#include "os/system.h"
#include "server/memory.h"

void server_preflight(struct server *server, struct preflight *preflight)
{
    const struct target *target = &server->target;
    *preflight = (struct preflight){.now = (int64_t)time(NULL)};
    if (!target->product || target->unproven || !server->process ||
        !os_process_running(server->process))
        return;
    /* At each start, k3s and RKE2 write etcd's configuration anew, and renew its certificates. */
    bool renewed = k3s_owns(target->data_dir) || k3s_owns(server->state.server.data_dir);
    const struct init_unit *unit = server_unit(server);
    const struct next_start start = {
        .product = target->product,
        .pid = renewed ? 0 : target->server_pid,
        .unit = unit->owner == INIT_OWNER_UNIT ? unit->name : NULL,
        .files = renewed ? NULL : server->settings.server_config,
        .contained = unit->contains,
    };
    next_start_preflight(&start, preflight);
}

/* Read anew, since a drain may allow it while the stop event already holds. */
static bool is_allowed_by_drain(struct server *server)
{
    char boot[BOOT_ID_MAX];
    os_boot_id(boot, sizeof boot);
    memory_reload(server);
    return boot[0] && text_equal(server->state.no_return_boot, boot);
}

/* A command may be followed by a reboot, and so it warns of what would halt that. */
static enum preflight_state weigh(const struct preflight_item *item, bool stop_event,
                                  const struct preflight_cache *cache)
{
    if (item->concern == CONCERNS_CLUSTER && cache->alone)
        return PREFLIGHT_MET;
    if (item->concern == CONCERNS_REBOOT && !cache->reboots)
        return stop_event ? PREFLIGHT_MET : PREFLIGHT_DOUBTFUL;
    return item->state;
}

static void find_worst(struct server *server, bool stop_event, struct preflight_cache *cache)
{
    struct preflight_result *result = &cache->result;
    const struct preflight_item *worst = NULL;
    struct preflight preflight;
    server_preflight(server, &preflight);
    for (size_t i = 0; i < preflight.count; i++) {
        struct preflight_item *item = &preflight.items[i];
        item->state = weigh(item, stop_event, cache);
        if (!worst || item->state > worst->state)
            worst = item;
    }
    *result = (struct preflight_result){0};
    if (!worst || worst->state < PREFLIGHT_DOUBTFUL)
        return;
    result->certain = worst->state == PREFLIGHT_UNMET;
    result->in_configuration = worst->is_configuration;
    result->allowed =
        server->settings.allow_no_return || (stop_event && is_allowed_by_drain(server));
    result->fix = worst->fix;
    text_copy(result->why, sizeof result->why, worst->detail);
}

const struct preflight_result *server_preflight_result(struct server *server, bool stop_event,
                                                       struct preflight_cache *cache)
{
    struct preflight_result *found = &cache->result;
    if (os_clock_ms() < cache->stale_at)
        return found;
    cache->stale_at = os_clock_ms() + PREFLIGHT_FRESH_MS;
    find_worst(server, stop_event, cache);
    return found;
}
