#include "server/local_servers.h"

#include <string.h>

#include "discover/choose.h"
#include "server/group.h"
#include "server/section.h"

struct listing {
    const struct server_choice *choice;
    struct settings settings;
    const struct product *only; /* --backend; NULL for any */
    struct candidates running;
    struct local_servers *local_servers;
    size_t sections; /* the first so many servers are those of bowout.conf */
    struct error *err;
};

static bool add_chosen(struct listing *listing, const struct server_choice *choice)
{
    struct local_servers *local_servers = listing->local_servers;
    if (local_servers->count == LOCAL_SERVERS_MAX) {
        error_set(listing->err, ERR_USAGE, "there are more than %d servers: name one with --server",
                  LOCAL_SERVERS_MAX);
        return false;
    }
    local_servers->servers[local_servers->count] = server_open(choice, listing->err);
    return local_servers->servers[local_servers->count] && ++local_servers->count;
}

static bool add(struct listing *listing, const char *name, const char *unit)
{
    struct server_choice choice = *listing->choice;
    text_copy(choice.name, sizeof choice.name, name);
    text_copy(choice.unit, sizeof choice.unit, unit);
    choice.is_listed = true;
    return add_chosen(listing, &choice);
}

static void drop(struct local_servers *local_servers, size_t index)
{
    server_close(local_servers->servers[index]);
    for (local_servers->count--; index < local_servers->count; index++)
        local_servers->servers[index] = local_servers->servers[index + 1];
}

static bool is_wanted(const struct listing *listing, const struct product *product)
{
    return !listing->only || !product || product_is_kind_of(product, listing->only);
}

static bool is_first_key(const struct option_values *file, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (text_equal_nocase(file->items[i].section, file->items[index].section))
            return false;
    return true;
}

static bool has_process(const struct local_servers *local_servers, size_t count, long server_pid)
{
    for (size_t i = 0; server_pid && i < count; i++)
        if (local_servers->servers[i]->target.server_pid == server_pid)
            return true;
    return false;
}

static bool add_sections(struct listing *listing)
{
    const struct option_values *file = &listing->choice->sources->file;
    for (size_t i = 0; i < file->count; i++) {
        const char *section = file->items[i].section;
        const struct product *product = NULL;
        if (section && is_first_key(file, i) && section_product(file, section, &product) &&
            is_wanted(listing, product) && !add(listing, section, NULL))
            return false;
    }
    listing->sections = listing->local_servers->count;
    return true;
}

static bool has_product(const struct local_servers *local_servers, size_t count,
                        const struct product *product)
{
    for (size_t i = 0; i < count; i++) {
        const struct server *server = local_servers->servers[i];
        if (product == (server->target.product ? server->target.product
                                               : product_guess(server->settings.server)))
            return true;
    }
    return false;
}

static bool has_installation(const struct local_servers *local_servers,
                             const struct installation *installation)
{
    for (size_t i = 0; i < local_servers->count; i++)
        if (local_servers->servers[i]->installation == installation)
            return true;
    return false;
}

static void find_owner(const struct candidate *candidate, struct init_unit *unit)
{
    struct error ignored;
    struct os_process *process = os_process_open(candidate->pid, &ignored);
    *unit = (struct init_unit){.owner = INIT_OWNER_NONE};
    if (process)
        processes_owner(process, unit);
    os_process_close(process);
}

/* As when its unit has been stopped, and the server started by hand. */
static bool runs_outside_units(const struct listing *listing, const struct product *product)
{
    struct init_unit unit = {.owner = INIT_OWNER_UNIT};
    for (size_t i = 0; unit.owner == INIT_OWNER_UNIT && i < listing->running.count; i++)
        if (listing->running.items[i].product == product)
            find_owner(&listing->running.items[i], &unit);
    return unit.owner != INIT_OWNER_UNIT;
}

static size_t count_running(const struct listing *listing, const struct product *product)
{
    size_t count = 0;
    for (size_t i = 0; i < listing->running.count; i++)
        count += listing->running.items[i].product == product;
    return count;
}

/* Then it is listed as one that runs, by its own process and not by its unit's, which may be a
 * wrapper. Where its product runs twice, only the unit tells which is meant. */
static bool is_seen_running(const struct listing *listing, const struct installation *installation)
{
    struct init_unit unit;
    for (size_t i = 0; i < listing->running.count; i++) {
        find_owner(&listing->running.items[i], &unit);
        if (sources_same_stem(unit.name, installation->unit))
            return count_running(listing, listing->running.items[i].product) == 1;
    }
    return false;
}

