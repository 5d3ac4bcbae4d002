/* One stop event that holds, borrows the slot, or meets a full store. scene.h explains the letters.
 */
#include "scene.h"

#include <string.h>

#define WAIT_MS SECONDS(10)
#define HOLD_MS MINUTES(2)

/* We are n1, a follower. */
static struct scene *restart(const char *letters)
{
    struct scene *scene = scene_new(GOAL_STOP, letters);
    text_copy(scene->view.leader, sizeof scene->view.leader, "n2");
    scene->request.kind = RUN_STOP_EVENT;
    scene->request.wait_ms = scene->request.silence_ms = WAIT_MS;
    scene->request.hold_ms = HOLD_MS;
    return scene;
}

static void mend_after_a_minute(struct scene *scene)
{
    if (scene->now < MINUTES(1))
        return;
    scene->view.members[2].state = MEMBER_UP;
    if (slot_owned_by(&scene->slot, "n3"))
        scene->slot = (struct slot){.state = SLOT_FREE};
}

static void test_it_holds_for_its_turn_and_then_skips_nothing(void **state)
{
    (void)state;
    struct scene *scene = restart("UUD");
    scene->slot = draw_slot("n3", SLOT_STOP);
    scene->meanwhile = mend_after_a_minute;
    assert_int_equal(scene_play(scene)->skipped, 0);
    assert_in_range(scene->now, MINUTES(1), MINUTES(1) + SECONDS(2));
    assert_int_equal(scene->signals, 1);
}

static void watch_slot_and_mend(struct scene *scene)
{
    if (scene->now > SECONDS(30) && scene->now < MINUTES(1))
        assert_int_equal(scene->slot.state, SLOT_FREE);
    mend_after_a_minute(scene);
}

static void test_it_holds_for_its_proof_without_the_slot(void **state)
{
    (void)state;
    struct scene *scene = restart("UUD");
    scene->meanwhile = watch_slot_and_mend;
    assert_int_equal(scene_play(scene)->skipped, 0);
    assert_in_range(scene->now, MINUTES(1), MINUTES(1) + SECONDS(6));
    assert_true(slot_owned_by(&scene->slot, "n1"));
}

static void pass_the_slot_on_after_a_minute(struct scene *scene)
{
    if (scene->now >= MINUTES(1) && slot_owned_by(&scene->slot, "n3"))
        text_copy(scene->slot.record.epoch, sizeof scene->slot.record.epoch, "later-1");
}

static void test_the_hold_runs_from_when_the_slot_last_changed_hands(void **state)
{
    (void)state;
    struct scene *scene = restart("UUUUD");
    scene->slot = draw_slot("n5", SLOT_STOP);
    assert_true(scene_play(scene)->out_of_time);
    assert_in_range(scene->now, WAIT_MS + HOLD_MS, WAIT_MS + HOLD_MS + SECONDS(2));

    scene = restart("UUDUU");
    scene->slot = draw_slot("n3", SLOT_STOP);
    scene->meanwhile = pass_the_slot_on_after_a_minute;
    assert_int_equal(scene_play(scene)->skipped, STEP_SLOT);
    assert_in_range(scene->now, MINUTES(1) + WAIT_MS + HOLD_MS,
                    MINUTES(1) + WAIT_MS + HOLD_MS + SECONDS(4));
}

static void test_it_does_not_hold_where_that_cannot_help(void **state)
{
    (void)state;
    struct scene *scene = restart("UU");
    assert_int_equal(scene_play(scene)->skipped, STEP_PROOF);
    assert_in_range(scene->now, 0, SECONDS(1));

    scene = restart("UUD");
    scene->slot = draw_slot("n3", SLOT_SHUTDOWN);
    assert_true(scene_play(scene)->stopped);
    assert_in_range(scene->now, 0, SECONDS(1));
}

static void test_a_limit_that_cannot_be_extended_ends_the_hold(void **state)
{
    (void)state;
    struct scene *scene = restart("UUD");
    scene->slot = draw_slot("n3", SLOT_STOP);
    scene->request.hold_ms = NEVER;
    scene->request.longest_wait_ms = SECONDS(40);
    assert_true(scene_play(scene)->stopped);
    assert_in_range(scene->now, SECONDS(40), SECONDS(40) + request_allowance_ms(&scene->request));
}

