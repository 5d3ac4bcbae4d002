#include "server/target.h"

#include <limits.h>
#include <stdlib.h>

#include "discover/choose.h"
#include "discover/profile.h"
#include "init/init.h"
#include "os/system.h"
#include "os/textfile.h"
#include "util/log.h"

struct search {
    const struct settings *settings;
    struct target *target;
    const struct source *source;   /* of an etcd that has yet to start; usually NULL */
    const struct product *product; /* NULL until it is known */
    struct candidates candidates;
    const struct candidate *process; /* the one that is the server; NULL if none is */
    struct profile *profile;
    enum presence presence; /* why none is, as far as that is known */
    struct error unknown;   /* why its configuration could not be read */
};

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
    struct init_unit unit;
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
        ok = init_find_unit(settings->unit, &unit, &target->pid, err);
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
    if (!product || (search->product && !product_is_kind_of(product, search->product)))
        return;
    if (!search->product)
        text_copy(search->target->origins.backend, ORIGIN_MAX, origin);
    search->product = product;
    search->target->product = product;
    search->target->ops = backend_find(product->backend);
}

/* The process that was named may be a wrapper, with the server below it. */
static bool find_below_named(struct search *search, struct error *err)
{
    const struct settings *settings = search->settings;
    struct target *target = search->target;
    enum trust vouched = target->pid_source == PID_TRUSTED ? TRUST_FULL : TRUST_NAMED;
    if (target->pid_source == PID_PIDFILE && !os_inspect_wrote(target->pid, settings->pidfile))
        vouched = TRUST_NONE;
    search->presence = PRESENCE_MISNAMED;
    if (!target->pid && target->pid_source == PID_PIDFILE)
        return error_set(err, ERR_USAGE, "the pidfile %s is missing or empty", settings->pidfile);
    if (!target->pid)
        return error_set(err, ERR_USAGE, "%s has no running process", target->origins.pid);
    if (!processes_find_under(target->pid, search->product, vouched, &search->candidates, err)) {
        if (err->kind == ERR_NOT_FOUND)
            return error_set(err, ERR_USAGE, "no process has pid %ld (from %s)", target->pid,
                             target->origins.pid);
        search->presence = PRESENCE_UNKNOWN;
        return false;
    }
    if (processes_lack_cluster(&search->candidates, err)) {
        search->presence = PRESENCE_UNKNOWN;
        return false;
    }
    if (search->candidates.count == 0)
        return error_set(err, ERR_USAGE, "pid %ld (from %s) is no %s server, and has started none",
                         target->pid, target->origins.pid,
                         search->product ? search->product->name : PRODUCT_TITLES);
    search->presence = PRESENCE_UNKNOWN;
    if (search->candidates.count > 1 && target->endpoint.url[0])
        search->process = choose_by_endpoint(&search->candidates, &target->endpoint);
    else if (search->candidates.count > 1 && !choose_narrow(&search->candidates, settings->server))
        return choose_ask(&search->candidates, err);
    if (search->candidates.count == 1)
        search->process = &search->candidates.items[0];
    /* A unit's server is the one in its container, and not the runtime's process that waits. */
    if (search->process && settings->unit && target->pid_source == PID_TRUSTED &&
        search->process->container.monitor &&
        container_is_launched_by(&search->process->container, target->pid))
        target->pid = search->process->pid;
    return search->process || choose_ask(&search->candidates, err);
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
    if (processes_lack_cluster(&search->candidates, err))
        return false;
    const char *name = search->settings->server;
    if (!choose_narrow(&search->candidates, name))
        processes_free(&search->candidates);
    if (search->candidates.count > 1) {
        search->presence = PRESENCE_AMBIGUOUS;
        return choose_ask(&search->candidates, err);
    }
    if (search->candidates.count == 1) {
        search->process = &search->candidates.items[0];
        return true;
    }
    search->presence = PRESENCE_MISNAMED;
    if (name && !product_find(name))
        return error_set(err, ERR_USAGE, "no server here goes by '%.100s'", name);
    return error_set(err, ERR_USAGE, "no %s server runs on this host",
                     name              ? name
                     : search->product ? search->product->name
                                       : PRODUCT_TITLES);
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

static bool is_among(unsigned port, const unsigned *ports, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ports[i] == port)
            return true;
    return false;
}

static void add_detour(struct target *target, const struct product *product,
                       const struct endpoint *endpoint)
{
    for (size_t i = 0; i < target->detour_count; i++)
        if (text_equal(target->detours[i].url, endpoint->url))
            return;
    size_t at = target->detour_count++;
    bool usual = is_among(endpoint->port, product->ports, COUNT_OF(product->ports));
    for (; at > 0; at--) {
        unsigned before = target->detours[at - 1].port;
        bool settled = is_among(before, product->ports, COUNT_OF(product->ports)) ||
                       (!usual && before <= endpoint->port);
        if (settled)
            break;
        target->detours[at] = target->detours[at - 1];
    }
    target->detours[at] = *endpoint;
}

/* Its sockets that are not known to be for something else. So a server that is still starting, and
 * has opened only those for its peers, has none. */
static void find_detours(const struct search *search, const struct listening *listening)
{
    const struct product *product = search->product;
    const struct profile *profile = search->profile;
    struct target *target = search->target;
    for (size_t i = 0; i < listening->count && target->detour_count < TARGET_DETOURS_MAX; i++) {
        struct endpoint endpoint;
        if (listening_endpoint(listening, i, false, &endpoint) &&
            !is_among(endpoint.port, product->other_ports, COUNT_OF(product->other_ports)) &&
            !is_among(endpoint.port, profile->other_ports, profile->other_port_count) &&
            processes_serves(search->process, &endpoint))
            add_detour(target, product, &endpoint);
    }
}

