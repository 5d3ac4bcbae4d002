/* Getting a token: by AppRole, from a file that an agent renews, or by a client certificate. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backend/vault/vault.h"
#include "os/system.h"
#include "os/textfile.h"
#include "util/calendar.h"
#include "util/sha256.h"

/* Five rejections lock a role out, and the count starts afresh only after 15 minutes without one.
 * Hosts may share a role, so they all try again at the same time: at a full hour. */
#define QUIET_S ((int64_t)20 * 60)
#define HOUR_S 3600

/* Tells one login from another, and gives away nothing of it. */
static bool fingerprint(const struct backend_config *config, char out[SESSION_FINGERPRINT_MAX],
                        struct error *err)
{
    const char *const parts[] = {config->user, config->password, config->tls.cert};
    unsigned char digest[SHA256_SIZE];
    struct sha256 *hash = sha256_new();
    bool ok = hash != NULL;
    for (size_t i = 0; ok && i < (text_is_set(config->user) ? 2 : COUNT_OF(parts)); i++)
        ok = !parts[i] || sha256_add(hash, parts[i], strlen(parts[i]) + 1);
    ok = ok && sha256_finish(hash, digest);
    sha256_free(hash);
    for (size_t i = 0; ok && i < SESSION_FINGERPRINT_MAX / 2; i++)
        text_format(&out[2 * i], 3, "%02x", digest[i]);
    return ok || error_set(err, ERR_SYSTEM, "libcrypto cannot compute SHA-256");
}

/* A rejection is kept as "FINGERPRINT RETRY-TIME SENTENCE". */
static bool rejection_stands(const char *rejection, const char *print, struct error *err)
{
    char *sentence = NULL;
    if (!text_starts_with(rejection, print))
        return false;
    int64_t retry_at = strtoll(rejection + strlen(print), &sentence, 10);
    int64_t now = calendar_now_ms() / 1000;
    if (retry_at <= now || retry_at > now + QUIET_S + HOUR_S)
        return false;
    error_set(err, ERR_DENIED, "%s", sentence + (*sentence == ' '));
    text_make_printable(err->text);
    return true;
}

static bool was_rejected(const struct session *session, const char *print, struct error *err)
{
    struct buffer kept = {.limit = sizeof session->rejection};
    if (session->recall)
        session->recall(session->context, &kept);
    bool stands = rejection_stands(session->rejection, print, err) ||
                  rejection_stands(buffer_text(&kept), print, err);
    buffer_free(&kept);
    return stands;
}

static void keep_rejection(struct session *session, const char *print, int status,
                           struct error *err)
{
    char when[CALENDAR_TEXT_MAX];
    int64_t retry_at = (calendar_now_ms() / 1000 + QUIET_S + HOUR_S - 1) / HOUR_S * HOUR_S;
    calendar_format(retry_at, when, sizeof when);
    error_set(err, ERR_DENIED,
              "the AppRole login was rejected (%s): %s. So that the role is not locked out, this "
              "secret id is not tried again before %s; `bowout check` prints how to get a new one",
              err->text,
              status == 400 ? "the secret id has expired or been used up, or is not of this role"
                            : "the role is locked out, or AppRole is not enabled at auth/approle",
              when);
    text_format(session->rejection, sizeof session->rejection, "%s %" PRId64 " %s", print, retry_at,
                err->text);
    if (session->remember)
        session->remember(session->context, session->rejection);
}

static bool ask_token(struct hashicorp *api, struct route *route, const char *print,
                      int64_t deadline, struct error *err)
{
    const struct backend_config *config = &api->config;
    struct session *session = config->session;
    bool by_role = text_is_set(config->user);
    if (by_role && was_rejected(session, print, err))
        return false;
    json_t *body =
        by_role ? json_pack("{s:s,s:s}", "role_id", config->user, "secret_id", config->password)
                : json_object();
    if (!body)
        return error_set(err, ERR_USAGE, "the role id or the secret id is not UTF-8");
    struct call call = {.method = "POST",
                        .path = by_role ? "/v1/auth/approle/login" : "/v1/auth/cert/login",
                        .body = body,
                        .is_login = true};
    struct answer answer;
    int64_t life_ms = 0;
    int64_t began = os_clock_ms();
    text_wipe(session->token, sizeof session->token);
    bool ok =
        call_route(api, route, &call, deadline, &answer, err) &&
        answer_close(&answer, vault_read_login(answer.json, session->token, &life_ms, err), err);
    json_decref(body);
    bool rejected = answer.status == 400 || answer.status == 403;
    if (rejected && by_role)
        keep_rejection(session, print, answer.status, err);
    else if (rejected)
        error_set(err, ERR_DENIED,
                  "no token or role id was given, and the login with the client certificate was "
                  "rejected (%s); `bowout check` prints the fix",
                  err->text);
    text_copy(session->fingerprint, sizeof session->fingerprint, print);
    session->renew_at = life_ms ? began + life_ms / 3 * 2 : NEVER;
    return ok;
}

/* An agent may have replaced the token since it was read. */
static bool reread_token(struct hashicorp *api, struct error *err)
{
    struct session *session = api->config.session;
    char token[SESSION_TOKEN_MAX];
    bool is_new = text_is_set(api->config.token_file) &&
                  textfile_read_secret(api->config.token_file, token, sizeof token, err) &&
                  !text_equal(token, api->config.token);
    if (is_new) {
        text_copy(session->token, sizeof session->token, token);
        session->fingerprint[0] = '\0';
        api->config.token = session->token;
    }
    text_wipe(token, sizeof token);
    return is_new;
}

bool vault_log_in(struct hashicorp *api, struct route *route, bool again, int64_t deadline,
                  struct error *err)
{
    struct backend_config *config = &api->config;
    struct session *session = config->session;
    struct error ignored;
    char print[SESSION_FINGERPRINT_MAX];
    if (!text_is_set(config->user) && vault_of(api)->has_given_token)
        return !again || reread_token(api, &ignored);
    if (!text_is_set(config->user) && !(text_is_set(config->tls.cert) && route->endpoint.tls))
        return error_set(err, ERR_DENIED,
                         "no login was given: pass --role-id and --secret-id-file, --token-file, "
                         "or --cert and --key (`bowout check` prints the fix)");
    if (!call_may_have_token(api, route))
        return error_set(err, ERR_DENIED,
                         "%s: the login for an https endpoint is not sent over http",
                         route->endpoint.url);
    config->token = session->token;
    if (!fingerprint(config, print, err))
        return false;
    bool is_good = session->token[0] && text_equal(session->fingerprint, print) &&
                   os_clock_ms() < session->renew_at;
    return (is_good && !again) || ask_token(api, route, print, deadline, err);
}
