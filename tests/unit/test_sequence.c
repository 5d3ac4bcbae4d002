/* One run of the sequence at a time, as the list of the calls that it makes. scene.h explains the
 * letters. */
#include "scene.h"

#include "core/quorum.h"

#include <string.h>

#define TO_SLOT "identify view read-slot take-write "
#define TO_PROOF TO_SLOT "prove-barrier prove-probe "

static const struct outcome *expect(struct scene *scene, enum exit_code exit_code, const char *code,
                                    const char *trace)
{
    const struct outcome *outcome = scene_play(scene);
    if (trace)
        assert_string_equal(scene->trace, trace);
    assert_string_equal(outcome->code, code);
    assert_int_equal(outcome->exit_code, exit_code);
    return outcome;
}

static struct scene *follower(enum goal goal, const char *letters)
{
    struct scene *scene = scene_new(goal, letters);
    text_copy(scene->view.leader, sizeof scene->view.leader, "n2");
    return scene;
}

static void fail_calls(struct scene *scene, const char *state, enum error_kind kind, unsigned times)
{
    scene->failing = state;
    scene->failure = kind;
    scene->failures = times;
}

static void make_stop_event(struct scene *scene)
{
    scene->request.kind = RUN_STOP_EVENT;
    scene->request.wait_ms = MINUTES(5);
}

static void test_the_stop_of_a_leader_reads_as_a_story(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "UUU");
    expect(scene, EXIT_DONE, "stopped",
           TO_PROOF
           "leader transfer prove-again-barrier prove-again-probe renew-write signal await-exit");
    assert_string_equal(scene->story,
                        "n1 leads etcd 3.5 (3 voters)\n"
                        "took the slot\n"
                        "quorum holds without n1: n2, n3 reached index 100\n"
                        "handed leadership to n2 in 1 ms\n"
                        "with n2 leading, quorum holds without n1: n2, n3 reached index 100\n"
                        "stopped pid 812 in 1 ms, membership kept\n");
    assert_true(slot_is_kind(&scene->slot, SLOT_STOP));
    assert_int_equal(scene->slot.record.mark.pid, 812);
    assert_int_equal(scene->slot.record.allowance_ms, SECONDS(45));
    assert_int_equal(scene->slot.record.voters, 3);
}

static void test_a_drain_becomes_one_as_its_last_act_and_a_repeat_proves_again(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_DRAIN, "UUU");
    assert_true(expect(scene, EXIT_DONE, "drained", TO_PROOF "leader renew-write")->changed);
    assert_true(slot_is_kind(&scene->slot, SLOT_DRAIN));
    assert_int_equal(scene->signals, 0);
    scene->request.run_id[0] = 'x';
    assert_false(expect(scene, EXIT_DONE, "drained", TO_PROOF "leader renew-write")->changed);
}

static void test_a_failed_proof_gives_the_slot_back(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "UUD");
    assert_false(expect(scene, EXIT_REFUSED, "no-quorum", TO_PROOF "give-back-delete")->changed);
    assert_int_equal(scene->slot.state, SLOT_FREE);
}

static void test_a_failed_proof_keeps_a_drain_that_it_only_entered(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "UUD");
    scene->slot = draw_slot("n1", SLOT_DRAIN);
    scene->slot.record.mark.pid = 0;
    expect(scene, EXIT_REFUSED, "no-quorum", TO_PROOF "give-back-write");
    assert_true(slot_is_kind(&scene->slot, SLOT_DRAIN));
    assert_int_equal(scene->slot.record.mark.pid, 0);
}

static void test_a_refusal_that_cannot_give_the_slot_back_is_a_failure(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "UUD");
    fail_calls(scene, "give-back-delete", ERR_UNAVAILABLE, 0);
    assert_true(expect(scene, EXIT_FAILED, "no-quorum", NULL)->changed);
}