static void expect_no_lead_while_held(struct scene *scene)
{
    if (scene->now > WAIT_MS + SECONDS(40))
        assert_string_equal(scene->view.leader, "n2");
    mend_after_a_minute(scene);
}

static void test_a_held_leader_hands_over_even_at_the_gate(void **state)
{
    (void)state;
    for (int at_gate = 0; at_gate < 2; at_gate++) {
        struct scene *scene = restart("UUD");
        text_copy(scene->view.leader, sizeof scene->view.leader, "n1");
        scene->request.extent = at_gate ? EXTENT_GATE : EXTENT_ALL;
        scene->slot = draw_slot("n3", SLOT_STOP);
        scene->meanwhile = expect_no_lead_while_held;
        assert_int_equal(scene_play(scene)->skipped, 0);
    }
}

static void catch_up_late(struct scene *scene)
{
    scene->view.members[1].index = scene->now < WAIT_MS + SECONDS(5) ? BARRIER - 1 : BARRIER;
    expect_no_lead_while_held(scene);
}

static void test_a_held_leader_that_could_not_hand_over_tries_again(void **state)
{
    (void)state;
    struct scene *scene = restart("UUD");
    text_copy(scene->view.leader, sizeof scene->view.leader, "n1");
    scene->request.timeout_ms = SECONDS(3);
    scene->slot = draw_slot("n3", SLOT_STOP);
    scene->meanwhile = catch_up_late;
    assert_int_equal(scene_play(scene)->skipped, 0);
    assert_non_null(strstr(scene->story, "could not hand leadership over"));
}

/* n3 is back just as the leader probes, and n2 takes the slot. */
static void pass_the_slot_on_during_the_probe(struct scene *scene)
{
    struct state_name name = sequence_state_name(&scene->seq);
    const char *state = name.text;
    if (text_equal(state, "rank-probe") && slot_owned_by(&scene->slot, "n3")) {
        scene->view.members[2].state = MEMBER_UP;
        scene->slot = draw_slot("n2", SLOT_STOP);
        text_copy(scene->slot.record.epoch, sizeof scene->slot.record.epoch, "later-1");
    }
    if (text_equal(state, "transfer"))
        assert_string_equal(scene->seq.action.member, "n3");
    if (scene->now > WAIT_MS + SECONDS(2) && slot_owned_by(&scene->slot, "n2")) {
        assert_string_equal(scene->view.leader, "n3");
        scene->slot = (struct slot){.state = SLOT_FREE};
    }
}

static void test_a_held_leader_does_not_hand_over_to_whoever_has_just_taken_the_slot(void **state)
{
    (void)state;
    struct scene *scene = restart("UUD");
    text_copy(scene->view.leader, sizeof scene->view.leader, "n1");
    scene->slot = draw_slot("n3", SLOT_STOP);
    scene->meanwhile = pass_the_slot_on_during_the_probe;
    assert_int_equal(scene_play(scene)->skipped, 0);
    assert_non_null(strstr(scene->story, "handed leadership to n3"));
}

static void test_when_its_time_is_up_it_borrows_from_an_owner_that_is_up(void **state)
{
    (void)state;
    struct scene *scene = restart("UUU");
    scene->slot = draw_slot("n3", SLOT_DRAIN);
    assert_int_equal(scene_play(scene)->skipped, STEP_SLOT);
    assert_true(slot_owned_by(&scene->slot, "n1"));
    assert_string_equal(scene->slot.lender.owner_id, "n3");

    struct slot borrowed = scene->slot;
    scene = scene_new(GOAL_RESUME, "UUU");
    scene->slot = borrowed;
    assert_string_equal(scene_play(scene)->code, "resumed");
    assert_true(slot_owned_by(&scene->slot, "n3") && slot_is_kind(&scene->slot, SLOT_DRAIN));
    assert_string_equal(scene->slot.record.reason, "kernel");
    assert_false(slot_is_lent(&scene->slot));
}

