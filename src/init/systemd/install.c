/* Makes the files of a plan real, all or none, and tells systemd. */
#include "init/install.h"

#include <errno.h>
#include <poll.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init/systemd/install_plan.h"
#include "init/systemd/launch.h"
#include "init/systemd/systemd.h"
#include "os/linux/inspect_account.h"
#include "os/system.h"
#include "util/log.h"

#define FILE_MAX ((size_t)1024 * 1024)
#define GATE_PATIENCE_MS SECONDS(5)
#define GATE_POLL_MS 20

struct change {
    struct install_plan plan;
    struct systemd_service service; /* as it was before */
    struct buffer before[INSTALL_FILE_COUNT];
    bool differs[INSTALL_FILE_COUNT];
    bool any;
};

static void change_free(struct change *change)
{
    install_plan_free(&change->plan);
    for (size_t i = 0; i < INSTALL_FILE_COUNT; i++)
        buffer_free(&change->before[i]);
}

static bool compare_with_disk(struct change *change, struct error *err)
{
    for (size_t i = 0; i < INSTALL_FILE_COUNT; i++) {
        const char *path = change->plan.files[i].path;
        const struct buffer *wanted = &change->plan.files[i].text;
        struct buffer *before = &change->before[i];
        struct stat status;
        bool exists = lstat(path, &status) == 0;
        before->limit = FILE_MAX;
        if (exists && S_ISREG(status.st_mode) && !os_file_read(path, before, err))
            return false;
        if (exists && !text_starts_with(buffer_text(before), INSTALL_SIGNATURE)) {
            if (wanted->length && change->plan.files[INSTALL_DROP_IN].text.length)
                return error_set(err, ERR_REFUSED, "bowout did not write %s: move it away first",
                                 path);
            continue;
        }
        change->differs[i] = !text_equal(buffer_text(before), buffer_text(wanted));
        change->any |= change->differs[i];
    }
    return true;
}

static void show(const struct change *change, bool dry_run, bool in_full, struct buffer *shown)
{
    size_t for_host = 0;
    buffer_append_text(shown, buffer_text(&change->plan.notes));
    for (size_t i = INSTALL_FILE_COUNT; i-- > 0;) {
        const char *path = change->plan.files[i].path;
        const struct buffer *text = &change->plan.files[i].text;
        const char *verb = !change->differs[i] ? "Kept" : dry_run ? "Would write" : "Wrote";
        bool has_text = i == INSTALL_DROP_IN ||
                        (in_full && (change->differs[i] || i >= INSTALL_HOST_FILE_COUNT));
        if (text->length && has_text)
            buffer_format(shown, "%s %s:\n\n%s\n", verb, path, text->data);
        else if (text->length && !in_full && i < INSTALL_HOST_FILE_COUNT)
            for_host += change->differs[i];
        else if (text->length && (in_full || change->differs[i]))
            buffer_format(shown, "%s %s\n", verb, path);
        else if (change->differs[i])
            buffer_format(shown, "%s %s\n", dry_run ? "Would remove" : "Removed", path);
    }
    if (for_host > 0)
        buffer_format(
            shown, "Wrote the gates and the timer, in %zu file%s under " INSTALL_UNIT_FOLDER "\n",
            for_host, for_host == 1 ? "" : "s");
}

/* systemd warns of unit files that not all can read, whatever our umask is. */
static bool make_open_folder(const char *path, struct error *err)
{
    if (mkdir(path, 0755) != 0)
        return errno == EEXIST || error_errno(err, "creating %s", path);
    return chmod(path, 0755) == 0 || error_errno(err, "creating %s", path);
}

static bool put_file(const struct install_plan *plan, size_t file, const struct buffer *text,
                     struct error *err)
{
    const char *path = plan->files[file].path;
    char folder[OS_PATH_MAX];
    text_copy_n(folder, sizeof folder, path, (size_t)(strrchr(path, '/') - path));
    if (text->length)
        return make_open_folder(folder, err) &&
               os_file_write(path, text->data, text->length, 0644, err);
    if (!os_file_remove(path, err))
        return false;
    if (text_ends_with(folder, ".d"))
        (void)rmdir(folder); /* only if it is empty */
    return true;
}

static void roll_back(const struct change *change)
{
    struct error err;
    for (size_t i = INSTALL_FILE_COUNT; i-- > 0;)
        if (change->differs[i] && !put_file(&change->plan, i, &change->before[i], &err))
            log_warning("could not put back what was there: %s", err.text);
    if (!systemd_reload(&err))
        log_warning("run `systemctl daemon-reload`: %s", err.text);
}

static bool took_effect(const struct install_plan *plan, struct error *err)
{
    struct systemd_service service;
    if (!plan->files[INSTALL_DROP_IN].text.length)
        return true;
    if (!systemd_service_read(plan->service, &service, err))
        return false;
    return !plan->uses_hook || service.has_hook ||
           error_set(err, ERR_REFUSED, "a later drop-in overrides the hook: see `systemctl cat %s`",
                     plan->service);
}