static void test_a_barrier_that_times_out_blames_only_members_known_to_be_missing(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_STOP, "UUU");
    fail_calls(scene, "prove-barrier", ERR_TIMEOUT, 0);
    const struct outcome *outcome = expect(scene, EXIT_REFUSED, "no-quorum", NULL);
    assert_non_null(strstr(outcome->why, "no quorum answers through this member"));
    assert_non_null(strstr(outcome->fix, "this member may be cut off or behind"));

    scene = follower(GOAL_STOP, "UUU");
    view_set_state(&scene->view.members[2], MEMBER_DOWN, "connection refused");
    fail_calls(scene, "prove-barrier", ERR_TIMEOUT, 0);
    outcome = expect(scene, EXIT_REFUSED, "no-quorum", NULL);
    assert_non_null(strstr(outcome->why, "; n3: connection refused"));
    assert_non_null(strstr(outcome->fix, "bring the missing members back"));
}

static void test_a_write_whose_reply_is_lost_is_read_back(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_DRAIN, "UUU");
    fail_calls(scene, "take-write", ERR_NETWORK, 1);
    scene->takes_effect = true;
    expect(scene, EXIT_DONE, "drained",
           "identify view read-slot take-write! view read-slot prove-barrier prove-probe leader "
           "renew-write");
}

static void test_a_learner_that_its_resume_may_promote_counts_as_a_voter(void **state)
{
    (void)state;
    expect(follower(GOAL_STOP, "uUUD"), EXIT_DONE, "stopped", NULL);
    struct scene *scene = follower(GOAL_STOP, "uUUD");
    scene->request.promote = true;
    expect(scene, EXIT_REFUSED, "no-quorum", NULL);
}

static void test_a_snapshot_that_times_out_points_to_the_limit(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_DRAIN, "UUU");
    scene->request.snapshot = true;
    fail_calls(scene, "snapshot", ERR_TIMEOUT, 1);
    assert_non_null(strstr(expect(scene, EXIT_REFUSED, "snapshot", "identify view snapshot!")->fix,
                           "--timeout"));
}

static void test_a_held_or_unreadable_slot_refuses_at_once(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "UUU");
    scene->slot = draw_slot("n2", SLOT_DRAIN);
    const struct outcome *outcome = expect(scene, EXIT_REFUSED, "slot-held",
                                           "identify view read-slot other-owner other-causes");
    assert_string_equal(outcome->why,
                        "refusing to stop n1: n2 owns the slot (drain since noon: kernel)");
    scene->slot.state = SLOT_UNREADABLE;
    expect(scene, EXIT_REFUSED, "slot-unreadable",
           "identify view read-slot other-owner other-causes");
}

static void test_a_command_watches_an_idle_owner_whatever_wait_says(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_DRAIN, "UUU");
    scene->slot = draw_slot("n2", SLOT_STOP);
    expect(scene, EXIT_DONE, "drained", NULL);
    assert_in_range(scene->now, SECONDS(45), SECONDS(47));
}

static void evict_and_replace_n3(struct scene *scene)
{
    if (scene->now < SECONDS(10))
        return;
    if (slot_owned_by(&scene->slot, "n3"))
        scene->slot = (struct slot){.state = SLOT_FREE};
    draw_view(&scene->view, scene->now < SECONDS(20) ? "UU" : "UU-U");
    text_copy(scene->view.leader, sizeof scene->view.leader, "n2");
}

static void test_a_roll_waits_for_an_evicted_owner_to_be_replaced(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_DRAIN, "UUD");
    scene->request.wait_ms = MINUTES(1);
    scene->slot = draw_slot("n3", SLOT_DRAIN);
    scene->meanwhile = evict_and_replace_n3;
    expect(scene, EXIT_DONE, "drained", NULL);
    assert_in_range(scene->now, SECONDS(20), SECONDS(21));
}

static void test_a_leave_does_not_wait_for_a_replacement(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_LEAVE, "UUD");
    scene->request.wait_ms = MINUTES(1);
    scene->slot = draw_slot("n3", SLOT_STOP);
    scene->meanwhile = evict_and_replace_n3;
    expect(scene, EXIT_REFUSED, "min-voters", NULL);
    assert_in_range(scene->now, SECONDS(10), SECONDS(11));
}

