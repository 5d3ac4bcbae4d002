#include "check/check.h"
#include "os/textfile.h"

#define DAY 86400
#define WARNING_DAYS 30

struct certificate_file {
    const char *name; /* of the finding */
    const char *path;
    const char *option;
    /* A CA's file may hold an old certificate beside the new; of a chain, each one must hold. */
    bool any_will_do;
};

/* TLS files that the endpoint does not need may still be needed for its peers. */
static enum finding_level gravity(const struct check *check)
{
    return check->target.endpoint.tls ? FINDING_FAIL : FINDING_WARN;
}

/* Gives the first certificate, and the one whose end decides. */
static bool read_certificates(const struct certificate_file *file, struct certificate *first,
                              struct certificate *decisive, struct error *err)
{
    struct buffer text;
    struct certificate next;
    bool ok = textfile_read(file->path, &text, err);
    const char *at = buffer_text(&text);
    ok = ok && (certificate_parse_pem(&at, first, err) || error_wrap(err, "%s", file->path));
    if (ok)
        *decisive = *first;
    while (ok && certificate_parse_pem(&at, &next, err))
        if ((next.not_after > decisive->not_after) == file->any_will_do)
            *decisive = next;
    buffer_free(&text);
    return ok;
}

static bool check_certificate(struct check *check, const struct certificate_file *file, int64_t now,
                              struct certificate *first)
{
    struct certificate last;
    struct error err;
    char fix[128];
    if (!file->path[0] || os_inspect_file(file->path, NULL) == OS_PATH_FOLDER)
        return false;
    if (!read_certificates(file, first, &last, &err)) {
        text_format(fix, sizeof fix, "name a PEM file that bowout can read with %s", file->option);
        if (file->option[0])
            check_add(check, file->name, gravity(check), fix, "%s", err.text);
        return false;
    }
    int64_t days = (last.not_after - now) / DAY;
    if (last.not_after < now)
        check_add(check, file->name, gravity(check), "renew it", "%s expired on %s", file->path,
                  last.ends);
    else if (last.not_before > now)
        check_add(check, file->name, gravity(check), "set this host's clock right",
                  "%s is not valid before %s", file->path, last.starts);
    else if (days < WARNING_DAYS)
        check_add(check, file->name, FINDING_WARN, "renew it", "%s expires on %s, in %d day%s",
                  file->path, last.ends, (int)days, days == 1 ? "" : "s");
    else
        check_add(check, file->name, FINDING_OK, NULL, "%s is valid until %s", file->path,
                  last.ends);
    return true;
}

static void check_client_use(struct check *check, const struct certificate *certificate, bool read)
{
    static const char FIX[] =
        "issue a certificate with clientAuth usage from the CA that the server "
        "trusts, and name it with --cert and --key";
    const struct target *target = &check->target;
    if (read && !certificate->for_clients)
        check_add(check, "client-usage", gravity(check), FIX,
                  "%s lacks clientAuth usage, so it cannot serve as a client certificate",
                  target->cert);
    else if (!read && target->cert[0] && text_equal(target->cert, target->own_cert))
        check_add(check, "client-usage", FINDING_WARN, FIX,
                  "the server's certificate works as a client's only if it has clientAuth usage");
}

static void check_key(struct check *check)
{
    struct buffer text = {.limit = TEXTFILE_MAX};
    struct error err;
    if (check->target.key[0] && !os_file_read(check->target.key, &text, &err))
        check_add(check, "client-key", gravity(check),
                  "run bowout as root, or name a key that it can read with --key", "%s", err.text);
    buffer_free(&text);
}

static void check_private(struct check *check, const char *path)
{
    bool exposed = false;
    if (path[0] && os_inspect_file(path, &exposed) == OS_PATH_FILE && exposed)
        check_add(check, "secrets", FINDING_WARN, "take that right away with chmod o-r",
                  "the mode of %s lets every user read it", path);
}

void check_files(struct check *check, int64_t now)
{
    const struct target *target = &check->target;
    const struct certificate_file authority = {"ca-certificate", target->cacert, "--cacert", true};
    const struct certificate_file ours = {"client-certificate", target->cert, "--cert", false};
    const struct certificate_file servers = {"server-certificate", target->own_cert, "", false};
    struct certificate certificate;
    check_certificate(check, &authority, now, &certificate);
    if (!text_equal(target->cert, target->own_cert))
        check_certificate(check, &servers, now, &certificate);
    check_client_use(check, &certificate, check_certificate(check, &ours, now, &certificate));
    check_key(check);
    check_private(check, target->key);
    check_private(check, target->password_file);
    check_private(check, target->token_file);
}
