/* Asks systemd, over sd-bus. */
#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-login.h>
#include <unistd.h>

#include "init/systemd/launch.h"
#include "init/systemd/systemd.h"
#include "init/systemd/systemd_session.h"
#include "util/duration.h"

#define UNIT DESTINATION ".Unit"
#define SERVICE DESTINATION ".Service"

#define COMMAND_MAX ((size_t)1 << 20)
#define RELOAD_MS SECONDS(90)

/* Leaves the reply at the property's value. */
static bool property(struct session *session, const char *interface, const char *name,
                     const char *type)
{
    return session_call(session, session->unit_path, PROPERTIES, "Get", interface, name) &&
           session_check(session, sd_bus_message_enter_container(session->reply, 'v', type));
}

/* A string that this gives lives until the next call. */
static bool plain_property(struct session *session, const char *interface, const char *name,
                           const char *type, void *value)
{
    return property(session, interface, name, type) &&
           session_check(session, sd_bus_message_read_basic(session->reply, type[0], value));
}

static const char *text_property(struct session *session, const char *name)
{
    const char *text = NULL;
    return plain_property(session, UNIT, name, "s", &text) && text ? text : "";
}

static bool select_unit(struct session *session, const char *name)
{
    if (!session_check(session,
                       sd_bus_path_encode(MANAGER_PATH "/unit", name, &session->unit_path)))
        return false;
    const char *state = text_property(session, "LoadState");
    if (!session->ok || text_equal(state, "loaded"))
        return session->ok;
    session->ok = false;
    if (text_equal(state, "not-found"))
        return error_set(session->err, ERR_NOT_FOUND, "systemd has no unit %s", name);
    return error_set(session->err, ERR_USAGE, "systemd cannot use %s: its load state is '%s'", name,
                     state);
}

static void add_item(struct buffer *list, const char *item)
{
    buffer_append(list, item, strlen(item) + 1);
}

static bool enter_commands(struct session *session, const char *setting)
{
    return property(session, SERVICE, setting, "a(sasbttttuii)") &&
           session_check(session, sd_bus_message_enter_container(session->reply, 'a', NULL));
}

/* Gives the next command's program, or NULL, and appends its words to `words` unless that is NULL.
 */
static const char *next_command(struct session *session, struct buffer *words)
{
    sd_bus_message *reply = session->reply;
    const char *path = NULL;
    const char *word = NULL;
    if (sd_bus_message_enter_container(reply, 'r', "sasbttttuii") <= 0 ||
        sd_bus_message_read_basic(reply, 's', &path) <= 0 ||
        sd_bus_message_enter_container(reply, 'a', "s") <= 0)
        return NULL;
    while (sd_bus_message_read_basic(reply, 's', &word) > 0)
        if (words)
            add_item(words, word);
    bool whole = sd_bus_message_exit_container(reply) >= 0 &&
                 sd_bus_message_skip(reply, "bttttuii") >= 0 &&
                 sd_bus_message_exit_container(reply) >= 0;
    return whole ? path : NULL;
}

static void read_run_id(struct session *session, char id[INIT_RUN_ID_MAX])
{
    const void *bytes = NULL;
    size_t size = 0;
    if (property(session, UNIT, "InvocationID", "ay") &&
        session_check(session, sd_bus_message_read_array(session->reply, 'y', &bytes, &size)))
        for (size_t i = 0; i < size; i++)
            text_append(id, INIT_RUN_ID_MAX, "%02x", ((const unsigned char *)bytes)[i]);
}

static bool first_stop_command_is_hook(struct session *session)
{
    struct buffer words = {.limit = COMMAND_MAX};
    if (enter_commands(session, "ExecStop"))
        next_command(session, &words);
    const char *command = buffer_next_string(&words, buffer_next_string(&words, NULL));
    const char *event = text_equal(command, "hook") ? buffer_next_string(&words, command) : NULL;
    bool is_hook = text_equal(event, "stop") || text_equal(event, "drain");
    buffer_free(&words);
    return is_hook;
}

bool systemd_service_of(long pid, char out[INIT_UNIT_MAX])
{
    char *name = NULL;
    bool found = sd_booted() > 0 && sd_pid_get_unit((pid_t)pid, &name) >= 0 &&
                 text_ends_with(name, ".service") && text_copy(out, INIT_UNIT_MAX, name);
    free(name);
    return found;
}

