/* The raft ports of the members that do not answer us, each tried at its own pace. */
#include "backend/hashicorp/hashicorp.h"

#define PATIENCE_MS 1000

enum port raft_ports_try(struct raft_ports *ports, struct net *net, const char *address)
{
    size_t at = 0;
    while (at < ports->count && !text_equal(ports->items[at].address, address))
        at++;
    if (at == COUNT_OF(ports->items))
        return PORT_SILENT;
    if (at == ports->count)
        text_copy(ports->items[ports->count++].address, RAFT_ADDRESS_MAX, address);
    char url[RAFT_ADDRESS_MAX + 8];
    text_format(url, sizeof url, "http://%s", address);
    struct peer_probe_target target = {.url = url, .patience_ms = PATIENCE_MS};
    peer_probe_take(&ports->items[at].peer_probe, net, &target);
    return ports->items[at].peer_probe.port;
}

void raft_ports_end(struct raft_ports *ports)
{
    for (size_t i = 0; i < ports->count; i++)
        peer_probe_end(&ports->items[i].peer_probe);
}
