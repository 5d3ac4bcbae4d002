#include "discover/preflight.h"

#include <string.h>

#include "discover/certificate.h"
#include "init/next_start.h"
#include "os/inspect.h"

static const struct {
    const char *certificate;
    const char *authority;
} NAMES[] = {
    [TLS_API] = {"server-certificate", "ca-certificate"},
    [TLS_PEER] = {"peer-certificate", "peer-ca-certificate"},
    [TLS_RPC] = {"rpc-certificate", "rpc-ca-certificate"},
};

void preflight_add(struct preflight *preflight, const struct preflight_item *item)
{
    struct preflight_item added = *item;
    if (added.state == PREFLIGHT_UNMET && preflight->doubt) {
        added.state = PREFLIGHT_DOUBTFUL;
        text_append(added.detail, sizeof added.detail, " (but %s)", preflight->doubt);
    }
    size_t at = 0;
    while (at < preflight->count && !text_equal(preflight->items[at].detail, added.detail))
        at++;
    if (at == PREFLIGHT_ITEMS_MAX ||
        (at < preflight->count && preflight->items[at].state >= added.state))
        return;
    preflight->items[at] = added;
    preflight->count += at == preflight->count;
}

void preflight_fail(struct preflight *preflight, const char *name, enum preflight_concern concern,
                    const char *fix, const char *format, ...)
{
    struct preflight_item item = {
        .name = name, .state = PREFLIGHT_UNMET, .concern = concern, .fix = fix};
    va_list args;
    va_start(args, format);
    text_vformat(item.detail, sizeof item.detail, format, args);
    va_end(args);
    preflight_add(preflight, &item);
}

void preflight_add_configuration(struct preflight *preflight, const struct error *cause)
{
    bool certain =
        cause->kind == ERR_SYNTAX || cause->kind == ERR_NOT_FOUND || cause->kind == ERR_DENIED;
    struct preflight_item item = {
        .name = "discovery",
        .state = certain ? PREFLIGHT_UNMET : PREFLIGHT_DOUBTFUL,
        .is_configuration = true,
        .fix = certain ? "correct that before the server restarts"
                       : "make sure that the server itself can read it, before it restarts",
    };
    text_copy(item.detail, sizeof item.detail, cause->text);
    preflight_add(preflight, &item);
}

/* HashiCorp's raft takes its members from this file, if it is there, in place of its log's. */
static bool note_recovery_file(void *context, const char *name)
{
    bool *found = context;
    *found |= text_equal(name, "peers.json");
    return !*found;
}

static void need_lasting_folder(struct preflight *preflight, const char *folder)
{
    static const char FIX[] = "stop the server, and move its data to a disk that keeps it";
    struct preflight_item item = {
        .name = "data", .state = PREFLIGHT_DOUBTFUL, .concern = CONCERNS_REBOOT, .fix = FIX};
    if (strstr(folder, "/systemd-private-")) {
        preflight_fail(preflight, "data", CONCERNS_ANY, FIX,
                       "its data is in its unit's PrivateTmp=, which is emptied at each stop");
    } else if (os_inspect_is_in_memory(folder)) {
        preflight_fail(preflight, "data", CONCERNS_REBOOT, FIX,
                       "its data, in %s, is kept in memory and will not outlast a reboot", folder);
    } else if (text_starts_with(folder, "/tmp/")) {
        text_format(item.detail, sizeof item.detail,
                    "its data is in %s, and many systems empty /tmp at boot", folder);
        preflight_add(preflight, &item);
    }
}

/* With no process, a path is only our guess at where the server finds the folder. */
void preflight_data(struct preflight *preflight, const struct source *source,
                    const struct raft_data *data)
{
    char folder[OS_PATH_MAX];
    char log[OS_PATH_MAX];
    struct error err;
    bool recovers = false;
    if (!data->folder || !source->pid || !source_path(source, data->folder, folder, &err) ||
        !text_format(log, sizeof log, "%s/%s", folder, data->log))
        return;
    if (!os_folder_list(log, note_recovery_file, &recovers, &err) && err.kind == ERR_NOT_FOUND) {
        struct preflight_item item = {
            .name = "data",
            .state = data->needs_log ? PREFLIGHT_UNMET : PREFLIGHT_DOUBTFUL,
            .concern = CONCERNS_CLUSTER,
            .fix = "name the folder that has its data, or move that there while it is stopped"};
        text_format(item.detail, sizeof item.detail,
                    "%s (%s) holds no raft log, so the server would start without its data", folder,
                    data->folder->origin);
        preflight_add(preflight, &item);
    } else if (preflight->sees_reboots) {
        need_lasting_folder(preflight, folder);
    }
    if (recovers)
        preflight_fail(preflight, "new-cluster", CONCERNS_CLUSTER,
                       "remove that file, unless the cluster has lost its quorum for good",
                       "%s/peers.json would replace its list of members at its next start", log);
}

/* A file that the server names, read with no more rights than the server has. */
struct tls_file {
    struct preflight *preflight;
    const char *name;
    char path[OS_PATH_MAX];
    struct buffer text;
};

