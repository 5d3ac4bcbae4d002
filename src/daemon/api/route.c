#include "daemon/api/route.h"

#include <jansson.h>
#include <string.h>

#include "util/duration.h"

#define FLEETLOCK_TEXT_MAX 200

static const struct path {
    const char *text;
    enum route route;
    enum job_kind kind;
    bool fleetlock;
} PATHS[] = {
    {"/healthz", ROUTE_HEALTH, JOB_LOOK, false},
    {"/readyz", ROUTE_READY, JOB_LOOK, false},
    {"/metrics", ROUTE_METRICS, JOB_LOOK, false},
    {"/v1/status", ROUTE_STATUS, JOB_LOOK, false},
    {"/v1/drain", ROUTE_DRAIN, JOB_DRAIN, false},
    {"/v1/resume", ROUTE_RESUME, JOB_RESUME, false},
    {"/v1/pre-reboot", ROUTE_PRE_REBOOT, JOB_DRAIN, true},
    {"/v1/steady-state", ROUTE_STEADY_STATE, JOB_RESUME, true},
};

PRINTF_LIKE(4, 5)
static bool refuse(struct api_refusal *refusal, unsigned status, const char *code,
                   const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_vformat(refusal->why, sizeof refusal->why, format, args);
    va_end(args);
    refusal->status = status;
    refusal->code = code;
    return false;
}

/* The time that this takes depends on the length of the guess, and not on what is right in it. */
static bool is_token(const char *guess, const char *token)
{
    size_t guess_length = strlen(guess);
    size_t token_length = strlen(token);
    volatile size_t difference = guess_length ^ token_length;
    for (size_t i = 0; i < guess_length; i++)
        difference |= (unsigned char)(guess[i] ^ token[i % token_length]);
    return difference == 0;
}

static bool authorize(const struct api_policy *policy, const char *header,
                      struct api_refusal *refusal)
{
    if (policy->trusted)
        return true;
    if (!text_is_set(policy->token))
        return refuse(refusal, 403, "forbidden",
                      "no token is set, so nothing can be changed over TCP; give bowout a "
                      "readable --api-token-file, or a unix socket");
    char scheme[sizeof "Bearer "];
    text_copy(scheme, sizeof scheme, header);
    if (!text_equal_nocase(scheme, "Bearer "))
        return refuse(refusal, 401, "unauthorized", "send the header Authorization: Bearer TOKEN");
    const char *guess = header + strlen(scheme);
    return is_token(guess + strspn(guess, " "), policy->token) ||
           refuse(refusal, 401, "unauthorized", "the token is wrong");
}

static bool read_text(const char *key, const json_t *value, char *out, size_t size,
                      struct api_refusal *refusal)
{
    if (!text_is_set(json_string_value(value)))
        return refuse(refusal, 400, "bad-request", "\"%s\" must be a string, and not empty", key);
    return text_copy(out, size, json_string_value(value)) ||
           refuse(refusal, 400, "bad-request", "\"%s\" is over %zu bytes", key, size - 1);
}

static bool read_flag(const char *key, const json_t *value, bool *flag, struct api_refusal *refusal)
{
    *flag = json_is_true(value);
    return json_is_boolean(value) ||
           refuse(refusal, 400, "bad-request", "\"%s\" must be true or false", key);
}

static bool read_field(const char *key, const json_t *value, struct job *job,
                       struct api_refusal *refusal)
{
    bool drain = job->kind == JOB_DRAIN;
    if (text_equal(key, "wait")) {
        char text[64];
        struct error err;
        return read_text(key, value, text, sizeof text, refusal) &&
               (duration_parse(text, &job->wait_ms, &err) ||
                refuse(refusal, 400, "bad-request", "\"wait\": %s", err.text));
    }
    if (text_equal(key, "force"))
        return read_flag(key, value, &job->force, refusal);
    if (text_equal(key, "dry_run"))
        return read_flag(key, value, &job->dry_run, refusal);
    if (drain && text_equal(key, "reason"))
        return read_text(key, value, job->reason, sizeof job->reason, refusal);
    if (drain && text_equal(key, "to"))
        return read_text(key, value, job->to, sizeof job->to, refusal);
    return refuse(refusal, 400, "bad-request", "unknown key \"%.64s\"; this call takes %s", key,
                  drain ? "reason, to, wait, force and dry_run" : "wait, force and dry_run");
}

