/* The readers of servers' configuration formats. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "discover/parse.h"
#include "os/textfile.h"

struct row {
    const char *text;
    const char *expected; /* "KEY=TEXT;" for each value, or the start of the error */
};

static void show(const struct values *values, char *out, size_t size)
{
    out[0] = '\0';
    for (size_t i = 0; i < values->count; i++)
        text_append(out, size, "%s=%s;", values->items[i].key, values->items[i].text);
}

static void expect_rows(parse_function *parse, const struct row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct values values = {0};
        struct error err;
        char shown[ERROR_TEXT_MAX];
        if (parse(rows[i].text, "f", &values, &err)) {
            show(&values, shown, sizeof shown);
        } else {
            assert_null(strstr(err.text, "hunter2"));
            text_copy(shown, strlen(rows[i].expected) + 1, err.text);
        }
        values_free(&values);
        assert_string_equal(shown, rows[i].expected);
    }
}

static void test_environment_files(void **state)
{
    static const struct row ROWS[] = {
        {"A=1\n\n  B = two words  \n", "A=1;B=two words;"},
        {"export\tA='x\\y' \"z\"", "A=x\\yz;"},
        {"A=\"a\\\"b\\\\c\\nd\"", "A=a\"b\\c\\nd;"},
        {"A=a\\\nb\nB=\"c\\\nd\"", "A=ab;B=cd;"},
        {"A=\"one\nB=two\"\n", "A=one\nB=two;"},
        {"A=a#b # note\nB=\"c\" # it's\nC= # none", "A=a#b;B=c;C=;"},
        {"#A=1\n;B=2\nset -a\nexport A_B\n. /other\n", ""},
        {"A=it's\nB=C:\\etcd\\data", "A=it's;B=C:\\etcd\\data;"},
        {"A=1\nB='hunter2\n", "f:2: a quote is not closed"},
        {"A=1\n\nETCD_NAME: hunter2", "f:3: expected NAME=value"},
    };
    (void)state;
    expect_rows(parse_environment, ROWS, COUNT_OF(ROWS));
}

static bool parse_command_line(const char *text, const char *name, struct values *out,
                               struct error *err)
{
    struct values words = {0};
    bool ok = parse_words(text, name, &words, err) && parse_flags(&words, 0, out, err);
    values_free(&words);
    return ok;
}

static void test_flags(void **state)
{
    static const struct row ROWS[] = {
        {"-a=1 --b=2=3 -c 4 --d 'x y'", "a=1;b=2=3;c=4;d=x y;"},
        {"-server -ui=false \\\n --e '' -last", "server=true;ui=false;e=;last=true;"},
        {"-a=1 -- -b=2", "a=1;"},
        {"-http-port -1 -b", "http-port=-1;b=true;"},
        {"-a=\"hunter2", "f:1: a quote is not closed"},
    };
    (void)state;
    expect_rows(parse_command_line, ROWS, COUNT_OF(ROWS));
}

static void test_hcl(void **state)
{
    static const struct row ROWS[] = {
        {"a = 1, b = true\n\"c\" = -1", "a=1;b=true;c=-1;"},
        {"a { b = 1 }\na = { c = 2, }\na \"x\" y { d = 3 }", "a.b=1;a.c=2;a.x.y.d=3;"},
        {"a = [\"x\",\n 2, ]\nb = [{ c = 1 }]", "a.0=x;a.1=2;b.c=1;"},
        {"# a=1\n// b=2\n/* c=3\n*/ d = \"#e//f/*\" # g", "d=#e//f/*;"},
        {"a = \"\\\"\\\\\\u00e9\\x41\"", "a=\"\\\xc3\xa9\x41;"},
        {"a = \"${f(\"b\")} x\"", "a=${f(\"b\")} x;"},
        {"a = \"\\101\"", "a=A;"},
        {"a = <<END\nb = 1\nENDING\n  END\nc = 2", "a=b = 1\nENDING\n;c=2;"},
        {" {\"a\": {\"b\": 1}}", "a.b=1;"},
        {"\na = hunter2", "f:2: text needs double quotes"},
        {"a = 'hunter2'", "f:1: HCL has no single quotes"},
        {"a = \"C:\\hunter2\"", "f:1: a backslash"},
        {"a = \"hunter2\nb = \"\"", "f:1: a quote is not closed"},
        {"a = 1\n}", "f:2: expected NAME"},
        {"a = 1\nb = [\n", "f:2: a [ is not closed"},
        {"a =", "f:1: expected a value"},
        {"/*/", "f:1: a comment is not closed"},
        {"a = <<END\nhunter2", "f:1: a here-document"},
    };
    (void)state;
    expect_rows(parse_hcl, ROWS, COUNT_OF(ROWS));
}

