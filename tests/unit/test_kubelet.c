/* How long a kubelet's graceful shutdown lets etcd's pod wait. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "discover/kubelet.h"
#include "util/duration.h"

#define CRITICAL "spec: {priority: 2000001000}"
#define TWO_GROUPS "{shutdownGracePeriod: 5m0s, shutdownGracePeriodCriticalPods: 1m}"
#define GROUP(priority, seconds)                                                                   \
    "{priority: " #priority ", shutdownGracePeriodSeconds: " #seconds "},"
#define GROUPS(list) "shutdownGracePeriodByPodPriority: [" list "]"
#define HOOKED(name, get)                                                                          \
    "spec: {containers: [{name: " name ", lifecycle: {preStop: {httpGet: {" get                    \
    "}}}}, {name: etcd}]}"

static bool judge(const char *config_text, const char *pod_text, struct kubelet_shutdown *shutdown,
                  struct error *err)
{
    struct values config = {0};
    struct values pod = {0};
    assert_true(parse_yaml(config_text, "config", &config, err));
    assert_true(parse_yaml(pod_text, "pod", &pod, err));
    bool ok = kubelet_judge_shutdown(&config, &pod, shutdown, err);
    values_free(&config);
    values_free(&pod);
    return ok;
}

static struct kubelet_shutdown judged(const char *config, const char *pod)
{
    struct kubelet_shutdown shutdown;
    struct error err;
    assert_true(judge(config, pod, &shutdown, &err));
    return shutdown;
}

static void test_a_pod_gets_the_time_of_its_priority(void **state)
{
    static const struct {
        const char *config;
        const char *pod;
        int seconds;
    } ROWS[] = {
        {TWO_GROUPS, CRITICAL, 60},
        {TWO_GROUPS, "spec: {priorityClassName: system-node-critical}", 240},
        {"shutdownGracePeriod: 1h", CRITICAL, 0},
        {GROUPS(GROUP(0, 1) GROUP(2000000000, 2) GROUP(1000, 3)), CRITICAL, 2},
        {GROUPS(GROUP(2000002000, 1) GROUP(5, 2) GROUP(2000001000, 3)), CRITICAL, 3},
        {GROUPS(GROUP(20, 1) GROUP(10, 2) GROUP(30, 3)), "spec: {}", 2},
        {GROUPS(GROUP(-5, 1) GROUP(1, 2)), "spec: {}", 1},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_int_equal(judged(ROWS[i].config, ROWS[i].pod).kubelet_ms, SECONDS(ROWS[i].seconds));
}

static void test_a_pod_has_30_seconds_unless_it_says_otherwise(void **state)
{
    (void)state;
    assert_int_equal(judged(TWO_GROUPS, CRITICAL).pod_ms, SECONDS(30));
    assert_int_equal(judged(TWO_GROUPS, "spec: {terminationGracePeriodSeconds: 90}").pod_ms,
                     SECONDS(90));
}

static void test_only_a_hook_of_etcd_that_calls_bowout_counts(void **state)
{
    (void)state;
    assert_true(judged(TWO_GROUPS, HOOKED("etcd", "host: 127.0.0.1, port: 2378")).has_hook);
    assert_false(judged(TWO_GROUPS, HOOKED("proxy", "host: 127.0.0.1, port: 2378")).has_hook);
    assert_false(judged(TWO_GROUPS, HOOKED("etcd", "host: 127.0.0.1, port: 2381")).has_hook);
    assert_false(judged(TWO_GROUPS, HOOKED("etcd", "port: 2378")).has_hook);
    assert_false(
        judged(TWO_GROUPS, HOOKED("etcd", "host: 127.0.0.1, port: 2378, scheme: HTTPS")).has_hook);
}

static void test_a_time_that_is_none_is_named(void **state)
{
    struct kubelet_shutdown shutdown;
    struct error err;
    (void)state;
    assert_false(judge("shutdownGracePeriod: soon", CRITICAL, &shutdown, &err));
    assert_non_null(strstr(err.text, "shutdownGracePeriod"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_pod_gets_the_time_of_its_priority),
        cmocka_unit_test(test_a_pod_has_30_seconds_unless_it_says_otherwise),
        cmocka_unit_test(test_only_a_hook_of_etcd_that_calls_bowout_counts),
        cmocka_unit_test(test_a_time_that_is_none_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
