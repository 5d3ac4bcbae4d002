/* Who listens at an address. The kernel is asked for the socket's inode, which is then looked for
 * among the descriptors of the process and its descendants. */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"
#include "os/inspect.h"
#include "os/linux/linux.h"

#define MATCHES_MAX 64
#define GENERATIONS_MAX 8
#define UNIX_ACCEPTING 0x10000
#define STATE_ESTABLISHED 0x01
#define STATE_LISTEN 0x0a

/* The kernel's tables of listening TCP sockets. */

static const char *const TABLES[] = {"net/tcp", "net/tcp6"};

struct linux_listener {
    struct in6_addr address; /* an IPv4 address is mapped */
    unsigned port;
    uint64_t inode;
};

enum column {
    COLUMN_ADDRESS = 1,
    COLUMN_PORT = 2,
    COLUMN_STATE = 5,
    COLUMN_INODE = 13,
    COLUMN_COUNT,
};

/* The kernel prints an address as 32-bit words in the machine's byte order. */
static bool parse_words(const char *digits, struct in6_addr *address)
{
    size_t count = strlen(digits) / 8;
    *address = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
    if (count != 1 && count != 4)
        return false;
    for (size_t i = 0; i < count; i++) {
        char part[9];
        uint64_t word = 0;
        text_copy(part, sizeof part, digits + 8 * i);
        if (!text_to_u64(part, 16, &word))
            return false;
        address->s6_addr32[4 - count + i] = (uint32_t)word;
    }
    return true;
}

static bool parse_row(char *line, struct linux_listener *listener, uint64_t *state)
{
    char *columns[COLUMN_COUNT];
    char *rest = NULL;
    uint64_t port = 0;
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        if (!(columns[i] = strtok_r(i ? NULL : line, " :", &rest)))
            return false;
    bool ok = parse_words(columns[COLUMN_ADDRESS], &listener->address) &&
              text_to_u64(columns[COLUMN_PORT], 16, &port) &&
              text_to_u64(columns[COLUMN_STATE], 16, state) &&
              text_to_u64(columns[COLUMN_INODE], 10, &listener->inode);
    listener->port = (unsigned)port;
    return ok;
}

/* Calls `visit` for each listener in a table such as /proc/self/net/tcp6.
 * Listeners come first. Small reads, and stopping at the first connection, keep the kernel from
 * walking its whole table of connections, which takes milliseconds even when it is empty. */
static bool linux_listeners_read(const char *table,
                                 void (*visit)(void *context,
                                               const struct linux_listener *listener),
                                 void *context)
{
    FILE *file = fopen(table, "re");
    if (!file)
        return false;
    char chunk[256];
    char line[512];
    struct linux_listener listener;
    uint64_t state = STATE_LISTEN;
    bool ok = setvbuf(file, chunk, _IOFBF, sizeof chunk) == 0;
    while (ok && state == STATE_LISTEN && fgets(line, sizeof line, file))
        if (parse_row(line, &listener, &state) && state == STATE_LISTEN)
            visit(context, &listener);
    return fclose(file) == 0 && ok;
}

struct collection {
    char folder[64];
    struct buffer links; /* of the process's descriptors that are sockets, end to end */
    bool readable;       /* we have the right to see what its descriptors are */
    struct os_socket *sockets;
    size_t count;
    size_t most;
};

static bool collect_link(void *context, const char *name)
{
    struct collection *collection = context;
    char path[128];
    char link[64] = "";
    text_format(path, sizeof path, "%s/%s", collection->folder, name);
    collection->readable |= readlink(path, link, sizeof link - 1) > 0;
    return !text_starts_with(link, "socket:") || buffer_append_text(&collection->links, link);
}

/* False if we may not see the descriptors. The caller frees collection->links. */
static bool collect_links(long pid, struct collection *collection)
{
    struct error ignored;
    collection->links.limit = (size_t)4 << 20;
    text_format(collection->folder, sizeof collection->folder, "/proc/%ld/fd", pid);
    return os_folder_list(collection->folder, collect_link, collection, &ignored) &&
           collection->readable;
}

static bool is_collected(const struct collection *collection, const struct linux_listener *socket)
{
    char link[32];
    text_format(link, sizeof link, "[%llu]", (unsigned long long)socket->inode);
    return strstr(buffer_text(&collection->links), link);
}

static void collect_socket(void *context, const struct linux_listener *listener)
{
    struct collection *collection = context;
    if (collection->count == collection->most || !is_collected(collection, listener))
        return;
    struct os_socket *socket = &collection->sockets[collection->count++];
    bool mapped = IN6_IS_ADDR_V4MAPPED(&listener->address);
    inet_ntop(mapped ? AF_INET : AF_INET6, &listener->address.s6_addr[mapped ? 12 : 0],
              socket->address, sizeof socket->address);
    socket->port = listener->port;
}

/* The kernel walks all its connections to show that a table has none. This count costs nothing. */
static bool may_have_tcp6(long pid)
{
    char line[64] = "";
    FILE *file = fopen(linux_proc_path(pid, "net/sockstat6").text, "re");
    bool none = file && fgets(line, sizeof line, file) && text_equal(line, "TCP6: inuse 0\n");
    return !file || fclose(file) != 0 || !none;
}

bool os_inspect_sockets(long pid, struct os_socket *sockets, size_t most, size_t *count)
{
    struct collection collection = {.sockets = sockets, .most = most};
    bool known = collect_links(pid, &collection);
    size_t tables = may_have_tcp6(pid) ? COUNT_OF(TABLES) : 1;
    for (size_t i = 0; collection.links.length && i < tables; i++) {
        struct proc_path table = linux_proc_path(pid, TABLES[i]);
        /* The second table is missing where IPv6 is off. */
        known &= linux_listeners_read(table.text, collect_socket, &collection) || i > 0;
    }
    buffer_free(&collection.links);
    *count = collection.count;
    return known;
}

bool os_inspect_is_dialled(long pid, unsigned port, unsigned other_port)
{
    struct collection collection = {0};
    bool dialled = !collect_links(pid, &collection) || collection.links.failed;
    for (size_t i = 0; !dialled && i < COUNT_OF(TABLES); i++) {
        FILE *file = fopen(linux_proc_path(pid, TABLES[i]).text, "re");
        char line[512];
        struct linux_listener socket;
        uint64_t state = 0;
        while (file && !dialled && fgets(line, sizeof line, file))
            dialled = parse_row(line, &socket, &state) && state == STATE_ESTABLISHED &&
                      (socket.port == port || socket.port == other_port) &&
                      is_collected(&collection, &socket);
        dialled |= file ? fclose(file) != 0 : i == 0;
    }
    buffer_free(&collection.links);
    return dialled;
}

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
