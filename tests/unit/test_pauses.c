/* The pauses that the sequence makes of its own accord. scene.h explains the letters. */
#include "scene.h"

static const char *const *owners;

/* Each owns the slot for ten seconds. */
static void pass_the_slot_on(struct scene *scene)
{
    size_t turn = (size_t)((scene->now - scene->seq.began) / SECONDS(10));
    if (slot_owned_by(&scene->slot, "n1"))
        return;
    scene->slot = owners[turn] ? draw_slot(owners[turn], SLOT_DRAIN) : (struct slot){0};
}

static int64_t leaders_wait_behind(const char *const *names)
{
    struct scene *scene = scene_new(GOAL_DRAIN, "UUU");
    scene->request.wait_ms = MINUTES(1);
    scene->meanwhile = pass_the_slot_on;
    owners = names;
    const struct outcome *outcome = scene_play(scene);
    assert_string_equal(outcome->code, "drained");
    return outcome->queued_ms;
}

static void test_a_leader_yields_only_while_a_follower_has_had_no_turn(void **state)
{
    (void)state;
    assert_in_range(leaders_wait_behind((const char *[]){NULL}), 1200, 1500);
    assert_in_range(leaders_wait_behind((const char *[]){"n2", "n2", NULL}), 21200, 21800);
    assert_in_range(leaders_wait_behind((const char *[]){"n2", "n3", NULL}), 20000, 20300);
}

static int64_t length_of_stop(const char *leader, int64_t timeout_ms)
{
    struct scene *scene = scene_new(GOAL_STOP, "UUU");
    scene->capabilities.relay_ms = 500;
    scene->request.timeout_ms = timeout_ms;
    text_copy(scene->view.leader, sizeof scene->view.leader, leader);
    assert_string_equal(scene_play(scene)->code, "stopped");
    return scene->now - scene->seq.began;
}

static void test_only_a_former_leader_gets_time_to_pass_requests_on(void **state)
{
    (void)state;
    assert_in_range(length_of_stop("n1", SECONDS(30)), 500, 550);
    assert_in_range(length_of_stop("n2", SECONDS(30)), 0, 50);
    assert_in_range(length_of_stop("n1", 400), 50, 150);
}

static void test_an_action_whose_pause_is_ended_keeps_its_usual_limit(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_DRAIN, "UUU");
    struct sequence *seq = &scene->seq;
    sequence_start(seq, &scene->request, &scene->capabilities, &(struct narrator){0}, 0);
    int64_t limit = seq->action.deadline;
    seq->action.not_before += 3000;
    seq->action.deadline += 3000;
    sequence_end_pause(seq, 100);
    assert_int_equal(seq->action.not_before, 100);
    assert_int_equal(seq->action.deadline, 100 + limit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_leader_yields_only_while_a_follower_has_had_no_turn),
        cmocka_unit_test(test_only_a_former_leader_gets_time_to_pass_requests_on),
        cmocka_unit_test(test_an_action_whose_pause_is_ended_keeps_its_usual_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