/* Each row was put to the reader that the servers use. */
static void test_a_syntax_error_is_certain_only_if_the_server_rejects_it_too(void **state)
{
    static const struct {
        parse_function *parse;
        const char *text;
        bool certain;
    } ROWS[] = {
        {parse_hcl, "a { b = 1", true},     {parse_hcl, "a = 'b'", true},
        {parse_hcl, "a = \"b\n", true},     {parse_hcl, "a = \"\\x00\"", false},
        {parse_hcl, "\xc3\xa9 = 1", false}, {parse_hcl, "{\"a\": \"b", true},
        {parse_hcl, "{\"a\": 1,}", false},  {parse_hcl, "{\"a\": 1}\n\"", false},
        {parse_json, "{\"a\": 1,}", true},  {parse_json, "{\"a\": \"\\ud800\"}", false},
        {parse_yaml, "a: [", true},         {parse_yaml, "a:\n\tb: c", true},
        {parse_yaml, "a: {c: d:}", false},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        struct values values = {0};
        struct error err;
        bool certain = !ROWS[i].parse(ROWS[i].text, "f", &values, &err) && err.kind == ERR_SYNTAX;
        values_free(&values);
        if (certain != ROWS[i].certain)
            fail_msg("%s", ROWS[i].text);
    }
}

static void test_json(void **state)
{
    static const struct row ROWS[] = {
        {"{\"a\": [{\"b\": 8500}], \"c\": [false], \"d\": null}", "a.b=8500;c.0=false;"},
        {"{\"a\": 18446744073709551616}", "a=1.8446744073709552e+19;"},
        {"\n", ""},
        {"{\"a\":\n hunter2}", "f:2: not valid JSON"},
        {"[1]", "f:1: expected an object"},
    };
    (void)state;
    expect_rows(parse_json, ROWS, COUNT_OF(ROWS));
}

static void test_yaml(void **state)
{
    static const struct row ROWS[] = {
        {"a: x#y # z\nb:\nc: ~\nd: 'null'", "a=x#y;b=;c=;d=null;"},
        {"a:\n- b: 1\n- [2]", "a.0.b=1;a.1.0=2;"},
        {"a: &x {b: 1}\nc: {b: 2, <<: *x}", "a.b=1;c.b=1;c.b=2;"},
        {"a: 1\n---\na: 2", "a=1;"},
        {"---\n# nothing", ""},
        {"a: 1\nb: \"hunter2", "f:2: not valid YAML"},
        {"a: 1\nb: \xff", "f:2: not valid YAML"},
        {"hunter2", "f:1: expected lines"},
        {"a: &x [*x]", "f:1: nested deeper"},
    };
    (void)state;
    expect_rows(parse_yaml, ROWS, COUNT_OF(ROWS));
}

static void expect_refusal(parse_function *parse, const char *start, const char *repeated,
                           size_t times, const char *message)
{
    struct buffer text = {.limit = TEXTFILE_MAX};
    struct values values = {0};
    struct error err;
    buffer_append_text(&text, start);
    for (size_t i = 0; i < times; i++)
        assert_true(buffer_append_text(&text, repeated));
    assert_false(parse(text.data, "f", &values, &err));
    assert_non_null(strstr(err.text, message));
    values_free(&values);
    buffer_free(&text);
}

