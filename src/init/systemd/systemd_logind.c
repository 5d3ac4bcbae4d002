/* logind's part in a shutdown, before it passes that on to systemd. */
#include <string.h>

#include "init/systemd/systemd.h"
#include "init/systemd/systemd_session.h"

#define LOGIND "org.freedesktop.login1"
#define LOGIND_PATH "/org/freedesktop/login1"

/* A logind that is not running delays nothing, and a question would start it. */
static bool logind_open(struct session *session, struct error *err)
{
    struct systemd_service logind;
    *session = (struct session){0};
    return systemd_service_read("systemd-logind.service", &logind, err) && logind.active &&
           session_open_bus(session, QUESTION_MS, err);
}

bool systemd_shutdown_is_delayed(void)
{
    struct session session;
    struct error ignored;
    int preparing = 0;
    if (logind_open(&session, &ignored))
        session_check(&session, sd_bus_get_property_trivial(
                                    session.bus, LOGIND, LOGIND_PATH, LOGIND ".Manager",
                                    "PreparingForShutdown", NULL, 'b', &preparing));
    return session_close(&session) && preparing;
}

void systemd_shutdown_unschedule(void)
{
    struct session session;
    struct error ignored;
    if (logind_open(&session, &ignored))
        session_check(&session,
                      sd_bus_call_method(session.bus, LOGIND, LOGIND_PATH, LOGIND ".Manager",
                                         "CancelScheduledShutdown", NULL, NULL, NULL));
    session_close(&session);
}

bool systemd_shutdown_reboot(void)
{
    struct session session;
    struct error ignored;
    if (logind_open(&session, &ignored))
        session_check(&session,
                      sd_bus_call_method(session.bus, LOGIND, LOGIND_PATH, LOGIND ".Manager",
                                         "Reboot", NULL, NULL, "b", 0));
    return session_close(&session);
}

void systemd_shutdown_kind(char kind[SYSTEMD_KIND_MAX])
{
    struct session session;
    struct error ignored;
    const char *word = NULL;
    if (logind_open(&session, &ignored) &&
        session_check(&session,
                      sd_bus_get_property(session.bus, LOGIND, LOGIND_PATH, LOGIND ".Manager",
                                          "ScheduledShutdown", NULL, &session.reply, "(st)")))
        session_check(&session, sd_bus_message_read(session.reply, "(st)", &word, NULL));
    text_copy(kind, SYSTEMD_KIND_MAX, word);
    session_close(&session);
}

long systemd_shutdown_delayer(const char *who)
{
    struct session session;
    struct error ignored;
    const char *what = NULL;
    const char *name = NULL;
    const char *mode = NULL;
    uint32_t uid = 0;
    uint32_t pid = 0;
    bool found = false;
    if (logind_open(&session, &ignored) &&
        session_check(&session,
                      sd_bus_call_method(session.bus, LOGIND, LOGIND_PATH, LOGIND ".Manager",
                                         "ListInhibitors", NULL, &session.reply, NULL)) &&
        session_check(&session, sd_bus_message_enter_container(session.reply, 'a', "(ssssuu)")))
        while (!found && sd_bus_message_read(session.reply, "(ssssuu)", &what, &name, NULL, &mode,
                                             &uid, &pid) > 0)
            found = uid == 0 && text_equal(name, who) && text_equal(mode, "delay") &&
                    strstr(what, "shutdown");
    session_close(&session);
    return found ? (long)pid : 0;
}
