#include "daemon/daemon.h"

#include <microhttpd.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/api/route.h"
#include "os/events.h"
#include "os/system.h"
#include "os/textfile.h"
#include "util/duration.h"
#include "util/log.h"

#define CONNECTIONS_MAX 256U
#define CONNECTIONS_MIN 2U
#define CONNECTION_MEMORY ((size_t)16 << 10)
#define IDLE_SECONDS 10U
#define LAST_REPLIES_MS 250

#if MHD_VERSION < 0x00097002
typedef int handler_result;
#else
typedef enum MHD_Result handler_result;
#endif

struct api {
    const struct settings *settings;
    struct board *board;
    struct os_address address;
    struct MHD_Daemon *server; /* NULL until the socket is open */
    bool warned;
    atomic_uint pending; /* replies to a drain or resume that have not been sent yet */
    /* Only the API's thread uses these. */
    struct daemon_report report;
    bool token_warned;
};

/* One request, from its headers to the end of its reply. */
struct exchange {
    struct ticket ticket; /* first, so that a ticket leads back here */
    struct MHD_Connection *connection;
    enum route route;
    bool submitted;
    struct buffer body;
};

static void park(struct ticket *ticket)
{
    MHD_suspend_connection(((struct exchange *)ticket)->connection);
}

static void wake(struct ticket *ticket)
{
    MHD_resume_connection(((struct exchange *)ticket)->connection);
}

/* Frees the reply. MHD_NO closes the connection. */
static handler_result send_reply(struct MHD_Connection *connection, struct api_reply *reply)
{
    struct MHD_Response *response =
        reply->body.failed ? NULL
                           : MHD_create_response_from_buffer(reply->body.length, reply->body.data,
                                                             MHD_RESPMEM_MUST_COPY);
    buffer_free(&reply->body);
    if (!response)
        return MHD_NO;
    bool ok = MHD_add_response_header(response, "Content-Type", reply->content_type) &&
              MHD_add_response_header(response, "Cache-Control", "no-store") &&
              (!reply->allow || MHD_add_response_header(response, "Allow", reply->allow)) &&
              (reply->status != MHD_HTTP_UNAUTHORIZED ||
               MHD_add_response_header(response, "WWW-Authenticate", "Bearer")) &&
              MHD_queue_response(connection, reply->status, response);
    MHD_destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}

static handler_result answer(struct api *api, struct exchange *exchange)
{
    struct api_reply reply;
    if (exchange->route == ROUTE_HEALTH) {
        api_reply_health(&reply);
    } else if (exchange->ticket.job.kind == JOB_LOOK) {
        board_read(api->board, &api->report);
        api_reply_report(&reply, exchange->route, &api->report,
                         os_clock_ms() - api->report.sighted_at);
    } else {
        api_reply_outcome(&reply, &exchange->ticket.job, &exchange->ticket.outcome);
    }
    return send_reply(exchange->connection, &reply);
}

/* The file is read for each use, so that a token can be changed without restarting the server.
 * `token` is "" if there is none. The caller wipes it. */
static void read_token(struct api *api, char token[TARGET_SECRET_MAX])
{
    const char *path = api->settings->api_token_file;
    struct error err;
    token[0] = '\0';
    bool failed = path && !textfile_read_secret(path, token, TARGET_SECRET_MAX, &err);
    if (failed && !api->token_warned)
        log_warning("--api-token-file: %s; until that is mended, the API refuses to drain or "
                    "resume over TCP",
                    err.text);
    api->token_warned = failed;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static handler_result dispatch(struct api *api, struct exchange *exchange, const char *method,
                               const char *path, size_t body_size)
{
    struct MHD_Connection *connection = exchange->connection;
    char token[TARGET_SECRET_MAX] = "";
    if (text_equal(method, "POST"))
        read_token(api, token);
    struct api_policy policy = {
        .trusted = api->address.family == OS_FAMILY_UNIX,
        .fleetlock = api->settings->fleetlock,
        .token = token,
    };
    struct api_request request = {
        .method = method,
        .path = path,
        .has_query = MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, NULL, NULL) > 0,
        .authorization = header(connection, "Authorization"),
        .fleetlock_header = header(connection, "fleet-lock-protocol"),
        .body = exchange->body.data,
        .body_size = body_size,
    };
    struct api_refusal refusal;
    bool ok = route_request(&policy, &request, &exchange->route, &exchange->ticket.job, &refusal);
    text_wipe(token, sizeof token);
    if (!ok) {
        struct api_reply reply;
        api_reply_refusal(&reply, &refusal);
        return send_reply(connection, &reply);
    }
    exchange->submitted = true;
    if (exchange->ticket.job.kind != JOB_LOOK)
        api->pending++;
    if (exchange->route != ROUTE_HEALTH && board_submit(api->board, &exchange->ticket))
        return MHD_YES; /* we are called again once it is woken */
    return answer(api, exchange);
}

static bool announces_too_much(struct MHD_Connection *connection)
{
    const char *text = header(connection, "Content-Length");
    uint64_t length = 0;
    return text && text_to_u64(text, 10, &length) && length > API_BODY_MAX;
}

