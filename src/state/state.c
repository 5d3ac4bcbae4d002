#include "state/state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "os/events.h"
#include "os/system.h"
#include "state/report.h"
#include "state/slot_codec.h"
#include "util/duration.h"

#define STATE_FORMAT 1
#define SUFFIX ".json"
#define STATE_FILE_MAX ((size_t)256 * 1024)
#define LOCK_PATIENCE_MS 500
#define LOCK_POLL_MS 5
#define NAME_PART_MAX 80

static const char *const SIGNAL_WORDS[] = {
    [SIGNAL_TERMINATE] = "TERM",
    [SIGNAL_INTERRUPT] = "INT",
    [SIGNAL_KILL] = "KILL",
};

static uint32_t hash_fnv1a(const char *text)
{
    uint32_t hash = 2166136261U;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash;
}

static bool locate_folder(struct state_store *store, const char *folder)
{
    return folder ? text_copy(store->folder, sizeof store->folder, folder)
                  : os_default_state_dir(store->folder, sizeof store->folder);
}

void state_locate(struct state_store *store, const char *folder, const struct endpoint *endpoint)
{
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-";
    char name[NAME_PART_MAX];
    text_copy(name, sizeof name, endpoint->host);
    for (char *at = name; *at; at++)
        if (!strchr(PLAIN, *at))
            *at = '_';
    text_copy(store->endpoint, sizeof store->endpoint, endpoint->url);
    bool ok = locate_folder(store, folder);
    /* Room is kept for a suffix. The hash tells apart hosts whose names were cut or flattened. */
    if (!ok || !text_format(store->stem, sizeof store->stem - NAME_PART_MAX, "%s/%s-%u-%08" PRIx32,
                            store->folder, name, endpoint->port, hash_fnv1a(endpoint->host)))
        store->stem[0] = '\0';
}

static void read_text(json_t *object, const char *key, char *out, size_t size)
{
    if (!text_copy(out, size, json_string_value(json_object_get(object, key))))
        out[0] = '\0';
}

