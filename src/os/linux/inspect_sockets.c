#include "os/linux/inspect_sockets.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "os/inspect.h"

#define STATE_LISTEN 0x0a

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

/* Listeners come first. Small reads, and stopping at the first connection, keep the kernel from
 * walking its whole table of connections, which takes milliseconds even when it is empty. */
bool linux_listeners_read(const char *table,
                          void (*visit)(void *context, const struct linux_listener *listener),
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

static void collect_socket(void *context, const struct linux_listener *listener)
{
    struct collection *collection = context;
    char link[32];
    text_format(link, sizeof link, "[%llu]", (unsigned long long)listener->inode);
    if (collection->count == collection->most || !strstr(buffer_text(&collection->links), link))
        return;
    struct os_socket *socket = &collection->sockets[collection->count++];
    bool mapped = IN6_IS_ADDR_V4MAPPED(&listener->address);
    inet_ntop(mapped ? AF_INET : AF_INET6, &listener->address.s6_addr[mapped ? 12 : 0],
              socket->address, sizeof socket->address);
    socket->port = listener->port;
}

bool os_inspect_sockets(long pid, struct os_socket *sockets, size_t most, size_t *count)
{
    static const char *const TABLES[] = {"tcp", "tcp6"};
    struct collection collection = {
        .links.limit = (size_t)4 << 20, .sockets = sockets, .most = most};
    struct error ignored;
    text_format(collection.folder, sizeof collection.folder, "/proc/%ld/fd", pid);
    bool known = os_folder_list(collection.folder, collect_link, &collection, &ignored) &&
                 collection.readable;
    for (size_t i = 0; collection.links.length && i < COUNT_OF(TABLES); i++) {
        char table[64];
        text_format(table, sizeof table, "/proc/%ld/net/%s", pid, TABLES[i]);
        /* The second table is missing where IPv6 is off. */
        known &= linux_listeners_read(table, collect_socket, &collection) || i > 0;
    }
    buffer_free(&collection.links);
    *count = collection.count;
    return known;
}
