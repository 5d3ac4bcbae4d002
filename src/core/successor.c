#include "core/successor.h"

#include <string.h>

#include "core/quorum.h"
#include "core/rules.h"

/* Members whose answers are closer than this count as equals. */
#define EQUAL_WITHIN_MS 100
#define WISHED_MAX (VIEW_MEMBERS_MAX + RESTARTED_MAX)

const struct member *successor_lookup(const struct cluster_view *view, const char *name,
                                      struct error *err)
{
    const struct member *found = view_lookup(view, name, err);
    if (found || err->kind != ERR_NOT_FOUND)
        return found;
    size_t matches = 0;
    for (size_t i = 0; i < view->count; i++) {
        const struct member *member = &view->members[i];
        if (text_starts_with(member->name, name) && member->name[strlen(name)] == '.') {
            found = member;
            matches++;
        }
    }
    return matches == 1 ? found : NULL;
}

size_t successor_preferred(const struct cluster_view *view, const char *prefer,
                           const struct member *named[VIEW_MEMBERS_MAX])
{
    size_t count = 0;
    while (*(prefer += strspn(prefer, ",")) && count < VIEW_MEMBERS_MAX) {
        char name[MEMBER_NAME_MAX];
        struct error ignored;
        size_t length = strcspn(prefer, ",");
        text_copy_n(name, sizeof name, prefer, length);
        const struct member *member = successor_lookup(view, text_trim(name), &ignored);
        if (member && member->voter)
            named[count++] = member;
        prefer += length;
    }
    return count;
}

/* `slowest_ms` is the longest that a restarted member may have taken to answer. */
static size_t list_wished(const struct cluster_view *view, const struct successor_wishes *wishes,
                          int64_t slowest_ms, const struct member *wished[WISHED_MAX])
{
    size_t count = successor_preferred(view, wishes->prefer, wished);
    for (size_t i = 0; RULE(RESTARTED_SUCCEEDS) && i < wishes->restarted->count; i++) {
        const struct member *member = view_find(view, wishes->restarted->ids[i]);
        if (member && member->voter && member->answer_ms <= slowest_ms)
            wished[count++] = member;
    }
    return count;
}

const char *successor_favourite(const struct cluster_view *view,
                                const struct successor_wishes *wishes)
{
    const struct member *wished[WISHED_MAX];
    size_t count = list_wished(view, wishes, INT64_MAX, wished);
    for (size_t i = 0; i < count; i++)
        if (!text_equal(wished[i]->id, wishes->leader) && !text_equal(wished[i]->id, wishes->owner))
            return wished[i]->id;
    return "";
}

/* Does nothing if it is not ranked. */
static void move(const struct cluster_view *view, const struct member *member, bool to_front,
                 size_t *ranked, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        size_t index = ranked[at];
        if (&view->members[index] != member)
            continue;
        if (to_front)
            memmove(ranked + 1, ranked, at * sizeof *ranked);
        else
            memmove(ranked + at, ranked + at + 1, (count - at - 1) * sizeof *ranked);
        ranked[to_front ? 0 : count - 1] = index;
        return;
    }
}

size_t successor_rank(const struct cluster_view *view, uint64_t barrier,
                      const struct successor_wishes *wishes, size_t ranked[VIEW_MEMBERS_MAX])
{
    const struct member *wished[WISHED_MAX];
    size_t count = quorum_rank(view, barrier, wishes->leader, ranked);
    if (count == 0)
        return 0;
    int64_t slowest_ms = view->members[ranked[0]].answer_ms + EQUAL_WITHIN_MS;
    for (size_t i = list_wished(view, wishes, slowest_ms, wished); i-- > 0;)
        move(view, wished[i], true, ranked, count);
    move(view, view_find(view, wishes->owner), false, ranked, count);
    return count;
}

void successor_note_restart(struct restarted_members *restarted, const char *id)
{
    struct restarted_members before = *restarted;
    restarted->count = 1;
    text_copy(restarted->ids[0], MEMBER_ID_MAX, id);
    for (size_t i = 0; i < before.count && restarted->count < RESTARTED_MAX; i++)
        if (!text_equal(before.ids[i], id))
            text_copy(restarted->ids[restarted->count++], MEMBER_ID_MAX, before.ids[i]);
}
