/* Which process listens at an address. */
#include "os/inspect.h"
#include "os/process.h"
#include "os/windows/process_table.h"

#include <ws2tcpip.h>

#include <iphlpapi.h>
#include <stdlib.h>
#include <string.h>

struct listener {
    ADDRESS_FAMILY family;
    const void *address;
    unsigned port;
    DWORD pid;
};

static void *read_listeners(ADDRESS_FAMILY family)
{
    DWORD size = 16 << 10;

    for (int tries = 0; tries < 5; tries++) {
        void *table = malloc(size);
        if (table && GetExtendedTcpTable(table, &size, FALSE, family, TCP_TABLE_OWNER_PID_LISTENER,
                                         0) == NO_ERROR)
            return table;
        free(table);
        size *= 2; /* of what it asked for: the table may grow again */
    }
    return NULL;
}

static bool visit_listeners(void (*visit)(void *context, const struct listener *listener),
                            void *context)
{
    MIB_TCPTABLE_OWNER_PID *four = read_listeners(AF_INET);
    MIB_TCP6TABLE_OWNER_PID *six = read_listeners(AF_INET6); /* IPv6 may be turned off */
    bool ok = four != NULL;

    for (DWORD i = 0; four && i < four->dwNumEntries; i++) {
        const MIB_TCPROW_OWNER_PID *row = four->table + i;
        visit(context, &(struct listener){AF_INET, &row->dwLocalAddr,
                                          ntohs((u_short)row->dwLocalPort), row->dwOwningPid});
    }
    for (DWORD i = 0; six && i < six->dwNumEntries; i++) {
        const MIB_TCP6ROW_OWNER_PID *row = six->table + i;
        visit(context, &(struct listener){AF_INET6, row->ucLocalAddr,
                                          ntohs((u_short)row->dwLocalPort), row->dwOwningPid});
    }
    free(four);
    free(six);
    return ok;
}

struct collection {
    DWORD pid;
    struct os_socket *sockets;
    size_t count;
    size_t most;
};

static void collect(void *context, const struct listener *listener)
{
    struct collection *found = context;

    if (listener->pid != found->pid || found->count == found->most)
        return;
    struct os_socket *next = &found->sockets[found->count];
    next->port = listener->port;
    if (inet_ntop(listener->family, listener->address, next->address, sizeof next->address))
        found->count++;
}

bool os_inspect_sockets(long pid, struct os_socket *sockets, size_t most, size_t *count)
{
    struct collection found = {.pid = (DWORD)pid, .sockets = sockets, .most = most};
    bool known = visit_listeners(collect, &found);
    *count = found.count;
    return known;
}

bool os_inspect_is_dialled(long pid, unsigned port, unsigned other_port)
{
    (void)pid;
    (void)port;
    (void)other_port;
    return true; /* connections are not looked into on Windows */
}

enum fit {
    FIT_NONE,
    FIT_DUAL_STACK,
    FIT_WILDCARD,
    FIT_EXACT,
};

/* For the listener that a connection would reach: the one whose address fits most closely. */
struct search {
    ADDRESS_FAMILY family;
    const void *address;
    unsigned port;
    enum fit fit;
    DWORD pid;
};

static void consider(void *context, const struct listener *listener)
{
    static const BYTE ANY[sizeof(IN6_ADDR)];
    struct search *search = context;
    size_t size = listener->family == AF_INET ? sizeof(IN_ADDR) : sizeof(IN6_ADDR);
    bool wildcard = memcmp(listener->address, ANY, size) == 0;
    enum fit fit = FIT_NONE;

    if (listener->family != search->family)
        fit = wildcard && listener->family == AF_INET6 ? FIT_DUAL_STACK : FIT_NONE;
    else if (wildcard)
        fit = FIT_WILDCARD;
    else if (memcmp(listener->address, search->address, size) == 0)
        fit = FIT_EXACT;
    if (listener->port == search->port && fit > search->fit) {
        search->fit = fit;
        search->pid = listener->pid;
    }
}

static bool is_elsewhere(const SOCKADDR_INET *address)
{
    SOCKET probe = socket(address->si_family, SOCK_STREAM, 0);
    if (probe == INVALID_SOCKET)
        return false;
    bool elsewhere = bind(probe, (const SOCKADDR *)address, sizeof *address) != 0 &&
                     WSAGetLastError() == WSAEADDRNOTAVAIL;
    closesocket(probe);
    return elsewhere;
}

static enum os_listener relate(DWORD listener, DWORD process)
{
    struct process_table table;
    enum os_listener answer = OS_LISTENER_UNKNOWN;

    if (listener == process)
        return OS_LISTENER_PROCESS;
    if (process_table_read(&table) && listener != 0)
        answer = process_table_descends(&table, listener, process) ? OS_LISTENER_DESCENDANT
                                                                   : OS_LISTENER_OTHER;
    process_table_free(&table);
    return answer;
}

enum os_listener os_process_listener(const struct os_process *process, const char *address,
                                     unsigned port)
{
    SOCKADDR_INET parsed = {.Ipv6 = {0}};
    struct search search = {.port = port};

    if (port != 0 && inet_pton(AF_INET, address, &parsed.Ipv4.sin_addr) == 1) {
        search.family = AF_INET;
        search.address = &parsed.Ipv4.sin_addr;
    } else if (port != 0 && inet_pton(AF_INET6, address, &parsed.Ipv6.sin6_addr) == 1) {
        search.family = AF_INET6;
        search.address = &parsed.Ipv6.sin6_addr;
    } else {
        return OS_LISTENER_UNKNOWN;
    }
    parsed.si_family = search.family;
    if (is_elsewhere(&parsed))
        return OS_LISTENER_OTHER;
    if (!visit_listeners(consider, &search))
        return OS_LISTENER_UNKNOWN;
    if (search.fit == FIT_NONE)
        return OS_LISTENER_NOBODY;
    return relate(search.pid, (DWORD)os_process_pid(process));
}
