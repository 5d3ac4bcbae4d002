#include "config.h"

#include "init/systemd/systemd_properties.h"

#ifdef HAVE_SYSTEMD
#include <string.h>

#include "init/systemd/systemd.h"
#include "init/systemd/systemd_session.h"

#define LOGIND "org.freedesktop.login1"

bool systemd_service_unset_environment(const char *name, struct buffer *items, struct error *err)
{
    struct session session;
    const char *item = NULL;
    if (session_open(&session, QUESTION_MS, err) &&
        session_check(&session, sd_bus_path_encode("/org/freedesktop/systemd1/unit", name,
                                                   &session.unit_path)) &&
        session_call(&session, session.unit_path, "org.freedesktop.DBus.Properties", "Get",
                     DESTINATION ".Service", "UnsetEnvironment") &&
        session_check(&session, sd_bus_message_enter_container(session.reply, 'v', "as")) &&
        session_check(&session, sd_bus_message_enter_container(session.reply, 'a', "s")))
        while (sd_bus_message_read_basic(session.reply, 's', &item) > 0)
            buffer_append(items, item, strlen(item) + 1);
    return session_close(&session);
}

/* A question would start a logind that is not running. */
bool systemd_shutdown_delay_limit(int64_t *limit_ms, struct error *err)
{
    struct systemd_service logind;
    struct session session;
    uint64_t limit_us = 0;
    *limit_ms = 0;
    if (!systemd_service_read("systemd-logind.service", &logind, err) || !logind.active)
        return error_set(err, ERR_UNSUPPORTED, "logind is not running");
    if (session_open_bus(&session, QUESTION_MS, err))
        session_check(&session,
                      sd_bus_get_property_trivial(session.bus, LOGIND, "/org/freedesktop/login1",
                                                  LOGIND ".Manager", "InhibitDelayMaxUSec", NULL,
                                                  't', &limit_us));
    *limit_ms = duration_min((int64_t)(limit_us / 1000), NEVER);
    return session_close(&session);
}

#else

bool systemd_service_unset_environment(const char *name, struct buffer *items, struct error *err)
{
    (void)name;
    (void)items;
    return error_set(err, ERR_UNSUPPORTED, "this bowout was built without libsystemd");
}

bool systemd_shutdown_delay_limit(int64_t *limit_ms, struct error *err)
{
    *limit_ms = 0;
    return error_set(err, ERR_UNSUPPORTED, "this bowout was built without libsystemd");
}

#endif