static void drop_idle_owner(struct scene *scene)
{
    if (scene->now > SECONDS(10))
        draw_view(&scene->view, "U-U");
}

static void test_the_watch_ends_if_the_owner_drops_out(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_DRAIN, "UUU");
    scene->slot = draw_slot("n2", SLOT_STOP);
    scene->meanwhile = drop_idle_owner;
    expect(scene, EXIT_REFUSED, "slot-held", NULL);
    assert_in_range(scene->now, SECONDS(10), SECONDS(12));
}

static void resume_and_then_remove_n5(struct scene *scene)
{
    if (strstr(scene->trace, "prove-barrier"))
        scene->view.count = 4;
    else if (text_ends_with(scene->trace, "take-write!"))
        scene->slot = (struct slot){.state = SLOT_FREE};
}

static void test_the_record_counts_the_voters_of_the_proof_after_a_failed_entry_too(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "UUUUU");
    scene->slot = draw_slot("n1", SLOT_DRAIN);
    fail_calls(scene, "take-write", ERR_CONFLICT, 1);
    scene->meanwhile = resume_and_then_remove_n5;
    expect(scene, EXIT_DONE, "stopped", NULL);
    assert_true(slot_is_kind(&scene->slot, SLOT_STOP));
    assert_int_equal(scene->slot.record.voters, 4);
}

static void test_a_later_run_lowers_the_count_only_if_no_proof_was_recorded(void **state)
{
    (void)state;
    for (int renewed = 0; renewed < 2; renewed++) {
        struct scene *scene = follower(GOAL_STOP, "UUUU");
        struct slot_record *record = &scene->slot.record;
        scene->slot = draw_slot("n1", SLOT_STOP);
        record->voters = 5;
        if (!renewed)
            text_copy(record->nonce, sizeof record->nonce, record->epoch);
        expect(scene, EXIT_DONE, "stopped", NULL);
        assert_int_equal(record->voters, renewed ? 5 : 4);
    }
}

static size_t voters_at_the_taking;

static void finish_the_leave_of_n5_before_a_read(struct scene *scene)
{
    if (text_ends_with(scene->trace, "take-write"))
        voters_at_the_taking = scene->slot.record.voters;
    if (scene->now < SECONDS(1) || !text_ends_with(scene->trace, "view") ||
        !slot_owned_by(&scene->slot, "n5"))
        return;
    scene->slot = (struct slot){.state = SLOT_FREE};
    scene->view.count = 4;
}

static void test_after_a_leave_the_members_are_listed_again_before_the_taking(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_DRAIN, "UUUUU");
    scene->request.wait_ms = MINUTES(1);
    scene->slot = draw_slot("n5", SLOT_LEAVE);
    scene->meanwhile = finish_the_leave_of_n5_before_a_read;
    expect(scene, EXIT_DONE, "drained", NULL);
    assert_int_equal(voters_at_the_taking, 4);
}

static void remove_n1_and_n5_after_the_taking(struct scene *scene)
{
    if (!strstr(scene->trace, "prove-barrier"))
        return;
    draw_view(&scene->view, "-UUU");
    text_copy(scene->view.leader, sizeof scene->view.leader, "n2");
}

static void test_the_record_counts_an_owner_that_was_dropped_but_no_other(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_DRAIN, "UUUUU");
    scene->meanwhile = remove_n1_and_n5_after_the_taking;
    expect(scene, EXIT_DONE, "drained", NULL);
    assert_int_equal(scene->slot.record.voters, 4);
}

static void test_beside_one_voter_a_promotable_member_leaves_only_by_a_call(void **state)
{
    (void)state;
    for (int by_call = 0; by_call < 2; by_call++) {
        struct scene *scene = follower(GOAL_LEAVE, "uU");
        scene->capabilities.promotes_non_voters = true;
        scene->capabilities.leaves_by_call = scene->capabilities.exits_after_leave = by_call;
        expect(scene, by_call ? EXIT_DONE : EXIT_REFUSED, by_call ? "left" : "too-few-voters",
               NULL);
    }
}

