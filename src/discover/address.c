/* The addresses that a server is set to listen on, and which of them to dial. */
#include <string.h>

#include "discover/profile.h"

/* The way from this host to a server whose container has a network of its own. */

static const char *dialled(const struct os_socket *outside)
{
    const char *address = outside->address;
    if (text_equal(address, "::"))
        return "::1";
    return !address[0] || text_equal(address, "0.0.0.0") ? "127.0.0.1" : address;
}

static bool is_advertised(const struct profile *profile, unsigned port, bool tls)
{
    for (size_t i = 0; i < profile->advertised_count; i++)
        if (profile->advertised[i].port == port && profile->advertised[i].tls == tls)
            return true;
    return false;
}

/* Podman shows only the outer port. That is the API's if it is advertised, or has its number. */
static int likelihood(const struct profile *profile, const struct container_port *port,
                      const struct endpoint *inside)
{
    int score = 0;
    if (port->inside)
        score = port->inside == inside->port;
    else
        score = 2 * is_advertised(profile, port->outside.port, inside->tls) +
                (port->outside.port == inside->port);
    return score ? 2 * score + !text_equal(port->outside.address, "::") : 0;
}

/* Where this host reaches what listens at `inside`: the port that is published for it, else the
 * container's own address. */
static bool published_find(const struct profile *profile, const struct container *container,
                           const struct endpoint *inside, struct os_socket *outside)
{
    int best = 0;
    outside->port = inside->port;
    text_copy(outside->address, sizeof outside->address, container->address);
    for (size_t i = 0; i < container->port_count; i++) {
        const struct container_port *port = &container->ports[i];
        int score = likelihood(profile, port, inside);
        if (score > best) {
            best = score;
            outside->port = port->outside.port;
            text_copy(outside->address, sizeof outside->address, dialled(&port->outside));
        }
    }
    return outside->address[0] != '\0';
}

/* Does a connection to this numeric address and port go into the container? `inside` is the port at
 * which it arrives, or 0 if that is not known. */
static bool published_leads_in(const struct container *container, const char *host, unsigned port,
                               unsigned *inside)
{
    for (size_t i = 0; i < container->port_count; i++) {
        const struct container_port *published = &container->ports[i];
        *inside = published->inside;
        if (published->outside.port == port && text_equal(dialled(&published->outside), host))
            return true;
    }
    *inside = port;
    return text_equal(container->address, host);
}

static bool is_wildcard(const char *host)
{
    return strpbrk(host, ".:") && !host[strspn(host, "0.:")];
}

const char *profile_numeric_host(const struct endpoint *endpoint)
{
    const char *host = endpoint->host;
    if (!endpoint->port || strchr(host, ':') || !host[strspn(host, "0123456789.")])
        return host;
    return text_equal_nocase(host, "localhost") ? "127.0.0.1" : NULL;
}

static bool is_loopback(const struct endpoint *endpoint)
{
    return endpoint->port && endpoint_host_is_loopback(endpoint->host);
}

bool profile_is_on_loopback(const struct profile_address *address)
{
    return !address->templated &&
           (is_loopback(&address->endpoint) || is_wildcard(address->endpoint.host));
}

static bool make_endpoint(const char *host, unsigned port, bool tls, struct endpoint *endpoint,
                          struct error *err)
{
    char url[2 * ENDPOINT_URL_MAX];
    bool bracket = strchr(host, ':') && host[0] != '[';
    text_format(url, sizeof url, "%s://%s%s%s:%u", tls ? "https" : "http", bracket ? "[" : "", host,
                bracket ? "]" : "", port);
    return endpoint_parse(url, endpoint, err);
}

bool profile_parse_address(const char *text, bool tls, struct endpoint *endpoint, struct error *err)
{
    char url[2 * ENDPOINT_URL_MAX];
    bool whole = strstr(text, "://") || text_starts_with(text, "unix:");
    text_format(url, sizeof url, "%s%s", whole ? "" : tls ? "https://" : "http://", text);
    return endpoint_parse(url, endpoint, err);
}

static struct profile_address *next_address(struct profile *profile, const char *origin,
                                            struct error *err)
{
    if (profile->address_count == PROFILE_ADDRESSES_MAX) {
        error_set(err, ERR_USAGE, "%s: over the limit of %d addresses", origin,
                  PROFILE_ADDRESSES_MAX);
        return NULL;
    }
    struct profile_address *address = &profile->addresses[profile->address_count];
    *address = (struct profile_address){0};
    text_copy(address->origin, sizeof address->origin, origin);
    return address;
}

