#include "check/check.h"
#include "os/textfile.h"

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

static bool read_certificates(const struct certificate_file *file, struct certificate *first,
                              struct certificate *decisive, struct error *err)
{
    struct buffer text;
    bool ok = textfile_read(file->path, &text, err) &&
              (certificate_parse_all(buffer_text(&text), file->any_will_do, first, decisive, err) ||
               error_wrap(err, "%s", file->path));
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
    char sentence[ERROR_TEXT_MAX];
    const char *mend = NULL;
    enum validity validity = certificate_validity(&last, file->path, now, sentence, &mend);
    enum finding_level level = validity == VALIDITY_GOOD ? FINDING_OK : FINDING_WARN;
    check_add(check, file->name, validity == VALIDITY_OUT ? gravity(check) : level, mend, "%s",
              sentence);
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
