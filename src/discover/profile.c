#include "discover/profile.h"

#include <stdlib.h>

#include "os/textfile.h"

void profile_free(struct profile *profile)
{
    if (profile)
        text_wipe(profile->token, sizeof profile->token);
    free(profile);
}

void profile_set_file(struct profile *profile, const struct source *source, struct found *out,
                      const struct value *named)
{
    static const char FIX[] = "name the file yourself, with a flag or in bowout.conf";
    char path[OS_PATH_MAX];
    struct error err;
    if (!named)
        return;
    if (!source_path(source, named, path, &err)) {
        profile_note(&profile->notes, "discovery", FIX, "%s", err.text);
    } else if (source->confined && !os_inspect_may_read(source->pid, path)) {
        profile_note(&profile->notes, "discovery", FIX,
                     "%s (%s) is not used, since the server's own account may not read it", path,
                     named->origin);
    } else {
        text_copy(out->text, sizeof out->text, path);
        text_copy(out->origin, sizeof out->origin, named->origin);
    }
}

void profile_set_data_dir(struct profile *profile, const struct source *source,
                          const struct value *named)
{
    struct error ignored;
    if (named && !source_path(source, named, profile->data_dir, &ignored))
        profile->data_dir[0] = '\0';
}

void profile_add_other_port(struct profile *profile, unsigned port)
{
    if (profile->other_port_count < COUNT_OF(profile->other_ports))
        profile->other_ports[profile->other_port_count++] = port;
}

void profile_add_other_ports(struct profile *profile, const struct values *config,
                             const char *const *keys)
{
    uint64_t port = 0;
    for (; *keys; keys++)
        if (text_to_u64(values_text(config, *keys, ""), 10, &port) && port <= UINT16_MAX)
            profile_add_other_port(profile, (unsigned)port);
}

static bool can_use(const struct source *source, const struct value *named, char path[OS_PATH_MAX])
{
    struct error ignored;
    return named && source_path(source, named, path, &ignored) &&
           os_inspect_file(path, NULL) == OS_PATH_FILE &&
           (!source->confined || os_inspect_may_read(source->pid, path));
}

bool profile_try_pair(struct profile *profile, const struct source *source,
                      const struct value *cert, const struct value *key)
{
    char path[OS_PATH_MAX];
    struct certificate certificate;
    if (!key || !can_use(source, cert, path) || !profile_read_certificate(path, &certificate) ||
        !certificate.for_clients)
        return false;
    profile_set_file(profile, source, &profile->cert, cert);
    profile_set_file(profile, source, &profile->key, key);
    return true;
}

void profile_take_client_files(struct profile *profile, const struct source *source)
{
    const struct client_variables *names = &profile->product->variables;
    const struct value *authority = values_find(&source->environment, names->cacert);
    const struct value *key = values_find(&source->environment, names->key);
    char path[OS_PATH_MAX];
    if (can_use(source, authority, path))
        profile_set_file(profile, source, &profile->cacert, authority);
    if ((profile->traits & TRAIT_NEEDS_CERTIFICATE) && can_use(source, key, path))
        profile_try_pair(profile, source, values_find(&source->environment, names->cert), key);
}

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && !text_equal(word, *words))
        words++;
    return *words != NULL;
}

bool profile_load_agent(const struct source *source, const char *const *file_flags,
                        const struct agent_flag *table, parse_function *parse, struct values *flags,
                        struct values *config, struct error *err)
{
    bool ok = parse_flags(&source->words, 1, flags, err);
    const struct value *named = values_find(flags, "config-format");
    struct agent_format format = {parse, named != NULL};
    if (named)
        format.parse = text_equal(named->text, "json") ? parse_json : parse_hcl;
    const struct values *files = source->files.count ? &source->files : flags;
    for (size_t i = 0; ok && i < files->count; i++)
        if (files != flags || is_one_of(files->items[i].key, file_flags))
            ok = source_parse_agent(source, &files->items[i], &format, config, err);
    for (; ok && table->flag; table++) {
        const struct value *flag = values_find(flags, table->flag);
        ok = !flag || values_add(config, table->key, flag->text, flag->origin, 0, err);
    }
    return ok;
}

bool profile_read_certificate(const char *path, struct certificate *certificate)
{
    struct buffer text = {0};
    struct error ignored;
    bool ok = os_inspect_file(path, NULL) == OS_PATH_FILE && textfile_read(path, &text, &ignored);
    const char *at = buffer_text(&text);
    ok = ok && certificate_parse_pem(&at, certificate, &ignored);
    buffer_free(&text);
    return ok;
}

static const char *name_in_certificate(const struct profile *profile,
                                       const struct certificate *certificate)
{
    for (size_t i = 0; i < profile->advertised_count; i++)
        if (profile->advertised[i].port &&
            certificate_covers(certificate, profile->advertised[i].host))
            return profile->advertised[i].host;
    for (size_t i = 0; i < certificate->name_count; i++)
        if (!certificate->names[i].is_address && certificate->names[i].text[0] != '*')
            return certificate->names[i].text;
    for (size_t i = 0; i < certificate->name_count; i++)
        if (certificate->names[i].is_address)
            return certificate->names[i].text;
    return "";
}

void profile_choose_tls_name(const struct profile *profile, const struct endpoint *endpoint,
                             char *out, size_t size)
{
    struct certificate certificate;
    const char *name = "";
    out[0] = '\0';
    if (!endpoint->tls)
        return;
    if (!profile_read_certificate(profile->own_cert.text, &certificate)) {
        for (size_t i = 0; !*name && i < profile->advertised_count; i++)
            if (!profile_numeric_host(&profile->advertised[i]) && profile_numeric_host(endpoint))
                name = profile->advertised[i].host;
    } else if (!certificate_covers(&certificate, endpoint->port ? endpoint->host : "localhost")) {
        name = profile->shared_name[0] && certificate_covers(&certificate, profile->shared_name)
                   ? profile->shared_name
                   : name_in_certificate(profile, &certificate);
    }
    text_copy(out, size, name);
}
