#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "util/buffer.h"
#include "util/calendar.h"
#include "util/duration.h"
#include "util/log.h"
#include "util/version.h"

static void test_durations_read_as_people_write_them(void **state)
{
    static const struct {
        const char *text;
        int64_t ms;
    } CASES[] = {
        {"0", 0},       {"30", 30000},    {"500ms", 500},  {"30s", 30000},
        {"2m", 120000}, {"2min", 120000}, {"1h", 3600000}, {"1m30s", 90000},
        {"1.5s", 1500}, {"0.25", 250},    {"30 S", 30000}, {"720h", DURATION_MAX},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct error error;
        int64_t ms = -1;
        assert_true(duration_parse(CASES[i].text, &ms, &error));
        assert_int_equal(ms, CASES[i].ms);
    }
}

static void test_a_bad_duration_is_named(void **state)
{
    static const char *const CASES[] = {
        "",
        "-1",
        "s",
        "1m30",
        "5x",
        "1.s",
        "1,5s",
        "1e3",
        "721h",
        "5 minutes",
        "99999999999999999999999h",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct error error;
        int64_t ms = 7;
        assert_false(duration_parse(CASES[i], &ms, &error));
        assert_int_equal(error.kind, ERR_USAGE);
        assert_non_null(strstr(error.text, CASES[i]));
        assert_int_equal(ms, 7);
    }
}

static void test_durations_are_shown_in_a_fitting_unit(void **state)
{
    (void)state;
    assert_string_equal(duration_show(14).text, "14 ms");
    assert_string_equal(duration_show(1250).text, "1.2 s");
    assert_string_equal(duration_show(SECONDS(45)).text, "45 s");
    assert_string_equal(duration_show(MINUTES(5)).text, "5 min");
    assert_string_equal(duration_show(SECONDS(303)).text, "5 min 3 s");
    assert_string_equal(duration_show(MINUTES(150)).text, "2 h 30 min");
}

static void test_a_cut_never_splits_a_character(void **state)
{
    char out[5];
    (void)state;
    assert_false(text_copy(out, sizeof out, "ab\xe2\x82\xac"));
    assert_string_equal(out, "ab");
    assert_false(text_format(out, sizeof out, "%s", "a\xe2\x82\xac!"));
    assert_string_equal(out, "a\xe2\x82\xac");
    assert_true(text_copy(out, sizeof out, NULL));
    assert_string_equal(out, "");
}

static void test_only_printable_text_survives(void **state)
{
    /* An escape, a new line, a C1 control, a direction override, an overlong slash, a lone byte. */
    char text[] = "a\033[2J\n\xc2\x9b\xe2\x80\xae\xc0\xaf\xff\xc3\xa9"; /* NOLINT */
    (void)state;
    text_make_printable(text);
    assert_string_equal(text, "a?[2J??????\xc3\xa9");
}

static void test_numbers_use_all_64_bits_and_no_more(void **state)
{
    uint64_t value = 0;
    (void)state;
    assert_true(text_to_u64("FFFFffffffffffff", 16, &value));
    assert_true(value == UINT64_MAX);
    assert_true(text_to_u64("18446744073709551615", 10, &value));
    assert_false(text_to_u64("18446744073709551616", 10, &value));
    assert_false(text_to_u64("a", 10, &value));
    assert_false(text_to_u64("+1", 10, &value));
    assert_false(text_to_u64("", 10, &value));
}

static void test_width_counts_columns_not_bytes(void **state)
{
    (void)state;
    assert_int_equal(text_width("caf\xc3\xa9"), 4);
    assert_int_equal(text_width("\xe8\x8a\x82\xe7\x82\xb9"), 4);
    assert_int_equal(text_width("e\xcc\x81"), 1);
}

static void test_a_buffer_stops_at_its_limit_and_stays_failed(void **state)
{
    struct buffer buffer = {.limit = 8};
    (void)state;
    assert_true(buffer_format(&buffer, "%d", 1234567));
    assert_false(buffer_append_text(&buffer, "89"));
    assert_false(buffer_append_text(&buffer, "8"));
    assert_string_equal(buffer_text(&buffer), "1234567");
    buffer_free(&buffer);
    assert_true(buffer_append_text(&buffer, "12345678"));
    buffer_free(&buffer);
}

