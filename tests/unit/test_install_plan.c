/* Reading a unit's settings, and what `install` makes of them. */
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "init/systemd/install_plan.h"

static struct systemd_settings stock;
static struct install_plan plan;
static struct error err;
static char root[64];

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static int set_up(void **state)
{
    (void)state;
    text_copy(root, sizeof root, "/tmp/bowout-units-XXXXXX");
    assert_non_null(mkdtemp(root));
    systemd_settings_init(&stock);
    return install_plan_init(&plan, "consul.service", &err) ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    systemd_settings_free(&stock);
    install_plan_free(&plan);
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void parse(const char *text)
{
    assert_true(systemd_settings_parse(&stock, text, &err));
}

static bool fill(const char *mode, char *option)
{
    char *options[] = {option, NULL};
    struct install_request install = {.mode = mode, .options = options, .budget_ms = 1};
    return install_plan_fill(&plan, &install, &stock, "/opt/a $b/bowout", &err);
}

static void assert_drop_in_has(const char *text)
{
    const char *drop_in = buffer_text(&plan.files[INSTALL_DROP_IN].text);
    if (!strstr(drop_in, text))
        fail_msg("no '%s' in:\n%s", text, drop_in);
}

static void test_later_files_add_to_lists_reset_them_and_replace_values(void **state)
{
    (void)state;
    parse("[Service]\nType=simple\nExecStart=old\nExecStop=a\n[Install]\nExecStop=no\n");
    parse("User=nobody\n[Service]\r\n Type = notify \r\nExecStart=\nExecStart=new\nExecStop=b");
    assert_string_equal(systemd_setting(&stock, SYSTEMD_TYPE), "notify");
    assert_string_equal(systemd_setting(&stock, SYSTEMD_EXEC_START), "new");
    assert_string_equal(systemd_setting(&stock, SYSTEMD_EXEC_STOP), "a\nb");
    assert_string_equal(systemd_setting(&stock, SYSTEMD_USER), "");
}

static void test_lines_continue_past_comments_but_not_past_an_escaped_backslash(void **state)
{
    (void)state;
    parse("[Service]\nExecStart=a\\\n #b\\\n;c\nd\\\\\nUser=e\\");
    assert_string_equal(systemd_setting(&stock, SYSTEMD_EXEC_START), "a d\\\\");
    assert_string_equal(systemd_setting(&stock, SYSTEMD_USER), "e");
}

static void test_words_are_quoted_for_systemd(void **state)
{
    (void)state;
    assert_true(fill(NULL, "--reason=%n $A \"\\\nUser=root"));
    assert_drop_in_has("\nExecStop=-+\"/opt/a $b/bowout\" hook stop --unit=consul.service "
                       "\"--reason=%%n $$A \\\"\\\\\\x0aUser=root\"\n");
    assert_drop_in_has("\nTimeoutStopSec=16\n");
}

static void test_hook_does_not_narrow_notify_access(void **state)
{
    (void)state;
    parse("[Service]\nNotifyAccess=all");
    assert_true(fill("hook", NULL));
    assert_drop_in_has("\nNotifyAccess=all\n");
}

static void test_stop_commands_are_kept_unless_they_undo_the_policy(void **state)
{
    static const char *const DROPPED[] = {
        "/usr/bin/consul leave",
        "-/bin/sh -c \"CONSUL_HTTP_ADDR=x /opt/consul leave; sleep 1\"",
        "curl -X PUT http://127.0.0.1:8500/v1/agent/leave?token=x",
        "nomad server force-leave %H",
        "consul operator raft remove-peer -id=1",
        "etcdctl --endpoints=x member remove 1",
        "+/usr/bin/bowout stop",
        "-+bowout-launch hook stop --unit=%n",
        "-/bin/kill -INT $MAINPID",
    };
    static const char *const KEPT[] = {
        "nomad node drain -self -enable -yes",
        "consul services deregister /etc/leave.json",
        "etcdctl member list",
        "/opt/consul/backup --kill",
    };
    for (size_t i = 0; i < COUNT_OF(DROPPED) + COUNT_OF(KEPT); i++) {
        bool kept = i >= COUNT_OF(DROPPED);
        char line[256];
        tear_down(state);
        assert_int_equal(set_up(state), 0);
        text_format(line, sizeof line, "[Service]\nExecStop=%s\n",
                    kept ? KEPT[i - COUNT_OF(DROPPED)] : DROPPED[i]);
        parse(line);
        assert_true(fill("hook", NULL));
        const char *drop_in = plan.files[INSTALL_DROP_IN].text.data;
        if ((strstr(drop_in, strchr(line, '\n')) != NULL) != kept ||
            (strstr(drop_in, " hook drain ") != NULL) != kept ||
            !strstr(plan.notes.data, kept ? "still runs" : "no longer runs"))
            fail_msg("%s gave:\n%s", line, drop_in);
    }
}

static void test_time_limits_are_read_as_systemd_reads_them(void **state)
{
    static const struct {
        const char *text;
        int64_t ms;
    } CASES[] = {{"90", 90000},       {"1h 30 min", 5400000},
                 {"1.5s200ms", 1700}, {"infinity", NEVER},
                 {"0", NEVER},        {"soon", 0},
                 {"5 parsecs", 0},    {"", 0}};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char line[64];
        text_format(line, sizeof line, "[Service]\nTimeoutSec=%s", CASES[i].text);
        parse(line);
        assert_int_equal(systemd_setting_limit_ms(&stock, SYSTEMD_STOP_LIMIT), CASES[i].ms);
    }
}

