/* For `check`: alarms, and a trial of each right by a call that cannot take effect. */
#include <ctype.h>
#include <string.h>

#include "backend/etcd/operations.h"
#include "util/version.h"

#define NO_SUCH_REVISION ((uint64_t)INT64_MAX)
#define HTTP_URLS_SINCE "3.5.8"
#define HTTP_URL "https://127.0.0.1:2382"

struct inspector {
    struct etcd *etcd;
    int64_t deadline;
    const struct finding_sink *sink;
    const char *member; /* its name; may be "" */
    bool root;          /* no lesser role will do */
};

static void add(const struct inspector *inspector, const char *name, enum finding_level level,
                const char *detail, const char *fix)
{
    inspector->sink->add(inspector->sink->context, name, level, detail, fix);
}

static void report_alarms(const struct inspector *inspector)
{
    struct etcd *etcd = inspector->etcd;
    struct etcd_status status;
    struct error err;
    if (!etcd_status_at(etcd, &etcd->route, inspector->deadline, &status, &err))
        return;
    struct alarm alarm;
    etcd_describe_alarm(&status, &etcd->raft_config, &alarm);
    char detail[ERROR_TEXT_MAX];
    text_format(detail, sizeof detail, "the slot cannot be taken while etcd has an alarm: %s",
                status.alarms);
    if (!*status.alarms)
        add(inspector, "alarms", FINDING_OK, "none", NULL);
    else if (alarm.error.kind == ERR_NO_SPACE)
        add(inspector, "alarms", FINDING_FAIL, detail,
            "etcdctl compact REVISION  # the current one, from `etcdctl endpoint status -w "
            "fields`\n"
            "etcdctl defrag --cluster\n"
            "etcdctl alarm disarm");
    else
        add(inspector, "alarms", FINDING_FAIL, detail, alarm.fix);
}

/* Under TLS, a port that also serves HTTP has gRPC run inside Go's HTTP server, and etcd then stops
 * without letting the calls finish. It is such a port if it serves the page with the release. */
static void advise_http_port(const struct inspector *inspector, const char *version)
{
    char served[MEMBER_VERSION_MAX];
    struct error ignored;
    if (!inspector->etcd->config.endpoint.tls || version_is_before(version, HTTP_URLS_SINCE) ||
        !etcd_fetch_version(inspector->etcd, inspector->deadline, served, &ignored))
        return;
    add(inspector, "http-port", FINDING_WARN,
        "gRPC shares its TLS port with HTTP, so etcd cuts the calls that are under way as it stops",
        "# Give etcd one of these, as a flag, a variable or a line of its YAML, and restart it:\n"
        "--listen-client-http-urls=" HTTP_URL "\n"
        "ETCD_LISTEN_CLIENT_HTTP_URLS=" HTTP_URL "\n"
        "listen-client-http-urls: " HTTP_URL "\n"
        "# /health, /metrics and the JSON API move there. If other hosts use them, as Patroni and\n"
        "# Prometheus do, name an address that those reach, and point them to it.\n"
        "# Each exit then takes up to 7s longer, and `evict` needs --force for a silent host.");
}

