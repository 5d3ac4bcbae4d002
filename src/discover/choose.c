#include "discover/choose.h"

#include <stdlib.h>
#include <string.h>

#include "os/system.h"

/* The unit's or, with NULL, our own. */
static const char *variable(const struct init_variables *unit, const char *name,
                            char origin[ORIGIN_MAX])
{
    text_copy(origin, ORIGIN_MAX, name);
    if (!name)
        return NULL;
    return unit ? init_variables_get(unit, name, origin, ORIGIN_MAX) : os_getenv(name);
}

bool choose_read_variable(const struct product *product, const struct init_variables *unit,
                          struct client_endpoints *endpoints, struct error *err)
{
    const struct client_variables *names = &product->variables;
    char *origin = endpoints->origin;
    if (os_getenv(names->endpoint))
        unit = NULL;
    endpoints->of_unit = unit != NULL;
    /* For an address with no scheme, etcdctl goes by whether it has TLS files. */
    bool tls = names->tls
                   ? values_is_true(variable(unit, names->tls, origin))
                   : variable(unit, names->cacert, origin) || variable(unit, names->cert, origin);
    endpoints->count = 0;
    for (const char *at = variable(unit, names->endpoint, origin);
         at && *(at += strspn(at, ", \t"));) {
        char text[2 * ENDPOINT_URL_MAX];
        size_t length = strcspn(at, ",");
        text_copy_n(text, sizeof text, at, length);
        at += length;
        if (endpoints->count == CHOOSE_ENDPOINTS_MAX)
            return error_set(err, ERR_USAGE, "%s has more than %d addresses", origin,
                             CHOOSE_ENDPOINTS_MAX);
        if (!profile_parse_address(text_trim(text), tls, &endpoints->items[endpoints->count++],
                                   err))
            return error_wrap(err, "%s", origin);
    }
    return true;
}

static bool is_configured(const struct profile *profile, const struct endpoint *endpoint)
{
    for (size_t i = 0; i < profile->address_count; i++)
        if (text_equal(profile->addresses[i].endpoint.url, endpoint->url))
            return true;
    return profile_advertises(profile, endpoint);
}

const struct endpoint *choose_own_endpoint(const struct client_endpoints *endpoints,
                                           const struct candidate *candidate,
                                           const struct profile *profile)
{
    for (size_t i = 0; i < endpoints->count; i++)
        if ((candidate && processes_serves(candidate, &endpoints->items[i])) ||
            (profile && is_configured(profile, &endpoints->items[i])))
            return &endpoints->items[i];
    return NULL;
}

/* What a candidate's configuration says of it, for telling it from the others. */
struct summary {
    char name[256];
    char url[ENDPOINT_URL_MAX];
    char data_dir[OS_PATH_MAX];
    unsigned traits;
    bool advertises;
};

static struct summary summarise(const struct candidate *candidate, const struct endpoint *endpoint)
{
    struct summary summary = {0};
    struct listening listening;
    struct profile_address address;
    struct error ignored;
    struct profile *profile = calloc(1, sizeof *profile);
    if (profile && processes_read(candidate, profile, &ignored)) {
        text_copy(summary.name, sizeof summary.name, profile->name);
        text_copy(summary.data_dir, sizeof summary.data_dir, profile->data_dir);
        summary.traits = profile->traits;
        summary.advertises = endpoint && profile_advertises(profile, endpoint);
        processes_listening(candidate, &listening);
        if (profile_choose_endpoint(profile, &listening, &address, &ignored))
            text_copy(summary.url, sizeof summary.url, address.endpoint.url);
    }
    profile_free(profile);
    return summary;
}

const struct candidate *choose_by_endpoint(const struct candidates *candidates,
                                           const struct endpoint *endpoint)
{
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->items[i];
        if (profile_numeric_host(endpoint) ? processes_serves(candidate, endpoint)
                                           : summarise(candidate, endpoint).advertises)
            return candidate;
    }
    return NULL;
}

/* PRODUCT, MEMBER, PID, PRODUCT:MEMBER or PRODUCT:PID. */
static bool goes_by(const struct candidate *candidate, const char *name)
{
    char prefix[32];
    uint64_t pid = 0;
    text_format(prefix, sizeof prefix, "%s:", candidate->product->name);
    if (product_find(name))
        return product_find(name) == candidate->product;
    if (text_starts_with(name, prefix))
        name += strlen(prefix);
    return (text_to_u64(name, 10, &pid) && pid == (uint64_t)candidate->pid) ||
           (*name && text_equal_nocase(summarise(candidate, NULL).name, name));
}

