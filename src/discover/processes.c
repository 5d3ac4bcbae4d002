#include "discover/processes.h"

#include <stdlib.h>
#include <string.h>

#include "discover/k3s.h"

#define GENERATIONS_MAX 8

struct entry {
    long pid;
    long parent;
    const struct product *product;
    bool may_be_k3s;
};

struct table {
    struct entry *entries;
    size_t count;
    size_t capacity;
    bool failed;
};

static void add_entry(void *context, const struct os_listed *process)
{
    struct table *table = context;
    if (table->count == table->capacity) {
        size_t capacity = 2 * table->capacity + 256;
        struct entry *entries = realloc(table->entries, capacity * sizeof *entries);
        table->failed = table->failed || !entries;
        if (!entries)
            return;
        table->entries = entries;
        table->capacity = capacity;
    }
    /* A server that runs another program has a double for a moment. None forks to do its work. */
    const char *name = process->forked ? "" : process->name;
    bool may_be_k3s = k3s_may_be(name);
    table->entries[table->count++] =
        (struct entry){process->pid, process->parent,
                       may_be_k3s ? &PRODUCT_ETCD : product_by_program(name), may_be_k3s};
}

static bool descends_from(const struct table *table, const struct entry *entry, long ancestor)
{
    for (int generation = 0; entry && generation < GENERATIONS_MAX; generation++) {
        long parent = entry->parent;
        if (parent == ancestor)
            return true;
        entry = NULL;
        for (size_t i = 0; !entry && i < table->count; i++)
            if (table->entries[i].pid == parent)
                entry = &table->entries[i];
    }
    return false;
}

/* `consul members` and `etcd gateway` have the name of a server too. */
static bool starts_server(const struct product *product, const struct os_facts *facts)
{
    const char *program = buffer_next_string(&facts->arguments, NULL);
    const char *first = program ? buffer_next_string(&facts->arguments, program) : NULL;
    if (product->subcommand)
        return first && text_equal(first, product->subcommand);
    return program && (!first || first[0] == '-');
}

static bool embeds_etcd(long pid, const struct os_facts *facts, struct candidates *found)
{
    char config[OS_PATH_MAX];
    enum k3s_store store = k3s_look(pid, facts, config);
    if (store == K3S_OTHER_STORE)
        found->k3s_without_etcd = pid;
    return store == K3S_ETCD;
}

static bool is_main_process(void *unit, long pid)
{
    return init_unit_of_main(pid, unit);
}

void processes_owner(const struct os_process *process, struct init_unit *unit)
{
    long pid = os_process_pid(process);
    struct container container;
    if (container_is_another_pod(pid)) {
        *unit = (struct init_unit){.owner = INIT_OWNER_KUBELET};
    } else if (container_of_process(pid, &container) &&
               container_find_launcher(&container, is_main_process, unit)) {
        unit->contains = true;
        if (container.interrupts)
            unit->stop_signal = OS_SIGNAL_INTERRUPT;
    } else {
        init_unit_of(process, unit);
    }
}

static bool is_service(long pid)
{
    struct error ignored;
    struct init_unit unit = {0};
    struct os_process *process = os_process_open(pid, &ignored);
    if (process)
        processes_owner(process, &unit);
    os_process_close(process);
    return unit.owner == INIT_OWNER_UNIT;
}

static enum trust judge(const struct candidate *candidate, const struct os_facts *facts,
                        enum trust vouched)
{
    if (vouched == TRUST_FULL || facts->owner_trusted)
        return TRUST_FULL;
    if (text_equal(facts->owner + (facts->owner[0] == '_'), candidate->product->name) ||
        candidate->container.monitor || is_service(candidate->pid))
        return TRUST_ACCOUNT;
    return candidate->installed ? vouched : TRUST_NONE;
}

static bool add_candidate(long pid, const struct product *product, const struct os_facts *facts,
                          enum trust vouched, struct candidates *found, struct error *err)
{
    struct candidate *items = realloc(found->items, (found->count + 1) * sizeof *items);
    if (!items)
        return error_set(err, ERR_SYSTEM, "out of memory");
    found->items = items;
    struct candidate *candidate = &items[found->count++];
    *candidate = (struct candidate){
        .pid = pid,
        .parent = facts->parent,
        .product = product,
        .installed = facts->program_installed &&
                     product_by_program(source_file_name(facts->program)) == product,
        .other_network = facts->other_network,
    };
    text_copy(candidate->owner, sizeof candidate->owner, facts->owner);
    struct container *container = &candidate->container;
    bool on_host = container_of_process(pid, container) && !container->of_kubelet;
    candidate->apart =
        facts->other_network && !(on_host && (container->port_count || is_service(pid)));
    candidate->trust = judge(candidate, facts, vouched);
    return true;
}