static handler_result handle(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_size, void **own)
{
    (void)version;
    struct api *api = context;
    struct exchange *exchange = *own;
    if (!exchange) {
        *own = exchange = malloc(sizeof *exchange);
        if (!exchange)
            return MHD_NO;
        *exchange = (struct exchange){.ticket = {.park = park, .wake = wake},
                                      .connection = connection,
                                      .body = {.limit = API_BODY_MAX}};
        return announces_too_much(connection)
                   ? dispatch(api, exchange, method, path, API_BODY_MAX + 1)
                   : MHD_YES;
    }
    if (*upload_size > 0) {
        /* No reply can be queued in the middle of a body, so one that outgrows the limit
         * unannounced loses its connection. */
        bool kept = buffer_append(&exchange->body, upload, *upload_size);
        *upload_size = 0;
        return kept ? MHD_YES : MHD_NO;
    }
    return exchange->submitted ? answer(api, exchange)
                               : dispatch(api, exchange, method, path, exchange->body.length);
}

static void completed(void *context, struct MHD_Connection *connection, void **own,
                      enum MHD_RequestTerminationCode how)
{
    (void)connection;
    (void)how;
    struct api *api = context;
    struct exchange *exchange = *own;
    if (!exchange)
        return;
    if (exchange->submitted && exchange->ticket.job.kind != JOB_LOOK)
        api->pending--;
    buffer_free(&exchange->body);
    free(exchange);
    *own = NULL;
}

static void remove_socket_file(const struct api *api)
{
    struct error err;
    if (api->address.family == OS_FAMILY_UNIX && !os_file_remove(api->address.path, &err))
        log_warning("%s", err.text);
}

/* A quarter of our descriptors at most, so that a stop always finds its own. */
static unsigned connection_limit(void)
{
    unsigned share = os_socket_allowance() / 4;
    if (share < CONNECTIONS_MIN)
        return CONNECTIONS_MIN;
    return share < CONNECTIONS_MAX ? share : CONNECTIONS_MAX;
}

static bool start(struct api *api, struct error *err)
{
    intptr_t listener = 0;
    if (!os_socket_listen(&api->address, &listener, err))
        return false;
    unsigned flags = MHD_USE_INTERNAL_POLLING_THREAD | MHD_ALLOW_SUSPEND_RESUME;
    if (MHD_is_feature_supported(MHD_FEATURE_POLL))
        flags |= MHD_USE_POLL;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)connection_limit(), NULL},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, (intptr_t)connection_limit() / 2, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    api->server = MHD_start_daemon(flags, 0, NULL, NULL, handle, api, MHD_OPTION_ARRAY, options,
                                   MHD_OPTION_NOTIFY_COMPLETED, completed, api, MHD_OPTION_END);
    if (api->server)
        return true;
    os_socket_close(listener);
    remove_socket_file(api);
    return error_set(err, ERR_SYSTEM, "libmicrohttpd did not start");
}

static bool try_listen(void *context)
{
    struct api *api = context;
    struct error err;
    char token[TARGET_SECRET_MAX];
    read_token(api, token); /* for its warning */
    text_wipe(token, sizeof token);
    bool any_port = api->address.family != OS_FAMILY_UNIX && api->address.port == 0;
    if (!start(api, &err)) {
        if (!api->warned)
            log_warning("cannot listen on %s: %s; going on without the API until that works",
                        api->settings->listen, err.text);
        api->warned = true;
        return false;
    }
    if (any_port)
        log_info("the API listens on %s, as port %u", api->settings->listen, api->address.port);
    else
        log_info("the API listens on %s", api->settings->listen);
    return true;
}

static void stop(struct api *api)
{
    /* This wakes every parked request, which libmicrohttpd insists on. */
    board_set_activity(api->board, ACTIVITY_STOPPING);
    if (!api->server)
        return;
    int64_t deadline = os_clock_ms() + LAST_REPLIES_MS;
    while (api->pending > 0 && os_clock_ms() < deadline)
        os_events_wait(os_clock_ms() + 2);
    remove_socket_file(api);
    MHD_stop_daemon(api->server);
}

static bool read_options(const struct settings *settings, struct os_address *address,
                         struct error *err)
{
    if (!settings->listen)
        return !settings->fleetlock ||
               error_set(err, ERR_USAGE, "--fleetlock needs --listen with a loopback address");
    if (!api_address_parse(settings->listen, address, err))
        return error_wrap(err, "--listen %s", settings->listen);
    if (settings->fleetlock && !api_address_is_local(address))
        return error_set(err, ERR_USAGE,
                         "--fleetlock needs a loopback address or a unix socket, not %s: the "
                         "protocol has no authentication",
                         settings->listen);
    return true;
}

bool api_check(const struct settings *settings, struct error *err)
{
    struct os_address address;
    return read_options(settings, &address, err);
}

int api_serve_during(const struct server_choice *choice, const struct settings *settings,
                     int (*loop)(struct daemon *daemon, void *context), void *context)
{
    struct api *api = calloc(1, sizeof *api);
    struct daemon *daemon = daemon_new(choice, settings);
    struct error err;
    int status = EXIT_FAILED;
    if (!api || !daemon) {
        log_error("out of memory");
    } else if (!read_options(settings, &api->address, &err)) {
        log_error("%s", err.text);
        status = EXIT_USAGE;
    } else {
        api->settings = settings;
        api->board = daemon->board;
        daemon->listen = settings->listen ? try_listen : NULL;
        daemon->listen_context = api;
        status = loop(daemon, context);
        stop(api);
    }
    daemon_free(daemon);
    free(api);
    return status;
}
