/* Our keys, as secrets of the KV engine. A secret's version is its revision. The engine has no
 * delete that compares, so a key is deleted by writing it with no items. */
#include <string.h>

#include "backend/vault/vault.h"

#define KEYS "/v1/" VAULT_MOUNT "/data/"

struct key_path {
    char text[sizeof KEYS + BACKEND_KEY_MAX];
};

static struct key_path path_of(const char *name)
{
    struct key_path path;
    text_format(path.text, sizeof path.text, KEYS "%s", name);
    return path;
}

/* Version 1 would take every write, whatever it was to be compared with. Any token with a right
 * under a mount may ask what that is. Where it may not, the call on the key itself tells why. */
bool vault_check_mount(struct hashicorp *api, int64_t deadline, struct error *err)
{
    static const struct call READ_MOUNT = {.path = "/v1/sys/internal/ui/mounts/" VAULT_MOUNT,
                                           .right = RIGHT_SLOT};
    struct vault *vault = vault_of(api);
    struct key_path slot = path_of(BACKEND_SLOT_KEY);
    struct call read_slot = {.path = slot.text, .right = RIGHT_SLOT, .also = 404};
    struct answer answer;
    if (vault->has_mount)
        return true;
    if (routes_call(api, &READ_MOUNT, deadline, &answer, err))
        return vault->has_mount = answer_close(&answer, vault_read_mount(answer.json, err), err);
    struct error cause;
    if (err->kind == ERR_DENIED && !routes_call(api, &read_slot, deadline, &answer, &cause))
        *err = cause;
    json_decref(err->kind == ERR_DENIED ? answer.json : NULL);
    return false;
}

static bool read_secret(struct hashicorp *api, const char *name, int64_t deadline,
                        struct stored_value *stored, uint64_t *version, struct error *err)
{
    struct key_path path = path_of(name);
    struct call call = {.path = path.text, .right = RIGHT_SLOT, .also = 404};
    struct answer answer;
    memset(stored, 0, sizeof *stored);
    if (!routes_call(api, &call, deadline, &answer, err))
        return false;
    bool understood =
        answer_close(&answer, vault_read_value(answer.json, stored, version, err), err);
    vault_of(api)->has_mount |= *version > 0;
    return vault_check_mount(api, deadline, err) && understood;
}

/* A node that has no leader serves nothing, so there is no stale copy to fall back on. */
bool vault_key_read(struct backend *backend, const char *name, int64_t deadline,
                    struct stored_value *stored, struct error *err)
{
    uint64_t version = 0;
    return read_secret(hashicorp_of(backend), name, deadline, stored, &version, err);
}

/* `value` is NULL for a deleted key, and `expected` for no condition. */
static bool write_secret(struct hashicorp *api, const char *name, int64_t deadline,
                         const char *value, const uint64_t *expected, uint64_t *version,
                         struct answer *answer, struct error *err)
{
    if (!vault_check_mount(api, deadline, err))
        return false;
    json_t *cas = expected ? json_integer((json_int_t)*expected) : NULL;
    json_t *body =
        json_pack("{s:{s:o*},s:{s:s*}}", "options", "cas", cas, "data", VAULT_ITEM, value);
    if (!body || (expected && !cas) ||
        (value && json_object_size(json_object_get(body, "data")) == 0)) {
        json_decref(body);
        return error_set(err, ERR_SYSTEM, "the value cannot be put into JSON");
    }
    struct key_path path = path_of(name);
    struct call call = {.method = "POST", .path = path.text, .body = body, .right = RIGHT_SLOT};
    bool answered = routes_call(api, &call, deadline, answer, err);
    json_decref(body);
    if (!answered)
        return false;
    *version = reply_number(json_object_get(answer->json, "data"), "version");
    return answer_close(answer, *version > 0 || reply_malformed(err, "it has no version"), err);
}

bool vault_key_write(struct backend *backend, const char *name, int64_t deadline, const char *value,
                     uint64_t expected, uint64_t *revision, struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    struct stored_value found = {0};
    struct answer answer;
    if (expected == 0 && !read_secret(api, name, deadline, &found, &expected, err))
        return false;
    if (found.revision != 0)
        return error_set(err, ERR_CONFLICT, "the slot has changed");
    return write_secret(api, name, deadline, value, &expected, revision, &answer, err);
}

bool vault_key_delete(struct backend *backend, const char *name, int64_t deadline,
                      uint64_t expected, struct error *err)
{
    struct answer answer;
    uint64_t version = 0;
    return write_secret(hashicorp_of(backend), name, deadline, NULL, &expected, &version, &answer,
                        err);
}

/* The route to the node that a standby has just named; NULL if none has answered as that one. */
static struct route *find_active(struct hashicorp *api, const struct vault_leader *named)
{
    for (struct route *it = api->routes; it < api->routes + api->route_count; it++)
        if (it->answered && it->leads && text_equal(it->leader, named->address))
            return it;
    return NULL;
}

/* A write does not tell its index. The active node has applied it by the time that it answers, and
 * so has any that the same route names later. */
bool vault_barrier(struct backend *backend, int64_t deadline, uint64_t *index, struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    struct answer answer;
    struct vault_leader leader;
    uint64_t version = 0;
    if (!write_secret(api, HASHICORP_BARRIER, deadline, NULL, NULL, &version, &answer, err) ||
        !vault_ask_leader(api, answer.route, deadline, &leader, err))
        return false;
    struct route *active = leader.is_self ? NULL : find_active(api, &leader);
    if (active && !vault_ask_leader(api, active, deadline, &leader, err))
        return false;
    *index = leader.applied_index;
    if (leader.is_self)
        return *index > 0 || reply_malformed(err, "the active node has no raft index");
    api->current = NULL;
    return error_set(err, ERR_UNAVAILABLE, "the active node (%s) cannot be asked from here",
                     leader.url[0] ? leader.url : "none");
}

/* OpenBao's standbys answer a read by themselves, but pass a write on as Vault's do. */
bool vault_serve(struct backend *backend, int64_t deadline, bool voter, struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    struct key_path path = path_of(HASHICORP_BARRIER);
    json_t *body = json_pack("{s:{}}", "data");
    struct call call = {.method = "POST",
                        .path = path.text,
                        .body = body,
                        .right = RIGHT_SLOT,
                        .ignore_body = true};
    struct answer answer;
    (void)voter;
    bool served = body ? call_route(api, &api->routes[0], &call, deadline, &answer, err)
                       : error_set(err, ERR_SYSTEM, "out of memory");
    json_decref(body);
    return served;
}
