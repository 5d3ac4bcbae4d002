#include "check/check.h"

#include <string.h>

#include "init/limits.h"
#include "os/inspect.h"
#include "os/system.h"

static void add_line(struct buffer *script, const char *before, const char *word, const char *after)
{
    buffer_append_text(script, before);
    buffer_append_shell_word(script, word);
    buffer_format(script, "%s\n", after);
}

static void add_export(struct buffer *script, const char *name, const char *value)
{
    if (!name || !value[0])
        return;
    buffer_format(script, "export %s=", name);
    add_line(script, "", value, "");
}

/* An administrator's own certificate may be what lets them in, so it is never replaced. */
static void add_way_in(struct buffer *script, const struct target *target)
{
    const struct client_variables *names = &target->product->variables;
    const char *secret = names->token ? names->token : names->user;
    const char *other = names->token ? names->token_file : names->cert;
    buffer_format(script, "if [ -z \"${%s-}", secret);
    if (other)
        buffer_format(script, "${%s-}", other);
    buffer_format(script,
                  "\" ]; then\n"
                  "    printf '%s: '; stty -echo; read -r answer; stty echo; echo\n"
                  "    export %s=\"%s$answer\"\n"
                  "fi\n",
                  names->token ? "A management token" : "The password of the user root", secret,
                  names->token ? "" : "root:");
    add_export(script, names->endpoint, target->endpoint.url);
    if (!target->endpoint.tls)
        return;
    bool is_folder = os_inspect_file(target->cacert, NULL) == OS_PATH_FOLDER;
    add_export(script, is_folder ? names->capath : names->cacert, target->cacert);
    add_export(script, names->server_name, target->tls_server_name);
    if (!target->cert[0])
        return;
    buffer_format(script, "if [ -z \"${%s-}\" ]; then\n    ", names->cert);
    add_export(script, names->cert, target->cert);
    buffer_append_text(script, "    ");
    add_export(script, names->key, target->key[0] ? target->key : target->cert);
    buffer_append_text(script, "fi\n");
}

struct destination {
    char config[OS_PATH_MAX];
    char section[TARGET_NAME_MAX];
    char file[OS_PATH_MAX]; /* for the secret */
    const char *key;        /* the option that names it */
    const char *user_key;   /* the one that names whose it is; NULL for a token */
};

bool check_grant_has_own_section(const struct server *server)
{
    return server->carrier && server->carrier->choice.rider && server->settings.unit;
}

static const char *secret_option(const struct server *server, const struct grant *grant)
{
    const struct product *product = server_carrier(server)->target.product;
    return product && (grant->user || grant->makes_user) ? product->password_option : "token-file";
}

static void find_destination(const struct server *server, const struct grant *grant,
                             struct destination *to)
{
    const struct server *carrier = server_carrier(server);
    char stem[INIT_UNIT_MAX];
    char name[TARGET_NAME_MAX];
    char usual[OS_PATH_MAX] = "";
    (void)os_default_config_path(usual, sizeof usual);
    text_copy(to->config, sizeof to->config,
              server->settings.config ? server->settings.config : usual);
    sources_stem(server->settings.unit, stem);
    text_copy(to->section, sizeof to->section,
              check_grant_has_own_section(server) ? stem
              : carrier->section                  ? carrier->section
                                                  : carrier->target.product->name);
    text_copy(name, sizeof name, to->section);
    for (char *at = name; (at = strpbrk(at, "/\\:#;'\" "));)
        *at = '-';
    to->user_key = grant->user || grant->makes_user
                       ? server_carrier(server)->target.product->user_option
                       : NULL;
    to->key = secret_option(server, grant);
    text_format(to->file, sizeof to->file, "%.*sbowout-%s.%.*s",
                (int)(source_file_name(to->config) - to->config), to->config, name,
                (int)(strlen(to->key) - strlen("-file")), to->key);
}

/* A section may set a key only once, so the line that does so now becomes a comment. With no
 * `value`, it is the script's $user. */
