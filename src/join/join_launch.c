#include "join/join_member.h"

#include <stdlib.h>
#include <string.h>

#include "os/system.h"
#include "os/textfile.h"

#define CLUSTER_VARIABLE "ETCD_INITIAL_CLUSTER"
#define STATE_VARIABLE "ETCD_INITIAL_CLUSTER_STATE"
#define ADDED_WORDS_MAX 2
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static bool consists_of(const char *text, const char *characters)
{
    return *text != '\0' && text[strspn(text, characters)] == '\0';
}

/* etcd matches the others by their URLs, and needs of their names only that they differ. */
static bool can_go_by_name(const struct join_member *member,
                           const struct etcd_raft_config *raft_config,
                           const struct etcd_member *listed)
{
    for (size_t i = 0; i < raft_config->count; i++)
        if (&raft_config->members[i] != listed &&
            text_equal(raft_config->members[i].name, listed->name))
            return false;
    return consists_of(listed->name, NAME_CHARACTERS) && !text_equal(listed->name, member->name);
}

bool join_write_initial_cluster(const struct join_member *member,
                                const struct etcd_raft_config *raft_config, uint64_t id,
                                struct buffer *out, struct error *err)
{
    for (size_t i = 0; i < raft_config->count; i++) {
        const struct etcd_member *listed = &raft_config->members[i];
        if (!consists_of(listed->peer_urls, NAME_CHARACTERS ":/[],%"))
            return error_set(err, ERR_REPLY, "the peer URLs of member %s hold an odd character",
                             etcd_id_show(listed->id).text);
        for (const char *url = listed->peer_urls; *url != '\0';) {
            size_t length = strcspn(url, ",");
            buffer_append_text(out, out->length > 0 ? "," : "");
            if (listed->id == id)
                http_escape(out, member->name); /* etcd reads this as a URL's query */
            else if (can_go_by_name(member, raft_config, listed))
                buffer_append_text(out, listed->name);
            else
                buffer_append_text(out, etcd_id_show(listed->id).text);
            buffer_append_text(out, "=");
            for (size_t at = 0; at < length; at++)
                buffer_append(out, url[at] == '%' ? "%25" : url + at, url[at] == '%' ? 3 : 1);
            url += length + (url[length] == ',');
        }
    }
    return !out->failed || error_set(err, ERR_REPLY, "the member list is too long");
}

/* Appends the lines of `text`, but for those that start with a prefix and one of `enders`. */
static void copy_lines_except(struct buffer *out, const char *text, const char *const prefixes[2],
                              const char *enders)
{
    while (*text != '\0') {
        size_t length = strcspn(text, "\n");
        bool dropped = false;
        for (size_t i = 0; i < 2; i++) {
            size_t end = strlen(prefixes[i]);
            dropped |=
                text_starts_with(text, prefixes[i]) && end < length && strchr(enders, text[end]);
        }
        if (!dropped) {
            buffer_append(out, text, length);
            buffer_append_text(out, "\n");
        }
        text += length + (text[length] == '\n');
    }
}

struct format {
    parse_function *parse;
    const char *keys[2];
    const char *enders; /* what may follow a key */
    const char *before_value, *after_value;
};

static const struct format ENVIRONMENT = {
    parse_environment, {CLUSTER_VARIABLE, STATE_VARIABLE}, "=", "=\"", "\"\n"};
static const struct format YAML = {
    parse_yaml, {"initial-cluster", "initial-cluster-state"}, ": ", ": \"", "\"\n"};

static bool is_ours(const struct format *format, const char *key)
{
    return text_equal(key, format->keys[0]) || text_equal(key, format->keys[1]);
}

