#include "server/rider.h"

#include <string.h>

#include "init/jobs.h"
#include "server/group.h"
#include "server/memory.h"

static bool names_process(const struct server *server)
{
    const struct settings *settings = &server->settings;
    return settings->unit || settings->pid || settings->pidfile || server->choice.process;
}

struct recalling {
    const char *unit;
    bool found;
};

static void recall(void *context, const struct state_store *store, const struct local_state *state)
{
    struct recalling *recalling = context;
    (void)store;
    recalling->found |=
        state->server.product[0] && sources_same_stem(state->server.unit, recalling->unit);
}

/* A unit's main process may be a script that has yet to start the server. */
bool rider_is_on_a_server(struct server *server)
{
    struct recalling recalling = {.unit = server->settings.unit};
    struct state_store store;
    char stem[INIT_UNIT_MAX];
    if (server->target.server_pid)
        return true;
    if (!recalling.unit)
        return server->target.product &&
               (server_is_down(server) || server->presence == PRESENCE_AMBIGUOUS);
    sources_stem(recalling.unit, stem);
    store_at(&store, server->settings.state_dir);
    store_each(&store, recall, &recalling);
    return recalling.found || product_by_program(stem);
}

struct server_choice rider_choose_carrier(struct server *server)
{
    struct server_choice choice = server->choice;
    if (!rider_is_on_a_server(server))
        choice = (struct server_choice){.sources = choice.sources, .rider = &server->settings};
    choice.role = ROLE_CARRIER;
    return choice;
}

/* A unit need have no main process, and is up until its stop commands have run. */
static bool is_up(struct server *server)
{
    return init_is_running(server->settings.unit) ||
           (server_unit(server)->oneshot && server->unit.stopping);
}

/* Where no process was named, the host itself is what runs. */
static void find_presence(struct server *server)
{
    const struct settings *settings = &server->settings;
    bool is_beside = !server->carrier->choice.rider;
    if (server->process || (settings->unit && !is_beside && is_up(server)) ||
        (!names_process(server) && !is_beside && server->carrier->backend))
        server->presence = PRESENCE_RUNNING;
    else if (names_process(server) && !is_beside)
        server->presence = PRESENCE_DOWN;
    if (server_is_down(server) && !is_beside)
        error_set(&server->absence, ERR_DOWN, "%s is not running",
                  settings->unit ? settings->unit : "the process that was named");
}

/* In a folder of its own, where no search for a server's state comes across it. */
static void open_state(struct server *server)
{
    struct state_store *store = &server->store;
    os_account account = OS_ACCOUNT_TRUSTED;
    store_at(store, server->settings.state_dir);
    account = store_account(store);
    if (store->folder[0] && text_append(store->folder, sizeof store->folder, "/groups"))
        text_format(store->stem, sizeof store->stem, "%s/%s", store->folder, server->group->name);
    store->chosen_by = account;
    memset(&server->state, 0, sizeof server->state);
    memory_reload(server);
}

void rider_mount(struct server *server)
{
    struct target *target = &server->target;
    long pid = target->pid;
    enum pid_source source = target->pid_source;
    target_forget(target);
    memset(target, 0, sizeof *target);
    target->pid = pid;
    target->pid_source = source;
    target->known_client = true;
    text_copy(target->member, sizeof target->member, server->group->host.name);
    server->settings.policy = "keep";
    server->carrier->read_only = true;
    find_presence(server);
    open_state(server);
    rider_follow_carrier(server);
}

void rider_follow_carrier(struct server *server)
{
    const struct server *carrier = server->carrier;
    server->backend = carrier->backend;
    server->capabilities = carrier->capabilities;
    if (server_is_usable(carrier, &server->trouble))
        error_clear(&server->trouble);
    else
        error_wrap(&server->trouble, "the group %s needs a cluster to keep its turns in",
                   server->group->name);
}