/* Starts a socket or timer that the plan has, or stops one that it removes. */
static void queue_trigger(const struct change *change, enum install_file file, bool on)
{
    const char *unit = strrchr(change->plan.files[file].path, '/') + 1;
    bool wanted = change->plan.files[file].text.length != 0;
    struct error err;
    if ((on ? wanted : !wanted && change->differs[file]) &&
        !systemd_queue(on ? SYSTEMD_START_AT_ONCE : SYSTEMD_STOP, unit, &err))
        log_warning("%s: %s", unit, err.text);
}

/* A companion never drains unless its server is stopping too, so these jobs are harmless. */
static void queue_companions(const struct change *change, enum systemd_verb verb)
{
    queue_trigger(change, INSTALL_PRE_STOP_SOCKET, verb != SYSTEMD_STOP);
    queue_trigger(change, INSTALL_PROVER_TIMER, verb != SYSTEMD_STOP);
    for (size_t i = INSTALL_RESUME_UNIT; i <= INSTALL_SIDECAR_UNIT; i++) {
        const char *unit = change->plan.files[i].unit;
        bool wanted = change->plan.files[i].text.length != 0;
        struct systemd_service companion;
        struct error err;
        bool due =
            verb == SYSTEMD_STOP ? !wanted && change->differs[i] : wanted && change->service.active;
        if (!due || !systemd_service_read(unit, &companion, &err))
            continue;
        bool settled = verb == SYSTEMD_RESTART && !change->differs[i] &&
                       (companion.active || i == INSTALL_RESUME_UNIT);
        if (!settled && !systemd_queue(verb, unit, &err))
            log_warning("%s: %s", unit, err.text);
    }
}

static bool gate_is_switching(const char *unit, bool on)
{
    struct systemd_service gate;
    struct systemd_jobs jobs;
    struct error ignored;
    return on ? systemd_service_read(unit, &gate, &ignored) && !gate.active
              : systemd_jobs_read(unit, &jobs, &ignored) && jobs.stop;
}

/* Starts the gates that the plan has, or stops those that it removes. A gate's stop does nothing by
 * itself. Waits a little, so that a reboot or a check that follows at once finds the change made.
 */
static void switch_gates(const struct change *change, bool on)
{
    static const enum install_file GATES[] = {INSTALL_GATE, INSTALL_RESTART_GATE};
    int64_t deadline = os_clock_ms() + GATE_PATIENCE_MS;
    for (size_t i = 0; i < COUNT_OF(GATES); i++) {
        const char *unit = strrchr(change->plan.files[GATES[i]].path, '/') + 1;
        bool wanted = change->plan.files[GATES[i]].text.length != 0;
        struct error err;
        if (on ? !wanted : wanted || !change->differs[GATES[i]])
            continue;
        if (!systemd_queue(on ? SYSTEMD_START_AT_ONCE : SYSTEMD_STOP, unit, &err))
            log_warning("%s: %s", unit, err.text);
        else
            while (gate_is_switching(unit, on) && os_clock_ms() < deadline)
                (void)poll(NULL, 0, GATE_POLL_MS);
    }
}

static bool apply(const struct change *change, struct error *err)
{
    if (geteuid() != 0)
        return error_set(err, ERR_SYSTEM, "only root can change %s; --dry-run shows the changes",
                         change->plan.service);
    bool ok = true;
    for (size_t i = 0; ok && i < INSTALL_FILE_COUNT; i++)
        ok = !change->differs[i] || put_file(&change->plan, i, &change->plan.files[i].text, err);
    if (ok) {
        queue_companions(change, SYSTEMD_STOP);
        switch_gates(change, false);
    }
    /* Also when no file differs: an earlier run may have been cut short before its reload. */
    if (!ok || !systemd_reload(err) || !took_effect(&change->plan, err)) {
        if (change->any)
            roll_back(change);
        return false;
    }
    queue_companions(change, SYSTEMD_RESTART);
    switch_gates(change, true);
    /* A waiter reads the set-ups when it starts, and its wait outlasts a restart. */
    struct error ignored;
    if (change->any && change->plan.files[INSTALL_WAITER].text.length)
        (void)systemd_queue(SYSTEMD_TRY_RESTART, SYSTEMD_WAITER, &ignored);
    return true;
}

/* The gate serves this service, unless its budget is 0, and those installed before it. */
static void plan_gate(struct install_plan *plan, int64_t budget_ms, const char *program)
{
    install_gate_fill(plan, duration_min(install_survey_others(plan->service) + budget_ms, NEVER),
                      program);
}

/* `launcher` is "" if there is none beside the program. */
static void find_launcher(const char *program, char launcher[OS_PATH_MAX])
{
    if (!text_format(launcher, OS_PATH_MAX, "%s" LAUNCH_SUFFIX, program) ||
        access(launcher, X_OK) != 0)
        launcher[0] = '\0';
}