static void test_limits(void **state)
{
    (void)state;
    expect_refusal(parse_hcl, "", "a{", 1000000, "limit of 32");
    expect_refusal(parse_hcl, "a=", "[", 1000000, "limit of 32");
    expect_refusal(parse_json, "", "[", 1000000, "limit of 32");
    expect_refusal(parse_yaml, "a: ", "[", 1000000, "limit of 32");
    expect_refusal(parse_hcl, "", "a=1\n", VALUES_MAX + 1, "limit of 100000");
    expect_refusal(parse_environment, "", "A=1\n", VALUES_MAX + 1, "limit of 100000");
    expect_refusal(parse_json, "[", "[],", VALUES_MAX + 1, "limit of 100000");
    expect_refusal(parse_yaml,
                   "a: &a [1,1,1,1,1,1,1,1]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a]\n"
                   "c: &c [*b,*b,*b,*b,*b,*b,*b,*b]\nd: &d [*c,*c,*c,*c,*c,*c,*c,*c]\ne:\n",
                   "- *d\n", 100, "limit of 100000");
}

static void expect_decoded(const char *bytes, size_t size, const char *expected)
{
    struct buffer text;
    struct error err;
    bool ok = textfile_decode(bytes, size, "f", &text, &err);
    assert_string_equal(ok ? buffer_text(&text) : err.text, expected);
    buffer_free(&text);
}
#define EXPECT_DECODED(bytes, expected) expect_decoded(bytes, sizeof(bytes) - 1, expected)

static void test_encodings_and_line_ends(void **state)
{
    (void)state;
    EXPECT_DECODED("", "");
    EXPECT_DECODED("\xef\xbb\xbfx\r\ny\rz\n\n\t", "x\ny\nz\n\n\t");
    EXPECT_DECODED("\xff\xfe\xe9\0\r\0\n\0\x3d\xd8\0\xde", "\xc3\xa9\n\xf0\x9f\x98\x80");
    EXPECT_DECODED("\xfe\xff\0x", "x");
    EXPECT_DECODED("x\r\r\ny\n\r", "x\n\ny\n\n");
    EXPECT_DECODED("\xff\xfe", "");
    EXPECT_DECODED("\xfe\xff\x4e\x00\x4e\x00", "\xe4\xb8\x80\xe4\xb8\x80");
    EXPECT_DECODED("\xef\xbb\xbf\xef\xbb\xbfx", "x");
    EXPECT_DECODED("\xff\xfe\xff\xfex\0", "x");
    EXPECT_DECODED("# caf\xe9\r\n/\xe9", "# caf\xe9\n/\xe9");
}

#define ZERO_BYTE                                                                                  \
    "a zero byte: this is not text, or is UTF-32, or UTF-16 with no byte-order mark; save it as "  \
    "UTF-8"

static void test_no_encoding_is_guessed(void **state)
{
    (void)state;
    EXPECT_DECODED("x\0y\0", "f:1: " ZERO_BYTE);
    EXPECT_DECODED("\0x\0y", "f:1: " ZERO_BYTE);
    EXPECT_DECODED("\xff\xfe\0\0x\0\0\0", "f:1: " ZERO_BYTE);
    EXPECT_DECODED("x\r\ny\0z", "f:2: " ZERO_BYTE);
    EXPECT_DECODED("\xff\xfex\0y", "f: its UTF-16 is cut short or damaged");
    EXPECT_DECODED("\xff\xfe\x3d\xd8x\0", "f: its UTF-16 is cut short or damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_environment_files),
        cmocka_unit_test(test_flags),
        cmocka_unit_test(test_hcl),
        cmocka_unit_test(test_json),
        cmocka_unit_test(test_a_syntax_error_is_certain_only_if_the_server_rejects_it_too),
        cmocka_unit_test(test_yaml),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_encodings_and_line_ends),
        cmocka_unit_test(test_no_encoding_is_guessed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
