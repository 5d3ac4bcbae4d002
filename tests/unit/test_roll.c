#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "check/roll.h"

#define NOW 1900000000

/* Five members, of which n1 leads. Times are in seconds before NOW. */
static struct {
    struct cluster_view view;
    struct slot slot;
    struct protection protection;
    struct history_entry entries[8];
    struct roll_facts facts;
    struct roll roll;
} scene;

static int set_scene(void **state)
{
    static const char *const NAMES[] = {"n1", "n2", "n3", "n4", "n5"};
    struct error ignored;
    (void)state;
    memset(&scene, 0, sizeof scene);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        view_add(&scene.view, NAMES[i], NAMES[i], &ignored);
    text_copy(scene.view.leader, MEMBER_ID_MAX, "n1");
    scene.facts = (struct roll_facts){.view = &scene.view,
                                      .slot = &scene.slot,
                                      .protection = &scene.protection,
                                      .entries = scene.entries,
                                      .owner_healthy = true,
                                      .now = NOW};
    return 0;
}

static void add_turn(const char *member, int64_t queued_from, int64_t began, int64_t ended)
{
    struct history_entry *entry = &scene.entries[scene.facts.entry_count++];
    *entry = (struct history_entry){.queued_ms = (queued_from - began) * 1000,
                                    .down_ms = (began - ended) * 1000,
                                    .ended = NOW - ended,
                                    .result = TURN_OK};
    text_copy(entry->member, sizeof entry->member, member);
    calendar_format(NOW - began, entry->at, sizeof entry->at);
}

static void add_wait(const char *member, int64_t since, const char *why)
{
    struct protection_entry *entry = protection_enter(&scene.protection, member);
    entry->waiting_since = NOW - since;
    text_copy(entry->why, sizeof entry->why, why);
}

static void give_slot(const char *member, int64_t since)
{
    struct slot_record *record = &scene.slot.record;
    scene.slot.state = SLOT_OWNED;
    text_copy(record->owner_id, sizeof record->owner_id, member);
    text_copy(record->owner_name, sizeof record->owner_name, member);
    text_copy(record->epoch, sizeof record->epoch, "epoch");
    calendar_format(NOW - since, record->since, sizeof record->since);
}

static void assert_roll(const char *described, const char *halted)
{
    char text[ERROR_TEXT_MAX];
    roll_work_out(&scene.facts, &scene.roll);
    roll_describe(&scene.roll, text, sizeof text);
    assert_string_equal(text, described);
    assert_string_equal(scene.roll.halted, halted);
}

static void test_turns_count_back_to_a_gap_and_the_leader_goes_last(void **state)
{
    (void)state;
    add_turn("n5", 900, 900, 800);
    add_turn("n2", 300, 300, 200);
    give_slot("n3", 199);
    add_wait("n1", 150, "our turn: n3 owns the slot");
    add_wait("n4", 100, "our turn: n3 owns the slot");
    assert_roll("1 of 4 done; n3 has the turn (preparing); next: n4, n1", "");
}

static void test_a_roll_straight_after_another_counts_afresh(void **state)
{
    (void)state;
    add_turn("n2", 30, 30, 20);
    add_turn("n3", 30, 20, 10);
    add_turn("n4", 10, 10, 1);
    give_slot("n2", 1);
    add_wait("n3", 10, "our turn: n2 owns the slot");
    assert_roll("1 of 3 done; n2 has the turn (preparing); next: n3", "");
}

static void test_a_wait_beside_a_free_slot_is_a_halt_only_once_it_has_lasted(void **state)
{
    (void)state;
    add_turn("n2", 100, 100, 10);
    add_wait("n3", 100, "quorum: n5 is down");
    assert_roll("1 of 2 done; next: n3", "");
    scene.facts.now += 20;
    assert_roll("1 of 2 done; next: n3", "n3 waits for quorum: n5 is down");
}

static void test_an_owner_that_is_down_halts_it_only_after_longer_than_a_boot(void **state)
{
    (void)state;
    give_slot("n2", 600);
    view_set_state(&scene.view.members[1], MEMBER_DOWN, "no\033route");
    scene.facts.owner_healthy = false;
    assert_roll("0 of 1 done; n2 has the turn (down: no?route)", "");
    scene.facts.now += 600;
    assert_roll("0 of 1 done; n2 has the turn (down: no?route)",
                "n2 is not back, and its turn began at 2030-03-17T17:36:40Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_turns_count_back_to_a_gap_and_the_leader_goes_last, set_scene),
        cmocka_unit_test_setup(test_a_roll_straight_after_another_counts_afresh, set_scene),
        cmocka_unit_test_setup(test_a_wait_beside_a_free_slot_is_a_halt_only_once_it_has_lasted,
                               set_scene),
        cmocka_unit_test_setup(test_an_owner_that_is_down_halts_it_only_after_longer_than_a_boot,
                               set_scene),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
