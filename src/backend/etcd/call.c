#include "backend/etcd/call.h"

#include <stdlib.h>

#include "util/duration.h"

const struct etcd_call ETCD_STATUS_CALL = {.method = "Maintenance/Status", .open_to_all = true};
const struct etcd_call ETCD_LIST_CALL = {.method = "Cluster/MemberList", .open_to_all = true};

int64_t etcd_pace(const struct etcd *etcd, int64_t usual_ms)
{
    return capabilities_pace(&etcd->backend.capabilities, usual_ms);
}

bool etcd_is_local(const struct etcd *etcd, const struct endpoint *endpoint)
{
    return text_equal(endpoint->url, etcd->config.endpoint.url);
}

bool etcd_may_trust(const struct etcd *etcd, const struct endpoint *endpoint)
{
    return endpoint->tls || !etcd->config.endpoint.tls;
}

struct http_tls etcd_tls_for(const struct etcd *etcd, const struct endpoint *endpoint)
{
    struct http_tls tls = etcd->config.tls;
    if (!etcd_is_local(etcd, endpoint) && !etcd->config.server_name_for_peers)
        tls.server_name = NULL;
    return tls;
}

bool etcd_call_start(struct etcd *etcd, const struct endpoint *endpoint, struct etcd_call *call,
                     int64_t deadline, struct error *err)
{
    etcd_call_end(call);
    call->fault = ETCD_FAULT_OTHER;
    /* Between applying its own removal and exiting, etcd panics on this call (etcd issue 21966). */
    if (etcd->self_removed && etcd_is_local(etcd, endpoint) &&
        text_equal(call->method, ETCD_STATUS_CALL.method))
        return error_set(err, ERR_DOWN, "it has been removed from the cluster, and is exiting");
    size_t size = call->request ? protobuf_c_message_get_packed_size(call->request) : 0;
    unsigned char *body = malloc(GRPC_PREFIX_SIZE + size);
    if (!body)
        return error_set(err, ERR_SYSTEM, "out of memory");
    grpc_write_prefix(body, size);
    if (call->request)
        protobuf_c_message_pack(call->request, body + GRPC_PREFIX_SIZE);

    char path[96];
    char token[ETCD_TOKEN_MAX + 8];
    const char *headers[5] = {"content-type: application/grpc", "te: trailers"};
    size_t count = 2;
    text_format(path, sizeof path, "/etcdserverpb.%s", call->method);
    text_format(token, sizeof token, "token: %s", etcd->token);
    if (call->needs_leader)
        headers[count++] = "hasleader: true";
    if (*etcd->token && etcd_may_trust(etcd, endpoint))
        headers[count] = token;

    struct http_tls tls = etcd_tls_for(etcd, endpoint);
    struct http_request request = {.endpoint = endpoint,
                                   .tls = &tls,
                                   .method = "POST",
                                   .path = path,
                                   .headers = headers,
                                   .body = body,
                                   .body_size = GRPC_PREFIX_SIZE + size,
                                   .http2 = true,
                                   .deadline = deadline,
                                   .stream = call->stream ? grpc_stream_feed : NULL,
                                   .stream_context = call->stream,
                                   .idle_ms = call->idle_ms};
    call->http = http_start(etcd->config.net, &request, err);
    text_wipe(token, sizeof token);
    text_wipe(body, request.body_size);
    free(body);
    return call->http != NULL;
}

bool etcd_call_failed(const struct etcd_call *call, const struct endpoint *endpoint,
                      struct error *err)
{
    if (call->http && http_done(call->http) &&
        (err->kind == ERR_REPLY ||
         (err->kind == ERR_UNAVAILABLE && call->fault == ETCD_FAULT_OTHER)))
        error_set(err, err->kind, "%s (%s)", err->text, http_gist(call->http, !call->secret).text);
    return error_wrap(err, "%s", endpoint->url);
}

bool etcd_call_result(struct etcd_call *call, struct error *err)
{
    struct grpc_status status;
    if (!grpc_result(call->http, &status, err))
        return false;
    if (status.code != GRPC_OK) {
        call->fault = etcd_read_fault(&status, err);
        return false;
    }
    const struct buffer *body = http_body(call->http);
    return call->stream ||
           grpc_unframe(body->data, body->length, &call->reply, &call->reply_size, err);
}

void etcd_call_end(struct etcd_call *call)
{
    http_free(call->http);
    call->http = NULL;
    call->reply = NULL;
    call->reply_size = 0;
}