static void test_it_borrows_from_an_owner_that_is_down_only_if_the_proof_passes(void **state)
{
    (void)state;
    struct scene *scene = restart("UUUUD");
    scene->slot = draw_slot("n5", SLOT_DRAIN);
    assert_int_equal(scene_play(scene)->skipped, STEP_SLOT);
    assert_true(slot_owned_by(&scene->slot, "n1"));
    assert_string_equal(scene->slot.lender.owner_id, "n5");

    scene = restart("UUD");
    scene->slot = draw_slot("n3", SLOT_DRAIN);
    assert_int_equal(scene_play(scene)->skipped, STEP_SLOT | STEP_PROOF);
    assert_true(slot_owned_by(&scene->slot, "n3"));
}

static void test_a_command_does_not_take_a_borrowed_slot_for_its_turn(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "UUU");
    scene->slot = draw_slot("n1", SLOT_STOP);
    scene->slot.lender = draw_slot("n3", SLOT_DRAIN).record;
    assert_string_equal(scene_play(scene)->code, "slot-held");
    assert_int_equal(scene->signals, 0);
}

static void test_with_a_full_store_it_goes_in_its_own_shift(void **state)
{
    (void)state;
    for (int rank = 0; rank < 3; rank++) {
        struct scene *scene = restart("UUU");
        text_format(scene->self.id, sizeof scene->self.id, "n%d", rank + 1);
        text_copy(scene->view.leader, sizeof scene->view.leader, rank == 1 ? "n1" : "n2");
        scene->failing = "take-write";
        scene->failure = ERR_NO_SPACE;
        assert_int_equal(scene_play(scene)->skipped, STEP_SLOT);
        assert_in_range(scene->now, rank * SECONDS(8), rank * SECONDS(8) + SECONDS(4));
    }
}

static void test_with_a_full_store_it_holds_while_one_of_five_is_down(void **state)
{
    (void)state;
    struct scene *scene = restart("UUDUU");
    scene->failing = "take-write";
    scene->failure = ERR_NO_SPACE;
    scene->meanwhile = mend_after_a_minute;
    assert_int_equal(scene_play(scene)->skipped, STEP_SLOT);
    assert_in_range(scene->now, MINUTES(1), MINUTES(1) + SECONDS(40));
}

static void stop_failing_after_a_minute(struct scene *scene)
{
    if (scene->now >= MINUTES(1))
        scene->failing = NULL;
}

static void test_no_error_at_any_step_lets_it_go(void **state)
{
    (void)state;
    static const char *const STEPS[] = {"identify",      "view",        "read-slot",  "take-write",
                                        "prove-barrier", "prove-probe", "renew-write"};
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        for (enum error_kind kind = ERR_USAGE; kind <= ERR_SYSTEM; kind++) {
            if (kind == ERR_INTERRUPTED ||
                (kind == ERR_NO_SPACE && text_equal(STEPS[i], "take-write")))
                continue; /* the first is `proceed`, and after the second it goes by the clock */
            if (kind == ERR_SEALED && text_equal(STEPS[i], "identify"))
                continue; /* that is no error: the server has said that it has no part in raft */
            struct scene *scene = restart("UUU");
            scene->no_peers = scene->shows_life = true;
            scene->failing = STEPS[i];
            scene->failure = kind;
            scene->meanwhile = stop_failing_after_a_minute;
            assert_int_equal(scene_play(scene)->skipped, 0);
            assert_in_range(scene->now, MINUTES(1), MINUTES(1) + SECONDS(15));
            assert_non_null(strstr(scene->story, error_word(kind)));
        }
    }
}

static void test_a_server_that_answers_nowhere_is_restarted_after_the_longer_limit(void **state)
{
    (void)state;
    struct scene *scene = restart("UUU");
    scene->no_peers = true;
    scene->failing = "identify";
    scene->failure = ERR_DOWN;
    assert_true(scene_play(scene)->skipped & STEP_IDENTIFY);
    assert_in_range(scene->now, SECONDS(30), SECONDS(33));
}

/* As when a held restart becomes a reboot, or the unit's own limit is short. */
static void test_a_wait_that_is_used_up_does_not_shorten_the_silence(void **state)
{
    (void)state;
    struct scene *scene = restart("UUU");
    scene->request.wait_ms = 0;
    scene->request.silence_ms = SECONDS(90);
    scene->no_peers = true;
    scene->failing = "identify";
    scene->failure = ERR_DOWN;
    assert_true(scene_play(scene)->skipped & STEP_IDENTIFY);
    assert_in_range(scene->now, SECONDS(90), SECONDS(96));
}

