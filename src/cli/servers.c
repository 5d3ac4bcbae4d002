/* Which of this host's servers a command acts on. */
#include <string.h>

#include "cli/cli.h"

static bool add_name(struct target_names *names, const char *name, struct error *err)
{
    for (size_t i = 0; i < names->count; i++)
        if (text_equal_nocase(names->names[i], name))
            return true;
    if (names->count == TARGET_SERVERS_MAX)
        return error_set(err, ERR_USAGE, "there are more than %d servers: name one with --server",
                         TARGET_SERVERS_MAX);
    return text_copy(names->names[names->count++], TARGET_NAME_MAX, name) ||
           error_set(err, ERR_USAGE, "the server name '%s' is too long", name);
}

/* The kind of server that a name stands for: its section's backend, or the backend that it starts
 * with. NULL if neither says. */
static const char *kind_of(const struct invocation *invocation, const char *name)
{
    struct settings settings;
    options_defaults(&settings);
    options_apply(&invocation->file, name, &settings);
    if (settings.backend)
        return settings.backend;
    const struct backend_ops *ops = backend_guess(name);
    return ops ? ops->name : NULL;
}

static bool list_sections(const struct invocation *invocation, struct target_names *names,
                          struct error *err)
{
    const char *backend = invocation->settings.backend;
    for (size_t i = 0; i < invocation->file.count; i++) {
        const char *section = invocation->file.items[i].section;
        const char *kind = section ? kind_of(invocation, section) : NULL;
        if (section && !text_equal(kind, "none") &&
            (!backend || !kind || text_equal(kind, backend)) && !add_name(names, section, err))
            return false;
    }
    return true;
}

/* A server with no section must not be passed over just because another has one. */
static bool list_running(const struct invocation *invocation, struct target_names *names,
                         struct error *err)
{
    struct target_names running = {0};
    size_t sections = names->count;
    if (!target_list(&invocation->settings, &running, err))
        return sections > 0;
    for (size_t i = 0; i < running.count; i++) {
        bool covered = false;
        for (size_t j = 0; j < sections; j++) {
            const char *kind = kind_of(invocation, names->names[j]);
            covered |= !kind || text_equal(kind, kind_of(invocation, running.names[i]));
        }
        if (!covered && !add_name(names, running.names[i], err))
            return false;
    }
    return true;
}

/* Every host must take the slots in the same order, or two could wait for each other. */
static void sort_names(const struct invocation *invocation, struct target_names *names)
{
    for (size_t i = 1; i < names->count; i++) {
        for (size_t j = i; j > 0; j--) {
            char *a = names->names[j - 1];
            char *b = names->names[j];
            const char *kind_a = kind_of(invocation, a);
            const char *kind_b = kind_of(invocation, b);
            int order = strcmp(kind_a ? kind_a : "", kind_b ? kind_b : "");
            if (order < 0 || (order == 0 && strcmp(a, b) <= 0))
                break;
            char held[TARGET_NAME_MAX];
            memcpy(held, a, sizeof held);
            memcpy(a, b, sizeof held);
            memcpy(b, held, sizeof held);
        }
    }
}

bool cli_servers_find(const struct invocation *invocation, bool several, struct servers *servers,
                      struct error *err)
{
    struct target_names *names = &servers->names;
    memset(servers, 0, sizeof *servers);
    servers->count = 1;
    servers->settings[0] = invocation->settings;
    if (settings_single_out_server(&invocation->settings))
        return true;
    if (!list_sections(invocation, names, err) || !list_running(invocation, names, err))
        return false;
    sort_names(invocation, names);
    if (names->count > 1 && !several) {
        error_set(err, ERR_USAGE, "there are %zu servers on this host:", names->count);
        for (size_t i = 0; i < names->count; i++)
            text_append(err->text, sizeof err->text, "%s %s", i ? "," : "", names->names[i]);
        text_append(err->text, sizeof err->text, "; say which with --server");
        return false;
    }
    for (size_t i = 0; i < names->count; i++)
        cli_settings_for(invocation, names->names[i], &servers->settings[i]);
    servers->count = names->count ? names->count : 1;
    return true;
}

bool cli_servers_open(const struct invocation *invocation, bool several, struct servers *servers,
                      struct error *err)
{
    if (!cli_servers_find(invocation, several, servers, err))
        return false;
    for (size_t i = 0; i < servers->count; i++) {
        servers->opened[i] = server_open(&servers->settings[i], err);
        if (!servers->opened[i])
            return servers->count > 1 && error_wrap(err, "%s", servers->names.names[i]);
    }
    return true;
}

void cli_servers_close(struct servers *servers)
{
    for (size_t i = 0; i < TARGET_SERVERS_MAX; i++) {
        server_close(servers->opened[i]);
        servers->opened[i] = NULL;
    }
}
