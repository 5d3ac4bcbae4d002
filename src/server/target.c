#include "server/target.h"

#include <limits.h>
#include <stdlib.h>

#include "discover/choose.h"
#include "discover/files.h"
#include "os/manager.h"
#include "os/system.h"
#include "os/textfile.h"
#include "server/target_credentials.h"
#include "util/log.h"

struct search {
    const struct settings *settings;
    struct target *target;
    const struct source *source;   /* of an etcd that has yet to start; usually NULL */
    const struct product *product; /* NULL until it is known */
    struct candidates candidates;
    const struct candidate *process; /* the one that is the server; NULL if none is */
    struct profile *profile;
    struct error unknown; /* why its configuration could not be read */
};

bool target_list(const struct settings *settings, struct target_names *names, struct error *err)
{
    names->count = 0;
    if (settings_single_out_server(settings))
        return true;
    struct candidates found = {0};
    struct error why_none;
    bool ok = processes_find(product_find(settings->backend), &found, err);
    choose_narrow(&found, NULL, &why_none);
    for (size_t i = 0; ok && i < found.count; i++) {
        if (i > 0 && found.items[i].product == found.items[i - 1].product)
            ok = choose_ask(&found, err);
        else
            text_copy(names->names[names->count++], TARGET_NAME_MAX, found.items[i].product->name);
    }
    processes_free(&found);
    return ok;
}

bool target_read_pidfile(const char *path, long *pid, struct error *err)
{
    struct buffer text;
    uint64_t number = 0;
    bool ok = textfile_read(path, &text, err) || err->kind == ERR_NOT_FOUND;
    const char *word = ok && text.data ? text_trim(text.data) : "";
    if (*word && (!text_to_u64(word, 10, &number) || number == 0 || number > INT_MAX))
        ok = error_set(err, ERR_USAGE, "%s does not hold a process id", path);
    *pid = ok ? (long)number : 0;
    buffer_free(&text);
    return ok;
}

static bool name_process(const struct settings *settings, long trusted_pid, struct target *target,
                         struct error *err)
{
    const char *origin = NULL;
    struct os_unit unit;
    bool ok = true;
    if (trusted_pid) {
        target->pid = trusted_pid;
        target->pid_source = PID_TRUSTED;
        origin = "its parent or service manager";
    } else if (settings->pid) {
        target->pid = (long)settings->pid;
        target->pid_source = PID_OPTION;
        origin = settings_origin(settings, "pid");
    } else if (settings->pidfile) {
        ok = target_read_pidfile(settings->pidfile, &target->pid, err);
        target->pid_source = PID_PIDFILE;
        origin = settings->pidfile;
    } else if (settings->unit) {
        ok = os_manager_find(settings->unit, &unit, &target->pid, err);
        target->pid_source = target->pid ? PID_TRUSTED : PID_NONE;
        origin = settings->unit;
    }
    text_copy(target->origins.pid, sizeof target->origins.pid, origin);
    return ok;
}

static bool process_was_named(const struct search *search)
{
    return search->target->pid_source != PID_NONE || search->settings->unit;
}

static void set_product(struct search *search, const struct product *product, const char *origin)
{
    if (search->product || !product)
        return;
    search->product = product;
    search->target->ops = backend_find(product->name);
    text_copy(search->target->origins.backend, ORIGIN_MAX, origin);
}

/* The process that was named may be a wrapper, with the server below it. */
static bool find_below_named(struct search *search, struct error *err)
{
    const struct settings *settings = search->settings;
    const struct target *target = search->target;
    enum trust vouched = target->pid_source == PID_TRUSTED ? TRUST_FULL : TRUST_NAMED;
    if (target->pid_source == PID_PIDFILE && !os_inspect_wrote(target->pid, settings->pidfile))
        vouched = TRUST_NONE;
    if (!target->pid)
        return error_set(err, ERR_DOWN, "%s names no running process", target->origins.pid);
    if (!processes_find_under(target->pid, search->product, vouched, &search->candidates, err)) {
        err->kind = err->kind == ERR_NOT_FOUND ? ERR_DOWN : err->kind;
        return false;
    }
    if (search->candidates.count == 0)
        return error_set(err, ERR_USAGE, "pid %ld (from %s) is no %s server, and has started none",
                         target->pid, target->origins.pid,
                         search->product ? search->product->name : "etcd, Consul or Nomad");
    if (search->candidates.count > 1 && target->endpoint.url[0])
        search->process = choose_by_endpoint(&search->candidates, &target->endpoint);
    else if (search->candidates.count > 1)
        choose_narrow(&search->candidates, settings->server, err);
    if (search->candidates.count == 1)
        search->process = &search->candidates.items[0];
    return search->process || (search->candidates.count && choose_ask(&search->candidates, err));
}

