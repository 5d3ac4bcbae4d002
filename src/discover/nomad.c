/* Nomad merges its files in the order given, then its flags. Its merge takes "false" and "" for
 * unset, so neither undoes what an earlier file said. */
#include "discover/preflight.h"
#include "discover/profile.h"

static const char *const FILE_FLAGS[] = {"config", NULL};

static const char *const OTHER_PORTS[] = {"ports.rpc", "ports.serf", NULL};

static const struct agent_flag FLAGS[] = {
    {"bind", "bind_addr"},
    {"node", "name"},
    {"region", "region"},
    {"server", "server.enabled"},
    {"bootstrap-expect", "server.bootstrap_expect"},
    {"acl-enabled", "acl.enabled"},
    {"data-dir", "data_dir"},
    {NULL, NULL},
};

static bool drop_unset(const struct values *all, struct values *config, struct error *err)
{
    for (size_t i = 0; i < all->count; i++) {
        const struct value *item = &all->items[i];
        if (item->text[0] && !text_equal(item->text, "false") && !text_equal(item->text, "0") &&
            !values_add(config, item->key, item->text, item->origin, 0, err))
            return false;
    }
    return true;
}

static void read_tls(const struct source *source, const struct values *config,
                     struct profile *profile)
{
    profile_set_file(profile, source, &profile->cacert, values_find(config, "tls.ca_file"));
    profile_set_file(profile, source, &profile->own_cert, values_find(config, "tls.cert_file"));
    if (values_flag(config, "tls.verify_https_client", false)) {
        profile->traits |= TRAIT_NEEDS_CERTIFICATE;
        profile->cert = profile->own_cert;
        profile_set_file(profile, source, &profile->key, values_find(config, "tls.key_file"));
    }
    profile_take_client_files(profile, source);
    text_format(profile->shared_name, sizeof profile->shared_name, "server.%s.nomad",
                values_text(config, "region", "global"));
}

static bool interpret(const struct source *source, const struct values *config, bool development,
                      struct profile *profile, struct error *err)
{
    char loopback[] = "127.0.0.1";
    char any[] = "0.0.0.0";
    char origin[] = "Nomad's default";
    struct value usual = {.text = development ? loopback : any, .origin = origin};
    const struct value *hosts =
        values_first(config, (const char *const[]){"addresses.http", "bind_addr", NULL});
    bool tls = values_flag(config, "tls.http", false);
    if (!profile_add_hosts(profile, source, hosts ? hosts : &usual,
                           values_find(config, "ports.http"), 4646, tls, err))
        return false;
    text_copy(profile->name, sizeof profile->name, values_text(config, "name", ""));
    profile->raft_timeout_ms = 1000 * values_number(config, "server.raft_multiplier");
    profile_set_data_dir(profile, source, values_find(config, "data_dir"));
    profile_add_other_ports(profile, config, OTHER_PORTS);
    profile->traits |=
        (values_flag(config, "server.enabled", development) ? 0 : TRAIT_CLIENT) |
        (values_flag(config, "leave_on_terminate", false) ? TRAIT_LEAVES_ON_TERM : 0) |
        (values_flag(config, "leave_on_interrupt", false) ? TRAIT_LEAVES_ON_INT : 0) |
        (values_flag(config, "acl.enabled", false) ? TRAIT_NEEDS_TOKEN : 0);
    if (tls)
        read_tls(source, config, profile);
    profile_compare_variable(profile, source);
    return true;
}

/* Nomad gives every file to HCL's reader, whatever its name. */
static bool load(const struct source *source, struct values *flags, struct values *config,
                 struct error *err)
{
    struct values all = {0};
    bool ok = profile_load_agent(source, FILE_FLAGS, FLAGS, parse_hcl, flags, &all, err) &&
              drop_unset(&all, config, err);
    values_free(&all);
    return ok;
}

static bool read_nomad(const struct source *source, struct profile *profile, struct error *err)
{
    struct values flags = {0};
    struct values config = {0};
    bool ok = load(source, &flags, &config, err) &&
              interpret(source, &config,
                        values_flag(&flags, "dev", values_flag(&flags, "dev-connect", false)),
                        profile, err);
    values_free(&flags);
    values_free(&config);
    return ok;
}

static void need_data(const struct source *source, const struct values *config,
                      struct preflight *preflight)
{
    const struct value *folder = values_find(config, "data_dir");
    const struct value *own = values_find(config, "server.data_dir");
    if (!folder)
        preflight_fail_setting(preflight, "a server of Nomad does not start without a data_dir");
    else if (!source_is_absolute(folder->text))
        preflight_fail_setting(preflight, "Nomad does not start with a relative data_dir (%s)",
                               folder->origin);
    else
        preflight_data(preflight, source,
                       &(struct raft_data){own ? own : folder, own ? "raft" : "server/raft",
                                           values_number(config, "server.bootstrap_expect") == 1});
}

static bool nomad_preflight(const struct source *source, struct preflight *preflight,
                            struct error *err)
{
    struct values flags = {0};
    struct values config = {0};
    bool ok = load(source, &flags, &config, err);
    bool http = values_flag(&config, "tls.http", false);
    bool rpc = values_flag(&config, "tls.rpc", false);
    bool verifies = rpc || values_flag(&config, "tls.verify_https_client", false);
    /* With --server-config, the flags that it is started with are not known. */
    if (ok && source->pid && values_flag(&config, "server.enabled", false) &&
        !values_flag(&flags, "dev", values_flag(&flags, "dev-connect", false)))
        need_data(source, &config, preflight);
    if (ok && (http || rpc))
        preflight_tls(
            preflight, source,
            &(struct tls_files){.use = http ? TLS_API : TLS_RPC,
                                .cert = values_find(&config, "tls.cert_file"),
                                .key = values_find(&config, "tls.key_file"),
                                .authority = verifies ? values_find(&config, "tls.ca_file") : NULL,
                                .unverified =
                                    !http && values_flag(&config, "tls.rpc_upgrade_mode", false)});
    values_free(&flags);
    values_free(&config);
    return ok;
}

const struct product PRODUCT_NOMAD = {
    .name = "nomad",
    .backend = "nomad",
    .subcommand = "agent",
    .ports = {4646, 4646},
    .other_ports = {4647, 4648},
    .ignores_clients = true,
    .variables =
        {
            .endpoint = "NOMAD_ADDR",
            .cacert = "NOMAD_CACERT",
            .capath = "NOMAD_CAPATH",
            .cert = "NOMAD_CLIENT_CERT",
            .key = "NOMAD_CLIENT_KEY",
            .server_name = "NOMAD_TLS_SERVER_NAME",
            .token = "NOMAD_TOKEN",
        },
    .read = read_nomad,
    .preflight = nomad_preflight,
};
