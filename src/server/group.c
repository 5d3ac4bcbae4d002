#include "server/group.h"

#include <stdlib.h>
#include <string.h>

#include "os/system.h"
#include "server/memory.h"
#include "state/group_codec.h"
#include "util/calendar.h"
#include "util/sha256.h"

/* The folder is part of it, since two folders share no memory of a turn. */
static bool make_id(const struct server *server, struct group_host *host)
{
    unsigned char digest[SHA256_SIZE] = {0};
    char machine[128];
    char text[OS_PATH_MAX + 256];
    struct sha256 *hash = sha256_new();
    os_machine_id(machine, sizeof machine);
    text_format(text, sizeof text, "%s\n%s\n%s", machine, host->name,
                server->settings.state_dir ? server->settings.state_dir : "");
    bool ok = hash && sha256_add(hash, text, strlen(text)) && sha256_finish(hash, digest);
    sha256_free(hash);
    text_format(host->id, sizeof host->id, "%02x%02x%02x%02x", digest[0], digest[1], digest[2],
                digest[3]);
    return ok;
}

bool group_attach(struct server *server, struct error *err)
{
    const struct server *carrier = server_carrier(server);
    struct group *group = server->group = calloc(1, sizeof *group);
    if (!group)
        return error_set(err, ERR_SYSTEM, "out of memory");
    struct group_host *host = &group->host;
    host->concurrency = (size_t)server->settings.concurrency;
    if (carrier->target.member[0])
        text_copy(host->name, sizeof host->name, carrier->target.member);
    else
        os_host_name(host->name, sizeof host->name);
    text_make_printable(host->name);
    if (!group_check_name(server->settings.group, group->name, err))
        return false;
    text_format(group->self_id, sizeof group->self_id, "group:%s", group->name);
    text_format(server->key_prefix, sizeof server->key_prefix, "groups/%s/", group->name);
    for (char *dot = server->key_prefix; (dot = strchr(dot, '.'));)
        *dot = '~'; /* Nomad allows no dot in a path, and no name has this in its place */
    return make_id(server, host) || error_set(err, ERR_SYSTEM, "out of memory");
}

const char *group_self_id(const struct server *server)
{
    return server->carrier ? server->group->self_id : server->member_id;
}

const struct group_ops *group_client_ops(const struct server *server)
{
    const struct target *target = &server_carrier(server)->target;
    const struct group_ops *ops = target->ops ? target->ops->group : NULL;
    return server->group && target->known_client && ops && ops->withdraw ? ops : NULL;
}

static bool fetch(struct server *server, const char *name, int64_t deadline,
                  struct stored_value *stored, struct error *err)
{
    memset(stored, 0, sizeof *stored);
    if (!server->backend->ops->store.read(server->backend, server_key(server, name).name, deadline,
                                          stored, err))
        return false;
    stored->size = stored->size < sizeof stored->value ? stored->size : 0; /* so it is damaged */
    return true;
}

/* Frees `text`. */
static bool put(struct server *server, const char *name, int64_t deadline, char *text,
                uint64_t *revision, struct error *err)
{
    bool ok =
        text ? server->backend->ops->store.write(server->backend, server_key(server, name).name,
                                                 deadline, text, *revision, revision, err)
             : error_set(err, ERR_SYSTEM, "out of memory");
    free(text);
    return ok;
}

bool group_read_queue(struct server *server, int64_t deadline, struct error *err)
{
    struct group_queue *queue = &server->group->queue;
    struct stored_value stored;
    if (!fetch(server, GROUP_QUEUE_KEY, deadline, &stored, err))
        return false;
    if (stored.revision == queue->revision)
        return true;
    queue->revision = stored.revision;
    queue->count = 0;
    group_queue_decode(stored.value, stored.size, queue);
    return true;
}

/* Another process of this host may have taken a place since the state was read. A host may also
 * have several addresses. */
static void recall_host(struct server *server)
{
    struct group *group = server->group;
    struct group_host *host = &group->host;
    if (group->places.count > 0)
        memory_reload(server);
    host->takers = server->state.group_takers;
    store_own_address(&server->state, server_carrier(server)->target.endpoint.host, host->address);
    for (const struct place *it = group->places.items;
         it < group->places.items + group->places.count; it++)
        if (group_was_taken_by(it, &host->takers) && store_is_own_address(it->address))
            text_copy(host->address, sizeof host->address, it->address);
}

