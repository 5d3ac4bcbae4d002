#include "init/systemd/job_list.h"

#include <stdlib.h>
#include <string.h>

#include "init/systemd/systemd.h"

static sd_bus_message *take_list(struct session *session)
{
    sd_bus_message *jobs = session->ok ? session->reply : NULL;
    if (!jobs)
        return NULL;
    session->reply = NULL;
    session_check(session, sd_bus_message_enter_container(jobs, 'a', "(usssoo)"));
    return jobs;
}

sd_bus_message *job_list_all(struct session *session)
{
    session_ask(session, "ListJobs", "");
    return take_list(session);
}

sd_bus_message *job_list_behind(struct session *session, uint32_t id)
{
    bool was_ok = session->ok;
    session_ask(session, "GetJobAfter", "u", id);
    sd_bus_message *jobs = take_list(session);
    session->ok = was_ok && (session->ok || session->err->kind != ERR_TIMEOUT);
    return jobs;
}

bool job_list_next(sd_bus_message *jobs, struct job *job)
{
    return jobs && sd_bus_message_read(jobs, "(usssoo)", &job->id, &job->unit, &job->type,
                                       &job->state, NULL, NULL) > 0;
}

static void note_system_job(struct systemd_jobs *jobs, const char *unit)
{
    static const char *const REBOOTS[] = {"reboot.target", "kexec.target", "soft-reboot.target"};
    jobs->shutdown |= text_equal(unit, "shutdown.target") || text_equal(unit, "final.target");
    jobs->poweroff |= text_equal(unit, "poweroff.target");
    for (size_t i = 0; i < COUNT_OF(REBOOTS); i++)
        if (text_equal(unit, REBOOTS[i]))
            jobs->reboot = REBOOTS[i];
}

bool systemd_jobs_read(const char *name, struct systemd_jobs *jobs, struct error *err)
{
    struct session session;
    *jobs = (struct systemd_jobs){0};
    session_open(&session, QUESTION_MS, err);
    sd_bus_message *list = job_list_all(&session);
    for (struct job job; job_list_next(list, &job);) {
        if (text_equal(job.type, "start")) {
            note_system_job(jobs, job.unit);
        } else if (name && text_equal(job.unit, name)) {
            jobs->stop = text_equal(job.type, "stop");
            jobs->restart = text_equal(job.type, "restart") || text_equal(job.type, "try-restart");
            jobs->running = (jobs->stop || jobs->restart) && text_equal(job.state, "running");
        }
    }
    if (list) /* which fails unless all of it could be read */
        session_check(&session, sd_bus_message_exit_container(list));
    sd_bus_message_unref(list);
    return session_close(&session);
}

struct job job_list_find(sd_bus_message *jobs, const char *unit)
{
    struct job job;
    if (jobs)
        (void)sd_bus_message_rewind(jobs, 0);
    while (job_list_next(jobs, &job))
        if (text_equal(job.unit, unit))
            return job;
    return (struct job){.unit = "", .type = "", .state = ""};
}

bool job_unit_property(struct session *session, const char *unit, const char *name,
                       const char *type)
{
    char *path = NULL;
    char interface[64];
    size_t length = strcspn(name, ".");
    text_format(interface, sizeof interface, DESTINATION ".%.*s", (int)length, name);
    bool ok = session_check(session, sd_bus_path_encode(MANAGER_PATH "/unit", unit, &path)) &&
              session_call(session, path, PROPERTIES, "Get", interface, name + length + 1) &&
              session_check(session, sd_bus_message_enter_container(session->reply, 'v', type));
    free(path);
    return ok;
}

const char *job_unit_text(struct session *session, const char *unit, const char *name)
{
    const char *text = "";
    if (job_unit_property(session, unit, name, "s"))
        session_check(session, sd_bus_message_read_basic(session->reply, 's', &text));
    return text;
}

bool job_unit_runs(struct session *session, const char *unit)
{
    const char *state = job_unit_text(session, unit, "Unit.ActiveState");
    return text_equal(state, "active") || text_equal(state, "reloading");
}
