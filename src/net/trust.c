/* libcurl has a default for its CA file and another for its CA folder. In 8.21 and 8.22, clearing
 * either brings its default back, so both are always given something to stand in its place. */
#include "net/trust.h"

#include <string.h>

#include "os/file.h"
#include "os/inspect.h"
#include "os/textfile.h"

/* It can hold no file, on any system. */
#define NO_FOLDER "/dev/null/?"

struct bundle {
    const char *folder;
    struct buffer pem;
};

static bool add_file(void *context, const char *name)
{
    struct bundle *bundle = context;
    struct buffer text = {0};
    struct error ignored;
    char path[OS_PATH_MAX];
    if (text_format(path, sizeof path, "%s/%s", bundle->folder, name) &&
        os_inspect_file(path, NULL) == OS_PATH_FILE && textfile_read(path, &text, &ignored) &&
        strstr(buffer_text(&text), "CERTIFICATE-----"))
        buffer_format(&bundle->pem, "%s\n", text.data);
    buffer_free(&text);
    return !bundle->pem.failed;
}

/* The bundle overrides the default file. A libcurl that takes none is older than 8.21, and finds
 * only the files that have hashed names, where Consul and Nomad read them all. */
static bool offer_bundle(CURL *easy, const struct buffer *pem)
{
#if LIBCURL_VERSION_NUM >= 0x074d00
    struct curl_blob blob = {pem->data, pem->length, CURL_BLOB_COPY};
    CURLcode code = curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &blob);
    if (code != CURLE_NOT_BUILT_IN && code != CURLE_UNKNOWN_OPTION)
        return code == CURLE_OK;
#else
    (void)easy;
    (void)pem;
#endif
    return curl_version_info(CURLVERSION_NOW)->version_num < 0x081500;
}

static bool trust_folder(CURL *easy, const char *path, struct error *err)
{
    struct bundle bundle = {path, {.limit = TEXTFILE_MAX}};
    bool ok = os_folder_list(path, add_file, &bundle, err);
    if (ok && bundle.pem.failed)
        ok = error_set(err, ERR_TLS, "the certificates in %s are over the limit of %zu MiB", path,
                       TEXTFILE_MAX >> 20);
    else if (ok && bundle.pem.length == 0)
        ok = error_set(err, ERR_TLS, "the CA folder %s holds no certificate in PEM form", path);
    ok = ok && offer_bundle(easy, &bundle.pem) &&
         curl_easy_setopt(easy, CURLOPT_CAINFO, NULL) == CURLE_OK &&
         curl_easy_setopt(easy, CURLOPT_CAPATH, path) == CURLE_OK;
    buffer_free(&bundle.pem);
    return ok;
}

bool trust_only(CURL *easy, const char *path, struct error *err)
{
    if (os_inspect_file(path, NULL) == OS_PATH_FOLDER)
        return trust_folder(easy, path, err);
    return curl_easy_setopt(easy, CURLOPT_CAINFO, path) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_CAPATH, NO_FOLDER) == CURLE_OK;
}

void trust_nobody(CURL *easy)
{
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NO_FOLDER);
}
