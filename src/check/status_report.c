#include "check/status.h"

#include "core/quorum.h"
#include "state/report.h"

static json_t *report_slot(const struct status *status)
{
    const struct slot *slot = &status->slot;
    if (!status->slot_known || slot->state == SLOT_FREE)
        return json_null();
    bool held = slot->state == SLOT_OWNED;
    return json_pack("{s:o, s:s, s:o, s:o}", "holder", report_string(slot->record.owner_name),
                     "kind", held ? slot_kind_word(slot->record.kind) : "unreadable", "reason",
                     report_string(held ? slot->record.reason : slot->why), "since",
                     report_string(slot->record.since));
}

static json_t *report_freeze(const struct slot *slot)
{
    const struct freeze *freeze = &slot->freeze;
    if (!slot_is_frozen(slot))
        return json_null();
    return json_pack("{s:o, s:o, s:o, s:o}", "user", report_string(freeze->user), "reason",
                     report_string(freeze->reason), "since", report_string(freeze->since), "until",
                     report_time(freeze->until));
}

static json_t *report_protection(const struct status *status, const struct member *member)
{
    const struct protection_entry *entry = status_protection(status, member);
    json_t *waiting = json_null();
    if (entry->waiting_since)
        waiting = json_pack("{s:o, s:o}", "kind", report_string(entry->occasion), "since",
                            report_time(entry->waiting_since));
    char why[ERROR_TEXT_MAX];
    bool is_protected = status_is_protected(status, member, why);
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "protected",
                     status->protection_known ? json_boolean(is_protected) : json_null(),
                     "why_unprotected", report_text(status->protection_known ? why : NULL), "setup",
                     report_text(entry->set_up), "bowout_version", report_text(entry->version),
                     "confirmed", report_time(entry->confirmed), "waiting", waiting);
}

static json_t *report_member(const struct status *status, const struct member *member)
{
    uint64_t lag = 0;
    bool lag_known = status_lag(&status->view, member, &lag) && lag <= INT64_MAX;
    bool healthy = status_member_healthy(status, member);
    json_t *json = json_pack(
        "{s:o, s:o, s:b, s:b, s:b, s:o, s:o, s:o}", "id", report_text(member->id), "name",
        report_text(member->name), "voter", member->voter, "leader",
        text_equal(member->id, status->view.leader), "healthy", healthy, "lag",
        lag_known ? json_integer((json_int_t)lag) : json_null(), "version",
        report_text(member->version), "why", report_text(healthy ? NULL : quorum_why_not(member)));
    json_object_update_new(json, report_protection(status, member));
    return json;
}

static json_t *report_count(uint64_t count)
{
    return count > 0 && count <= INT64_MAX ? json_integer((json_int_t)count) : json_null();
}

static json_t *report_newest(const struct cluster_view *view)
{
    if (view->leader[0] || view->count == 0)
        return json_null();
    const struct member *newest = status_newest(view);
    json_t *others = json_array();
    for (size_t i = 0; i < view->count; i++)
        if (status_may_be_newer(&view->members[i]))
            json_array_append_new(others, report_text(view->members[i].name));
    return json_pack("{s:o, s:o, s:o, s:o}", "member", report_text(newest ? newest->name : NULL),
                     "term", report_count(newest ? newest->index_term : 0), "index",
                     report_count(newest ? newest->index : 0), "not_compared", others);
}

json_t *status_report(const struct status *status)
{
    const struct cluster_view *view = &status->view;
    json_t *members = json_array();
    for (size_t i = 0; i < view->count; i++)
        json_array_append_new(members, report_member(status, &view->members[i]));
    json_t *warnings = json_array();
    for (size_t i = 0; i < status->warning_count; i++)
        json_array_append_new(warnings, report_text(status->warnings[i]));
    return json_pack("{s:s, s:o, s:o, s:b, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "backend",
                     status->backend, "self", report_text(status->self.name), "leader",
                     report_text(view_name(view, view->leader)), "safe_to_stop",
                     status->safe_to_stop, "why", report_string(status->why), "slot",
                     report_slot(status), "freeze", report_freeze(&status->slot), "roll",
                     roll_report(&status->roll), "members", members, "warnings", warnings,
                     "newest_data", report_newest(view), "group",
                     group_status_report(&status->group));
}
