#include "state/state.h"

#include <string.h>

#include "os/socket.h"
#include "state/report.h"
#include "state/slot_codec.h"

#define STATE_FORMAT 1

static const char *const SIGNAL_WORDS[] = {
    [SIGNAL_TERMINATE] = "TERM",
    [SIGNAL_INTERRUPT] = "INT",
    [SIGNAL_KILL] = "KILL",
};

static void read_text(json_t *object, const char *key, char *out, size_t size)
{
    if (!text_copy(out, size, json_string_value(json_object_get(object, key))))
        out[0] = '\0';
}

static bool read_flag(json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static uint64_t read_count(json_t *object, const char *key)
{
    json_int_t value = json_integer_value(json_object_get(object, key));
    return value > 0 ? (uint64_t)value : 0;
}

static void read_mark(json_t *object, const char *key, struct mark *mark)
{
    if (!mark_decode(json_object_get(object, key), mark))
        memset(mark, 0, sizeof *mark);
}

static void read_member(json_t *json, struct local_state *state)
{
    read_text(json, "endpoint", state->endpoint, sizeof state->endpoint);
    json_t *self = json_object_get(json, "self");
    read_text(self, "id", state->self.id, sizeof state->self.id);
    read_text(self, "name", state->self.name, sizeof state->self.name);
    read_text(self, "version", state->self.version, sizeof state->self.version);
    read_text(self, "cluster", state->self.cluster, sizeof state->self.cluster);
    state->self.client = read_flag(self, "client");
    state->self.leaves_on_terminate = read_flag(self, "leaves_on_terminate");
    state->self.leaves_on_interrupt = read_flag(self, "leaves_on_interrupt");
    read_mark(json, "process", &state->process);
    json_t *peers = json_object_get(json, "peers");
    for (size_t i = 0; i < json_array_size(peers) && state->peer_count < VIEW_MEMBERS_MAX; i++) {
        const char *url = json_string_value(json_array_get(peers, i));
        struct error ignored;
        if (url && endpoint_parse(url, &state->peers[state->peer_count], &ignored))
            state->peer_count++;
    }
}

static void read_server(json_t *json, struct server_record *server)
{
    struct server_route *route = &server->route;
    const char *url = json_string_value(json_object_get(json, "endpoint"));
    struct error ignored;
    if (!url || !endpoint_parse(url, &route->endpoint, &ignored)) {
        memset(server, 0, sizeof *server);
        return;
    }
    read_text(json, "product", server->product, sizeof server->product);
    read_text(json, "name", server->name, sizeof server->name);
    read_text(json, "data_dir", server->data_dir, sizeof server->data_dir);
    read_text(json, "unit", server->unit, sizeof server->unit);
    read_text(json, "pidfile", server->pidfile, sizeof server->pidfile);
    read_mark(json, "process", &server->process);
    read_text(json, "cacert", route->cacert, sizeof route->cacert);
    read_text(json, "cert", route->cert, sizeof route->cert);
    read_text(json, "key", route->key, sizeof route->key);
    read_text(json, "tls_server_name", route->tls_server_name, sizeof route->tls_server_name);
    route->server_name_for_peers = read_flag(json, "server_name_for_peers");
}

/* Releases up to 0.2.0 did not name the machine. The address of a server whose process ran on it
 * stands in, unless every machine has that address. */
static void read_machine(json_t *json, struct local_state *state)
{
    struct endpoint own = state->server.route.endpoint;
    struct os_address address;
    struct error ignored;
    read_text(json, "machine", state->machine, sizeof state->machine);
    if (!json_object_get(json, "machine") && state->process.pid &&
        (own.url[0] || endpoint_parse(state->endpoint, &own, &ignored)) &&
        os_socket_parse_ip(own.host, &address) && !text_starts_with(own.host, "127.") &&
        !text_equal(own.host, "::1"))
        text_copy(state->machine, sizeof state->machine, own.host);
}

static void read_history(json_t *json, struct local_state *state)
{
    json_t *last = json_object_get(json, "last_stop");
    read_text(last, "when", state->last_stop.when, sizeof state->last_stop.when);
    read_text(last, "why", state->last_stop.why, sizeof state->last_stop.why);
    state->last_stop.killed = read_flag(last, "killed");
    state->last_stop.skipped = report_read_steps(json_object_get(last, "skipped"));
    json_t *counts = json_object_get(json, "counts");
    state->counts = (struct stop_counts){
        .done = read_count(counts, "done"),
        .degraded = read_count(counts, "degraded"),
        .refused = read_count(counts, "refused"),
        .failed = read_count(counts, "failed"),
        .handoffs = read_count(counts, "handoffs"),
        .transfer_ms = read_count(counts, "handoff_ms"),
    };
}

static void read_intent(json_t *json, struct local_state *state)
{
    state->drained = read_flag(json, "drained");
    state->maintenance = read_flag(json, "maintenance");
    state->promote = read_flag(json, "promote");
    state->left = read_flag(json, "left");
    struct waiver *waiver = &state->waiver;
    read_text(json, "forced_boot", waiver->boot, sizeof waiver->boot);
    read_text(json, "forced_tenure", waiver->epoch, sizeof waiver->epoch);
    if (waiver->boot[0] && !waiver->epoch[0]) /* release 0.1.0 wrote it */
        text_copy(waiver->epoch, sizeof waiver->epoch, WAIVED_ALWAYS);
    read_text(json, "no_return_boot", state->no_return_boot, sizeof state->no_return_boot);
    json_t *prepared = json_object_get(json, "prepared");
    read_mark(prepared, "process", &state->prepared.process);
    state->prepared.until = (int64_t)read_count(prepared, "until_ms");
    for (size_t i = 0; i < COUNT_OF(SIGNAL_WORDS); i++)
        if (text_equal(json_string_value(json_object_get(prepared, "signal")), SIGNAL_WORDS[i]))
            state->prepared.signal = (enum stop_signal)i;
}

static void read_local_history(json_t *json, struct local_history *local_history)
{
    json_t *pending = json_object_get(json, "owed");
    (void)history_entry_read(json_object_get(json, "turn"), &local_history->turn);
    read_text(json, "tenure", local_history->epoch, sizeof local_history->epoch);
    local_history->signalled = read_flag(json, "signalled");
    local_history->down_since = (int64_t)read_count(json, "down_since_ms");
    for (size_t i = 0; i < json_array_size(pending) && i < HISTORY_PENDING_MAX; i++)
        local_history->pending_count += history_entry_read(
            json_array_get(pending, i), &local_history->pending[local_history->pending_count]);
}

static void read_site(json_t *json, struct site_progress *site)
{
    read_text(json, "boot", site->boot, sizeof site->boot);
    read_text(json, "tenure", site->epoch, sizeof site->epoch);
    site->before_stop = read_flag(json, "before_stop");
    site->unready_since = (int64_t)read_count(json, "unready_since_ms");
    site->unready_until = (int64_t)read_count(json, "unready_until_ms");
}

static void read_takers(json_t *list, struct group_takers *takers)
{
    for (size_t i = 0; i < GROUP_TAKERS_MAX; i++)
        text_copy_printable(takers->run_ids[i], sizeof takers->run_ids[i],
                            json_string_value(json_array_get(list, i)));
}

static void read_setup(json_t *json, struct setup_record *setup)
{
    read_mark(json, "process", &setup->process);
    read_text(json, "digest", setup->digest, sizeof setup->digest);
    read_text(json, "version", setup->version, sizeof setup->version);
    setup->edited = read_flag(json, "edited");
}

bool state_decode(const char *text, size_t size, struct local_state *state, struct error *err)
{
    json_t *json = json_loadb(text, size, 0, NULL);
    uint64_t format = read_count(json, "format");
    memset(state, 0, sizeof *state);
    if (format == STATE_FORMAT) {
        read_member(json, state);
        read_server(json_object_get(json, "server"), &state->server);
        read_machine(json, state);
        read_intent(json, state);
        read_history(json, state);
        read_local_history(json_object_get(json, "history"), &state->local_history);
        read_site(json_object_get(json, "site"), &state->site);
        read_setup(json_object_get(json, "setup"), &state->setup);
        read_takers(json_object_get(json, "group_runs"), &state->group_takers);
    }
    json_decref(json);
    if (format > STATE_FORMAT)
        return error_set(err, ERR_UNSUPPORTED, "a newer bowout wrote it");
    return format == STATE_FORMAT || error_set(err, ERR_REPLY, "it is damaged");
}

static json_t *write_self(const struct identity *self)
{
    return json_pack("{s:o, s:o, s:o, s:b, s:b, s:b, s:o*}", "id", report_text(self->id), "name",
                     report_text(self->name), "version", report_text(self->version), "client",
                     self->client, "leaves_on_terminate", self->leaves_on_terminate,
                     "leaves_on_interrupt", self->leaves_on_interrupt, "cluster",
                     self->cluster[0] ? report_text(self->cluster) : NULL);
}

static json_t *write_server(const struct server_record *server)
{
    const struct server_route *route = &server->route;
    if (!server->product[0])
        return json_null();
    return json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:b}", "product",
        report_text(server->product), "name", report_text(server->name), "data_dir",
        report_text(server->data_dir), "unit", report_text(server->unit), "pidfile",
        report_text(server->pidfile), "process", mark_encode(&server->process), "endpoint",
        report_text(route->endpoint.url), "cacert", report_text(route->cacert), "cert",
        report_text(route->cert), "key", report_text(route->key), "tls_server_name",
        report_text(route->tls_server_name), "server_name_for_peers", route->server_name_for_peers);
}

