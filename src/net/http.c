#include "net/http.h"

#include <stdlib.h>
#include <string.h>

#include "net/failure.h"
#include "net/pool.h"
#include "net/trust.h"
#include "os/events.h"
#include "os/system.h"
#include "util/duration.h"

#define STALL_MS 50
#define HEADERS_MAX ((size_t)64 << 10)
#define QUOTE_MAX 60
#define SECOND_LOOK_MS 1000

struct net {
    CURLM *multi;
    bool (*interrupted)(void *context);
    void *context;
    struct http_call *running;
    bool keeps_connections;
    struct pool *pools;
};

struct http_call {
    struct net *net;
    struct http_call *next; /* in net->running */
    CURL *easy;             /* NULL once the call is done */
    struct pool *pool;      /* NULL if it has a connection of its own */
    struct curl_slist *request_headers;
    struct curl_slist *connect_to;
    char authority[ENDPOINT_URL_MAX];
    char name[96]; /* the method and the path, without its query */
    bool tls, unix_socket, has_client_cert;
    bool sent; /* over a connection of its pool */
    bool second_look;
    int64_t started, deadline, idle_ms, last_heard;
    bool (*stream)(void *context, const void *data, size_t size, struct error *err);
    void *stream_context;

    int status;
    struct buffer headers; /* name, NUL, value, NUL, and so on */
    struct buffer body;
    char address[64];
    char detail[CURL_ERROR_SIZE];
    struct error error;
};

struct net *net_new(bool (*interrupted)(void *context), void *context, struct error *err)
{
    struct net *net = calloc(1, sizeof *net);
    if (net && curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
        net->multi = curl_multi_init();
    if (!net || !net->multi) {
        free(net);
        error_set(err, ERR_SYSTEM, "libcurl did not start");
        return NULL;
    }
    net->interrupted = interrupted;
    net->context = context;
    return net;
}

/* Ends the transfer and keeps its outcome. */
static void finish(struct http_call *call)
{
    if (!call->easy)
        return;
    for (struct http_call **link = &call->net->running; *link; link = &(*link)->next)
        if (*link == call) {
            *link = call->next;
            break;
        }
    const char *address = NULL;
    if (!call->unix_socket &&
        curl_easy_getinfo(call->easy, CURLINFO_PRIMARY_IP, &address) == CURLE_OK)
        text_copy(call->address, sizeof call->address, address);
    curl_multi_remove_handle(call->net->multi, call->easy);
    curl_easy_cleanup(call->easy);
    call->easy = NULL;
    if (call->error.kind != ERR_NONE) /* its connection may lead nowhere by now */
        pool_retire(&call->net->pools, call->pool);
    pool_release(call->pool);
}

void net_keep_connections(struct net *net)
{
    net->keeps_connections = true;
}

void net_renew_connections(struct net *net, const struct endpoint *spared)
{
    pool_retire_all(&net->pools, spared);
}

void net_close_connections(struct net *net)
{
    net->keeps_connections = false;
    net_renew_connections(net, NULL);
}

void net_free(struct net *net)
{
    if (!net)
        return;
    while (net->running) {
        error_set(&net->running->error, ERR_INTERRUPTED, "abandoned");
        finish(net->running);
    }
    net_close_connections(net);
    /* No curl_global_cleanup(): the thread of an abandoned name lookup may still be running. */
    curl_multi_cleanup(net->multi);
    free(net);
}

static size_t on_header(char *line, size_t size, size_t length, void *context)
{
    (void)size;
    struct http_call *call = context;
    long status = 0;
    if (call->second_look)
        return length;
    call->last_heard = os_clock_ms();
    if (curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status) == CURLE_OK)
        call->status = (int)status;
    const char *colon = memchr(line, ':', length);
    if (!colon || memchr(line, '\0', length))
        return length;
    const char *value = colon + 1;
    const char *end = line + length;
    while (value < end && (*value == ' ' || *value == '\t'))
        value++;
    while (end > value && strchr(" \t\r\n", end[-1]))
        end--;
    buffer_append(&call->headers, line, (size_t)(colon - line));
    buffer_append(&call->headers, "", 1);
    buffer_append(&call->headers, value, (size_t)(end - value));
    if (buffer_append(&call->headers, "", 1))
        return length;
    error_set(&call->error, ERR_REPLY, "the reply's headers are over the limit of %zu KiB",
              HEADERS_MAX >> 10);
    return 0;
}

