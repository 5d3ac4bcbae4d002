#include "config/settings.h"

#include "util/text.h"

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
