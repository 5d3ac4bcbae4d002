/* Which member's data differs, from statuses that are read while writes go on. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "backend/etcd/agreement.h"

static struct etcd_agreement agreement;

static void note(size_t member, uint64_t revision, uint64_t index)
{
    struct etcd_status status = {.revision = revision, .committed = index, .applied = index};
    etcd_agreement_note(&agreement, member, &status);
}

/* One letter a member. H: agrees. ?: in doubt. B: is at fault. */
static const char *verdicts(size_t count)
{
    static char letters[VIEW_MEMBERS_MAX + 1];
    memset(letters, 0, sizeof letters);
    for (size_t i = 0; i < count; i++)
        letters[i] = "H?B"[etcd_agreement_of(&agreement, i)];
    return letters;
}

static int start_afresh(void **state)
{
    (void)state;
    memset(&agreement, 0, sizeof agreement);
    return 0;
}

static void test_a_lost_write_takes_a_second_status_to_show(void **state)
{
    (void)state;
    note(0, 50, 100);
    note(1, 50, 100);
    note(2, 49, 100);
    assert_string_equal(verdicts(3), "HH?");
    note(2, 49, 100);
    assert_string_equal(verdicts(3), "HHB");
}

static void test_a_revision_that_was_read_before_its_index_is_no_fault(void **state)
{
    (void)state;
    note(0, 50, 100);
    note(1, 40, 100);
    assert_string_equal(verdicts(2), "H?");
    note(1, 50, 110);
    assert_string_equal(verdicts(2), "HH");
}

static void test_a_member_that_is_only_behind_agrees(void **state)
{
    (void)state;
    note(0, 50, 100);
    note(1, 20, 70);
    note(1, 20, 70);
    assert_string_equal(verdicts(2), "HH");
}

static void test_the_one_that_differs_from_the_rest_is_at_fault_even_with_more(void **state)
{
    (void)state;
    for (int round = 0; round < 2; round++) {
        note(0, 50, 100);
        note(1, 60, 100);
        note(2, 50, 100);
    }
    assert_string_equal(verdicts(3), "HBH");
}

static void test_of_two_the_one_with_less_is_at_fault(void **state)
{
    (void)state;
    note(0, 50, 100);
    note(1, 60, 100);
    note(0, 50, 100);
    assert_string_equal(verdicts(2), "BH");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_a_lost_write_takes_a_second_status_to_show, start_afresh),
        cmocka_unit_test_setup(test_a_revision_that_was_read_before_its_index_is_no_fault,
                               start_afresh),
        cmocka_unit_test_setup(test_a_member_that_is_only_behind_agrees, start_afresh),
        cmocka_unit_test_setup(test_the_one_that_differs_from_the_rest_is_at_fault_even_with_more,
                               start_afresh),
        cmocka_unit_test_setup(test_of_two_the_one_with_less_is_at_fault, start_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
