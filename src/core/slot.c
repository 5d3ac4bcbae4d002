#include "core/slot.h"

#include <string.h>

#include "core/quorum.h"
#include "core/rules.h"
#include "util/calendar.h"

static const char *const KIND_WORDS[] = {
    [SLOT_STOP] = "stop",         [SLOT_DRAIN] = "drain",   [SLOT_LEAVE] = "leave",
    [SLOT_SHUTDOWN] = "shutdown", [SLOT_FREEZE] = "freeze",
};

const char *slot_kind_word(enum slot_kind kind)
{
    return KIND_WORDS[kind];
}

bool slot_nonce_is_of(const char *nonce, const char *run_id)
{
    return text_starts_with(nonce, run_id) && nonce[strlen(run_id)] == '-';
}

bool slot_owned_by(const struct slot *slot, const char *id)
{
    return slot->state == SLOT_OWNED && text_equal(slot->record.owner_id, id);
}

bool slot_is_kind(const struct slot *slot, enum slot_kind kind)
{
    return slot->state == SLOT_OWNED && slot->record.kind == kind;
}

bool slot_is_lent(const struct slot *slot)
{
    return slot->state == SLOT_OWNED && slot->lender.owner_id[0];
}

bool slot_is_frozen(const struct slot *slot)
{
    return slot->freeze.id[0];
}

bool slot_admits(const struct slot *slot, const char *id)
{
    /* What is left of an earlier stop is no turn under way. */
    return slot_owned_by(slot, id) && !(slot_is_frozen(slot) && slot->record.kind == SLOT_STOP);
}

struct slot_record slot_record_of_freeze(const struct freeze *freeze)
{
    struct slot_record record = {.owner_id = SLOT_FREEZE_ID, .kind = SLOT_FREEZE};
    text_format(record.owner_name, sizeof record.owner_name, "a freeze by %s", freeze->user);
    text_copy(record.reason, sizeof record.reason, freeze->reason);
    text_copy(record.since, sizeof record.since, freeze->since);
    return record;
}

void slot_thaw(struct slot *slot)
{
    slot->freeze = (struct freeze){0};
    if (slot->lender.kind == SLOT_FREEZE)
        slot->lender = (struct slot_record){0};
    if (slot_is_kind(slot, SLOT_FREEZE))
        *slot = (struct slot){.state = SLOT_FREE,
                              .revision = slot->revision,
                              .stale = slot->stale,
                              .group = slot->group};
}

bool freeze_has_ended(const struct freeze *freeze, int64_t now)
{
    return freeze->until && now >= freeze->until;
}

void slot_expire(struct slot *slot, int64_t now)
{
    if (freeze_has_ended(&slot->freeze, now))
        slot_thaw(slot);
}

const char *slot_epoch(const struct slot *slot)
{
    if (slot->state == SLOT_OWNED)
        return slot->record.epoch;
    return slot->state == SLOT_FREE ? "free" : "unreadable";
}

void slot_describe_freeze(const struct freeze *freeze, char *out, size_t size)
{
    char until[CALENDAR_TEXT_MAX] = "";
    if (freeze->until)
        calendar_format(freeze->until, until, sizeof until);
    text_format(out, size, "%s froze the cluster at %s%s%s: %s", freeze->user, freeze->since,
                until[0] ? ", until " : "", until, freeze->reason);
}

static void describe_place(const struct slot *slot, char *out, size_t size)
{
    const struct slot_record *record = &slot->record;
    const struct group_standing *standing = &slot->group;
    if (slot->state == SLOT_FREE) {
        text_format(out, size, "%zu of the group's hosts %s ahead in the queue", standing->ahead,
                    standing->ahead == 1 ? "is" : "are");
        return;
    }
    text_format(out, size, "%s has a turn (%s since %s: %s)", record->owner_name,
                slot_kind_word(record->kind), record->since, record->reason);
    if (standing->is_twins)
        text_append(out, size, ", and has the same identity as this host");
    else if (standing->taken > 1)
        text_append(out, size, ", as %zu more %s", standing->taken - 1,
                    standing->taken == 2 ? "has" : "have");
    if (!standing->is_twins)
        text_append(out, size, ", and the group goes %zu at a time", standing->limit);
}

