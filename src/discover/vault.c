/* Vault and OpenBao. The variables beat the files. OpenBao reads Vault's variables after its own.
 */
#include <string.h>

#include "discover/preflight.h"
#include "discover/profile.h"

#define LISTENER "listener.tcp."
#define RETRY_JOIN "storage.raft.retry_join."
#define USUAL_PORT 8200

static const char *const FILE_FLAGS[] = {"config", NULL};
static const struct agent_flag NO_FLAGS[] = {{NULL, NULL}};

/* The variable's value, else that of the first key that has one. `keys` ends with NULL. */
static const struct value *find_setting(const struct source *source, const struct product *product,
                                        const char *variable, const struct values *config,
                                        const char *const *keys)
{
    char own[64];
    char inherited[64];
    text_format(own, sizeof own, "%s_%s", product == &PRODUCT_OPENBAO ? "BAO" : "VAULT", variable);
    text_format(inherited, sizeof inherited, "VAULT_%s", variable);
    const struct value *set =
        values_first(&source->environment, (const char *const[]){own, inherited, NULL});
    return set ? set : values_first(config, keys);
}

#define FIND(variable, ...)                                                                        \
    find_setting(source, product, variable, config, (const char *const[]){__VA_ARGS__, NULL})

static bool has_raft(const struct source *source, const struct product *product,
                     const struct values *config)
{
    return values_have_prefix(config, "storage.raft.") || FIND("RAFT_PATH", NULL);
}

/* The first value of the next listener after `after`, which may be NULL. NULL at the end. */
static const struct value *next_listener(const struct values *config, const struct value *after)
{
    for (size_t i = after ? (size_t)(after - config->items) : 0; i < config->count; i++) {
        const struct value *it = &config->items[i];
        if (text_starts_with(it->key, LISTENER) && !strchr(it->key + strlen(LISTENER), '.') &&
            (!after || it->block != after->block))
            return it;
    }
    return NULL;
}

static bool is_set_in(const struct values *config, const struct value *listener, const char *key)
{
    const struct value *value = values_find_beside(config, listener, key);
    return value && values_is_true(value->text);
}

static bool has_tls(const struct values *config, const struct value *listener)
{
    return !is_set_in(config, listener, LISTENER "tls_disable");
}

static bool add_listener(const struct source *source, const struct values *config,
                         const struct value *listener, struct profile *profile, struct error *err)
{
    char host[2 * ENDPOINT_URL_MAX] = "127.0.0.1";
    char any[] = "0.0.0.0";
    struct value hosts = {.text = host, .origin = listener->origin};
    struct value port = {0};
    const struct value *address = values_find_beside(config, listener, LISTENER "address");
    if (address) {
        char *colon = strrchr(address->text, ':');
        if (!colon)
            return error_set(err, ERR_USAGE, "%s: the listener's address has no port",
                             address->origin);
        text_copy_n(host, sizeof host, address->text, (size_t)(colon - address->text));
        hosts = (struct value){.text = host[0] ? host : any, .origin = address->origin};
        port = (struct value){.key = address->key, .text = colon + 1, .origin = address->origin};
    }
    size_t before = profile->address_count;
    if (!profile_add_hosts(profile, source, &hosts, address ? &port : NULL, USUAL_PORT,
                           has_tls(config, listener), err))
        return false;
    const struct value *cluster = values_find_beside(config, listener, LISTENER "cluster_address");
    const char *colon = cluster ? strrchr(cluster->text, ':') : NULL;
    uint64_t number = 0;
    if (colon && text_to_u64(colon + 1, 10, &number) && number <= UINT16_MAX)
        profile_add_other_port(profile, (unsigned)number);
    else if (profile->address_count > before)
        profile_add_other_port(profile, profile->addresses[before].endpoint.port + 1);
    return true;
}

/* Vault has no setting for the CA of its own certificate. Another setting often names it, or the
 * certificate is its own CA. Otherwise the system's are left to count. */