static size_t on_body(char *data, size_t size, size_t length, void *context)
{
    (void)size;
    struct http_call *call = context;
    if (call->second_look)
        return length;
    bool taken = call->stream && call->status == 200
                     ? call->stream(call->stream_context, data, length, &call->error)
                     : buffer_append(&call->body, data, length) ||
                           error_set(&call->error, ERR_REPLY,
                                     "the reply is over the limit of %zu MiB", HTTP_BODY_MAX >> 20);
    call->last_heard = os_clock_ms();
    return taken ? length : 0;
}

#define SET(option, value) (curl_easy_setopt(call->easy, (option), (value)) == CURLE_OK)

static bool set_own_connection(struct http_call *call)
{
    return SET(CURLOPT_FRESH_CONNECT, 1L) && SET(CURLOPT_FORBID_REUSE, 1L);
}

/* A server that rejects our certificate, or expects TLS, often just hangs up, and its reason is
 * lost in the reset. One bare request over TLS, with none of our headers, draws the reason out. */
static bool start_second_look(struct http_call *call)
{
    char url[ENDPOINT_URL_MAX + 16];
    text_format(url, sizeof url, "https://%s/", call->authority);
    curl_multi_remove_handle(call->net->multi, call->easy);
    call->second_look = true;
    /* Any certificate shows that the port speaks TLS, and on a busy host the system's CAs can take
     * longer to read than the look may last. */
    if (!call->tls)
        trust_nobody(call->easy);
    call->deadline = duration_min(call->deadline, os_clock_ms() + SECOND_LOOK_MS);
    return set_own_connection(call) && SET(CURLOPT_URL, url) && SET(CURLOPT_HTTPHEADER, NULL) &&
           SET(CURLOPT_HTTPGET, 1L) && SET(CURLOPT_CUSTOMREQUEST, NULL) &&
           SET(CURLOPT_NOBODY, 1L) && SET(CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           curl_multi_add_handle(call->net->multi, call->easy) == CURLM_OK;
}

static void set_expects_tls(struct http_call *call)
{
    error_set(&call->error, ERR_TLS, "this port speaks TLS: use %s",
              call->unix_socket ? "unixs:" : "https://");
}

static void transfer_ended(struct http_call *call, CURLcode code)
{
    /* libcurl has tried to repeat a call whose connection closed. The server may have acted on it,
     * which a refusal of the second connection must not hide. */
    if (call->sent && !call->second_look &&
        (code == CURLE_ABORTED_BY_CALLBACK || code == CURLE_COULDNT_CONNECT))
        code = CURLE_GOT_NOTHING;
    struct failure failure = {.code = code,
                              .detail = call->detail,
                              .tls = call->tls,
                              .unix_socket = call->unix_socket,
                              .has_client_cert = call->has_client_cert,
                              .reply_began = call->status != 0};
    curl_easy_getinfo(call->easy, CURLINFO_OS_ERRNO, &failure.os_error);
    if (call->second_look) {
        struct error seen = {0};
        if (code != CURLE_OK)
            failure_explain(&failure, &seen);
        if (seen.kind == ERR_TLS)
            call->error = seen;
        else if (!call->tls && (code == CURLE_OK || code == CURLE_PEER_FAILED_VERIFICATION))
            set_expects_tls(call);
    } else if (code == CURLE_OK) {
        if (!call->tls && call->status == 400 &&
            strstr(buffer_text(&call->body), "HTTP request to an HTTPS server"))
            set_expects_tls(call);
    } else if (call->error.kind == ERR_NONE && failure_explain(&failure, &call->error) &&
               start_second_look(call)) {
        return;
    }
    finish(call);
}

static int64_t due(const struct http_call *call)
{
    return call->idle_ms > 0 ? duration_min(call->deadline, call->last_heard + call->idle_ms)
                             : call->deadline;
}

/* Moves every transfer on, and says whether one ended. */
static bool advance(struct net *net)
{
    int count = 0;
    bool ended = false;
    curl_multi_perform(net->multi, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(net->multi, &count));) {
        char *call = NULL;
        if (message->msg != CURLMSG_DONE ||
            curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call) != CURLE_OK)
            continue;
        transfer_ended((struct http_call *)(void *)call, message->data.result);
        ended = true;
    }
    int64_t now = os_clock_ms();
    for (struct http_call *call = net->running, *next = NULL; call; call = next) {
        next = call->next;
        if (now < due(call))
            continue;
        if (call->error.kind == ERR_NONE && call->status != 0)
            error_set(&call->error, ERR_TIMEOUT, "the reply stalled");
        else if (call->error.kind == ERR_NONE)
            error_set(&call->error, ERR_TIMEOUT, "no answer in %s",
                      duration_show(now - call->started).text);
        finish(call);
        ended = true;
    }
    return ended;
}