void slot_describe(const struct slot *slot, char *out, size_t size)
{
    const struct slot_record *record = &slot->record;
    if (slot->group.limit && !slot_is_frozen(slot) && slot->state != SLOT_UNREADABLE) {
        describe_place(slot, out, size);
        return;
    }
    if (slot_is_frozen(slot)) {
        slot_describe_freeze(&slot->freeze, out, size);
        if (record->kind != SLOT_FREEZE)
            text_append(out, size, "; %s still owns the slot (%s since %s: %s)", record->owner_name,
                        slot_kind_word(record->kind), record->since, record->reason);
        return;
    }
    if (slot->state == SLOT_FREE)
        text_copy(out, size, "the slot is free");
    else if (slot->state == SLOT_UNREADABLE)
        text_format(out, size, "the slot is unreadable, so it counts as held (%s)", slot->why);
    else
        text_format(out, size, "%s owns the slot (%s since %s: %s)", record->owner_name,
                    slot_kind_word(record->kind), record->since, record->reason);
    if (slot_is_lent(slot))
        text_append(out, size, ", borrowed from %s", slot->lender.owner_name);
}

static const char *fix_for_place(const struct slot *slot)
{
    if (slot_is_frozen(slot))
        return "run `bowout thaw` with this --group, or pass --ignore-freeze for one turn";
    if (slot->state == SLOT_UNREADABLE)
        return "make sure that no host is in its turn, then run `bowout unlock` with this --group";
    if (slot->group.is_twins)
        return "if that is a clone, give it a name of its own. If it is this host, which has lost "
               "its local state or changed its address, run `bowout unlock` with this --group";
    return "queue with --wait; `bowout unlock`, with this --group, frees the turn of a host that "
           "is "
           "gone for good";
}

void slot_describe_fix(const struct slot *slot, const struct cluster_view *view, char *out,
                       size_t size)
{
    const char *owner = slot->record.owner_name;
    if (slot->group.limit)
        text_copy(out, size, fix_for_place(slot));
    else if (slot_is_frozen(slot))
        text_format(
            out, size,
            "agree it with %s, then run `bowout thaw`, or pass --ignore-freeze for one turn",
            slot->freeze.user);
    else if (slot->state != SLOT_OWNED)
        text_copy(out, size, "make sure that no member is being stopped, then run `bowout unlock`");
    else if (slot->record.kind == SLOT_SHUTDOWN)
        text_copy(out, size, "run `bowout resume` on any member to call the shutdown off");
    else if (view_find(view, slot->record.owner_id))
        text_format(out, size, "run `bowout resume` on %s once it is back, or queue with --wait",
                    owner);
    else
        text_format(out, size,
                    "%s is no member now: bring it back and run `bowout resume` there, replace it "
                    "so that %zu voters are up, or run `bowout unlock` if it is gone for good",
                    owner, slot_whole_voters(&slot->record, view));
}

/* An even number of voters is a passing state. Either a replacement was added before the old member
 * went, or the cluster had lost one of those that it was founded with. */
size_t slot_whole_voters(const struct slot_record *record, const struct cluster_view *view)
{
    size_t voters = record->voters;
    if (!RULE(EVEN_COUNT_IS_PASSING) || voters % 2 || voters < 4 || view->founding_voters == voters)
        return voters;
    return view->founding_voters < voters ? voters - 1 : voters + 1;
}

/* For an owner that is no member. That alone proves nothing: a server that is merely rebooting may
 * have been removed. */
static bool is_vacated(const struct slot_record *record, const struct cluster_view *view,
                       size_t voters)
{
    return record->kind == SLOT_LEAVE || !RULE(ABSENCE_PROVES_NOTHING) ||
           (RULE(REPLACED_OWNER_LAPSES) && voters >= slot_whole_voters(record, view));
}

