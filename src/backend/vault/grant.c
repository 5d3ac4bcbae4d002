/* The commands with which an administrator gives bowout its mount, a policy and a login. */
#include "backend/vault/vault.h"

void vault_write_mount(const char *program, struct buffer *script)
{
    buffer_format(script,
                  "if %s secrets list | grep -q '^" VAULT_MOUNT "/'; then\n"
                  "    %s kv enable-versioning " VAULT_MOUNT "/\n"
                  "else\n"
                  "    %s secrets enable -path=" VAULT_MOUNT " -version=2 kv\n"
                  "fi",
                  program, program, program);
}

static void begin_policy(const char *program, const char *policy, struct buffer *script)
{
    vault_write_mount(program, script);
    buffer_format(script, "\n%s policy write %s - <<'EOF'\n", program, policy);
}

/* Each host gets a role of its own, so that none can lock another out. Batch tokens are not
 * stored, so frequent logins leave nothing behind. */
static void end_with_role(const char *program, const char *policy, const char *host,
                          struct buffer *script)
{
    bool is_plain = trial_name_is_plain(host);
    buffer_format(script,
                  "EOF\n"
                  "%s auth list | grep -q '^approle/' || %s auth enable approle\n"
                  "role=auth/approle/role/%s%s%.80s\n"
                  "%s write $role token_policies=%s token_type=batch token_ttl=20m\n"
                  "user=$(%s read -field=role_id $role/role-id)\n"
                  "secret=$(%s write -f -field=secret_id $role/secret-id)",
                  program, program, policy, is_plain ? "-" : "", is_plain ? host : "", program,
                  policy, program, program);
}

void vault_write_grant(const struct hashicorp *api, const char *name, struct buffer *script)
{
    begin_policy(api->config.program, "bowout", script);
    for (size_t right = 0; right < RIGHT_COUNT; right++)
        if (api->flavour->rights[right])
            buffer_format(script, "%s%s\n",
                          right == RIGHT_SNAPSHOT ? "# For --snapshot only: " : "",
                          api->flavour->rights[right]);
    end_with_role(api->config.program, "bowout", name, script);
}

/* The member list tells which node answers. A voter's policy has all of our keys. */
static bool write_group_grant(const struct group_grantee *grantee, struct buffer *commands,
                              struct grant *grant, char user[MEMBER_NAME_MAX])
{
    char policy[MEMBER_NAME_MAX];
    user[0] = '\0';
    text_format(policy, sizeof policy, "bowout-group-%s", grantee->group);
    begin_policy(grantee->program, policy, commands);
    buffer_format(commands, VAULT_RULE_FOR_KEYS("%s") "\n%s\n%s\n", grantee->keys,
                  VAULT_RULE_FOR_RAFT, VAULT_RULE_FOR_NODES);
    end_with_role(grantee->program, policy, grantee->host, commands);
    *grant = (struct grant){.makes_secret = true, .makes_user = true};
    return !grantee->is_voter;
}

const struct group_ops GROUP_OF_VAULT = {.write_grant = write_group_grant};