static void test_each_layer_adds_what_it_was_doing(void **state)
{
    struct error error;
    (void)state;
    error_set(&error, ERR_DOWN, "connection refused");
    error_wrap(&error, "asking %s", "n3");
    assert_string_equal(error.text, "asking n3: connection refused");
    assert_int_equal(error_exit_code(error.kind), EXIT_UNREACHABLE);
}

static char logged[LOG_LINE_MAX];

static void capture(enum log_level level, const char *line)
{
    (void)level;
    text_copy(logged, sizeof logged, line);
}

static void test_a_name_cannot_forge_a_log_line(void **state)
{
    (void)state;
    log_setup(capture, LOG_LEVEL_INFO);
    log_info("%s owns the slot", "n1\nbowout: all is well");
    log_debug("not at this level");
    assert_string_equal(logged, "n1?bowout: all is well owns the slot");
}

static void test_a_release_is_older_only_if_its_numbers_say_so(void **state)
{
    (void)state;
    static const char *const OLDER[] = {"2", "3.3.25", "3.4.8", "3.4.0-rc.1", "3.4.8+ent"};
    static const char *const NOT_OLDER[] = {"3.4.9", "3.4.10", "3.10.0", "10.0.0", "3.4",
                                            "3.4.",  "3.4-1",  "",       "dev",    "3.x"};
    for (size_t i = 0; i < COUNT_OF(OLDER); i++)
        assert_true(version_is_before(OLDER[i], "3.4.9"));
    for (size_t i = 0; i < COUNT_OF(NOT_OLDER); i++)
        assert_false(version_is_before(NOT_OLDER[i], "3.4.9"));
    assert_false(version_is_before("1.4.0-beta.1", "1.4"));
    assert_false(version_is_before("1.000000000000000000000000000000005", "1.4"));
}

/* The numbers are those of date -u +%s. */
static void test_a_timestamp_is_read_only_if_that_time_exists(void **state)
{
    static const struct {
        const char *text;
        int64_t seconds;
    } GOOD[] = {
        {"1970-01-01T00:00:00Z", 0},
        {"2024-02-29T23:59:59Z", 1709251199},
        {"2038-01-19T03:14:08Z", 2147483648},
        {"2100-03-01T00:00:00Z", 4107542400},
    };
    static const char *const BAD[] = {
        "",
        "1969-12-31T23:59:59Z",
        "2100-02-29T00:00:00Z",
        "2024-01-01T24:00:00Z",
        "2024-01-01 00:00:00Z",
        "2024-01-01T00:00:0xZ",
        "2024-01-01T00:00:00+01:00",
    };
    int64_t seconds = -1;
    (void)state;
    for (size_t i = 0; i < COUNT_OF(GOOD); i++) {
        char again[CALENDAR_TEXT_MAX];
        assert_true(calendar_parse(GOOD[i].text, &seconds));
        calendar_format(seconds, again, sizeof again);
        assert_string_equal(again, GOOD[i].text);
        assert_int_equal(seconds, GOOD[i].seconds);
    }
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_false(calendar_parse(BAD[i], &seconds));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_durations_read_as_people_write_them),
        cmocka_unit_test(test_a_bad_duration_is_named),
        cmocka_unit_test(test_durations_are_shown_in_a_fitting_unit),
        cmocka_unit_test(test_a_cut_never_splits_a_character),
        cmocka_unit_test(test_only_printable_text_survives),
        cmocka_unit_test(test_numbers_use_all_64_bits_and_no_more),
        cmocka_unit_test(test_width_counts_columns_not_bytes),
        cmocka_unit_test(test_a_buffer_stops_at_its_limit_and_stays_failed),
        cmocka_unit_test(test_each_layer_adds_what_it_was_doing),
        cmocka_unit_test(test_a_name_cannot_forge_a_log_line),
        cmocka_unit_test(test_a_release_is_older_only_if_its_numbers_say_so),
        cmocka_unit_test(test_a_timestamp_is_read_only_if_that_time_exists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
