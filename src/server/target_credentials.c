#include "server/target.h"

#include <stdlib.h>
#include <string.h>

#include "config/options.h"
#include "init/variables.h"
#include "os/system.h"
#include "os/textfile.h"

/* A value that one layer offers. */
struct offer {
    const char *text; /* NULL or "" for none */
    char origin[ORIGIN_MAX];
};

static struct offer make_offer(const char *text, const char *origin)
{
    struct offer offer = {.text = text};
    text_copy(offer.origin, sizeof offer.origin, origin);
    return offer;
}

static struct offer either(struct offer first, struct offer second)
{
    return text_is_set(first.text) ? first : second;
}

static struct offer from_unit(const struct settings *settings, const char *name)
{
    struct offer offer = {0};
    offer.text = init_variables_get(settings->unit_variables, name, offer.origin, ORIGIN_MAX);
    return offer;
}

static bool is_line_of_file(const char *origin)
{
    const char *colon = strrchr(origin, ':');
    uint64_t line = 0;
    return colon && text_to_u64(colon + 1, 10, &line);
}

/* As in the unit's hook, its BOWOUT_ variable beats bowout.conf and nothing else. */
static struct offer from_option(const struct settings *settings, const char *name, const char *text)
{
    char variable[OPTION_VARIABLE_MAX];
    struct offer given = make_offer(text, settings_origin(settings, name));
    if (text && !is_line_of_file(given.origin))
        return given;
    options_variable(name, variable);
    return either(from_unit(settings, variable), given);
}

static const char *own_variable(const struct settings *settings, const char *name)
{
    return name ? init_variables_get_own(settings->unit_variables, name) : NULL;
}

/* Our own variable, else the unit's. The unit's is passed over too if we have our own `rival`,
 * which may be NULL: a variable that this one would beat, or be wrongly paired with. */
static struct offer from_variable(const struct settings *settings, const char *name,
                                  const char *rival)
{
    if (!name || own_variable(settings, name) || own_variable(settings, rival))
        return make_offer(name ? os_getenv(name) : NULL, name);
    return from_unit(settings, name);
}

/* The product's, less those that the server's seal has taken for itself. */
static struct client_variables variables_of(const struct profile *profile)
{
    struct client_variables names = profile->product->variables;
    if (profile->traits & TRAIT_SEAL_TAKES_TOKEN)
        names.token = NULL;
    if (profile->traits & TRAIT_SEAL_TAKES_TLS)
        names.cacert = names.capath = names.cert = names.key = names.server_name = NULL;
    return names;
}

static struct offer from_server(const struct found *found)
{
    return make_offer(found->text, found->origin);
}

static bool take(struct offer offer, char *out, size_t size, char origin[ORIGIN_MAX],
                 struct error *err)
{
    if (!text_is_set(offer.text))
        return true;
    text_copy(origin, ORIGIN_MAX, offer.origin);
    return text_copy(out, size, offer.text) ||
           error_set(err, ERR_USAGE, "%s: the value is too long", origin);
}

/* A certificate and its key come from one place, so that we never pair one of ours with the
 * server's other half. A key may be in the certificate's file. */
static bool find_pair(const struct settings *settings, const struct profile *profile,
                      struct target *target, struct error *err)
{
    const struct client_variables names = variables_of(profile);
    struct offer cert = from_option(settings, "cert", settings->cert);
    struct offer key = from_option(settings, "key", settings->key);
    if (!text_is_set(cert.text)) {
        cert = from_variable(settings, names.cert, NULL);
        key = either(key, from_variable(settings, names.key, names.cert));
    }
    if (!text_is_set(cert.text)) {
        cert = from_server(&profile->cert);
        key = either(key, from_server(&profile->key));
    }
    if (!take(cert, target->cert, sizeof target->cert, target->origins.cert, err) ||
        !take(key, target->key, sizeof target->key, target->origins.key, err))
        return false;
    return target->cert[0] || !target->key[0] ||
           error_set(err, ERR_USAGE, "%s gives a key, but no certificate goes with it; pass --cert",
                     target->origins.key);
}

static bool find_tls_files(const struct settings *settings, const struct profile *profile,
                           struct target *target, struct error *err)
{
    const struct client_variables names = variables_of(profile);
    struct offer authority =
        either(either(from_option(settings, "cacert", settings->cacert),
                      from_variable(settings, names.cacert, names.capath)),
               either(from_variable(settings, names.capath, NULL), from_server(&profile->cacert)));
    return take(authority, target->cacert, sizeof target->cacert, target->origins.cacert, err) &&
           find_pair(settings, profile, target, err);
}

