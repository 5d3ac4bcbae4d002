#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "backend/backend.h"
#include "state/history.h"
#include "state/protection.h"
#include "state/slot_codec.h"
#include "util/duration.h"

/* With the character that takes most room in JSON. */
#define FILL(field) fill(field, sizeof(field))
static void fill(char *text, size_t size)
{
    memset(text, '"', size - 1);
    text[size - 1] = '\0';
}

static void assert_fits(char *text, size_t limit)
{
    assert_non_null(text);
    assert_in_range(strlen(text), limit / 2, limit - 1);
    free(text);
}

static void test_the_largest_page_of_history_can_be_stored(void **state)
{
    static struct history_page page = {.number = NEVER - 1, .count = HISTORY_PAGE_ENTRIES};
    struct history_entry entry = {.id = "0123456789abcdef-go",
                                  .at = "2031-01-31T23:59:59Z",
                                  .kind = "power-off",
                                  .queued_ms = DURATION_MAX,
                                  .down_ms = DURATION_MAX,
                                  .skipped = ~0U};
    (void)state;
    FILL(entry.member);
    FILL(entry.user);
    FILL(entry.reason);
    FILL(entry.successor);
    FILL(entry.detail);
    FILL(entry.cause);
    FILL(entry.version_before);
    FILL(entry.version_after);
    memset(entry.epoch, 'a', sizeof entry.epoch - 1);
    entry.result = TURN_RECOVERED;
    entry.ended = 1;
    for (size_t i = 0; i < page.count; i++)
        page.entries[i] = entry;
    for (; page.restarted.count < RESTARTED_MAX; page.restarted.count++)
        memset(page.restarted.ids[page.restarted.count], 'a', MEMBER_ID_MAX - 1);
    assert_fits(history_page_encode(&page), BACKEND_VALUE_MAX);
}

static void test_a_full_record_of_protection_can_be_stored_and_makes_room(void **state)
{
    static struct protection protection;
    char id[MEMBER_ID_MAX];
    (void)state;
    for (int i = 0; i <= VIEW_MEMBERS_MAX; i++) {
        text_format(id, sizeof id, "%063d", i);
        struct protection_entry *entry = protection_enter(&protection, id);
        FILL(entry->set_up);
        FILL(entry->version);
        FILL(entry->occasion);
        FILL(entry->problem);
        FILL(entry->why);
        text_copy(entry->phase, sizeof entry->phase, "catching-up");
        text_copy(entry->epoch, sizeof entry->epoch, "0123456789abcdef-1");
        entry->confirmed = entry->waiting_since = entry->waiting_until = i == 7 ? 1 : 2;
    }
    assert_non_null(protection_find(&protection, id));
    text_format(id, sizeof id, "%063d", 7);
    assert_null(protection_find(&protection, id));
    assert_fits(protection_encode(&protection), BACKEND_VALUE_MAX);
}

static void test_the_largest_slot_can_be_stored(void **state)
{
    struct slot_record record = {.owner_id = "a"};
    struct freeze freeze = {.id = "b"};
    (void)state;
    FILL(record.owner_name);
    FILL(record.reason);
    FILL(freeze.user);
    FILL(freeze.reason);
    assert_fits(slot_encode(&record, &record, &freeze), BACKEND_SLOT_MAX);
}

/* Release 0.1.0 takes over no `drain` of a member, and that of another only at `voters` voters. */
static void assert_stored_as_drain(const struct slot_record *record, const struct freeze *freeze,
                                   json_int_t voters)
{
    struct slot slot;
    char *text = slot_encode(record, &(struct slot_record){0}, freeze);
    json_t *json = json_loads(text, 0, NULL);
    assert_string_equal(json_string_value(json_object_get(json, "kind")), "drain");
    assert_string_equal(json_string_value(json_object_get(json, "boot")), "");
    assert_int_equal(json_integer_value(json_object_get(json, "voters")), voters);
    slot_decode(text, strlen(text), &slot);
    assert_true(slot_is_kind(&slot, record->kind));
    assert_int_equal(slot.record.pinned, record->pinned);
    assert_int_equal(slot.record.voters, record->voters);
    json_decref(json);
    free(text);
}

static void test_the_first_release_sees_a_freeze_and_a_pinned_stop_as_drains(void **state)
{
    struct freeze freeze = {.id = "run", .user = "alice"};
    struct slot_record frozen = slot_record_of_freeze(&freeze);
    struct slot_record pinned = {
        .owner_id = "a", .epoch = "t", .boot = "b-1", .voters = 3, .pinned = true};
    (void)state;
    text_copy(frozen.epoch, sizeof frozen.epoch, "t");
    assert_stored_as_drain(&frozen, &freeze, VIEW_MEMBERS_MAX);
    assert_stored_as_drain(&pinned, &(struct freeze){0}, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_largest_page_of_history_can_be_stored),
        cmocka_unit_test(test_a_full_record_of_protection_can_be_stored_and_makes_room),
        cmocka_unit_test(test_the_largest_slot_can_be_stored),
        cmocka_unit_test(test_the_first_release_sees_a_freeze_and_a_pinned_stop_as_drains),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
