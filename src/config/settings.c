#include "config/settings.h"

#include "util/duration.h"

const char *settings_origin(const struct settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->origin_count; i++)
        if (text_equal(settings->origins[i].name, name))
            return settings->origins[i].origin;
    return NULL;
}

bool settings_single_out_server(const struct settings *settings)
{
    return settings->server || settings->endpoint || settings->pid || settings->pidfile ||
           settings->unit || settings->server_config || text_equal(settings->backend, "none");
}

int64_t settings_budget_ms(const struct settings *settings)
{
    int64_t wait = settings->wait_ms >= 0 ? settings->wait_ms : SETTINGS_EVENT_WAIT_MS;
    return wait + settings->timeout_ms + settings->kill_after_ms;
}