static bool find_tls(const struct settings *settings, const struct profile *profile,
                     struct target *target, struct error *err)
{
    const struct client_variables names = variables_of(profile);
    struct offer name = either(from_option(settings, "tls-server-name", settings->tls_server_name),
                               from_variable(settings, names.server_name, NULL));
    char chosen[CERTIFICATE_NAME_MAX];
    target->server_name_for_peers = text_is_set(name.text);
    if (!target->server_name_for_peers && target->configured && !target->unproven) {
        profile_choose_tls_name(profile, &target->endpoint, chosen, sizeof chosen);
        name = make_offer(chosen, "the server's certificate or advertised address");
        target->server_name_for_peers = chosen[0] && text_equal(chosen, profile->shared_name);
    }
    if (!target->endpoint.tls && profile->own_cert.text[0]) {
        struct endpoint secured = target->endpoint;
        secured.tls = true;
        profile_choose_tls_name(profile, &secured, target->name_under_tls,
                                sizeof target->name_under_tls);
    }
    text_copy(target->own_cert, sizeof target->own_cert, profile->own_cert.text);
    return take(name, target->tls_server_name, sizeof target->tls_server_name,
                target->origins.tls_server_name, err) &&
           find_tls_files(settings, profile, target, err);
}

static bool take_secret_file(struct offer file, char path[OS_PATH_MAX], char *secret,
                             char origin[ORIGIN_MAX], struct error *err)
{
    return take(file, path, OS_PATH_MAX, origin, err) &&
           (textfile_read_secret(path, secret, TARGET_SECRET_MAX, err) ||
            error_wrap(err, "%s", origin));
}

static bool is_flag(const struct offer *offer)
{
    return offer->origin[0] == '-';
}

static bool find_login(const struct settings *settings, const struct client_variables *names,
                       struct target *target, struct error *err)
{
    struct offer named = from_option(settings, "user", settings->user);
    struct offer file = from_option(settings, "password-file", settings->password_file);
    /* A name may have a colon, but one that was typed without a file has the password after it. */
    if (named.text && strchr(named.text, ':') &&
        (!file.text || (is_flag(&named) && !is_flag(&file))))
        return error_set(err, ERR_USAGE,
                         "--user takes the name alone; put the password in --password-file");
    struct offer user = either(named, from_variable(settings, names->user, NULL));
    struct offer password = from_variable(settings, names->password, names->user);
    const char *colon = user.text && !named.text ? strchr(user.text, ':') : NULL;
    char name[sizeof target->user + 1];
    if (colon && !password.text) {
        text_copy_n(name, sizeof name, user.text, (size_t)(colon - user.text));
        password = make_offer(colon + 1, user.origin);
        user.text = name;
    } else if (colon) {
        return error_set(err, ERR_USAGE, "both %s and %s hold a password; unset one of them",
                         names->user, names->password);
    }
    if (!take(user, target->user, sizeof target->user, target->origins.user, err))
        return false;
    if (!target->user[0])
        return !file.text || error_set(err, ERR_USAGE, "--password-file needs --user");
    if (file.text)
        return take_secret_file(file, target->password_file, target->password,
                                target->origins.password, err);
    if (!text_is_set(password.text))
        return error_set(err, ERR_USAGE, "the user %s (%s) needs --password-file", target->user,
                         target->origins.user);
    return take(password, target->password, sizeof target->password, target->origins.password, err);
}

/* It takes the place of a token, unless only that was typed. */
static bool find_role(const struct settings *settings, struct target *target, struct error *err)
{
    struct offer role = from_option(settings, "role-id", settings->role_id);
    struct offer file = from_option(settings, "secret-id-file", settings->secret_id_file);
    struct offer token = from_option(settings, "token-file", settings->token_file);
    target->user[0] = '\0';
    if (text_is_set(token.text) && is_flag(&token) && !is_flag(&role) && !is_flag(&file))
        return true;
    if (text_is_set(role.text) != text_is_set(file.text))
        return error_set(err, ERR_USAGE, "%s needs %s",
                         text_is_set(role.text) ? role.origin : file.origin,
                         text_is_set(role.text) ? "--secret-id-file" : "--role-id");
    return !text_is_set(role.text) ||
           (take(role, target->user, sizeof target->user, target->origins.user, err) &&
            take_secret_file(file, target->password_file, target->password,
                             target->origins.password, err));
}

