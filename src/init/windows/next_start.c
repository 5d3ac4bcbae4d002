#include "init/next_start.h"

#include <string.h>

#include "os/inspect.h"

bool init_next_start_read(const char *unit, struct init_next_start *start, struct error *err)
{
    *start = (struct init_next_start){0};
    return error_set(err, ERR_UNSUPPORTED, "%s is taken to start as it did the last time", unit);
}

/* Windows looks for a bare name in more places than $PATH, so only a whole path is found here. */
bool init_next_start_finds(long pid, const char *program, const char *workdir, const char *search)
{
    char with_ending[OS_PATH_MAX];
    (void)pid;
    (void)workdir;
    (void)search;
    return strpbrk(program, "\\/") &&
           (os_inspect_file(program, NULL) == OS_PATH_FILE ||
            (text_format(with_ending, sizeof with_ending, "%s.exe", program) &&
             os_inspect_file(with_ending, NULL) == OS_PATH_FILE));
}

bool init_next_start_sees(const char *path)
{
    (void)path;
    return true;
}
