#include "backend/etcd/reply.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backend/etcd/etcd.pb-c.h"

/* For all but a value. It bounds what a list of millions of empty entries could allocate. */
#define SMALL_REPLY_MAX ((size_t)256 << 10)

static const char DATABASE_FULL[] =
    "the database is full (alarm NOSPACE): compact and defragment it, then `etcdctl alarm disarm`";

static bool malformed(struct error *err, const char *what)
{
    return error_set(err, ERR_REPLY, "the reply is malformed: it is no etcd %s", what);
}

static bool is_small(size_t size, struct error *err)
{
    return size <= SMALL_REPLY_MAX ||
           error_set(err, ERR_REPLY, "the reply is over the limit of %zu KiB",
                     SMALL_REPLY_MAX >> 10);
}

static void read_alarms(const Pb__Status *reply, struct etcd_status *status)
{
    static const char WHOSE[] = "memberID:";
    for (size_t i = 0; i < reply->n_errors; i++) {
        const char *text = text_trim(reply->errors[i]);
        if (!strstr(text, "alarm:"))
            continue;
        status->full |= strstr(text, "NOSPACE") != NULL;
        if (strstr(text, "CORRUPT")) {
            /* With no id, etcd has found a difference and cannot say whose fault it is. */
            uint64_t id =
                text_starts_with(text, WHOSE) ? strtoull(text + strlen(WHOSE), NULL, 10) : 0;
            status->corrupt |= id == status->member_id;
            status->corrupt_id = id ? id : UINT64_MAX;
        }
        text_append(status->alarms, sizeof status->alarms, "%s%s", *status->alarms ? ", " : "",
                    text);
    }
    text_make_printable(status->alarms);
}

bool etcd_read_status(const unsigned char *data, size_t size, struct etcd_status *status,
                      struct error *err)
{
    if (!is_small(size, err))
        return false;
    Pb__Status *reply = pb__status__unpack(NULL, size, data);
    /* Every reply has a header, and one that has no more would read as "no leader". */
    bool sound = reply && reply->header->cluster_id != 0 && reply->header->member_id != 0 &&
                 text_is_set(reply->version);
    if (sound) {
        *status = (struct etcd_status){.cluster_id = reply->header->cluster_id,
                                       .member_id = reply->header->member_id,
                                       .leader = reply->leader,
                                       .term = reply->raft_term,
                                       .committed = reply->raft_index,
                                       .applied = reply->raft_applied_index,
                                       .revision = reply->header->revision,
                                       .learner = reply->is_learner};
        text_copy_printable(status->version, sizeof status->version, reply->version);
        read_alarms(reply, status);
    }
    pb__status__free_unpacked(reply, NULL);
    return sound || malformed(err, "status");
}

static bool stays_on_host(const struct endpoint *endpoint)
{
    const char *host = endpoint->host;
    return endpoint->port == 0 || text_equal_nocase(host, "localhost") ||
           (text_starts_with(host, "127.") && host[strspn(host, "0123456789.")] == '\0') ||
           text_equal(host, "::1") || text_equal(host, "0.0.0.0") || text_equal(host, "::");
}

static bool read_member(const Pb__Member *listed, bool tls, struct etcd_member *member)
{
    struct endpoint endpoint;
    struct error ignored;
    bool elsewhere = false;
    *member = (struct etcd_member){
        .id = listed->id, .learner = listed->is_learner, .started = text_is_set(listed->name)};
    text_copy(member->name, sizeof member->name, listed->name);
    for (size_t i = 0; i < listed->n_peer_urls; i++) {
        if (!text_append(member->peer_urls, sizeof member->peer_urls, "%s%s", i ? "," : "",
                         listed->peer_urls[i]))
            return false;
        elsewhere |=
            endpoint_parse(listed->peer_urls[i], &endpoint, &ignored) && !stays_on_host(&endpoint);
    }
    for (int rank = 0; rank < 4; rank++) {
        /* Beside a real address, a loopback one could only mislead. */
        if (rank == 2 && elsewhere && member->url_count > 0)
            return true;
        for (size_t i = 0; i < listed->n_client_urls && member->url_count < ETCD_URLS_MAX; i++)
            if (endpoint_parse(listed->client_urls[i], &endpoint, &ignored) &&
                rank == 2 * stays_on_host(&endpoint) + (endpoint.tls != tls))
                text_copy(member->urls[member->url_count++], ENDPOINT_URL_MAX, endpoint.url);
    }
    member->local_only = elsewhere && member->url_count > 0;
    return true;
}

