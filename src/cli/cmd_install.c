#include <stdlib.h>
#include <string.h>

#include "check/check.h"
#include "cli/cli.h"
#include "daemon/metrics.h"
#include "daemon/prover.h"
#include "init/install.h"
#include "init/variables.h"
#include "os/system.h"
#include "run/registration.h"
#include "run/site_steps.h"
#include "run/stop_event.h"
#include "server/ask.h"
#include "server/group.h"
#include "server/node.h"
#include "server/open.h"
#include "util/log.h"

#define SHOWN_MAX ((size_t)4 * 1024 * 1024)
#define WORD_MAX ((size_t)64 * 1024)
#define PRINT_AT_ONCE 4096

/* The flags that the installed bowout is to be run with. */
struct passed_options {
    size_t count;
    char *words[SETTINGS_MAX + 1];
    bool is_path[SETTINGS_MAX];
    /* Those that nobody has set, and that install does. */
    struct option_values defaults;
    char default_texts[INSTALL_DEFAULTS_MAX][64];
    char *default_words[INSTALL_DEFAULTS_MAX + 1];
};

/* A repeat keeps what the last install was given, but for what its new mode has no use for. */
static const char *kept_value(const struct server *server, const struct option_spec *spec)
{
    const char *mode = server->settings.mode;
    const char *value =
        server->installation ? options_last(&server->installation->given, spec->name) : NULL;
    bool of_hook = spec->commands & CMD_HOOK;
    bool of_sidecar = spec->commands & CMD_DAEMON;
    if (!value || (text_equal(mode, "hook") ? of_hook : !text_equal(mode, "sidecar") || of_sidecar))
        return value;
    log_warning("dropping --%s, which --mode %s has no use for", spec->name, mode);
    return NULL;
}

static bool add_option(struct passed_options *passed, const struct option_spec *spec,
                       const char *value, struct error *err)
{
    struct buffer word = {.limit = WORD_MAX};
    if (!buffer_format(&word, "--%s=%s", spec->name, value)) {
        buffer_free(&word);
        return error_set(err, ERR_USAGE, "--%s is too long", spec->name);
    }
    passed->is_path[passed->count] = spec->type == OPTION_PATH;
    passed->words[passed->count++] = word.data;
    return true;
}

/* So that it is known which product a unit of another name is for, also while that is down. */
static const char *discovered_backend(const struct server *server)
{
    const struct product *product = server->target.server_pid ? server->target.product : NULL;
    if (server->group) /* all of a group's turns must be kept in one place */
        return server->backend ? server->backend->ops->name : NULL;
    return product && !server->settings.backend && !server->settings.server &&
                   !sources_same_stem(server->choice.unit, product->name)
               ? product->backend
               : NULL;
}

static bool collect_options(const struct server *server, struct passed_options *passed,
                            struct error *err)
{
    const struct sources *sources = server->choice.sources;
    for (const struct option_spec *spec = OPTIONS; spec < OPTIONS + OPTION_COUNT; spec++) {
        if (!shell_option_is_installed(spec))
            continue;
        const char *value = options_last(&sources->flags, spec->name);
        if (!value)
            value = kept_value(server, spec);
        if (!value && text_equal(spec->name, "backend"))
            value = discovered_backend(server);
        if (!value && text_equal(spec->name, "group") && server->group)
            value = server->group->name;
        if (value && !add_option(passed, spec, value, err))
            return false;
    }
    return true;
}

static bool add_default(struct passed_options *passed, const struct settings *settings,
                        const char *option, const char *value, struct error *err)
{
    size_t i = passed->defaults.count;
    if (settings_origin(settings, option))
        return true;
    passed->default_words[i] = passed->default_texts[i];
    text_format(passed->default_texts[i], sizeof passed->default_texts[i], "--%s=%s", option,
                value);
    return options_add(&passed->defaults, options_find(option), NULL, value, "install", err);
}

/* Gives the settings that the installed bowout will have. What the last install chose by itself is
 * chosen anew, so that it yields to what bowout.conf or the unit has come to say. */