static void test_a_stop_leaves_a_drain_a_drain_and_a_leave_a_leave(void **state)
{
    (void)state;
    for (enum slot_kind kind = SLOT_DRAIN; kind <= SLOT_LEAVE; kind++) {
        struct scene *scene = follower(GOAL_STOP, "UUU");
        scene->slot = draw_slot("n1", kind);
        scene->slot.record.mark.pid = 0;
        expect(scene, EXIT_DONE, "stopped", TO_PROOF "leader renew-write signal await-exit");
        assert_true(slot_is_kind(&scene->slot, kind));
        assert_int_equal(scene->slot.record.mark.pid, 812);
    }
}

static void test_a_stop_event_whose_wait_runs_out_still_hands_over(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "UDU");
    make_stop_event(scene);
    scene->request.policy = POLICY_LEAVE;
    scene->slot = draw_slot("n2", SLOT_DRAIN);
    const struct outcome *outcome = expect(scene, EXIT_DONE, "stopped", NULL);
    assert_int_equal(outcome->skipped, STEP_SLOT | STEP_PROOF | STEP_LEAVE);
    assert_string_equal(outcome->leader, "n3");
    assert_in_range(scene->now, MINUTES(5), MINUTES(5) + SECONDS(1));
}

static void test_a_plain_stop_waits_for_its_proof_unless_there_are_only_two_voters(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_STOP, "UUD");
    make_stop_event(scene);
    assert_int_equal(expect(scene, EXIT_DONE, "stopped", NULL)->skipped, STEP_PROOF);
    assert_in_range(scene->now, MINUTES(5), MINUTES(5) + SECONDS(1));
    scene = follower(GOAL_STOP, "UU");
    make_stop_event(scene);
    expect(scene, EXIT_DONE, "stopped", TO_PROOF "leader renew-write signal await-exit");
}

static void test_an_announced_shutdown_is_heeded_even_with_no_leader(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "UDD");
    scene->request.policy = POLICY_LEAVE;
    scene->slot = draw_slot("n2", SLOT_SHUTDOWN);
    scene->slot.stale = true;
    assert_false(
        expect(scene, EXIT_DONE, "stopped", "identify view read-slot signal await-exit")->left);
}

static void test_a_stuck_hand_over_is_cancelled_and_the_next_in_rank_is_tried(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_DRAIN, "UUU");
    fail_calls(scene, "transfer", ERR_TIMEOUT, 1);
    expect(scene, EXIT_DONE, "drained",
           TO_PROOF "leader transfer! cancel leader transfer prove-again-barrier prove-again-probe "
                    "renew-write");
    assert_string_equal(scene->view.leader, "n3");
}

static void test_a_server_with_no_transfer_call_is_drained_all_the_same(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_DRAIN, "UUU");
    fail_calls(scene, "transfer", ERR_UNSUPPORTED, 0);
    assert_int_equal(
        expect(scene, EXIT_DONE, "drained", TO_PROOF "leader transfer! renew-write")->transfer,
        TRANSFER_UNSUPPORTED);
}

static void test_an_interrupted_command_puts_everything_back(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_DRAIN, "UUU");
    scene->request.maintenance = true;
    fail_calls(scene, "leader", ERR_INTERRUPTED, 1);
    expect(scene, EXIT_FAILED, "interrupted",
           TO_PROOF "maintenance leader! end-maintenance give-back-delete");
}

static void test_a_leave_follows_the_hand_over_and_frees_the_slot(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_LEAVE, "UUU");
    expect(scene, EXIT_DONE, "left",
           TO_PROOF "leader transfer prove-again-barrier prove-again-probe renew-write leave "
                    "free-delete await-own-exit");
    assert_int_equal(scene->signals, 0);
}

