/* What users have stored must open in every later release. The texts here are what format 1 wrote:
 * add to them, and never change them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "state/slot_codec.h"
#include "state/store.h"

static const char SLOT_1[] =
    "{\"format\":1,\"holder\":{\"id\":\"fd422379fda50e48\",\"name\":\"n1\",\"voter\":true},"
    "\"kind\":\"drain\",\"reason\":\"root: bowout drain\",\"since\":\"2026-12-25T12:29:35Z\","
    "\"nonce\":\"5f0c1d2e3a4b6978-2\",\"tenure\":\"5f0c1d2e3a4b6978-1\",\"boot\":\"b-1\","
    "\"voters\":3,\"allowance_ms\":45000,"
    "\"mark\":{\"boot\":\"b-2\",\"pid\":812,\"start\":\"18446744073709551615\"}}";

static const char STATE_1[] =
    "{\"format\":1,\"self\":{\"id\":\"fd422379fda50e48\",\"name\":\"n1\",\"version\":\"3.5.16\","
    "\"client\":false,\"leaves_on_terminate\":true,\"leaves_on_interrupt\":false},"
    "\"process\":{\"boot\":\"b-2\",\"pid\":812,\"start\":\"77\"},"
    "\"peers\":[\"https://10.0.0.2:2379\",\"https://[fd00::3]:2379\"],\"drained\":true,"
    "\"maintenance\":true,\"promote\":true,\"left\":true,\"forced_boot\":\"b-2\","
    "\"prepared\":{\"process\":{\"boot\":\"b-2\",\"pid\":812,\"start\":\"77\"},\"until_ms\":9000,"
    "\"signal\":\"INT\"},\"last_stop\":{\"when\":\"2026-12-25T12:29:35Z\",\"why\":\"killed\","
    "\"skipped\":[\"slot\",\"leave\"],\"killed\":true},\"counts\":{\"done\":1,\"degraded\":2,"
    "\"refused\":3,\"failed\":4,\"handoffs\":5,\"handoff_ms\":6}}";

/* Today's record adds one field, which says that its writer knows of freezes. */
static void assert_writes_slot_1(const struct slot_record *record)
{
    char expected[sizeof SLOT_1 + 32];
    char *text = slot_encode(record, &(struct slot_record){0}, &(struct freeze){0});
    text_format(expected, sizeof expected, "%.*s,\"freeze\":null}", (int)strlen(SLOT_1) - 1,
                SLOT_1);
    assert_string_equal(text, expected);
    free(text);
}

static void test_a_format_1_slot_opens_whole(void **state)
{
    struct slot slot;
    (void)state;
    slot_decode(SLOT_1, strlen(SLOT_1), &slot);
    const struct slot_record *record = &slot.record;
    assert_int_equal(slot.state, SLOT_OWNED);
    assert_string_equal(record->owner_id, "fd422379fda50e48");
    assert_string_equal(record->owner_name, "n1");
    assert_true(record->owner_voter);
    assert_int_equal(record->kind, SLOT_DRAIN);
    assert_string_equal(record->boot, "b-1");
    assert_int_equal(record->voters, 3);
    assert_int_equal(record->allowance_ms, 45000);
    assert_int_equal(record->mark.pid, 812);
    assert_true(record->mark.start == UINT64_MAX);
    assert_writes_slot_1(record);
}

static struct slot decode_with(const char *key, const char *value)
{
    struct slot slot;
    json_t *json = json_loads(SLOT_1, 0, NULL);
    if (value)
        json_object_set_new(json, key, json_loads(value, JSON_DECODE_ANY, NULL));
    else
        json_object_del(json, key);
    char *text = json_dumps(json, 0);
    slot_decode(text, strlen(text), &slot);
    free(text);
    json_decref(json);
    return slot;
}

static void test_a_slot_with_a_field_that_we_do_not_know_opens(void **state)
{
    (void)state;
    assert_int_equal(decode_with("added_later", "[1]").state, SLOT_OWNED);
}

static void test_a_borrowed_slot_keeps_its_lender_and_a_damaged_lender_is_not_dropped(void **state)
{
    (void)state;
    struct slot slot = decode_with("lender", SLOT_1);
    assert_true(slot_is_lent(&slot));
    assert_writes_slot_1(&slot.lender);
    assert_int_equal(decode_with("lender", "{\"kind\":\"drain\"}").state, SLOT_UNREADABLE);
}

