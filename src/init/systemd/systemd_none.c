/* For a build without libsystemd. */
#include <unistd.h>

#include "init/systemd/systemd.h"

static bool unsupported(struct error *err)
{
    return error_set(err, ERR_UNSUPPORTED,
                     access("/run/systemd/system", F_OK) == 0
                         ? "this bowout was built without libsystemd"
                         : "systemd is not running here");
}

bool systemd_service_of(long pid, char out[INIT_UNIT_MAX])
{
    (void)pid;
    out[0] = '\0';
    return false;
}

bool systemd_service_read(const char *name, struct systemd_service *service, struct error *err)
{
    (void)name;
    *service = (struct systemd_service){0};
    return unsupported(err);
}

bool systemd_unit_files(const char *name, struct buffer *paths, struct error *err)
{
    (void)name;
    (void)paths;
    return unsupported(err);
}

bool systemd_version(unsigned *version, struct error *err)
{
    *version = 0;
    return unsupported(err);
}

bool systemd_default_stop_limit(int64_t *limit_ms, struct error *err)
{
    *limit_ms = 0;
    return unsupported(err);
}

bool systemd_service_environment_files(const char *name, struct buffer *files, struct error *err)
{
    (void)name;
    (void)files;
    return unsupported(err);
}

bool systemd_service_environment(const char *name, struct buffer *variables, struct error *err)
{
    (void)name;
    (void)variables;
    return unsupported(err);
}

bool systemd_service_next_start(const char *name, struct init_next_start *start,
                                struct buffer *files, struct error *err)
{
    (void)name;
    (void)start;
    (void)files;
    return unsupported(err);
}

bool systemd_service_has_bare_hook(const char *name)
{
    (void)name;
    return false;
}

bool systemd_jobs_read(const char *name, struct systemd_jobs *jobs, struct error *err)
{
    (void)name;
    *jobs = (struct systemd_jobs){0};
    return unsupported(err);
}

bool systemd_shutdown_is_delayed(void)
{
    return false;
}

void systemd_shutdown_kind(char kind[SYSTEMD_KIND_MAX])
{
    kind[0] = '\0';
}

long systemd_shutdown_delayer(const char *who)
{
    (void)who;
    return 0;
}

bool systemd_queue(enum systemd_verb verb, const char *name, struct error *err)
{
    (void)verb;
    (void)name;
    return unsupported(err);
}

bool systemd_reload(struct error *err)
{
    return unsupported(err);
}