static bool choose_defaults(const struct server *server, const char *name,
                            struct passed_options *passed, struct settings *settings,
                            struct error *err)
{
    struct sources sources = *server->choice.sources;
    struct installation last =
        server->installation ? *server->installation : (struct installation){0};
    sources.environment = last.added = (struct option_values){0};
    sources_merge(&sources, &last, server->section, settings);
    int64_t patience_ms = install_patience_ms(name, server->settings.mode);
    char patience[32];
    text_format(patience, sizeof patience, "%llds", (long long)(patience_ms + 999) / 1000);
    bool ok = add_default(passed, settings, "hold", "forever", err) &&
              add_default(passed, settings, "reboot-hold", "forever", err) &&
              (patience_ms <= settings->kill_after_ms ||
               add_default(passed, settings, "kill-after", patience, err));
    options_apply(&passed->defaults, NULL, settings);
    return ok;
}

static void note_new_default(const struct server *server, const struct passed_options *passed,
                             struct buffer *shown)
{
    const char *was =
        server->installation ? options_last(&server->installation->added, "reboot-hold") : NULL;
    const char *now = options_last(&passed->defaults, "reboot-hold");
    if (was && now && !text_equal(was, now))
        buffer_format(shown,
                      "--reboot-hold=%s replaces the %s that an earlier install chose by itself. "
                      "To keep that, install with --reboot-hold=%s.\n",
                      now, was, was);
}

/* Where the server is not known, the verdict of `hook stopped` does no harm. */
static bool may_exit_1_on_stop(const struct server *server)
{
    const struct product *product = server->target.product;
    if (server->carrier)
        return false;
    if (!product && server_has_cluster(server))
        product = product_guess(server->choice.unit);
    return !product || backend_find(product->backend)->exits_1_on_stop;
}

static void print_shown(const struct buffer *shown)
{
    char part[PRINT_AT_ONCE];
    for (const char *rest = buffer_text(shown); *rest; rest += strlen(part)) {
        text_copy(part, sizeof part, rest);
        if (!part[0])
            break;
        cli_print(COLOUR_NONE, "%s", part);
    }
}

json_t *cmd_install_report(const struct invocation *invocation, const struct buffer *shown,
                           bool changed, const char *code)
{
    const struct settings *settings = &invocation->settings;
    struct outcome outcome = {.code = settings->dry_run ? "dry-run" : code, .changed = changed};
    if (settings->dry_run)
        text_copy(outcome.why, sizeof outcome.why, "dry run: nothing was changed");
    else
        text_format(outcome.why, sizeof outcome.why, "%s: bowout is %s%s", invocation->operands[0],
                    code, changed ? "" : "; nothing had to change");
    if (!settings->json) {
        if (!settings->quiet || settings->dry_run) {
            cli_print(COLOUR_BOLD, "%s\n", outcome.why);
            print_shown(shown);
        }
        return NULL;
    }
    json_t *object = report_outcome(&outcome);
    json_object_set_new(object, "details", json_string(buffer_text(shown)));
    return object;
}

static int fail(const struct invocation *invocation, struct error *err)
{
    if (err->kind == ERR_NOT_FOUND)
        err->kind = ERR_USAGE;
    return cli_fail(invocation, err);
}

/* The server as the units that have just been written will open it. */
struct installed_server {
    struct sources sources;
    struct server *server; /* NULL if memory has run out */
};

static void open_installed(const struct invocation *invocation, struct installed_server *installed)
{
    struct server_choice choice = invocation->choice;
    struct error ignored;
    installed->sources = invocation->sources;
    installed->sources.installed_count = 0;
    sources_read_installed(&installed->sources, true);
    choice.sources = &installed->sources;
    installed->server = server_open(&choice, &ignored);
}

/* A sidecar, a wrapper and a Windows service are protection only once they run, and say so then. */
static void report_proof(struct server *server, const struct proof *proof, struct buffer *verdict)
{
    const char *set_up = server->installation ? registration_set_up(server) : NULL;
    if (((server->target.known_client || proof->self.client) && !server->group) ||
        !server_has_cluster(server))
        return;
    if (proof->result == PROOF_UNDECIDED) {
        buffer_format(verdict, "It is not yet proven that a stop can take its turn: %s.\n",
                      proof->cause.text);
        return;
    }
    if (proof->result == PROOF_PASSED)
        buffer_append_text(verdict,
                           "A stop can take its turn: every call that it needs has been tried.\n");
    else
        buffer_format(verdict,
                      "A stop can take its turn, but would skip a step, so this member "
                      "does not count as protected: %s.\n",
                      proof->cause.text);
    if (!server->group && (text_equal(set_up, "hook") || text_equal(set_up, "pod"))) {
        (void)server_ask_ahead(server); /* which finds its local state */
        prover_report(server, proof);
        metrics_refresh_textfile(server);
    }
}

