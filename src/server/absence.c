#include "server/absence.h"

#include "discover/choose.h"
#include "server/ask.h"
#include "server/memory.h"
#include "server/ownership.h"
#include "server/section.h"
#include "server/target.h"

bool absence_list_running(const struct product *product, struct error *err)
{
    struct candidates found = {0};
    struct error why;
    bool any = processes_find(product, &found, &why) && found.count > 0;
    if (any && choose_narrow(&found, NULL)) {
        text_append(err->text, sizeof err->text,
                    "; choose with --server, or give no option. These "
                    "run here:");
        choose_describe(&found, err);
    } else if (any && choose_explain_passed_over(&found.items[0], &why)) {
        text_append(err->text, sizeof err->text, "; %s", why.text);
    }
    processes_free(&found);
    return any;
}

/* Could any process here be that server? `data_dir` may be "". */
static bool may_be_running(const struct product *product, const char *data_dir)
{
    struct candidates found = {0};
    struct error ignored;
    bool may = !processes_find(product, &found, &ignored);
    for (size_t i = 0; !may && i < found.count; i++)
        may = choose_may_keep_data_in(&found.items[i], data_dir);
    processes_free(&found);
    return may;
}

struct recollection {
    const struct server *server;
    struct absence *absence;
    int best;
    size_t count; /* of those that are as good */
    char titles[ERROR_TEXT_MAX];
};

static bool is_the_one_named(const struct server *server, const struct local_state *state)
{
    const struct settings *settings = &server->settings;
    const struct server_record *record = &state->server;
    long pid = server->target.pid;
    bool same_pid = pid && (pid == record->process.pid || pid == state->process.pid);
    if (server->choice.process || settings->pid)
        return same_pid;
    if (settings->pidfile)
        return same_pid || text_equal(record->pidfile, settings->pidfile);
    if (settings->unit)
        return sources_same_stem(record->unit, settings->unit);
    return !settings->server || memory_goes_by(record, settings->server);
}

/* One that has left counts only where there is no other. So does one that release 0.1.0 took out of
 * service, whose state says no more than where it listened. */
static int rank(const struct recollection *recollection, const struct local_state *state)
{
    const struct settings *settings = &recollection->server->settings;
    const struct product *product = recollection->absence->product;
    const struct server_record *record = &state->server;
    if (!record->product[0])
        return state->drained && state->process.pid && !product && !settings->server &&
               (settings->pidfile || is_the_one_named(recollection->server, state));
    if (!product_find(record->product) || (product && product != product_find(record->product)) ||
        !is_the_one_named(recollection->server, state))
        return 0;
    return state->left ? 2 : 3;
}

static void weigh(void *context, const struct state_store *store, const struct local_state *state)
{
    struct recollection *recollection = context;
    int worth = rank(recollection, state);
    if (worth == 0 || worth < recollection->best)
        return;
    if (worth > recollection->best) {
        recollection->best = worth;
        recollection->count = 0;
        recollection->titles[0] = '\0';
        recollection->absence->store = *store;
        recollection->absence->state = *state;
    } else if (worth < 3 || text_equal(state->self.id, recollection->absence->state.self.id)) {
        return;
    }
    text_append(recollection->titles, sizeof recollection->titles, "%s%s",
                recollection->count++ ? ", " : "", memory_title(&state->server).text);
}

/* A wrapper's account writes its own folder, so root must know by itself which product that is
 * for: or the account could have another product's credentials sent to an address of its own. */
static size_t recollect(const struct server *server, struct absence *absence)
{
    struct recollection recollection = {.server = server, .absence = absence};
    const struct installation *installation = server->installation;
    struct state_store store;
    store_at(&store, server->settings.state_dir);
    if (absence->product || !installation || installation->added.count == 0)
        store_each(&store, weigh, &recollection);
    if (recollection.count > 1)
        error_set(&absence->found, ERR_USAGE,
                  "%zu servers of this host are down; choose one with --server: %s",
                  recollection.count, recollection.titles);
    return recollection.count;
}

static const struct product *expected_product(const struct server *server)
{
    const struct sources *sources = server->choice.sources;
    const struct product *product = server->target.product;
    if (!product && server->installation)
        product = section_installed_product(sources, server->installation);
    if (!product && server->section)
        section_product(sources_file(sources, server->installation), server->section, &product);
    return product ? product : product_find(server->settings.server);
}

/* The unit that was named or, where nothing was, one that has the product's name and has failed. */
static bool unit_is_down(const struct server *server, struct absence *absence)
{
    const struct settings *settings = &server->settings;
    struct init_unit unit;
    struct error ignored;
    long pid = 0;
    bool named = settings->unit != NULL;
    if (server->choice.process || settings->pid || settings->pidfile ||
        (!named && !absence->product) ||
        !init_find_unit(named ? settings->unit : absence->product->name, &unit, &pid, &ignored) ||
        pid || !(named || unit.failed))
        return false;
    if (named && !absence->product)
        absence->product = product_guess(settings->unit);
    error_set(&absence->found, ERR_DOWN, "%s %s", unit.name,
              unit.failed ? "has failed" : "is not running");
    return absence->product || server->installation || server->section ||
           absence->state.server.product[0];
}

