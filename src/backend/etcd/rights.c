#include "backend/etcd/operations.h"

#include <string.h>

#include "backend/etcd/call.h"
#include "util/version.h"

bool etcd_transfer_needs_root(const char *version)
{
    const char *closed_in = text_starts_with(version, "3.4.") ? "3.4.42" : "3.5.28";
    return !version_is_before(version, closed_in);
}

static void append_shell_word(struct buffer *out, const char *word)
{
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-";
    const char *quote = word[strspn(word, PLAIN)] == '\0' ? "" : "'";
    buffer_append_text(out, quote);
    for (; *word != '\0'; word++)
        if (*word == '\'')
            buffer_append_text(out, "'\\''");
        else
            buffer_append(out, (unsigned char)*word < ' ' ? "?" : word, 1);
    buffer_append_text(out, quote);
}

void etcd_write_role(struct buffer *out, const char *user, const char *cert, bool root)
{
    bool by_name = !text_is_set(user) && text_is_set(cert);
    if (by_name) {
        buffer_append_text(out, "name=$(openssl x509 -noout -subject -nameopt multiline -in ");
        append_shell_word(out, cert);
        buffer_append_text(out, " | sed -n 's/^ *commonName *= //p')\n"
                                "etcdctl user get \"$name\" || "
                                "etcdctl user add \"$name\" --no-password\n");
    } else if (!text_is_set(user)) {
        user = "bowout";
        buffer_append_text(out, "etcdctl user add bowout"
                                "  # then give bowout --user and --password-file\n");
    }
    if (!root)
        buffer_append_text(out, "etcdctl role get bowout || etcdctl role add bowout\n"
                                "etcdctl role grant-permission bowout --prefix=true "
                                "readwrite " ETCD_PREFIX "\n");
    buffer_append_text(out, "etcdctl user grant-role ");
    if (by_name)
        buffer_append_text(out, "\"$name\"");
    else
        append_shell_word(out, user);
    buffer_append_text(out, root ? " root" : " bowout");
}
