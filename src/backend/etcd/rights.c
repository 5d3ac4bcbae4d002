#include "backend/etcd/operations.h"

#include <string.h>

#include "backend/etcd/call.h"
#include "util/version.h"

bool etcd_transfer_needs_root(const char *version)
{
    const char *closed_in = text_starts_with(version, "3.4.") ? "3.4.42" : "3.5.28";
    return !version_is_before(version, closed_in);
}

static void write_user(struct buffer *out, const char *user, bool is_new)
{
    buffer_append_text(out, "user=");
    buffer_append_shell_word(out, user);
    buffer_append_text(out, "\n");
    if (is_new)
        buffer_append_text(out,
                           "secret=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \\n')\n"
                           "etcdctl user get \"$user\" >/dev/null 2>&1 && verb=passwd || verb=add\n"
                           "echo \"$secret\" | etcdctl user $verb \"$user\" --interactive=false\n");
}

static void write_own_role(struct buffer *out, const char *role, const char *keys)
{
    buffer_format(out,
                  "etcdctl role get %s >/dev/null 2>&1 || etcdctl role add %s\n"
                  "etcdctl role grant-permission %s --prefix=true readwrite " ETCD_PREFIX "%s\n",
                  role, role, role, keys);
}

void etcd_write_role(struct buffer *out, const char *user, bool is_new, bool root)
{
    write_user(out, user, is_new);
    if (root)
        buffer_append_text(out, "# This gives that user EVERY right in etcd, which lets no lesser "
                                "role hand leadership over\n"
                                "# (from 3.4.42 and 3.5.28) or remove a member.\n");
    else
        write_own_role(out, "bowout", "");
    buffer_format(out, "etcdctl user grant-role \"$user\" %s", root ? "root" : "bowout");
}

/* Each host gets a user of its own, so that a new password shuts no other out. A voter's role has
 * all of our keys. */
static bool write_group_grant(const struct group_grantee *grantee, struct buffer *commands,
                              struct grant *grant, char user[MEMBER_NAME_MAX])
{
    char role[MEMBER_NAME_MAX];
    text_format(role, sizeof role, "bowout-group-%s", grantee->group);
    text_format(user, MEMBER_NAME_MAX, "%s-%s", role, grantee->host);
    write_user(commands, user, true);
    write_own_role(commands, role, grantee->keys);
    buffer_format(commands, "etcdctl user grant-role \"$user\" %s", role);
    *grant = (struct grant){.makes_secret = true, .user = user};
    return !grantee->is_voter;
}

const struct group_ops GROUP_OF_ETCD = {.write_grant = write_group_grant};
