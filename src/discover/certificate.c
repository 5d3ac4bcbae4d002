#include "discover/certificate.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "os/socket.h"
#include "os/textfile.h"
#include "util/calendar.h"

#define DAY 86400
#define WARNING_DAYS 30

static bool read_time(const ASN1_TIME *time, int64_t *seconds, char day[16])
{
    struct tm parts;
    return ASN1_TIME_to_tm(time, &parts) && calendar_seconds(&parts, seconds) &&
           strftime(day, 16, "%Y-%m-%d", &parts) > 0;
}

static void add_name(const GENERAL_NAME *name, struct certificate *certificate)
{
    int type = 0;
    const ASN1_STRING *string = GENERAL_NAME_get0_value(name, &type);
    if ((type != GEN_DNS && type != GEN_IPADD) || certificate->name_count == CERTIFICATE_NAMES_MAX)
        return;
    char *out = certificate->names[certificate->name_count].text;
    const char *bytes = (const char *)ASN1_STRING_get0_data(string);
    size_t size = (size_t)ASN1_STRING_length(string);
    if (type == GEN_IPADD ? os_ip_to_text(bytes, size, out, CERTIFICATE_NAME_MAX)
                          : size > 0 && !memchr(bytes, 0, size) &&
                                text_copy_n(out, CERTIFICATE_NAME_MAX, bytes, size))
        certificate->names[certificate->name_count++].is_address = type == GEN_IPADD;
}

/* Frees `x509`, which may be NULL. */
static bool take_fields(X509 *x509, struct certificate *certificate)
{
    *certificate = (struct certificate){0};
    bool ok = x509 &&
              read_time(X509_get0_notBefore(x509), &certificate->not_before, certificate->starts) &&
              read_time(X509_get0_notAfter(x509), &certificate->not_after, certificate->ends);
    if (ok) {
        GENERAL_NAMES *names = X509_get_ext_d2i(x509, NID_subject_alt_name, NULL, NULL);
        for (int i = 0; i < sk_GENERAL_NAME_num(names); i++)
            add_name(sk_GENERAL_NAME_value(names, i), certificate);
        GENERAL_NAMES_free(names);
        certificate->for_clients =
            X509_get_extended_key_usage(x509) & (XKU_SSL_CLIENT | XKU_ANYEKU);
    }
    X509_free(x509);
    ERR_clear_error(); /* or libcurl would take ours for its own */
    return ok;
}

bool certificate_parse_der(const unsigned char *data, size_t size, struct certificate *certificate)
{
    return take_fields(d2i_X509(NULL, &data, (long)size), certificate);
}

bool certificate_parse_pem(const char **text, struct certificate *certificate, struct error *err)
{
    char no_password[] = ""; /* with none at all, it would ask the terminal */
    const char *begin = strstr(*text, "-----BEGIN CERTIFICATE-----");
    if (!begin)
        return error_set(err, ERR_NOT_FOUND, "it holds no certificate in PEM form");
    const char *end = strstr(begin, "-----END");
    *text = end ? end + strcspn(end, "\n") : begin + strlen(begin);
    BIO *input = BIO_new_mem_buf(begin, (int)(*text - begin));
    bool ok = input && take_fields(PEM_read_bio_X509(input, NULL, NULL, no_password), certificate);
    BIO_free(input);
    return ok || error_set(err, ERR_USAGE, "its certificate is cut short or damaged");
}

bool certificate_parse_all(const char *text, bool any_will_do, struct certificate *first,
                           struct certificate *decisive, struct error *err)
{
    struct certificate next = {0};
    struct error end;
    if (!certificate_parse_pem(&text, first, err))
        return false;
    *decisive = *first;
    while (certificate_parse_pem(&text, &next, &end))
        if ((next.not_after > decisive->not_after) == any_will_do)
            *decisive = next;
    return true;
}