static bool find_listener(struct search *search, struct error *err)
{
    if (!processes_find(search->product, &search->candidates, err))
        return false;
    search->process = choose_by_endpoint(&search->candidates, &search->target->endpoint);
    return true;
}

static bool find_only_one(struct search *search, struct error *err)
{
    if (!processes_find(search->product, &search->candidates, err))
        return false;
    choose_narrow(&search->candidates, search->settings->server, err);
    if (search->candidates.count > 1)
        return choose_ask(&search->candidates, err);
    if (search->candidates.count == 1)
        search->process = &search->candidates.items[0];
    else if (err->kind == ERR_NONE)
        error_set(err, ERR_USAGE,
                  "no %s server runs on this host; name one with --endpoint or --server-config",
                  search->product ? search->product->name : "etcd, Consul or Nomad");
    return search->process != NULL;
}

/* A failure here counts only if nothing else gives the endpoint. */
static void find_process(struct search *search)
{
    struct error *why = &search->unknown;
    bool by_hand = search->target->endpoint.url[0];
    if (process_was_named(search) ? !find_below_named(search, why)
        : by_hand                 ? !find_listener(search, why)
                                  : !find_only_one(search, why))
        return;
    if (!search->process)
        return;
    char origin[64];
    text_format(origin, sizeof origin, "pid %ld", search->process->pid);
    set_product(search, search->process->product, origin);
    if (search->settings->server_config)
        return;
    search->target->configured = processes_read(search->process, search->profile, why);
    if (search->target->configured)
        return;
    why->kind = ERR_USAGE;
    *search->profile = (struct profile){0};
    if (by_hand)
        profile_note(&search->profile->notes, "discovery", "name its files with --server-config",
                     "%s", why->text);
}

static bool read_files(struct search *search, struct error *err)
{
    const char *path = search->settings->server_config;
    search->target->configured = files_discover(path, search->product, search->profile, err);
    set_product(search, search->profile->product, path);
    return search->target->configured;
}

static bool read_source(struct search *search, struct error *err)
{
    set_product(search, &PRODUCT_ETCD, "its command line");
    search->profile->product = &PRODUCT_ETCD;
    search->target->configured = PRODUCT_ETCD.read(search->source, search->profile, err);
    return search->target->configured;
}

static bool set_endpoint(struct target *target, const struct endpoint *endpoint, const char *origin)
{
    target->endpoint = *endpoint;
    text_copy(target->origins.endpoint, sizeof target->origins.endpoint, origin);
    return true;
}

static bool use_configured_endpoint(struct search *search, struct error *err)
{
    struct listening listening = {0};
    struct profile_address address;
    const struct candidate *process = search->process;
    bool from_files = search->settings->server_config != NULL;
    if (process && process->trust != TRUST_NONE)
        processes_listening(process, &listening);
    if (!profile_choose_endpoint(search->profile, &listening, &address, err) ||
        (process && !from_files && !processes_may_name(process, &address.endpoint, err)))
        return false;
    if (process && !from_files && listening.count && address.endpoint.port &&
        !listening.other_network && profile_numeric_host(&address.endpoint) &&
        !listening_covers(&listening, &address.endpoint))
        profile_note(&search->profile->notes, "discovery",
                     "restart the server, or pass --endpoint until then",
                     "pid %ld does not listen on %s (%s): has that changed since it started?",
                     process->pid, address.endpoint.url, address.origin);
    return set_endpoint(search->target, &address.endpoint, address.origin);
}

/* With no server in sight, the one product whose variable is set is the one that is meant. */
static void guess_product_by_variable(struct search *search)
{
    const struct product *only = NULL;
    for (size_t i = 0; PRODUCTS[i]; i++) {
        if (!os_getenv(PRODUCTS[i]->variables.endpoint))
            continue;
        if (only)
            return;
        only = PRODUCTS[i];
    }
    if (only)
        set_product(search, only, only->variables.endpoint);
}

/* A client's variable often lists the whole cluster, or is left over from other work. */
static bool find_endpoint(struct search *search, struct error *err)
{
    struct target *target = search->target;
    struct client_endpoints listed = {0};
    bool hopeless =
        !target->configured && !search->process &&
        (process_was_named(search) || search->settings->server || search->candidates.count > 0);
    bool supervised = target->pid_source == PID_TRUSTED || search->source;
    if (!hopeless)
        guess_product_by_variable(search);
    if (!hopeless && search->product && !choose_read_variable(search->product, &listed, err)) {
        if (!supervised)
            return false;
        listed.count = 0;
    }
    const char *variable = search->product ? search->product->variables.endpoint : "";
    const struct endpoint *own = choose_own_endpoint(&listed, search->process, search->profile);
    if (own && (!search->process || search->process->trust != TRUST_NONE))
        return set_endpoint(target, own, variable);
    if (listed.count && target->configured && profile_numeric_host(&listed.items[0]))
        profile_note(&search->profile->notes, "environment", "correct or unset that variable",
                     "%s names no address of this host's %s", variable, search->product->name);
    if (target->configured && (listed.count != 1 || supervised))
        return use_configured_endpoint(search, err);
    if (listed.count == 0 || supervised) {
        *err = search->unknown;
        return false;
    }
    target->unproven = true;
    return set_endpoint(target, &listed.items[0], variable);
}

