/* Who listens at an address. The kernel is asked for the socket's inode, which is then looked for
 * among the descriptors of the process and its descendants. */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"
#include "os/linux/inspect_paths.h"
#include "os/linux/inspect_sockets.h"
#include "os/linux/linux.h"

#define MATCHES_MAX 64
#define GENERATIONS_MAX 8
#define UNIX_ACCEPTING 0x10000

/* The listening sockets that would get a connection to the address. */
struct matches {
    size_t count;
    uint64_t inodes[MATCHES_MAX];
    int closeness; /* a socket bound to the very address beats a wildcard */
};

static void add_match(struct matches *matches, uint64_t inode, int closeness)
{
    if (closeness > matches->closeness)
        *matches = (struct matches){.closeness = closeness};
    if (closeness == matches->closeness && matches->count < MATCHES_MAX)
        matches->inodes[matches->count++] = inode;
}

static struct in6_addr map_v4(const void *v4)
{
    struct in6_addr mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(&mapped.s6_addr[12], v4, 4);
    return mapped;
}

static bool parse_address(const char *text, struct in6_addr *address)
{
    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) != 1)
        return inet_pton(AF_INET6, text, address) == 1;
    *address = map_v4(&v4);
    return true;
}

/* A wildcard listener answers only for this machine's own addresses: those that can be bound. */
static bool is_local(const struct in6_addr *address)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_addr = *address};
    bool mapped = IN6_IS_ADDR_V4MAPPED(address);
    memcpy(&v4.sin_addr, &address->s6_addr[12], 4);
    int probe = socket(mapped ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return true;
    int result = mapped ? bind(probe, (struct sockaddr *)&v4, sizeof v4)
                        : bind(probe, (struct sockaddr *)&v6, sizeof v6);
    bool local = result == 0 || errno != EADDRNOTAVAIL;
    close(probe);
    return local;
}

/* Splits a line of a /proc/net table in place. The last field takes the rest of the line. */
static bool split_fields(char *line, char **fields, size_t count)
{
    line[strcspn(line, "\n")] = '\0';
    for (size_t i = 0; i < count; i++) {
        line += strspn(line, " ");
        fields[i] = line;
        line += strcspn(line, " ");
        if (i + 1 < count && *line)
            *line++ = '\0';
    }
    return fields[count - 1][0] != '\0';
}

struct tcp_search {
    const struct in6_addr *wanted;
    unsigned port;
    struct matches *matches;
};

static void consider(void *context, const struct linux_listener *listener)
{
    static const uint32_t ANY_V4 = 0;
    const struct tcp_search *search = context;
    const struct in6_addr *bound = &listener->address;
    struct in6_addr any_v4 = map_v4(&ANY_V4);
    if (listener->port != search->port)
        return;
    if (IN6_ARE_ADDR_EQUAL(bound, search->wanted))
        add_match(search->matches, listener->inode, 3);
    else if (IN6_IS_ADDR_V4MAPPED(search->wanted) && IN6_ARE_ADDR_EQUAL(bound, &any_v4))
        add_match(search->matches, listener->inode, 2);
    else if (IN6_IS_ADDR_UNSPECIFIED(bound))
        add_match(search->matches, listener->inode, 1);
}

/* A socket's path is shown as it was bound: perhaps relative, perhaps in another mount namespace.
 */
static bool is_same_socket(pid_t pid, const char *bound, const char *wanted)
{
    char path[OS_PATH_MAX];
    text_format(path, sizeof path, "/proc/%ld/%s/%s", (long)pid, bound[0] == '/' ? "root" : "cwd",
                bound);
    return linux_same_file(os_file_exists(path) ? path : bound, wanted);
}

static bool find_unix(pid_t pid, const char *path, struct matches *matches)
{
    if (!os_file_exists(path))
        return errno == ENOENT;
    FILE *file = fopen(linux_proc_path(pid, "net/unix").text, "re");
    if (!file)
        return false;
    char line[512];
    while (fgets(line, sizeof line, file)) {
        char *fields[8];
        uint64_t flags = 0;
        uint64_t inode = 0;
        if (split_fields(line, fields, COUNT_OF(fields)) && text_to_u64(fields[3], 16, &flags) &&
            (flags & UNIX_ACCEPTING) && text_to_u64(fields[6], 10, &inode) &&
            is_same_socket(pid, fields[7], path))
            add_match(matches, inode, 1);
    }
    return fclose(file) == 0;
}

static enum os_listener holds_match(pid_t pid, const struct matches *matches)
{
    DIR *folder = opendir(linux_proc_path(pid, "fd").text);
    if (!folder)
        return errno == ENOENT ? OS_LISTENER_OTHER : OS_LISTENER_UNKNOWN;
    enum os_listener result = OS_LISTENER_OTHER;
    const struct dirent *entry = NULL;
    while (result == OS_LISTENER_OTHER && (entry = readdir(folder))) {
        struct stat held;
        if (fstatat(dirfd(folder), entry->d_name, &held, 0) != 0) {
            if (errno == EACCES || errno == EPERM)
                result = OS_LISTENER_UNKNOWN;
            continue;
        }
        for (size_t i = 0; S_ISSOCK(held.st_mode) && i < matches->count; i++)
            if (held.st_ino == matches->inodes[i])
                result = OS_LISTENER_PROCESS;
    }
    closedir(folder);
    return result;
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    struct linux_stat stat;
    for (int generation = 0; generation < GENERATIONS_MAX && linux_stat_read(pid, &stat);
         generation++) {
        if (stat.parent == ancestor)
            return true;
        pid = stat.parent;
    }
    return false;
}

static bool descendant_holds_match(pid_t ancestor, const struct matches *matches)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return false;
    bool found = false;
    const struct dirent *entry = NULL;
    while (!found && (entry = readdir(folder))) {
        uint64_t pid = 0;
        found = text_to_u64(entry->d_name, 10, &pid) && descends_from((pid_t)pid, ancestor) &&
                holds_match((pid_t)pid, matches) == OS_LISTENER_PROCESS;
    }
    closedir(folder);
    return found;
}

enum os_listener os_process_listener(const struct os_process *process, const char *address,
                                     unsigned port)
{
    struct matches matches = {0};
    struct in6_addr wanted;
    struct tcp_search search = {&wanted, port, &matches};
    if (port == 0) {
        if (!find_unix(process->pid, address, &matches))
            return OS_LISTENER_UNKNOWN;
    } else {
        if (!parse_address(address, &wanted) ||
            !linux_same_file(linux_proc_path(process->pid, "ns/net").text, "/proc/self/ns/net") ||
            !linux_listeners_read("/proc/self/net/tcp", consider, &search))
            return OS_LISTENER_UNKNOWN;
        if (!is_local(&wanted))
            return OS_LISTENER_OTHER;
        if (matches.closeness < 3) /* the table is absent where IPv6 is off */
            (void)linux_listeners_read("/proc/self/net/tcp6", consider, &search);
    }
    if (matches.count == 0)
        return OS_LISTENER_NOBODY;
    enum os_listener result = holds_match(process->pid, &matches);
    if (result == OS_LISTENER_OTHER && descendant_holds_match(process->pid, &matches))
        return OS_LISTENER_DESCENDANT;
    return result;
}
