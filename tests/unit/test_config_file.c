#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "config/sources.h"
#include "util/buffer.h"

/* `expected` has "SECTION.KEY=VALUE;" for each value. `message` is NULL if the file is good. */
static void expect(const char *text, const char *expected, const char *message)
{
    struct option_values values = {0};
    struct error err = {0};
    struct buffer shown = {.limit = 1 << 16};
    bool ok = config_file_parse(text, strlen(text), "f", &values, &err);
    for (size_t i = 0; i < values.count; i++) {
        const struct option_value *item = &values.items[i];
        buffer_format(&shown, "%s.%s=%s;", item->section ? item->section : "", item->spec->name,
                      item->value);
    }
    assert_string_equal(buffer_text(&shown), expected);
    assert_int_equal(ok, message == NULL);
    if (message && !strstr(err.text, message))
        fail_msg("'%s' lacks '%s'", err.text, message);
    assert_null(strstr(err.text, "hunter2"));
    buffer_free(&shown);
    options_free(&values);
}

static void test_every_spelling_of_a_key(void **state)
{
    static const char *const LINES[] = {
        "kill-after=3s",
        "kill-after\xc2\xa0=\xc2\xa0\x33s",
        "KILL_AFTER = 3s\r\n",
        "  Kill-After:\t3s  ",
        "kill-after = \"3s\" ;x",
        "export BOWOUT_KILL_AFTER=3s",
        "--kill-after='3s'",
        "kill-after = 3s # x",
        "[bowout] # x\nkill-after=3s",
        "\xef\xbb\xbfkill-after=3s",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(LINES); i++)
        expect(LINES[i], ".kill-after=3s;", NULL);
}

static void test_values_keep_what_is_theirs(void **state)
{
    (void)state;
    expect("cert = /a#b;c\nkey = ' x ; y '\ncacert = C:\\new\nreason =\n",
           ".cert=/a#b;c;.key= x ; y ;.cacert=C:\\new;", NULL);
    expect("[ a ]\n  cert = /x\n  key = /y\n", "a.cert=/x;a.key=/y;", NULL);
}

static void test_a_long_line_is_whole_or_refused(void **state)
{
    char text[10000];
    char expected[sizeof text];
    (void)state;
    text_format(text, sizeof text, "cert = /%02000d\nkey = /k", 7);
    text_format(expected, sizeof expected, ".cert=/%02000d;.key=/k;", 7);
    expect(text, expected, NULL);
    text_format(text, sizeof text, "cert = /%09000d\nkey = /k", 7);
    expect(text, ".key=/k;", "f:1: the line is over the limit");
    text_format(text, sizeof text, "# %09000d cert = /c\nkey = /k", 7);
    expect(text, ".key=/k;", NULL);
}

static void test_the_first_fault_is_named_and_the_rest_is_read(void **state)
{
    (void)state;
    expect("\ntimout = 1\nwait = 2s\nzzzzzz = 1", ".wait=2s;",
           "f:2: unknown key 'timout'; did you mean 'timeout'?");
    expect("hunter2\nwait = 2s", ".wait=2s;", "f:1: expected KEY = VALUE");
    expect("wait = 2s\nhunter2", ".wait=2s;", "f:2: expected KEY = VALUE");
    expect("hunter2\nwait = soon\nkey = /k", ".key=/k;", "f:1: expected KEY = VALUE");
    expect("# a\n\n; b\nzzzzzz = 1\nhunter2", "", "f:4: unknown key");
    expect("token = hunter2", "", "token-file");
    expect("wait = soon", "", "f:1");
    expect("cert = \"/a", "", "f:1: the quote");
    expect("[a]\n[b\ncert = /b", "", "f:2: a section is written");
    expect("[a]\n[b ;c]\ncert = /b", "", "f:2: a section is written");
    expect("wait = 1s\nwait = 2s", ".wait=1s;.wait=2s;",
           "f:2: wait was set to another value at f:1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_spelling_of_a_key),
        cmocka_unit_test(test_values_keep_what_is_theirs),
        cmocka_unit_test(test_a_long_line_is_whole_or_refused),
        cmocka_unit_test(test_the_first_fault_is_named_and_the_rest_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
