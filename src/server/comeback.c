#include "server/comeback.h"

#include <time.h>

#include "discover/k3s.h"
#include "discover/next_start.h"
#include "os/system.h"
#include "server/memory.h"

void server_needs(struct server *server, struct needs *needs)
{
    const struct target *target = &server->target;
    *needs = (struct needs){.now = (int64_t)time(NULL)};
    if (!target->product || target->unproven || !server->process ||
        !os_process_running(server->process))
        return;
    /* At each start, k3s and RKE2 write etcd's configuration anew, and renew its certificates. */
    bool renewed = k3s_owns(target->data_dir) || k3s_owns(server->state.server.data_dir);
    const struct os_unit *unit = server_unit(server);
    const struct next_start start = {
        .product = target->product,
        .pid = renewed ? 0 : target->server_pid,
        .unit = unit->owner == OS_OWNER_UNIT ? unit->name : NULL,
        .files = renewed ? NULL : server->settings.server_config,
        .contained = unit->contains,
    };
    next_start_needs(&start, needs);
}

/* Read anew, since a drain may allow it while the stop event already holds. */
static bool is_allowed_by_drain(struct server *server)
{
    char boot[BOOT_ID_MAX];
    os_boot_id(boot, sizeof boot);
    memory_reload(server);
    return boot[0] && text_equal(server->state.no_return_boot, boot);
}

static void find_obstacle(struct server *server, bool stop_event, struct obstacle *obstacle)
{
    struct needs needs;
    server_needs(server, &needs);
    const struct need *worst = needs_worst(&needs);
    *obstacle = (struct obstacle){0};
    if (!worst || worst->state < NEED_DOUBTFUL)
        return;
    obstacle->certain = worst->state == NEED_UNMET;
    obstacle->in_configuration = worst->is_configuration;
    obstacle->allowed =
        server->settings.allow_no_return || (stop_event && is_allowed_by_drain(server));
    obstacle->fix = worst->fix;
    text_copy(obstacle->why, sizeof obstacle->why, worst->detail);
}

static bool blocks(const struct obstacle *obstacle)
{
    return obstacle->certain && !obstacle->allowed;
}

const struct obstacle *server_obstacle(struct server *server, bool stop_event,
                                       struct lookout *lookout)
{
    struct obstacle *found = &lookout->obstacle;
    if (os_clock_ms() < lookout->stale_at)
        return found;
    lookout->stale_at = os_clock_ms() + OBSTACLE_FRESH_MS;
    find_obstacle(server, stop_event, found);
    for (struct server *other = server->next_down; other && !blocks(found);
         other = other->next_down) {
        struct obstacle theirs;
        find_obstacle(other, stop_event, &theirs);
        theirs.neighbour = server_name(other);
        if (blocks(&theirs))
            *found = theirs;
    }
    return found;
}
