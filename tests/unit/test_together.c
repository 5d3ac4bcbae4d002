/* The runs of two servers of one host. scene.h explains the letters. */
#include "scene.h"

#include <string.h>

#define WAIT_MS SECONDS(10)
#define HOLD_MS MINUTES(2)

static struct scene *first;
static struct scene *second;

/* We are n1, and lead both clusters. */
static struct host_scene *drain(const char *first_letters, const char *second_letters)
{
    struct host_scene *host = scene_new_host(GOAL_DRAIN, first_letters, second_letters);
    first = &host->scenes[0];
    second = &host->scenes[1];
    return host;
}

/* We are n1, and follow in both. */
static struct host_scene *restart(const char *first_letters, const char *second_letters)
{
    struct host_scene *host = drain(first_letters, second_letters);
    for (struct scene *scene = first; scene <= second; scene++) {
        text_copy(scene->view.leader, sizeof scene->view.leader, "n2");
        scene->request.goal = GOAL_STOP;
        scene->request.kind = RUN_STOP_EVENT;
        scene->request.extent = EXTENT_TURN;
        scene->request.policy = POLICY_KEEP;
        scene->request.wait_ms = scene->request.silence_ms = WAIT_MS;
        scene->request.hold_ms = HOLD_MS;
    }
    return host;
}

static void fail_in(struct scene *scene, const char *state, enum error_kind kind, unsigned times)
{
    scene->failing = state;
    scene->failure = kind;
    scene->failures = times;
}

static size_t count_in_trace(const struct scene *scene, const char *word)
{
    size_t count = 0;
    for (const char *at = scene->trace; (at = strstr(at, word)); at++)
        count++;
    return count;
}

static void assert_has_turn(const struct scene *scene)
{
    assert_string_equal(scene->seq.outcome.code, "drained");
    assert_int_equal(scene->seq.outcome.skipped, 0);
    assert_false(scene->seq.outcome.called_off);
    assert_true(slot_owned_by(&scene->slot, "n1"));
    assert_int_equal(scene->signals, 0);
}

static void assert_called_off(const struct scene *scene)
{
    assert_true(scene->seq.outcome.called_off);
    assert_false(scene->seq.outcome.drained);
    assert_false(scene->seq.outcome.changed);
    assert_false(slot_owned_by(&scene->slot, "n1"));
}

static void free_slot_after_a_minute(struct scene *scene)
{
    if (scene->now >= MINUTES(1) && slot_owned_by(&scene->slot, "n3"))
        scene->slot = (struct slot){.state = SLOT_FREE};
}

static void expect_both_slots_before_a_transfer(struct scene *scene)
{
    if (scene->seq.action.type == ACTION_TRANSFER)
        assert_true(slot_owned_by(&first->slot, "n1") && slot_owned_by(&second->slot, "n1"));
}

static void test_a_drain_has_all_slots_before_any_hand_over(void **state)
{
    (void)state;
    struct host_scene *host = drain("UUU", "UUU");
    first->meanwhile = second->meanwhile = expect_both_slots_before_a_transfer;
    scene_play_host(host);
    for (const struct scene *scene = first; scene <= second; scene++) {
        assert_has_turn(scene);
        assert_int_equal(scene->seq.outcome.transfer, TRANSFER_DONE);
    }
}

static void test_a_refusal_by_the_second_server_leaves_the_first_unchanged(void **state)
{
    (void)state;
    struct host_scene *host = drain("UUU", "UUD");
    first->request.maintenance = true;
    first->request.site.before_stop_ms = SECONDS(5);
    scene_play_host(host);
    assert_int_equal(second->seq.outcome.exit_code, EXIT_REFUSED);
    assert_false(second->seq.outcome.called_off);
    assert_int_equal(second->slot.state, SLOT_FREE);
    assert_true(host->together.called_off);
    assert_called_off(first);
    assert_string_equal(first->trace, "identify view read-slot take-write prove-barrier "
                                      "prove-probe give-back-delete");
}

static void test_a_refusal_by_the_first_server_leaves_the_second_unasked(void **state)
{
    (void)state;
    struct host_scene *host = drain("UUU", "UUU");
    first->slot = draw_slot("n3", SLOT_DRAIN);
    scene_play_host(host);
    assert_int_equal(first->seq.outcome.exit_code, EXIT_REFUSED);
    assert_called_off(second);
    assert_string_equal(second->trace, "");
}

