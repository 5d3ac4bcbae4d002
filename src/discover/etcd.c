/* etcd reads a flag, else its ETCD_* variable. With a configuration file it reads nothing else. */
#include <string.h>

#include "discover/preflight.h"
#include "discover/profile.h"

#define SECURITY "client-transport-security."
#define PEER_SECURITY "peer-transport-security."

static bool add_variables(const struct values *environment, struct values *out, struct error *err)
{
    for (size_t i = 0; i < environment->count; i++) {
        const struct value *variable = &environment->items[i];
        char key[VALUES_KEY_MAX];
        if (!text_starts_with(variable->key, "ETCD_"))
            continue;
        text_copy(key, sizeof key, variable->key + strlen("ETCD_"));
        for (char *at = key; (at = strchr(at, '_'));)
            *at = '-';
        if (!values_add(out, key, variable->text, variable->origin, 0, err))
            return false;
    }
    return true;
}

/* Gives the file's keys the names of the flags. */
static bool add_file(const struct values *file, struct values *out, struct error *err)
{
    for (size_t i = 0; i < file->count; i++) {
        const struct value *item = &file->items[i];
        char key[VALUES_KEY_MAX];
        if (text_starts_with(item->key, SECURITY))
            text_copy(key, sizeof key, item->key + strlen(SECURITY));
        else if (text_starts_with(item->key, PEER_SECURITY))
            text_format(key, sizeof key, "peer-%s", item->key + strlen(PEER_SECURITY));
        else if (strstr(item->key, "-file") || strstr(item->key, "-tls") ||
                 strstr(item->key, "cert-auth"))
            continue; /* outside those blocks they mean nothing to etcd */
        else
            text_copy(key, sizeof key, item->key);
        if (!values_add(out, key, item->text, item->origin, 0, err))
            return false;
    }
    const struct value *list = values_find(file, "listen-client-urls.0");
    return !list || error_set(err, ERR_SYNTAX,
                              "%s: etcd takes listen-client-urls as one string with commas, not as "
                              "a list",
                              list->origin);
}

bool profile_load_etcd(const struct source *source, struct values *config, struct error *err)
{
    if (!add_variables(&source->environment, config, err) ||
        !parse_flags(&source->words, 0, config, err))
        return false;
    const struct value *named =
        source->files.count ? &source->files.items[0] : values_find(config, "config-file");
    if (!named)
        return true;
    char path[OS_PATH_MAX];
    struct values file = {0};
    bool ok =
        source_path(source, named, path, err) && source_parse(source, path, parse_yaml, &file, err);
    values_free(config);
    ok = ok && add_file(&file, config, err);
    values_free(&file);
    return ok;
}

/* Copies the next URL of a list, and returns what follows it; NULL at the end. */
static const char *next_url(const char *list, char url[2 * ENDPOINT_URL_MAX])
{
    list += strspn(list, ", \t\n");
    size_t length = strcspn(list, ",");
    text_copy_n(url, 2 * ENDPOINT_URL_MAX, list, length);
    text_trim(url);
    return length ? list + length : NULL;
}

static bool read_addresses(const struct source *source, const struct values *config,
                           struct profile *profile, struct error *err)
{
    char url[2 * ENDPOINT_URL_MAX];
    const struct value *listen = values_find(config, "listen-client-urls");
    if (!listen &&
        !profile_add_url(profile, source, "http://localhost:2379", "etcd's default", err))
        return false;
    for (const char *at = listen ? listen->text : ""; listen && (at = next_url(at, url));)
        if (!profile_add_url(profile, source, url, listen->origin, err))
            return false;
    struct error ignored;
    const char *at = values_text(config, "advertise-client-urls", "");
    while (profile->advertised_count < PROFILE_ADDRESSES_MAX && (at = next_url(at, url)))
        if (endpoint_parse(url, &profile->advertised[profile->advertised_count], &ignored))
            profile->advertised_count++;
    return true;
}

static void read_other_ports(const struct values *config, struct profile *profile)
{
    static const char *const KEYS[] = {"listen-peer-urls", "listen-metrics-urls",
                                       "listen-client-http-urls"};
    char url[2 * ENDPOINT_URL_MAX];
    struct endpoint endpoint;
    struct error ignored;
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        for (const char *at = values_text(config, KEYS[i], ""); (at = next_url(at, url));)
            if (endpoint_parse(url, &endpoint, &ignored))
                profile_add_other_port(profile, endpoint.port);
    if (next_url(values_text(config, KEYS[0], "http://localhost:2380"), url) &&
        endpoint_parse(url, &endpoint, &ignored))
        profile->peer_port = endpoint.port;
}