bool systemd_service_read(const char *name, struct systemd_service *service, struct error *err)
{
    struct session session;
    uint32_t pid = 0;
    int32_t signal = 0;
    uint64_t limit = 0;
    *service = (struct systemd_service){0};
    if (session_open(&session, QUESTION_MS, err) && select_unit(&session, name)) {
        text_copy(service->name, sizeof service->name, text_property(&session, "Id"));
        const char *state = text_property(&session, "ActiveState");
        service->active = text_equal(state, "active") || text_equal(state, "activating") ||
                          text_equal(state, "reloading");
        service->headless = text_equal(state, "active");
        service->failed = text_equal(state, "failed") ||
                          text_starts_with(text_property(&session, "SubState"), "auto-restart");
        plain_property(&session, SERVICE, "MainPID", "u", &pid);
        plain_property(&session, SERVICE, "KillSignal", "i", &signal);
        plain_property(&session, SERVICE, "TimeoutStopUSec", "t", &limit);
        service->headless &= pid == 0;
        service->oneshot =
            plain_property(&session, SERVICE, "Type", "s", &state) && text_equal(state, "oneshot");
        read_run_id(&session, service->run_id);
        service->has_hook = first_stop_command_is_hook(&session);
    }
    service->main_pid = (long)pid;
    service->kill_signal = signal;
    service->stop_limit_ms = limit == UINT64_MAX ? 0 : (int64_t)(limit / 1000);
    return session_close(&session);
}

bool systemd_unit_files(const char *name, struct buffer *paths, struct error *err)
{
    struct session session;
    if (session_open(&session, QUESTION_MS, err) && select_unit(&session, name)) {
        const char *path = text_property(&session, "FragmentPath");
        buffer_format(paths, "%s\n", path);
        if (property(&session, UNIT, "DropInPaths", "as") &&
            session_check(&session, sd_bus_message_enter_container(session.reply, 'a', "s")))
            while (sd_bus_message_read_basic(session.reply, 's', &path) > 0)
                buffer_format(paths, "%s\n", path);
    }
    session_check(&session, paths->failed ? -E2BIG : 0);
    return session_close(&session);
}

bool systemd_version(unsigned *version, struct error *err)
{
    struct session session;
    const char *text = "";
    if (session_open(&session, QUESTION_MS, err) &&
        session_call(&session, MANAGER_PATH, PROPERTIES, "Get", MANAGER, "Version"))
        session_check(&session, sd_bus_message_read(session.reply, "v", "s", &text));
    *version = (unsigned)strtoul(text + strcspn(text, "0123456789"), NULL, 10);
    return session_close(&session);
}

bool systemd_default_stop_limit(int64_t *limit_ms, struct error *err)
{
    struct session session;
    uint64_t limit = 0;
    if (session_open(&session, QUESTION_MS, err) &&
        session_call(&session, MANAGER_PATH, PROPERTIES, "Get", MANAGER, "DefaultTimeoutStopUSec"))
        session_check(&session, sd_bus_message_read(session.reply, "v", "t", &limit));
    *limit_ms = limit == 0 || limit == UINT64_MAX ? NEVER : (int64_t)(limit / 1000);
    return session_close(&session);
}

bool systemd_service_environment_files(const char *name, struct buffer *files, struct error *err)
{
    struct session session;
    const char *pattern = NULL;
    int result = 0;
    /* Not select_unit(): a unit that has been masked or broken since its start still stops. */
    if (session_open(&session, QUESTION_MS, err) &&
        session_check(&session,
                      sd_bus_path_encode(MANAGER_PATH "/unit", name, &session.unit_path)) &&
        property(&session, SERVICE, "EnvironmentFiles", "a(sb)") &&
        session_check(&session, sd_bus_message_enter_container(session.reply, 'a', "(sb)")))
        while ((result = sd_bus_message_read(session.reply, "(sb)", &pattern, NULL)) > 0)
            add_item(files, pattern);
    session_check(&session, files->failed ? -E2BIG : result);
    return session_close(&session);
}

static void add_environment(struct session *session, const char *path, const char *interface,
                            struct buffer *variables)
{
    const char *item = NULL;
    if (session_call(session, path, PROPERTIES, "Get", interface, "Environment") &&
        session_check(session, sd_bus_message_enter_container(session->reply, 'v', "as")) &&
        session_check(session, sd_bus_message_enter_container(session->reply, 'a', "s")))
        while (sd_bus_message_read_basic(session->reply, 's', &item) > 0)
            add_item(variables, item);
}