static void test_a_late_refusal_puts_back_all_but_the_hand_over_and_says_so(void **state)
{
    (void)state;
    struct host_scene *host = drain("UUU", "UUU");
    first->request.maintenance = true;
    first->request.site.before_stop_ms = second->request.site.before_stop_ms = SECONDS(5);
    fail_in(second, "before-stop", ERR_REFUSED, 0);
    scene_play_host(host);
    assert_non_null(strstr(first->trace, "call-off end-maintenance give-back-delete"));
    assert_true(first->seq.outcome.called_off && first->seq.outcome.changed);
    assert_int_equal(first->slot.state, SLOT_FREE);
}

static void test_a_command_waits_for_all_its_slots_within_one_wait(void **state)
{
    (void)state;
    struct host_scene *host = drain("UUU", "UUU");
    first->request.wait_ms = second->request.wait_ms = SECONDS(70);
    first->slot = second->slot = draw_slot("n3", SLOT_DRAIN);
    first->meanwhile = free_slot_after_a_minute;
    scene_play_host(host);
    assert_in_range(host->now, SECONDS(70), SECONDS(71));
    assert_int_equal(second->seq.outcome.exit_code, EXIT_REFUSED);
    assert_called_off(first);
}

static void test_a_stop_event_that_fails_calls_nothing_off(void **state)
{
    (void)state;
    struct host_scene *host = restart("UUU", "UUU");
    first->no_cluster = true;
    first->request.goal = GOAL_LEAVE;
    scene_play_host(host);
    assert_int_not_equal(first->seq.outcome.exit_code, EXIT_DONE);
    assert_has_turn(second);
}

static void test_a_free_slot_is_not_taken_while_the_other_is_owned(void **state)
{
    (void)state;
    for (size_t blocked = 0; blocked < 2; blocked++) {
        struct host_scene *host = restart("UUU", "UUU");
        host->scenes[blocked].slot = draw_slot("n3", SLOT_DRAIN);
        host->scenes[blocked].meanwhile = free_slot_after_a_minute;
        scene_play_host(host);
        assert_has_turn(first);
        assert_has_turn(second);
        assert_in_range(host->now, MINUTES(1), MINUTES(1) + SECONDS(3));
        assert_int_equal(count_in_trace(&host->scenes[!blocked], "read-slot"), 2);
        assert_int_equal(count_in_trace(&host->scenes[!blocked], "take-write"), 1);
    }
}

static void mend_after_a_minute(struct scene *scene)
{
    if (scene->now > SECONDS(20) && scene->now < MINUTES(1))
        assert_int_equal(first->slot.state, SLOT_FREE);
    if (scene->now >= MINUTES(1))
        scene->view.members[2].state = MEMBER_UP;
}

static void test_a_slot_goes_back_while_the_other_cluster_has_no_quorum_to_spare(void **state)
{
    (void)state;
    struct host_scene *host = restart("UUU", "UUD");
    second->meanwhile = mend_after_a_minute;
    scene_play_host(host);
    assert_has_turn(first);
    assert_has_turn(second);
    assert_non_null(strstr(first->story, "waits for the turn of this host's other"));
    assert_int_equal(count_in_trace(first, "precheck"), 0);
}

static void test_a_slot_that_could_not_be_given_back_is_tried_again(void **state)
{
    (void)state;
    struct host_scene *host = restart("UUU", "UUD");
    second->meanwhile = mend_after_a_minute;
    fail_in(first, "give-back-delete", ERR_DENIED, 3);
    scene_play_host(host);
    assert_has_turn(first);
}

static void test_a_leader_hands_over_while_its_host_is_held_for_another_server(void **state)
{
    (void)state;
    struct host_scene *host = restart("UUU", "UUU");
    text_copy(second->view.leader, sizeof second->view.leader, "n1");
    first->slot = draw_slot("n3", SLOT_DRAIN);
    first->meanwhile = free_slot_after_a_minute;
    scene_play_host(host);
    assert_non_null(strstr(second->story, "n1 is held, and need not lead meanwhile"));
    assert_has_turn(second);
}

static void be_silent_twice(struct scene *scene)
{
    bool is_silent =
        scene->now < SECONDS(1) || (scene->now > SECONDS(59) && scene->now < SECONDS(65));
    fail_in(scene, is_silent ? "identify" : NULL, ERR_DOWN, 0);
}

static void free_slot_and_silence_the_second(struct scene *scene)
{
    free_slot_after_a_minute(scene);
    second->now = scene->now;
    be_silent_twice(second);
}