/* What runs beats what is written: the files may be wrong for it, or no longer parse. */
static bool use_open_socket(struct search *search, const struct error *cause)
{
    struct listening listening = {0};
    struct target *target = search->target;
    char origin[64];
    if (!search->process || search->process->trust < TRUST_ACCOUNT ||
        search->process->other_network || search->settings->server_config)
        return false;
    processes_listening(search->process, &listening);
    find_detours(search, &listening);
    if (target->detour_count == 0)
        return false;
    target->unreadable = *cause;
    target->from_files = target->outdated = true;
    text_format(origin, sizeof origin, "the sockets of pid %ld", search->process->pid);
    return set_endpoint(target, &target->detours[0], origin);
}

static bool use_configured_endpoint(struct search *search, struct error *err)
{
    struct listening listening = {0};
    struct profile_address address;
    struct target *target = search->target;
    const struct candidate *process = search->process;
    if (process && process->trust != TRUST_NONE)
        processes_listening(process, &listening);
    if (!profile_choose_endpoint(search->profile, &listening, &address, err))
        return use_open_socket(search, err);
    if (!process || search->settings->server_config)
        return set_endpoint(target, &address.endpoint, address.origin);
    if (!processes_may_name(process, &address.endpoint, err))
        return use_open_socket(search, err);
    target->from_files = true;
    if (address.endpoint.port && !listening.other_network && listening.count) {
        bool by_name = !profile_numeric_host(&address.endpoint);
        target->outdated = by_name ? !listening_has_port(&listening, address.endpoint.port)
                                   : !listening_covers(&listening, &address.endpoint);
    }
    if (target->outdated || !address.endpoint.port)
        find_detours(search, &listening);
    return set_endpoint(target, &address.endpoint, address.origin);
}

/* With no server in sight, the one product whose variable is set is the one that is meant. */
static void guess_product_by_variable(struct search *search)
{
    const struct product *only = NULL;
    for (size_t i = 0; PRODUCTS[i]; i++) {
        if (PRODUCTS[i]->has_balancer || !os_getenv(PRODUCTS[i]->variables.endpoint))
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
    if (!hopeless)
        guess_product_by_variable(search);
    bool valid =
        hopeless || !search->product ||
        choose_read_variable(search->product, search->settings->unit_variables, &listed, err);
    /* A unit's variable counts as it does in that unit's hook. */
    bool supervised = target->pid_source == PID_TRUSTED || search->source || listed.of_unit;
    if (!valid && !supervised)
        return false;
    if (!valid)
        listed.count = 0;
    const char *variable = listed.origin;
    const struct endpoint *own = choose_own_endpoint(&listed, search->process, search->profile);
    if (own && (!search->process || search->process->trust != TRUST_NONE))
        return set_endpoint(target, own, variable);
    if (search->product && search->product->has_balancer)
        listed.count = 0;
    if (listed.count && target->configured && profile_numeric_host(&listed.items[0]))
        profile_note(&search->profile->notes, "environment", "correct or unset that variable",
                     "%s names no address of this host's %s", variable, search->product->name);
    if (target->configured && (listed.count != 1 || supervised))
        return use_configured_endpoint(search, err);
    if (listed.count == 0 || supervised) {
        *err = search->unknown;
        return use_open_socket(search, err);
    }
    target->unproven = true;
    return set_endpoint(target, &listed.items[0], variable);
}

static bool guess_product_by_port(struct search *search, struct error *err)
{
    unsigned port = search->target->endpoint.port;
    set_product(search, product_guess(search->settings->server), "the server's name");
    for (size_t i = 0; PRODUCTS[i]; i++)
        if ((PRODUCTS[i]->ports[0] == port || PRODUCTS[i]->ports[1] == port) && !search->product)
            set_product(search, product_find(PRODUCTS[i]->backend), "the endpoint's port");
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
    if (search->process && search->process->trust != TRUST_NONE) {
        target->server_pid = search->process->pid;
        target->parent_pid = search->process->parent;
    }
    text_copy(target->data_dir, sizeof target->data_dir, profile->data_dir);
    text_copy(target->member, sizeof target->member, profile->name);
    target->traits = profile->traits;
    target->raft_timeout_ms = profile->raft_timeout_ms;
    target->peer_port = profile->peer_port;
    text_copy(target->advertised, sizeof target->advertised, profile->advertised[0].url);
    text_copy(target->seal_url, sizeof target->seal_url, profile->seal_url);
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
    return target_complete(settings, search->profile, target, err);
}

bool target_resolve(const struct settings *settings, long trusted_pid, const struct source *source,
                    struct target *target, enum presence *presence, struct error *err)
{
    struct search search = {.settings = settings, .target = target, .source = source};
    *target = (struct target){0};
    *presence = PRESENCE_UNKNOWN;
    if (!source && !name_process(settings, trusted_pid, target, err))
        return false;
    if (text_equal(settings->backend, "none"))
        return true;
    search.profile = calloc(1, sizeof *search.profile);
    if (!search.profile)
        return error_set(err, ERR_SYSTEM, "out of memory");
    init_variables_read(settings->unit_variables);
    bool ok = run_search(&search, err);
    if (!target->endpoint.url[0])
        *presence = search.presence;
    copy_findings(&search);
    processes_free(&search.candidates);
    profile_free(search.profile);
    return ok;
}

void target_forget(struct target *target)
{
    text_wipe(target->password, sizeof target->password);
    text_wipe(target->token, sizeof target->token);
}