/* A finding does not fail the install: even a hook that cannot do all still does what it can. */
static void add_findings(const struct settings *settings, struct server *server, json_t *object)
{
    json_t *findings = NULL;
    if (!settings->json && !settings->quiet)
        cli_print(COLOUR_NONE, "\n");
    if (!cmd_check_server(server, FINDING_OK, settings->json || settings->quiet ? &findings : NULL))
        log_warning("`bowout check` finds a problem: a stop may not be safe until it is mended");
    if (object && findings)
        json_object_update_missing(object, findings);
    json_decref(findings);
}

/* `proof` is NULL if the server does not run. */
static void report_installed(const struct invocation *invocation, const struct proof *proof,
                             const struct buffer *files, bool changed)
{
    const struct settings *settings = &invocation->settings;
    struct installed_server installed;
    struct buffer shown = {.limit = SHOWN_MAX};
    open_installed(invocation, &installed);
    struct server *server = proof ? installed.server : NULL;
    if (server && !settings->dry_run)
        report_proof(server, proof, &shown);
    buffer_append_text(&shown, buffer_text(files));
    json_t *object = cmd_install_report(invocation, &shown, changed, "installed");
    struct init_variables *lent = server ? shell_lend_unit_variables(server) : NULL;
    if (server)
        add_findings(settings, server, object);
    else
        log_info("run `bowout check` when the server is running");
    if (settings->json)
        cli_print_json(object);
    server_close(installed.server);
    init_variables_free(lent);
    sources_free_installed(&installed.sources);
    buffer_free(&shown);
}

/* A rider's cluster can be asked whether or not its unit runs. */
static bool runs(const struct server *server)
{
    return server->process || server->carrier;
}

static bool never_takes_turn(const struct proof *proof)
{
    return proof->result == PROOF_FAILED && !proof->takes_turn;
}

/* With the findings that have the fix. */
static int refuse_unproven(const struct invocation *invocation, struct server *server,
                           const struct proof *proof)
{
    const struct settings *settings = &invocation->settings;
    struct outcome outcome = {.exit_code = EXIT_REFUSED, .code = error_word(ERR_REFUSED)};
    json_t *findings = NULL;
    text_format(outcome.why, sizeof outcome.why,
                "nothing was installed, since a stop could never take its turn: %s",
                proof->cause.text);
    text_copy(outcome.fix, sizeof outcome.fix, "`bowout check` prints the fix");
    run_log_outcome(&outcome);
    if (!settings->quiet || settings->json)
        cmd_check_server(server, FINDING_FAIL, settings->json ? &findings : NULL);
    if (settings->json) {
        json_t *object = report_outcome(&outcome);
        json_object_update_missing(object, findings);
        json_decref(findings);
        cli_print_json(object);
    }
    return EXIT_REFUSED;
}

/* So that one playbook serves all of a cluster's nodes. */
static int report_no_pod(const struct invocation *invocation)
{
    struct outcome outcome = {.code = "no-cluster"};
    text_copy(outcome.why, sizeof outcome.why, "this node has no etcd pod: nothing was installed");
    if (!invocation->settings.json && !invocation->settings.quiet)
        cli_print(COLOUR_BOLD, "%s\n", outcome.why);
    return cli_finish(invocation, &outcome);
}

/* Each unit's resume would free the one place, whether or not the other unit was back. */
static bool has_place_to_itself(const struct server *server, struct error *err)
{
    const struct sources *sources = server->choice.sources;
    const char *group =
        server->group ? server->group->name : options_last(&sources->flags, "group");
    for (size_t i = 0; group && i < sources->installed_count; i++) {
        const struct installation *other = sources->installed[i];
        const char *backend = options_last(&other->given, "backend");
        if (other != server->installation &&
            text_equal(options_last(&other->given, "group"), group) &&
            (!server->group || !backend || text_equal(backend, discovered_backend(server))))
            return error_set(err, ERR_USAGE,
                             "%s is in the group %s already, and a host has one place there: give "
                             "this unit a group of another name",
                             other->name, group);
    }
    return true;
}

/* A voter that is in a group needs both turns. Returns the rider if that is what fails. */
static struct server *prove(struct server *server, struct proof *proof)
{
    struct error ignored;
    struct proof own;
    proof_make(server, proof);
    struct server *rider = server_has_rider(server) && !never_takes_turn(proof)
                               ? server_open_rider(server, &ignored)
                               : NULL;
    if (rider)
        proof_make(rider, &own);
    if (rider && never_takes_turn(&own)) {
        *proof = own;
        return rider;
    }
    server_close(rider);
    return NULL;
}