static bool hooks_are_safe(const struct install_plan *plan, const char *program, struct error *err)
{
    char path[OS_PATH_MAX];
    if (!plan->has_bare_hook || !environment_open_file(plan->service, path, sizeof path))
        return true;
    return error_set(err, ERR_REFUSED,
                     "others than root can change %s, and only %s" LAUNCH_SUFFIX
                     " keeps its variables from root's hooks: install that too, or use --mode "
                     "wrapper",
                     path, program);
}

static void note_risk(struct install_plan *plan, const char *program)
{
    if (program[0] && access_is_open_to_others(program))
        buffer_format(&plan->notes,
                      "Warning: systemd will run %s, which others than root can replace.\n",
                      program);
}

static void note_next_step(struct change *change, const struct install_request *install)
{
    struct init_unit unit;
    struct error ignored;
    long pid = 0;
    const char *service = change->plan.service;
    bool wrapper = install->mode && text_equal(install->mode, "wrapper");
    bool was_wrapper = strstr(buffer_text(&change->before[INSTALL_DROP_IN]), "\nExecStart=");
    if (!change->service.active)
        return;
    if (change->any
            ? wrapper || was_wrapper
            : wrapper && init_find_unit(service, &unit, &pid, &ignored) && !unit.drains_itself)
        buffer_format(&change->plan.notes,
                      "This takes effect when the server next starts. To restart it safely now: "
                      "bowout guard -- systemctl restart %s\n",
                      service);
}

/* The wrapper works without its state, so a failure here is only a warning. */
static void make_state_folder(const struct install_plan *plan, const char *user)
{
    char parent[OS_PATH_MAX];
    struct error err;
    uint64_t number = 0;
    const char *folder = plan->state_folder;
    const struct passwd *entry = getpwnam(user);
    if (entry)
        number = entry->pw_uid;
    else if (!text_to_u64(user, 10, &number))
        return;
    text_copy_n(parent, sizeof parent, folder, (size_t)(strrchr(folder, '/') - folder));
    if (!make_open_folder(parent, &err) || !make_open_folder(folder, &err) ||
        (lchown(folder, (uid_t)number, (gid_t)-1) != 0 && !error_errno(&err, "%s", folder)))
        log_warning("the wrapper will keep no state: %s", err.text);
}

bool install_apply(const struct install_request *install, struct buffer *shown, bool *changed,
                   struct error *err)
{
    struct change change = {0};
    struct systemd_settings stock;
    char name[INIT_UNIT_MAX];
    char program[OS_PATH_MAX];
    systemd_settings_init(&stock);
    bool ok = systemd_service_name(install->name, name, err) &&
              os_program_path(program, sizeof program, err) &&
              systemd_service_read(name, &change.service, err) &&
              install_plan_init(&change.plan, change.service.name, err) &&
              install_survey_unit(change.plan.service, &stock, err) &&
              install_survey_manager(&change.plan, err);
    if (ok)
        find_launcher(program, change.plan.launcher);
    ok = ok && install_plan_fill(&change.plan, install, &stock, program, err);
    if (ok)
        plan_gate(&change.plan, install->budget_ms, program);
    ok = ok && hooks_are_safe(&change.plan, program, err) && compare_with_disk(&change, err) &&
         (install->dry_run || apply(&change, err));
    if (ok && !install->dry_run && change.plan.state_folder[0])
        make_state_folder(&change.plan, systemd_setting(&stock, SYSTEMD_USER));
    if (ok) {
        note_risk(&change.plan, program);
        note_risk(&change.plan, change.plan.launcher);
        note_next_step(&change, install);
        show(&change, install->dry_run, install->shows_files, shown);
    }
    *changed = ok && change.any && !install->dry_run;
    systemd_settings_free(&stock);
    change_free(&change);
    return ok;
}

bool install_remove(const char *name, bool dry_run, struct buffer *shown, bool *changed,
                    struct error *err)
{
    struct change change = {0};
    char service[INIT_UNIT_MAX];
    char program[OS_PATH_MAX];
    *changed = false;
    if (!systemd_service_name(name, service, err))
        return false;
    /* Our files may outlive the unit, or be what keeps it from loading. */
    if (systemd_service_read(service, &change.service, err))
        text_copy(service, sizeof service, change.service.name);
    else if (err->kind != ERR_NOT_FOUND && err->kind != ERR_USAGE)
        return false;
    bool ok = install_plan_init(&change.plan, service, err) &&
              os_program_path(program, sizeof program, err) &&
              install_survey_manager(&change.plan, err);
    if (ok)
        plan_gate(&change.plan, 0, program);
    ok = ok && compare_with_disk(&change, err) && (dry_run || !change.any || apply(&change, err));
    if (ok) {
        note_next_step(&change, &(struct install_request){0});
        show(&change, dry_run, dry_run, shown);
    }
    *changed = ok && change.any && !dry_run;
    change_free(&change);
    return ok;
}
