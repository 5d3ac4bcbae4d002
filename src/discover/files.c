#include "discover/profile.h"

#include <string.h>

#include "discover/preflight.h"
#include "discover/source.h"
#include "os/textfile.h"

enum format {
    FORMAT_ENVIRONMENT,
    FORMAT_YAML,
    FORMAT_AGENT, /* HCL or JSON */
    FORMAT_UNIT,
};

/* What has been gathered from a file, or from the files of a folder. */
struct gathering {
    struct source source;
    const struct product *product; /* NULL until it is known */
    struct values agent;           /* only to tell which product they are for */
    char etcd_file[OS_PATH_MAX];
};

static const char *first_statement(const char *text)
{
    while (*(text += strspn(text, " \t\n")) == '#' || *text == ';')
        text += strcspn(text, "\n");
    return text;
}

static enum format find_format(const char *path, const char *text)
{
    const char *line = first_statement(text);
    size_t name = strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    size_t key = strcspn(line, ":={\n");
    if (text_ends_with(path, ".yml") || text_ends_with(path, ".yaml"))
        return FORMAT_YAML;
    if (text_ends_with(path, ".env"))
        return FORMAT_ENVIRONMENT;
    if (line[0] == '{')
        return strstr(text, "\"listen-client-urls\"") || strstr(text, "\"apiVersion\"")
                   ? FORMAT_YAML
                   : FORMAT_AGENT;
    if (text_ends_with(path, ".hcl") || text_ends_with(path, ".json") || line[0] == '/')
        return FORMAT_AGENT;
    if (text_starts_with(line, "[Unit]") || text_starts_with(line, "[Service]"))
        return FORMAT_UNIT;
    if (text_starts_with(line, "---") || line[0] == '%' || line[key] == ':')
        return FORMAT_YAML;
    return !*line || text_starts_with(line, "export") || strstr(text, "\nETCD_") ||
                   (name && strchr("= \t", line[name]))
               ? FORMAT_ENVIRONMENT
               : FORMAT_AGENT;
}

bool files_is_yaml(const char *path, const char *text)
{
    return find_format(path, text) == FORMAT_YAML;
}

static bool has_any(const struct values *values, const char *const *keys)
{
    return values_first(values, keys) != NULL;
}

static bool take_etcd_file(struct gathering *found, const char *path, struct error *err)
{
    if (found->etcd_file[0])
        return error_set(err, ERR_USAGE, "both %s and %s configure etcd; name one of them",
                         found->etcd_file, path);
    if (found->product && found->product != &PRODUCT_ETCD)
        return error_set(err, ERR_USAGE, "%s configures etcd, not %s", path, found->product->name);
    found->product = &PRODUCT_ETCD;
    return text_copy(found->etcd_file, sizeof found->etcd_file, path);
}

/* source_path() would take a path of ours for one that is relative to the file's own folder. */
static bool add_own_file(struct gathering *found, const char *path, struct error *err)
{
    return values_add(&found->source.files, "", source_file_name(path), path, 0, err);
}

static bool take_yaml(struct gathering *found, const char *path, const char *text, bool alone,
                      struct error *err)
{
    static const char *const ETCD_KEYS[] = {"listen-client-urls", "listen-client-urls.0",
                                            "data-dir",           "listen-peer-urls",
                                            "initial-cluster",    NULL};
    struct values yaml = {0};
    bool ok = parse_yaml(text, path, &yaml, err);
    if (ok && values_find(&yaml, "spec.containers.0.name")) {
        if (alone || strstr(source_file_name(path), "etcd"))
            ok = take_etcd_file(found, path, err) && pod_read(&yaml, path, &found->source, err);
    } else if (ok && (has_any(&yaml, ETCD_KEYS) || (alone && values_find(&yaml, "name")))) {
        ok = take_etcd_file(found, path, err) && add_own_file(found, path, err);
    }
    values_free(&yaml);
    return ok;
}

static bool take_file(struct gathering *found, const char *path, bool alone, struct error *err)
{
    struct buffer read;
    bool ok = textfile_read(path, &read, err);
    const char *text = buffer_text(&read);
    enum format format = find_format(path, text);
    if (ok && format == FORMAT_UNIT)
        ok = error_set(err, ERR_USAGE,
                       "%s is a systemd unit: name it with --unit, or name the "
                       "file that it gives the server",
                       path);
    else if (ok && format == FORMAT_YAML)
        ok = take_yaml(found, path, text, alone, err);
    else if (ok && format == FORMAT_ENVIRONMENT)
        ok = parse_environment(text, path, &found->source.environment, err);
    else if (ok && (alone || text_ends_with(path, ".hcl") || text_ends_with(path, ".json")))
        ok = (parse_hcl(text, path, &found->agent, err) || /* as Nomad does, whatever its name */
              (text_ends_with(path, ".json") && parse_hcl_json(text, path, &found->agent, err))) &&
             add_own_file(found, path, err);
    buffer_free(&read);
    return ok;
}

static bool is_configuration(const char *path, bool for_agent)
{
    const char *name = source_file_name(path);
    if (text_ends_with(name, ".env"))
        return true;
    if (for_agent)
        return text_ends_with(name, ".hcl") || text_ends_with(name, ".json");
    return text_ends_with(name, ".yml") || text_ends_with(name, ".yaml") ||
           text_equal(name, "etcd.conf") || text_equal(name, "etcd");
}

static bool take_matching(struct gathering *found, const struct values *files, bool for_agent,
                          struct error *err)
{
    for (size_t i = 0; i < files->count; i++)
        if (is_configuration(files->items[i].text, for_agent) &&
            !take_file(found, files->items[i].text, false, err))
            return false;
    return true;
}

