#include "state/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "net/endpoint.h"
#include "os/events.h"
#include "os/file.h"
#include "os/socket.h"
#include "os/system.h"
#include "state/slot_codec.h"
#include "util/log.h"

#define SUFFIX ".json"
#define EVICTED_SUFFIX ".evicted"
#define STATE_FILE_MAX ((size_t)256 << 10)
#define EVICTED_MAX ((size_t)64 << 10)
#define LOCK_PATIENCE_MS 500
#define LOCK_POLL_MS 5
#define NAME_PART_MAX 80

static uint32_t hash_fnv1a(const char *text)
{
    uint32_t hash = 2166136261U;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash;
}

static void name_file(struct state_store *store, const char *text, unsigned number)
{
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-";
    char name[NAME_PART_MAX];
    text_copy(name, sizeof name, text);
    for (char *at = name; *at; at++)
        if (!strchr(PLAIN, *at))
            *at = '_';
    /* Room is kept for a suffix. The hash tells apart names that were cut or flattened. */
    if (!store->folder[0] ||
        !text_format(store->stem, sizeof store->stem - NAME_PART_MAX, "%s/%s-%u-%08" PRIx32,
                     store->folder, name, number, hash_fnv1a(text)))
        store->stem[0] = '\0';
}

void store_at(struct state_store *store, const char *folder)
{
    memset(store, 0, sizeof *store);
    if (!(folder ? text_copy(store->folder, sizeof store->folder, folder)
                 : os_default_state_dir(store->folder, sizeof store->folder)))
        store->folder[0] = '\0';
}

void store_locate(struct state_store *store, const char *folder, const struct endpoint *endpoint)
{
    store_at(store, folder);
    text_copy(store->endpoint, sizeof store->endpoint, endpoint->url);
    name_file(store, endpoint->host, endpoint->port);
}

static bool lacks_folder(struct error *err)
{
    return error_set(err, ERR_USAGE, "there is no folder for local state: give --state-dir");
}

bool store_path(const struct state_store *store, const char *suffix, char path[OS_PATH_MAX],
                struct error *err)
{
    return (store->stem[0] && text_format(path, OS_PATH_MAX, "%s%s", store->stem, suffix)) ||
           lacks_folder(err);
}

os_account store_account(const struct state_store *store)
{
    return store->chosen_by != OS_ACCOUNT_TRUSTED ? store->chosen_by
                                                  : os_folder_account(store->folder);
}

/* Every file is touched through the next four, since the folder may be another account's. */

struct os_impersonation *store_impersonate(const struct state_store *store, struct error *err)
{
    struct os_impersonation *impersonation = os_impersonate(store_account(store), err);
    if (!impersonation)
        error_wrap(err, "%s", store->folder);
    return impersonation;
}

bool store_read_file(const struct state_store *store, const char *suffix, struct buffer *text,
                     struct error *err)
{
    char path[OS_PATH_MAX];
    struct os_impersonation *impersonation =
        store_path(store, suffix, path, err) ? store_impersonate(store, err) : NULL;
    bool ok = impersonation && (os_file_read(path, text, err) || err->kind == ERR_NOT_FOUND);
    os_impersonation_end(impersonation);
    return ok;
}

bool store_write_file(const struct state_store *store, const char *suffix, const char *text,
                      struct error *err)
{
    char path[OS_PATH_MAX];
    struct os_impersonation *impersonation =
        store_path(store, suffix, path, err) ? store_impersonate(store, err) : NULL;
    bool ok = impersonation && (text ? os_folder_make(store->folder, err) &&
                                           os_file_write(path, text, strlen(text), 0644, err)
                                     : os_file_remove(path, err));
    os_impersonation_end(impersonation);
    return ok;
}

static struct os_lock *lock_file(const struct state_store *store, const char *suffix,
                                 struct error *err)
{
    char path[OS_PATH_MAX];
    struct os_impersonation *impersonation =
        store_path(store, suffix, path, err) ? store_impersonate(store, err) : NULL;
    struct os_lock *lock =
        impersonation && os_folder_make(store->folder, err) ? os_lock_take(path, err) : NULL;
    os_impersonation_end(impersonation);
    return lock;
}

