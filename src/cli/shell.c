#include "cli/cli.h"
#include "init/variables.h"

bool shell_option_is_installed(const struct option_spec *spec)
{
    static const char *const OURS[] = {"json", "quiet", "verbose", "pid", "workdir"};
    for (size_t i = 0; i < COUNT_OF(OURS); i++)
        if (text_equal(spec->name, OURS[i]))
            return false;
    return !spec->flag_only && (spec->commands & (CMD_HOOK | CMD_RUN | CMD_DAEMON));
}

static void list(char dropped[ERROR_TEXT_MAX], const char *name)
{
    text_append(dropped, ERROR_TEXT_MAX, "%s%s", dropped[0] ? ", " : "", name);
}

static void drop_product_variables(char dropped[ERROR_TEXT_MAX])
{
    for (size_t i = 0; PRODUCTS[i]; i++) {
        const struct client_variables *of = &PRODUCTS[i]->variables;
        const char *const names[] = {of->endpoint, of->tls,   of->cacert,      of->capath,
                                     of->cert,     of->key,   of->server_name, of->user,
                                     of->password, of->token, of->token_file};
        for (size_t j = 0; j < COUNT_OF(names); j++)
            if (names[j] && init_variables_drop_own(names[j]))
                list(dropped, names[j]);
    }
}

/* For `check`, two of them say which server to check. */
static bool is_kept(const struct invocation *invocation, const struct option_spec *spec)
{
    return !shell_option_is_installed(spec) ||
           (invocation->command->bit == CMD_CHECK &&
            (text_equal(spec->name, "server") || text_equal(spec->name, "unit")));
}

bool shell_drop_variables(struct invocation *invocation, char dropped[ERROR_TEXT_MAX],
                          struct error *err)
{
    struct sources *sources = &invocation->sources;
    struct option_values all = sources->environment;
    bool ok = true;
    dropped[0] = '\0';
    drop_product_variables(dropped);
    if (all.count == 0)
        return true;
    sources->environment = (struct option_values){0};
    for (const struct option_value *it = all.items; it < all.items + all.count; it++) {
        if (is_kept(invocation, it->spec))
            ok = ok &&
                 options_add(&sources->environment, it->spec, NULL, it->value, it->origin, err);
        else
            list(dropped, it->origin);
    }
    if (options_last(&all, "config")) {
        options_free(&sources->file);
        sources_free_installed(sources);
        ok = ok && sources_read_file(sources, err);
        sources_read_installed(sources, true);
    }
    server_settings(&invocation->choice, &invocation->settings);
    options_free(&all);
    return ok;
}

struct init_variables *shell_lend_unit_variables(struct server *server)
{
    if (server->installation || !server->process || server_unit(server)->owner != INIT_OWNER_UNIT)
        return NULL;
    struct init_variables *variables = init_variables_new(server_unit(server)->name);
    server->settings.unit_variables = variables;
    if (variables)
        server_reread(server);
    return variables;
}
