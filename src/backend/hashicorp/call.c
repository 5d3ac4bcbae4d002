/* One call to one server: the token, the status and the JSON. */
#include <stdlib.h>
#include <string.h>

#include "backend/hashicorp/hashicorp.h"

#define HEADER_MAX 8192
#define PATH_LENGTH_MAX 4096

bool call_may_have_token(const struct hashicorp *api, const struct route *route)
{
    return route->origin == ROUTE_LOCAL ||
           (route->proven && (route->endpoint.tls || !api->config.endpoint.tls));
}

static struct http_tls tls_for(const struct hashicorp *api, const struct route *route)
{
    struct http_tls tls = api->config.tls;
    if (route->origin != ROUTE_LOCAL && !api->config.server_name_for_peers)
        tls.server_name = NULL;
    if (route->by_role)
        tls.server_name = api->shared_name;
    return tls;
}

struct http_call *call_start(struct hashicorp *api, const struct route *route,
                             const struct call *call, int64_t deadline, struct error *err)
{
    struct buffer token = {.limit = HEADER_MAX};
    const char *headers[3] = {NULL};
    size_t count = 0;
    if (call->right != RIGHT_NONE && text_is_set(api->config.token) &&
        call_may_have_token(api, route)) {
        buffer_format(&token, "%s: %s", api->flavour->token_header, api->config.token);
        headers[count++] = buffer_text(&token);
    }
    char *body = call->body ? json_dumps(call->body, JSON_COMPACT) : NULL;
    if (body)
        headers[count] = "Content-Type: application/json";

    struct http_tls tls = tls_for(api, route);
    struct http_request request = {.endpoint = &route->endpoint,
                                   .tls = &tls,
                                   .method = call->method ? call->method : "GET",
                                   .path = call->path,
                                   .headers = headers,
                                   .body = body,
                                   .body_size = body ? strlen(body) : 0,
                                   .deadline = deadline,
                                   .stream = call->stream,
                                   .stream_context = call->stream_context,
                                   .idle_ms = call->idle_ms};
    struct http_call *http = NULL;
    if (token.failed || (call->body && !body))
        error_set(err, ERR_SYSTEM, "there is no room for the request");
    else
        http = http_start(api->config.net, &request, err);
    buffer_free(&token);
    free(body);
    return http;
}

void call_name_right(const struct hashicorp *api, enum right right, const char *node, char *out,
                     size_t size)
{
    const char *rule = api->flavour->rights[right];
    const char *mark = rule ? strstr(rule, "NODE") : NULL;
    if (mark && text_is_set(node))
        text_format(out, size, "%.*s%s%s", (int)(mark - rule), rule, node, mark + strlen("NODE"));
    else
        text_copy(out, size, rule);
}

static void explain_denial(const struct hashicorp *api, const struct route *route, enum right right,
                           struct error *err)
{
    char rule[MEMBER_NAME_MAX + 64];
    call_name_right(api, right, api->self.identity.name, rule, sizeof rule);
    if (!rule[0])
        return;
    if (!text_is_set(api->config.token))
        error_set(err, ERR_DENIED, "%s (this needs %s, and no token was given: pass --token-file)",
                  err->text, rule);
    else if (!call_may_have_token(api, route))
        error_set(err, ERR_DENIED,
                  "%s (the token for an https endpoint is not sent over http; this needs %s)",
                  err->text, rule);
    else if (strstr(err->text, "ermission"))
        error_set(err, ERR_DENIED, "%s (the token %slacks %s; `bowout check` prints the policy)",
                  err->text, api->hides_expiry ? "has expired, or " : "", rule);
    else
        error_set(err, ERR_DENIED, "%s (the token is not valid in this cluster; this needs %s)",
                  err->text, rule);
}