/* The pid is asked for first: if it is gone, the exit is then there to be read. */
static void add_main_process(struct session *session, struct buffer *variables)
{
    uint32_t pid = 0;
    int32_t code = 0;
    int32_t status = 0;
    const char *result = NULL;
    if (plain_property(session, SERVICE, "MainPID", "u", &pid) && pid)
        buffer_format(variables, "MAINPID=%lu%c", (unsigned long)pid, 0);
    if (plain_property(session, SERVICE, "Result", "s", &result))
        buffer_format(variables, "SERVICE_RESULT=%s%c", result, 0);
    if (!pid && plain_property(session, SERVICE, "ExecMainCode", "i", &code) && code &&
        plain_property(session, SERVICE, "ExecMainStatus", "i", &status))
        buffer_format(variables, "EXIT_CODE=%s%cEXIT_STATUS=%ld%c",
                      code == CLD_EXITED   ? "exited"
                      : code == CLD_DUMPED ? "dumped"
                                           : "killed",
                      0, (long)status, 0);
}

bool systemd_service_environment(const char *name, struct buffer *variables, struct error *err)
{
    struct session session;
    char id[INIT_RUN_ID_MAX] = "";
    if (session_open(&session, QUESTION_MS, err) && select_unit(&session, name)) {
        add_environment(&session, MANAGER_PATH, MANAGER, variables);
        add_main_process(&session, variables);
        read_run_id(&session, id);
        buffer_format(variables, "INVOCATION_ID=%s%c", id, 0);
        add_item(variables, "NOTIFY_SOCKET=/run/systemd/notify");
        add_environment(&session, session.unit_path, SERVICE, variables);
    }
    session_check(&session, variables->failed ? -E2BIG : 0);
    return session_close(&session);
}

static bool enter_names(struct session *session, const char *interface, const char *name)
{
    return property(session, interface, name, "as") &&
           session_check(session, sd_bus_message_enter_container(session->reply, 'a', "s"));
}

static void read_account(struct session *session, struct init_next_start *start)
{
    const char *name = NULL;
    uint64_t capabilities = 0;
    if (plain_property(session, SERVICE, "User", "s", &name))
        text_copy(start->user, sizeof start->user, name);
    if (plain_property(session, SERVICE, "Group", "s", &name) && name[0])
        add_item(&start->groups, name);
    if (enter_names(session, SERVICE, "SupplementaryGroups"))
        while (sd_bus_message_read_basic(session->reply, 's', &name) > 0)
            add_item(&start->groups, name);
    plain_property(session, SERVICE, "AmbientCapabilities", "t", &capabilities);
    start->has_any_rights = capabilities & (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH);
}

/* Our own units only follow the server's. */
static bool is_pulled_in(struct session *session)
{
    static const char *const WAYS[] = {"WantedBy", "RequiredBy", "BoundBy", "TriggeredBy"};
    const char *name = NULL;
    for (size_t i = 0; i < COUNT_OF(WAYS) && enter_names(session, UNIT, WAYS[i]); i++)
        while (sd_bus_message_read_basic(session->reply, 's', &name) > 0)
            if (!text_starts_with(name, "bowout"))
                return true;
    return false;
}

/* The unit's own property is only as new as the last reload. */
static void read_boot(struct session *session, const char *name, struct init_next_start *start)
{
    const char *state = NULL;
    if (!is_pulled_in(session) && session_ask(session, "GetUnitFileState", "s", name) &&
        session_check(session, sd_bus_message_read_basic(session->reply, 's', &state)) &&
        !text_equal(state, "enabled"))
        text_copy(start->not_at_boot, sizeof start->not_at_boot, state);
}