static bool locate_socket(const struct source *source, struct profile_address *address,
                          struct error *err)
{
    char path[OS_PATH_MAX];
    char url[OS_PATH_MAX + 8];
    struct value named = {.text = address->endpoint.host, .origin = address->origin};
    if (!source_path(source, &named, path, err))
        return false;
    text_format(url, sizeof url, "%s:%s", address->endpoint.tls ? "unixs" : "unix", path);
    return endpoint_parse(url, &address->endpoint, err) || error_wrap(err, "%s", address->origin);
}

bool profile_add_url(struct profile *profile, const struct source *source, const char *url,
                     const char *origin, struct error *err)
{
    struct profile_address *address = next_address(profile, origin, err);
    if (!address)
        return false;
    if (strchr(url, '$'))
        return error_set(err, ERR_USAGE,
                         "%s: the address holds a variable, which bowout does not expand", origin);
    if (!endpoint_parse(url, &address->endpoint, err))
        return error_wrap(err, "%s", origin);
    if (!address->endpoint.port && !locate_socket(source, address, err))
        return false;
    profile->address_count++;
    return true;
}

/* Spaces part the hosts, but not inside {{ }}. */
static size_t host_length(const char *text)
{
    bool inside = false;
    const char *at = text;
    for (; *at && (inside || !strchr(" \t\n", *at)); at++)
        if (at[0] == at[1] && (at[0] == '{' || at[0] == '}'))
            inside = at[0] == '{';
    return (size_t)(at - text);
}

static bool read_port(const struct value *port, int *number, struct error *err)
{
    uint64_t magnitude = 0;
    bool negative = port->text[0] == '-';
    if (!text_to_u64(port->text + negative, 10, &magnitude) || magnitude > 65535)
        return error_set(err, ERR_USAGE, "%s: %s is not a port number", port->origin, port->key);
    *number = negative ? -1 : (int)magnitude;
    return true;
}

static bool add_host(struct profile *profile, const char *host, unsigned port, bool tls,
                     const char *origin, struct error *err)
{
    struct profile_address *address = next_address(profile, origin, err);
    if (!address)
        return false;
    address->templated = strstr(host, "{{") != NULL;
    if (!make_endpoint(address->templated ? "0.0.0.0" : host, port, tls, &address->endpoint, err))
        return error_wrap(err, "%s", origin);
    profile->address_count++;
    return true;
}

bool profile_add_hosts(struct profile *profile, const struct source *source,
                       const struct value *hosts, const struct value *port, int usual_port,
                       bool tls, struct error *err)
{
    int number = usual_port;
    if (port && !read_port(port, &number, err))
        return false;
    char origin[ORIGIN_MAX];
    text_copy(origin, sizeof origin, hosts->origin);
    if (port && !text_equal(port->origin, hosts->origin))
        text_append(origin, sizeof origin, ", port from %s", port->origin);
    for (const char *at = hosts->text; number > 0 && *(at += strspn(at, " \t\n"));) {
        char host[2 * ENDPOINT_URL_MAX];
        size_t length = host_length(at);
        bool is_socket = text_starts_with(at, "unix://");
        size_t skipped = is_socket ? strlen("unix") : 0;
        text_copy(host, sizeof host, !is_socket ? "" : tls ? "unixs" : "unix");
        text_append(host, sizeof host, "%.*s", (int)(length - skipped), at + skipped);
        at += length;
        if (!(is_socket ? profile_add_url(profile, source, host, hosts->origin, err)
                        : add_host(profile, host, (unsigned)number, tls, origin, err)))
            return false;
    }
    return true;
}

bool listening_covers(const struct listening *listening, const struct endpoint *endpoint)
{
    const char *host = profile_numeric_host(endpoint);
    if (!host || (listening->other_network && is_loopback(endpoint)))
        return false;
    for (size_t i = 0; i < listening->count; i++) {
        const struct os_socket *socket = &listening->sockets[i];
        if (socket->port == endpoint->port &&
            (is_wildcard(socket->address) || text_equal_nocase(socket->address, host)))
            return true;
    }
    return false;
}

bool listening_has_port(const struct listening *listening, unsigned port)
{
    for (size_t i = 0; i < listening->count; i++)
        if (listening->sockets[i].port == port)
            return true;
    return false;
}

bool listening_is_published(const struct listening *listening, const struct endpoint *endpoint)
{
    const char *host = endpoint->port ? profile_numeric_host(endpoint) : NULL;
    unsigned inside = 0;
    return host && listening->other_network &&
           published_leads_in(&listening->container, host, endpoint->port, &inside) &&
           (!inside || listening_has_port(listening, inside));
}

static bool same_place(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && text_equal_nocase(a->host, b->host);
}

bool profile_advertises(const struct profile *profile, const struct endpoint *endpoint)
{
    for (size_t i = 0; i < profile->advertised_count; i++)
        if (same_place(&profile->advertised[i], endpoint))
            return true;
    return false;
}

