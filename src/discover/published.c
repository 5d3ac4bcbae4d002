#include "discover/published.h"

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

bool published_find(const struct profile *profile, const struct container *container,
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

bool published_leads_in(const struct container *container, const char *host, unsigned port,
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