static void test_two_short_silences_far_apart_are_no_long_one(void **state)
{
    (void)state;
    struct host_scene *host = restart("UUU", "UUU");
    first->slot = draw_slot("n3", SLOT_DRAIN);
    first->meanwhile = free_slot_and_silence_the_second;
    second->meanwhile = be_silent_twice;
    second->no_peers = true;
    scene_play_host(host);
    assert_has_turn(second);
}

static void test_a_permit_is_shared_unless_it_is_for_one_run_alone(void **state)
{
    (void)state;
    for (unsigned told = 0; told < 2; told++) {
        for (int alone = 0; alone < 2; alone++) {
            struct host_scene *host = restart("UUU", "UUU");
            struct scene *other = &host->scenes[!told];
            host->together.alone = alone ? 1U << told : 0;
            fail_in(&host->scenes[told], "identify", ERR_INTERRUPTED, 1);
            other->slot = draw_slot("n3", SLOT_DRAIN);
            other->meanwhile = free_slot_after_a_minute;
            scene_play_host(host);
            assert_int_equal(other->seq.outcome.out_of_time, !alone);
            assert_int_equal(other->seq.outcome.skipped, alone ? 0 : STEP_SLOT);
            assert_int_equal(host->now >= MINUTES(1), alone);
        }
    }
}

static void test_a_hold_that_runs_out_ends_the_wait_of_the_host(void **state)
{
    (void)state;
    struct host_scene *host = restart("UUU", "UUU");
    second->request.hold_ms = NEVER;
    first->slot = second->slot = draw_slot("n3", SLOT_DRAIN);
    scene_play_host(host);
    assert_in_range(host->now, WAIT_MS + HOLD_MS, WAIT_MS + HOLD_MS + SECONDS(1));
    assert_true(first->seq.outcome.out_of_time && second->seq.outcome.out_of_time);
    assert_true(slot_is_lent(&first->slot) && slot_is_lent(&second->slot));
}

static void test_the_wait_ends_although_both_slots_stay_borrowed(void **state)
{
    (void)state;
    struct host_scene *host = restart("UUDUU", "UUDUU");
    first->slot = draw_slot("n3", SLOT_STOP);
    first->slot.lender = draw_slot("n2", SLOT_DRAIN).record;
    second->slot = first->slot;
    scene_play_host(host);
    assert_in_range(host->now, WAIT_MS + HOLD_MS, WAIT_MS + HOLD_MS + SECONDS(16));
}

/* A turn begins every minute, for five minutes. */
static void pass_the_slot_on(struct scene *scene)
{
    if (slot_owned_by(&scene->slot, "n1"))
        return;
    scene->slot = scene->now < MINUTES(5) ? draw_slot("n3", SLOT_DRAIN) : (struct slot){0};
    text_format(scene->slot.record.epoch, sizeof scene->slot.record.epoch, "turn%d-1",
                (int)(scene->now / MINUTES(1)));
}

static void lag_after_five_minutes(struct scene *scene)
{
    scene->view.members[2].index = scene->now < MINUTES(5) + SECONDS(20) ? BARRIER - 1 : BARRIER;
}

static void test_no_hold_runs_out_while_the_host_sees_turns_go_by(void **state)
{
    (void)state;
    struct host_scene *host = restart("UUU", "UUU");
    first->meanwhile = pass_the_slot_on;
    second->meanwhile = lag_after_five_minutes;
    scene_play_host(host);
    assert_has_turn(first);
    assert_has_turn(second);
}

static void be_slow_before_the_stop(struct scene *scene)
{
    if (scene->seq.action.type == ACTION_BEFORE_STOP)
        scene->now += SECONDS(50);
}

static struct host_scene *restart_with_slow_step(size_t slow)
{
    struct host_scene *host = restart("UUU", "UUU");
    host->scenes[slow].request.site.before_stop_ms = MINUTES(1);
    host->scenes[slow].meanwhile = be_slow_before_the_stop;
    return host;
}

static void test_a_long_step_for_one_server_has_the_other_prove_or_renew_again(void **state)
{
    (void)state;
    scene_play_host(restart_with_slow_step(0));
    assert_int_equal(count_in_trace(second, "prove-probe"), 2);
    assert_int_equal(count_in_trace(second, "renew-write"), 1);

    scene_play_host(restart_with_slow_step(1));
    assert_int_equal(count_in_trace(first, "renew-write"), 2);
    assert_has_turn(first);
}

static void take_the_first_slot_over(struct scene *scene)
{
    be_slow_before_the_stop(scene);
    if (scene->seq.action.type == ACTION_BEFORE_STOP && scene->now < MINUTES(1))
        first->slot = draw_slot("n3", SLOT_DRAIN);
}

