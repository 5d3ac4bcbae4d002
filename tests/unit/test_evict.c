#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "core/evict.h"

#define BARRIER 10

static struct cluster_view view;
static struct slot slot;
static struct evict_plan plan;
static struct evict_question question;

/* One letter a member, with the ids "1" and up; the first leads. U: caught up. L: lags. D: down.
 * S: down, as nobody hears from it. Q: no sign either way. A: does not answer, but runs.
 * X: cannot be asked. E: has no leader. d: a non-voter that is down. */
static void given(const char *letters)
{
    static const char LETTERS[] = "ULDdSXEQA";
    static const enum member_state STATES[] = {MEMBER_UP,        MEMBER_UP,      MEMBER_DOWN,
                                               MEMBER_DOWN,      MEMBER_DOWN,    MEMBER_UNCHECKABLE,
                                               MEMBER_UNSETTLED, MEMBER_UNKNOWN, MEMBER_UNKNOWN};
    struct error err;
    view_clear(&view);
    text_copy(view.leader, sizeof view.leader, "1");
    for (size_t i = 0; letters[i]; i++) {
        struct member *member = view_add(&view, (char[]){(char)('1' + i), '\0'}, NULL, &err);
        member->voter = letters[i] != 'd';
        member->state = STATES[strchr(LETTERS, letters[i]) - LETTERS];
        member->silent = letters[i] == 'S';
        member->alive = letters[i] == 'A';
        member->index = letters[i] == 'U' ? BARRIER : 1;
    }
    slot = (struct slot){0};
    question =
        (struct evict_question){.view = &view, .barrier = BARRIER, .slot = &slot, .min_voters = 2};
}

static void held(const char *id, enum slot_kind kind)
{
    slot = (struct slot){.state = SLOT_OWNED, .record.kind = kind};
    text_copy(slot.record.owner_id, sizeof slot.record.owner_id, id);
}

/* The ids that go, or the code of the refusal. */
static const char *decide(const char *member)
{
    static char ids[VIEW_MEMBERS_MAX + 1];
    question.member = member;
    evict_decide(&question, &plan);
    ids[0] = '\0';
    for (size_t i = 0; i < plan.count; i++)
        text_append(ids, sizeof ids, "%s", view.members[plan.members[i]].id);
    assert_true(plan.verdict.safe || (plan.count == 0 && plan.verdict.fix[0]));
    return plan.verdict.safe ? ids : plan.verdict.code;
}

static void test_members_that_are_down_or_silent_go(void **state)
{
    (void)state;
    given("UDUSUd");
    assert_string_equal(decide("2"), "2");
    assert_string_equal(decide("4"), "4");
    assert_string_equal(decide(NULL), "246");
    assert_string_equal(decide("9"), "");
}

static void test_a_member_that_answers_stays_even_with_force(void **state)
{
    (void)state;
    given("UUUEL");
    question.force = true;
    assert_string_equal(decide("2"), "member-up");
    assert_string_equal(decide("4"), "member-up");
    assert_false(plan.verdict.may_pass);
    assert_string_equal(decide("5"), "member-up");
    assert_false(plan.verdict.may_pass);
    question.hearsay = true; /* a report may be stale, so time will tell */
    assert_string_equal(decide("5"), "member-up");
    assert_true(plan.verdict.may_pass);
    assert_string_equal(decide(NULL), "member-up");
}

static void test_a_leader_that_we_cannot_reach_is_not_down(void **state)
{
    (void)state;
    given("SUU");
    assert_string_equal(decide("1"), "member-up");
    assert_string_equal(decide(NULL), "");
}

static void test_a_member_that_cannot_be_asked_takes_its_name_and_force(void **state)
{
    (void)state;
    given("UUX");
    assert_string_equal(decide("3"), "cannot-check");
    question.force = true;
    assert_string_equal(decide(NULL), "");
    assert_string_equal(decide("3"), "3");
}

