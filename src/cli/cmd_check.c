#include "cli/cli.h"

#include <string.h>

#include "check/check.h"
#include "init/variables.h"
#include "util/log.h"

static void print_fact(const char *name, const char *value, const char *origin)
{
    char line[OS_PATH_MAX + ORIGIN_MAX + 64];
    text_format(line, sizeof line, "  %-16s %s", name, value[0] ? value : "(no file)");
    if (origin[0])
        text_append(line, sizeof line, "  (from %s)", origin);
    text_make_printable(line);
    cli_print(COLOUR_NONE, "%s\n", line);
}

static void print_target(const struct check *check)
{
    struct fact facts[CHECK_FACTS_MAX];
    char pid[24];
    if (!check->target.ops && !check->target.pid)
        return;
    cli_print(COLOUR_BOLD, "Found\n");
    for (size_t i = 0, count = check_facts(check, facts); i < count; i++)
        if (facts[i].value[0] || facts[i].origin[0])
            print_fact(facts[i].name, facts[i].value, facts[i].origin);
    text_format(pid, sizeof pid, "%ld", check->target.pid);
    if (check->target.pid)
        print_fact("pid", pid, check->target.origins.pid);
    cli_print(COLOUR_NONE, "\n");
}

static bool was_shown(const struct check *check, size_t index)
{
    const char *fix = buffer_text(&check->findings[index].fix);
    for (size_t i = 0; i < index; i++)
        if (text_equal(buffer_text(&check->findings[i].fix), fix))
            return true;
    return false;
}

/* A fix of several lines is not indented, so that a here-document in it survives pasting. */
static void print_finding(const struct check *check, size_t index)
{
    static const enum colour COLOURS[] = {
        [FINDING_OK] = COLOUR_GREEN, [FINDING_WARN] = COLOUR_YELLOW, [FINDING_FAIL] = COLOUR_RED};
    const struct finding *finding = &check->findings[index];
    const char *fix = buffer_text(&finding->fix);
    cli_print(COLOURS[finding->level], "%-5s", check_level_word(finding->level));
    cli_print(COLOUR_NONE, " %s: %s\n", finding->name, finding->detail);
    if (!*fix)
        return;
    if (!strchr(fix, '\n'))
        cli_print(COLOUR_NONE, "      fix: %s\n", fix);
    else if (was_shown(check, index))
        cli_print(COLOUR_NONE, "      fix: as above\n");
    else
        cli_print(COLOUR_NONE, "      fix:\n\n%s\n\n", fix);
}

static void print_check(const struct check *check, enum finding_level least)
{
    size_t counts[FINDING_FAIL + 1] = {0};
    if (least == FINDING_OK)
        print_target(check);
    for (size_t i = 0; i < check->count; i++) {
        if (check->findings[i].level >= least)
            print_finding(check, i);
        counts[check->findings[i].level]++;
    }
    cli_print(COLOUR_BOLD, "\n%zu ok, %zu warning%s, %zu failed\n", counts[FINDING_OK],
              counts[FINDING_WARN], counts[FINDING_WARN] == 1 ? "" : "s", counts[FINDING_FAIL]);
}

/* Takes the check over. */
static bool deliver(struct check *check, enum finding_level least, json_t **report)
{
    if (report)
        *report = check ? check_report(check) : NULL;
    else if (check)
        print_check(check, least);
    if (!check)
        log_error("out of memory");
    bool passed = check && !check->failed;
    check_free(check);
    return passed;
}

bool cmd_check_server(struct server *server, enum finding_level least, json_t **report)
{
    return deliver(check_run(server), least, report);
}

static bool is_stopped_by_manager(struct server *server)
{
    return server->installation ||
           (server->process && server_unit(server)->owner == INIT_OWNER_UNIT);
}

