/* systemd's jobs, and the properties of their units, within one session. */
#ifndef BOWOUT_INIT_SYSTEMD_JOB_LIST_H
#define BOWOUT_INIT_SYSTEMD_JOB_LIST_H

#include "init/systemd/systemd_session.h"

/* Its text lives as long as its list does. */
struct job {
    uint32_t id;
    const char *unit;
    const char *type;
    const char *state;
};

/* A list is NULL after a failure, and then reads as empty. The caller releases it. */
sd_bus_message *job_list_all(struct session *session);
/* Those that wait for this one. None if it has just ended. */
sd_bus_message *job_list_behind(struct session *session, uint32_t id);

bool job_list_next(sd_bus_message *jobs, struct job *job);
/* Reads the list from its start. The id is 0 if the unit has no job. */
struct job job_list_find(sd_bus_message *jobs, const char *unit);

/* Leaves the session's reply at the value of a property, which is named like "Unit.Wants". */
bool job_unit_property(struct session *session, const char *unit, const char *name,
                       const char *type);
/* "" after a failure. The text lives until the next call. */
const char *job_unit_text(struct session *session, const char *unit, const char *name);
bool job_unit_runs(struct session *session, const char *unit);

#endif