/* A unit whose main process shows no server, such as a container's, leaves it to discovery. */
static bool adds_nothing(const struct listing *listing, const struct server *server)
{
    const struct local_servers *local_servers = listing->local_servers;
    if (server->carrier)
        return false;
    if (!server_has_cluster(server) ||
        has_process(local_servers, local_servers->count - 1, server->target.server_pid))
        return true;
    if (server_is_down(server))
        return runs_outside_units(listing, server->target.product);
    return server_is_vacant(server) || (!server->process && !server->backend);
}

static bool add_installed(struct listing *listing)
{
    const struct sources *sources = listing->choice->sources;
    struct local_servers *local_servers = listing->local_servers;
    for (size_t i = 0; i < sources->installed_count; i++) {
        const struct installation *installation = sources->installed[i];
        if (!installation->unit[0] || has_installation(local_servers, installation) ||
            !is_wanted(listing, section_installed_product(sources, installation)) ||
            is_seen_running(listing, installation))
            continue;
        if (!add(listing, NULL, installation->unit))
            return false;
        if (adds_nothing(listing, local_servers->servers[local_servers->count - 1]))
            drop(local_servers, local_servers->count - 1);
    }
    return true;
}

/* A section speaks for all of its product, since it may be there to choose between them. */
static bool runs_unlisted(const struct listing *listing, const struct product *product)
{
    const struct local_servers *local_servers = listing->local_servers;
    if (has_product(local_servers, listing->sections, product))
        return false;
    for (size_t i = 0; i < listing->running.count; i++)
        if (listing->running.items[i].product == product &&
            !has_process(local_servers, local_servers->count, listing->running.items[i].pid))
            return true;
    return false;
}

struct recalling {
    const struct product *product;
    bool found;
};

static void recall(void *context, const struct state_store *store, const struct local_state *state)
{
    struct recalling *recalling = context;
    (void)store;
    recalling->found |= !state->left && product_find(state->server.product) == recalling->product;
}

static bool was_here(const struct listing *listing, const struct product *product)
{
    struct recalling recalling = {.product = product};
    struct state_store store;
    struct init_unit unit;
    struct error ignored;
    long pid = 0;
    store_at(&store, listing->settings.state_dir);
    store_each(&store, recall, &recalling);
    return recalling.found || (init_find_unit(product->name, &unit, &pid, &ignored) && unit.failed);
}

static bool add_products(struct listing *listing)
{
    const struct local_servers *local_servers = listing->local_servers;
    for (size_t i = 0; PRODUCTS[i]; i++) {
        const struct product *product = PRODUCTS[i];
        if (is_wanted(listing, product) &&
            (runs_unlisted(listing, product) ||
             (!has_product(local_servers, local_servers->count, product) &&
              was_here(listing, product))) &&
            !add(listing, product->name, NULL))
            return false;
    }
    return true;
}

/* A client agent that is none of our business often runs beside a server that is. */
static void drop_ignored_clients(const struct listing *listing)
{
    struct local_servers *local_servers = listing->local_servers;
    for (size_t i = local_servers->count; i-- > listing->sections && local_servers->count > 1;) {
        const struct target *target = &local_servers->servers[i]->target;
        if (target->known_client && target->product && target->product->ignores_clients &&
            !local_servers->servers[i]->group)
            drop(local_servers, i);
    }
}

static bool has_group(const struct local_servers *local_servers, const char *name)
{
    for (size_t i = 0; i < local_servers->count; i++)
        if (local_servers->servers[i]->group &&
            text_equal(local_servers->servers[i]->group->name, name))
            return true;
    return false;
}

/* A group that no client agent or unit of this host is in rides on its first voter. */
static bool add_riders(struct listing *listing)
{
    struct local_servers *local_servers = listing->local_servers;
    for (size_t i = 0, count = local_servers->count; i < count; i++) {
        const struct server *server = local_servers->servers[i];
        struct server_choice choice = server->choice;
        choice.role = ROLE_RIDER;
        if (server_has_rider(server) && server_has_cluster(server) &&
            !has_group(local_servers, server->settings.group) && !add_chosen(listing, &choice))
            return false;
    }
    return true;
}

/* Hosts that try the slots in the same order seldom have to give one back. A group comes first, so
 * that its steps run while the host's servers are as they were. */
static int compare(const struct server *a, const struct server *b)
{
    if (!a->group != !b->group)
        return a->group ? -1 : 1;
    int order =
        strcmp(a->target.ops ? a->target.ops->name : "", b->target.ops ? b->target.ops->name : "");
    return order ? order : strcmp(server_name(a), server_name(b));
}

