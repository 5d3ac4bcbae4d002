/* Other programs' files, which bowout reads as root. */
#include "fuzz.h"

#include <string.h>

#include "backend/etcd/wal.h"
#include "discover/certificate.h"
#include "discover/source.h"
#include "init/systemd/systemd_settings.h"
#include "os/textfile.h"

bool fuzz_decoding(const struct fuzz_input *input, struct error *err)
{
    struct buffer text = {0};
    struct error no_secret;
    char secret[64];
    bool ok = textfile_decode(input->data, input->size, "file", &text, err);
    if (ok) {
        REQUIRE(strlen(buffer_text(&text)) == text.length && !strchr(buffer_text(&text), '\r'));
        if (textfile_take_secret(&text, "file", secret, sizeof secret, &no_secret))
            REQUIRE(secret[0] && !strchr(secret, '\n')); /* it goes into a header */
    }
    buffer_free(&text);
    return ok;
}

/* `then`, unless NULL, is the reader that takes what `parse` gave. */
static bool read_values(const struct fuzz_input *input, parse_function *parse,
                        void (*then)(const struct values *), struct error *err)
{
    struct buffer text = {0};
    struct values values = {0};
    bool ok = textfile_decode(input->data, input->size, "file", &text, err) &&
              parse(buffer_text(&text), "file", &values, err);
    REQUIRE(ok || err->kind == ERR_USAGE || err->kind == ERR_SYNTAX);
    REQUIRE(values.count <= VALUES_MAX && values.bytes <= VALUES_BYTES_MAX);
    for (size_t i = 0; i < values.count; i++)
        REQUIRE(values.items[i].key && values.items[i].text &&
                text_starts_with(values.items[i].origin, "file"));
    if (ok && then)
        then(&values);
    values_free(&values);
    buffer_free(&text);
    return ok;
}

bool fuzz_environment(const struct fuzz_input *input, struct error *err)
{
    return read_values(input, parse_environment, NULL, err);
}

static void read_flags(const struct values *words)
{
    struct values flags = {0};
    struct error err;
    parse_flags(words, 1, &flags, &err);
    REQUIRE(flags.count <= words->count);
    values_free(&flags);
}

bool fuzz_words(const struct fuzz_input *input, struct error *err)
{
    return read_values(input, parse_words, read_flags, err);
}

/* Text that opens with a brace goes on to the JSON reader. */
bool fuzz_hcl(const struct fuzz_input *input, struct error *err)
{
    return read_values(input, parse_hcl, NULL, err);
}

static void read_pod(const struct values *manifest)
{
    struct source source = {0};
    struct error err;
    REQUIRE(pod_read(manifest, "file", &source, &err) || err.kind == ERR_USAGE);
    source_free(&source);
}

bool fuzz_yaml(const struct fuzz_input *input, struct error *err)
{
    return read_values(input, parse_yaml, read_pod, err);
}

static void check_certificate(const struct certificate *certificate)
{
    REQUIRE(certificate->name_count <= CERTIFICATE_NAMES_MAX);
    REQUIRE_ENDED(certificate->starts);
    REQUIRE_ENDED(certificate->ends);
    for (size_t i = 0; i < certificate->name_count; i++) {
        REQUIRE_ENDED(certificate->names[i].text);
        certificate_covers(certificate, certificate->names[i].text);
    }
}

bool fuzz_pem(const struct fuzz_input *input, struct error *err)
{
    static struct certificate certificate;
    const char *at = input->text;
    size_t count = 0;
    for (const char *last = at; certificate_parse_pem(&at, &certificate, err); last = at) {
        REQUIRE(at > last);
        check_certificate(&certificate);
        count++;
    }
    return count > 0;
}

bool fuzz_der(const struct fuzz_input *input, struct error *err)
{
    static struct certificate certificate;
    if (!certificate_parse_der(input->data, input->size, &certificate))
        return error_set(err, ERR_USAGE, "it is no certificate");
    check_certificate(&certificate);
    return true;
}

bool fuzz_unit(const struct fuzz_input *input, struct error *err)
{
    struct systemd_settings settings;
    systemd_settings_init(&settings);
    bool ok = systemd_settings_parse(&settings, input->text, err);
    for (int key = SYSTEMD_TYPE; key < SYSTEMD_KEY_COUNT; key++)
        REQUIRE(!strchr(systemd_setting(&settings, (enum systemd_key)key), '\n'));
    systemd_settings_free(&settings);
    return ok;
}

bool fuzz_wal(const struct fuzz_input *input, struct error *err)
{
    struct etcd_owner owner;
    if (!etcd_read_wal_owner(input->data, input->size, &owner))
        return error_set(err, ERR_USAGE, "it is no log");
    REQUIRE(owner.member_id && owner.cluster_id);
    return true;
}