static void test_wrapper_moves_the_prefixes_to_the_front(void **state)
{
    (void)state;
    parse("[Service]\nExecStart=-!/bin/consul agent $ARGS %i\nUser=consul\nProtectSystem=strict");
    assert_true(fill("wrapper", NULL));
    assert_drop_in_has(
        "\nExecStart=-!\"/opt/a $b/bowout\" run "
        "--state-dir=/var/lib/bowout/consul.service -- /bin/consul agent $ARGS %i\n");
    assert_drop_in_has("\nReadWritePaths=-/var/lib/bowout\n");
}

static void test_what_cannot_be_wrapped_is_refused(void **state)
{
    static const char *const UNITS[] = {
        "[Service]",
        "[Service]\nExecStart=@/bin/consul name",
        "[Service]\nExecStart=\"-/bin/consul\"",
        "[Service]\nExecStart=/bin/a\nExecStart=/bin/b",
        "[Service]\nExecStart=/bin/consul\nType=forking",
        "[Service]\nExecStart=/bin/consul\nRootDirectory=/srv",
        "[Service]\nExecStart=/usr/bin/bowout run -- consul",
    };
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        tear_down(state);
        assert_int_equal(set_up(state), 0);
        parse(UNITS[i]);
        assert_false(fill("wrapper", NULL));
        assert_int_equal(err.kind, ERR_USAGE);
    }
}

static void test_only_hooks_in_the_servers_unit_go_through_the_launcher(void **state)
{
    (void)state;
    text_copy(plan.launcher, sizeof plan.launcher, "/bin/bowout-launch");
    assert_true(fill("hook", NULL));
    assert_drop_in_has("\nExecStop=-+/bin/bowout-launch hook stop --unit=consul.service\n");
    assert_false(plan.has_bare_hook);
    assert_null(strstr(plan.files[INSTALL_RESUME_UNIT].text.data, "-launch"));
}

static void test_environment_files_are_read_as_systemd_reads_them(void **state)
{
    static const char WANTED[] = "A=a  b\0B=$x\"\\n\nz\0C=\\q rs \"t\"\0D=uv #w\0E=\0F=open";
    struct buffer variables = {.limit = 256};
    (void)state;
    systemd_variables_parse("# X=1\n;Y=2\nnothing\n A = a  b \r\nB=\"\\$x\\\"\\n\n\\\nz\"\n"
                            "C='\\q r' s \"t\"\nD=\\u\\\nv #w\nE=\nF=\"open",
                            &variables);
    assert_int_equal(variables.length, sizeof WANTED);
    assert_memory_equal(variables.data, WANTED, sizeof WANTED);
    buffer_free(&variables);
}

static void put(const char *name, const char *text)
{
    char path[OS_PATH_MAX];
    text_format(path, sizeof path, "%s%s", root, name);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    assert_true(os_folder_make(path, &err));
    *slash = '/';
    assert_true(os_file_write(path, text, strlen(text), 0644, &err));
}