/* kubeadm makes a client certificate, and keeps it beside the server's. */
static bool try_kubeadm_pair(const struct source *source, struct profile *profile,
                             const struct value *own)
{
    char cert_path[OS_PATH_MAX];
    char key_path[OS_PATH_MAX];
    char origin[] = "kubeadm's client certificate, beside the server's";
    int folder = (int)(source_file_name(own->text) - own->text);
    text_format(cert_path, sizeof cert_path, "%.*shealthcheck-client.crt", folder, own->text);
    text_format(key_path, sizeof key_path, "%.*shealthcheck-client.key", folder, own->text);
    struct value cert = {.text = cert_path, .origin = origin};
    struct value key = {.text = key_path, .origin = origin};
    return profile_try_pair(profile, source, &cert, &key);
}

static void choose_client_pair(const struct source *source, const struct values *config,
                               struct profile *profile)
{
    const struct value *cert = values_find(config, "cert-file");
    const struct value *key = values_find(config, "key-file");
    bool one_authority = text_equal(values_text(config, "trusted-ca-file", ""),
                                    values_text(config, "peer-trusted-ca-file", ""));
    if (!cert || try_kubeadm_pair(source, profile, cert) ||
        profile_try_pair(profile, source, values_find(config, "client-cert-file"),
                         values_find(config, "client-key-file")) ||
        profile_try_pair(profile, source, cert, key) ||
        (one_authority && profile_try_pair(profile, source, values_find(config, "peer-cert-file"),
                                           values_find(config, "peer-key-file"))))
        return;
    profile_set_file(profile, source, &profile->cert, cert);
    profile_set_file(profile, source, &profile->key, key);
}

/* With auto-tls the server signs its own certificate, which is then all there is to trust. */
static void read_automatic_tls(const struct source *source, const struct values *config,
                               struct profile *profile)
{
    char path[OS_PATH_MAX];
    const struct value *data = values_find(config, "data-dir");
    text_format(path, sizeof path, "%s%s/fixtures/client/cert.pem",
                data ? data->text : profile->name, data ? "" : ".etcd");
    struct value own = {.text = path, .origin = values_find(config, "auto-tls")->origin};
    profile_set_file(profile, source, &profile->own_cert, &own);
    profile->cacert = profile->own_cert;
}

static void read_tls(const struct source *source, const struct values *config,
                     struct profile *profile)
{
    const struct value *own = values_find(config, "cert-file");
    const struct value *authority = values_find(config, "trusted-ca-file");
    if (!own && values_flag(config, "auto-tls", false))
        read_automatic_tls(source, config, profile);
    if (!own)
        return;
    profile_set_file(profile, source, &profile->own_cert, own);
    profile_set_file(profile, source, &profile->cacert, authority);
    /* A trusted CA makes etcd ask for a certificate, whatever client-cert-auth says. */
    if (authority || values_flag(config, "client-cert-auth", false)) {
        profile->traits |= TRAIT_NEEDS_CERTIFICATE;
        choose_client_pair(source, config, profile);
    }
    profile_take_client_files(profile, source);
}

static bool read_etcd(const struct source *source, struct profile *profile, struct error *err)
{
    struct values config = {0};
    bool ok =
        profile_load_etcd(source, &config, err) && read_addresses(source, &config, profile, err);
    if (ok) {
        text_copy(profile->name, sizeof profile->name, values_text(&config, "name", "default"));
        profile_set_data_dir(profile, source, values_find(&config, "data-dir"));
        profile->raft_timeout_ms = values_number(&config, "election-timeout");
        read_other_ports(&config, profile);
        read_tls(source, &config, profile);
    }
    values_free(&config);
    return ok;
}

static bool listens_with_tls(const struct values *config, const char *key)
{
    char url[2 * ENDPOINT_URL_MAX];
    for (const char *at = values_text(config, key, ""); (at = next_url(at, url));)
        if (text_starts_with(url, "https:") || text_starts_with(url, "unixs:"))
            return true;
    return false;
}

/* Raft's messages go both ways as long as either side can call the other. So dates are decisive
 * only where one certificate serves for both, and callers are verified too. */
static void need_peer_port(const struct source *source, const struct values *config,
                           struct preflight *preflight)
{
    const struct value *authority = values_find(config, "peer-trusted-ca-file");
    const struct value *callers = values_find(config, "peer-client-cert-file");
    bool verifies = authority || values_flag(config, "peer-client-cert-auth", false);
    preflight_tls(preflight, source,
                  &(struct tls_files){.use = TLS_PEER,
                                      .cert = values_find(config, "peer-cert-file"),
                                      .key = values_find(config, "peer-key-file"),
                                      .unverified = callers || !verifies});
    preflight_tls(preflight, source,
                  &(struct tls_files){.use = TLS_PEER,
                                      .cert = callers,
                                      .key = values_find(config, "peer-client-key-file"),
                                      .unverified = true});
    preflight_tls(preflight, source, &(struct tls_files){.use = TLS_PEER, .authority = authority});
}