static void wake(void *net)
{
    curl_multi_wakeup(((struct net *)net)->multi);
}

static bool may_go_on(const struct net *net, struct error *err)
{
    return !net->interrupted || !net->interrupted(net->context) ||
           error_set(err, ERR_INTERRUPTED, "interrupted");
}

static void block(struct net *net, int64_t deadline)
{
    /* With libcurl 7.88, a download over HTTP/2 sometimes stalls until the poll times out. A call
     * that has no limit is a watch, and has nothing to download. */
    int64_t most = MINUTES(1);
    for (const struct http_call *call = net->running; call; call = call->next) {
        deadline = duration_min(deadline, due(call));
        most = due(call) < NEVER ? STALL_MS : most;
    }
    int64_t left = duration_min(duration_max(deadline - os_clock_ms(), 0), most);
    int descriptor = os_events_descriptor();
    struct curl_waitfd events = {.fd = (curl_socket_t)descriptor, .events = CURL_WAIT_POLLIN};
    curl_multi_poll(net->multi, &events, descriptor >= 0 ? 1 : 0, (int)left, NULL);
    if (events.revents != 0)
        os_events_poll();
}

bool net_wait(struct net *net, int64_t deadline, struct error *err)
{
    os_events_set_waker(wake, net);
    bool going = may_go_on(net, err);
    if (going && !advance(net)) {
        block(net, deadline);
        advance(net);
    }
    os_events_set_waker(NULL, NULL);
    return going && may_go_on(net, err);
}

bool net_sleep(struct net *net, int64_t deadline, struct error *err)
{
    do {
        if (!net_wait(net, deadline, err))
            return false;
    } while (os_clock_ms() < deadline);
    return true;
}