static void test_a_damaged_slot_is_unreadable_and_says_why(void **state)
{
    static const char *const CASES[][3] = {
        {"format", "2", "newer"},    {"format", NULL, "format"},      {"holder", NULL, "holder"},
        {"kind", "\"nap\"", "kind"}, {"allowance_ms", "-1", "range"}, {"voters", "1000", "range"},
        {"tenure", "\"\"", "empty"}, {"mark", "{\"pid\":0}", "mark"}, {"freeze", "{}", "freeze"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct slot slot = decode_with(CASES[i][0], CASES[i][1]);
        assert_int_equal(slot.state, SLOT_UNREADABLE);
        assert_non_null(strstr(slot.why, CASES[i][2]));
    }
}

static void test_a_slot_cut_short_anywhere_is_unreadable(void **state)
{
    (void)state;
    for (size_t size = 0; size < strlen(SLOT_1); size++) {
        struct slot slot;
        slot_decode(SLOT_1, size, &slot);
        assert_int_equal(slot.state, SLOT_UNREADABLE);
    }
}

static void test_a_reason_in_the_slot_cannot_drive_a_terminal(void **state)
{
    (void)state;
    struct slot slot = decode_with("reason", "\"\\u001b[2J\\n\"");
    assert_string_equal(slot.record.reason, "?[2J?");
}

static void test_format_1_local_state_opens_whole(void **state)
{
    static struct local_state local;
    struct error error;
    (void)state;
    assert_true(state_decode(STATE_1, strlen(STATE_1), &local, &error));
    assert_string_equal(local.self.id, "fd422379fda50e48");
    assert_string_equal(local.self.version, "3.5.16");
    assert_true(local.self.leaves_on_terminate && !local.self.leaves_on_interrupt);
    assert_int_equal(local.peer_count, 2);
    assert_string_equal(local.peers[1].host, "fd00::3");
    assert_true(local.drained && local.maintenance && local.promote && local.left);
    assert_string_equal(local.waiver.boot, "b-2");
    assert_true(mark_equal(&local.process, &local.prepared.process));
    assert_int_equal(local.prepared.until, 9000);
    assert_int_equal(local.prepared.signal, SIGNAL_INTERRUPT);
    assert_int_equal(local.last_stop.skipped, STEP_SLOT | STEP_LEAVE);
    assert_true(local.last_stop.killed);
    const struct stop_counts counts = {1, 2, 3, 4, 5, 6};
    assert_memory_equal(&local.counts, &counts, sizeof counts);
}

static void test_local_state_keeps_its_file_name(void **state)
{
    static struct state_store store;
    struct endpoint endpoint;
    struct error error;
    (void)state;
    assert_true(endpoint_parse("http://127.0.0.1:2379", &endpoint, &error));
    store_locate(&store, "/state", &endpoint);
    assert_string_equal(store.stem, "/state/127.0.0.1-2379-08a3d11e");
    assert_true(endpoint_parse("unix:/run/../api.sock", &endpoint, &error));
    store_locate(&store, "/state", &endpoint);
    assert_null(strchr(store.stem + strlen("/state/"), '/'));
}

static void test_local_state_from_a_newer_release_is_not_taken_for_damage(void **state)
{
    static struct local_state local;
    struct error error;
    (void)state;
    assert_false(state_decode("{\"format\":2}", 12, &local, &error));
    assert_int_equal(error.kind, ERR_UNSUPPORTED);
    assert_false(state_decode(STATE_1, 40, &local, &error));
    assert_int_equal(error.kind, ERR_REPLY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_format_1_slot_opens_whole),
        cmocka_unit_test(test_a_slot_with_a_field_that_we_do_not_know_opens),
        cmocka_unit_test(test_a_borrowed_slot_keeps_its_lender_and_a_damaged_lender_is_not_dropped),
        cmocka_unit_test(test_a_damaged_slot_is_unreadable_and_says_why),
        cmocka_unit_test(test_a_slot_cut_short_anywhere_is_unreadable),
        cmocka_unit_test(test_a_reason_in_the_slot_cannot_drive_a_terminal),
        cmocka_unit_test(test_format_1_local_state_opens_whole),
        cmocka_unit_test(test_local_state_keeps_its_file_name),
        cmocka_unit_test(test_local_state_from_a_newer_release_is_not_taken_for_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