static void sort(struct local_servers *local_servers)
{
    struct server **servers = local_servers->servers;
    for (size_t i = 1; i < local_servers->count; i++) {
        for (size_t j = i; j > 0 && compare(servers[j - 1], servers[j]) > 0; j--) {
            struct server *held = servers[j];
            servers[j] = servers[j - 1];
            servers[j - 1] = held;
        }
    }
}

static bool list_all(struct listing *listing)
{
    if (!processes_find(listing->only, &listing->running, listing->err))
        return false;
    if (!choose_narrow(&listing->running, NULL))
        processes_free(&listing->running);
    if (!add_sections(listing) || !add_installed(listing) || !add_products(listing))
        return false;
    drop_ignored_clients(listing);
    sort(listing->local_servers);
    return true;
}

bool local_servers_open(const struct server_choice *choice, struct local_servers *local_servers,
                        struct error *err)
{
    struct listing listing = {.choice = choice, .local_servers = local_servers, .err = err};
    memset(local_servers, 0, sizeof *local_servers);
    server_settings(choice, &listing.settings);
    listing.only = product_find(listing.settings.backend);
    bool ok = settings_single_out_server(&listing.settings) || list_all(&listing);
    processes_free(&listing.running);
    ok = ok && (local_servers->count > 0 || add_chosen(&listing, choice)) && add_riders(&listing);
    sort(local_servers);
    return ok;
}

void local_servers_close(struct local_servers *local_servers)
{
    while (local_servers->count > 0)
        drop(local_servers, local_servers->count - 1);
}

/* Closes the others, and returns true, if `wanted` holds for any. */
static bool keep_any(struct local_servers *local_servers, bool (*wanted)(const struct server *))
{
    bool any = false;
    for (size_t i = 0; i < local_servers->count; i++)
        any |= wanted(local_servers->servers[i]);
    for (size_t i = local_servers->count; any && i-- > 0;)
        if (!wanted(local_servers->servers[i]))
            drop(local_servers, i);
    return any;
}

static bool is_in_typed_group(const struct server *server)
{
    const char *typed = sources_typed_group(server->choice.sources);
    return typed && server->group && text_equal(server->group->name, typed);
}

static bool may_vote(const struct server *server)
{
    return server_has_cluster(server) && !server->target.known_client;
}

static bool is_in_group(const struct server *server)
{
    return server->group != NULL;
}

static bool is_in_no_group(const struct server *server)
{
    return !server->group;
}

static bool is_no_rider(const struct server *server)
{
    return !server->carrier;
}

void local_servers_keep_typed_group(struct local_servers *local_servers)
{
    keep_any(local_servers, is_in_typed_group);
}

void local_servers_drop_groups(struct local_servers *local_servers)
{
    keep_any(local_servers, is_in_no_group);
}

void local_servers_drop_clients(struct local_servers *local_servers)
{
    if (keep_any(local_servers, is_in_typed_group) || keep_any(local_servers, may_vote) ||
        keep_any(local_servers, is_in_group))
        return;
    while (local_servers->count > 1)
        drop(local_servers, 0);
}

bool local_servers_check(const struct local_servers *local_servers, struct error *err)
{
    for (size_t i = 0; i < local_servers->count; i++) {
        const struct server *server = local_servers->servers[i];
        if (server->trouble.kind != ERR_NONE) {
            *err = server->trouble;
            return local_servers->count > 1 && error_wrap(err, "%s", server_name(server));
        }
    }
    return true;
}

struct server *local_servers_pick_one(struct local_servers *local_servers, bool running,
                                      struct error *err)
{
    keep_any(local_servers, is_no_rider);
    struct server *up = NULL;
    size_t down = 0;
    error_set(err, ERR_USAGE, "there are %zu servers on this host:", local_servers->count);
    for (size_t i = 0; i < local_servers->count; i++) {
        struct server *server = local_servers->servers[i];
        bool gone = server_is_down(server);
        text_append(err->text, sizeof err->text, "%s %s%s", i ? "," : "", server_name(server),
                    gone ? " (down)" : "");
        down += gone;
        up = gone ? up : server;
    }
    text_append(err->text, sizeof err->text, "; say which with --server");
    if (local_servers->count == 1)
        return local_servers->servers[0];
    return running && down + 1 == local_servers->count ? up : NULL;
}

struct server *local_servers_open_one(const struct server_choice *choice, bool running,
                                      struct local_servers *local_servers, struct error *err)
{
    return local_servers_open(choice, local_servers, err)
               ? local_servers_pick_one(local_servers, running, err)
               : NULL;
}