static bool read_flag(json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static uint64_t read_count(json_t *object, const char *key)
{
    json_int_t value = json_integer_value(json_object_get(object, key));
    return value > 0 ? (uint64_t)value : 0;
}

static void read_mark(json_t *object, const char *key, struct mark *mark)
{
    if (!mark_decode(json_object_get(object, key), mark))
        memset(mark, 0, sizeof *mark);
}

static void read_member(json_t *json, struct local_state *state)
{
    read_text(json, "endpoint", state->endpoint, sizeof state->endpoint);
    json_t *self = json_object_get(json, "self");
    read_text(self, "id", state->self.id, sizeof state->self.id);
    read_text(self, "name", state->self.name, sizeof state->self.name);
    read_text(self, "version", state->self.version, sizeof state->self.version);
    state->self.client = read_flag(self, "client");
    state->self.leaves_on_terminate = read_flag(self, "leaves_on_terminate");
    state->self.leaves_on_interrupt = read_flag(self, "leaves_on_interrupt");
    read_mark(json, "process", &state->process);
    json_t *peers = json_object_get(json, "peers");
    for (size_t i = 0; i < json_array_size(peers) && state->peer_count < VIEW_MEMBERS_MAX; i++) {
        const char *url = json_string_value(json_array_get(peers, i));
        struct error ignored;
        if (url && endpoint_parse(url, &state->peers[state->peer_count], &ignored))
            state->peer_count++;
    }
}

static void read_history(json_t *json, struct local_state *state)
{
    json_t *last = json_object_get(json, "last_stop");
    read_text(last, "when", state->last_stop.when, sizeof state->last_stop.when);
    read_text(last, "why", state->last_stop.why, sizeof state->last_stop.why);
    state->last_stop.killed = read_flag(last, "killed");
    json_t *skipped = json_object_get(last, "skipped");
    for (size_t i = 0; i < json_array_size(skipped); i++)
        for (unsigned step = 1; step < 1U << STEP_COUNT; step <<= 1)
            if (text_equal(json_string_value(json_array_get(skipped, i)), outcome_step_word(step)))
                state->last_stop.skipped |= step;
    json_t *counts = json_object_get(json, "counts");
    state->counts = (struct stop_counts){
        .done = read_count(counts, "done"),
        .degraded = read_count(counts, "degraded"),
        .refused = read_count(counts, "refused"),
        .failed = read_count(counts, "failed"),
        .handoffs = read_count(counts, "handoffs"),
        .handoff_ms = read_count(counts, "handoff_ms"),
    };
}

static void read_intent(json_t *json, struct local_state *state)
{
    state->drained = read_flag(json, "drained");
    state->maintenance = read_flag(json, "maintenance");
    state->promote = read_flag(json, "promote");
    state->left = read_flag(json, "left");
    read_text(json, "forced_boot", state->forced_boot, sizeof state->forced_boot);
    json_t *prepared = json_object_get(json, "prepared");
    read_mark(prepared, "process", &state->prepared.process);
    state->prepared.until = (int64_t)read_count(prepared, "until_ms");
    for (size_t i = 0; i < COUNT_OF(SIGNAL_WORDS); i++)
        if (text_equal(json_string_value(json_object_get(prepared, "signal")), SIGNAL_WORDS[i]))
            state->prepared.signal = (enum stop_signal)i;
}

bool state_decode(const char *text, size_t size, struct local_state *state, struct error *err)
{
    json_t *json = json_loadb(text, size, 0, NULL);
    uint64_t format = read_count(json, "format");
    memset(state, 0, sizeof *state);
    if (format == STATE_FORMAT) {
        read_member(json, state);
        read_intent(json, state);
        read_history(json, state);
    }
    json_decref(json);
    if (format > STATE_FORMAT)
        return error_set(err, ERR_UNSUPPORTED, "a newer bowout wrote it");
    return format == STATE_FORMAT || error_set(err, ERR_REPLY, "it is damaged");
}

static json_t *write_self(const struct identity *self)
{
    return json_pack("{s:o, s:o, s:o, s:b, s:b, s:b}", "id", report_text(self->id), "name",
                     report_text(self->name), "version", report_text(self->version), "client",
                     self->client, "leaves_on_terminate", self->leaves_on_terminate,
                     "leaves_on_interrupt", self->leaves_on_interrupt);
}

static json_t *write_counts(const struct stop_counts *counts)
{
    return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I}", "done", (json_int_t)counts->done, "degraded",
                     (json_int_t)counts->degraded, "refused", (json_int_t)counts->refused, "failed",
                     (json_int_t)counts->failed, "handoffs", (json_int_t)counts->handoffs,
                     "handoff_ms", (json_int_t)counts->handoff_ms);
}

/* The caller frees the text. */
static char *state_encode(const struct local_state *state)
{
    json_t *peers = json_array();
    for (size_t i = 0; i < state->peer_count; i++)
        json_array_append_new(peers, report_text(state->peers[i].url));
    json_t *prepared = json_pack(
        "{s:o, s:I, s:s}", "process", mark_encode(&state->prepared.process), "until_ms",
        (json_int_t)state->prepared.until, "signal", SIGNAL_WORDS[state->prepared.signal]);
    json_t *last =
        json_pack("{s:o, s:o, s:o, s:b}", "when", report_text(state->last_stop.when), "why",
                  report_text(state->last_stop.why), "skipped",
                  report_steps(state->last_stop.skipped), "killed", state->last_stop.killed);
    json_t *json = json_pack(
        "{s:i, s:o, s:o, s:o, s:o, s:b, s:b, s:b, s:b, s:o, s:o, s:o, s:o}", "format", STATE_FORMAT,
        "endpoint", report_text(state->endpoint), "self", write_self(&state->self), "process",
        mark_encode(&state->process), "peers", peers, "drained", state->drained, "maintenance",
        state->maintenance, "promote", state->promote, "left", state->left, "forced_boot",
        report_text(state->forced_boot), "prepared", prepared, "last_stop", last, "counts",
        write_counts(&state->counts));
    char *text = json ? json_dumps(json, JSON_INDENT(1)) : NULL;
    json_decref(json);
    return text;
}