/* A mistake in the request is reported before a refusal. A failed proof is left to the caller. */
static bool install_if_of_use(struct server *server, struct install_request *install,
                              struct proof *proof, struct server **rider, struct buffer *shown,
                              bool *changed, struct error *err)
{
    struct error refusal;
    bool of_use = install->command || install->for_pod || coverage_check(server, &refusal);
    server->read_only = true;
    if (of_use && runs(server) && !install->command)
        *rider = prove(server, proof);
    if (proof->cause.kind == ERR_INTERRUPTED) {
        of_use = false;
        refusal = proof->cause;
    }
    install->dry_run |= !of_use || never_takes_turn(proof);
    if (!install_apply(install, shown, changed, err))
        return false;
    if (!of_use)
        *err = refusal;
    return of_use;
}

static bool leave_shell(struct invocation *invocation, struct error *err)
{
    const struct sources *sources = &invocation->sources;
    char dropped[ERROR_TEXT_MAX];
    for (size_t i = 0; i < sources->environment.count; i++) {
        const struct option_value *it = &sources->environment.items[i];
        if (shell_option_is_installed(it->spec) && !options_last(&sources->flags, it->spec->name))
            log_warning("%s is not installed: give --%s, or set it in bowout.conf", it->origin,
                        it->spec->name);
    }
    if (!shell_drop_variables(invocation, dropped, err))
        return false;
    if (dropped[0])
        log_info("going without %s, since a stop gets nothing from this shell", dropped);
    return true;
}

static int install_server(const struct invocation *invocation, struct server *server)
{
    struct passed_options passed = {0};
    struct buffer shown = {.limit = SHOWN_MAX};
    struct proof proof = {0};
    struct server *rider = NULL;
    struct error err;
    bool changed = false;
    const struct settings *settings = &server->settings;
    const char *name = invocation->operands[0];
    if (options_last(&invocation->sources.flags, "force"))
        log_warning("--force does nothing here: a stop event cannot be refused in any case");
    const struct node_kind *node = node_kind(name);
    bool has_pod = false;
    bool suits = !node || node_has_pod(server, node, &has_pod, &err);
    if (node && !(suits && has_pod))
        return suits ? report_no_pod(invocation) : fail(invocation, &err);
    struct settings installed = *settings;
    struct settings given; /* with the steps that a voter leaves to its rider */
    server_settings(&server->choice, &given);
    bool ok = has_place_to_itself(server, &err) && site_steps_check(&given, &err) &&
              collect_options(server, &passed, &err) &&
              choose_defaults(server, name, &passed, &installed, &err);
    struct install_request install = {
        .name = name,
        .mode = settings->mode,
        .options = passed.words,
        .option_is_path = passed.is_path,
        .defaults = passed.default_words,
        .command = invocation->child,
        .account = settings->account,
        .workdir = settings->workdir,
        .log_file = settings->log_file,
        .budget_ms = stop_event_budget_ms(&installed),
        .reboot_ms = check_reboot_ms(&installed),
        .exits_1_on_stop = may_exit_1_on_stop(server),
        .follows_signal = !installed.policy || text_equal(installed.policy, "auto"),
        .for_pod = has_pod,
        .dry_run = settings->dry_run,
        .shows_files = settings->dry_run || settings->verbose || settings->json,
    };
    ok = ok && install_if_of_use(server, &install, &proof, &rider, &shown, &changed, &err);
    int status = ok ? EXIT_DONE : fail(invocation, &err);
    if (ok && never_takes_turn(&proof)) {
        status = refuse_unproven(invocation, rider ? rider : server, &proof);
    } else if (ok) {
        note_new_default(server, &passed, &shown);
        report_installed(invocation, runs(server) && !invocation->child ? &proof : NULL, &shown,
                         changed);
    }
    for (size_t i = 0; i < passed.count; i++)
        free(passed.words[i]);
    server_close(rider);
    options_free(&passed.defaults);
    buffer_free(&shown);
    return status;
}

int cmd_install(struct invocation *invocation)
{
    struct error err;
    struct server *server =
        leave_shell(invocation, &err) ? server_open(&invocation->choice, &err) : NULL;
    if (!server)
        return fail(invocation, &err);
    struct init_variables *lent = shell_lend_unit_variables(server);
    int status = install_server(invocation, server);
    server_close(server);
    init_variables_free(lent);
    return status;
}
