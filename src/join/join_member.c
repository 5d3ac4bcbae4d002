#include "join/join_member.h"

#include <string.h>

#include "discover/k3s.h"
#include "discover/profile.h"
#include "os/system.h"
#include "util/calendar.h"
#include "util/log.h"

/* Those that say who the member is, and how a client reaches it. */
static const char *const VARIABLES[] = {
    "ETCD_ADVERTISE_CLIENT_URLS",
    "ETCD_AUTO_TLS",
    "ETCD_CERT_FILE",
    "ETCD_CLIENT_CERT_AUTH",
    "ETCD_CLIENT_CERT_FILE",
    "ETCD_CLIENT_KEY_FILE",
    "ETCD_CONFIG_FILE",
    "ETCD_DATA_DIR",
    "ETCD_FORCE_NEW_CLUSTER",
    "ETCD_INITIAL_ADVERTISE_PEER_URLS",
    "ETCD_KEY_FILE",
    "ETCD_LISTEN_CLIENT_URLS",
    "ETCD_NAME",
    "ETCD_PEER_CERT_FILE",
    "ETCD_PEER_KEY_FILE",
    "ETCD_PEER_TRUSTED_CA_FILE",
    "ETCD_TRUSTED_CA_FILE",
    "ETCD_WAL_DIR",
};

static bool add_environment(struct source *source, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        const char *text = os_getenv(VARIABLES[i]);
        if (text && !values_add(&source->environment, VARIABLES[i], text, VARIABLES[i], 0, err))
            return false;
    }
    return true;
}

static bool add_server_config(struct source *source, const char *path, struct error *err)
{
    struct buffer text;
    bool ok = source_read(source, path, &text, err);
    if (ok && files_is_yaml(path, buffer_text(&text)))
        ok = values_add(&source->environment, "ETCD_CONFIG_FILE", path, "--server-config", 0, err);
    else if (ok)
        ok = parse_environment(buffer_text(&text), path, &source->environment, err);
    buffer_free(&text);
    return ok;
}

/* The flags follow the word that names etcd, which may come after `nice` or the like. */
static bool add_words(struct source *source, char *const *argv, struct error *err)
{
    size_t first = 0;
    while (argv[first] && (argv[first][0] == '-' || strchr(argv[first], '=') ||
                           !text_starts_with(source_file_name(argv[first]), "etcd")))
        first++;
    for (size_t i = argv[first] ? first + 1 : 1; argv[i]; i++) {
        if (source->words.count == 0 && argv[i][0] != '-')
            return error_set(err, ERR_USAGE, "only an etcd member can join, and '%s %s' is none",
                             argv[i - 1], argv[i]);
        if (!values_add(&source->words, "", argv[i], "etcd's command line", 0, err))
            return false;
    }
    return true;
}

static bool gather(const struct settings *settings, char *const *argv, struct source *source,
                   struct error *err)
{
    text_copy(source->workdir, sizeof source->workdir, settings->workdir ? settings->workdir : ".");
    return add_environment(source, err) &&
           (!settings->server_config || add_server_config(source, settings->server_config, err)) &&
           (!settings->env_file || !os_file_exists(settings->env_file) ||
            source_parse(source, settings->env_file, parse_environment, &source->environment,
                         err)) &&
           (!argv || add_words(source, argv, err));
}

static bool find_config_file(struct join_member *member, struct error *err)
{
    struct values flags = {0};
    bool ok = parse_flags(&member->source.words, 0, &flags, err);
    const struct value *named = values_find(&flags, "config-file");
    if (!named)
        named = values_find(&member->source.environment, "ETCD_CONFIG_FILE");
    ok = ok && (!named || source_path(&member->source, named, member->config_file, err));
    values_free(&flags);
    return ok;
}

static bool read_peer_urls(const struct values *config, struct join_member *member,
                           struct error *err)
{
    const struct value *urls = values_find(config, "initial-advertise-peer-urls");
    if (!urls)
        return error_set(err, ERR_USAGE,
                         "etcd needs --initial-advertise-peer-urls, or "
                         "ETCD_INITIAL_ADVERTISE_PEER_URLS, for the others to reach it");
    size_t length = 0;
    for (const char *at = urls->text; *at != '\0' && length + 1 < sizeof member->peer_urls; at++)
        if (*at != ' ')
            member->peer_urls[length++] = *at;
    struct endpoint parsed[ETCD_URLS_MAX];
    size_t count = 0;
    return endpoint_parse_list(urls->text, parsed, COUNT_OF(parsed), &count, err) ||
           error_wrap(err, "%s", urls->origin);
}

static bool read_config(const struct values *config, struct join_member *member, struct error *err)
{
    member->forces_new_cluster = values_flag(config, "force-new-cluster", false);
    if (!text_copy(member->name, sizeof member->name, values_text(config, "name", "default")))
        return error_set(err, ERR_USAGE, "the member's name is too long");
    char usual[MEMBER_NAME_MAX + 8];
    char origin[] = "etcd's default data-dir";
    text_format(usual, sizeof usual, "%s.etcd", member->name);
    const struct value fallback = {.text = usual, .origin = origin};
    const struct value *data = values_find(config, "data-dir");
    const struct value *wal = values_find(config, "wal-dir");
    return source_path(&member->source, data ? data : &fallback, member->data_dir, err) &&
           k3s_allows_member_changes(member->data_dir, err) &&
           read_peer_urls(config, member, err) &&
           (!wal || source_path(&member->source, wal, member->wal_dir, err));
}