bool group_read(struct server *server, int64_t deadline, struct slot *slot, struct error *err)
{
    struct group *group = server->group;
    struct places *places = &group->places;
    struct stored_value stored;
    if (!fetch(server, BACKEND_SLOT_KEY, deadline, &stored, err))
        return false;
    *places = (struct places){.revision = stored.revision, .stale = stored.stale};
    if (stored.revision)
        places_decode(stored.value, stored.size, places);
    if (freeze_has_ended(&places->freeze, calendar_now_ms() / 1000))
        places->freeze = (struct freeze){0};
    recall_host(server);
    if (!places->stale && !group_read_queue(server, deadline, err))
        return false;
    group_show(places, &group->queue, &group->host, group_self_id(server), slot);
    return true;
}

/* NULL too if there is nothing to free. */
static const struct place *find_owner(const struct places *places, const char *owner,
                                      struct error *err)
{
    const struct place *found = NULL;
    size_t count = 0;
    char names[ERROR_TEXT_MAX / 2] = "";
    for (const struct place *it = places->items; it < places->items + places->count; it++) {
        text_append(names, sizeof names, "%s%s (%s)", names[0] ? ", " : "", it->record.owner_name,
                    it->record.owner_id);
        if (!owner[0] || text_equal_nocase(it->record.owner_name, owner) ||
            text_equal(it->record.owner_id, owner)) {
            found = it;
            count++;
        }
    }
    error_clear(err);
    if (count > 1)
        error_set(err, ERR_USAGE, "say whose place to free, by name or id: %s", names);
    else if (count == 0 && names[0])
        error_set(err, ERR_NOT_FOUND, "%s has no turn; these do: %s", owner, names);
    return count == 1 ? found : NULL;
}

bool group_show_owner(struct server *server, const char *owner, struct slot *slot,
                      struct error *err)
{
    struct group *group = server->group;
    bool is_chosen = group->to_unlock[0] != '\0';
    const struct place *place =
        find_owner(&group->places, is_chosen ? group->to_unlock : owner, err);
    if (place) {
        slot->state = SLOT_OWNED;
        slot->record = place->record;
        text_copy(group->to_unlock, sizeof group->to_unlock, place->record.owner_id);
    }
    if (is_chosen) /* our own write may have been what freed it */
        error_clear(err);
    return err->kind == ERR_NONE;
}

static void note_taker(struct local_state *state, const void *run_id)
{
    group_note_taker(&state->group_takers, run_id);
}

/* A host that forgot its place would take it for a clone's, so the disk has it first. */
static bool prepare_to_take(struct server *server, const char *run_id, struct error *err)
{
    struct group_host *host = &server->group->host;
    if (!text_equal(server->state.group_takers.run_ids[0], run_id) &&
        !memory_update(server, note_taker, run_id, err)) {
        server->state.group_takers = host->takers;
        err->kind = ERR_SYSTEM;
        return error_wrap(err, "a host takes a place only if it can keep its local state");
    }
    host->takers = server->state.group_takers;
    return true;
}

/* The record is never deleted, since a watch on a key that is missing does not wait. */
bool group_write(struct server *server, const struct request *request, const struct action *action,
                 uint64_t *revision, struct error *err)
{
    struct group *group = server->group;
    struct places *places = &group->places;
    const char *self_id = group_self_id(server);
    size_t done = places->done;
    if (action->expected != places->revision)
        return error_set(err, ERR_CONFLICT, "the group's record has changed");
    if (request->goal == GOAL_UNLOCK) {
        const struct place *place = find_owner(places, group->to_unlock, err);
        if (place)
            group_remove_place(places, place);
    } else {
        bool takes = action->type == ACTION_SLOT_WRITE &&
                     text_equal(action->record.owner_id, self_id) &&
                     !group_find_place(places, &group->host);
        if (takes && !prepare_to_take(server, request->run_id, err))
            return false;
        group_change(places, &group->queue, &group->host, self_id, action);
    }
    places->at = calendar_now_ms() / 1000;
    places->ended = places->done > done ? places->at : places->ended;
    *revision = places->revision;
    bool ok = put(server, BACKEND_SLOT_KEY, action->deadline, places_encode(places), revision, err);
    places->revision = ok ? *revision : UINT64_MAX; /* nothing more is built on what failed */
    return ok;
}

bool group_write_queue(struct server *server, const struct action *action, struct error *err)
{
    struct group *group = server->group;
    struct group_queue *queue = &group->queue;
    if (!group_read_queue(server, action->deadline, err))
        return false;
    uint64_t revision = queue->revision;
    queue->at = calendar_now_ms() / 1000;
    bool ok =
        group_change_queue(queue, &group->places, &group->host, action, err) &&
        put(server, GROUP_QUEUE_KEY, action->deadline, group_queue_encode(queue), &revision, err);
    queue->revision = ok ? revision : UINT64_MAX;
    return ok;
}