static bool record_is_down(const struct server *server, struct absence *absence)
{
    const struct server_record *record = &absence->state.server;
    const struct settings *settings = &server->settings;
    struct endpoint endpoint = record->route.endpoint;
    struct error ignored;
    /* Another account does not get to vouch for a process, or to name a socket that we call. */
    bool foreign = store_account(&absence->store) != OS_ACCOUNT_TRUSTED;
    if (ownership_mark_runs(&record->process)) {
        bool named = server->target.pid_source != PID_NONE || settings->unit;
        absence->known_pid = named || foreign ? 0 : record->process.pid;
        return false;
    }
    if ((!record->product[0] && !endpoint_parse(absence->state.endpoint, &endpoint, &ignored)) ||
        may_be_running(absence->product, record->data_dir))
        return false;
    error_set(&absence->found, ERR_DOWN, "its process is gone (%s: connection refused)",
              endpoint.url);
    /* A server may run under a name that discovery does not know. */
    if ((foreign && !endpoint.port) ||
        tls_probe(server->net, &endpoint, server_call_deadline(server)) == TLS_PROBE_REFUSED)
        return true;
    error_set(&absence->found, ERR_USAGE,
              "%s, yet %s, where one was, does not refuse connections; if that is the server, "
              "pass --endpoint or --pid",
              server->trouble.text, endpoint.url);
    return false;
}

/* With no memory of it: bowout.conf has it, or it has left a pidfile behind. */
static bool is_plainly_down(const struct server *server, struct absence *absence)
{
    const struct target *target = &server->target;
    bool stale_pidfile = target->pid_source == PID_PIDFILE && target->pid;
    bool configured = server->section && !server->settings.pid &&
                      (absence->product || settings_origin(&server->settings, "pidfile")) &&
                      !options_last(&server->choice.sources->flags, "pidfile");
    if (server->choice.process || !(stale_pidfile || configured) ||
        may_be_running(absence->product, ""))
        return false;
    error_set(&absence->found, ERR_DOWN, "%s", server->trouble.text);
    return true;
}

bool absence_take_installed_unit(struct server *server)
{
    const struct product *product = expected_product(server);
    const struct sources *sources = server->choice.sources;
    const struct installation *only = NULL;
    if (!product || server->target.origins.pid[0] || server->choice.unit[0] ||
        (server->settings.server && !product_find(server->settings.server)))
        return false;
    for (size_t i = 0; i < sources->installed_count; i++) {
        if (section_installed_product(sources, sources->installed[i]) != product)
            continue;
        if (only)
            return false;
        only = sources->installed[i];
    }
    if (only)
        text_copy(server->choice.unit, sizeof server->choice.unit, only->unit);
    return only && only->unit[0];
}

void absence_examine(struct server *server, struct absence *absence)
{
    absence->product = expected_product(server);
    absence->verdict = PRESENCE_MISNAMED;
    /* A unit's main process may be a script that has yet to start the server. */
    bool runs = server->process != NULL;
    size_t remembered = runs ? 0 : recollect(server, absence);
    if (remembered > 1)
        return;
    if (!absence->product)
        absence->product = product_find(absence->state.server.product);
    if (!runs && (remembered ? record_is_down(server, absence) : is_plainly_down(server, absence)))
        absence->verdict = PRESENCE_DOWN;
    struct error by_process = absence->found;
    if (!runs && by_process.kind != ERR_USAGE && unit_is_down(server, absence))
        absence->verdict = PRESENCE_DOWN;
    else
        absence->found = by_process;
    if (absence->verdict == PRESENCE_DOWN || absence->found.kind == ERR_USAGE)
        return;
    absence->found = server->trouble;
    bool any = absence_list_running(NULL, &absence->found);
    if (!any)
        text_append(absence->found.text, sizeof absence->found.text, "%s",
                    server->target.origins.pid[0] || server->settings.server
                        ? "; no other server was found here. Name one with --endpoint or "
                          "--server-config"
                        : "; name one with --endpoint or --server-config");
    if (!server->settings.pid &&
        (!any || (absence->product && !may_be_running(absence->product, ""))))
        absence->verdict = PRESENCE_UNSEEN;
}

void absence_conclude(struct server *server, const struct absence *absence)
{
    const struct server_record *record = &absence->state.server;
    struct target *target = &server->target;
    store_at(&server->store, server->settings.state_dir);
    server->presence = absence->verdict;
    if (absence->verdict != PRESENCE_DOWN) {
        server->trouble = absence->found;
        return;
    }
    error_clear(&server->trouble);
    if (absence->product && !target->product) {
        target->product = absence->product;
        target->ops = backend_find(absence->product->backend);
        text_copy(target->origins.backend, sizeof target->origins.backend,
                  "what this host knows of it");
    }
    if (absence->store.stem[0]) {
        server->store = absence->store;
        server->state = absence->state;
    }
    const char *name = absence->state.self.name[0] ? absence->state.self.name : server_name(server);
    error_set(&server->absence, ERR_DOWN, "%s is down: %s",
              record->product[0] ? memory_title(record).text : name, absence->found.text);
    if (!record->product[0])
        return;
    text_copy(target->member, sizeof target->member, record->name);
    target->known_client = absence->state.self.client;
    if (target_take_route(&server->settings, &record->route, ORIGIN_STATE, target,
                          &server->trouble))
        error_clear(&server->trouble);
}