bool store_check(const struct state_store *store, struct error *err)
{
    if (!store->folder[0])
        return lacks_folder(err);
    struct os_impersonation *impersonation = store_impersonate(store, err);
    bool ok = impersonation && os_folder_check(store->folder, err);
    os_impersonation_end(impersonation);
    return ok;
}

/* The system's own word for a folder with no inodes left is that it has no space. */
static bool explain(const struct state_store *store, struct error *err)
{
    struct error cause;
    if (err->kind == ERR_SYSTEM && !store_check(store, &cause))
        *err = cause;
    return false;
}

/* Our address on the way to the peers or, where those go by names, on the default route. The two
 * addresses that stand for that route are reserved for documentation. */
static bool find_own_address(const struct local_state *state, char *out, size_t size)
{
    for (size_t i = 0; i < state->peer_count; i++)
        if (os_socket_source(state->peers[i].host, out, size))
            return true;
    return os_socket_source("192.0.2.1", out, size) || os_socket_source("2001:db8::1", out, size);
}

void store_own_address(const struct local_state *state, const char *host,
                       char out[GROUP_ADDRESS_MAX])
{
    bool found = os_socket_source(host, out, GROUP_ADDRESS_MAX) && !endpoint_host_is_loopback(out);
    if (!found && !find_own_address(state, out, GROUP_ADDRESS_MAX))
        out[0] = '\0';
}

bool store_is_own_address(const char *address)
{
    char own[GROUP_ADDRESS_MAX];
    return os_socket_source(address, own, sizeof own) && text_equal(own, address);
}

/* A machine calls an address of its own from that address, unless it is a secondary one. With the
 * network down nothing is shown, and no peer can be called either. */
static bool is_from_another_machine(const struct local_state *state)
{
    char own[sizeof state->machine];
    return os_socket_source(state->machine, own, sizeof own) && !text_equal(own, state->machine) &&
           !(find_own_address(state, own, sizeof own) && text_equal(own, state->machine));
}

static bool load(const struct state_store *store, struct buffer *text, struct local_state *state,
                 struct error *err)
{
    memset(state, 0, sizeof *state);
    return store_read_file(store, SUFFIX, text, err) &&
           (text->length == 0 || state_decode(buffer_text(text), text->length, state, err) ||
            error_wrap(err, "%s" SUFFIX, store->stem));
}

static bool load_as_written(const struct state_store *store, struct local_state *state,
                            struct error *err)
{
    struct buffer text = {.limit = STATE_FILE_MAX};
    bool ok = load(store, &text, state, err);
    buffer_free(&text);
    return ok;
}

static void forget_another_machines(struct local_state *state)
{
    if (!state->machine[0] || !is_from_another_machine(state))
        return;
    log_debug("the local state is from the machine at %s: its member does not count here",
              state->machine);
    state_forget_member(state);
}

bool store_load(const struct state_store *store, struct local_state *state, struct error *err)
{
    bool ok = load_as_written(store, state, err);
    forget_another_machines(state);
    return ok;
}

static bool list_file(void *context, const char *name)
{
    struct buffer *stems = context;
    return !text_ends_with(name, SUFFIX) ||
           (buffer_append(stems, name, strlen(name) - strlen(SUFFIX)) &&
            buffer_append(stems, "", 1));
}

typedef bool state_loader(const struct state_store *store, struct local_state *state,
                          struct error *err);

static void visit_each(const struct state_store *store, state_loader *loader, store_visitor *visit,
                       void *context)
{
    struct buffer stems = {.limit = STATE_FILE_MAX};
    struct error ignored;
    struct os_impersonation *impersonation =
        store->folder[0] ? store_impersonate(store, &ignored) : NULL;
    if (impersonation)
        (void)os_folder_list(store->folder, list_file, &stems, &ignored);
    os_impersonation_end(impersonation);
    struct state_store each = *store;
    struct local_state state;
    for (size_t at = 0; at < stems.length; at += strlen(stems.data + at) + 1) {
        if (!text_format(each.stem, sizeof each.stem, "%s/%s", store->folder, stems.data + at) ||
            !loader(&each, &state, &ignored))
            continue;
        text_copy(each.endpoint, sizeof each.endpoint, state.endpoint);
        visit(context, &each, &state);
    }
    buffer_free(&stems);
}