static bool read_members(const Pb__MemberList *reply, bool tls,
                         struct etcd_raft_config *raft_config)
{
    raft_config->cluster_id = reply->header->cluster_id;
    raft_config->given_by = reply->header->member_id;
    for (size_t i = 0; i < reply->n_members; i++) {
        const Pb__Member *listed = reply->members[i];
        if (listed->id == 0 || etcd_raft_config_find(raft_config, listed->id) ||
            !read_member(listed, tls, &raft_config->members[i]))
            return false;
        raft_config->count++;
    }
    return raft_config->count > 0;
}

bool etcd_read_raft_config(const unsigned char *data, size_t size, bool tls,
                           struct etcd_raft_config *raft_config, struct error *err)
{
    if (!is_small(size, err))
        return false;
    Pb__MemberList *reply = pb__member_list__unpack(NULL, size, data);
    bool too_many = reply && reply->n_members > VIEW_MEMBERS_MAX;
    raft_config->count = 0;
    bool sound = reply && !too_many && read_members(reply, tls, raft_config);
    pb__member_list__free_unpacked(reply, NULL);
    if (sound)
        return true;
    raft_config->count = 0;
    if (too_many)
        return error_set(err, ERR_REPLY, "the member list is over the limit of %d",
                         VIEW_MEMBERS_MAX);
    return malformed(err, "member list");
}

bool etcd_read_token(const unsigned char *data, size_t size, char token[ETCD_TOKEN_MAX],
                     struct error *err)
{
    if (!is_small(size, err))
        return false;
    Pb__LoginReply *reply = pb__login_reply__unpack(NULL, size, data);
    bool sound = reply && text_is_set(reply->token) && http_is_word(reply->token) &&
                 strlen(reply->token) < ETCD_TOKEN_MAX;
    if (sound) {
        text_copy(token, ETCD_TOKEN_MAX, reply->token);
        text_wipe(reply->token, strlen(reply->token));
    }
    pb__login_reply__free_unpacked(reply, NULL);
    return sound || malformed(err, "token");
}

bool etcd_read_range(const unsigned char *data, size_t size, struct stored_value *stored,
                     struct error *err)
{
    Pb__RangeReply *reply = pb__range_reply__unpack(NULL, size, data);
    bool sound = reply && reply->header->revision != 0 &&
                 (reply->n_kvs == 0 || (reply->n_kvs == 1 && reply->kvs[0]->mod_revision != 0));
    memset(stored, 0, sizeof *stored);
    if (sound && reply->n_kvs == 1) {
        const ProtobufCBinaryData *value = &reply->kvs[0]->value;
        stored->revision = reply->kvs[0]->mod_revision;
        stored->size = value->len;
        if (value->len > 0)
            memcpy(stored->value, value->data,
                   value->len < sizeof stored->value ? value->len : sizeof stored->value - 1);
    }
    pb__range_reply__free_unpacked(reply, NULL);
    return sound || malformed(err, "key");
}

bool etcd_watch_has_begun(const unsigned char *data, size_t size)
{
    Pb__WatchReply *reply = pb__watch_reply__unpack(NULL, size, data);
    bool begun = reply && reply->created && !reply->canceled;
    pb__watch_reply__free_unpacked(reply, NULL);
    return begun;
}

bool etcd_read_txn(const unsigned char *data, size_t size, uint64_t *revision, struct error *err)
{
    if (!is_small(size, err))
        return false;
    Pb__TxnReply *reply = pb__txn_reply__unpack(NULL, size, data);
    bool sound = reply && reply->header->revision != 0;
    bool succeeded = sound && reply->succeeded;
    if (succeeded)
        *revision = reply->header->revision;
    pb__txn_reply__free_unpacked(reply, NULL);
    if (!sound)
        return malformed(err, "transaction");
    return succeeded || error_set(err, ERR_CONFLICT, "the slot has changed meanwhile");
}