/* What a template gave shows in the sockets that the server has open on that port. */
static bool fill_template(const struct listening *listening, struct endpoint *endpoint)
{
    struct endpoint wanted = *endpoint;
    struct error ignored;
    bool found = false;
    for (size_t i = 0; i < listening->count && !(found && is_loopback(endpoint)); i++) {
        const struct os_socket *socket = &listening->sockets[i];
        const char *host = is_wildcard(socket->address) ? "0.0.0.0" : socket->address;
        if (socket->port == wanted.port && !text_starts_with(host, "fe80:"))
            found = make_endpoint(host, wanted.port, wanted.tls, endpoint, &ignored);
    }
    return found;
}

bool listening_endpoint(const struct listening *listening, size_t index, bool tls,
                        struct endpoint *endpoint)
{
    const struct os_socket *socket = &listening->sockets[index];
    struct error ignored;
    /* Go's wildcard takes both families, and shows as the IPv6 one even where that is off. */
    const char *any = listening->other_network ? listening->container.address : "127.0.0.1";
    const char *host = is_wildcard(socket->address) ? any : socket->address;
    return !text_starts_with(host, "fe80:") &&
           make_endpoint(host, socket->port, tls, endpoint, &ignored) &&
           listening_covers(listening, endpoint);
}

/* Turns a configured address into one that can be dialled from here. */
static bool make_dialable(const struct profile *profile, const struct listening *listening,
                          struct profile_address *address)
{
    struct endpoint *endpoint = &address->endpoint;
    struct error ignored;
    struct os_socket outside;
    if (address->templated && !fill_template(listening, endpoint))
        return false;
    if (listening->other_network && endpoint->port && !is_loopback(endpoint) &&
        published_find(profile, &listening->container, endpoint, &outside))
        return make_endpoint(outside.address, outside.port, endpoint->tls, endpoint, &ignored);
    if (!endpoint->port || !is_wildcard(endpoint->host))
        return !listening->other_network || !is_loopback(endpoint);
    if (!listening->other_network)
        return make_endpoint(strchr(endpoint->host, ':') ? "::1" : "127.0.0.1", endpoint->port,
                             endpoint->tls, endpoint, &ignored);
    for (size_t i = 0; i < profile->advertised_count; i++) {
        const struct endpoint *advertised = &profile->advertised[i];
        if (advertised->port && advertised->tls == endpoint->tls && !is_loopback(advertised) &&
            !is_wildcard(advertised->host)) {
            *endpoint = *advertised;
            return true;
        }
    }
    return false;
}

/* A file may have changed since the server read it, so what is open counts most. A token does not
 * cross a network in the clear if it need not, and a local address lasts through a shutdown. */
static int rank(const struct profile *profile, const struct listening *listening,
                const struct endpoint *endpoint)
{
    bool local = !endpoint->port || is_loopback(endpoint);
    bool open = listening_covers(listening, endpoint) ||
                listening_is_published(listening, endpoint) || !endpoint->port;
    bool favoured = profile->product->prefers_tls ? endpoint->tls : !endpoint->tls && local;
    return 16 * (open && listening->count > 0) + 8 * favoured + 4 * endpoint->tls + 2 * local + 1;
}

bool profile_choose_endpoint(const struct profile *profile, const struct listening *listening,
                             struct profile_address *chosen, struct error *err)
{
    int best = 0;
    for (size_t i = 0; i < profile->address_count; i++) {
        struct profile_address address = profile->addresses[i];
        int score = make_dialable(profile, listening, &address)
                        ? rank(profile, listening, &address.endpoint)
                        : 0;
        if (score > best) {
            best = score;
            *chosen = address;
        }
    }
    if (best)
        return true;
    if (profile->address_count == 0)
        return error_set(err, ERR_USAGE, "this %s has its API turned off", profile->product->name);
    return error_set(err, ERR_USAGE, "%s: %s; pass --endpoint", profile->addresses[0].origin,
                     listening->other_network
                         ? "the server has a network of its own, and no address that we can reach"
                         : "the address is a template, and no running server shows what it gives");
}

void profile_compare_variable(struct profile *profile, const struct source *source)
{
    const struct value *set =
        values_find(&source->environment, profile->product->variables.endpoint);
    struct endpoint named;
    struct error ignored;
    if (!set || !profile_parse_address(set->text, false, &named, &ignored))
        return;
    const char *host = profile_numeric_host(&named);
    for (size_t i = 0; i < profile->address_count; i++) {
        const struct endpoint *own = &profile->addresses[i].endpoint;
        if (own->port == named.port &&
            (!host || text_equal_nocase(own->host, host) || (own->port && is_wildcard(own->host))))
            return;
    }
    profile_note(&profile->notes, "environment", "correct or remove that variable",
                 "%s (%s) names %s, where the server is not set to listen", set->key, set->origin,
                 named.url);
}