static void test_a_slot_that_has_lapsed_meanwhile_sends_the_host_back(void **state)
{
    (void)state;
    struct host_scene *host = restart_with_slow_step(1);
    second->meanwhile = take_the_first_slot_over;
    first->meanwhile = free_slot_after_a_minute;
    scene_play_host(host);
    assert_int_equal(count_in_trace(second, "give-back-delete"), 1);
    assert_has_turn(first);
    assert_has_turn(second);
}

static void test_a_run_that_is_let_go_keeps_its_time_while_another_works(void **state)
{
    (void)state;
    struct host_scene *host = restart_with_slow_step(0);
    text_copy(second->request.waived, sizeof second->request.waived, WAIVED_ALWAYS);
    scene_play_host(host);
    assert_true(second->seq.action.deadline > host->now);
    assert_has_turn(second);
}

static void test_a_call_off_puts_everything_back(void **state)
{
    (void)state;
    struct host_scene *host = restart("UUU", "UUU");
    first->request.maintenance = true;
    first->request.site.grace_ms = second->request.site.grace_ms = SECONDS(5);
    fail_in(second, "grace", ERR_INTERRUPTED, 1);
    second->calls_off = true;
    scene_play_host(host);
    assert_called_off(first);
    assert_called_off(second);
    assert_non_null(strstr(first->trace, "call-off end-maintenance give-back-delete"));
    assert_non_null(strstr(second->trace, "grace! call-off give-back-delete"));
}

static void test_a_call_off_is_not_lost_while_an_attempt_is_put_back(void **state)
{
    (void)state;
    struct host_scene *host = restart("UUU", "UUU");
    first->request.site.grace_ms = second->request.site.before_stop_ms = SECONDS(5);
    fail_in(second, "before-stop", ERR_REFUSED, 0);
    fail_in(first, "call-off", ERR_INTERRUPTED, 1);
    first->calls_off = true;
    scene_play_host(host);
    assert_called_off(first);
    assert_called_off(second);
    assert_non_null(strstr(first->trace, "call-off! call-off give-back-delete"));
}

static void call_off_once_the_first_has_finished(struct host_scene *host)
{
    host->together.called_off |= first->seq.action.type == ACTION_FINISH;
}

static void test_a_call_off_comes_too_late_once_a_run_has_its_turn(void **state)
{
    (void)state;
    struct host_scene *host = restart("UUU", "UUU");
    host->at_yield = call_off_once_the_first_has_finished;
    scene_play_host(host);
    assert_false(host->together.called_off);
    assert_has_turn(first);
    assert_has_turn(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_drain_has_all_slots_before_any_hand_over),
        cmocka_unit_test(test_a_refusal_by_the_second_server_leaves_the_first_unchanged),
        cmocka_unit_test(test_a_refusal_by_the_first_server_leaves_the_second_unasked),
        cmocka_unit_test(test_a_late_refusal_puts_back_all_but_the_hand_over_and_says_so),
        cmocka_unit_test(test_a_command_waits_for_all_its_slots_within_one_wait),
        cmocka_unit_test(test_a_stop_event_that_fails_calls_nothing_off),
        cmocka_unit_test(test_a_free_slot_is_not_taken_while_the_other_is_owned),
        cmocka_unit_test(test_a_slot_goes_back_while_the_other_cluster_has_no_quorum_to_spare),
        cmocka_unit_test(test_a_slot_that_could_not_be_given_back_is_tried_again),
        cmocka_unit_test(test_a_leader_hands_over_while_its_host_is_held_for_another_server),
        cmocka_unit_test(test_two_short_silences_far_apart_are_no_long_one),
        cmocka_unit_test(test_a_permit_is_shared_unless_it_is_for_one_run_alone),
        cmocka_unit_test(test_a_hold_that_runs_out_ends_the_wait_of_the_host),
        cmocka_unit_test(test_the_wait_ends_although_both_slots_stay_borrowed),
        cmocka_unit_test(test_no_hold_runs_out_while_the_host_sees_turns_go_by),
        cmocka_unit_test(test_a_long_step_for_one_server_has_the_other_prove_or_renew_again),
        cmocka_unit_test(test_a_slot_that_has_lapsed_meanwhile_sends_the_host_back),
        cmocka_unit_test(test_a_run_that_is_let_go_keeps_its_time_while_another_works),
        cmocka_unit_test(test_a_call_off_puts_everything_back),
        cmocka_unit_test(test_a_call_off_is_not_lost_while_an_attempt_is_put_back),
        cmocka_unit_test(test_a_call_off_comes_too_late_once_a_run_has_its_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
