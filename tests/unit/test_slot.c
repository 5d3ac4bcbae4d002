/* Who may take the slot over, and what a resume does with it. scene.h explains the letters. */
#include "scene.h"

#define ALLOWANCE SECONDS(45)
#define AGES DURATION_MAX

static enum takeover take_over(struct slot slot, const char *letters, int64_t watched_ms)
{
    static struct cluster_view view;
    draw_view(&view, letters);
    return slot_may_take_over(&slot, &view, BARRIER, watched_ms);
}

static enum release release(struct slot slot, struct resumer resumer)
{
    resumer.id = "n1";
    resumer.boot = resumer.boot ? resumer.boot : "boot";
    resumer.first = resumer.first ? resumer.first : &slot;
    return slot_release_rule(&slot, &resumer);
}

static const struct resumer BY_HAND = {0};
static const struct resumer AUTOMATIC = {.automatic = true};

static void test_an_idle_stop_lapses_after_its_allowance(void **state)
{
    (void)state;
    struct slot slot = draw_slot("n2", SLOT_STOP);
    assert_int_equal(take_over(slot, "UUU", ALLOWANCE - 1), TAKEOVER_WATCHING);
    assert_int_equal(take_over(slot, "UUU", ALLOWANCE), TAKEOVER_NOW);
}

static void test_age_alone_frees_nothing(void **state)
{
    (void)state;
    struct slot slot = draw_slot("n2", SLOT_STOP);
    assert_int_equal(take_over(slot, "UDUUU", AGES), TAKEOVER_NOT_NOW);
    assert_int_equal(take_over(slot, "UBUUU", AGES), TAKEOVER_NOT_NOW);
    assert_int_equal(take_over(slot, "UuU", AGES), TAKEOVER_NOT_NOW);
    assert_int_equal(take_over(slot, "UuUU", AGES), TAKEOVER_NOW); /* another has its vote */
    assert_int_equal(take_over(draw_slot("n2", SLOT_DRAIN), "UUU", AGES), TAKEOVER_NEVER);
    assert_int_equal(take_over(draw_slot("n2", SLOT_SHUTDOWN), "U-UU", AGES), TAKEOVER_NEVER);
    assert_int_equal(take_over((struct slot){.state = SLOT_UNREADABLE}, "UUU", AGES),
                     TAKEOVER_NEVER);
}

static void test_an_owner_that_was_no_voter_need_not_become_one(void **state)
{
    (void)state;
    struct slot slot = draw_slot("n2", SLOT_STOP);
    slot.record.owner_voter = false;
    assert_int_equal(take_over(slot, "UuUU", ALLOWANCE), TAKEOVER_NOW);
}

static void test_an_absent_owner_must_have_been_replaced(void **state)
{
    (void)state;
    struct slot slot = draw_slot("n2", SLOT_DRAIN);
    assert_int_equal(take_over(slot, "U-U", AGES), TAKEOVER_NEVER);
    assert_int_equal(take_over(slot, "U-Uu", AGES), TAKEOVER_NEVER);
    assert_int_equal(take_over(slot, "U-UB", AGES), TAKEOVER_NOT_NOW);
    assert_int_equal(take_over(slot, "U-UU", 0), TAKEOVER_NOW);
}

static void test_a_leave_counts_as_a_stop_until_its_owner_is_out(void **state)
{
    (void)state;
    struct slot slot = draw_slot("n2", SLOT_LEAVE);
    assert_int_equal(take_over(slot, "UUU", 0), TAKEOVER_WATCHING);
    assert_int_equal(take_over(slot, "UDU", AGES), TAKEOVER_NOT_NOW);
    assert_int_equal(take_over(slot, "U-U", 0), TAKEOVER_NOW);
}

static void test_a_resume_frees_only_its_own_members_slot(void **state)
{
    (void)state;
    assert_int_equal(release(draw_slot("n1", SLOT_STOP), AUTOMATIC), RELEASE_FREE);
    assert_int_equal(release(draw_slot("n2", SLOT_STOP), BY_HAND), RELEASE_NOTHING);
    assert_int_equal(release(draw_slot("n10", SLOT_STOP), BY_HAND), RELEASE_NOTHING);
    assert_int_equal(release((struct slot){.state = SLOT_UNREADABLE}, BY_HAND), RELEASE_NOTHING);
}

