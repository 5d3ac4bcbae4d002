/* From a process to its container, by way of the runtime's process that waits for it. */
#include "discover/container.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <jansson.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "discover/linux/container_roles.h"
#include "os/file.h"
#include "os/linux/inspect_account.h"
#include "os/linux/linux.h"

#define FILE_MAX ((size_t)4 << 20)
#define TABLE_MAX ((size_t)1 << 20)

/* A container's own network, as /proc shows it. */

static void read_table(long pid, const char *name, struct buffer *table)
{
    struct error ignored;
    *table = (struct buffer){.limit = TABLE_MAX};
    (void)os_file_read(linux_proc_path(pid, name).text, table, &ignored);
}

/* A row begins with the interface, the destination and the gateway. 0 if there is no such route. */
static in_addr_t default_gateway(long pid)
{
    static const char ANYWHERE[] = "\t00000000\t";
    struct buffer table;
    in_addr_t gateway = 0;
    read_table(pid, "net/route", &table);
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

/* The process's IPv4 address on a network whose gateway is this host, as a runtime's bridge is.
 * "" if it has none. On another network, such as a macvlan, the host may not reach it.
 * In fib_trie, the line after each of its own addresses is "/32 host LOCAL". */
static void container_network_address(long pid, char *out, size_t size)
{
    in_addr_t gateway = default_gateway(pid);
    in_addr_t mask = own_netmask(gateway);
    struct buffer table = {0};
    const char *leaf = "";
    char *rest = NULL;
    out[0] = '\0';
    if (mask)
        read_table(pid, "net/fib_trie", &table);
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

/* An orphan joins the end of the list. */
static bool is_eldest_child(long pid, long parent)
{
    char path[64];
    char start[24] = "";
    size_t size = sizeof start - 1;
    struct error ignored;
    text_format(path, sizeof path, "/proc/%ld/task/%ld/children", parent, parent);
    return os_file_read_start(path, start, &size, &ignored) && strtol(start, NULL, 10) == pid;
}

static bool share_account(long pid, long other)
{
    struct linux_account one;
    struct linux_account two;
    return linux_account_read(pid, &one) && linux_account_read(other, &two) && one.uid == two.uid;
}

/* A container may serve logins. So the process must run as the account that root chose for the
 * container, or be what its entry point went on to, as with dumb-init and su-exec. */
static enum role find_monitor(long pid, struct container *container)
{
    struct linux_stat stat;
    bool in_line = true;
    long first = pid;
    for (int generation = 0; generation < ROLE_GENERATIONS_MAX; generation++) {
        if (!linux_stat_read((pid_t)first, &stat) || stat.parent <= 1)
            break;
        enum role role = role_of(stat.parent, NULL);
        if (role == ROLE_CONMON || role == ROLE_SHIM) {
            if (!in_line && !share_account(pid, first))
                break;
            container->monitor = stat.parent;
            container->first = first;
            return role;
        }
        in_line = in_line && (role == ROLE_INIT || role == ROLE_SHELL) &&
                  is_eldest_child(first, stat.parent);
        first = stat.parent;
    }
    return ROLE_NONE;
}

/* NULL if it cannot be read. */
static json_t *read_json(const char *folder, const char *name)
{
    char path[OS_PATH_MAX];
    struct buffer text = {.limit = FILE_MAX};
    struct error ignored;
    json_t *json = folder && text_format(path, sizeof path, "%s/%s", folder, name) &&
                           os_file_read(path, &text, &ignored)
                       ? json_loads(buffer_text(&text), JSON_DECODE_INT_AS_REAL, NULL)
                       : NULL;
    buffer_free(&text);
    return json;
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool names_interrupt(const char *signal)
{
    uint64_t number = 0;
    return text_equal_nocase(signal, "SIGINT") || text_equal_nocase(signal, "INT") ||
           (text_to_u64(signal, 10, &number) && number == SIGINT);
}

/* conmon holds each published port open, so that nothing else takes it. */
static void describe_conmons(const struct os_facts *monitor, struct container *container)
{
    struct os_socket sockets[CONTAINER_PORTS_MAX];
    json_t *bundle = read_json(role_flag(monitor, "-b"), "config.json");
    text_copy(container->id, sizeof container->id, role_flag(monitor, "-c"));
    text_copy(container->name, sizeof container->name, role_flag(monitor, "-n"));
    container->interrupts = names_interrupt(
        text_of(json_object_get(bundle, "annotations"), "org.opencontainers.image.stopSignal"));
    (void)os_inspect_sockets(container->monitor, sockets, COUNT_OF(sockets),
                             &container->port_count);
    for (size_t i = 0; i < container->port_count; i++)
        container->ports[i].outside = sockets[i];
    json_decref(bundle);
}

/* Docker keeps its record of a container in the folder from which it mounts /etc/hostname. */
static json_t *read_dockers_record(const char *bundle_folder, const char *id)
{
    char ending[160];
    char folder[OS_PATH_MAX] = "";
    json_t *bundle = read_json(bundle_folder, "config.json");
    const json_t *mounts = json_object_get(bundle, "mounts");
    text_format(ending, sizeof ending, "/containers/%s/", id);
    for (size_t i = 0; !folder[0] && i < json_array_size(mounts); i++) {
        const char *source = text_of(json_array_get(mounts, i), "source");
        const char *found = strstr(source, ending);
        if (found)
            text_copy_n(folder, sizeof folder, source, (size_t)(found - source) + strlen(ending));
    }
    json_decref(bundle);
    return folder[0] ? read_json(folder, "config.v2.json") : NULL;
}

/* `key` is such as "2379/tcp". */
static void add_dockers_ports(const char *key, const json_t *bindings, struct container *container)
{
    size_t count = text_ends_with(key, "/tcp") ? json_array_size(bindings) : 0;
    for (size_t i = 0; i < count && container->port_count < CONTAINER_PORTS_MAX; i++) {
        const json_t *binding = json_array_get(bindings, i);
        struct container_port *port = &container->ports[container->port_count++];
        port->inside = (unsigned)strtoul(key, NULL, 10);
        port->outside.port = (unsigned)strtoul(text_of(binding, "HostPort"), NULL, 10);
        text_copy(port->outside.address, sizeof port->outside.address, text_of(binding, "HostIp"));
    }
}

/* A shim works in its container's bundle. */
static void describe_shims(const struct os_facts *monitor, struct container *container)
{
    const char *key = NULL;
    json_t *bindings = NULL;
    text_copy(container->id, sizeof container->id, role_flag(monitor, "-id"));
    json_t *record = read_dockers_record(monitor->workdir, container->id);
    json_t *ports = json_object_get(json_object_get(record, "NetworkSettings"), "Ports");
    const char *name = text_of(record, "Name");
    text_copy(container->name, sizeof container->name, name + (name[0] == '/'));
    container->interrupts =
        names_interrupt(text_of(json_object_get(record, "Config"), "StopSignal"));
    json_object_foreach(ports, key, bindings)
    {
        add_dockers_ports(key, bindings, container);
    }
    json_decref(record);
}

bool container_of_process(long pid, struct container *container)
{
    struct os_facts monitor;
    *container = (struct container){0};
    enum role role = find_monitor(pid, container);
    if (role == ROLE_NONE)
        return false;
    if (role_of(container->monitor, &monitor) == ROLE_CONMON)
        describe_conmons(&monitor, container);
    else
        describe_shims(&monitor, container);
    os_inspect_free(&monitor);
    container->of_kubelet = container_is_another_pod(pid);
    container_network_address(pid, container->address, sizeof container->address);
    return true;
}
