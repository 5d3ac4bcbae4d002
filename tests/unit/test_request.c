/* How a stop event is fitted into a service manager's limit. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "run/stop_event.h"
#include "util/duration.h"

static struct request fit_defaults(int64_t limit_ms)
{
    struct request request = {
        .wait_ms = MINUTES(5), .timeout_ms = SECONDS(30), .kill_after_ms = SECONDS(15)};
    stop_event_fit(&request, limit_ms, false);
    return request;
}

static void test_a_limit_with_room_changes_nothing(void **state)
{
    (void)state;
    assert_int_equal(fit_defaults(0).wait_ms, MINUTES(5));
    assert_int_equal(fit_defaults(MINUTES(6)).wait_ms, MINUTES(5));
}

static void test_the_wait_shrinks_first(void **state)
{
    (void)state;
    struct request request = fit_defaults(SECONDS(90));
    assert_int_equal(request.wait_ms, SECONDS(43));
    assert_int_equal(request.timeout_ms, SECONDS(30));
    assert_int_equal(request.kill_after_ms, SECONDS(15));
}

static void test_the_budget_always_ends_before_the_limit(void **state)
{
    (void)state;
    for (int64_t limit = 100; limit < MINUTES(6); limit += 977) {
        struct request request = fit_defaults(limit);
        assert_true(request.wait_ms + request.timeout_ms + request.kill_after_ms < limit);
        assert_true(request.wait_ms >= 0 && request.timeout_ms > 0 && request.kill_after_ms > 0);
    }
}

static void test_only_a_limit_that_cannot_be_extended_bounds_the_hold(void **state)
{
    (void)state;
    struct request request = fit_defaults(0);
    stop_event_fit(&request, MINUTES(10), true);
    assert_int_equal(request.longest_wait_ms, 0);
    assert_int_equal(fit_defaults(MINUTES(10)).longest_wait_ms, MINUTES(10) - SECONDS(47));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_limit_with_room_changes_nothing),
        cmocka_unit_test(test_the_wait_shrinks_first),
        cmocka_unit_test(test_the_budget_always_ends_before_the_limit),
        cmocka_unit_test(test_only_a_limit_that_cannot_be_extended_bounds_the_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