static bool read_options(json_t *body, struct job *job, struct api_refusal *refusal)
{
    for (void *at = json_object_iter(body); at; at = json_object_iter_next(body, at))
        if (!read_field(json_object_iter_key(at), json_object_iter_value(at), job, refusal))
            return false;
    return true;
}

/* The id is the lock's owner, so it goes into the reason. A client that was given no group sends
 * "default". */
static bool read_client(json_t *body, struct job *job, struct api_refusal *refusal)
{
    const json_t *client = json_object_get(body, "client_params");
    char id[FLEETLOCK_TEXT_MAX + 1];
    char group[FLEETLOCK_TEXT_MAX + 1];
    if (!read_text("client_params.id", json_object_get(client, "id"), id, sizeof id, refusal) ||
        !read_text("client_params.group", json_object_get(client, "group"), group, sizeof group,
                   refusal))
        return false;
    text_format(job->reason, sizeof job->reason, "FleetLock client %s", id);
    text_copy(job->group, sizeof job->group, text_equal(group, "default") ? "" : group);
    return true;
}

static bool read_body(const struct api_request *request, struct job *job,
                      struct api_refusal *refusal)
{
    if (request->body_size == 0 && !job->fleetlock)
        return true;
    json_error_t trouble;
    json_t *body = json_loadb(request->body_size ? request->body : "", request->body_size,
                              JSON_REJECT_DUPLICATES, &trouble);
    if (!body)
        return refuse(refusal, 400, "bad-request", "the body is not JSON: %s", trouble.text);
    bool ok = json_is_object(body) ||
              refuse(refusal, 400, "bad-request", "the body must be a JSON object");
    ok = ok && (job->fleetlock ? read_client : read_options)(body, job, refusal);
    json_decref(body);
    text_make_printable(job->reason);
    return ok;
}

static bool check_method(const struct path *path, const char *method, struct api_refusal *refusal)
{
    bool look = path->kind == JOB_LOOK;
    if (look ? text_equal(method, "GET") || text_equal(method, "HEAD") : text_equal(method, "POST"))
        return true;
    refusal->allow = look ? "GET, HEAD" : "POST";
    return refuse(refusal, 405, "method-not-allowed", "%s takes %s", path->text, refusal->allow);
}

bool route_request(const struct api_policy *policy, const struct api_request *request,
                   enum route *route, struct job *job, struct api_refusal *refusal)
{
    const struct path *path = NULL;
    for (size_t i = 0; i < COUNT_OF(PATHS); i++)
        if (text_equal(request->path, PATHS[i].text))
            path = &PATHS[i];
    *refusal = (struct api_refusal){.fleetlock = path && path->fleetlock};
    if (!path)
        return refuse(refusal, 404, "not-found", "no such path; see /v1/status and /metrics");
    if (path->fleetlock && !policy->fleetlock)
        return refuse(refusal, 404, "not-found", "FleetLock is off; start bowout with --fleetlock");
    if (!check_method(path, request->method, refusal))
        return false;
    if (path->fleetlock && !text_equal(request->fleetlock_header, "true"))
        return refuse(refusal, 400, "bad-request", "send the header fleet-lock-protocol: true");
    if (path->kind != JOB_LOOK && !path->fleetlock &&
        !authorize(policy, request->authorization, refusal))
        return false;
    if (request->body_size > API_BODY_MAX)
        return refuse(refusal, 413, "too-large", "the body is over %d bytes", API_BODY_MAX);

    *route = path->route;
    *job = (struct job){.kind = path->kind, .fleetlock = path->fleetlock, .wait_ms = -1};
    if (path->kind == JOB_LOOK)
        return true;
    /* To ignore "?dry_run=true" would be to drain for real. */
    if (request->has_query && !path->fleetlock)
        return refuse(refusal, 400, "bad-request", "options go in a JSON body, not in the query");
    text_copy(job->reason, sizeof job->reason, "drain through the API");
    return read_body(request, job, refusal);
}