static void find_authority(const struct source *source, const struct values *config,
                           const struct value *listener, struct profile *profile)
{
    const struct value *own = values_find_beside(config, listener, LISTENER "tls_cert_file");
    const struct product *product = profile->product;
    const struct value *const candidates[] = {
        FIND("CACERT", NULL),
        values_find(config, RETRY_JOIN "leader_ca_cert_file"),
        values_find_beside(config, listener, LISTENER "tls_client_ca_file"),
        own,
    };
    struct buffer chain = {0};
    struct error ignored;
    bool searching =
        profile->own_cert.text[0] && source_read(source, profile->own_cert.text, &chain, &ignored);
    for (size_t i = 0; searching && i < COUNT_OF(candidates); i++) {
        char path[OS_PATH_MAX];
        struct buffer text = {0};
        searching = !(candidates[i] && source_path(source, candidates[i], path, &ignored) &&
                      source_read(source, path, &text, &ignored) &&
                      certificate_has_issuer_in(buffer_text(&chain), buffer_text(&text),
                                                candidates[i] == own));
        if (!searching)
            profile_set_file(profile, source, &profile->cacert, candidates[i]);
        buffer_free(&text);
    }
    buffer_free(&chain);
}

static void read_tls(const struct source *source, const struct values *config,
                     const struct value *listener, struct profile *profile)
{
    const struct value *cert = values_find_beside(config, listener, LISTENER "tls_cert_file");
    profile_set_file(profile, source, &profile->own_cert, cert);
    find_authority(source, config, listener, profile);
    if (is_set_in(config, listener, LISTENER "tls_require_and_verify_client_cert")) {
        profile->traits |= TRAIT_NEEDS_CERTIFICATE;
        if (!profile_try_pair(profile, source,
                              values_find(config, RETRY_JOIN "leader_client_cert_file"),
                              values_find(config, RETRY_JOIN "leader_client_key_file")))
            profile_try_pair(profile, source, cert,
                             values_find_beside(config, listener, LISTENER "tls_key_file"));
    }
    if (!(profile->traits & TRAIT_SEAL_TAKES_TLS))
        profile_take_client_files(profile, source);
    text_copy(profile->shared_name, sizeof profile->shared_name,
              values_text(config, RETRY_JOIN "leader_tls_servername", ""));
}

/* The TLS files are those of the listener that we will dial: the first with TLS that is open on
 * loopback, or else the first with TLS. */
static bool read_listeners(const struct source *source, const struct values *config,
                           struct profile *profile, struct error *err)
{
    const struct value *secured = NULL;
    bool is_local = false;
    for (const struct value *it = NULL; (it = next_listener(config, it));) {
        if (!add_listener(source, config, it, profile, err))
            return false;
        if (!has_tls(config, it) || is_local || profile->address_count == 0)
            continue;
        is_local = profile_is_on_loopback(&profile->addresses[profile->address_count - 1]);
        secured = !secured || is_local ? it : secured;
    }
    if (secured)
        read_tls(source, config, secured, profile);
    return true;
}

/* With no node_id, it has made one up and keeps it among its data. */
static void read_name(const struct source *source, const struct value *named,
                      struct profile *profile)
{
    char path[OS_PATH_MAX];
    struct buffer text = {0};
    struct error ignored;
    if (named)
        text_copy(profile->name, sizeof profile->name, named->text);
    else if (profile->data_dir[0] &&
             text_format(path, sizeof path, "%s/node-id", profile->data_dir) &&
             source_read(source, path, &text, &ignored) && text.data)
        text_copy_printable(profile->name, sizeof profile->name, text_trim(text.data));
    buffer_free(&text);
}

/* A transit seal is a client of another Vault, and reads a client's variables. A stop inherits them
 * from the unit, and must not take them for its own. */
static void read_seal(const struct source *source, const struct values *config,
                      struct profile *profile)
{
    const struct product *product = profile->product;
    const struct value *type = FIND("SEAL_TYPE", NULL);
    const struct value *address = FIND("ADDR", "seal.transit.address");
    struct endpoint endpoint;
    struct error ignored;
    if (!values_have_prefix(config, "seal.transit.") &&
        !(type && text_equal(type->text, "transit")))
        return;
    if (address && endpoint_parse(address->text, &endpoint, &ignored))
        text_copy(profile->seal_url, sizeof profile->seal_url, endpoint.url);
    if (FIND("TOKEN", NULL))
        profile->traits |= TRAIT_SEAL_TAKES_TOKEN;
    if (FIND("CACERT", NULL) || FIND("CAPATH", NULL) || FIND("CLIENT_CERT", NULL) ||
        FIND("TLS_SERVER_NAME", NULL))
        profile->traits |= TRAIT_SEAL_TAKES_TLS;
}

