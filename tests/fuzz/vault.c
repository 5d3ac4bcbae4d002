/* What Vault and OpenBao send. */
#include "fuzz.h"

#include <string.h>

#include "backend/vault/replies.h"

bool fuzz_vault_node(const struct fuzz_input *input, struct error *err)
{
    struct vault_seal seal;
    struct vault_leader leader;
    char token[SESSION_TOKEN_MAX];
    int64_t life_ms = 0;
    json_t *reply = reply_parse(input->data, input->size, err);
    if (!reply)
        return false;
    bool is_seal = vault_read_seal(reply, &seal, err);
    REQUIRE(fuzz_is_printable(seal.type) && fuzz_is_printable(seal.version));
    bool is_leader = vault_read_leader(reply, &leader, err);
    REQUIRE(fuzz_is_printable(leader.url) && (!is_leader || !leader.is_self || leader.address[0]));
    bool is_login = vault_read_login(reply, token, &life_ms, err);
    REQUIRE(life_ms >= 0 && (is_login ? token[0] && http_is_word(token) : !token[0]));
    json_decref(reply);
    return is_seal || is_leader || is_login;
}

/* One object stands for all three replies. No two members may be led to one API, or one node would
 * count twice in a proof. */
bool fuzz_vault_members(const struct fuzz_input *input, struct error *err)
{
    static struct raft_config list;
    char balancer[SHARED_NAME_MAX] = "";
    struct endpoint endpoint;
    REQUIRE(endpoint_parse("https://127.0.0.1:8200", &endpoint, err));
    json_t *reply = reply_parse(input->data, input->size, err);
    bool ok = reply && vault_read_raft_config(reply, &list, err) &&
              vault_read_api_urls(reply, &endpoint, &list, balancer, err);
    REQUIRE(!ok || (list.count > 0 && (!list.leader[0] || raft_config_find(&list, list.leader))));
    for (const struct raft_server *it = list.servers; ok && it < list.servers + list.count; it++) {
        REQUIRE(raft_config_find(&list, it->id) == it && fuzz_is_printable(it->name));
        REQUIRE(!it->api[0] || raft_config_find_api(&list, it->api) == it);
        REQUIRE(vault_read_silence_ms(reply, it->id) >= 0);
    }
    json_decref(reply);
    return ok;
}

bool fuzz_vault_store(const struct fuzz_input *input, struct error *err)
{
    static const int STATUSES[] = {307, 400, 403, 404, 429, 500, 503};
    struct stored_value stored = {0};
    uint64_t version = 0;
    for (size_t i = 0; i < COUNT_OF(STATUSES); i++)
        REQUIRE(!vault_read_failure(STATUSES[i], input->text, err) && fuzz_is_printable(err->text));
    json_t *reply = reply_parse(input->data, input->size, err);
    bool is_value = reply && vault_read_value(reply, &stored, &version, err);
    REQUIRE_ENDED(stored.value);
    REQUIRE(stored.revision == version || (stored.revision == 0 && stored.size == 0));
    bool is_mount = reply && vault_read_mount(reply, err);
    json_decref(reply);
    return is_value || is_mount;
}