/* Flags are for trying a credential out, so they count. */
static void add_what_a_stop_lacks(struct check *check, const struct invocation *invocation,
                                  const char *dropped)
{
    char flags[ERROR_TEXT_MAX] = "";
    for (const struct option_spec *spec = OPTIONS; spec < OPTIONS + OPTION_COUNT; spec++)
        if (options_is_credential(spec) && options_last(&invocation->sources.flags, spec->name))
            text_append(flags, sizeof flags, "%s--%s", flags[0] ? ", " : "", spec->name);
    if (dropped[0])
        check_add(check, "environment", FINDING_OK, NULL,
                  "a stop gets nothing from this shell, so this check went without %s", dropped);
    if (flags[0])
        check_add(check, "flags", FINDING_WARN,
                  "give the same to `bowout install`, or set it in bowout.conf",
                  "this check went by %s, which a stop does not get from here", flags);
}

static void add_shared_textfile(struct check *check, const struct local_servers *local_servers,
                                size_t index)
{
    const char *path = local_servers->servers[index]->settings.textfile;
    for (size_t i = 0; path && i < index; i++)
        if (text_equal(path, local_servers->servers[i]->settings.textfile))
            check_add(check, "textfile", FINDING_WARN,
                      "name a file of its own in each server's section of bowout.conf",
                      "%s writes its metrics to %s too, and each replaces the other's",
                      server_name(local_servers->servers[i]), path);
}

/* A server that no service manager runs is stopped from a shell like ours. */
static bool open_as_a_stop(struct invocation *invocation, struct local_servers *local_servers,
                           char dropped[ERROR_TEXT_MAX], struct error *err)
{
    bool managed = false;
    if (!local_servers_open(&invocation->choice, local_servers, err))
        return false;
    for (size_t i = 0; i < local_servers->count; i++)
        managed |= is_stopped_by_manager(local_servers->servers[i]);
    if (!managed)
        return true;
    local_servers_close(local_servers);
    return shell_drop_variables(invocation, dropped, err) &&
           local_servers_open(&invocation->choice, local_servers, err);
}

/* The shape stays that of one server: the first one's target, and the checks of all. */
static void merge_report(json_t *all, json_t *one, const char *server)
{
    json_t *checks = json_object_get(one, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++)
        json_object_set_new(json_array_get(checks, i), "server", report_text(server));
    if (json_is_null(json_object_get(all, "target")))
        json_object_set(all, "target", json_object_get(one, "target"));
    json_array_extend(json_object_get(all, "checks"), checks);
    json_array_append_new(json_object_get(all, "servers"), one);
}

int cmd_check(struct invocation *invocation)
{
    struct local_servers local_servers;
    struct error err;
    struct init_variables *lent[LOCAL_SERVERS_MAX] = {NULL};
    char dropped[ERROR_TEXT_MAX] = "";
    if (!open_as_a_stop(invocation, &local_servers, dropped, &err)) {
        local_servers_close(&local_servers);
        return cli_fail(invocation, &err);
    }
    local_servers_keep_typed_group(&local_servers);
    bool as_json = invocation->settings.json;
    json_t *all = as_json && local_servers.count > 1
                      ? json_pack("{s:n, s:[], s:[]}", "target", "checks", "servers")
                      : NULL;
    bool passed = true;
    for (size_t i = 0; i < local_servers.count; i++) {
        json_t *one = NULL;
        if (!as_json && i > 0)
            cli_print(COLOUR_NONE, "\n");
        struct server *server = local_servers.servers[i];
        lent[i] = shell_lend_unit_variables(server);
        struct check *check = check_run(server);
        if (check && is_stopped_by_manager(server))
            add_what_a_stop_lacks(check, invocation, dropped);
        if (check)
            add_shared_textfile(check, &local_servers, i);
        passed = deliver(check, FINDING_OK, as_json ? &one : NULL) && passed;
        if (all)
            merge_report(all, one, server_name(server));
        else if (as_json)
            cli_print_json(one);
    }
    if (all)
        cli_print_json(all);
    local_servers_close(&local_servers);
    for (size_t i = 0; i < COUNT_OF(lent); i++)
        init_variables_free(lent[i]);
    return passed ? EXIT_DONE : EXIT_FAILED;
}
