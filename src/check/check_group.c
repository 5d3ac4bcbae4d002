/* The findings on a host's part in a group. */
#include "check/check.h"
#include "check/group_status.h"
#include "check/proof.h"
#include "server/ask.h"
#include "server/group.h"

#define POLICY_MAX 4096

/* False if the backend has no policy for a group, or the voter's own covers it. */
static bool write_policy(struct server *server, struct buffer *script)
{
    struct server *carrier = server_carrier(server);
    const struct group_ops *ops = carrier->target.ops->group;
    bool is_client = group_client_ops(server) != NULL;
    struct group_grantee grantee = {.group = server->group->name,
                                    .program = product_program(carrier->target.product),
                                    .keys = server->key_prefix,
                                    .host = server->group->host.name,
                                    .is_client = is_client,
                                    .is_voter = !carrier->target.known_client && carrier->process &&
                                                !check_grant_has_own_section(server),
                                    .may_leave =
                                        text_starts_with(server->settings.policy, "leave")};
    struct buffer commands = {.limit = POLICY_MAX};
    struct grant grant = {0};
    char user[MEMBER_NAME_MAX];
    bool has_one = ops && ops->write_grant(&grantee, &commands, &grant, user);
    grant.commands = buffer_text(&commands);
    if (has_one)
        check_write_grant(server, &grant, script);
    buffer_free(&commands);
    return has_one;
}

static void check_rights(struct check *check, struct server *server, const struct error *trouble)
{
    const struct target *target = &server_carrier(server)->target;
    struct buffer script = {.limit = CHECK_FIX_MAX};
    struct error ignored;
    bool has_policy = write_policy(server, &script);
    bool logs_in = target->token[0] || target->user[0];
    bool is_voters = server->carrier && server->carrier->process && !group_client_ops(server);
    if (trouble->kind == ERR_DENIED)
        check_add(check, "rights", FINDING_FAIL,
                  has_policy ? buffer_text(&script)
                             : "run `bowout check` without --group, which prints the fix",
                  "%s", trouble->text);
    else if (trouble->kind != ERR_NONE)
        check_add(check, "server", FINDING_FAIL, check_fix_for(trouble), "%s", trouble->text);
    else if (has_policy && logs_in && !is_voters &&
             proof_may_write(server, BACKEND_SLOT_KEY, &ignored))
        check_add(check, "rights", FINDING_WARN, buffer_text(&script),
                  "these credentials could also write the voters' slot, which a group's host never "
                  "needs");
    else
        check_add(check, "rights", FINDING_OK, NULL, "every call that a turn makes is allowed");
    buffer_free(&script);
}

static void check_places(struct check *check, struct server *server)
{
    const struct target *target = &server_carrier(server)->target;
    struct group_status status;
    struct roll roll;
    struct slot slot;
    struct error err;
    char detail[ERROR_TEXT_MAX];
    char fix[ERROR_TEXT_MAX];
    if (!server_read_slot(server, server_call_deadline(server), &slot, &err))
        return;
    (void)group_status_read(server, &status, &roll, &err);
    check_add(check, "group", FINDING_OK, NULL,
              "%s takes turns in the group %s, %zu at a time, in %s at %s",
              server->group->host.name, status.name, status.limit,
              target->ops->capabilities.product, target->endpoint.url);
    if (status.limit < server->group->host.concurrency)
        check_add(check, "concurrency", FINDING_WARN, "give all of the group's hosts the same",
                  "this host's is %zu, but another's is %zu, and that holds",
                  server->group->host.concurrency, status.limit);
    slot_describe(&slot, detail, sizeof detail);
    slot_describe_fix(&slot, &(struct cluster_view){0}, fix, sizeof fix);
    if (slot.state == SLOT_UNREADABLE || slot.group.is_twins || slot_is_frozen(&slot))
        check_add(check, "slot", slot_is_frozen(&slot) ? FINDING_WARN : FINDING_FAIL, fix, "%s",
                  detail);
    for (size_t i = 0; i < status.owner_count; i++)
        if (status.owners[i].stuck[0])
            check_add(check, "place", FINDING_WARN,
                      "mend that host and run `bowout resume` there; if it is gone for good, name "
                      "it to `bowout unlock`. Give both this --group",
                      "%s", status.owners[i].stuck);
}

void check_group(struct check *check, struct server *server)
{
    const struct settings *settings = &server->settings;
    struct error trouble;
    if (proof_make_group_calls(server, &trouble)) {
        error_clear(&trouble);
        check_places(check, server);
    }
    if (server->backend)
        check_rights(check, server, &trouble);
    if (!group_client_ops(server) && !settings->after_start && settings->settle_ms <= 0)
        check_add(
            check, "back", FINDING_WARN,
            "give --after-start a command that succeeds once this host serves, or set --settle",
            "nothing shows that this host is back, so its turn ends as soon as it has started");
}
