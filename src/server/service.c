#include "server/service.h"

#include "discover/setup.h"
#include "os/system.h"
#include "server/ownership.h"
#include "state/slot_codec.h"
#include "util/duration.h"

/* etcd's peers try again ten times a second. */
#define DIAL_PATIENCE_MS SECONDS(1)
#define DIAL_LOOK_MS 10

/* Each peer keeps a connection open to a member that it can dial. To dial the member ourselves
 * would show nothing of a firewall, or of an address that works only from outside. */
static bool await_callers(struct server *server, const struct member *self, int64_t deadline,
                          struct error *err)
{
    const struct target *target = &server->target;
    struct endpoint listed;
    if (!target->server_pid || !endpoint_parse(self->peer_url, &listed, err) || !listed.port)
        return true;
    deadline = duration_min(deadline, os_clock_ms() + DIAL_PATIENCE_MS);
    while (!os_inspect_is_dialled(target->server_pid, listed.port, target->peer_port)) {
        if (os_clock_ms() >= deadline)
            return error_set(err, ERR_UNAVAILABLE,
                             "no peer has dialled it at %s, where the cluster lists it: open that "
                             "port to them, or correct the address with `etcdctl member update`",
                             self->peer_url);
        if (!net_sleep(server->net, os_clock_ms() + DIAL_LOOK_MS, err))
            return false;
    }
    return true;
}

bool service_check(struct server *server, const struct cluster_view *view,
                   const struct member *self, int64_t deadline, struct error *err)
{
    struct backend *backend = server->backend;
    if (!backend->ops->cluster.serve(backend, deadline, self->voter, err))
        return err->kind != ERR_INTERRUPTED && error_wrap(err, "it serves no request itself");
    return view_voters(view) - self->voter == 0 || await_callers(server, self, deadline, err);
}

void service_read_setup(struct server *server)
{
    const struct target *target = &server->target;
    struct setup_record *record = &server->setup;
    struct mark process = ownership_mark_of(target->unproven ? 0 : target->server_pid);
    struct setup setup;
    _Static_assert(sizeof record->digest == sizeof setup.digest, "the state has room for it");
    if (mark_equal(&process, &record->process))
        return;
    *record = (struct setup_record){.process = process};
    if (!process.pid || !target->product || !setup_read(process.pid, target->product, &setup))
        return;
    text_copy(record->digest, sizeof record->digest, setup.digest);
    record->edited = setup.edited;
}

bool service_has_changed(const struct server *server, const struct identity *self)
{
    const struct setup_record *known = &server->state.setup;
    const struct setup_record *now = &server->setup;
    if (!now->process.pid)
        return known->version[0] && !text_equal(known->version, self->version);
    return !mark_equal(&known->process, &now->process) &&
           (known->edited || !now->digest[0] || !text_equal(known->digest, now->digest));
}

void service_accept_setup(struct local_state *state, const struct setup_record *setup)
{
    struct setup_record *known = &state->setup;
    if (mark_equal(&known->process, &setup->process))
        return;
    /* A script that writes the same files at each start has edited nothing. */
    bool edited = setup->edited && !text_equal(known->digest, setup->digest);
    *known = *setup;
    known->edited = edited;
    text_copy(known->version, sizeof known->version, state->self.version);
}