/* The value of the first series of that name whose labels include `label`; 0 if there is none. */
static double read_metric(const char *metrics, const char *name, const char *label)
{
    char start[96];
    char line[256];
    text_format(start, sizeof start, "\n%s%c", name, *label ? '{' : ' ');
    for (const char *at = metrics; (at = strstr(at, start)); at++)
        if (text_copy_n(line, sizeof line, at + 1, strcspn(at + 1, "\n")) && strstr(line, label) &&
            strchr(line, ' '))
            return strtod(strrchr(line, ' '), NULL);
    return 0;
}

static double read_member_metric(const char *metrics, const char *name, const char *key,
                                 uint64_t id)
{
    char label[48];
    text_format(label, sizeof label, "%s=\"%s\"", key, etcd_id_show(id).text);
    return read_metric(metrics, name, label);
}

struct etcd_traffic etcd_read_traffic(const char *metrics, uint64_t peer)
{
    return (struct etcd_traffic){
        .connected = read_member_metric(metrics, "etcd_network_active_peers", "Remote", peer) > 0,
        .received =
            read_member_metric(metrics, "etcd_network_peer_received_bytes_total", "From", peer),
    };
}

bool etcd_metrics_are_of(const char *metrics, uint64_t id)
{
    return read_member_metric(metrics, "etcd_server_id", "server_id", id) > 0;
}

bool etcd_metrics_are_of_leader(const char *metrics, uint64_t id)
{
    return etcd_metrics_are_of(metrics, id) &&
           read_metric(metrics, "etcd_server_is_leader", "") > 0;
}

/* The gRPC code of a failure differs by release, and its words do not. The first match counts. */
static const struct {
    const char *words;
    enum etcd_fault fault;
    enum error_kind kind;
    const char *ours; /* NULL to pass etcd's words on */
} FAULTS[] = {
    {"no leader", ETCD_FAULT_NO_LEADER, ERR_UNAVAILABLE, "no leader"},
    {"not supported for learner", ETCD_FAULT_LEARNER, ERR_UNAVAILABLE,
     "it is a learner, which cannot serve this: name a voter with --peers"},
    {"server stopped", ETCD_FAULT_STOPPING, ERR_UNAVAILABLE, "it is shutting down"},
    {"user name is empty", ETCD_FAULT_NO_LOGIN, ERR_DENIED,
     "etcd requires a login (see --user and --password-file, or --cert)"},
    {"invalid auth token", ETCD_FAULT_STALE_LOGIN, ERR_DENIED, NULL},
    {"revision of auth store is old", ETCD_FAULT_STALE_LOGIN, ERR_DENIED, NULL},
    {"revision in header is old", ETCD_FAULT_STALE_LOGIN, ERR_DENIED, NULL},
    {"authentication is not enabled", ETCD_FAULT_AUTH_OFF, ERR_DENIED, NULL},
    {"authentication failed", ETCD_FAULT_OTHER, ERR_DENIED,
     "authentication failed: wrong user or password"},
    {"permission denied", ETCD_FAULT_NO_RIGHT, ERR_DENIED, "permission denied"},
    {"user name not found", ETCD_FAULT_NO_RIGHT, ERR_DENIED, "permission denied: no such user"},
    {"user not found", ETCD_FAULT_NO_RIGHT, ERR_DENIED, "permission denied: no such user"},
    {"database space exceeded", ETCD_FAULT_OTHER, ERR_NO_SPACE, DATABASE_FULL},
    {"corrupt cluster", ETCD_FAULT_CORRUPT, ERR_REFUSED, "the cluster has a CORRUPT alarm"},
    {"not leader", ETCD_FAULT_NOT_LEADER, ERR_UNAVAILABLE, NULL},
    {"bad leader transferee", ETCD_FAULT_NO_MEMBER, ERR_REFUSED, "the successor is no voter"},
    {"member not found", ETCD_FAULT_NO_MEMBER, ERR_NOT_FOUND, NULL},
    {"unhealthy cluster", ETCD_FAULT_NOT_NOW, ERR_UNAVAILABLE,
     "etcd says \"unhealthy cluster\": a member is down, or came back under 5 s ago"},
    {"not enough started members", ETCD_FAULT_NOT_NOW, ERR_UNAVAILABLE, NULL},
    {"too many learner members", ETCD_FAULT_NOT_NOW, ERR_UNAVAILABLE,
     "another learner has yet to be promoted or evicted"},
    {"in sync with leader", ETCD_FAULT_NOT_NOW, ERR_UNAVAILABLE, "the learner has not caught up"},
    {"can only promote a learner member", ETCD_FAULT_IS_VOTER, ERR_REFUSED, NULL},
    {"already exist", ETCD_FAULT_EXISTS, ERR_CONFLICT, NULL},
    {"timed out", ETCD_FAULT_OTHER, ERR_TIMEOUT, NULL},
    {"deadline exceeded", ETCD_FAULT_OTHER, ERR_TIMEOUT, NULL},
    {"proposal dropped", ETCD_FAULT_OTHER, ERR_UNAVAILABLE, NULL},
    {"too many requests", ETCD_FAULT_OTHER, ERR_UNAVAILABLE, NULL},
};