static void add_setting(struct buffer *script, const struct server *server,
                        const struct destination *to, const char *key, const char *value)
{
    const struct option_values *file = sources_file(server->choice.sources, server->installation);
    char line[OS_PATH_MAX + 64];
    for (const struct option_value *it = file->items; it < file->items + file->count; it++) {
        if (!text_equal(it->spec->name, key) || !text_equal_nocase(it->section, to->section))
            continue;
        if (value && text_equal(it->value, value))
            return;
        buffer_format(script, "sed -i '%ss/^/# /' ", strrchr(it->origin, ':') + 1);
        add_line(script, "", to->config, "");
    }
    text_format(line, sizeof line, "[%s]", to->section);
    buffer_append_text(script, "printf '%s\\n' '' ");
    buffer_append_shell_word(script, line);
    text_format(line, sizeof line, "%s = %s", key, value ? value : "");
    buffer_append_text(script, " ");
    buffer_append_shell_word(script, line);
    add_line(script, value ? " >>" : "\"$user\" >>", to->config, "");
}

static void add_owner(struct buffer *script, const struct server *server, const char *file)
{
    struct os_facts facts = {0};
    struct error ignored;
    if (text_equal(server->settings.mode, "wrapper") &&
        os_inspect_process(server->target.server_pid, &facts, &ignored)) {
        buffer_format(script, "chown %lu ", facts.account);
        add_line(script, "", file, "");
    }
    os_inspect_free(&facts);
}

static void add_keeping(struct buffer *script, const struct server *server,
                        const struct grant *grant, const struct destination *to)
{
    buffer_append_text(script, "[ -n \"$secret\" ]\n");
    add_line(script, "rm -f ", to->file, "");
    add_line(script, "(umask 077; echo \"$secret\" >", to->file, ")");
    add_owner(script, server, to->file);
    if (to->user_key)
        add_setting(script, server, to, to->user_key, grant->user);
    add_setting(script, server, to, to->key, to->file);
}

/* What an earlier install was given beats bowout.conf, and so is given anew. */
static void add_install(struct buffer *script, struct server *server, const struct grant *grant,
                        const struct destination *to)
{
    const struct installation *installed = server->installation;
    const struct init_unit *unit = server_unit(server);
    /* Only the operator knows what else a group is to be installed with. */
    if (!installed && (unit->owner != INIT_OWNER_UNIT || server->group))
        return;
    buffer_append_text(script, "bowout install ");
    buffer_append_shell_word(script, installed ? installed->name : unit->name);
    bool replaces_token =
        installed && grant->makes_user && options_last(&installed->given, "token-file");
    if (installed && grant->makes_secret && to->user_key &&
        (replaces_token || options_last(&installed->given, to->user_key))) {
        buffer_format(script, " --%s %s", to->user_key, grant->user ? "" : "\"$user\"");
        if (grant->user)
            buffer_append_shell_word(script, grant->user);
    }
    if (installed && grant->makes_secret &&
        (replaces_token || options_last(&installed->given, to->key))) {
        buffer_format(script, " --%s ", to->key);
        buffer_append_shell_word(script, to->file);
    }
    buffer_append_text(script, "\n");
}

/* In a subshell, which is read to its end before it runs, and leaves the caller's shell as it was.
 */
void check_write_grant(struct server *server, const struct grant *grant, struct buffer *script)
{
    struct destination to;
    struct init_limits limits;
    init_limits_read(&limits);
    if (limits.is_windows || !server_carrier(server)->target.product) {
        buffer_format(script, "# In a POSIX shell, as an administrator of the cluster:\n%s",
                      grant->commands);
        if (grant->makes_secret)
            buffer_format(script, "\necho \"$secret\" # put it in a file, for --%s",
                          secret_option(server, grant));
        const struct product *product = server_carrier(server)->target.product;
        if (product && (grant->user || grant->makes_user))
            buffer_format(script, " with --%s $user", product->user_option);
        return;
    }
    find_destination(server, grant, &to);
    buffer_append_text(script, "# Paste this into a shell of root's on this host.\n(\nset -e\n");
    add_way_in(script, &server_carrier(server)->target);
    buffer_format(script, "%s\n", grant->commands);
    if (grant->makes_secret)
        add_keeping(script, server, grant, &to);
    add_install(script, server, grant, &to);
    buffer_append_text(script, ")");
}