static void test_with_no_leave_call_the_server_is_stopped_and_then_removed(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_LEAVE, "UUU");
    scene->capabilities.leaves_by_call = scene->capabilities.exits_after_leave = false;
    expect(scene, EXIT_DONE, "left",
           TO_PROOF "leader renew-write signal await-exit leave free-delete");
}

static void test_force_does_not_leave_below_min_voters(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_LEAVE, "UUU");
    scene->request.force = true;
    scene->request.min_voters = 3;
    expect(scene, EXIT_REFUSED, "min-voters", TO_PROOF "give-back-delete");
}

static void test_a_repeated_leave_frees_what_the_first_left_behind(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_LEAVE, "-UU");
    scene->process.state = PROCESS_NONE;
    scene->slot = draw_slot("n1", SLOT_DRAIN);
    expect(scene, EXIT_DONE, "already-removed", "identify view free-read free-delete");
    scene->slot = draw_slot("n2", SLOT_DRAIN);
    assert_false(expect(scene, EXIT_DONE, "already-removed", "identify view free-read")->changed);
}

static void test_to_stay_it_picks_a_signal_that_does_not_leave(void **state)
{
    (void)state;
    struct scene *scene = follower(GOAL_STOP, "UUU");
    scene->request.policy = POLICY_KEEP;
    scene->self.leaves_on_terminate = true;
    expect(scene, EXIT_DONE, "stopped", NULL);
    assert_int_equal(scene->signal, SIGNAL_INTERRUPT);
    scene->self.leaves_on_interrupt = true;
    assert_true(expect(scene, EXIT_DONE, "stopped", NULL)->killed);
    assert_int_equal(scene->signal, SIGNAL_KILL);
}

static void test_a_server_that_lingers_is_signalled_once_and_then_killed(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "");
    scene->no_cluster = scene->ignores_signal = true;
    assert_true(
        expect(scene, EXIT_DONE, "stopped", "identify signal await-exit! kill await-kill")->killed);
    assert_in_range(scene->now, SECONDS(15), SECONDS(15) + 10);
}

static void test_not_even_force_signals_another_process(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "UUU");
    scene->request.force = true;
    scene->process.state = PROCESS_FOREIGN;
    expect(scene, EXIT_REFUSED, "wrong-process", "identify");
}

static void
test_a_hung_server_is_stopped_without_the_slot_only_if_its_peers_see_it_down(void **state)
{
    (void)state;
    static const char *const NOT_SHOWN_DOWN[] = {"BBB", "SSS", "XUU"};
    const char *asked = "identify! ask-peers is-it-down-barrier is-it-down-probe";
    for (size_t i = 0; i < COUNT_OF(NOT_SHOWN_DOWN); i++) {
        struct scene *scene = follower(GOAL_STOP, NOT_SHOWN_DOWN[i]);
        fail_calls(scene, "identify", ERR_TIMEOUT, 0);
        expect(scene, EXIT_UNREACHABLE, "timeout", asked);
    }
    struct scene *scene = follower(GOAL_STOP, "UUU");
    fail_calls(scene, "identify", ERR_TIMEOUT, 0);
    expect(scene, EXIT_REFUSED, "member-up", asked);
    scene = follower(GOAL_STOP, "SUU");
    scene->view.members[0].alive = true;
    fail_calls(scene, "identify", ERR_TIMEOUT, 0);
    expect(scene, EXIT_REFUSED, "member-up", asked);
    scene = follower(GOAL_STOP, "DUD"); /* the barrier has passed, so one of them is not down */
    fail_calls(scene, "identify", ERR_DOWN, 0);
    assert_int_equal(scene_play(scene)->exit_code, EXIT_REFUSED);
    scene = follower(GOAL_STOP, "SUU");
    fail_calls(scene, "identify", ERR_TIMEOUT, 0);
    expect(scene, EXIT_DONE, "stopped",
           "identify! ask-peers is-it-down-barrier is-it-down-probe signal await-exit");
}

