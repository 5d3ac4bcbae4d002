/* Leadership and membership. */
#include "backend/vault/vault.h"
#include "os/system.h"

#define LEADER_POLL_MS 20

/* Only `handover` comes here. The call names no successor, is passed on by a standby, and is
 * answered before it is acted on. It is not repeated: that would depose the next node too. */
bool vault_transfer(struct backend *backend, int64_t deadline, const char *to, bool leads,
                    char leader[MEMBER_ID_MAX], struct error *err)
{
    static const struct call STEP_DOWN = {.method = "POST",
                                          .path = "/v1/sys/step-down",
                                          .right = RIGHT_STEP_DOWN,
                                          .ignore_body = true};
    struct hashicorp *api = hashicorp_of(backend);
    struct answer answer;
    (void)to;
    (void)leads;
    api->current = NULL;
    text_copy(leader, MEMBER_ID_MAX, api->raft_config.leader);
    char before[MEMBER_ID_MAX];
    text_copy(before, sizeof before, leader);
    if (!call_route(api, &api->routes[0], &STEP_DOWN, deadline, &answer, err))
        return false;
    while ((!leader[0] || text_equal(leader, before)) && os_clock_ms() + LEADER_POLL_MS < deadline)
        if (!net_sleep(api->config.net, os_clock_ms() + LEADER_POLL_MS, err) ||
            (!vault_leader(backend, deadline, leader, err) && !error_is_transient(err->kind)))
            return false;
    return true;
}

bool vault_ask_removal(struct hashicorp *api, int64_t deadline, const char *id, struct error *err)
{
    json_t *body = json_pack("{s:s}", "server_id", id);
    struct call call = {.method = "POST",
                        .path = "/v1/sys/storage/raft/remove-peer",
                        .body = body,
                        .right = RIGHT_OPERATOR_WRITE,
                        .ignore_body = true};
    struct answer answer;
    bool asked = body ? routes_call(api, &call, deadline, &answer, err)
                      : error_set(err, ERR_SYSTEM, "out of memory");
    json_decref(body);
    return asked;
}

/* No signal makes a node leave, so it has stopped by now, and has handed over if it led. */
bool vault_leave(struct backend *backend, int64_t deadline, const char *id, struct error *err)
{
    struct member self = {0};
    text_copy(self.id, sizeof self.id, id);
    hashicorp_of(backend)->current = NULL;
    return hashicorp_remove(backend, deadline, &self, err);
}
