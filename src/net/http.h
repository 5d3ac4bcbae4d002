/* HTTP calls, many at once, on libcurl's multi interface. Certificates are always verified, no
 * proxy is taken from the environment, and no redirect is followed. Nothing here, a name lookup
 * included, outlasts its deadline, which is a time on os_clock_ms(). */
#ifndef BOWOUT_NET_HTTP_H
#define BOWOUT_NET_HTTP_H

#include "net/endpoint.h"
#include "util/buffer.h"

#define HTTP_BODY_MAX ((size_t)4 << 20)

struct net;

/* `interrupted` (which may be NULL) is asked before and after each wait; while it says yes, waits
 * end with ERR_INTERRUPTED. Stop events wake a wait (os/events.h). Several may exist at once. */
struct net *net_new(bool (*interrupted)(void *context), void *context, struct error *err);
void net_free(struct net *net);

/* Runs the calls in progress until one ends or `deadline` comes; with none it is a sleep. False
 * only when interrupted. It may return early: callers loop on their condition. */
bool net_wait(struct net *net, int64_t deadline, struct error *err);

/* Runs them until `deadline` whatever ends meanwhile. False only when interrupted. */
bool net_sleep(struct net *net, int64_t deadline, struct error *err);

/* A call has a connection of its own, but between these two, calls to one endpoint may share one.
 * An idle connection can hold up a server's exit, so close them before any wait for something else.
 * Either way no call is sent twice. */
void net_keep_connections(struct net *net);
void net_close_connections(struct net *net);

/* Later calls use no connection that is open now, but for those to `spared`, which may be NULL.
 * Only a new connection shows that a server still accepts clients. */
void net_renew_connections(struct net *net, const struct endpoint *spared);

/* Paths of PEM files. Any may be NULL or "". */
struct http_tls {
    const char *cacert; /* a file or a folder */
    const char *cert;
    const char *key;
    const char *server_name; /* verify this name instead of the endpoint's host */
};

/* http_start() copies all that it needs of this. */
struct http_request {
    const struct endpoint *endpoint;
    const struct http_tls *tls;
    const char *method;
    const char *path;           /* with its query, already escaped */
    const char *const *headers; /* "Name: value", ended by NULL; may be NULL; never logged */
    const void *body;
    size_t body_size;
    bool http2; /* with prior knowledge */
    int64_t deadline;
    /* If set, the body of a 200 reply goes here as it comes, and has no limit. The call then ends
     * when nothing has come for `idle_ms`, if that is set, or when this returns false. */
    bool (*stream)(void *context, const void *data, size_t size, struct error *err);
    void *stream_context;
    int64_t idle_ms;
};

struct http_call;

/* The caller frees the call, which abandons it if it is still in progress. */
struct http_call *http_start(struct net *net, const struct http_request *request,
                             struct error *err);
void http_free(struct http_call *call);

bool http_done(const struct http_call *call);
/* Runs the calls in progress until this one is done. False only when interrupted. */
bool http_wait(struct http_call *call, struct error *err);

/* Of a call that is done: true if a whole reply came, whatever its status. Otherwise ERR_DOWN,
 * ERR_TIMEOUT, ERR_TLS, ERR_NETWORK or ERR_REPLY, in a few words that name the cause and not the
 * URL: "connection refused". */
bool http_result(const struct http_call *call, struct error *err);

/* The numeric address that the call connected to; "" for none, or a unix socket. */
const char *http_peer_address(const struct http_call *call);

/* Did the server take the connection, and then close it without a reply? */
bool http_hung_up(const struct http_call *call);

int http_status(const struct http_call *call);
const struct buffer *http_body(const struct http_call *call);
/* A header or trailer, whatever its case; NULL if the reply has none. */
const char *http_header(const struct http_call *call, const char *name);

/* For an error about a reply: names the call and, if it `quotes`, the status and the start of the
 * body. The text is printable. */
struct http_gist {
    char text[192];
};
struct http_gist http_gist(const struct http_call *call, bool quotes);

/* Does this status mean "not now", from the server or from a proxy before it? */
static inline bool http_is_busy(int status)
{
    return status == 429 || (status >= 502 && status <= 504);
}

/* Starts a call and waits for it. NULL unless http_result() would be true. */
struct http_call *http_fetch(struct net *net, const struct http_request *request,
                             struct error *err);

/* Is it all printable ASCII, with no space? Then it fits a header and a log line as it is. */
bool http_is_word(const char *text);

/* Appends `text`, percent-encoded for a path segment or a query value. */
bool http_escape(struct buffer *out, const char *text);

#endif
