#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "daemon/api/route.h"
#include "daemon/metrics.h"

static const struct api_policy TCP = {.fleetlock = true, .token = "abcabc"};

/* 200 if the request is to be served. */
static unsigned post(const struct api_policy *policy, const char *path, const char *authorization,
                     const char *body, struct job *job)
{
    struct api_request request = {.method = "POST",
                                  .path = path,
                                  .authorization = authorization,
                                  .fleetlock_header = "true",
                                  .body = body,
                                  .body_size = strlen(body)};
    struct api_refusal refusal;
    enum route route = ROUTE_HEALTH;
    return route_request(policy, &request, &route, job, &refusal) ? 200 : refusal.status;
}

static void test_only_the_whole_token_is_accepted(void **state)
{
    (void)state;
    static const char *const WRONG[] = {
        NULL,
        "",
        "Bearer",
        "Bearer ",
        "abcabc",
        "Bearer abc",
        "Bearerabcabc",
        "Bearer abcabcabc",
        "Bearer ABCABC",
        "Basic abcabc",
    };
    struct job job;
    for (size_t i = 0; i < COUNT_OF(WRONG); i++)
        assert_int_equal(post(&TCP, "/v1/drain", WRONG[i], "", &job), 401);
    assert_int_equal(post(&TCP, "/v1/drain", "Bearer abcabc", "", &job), 200);
    assert_int_equal(post(&TCP, "/v1/drain", "bearer  abcabc", "", &job), 200);
    assert_int_equal(post(&(struct api_policy){.token = ""}, "/v1/drain", "Bearer ", "", &job),
                     403);
    assert_int_equal(post(&(struct api_policy){.trusted = true}, "/v1/drain", NULL, "", &job), 200);
}

static void test_a_body_sets_the_options(void **state)
{
    (void)state;
    struct job job;
    assert_int_equal(
        post(&TCP, "/v1/drain", "Bearer abcabc",
             "{\"reason\": \"a\\nb\", \"to\": \"n2\", \"wait\": \"2m\", \"force\": true}", &job),
        200);
    assert_string_equal(job.reason, "a?b");
    assert_string_equal(job.to, "n2");
    assert_int_equal(job.wait_ms, 120000);
    assert_true(job.force && !job.dry_run && job.kind == JOB_DRAIN);
}

static void test_a_doubtful_body_is_refused(void **state)
{
    (void)state;
    static const char *const BAD[] = {
        "[]",
        "null",
        "{} {}",
        "{\"force\": \"false\"}",
        "{\"wait\": 5}",
        "{\"to\": \"\"}",
        "{\"to\": \"a\\u0000b\"}",
        "{\"force\": false, \"force\": true}",
    };
    struct job job;
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_int_equal(post(&TCP, "/v1/drain", "Bearer abcabc", BAD[i], &job), 400);
    assert_int_equal(post(&TCP, "/v1/resume", "Bearer abcabc", "{\"to\": \"n2\"}", &job), 400);

    char body[API_BODY_MAX + 2];
    text_format(body, sizeof body, "{\"reason\": \"%*s\"}", SLOT_REASON_MAX, "x");
    assert_int_equal(post(&TCP, "/v1/drain", "Bearer abcabc", body, &job), 400);
    text_format(body, sizeof body, "%*s", API_BODY_MAX, "{}");
    assert_int_equal(post(&TCP, "/v1/drain", "Bearer abcabc", body, &job), 200);
    text_format(body, sizeof body, "%*s", API_BODY_MAX + 1, "{}");
    assert_int_equal(post(&TCP, "/v1/drain", "Bearer abcabc", body, &job), 413);
}

static void test_fleetlock_cannot_force(void **state)
{
    (void)state;
    struct job job;
    assert_int_equal(post(&TCP, "/v1/pre-reboot", NULL,
                          "{\"force\": true, \"client_params\": {\"id\": \"a\", \"group\": \"g\"}}",
                          &job),
                     200);
    assert_true(job.fleetlock && !job.force);
    assert_string_equal(job.reason, "FleetLock client a");
}

static void test_only_loopback_and_unix_addresses_are_local(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        unsigned port;
        bool local;
    } GOOD[] = {
        {"127.0.0.1:9479", 9479, true},
        {"http://127.8.9.1:1", 1, true},
        {"localhost:65535", 65535, true},
        {"[::1]:0", 0, true},
        {"unix:/run/a", 0, true},
        {"/run/a:1", 0, true},
        {":80", 80, false},
        {"[::]:80", 80, false},
        {"[7f00::1]:80", 80, false},
        {"192.0.2.127:80", 80, false},
    };
    static const char *const BAD[] = {
        "",
        "80",
        "::1:80",
        "[127.0.0.1]:80",
        "[]:80",
        "127.0.0.1:",
        "127.0.0.1:-1",
        "127.1:80",
        "example.org:80",
        "unix:",
        "https://127.0.0.1:80",
        "127.0.0.1:65536",
    };
    struct os_address address;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(GOOD); i++) {
        assert_true(api_address_parse(GOOD[i].text, &address, &err));
        assert_int_equal(address.port, GOOD[i].port);
        assert_int_equal(api_address_is_local(&address), GOOD[i].local);
    }
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_false(api_address_parse(BAD[i], &address, &err));
}

static void test_times_become_seconds_since_1970(void **state)
{
    (void)state;
    static const char *const TIMES[][2] = {
        {"1970-01-01T00:00:00Z", "0"},          {"2000-02-29T23:59:59Z", "951868799"},
        {"2025-12-31T00:00:01Z", "1767139201"}, {"2100-03-01T00:00:00Z", "4107542400"},
        {"2025-13-01T00:00:00Z", NULL},         {"yesterday", NULL},
    };
    static struct local_state local;
    for (size_t i = 0; i < COUNT_OF(TIMES); i++) {
        char line[128];
        struct buffer text = {.limit = METRICS_TEXT_MAX};
        text_copy(local.last_stop.when, sizeof local.last_stop.when, TIMES[i][0]);
        text_copy(line, sizeof line, "\nbowout_last_stop_timestamp_seconds ");
        if (TIMES[i][1])
            text_append(line, sizeof line, "%s\n", TIMES[i][1]);
        assert_true(metrics_render(&(struct metrics_source){.state = &local}, &text));
        assert_int_equal(strstr(buffer_text(&text), line) != NULL, TIMES[i][1] != NULL);
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_the_whole_token_is_accepted),
        cmocka_unit_test(test_a_body_sets_the_options),
        cmocka_unit_test(test_a_doubtful_body_is_refused),
        cmocka_unit_test(test_fleetlock_cannot_force),
        cmocka_unit_test(test_only_loopback_and_unix_addresses_are_local),
        cmocka_unit_test(test_times_become_seconds_since_1970),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