static json_t *write_counts(const struct stop_counts *counts)
{
    return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I}", "done", (json_int_t)counts->done, "degraded",
                     (json_int_t)counts->degraded, "refused", (json_int_t)counts->refused, "failed",
                     (json_int_t)counts->failed, "handoffs", (json_int_t)counts->handoffs,
                     "handoff_ms", (json_int_t)counts->transfer_ms);
}

static json_t *write_local_history(const struct local_history *local_history)
{
    json_t *pending = json_array();
    for (size_t i = 0; i < local_history->pending_count; i++)
        json_array_append_new(pending, history_entry_report(&local_history->pending[i]));
    return json_pack(
        "{s:o, s:o, s:b, s:I, s:o}", "turn",
        local_history->turn.id[0] ? history_entry_report(&local_history->turn) : json_null(),
        "tenure", report_text(local_history->epoch), "signalled", local_history->signalled,
        "down_since_ms", (json_int_t)local_history->down_since, "owed", pending);
}

static json_t *write_site(const struct site_progress *site)
{
    return json_pack("{s:o, s:o, s:b, s:I, s:I}", "boot", report_text(site->boot), "tenure",
                     report_text(site->epoch), "before_stop", site->before_stop, "unready_since_ms",
                     (json_int_t)site->unready_since, "unready_until_ms",
                     (json_int_t)site->unready_until);
}

