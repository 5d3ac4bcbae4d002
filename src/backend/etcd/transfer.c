/* Who leads, and the transfer. */
#include "backend/etcd/operations.h"
#include "os/system.h"
#include "util/duration.h"

#define WATCH_POLL_MS 2

/* Unlike the status, this page is safe to ask for at the moment of the member's removal. */
bool etcd_shows_no_lead(struct backend *backend, const char *id, int64_t deadline)
{
    struct etcd *etcd = etcd_of(backend);
    struct error ignored;
    struct http_request request = {.endpoint = &etcd->config.endpoint,
                                   .tls = &etcd->config.tls,
                                   .path = "/metrics",
                                   .deadline = deadline};
    struct http_call *call = http_fetch(etcd->config.net, &request, &ignored);
    if (!call)
        return false;
    const char *page = buffer_text(http_body(call));
    uint64_t number = etcd_id_parse(id);
    bool shown = http_status(call) == 200 && etcd_metrics_are_of(page, number) &&
                 !etcd_metrics_are_of_leader(page, number);
    http_free(call);
    return shown;
}

bool etcd_leader(struct backend *backend, int64_t deadline, char id[MEMBER_ID_MAX],
                 struct error *err)
{
    struct etcd *etcd = etcd_of(backend);
    struct etcd_status status;
    struct endpoint route = etcd->route;
    /* A server that hangs right after its transfer must not hold up its own stop: its peers can
     * show that it no longer leads. */
    etcd->route = etcd->config.endpoint;
    bool answered = etcd_status_at(etcd, NULL, deadline, &status, err);
    if (etcd_is_local(etcd, &etcd->route))
        etcd->route = route;
    else if (answered && status.leader == etcd->self_id)
        return error_set(err, ERR_TIMEOUT, "%s: no answer, though its peers say that it leads",
                         etcd->config.endpoint.url);
    if (!answered)
        return false;
    text_copy(id, MEMBER_ID_MAX, etcd_id_show(status.leader).text);
    return true;
}

/* The call is done. False if it was turned down; a reply that is lost or odd decides nothing. */
static bool take_reply(struct etcd *etcd, const struct endpoint *asked, struct etcd_call *call,
                       bool *logged_in, int64_t deadline, struct error *err)
{
    bool accepted = etcd_call_result(call, err);
    etcd_call_end(call);
    if (accepted)
        return true;
    if (!*logged_in && etcd_should_login(etcd, call)) {
        *logged_in = true;
        return etcd_login(etcd, deadline, err) && etcd_call_start(etcd, asked, call, deadline, err);
    }
    if (err->kind == ERR_DENIED)
        error_set(err, err->kind, "%s: on this release a hand-over needs the role root", err->text);
    return (err->kind != ERR_DENIED && err->kind != ERR_REFUSED && err->kind != ERR_UNSUPPORTED &&
            err->kind != ERR_DOWN) ||
           error_wrap(err, "%s", asked->url);
}

static bool has_moved(const struct etcd_status *status, uint64_t to, bool led)
{
    return led ? status->leader != 0 && status->leader != status->member_id : status->leader == to;
}

/* etcd answers the call only at its next tick, 100 ms away, and never if the successor is dead. The
 * election itself takes a few milliseconds. */
bool etcd_transfer(struct backend *backend, int64_t deadline, const char *to, bool leads,
                   char leader[MEMBER_ID_MAX], struct error *err)
{
    struct etcd *etcd = etcd_of(backend);
    Pb__MemberId target = PB__MEMBER_ID__INIT;
    target.id = etcd_id_parse(to);
    struct etcd_call call = {.method = "Maintenance/MoveLeader", .request = &target};
    struct etcd_status status = {.member_id = etcd->self_id, .leader = leads ? etcd->self_id : 0};
    bool logged_in = false;
    struct endpoint asked = etcd->config.endpoint;
    if (!leads && !etcd_find_leader(etcd, deadline, &asked))
        return error_set(err, ERR_UNAVAILABLE, "there is no leader that answers us");
    bool going = etcd_call_start(etcd, &asked, &call, deadline, err);
    while (going && !has_moved(&status, target.id, leads) && os_clock_ms() < deadline) {
        going = net_sleep(etcd->config.net, os_clock_ms() + WATCH_POLL_MS, err);
        if (going && call.http && http_done(call.http))
            going = take_reply(etcd, &asked, &call, &logged_in, deadline, err);
        if (going && !etcd_status_at(etcd, &etcd->config.endpoint, deadline, &status, err))
            going = err->kind == ERR_TIMEOUT || err->kind == ERR_NETWORK ||
                    err->kind == ERR_UNAVAILABLE;
    }
    etcd_call_end(&call);
    text_copy(leader, MEMBER_ID_MAX, etcd_id_show(status.leader).text);
    return going;
}

/* A transfer to the leader itself ends the one in progress. */
bool etcd_transfer_cancel(struct backend *backend, int64_t deadline, struct error *err)
{
    struct etcd *etcd = etcd_of(backend);
    Pb__MemberId target = PB__MEMBER_ID__INIT;
    target.id = etcd->self_id;
    struct etcd_call call = {
        .method = "Maintenance/MoveLeader", .request = &target, .open_to_all = true};
    bool done = etcd_ask_at(etcd, &etcd->config.endpoint, &call, deadline, err) ||
                call.fault == ETCD_FAULT_NOT_LEADER;
    etcd_call_end(&call);
    return done;
}