void store_each(const struct state_store *store, store_visitor *visit, void *context)
{
    visit_each(store, store_load, visit, context);
}

static bool both_are(const char *a, const char *b)
{
    return text_is_set(a) && text_equal(a, b);
}

/* How well a file fits the clues; 0 if it does not. All who know the id come to the same file. */
static int fit(const struct store_clues *clues, const struct local_state *state)
{
    const struct server_record *ours = clues->server;
    const struct server_record *its = &state->server;
    if (both_are(clues->id, state->self.id))
        return its->product[0] ? 6 : 5;
    if (ours &&
        (mark_equal(&ours->process, &its->process) || mark_equal(&ours->process, &state->process)))
        return 4;
    bool same_product = ours && both_are(ours->product, its->product);
    if (same_product && both_are(ours->unit, its->unit))
        return 3;
    if (same_product && both_are(ours->data_dir, its->data_dir))
        return 2;
    return clues->endpoint && (both_are(clues->endpoint->url, state->endpoint) ||
                               both_are(clues->endpoint->url, its->route.endpoint.url));
}

struct finding {
    const struct store_clues *clues;
    const struct state_store *named; /* for the endpoint */
    bool name_is_taken;              /* by a server that has moved to another port since */
    int best;
    char stem[OS_PATH_MAX];
};

static void weigh(void *context, const struct state_store *store, const struct local_state *state)
{
    struct finding *finding = context;
    const struct endpoint *endpoint = finding->clues->endpoint;
    int score = fit(finding->clues, state);
    if (text_equal(store->stem, finding->named->stem) && state->server.product[0] && endpoint)
        finding->name_is_taken = state->server.route.endpoint.port != endpoint->port;
    if (score > finding->best ||
        (score && score == finding->best && strcmp(store->stem, finding->stem) < 0)) {
        finding->best = score;
        text_copy(finding->stem, sizeof finding->stem, store->stem);
    }
}

void store_find(struct state_store *store, const struct store_clues *clues)
{
    struct finding finding = {.clues = clues, .named = store};
    if (clues->endpoint) {
        text_copy(store->endpoint, sizeof store->endpoint, clues->endpoint->url);
        name_file(store, clues->endpoint->host, clues->endpoint->port);
    }
    /* A machine whose address has changed goes on with its file, and with the turn that is in it.
     */
    visit_each(store, load_as_written, weigh, &finding);
    if (finding.best)
        text_copy(store->stem, sizeof store->stem, finding.stem);
    else if (finding.name_is_taken)
        text_append(store->stem, sizeof store->stem, "-2");
}

static struct os_lock *lock_state(const struct state_store *store, struct error *err)
{
    int64_t deadline = os_clock_ms() + LOCK_PATIENCE_MS;
    for (;;) {
        struct os_lock *lock = lock_file(store, ".lock", err);
        if (lock || err->kind != ERR_CONFLICT || os_clock_ms() >= deadline)
            return lock;
        os_events_wait(os_clock_ms() + LOCK_POLL_MS);
    }
}

static bool save(const struct state_store *store, const struct local_state *state, const char *old,
                 struct error *err)
{
    char *text = state_encode(state);
    if (!text)
        return error_set(err, ERR_SYSTEM, "out of memory");
    bool ok = text_equal(text, old) || store_write_file(store, SUFFIX, text, err);
    free(text);
    return ok;
}

