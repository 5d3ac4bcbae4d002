#include "discover/linux/container_network.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

#include "os/file.h"

#define TABLE_MAX ((size_t)1 << 20)

static void read_table(long pid, const char *name, struct buffer *table)
{
    char path[64];
    struct error ignored;
    *table = (struct buffer){.limit = TABLE_MAX};
    text_format(path, sizeof path, "/proc/%ld/net/%s", pid, name);
    (void)os_file_read(path, table, &ignored);
}

/* A row begins with the interface, the destination and the gateway. 0 if there is no such route. */
static in_addr_t default_gateway(long pid)
{
    static const char ANYWHERE[] = "\t00000000\t";
    struct buffer table;
    in_addr_t gateway = 0;
    read_table(pid, "route", &table);
    for (const char *row = buffer_text(&table); !gateway && (row = strchr(row, '\n'));) {
        row += strcspn(row, "\t");
        if (text_starts_with(row, ANYWHERE))
            gateway = (in_addr_t)strtoul(row + strlen(ANYWHERE), NULL, 16);
    }
    buffer_free(&table);
    return gateway;
}

static in_addr_t address_of(const struct sockaddr *address)
{
    struct sockaddr_in copy = {0};
    if (address && address->sa_family == AF_INET)
        memcpy(&copy, address, sizeof copy);
    return copy.sin_addr.s_addr;
}

/* 0 unless the address is one of ours. */
static in_addr_t own_netmask(in_addr_t address)
{
    struct ifaddrs *all = NULL;
    in_addr_t mask = 0;
    if (!address || getifaddrs(&all) != 0)
        return 0;
    for (const struct ifaddrs *one = all; one && !mask; one = one->ifa_next)
        if (address_of(one->ifa_addr) == address)
            mask = address_of(one->ifa_netmask);
    freeifaddrs(all);
    return mask;
}

/* In fib_trie, the line after each of its own addresses is "/32 host LOCAL". */
void container_network_address(long pid, char *out, size_t size)
{
    in_addr_t gateway = default_gateway(pid);
    in_addr_t mask = own_netmask(gateway);
    struct buffer table = {0};
    const char *leaf = "";
    char *rest = NULL;
    out[0] = '\0';
    if (mask)
        read_table(pid, "fib_trie", &table);
    for (char *line = table.data ? strtok_r(table.data, "\n", &rest) : NULL; line && !out[0];
         line = strtok_r(NULL, "\n", &rest)) {
        struct in_addr address;
        line += strspn(line, " ");
        if (text_starts_with(line, "|-- "))
            leaf = line + strlen("|-- ");
        else if (text_equal(line, "/32 host LOCAL") && inet_pton(AF_INET, leaf, &address) == 1 &&
                 (address.s_addr & mask) == (gateway & mask) && !own_netmask(address.s_addr))
            text_copy(out, size, leaf);
    }
    buffer_free(&table);
}
