#include "backend/etcd/operations.h"

#include <string.h>

#include "backend/etcd/call.h"
#include "util/version.h"

bool etcd_transfer_needs_root(const char *version)
{
    const char *closed_in = text_starts_with(version, "3.4.") ? "3.4.42" : "3.5.28";
    return !version_is_before(version, closed_in);
}

void etcd_write_role(struct buffer *out, const char *user, bool is_new, bool root)
{
    buffer_append_text(out, "user=");
    buffer_append_shell_word(out, user);
    buffer_append_text(out, "\n");
    if (is_new)
        buffer_append_text(out,
                           "secret=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \\n')\n"
                           "etcdctl user get \"$user\" >/dev/null 2>&1 && verb=passwd || verb=add\n"
                           "echo \"$secret\" | etcdctl user $verb \"$user\" --interactive=false\n");
    if (root)
        buffer_append_text(out, "# This gives that user EVERY right in etcd, which lets no lesser "
                                "role hand leadership over\n"
                                "# (from 3.4.42 and 3.5.28) or remove a member.\n");
    else
        buffer_append_text(out,
                           "etcdctl role get bowout >/dev/null 2>&1 || etcdctl role add bowout\n"
                           "etcdctl role grant-permission bowout --prefix=true "
                           "readwrite " ETCD_PREFIX "\n");
    buffer_format(out, "etcdctl user grant-role \"$user\" %s", root ? "root" : "bowout");
}
