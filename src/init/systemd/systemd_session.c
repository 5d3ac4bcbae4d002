#include "init/systemd/systemd_session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "os/system.h"

static bool fail(struct session *session, int result, const sd_bus_error *cause)
{
    enum error_kind kind = result == -ETIMEDOUT ? ERR_TIMEOUT : ERR_SYSTEM;
    session->ok = false;
    if (cause && cause->message)
        return error_set(session->err, kind, "systemd: %s", cause->message);
    return error_set(session->err, kind, "asking systemd: %s", strerror(-result));
}

bool session_check(struct session *session, int result)
{
    return session->ok && (result >= 0 || fail(session, result, NULL));
}

static uint64_t microseconds_left(const struct session *session)
{
    return (uint64_t)duration_max(session->deadline - os_clock_ms(), 1) * 1000;
}

/* Root talks to systemd itself: at shutdown the bus daemon stops while we still have questions. */
static int start_connecting(sd_bus **bus)
{
    if (geteuid() != 0)
        return sd_bus_open_system(bus);
    int result = sd_bus_new(bus);
    if (result >= 0)
        result = sd_bus_set_address(*bus, "unix:path=/run/systemd/private");
    if (result >= 0)
        result = sd_bus_start(*bus);
    if (result >= 0)
        return result;
    *bus = sd_bus_close_unref(*bus);
    return sd_bus_open_system(bus);
}

/* A call would wait for the handshake for 90 s, whatever its own limit. */
static int finish_connecting(const struct session *session)
{
    while (sd_bus_is_ready(session->bus) <= 0) {
        if (os_clock_ms() >= session->deadline)
            return -ETIMEDOUT;
        int result = sd_bus_process(session->bus, NULL);
        if (result == 0)
            result = sd_bus_wait(session->bus, microseconds_left(session));
        if (result < 0 && result != -EINTR)
            return result;
    }
    return 0;
}

bool session_open(struct session *session, int64_t limit_ms, struct error *err)
{
    *session = (struct session){.deadline = os_clock_ms() + limit_ms, .err = err};
    if (sd_booted() <= 0)
        return error_set(err, ERR_UNSUPPORTED, "systemd is not running here");
    session->ok = true;
    return session_check(session, start_connecting(&session->bus)) &&
           session_check(session, finish_connecting(session));
}

bool session_open_bus(struct session *session, int64_t limit_ms, struct error *err)
{
    *session = (struct session){.deadline = os_clock_ms() + limit_ms, .err = err, .ok = true};
    return session_check(session, sd_bus_open_system(&session->bus)) &&
           session_check(session, finish_connecting(session)) &&
           session_check(session,
                         sd_bus_set_method_call_timeout(session->bus, microseconds_left(session)));
}

bool session_close(struct session *session)
{
    sd_bus_message_unref(session->reply);
    sd_bus_close_unref(session->bus); /* without a flush, which has no limit */
    free(session->unit_path);
    return session->ok;
}

bool session_send(struct session *session, sd_bus_message *call)
{
    sd_bus_error cause = SD_BUS_ERROR_NULL;
    session->reply = sd_bus_message_unref(session->reply);
    int result =
        sd_bus_call(session->bus, call, microseconds_left(session), &cause, &session->reply);
    if (result < 0)
        fail(session, result, &cause);
    sd_bus_error_free(&cause);
    return session->ok;
}

/* NULL after a failure. */
static sd_bus_message *begin_call(struct session *session, const char *path, const char *interface,
                                  const char *method)
{
    sd_bus_message *call = NULL;
    if (session->ok)
        session_check(session, sd_bus_message_new_method_call(session->bus, &call, DESTINATION,
                                                              path, interface, method));
    return call;
}

bool session_call(struct session *session, const char *path, const char *interface,
                  const char *method, const char *first, const char *second)
{
    sd_bus_message *call = begin_call(session, path, interface, method);
    if (call &&
        session_check(session, first ? sd_bus_message_append(call, "ss", first, second) : 0))
        session_send(session, call);
    sd_bus_message_unref(call);
    return session->ok;
}

bool session_ask(struct session *session, const char *method, const char *types, ...)
{
    sd_bus_message *call = begin_call(session, MANAGER_PATH, MANAGER, method);
    va_list arguments;
    va_start(arguments, types);
    if (call && session_check(session, sd_bus_message_appendv(call, types, arguments)))
        session_send(session, call);
    va_end(arguments);
    sd_bus_message_unref(call);
    return session->ok;
}