static bool interpret(const struct source *source, const struct values *config,
                      struct profile *profile, struct error *err)
{
    const struct product *product = profile->product;
    struct error ignored;
    read_seal(source, config, profile);
    if (!read_listeners(source, config, profile, err))
        return false;
    if (!has_raft(source, product, config)) {
        profile->traits |= TRAIT_CLIENT;
        return true;
    }
    profile->traits |= TRAIT_NEEDS_TOKEN;
    profile->raft_timeout_ms = 1000 * values_number(config, "storage.raft.performance_multiplier");
    profile_set_data_dir(profile, source, FIND("RAFT_PATH", "storage.raft.path"));
    read_name(source, FIND("RAFT_NODE_ID", "storage.raft.node_id"), profile);
    const struct value *advertised = FIND("API_ADDR", "api_addr", "storage.raft.redirect_addr");
    profile->advertised_count =
        advertised && endpoint_parse(advertised->text, &profile->advertised[0], &ignored);
    return true;
}

static bool add_development_listener(const struct source *source, const struct values *flags,
                                     struct profile *profile, struct error *err)
{
    char url[2 * ENDPOINT_URL_MAX];
    text_format(url, sizeof url, "%s://%s", values_flag(flags, "dev-tls", false) ? "https" : "http",
                values_text(flags, "dev-listen-address", "127.0.0.1:8200"));
    return profile_add_url(profile, source, url, "its -dev flag", err);
}

static bool read_vault(const struct source *source, struct profile *profile, struct error *err)
{
    struct values flags = {0};
    struct values config = {0};
    bool ok = profile_load_agent(source, FILE_FLAGS, NO_FLAGS, parse_hcl, &flags, &config, err) &&
              interpret(source, &config, profile, err) &&
              (!values_flag(&flags, "dev", values_flag(&flags, "dev-tls", false)) ||
               add_development_listener(source, &flags, profile, err));
    values_free(&flags);
    values_free(&config);
    return ok;
}

static bool look_ahead(const struct source *source, const struct product *product,
                       struct preflight *preflight, struct error *err)
{
    struct values flags = {0};
    struct values all = {0};
    const struct values *config = &all;
    bool ok = profile_load_agent(source, FILE_FLAGS, NO_FLAGS, parse_hcl, &flags, &all, err);
    if (ok && has_raft(source, product, config))
        preflight_data(preflight, source,
                       &(struct raft_data){FIND("RAFT_PATH", "storage.raft.path"), "raft", false});
    /* Its peers have certificates of the cluster's own making, and do not look at these. */
    for (const struct value *it = NULL; ok && (it = next_listener(config, it));)
        if (has_tls(config, it))
            preflight_tls(preflight, source,
                          &(struct tls_files){
                              .use = TLS_API,
                              .cert = values_find_beside(config, it, LISTENER "tls_cert_file"),
                              .key = values_find_beside(config, it, LISTENER "tls_key_file")});
    values_free(&flags);
    values_free(&all);
    return ok;
}

static bool vault_preflight(const struct source *source, struct preflight *preflight,
                            struct error *err)
{
    return look_ahead(source, &PRODUCT_VAULT, preflight, err);
}

static bool openbao_preflight(const struct source *source, struct preflight *preflight,
                              struct error *err)
{
    return look_ahead(source, &PRODUCT_OPENBAO, preflight, err);
}

#define ALIKE(prefix)                                                                              \
    .backend = "vault", .subcommand = "server", .ports = {USUAL_PORT, USUAL_PORT},                 \
    .other_ports = {USUAL_PORT + 1}, .prefers_tls = true, .ignores_clients = true,                 \
    .has_balancer = true, .user_option = "role-id", .password_option = "secret-id-file",           \
    .variables = {.endpoint = prefix "_ADDR",                                                      \
                  .cacert = prefix "_CACERT",                                                      \
                  .capath = prefix "_CAPATH",                                                      \
                  .cert = prefix "_CLIENT_CERT",                                                   \
                  .key = prefix "_CLIENT_KEY",                                                     \
                  .server_name = prefix "_TLS_SERVER_NAME",                                        \
                  .token = prefix "_TOKEN"},                                                       \
    .read = read_vault

const struct product PRODUCT_VAULT = {
    .name = "vault", .preflight = vault_preflight, ALIKE("VAULT")};

const struct product PRODUCT_OPENBAO = {
    .name = "openbao", .program = "bao", .preflight = openbao_preflight, ALIKE("BAO")};