static void add_installed(void *context, const struct installed *installed)
{
    buffer_format(context, "%s %s %s %s %s", installed->name, installed->mode,
                  strrchr(installed->origin, '/') + 1,
                  installed->state_dir ? installed->state_dir : "-",
                  installed->program ? installed->program : "-");
    for (char *const *option = installed->options; *option; option++)
        buffer_format(context, " <%s>", *option);
    buffer_append_text(context, ";");
}

static void assert_installed(const char *wanted)
{
    struct buffer found = {.limit = 4096};
    installed_each_under(root, add_installed, &found);
    assert_string_equal(buffer_text(&found), wanted);
    buffer_free(&found);
}

#define AWKWARD "--reason=%n $A ${B} 'c' \"\\x41\\\n\t; -- \xc3\xa9 "

static void test_options_are_read_back_as_they_were_given(void **state)
{
    static const char *const CASES[][2] = {
        {"hook", "consul.service hook zz-bowout.conf - /my bin/consul <" AWKWARD ">;"},
        {"sidecar", "consul.service sidecar bowout@consul.service - /my bin/consul <" AWKWARD ">;"},
        {"wrapper", "consul.service wrapper zz-bowout.conf /var/lib/bowout/consul.service "
                    "/my bin/consul <" AWKWARD ">;"},
    };
    static const char UNIT[] =
        "[Service]\nUser=consul\nExecStart=\"/my bin/consul\" --wait=1 $A\nExecStop=own";
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        tear_down(state);
        assert_int_equal(set_up(state), 0);
        parse(UNIT);
        put("/usr/lib/systemd/system/consul.service", UNIT);
        assert_installed("");
        assert_true(fill(CASES[i][0], AWKWARD));
        for (size_t file = 0; file < INSTALL_FILE_COUNT; file++)
            if (plan.files[file].text.length)
                put(plan.files[file].path, plan.files[file].text.data);
        assert_installed(CASES[i][1]);
    }
}

static void test_the_first_release_and_hand_wired_units_are_read_back(void **state)
{
    (void)state;
    put("/etc/systemd/system/a.service.d/zz-bowout.conf",
        "# Written by `bowout install`. `bowout uninstall a.service` removes it.\n\n[Unit]\n"
        "After=network.target\nWants=bowout-resume@a.service\n\n[Service]\nExecStop=\n"
        "ExecStop=-+/usr/bin/bowout hook stop --unit=a.service --wait=20m \"--reason=a b\"\n"
        "NotifyAccess=exec\nExecStopPost=+/usr/bin/bowout hook stopped --unit=a.service\n");
    put("/etc/systemd/system/b.service.d/hook.conf",
        "[Service]\nExecStop=-+/usr/bin/bowout hook stop --unit %n --wait 1m --user=%i --force");
    put("/etc/systemd/system/c.service.d/sidecar.conf", "[Unit]\nWants=bowout@%N.service\n");
    put("/etc/systemd/system/bowout@.service",
        "[Service]\nExecStart=/usr/bin/bowout daemon --unit=%i --wait=2m");
    put("/etc/systemd/system/d.service.d/other.conf", "[Service]\nExecStart=/bin/docker run -- x");
    assert_installed("a.service hook zz-bowout.conf - - <--wait=20m> <--reason=a b>;"
                     "b.service hook hook.conf - - <--wait=1m> <--force=true>;"
                     "c.service sidecar bowout@.service - - <--wait=2m>;");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_later_files_add_to_lists_reset_them_and_replace_values),
        TEST(test_lines_continue_past_comments_but_not_past_an_escaped_backslash),
        TEST(test_words_are_quoted_for_systemd),
        TEST(test_hook_does_not_narrow_notify_access),
        TEST(test_stop_commands_are_kept_unless_they_undo_the_policy),
        TEST(test_time_limits_are_read_as_systemd_reads_them),
        TEST(test_wrapper_moves_the_prefixes_to_the_front),
        TEST(test_what_cannot_be_wrapped_is_refused),
        TEST(test_only_hooks_in_the_servers_unit_go_through_the_launcher),
        TEST(test_environment_files_are_read_as_systemd_reads_them),
        TEST(test_options_are_read_back_as_they_were_given),
        TEST(test_the_first_release_and_hand_wired_units_are_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
