/* bowout-launch: starts the bowout beside it with every variable renamed. It is linked statically,
 * since the dynamic loader would obey LD_PRELOAD before any code of ours ran. bowout then takes
 * back the variables that only root can have set: see environment.c. */
#include "init/systemd/launch.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_CANNOT_EXECUTE 203 /* as systemd has it */

/* Not strerror(), which may load translations. */
static _Noreturn void fail(const char *what)
{
    (void)fprintf(stderr, "bowout: cannot run %s (errno %d)\n", what, errno);
    _exit(EXIT_CANNOT_EXECUTE);
}

int main(int argc, char **argv)
{
    static char program[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", program, sizeof program - 1);
    ssize_t stem = length - (ssize_t)strlen(LAUNCH_SUFFIX);
    if (argc < 1 || stem < 1 || strcmp(program + stem, LAUNCH_SUFFIX) != 0)
        fail("bowout from a launcher whose name does not end in " LAUNCH_SUFFIX);
    program[stem] = '\0';
    argv[0] = program;
    for (char **entry = environ; *entry; entry++)
        if (asprintf(entry, LAUNCH_HELD "%s", *entry) < 0)
            fail(program);
    execve(program, argv, environ);
    fail(program);
}