static void read_next_start(struct session *session, struct init_next_start *start,
                            struct buffer *files)
{
    const char *path = NULL;
    int optional = 0;
    int outdated = 0;
    if (property(session, UNIT, "NeedDaemonReload", "b") &&
        sd_bus_message_read_basic(session->reply, 'b', &outdated) > 0)
        start->outdated = outdated;
    if (enter_commands(session, "ExecStartPre"))
        while ((path = next_command(session, NULL)))
            start->prepares |= !strstr(path, "bowout");
    path = enter_commands(session, "ExecStart") ? next_command(session, &start->words) : NULL;
    session_check(session, path && start->words.length ? 0 : -ENOENT);
    text_copy(start->program, sizeof start->program, path);
    add_environment(session, MANAGER_PATH, MANAGER, &start->variables);
    add_environment(session, session->unit_path, SERVICE, &start->variables);
    if (property(session, SERVICE, "EnvironmentFiles", "a(sb)") &&
        session_check(session, sd_bus_message_enter_container(session->reply, 'a', "(sb)")))
        while (sd_bus_message_read(session->reply, "(sb)", &path, &optional) > 0)
            buffer_format(files, "%s%s%c", optional ? "-" : "", path, 0);
}

bool systemd_service_next_start(const char *name, struct init_next_start *start,
                                struct buffer *files, struct error *err)
{
    struct session session;
    if (session_open(&session, QUESTION_MS, err) && select_unit(&session, name)) {
        read_next_start(&session, start, files);
        read_account(&session, start);
    }
    /* A unit with no file, or a systemd that lacks a property, leaves only this unknown. */
    bool ok = session.ok;
    if (ok)
        read_boot(&session, name, start);
    return session_close(&session) || ok;
}

/* Reads a list of words, and tells whether `wanted` is among the first two. */
static bool begins_with(sd_bus_message *reply, const char *wanted, const char *or_else)
{
    const char *word = NULL;
    bool found = false;
    if (sd_bus_message_enter_container(reply, 'a', "s") <= 0)
        return false;
    for (size_t i = 0; sd_bus_message_read_basic(reply, 's', &word) > 0; i++)
        found |= i < 2 && (text_equal(word, wanted) || text_equal(word, or_else));
    return sd_bus_message_exit_container(reply) >= 0 && found;
}

static bool has_bare_hook(struct session *session, const char *setting)
{
    const char *path = NULL;
    if (!property(session, SERVICE, setting, "a(sasasttttuii)") ||
        sd_bus_message_enter_container(session->reply, 'a', NULL) <= 0)
        return false;
    sd_bus_message *reply = session->reply;
    while (sd_bus_message_enter_container(reply, 'r', "sasasttttuii") > 0 &&
           sd_bus_message_read_basic(reply, 's', &path) > 0) {
        bool is_hook = begins_with(reply, "hook", "hook");
        bool is_root = begins_with(reply, "privileged", "no-setuid");
        if (is_hook && is_root && strstr(path, "bowout") && !text_ends_with(path, LAUNCH_SUFFIX))
            return true;
        if (sd_bus_message_skip(reply, "ttttuii") < 0 || sd_bus_message_exit_container(reply) < 0)
            break;
    }
    return false;
}

bool systemd_service_has_bare_hook(const char *name)
{
    struct session session;
    struct error ignored;
    bool found =
        session_open(&session, QUESTION_MS, &ignored) && select_unit(&session, name) &&
        (has_bare_hook(&session, "ExecStopEx") || has_bare_hook(&session, "ExecStopPostEx") ||
         has_bare_hook(&session, "ExecStartPostEx"));
    session_close(&session);
    return found;
}

bool systemd_queue(enum systemd_verb verb, const char *name, struct error *err)
{
    static const char *const CALLS[][2] = {
        [SYSTEMD_START] = {"StartUnit", "replace"},
        [SYSTEMD_STOP] = {"StopUnit", "replace"},
        [SYSTEMD_RESTART] = {"RestartUnit", "replace"},
        [SYSTEMD_TRY_RESTART] = {"TryRestartUnit", "replace"},
        [SYSTEMD_START_AT_ONCE] = {"StartUnit", "ignore-dependencies"},
        [SYSTEMD_STOP_AT_ONCE] = {"StopUnit", "ignore-dependencies"},
        [SYSTEMD_RESTART_AT_ONCE] = {"RestartUnit", "ignore-dependencies"},
        [SYSTEMD_START_FOR_GOOD] = {"StartUnit", "replace-irreversibly"},
    };
    struct session session;
    if (session_open(&session, CHANGE_MS, err))
        session_ask(&session, CALLS[verb][0], "ss", name, CALLS[verb][1]);
    return session_close(&session);
}

bool systemd_reload(struct error *err)
{
    struct session session;
    if (session_open(&session, RELOAD_MS, err))
        session_call(&session, MANAGER_PATH, MANAGER, "Reload", NULL, NULL);
    return session_close(&session);
}
