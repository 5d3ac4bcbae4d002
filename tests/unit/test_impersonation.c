/* Root at work in another account's folder. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "os/file.h"

#define OTHER 61234

static uid_t owner_of_new_file(const char *path)
{
    struct error err;
    struct stat status;
    assert_true(os_file_write(path, "x", 1, 0600, &err));
    assert_int_equal(stat(path, &status), 0);
    return status.st_uid;
}

static void test_root_has_the_owners_rights_until_the_drop(void **state)
{
    static const char *const FILES[] = {"roots", "link", "pipe", "made"};
    char folder[] = "/tmp/bowout-guise-XXXXXX";
    struct buffer text = {.limit = 16};
    struct error err;
    (void)state;
    if (geteuid() != 0)
        skip();
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    struct os_impersonation *impersonation = os_impersonate(os_folder_account(folder), &err);
    assert_non_null(impersonation);
    assert_int_equal(owner_of_new_file("roots"), 0);
    os_impersonation_end(impersonation);
    assert_int_equal(chmod("roots", 0640) | symlink("roots", "link") | mkfifo("pipe", 0644), 0);
    assert_int_equal(chmod("pipe", 0644) | chown(folder, OTHER, 0), 0);

    impersonation = os_impersonate(os_folder_account(folder), &err);
    assert_non_null(impersonation);
    assert_int_equal(owner_of_new_file("made"), OTHER);
    assert_false(os_file_read("link", &text, &err));
    assert_false(os_file_read("pipe", &text, &err));
    assert_string_equal(err.text, "pipe is a pipe, not a file");
    os_impersonation_end(impersonation);

    assert_true(os_file_read("link", &text, &err));
    assert_int_equal(owner_of_new_file("made"), 0);
    buffer_free(&text);
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        assert_int_equal(unlink(FILES[i]), 0);
    assert_int_equal(chdir("/") | rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_root_has_the_owners_rights_until_the_drop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
