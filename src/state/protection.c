#include "state/protection.h"

#include <string.h>

#include "state/record.h"
#include "state/report.h"
#include "util/calendar.h"

#define CLOCKS_DIFFER_S 30 /* by more, and one of them is wrong */

const char *const PHASE_WORDS[] = {[PHASE_CATCHING_UP] = "catching-up",
                                   [PHASE_SETTLING] = "settling",
                                   [PHASE_AFTER_START] = "after-start"};

const struct protection_entry *protection_find(const struct protection *protection, const char *id)
{
    for (size_t i = 0; i < protection->count; i++)
        if (text_equal(protection->entries[i].id, id))
            return &protection->entries[i];
    return NULL;
}

bool protection_holds(const struct protection_entry *entry, int64_t now, char why[ERROR_TEXT_MAX])
{
    char when[CALENDAR_TEXT_MAX];
    calendar_format(entry ? entry->confirmed : 0, when, sizeof when);
    why[0] = '\0';
    if (!entry || !entry->set_up[0])
        text_copy(why, ERROR_TEXT_MAX, "no installed bowout has reported for it");
    else if (entry->problem[0])
        text_format(why, ERROR_TEXT_MAX, "its proof has failed: %s", entry->problem);
    else if (!entry->proved || !entry->confirmed)
        text_copy(
            why, ERROR_TEXT_MAX,
            "no proof is on record, as when an earlier release of bowout was the last to write");
    else if (entry->confirmed > now + CLOCKS_DIFFER_S)
        text_format(why, ERROR_TEXT_MAX, "its proof is dated %s, so its clock or ours is wrong",
                    when);
    else if (entry->confirmed <= now - PROOF_LIFE_S)
        text_format(why, ERROR_TEXT_MAX,
                    "it has reported no proof since %s: it is down, its credentials are rejected, "
                    "its timer does not run, or a clock is wrong",
                    when);
    return !why[0];
}

struct protection_entry *protection_enter(struct protection *protection, const char *id)
{
    const struct protection_entry *found = protection_find(protection, id);
    struct protection_entry *entry = protection->entries;
    if (found)
        return entry + (found - entry);
    if (protection->count < VIEW_MEMBERS_MAX)
        entry += protection->count++;
    else
        for (size_t i = 1; i < protection->count; i++)
            if (protection->entries[i].confirmed < entry->confirmed)
                entry = &protection->entries[i];
    memset(entry, 0, sizeof *entry);
    text_copy(entry->id, sizeof entry->id, id);
    return entry;
}

void protection_prune(struct protection *protection, const struct cluster_view *view)
{
    size_t kept = 0;
    for (size_t i = 0; i < protection->count; i++) {
        const struct protection_entry *entry = &protection->entries[i];
        if ((entry->confirmed || entry->waiting_since || entry->phase[0]) &&
            (view->count == 0 || view_find(view, entry->id)))
            protection->entries[kept++] = *entry;
    }
    protection->count = kept;
}

static void add_text(json_t *json, const char *key, const char *text)
{
    if (text[0])
        json_object_set_new(json, key, report_text(text));
}

static json_t *encode_entry(const struct protection_entry *entry)
{
    json_t *json =
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "id", report_text(entry->id), "setup",
                  report_text(entry->set_up), "version", report_text(entry->version), "confirmed",
                  report_time(entry->confirmed), "waiting_since", report_time(entry->waiting_since),
                  "waiting_until", report_time(entry->waiting_until), "occasion",
                  report_text(entry->occasion));
    if (entry->proved)
        json_object_set_new(json, "proved", json_true());
    add_text(json, "problem", entry->problem);
    add_text(json, "phase", entry->phase);
    add_text(json, "epoch", entry->epoch);
    add_text(json, "why", entry->why);
    return json;
}

char *protection_encode(const struct protection *protection)
{
    json_t *members = json_array();
    for (size_t i = 0; i < protection->count; i++)
        json_array_append_new(members, encode_entry(&protection->entries[i]));
    const struct protection_cancel *cancel = &protection->cancel;
    json_t *json =
        json_pack("{s:o, s:I, s:b}", "members", members, "voters",
                  (json_int_t)protection->size.voters, "voters_decided", protection->size.decided);
    if (json && cancel->id[0])
        json_object_set_new(json, "cancel",
                            json_pack("{s:o, s:o, s:o}", "id", report_text(cancel->id), "user",
                                      report_text(cancel->user), "at", report_time(cancel->at)));
    return record_encode(json);
}

static bool read_entries(const json_t *members, struct protection *protection)
{
    if (!json_is_array(members) || json_array_size(members) > VIEW_MEMBERS_MAX)
        return false;
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *json = json_array_get(members, i);
        char id[MEMBER_ID_MAX];
        report_read_text(json, "id", id, sizeof id);
        if (!id[0])
            return false;
        struct protection_entry *entry = protection_enter(protection, id);
        report_read_text(json, "setup", entry->set_up, sizeof entry->set_up);
        report_read_text(json, "version", entry->version, sizeof entry->version);
        report_read_text(json, "occasion", entry->occasion, sizeof entry->occasion);
        report_read_text(json, "problem", entry->problem, sizeof entry->problem);
        report_read_text(json, "phase", entry->phase, sizeof entry->phase);
        report_read_text(json, "epoch", entry->epoch, sizeof entry->epoch);
        report_read_text(json, "why", entry->why, sizeof entry->why);
        entry->proved = json_is_true(json_object_get(json, "proved"));
        entry->confirmed = report_read_time(json, "confirmed");
        entry->waiting_since = report_read_time(json, "waiting_since");
        entry->waiting_until = report_read_time(json, "waiting_until");
    }
    return true;
}

bool protection_decode(const char *text, size_t size, struct protection *protection,
                       struct error *err)
{
    protection->count = 0;
    json_t *json = record_decode(text, size, err);
    bool ok = json && (read_entries(json_object_get(json, "members"), protection) ||
                       error_set(err, ERR_REPLY, "it is malformed"));
    json_int_t voters = json_integer_value(json_object_get(json, "voters"));
    protection->size = (struct intended_size){0};
    if (ok && voters > 0 && voters <= VIEW_MEMBERS_MAX)
        protection->size = (struct intended_size){
            (size_t)voters, json_is_true(json_object_get(json, "voters_decided"))};
    const json_t *cancel = ok ? json_object_get(json, "cancel") : NULL;
    report_read_text(cancel, "id", protection->cancel.id, sizeof protection->cancel.id);
    report_read_text(cancel, "user", protection->cancel.user, sizeof protection->cancel.user);
    protection->cancel.at = report_read_time(cancel, "at");
    json_decref(json);
    if (!ok)
        protection->count = 0;
    return ok;
}
