/* What main() does first. */
#include "os/system.h"

#include <fcntl.h>
#include <unistd.h>

#include "os/linux/linux.h"

/* NOLINTNEXTLINE(readability-non-const-parameter): Windows replaces the arguments */
bool os_start(int *argc, char ***argv, struct error *err)
{
    (void)argc;
    (void)argv;
    /* Otherwise a socket could become standard error, and be sent the log. */
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) != descriptor) /* NOLINT */
            return error_errno(err, "opening /dev/null");
    linux_spawn_note_inherited();
    return true;
}