/* `failure` is NULL if the trial passed. */
static void report_right(const struct inspector *inspector, const char *name, const char *act,
                         const struct error *failure, bool root)
{
    char detail[ERROR_TEXT_MAX];
    if (!failure) {
        text_format(detail, sizeof detail, "we may %s", act);
        add(inspector, name, FINDING_OK, detail, NULL);
        return;
    }
    text_format(detail, sizeof detail, "cannot %s: %s", act, failure->text);
    if (failure->kind != ERR_DENIED) {
        add(inspector, name, FINDING_FAIL, detail, "mend that, and run `bowout check` again");
        return;
    }
    /* Without a user, etcd goes by the name in our certificate. That is often the server's own, and
     * is not to be given more rights. Each member gets a user, so that no secret has to travel. */
    const char *user = inspector->etcd->config.user;
    char own[MEMBER_NAME_MAX + 8];
    struct buffer commands = {.limit = (size_t)16 << 10};
    struct grant grant = {.makes_secret =
                              !text_is_set(user) || strstr(failure->text, "authentication failed")};
    text_format(own, sizeof own, "bowout%s%s", inspector->member[0] ? "-" : "", inspector->member);
    for (char *at = own; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '-';
    grant.user = grant.makes_secret ? own : user;
    etcd_write_role(&commands, grant.user, grant.makes_secret, root);
    grant.commands = buffer_text(&commands);
    inspector->sink->add_denial(inspector->sink->context, name, FINDING_FAIL, detail, &grant);
    buffer_free(&commands);
}

/* etcd checks the rights for a transaction's write even where its comparison is false. */
static void try_slot(const struct inspector *inspector)
{
    struct backend *backend = &inspector->etcd->backend;
    struct stored_value slot;
    struct error err;
    uint64_t number = 0;
    bool allowed = etcd_key_read(backend, BACKEND_SLOT_KEY, inspector->deadline, &slot, &err) &&
                   (etcd_key_write(backend, BACKEND_SLOT_KEY, inspector->deadline, "",
                                   NO_SUCH_REVISION, &number, &err) ||
                    err.kind == ERR_CONFLICT) &&
                   etcd_barrier(backend, inspector->deadline, &number, &err);
    report_right(inspector, "slot-right", "write the slot", allowed ? NULL : &err, inspector->root);
}

/* No member has the id 0, and etcd looks at that only after our rights. */
static void try_transfer(const struct inspector *inspector)
{
    Pb__MemberId nobody = PB__MEMBER_ID__INIT;
    struct etcd_call call = {.method = "Maintenance/MoveLeader", .request = &nobody};
    struct error err;
    bool allowed = etcd_ask(inspector->etcd, &call, inspector->deadline, &err) ||
                   call.fault == ETCD_FAULT_NOT_LEADER || call.fault == ETCD_FAULT_NO_MEMBER;
    etcd_call_end(&call);
    report_right(inspector, "transfer-right", "hand leadership over", allowed ? NULL : &err,
                 inspector->root || call.fault == ETCD_FAULT_NO_RIGHT);
}

/* Listing the roles takes the same right as changing the membership. */
static void try_leave(const struct inspector *inspector, bool matters)
{
    struct etcd_call call = {.method = "Auth/RoleList", .needs_leader = true};
    struct error err;
    bool allowed = etcd_ask(inspector->etcd, &call, inspector->deadline, &err);
    etcd_call_end(&call);
    if (call.fault == ETCD_FAULT_NO_RIGHT)
        error_set(&err, ERR_DENIED, "a change of membership needs the role root");
    if (allowed || matters)
        report_right(inspector, "leave-right", "remove a member", allowed ? NULL : &err, true);
    else if (err.kind == ERR_DENIED)
        add(inspector, "leave-right", FINDING_OK,
            "not needed by this policy; leave, evict, join and --snapshot need the role root",
            NULL);
}

void etcd_inspect(struct backend *backend, int64_t deadline, const struct inspection *inspection,
                  const struct finding_sink *sink)
{
    struct inspector inspector = {
        .etcd = etcd_of(backend), .deadline = deadline, .sink = sink, .member = inspection->name};
    if (inspection->self)
        report_alarms(&inspector);
    if (inspection->advice_only)
        return;
    char version[MEMBER_VERSION_MAX] = "";
    struct error ignored;
    if (inspection->self)
        text_copy(version, sizeof version, inspection->self->version);
    else
        etcd_fetch_version(inspector.etcd, deadline, version, &ignored);
    inspector.root = inspection->may_leave || etcd_transfer_needs_root(version);
    try_slot(&inspector);
    try_transfer(&inspector);
    try_leave(&inspector, inspection->may_leave);
    if (!inspection->rights_only && inspection->view && inspection->view->count > 1)
        advise_http_port(&inspector, version);
}