static bool guess_product_by_port(struct search *search, struct error *err)
{
    unsigned port = search->target->endpoint.port;
    set_product(search, product_find(search->settings->server),
                settings_origin(search->settings, "server"));
    for (size_t i = 0; PRODUCTS[i]; i++)
        if (PRODUCTS[i]->ports[0] == port || PRODUCTS[i]->ports[1] == port)
            set_product(search, PRODUCTS[i], "the endpoint's port");
    return search->product ||
           error_set(err, ERR_USAGE, "cannot tell which kind of server is at %s; pass --backend",
                     search->target->endpoint.url);
}

/* Files alone name no process: it is the one that listens where they say. */
static void settle_process(struct search *search)
{
    struct target *target = search->target;
    struct error ignored;
    if (process_was_named(search))
        return;
    if (search->settings->server_config && !search->settings->endpoint && !search->source) {
        search->process = NULL;
        processes_free(&search->candidates);
        (void)find_listener(search, &ignored);
    }
    if (!search->process)
        return;
    target->pid = search->process->pid;
    target->pid_source = target->unproven ? PID_OPTION : PID_DISCOVERED;
    text_format(target->origins.pid, sizeof target->origins.pid, "the running %s, owned by %s",
                search->process->product->name, search->process->owner);
}

static void copy_findings(const struct search *search)
{
    struct target *target = search->target;
    const struct profile *profile = search->profile;
    const char *name = search->settings->server;
    text_copy(target->name, sizeof target->name,
              name || !search->product ? name : search->product->name);
    text_copy(target->member, sizeof target->member, profile->name);
    target->traits = profile->traits;
    target->static_pod = profile->traits & TRAIT_STATIC_POD;
    target->known_client = (profile->traits & TRAIT_CLIENT) && !target->unproven;
    target->leaves_known = target->configured;
    target->leaves_on_terminate = profile->traits & TRAIT_LEAVES_ON_TERM;
    target->leaves_on_interrupt = profile->traits & TRAIT_LEAVES_ON_INT;
    target->notes = profile->notes;
    for (size_t i = 0; i < profile->notes.count; i++)
        log_debug("%s", profile->notes.items[i].detail);
}

static bool run_search(struct search *search, struct error *err)
{
    const struct settings *settings = search->settings;
    struct target *target = search->target;
    struct endpoint given;
    set_product(search, product_find(settings->backend), settings_origin(settings, "backend"));
    if (settings->endpoint && !endpoint_parse(settings->endpoint, &given, err))
        return false;
    if (settings->endpoint)
        set_endpoint(target, &given, settings_origin(settings, "endpoint"));
    if (search->source ? !read_source(search, err)
                       : settings->server_config && !read_files(search, err))
        return false;
    if (!search->source)
        find_process(search);
    bool ok = settings->endpoint ? guess_product_by_port(search, err) : find_endpoint(search, err);
    if (ok || !settings->server_config)
        settle_process(search);
    if (!ok)
        return false;
    search->profile->product = search->product;
    log_debug("%s at %s, from %s", search->product->name, target->endpoint.url,
              target->origins.endpoint);
    return target_find_credentials(settings, search->profile, target, err) &&
           (!settings->peers || endpoint_parse_list(settings->peers, target->peers,
                                                    VIEW_MEMBERS_MAX, &target->peer_count, err));
}

static bool search_for(const struct settings *settings, const struct source *source,
                       struct target *target, struct error *err)
{
    struct search search = {.settings = settings, .target = target, .source = source};
    search.profile = calloc(1, sizeof *search.profile);
    if (!search.profile)
        return error_set(err, ERR_SYSTEM, "out of memory");
    bool ok = run_search(&search, err);
    copy_findings(&search);
    processes_free(&search.candidates);
    profile_free(search.profile);
    return ok;
}

bool target_resolve(const struct settings *settings, long trusted_pid, struct target *target,
                    struct error *err)
{
    *target = (struct target){0};
    text_copy(target->name, sizeof target->name,
              settings->server ? settings->server : settings->backend);
    return name_process(settings, trusted_pid, target, err) &&
           (text_equal(settings->backend, "none") || search_for(settings, NULL, target, err));
}

bool target_resolve_source(const struct settings *settings, const struct source *source,
                           struct target *target, struct error *err)
{
    *target = (struct target){0};
    return search_for(settings, source, target, err);
}

void target_forget(struct target *target)
{
    text_wipe(target->password, sizeof target->password);
    text_wipe(target->token, sizeof target->token);
}