static void lose_leader(struct scene *scene)
{
    scene->view.leader[0] = '\0';
    scene->slot.stale = true;
}

static void lose_leader_after_a_second(struct scene *scene)
{
    if (scene->now > SECONDS(1))
        lose_leader(scene);
}

static void test_only_a_restart_that_never_had_a_leader_is_the_cure(void **state)
{
    (void)state;
    struct scene *scene = restart("UDD");
    scene->slot = draw_slot("n3", SLOT_STOP);
    scene->meanwhile = lose_leader;
    assert_false(scene_play(scene)->out_of_time);
    assert_in_range(scene->now, SECONDS(30), SECONDS(33));

    scene = restart("UDD");
    scene->slot = draw_slot("n3", SLOT_STOP);
    scene->meanwhile = lose_leader_after_a_second;
    assert_true(scene_play(scene)->out_of_time);
}

static bool goes_at_once(size_t founding, size_t recorded, bool decided, size_t expected)
{
    struct scene *scene = restart("UU");
    scene->view.founding_voters = founding;
    scene->intended = (struct intended_size){recorded, decided};
    scene->request.expect_voters = expected;
    return !scene_play(scene)->out_of_time;
}

static void test_two_voters_go_only_if_they_are_meant_to_be_two(void **state)
{
    (void)state;
    assert_true(goes_at_once(2, 0, false, 0));
    assert_false(goes_at_once(3, 0, false, 0));
    assert_false(goes_at_once(0, 3, false, 0));
    assert_true(goes_at_once(3, 2, true, 0));
    assert_false(goes_at_once(0, 2, true, 3));
    assert_true(goes_at_once(3, 3, false, 2));
}

static int64_t plain_stop_behind_two_turns(enum run_kind kind)
{
    struct scene *scene = restart("UUD");
    scene->request.kind = kind;
    scene->request.wait_ms = SECONDS(90);
    scene->request.hold_ms = 0;
    scene->slot = draw_slot("n3", SLOT_STOP);
    scene->meanwhile = pass_the_slot_on_after_a_minute;
    scene_play(scene);
    return scene->now;
}

static void test_a_stop_waits_afresh_with_each_turn_and_a_power_off_does_not(void **state)
{
    (void)state;
    assert_in_range(plain_stop_behind_two_turns(RUN_STOP_EVENT), SECONDS(150), SECONDS(154));
    assert_in_range(plain_stop_behind_two_turns(RUN_POWEROFF), SECONDS(90), SECONDS(91));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_holds_for_its_turn_and_then_skips_nothing),
        cmocka_unit_test(test_it_holds_for_its_proof_without_the_slot),
        cmocka_unit_test(test_the_hold_runs_from_when_the_slot_last_changed_hands),
        cmocka_unit_test(test_it_does_not_hold_where_that_cannot_help),
        cmocka_unit_test(test_a_limit_that_cannot_be_extended_ends_the_hold),
        cmocka_unit_test(test_a_held_leader_hands_over_even_at_the_gate),
        cmocka_unit_test(test_a_held_leader_that_could_not_hand_over_tries_again),
        cmocka_unit_test(test_a_held_leader_does_not_hand_over_to_whoever_has_just_taken_the_slot),
        cmocka_unit_test(test_when_its_time_is_up_it_borrows_from_an_owner_that_is_up),
        cmocka_unit_test(test_it_borrows_from_an_owner_that_is_down_only_if_the_proof_passes),
        cmocka_unit_test(test_a_command_does_not_take_a_borrowed_slot_for_its_turn),
        cmocka_unit_test(test_with_a_full_store_it_goes_in_its_own_shift),
        cmocka_unit_test(test_with_a_full_store_it_holds_while_one_of_five_is_down),
        cmocka_unit_test(test_no_error_at_any_step_lets_it_go),
        cmocka_unit_test(test_a_server_that_answers_nowhere_is_restarted_after_the_longer_limit),
        cmocka_unit_test(test_a_wait_that_is_used_up_does_not_shorten_the_silence),
        cmocka_unit_test(test_only_a_restart_that_never_had_a_leader_is_the_cure),
        cmocka_unit_test(test_two_voters_go_only_if_they_are_meant_to_be_two),
        cmocka_unit_test(test_a_stop_waits_afresh_with_each_turn_and_a_power_off_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
