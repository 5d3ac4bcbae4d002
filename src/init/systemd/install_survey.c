#include "init/systemd/install_plan.h"

#include <string.h>
#include <sys/stat.h>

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
    struct gate_needs others;
    bool found;
    bool outdated;
    const char *stop_commands; /* the unit's own today; NULL if they are not known */
    bool stale;
};

static void count(void *context, const struct installed *installed)
{
    struct census *census = context;
    if (!text_equal(installed->name, census->service)) {
        install_gate_add(&census->others, installed->budget_ms, installed->reboot_ms);
        return;
    }
    census->found = true;
    census->outdated = installed->by_install && !installed->budget_ms;
    census->stale = installed->budget_ms && census->stop_commands &&
                    !text_equal(census->stop_commands, installed->stop_commands);
}

struct gate_needs install_survey_others(const char *service)
{
    struct census census = {.service = service};
    installed_each(count, &census);
    return census.others;
}

bool install_survey_targets(int64_t limits_ms[GATE_TARGET_COUNT], struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < GATE_TARGET_COUNT; i++) {
        struct systemd_settings stock;
        systemd_settings_init(&stock);
        bool exists = install_survey_unit(GATE_TARGETS[i], &stock, err);
        int64_t limit_ms = systemd_setting_limit_ms(&stock, SYSTEMD_JOB_LIMIT);
        limits_ms[i] = !exists ? 0 : limit_ms ? limit_ms : NEVER;
        ok = exists || err->kind == ERR_NOT_FOUND || err->kind == ERR_USAGE;
        systemd_settings_free(&stock);
    }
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

bool install_read_gate(const char *unit, struct install_gate *gate)
{
    struct census census = {.service = unit};
    struct systemd_service service;
    struct systemd_settings stock;
    struct error err;
    systemd_settings_init(&stock);
    if (install_survey_unit(unit, &stock, &err))
        census.stop_commands = systemd_setting(&stock, SYSTEMD_EXEC_STOP);
    installed_each(count, &census);
    systemd_settings_free(&stock);
    *gate = (struct install_gate){.outdated = census.outdated,
                                  .stale = census.stale,
                                  .others_ms = census.others.reboot_ms,
                                  .limit_ms = NEVER};
    if (!census.found)
        return false;
    gate->exists = systemd_service_read(SYSTEMD_GATE, &service, &err);
    gate->active = gate->exists && service.active;
    if (!gate->exists && err.kind != ERR_NOT_FOUND && err.kind != ERR_USAGE)
        return false;
    for (size_t i = 0; i < GATE_TARGET_COUNT; i++) {
        int64_t limit_ms = NEVER;
        if (systemd_job_limit(GATE_TARGETS[i], &limit_ms, &err))
            gate->limit_ms = duration_min(gate->limit_ms, limit_ms);
    }
    return true;
}