static void test_a_client_agent_and_an_only_voter_need_no_slot(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "");
    scene->self.client = scene->self.leaves_on_terminate = true;
    expect(scene, EXIT_DONE, "left", "identify signal watch-client await-exit");
    scene = scene_new(GOAL_STOP, "U");
    assert_int_equal(
        expect(scene, EXIT_DONE, "stopped", "identify view signal await-exit")->skipped,
        STEP_SLOT | STEP_PROOF | STEP_TRANSFER);
}

/* Both signals make a stock Consul client leave, so to skip its leave is to kill it. */
static void test_a_client_that_stops_without_its_cluster_is_not_killed(void **state)
{
    (void)state;
    static const struct {
        const char *failing;
        bool in_group;
        bool has_place;
    } CASES[] = {{"read-slot", true, true},
                 {"identify", true, true},
                 {"read-slot", true, false},
                 {"identify", true, false},
                 {"identify", false, false}};
    for (size_t i = 0; i < 2 * COUNT_OF(CASES); i++) {
        bool keeps = i % 2;
        struct scene *scene = scene_new(GOAL_STOP, "");
        make_stop_event(scene);
        scene->self.client = true;
        scene->self.leaves_on_terminate = scene->self.leaves_on_interrupt = true;
        scene->request.policy = keeps ? POLICY_KEEP : POLICY_AUTO;
        scene->request.in_group = CASES[i / 2].in_group;
        scene->request.was_drained = CASES[i / 2].has_place;
        fail_calls(scene, CASES[i / 2].failing, ERR_UNAVAILABLE, 0);
        assert_int_equal(scene_play(scene)->exit_code, EXIT_DONE);
        assert_int_equal(scene->signals, 1);
        assert_int_equal(scene->signal, keeps ? SIGNAL_KILL : SIGNAL_TERMINATE);
    }
}

/* n2 and n3 reach n1, and not each other. */
static void cut_followers_apart(struct scene *scene)
{
    bool apart = !text_equal(scene->view.leader, "n1");
    scene->view.members[1].state = scene->view.members[2].state = MEMBER_UP;
    if (apart)
        scene->view.members[text_equal(scene->view.leader, "n2") ? 2 : 1].state = MEMBER_UNSETTLED;
}

static void test_leadership_is_taken_back_if_the_successor_has_no_quorum_without_us(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "UUU");
    scene->meanwhile = cut_followers_apart;
    expect(scene, EXIT_REFUSED, "no-quorum",
           TO_PROOF
           "leader transfer prove-again-barrier prove-again-probe take-back give-back-delete");
    assert_string_equal(scene->view.leader, "n1");

    scene = scene_new(GOAL_STOP, "UUU");
    scene->meanwhile = cut_followers_apart;
    fail_calls(scene, "take-back", ERR_TIMEOUT, 0);
    assert_true(expect(scene, EXIT_FAILED, "no-quorum", NULL)->changed);
    assert_int_equal(scene->signals, 0);
}

static void test_a_held_leader_tries_its_successors_ever_more_rarely(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_STOP, "UUU");
    make_stop_event(scene);
    scene->request.wait_ms = SECONDS(10);
    scene->request.hold_ms = MINUTES(10);
    scene->meanwhile = cut_followers_apart;
    assert_int_equal(expect(scene, EXIT_DONE, "stopped", NULL)->skipped, STEP_PROOF);
    assert_true(scene->now > MINUTES(10));
    size_t takings_back = 0;
    for (const char *at = scene->trace; (at = strstr(at, "take-back")); at++)
        takings_back++;
    assert_int_equal(takings_back, 6); /* at 0:00, 0:10, 0:30, 1:10, 2:30 and 5:10 */
    assert_non_null(strstr(scene->story, "handed leadership to n3"));
    assert_null(strstr(scene->story, "need not lead"));
}

static void test_a_dry_run_only_reads(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_LEAVE, "UUU");
    scene->request.dry_run = true;
    expect(scene, EXIT_DONE, "dry-run", "identify view read-slot prove-probe");
}

