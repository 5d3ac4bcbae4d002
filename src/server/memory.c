#include "server/memory.h"

#include <string.h>

#include "os/file.h"
#include "server/ownership.h"
#include "server/target.h"
#include "server/wrapper.h"
#include "state/slot_codec.h"
#include "util/log.h"

static bool was_typed(const struct sources *sources, const char *option)
{
    return options_last(&sources->flags, option) || options_last(&sources->environment, option);
}

/* A wrapper that is not root cannot write to root's folder, so root comes to the wrapper's. One
 * that is typed holds, unless the wrapper's is inside it. */
static void choose_folder(struct server *server)
{
    struct state_store *store = &server->store;
    struct wrapper wrapper;
    char inside[OS_PATH_MAX + 1];
    store_at(store, server->settings.state_dir);
    if (server->choice.process || !wrapper_find(server->target.parent_pid, &wrapper) ||
        !wrapper.state_dir[0] || os_folder_same(wrapper.state_dir, store->folder))
        return;
    text_format(inside, sizeof inside, "%s/", store->folder);
    if (was_typed(server->choice.sources, "state-dir") &&
        !text_starts_with(wrapper.state_dir, inside))
        return;
    store_at(store, wrapper.state_dir);
    store->chosen_by = wrapper.account;
}

/* What tells this server from the host's others, without asking it. */
static void describe(struct server *server, struct server_record *record)
{
    const struct target *target = &server->target;
    memset(record, 0, sizeof *record);
    if (!target->product || target->unproven)
        return;
    text_copy(record->product, sizeof record->product, target->product->name);
    text_copy(record->name, sizeof record->name, target->member);
    if (!text_copy(record->data_dir, sizeof record->data_dir, target->data_dir))
        record->data_dir[0] = '\0';
    if (server->unit_known)
        text_copy(record->unit, sizeof record->unit, server->unit.name);
    record->process = ownership_mark_of(target->server_pid);
}

static void find(struct server *server, const char *id)
{
    struct server_record record;
    describe(server, &record);
    struct store_clues clues = {id, &record, &server->target.endpoint};
    store_find(&server->store, &clues);
}

static bool differ(const char *a, const char *b)
{
    return a[0] && b[0] && !text_equal(a, b);
}

/* What it says of itself decides. Until then its files do, unless it is the very process that is
 * remembered, whose files may have been edited since. */
static bool is_another_server(struct server *server)
{
    const struct server_record *known = &server->state.server;
    struct server_record seen;
    if (server->member_id[0] || !server->state.self.id[0])
        return differ(server->member_id, server->state.self.id);
    describe(server, &seen);
    return !mark_equal(&seen.process, &known->process) &&
           (differ(seen.product, known->product) || differ(seen.name, known->name) ||
            differ(seen.data_dir, known->data_dir));
}

/* The file stays as it is until the new server has answered, and takes the old one's place. */
static void forget_another_server(struct server *server)
{
    if (is_another_server(server))
        state_forget_member(&server->state);
}

static void load(struct server *server)
{
    struct error error;
    if (!store_load(&server->store, &server->state, &error) && server->store.stem[0])
        log_warning("ignoring the local state: %s", error.text);
    forget_another_server(server);
}

void memory_open(struct server *server)
{
    const struct server_record *record = &server->state.server;
    choose_folder(server);
    if (!server->target.endpoint.url[0])
        return;
    find(server, NULL);
    load(server);
    /* It stays so only until its endpoint answers. */
    if (!server->process && record->product[0] && !ownership_mark_runs(&record->process)) {
        server->presence = PRESENCE_PRESUMED_DOWN;
        error_set(&server->absence, ERR_DOWN, "%s is down", memory_title(record).text);
    }
}

bool memory_settle(struct server *server, const char *id)
{
    char stem[OS_PATH_MAX];
    if (!id[0] || text_equal(server->member_id, id))
        return false;
    bool was_misled = differ(server->state.self.id, id) && server->state.peer_count > 0;
    bool had_peers = server->state.peer_count > 0;
    text_copy(server->member_id, sizeof server->member_id, id);
    text_copy(stem, sizeof stem, server->store.stem);
    find(server, id);
    if (text_equal(stem, server->store.stem))
        memory_reload(server);
    else
        load(server);
    return was_misled || (!had_peers && server->state.peer_count > 0);
}

void memory_sight(struct server *server)
{
    struct server_record *sighting = &server->sighting;
    const struct server_record *known = &server->state.server;
    const char *pidfile = server->settings.pidfile;
    if (server->read_only || !server->process || !server->target.server_pid)
        return;
    server_unit(server);
    describe(server, sighting);
    if (!text_copy(sighting->pidfile, sizeof sighting->pidfile, pidfile ? pidfile : known->pidfile))
        sighting->pidfile[0] = '\0';
    /* Files that cannot be read say nothing, and an address that was typed may be a tunnel's. */
    if (!server->target.configured) {
        text_copy(sighting->name, sizeof sighting->name, known->name);
        text_copy(sighting->data_dir, sizeof sighting->data_dir, known->data_dir);
    }
    if (was_typed(server->choice.sources, "endpoint") &&
        mark_equal(&known->process, &sighting->process))
        sighting->route = known->route;
    else if (!target_route(&server->target, &sighting->route))
        sighting->route = (struct server_route){.endpoint = server->target.endpoint};
    if (!sighting->process.pid)
        sighting->product[0] = '\0';
}

void memory_reload(struct server *server)
{
    struct error ignored;
    if (server->store.stem[0])
        (void)store_load(&server->store, &server->state, &ignored);
    forget_another_server(server);
}

bool memory_update(struct server *server, store_change *change, const void *context,
                   struct error *err)
{
    const struct state_store *store = &server->store;
    if (server->member_id[0]) {
        struct settings plain;
        struct state_store roots;
        sources_merge(server->choice.sources, NULL, server->section, &plain);
        store_at(&roots, plain.state_dir);
        store_absorb(store, store, server->member_id);
        if (!os_folder_same(roots.folder, store->folder))
            store_absorb(store, &roots, server->member_id);
    }
    bool ok = store_update(store, &server->state, change, context, err);
    forget_another_server(server);
    return ok;
}

struct memory_title memory_title(const struct server_record *record)
{
    struct memory_title title;
    text_format(title.text, sizeof title.text, "%s%s%s", record->product,
                record->name[0] ? ":" : "", record->name);
    return title;
}

bool memory_goes_by(const struct server_record *record, const char *name)
{
    return record->product[0] &&
           (text_equal_nocase(record->product, name) || text_equal_nocase(record->name, name) ||
            text_equal_nocase(memory_title(record).text, name) ||
            sources_same_stem(record->unit, name));
}

struct forgetting {
    const char *name;
    bool dry_run;
    size_t count;
};

static void erase_record(struct local_state *state, const void *context)
{
    (void)context;
    memset(&state->server, 0, sizeof state->server);
}

static void forget(void *context, const struct state_store *store, const struct local_state *state)
{
    struct forgetting *forgetting = context;
    struct local_state changed = {0};
    struct error error;
    if (!memory_goes_by(&state->server, forgetting->name))
        return;
    if (forgetting->dry_run || store_update(store, &changed, erase_record, NULL, &error))
        forgetting->count++;
    else
        log_warning("cannot forget %s: %s", memory_title(&state->server).text, error.text);
}

size_t memory_forget(const struct settings *settings, const char *name)
{
    struct state_store store;
    struct forgetting forgetting = {name, settings->dry_run, 0};
    store_at(&store, settings->state_dir);
    store_each(&store, forget, &forgetting);
    return forgetting.count;
}
