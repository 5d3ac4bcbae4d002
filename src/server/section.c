#include "server/section.h"

#include <string.h>

#include "config/sources.h"
#include "discover/choose.h"
#include "server/node.h"

static const char *find_section(const struct option_values *file, const char *name)
{
    for (size_t i = 0; text_is_set(name) && i < file->count; i++)
        if (text_equal_nocase(file->items[i].section, name))
            return file->items[i].section;
    return NULL;
}

/* The section named like a unit or a program, whatever its folder and suffix. */
static const char *find_like(const struct option_values *file, const char *path)
{
    char stem[INIT_UNIT_MAX];
    sources_stem(path, stem);
    const char *section = find_section(file, stem);
    return section ? section : find_section(file, path);
}

static void read_alone(const struct option_values *file, const char *section,
                       struct settings *settings)
{
    options_defaults(settings);
    options_apply(file, section, settings);
}

bool section_product(const struct option_values *file, const char *section,
                     const struct product **product)
{
    struct settings own;
    read_alone(file, section, &own);
    *product = own.backend ? product_find(own.backend) : product_guess(section);
    return !text_equal(own.backend, "none");
}

enum claim {
    CLAIM_NONE,
    CLAIM_THIS,
    CLAIM_OTHER,
};

static enum claim claim_by_pid(long pid, const struct section_facts *facts)
{
    struct error ignored;
    struct os_process *process = pid && facts->pid ? os_process_open(pid, &ignored) : NULL;
    if (!process)
        return CLAIM_NONE;
    os_process_close(process);
    return pid == facts->pid || pid == facts->server_pid ? CLAIM_THIS : CLAIM_OTHER;
}

static enum claim claim_by_endpoint(const char *url, const struct section_facts *facts)
{
    struct endpoint endpoint;
    struct candidates found = {0};
    struct error ignored;
    if (!url || !endpoint_parse(url, &endpoint, &ignored))
        return CLAIM_NONE;
    if (facts->endpoint && text_equal(endpoint.url, facts->endpoint->url))
        return CLAIM_THIS;
    const struct candidate *owner = facts->server_pid && processes_find(NULL, &found, &ignored)
                                        ? choose_by_endpoint(&found, &endpoint)
                                        : NULL;
    enum claim claim = claim_by_pid(owner ? owner->pid : 0, facts);
    processes_free(&found);
    return claim;
}

/* Does the section itself say that it is for this server, or for another that runs here? */
static enum claim find_claim(const struct option_values *file, const char *section,
                             const struct section_facts *facts)
{
    struct settings own;
    struct error ignored;
    long pid = 0;
    read_alone(file, section, &own);
    if (own.backend && facts->product &&
        !product_is_kind_of(facts->product, product_find(own.backend)))
        return CLAIM_OTHER;
    if (own.unit && text_is_set(facts->unit))
        return sources_same_stem(own.unit, facts->unit) ? CLAIM_THIS : CLAIM_OTHER;
    if (own.pidfile)
        (void)target_read_pidfile(own.pidfile, &pid, &ignored);
    enum claim claim = claim_by_pid(pid, facts);
    return claim != CLAIM_NONE ? claim : claim_by_endpoint(own.endpoint, facts);
}

static const char *find_by_facts(const struct option_values *file,
                                 const struct section_facts *facts)
{
    char full[TARGET_NAME_MAX] = "";
    const char *product = facts->product ? facts->product->name : NULL;
    for (size_t i = 0; i < file->count; i++) {
        const char *section = file->items[i].section;
        if (section && section == find_section(file, section) &&
            find_claim(file, section, facts) == CLAIM_THIS)
            return section;
    }
    if (product && text_is_set(facts->member))
        text_format(full, sizeof full, "%s:%s", product, facts->member);
    /* A member may be named like another product, whose credentials are not for it. */
    const char *const sections[] = {
        find_like(file, facts->unit),
        find_section(file, full),
        product_guess(facts->member) ? NULL : find_section(file, facts->member),
        find_section(file, product),
    };
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (sections[i] && find_claim(file, sections[i], facts) != CLAIM_OTHER)
            return sections[i];
    return NULL;
}