struct log_search {
    const char *folder;
    struct join_member *member;
};

static bool visit_log(void *context, const char *name)
{
    const struct log_search *search = context;
    struct join_member *member = search->member;
    char path[OS_PATH_MAX];
    unsigned char head[ETCD_WAL_HEAD];
    size_t size = sizeof head;
    struct error ignored;
    if (!text_ends_with(name, ".wal"))
        return true;
    member->data = JOIN_DATA_UNKNOWN;
    if (text_format(path, sizeof path, "%s/%s", search->folder, name) &&
        os_file_read_start(path, head, &size, &ignored) &&
        etcd_read_wal_owner(head, size, &member->owner))
        member->data = JOIN_DATA_OWNED;
    return member->data != JOIN_DATA_OWNED;
}

static bool inside_data(const struct join_member *member, const char *name, char out[OS_PATH_MAX],
                        struct error *err)
{
    return text_format(out, OS_PATH_MAX, "%s/%s", member->data_dir, name) ||
           error_set(err, ERR_USAGE, "the path of the data folder is too long");
}

/* A folder that cannot be read is an error: it must never pass for an empty one. */
static bool examine_data(struct join_member *member, struct error *err)
{
    char logs[OS_PATH_MAX];
    char database[OS_PATH_MAX];
    if (!inside_data(member, "member/wal", logs, err) ||
        !inside_data(member, "member/snap/db", database, err))
        return false;
    struct log_search search = {*member->wal_dir ? member->wal_dir : logs, member};
    member->data = os_file_exists(database) ? JOIN_DATA_NO_LOG : JOIN_DATA_NONE;
    return os_folder_list(search.folder, visit_log, &search, err) || err->kind == ERR_NOT_FOUND;
}

bool join_member_read(const struct settings *settings, char *const *argv,
                      struct join_member *member, struct error *err)
{
    struct values config = {0};
    bool ok = gather(settings, argv, &member->source, err) && find_config_file(member, err) &&
              profile_load_etcd(&member->source, &config, err) &&
              read_config(&config, member, err) && examine_data(member, err);
    values_free(&config);
    return ok;
}

void join_member_free(struct join_member *member)
{
    source_free(&member->source);
}

/* How many URLs of the list `some` are in the list `all`; `total` is how many it has. */
static size_t count_shared(const char *some, const char *all, size_t *total)
{
    char haystack[ETCD_PEER_URLS_MAX + 2];
    char needle[ETCD_PEER_URLS_MAX + 2];
    size_t shared = 0;
    text_format(haystack, sizeof haystack, ",%s,", all);
    for (*total = 0; *some != '\0'; ++*total) {
        size_t length = strcspn(some, ",");
        text_format(needle, sizeof needle, ",%.*s,", (int)length, some);
        shared += strstr(haystack, needle) != NULL;
        some += length + (some[length] == ',');
    }
    return shared;
}

bool join_member_is_at(const struct join_member *member, const struct etcd_member *listed, bool all)
{
    size_t ours = 0;
    size_t theirs = 0;
    size_t shared = count_shared(member->peer_urls, listed->peer_urls, &ours);
    count_shared(listed->peer_urls, member->peer_urls, &theirs);
    return all ? shared == ours && shared == theirs : shared > 0;
}

static bool move_aside(const char *folder, const char *stamp, struct error *err)
{
    char archive[OS_PATH_MAX];
    int length = (int)strlen(folder);
    while (length > 1 && strchr("/\\", folder[length - 1]))
        length--;
    if (!os_file_exists(folder))
        return true;
    if (!text_format(archive, sizeof archive, "%.*s.archived-%s", length, folder, stamp))
        return error_set(err, ERR_USAGE, "the path %s is too long", folder);
    if (!os_file_rename(folder, archive, err))
        return false;
    log_info("moved %s to %s", folder, archive);
    return true;
}

/* Only `member` moves, so that the data folder may be a mount point, and keeps its owner and mode.
 * The log goes last: while it is there, it says whose the rest was. */
bool join_member_archive(struct join_member *member, struct error *err)
{
    char now[CALENDAR_TEXT_MAX];
    char stamp[CALENDAR_TEXT_MAX] = "";
    char folder[OS_PATH_MAX];
    calendar_now(now);
    for (const char *at = now; *at != '\0'; at++)
        if (*at != ':' && *at != '-')
            text_append(stamp, sizeof stamp, "%c", *at);
    if (!inside_data(member, "member", folder, err) || !move_aside(folder, stamp, err) ||
        (*member->wal_dir && !move_aside(member->wal_dir, stamp, err)))
        return error_wrap(err, "archiving the old data");
    member->data = JOIN_DATA_NONE;
    return true;
}