bool state_path(const struct state_store *store, const char *suffix, char path[OS_PATH_MAX],
                struct error *err)
{
    return (store->stem[0] && text_format(path, OS_PATH_MAX, "%s%s", store->stem, suffix)) ||
           error_set(err, ERR_USAGE, "there is no folder for local state: give --state-dir");
}

static bool load(const struct state_store *store, struct buffer *text, struct local_state *state,
                 struct error *err)
{
    char path[OS_PATH_MAX];
    memset(state, 0, sizeof *state);
    if (!state_path(store, SUFFIX, path, err))
        return false;
    if (!os_file_read(path, text, err))
        return err->kind == ERR_NOT_FOUND;
    return state_decode(buffer_text(text), text->length, state, err) || error_wrap(err, "%s", path);
}

bool state_load(const struct state_store *store, struct local_state *state, struct error *err)
{
    struct buffer text = {.limit = STATE_FILE_MAX};
    bool ok = load(store, &text, state, err);
    buffer_free(&text);
    return ok;
}

bool state_load_outer(const struct state_store *store, struct local_state *state)
{
    struct state_store outer;
    struct error ignored;
    const char *slash = strrchr(store->folder, '/');
    return slash && store->stem[0] && text_ends_with(slash, ".service") &&
           text_copy_n(outer.folder, sizeof outer.folder, store->folder,
                       (size_t)(slash - store->folder)) &&
           text_format(outer.stem, sizeof outer.stem, "%s%s", outer.folder,
                       store->stem + strlen(store->folder)) &&
           state_load(&outer, state, &ignored);
}

struct walk {
    struct state_store store;
    void (*visit)(void *context, const struct local_state *state);
    void *context;
};

static bool visit_file(void *context, const char *name)
{
    struct walk *walk = context;
    struct state_store *store = &walk->store;
    struct local_state state;
    struct error ignored;
    if (text_ends_with(name, SUFFIX) &&
        text_format(store->stem, sizeof store->stem, "%s/%.*s", store->folder,
                    (int)(strlen(name) - strlen(SUFFIX)), name) &&
        state_load(store, &state, &ignored))
        walk->visit(walk->context, &state);
    return true;
}

void state_each(const char *folder, void (*visit)(void *context, const struct local_state *state),
                void *context)
{
    struct walk walk = {.visit = visit, .context = context};
    struct error ignored;
    if (locate_folder(&walk.store, folder))
        (void)os_folder_list(walk.store.folder, visit_file, &walk, &ignored);
}

static struct os_lock *take_lock(const struct state_store *store, struct error *err)
{
    char path[OS_PATH_MAX];
    if (!state_path(store, ".lock", path, err) || !os_folder_make(store->folder, err))
        return NULL;
    int64_t deadline = os_clock_ms() + LOCK_PATIENCE_MS;
    for (;;) {
        struct os_lock *lock = os_lock_take(path, err);
        if (lock || err->kind != ERR_CONFLICT || os_clock_ms() >= deadline)
            return lock;
        os_events_wait(os_clock_ms() + LOCK_POLL_MS);
    }
}

static bool save(const struct state_store *store, const struct local_state *state, const char *old,
                 struct error *err)
{
    char path[OS_PATH_MAX];
    char *text = state_encode(state);
    if (!text)
        return error_set(err, ERR_SYSTEM, "out of memory");
    bool ok = text_equal(text, old) || (state_path(store, SUFFIX, path, err) &&
                                        os_file_write(path, text, strlen(text), 0644, err));
    free(text);
    return ok;
}

bool state_update(const struct state_store *store, struct local_state *state,
                  void (*change)(struct local_state *state, const void *context),
                  const void *context, struct error *err)
{
    struct buffer old = {.limit = STATE_FILE_MAX};
    struct os_lock *lock = take_lock(store, err);
    /* A damaged file is replaced. One from a newer release is not ours to rewrite. */
    bool writable = lock && (load(store, &old, state, err) || err->kind == ERR_REPLY);
    text_copy(state->endpoint, sizeof state->endpoint, store->endpoint);
    change(state, context);
    bool ok = writable && save(store, state, buffer_text(&old), err);
    buffer_free(&old);
    os_lock_release(lock);
    return ok;
}
