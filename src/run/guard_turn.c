#include "run/guard_turn.h"

#include <inttypes.h>
#include <string.h>

#include "os/system.h"
#include "server/ask.h"
#include "util/log.h"
#include "util/sha256.h"

#define SALT_SUFFIX ".salt"
#define SALT_MAX 64

/* Arguments may hold a password, and the whole cluster can read the tag. Without the salt, which
 * stays on this host, no guess can be tried against it. */
static void find_salt(const struct server *server, struct buffer *salt)
{
    struct state_store store = server->store;
    struct error ignored; /* a drain refuses a folder that it cannot use, and says why */
    uint64_t random[2] = {0};
    text_format(store.stem, sizeof store.stem, "%s/guard", store.folder);
    if (store.folder[0] && store_read_file(&store, SALT_SUFFIX, salt, &ignored) && salt->length)
        return;
    buffer_free(salt);
    (void)os_random(random, sizeof random, &ignored);
    buffer_format(salt, "%016" PRIx64 "%016" PRIx64 "\n", random[0], random[1]);
    if (store.folder[0] && !server->settings.dry_run)
        (void)store_write_file(&store, SALT_SUFFIX, buffer_text(salt), &ignored);
}

void guard_turn_label(struct server *server, char *const *command, char *out, size_t size)
{
    text_copy(out, size, command[0]);
    if (!command[1])
        return;
    struct buffer salt = {.limit = SALT_MAX};
    unsigned char digest[SHA256_SIZE] = {0};
    struct error ignored;
    struct sha256 *hash = sha256_new();
    find_salt(server, &salt);
    bool ok = hash && sha256_add(hash, buffer_text(&salt), salt.length);
    for (char *const *word = command; ok && *word; word++)
        ok = sha256_add(hash, *word, strlen(*word) + 1);
    if (!ok || !sha256_finish(hash, digest))
        (void)os_random(digest, sizeof digest, &ignored); /* then it repeats nothing */
    text_append(out, size, " [%02x%02x%02x%02x]", digest[0], digest[1], digest[2], digest[3]);
    sha256_free(hash);
    buffer_free(&salt);
}

static void append_quoted(char *out, size_t size, const char *word)
{
    text_append(out, size, "'");
    for (; *word; word++) {
        if (*word == '\'')
            text_append(out, size, "'\\''");
        else
            text_append(out, size, "%c", *word);
    }
    text_append(out, size, "'");
}

/* Is the member drained for something other than this command? Then `advice` says what to do. */
static bool is_kept_for_another(struct server *server, const char *label, char *advice, size_t size)
{
    struct request request;
    struct slot slot;
    struct error ignored;
    const char *id = server_ask_ahead(server);
    host_drain_request(server, label, &request);
    text_make_printable(request.reason);
    if (!server->backend || !server->state.drained ||
        !server_read_slot(server, server_call_deadline(server), &slot, &ignored) ||
        !slot_owned_by(&slot, id) || slot.record.kind != SLOT_DRAIN ||
        text_equal(slot.record.reason, request.reason))
        return false;
    text_format(advice, size,
                "%s is still drained for another command: once it is well, run `bowout resume`. "
                "If this one is to mend it or roll it back, take up that turn with --reason ",
                slot.record.owner_name);
    append_quoted(advice, size, slot.record.reason);
    return true;
}

bool guard_turn_take(struct host *host, const char *label)
{
    char advice[ERROR_TEXT_MAX] = "";
    for (size_t i = 0; i < host->local_servers.count && !advice[0]; i++) {
        struct server *server = host->local_servers.servers[i];
        if (server->state.drained && is_kept_for_another(server, label, advice, sizeof advice) &&
            run_wait_ms(&server->settings, GOAL_DRAIN, RUN_GUARD) > 0)
            log_warning("%s", advice);
    }
    if (host_drain(host, label))
        return true;
    if (advice[0] && text_equal(host->outcome.code, "slot-held"))
        text_copy(host->outcome.fix, sizeof host->outcome.fix, advice);
    return false;
}
