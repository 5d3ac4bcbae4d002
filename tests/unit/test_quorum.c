/* The proof and the ranking. scene.h explains the letters. */
#include "scene.h"

#include "backend/backend.h"

static struct cluster_view view;
static const struct probe_goal GOAL = {.barrier = BARRIER, .self = "n1"};

static struct verdict judge(const char *letters)
{
    draw_view(&view, letters);
    return quorum_check_stop(&view, &GOAL);
}

static bool is_settled(const char *letters)
{
    draw_view(&view, letters);
    return quorum_settled_stop(&view, &GOAL);
}

static const char *ranking(void)
{
    static char names[64];
    size_t ranked[VIEW_MEMBERS_MAX];
    size_t count = successor_rank(
        &view, BARRIER, &(struct successor_wishes){"", &(struct restarted_members){0}, "n1", ""},
        ranked);
    names[0] = '\0';
    for (size_t i = 0; i < count; i++)
        text_append(names, sizeof names, "%s%s", i ? " " : "", view.members[ranked[i]].name);
    return names;
}

static void test_a_majority_of_all_voters_must_remain(void **state)
{
    (void)state;
    static const char *const SAFE[] = {"UUU",    "DUU",    "UUUU",   "UUUUD",
                                       "UUUUUU", "UUUUUD", "UUUUUDD"};
    static const char *const UNSAFE[] = {"U", "UU", "UUD", "UUUD", "UUUDD", "UUUUDD", "UUUUDDD"};
    for (size_t i = 0; i < COUNT_OF(SAFE); i++)
        assert_true(judge(SAFE[i]).safe);
    for (size_t i = 0; i < COUNT_OF(UNSAFE); i++)
        assert_false(judge(UNSAFE[i]).safe);
}

static void test_only_a_caught_up_voter_counts(void **state)
{
    (void)state;
    static const char *const UNSAFE[] = {"UUB", "UUS", "UUE", "UUX", "UUu", "UUDuu"};
    for (size_t i = 0; i < COUNT_OF(UNSAFE); i++)
        assert_false(judge(UNSAFE[i]).safe);
    assert_true(judge("UUUdd").safe);
}

static void test_a_refusal_names_who_is_in_the_way(void **state)
{
    (void)state;
    struct verdict verdict = judge("UUUBDu");
    assert_string_equal(verdict.code, "no-quorum");
    assert_string_equal(verdict.why, "only 2 of the 3 voters needed would remain (n4: has not "
                                     "caught up; n5: down; n6: not a voter)");
    assert_string_equal(verdict.fix, "bring n4, n5 back, or pass --force to accept an outage");
    assert_string_equal(judge("UUU").why, "quorum holds without n1: n2, n3 reached index 100");
}

static void test_a_proof_that_can_never_pass_is_hopeless(void **state)
{
    (void)state;
    assert_false(judge("UU").may_pass);
    assert_string_equal(judge("UU").code, "too-few-voters");
    assert_false(judge("UUX").may_pass);
    assert_true(judge("UUD").may_pass);
    assert_true(judge("UUUDX").may_pass);
}

static void test_a_non_voter_that_may_be_promoted_counts_as_a_voter_down(void **state)
{
    (void)state;
    draw_view(&view, "uUUU");
    assert_int_equal(quorum_needed(&view, "n1", false), 2);
    assert_int_equal(quorum_needed(&view, "n1", true), 3);
    assert_int_equal(quorum_needed(&view, "n2", true), 2);
    draw_view(&view, "uU");
    assert_int_equal(quorum_needed(&view, "n1", false), 1);
    assert_int_equal(quorum_needed(&view, "n1", true), 2);
}

static void test_a_frozen_peer_does_not_slow_a_yes(void **state)
{
    (void)state;
    assert_true(is_settled("UUUUS"));
    assert_true(is_settled("UUD"));
    assert_false(is_settled("UUS"));
    assert_false(is_settled("UUB"));
    assert_false(is_settled("UDS")); /* a no, but n3 must not be blamed unheard */
    assert_false(is_settled(""));
}

static void test_a_probe_waits_for_the_named_successor(void **state)
{
    (void)state;
    struct probe_goal goal = {.barrier = BARRIER, .self = "n1", .member = "n5"};
    draw_view(&view, "UUUUS");
    assert_false(quorum_settled_stop(&view, &goal));
    assert_false(quorum_settled_all(&view, &goal));
    draw_view(&view, "UUUUD");
    assert_true(quorum_settled_stop(&view, &goal));
}