static enum error_kind kind_of_code(unsigned code)
{
    switch (code) {
    case GRPC_CANCELLED:
    case GRPC_RESOURCE_EXHAUSTED:
    case GRPC_UNAVAILABLE:
        return ERR_UNAVAILABLE;
    case GRPC_DEADLINE_EXCEEDED:
        return ERR_TIMEOUT;
    case GRPC_PERMISSION_DENIED:
    case GRPC_UNAUTHENTICATED:
        return ERR_DENIED;
    case GRPC_UNIMPLEMENTED:
        return ERR_UNSUPPORTED;
    default:
        return ERR_REPLY;
    }
}

enum etcd_fault etcd_read_fault(const struct grpc_status *status, struct error *err)
{
    static const char PREFIX[] = "etcdserver: ";
    const char *text = status->text;
    if (text_starts_with(text, PREFIX))
        text += strlen(PREFIX);
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++)
        if (strstr(text, FAULTS[i].words)) {
            error_set(err, FAULTS[i].kind, "%s", FAULTS[i].ours ? FAULTS[i].ours : text);
            return FAULTS[i].fault;
        }
    error_set(err, kind_of_code(status->code), "%s (gRPC status %u)", *text ? text : "failed",
              status->code);
    return status->code == GRPC_UNAUTHENTICATED ? ETCD_FAULT_STALE_LOGIN : ETCD_FAULT_OTHER;
}

const struct etcd_member *etcd_raft_config_find(const struct etcd_raft_config *raft_config,
                                                uint64_t id)
{
    for (size_t i = 0; i < raft_config->count; i++)
        if (raft_config->members[i].id == id)
            return &raft_config->members[i];
    return NULL;
}

bool etcd_raft_config_same(const struct etcd_raft_config *a, const struct etcd_raft_config *b)
{
    for (size_t i = 0; i < a->count; i++)
        if (!etcd_raft_config_find(b, a->members[i].id))
            return false;
    return a->count == b->count;
}

void etcd_describe_alarm(const struct etcd_status *status,
                         const struct etcd_raft_config *raft_config, struct alarm *alarm)
{
    const struct etcd_member *corrupt = etcd_raft_config_find(raft_config, status->corrupt_id);
    *alarm = (struct alarm){0};
    if (corrupt) {
        error_set(&alarm->error, ERR_REFUSED, "the cluster has a CORRUPT alarm on %s",
                  corrupt->name);
        text_format(alarm->fix, sizeof alarm->fix,
                    "run `bowout stop --force` on %s and `bowout evict %s` on another member, then "
                    "`etcdctl alarm disarm`, and let it `bowout join` with no data",
                    corrupt->name, corrupt->name);
    } else if (status->corrupt_id) {
        error_set(&alarm->error, ERR_REFUSED,
                  "the cluster has a CORRUPT alarm that names no member");
        text_copy(alarm->fix, sizeof alarm->fix,
                  "once `etcdctl endpoint hashkv --cluster` shows that the members agree, run "
                  "`etcdctl alarm disarm`");
    } else if (status->full) {
        error_set(&alarm->error, ERR_NO_SPACE, "%s", DATABASE_FULL);
    }
    text_make_printable(alarm->error.text);
    text_make_printable(alarm->fix);
}

struct etcd_id_text etcd_id_show(uint64_t id)
{
    struct etcd_id_text shown = {""};
    if (id != 0)
        text_format(shown.text, sizeof shown.text, "%" PRIx64, id);
    return shown;
}

uint64_t etcd_id_parse(const char *text)
{
    uint64_t id = 0;
    return text && text_to_u64(text, 16, &id) ? id : 0;
}