bool store_update(const struct state_store *store, struct local_state *state, store_change *change,
                  const void *context, struct error *err)
{
    struct buffer old = {.limit = STATE_FILE_MAX};
    struct os_lock *lock = lock_state(store, err);
    /* A damaged file is replaced. One from a newer release is not ours to rewrite. */
    bool writable = lock && (load(store, &old, state, err) || err->kind == ERR_REPLY);
    char own[sizeof state->machine];
    forget_another_machines(state);
    text_copy(state->endpoint, sizeof state->endpoint, store->endpoint);
    change(state, context);
    if (find_own_address(state, own, sizeof own))
        text_copy(state->machine, sizeof state->machine, own);
    bool ok = writable && save(store, state, buffer_text(&old), err);
    buffer_free(&old);
    os_lock_release(lock);
    return ok || explain(store, err);
}

struct os_lock *store_lock_drain(const struct state_store *store, const char *id, struct error *err)
{
    struct state_store named = *store;
    if (id)
        name_file(&named, id, 0);
    struct os_lock *lock = lock_file(&named, ".drain", err);
    if (!lock)
        explain(store, err);
    return lock;
}

/* One name or id a line, after an empty line. */
static void read_evicted(const struct state_store *store, struct buffer *record)
{
    struct error ignored;
    *record = (struct buffer){.limit = 2 * EVICTED_MAX};
    if (!store_read_file(store, EVICTED_SUFFIX, record, &ignored) || record->length == 0) {
        buffer_free(record);
        buffer_append_text(record, "\n");
    }
}

bool store_was_evicted(const struct state_store *store, const char *name_or_id)
{
    struct buffer record;
    char line[MEMBER_NAME_MAX + 2];
    read_evicted(store, &record);
    bool found =
        text_format(line, sizeof line, "\n%s\n", name_or_id) && strstr(buffer_text(&record), line);
    buffer_free(&record);
    return found;
}

static void add_evicted(const struct state_store *store, const char *lines)
{
    struct buffer record;
    struct error error;
    read_evicted(store, &record);
    buffer_append_text(&record, lines);
    size_t dropped = record.length > EVICTED_MAX / 2 ? record.length - EVICTED_MAX / 2 : 0;
    if (!record.failed && !store_write_file(store, EVICTED_SUFFIX, record.data + dropped, &error))
        log_debug("cannot record the eviction: %s", error.text);
    buffer_free(&record);
}

void store_note_eviction(const struct state_store *store, const char *id, const char *name)
{
    char lines[MEMBER_ID_MAX + MEMBER_NAME_MAX + 2];
    text_format(lines, sizeof lines, "%s\n%s\n", id, name);
    add_evicted(store, lines);
}

struct absorbing {
    const struct state_store *into;
    const char *id;
};

static void merge(struct local_state *state, const void *written)
{
    struct local_state other = *(const struct local_state *)written;
    forget_another_machines(&other);
    state_merge(state, &other);
}

static void absorb(void *context, const struct state_store *store, const struct local_state *other)
{
    const struct absorbing *absorbing = context;
    const struct state_store *into = absorbing->into;
    struct local_state state = {0};
    struct buffer evicted;
    struct error error;
    /* A member that has yet to start after its join has no id. */
    bool same = other->self.id[0] ? text_equal(other->self.id, absorbing->id)
                                  : text_equal(other->endpoint, into->endpoint);
    if (!same || text_equal(store->stem, into->stem) || !store_check(store, &error))
        return;
    read_evicted(store, &evicted);
    if (!store_update(into, &state, merge, other, &error) ||
        !store_write_file(store, SUFFIX, NULL, &error))
        log_debug("cannot merge %s" SUFFIX ": %s", store->stem, error.text);
    else if (evicted.length > 1)
        add_evicted(into, evicted.data + 1);
    buffer_free(&evicted);
}

void store_absorb(const struct state_store *store, const struct state_store *from, const char *id)
{
    struct absorbing absorbing = {store, id};
    /* Under another spelling of its folder, the store's own file would pass for a second one. */
    if (os_folder_same(from->folder, store->folder))
        from = store;
    /* What one account wrote must not come to pass for the word of root, or of another account. */
    if (store_account(from) == OS_ACCOUNT_TRUSTED || store_account(from) == store_account(store))
        visit_each(from, load_as_written, absorb, &absorbing);
}