static void test_no_answer_alone_is_not_down(void **state)
{
    (void)state;
    given("UUUQA");
    assert_string_equal(decide("4"), "cannot-check");
    assert_string_equal(decide(NULL), "cannot-check");
    question.force = true;
    assert_string_equal(decide("4"), "4");
    assert_string_equal(decide("5"), "member-up");
    given("UUA");
    assert_string_equal(decide(NULL), "");
}

static void test_a_restarting_owner_goes_only_by_name(void **state)
{
    (void)state;
    given("UUD");
    held("3", SLOT_DRAIN);
    assert_string_equal(decide(NULL), "slot-held");
    assert_string_equal(decide("3"), "3");
    assert_true(evict_frees_slot(&slot, "3"));
    assert_false(evict_frees_slot(&slot, "2"));
    held("3", SLOT_LEAVE);
    assert_string_equal(decide(NULL), "3");
    given("UUUDD");
    held("4", SLOT_STOP);
    assert_string_equal(decide(NULL), "5");
    assert_ptr_equal(plan.spared, &view.members[3]);
}

static void test_nobody_counts_as_dead_in_a_shutdown_or_under_an_unreadable_slot(void **state)
{
    (void)state;
    given("UUD");
    held("1", SLOT_SHUTDOWN);
    assert_string_equal(decide(NULL), "slot-held");
    assert_false(evict_frees_slot(&slot, "1"));
    slot.state = SLOT_UNREADABLE;
    assert_string_equal(decide(NULL), "slot-held");
}

static void test_the_floor_holds_for_all_removals_together_and_only_for_voters(void **state)
{
    (void)state;
    given("UUUDDd");
    question.min_voters = 4;
    assert_string_equal(decide("4"), "4");
    assert_string_equal(decide(NULL), "min-voters");
    question.min_voters = 9;
    assert_string_equal(decide("6"), "6");
}

static void test_the_rest_must_be_a_caught_up_quorum_of_one_cluster(void **state)
{
    (void)state;
    given("UUXXD");
    assert_string_equal(decide("5"), "no-quorum");
    given("UUS");
    view.unsettled = true;
    assert_string_equal(decide("3"), "no-quorum");
    given("UUD");
    text_copy(view.split, sizeof view.split, "two leaders");
    assert_string_equal(decide("3"), "split");
}

static void test_a_silent_member_stays_while_the_owner_may_be_counting_on_it(void **state)
{
    (void)state;
    given("UUS");
    held("2", SLOT_DRAIN);
    assert_string_equal(decide("3"), "slot-held");
    given("UUD");
    held("2", SLOT_DRAIN);
    assert_string_equal(decide("3"), "3");
    given("UUUUS");
    held("2", SLOT_DRAIN);
    assert_string_equal(decide("5"), "5");
}

static void test_a_cluster_that_has_shrunk_loses_no_more(void **state)
{
    (void)state;
    given("UUUD");
    question.expect_voters = 5;
    assert_string_equal(decide("4"), "expected-voters");
    question.expect_voters = 4;
    assert_string_equal(decide("4"), "4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_members_that_are_down_or_silent_go),
        cmocka_unit_test(test_a_member_that_answers_stays_even_with_force),
        cmocka_unit_test(test_a_leader_that_we_cannot_reach_is_not_down),
        cmocka_unit_test(test_a_member_that_cannot_be_asked_takes_its_name_and_force),
        cmocka_unit_test(test_no_answer_alone_is_not_down),
        cmocka_unit_test(test_a_restarting_owner_goes_only_by_name),
        cmocka_unit_test(test_nobody_counts_as_dead_in_a_shutdown_or_under_an_unreadable_slot),
        cmocka_unit_test(test_the_floor_holds_for_all_removals_together_and_only_for_voters),
        cmocka_unit_test(test_the_rest_must_be_a_caught_up_quorum_of_one_cluster),
        cmocka_unit_test(test_a_silent_member_stays_while_the_owner_may_be_counting_on_it),
        cmocka_unit_test(test_a_cluster_that_has_shrunk_loses_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
