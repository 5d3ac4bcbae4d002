#include "server/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "os/system.h"
#include "state/record.h"
#include "util/duration.h"

#define PROTECTION_KEY BACKEND_SLOT_KEY "-members"
/* The page that is being filled. A full one moves to this name with a number. */
#define HISTORY_KEY BACKEND_SLOT_KEY "-history"
#define COURTESY_MS SECONDS(2)

_Static_assert(RECORD_MAX <= BACKEND_VALUE_MAX, "a record has to fit");

int64_t records_deadline(const struct server *server)
{
    return os_clock_ms() + duration_min(capabilities_pace(&server->capabilities, COURTESY_MS),
                                        server->settings.timeout_ms / 4);
}

static bool fetch(struct server *server, int64_t deadline, const char *name,
                  struct stored_value *stored, struct error *err)
{
    memset(stored, 0, sizeof *stored);
    if (os_clock_ms() >= deadline)
        return error_set(err, ERR_TIMEOUT, "time ran out");
    return server->backend->ops->store.read(server->backend, server_key(server, name).name,
                                            deadline, stored, err);
}

static bool fits(const struct stored_value *stored, struct error *err)
{
    return stored->size < sizeof stored->value ||
           error_set(err, ERR_REPLY, "it is over the limit of %d bytes", BACKEND_VALUE_MAX);
}

/* Writes `text` over what was read, unless it is the same, and frees it. */
static bool put(struct server *server, int64_t deadline, const char *name, char *text,
                const struct stored_value *over, struct error *err)
{
    struct backend *backend = server->backend;
    uint64_t revision = 0;
    bool ok = false;
    if (!text)
        error_set(err, ERR_SYSTEM, "out of memory");
    else if (over->stale)
        error_set(err, ERR_UNAVAILABLE, "there is no leader");
    else
        ok = text_equal(text, over->value) ||
             backend->ops->store.write(backend, server_key(server, name).name, deadline, text,
                                       over->revision, &revision, err);
    free(text);
    return ok;
}

static bool lost_race(int64_t deadline, const struct error *err)
{
    return err->kind == ERR_CONFLICT && os_clock_ms() < deadline;
}

static bool decode_page(const struct stored_value *stored, struct history_page *page,
                        struct error *err)
{
    memset(page, 0, sizeof *page);
    return stored->revision == 0 ||
           (fits(stored, err) && history_page_decode(stored->value, stored->size, page, err));
}

static struct store_key old_page_key(uint64_t number)
{
    struct store_key key;
    text_format(key.name, sizeof key.name, HISTORY_KEY "-%" PRIu64, number % RECORDS_OLD_PAGES);
    return key;
}

static void gather_page(struct history *history, const struct history_page *page)
{
    for (size_t i = 0; i < page->count; i++) {
        size_t at = history_find(history->entries, history->count, page->entries[i].id);
        if (at == RECORDS_HISTORY_MAX)
            memmove(history->entries, history->entries + 1, --at * sizeof *history->entries);
        else if (at == history->count)
            history->count++;
        history->entries[at] = page->entries[i];
    }
}

static int by_number(const void *a, const void *b)
{
    uint64_t first = ((const struct history_page *)a)->number;
    uint64_t second = ((const struct history_page *)b)->number;
    return (first > second) - (first < second);
}

static bool read_page(struct server *server, const char *name, struct history_page *page,
                      struct history *history, struct error *err)
{
    struct stored_value stored;
    struct error damage;
    if (!fetch(server, server_call_deadline(server), name, &stored, err))
        return false;
    history->stale |= stored.stale;
    if (!decode_page(&stored, page, &damage))
        text_format(history->unreadable[history->unreadable_count++], MEMBER_WHY_MAX, "%s: %s",
                    name, damage.text);
    return true;
}

/* The newest page is read first, so that one which fills meanwhile is seen twice and not missed. */
bool records_read_history(struct server *server, struct history *history, struct error *err)
{
    struct history_page *pages = calloc(RECORDS_OLD_PAGES + 1, sizeof *pages);
    memset(history, 0, sizeof *history);
    if (!pages)
        return error_set(err, ERR_SYSTEM, "out of memory");
    net_keep_connections(server->net);
    bool ok = read_page(server, HISTORY_KEY, &pages[RECORDS_OLD_PAGES], history, err);
    for (size_t i = 0; ok && i < RECORDS_OLD_PAGES; i++)
        ok = read_page(server, old_page_key(i).name, &pages[i], history, err);
    net_close_connections(server->net);
    qsort(pages, RECORDS_OLD_PAGES, sizeof *pages, by_number);
    for (size_t i = 0; ok && i <= RECORDS_OLD_PAGES; i++)
        gather_page(history, &pages[i]);
    free(pages);
    return ok;
}

