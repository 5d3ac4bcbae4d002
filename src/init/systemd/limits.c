#include "init/limits.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "init/systemd/install_plan.h"
#include "os/file.h"

static bool file_starts_with(const char *path, const char *prefix)
{
    char text[32] = "";
    size_t size = sizeof text - 1;
    struct error ignored;
    return os_file_read_start(path, text, &size, &ignored) && text_starts_with(text, prefix);
}

/* systemd loads its units when only / and /usr are sure to be mounted. On SLES /usr/local is a
 * subvolume, and on Fedora CoreOS a link into /var. */
static bool is_mounted_late(const char *path)
{
    char real[OS_PATH_MAX];
    struct stat file;
    struct stat usr;
    return realpath(path, real) && stat(real, &file) == 0 && stat("/usr", &usr) == 0 &&
           (text_starts_with(real, "/var/") || file.st_dev != usr.st_dev);
}

void init_limits_read(struct init_limits *limits)
{
    *limits = (struct init_limits){
        /* Instances on Nitro show the first sign, and those on Xen the second. */
        .is_ec2 = file_starts_with("/sys/class/dmi/id/sys_vendor", "Amazon EC2") ||
                  file_starts_with("/sys/hypervisor/uuid", "ec2"),
        .gate_comes_late = os_file_exists(INIT_LOCAL_UNIT_FOLDER "/" SYSTEMD_GATE) &&
                           !os_file_exists(INSTALL_UNIT_FOLDER "/" SYSTEMD_GATE) &&
                           is_mounted_late(INIT_LOCAL_UNIT_FOLDER),
    };
}