bool slot_may_lapse(const struct slot *slot, const struct cluster_view *view)
{
    if (slot->state != SLOT_OWNED || slot->record.kind == SLOT_SHUTDOWN ||
        slot->group.limit || /* nothing shows that a host without a vote is back */
        (RULE(FREEZE_BARS_TAKEOVER) && slot_is_frozen(slot)))
        return false;
    if (view_find(view, slot->record.owner_id) && slot->record.pinned)
        return !RULE(PINNED_NEVER_LAPSES);
    if (view_find(view, slot->record.owner_id))
        return slot->record.kind == SLOT_DRAIN ? !RULE(DRAIN_NEVER_LAPSES) : RULE(IDLE_STOP_LAPSES);
    return is_vacated(&slot->record, view, view_voters(view));
}

/* Autopilot may have given its vote to a standby, and then it is not going to get it back. */
bool slot_owner_is_back(const struct slot_record *record, const struct cluster_view *view,
                        uint64_t barrier)
{
    const struct member *owner = view_find(view, record->owner_id);
    return owner && quorum_caught_up(owner, barrier) &&
           (owner->voter || !record->owner_voter ||
            quorum_count(view, barrier, NULL) >= record->voters);
}

enum takeover slot_may_take_over(const struct slot *slot, const struct cluster_view *view,
                                 uint64_t barrier, int64_t watched_ms)
{
    const struct slot_record *record = &slot->record;
    if (!slot_may_lapse(slot, view))
        return TAKEOVER_NEVER;
    const struct member *owner = view_find(view, record->owner_id);
    if (!owner)
        return is_vacated(record, view, quorum_count(view, barrier, NULL)) ? TAKEOVER_NOW
                                                                           : TAKEOVER_NOT_NOW;
    if (RULE(OWNER_IS_CAUGHT_UP) && !slot_owner_is_back(record, view, barrier))
        return TAKEOVER_NOT_NOW;
    /* An owner signals and kills within its allowance of its last write. One that is caught up
     * after that has come back, or was never stopped. */
    return RULE(WATCH_FOR_ALLOWANCE) && watched_ms < record->allowance_ms ? TAKEOVER_WATCHING
                                                                          : TAKEOVER_NOW;
}

bool slot_is_vacated(const struct slot *slot, const struct cluster_view *view, uint64_t barrier)
{
    return !view_find(view, slot->record.owner_id) &&
           slot_may_take_over(slot, view, barrier, 0) == TAKEOVER_NOW;
}

static bool is_same_drain(const struct slot *a, const struct slot *b)
{
    return slot_is_kind(a, SLOT_DRAIN) && slot_is_kind(b, SLOT_DRAIN) &&
           text_equal(a->record.epoch, b->record.epoch) &&
           text_equal(a->record.reason, b->record.reason);
}

enum release slot_release_rule(const struct slot *slot, const struct resumer *resumer)
{
    const struct slot_record *record = &slot->record;
    if (slot_is_kind(slot, SLOT_SHUTDOWN) && !resumer->automatic)
        return RELEASE_FREE;
    if (!slot_owned_by(slot, resumer->id))
        return RELEASE_NOTHING;
    /* Whoever drained it may restart it several times before they are done. */
    if (RULE(DRAIN_OUTLASTS_RESTART) && record->kind == SLOT_DRAIN && resumer->automatic &&
        text_equal(record->boot, resumer->boot))
        return RELEASE_KEEP;
    /* A drain that came after this resume began is not the one that it was asked to end. */
    if (RULE(RESUME_SPARES_NEW_DRAIN) && record->kind == SLOT_DRAIN && !resumer->automatic &&
        !is_same_drain(slot, resumer->first))
        return RELEASE_KEEP;
    if (RULE(MARK_HOLDS_SLOT) && resumer->mark_running)
        return record->kind == SLOT_DRAIN || (record->pinned && !resumer->automatic)
                   ? RELEASE_TO_STOP
                   : RELEASE_KEEP;
    /* A removal does not need the process that was marked, so a restart does not call it off. */
    if (RULE(RESUME_OUTWAITS_LEAVE) && record->kind == SLOT_LEAVE && resumer->automatic &&
        resumer->watched_ms < record->allowance_ms)
        return RELEASE_LATER;
    return RELEASE_FREE;
}