static void test_the_automatic_resume_frees_a_drain_only_after_a_reboot(void **state)
{
    (void)state;
    struct slot slot = draw_slot("n1", SLOT_DRAIN);
    assert_int_equal(release(slot, AUTOMATIC), RELEASE_KEEP);
    assert_int_equal(release(slot, (struct resumer){.automatic = true, .boot = "next"}),
                     RELEASE_FREE);
    assert_int_equal(release(slot, BY_HAND), RELEASE_FREE);
}

static void test_the_slot_stays_while_the_marked_process_runs(void **state)
{
    (void)state;
    const struct resumer early = {.mark_running = true};
    assert_int_equal(release(draw_slot("n1", SLOT_STOP), early), RELEASE_KEEP);
    assert_int_equal(release(draw_slot("n1", SLOT_DRAIN), early), RELEASE_TO_STOP);
}

static void test_a_resume_spares_a_drain_that_came_after_it(void **state)
{
    (void)state;
    struct slot slot = draw_slot("n1", SLOT_DRAIN);
    struct slot first = slot;
    const struct resumer resumer = {.first = &first};
    assert_int_equal(release(slot, resumer), RELEASE_FREE);
    first.record.epoch[0] = 'x';
    assert_int_equal(release(slot, resumer), RELEASE_KEEP);
    first = draw_slot("n1", SLOT_STOP);
    assert_int_equal(release(slot, resumer), RELEASE_KEEP);
}

static void test_the_automatic_resume_outwaits_a_leave(void **state)
{
    (void)state;
    struct slot slot = draw_slot("n1", SLOT_LEAVE);
    assert_int_equal(release(slot, AUTOMATIC), RELEASE_LATER);
    assert_int_equal(release(slot, (struct resumer){.automatic = true, .watched_ms = ALLOWANCE}),
                     RELEASE_FREE);
    assert_int_equal(release(slot, BY_HAND), RELEASE_FREE);
}

static void test_a_shutdown_ends_by_hand_anywhere_or_by_its_owners_restart(void **state)
{
    (void)state;
    assert_int_equal(release(draw_slot("n2", SLOT_SHUTDOWN), BY_HAND), RELEASE_FREE);
    assert_int_equal(release(draw_slot("n2", SLOT_SHUTDOWN), AUTOMATIC), RELEASE_NOTHING);
    assert_int_equal(release(draw_slot("n1", SLOT_SHUTDOWN), AUTOMATIC), RELEASE_FREE);
    assert_int_equal(release(draw_slot("n1", SLOT_SHUTDOWN),
                             (struct resumer){.automatic = true, .mark_running = true}),
                     RELEASE_KEEP);
}

static void test_an_even_count_of_voters_is_a_passing_one(void **state)
{
    (void)state;
    static const size_t CASES[][3] = {/* recorded, founded with, whole */
                                      {2, 0, 2}, {3, 0, 3}, {4, 0, 3}, {4, 3, 3},
                                      {4, 4, 4}, {4, 5, 5}, {5, 3, 5}, {6, 5, 5}};
    static struct cluster_view view;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        view.founding_voters = CASES[i][1];
        assert_int_equal(slot_whole_voters(&(struct slot_record){.voters = CASES[i][0]}, &view),
                         CASES[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_idle_stop_lapses_after_its_allowance),
        cmocka_unit_test(test_age_alone_frees_nothing),
        cmocka_unit_test(test_an_owner_that_was_no_voter_need_not_become_one),
        cmocka_unit_test(test_an_absent_owner_must_have_been_replaced),
        cmocka_unit_test(test_a_leave_counts_as_a_stop_until_its_owner_is_out),
        cmocka_unit_test(test_a_resume_frees_only_its_own_members_slot),
        cmocka_unit_test(test_the_automatic_resume_frees_a_drain_only_after_a_reboot),
        cmocka_unit_test(test_the_slot_stays_while_the_marked_process_runs),
        cmocka_unit_test(test_a_resume_spares_a_drain_that_came_after_it),
        cmocka_unit_test(test_the_automatic_resume_outwaits_a_leave),
        cmocka_unit_test(test_a_shutdown_ends_by_hand_anywhere_or_by_its_owners_restart),
        cmocka_unit_test(test_an_even_count_of_voters_is_a_passing_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
