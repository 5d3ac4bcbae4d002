/* A Nomad client in a group: its allocations are drained first, and it is back once it is ready and
 * eligible again. The drain's own metadata says whether it was eligible before. */
#include <string.h>

#include "backend/nomad/nomad.h"

#define META_KEY "bowout"
#define WAS_ELIGIBLE "was-eligible"
#define WAS_INELIGIBLE "was-ineligible"
/* No node has this id, and the servers test the right before they find that out. */
#define NO_NODE "00000000-0000-0000-0000-000000000000"

bool nomad_read_node(const json_t *reply, struct nomad_node *node, struct error *err)
{
    const char *mark =
        reply_text(json_object_get(json_object_get(reply, "LastDrain"), "Meta"), META_KEY);
    const char *eligibility = reply_text(reply, "SchedulingEligibility");
    *node = (struct nomad_node){.eligible = text_equal(eligibility, "eligible"),
                                .draining = json_is_object(json_object_get(reply, "DrainStrategy")),
                                .drained_by_us = mark[0] != '\0',
                                .was_eligible = text_equal(mark, WAS_ELIGIBLE)};
    text_copy_printable(node->status, sizeof node->status, reply_text(reply, "Status"));
    return (eligibility[0] && node->status[0]) || reply_malformed(err, "it describes no node");
}

static bool call_node(struct hashicorp *api, const char *id, const char *verb, struct call call,
                      int64_t deadline, struct answer *answer, struct error *err)
{
    struct buffer path;
    *answer = (struct answer){0};
    bool ready = call_path(&path, "/v1/node/", id, err) && buffer_append_text(&path, verb);
    call.path = path.data;
    call.right = RIGHT_NODE_WRITE;
    bool answered = ready && routes_call(api, &call, deadline, answer, err);
    buffer_free(&path);
    return answered;
}

static bool read_node(struct backend *backend, int64_t deadline, struct nomad_node *node,
                      struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    struct answer answer;
    return call_node(api, api->self.identity.id, "", (struct call){0}, deadline, &answer, err) &&
           answer_close(&answer, nomad_read_node(answer.json, node, err), err);
}

/* Frees `body`, which is NULL if it could not be built. */
static bool set_drain(struct backend *backend, const char *id, json_t *body, int64_t deadline,
                      struct error *err)
{
    struct answer answer;
    struct call call = {.method = "PUT", .body = body, .ignore_body = true};
    bool done = body ? call_node(hashicorp_of(backend), id, "/drain", call, deadline, &answer, err)
                     : error_set(err, ERR_SYSTEM, "there is no room for the request");
    json_decref(body);
    return done;
}

/* With no deadline, Nomad never stops an allocation that a job's migrate block would keep. A drain
 * that is under way is waited for, whoever began it. */
static bool withdraw(struct backend *backend, int64_t deadline, const char *reason, bool again,
                     struct error *err)
{
    struct nomad_node node;
    if (!read_node(backend, deadline, &node, err))
        return false;
    return node.draining || (again && node.drained_by_us && !node.eligible) ||
           set_drain(backend, hashicorp_of(backend)->self.identity.id,
                     json_pack("{s:{s:i}, s:{s:s, s:s+}}", "DrainSpec", "Deadline", 0, "Meta",
                               META_KEY, node.eligible ? WAS_ELIGIBLE : WAS_INELIGIBLE, "message",
                               "bowout: ", reason),
                     deadline, err);
}

static bool restore(struct backend *backend, int64_t deadline, struct error *err)
{
    struct nomad_node node;
    if (!read_node(backend, deadline, &node, err))
        return false;
    if (node.eligible || !node.drained_by_us || !(node.draining || node.was_eligible))
        return true;
    return set_drain(backend, hashicorp_of(backend)->self.identity.id,
                     json_pack("{s:n, s:b}", "DrainSpec", "MarkEligible", node.was_eligible),
                     deadline, err);
}

static bool is_vacated(struct backend *backend, int64_t deadline, struct error *err)
{
    struct nomad_node node;
    if (!read_node(backend, deadline, &node, err))
        return false;
    if (node.eligible)
        return error_set(err, ERR_REFUSED, "someone has cancelled the drain of its node");
    return !node.draining ||
           error_set(err, ERR_UNAVAILABLE, "Nomad is still moving its allocations away");
}

static bool is_back(struct backend *backend, int64_t deadline, struct error *err)
{
    struct nomad_node node;
    return read_node(backend, deadline, &node, err) &&
           (text_equal(node.status, "ready") ||
            error_set(err, ERR_UNAVAILABLE, "the servers have its node as %s", node.status));
}

static bool try_rights(struct backend *backend, int64_t deadline, struct error *err)
{
    struct nomad_node node;
    return read_node(backend, deadline, &node, err) &&
           (set_drain(backend, NO_NODE, json_object(), deadline, err) ||
            (err->kind != ERR_DENIED && strstr(err->text, "node not found")));
}

/* A voter has a management token. */
static bool write_grant(const struct group_grantee *grantee, struct buffer *commands,
                        struct grant *grant, char user[MEMBER_NAME_MAX])
{
    char name[MEMBER_NAME_MAX];
    (void)user;
    text_format(name, sizeof name, "bowout-%s-%s", grantee->is_client ? "clients" : "group",
                grantee->group);
    for (char *at = name; (at = strpbrk(at, "._"));)
        *at = '-';
    buffer_format(commands, "nomad acl policy apply %s - <<'EOF'\n", name);
    if (grantee->is_client)
        buffer_append_text(commands, "agent { policy = \"read\" }\n"
                                     "# Nomad has no such right for one node alone.\n"
                                     "node { policy = \"write\" }\n");
    buffer_format(commands,
                  "namespace \"default\" {\n"
                  "  variables {\n"
                  "    path \"" HASHICORP_PREFIX "%s*\" {\n"
                  "      capabilities = [\"read\", \"write\", \"destroy\"]\n"
                  "    }\n"
                  "  }\n"
                  "}\n"
                  "EOF\n"
                  "secret=$(nomad acl token create -name \"bowout-$(uname -n)\" -policy %s |\n"
                  "    sed -n 's/^Secret ID *= *//p')",
                  grantee->keys, name);
    grant->makes_secret = true;
    return !grantee->is_voter;
}

const struct group_ops GROUP_OF_NOMAD = {.write_grant = write_grant,
                                         .withdraw = withdraw,
                                         .restore = restore,
                                         .is_vacated = is_vacated,
                                         .is_back = is_back,
                                         .try_rights = try_rights};