static bool has_control_character(const char *text)
{
    for (; *text != '\0'; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            return true;
    return false;
}

static bool append(struct curl_slist **list, const char *line)
{
    struct curl_slist *longer = curl_slist_append(*list, line);
    if (longer)
        *list = longer;
    return longer != NULL;
}

static bool set_headers(struct http_call *call, const char *const *headers, struct error *err)
{
    for (; headers && *headers; headers++) {
        if (has_control_character(*headers))
            return error_set(err, ERR_USAGE, "the value for %.*s holds a control character",
                             (int)strcspn(*headers, ":"), *headers);
        if (!append(&call->request_headers, *headers))
            return false;
    }
    return append(&call->request_headers, "Expect:") &&
           SET(CURLOPT_HTTPHEADER, call->request_headers) && SET(CURLOPT_USERAGENT, "bowout");
}

static bool set_tls(struct http_call *call, const struct http_tls *tls, struct error *err)
{
    if (text_is_set(tls->cacert) && !trust_only(call->easy, tls->cacert, err))
        return false;
    call->has_client_cert = text_is_set(tls->cert);
    /* Without a password, OpenSSL would ask for an encrypted key's at the terminal. */
    return !call->has_client_cert ||
           (SET(CURLOPT_SSLCERT, tls->cert) && SET(CURLOPT_KEYPASSWD, "") &&
            (!text_is_set(tls->key) || SET(CURLOPT_SSLKEY, tls->key)));
}

static void format_authority(char *out, size_t size, const char *host, unsigned port)
{
    text_format(out, size, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

/* With a server name, the URL has that name and the connection goes to the endpoint. */
static bool set_address(struct http_call *call, const struct http_request *request,
                        struct error *err)
{
    const struct endpoint *endpoint = request->endpoint;
    const char *name = endpoint->tls && request->tls ? request->tls->server_name : NULL;
    bool renamed = name && *name != '\0';
    if (renamed && (strlen(name) > 255 || has_control_character(name) || strpbrk(name, " /\\@?#")))
        return error_set(err, ERR_USAGE, "'%.100s' is no TLS server name", name);
    if (!renamed)
        name = call->unix_socket ? "localhost" : endpoint->host;
    format_authority(call->authority, sizeof call->authority, name,
                     call->unix_socket ? 80 : endpoint->port);
    if (call->unix_socket)
        return SET(CURLOPT_UNIX_SOCKET_PATH, endpoint->host);
    if (!renamed)
        return true;
    char rule[ENDPOINT_URL_MAX] = "::";
    format_authority(rule + 2, sizeof rule - 2, endpoint->host, endpoint->port);
    return append(&call->connect_to, rule) && SET(CURLOPT_CONNECT_TO, call->connect_to);
}

static bool set_request(struct http_call *call, const struct http_request *request,
                        struct error *err)
{
    const char *method = request->method ? request->method : "GET";
    if (request->path[0] != '/' || has_control_character(request->path))
        return error_set(err, ERR_USAGE, "a request's path is not escaped");
    text_format(call->name, sizeof call->name, "%s %.*s", method, (int)strcspn(request->path, "?"),
                request->path);
    struct buffer url = {.limit = HEADERS_MAX};
    bool set = buffer_format(&url, "%s://%s%s", call->tls ? "https" : "http", call->authority,
                             request->path) &&
               SET(CURLOPT_URL, url.data) && SET(CURLOPT_PATH_AS_IS, 1L);
    buffer_free(&url);
    if (set && request->http2 &&
        !SET(CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE))
        return error_set(err, ERR_UNSUPPORTED, "this libcurl was built without HTTP/2");
    set = set && (request->http2 || SET(CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1));
    if (text_equal(method, "GET"))
        return set;
    return set && SET(CURLOPT_POSTFIELDSIZE, (long)request->body_size) &&
           SET(CURLOPT_COPYPOSTFIELDS, request->body_size > 0 ? request->body : "") &&
           SET(CURLOPT_CUSTOMREQUEST, method);
}

#if LIBCURL_VERSION_NUM >= 0x075000
/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is libcurl's. */
static int on_sending(void *context, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    struct http_call *call = context;
    bool again = call->sent && !call->second_look;
    call->sent = true;
    return again ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}
#endif

/* A stream or a watch would keep its pool's other connections open for as long as it lasts. */
static bool set_connection(struct http_call *call, const struct http_request *request)
{
    if (!call->net->keeps_connections || request->stream || request->deadline == NEVER ||
        !pool_is_supported(request->http2))
        return set_own_connection(call);
#if LIBCURL_VERSION_NUM >= 0x075000
    if (!SET(CURLOPT_PREREQFUNCTION, on_sending) || !SET(CURLOPT_PREREQDATA, call))
        return false;
#endif
    call->pool = pool_join(&call->net->pools, request->endpoint, call->easy);
    return call->pool && SET(CURLOPT_PIPEWAIT, (long)request->http2);
}

static bool set_transport(struct http_call *call)
{
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Or abandoning a call would wait for its name lookup. */
    curl_easy_setopt(call->easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    return SET(CURLOPT_PRIVATE, call) && SET(CURLOPT_ERRORBUFFER, call->detail) &&
           SET(CURLOPT_NOSIGNAL, 1L) && SET(CURLOPT_PROXY, "") &&
           SET(CURLOPT_HEADERFUNCTION, on_header) && SET(CURLOPT_HEADERDATA, call) &&
           SET(CURLOPT_WRITEFUNCTION, on_body) && SET(CURLOPT_WRITEDATA, call) &&
           SET(CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
}

struct http_call *http_start(struct net *net, const struct http_request *request, struct error *err)
{
    struct error failed = {ERR_SYSTEM, "libcurl cannot set the call up"};
    struct http_call *call = malloc(sizeof *call);
    if (!call) {
        *err = failed;
        return NULL;
    }
    int64_t now = os_clock_ms();
    *call = (struct http_call){.net = net,
                               .easy = curl_easy_init(),
                               .tls = request->endpoint->tls,
                               .unix_socket = request->endpoint->port == 0,
                               .started = now,
                               .deadline = request->deadline,
                               .idle_ms = request->idle_ms,
                               .last_heard = now,
                               .stream = request->stream,
                               .stream_context = request->stream_context,
                               .headers = {.limit = HEADERS_MAX},
                               .body = {.limit = HTTP_BODY_MAX}};
    if (!call->easy || !set_transport(call) || !set_connection(call, request) ||
        !set_address(call, request, &failed) || !set_request(call, request, &failed) ||
        !set_headers(call, request->headers, &failed) ||
        (call->tls && request->tls && !set_tls(call, request->tls, &failed)) ||
        curl_multi_add_handle(net->multi, call->easy) != CURLM_OK) {
        http_free(call);
        *err = failed;
        return NULL;
    }
    call->next = net->running;
    net->running = call;
    return call;
}

void http_free(struct http_call *call)
{
    if (!call)
        return;
    finish(call);
    for (struct curl_slist *header = call->request_headers; header; header = header->next)
        text_wipe(header->data, strlen(header->data));
    curl_slist_free_all(call->request_headers);
    curl_slist_free_all(call->connect_to);
    buffer_free(&call->headers);
    buffer_free(&call->body);
    free(call);
}

bool http_done(const struct http_call *call)
{
    return call->easy == NULL;
}

bool http_result(const struct http_call *call, struct error *err)
{
    if (call->error.kind == ERR_NONE)
        return true;
    *err = call->error;
    return false;
}

const char *http_peer_address(const struct http_call *call)
{
    return call->address;
}

bool http_hung_up(const struct http_call *call)
{
    return call->second_look;
}

int http_status(const struct http_call *call)
{
    return call->status;
}

const struct buffer *http_body(const struct http_call *call)
{
    return &call->body;
}

struct http_gist http_gist(const struct http_call *call, bool quotes)
{
    struct http_gist gist;
    char start[QUOTE_MAX + 1] = "";
    for (size_t i = 0; i < call->body.length && i < QUOTE_MAX; i++)
        start[i] =
            (char)(call->body.data[i] >= ' ' && call->body.data[i] <= '~' ? call->body.data[i]
                                                                          : '?');
    text_format(gist.text, sizeof gist.text, "in reply to %s", call->name);
    if (quotes && call->status)
        text_append(gist.text, sizeof gist.text, ": HTTP %d '%s'", call->status, start);
    return gist;
}

const char *http_header(const struct http_call *call, const char *name)
{
    const char *found = NULL;
    for (size_t at = 0; !call->headers.failed && at < call->headers.length;) {
        const char *key = call->headers.data + at;
        const char *value = key + strlen(key) + 1;
        if (text_equal_nocase(key, name))
            found = value;
        at += strlen(key) + strlen(value) + 2;
    }
    return found;
}

bool http_wait(struct http_call *call, struct error *err)
{
    while (!http_done(call))
        if (!net_wait(call->net, NEVER, err))
            return false;
    return true;
}

struct http_call *http_fetch(struct net *net, const struct http_request *request, struct error *err)
{
    struct http_call *call = http_start(net, request, err);
    if (call && http_wait(call, err) && http_result(call, err))
        return call;
    http_free(call);
    return NULL;
}

bool http_is_word(const char *text)
{
    for (; *text != '\0'; text++)
        if (*text <= ' ' || *text > '~')
            return false;
    return true;
}

bool http_escape(struct buffer *out, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    out->failed |= escaped == NULL;
    bool added = escaped && buffer_append_text(out, escaped);
    curl_free(escaped);
    return added;
}
