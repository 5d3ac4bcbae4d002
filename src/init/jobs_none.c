/* For Windows, and for a build without libsystemd. */
#include "init/jobs.h"

static bool unsupported(struct error *err)
{
    return error_set(err, ERR_UNSUPPORTED, "only systemd can put a restart or reboot off");
}

bool init_has_waiter(void)
{
    return false;
}

bool init_start_waiter(bool afresh, struct error *err)
{
    (void)afresh;
    return unsupported(err);
}

void init_stop_now(const char *unit, int64_t deadline)
{
    (void)unit;
    (void)deadline;
}

void init_rearm_gates(void)
{
}

enum init_stop_reason init_read_shutdown(char target[INIT_UNIT_MAX])
{
    target[0] = '\0';
    return init_read_stop_reason(NULL);
}

bool init_cancel_shutdown(struct error *err)
{
    return unsupported(err);
}

bool init_begin_shutdown(const char *target, struct error *err)
{
    (void)target;
    return unsupported(err);
}

bool init_read_restart(const char *unit, struct init_restart *restart, struct error *err)
{
    (void)unit;
    *restart = (struct init_restart){0};
    return unsupported(err);
}

bool init_has_news(void)
{
    return true;
}

void init_stop_listening(void)
{
}

bool init_is_running(const char *unit)
{
    (void)unit;
    return false;
}

bool init_hold_restart(const char *unit, struct error *err)
{
    (void)unit;
    return unsupported(err);
}

bool init_release_restart(const char *unit, bool cancel, struct error *err)
{
    (void)unit;
    (void)cancel;
    return unsupported(err);
}

bool init_restart_unit(const char *unit, struct error *err)
{
    (void)unit;
    return unsupported(err);
}

int64_t init_usual_stop_ms(void)
{
    return 0;
}
