#include "daemon/api/route.h"

#include "daemon/daemon.h"
#include "state/report.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

static void start(struct api_reply *reply, unsigned status, const char *content_type)
{
    *reply = (struct api_reply){
        .status = status, .content_type = content_type, .body = {.limit = METRICS_TEXT_MAX}};
}

static int append_json(const char *text, size_t size, void *body)
{
    return buffer_append(body, text, size) ? 0 : -1;
}

/* Releases `object`. */
static void send_json(struct api_reply *reply, unsigned status, json_t *object)
{
    start(reply, status, "application/json");
    if (!object || json_dump_callback(object, append_json, &reply->body, 0) != 0)
        reply->body.failed = true;
    buffer_append_text(&reply->body, "\n");
    json_decref(object);
}

static void send_outcome(struct api_reply *reply, unsigned status, bool fleetlock,
                         const struct outcome *outcome)
{
    if (fleetlock && status != 200)
        send_json(reply, status,
                  json_pack("{s:s, s:o}", "kind", outcome->code, "value",
                            report_text(outcome->why[0] ? outcome->why : outcome->code)));
    else
        send_json(reply, status, report_outcome(outcome));
}

void api_reply_refusal(struct api_reply *reply, const struct api_refusal *refusal)
{
    struct outcome outcome = {.exit_code = EXIT_FAILED, .code = refusal->code};
    text_copy(outcome.why, sizeof outcome.why, refusal->why);
    send_outcome(reply, refusal->status, refusal->fleetlock, &outcome);
    reply->allow = refusal->allow;
}

void api_reply_outcome(struct api_reply *reply, const struct job *job,
                       const struct outcome *outcome)
{
    static const unsigned STATUSES[] = {
        [EXIT_DONE] = 200,    [EXIT_FAILED] = 500,      [EXIT_USAGE] = 400,
        [EXIT_REFUSED] = 409, [EXIT_UNREACHABLE] = 503,
    };
    send_outcome(reply, STATUSES[outcome->exit_code], job->fleetlock, outcome);
}

void api_reply_health(struct api_reply *reply)
{
    start(reply, 200, PLAIN_TEXT);
    buffer_append_text(&reply->body, "ok\n");
}

static const struct status *status_of(const struct daemon_report *report)
{
    return report->sighting == SIGHTING_STATUS ? &report->status : NULL;
}

/* NULL if it is ready. A member goes on serving until it has its turn and its proof. Members queue
 * together, and a load balancer must not lose them all. */
static const char *why_not_ready(const struct daemon_report *report)
{
    const struct status *status = status_of(report);
    if (report->activity == ACTIVITY_STOPPING)
        return report->progress == PROGRESS_QUEUED && !report->state.drained ? NULL : "stopping";
    if (report->sighting == SIGHTING_NO_CLUSTER)
        return NULL;
    if (metrics_drained(&report->state, status))
        return "drained";
    if (report->progress == PROGRESS_WITHDRAWN ||
        calendar_now_ms() < report->state.site.unready_until)
        return "draining";
    if (!status)
        return "the server does not answer";
    if (status->self.client)
        return NULL;
    const struct member *self = view_find(&status->view, status->self.id);
    return self && status_member_healthy(status, self) ? NULL : "the server is not healthy";
}

static void reply_ready(struct api_reply *reply, const struct daemon_report *report)
{
    const char *why = why_not_ready(report);
    start(reply, why ? 503 : 200, PLAIN_TEXT);
    buffer_format(&reply->body, "%s\n", why ? why : "ready");
}

static void reply_status(struct api_reply *reply, const struct daemon_report *report,
                         int64_t age_ms)
{
    const struct status *status = status_of(report);
    struct outcome outcome = {.exit_code = EXIT_FAILED, .code = "busy"};
    if (report->sighting == SIGHTING_NONE)
        text_format(outcome.why, sizeof outcome.why, "bowout is %s, and has not asked the server",
                    board_activity_word(report->activity));
    else if (!status)
        outcome_from_error(&outcome, &report->trouble);
    json_t *object = status ? status_report(status) : report_outcome(&outcome);
    json_t *own = json_pack(
        "{s:s, s:o, s:b, s:I}", "activity", board_activity_word(report->activity), "waiting",
        hold_note_report(&report->waiting), "drained", metrics_drained(&report->state, status),
        "age_ms", (json_int_t)(report->sighting == SIGHTING_NONE ? 0 : age_ms));
    if (json_object_update(object, own) != 0) {
        json_decref(object);
        object = NULL;
    }
    json_decref(own);
    send_json(reply, status ? 200 : 503, object);
}

void api_reply_report(struct api_reply *reply, enum route route, const struct daemon_report *report,
                      int64_t age_ms)
{
    if (route == ROUTE_READY) {
        reply_ready(reply, report);
    } else if (route == ROUTE_STATUS) {
        reply_status(reply, report, age_ms);
    } else {
        struct metrics_source source;
        daemon_metrics_source(report, age_ms, &source);
        start(reply, 200, "text/plain; version=0.0.4; charset=utf-8");
        metrics_render(&source, &reply->body);
    }
}
