#include "init/systemd/install_plan.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "init/jobs.h"

#define FILE_MAX ((size_t)1024 * 1024)

static bool is_ours(const char *path, const struct buffer *text)
{
    return text_ends_with(path, "/" INSTALL_DROP_IN_NAME) &&
           text_starts_with(buffer_text(text), INSTALL_SIGNATURE);
}

bool install_survey_unit(const char *unit, struct systemd_settings *stock, struct error *err)
{
    struct buffer paths = {.limit = FILE_MAX};
    bool ok = systemd_unit_files(unit, &paths, err);
    char *rest = NULL;
    for (char *path = ok ? strtok_r(paths.data, "\n", &rest) : NULL; ok && path;
         path = strtok_r(NULL, "\n", &rest)) {
        struct buffer text = {.limit = FILE_MAX};
        struct stat status;
        /* A drop-in that is masked, or deleted since the last reload, says nothing. */
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
            ok = os_file_read(path, &text, err) &&
                 (is_ours(path, &text) || systemd_settings_parse(stock, buffer_text(&text), err) ||
                  error_wrap(err, "%s", path));
        buffer_free(&text);
    }
    buffer_free(&paths);
    return ok;
}

struct census {
    const char *service;
    int64_t others_ms;
    bool found;
    bool has_mode; /* as a pod has not */
    bool outdated;
    const char *stop_commands; /* the unit's own today; NULL if they are not known */
    bool stale;
};

static void count(void *context, const struct installed *installed)
{
    struct census *census = context;
    if (!text_equal(installed->name, census->service)) {
        census->others_ms = duration_min(census->others_ms + installed->budget_ms, NEVER);
        return;
    }
    census->found = true;
    census->has_mode = installed->mode != NULL;
    census->outdated = installed->by_install && !installed->budget_ms;
    census->stale = installed->budget_ms && census->stop_commands &&
                    !text_equal(census->stop_commands, installed->stop_commands);
}

int64_t install_survey_others(const char *service)
{
    struct census census = {.service = service};
    installed_each(count, &census);
    return census.others_ms;
}

bool install_survey_manager(struct install_plan *plan, struct error *err)
{
    struct buffer paths = {.limit = FILE_MAX};
    unsigned version = 0;
    plan->has_soft_reboot = systemd_unit_files("soft-reboot.target", &paths, err);
    buffer_free(&paths);
    bool ok = (plan->has_soft_reboot || err->kind == ERR_NOT_FOUND || err->kind == ERR_USAGE) &&
              systemd_default_stop_limit(&plan->default_stop_limit_ms, err) &&
              systemd_version(&version, err);
    plan->puts_off = version >= SYSTEMD_PUTS_OFF_FROM;
    return ok;
}

/* A hook or a wrapper kills the server in systemd's place, so it takes over the unit's patience. */
int64_t install_patience_ms(const char *name, const char *mode)
{
    struct systemd_settings stock;
    struct error ignored;
    char service[INIT_UNIT_MAX];
    systemd_settings_init(&stock);
    bool ok = !text_equal(mode, "sidecar") && systemd_service_name(name, service, &ignored) &&
              install_survey_unit(service, &stock, &ignored);
    int64_t limit_ms = ok ? systemd_setting_limit_ms(&stock, SYSTEMD_STOP_LIMIT) : 0;
    systemd_settings_free(&stock);
    return limit_ms <= DURATION_MAX ? limit_ms : 0;
}

bool install_sandbox_shows(long pid, const char *path)
{
    char inside[OS_PATH_MAX];
    struct stat status;
    return path[0] != '/' || !text_format(inside, sizeof inside, "/proc/%ld/root%s", pid, path) ||
           stat(inside, &status) == 0 || errno != ENOENT;
}

static bool restart_gate_is_part_of(const char *unit)
{
    struct buffer paths = {.limit = FILE_MAX};
    struct systemd_service gate;
    struct error ignored;
    char file[INIT_UNIT_MAX + 8];
    text_format(file, sizeof file, "/%s.conf\n", unit);
    bool found = systemd_service_read(SYSTEMD_RESTART_GATE, &gate, &ignored) && gate.active &&
                 systemd_unit_files(SYSTEMD_RESTART_GATE, &paths, &ignored) &&
                 strstr(buffer_text(&paths), file);
    buffer_free(&paths);
    return found;
}

bool install_read_gate(const char *unit, struct install_gate *gate)
{
    struct census census = {.service = unit};
    struct systemd_service service;
    struct systemd_settings stock;
    unsigned version = 0;
    struct error err;
    systemd_settings_init(&stock);
    if (install_survey_unit(unit, &stock, &err))
        census.stop_commands = systemd_setting(&stock, SYSTEMD_EXEC_STOP);
    installed_each(count, &census);
    systemd_settings_free(&stock);
    *gate = (struct install_gate){.outdated = census.outdated, .stale = census.stale};
    if (!census.found || !systemd_version(&version, &err))
        return false;
    gate->could_put_off = version >= SYSTEMD_PUTS_OFF_FROM;
    gate->exists = systemd_service_read(SYSTEMD_GATE, &service, &err);
    gate->active = gate->exists && service.active;
    if (!gate->exists && err.kind != ERR_NOT_FOUND && err.kind != ERR_USAGE)
        return false;
    gate->proves = init_is_running(SYSTEMD_PROVER_TIMER);
    gate->puts_off = systemd_service_read(SYSTEMD_WAITER, &service, &err) &&
                     (!census.has_mode || restart_gate_is_part_of(unit));
    return true;
}