enum validity certificate_validity(const struct certificate *certificate, const char *path,
                                   int64_t now, char sentence[ERROR_TEXT_MAX], const char **fix)
{
    int64_t days = (certificate->not_after - now) / DAY;
    *fix = "renew it";
    if (certificate->not_after < now) {
        text_format(sentence, ERROR_TEXT_MAX, "%s expired on %s", path, certificate->ends);
        return VALIDITY_OUT;
    }
    if (certificate->not_before > now) {
        *fix = "set this host's clock right";
        text_format(sentence, ERROR_TEXT_MAX, "%s is not valid before %s", path,
                    certificate->starts);
        return VALIDITY_OUT;
    }
    if (days < WARNING_DAYS) {
        text_format(sentence, ERROR_TEXT_MAX, "%s expires on %s, in %d day%s", path,
                    certificate->ends, (int)days, days == 1 ? "" : "s");
        return VALIDITY_ENDING;
    }
    *fix = NULL;
    text_format(sentence, ERROR_TEXT_MAX, "%s is valid until %s", path, certificate->ends);
    return VALIDITY_GOOD;
}

bool certificate_is_for_another_key(const char *certificate_pem, const char *key_pem)
{
    char no_password[] = "";
    BIO *certificates = BIO_new_mem_buf(certificate_pem, -1);
    BIO *keys = BIO_new_mem_buf(key_pem, -1);
    X509 *x509 = certificates ? PEM_read_bio_X509(certificates, NULL, NULL, no_password) : NULL;
    EVP_PKEY *key = keys ? PEM_read_bio_PrivateKey(keys, NULL, NULL, no_password) : NULL;
    bool differs = x509 && key && X509_check_private_key(x509, key) != 1;
    EVP_PKEY_free(key);
    X509_free(x509);
    BIO_free(keys);
    BIO_free(certificates);
    ERR_clear_error();
    return differs;
}

static bool has_issued_any(X509 *issuer, const char *chain)
{
    char no_password[] = "";
    BIO *pem = BIO_new_mem_buf(chain, -1);
    bool found = false;
    for (X509 *x509 = NULL;
         pem && !found && (x509 = PEM_read_bio_X509(pem, NULL, NULL, no_password));) {
        found = X509_verify(x509, X509_get0_pubkey(issuer)) == 1;
        X509_free(x509);
    }
    BIO_free(pem);
    return found;
}

bool certificate_has_issuer_in(const char *chain, const char *authorities, bool only_roots)
{
    char no_password[] = "";
    BIO *pem = BIO_new_mem_buf(authorities, -1);
    bool found = false;
    for (X509 *x509 = NULL;
         pem && !found && (x509 = PEM_read_bio_X509(pem, NULL, NULL, no_password));) {
        found = X509_get0_pubkey(x509) &&
                (!only_roots || X509_verify(x509, X509_get0_pubkey(x509)) == 1) &&
                has_issued_any(x509, chain);
        X509_free(x509);
    }
    BIO_free(pem);
    ERR_clear_error();
    return found;
}

/* libcrypto matches only against an X509, and a struct certificate owns none, so that it can be
 * copied. This one holds just the names. The caller frees it. */
static X509 *with_names(const struct certificate *certificate)
{
    X509 *x509 = X509_new();
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    for (size_t i = 0; names && i < certificate->name_count; i++) {
        int type = certificate->names[i].is_address ? GEN_IPADD : GEN_DNS;
        GENERAL_NAME *name =
            a2i_GENERAL_NAME(NULL, NULL, NULL, type, certificate->names[i].text, 0);
        if (name && !sk_GENERAL_NAME_push(names, name))
            GENERAL_NAME_free(name);
    }
    if (x509 && (!names || X509_add1_ext_i2d(x509, NID_subject_alt_name, names, 0, 0) != 1)) {
        X509_free(x509);
        x509 = NULL;
    }
    GENERAL_NAMES_free(names);
    return x509;
}

bool certificate_covers(const struct certificate *certificate, const char *host)
{
    struct os_address address;
    X509 *x509 = with_names(certificate);
    int match = 0;
    if (x509 && os_socket_parse_ip(host, &address))
        match = X509_check_ip(x509, address.ip, address.family == OS_FAMILY_IPV6 ? 16 : 4, 0);
    else if (x509)
        match = X509_check_host(x509, host, 0, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL);
    X509_free(x509);
    ERR_clear_error();
    return match == 1;
}