static void take_option(struct settings *settings, const struct settings *from,
                        const struct option_spec *spec)
{
    size_t at = 0;
    memcpy((char *)settings + spec->offset, (const char *)from + spec->offset, sizeof from->cert);
    while (at < settings->origin_count && settings->origins[at].name != spec->name)
        at++;
    settings->origin_count += at == settings->origin_count;
    settings->origins[at].name = spec->name;
    settings->origins[at].origin = settings_origin(from, spec->name);
}

/* What was set for the rider in particular beats the carrier's own section and installation. The
 * process that the options name is the rider's. */
static void lay_rider_over(const struct server_choice *choice, struct settings *settings)
{
    static const char *const WAYS_IN[] = {"backend", "endpoint", "peers", "server-config"};
    const struct settings *rider = choice->rider;
    struct settings common;
    sources_merge(choice->sources, NULL, NULL, &common);
    for (const struct option_spec *spec = OPTIONS; spec < OPTIONS + OPTION_COUNT; spec++) {
        const char *origin = settings_origin(rider, spec->name);
        bool is_needed = options_is_credential(spec);
        for (size_t i = 0; i < COUNT_OF(WAYS_IN); i++)
            is_needed |= text_equal(spec->name, WAYS_IN[i]);
        if (is_needed && origin && !text_equal(origin, settings_origin(&common, spec->name)))
            take_option(settings, rider, spec);
    }
    settings->unit = settings->pidfile = NULL;
    settings->pid = 0;
    if (!product_find(settings->server) && !(settings->server && strchr(settings->server, ':')))
        settings->server = NULL;
}

/* Among all of a host's servers, a typed --group takes none out of its own group. Nor does it put a
 * second one into a group that is installed. */
static void choose_group(const struct server_choice *choice,
                         const struct installation *installation, const char *section,
                         struct settings *settings)
{
    const char *typed = sources_typed_group(choice->sources);
    struct sources untyped = *choice->sources;
    struct settings own;
    if (typed && choice->is_listed) {
        untyped.flags = untyped.environment = (struct option_values){0};
        sources_merge(&untyped, installation, section, &own);
        if (own.group || sources_group_installation(choice->sources, typed, NULL))
            settings->group = own.group;
    }
    if (choice->role == ROLE_CARRIER)
        settings->group = NULL;
}

static void merge(const struct server_choice *choice, const struct installation *installation,
                  const char *section, struct settings *settings)
{
    sources_merge(choice->sources, installation, section, settings);
    choose_group(choice, installation, section, settings);
    if (choice->rider)
        lay_rider_over(choice, settings);
    if (choice->name[0])
        settings->server = choice->name;
    if (choice->unit[0] && !settings->unit)
        settings->unit = choice->unit;
    if (choice->pid_is_spent)
        settings->pid = 0;
}

static const struct installation *find_installation(const struct server_choice *choice,
                                                    const struct section_facts *facts,
                                                    const struct settings *settings)
{
    const struct sources *sources = choice->sources;
    const struct installation *named = sources_installation(sources, choice->unit);
    if (!named)
        named = sources_installation(sources, settings->unit);
    return named || !facts ? named : sources_installation(sources, facts->unit);
}

/* --server may name a unit that has been installed, as it may name a section. */
static void name_installed_unit(const struct server_choice *choice,
                                const struct installation **installation, struct settings *settings)
{
    struct settings bare = *settings;
    bare.server = NULL;
    if (*installation || product_find(settings->server) || settings_single_out_server(&bare))
        return;
    const struct installation *named = sources_installation(choice->sources, settings->server);
    if (named && named->unit[0])
        *installation = named;
}

/* The pod is no descendant of the unit's process, so discovery is to find it. */
static void look_for_pod(struct settings *settings)
{
    if (!node_kind(settings->unit))
        return;
    settings->unit = NULL;
    if (!settings->server || node_kind(settings->server))
        settings->server = PRODUCT_ETCD.name;
}

