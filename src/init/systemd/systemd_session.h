/* Calls on systemd or logind over sd-bus, each bounded in time. */
#ifndef BOWOUT_INIT_SYSTEMD_SYSTEMD_SESSION_H
#define BOWOUT_INIT_SYSTEMD_SYSTEMD_SESSION_H

#include <systemd/sd-bus.h>

#include "util/duration.h"
#include "util/error.h"

#define DESTINATION "org.freedesktop.systemd1"
#define MANAGER_PATH "/org/freedesktop/systemd1"
#define MANAGER DESTINATION ".Manager"
#define PROPERTIES "org.freedesktop.DBus.Properties"
#define QUESTION_MS SECONDS(4)
#define CHANGE_MS SECONDS(25)

/* One connection, for a few calls that share a deadline. After a failure the rest do nothing. */
struct session {
    sd_bus *bus;
    sd_bus_message *reply; /* to the last call */
    char *unit_path;
    int64_t deadline;
    struct error *err;
    bool ok;
};

/* To systemd. The caller closes it, after a failure too. */
bool session_open(struct session *session, int64_t limit_ms, struct error *err);
/* The same to the system bus, for calls that the caller makes on `bus`. */
bool session_open_bus(struct session *session, int64_t limit_ms, struct error *err);
/* True if nothing has failed. */
bool session_close(struct session *session);

/* Takes the result of an sd-bus function. True if nothing has failed so far. */
bool session_check(struct session *session, int result);

/* A method of systemd's with no arguments, or with two strings. */
bool session_call(struct session *session, const char *path, const char *interface,
                  const char *method, const char *first, const char *second);

/* A method of the manager's, with arguments as for sd_bus_message_append(). */
bool session_ask(struct session *session, const char *method, const char *types, ...);

/* A call that the caller has put together, and releases. */
bool session_send(struct session *session, sd_bus_message *call);

#endif