/* With a configuration file, etcd looks at neither. */
static void need_one_source_each(const struct source *source, struct preflight *preflight)
{
    struct values flags = {0};
    struct values variables = {0};
    struct error ignored;
    bool ok = parse_flags(&source->words, 0, &flags, &ignored) &&
              add_variables(&source->environment, &variables, &ignored) && !source->files.count &&
              !values_find(&flags, "config-file") && !values_find(&variables, "config-file");
    for (size_t i = 0; ok && i < flags.count; i++) {
        const struct value *variable = values_find(&variables, flags.items[i].key);
        if (variable)
            preflight_fail_setting(preflight,
                                   "etcd does not start with both --%s and its variable (%s)",
                                   flags.items[i].key, variable->origin);
    }
    values_free(&flags);
    values_free(&variables);
}

static void need_certificate_for(const struct values *config, const char *urls, const char *prefix,
                                 struct preflight *preflight)
{
    char cert[VALUES_KEY_MAX];
    char automatic[VALUES_KEY_MAX];
    text_format(cert, sizeof cert, "%scert-file", prefix);
    text_format(automatic, sizeof automatic, "%sauto-tls", prefix);
    if (listens_with_tls(config, urls) && !values_find(config, cert) &&
        !values_flag(config, automatic, false))
        preflight_fail_setting(preflight, "%s has TLS, and there is no %s (%s)", urls, cert,
                               values_find(config, urls)->origin);
}

static void need_valid_timers(const struct values *config, struct preflight *preflight)
{
    int64_t heartbeat = values_find(config, "heartbeat-interval")
                            ? values_number(config, "heartbeat-interval")
                            : 100;
    int64_t election =
        values_find(config, "election-timeout") ? values_number(config, "election-timeout") : 1000;
    if (election > 0 && (election < 5 * heartbeat || election > 50000))
        preflight_fail_setting(preflight,
                               "etcd wants an election-timeout from 5 times its heartbeat-interval "
                               "to 50000, and has %d and %d",
                               (int)election, (int)heartbeat);
}

static void need_own_log(const struct source *source, const struct values *config,
                         struct preflight *preflight)
{
    char folder[OS_PATH_MAX];
    char origin[] = "etcd's default data-dir";
    const struct value usual = {.text = folder, .origin = origin};
    const struct value *data = values_find(config, "data-dir");
    const struct value *wal = values_find(config, "wal-dir");
    const struct value *forced = values_find(config, "force-new-cluster");
    text_format(folder, sizeof folder, "%s.etcd", values_text(config, "name", "default"));
    preflight_data(preflight, source,
                   &(struct raft_data){data ? data : &usual, wal ? "member" : "member/wal", true});
    preflight_data(preflight, source, &(struct raft_data){wal, "", true});
    if (forced && values_is_true(forced->text))
        preflight_fail(preflight, "new-cluster", CONCERNS_CLUSTER,
                       "take that setting out, unless the cluster has lost its quorum for good",
                       "force-new-cluster is set (%s), so its next start would remove every other "
                       "member",
                       forced->origin);
}

static bool etcd_preflight(const struct source *source, struct preflight *preflight,
                           struct error *err)
{
    struct values config = {0};
    bool ok = profile_load_etcd(source, &config, err);
    if (ok) {
        need_own_log(source, &config, preflight);
        need_one_source_each(source, preflight);
        need_valid_timers(&config, preflight);
        need_certificate_for(&config, "listen-client-urls", "", preflight);
        need_certificate_for(&config, "listen-peer-urls", "peer-", preflight);
    }
    if (ok && listens_with_tls(&config, "listen-peer-urls"))
        need_peer_port(source, &config, preflight);
    if (ok && listens_with_tls(&config, "listen-client-urls"))
        preflight_tls(preflight, source,
                      &(struct tls_files){.use = TLS_API,
                                          .cert = values_find(&config, "cert-file"),
                                          .key = values_find(&config, "key-file"),
                                          .authority = values_find(&config, "trusted-ca-file")});
    values_free(&config);
    return ok;
}

const struct product PRODUCT_ETCD = {
    .name = "etcd",
    .backend = "etcd",
    .ports = {2379, 4001},
    .other_ports = {2380, 2381},
    .prefers_tls = true, /* a certificate may be our login */
    .user_option = "user",
    .password_option = "password-file",
    .variables =
        {
            .endpoint = "ETCDCTL_ENDPOINTS",
            .cacert = "ETCDCTL_CACERT",
            .cert = "ETCDCTL_CERT",
            .key = "ETCDCTL_KEY",
            .user = "ETCDCTL_USER",
            .password = "ETCDCTL_PASSWORD",
        },
    .read = read_etcd,
    .preflight = etcd_preflight,
};
