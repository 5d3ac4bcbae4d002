/* Consul lays its files over each other in the order given, then its flags, then each -hcl. */
#include <string.h>

#include "discover/preflight.h"
#include "discover/profile.h"
#include "os/textfile.h"

static const char *const FILE_FLAGS[] = {"config-file", "config-dir", NULL};

static const char *const OTHER_PORTS[] = {"ports.server",
                                          "ports.serf_lan",
                                          "ports.serf_wan",
                                          "ports.dns",
                                          "ports.grpc",
                                          "ports.grpc_tls",
                                          NULL};

static const struct agent_flag FLAGS[] = {
    {"client", "client_addr"},
    {"http-port", "ports.http"},
    {"https-port", "ports.https"},
    {"node", "node_name"},
    {"server", "server"},
    {"bootstrap", "bootstrap"},
    {"bootstrap-expect", "bootstrap_expect"},
    {"datacenter", "datacenter"},
    {"domain", "domain"},
    {"data-dir", "data_dir"},
    {"server-port", "ports.server"},
    {"serf-lan-port", "ports.serf_lan"},
    {"serf-wan-port", "ports.serf_wan"},
    {"dns-port", "ports.dns"},
    {"grpc-port", "ports.grpc"},
    {NULL, NULL},
};

/* The tls block came with 1.12, and beats the keys of the same names outside it. */
static const struct value *port_value(const struct values *config, const char *port,
                                      const char *name)
{
    char own[64];
    char defaults[64];
    text_format(own, sizeof own, "tls.%s.%s", port, name);
    text_format(defaults, sizeof defaults, "tls.defaults.%s", name);
    return values_first(config, (const char *const[]){own, defaults, name, NULL});
}

static const struct value *tls_value(const struct values *config, const char *name)
{
    return port_value(config, "https", name);
}

static bool rpc_flag(const struct values *config, const char *name)
{
    const struct value *value = port_value(config, "internal_rpc", name);
    return value && values_is_true(value->text);
}

static bool is_issued_a_certificate(const struct values *config)
{
    return values_flag(config, "auto_encrypt.tls", false) ||
           values_flag(config, "auto_config.enabled", false);
}

static bool verifies_clients(const struct values *config)
{
    const struct value *own = values_find(config, "tls.https.verify_incoming");
    const struct value *general = tls_value(config, "verify_incoming");
    return (general && values_is_true(general->text)) ||
           (!own && values_flag(config, "verify_incoming_https", false));
}

static bool add_listener(const struct source *source, const struct values *config,
                         struct profile *profile, bool tls, struct error *err)
{
    char loopback[] = "127.0.0.1";
    char origin[] = "Consul's default";
    struct value usual = {.text = loopback, .origin = origin};
    const struct value *hosts =
        values_first(config, (const char *const[]){tls ? "addresses.https" : "addresses.http",
                                                   "client_addr", NULL});
    return profile_add_hosts(profile, source, hosts ? hosts : &usual,
                             values_find(config, tls ? "ports.https" : "ports.http"),
                             tls ? -1 : 8500, tls, err);
}

static void read_tls(const struct source *source, const struct values *config,
                     struct profile *profile)
{
    bool serves_tls = false;
    for (size_t i = 0; i < profile->address_count; i++)
        serves_tls = serves_tls || profile->addresses[i].endpoint.tls;
    if (!serves_tls)
        return;
    const struct value *file = tls_value(config, "ca_file");
    profile_set_file(profile, source, &profile->cacert, file ? file : tls_value(config, "ca_path"));
    profile_set_file(profile, source, &profile->own_cert, tls_value(config, "cert_file"));
    if (!tls_value(config, "cert_file") && is_issued_a_certificate(config))
        profile->traits |= TRAIT_ISSUED_CERTIFICATE;
    if (verifies_clients(config)) {
        profile->traits |= TRAIT_NEEDS_CERTIFICATE;
        profile->cert = profile->own_cert;
        profile_set_file(profile, source, &profile->key, tls_value(config, "key_file"));
    }
    profile_take_client_files(profile, source);
    const char *domain = values_text(config, "domain", "consul");
    text_format(profile->shared_name, sizeof profile->shared_name, "server.%s.%.*s",
                values_text(config, "datacenter", "dc1"),
                (int)strlen(domain) - text_ends_with(domain, "."), domain);
}

static bool is_servers_token(const struct values *config, const char *token)
{
    for (size_t i = 0; i < config->count; i++) {
        const char *key = config->items[i].key;
        if ((strstr(key, "master") || strstr(key, "management") || strstr(key, "recovery")) &&
            text_equal(config->items[i].text, token))
            return true;
    }
    return false;
}

/* A token file in the agent's environment is there for clients, since the agent does not read it.
 * The tokens of its configuration are its own, and are never used. */
static void read_token(const struct source *source, const struct values *config,
                       struct profile *profile)
{
    struct buffer text;
    struct error err;
    const char *path = profile->token_file.text;
    profile_set_file(profile, source, &profile->token_file,
                     values_find(&source->environment, profile->product->variables.token_file));
    if (!*path)
        return;
    if (!source_read(source, path, &text, &err) ||
        !textfile_take_secret(&text, path, profile->token, sizeof profile->token, &err)) {
        profile_note(&profile->notes, "token", "put a token there, or pass --token-file", "%s (%s)",
                     err.text, profile->token_file.origin);
    } else if (is_servers_token(config, profile->token)) {
        profile_note(&profile->notes, "token", "make a token for bowout, and pass --token-file",
                     "%s is not used, since it holds the server's management token", path);
        text_wipe(profile->token, sizeof profile->token);
        profile->token_file.text[0] = '\0';
    }
    buffer_free(&text);
}