void section_choose(const struct server_choice *choice, const struct section_facts *facts,
                    struct settings *settings, const char **section,
                    const struct installation **installation)
{
    const struct option_values *file = &choice->sources->file;
    merge(choice, NULL, NULL, settings);
    merge(choice, NULL, find_section(file, settings->server), settings);
    *installation = find_installation(choice, NULL, settings);
    bool by_unit = *installation != NULL;
    name_installed_unit(choice, installation, settings);
    const char *unit = *installation && !by_unit ? (*installation)->unit : NULL;
    if (!*installation)
        *installation = find_installation(choice, facts, settings);

    merge(choice, *installation, NULL, settings);
    file = sources_file(choice->sources, *installation);
    const char *const hints[] = {settings->unit, choice->unit, unit, settings->backend,
                                 choice->program};
    *section = find_section(file, settings->server);
    for (size_t i = 0; !*section && i < COUNT_OF(hints); i++)
        *section = find_like(file, hints[i]);
    if (!*section && facts)
        *section = find_by_facts(file, facts);
    merge(choice, *installation, *section, settings);
    if (unit)
        settings->unit = unit;
    look_for_pod(settings);
}

const struct product *section_installed_product(const struct sources *sources,
                                                const struct installation *installation)
{
    const struct option_values *file = sources_file(sources, installation);
    const char *section = find_like(file, installation->name);
    const char *backend = options_last(&installation->given, "backend");
    const struct product *product = NULL;
    char stem[INIT_UNIT_MAX];
    sources_stem(installation->name, stem);
    if (options_last(&installation->given, "group")) /* its backend may be only its carrier's */
        return product_by_program(product_by_program(stem) ? stem : installation->program);
    if (backend)
        return product_find(backend);
    if (node_kind(installation->name))
        return &PRODUCT_ETCD;
    if (section)
        section_product(file, section, &product);
    if (!product)
        product = product_by_program(installation->program);
    return product ? product : product_guess(installation->name);
}

static struct section_facts facts_of(const struct target *target)
{
    return (struct section_facts){
        .product = target->product,
        .member = target->member,
        .pid = target->pid,
        .server_pid = target->server_pid,
        .endpoint = target->endpoint.url[0] ? &target->endpoint : NULL,
    };
}

bool section_complete(struct server *server, const struct server_record *record)
{
    const struct sources *sources = server->choice.sources;
    const struct target *target = &server->target;
    struct settings *settings = &server->settings;
    const struct settings before = *settings;
    const char *section = server->section;
    const struct installation *installation = server->installation;
    struct section_facts facts = facts_of(target);
    facts.product = target->product ? target->product : product_find(record->product);
    facts.member = server_is_vacant(server) ? record->name : target->member;
    facts.unit = record->unit;
    if (!server_has_cluster(server) || (sources->file.count == 0 && sources->installed_count == 0))
        return false;
    /* A process that was handed to us is run by a hook or a wrapper, with the installed options. */
    if (server->process && !server->choice.process && !target->unproven)
        facts.unit = server_unit(server)->name;
    const struct installation *of_node = node_installation(sources);
    if (of_node && node_runs(server))
        facts.unit = of_node->unit;
    section_choose(&server->choice, &facts, settings, &server->section, &server->installation);
    if (server->section == section && server->installation == installation)
        return false;
    /* What is found only now describes the server. It does not get to choose another. */
    settings->pid = before.pid;
    settings->pidfile = before.pidfile;
    settings->unit = before.unit;
    settings->server = before.server;
    return true;
}

/* The sources are shared and others point into them, so the server keeps the new file itself. */
bool section_reread(struct server *server, struct error *err)
{
    struct sources sources = *server->choice.sources;
    struct installation installation = {0};
    struct settings fresh;
    if (server->installation)
        installation = *server->installation;
    sources.file = (struct option_values){0};
    if (!(installation.has_file
              ? config_file_read(options_last(&installation.given, "config"), &sources.file, err)
              : sources_read_file(&sources, err))) {
        options_free(&sources.file);
        return false;
    }
    installation.has_file = false; /* it stands in the place of bowout.conf now */
    struct section_facts facts = facts_of(&server->target);
    facts.unit = server->unit_known ? server->unit.name : server->settings.unit;
    const char *section = find_section(&sources.file, server->section);
    sources_merge(&sources, &installation, section ? section : find_by_facts(&sources.file, &facts),
                  &fresh);
    if (server->choice.rider)
        lay_rider_over(&server->choice, &fresh);
    for (const struct option_spec *spec = OPTIONS; spec < OPTIONS + OPTION_COUNT; spec++)
        if (options_is_credential(spec))
            take_option(&server->settings, &fresh, spec);
    options_free(&server->reread_file);
    server->reread_file = sources.file;
    return true;
}