/* Does the new text say what the old did, apart from our two keys, and those rightly? */
static bool reads_right(const struct format *format, const char *old, const char *new,
                        const char *cluster, const char *path, struct error *err)
{
    struct values before = {0};
    struct values after = {0};
    bool right = format->parse(old, path, &before, err) && format->parse(new, path, &after, err) &&
                 text_equal(values_text(&after, format->keys[0], ""), cluster) &&
                 text_equal(values_text(&after, format->keys[1], ""), "existing");
    for (size_t i = 0; right && i < before.count; i++) {
        const char *key = before.items[i].key;
        right = is_ours(format, key) ||
                text_equal(values_text(&before, key, ""), values_text(&after, key, ""));
    }
    values_free(&before);
    values_free(&after);
    return right || error_set(err, ERR_USAGE, "%s: cannot set %s there: give it one line, or none",
                              path, format->keys[0]);
}

/* Writes to `to` what `from`, which need not exist, holds, with our two keys set. */
static bool rewrite(const struct format *format, const char *from, const char *to,
                    const char *cluster, struct error *err)
{
    struct buffer old = {0};
    struct buffer new = {.limit = 2 * TEXTFILE_MAX};
    bool ok = textfile_read(from, &old, err) || err->kind == ERR_NOT_FOUND;
    copy_lines_except(&new, buffer_text(&old), format->keys, format->enders);
    if (*cluster)
        buffer_format(&new, "%s%s%s%s", format->keys[0], format->before_value, cluster,
                      format->after_value);
    buffer_format(&new, "%s%sexisting%s", format->keys[1], format->before_value,
                  format->after_value);
    ok = ok && reads_right(format, buffer_text(&old), buffer_text(&new), cluster, from, err) &&
         os_file_write_like(to, new.data, new.length, from, err);
    buffer_free(&old);
    buffer_free(&new);
    return ok;
}

/* Keeps a copy of the three texts as one. */
static char *keep(struct join_launch *launch, const char *a, const char *b, const char *c,
                  struct error *err)
{
    struct buffer text = {.limit = TEXTFILE_MAX};
    bool ok =
        (buffer_format(&text, "%s%s%s", a, b, c) || error_set(err, ERR_SYSTEM, "out of memory")) &&
        values_add(&launch->owned, "", text.data, "", 0, err);
    buffer_free(&text);
    return ok ? launch->owned.items[launch->owned.count - 1].text : NULL;
}

/* etcd will not start with both a flag and its variable. Of two flags, the last counts. */
static bool set(struct join_launch *launch, const char *flag, const char *variable,
                const char *value, struct error *err)
{
    bool by_variable = os_getenv(variable) != NULL;
    char **slot = by_variable ? launch->env : launch->argv;
    while (*slot)
        slot++;
    *slot = keep(launch, by_variable ? variable : flag, "=", value, err);
    return *slot != NULL;
}

bool join_launch_prepare(const struct join_member *member, const struct state_store *store,
                         const char *cluster, char *const *argv, struct join_launch *launch,
                         struct error *err)
{
    size_t count = 0;
    while (argv[count])
        count++;
    launch->argv = calloc(count + ADDED_WORDS_MAX + 1, sizeof *launch->argv);
    if (!launch->argv)
        return error_set(err, ERR_SYSTEM, "out of memory");
    memcpy(launch->argv, argv, count * sizeof *argv);
    if (!*cluster)
        return true;
    if (!*member->config_file)
        return set(launch, "--initial-cluster", CLUSTER_VARIABLE, cluster, err) &&
               set(launch, "--initial-cluster-state", STATE_VARIABLE, "existing", err);
    char copy[OS_PATH_MAX];
    return store_path(store, ".join.yml", copy, err) &&
           rewrite(&YAML, member->config_file, copy, cluster, err) &&
           set(launch, "--config-file", "ETCD_CONFIG_FILE", copy, err);
}

void join_launch_free(struct join_launch *launch)
{
    free(launch->argv);
    values_free(&launch->owned);
}

bool join_write_env_file(const char *cluster, const char *path, struct error *err)
{
    return (!*cluster && os_file_exists(path)) || rewrite(&ENVIRONMENT, path, path, cluster, err);
}
