#include "core/group.h"

#include <string.h>

#include "core/rules.h"

/* Stands for the lender of a place that was taken beyond the limit. */
static const struct slot_record THE_GROUP = {
    .owner_id = "group", .owner_name = "the group", .kind = SLOT_DRAIN};

bool group_check_name(const char *text, char name[GROUP_NAME_MAX], struct error *err)
{
    static const char PLAIN[] = "._-abcdefghijklmnopqrstuvwxyz0123456789";
    bool fits = text_copy(name, GROUP_NAME_MAX, text);
    for (char *at = name; *at; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at = (char)(*at - 'A' + 'a');
    if (!fits)
        return error_set(err, ERR_USAGE, "a group's name has at most %d characters",
                         GROUP_NAME_MAX - 1);
    return (name[0] && !name[strspn(name, PLAIN)] && !strchr("._-", name[0])) ||
           error_set(err, ERR_USAGE,
                     "'%s' is no name for a group: begin with a letter or a digit, and use only "
                     "those, '.', '_' and '-'",
                     text);
}

void group_note_taker(struct group_takers *takers, const char *run_id)
{
    if (text_equal(takers->run_ids[0], run_id))
        return;
    memmove(takers->run_ids[1], takers->run_ids[0],
            sizeof takers->run_ids - sizeof takers->run_ids[0]);
    text_copy(takers->run_ids[0], sizeof takers->run_ids[0], run_id);
}

bool group_was_taken_by(const struct place *place, const struct group_takers *takers)
{
    for (size_t i = 0; i < GROUP_TAKERS_MAX; i++)
        if (slot_nonce_is_of(place->record.epoch, takers->run_ids[i]))
            return true;
    return false;
}

/* A clone that was made in a turn remembers the run that took it, but it has another address. */
const struct place *group_find_place(const struct places *places, const struct group_host *host)
{
    for (const struct place *it = places->items; it < places->items + places->count; it++) {
        bool elsewhere =
            it->address[0] && host->address[0] && !text_equal(it->address, host->address);
        if (RULE(CLONES_NEVER_SHARE) ? group_was_taken_by(it, &host->takers) && !elsewhere
                                     : text_equal(it->record.owner_id, host->id))
            return it;
    }
    return NULL;
}

static const struct place *find_by_id(const struct places *places, const char *id)
{
    for (const struct place *it = places->items; it < places->items + places->count; it++)
        if (text_equal(it->record.owner_id, id))
            return it;
    return NULL;
}

bool group_has_left_queue(const struct places *places, const struct queue_entry *entry)
{
    return find_by_id(places, entry->id) != NULL;
}

size_t group_limit(const struct places *places, const struct group_queue *queue, size_t own)
{
    size_t limit = own;
    for (size_t i = 0; RULE(LOWEST_CONCURRENCY_HOLDS) && i < places->count; i++)
        if (places->items[i].concurrency < limit)
            limit = places->items[i].concurrency;
    for (size_t i = 0; RULE(LOWEST_CONCURRENCY_HOLDS) && i < queue->count; i++)
        if (queue->entries[i].concurrency < limit)
            limit = queue->entries[i].concurrency;
    return limit;
}

static struct group_standing find_standing(const struct places *places,
                                           const struct group_queue *queue,
                                           const struct group_host *host)
{
    struct group_standing standing = {.limit = group_limit(places, queue, host->concurrency),
                                      .taken = places->count};
    for (size_t i = 0; i < queue->count && !standing.queued; i++) {
        standing.queued = text_equal(queue->entries[i].id, host->id);
        standing.ahead += !standing.queued && !group_has_left_queue(places, &queue->entries[i]);
    }
    return standing;
}

/* One that has gone out of turn comes first, so that the next whose time is up waits for it. Else
 * it is the newest, so that a waiter sees the roll move. */
static const struct place *find_obstacle(const struct places *places, size_t limit)
{
    bool is_full = places->count >= limit;
    for (size_t i = 0; (is_full || places->freeze.id[0]) && i < places->count; i++)
        if (places->items[i].out_of_turn)
            return &places->items[i];
    return is_full ? &places->items[places->count - 1] : NULL;
}

void group_show(const struct places *places, const struct group_queue *queue,
                const struct group_host *host, const char *self_id, struct slot *slot)
{
    const struct place *own = group_find_place(places, host);
    const struct place *twin = own ? NULL : find_by_id(places, host->id);
    *slot = (struct slot){.revision = places->revision,
                          .stale = places->stale,
                          .freeze = places->freeze,
                          .group = find_standing(places, queue, host)};
    const struct place *shown = own ? own : twin ? twin : find_obstacle(places, slot->group.limit);
    if (places->unreadable[0]) {
        slot->state = SLOT_UNREADABLE;
        text_copy(slot->why, sizeof slot->why, places->unreadable);
        return;
    }
    if (!shown && !slot_is_frozen(slot))
        return;
    slot->state = SLOT_OWNED;
    slot->record = shown ? shown->record : slot_record_of_freeze(&places->freeze);
    if (!shown)
        text_format(slot->record.epoch, sizeof slot->record.epoch, "of-%s", places->freeze.id);
    if (shown && shown->out_of_turn)
        slot->lender = THE_GROUP;
    if (own)
        text_copy(slot->record.owner_id, sizeof slot->record.owner_id, self_id);
    slot->group.is_twins = twin != NULL;
    if (twin && twin->address[0])
        text_append(slot->record.owner_name, sizeof slot->record.owner_name, " at %s",
                    twin->address);
}

void group_remove_place(struct places *places, const struct place *place)
{
    size_t at = (size_t)(place - places->items);
    memmove(&places->items[at], &places->items[at + 1], (--places->count - at) * sizeof *place);
}

void group_change(struct places *places, const struct group_queue *queue,
                  const struct group_host *host, const char *self_id, const struct action *action)
{
    const struct place *own = group_find_place(places, host);
    bool writes = action->type == ACTION_SLOT_WRITE;
    places->freeze = writes ? action->freeze : (struct freeze){0};
    if (!writes || !text_equal(action->record.owner_id, self_id)) {
        /* A turn that was given back before it began has not been renewed. */
        places->done += own && !text_equal(own->record.nonce, own->record.epoch);
        if (own)
            group_remove_place(places, own);
        return;
    }
    if (places->count == 0 && queue->count == 0)
        places->done = 0;
    struct place *place = &places->items[own ? (size_t)(own - places->items) : places->count++];
    *place = (struct place){.record = action->record,
                            .concurrency = host->concurrency,
                            .out_of_turn = action->lender.owner_id[0] != '\0'};
    text_copy(place->record.owner_id, sizeof place->record.owner_id, host->id);
    text_copy(place->record.owner_name, sizeof place->record.owner_name, host->name);
    text_copy(place->address, sizeof place->address, host->address);
}

static void enter(struct group_queue *queue, const struct group_host *host,
                  const struct action *action)
{
    size_t at = action->first ? 0 : queue->count;
    struct queue_entry *entry = &queue->entries[at];
    memmove(entry + 1, entry, (queue->count++ - at) * sizeof *entry);
    *entry =
        (struct queue_entry){.concurrency = host->concurrency, .can_cancel = action->can_cancel};
    text_copy(entry->id, sizeof entry->id, host->id);
    text_copy(entry->name, sizeof entry->name, host->name);
    if (!action->blocked_by[0])
        return;
    text_copy(queue->blocked_id, sizeof queue->blocked_id, host->id);
    text_format(queue->blocked_why, sizeof queue->blocked_why, "%s waits for %s", host->name,
                action->blocked_by);
}

bool group_change_queue(struct group_queue *queue, const struct places *places,
                        const struct group_host *host, const struct action *action,
                        struct error *err)
{
    bool joins = action->type == ACTION_ENQUEUE;
    bool is_ahead = !joins && action->first;
    bool is_in = false;
    bool has_blocked = false;
    size_t kept = 0;
    for (size_t i = 0; i < queue->count; i++) {
        const struct queue_entry *entry = &queue->entries[i];
        bool is_own = text_equal(entry->id, host->id);
        is_in |= is_own;
        is_ahead &= !is_own;
        if (is_own ? !joins : is_ahead || group_has_left_queue(places, entry))
            continue;
        has_blocked |= text_equal(entry->id, queue->blocked_id);
        queue->entries[kept++] = *entry;
    }
    queue->count = kept;
    if (!has_blocked)
        queue->blocked_id[0] = queue->blocked_why[0] = '\0';
    if (!joins || is_in)
        return true;
    if (kept == GROUP_WAITING_MAX)
        return error_set(err, ERR_REFUSED, "%d hosts wait already, which is the limit for a group",
                         GROUP_WAITING_MAX);
    enter(queue, host, action);
    return true;
}
