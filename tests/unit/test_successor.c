#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/successor.h"
#include "state/history.h"

static struct cluster_view view;

/* a leads. b, c, d and e answer in that order, and e slowly. f is behind, and g has no vote. */
static int set_up(void **state)
{
    struct error err;
    (void)state;
    view_clear(&view);
    for (char id[] = "a"; id[0] <= 'g'; id[0]++) {
        char name[16];
        text_format(name, sizeof name, "n%s.global", id);
        struct member *member = view_add(&view, id, name, &err);
        member->voter = id[0] != 'g';
        member->state = MEMBER_UP;
        member->index = id[0] == 'f' ? 1 : 10;
        member->answer_ms = id[0] == 'e' ? 500 : id[0] - 'a';
    }
    return 0;
}

/* `turns` is the ids of those who had one, the earliest first. */
static void assert_order(const char *prefer, const char *turns, const char *owner,
                         const char *order)
{
    struct restarted_members restarted = {0};
    size_t ranked[VIEW_MEMBERS_MAX];
    char found[VIEW_MEMBERS_MAX + 1] = "";
    for (; *turns; turns++)
        history_note_restart(&restarted, (char[]){*turns, '\0'});
    struct successor_wishes wishes = {prefer, &restarted, "a", owner};
    for (size_t i = 0, count = successor_rank(&view, 10, &wishes, ranked); i < count; i++)
        found[i] = view.members[ranked[i]].id[0];
    assert_string_equal(found, order);
}

static void test_the_latest_restarted_member_comes_first_unless_it_is_slow_or_unfit(void **state)
{
    (void)state;
    assert_order("", "", "", "bcde");
    assert_order("", "cd", "", "dcbe");
    assert_order("", "dcd", "", "dcbe");
    assert_order("", "cefa", "", "cbde");
}

static void test_the_preferred_come_before_restarted_and_other_names_are_passed_over(void **state)
{
    (void)state;
    assert_order("ne, c", "d", "", "ecdb");
    assert_order(",na,nf,ng,elsewhere,n,nd.global,,", "", "", "dbce");
}

static void test_the_owner_of_the_slot_comes_last(void **state)
{
    (void)state;
    assert_order("nb", "b", "b", "cdeb");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_latest_restarted_member_comes_first_unless_it_is_slow_or_unfit),
        cmocka_unit_test(test_the_preferred_come_before_restarted_and_other_names_are_passed_over),
        cmocka_unit_test(test_the_owner_of_the_slot_comes_last),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
