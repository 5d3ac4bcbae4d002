#include <stdlib.h>
#include <string.h>

#include "check/check.h"
#include "cli/cli.h"
#include "init/install.h"
#include "os/system.h"
#include "run/registration.h"
#include "run/site_steps.h"
#include "run/stop_event.h"
#include "run/waiter.h"
#include "server/memory.h"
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

static bool is_passed_on(const struct option_spec *spec)
{
    static const char *const OURS[] = {"json", "quiet", "verbose", "pid", "workdir"};
    for (size_t i = 0; i < COUNT_OF(OURS); i++)
        if (text_equal(spec->name, OURS[i]))
            return false;
    return !spec->flag_only && (spec->commands & (CMD_HOOK | CMD_RUN | CMD_DAEMON));
}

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
        if (!is_passed_on(spec))
            continue;
        const char *value = options_last(&sources->flags, spec->name);
        if (!value && options_last(&sources->environment, spec->name))
            log_warning("%s is not installed: give --%s, or set it in bowout.conf",
                        settings_origin(&server->settings, spec->name), spec->name);
        if (!value)
            value = kept_value(server, spec);
        if (!value && text_equal(spec->name, "backend"))
            value = discovered_backend(server);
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

/* Prints the result, or returns it as JSON. */
static json_t *report(const struct invocation *invocation, const struct buffer *shown, bool changed,
                      const char *code)
{
    struct outcome outcome = {.code = invocation->settings.dry_run ? "dry-run" : code,
                              .changed = changed};
    if (invocation->settings.dry_run)
        text_copy(outcome.why, sizeof outcome.why, "dry run: nothing was changed");
    else
        text_format(outcome.why, sizeof outcome.why, "%s: bowout is %s%s", invocation->operands[0],
                    code, changed ? "" : "; nothing had to change");
    if (!invocation->settings.json) {
        if (!invocation->settings.quiet || invocation->settings.dry_run) {
            print_shown(shown);
            cli_print(COLOUR_BOLD, "%s\n", outcome.why);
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

/* So that `status` on the other members shows it. A server that is down does so at its start. */
static void report_installed(struct invocation *invocation)
{
    struct sources fresh = invocation->sources;
    struct server_choice choice = invocation->choice;
    struct error err;
    fresh.installed_count = 0;
    sources_read_installed(&fresh, true);
    choice.sources = &fresh;
    struct server *server = server_open(&choice, &err);
    if (server && server->installation &&
        !registration_report(server, registration_set_up(server), &err))
        log_warning("could not tell the cluster that this member is protected: %s", err.text);
    server_close(server);
    sources_free_installed(&fresh);
}

/* Its options, and so its credentials, were read before its files went. */
static void report_uninstalled(const struct invocation *invocation, const char *name)
{
    struct server_choice choice = invocation->choice;
    struct error err;
    const struct installation *was = sources_installation(choice.sources, name);
    text_copy(choice.unit, sizeof choice.unit, was && was->unit[0] ? was->unit : name);
    struct server *server = server_open(&choice, &err);
    bool is_known = server && (server->process || (was && server->state.self.id[0]));
    if (is_known && !registration_report(server, "", &err) && was)
        log_warning("could not tell the cluster that this member is no longer protected (%s): "
                    "repeat this command once the server runs",
                    err.text);
    server_close(server);
}

/* A finding does not fail the install: even a hook that cannot do all still does what it can. */
static void add_findings(const struct invocation *invocation, bool runs, json_t *object)
{
    const struct settings *settings = &invocation->settings;
    json_t *findings = NULL;
    struct error err;
    struct server *server = runs ? server_open(&invocation->choice, &err) : NULL;
    if (!server) {
        log_info("run `bowout check` when the server is running");
        return;
    }
    if (!settings->json && !settings->quiet)
        cli_print(COLOUR_NONE, "\n");
    if (!cmd_check_server(server, settings->json || settings->quiet ? &findings : NULL))
        log_warning("`bowout check` finds a problem: a stop may not be safe until it is mended");
    server_close(server);
    if (object && findings)
        json_object_update_missing(object, findings);
    json_decref(findings);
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

/* A mistake in the request is reported before a refusal. */
static bool install_if_of_use(struct server *server, struct install_request *install,
                              struct buffer *shown, bool *changed, struct error *err)
{
    struct error refusal;
    bool of_use = install->command || install->for_pod || coverage_check(server, &refusal);
    if (of_use && server->process && !install->command)
        of_use = check_could_prove(server, &refusal);
    install->dry_run |= !of_use;
    if (!install_apply(install, shown, changed, err))
        return false;
    if (!of_use)
        *err = refusal;
    return of_use;
}

int cmd_install(struct invocation *invocation)
{
    struct passed_options passed = {0};
    struct buffer shown = {.limit = SHOWN_MAX};
    struct error err;
    bool changed = false;
    struct server *server = server_open(&invocation->choice, &err);
    if (!server)
        return fail(invocation, &err);
    const struct settings *settings = &server->settings;
    const char *name = invocation->operands[0];
    if (options_last(&invocation->sources.flags, "force"))
        log_warning("--force does nothing here: a stop event cannot be refused in any case");
    const struct node_kind *node = node_kind(name);
    bool has_pod = false;
    bool suits = !node || node_has_pod(server, node, &has_pod, &err);
    if (node && !(suits && has_pod)) {
        server_close(server);
        return suits ? report_no_pod(invocation) : fail(invocation, &err);
    }
    struct settings installed = *settings;
    bool ok = site_steps_check(settings, &err) && collect_options(server, &passed, &err) &&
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
    };
    ok = ok && install_if_of_use(server, &install, &shown, &changed, &err);
    if (ok) {
        note_new_default(server, &passed, &shown);
        json_t *object = report(invocation, &shown, changed, "installed");
        if (server->process && !settings->dry_run)
            report_installed(invocation);
        add_findings(invocation, server->process && !invocation->child, object);
        if (settings->json)
            cli_print_json(object);
    }
    server_close(server);
    for (size_t i = 0; i < passed.count; i++)
        free(passed.words[i]);
    options_free(&passed.defaults);
    buffer_free(&shown);
    return ok ? EXIT_DONE : fail(invocation, &err);
}

/* A wait that went on without this server's protection could take it down out of turn. */
static bool call_wait_off(const struct invocation *invocation, bool *changed, struct error *err)
{
    const struct settings *settings = &invocation->settings;
    struct turn_record waiting;
    char user[USER_NAME_MAX];
    os_user_name(user, sizeof user);
    if (!sources_installation(&invocation->sources, invocation->operands[0]) ||
        !waiter_cancel(user, true, &waiting, err) || waiting.ask_count == 0)
        return true;
    for (size_t i = 0; i < waiting.ask_count; i++)
        log_warning("%s waits for its turn, and %s called off: ask for it again if it is still "
                    "wanted",
                    ask_title(&waiting.asks[i]).text, settings->dry_run ? "would be" : "is now");
    *changed = !settings->dry_run;
    return settings->dry_run || (waiter_cancel(user, false, &waiting, err) &&
                                 waiter_await_cancel(os_clock_ms() + settings->timeout_ms, err));
}

int cmd_uninstall(struct invocation *invocation)
{
    struct buffer shown = {.limit = SHOWN_MAX};
    struct error err;
    bool changed = false;
    const char *name = invocation->operands[0];
    bool dry_run = invocation->settings.dry_run;
    bool called_off = false;
    bool ok = call_wait_off(invocation, &called_off, &err) &&
              install_remove(name, dry_run, &shown, &changed, &err);
    changed |= called_off;
    if (ok && !dry_run)
        report_uninstalled(invocation, name);
    /* With no service manager there is nothing installed, but a server may be remembered. */
    if ((ok || err.kind == ERR_UNSUPPORTED) && memory_forget(&invocation->settings, name) > 0) {
        buffer_format(&shown, "%s that this host has %s\n", dry_run ? "Would forget" : "Forgot",
                      name);
        changed |= !dry_run;
        ok = true;
    }
    json_t *object = ok ? report(invocation, &shown, changed, "uninstalled") : NULL;
    if (ok && invocation->settings.json)
        cli_print_json(object);
    buffer_free(&shown);
    return ok ? EXIT_DONE : fail(invocation, &err);
}