/* etcd's folder often has JSON that is for cfssl, and an agent's may have YAML for other tools. */
static bool take_folder(struct gathering *found, const char *folder, struct error *err)
{
    struct values files = {0};
    bool ok = source_list(folder, &files, err);
    bool has_agent = false;
    for (size_t i = 0; i < files.count; i++)
        has_agent = has_agent || text_ends_with(files.items[i].text, ".hcl");
    if (ok && (found->product ? found->product == &PRODUCT_ETCD : !has_agent))
        ok = take_matching(found, &files, false, err);
    if (ok && found->product != &PRODUCT_ETCD &&
        !values_have_prefix(&found->source.environment, "ETCD_"))
        ok = take_matching(found, &files, true, err);
    values_free(&files);
    return ok;
}

static const struct product *guess_product(const struct gathering *found, const char *path)
{
    static const char *const CONSUL_KEYS[] = {
        "server",       "node_name",        "client_addr", "ports.https", "retry_join.0",
        "ca_file",      "bootstrap_expect", "encrypt",     "ports.dns",   "acl.default_policy",
        "ports.server", "addresses.https",  NULL};
    static const char *const NOMAD_KEYS[] = {
        "server.enabled", "client.enabled", "tls.http", "region",
        "ports.rpc",      "advertise.http", "name",     NULL};
    const struct values *environment = &found->source.environment;
    bool consul =
        has_any(&found->agent, CONSUL_KEYS) || values_have_prefix(&found->agent, "tls.defaults.");
    if (values_have_prefix(&found->agent, "listener.") ||
        values_have_prefix(&found->agent, "storage."))
        return strstr(path, "bao") ? &PRODUCT_OPENBAO : &PRODUCT_VAULT;
    if (consul != has_any(&found->agent, NOMAD_KEYS))
        return consul ? &PRODUCT_CONSUL : &PRODUCT_NOMAD;
    if (values_have_prefix(environment, "ETCD_"))
        return &PRODUCT_ETCD;
    for (size_t i = 0; PRODUCTS[i]; i++)
        if (strstr(source_file_name(path), PRODUCTS[i]->name))
            return PRODUCTS[i];
    return values_have_prefix(environment, "NOMAD_")    ? &PRODUCT_NOMAD
           : values_have_prefix(environment, "CONSUL_") ? &PRODUCT_CONSUL
                                                        : NULL;
}

/* Where packages let an environment file add to the command line. */
static bool take_extra_flags(struct gathering *found, struct error *err)
{
    static const char *const NAMES[] = {"DAEMON_ARGS",  "OPTIONS",     "ETCD_OPTS",   "ETCD_ARGS",
                                        "CONSUL_FLAGS", "CONSUL_ARGS", "NOMAD_FLAGS", "NOMAD_ARGS"};
    struct source *source = &found->source;
    const char *subcommand = found->product->subcommand;
    bool ok = !subcommand || values_add(&source->words, "", subcommand, "", 0, err);
    for (size_t i = 0; ok && !source->static_pod && i < COUNT_OF(NAMES); i++) {
        const struct value *extra = values_find(&source->environment, NAMES[i]);
        struct values words = {0};
        ok = !extra || parse_words(extra->text, extra->origin, &words, err);
        for (size_t k = 0; ok && extra && k < words.count; k++)
            if (!subcommand || !text_equal(words.items[k].text, subcommand))
                ok = values_add(&source->words, "", words.items[k].text, extra->origin, 0, err);
        values_free(&words);
    }
    return ok;
}

static bool gather(struct gathering *found, const char *path, struct error *err)
{
    struct source *source = &found->source;
    bool is_folder = os_inspect_file(path, NULL) == OS_PATH_FOLDER;
    size_t length = is_folder ? strlen(path) : (size_t)(source_file_name(path) - path);
    /* The server's working directory is unknown, and its files' own folder is the likeliest. */
    text_copy_n(source->workdir, sizeof source->workdir, length ? path : ".", length ? length : 1);
    if (!(is_folder ? take_folder(found, path, err) : take_file(found, path, true, err)))
        return false;
    /* An empty file is more likely a mistake than a wish for the default port. */
    if (!found->etcd_file[0] && !found->agent.count && !source->environment.count)
        return error_set(err, ERR_USAGE,
                         "%s holds no configuration of " PRODUCT_TITLES "; if the server has "
                         "only its defaults, pass --endpoint",
                         path);
    if (!found->product)
        found->product = guess_product(found, path);
    if (!found->product)
        return error_set(err, ERR_USAGE, "cannot tell which server %s is for; pass --backend",
                         path);
    if (found->product == &PRODUCT_ETCD && found->agent.count)
        return error_set(err, ERR_USAGE, "%s is not in any of etcd's formats", path);
    return take_extra_flags(found, err);
}

bool files_discover(const char *path, const struct product *product, struct profile *profile,
                    struct error *err)
{
    struct gathering found = {.product = product};
    bool ok = gather(&found, path, err);
    profile->product = found.product;
    profile->traits = found.source.static_pod ? TRAIT_STATIC_POD : 0;
    ok = ok && found.product->read(&found.source, profile, err);
    source_free(&found.source);
    values_free(&found.agent);
    if (!ok)
        err->kind = ERR_USAGE;
    return ok;
}

/* Their format is our guess, so a failure to read them proves nothing. */
void files_preflight(const char *path, const struct product *product, struct preflight *preflight)
{
    struct gathering found = {.product = product};
    struct error err;
    if (!gather(&found, path, &err) || !found.product->preflight(&found.source, preflight, &err)) {
        err.kind = ERR_USAGE;
        preflight_add_configuration(preflight, &err);
    }
    source_free(&found.source);
    values_free(&found.agent);
}