void choose_describe(const struct candidates *candidates, struct error *err)
{
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->items[i];
        struct summary summary = summarise(candidate, NULL);
        text_append(err->text, sizeof err->text, "%s %s:", i ? "," : "", candidate->product->name);
        if (summary.name[0])
            text_append(err->text, sizeof err->text, "%s (pid %ld, ", summary.name, candidate->pid);
        else
            text_append(err->text, sizeof err->text, "%ld (", candidate->pid);
        text_append(err->text, sizeof err->text, "%s)",
                    summary.url[0] ? summary.url : "address unknown");
    }
}

bool choose_may_keep_data_in(const struct candidate *candidate, const char *data_dir)
{
    struct summary summary = summarise(candidate, NULL);
    return !data_dir[0] || !summary.data_dir[0] || text_equal(summary.data_dir, data_dir);
}

bool choose_ask(const struct candidates *candidates, struct error *err)
{
    error_set(err, ERR_USAGE, "%zu servers run here; choose one with --server:", candidates->count);
    choose_describe(candidates, err);
    return false;
}

typedef bool predicate(const struct candidate *candidate, const void *context);

/* Changes nothing, and returns false, if none would be kept. */
static bool keep(struct candidates *candidates, predicate *wanted, const void *context)
{
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++)
        if (wanted(&candidates->items[i], context))
            candidates->items[kept++] = candidates->items[i];
    if (kept)
        candidates->count = kept;
    return kept > 0;
}

static bool is_this_hosts(const struct candidate *candidate, const void *context)
{
    (void)context;
    return candidate->trust != TRUST_NONE && !candidate->apart;
}

static bool is_named(const struct candidate *candidate, const void *name)
{
    return goes_by(candidate, name);
}

/* A client agent often runs beside another product's server. */
static bool is_no_ignored_client(const struct candidate *candidate, const void *context)
{
    (void)context;
    return !candidate->product->ignores_clients ||
           !(summarise(candidate, NULL).traits & TRAIT_CLIENT);
}

static bool is_no_rival(const struct candidate *candidate, const void *context)
{
    const struct candidate *winner = context;
    return candidate->product != winner->product || candidate->pid == winner->pid;
}

static bool is_no_published_rival(const struct candidate *candidate, const void *context)
{
    const struct product *product = context;
    return candidate->product != product || !candidate->other_network;
}

/* A server on the host's own network comes before those of its product that containers publish. */
static void prefer_our_network(struct candidates *candidates, const struct product *product)
{
    for (size_t i = 0; i < candidates->count; i++)
        if (candidates->items[i].product == product && !candidates->items[i].other_network)
            keep(candidates, is_no_published_rival, product);
}

/* A client's variable that points at exactly one server of its product picks that one. */
static void follow_variable(struct candidates *candidates, const struct product *product)
{
    struct client_endpoints endpoints;
    struct error ignored;
    struct candidate winner = {0};
    size_t matches = 0;
    if (!choose_read_variable(product, NULL, &endpoints, &ignored))
        return;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->items[i];
        if (candidate->product == product && choose_own_endpoint(&endpoints, candidate, NULL)) {
            winner = *candidate;
            matches++;
        }
    }
    if (matches == 1)
        keep(candidates, is_no_rival, &winner);
}

bool choose_explain_passed_over(const struct candidate *candidate, struct error *why)
{
    if (candidate->trust == TRUST_NONE)
        processes_distrust(candidate, why);
    else if (candidate->apart)
        error_set(why, ERR_USAGE,
                  "the %s with pid %ld is in a network of its own; if you mean it, pass --pid",
                  candidate->product->name, candidate->pid);
    return !is_this_hosts(candidate, NULL);
}

bool choose_narrow(struct candidates *candidates, const char *name)
{
    if (!keep(candidates, is_this_hosts, NULL) || (name && !keep(candidates, is_named, name)))
        return false;
    if (candidates->count > 1)
        keep(candidates, is_no_ignored_client, NULL);
    for (size_t i = 0; candidates->count > 1 && PRODUCTS[i]; i++) {
        follow_variable(candidates, PRODUCTS[i]);
        prefer_our_network(candidates, PRODUCTS[i]);
    }
    return true;
}