static void report(const struct tls_file *file, enum preflight_state state, const char *detail,
                   const char *fix)
{
    struct preflight_item item = {.name = file->name, .state = state, .fix = fix};
    if (state == PREFLIGHT_UNMET && !init_next_start_sees(file->path))
        item.state = PREFLIGHT_DOUBTFUL;
    text_copy(item.detail, sizeof item.detail, detail);
    preflight_add(file->preflight, &item);
}

/* With no process, a path is only our guess at where the server finds the file. */
static bool open_file(struct tls_file *file, const struct source *source, const struct value *named)
{
    struct error err;
    if (source_path(source, named, file->path, &err) &&
        source_read(source, file->path, &file->text, &err))
        return true;
    error_set(&err, err.kind, "%s (named by %s)", err.text, named->origin);
    bool certain = (err.kind == ERR_NOT_FOUND || err.kind == ERR_DENIED) && source->pid;
    report(file, certain ? PREFLIGHT_UNMET : PREFLIGHT_DOUBTFUL, err.text,
           "put the file there, and let the server's account read it");
    return false;
}

static void report_dates(const struct tls_file *file, const struct certificate *certificate,
                         bool decisive, int64_t now)
{
    char sentence[ERROR_TEXT_MAX];
    const char *fix = NULL;
    enum validity validity = certificate_validity(certificate, file->path, now, sentence, &fix);
    if (validity == VALIDITY_OUT)
        report(file, decisive ? PREFLIGHT_UNMET : PREFLIGHT_DOUBTFUL, sentence, fix);
    else
        report(file, validity == VALIDITY_GOOD ? PREFLIGHT_MET : PREFLIGHT_ENDING, sentence, fix);
}

static bool is_in_date(const struct certificate *certificate, int64_t now)
{
    return certificate->not_before <= now && now <= certificate->not_after;
}

/* One that is in date is enough, since nothing says which of them signed the others' certificates.
 */
static void need_authority(struct tls_file *file, const struct tls_files *files)
{
    int64_t now = file->preflight->now;
    struct certificate best;
    struct certificate next;
    struct error err;
    const char *at = buffer_text(&file->text);
    if (!certificate_parse_pem(&at, &best, &err)) {
        error_wrap(&err, "%s", file->path);
        report(file,
               err.kind == ERR_NOT_FOUND && !files->unverified ? PREFLIGHT_UNMET
                                                               : PREFLIGHT_DOUBTFUL,
               err.text, "put the CA's certificate there, in PEM form");
        return;
    }
    while (certificate_parse_pem(&at, &next, &err))
        if (is_in_date(&next, now) == is_in_date(&best, now) ? next.not_after > best.not_after
                                                             : is_in_date(&next, now))
            best = next;
    report_dates(file, &best, !files->unverified && err.kind == ERR_NOT_FOUND, now);
}

/* Go passes over a damaged block, and takes the next. */
static bool has_several(const struct buffer *pem)
{
    const char *first = strstr(buffer_text(pem), "BEGIN CERTIFICATE");
    return first && strstr(first + 1, "BEGIN CERTIFICATE");
}

/* Only the first of a chain is certain to count: a peer may have a newer copy of the rest. */
static void need_certificate(struct tls_file *file, const struct tls_files *files)
{
    int64_t now = file->preflight->now;
    struct certificate first;
    struct certificate weakest;
    struct error err;
    if (!certificate_parse_all(buffer_text(&file->text), false, &first, &weakest, &err)) {
        error_wrap(&err, "%s", file->path);
        report(file, has_several(&file->text) ? PREFLIGHT_DOUBTFUL : PREFLIGHT_UNMET, err.text,
               "put the whole certificate there, in PEM form");
    } else if (is_in_date(&first, now)) {
        report_dates(file, &weakest, false, now);
    } else {
        report_dates(file, &first, !files->unverified, now);
    }
}

static void need_key(const struct tls_file *key, const struct tls_file *cert)
{
    static const char FIX[] = "put the key and the certificate of one pair in place";
    char detail[ERROR_TEXT_MAX];
    if (!strstr(buffer_text(&key->text), "PRIVATE KEY-----"))
        text_format(detail, sizeof detail, "%s holds no key in PEM form", key->path);
    else if (certificate_is_for_another_key(buffer_text(&cert->text), buffer_text(&key->text)))
        text_format(detail, sizeof detail, "%s is not the key of %s", key->path, cert->path);
    else
        return;
    report(key, init_next_start_sees(cert->path) ? PREFLIGHT_UNMET : PREFLIGHT_DOUBTFUL, detail,
           FIX);
}

void preflight_tls(struct preflight *preflight, const struct source *source,
                   const struct tls_files *files)
{
    struct tls_file cert = {.preflight = preflight, .name = NAMES[files->use].certificate};
    struct tls_file key = cert;
    struct tls_file authority = {.preflight = preflight, .name = NAMES[files->use].authority};
    if (files->cert && files->key && open_file(&cert, source, files->cert)) {
        need_certificate(&cert, files);
        if (open_file(&key, source, files->key))
            need_key(&key, &cert);
    }
    if (files->authority && open_file(&authority, source, files->authority))
        need_authority(&authority, files);
    buffer_free(&cert.text);
    buffer_free(&key.text);
    buffer_free(&authority.text);
}
