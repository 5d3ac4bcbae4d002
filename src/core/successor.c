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

static bool is_fit(const struct member *member, uint64_t barrier,
                   const struct successor_wishes *wishes)
{
    return member->voter && !text_equal(member->id, wishes->leader) &&
           quorum_caught_up(member, barrier);
}

static bool is_ahead(const struct member *a, const struct member *b)
{
    return a->index != b->index ? a->index > b->index : a->answer_ms < b->answer_ms;
}

size_t successor_rank(const struct cluster_view *view, uint64_t barrier,
                      const struct successor_wishes *wishes, size_t ranked[VIEW_MEMBERS_MAX])
{
    const struct member *wished[WISHED_MAX];
    const struct member *best = NULL;
    size_t places[VIEW_MEMBERS_MAX]; /* in the list of wishes */
    size_t count = 0;
    for (const struct member *it = view->members; it < view->members + view->count; it++)
        if (is_fit(it, barrier, wishes) && (!best || is_ahead(it, best)))
            best = it;
    size_t wished_count =
        best ? list_wished(view, wishes, best->answer_ms + EQUAL_WITHIN_MS, wished) : 0;
    for (size_t i = 0; i < view->count; i++) {
        const struct member *member = &view->members[i];
        if (!is_fit(member, barrier, wishes))
            continue;
        places[i] = text_equal(member->id, wishes->owner) ? SIZE_MAX : 0;
        while (places[i] < wished_count && wished[places[i]] != member)
            places[i]++;
        size_t at = count++;
        for (; at > 0 && (places[i] != places[ranked[at - 1]]
                              ? places[i] < places[ranked[at - 1]]
                              : is_ahead(member, &view->members[ranked[at - 1]]));
             at--)
            ranked[at] = ranked[at - 1];
        ranked[at] = i;
    }
    return count;
}

bool successor_can_be_named(const struct capabilities *capabilities, struct error *err)
{
    return !capabilities->hands_over_on_signal ||
           error_set(err, ERR_USAGE,
                     "--to: %s takes no successor's name, and itself chooses the voter with the "
                     "longest log",
                     capabilities->product);
}