static void test_a_resume_waits_for_a_caught_up_voter(void **state)
{
    (void)state;
    static const char *const NOT_BACK[] = {"BUU", "uUU", "-UU"};
    for (size_t i = 0; i < COUNT_OF(NOT_BACK); i++) {
        struct scene *scene = follower(GOAL_RESUME, NOT_BACK[i]);
        scene->slot = draw_slot("n1", SLOT_DRAIN);
        expect(scene, EXIT_FAILED, "unavailable",
               "identify read-slot catch-up-barrier catch-up-probe");
        draw_view(&scene->view, "UUU");
        expect(scene, EXIT_DONE, "resumed",
               "identify read-slot catch-up-barrier catch-up-probe serve release-delete");
        assert_int_equal(scene->slot.state, SLOT_FREE);
    }
}

/* A probe that is for the resumer alone may end before the others have answered. */
static void answer_as_far_as_asked(struct scene *scene)
{
    const struct action *action = &scene->seq.action;
    bool asks_all = action->type == ACTION_PROBE && action->goal.settled == quorum_settled_all;
    draw_view(&scene->view, asks_all ? "UU-U" : "US-S");
}

static void test_a_resume_asks_every_voter_before_it_frees_a_replaced_owners_slot(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_RESUME, "US-S");
    scene->slot = draw_slot("n3", SLOT_DRAIN);
    scene->meanwhile = answer_as_far_as_asked;
    expect(scene, EXIT_DONE, "resumed",
           "identify read-slot catch-up-barrier catch-up-probe catch-up-barrier catch-up-probe "
           "serve release-delete");
    assert_int_equal(scene->slot.state, SLOT_FREE);
}

static struct scene *settling(void)
{
    struct scene *scene = follower(GOAL_RESUME, "UUU");
    scene->slot = draw_slot("n1", SLOT_STOP);
    scene->request.settle_ms = SECONDS(5);
    return scene;
}

static void test_a_full_store_takes_no_pin_and_the_member_still_settles(void **state)
{
    (void)state;
    struct scene *scene = settling();
    fail_calls(scene, "pin-write", ERR_NO_SPACE, 0);
    expect(scene, EXIT_DONE, "resumed", NULL);
    assert_in_range(scene->now, SECONDS(5), SECONDS(6));
    assert_int_equal(scene->slot.state, SLOT_FREE);
}

static void test_a_member_that_does_not_serve_keeps_a_pinned_slot(void **state)
{
    (void)state;
    struct scene *scene = settling();
    scene->request.settle_ms = 0;
    fail_calls(scene, "serve", ERR_UNAVAILABLE, 0);
    expect(scene, EXIT_FAILED, "unavailable", NULL);
    assert_true(scene->slot.record.pinned);
    assert_int_equal(scene->seq.resume.phase, PHASE_CATCHING_UP);
}

static void test_a_refusal_names_every_cause(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_DRAIN, "UUD");
    scene->slot = draw_slot("n2", SLOT_DRAIN);
    scene->request.expect_voters = 5;
    assert_string_equal(
        expect(scene, EXIT_REFUSED, "expected-voters", NULL)->why,
        "refusing to drain n1: the cluster has 3 voters where 5 are expected: it has shrunk or "
        "split; also, n2 owns the slot (drain since noon: kernel); also, only 1 of the 2 voters "
        "needed would remain (n3: down)");
}