bool records_read_recent(struct server *server, struct history *history, struct error *err)
{
    struct history_page newest;
    struct history_page older = {0};
    memset(history, 0, sizeof *history);
    if (!read_page(server, HISTORY_KEY, &newest, history, err) ||
        (newest.number > 0 &&
         !read_page(server, old_page_key(newest.number - 1).name, &older, history, err)))
        return false;
    gather_page(history, &older);
    gather_page(history, &newest);
    return true;
}

bool records_read_restarted(struct server *server, int64_t deadline,
                            struct restarted_members *restarted, struct error *err)
{
    struct stored_value stored;
    struct history_page page;
    if (!fetch(server, deadline, HISTORY_KEY, &stored, err) || !decode_page(&stored, &page, err))
        return false;
    *restarted = page.restarted;
    return true;
}

/* A page, and what a write of it has to compare with. */
struct leaf {
    struct store_key key;
    struct stored_value stored;
    struct history_page page;
};

/* One that is damaged reads as empty. */
static bool open_old(struct server *server, int64_t deadline, uint64_t number, struct leaf *leaf,
                     struct error *err)
{
    struct error ignored;
    leaf->key = old_page_key(number);
    if (!fetch(server, deadline, leaf->key.name, &leaf->stored, err))
        return false;
    (void)decode_page(&leaf->stored, &leaf->page, &ignored);
    return true;
}

/* If it is damaged, it is begun afresh, with the number that follows those of the old ones. */
static bool open_newest(struct server *server, int64_t deadline, struct leaf *leaf,
                        struct error *err)
{
    leaf->key = (struct store_key){HISTORY_KEY};
    if (!fetch(server, deadline, HISTORY_KEY, &leaf->stored, err))
        return false;
    if (decode_page(&leaf->stored, &leaf->page, err))
        return true;
    bool ok = err->kind != ERR_UNSUPPORTED;
    struct leaf old;
    for (size_t i = 0; ok && i < RECORDS_OLD_PAGES; i++) {
        ok = open_old(server, deadline, i, &old, err);
        if (ok && old.page.count > 0 && old.page.number >= leaf->page.number)
            leaf->page.number = old.page.number + 1;
    }
    return ok;
}

static bool save(struct server *server, int64_t deadline, const struct leaf *leaf,
                 struct error *err)
{
    return put(server, deadline, leaf->key.name, history_page_encode(&leaf->page), &leaf->stored,
               err);
}

static bool replace_entry(struct history_page *page, const struct history_entry *entry)
{
    size_t at = history_find(page->entries, page->count, entry->id);
    if (at < page->count)
        page->entries[at] = *entry;
    return at < page->count;
}

static bool try_to_add(struct server *server, int64_t deadline, const struct history_entry *entry,
                       const char *restarted_id, struct leaf *newest, struct error *err)
{
    struct history_page *page = &newest->page;
    struct leaf old;
    if (!open_newest(server, deadline, newest, err))
        return false;
    if (replace_entry(page, entry))
        return save(server, deadline, newest, err);
    /* The page may have filled during the turn. */
    bool may_be_old =
        entry->down_ms != HISTORY_UNKNOWN || (history_is_turn(entry) && entry->result != TURN_OPEN);
    if (may_be_old && page->number > 0) {
        if (!open_old(server, deadline, page->number - 1, &old, err))
            return false;
        if (replace_entry(&old.page, entry))
            return save(server, deadline, &old, err);
    }
    if (page->count == HISTORY_PAGE_ENTRIES) {
        if (!open_old(server, deadline, page->number, &old, err))
            return false;
        old.page = *page;
        if (!save(server, deadline, &old, err))
            return false;
        page->number++;
        page->count = 0;
    }
    page->entries[page->count++] = *entry;
    if (restarted_id[0])
        history_note_restart(&page->restarted, restarted_id);
    return save(server, deadline, newest, err);
}

/* The oldest page loses as many entries as the newest has. If that fails, the next time mends it.
 */
static void trim(struct server *server, int64_t deadline, const struct history_page *newest)
{
    struct backend *backend = server->backend;
    struct leaf old;
    struct error ignored;
    size_t keep = HISTORY_PAGE_ENTRIES - newest->count;
    if (newest->number < RECORDS_OLD_PAGES ||
        !open_old(server, deadline, newest->number, &old, &ignored) ||
        old.page.number >= newest->number || old.page.count <= keep)
        return;
    memmove(old.page.entries, old.page.entries + old.page.count - keep,
            keep * sizeof *old.page.entries);
    old.page.count = keep;
    if (keep > 0)
        (void)save(server, deadline, &old, &ignored);
    else
        (void)backend->ops->store.delete(backend, server_key(server, old.key.name).name, deadline,
                                         old.stored.revision, &ignored);
}

