/* The server that the daemon stands beside, as it is at this moment. */
#include "daemon/daemon.h"

#include "init/jobs.h"
#include "os/events.h"

bool daemon_must_end(void *context)
{
    struct daemon *daemon = context;
    return os_events_poll() > 0 || (daemon->process && !os_process_running(daemon->process));
}

struct server *daemon_find_server(struct daemon *daemon, struct error *err)
{
    if (daemon->settings.unit && !daemon->trusted &&
        !(daemon->settings.group && init_is_running(daemon->settings.unit))) {
        /* Discovery could find another unit's server. */
        error_set(err, ERR_DOWN, "%s is not running", daemon->settings.unit);
        return NULL;
    }
    daemon->choice.process = daemon->trusted ? daemon->process : NULL;
    struct server *server = server_open(&daemon->choice, err);
    if (server && server->backend) {
        daemon->store = server->store;
        text_copy(daemon->endpoint, sizeof daemon->endpoint, server->target.endpoint.url);
    }
    return server;
}

struct server *daemon_open_server(struct daemon *daemon, struct error *err)
{
    struct server *server = daemon_find_server(daemon, err);
    if (!server || server_is_usable(server, err))
        return server;
    server_close(server);
    return NULL;
}