static int by_product_and_pid(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = strcmp(a->product->name, b->product->name);
    return order ? order : (a->pid > b->pid) - (a->pid < b->pid);
}

static bool is_launched_by(long pid, long launcher)
{
    struct container container;
    return container_of_process(pid, &container) && container_is_launched_by(&container, launcher);
}

static bool scan(long ancestor, const struct product *product, enum trust vouched,
                 struct candidates *found, struct error *err)
{
    struct table table = {0};
    bool ok = os_inspect_list(add_entry, &table, err) &&
              (!table.failed || error_set(err, ERR_SYSTEM, "out of memory"));
    for (size_t i = 0; ok && i < table.count; i++) {
        const struct entry *entry = &table.entries[i];
        if (!entry->product || (product && !product_is_kind_of(entry->product, product)) ||
            (ancestor && !descends_from(&table, entry, ancestor) &&
             !is_launched_by(entry->pid, ancestor)))
            continue;
        struct os_facts facts;
        struct error gone;
        if (os_inspect_process(entry->pid, &facts, &gone) &&
            (entry->may_be_k3s ? embeds_etcd(entry->pid, &facts, found)
                               : starts_server(entry->product, &facts)))
            ok = add_candidate(entry->pid, entry->product, &facts, vouched, found, err);
        os_inspect_free(&facts);
    }
    free(table.entries);
    if (found->count > 1)
        qsort(found->items, found->count, sizeof *found->items, by_product_and_pid);
    return ok;
}

bool processes_find(const struct product *product, struct candidates *found, struct error *err)
{
    return scan(0, product, TRUST_NONE, found, err);
}

static bool mentions(const struct buffer *list, const char *text)
{
    for (const char *at = NULL; (at = buffer_next_string(list, at)) && !text_equal(at, "--");)
        if (strstr(at, text))
            return true;
    return false;
}

/* A server whose program has been given another name still shows in how it was started. */
static const struct product *product_by_settings(const struct os_facts *facts,
                                                 const struct product *expected)
{
    const struct buffer *arguments = &facts->arguments;
    if (starts_server(&PRODUCT_ETCD, facts) &&
        (mentions(arguments, "-listen-client-urls") ||
         mentions(&facts->environment, "ETCD_LISTEN_CLIENT_URLS=") ||
         (expected == &PRODUCT_ETCD && mentions(arguments, "-config-file"))))
        return &PRODUCT_ETCD;
    if (product_is_kind_of(expected, &PRODUCT_VAULT))
        return starts_server(expected, facts) && mentions(arguments, "-config") ? expected : NULL;
    if (!starts_server(&PRODUCT_CONSUL, facts))
        return NULL;
    if (mentions(arguments, "-config-dir") || mentions(arguments, "-config-file"))
        return &PRODUCT_CONSUL;
    return expected && expected->subcommand ? expected : NULL;
}

static const struct product *product_by_name(const struct os_facts *facts)
{
    const char *called = buffer_text(&facts->arguments);
    const struct product *product = product_by_program(source_file_name(called));
    if (!product)
        product = product_by_program(source_file_name(facts->program));
    return product && starts_server(product, facts) ? product : NULL;
}

bool processes_find_under(long pid, const struct product *product, enum trust vouched,
                          struct candidates *found, struct error *err)
{
    struct os_facts facts;
    bool ok = os_inspect_process(pid, &facts, err);
    const struct product *own = ok ? product_by_name(&facts) : NULL;
    if (ok && !own && embeds_etcd(pid, &facts, found))
        own = &PRODUCT_ETCD;
    if (ok && !own)
        ok = scan(pid, product, vouched, found, err);
    if (ok && !own && !found->count)
        own = product_by_settings(&facts, product);
    if (own && (!product || product_is_kind_of(own, product)))
        ok = add_candidate(pid, own, &facts, vouched, found, err);
    os_inspect_free(&facts);
    return ok;
}

bool processes_lack_cluster(const struct candidates *found, struct error *why)
{
    if (found->count || !found->k3s_without_etcd)
        return false;
    error_set(why, ERR_USAGE,
              "there is no cluster to protect: k3s (pid %ld) runs no etcd, and keeps its data in "
              "SQLite or in a store elsewhere",
              found->k3s_without_etcd);
    return true;
}