static void test_quorum_is_lost_only_when_members_are_known_to_be_down(void **state)
{
    (void)state;
    draw_view(&view, "UDD");
    assert_true(quorum_is_lost(&view));
    draw_view(&view, "USD");
    assert_false(quorum_is_lost(&view));
    draw_view(&view, "UUDdd");
    assert_false(quorum_is_lost(&view));
}

static void test_successors_rank_by_lag_then_by_quickest_answer(void **state)
{
    (void)state;
    draw_view(&view, "UUUUU");
    view.members[1].answer_ms = 9;
    view.members[2].answer_ms = 2;
    view.members[3].answer_ms = 50;
    view.members[3].index++;
    view.members[4].answer_ms = 5;
    assert_string_equal(ranking(), "n4 n3 n5 n2");
}

static void test_only_a_caught_up_voter_is_a_successor(void **state)
{
    (void)state;
    draw_view(&view, "UuBDSEXU");
    view.members[1].index++;
    assert_string_equal(ranking(), "n8");
}

static void test_members_are_matched_by_whole_id(void **state)
{
    (void)state;
    struct error err;
    draw_view(&view, "UU");
    assert_null(view_find(&view, "n"));
    assert_null(view_add(&view, "n2", "other", &err));
    assert_non_null(view_add(&view, "a", "twin", &err));
    assert_non_null(view_add(&view, "b", "twin", &err));
    assert_non_null(view_add(&view, "c", "n1", &err));
    assert_string_equal(view_lookup(&view, "n1", &err)->id, "n1");
    assert_null(view_lookup(&view, "twin", &err));
    assert_string_equal(err.text, "two members are named twin: give the id, a or b");
}

static void test_the_gate_stops_a_shrunk_or_split_cluster(void **state)
{
    (void)state;
    assert_false(judge("UUDu").safe); /* three voters, of which one is down */
    assert_true(quorum_check_cluster(&view, 0).safe);
    assert_true(quorum_check_cluster(&view, 3).safe);
    assert_false(quorum_check_cluster(&view, 4).safe);
    assert_string_equal(quorum_check_cluster(&view, 4).why,
                        "the cluster has 3 voters where 4 are expected: it has shrunk or split");
    text_copy(view.split, sizeof view.split, "two leaders");
    assert_false(quorum_check_cluster(&view, 3).safe);
    assert_string_equal(quorum_check_cluster(&view, 3).code, "split");
    assert_string_equal(quorum_check_cluster(&view, 3).why, "the cluster is split: two leaders");
    assert_string_equal(quorum_check_cluster(&view, 4).code, "expected-voters");
}

static void test_silence_never_shows_that_quorum_is_lost(void **state)
{
    (void)state;
    static struct cluster_view cut_off;
    draw_view(&cut_off, "EDD");
    assert_true(quorum_is_lost(&cut_off));
    cut_off.members[2].silent = true;
    assert_false(quorum_is_lost(&cut_off));
}

static void test_limits_grow_with_the_election_timeout_and_never_shrink(void **state)
{
    (void)state;
    const struct capabilities usual = {.raft_timeout_ms = SECONDS(1), .transfer_ms = 700};
    assert_int_equal(capabilities_for(&usual, 0).transfer_ms, 700);
    assert_int_equal(capabilities_for(&usual, 500).transfer_ms, 700);
    assert_int_equal(capabilities_for(&usual, SECONDS(4)).transfer_ms, 2800);
    assert_int_equal(capabilities_for(&usual, INT64_MAX).transfer_ms, SECONDS(35));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_majority_of_all_voters_must_remain),
        cmocka_unit_test(test_only_a_caught_up_voter_counts),
        cmocka_unit_test(test_a_refusal_names_who_is_in_the_way),
        cmocka_unit_test(test_a_proof_that_can_never_pass_is_hopeless),
        cmocka_unit_test(test_a_non_voter_that_may_be_promoted_counts_as_a_voter_down),
        cmocka_unit_test(test_a_frozen_peer_does_not_slow_a_yes),
        cmocka_unit_test(test_a_probe_waits_for_the_named_successor),
        cmocka_unit_test(test_quorum_is_lost_only_when_members_are_known_to_be_down),
        cmocka_unit_test(test_successors_rank_by_lag_then_by_quickest_answer),
        cmocka_unit_test(test_only_a_caught_up_voter_is_a_successor),
        cmocka_unit_test(test_members_are_matched_by_whole_id),
        cmocka_unit_test(test_the_gate_stops_a_shrunk_or_split_cluster),
        cmocka_unit_test(test_silence_never_shows_that_quorum_is_lost),
        cmocka_unit_test(test_limits_grow_with_the_election_timeout_and_never_shrink),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