static bool find_token(const struct settings *settings, const struct profile *profile,
                       struct target *target, struct error *err)
{
    const struct client_variables names = variables_of(profile);
    struct offer file = either(from_option(settings, "token-file", settings->token_file),
                               from_variable(settings, names.token_file, names.token));
    struct offer token = from_variable(settings, names.token, NULL);
    if (text_is_set(file.text))
        return take_secret_file(file, target->token_file, target->token, target->origins.token,
                                err);
    if (!token.text) {
        text_copy(target->token, sizeof target->token, profile->token);
        return take(from_server(&profile->token_file), target->token_file,
                    sizeof target->token_file, target->origins.token, err);
    }
    struct buffer text = {.limit = TEXTFILE_MAX};
    buffer_append_text(&text, token.text);
    text_copy(target->origins.token, sizeof target->origins.token, token.origin);
    bool ok = textfile_take_secret(&text, token.origin, target->token, sizeof target->token, err);
    buffer_free(&text);
    return ok;
}

static bool find_secrets(const struct settings *settings, const struct profile *profile,
                         struct target *target, struct error *err)
{
    const struct client_variables *names = &profile->product->variables;
    if ((!names->user || find_login(settings, names, target, err)) &&
        (!product_has_roles(profile->product) || find_role(settings, target, err)) &&
        (!names->token || target->user[0] || find_token(settings, profile, target, err)))
        return true;
    target->user[0] = '\0'; /* half a login would fail even where none is needed */
    return false;
}

/* Keeps what came of loading the credentials, for each later question to the server. */
static bool note_loaded(struct target *target, bool ok, const struct error *err)
{
    target->unloaded = ok ? (struct error){0} : *err;
    return ok;
}

bool target_complete(const struct settings *settings, const struct profile *profile,
                     struct target *target, struct error *err)
{
    if (settings->peers && !endpoint_parse_list(settings->peers, target->peers, VIEW_MEMBERS_MAX,
                                                &target->peer_count, err))
        return false;
    bool ok =
        find_tls(settings, profile, target, err) && find_secrets(settings, profile, target, err);
    return note_loaded(target, ok, err);
}

bool target_reload(const struct settings *settings, struct target *target, struct error *err)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return error_set(err, ERR_SYSTEM, "out of memory");
    profile->product = target->product;
    profile->traits = target->traits;
    text_copy(profile->token, sizeof profile->token, target->token);
    init_variables_read(settings->unit_variables);
    bool ok = find_tls_files(settings, profile, target, err) &&
              find_secrets(settings, profile, target, err);
    profile_free(profile);
    return note_loaded(target, ok, err);
}

static void offer_file(struct found *found, const char *path, const char *origin)
{
    text_copy(found->text, sizeof found->text, path);
    text_copy(found->origin, sizeof found->origin, origin);
}

bool target_take_route(const struct settings *settings, const struct server_route *route,
                       const char *origin, struct target *target, struct error *err)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return error_set(err, ERR_SYSTEM, "out of memory");
    bool first = !target->endpoint.url[0];
    profile->product = target->product;
    profile->traits = target->traits;
    offer_file(&profile->cacert, route->cacert, origin);
    offer_file(&profile->cert, route->cert, origin);
    offer_file(&profile->key, route->key, origin);
    offer_file(&profile->own_cert, target->own_cert, origin);
    target->endpoint = route->endpoint;
    text_copy(target->origins.endpoint, sizeof target->origins.endpoint, origin);
    target->cacert[0] = target->cert[0] = target->key[0] = target->tls_server_name[0] = '\0';
    target->origins.cacert[0] = target->origins.cert[0] = target->origins.key[0] = '\0';
    target->origins.tls_server_name[0] = '\0';
    bool ok = first ? target_complete(settings, profile, target, err)
                    : find_tls(settings, profile, target, err);
    if (!target->server_name_for_peers && route->tls_server_name[0]) {
        text_copy(target->tls_server_name, sizeof target->tls_server_name, route->tls_server_name);
        text_copy(target->origins.tls_server_name, sizeof target->origins.tls_server_name, origin);
        target->server_name_for_peers = route->server_name_for_peers;
    }
    profile_free(profile);
    return ok;
}

bool target_route(const struct target *target, struct server_route *route)
{
    route->endpoint = target->endpoint;
    route->server_name_for_peers = target->server_name_for_peers;
    text_copy(route->tls_server_name, sizeof route->tls_server_name, target->tls_server_name);
    return text_copy(route->cacert, sizeof route->cacert, target->cacert) &&
           text_copy(route->cert, sizeof route->cert, target->cert) &&
           text_copy(route->key, sizeof route->key, target->key);
}
