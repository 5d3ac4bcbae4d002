#include "check/check.h"

#include <string.h>

#include "init/next_start.h"
#include "os/system.h"
#include "server/records.h"
#include "server/site_command.h"

static void check_protection(struct check *check, struct server *server,
                             const struct cluster_view *view)
{
    struct protection protection;
    struct error err;
    char absent[ERROR_TEXT_MAX] = "";
    char why[ERROR_TEXT_MAX];
    bool all = true;
    if (!records_read_proofs(server, &protection, &err)) {
        check_add(check, "protection", FINDING_WARN,
                  err.kind == ERR_REPLY ? "repeat `bowout install` on each member" : NULL,
                  "who is protected is not known: %s", err.text);
        return;
    }
    for (const struct member *it = view->members; it < view->members + view->count; it++) {
        const struct protection_entry *entry = protection_find(&protection, it->id);
        if (protection_holds(entry, calendar_now_ms() / 1000, why))
            continue;
        all = false;
        if (entry && entry->set_up[0])
            check_add(check, "protection", FINDING_WARN,
                      "run `bowout check` there, and then `bowout install`",
                      "%s is not protected: %s", it->name, why);
        else
            text_append(absent, sizeof absent, "%s%s", absent[0] ? ", " : "", it->name);
    }
    if (absent[0])
        check_add(check, "protection", FINDING_WARN, "run `bowout install` there",
                  "no installed bowout has reported for %s, where a restart or reboot may wait for "
                  "nobody",
                  absent);
    if (all)
        check_add(check, "protection", FINDING_OK, NULL,
                  "every member has recently passed its proof");
}

void check_site_members(struct check *check, struct server *server, const struct cluster_view *view)
{
    const struct member *named[VIEW_MEMBERS_MAX];
    const char *prefer = server->settings.prefer;
    check_protection(check, server, view);
    if (prefer && successor_preferred(view, prefer, named) == 0)
        check_add(check, "prefer", FINDING_WARN, "use the names that `bowout status` shows",
                  "--prefer names no voter of this cluster: %s", prefer);
}

static void check_program(struct check *check, const char *name, const char *program)
{
    bool has_path = strpbrk(program, "/\\");
    if (!init_next_start_finds(0, program, ".", os_getenv("PATH")))
        check_add(check, name, has_path ? FINDING_FAIL : FINDING_WARN,
                  "install it, or give its whole path", "the program %s was not found", program);
    else if (has_path && os_is_privileged() && os_is_open_to_others(program))
        check_add(check, name, FINDING_WARN, "let only root write it and the folders above it",
                  "root runs %s, and others can change it", program);
    else
        check_add(check, name, FINDING_OK, NULL, "%s is there to be run", program);
}

static void check_step(struct check *check, const struct settings *settings, const char *option,
                       const char *line)
{
    const char *name = option + strlen("--");
    struct site_command command = {0};
    struct error err;
    if (!line)
        return;
    if (text_equal(settings->backend, "none"))
        check_add(check, name, FINDING_WARN, NULL, "it is not run, since there is no cluster");
    else if (site_command_parse(line, option, &command, &err))
        check_program(check, name, command.argv[0]);
    else
        check_add(check, name, FINDING_FAIL, "correct it", "%s", err.text);
    site_command_free(&command);
}

void check_site_steps(struct check *check, const struct settings *settings)
{
    check_step(check, settings, "--before-stop", settings->before_stop);
    check_step(check, settings, "--after-start", settings->after_start);
}