void processes_free(struct candidates *found)
{
    free(found->items);
    *found = (struct candidates){0};
}

bool processes_fill_source(const struct os_facts *facts, struct source *source, struct error *err)
{
    char origin[VALUES_KEY_MAX + 32];
    const char *at = buffer_next_string(&facts->arguments, NULL);
    bool ok = true;
    source->confined = !facts->owner_trusted;
    text_copy(source->workdir, sizeof source->workdir, facts->workdir);
    text_format(origin, sizeof origin, "the arguments of pid %ld", source->pid);
    while (ok && at && (at = buffer_next_string(&facts->arguments, at)))
        ok = values_add(&source->words, "", at, origin, 0, err);
    char config[OS_PATH_MAX];
    if (ok && k3s_look(source->pid, facts, config) == K3S_ETCD)
        ok = values_add(&source->files, "", config, "k3s", 0, err);
    text_format(origin, sizeof origin, "the environment of pid %ld", source->pid);
    return ok && source_add_environment(source, &facts->environment, origin, err);
}

bool processes_distrust(const struct candidate *candidate, struct error *err)
{
    return error_set(err, ERR_USAGE,
                     "pid %ld looks like %s, but it runs as %s, and anyone can start such a "
                     "process; if it is the server, name it with %s",
                     candidate->pid, candidate->product->name, candidate->owner,
                     candidate->installed ? "--pid or --server-config"
                                          : "--server-config or --endpoint");
}

bool processes_read(const struct candidate *candidate, struct profile *profile, struct error *err)
{
    const struct product *product = candidate->product;
    profile->product = product;
    if (candidate->trust == TRUST_NONE)
        return processes_distrust(candidate, err);
    struct os_facts facts;
    struct source source = {.pid = candidate->pid};
    bool ok = os_inspect_process(candidate->pid, &facts, err) &&
              processes_fill_source(&facts, &source, err);
    /* Without its variables, we could take etcd's default address for the one that it has. */
    if (ok && !facts.environment_known && !product->subcommand &&
        !mentions(&facts.arguments, "-listen-client-urls") &&
        !mentions(&facts.arguments, "-config-file"))
        ok = error_set(err, ERR_USAGE, "cannot read the environment of pid %ld; run as root",
                       candidate->pid);
    ok = ok && product->read(&source, profile, err);
    os_inspect_free(&facts);
    source_free(&source);
    return ok;
}

void processes_listening(const struct candidate *candidate, struct listening *listening)
{
    listening->other_network = candidate->other_network;
    listening->container = candidate->container;
    listening->known = os_inspect_sockets(candidate->pid, listening->sockets, PROFILE_SOCKETS_MAX,
                                          &listening->count);
}

static enum os_listener who_listens(const struct candidate *candidate,
                                    const struct endpoint *endpoint)
{
    struct error ignored;
    struct listening listening = {0};
    if (candidate->other_network)
        processes_listening(candidate, &listening);
    if (listening_is_published(&listening, endpoint))
        return OS_LISTENER_PROCESS;
    const char *host = profile_numeric_host(endpoint);
    struct os_process *process = host ? os_process_open(candidate->pid, &ignored) : NULL;
    enum os_listener listener =
        process ? os_process_listener(process, host, endpoint->port) : OS_LISTENER_OTHER;
    os_process_close(process);
    return listener;
}

bool processes_serves(const struct candidate *candidate, const struct endpoint *endpoint)
{
    struct listening listening = {0};
    if (endpoint->port)
        processes_listening(candidate, &listening);
    return listening_is_published(&listening, endpoint) ||
           ((!endpoint->port || listening_covers(&listening, endpoint)) &&
            who_listens(candidate, endpoint) == OS_LISTENER_PROCESS);
}

bool processes_may_name(const struct candidate *candidate, const struct endpoint *endpoint,
                        struct error *err)
{
    if (candidate->trust == TRUST_FULL)
        return true;
    enum os_listener listener = who_listens(candidate, endpoint);
    /* It may be starting or stopping, or we may not be root. */
    bool undecided = listener == OS_LISTENER_NOBODY ||
                     (listener == OS_LISTENER_UNKNOWN && !candidate->other_network);
    if (listener == OS_LISTENER_PROCESS || (undecided && candidate->trust == TRUST_ACCOUNT))
        return true;
    return error_set(err, ERR_USAGE,
                     "pid %ld, which runs as %s, is set to listen at %s but is not seen to; if "
                     "that is the server, pass --endpoint",
                     candidate->pid, candidate->owner, endpoint->url);
}