static unsigned read_traits(const struct values *config, bool development)
{
    bool serves = values_flag(config, "server", development);
    bool acl = values_flag(config, "acl.enabled", values_find(config, "acl_datacenter") != NULL);
    const struct value *policy = values_first(
        config, (const char *const[]){"acl.default_policy", "acl_default_policy", NULL});
    return (serves ? 0 : TRAIT_CLIENT) |
           (values_flag(config, "leave_on_terminate", !serves) ? TRAIT_LEAVES_ON_TERM : 0) |
           (values_flag(config, "skip_leave_on_interrupt", serves) ? 0 : TRAIT_LEAVES_ON_INT) |
           (acl && policy && text_equal(policy->text, "deny") ? TRAIT_NEEDS_TOKEN : 0);
}

static bool load(const struct source *source, struct values *flags, struct values *config,
                 struct error *err)
{
    bool ok = profile_load_agent(source, FILE_FLAGS, FLAGS, NULL, flags, config, err);
    for (size_t i = 0; ok && i < flags->count; i++)
        if (text_equal(flags->items[i].key, "hcl"))
            ok = parse_hcl(flags->items[i].text, "the flag -hcl", config, err);
    return ok;
}

static bool read_consul(const struct source *source, struct profile *profile, struct error *err)
{
    struct values flags = {0};
    struct values config = {0};
    bool ok = load(source, &flags, &config, err) &&
              add_listener(source, &config, profile, false, err) &&
              add_listener(source, &config, profile, true, err);
    if (ok) {
        text_copy(profile->name, sizeof profile->name, values_text(&config, "node_name", ""));
        profile->traits |= read_traits(&config, values_flag(&flags, "dev", false));
        profile->raft_timeout_ms = 1000 * values_number(&config, "performance.raft_multiplier");
        profile_set_data_dir(profile, source, values_find(&config, "data_dir"));
        profile_add_other_ports(profile, &config, OTHER_PORTS);
        read_tls(source, &config, profile);
        read_token(source, &config, profile);
        profile_compare_variable(profile, source);
    }
    values_free(&flags);
    values_free(&config);
    return ok;
}

/* Consul loads a port's files at its start, whether or not that port uses them. */
static void need_port(const struct source *source, const struct values *config, const char *port,
                      struct tls_files files, struct preflight *preflight)
{
    files.cert = port_value(config, port, "cert_file");
    files.key = port_value(config, port, "key_file");
    if (files.use == TLS_RPC || verifies_clients(config))
        files.authority = port_value(config, port, "ca_file");
    preflight_tls(preflight, source, &files);
}

/* Whether a client's certificate is asked for is up to the servers. Its own setting is the only
 * sign of theirs. */
static bool rpc_verifies(const struct values *config)
{
    if (rpc_flag(config, "verify_incoming") || values_flag(config, "verify_incoming_rpc", false))
        return !is_issued_a_certificate(config);
    return values_flag(config, "server", false) &&
           (rpc_flag(config, "verify_outgoing") || rpc_flag(config, "verify_server_hostname"));
}

static void need_role(const struct source *source, const struct values *config,
                      struct preflight *preflight)
{
    const struct value *folder = values_find(config, "data_dir");
    int64_t expect = values_number(config, "bootstrap_expect");
    bool alone = values_flag(config, "bootstrap", false);
    bool serves = values_flag(config, "server", false);
    if (!folder)
        preflight_fail_setting(preflight, "Consul does not start without a data_dir");
    if (alone && expect > 1) // 1 is another way to say bootstrap
        preflight_fail_setting(preflight,
                               "Consul does not start with both bootstrap and bootstrap_expect");
    if (!serves && (alone || expect > 0))
        preflight_fail_setting(
            preflight, "Consul takes bootstrap and bootstrap_expect only with server = true");
    if (serves)
        preflight_data(preflight, source,
                       &(struct raft_data){folder, "raft", alone || expect == 1});
}

static bool consul_preflight(const struct source *source, struct preflight *preflight,
                             struct error *err)
{
    struct values flags = {0};
    struct values config = {0};
    uint64_t https = 0;
    bool ok = load(source, &flags, &config, err);
    /* With --server-config, the flags that it is started with are not known. */
    if (ok && source->pid && !values_flag(&flags, "dev", false))
        need_role(source, &config, preflight);
    if (ok) {
        bool serves = text_to_u64(values_text(&config, "ports.https", ""), 10, &https) && https > 0;
        need_port(source, &config, "internal_rpc",
                  (struct tls_files){.use = TLS_RPC, .unverified = !rpc_verifies(&config)},
                  preflight);
        need_port(source, &config, "https",
                  (struct tls_files){.use = TLS_API, .unverified = !serves}, preflight);
    }
    values_free(&flags);
    values_free(&config);
    return ok;
}

const struct product PRODUCT_CONSUL = {
    .name = "consul",
    .backend = "consul",
    .subcommand = "agent",
    .ports = {8500, 8501},
    .other_ports = {8300, 8301, 8302, 8502, 8503, 8600},
    .variables =
        {
            .endpoint = "CONSUL_HTTP_ADDR",
            .tls = "CONSUL_HTTP_SSL",
            .cacert = "CONSUL_CACERT",
            .capath = "CONSUL_CAPATH",
            .cert = "CONSUL_CLIENT_CERT",
            .key = "CONSUL_CLIENT_KEY",
            .server_name = "CONSUL_TLS_SERVER_NAME",
            .token = "CONSUL_HTTP_TOKEN",
            .token_file = "CONSUL_HTTP_TOKEN_FILE",
        },
    .read = read_consul,
    .preflight = consul_preflight,
};
