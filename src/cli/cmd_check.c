#include "cli/cli.h"

#include <string.h>

#include "check/check.h"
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

static void print_check(const struct check *check)
{
    size_t counts[FINDING_FAIL + 1] = {0};
    print_target(check);
    for (size_t i = 0; i < check->count; i++) {
        print_finding(check, i);
        counts[check->findings[i].level]++;
    }
    cli_print(COLOUR_BOLD, "\n%zu ok, %zu warning%s, %zu failed\n", counts[FINDING_OK],
              counts[FINDING_WARN], counts[FINDING_WARN] == 1 ? "" : "s", counts[FINDING_FAIL]);
}

bool cmd_check_server(struct server *server, json_t **report)
{
    struct check *check = check_run(server);
    if (report)
        *report = check ? check_report(check) : NULL;
    else if (check)
        print_check(check);
    if (!check)
        log_error("out of memory");
    bool passed = check && !check->failed;
    check_free(check);
    return passed;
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
    if (!local_servers_open(&invocation->choice, &local_servers, &err)) {
        local_servers_close(&local_servers);
        return cli_fail(invocation, &err);
    }
    bool as_json = invocation->settings.json;
    json_t *all = as_json && local_servers.count > 1
                      ? json_pack("{s:n, s:[], s:[]}", "target", "checks", "servers")
                      : NULL;
    bool passed = true;
    for (size_t i = 0; i < local_servers.count; i++) {
        json_t *one = NULL;
        if (!as_json && i > 0)
            cli_print(COLOUR_NONE, "\n");
        passed = cmd_check_server(local_servers.servers[i], as_json ? &one : NULL) && passed;
        if (all)
            merge_report(all, one, server_name(local_servers.servers[i]));
        else if (as_json)
            cli_print_json(one);
    }
    if (all)
        cli_print_json(all);
    local_servers_close(&local_servers);
    return passed ? EXIT_DONE : EXIT_FAILED;
}