static void test_unlock_says_whose_slot_it_was(void **state)
{
    (void)state;
    struct scene *scene = scene_new(GOAL_UNLOCK, "UUU");
    scene->slot = draw_slot("n3", SLOT_DRAIN);
    assert_string_equal(
        expect(scene, EXIT_DONE, "unlocked", "identify unlock-read unlock-delete")->why,
        "freed the slot, which n3 held (drain since noon: kernel)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_stop_of_a_leader_reads_as_a_story),
        cmocka_unit_test(test_a_drain_becomes_one_as_its_last_act_and_a_repeat_proves_again),
        cmocka_unit_test(test_a_failed_proof_gives_the_slot_back),
        cmocka_unit_test(test_a_failed_proof_keeps_a_drain_that_it_only_entered),
        cmocka_unit_test(test_a_refusal_that_cannot_give_the_slot_back_is_a_failure),
        cmocka_unit_test(test_a_barrier_that_times_out_blames_only_members_known_to_be_missing),
        cmocka_unit_test(test_a_write_whose_reply_is_lost_is_read_back),
        cmocka_unit_test(test_a_learner_that_its_resume_may_promote_counts_as_a_voter),
        cmocka_unit_test(test_a_snapshot_that_times_out_points_to_the_limit),
        cmocka_unit_test(test_a_held_or_unreadable_slot_refuses_at_once),
        cmocka_unit_test(test_a_command_watches_an_idle_owner_whatever_wait_says),
        cmocka_unit_test(test_a_roll_waits_for_an_evicted_owner_to_be_replaced),
        cmocka_unit_test(test_a_leave_does_not_wait_for_a_replacement),
        cmocka_unit_test(test_the_watch_ends_if_the_owner_drops_out),
        cmocka_unit_test(test_the_record_counts_the_voters_of_the_proof_after_a_failed_entry_too),
        cmocka_unit_test(test_after_a_leave_the_members_are_listed_again_before_the_taking),
        cmocka_unit_test(test_the_record_counts_an_owner_that_was_dropped_but_no_other),
        cmocka_unit_test(test_a_later_run_lowers_the_count_only_if_no_proof_was_recorded),
        cmocka_unit_test(test_beside_one_voter_a_promotable_member_leaves_only_by_a_call),
        cmocka_unit_test(test_a_stop_leaves_a_drain_a_drain_and_a_leave_a_leave),
        cmocka_unit_test(test_a_stop_event_whose_wait_runs_out_still_hands_over),
        cmocka_unit_test(test_a_plain_stop_waits_for_its_proof_unless_there_are_only_two_voters),
        cmocka_unit_test(test_an_announced_shutdown_is_heeded_even_with_no_leader),
        cmocka_unit_test(test_a_stuck_hand_over_is_cancelled_and_the_next_in_rank_is_tried),
        cmocka_unit_test(test_a_server_with_no_transfer_call_is_drained_all_the_same),
        cmocka_unit_test(test_an_interrupted_command_puts_everything_back),
        cmocka_unit_test(test_a_leave_follows_the_hand_over_and_frees_the_slot),
        cmocka_unit_test(test_with_no_leave_call_the_server_is_stopped_and_then_removed),
        cmocka_unit_test(test_force_does_not_leave_below_min_voters),
        cmocka_unit_test(test_a_repeated_leave_frees_what_the_first_left_behind),
        cmocka_unit_test(test_to_stay_it_picks_a_signal_that_does_not_leave),
        cmocka_unit_test(test_a_server_that_lingers_is_signalled_once_and_then_killed),
        cmocka_unit_test(test_not_even_force_signals_another_process),
        cmocka_unit_test(
            test_a_hung_server_is_stopped_without_the_slot_only_if_its_peers_see_it_down),
        cmocka_unit_test(test_a_client_agent_and_an_only_voter_need_no_slot),
        cmocka_unit_test(test_a_client_that_stops_without_its_cluster_is_not_killed),
        cmocka_unit_test(test_leadership_is_taken_back_if_the_successor_has_no_quorum_without_us),
        cmocka_unit_test(test_a_held_leader_tries_its_successors_ever_more_rarely),
        cmocka_unit_test(test_a_dry_run_only_reads),
        cmocka_unit_test(test_a_resume_waits_for_a_caught_up_voter),
        cmocka_unit_test(test_a_resume_asks_every_voter_before_it_frees_a_replaced_owners_slot),
        cmocka_unit_test(test_a_full_store_takes_no_pin_and_the_member_still_settles),
        cmocka_unit_test(test_a_member_that_does_not_serve_keeps_a_pinned_slot),
        cmocka_unit_test(test_a_refusal_names_every_cause),
        cmocka_unit_test(test_unlock_says_whose_slot_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
