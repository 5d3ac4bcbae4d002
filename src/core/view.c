#include "core/view.h"

#include <string.h>

void view_clear(struct cluster_view *view)
{
    memset(view, 0, offsetof(struct cluster_view, members));
}

void view_copy(struct cluster_view *to, const struct cluster_view *from)
{
    memmove(to, from, offsetof(struct cluster_view, members) + from->count * sizeof(struct member));
}

struct member *view_add(struct cluster_view *view, const char *id, const char *name,
                        struct error *err)
{
    if (view->count == VIEW_MEMBERS_MAX) {
        error_set(err, ERR_REPLY, "the member list is over the limit of %d", VIEW_MEMBERS_MAX);
        return NULL;
    }
    if (!text_is_set(id) || strlen(id) >= MEMBER_ID_MAX || view_find(view, id)) {
        error_set(err, ERR_REPLY, "the member list has an empty, overlong or repeated id: '%.80s'",
                  id ? id : "");
        return NULL;
    }
    struct member *member = &view->members[view->count++];
    memset(member, 0, sizeof *member);
    text_copy(member->id, sizeof member->id, id);
    text_copy(member->name, sizeof member->name, text_is_set(name) ? name : id);
    text_make_printable(member->name);
    return member;
}

void view_set_state(struct member *member, enum member_state state, const char *why)
{
    member->state = state;
    text_copy(member->why, sizeof member->why, why);
}

const struct member *view_find(const struct cluster_view *view, const char *id)
{
    for (size_t i = 0; i < view->count; i++)
        if (text_equal(view->members[i].id, id))
            return &view->members[i];
    return NULL;
}

const struct member *view_lookup(const struct cluster_view *view, const char *name_or_id,
                                 struct error *err)
{
    const struct member *found = view_find(view, name_or_id);
    if (found)
        return found;
    char names[ERROR_TEXT_MAX] = "";
    for (size_t i = 0; i < view->count; i++) {
        const struct member *member = &view->members[i];
        text_append(names, sizeof names, "%s%s", i ? ", " : "", member->name);
        if (!text_equal(member->name, name_or_id))
            continue;
        if (found) {
            error_set(err, ERR_USAGE, "two members are named %s: give the id, %s or %s", name_or_id,
                      found->id, member->id);
            return NULL;
        }
        found = member;
    }
    if (!found)
        error_set(err, ERR_NOT_FOUND, "no member has the name or id '%s' (members: %s)", name_or_id,
                  names);
    return found;
}

const char *view_name(const struct cluster_view *view, const char *id)
{
    const struct member *member = view_find(view, id);
    return member ? member->name : id;
}

size_t view_voters(const struct cluster_view *view)
{
    size_t voters = 0;
    for (size_t i = 0; i < view->count; i++)
        voters += view->members[i].voter;
    return voters;
}

size_t view_count_in_state(const struct cluster_view *view, enum member_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < view->count; i++)
        count += view->members[i].state == state;
    return count;
}