bool records_add_history(struct server *server, int64_t deadline, const struct history_entry *entry,
                         const char *restarted_id, struct error *err)
{
    struct leaf newest;
    while (!try_to_add(server, deadline, entry, restarted_id, &newest, err))
        if (!lost_race(deadline, err))
            return false;
    /* A stop is not kept waiting for that: it is left to the end of the turn. */
    if (!restarted_id[0] || entry->down_ms != HISTORY_UNKNOWN)
        trim(server, deadline, &newest.page);
    return true;
}

static bool decode_protection(const struct stored_value *stored, struct protection *protection,
                              struct error *err)
{
    memset(protection, 0, sizeof *protection);
    return stored->revision == 0 ||
           (fits(stored, err) && protection_decode(stored->value, stored->size, protection, err)) ||
           error_wrap(err, "%s is unreadable", PROTECTION_KEY);
}

bool records_read_protection(struct server *server, int64_t deadline, struct protection *protection,
                             struct error *err)
{
    struct stored_value stored;
    return fetch(server, deadline, PROTECTION_KEY, &stored, err) &&
           decode_protection(&stored, protection, err);
}

static bool try_to_change(struct server *server, int64_t deadline, protection_change *change,
                          const void *context, struct error *err)
{
    struct stored_value stored;
    struct protection protection;
    if (!fetch(server, deadline, PROTECTION_KEY, &stored, err))
        return false;
    bool is_sound = decode_protection(&stored, &protection, err);
    if (!is_sound && err->kind == ERR_UNSUPPORTED)
        return false;
    /* Not compared with what is stored, which another release may spell in its own way. */
    char *before = is_sound && !stored.stale ? protection_encode(&protection) : NULL;
    change(&protection, context);
    char *after = protection_encode(&protection);
    bool is_same = before && text_equal(before, after);
    free(before);
    if (!is_same)
        return put(server, deadline, PROTECTION_KEY, after, &stored, err);
    free(after);
    return true;
}

bool records_change_protection(struct server *server, int64_t deadline, protection_change *change,
                               const void *context, struct error *err)
{
    while (!try_to_change(server, deadline, change, context, err))
        if (!lost_race(deadline, err))
            return false;
    return true;
}

bool records_keep_old_values(const struct server *server)
{
    return server->backend->ops->store.lease_renew != NULL;
}

/* A lease is named for one report, so it vouches for no other, nor for one that has been damaged.
 */
struct lease_name {
    char text[MEMBER_ID_MAX + 64];
};

static struct lease_name lease_of(const struct protection_entry *entry)
{
    struct lease_name name;
    text_format(name.text, sizeof name.text, "bowout proof %s %" PRId64, entry->id,
                entry->confirmed);
    return name;
}

bool records_renew_proof(struct server *server, int64_t deadline,
                         const struct protection_entry *entry, struct error *err)
{
    struct backend *backend = server->backend;
    return backend->ops->store.lease_renew(backend, lease_of(entry).text, deadline,
                                           SECONDS(PROOF_LIFE_S), err);
}

bool records_read_proofs(struct server *server, struct protection *protection, struct error *err)
{
    struct backend *backend = server->backend;
    int64_t deadline = server_call_deadline(server);
    int64_t now = calendar_now_ms() / 1000;
    if (!records_read_protection(server, deadline, protection, err))
        return false;
    for (size_t i = 0; records_keep_old_values(server) && i < protection->count; i++) {
        struct protection_entry *entry = &protection->entries[i];
        int64_t left_ms = 0;
        if (!entry->proved || entry->confirmed > now - PROOF_EVERY_S / 2)
            continue;
        /* With no leader no lease can be read, and no proof made. */
        if (!backend->ops->store.lease_read(backend, lease_of(entry).text, deadline, &left_ms, err))
            return err->kind == ERR_UNAVAILABLE;
        if (left_ms > 0)
            entry->confirmed = duration_max(entry->confirmed,
                                            now - duration_max(PROOF_LIFE_S - left_ms / 1000, 0));
    }
    return true;
}

static bool purge_key(struct server *server, const char *name, size_t *removed, struct error *err)
{
    struct stored_value stored;
    int64_t deadline = server_call_deadline(server);
    if (!fetch(server, deadline, name, &stored, err))
        return false;
    *removed += stored.revision != 0;
    return stored.revision == 0 ||
           server->backend->ops->store.delete(server->backend, server_key(server, name).name,
                                              deadline, stored.revision, err);
}

bool records_purge(struct server *server, size_t *removed, struct error *err)
{
    for (size_t i = 0; i < RECORDS_OLD_PAGES; i++)
        if (!purge_key(server, old_page_key(i).name, removed, err))
            return false;
    return purge_key(server, HISTORY_KEY, removed, err) &&
           purge_key(server, PROTECTION_KEY, removed, err);
}
