#include "backend/etcd/operations.h"

#include <stdlib.h>

#include "backend/etcd/route.h"
#include "os/system.h"
#include "util/duration.h"

#define CONFIRM_MS 300 /* three heartbeats: by then one cluster's members agree */

struct side {
    struct endpoint endpoint;
    struct etcd_status status;
    struct etcd_raft_config raft_config;
};

static bool disagree(struct etcd *etcd, struct side sides[2], int64_t deadline, struct error *err)
{
    const struct etcd_status *a = &sides[0].status;
    const struct etcd_status *b = &sides[1].status;
    for (int i = 0; i < 2; i++)
        if (!etcd_status_at(etcd, &sides[i].endpoint, deadline, &sides[i].status, err))
            return false;
    if (a->leader == 0 || b->leader == 0 || a->leader == b->leader)
        return false;
    for (int i = 0; i < 2; i++)
        if (!etcd_raft_config_at(etcd, &sides[i].endpoint, deadline, &sides[i].raft_config, err))
            return false;
    return a->term == b->term ||
           !etcd_raft_config_same(&sides[0].raft_config, &sides[1].raft_config);
}

static void describe(const struct side *side, char split[ERROR_TEXT_MAX])
{
    const struct etcd_member *leader =
        etcd_raft_config_find(&side->raft_config, side->status.leader);
    text_append(split, ERROR_TEXT_MAX, "%s has the leader %s and the members", side->endpoint.url,
                leader ? leader->name : etcd_id_show(side->status.leader).text);
    for (size_t i = 0; i < side->raft_config.count; i++) {
        const struct etcd_member *member = &side->raft_config.members[i];
        text_append(split, ERROR_TEXT_MAX, "%s %s", i ? "," : "",
                    member->started ? member->name : etcd_id_show(member->id).text);
    }
}

bool etcd_check_split(struct etcd *etcd, const struct endpoint *other, int64_t deadline,
                      char split[ERROR_TEXT_MAX], struct error *err)
{
    struct side *sides = calloc(2, sizeof *sides);
    if (!sides)
        return true;
    sides[0].endpoint = etcd->route;
    sides[1].endpoint = *other;
    error_clear(err);
    if (disagree(etcd, sides, deadline, err) &&
        net_sleep(etcd->config.net,
                  duration_min(deadline, os_clock_ms() + etcd_pace(etcd, CONFIRM_MS)), err) &&
        disagree(etcd, sides, deadline, err)) {
        *split = '\0';
        describe(&sides[0], split);
        text_append(split, ERROR_TEXT_MAX, ", but ");
        describe(&sides[1], split);
        text_make_printable(split);
    }
    free(sides);
    return err->kind != ERR_INTERRUPTED;
}