static bool read_answer(const struct hashicorp *api, const struct call *call,
                        const struct http_call *http, struct answer *answer, struct error *err)
{
    const struct buffer *body = http_body(http);
    const char *token = api->config.token;
    const char *index_header = api->flavour->index_header;
    answer->gist = http_gist(http, !call->is_login &&
                                       (!text_is_set(token) || !strstr(buffer_text(body), token)));
    if (!http_result(http, err))
        return false;
    int status = answer->status = http_status(http);
    bool expected = status == 200 || status == 204 || status == call->also;
    if (expected && status == 404 && index_header)
        return http_header(http, index_header) ||
               reply_malformed(err, "its 404 is not the server's word on a key");
    if (expected && (call->stream || status == 204 ||
                     (call->ignore_body && (status != 200 || body->length == 0))))
        return true;
    answer->json = expected ? reply_parse(body->data, body->length, err) : NULL;
    if (expected && status == 404 && !answer->json)
        return reply_malformed(err, "its 404 is not the server's word on a key");
    /* A limit on the rate of requests has the same status as autopilot's report of ill health, and
     * a mount that Vault lacks the same as a key that it lacks. */
    if (status != 200 &&
        (!answer->json || json_array_size(json_object_get(answer->json, "errors")) > 0 ||
         (status == 429 && !json_object_get(answer->json, "Servers")))) {
        answer->gist = http_gist(http, false);
        return api->flavour->dialect->read_failure(status, buffer_text(body), err);
    }
    /* Consul reports a transaction that lacks a right as a conflict, with the cause inside. */
    const json_t *first = json_array_get(json_object_get(answer->json, "Errors"), 0);
    if (first && !reply_failure(status, reply_text(first, "What"), err) && err->kind == ERR_DENIED)
        return false;
    return answer->json && (!call->ignore_body || answer_close(answer, true, err));
}

bool call_finish(struct hashicorp *api, struct route *route, const struct call *call,
                 const struct http_call *http, struct answer *answer, struct error *err)
{
    *answer = (struct answer){.route = route};
    if (read_answer(api, call, http, answer, err))
        return true;
    if (err->kind == ERR_DENIED)
        explain_denial(api, route, call->right, err);
    return answer_close(answer, false, err);
}

static bool call_once(struct hashicorp *api, struct route *route, const struct call *call,
                      int64_t deadline, struct answer *answer, struct error *err)
{
    *answer = (struct answer){.route = route};
    struct http_call *http = call_start(api, route, call, deadline, err);
    bool answered =
        http && http_wait(http, err) && call_finish(api, route, call, http, answer, err);
    if (answered && route->origin == ROUTE_LOCAL)
        text_copy(api->backend.address, sizeof api->backend.address, http_peer_address(http));
    http_free(http);
    return answered;
}

bool call_route(struct hashicorp *api, struct route *route, const struct call *call,
                int64_t deadline, struct answer *answer, struct error *err)
{
    const struct dialect *dialect = api->flavour->dialect;
    struct error ignored;
    *answer = (struct answer){.route = route};
    if (call->right == RIGHT_NONE || !dialect->log_in)
        return call_once(api, route, call, deadline, answer, err);
    return dialect->log_in(api, route, false, deadline, err) &&
           (call_once(api, route, call, deadline, answer, err) ||
            (answer->status == 403 && dialect->log_in(api, route, true, deadline, &ignored) &&
             call_once(api, route, call, deadline, answer, err)));
}

bool answer_close(struct answer *answer, bool understood, struct error *err)
{
    json_decref(answer->json);
    answer->json = NULL;
    if (!understood && (err->kind == ERR_REPLY || answer->status == 429))
        error_set(err, err->kind, "%s (%s)", err->text, answer->gist.text);
    return understood || error_wrap(err, "%s", answer->route->endpoint.url);
}

bool call_path(struct buffer *path, const char *prefix, const char *value, struct error *err)
{
    *path = (struct buffer){.limit = PATH_LENGTH_MAX};
    return (buffer_append_text(path, prefix) && http_escape(path, value)) ||
           error_set(err, ERR_SYSTEM, "there is no room for the request");
}