static json_t *write_setup(const struct setup_record *setup)
{
    return json_pack("{s:o, s:o, s:o, s:b}", "process", mark_encode(&setup->process), "digest",
                     report_text(setup->digest), "version", report_text(setup->version), "edited",
                     setup->edited);
}

static json_t *write_takers(const struct group_takers *takers)
{
    json_t *list = json_array();
    for (size_t i = 0; i < GROUP_TAKERS_MAX && takers->run_ids[i][0]; i++)
        json_array_append_new(list, report_text(takers->run_ids[i]));
    return list;
}

char *state_encode(const struct local_state *state)
{
    json_t *peers = json_array();
    for (size_t i = 0; i < state->peer_count; i++)
        json_array_append_new(peers, report_text(state->peers[i].url));
    json_t *prepared = json_pack(
        "{s:o, s:I, s:s}", "process", mark_encode(&state->prepared.process), "until_ms",
        (json_int_t)state->prepared.until, "signal", SIGNAL_WORDS[state->prepared.signal]);
    json_t *last =
        json_pack("{s:o, s:o, s:o, s:b}", "when", report_text(state->last_stop.when), "why",
                  report_text(state->last_stop.why), "skipped",
                  report_steps(state->last_stop.skipped), "killed", state->last_stop.killed);
    json_t *json = json_pack(
        "{s:i, s:o, s:o, s:o, s:o, s:o, s:b, s:b, s:b, s:b, s:o, s:o, s:o, s:o, s:o, s:o, s:o, "
        "s:o, s:o, s:o}",
        "format", STATE_FORMAT, "machine", report_text(state->machine), "endpoint",
        report_text(state->endpoint), "self", write_self(&state->self), "process",
        mark_encode(&state->process), "peers", peers, "drained", state->drained, "maintenance",
        state->maintenance, "promote", state->promote, "left", state->left, "forced_boot",
        report_text(state->waiver.boot), "forced_tenure", report_text(state->waiver.epoch),
        "no_return_boot", report_text(state->no_return_boot), "prepared", prepared, "last_stop",
        last, "counts", write_counts(&state->counts), "server", write_server(&state->server),
        "history", write_local_history(&state->local_history), "site", write_site(&state->site),
        "setup", write_setup(&state->setup));
    if (state->group_takers.run_ids[0][0])
        json_object_set_new(json, "group_runs", write_takers(&state->group_takers));
    char *text = json ? json_dumps(json, JSON_INDENT(1)) : NULL;
    json_decref(json);
    return text;
}

void state_forget_member(struct local_state *state)
{
    memset(&state->server, 0, sizeof state->server);
    state->self = (struct identity){0};
    state->process = (struct mark){0};
    state->peer_count = 0;
    state->left = false;
    state->machine[0] = '\0';
}

void state_merge(struct local_state *state, const struct local_state *other)
{
    if (!state->self.id[0])
        state->self = other->self;
    if (!state->server.product[0])
        state->server = other->server;
    if (!state->process.pid || (other->left && !state->left))
        state->process = other->process;
    if (state->peer_count == 0) {
        state->peer_count = other->peer_count;
        memcpy(state->peers, other->peers, sizeof state->peers);
    }
    state->drained |= other->drained;
    state->maintenance |= other->maintenance;
    state->promote |= other->promote;
    state->left |= other->left;
    if (!state->waiver.boot[0])
        state->waiver = other->waiver;
    if (!state->no_return_boot[0])
        text_copy(state->no_return_boot, sizeof state->no_return_boot, other->no_return_boot);
    if (!state->prepared.process.pid)
        state->prepared = other->prepared;
    if (strcmp(other->last_stop.when, state->last_stop.when) > 0)
        state->last_stop = other->last_stop;
    if (!state->local_history.turn.id[0] && state->local_history.pending_count == 0)
        state->local_history = other->local_history;
    if (!state->setup.process.pid)
        state->setup = other->setup;
    if (!state->site.boot[0])
        state->site = other->site;
    if (!state->group_takers.run_ids[0][0])
        state->group_takers = other->group_takers;
    state->counts.done += other->counts.done;
    state->counts.degraded += other->counts.degraded;
    state->counts.refused += other->counts.refused;
    state->counts.failed += other->counts.failed;
    state->counts.handoffs += other->counts.handoffs;
    state->counts.transfer_ms += other->counts.transfer_ms;
}
