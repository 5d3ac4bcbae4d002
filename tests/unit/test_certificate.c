#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "discover/certificate.h"

/* Made by openssl req, and the times below are as openssl x509 prints them. Its start is a UTCTime
 * and its end a GeneralizedTime. */
static const char PEM[] = "-----BEGIN CERTIFICATE-----\n"
                          "MIIByDCCAW+gAwIBAgIUUUsl9FDXDxq0Boa4Jz89C15MIWYwCgYIKoZIzj0EAwIw\n"
                          "HTEKMAgGA1UECgwBeDEPMA0GA1UEAwwGbm9kZS0xMCAXDTI2MTIyNTEyMjkwNloY\n"
                          "DzIwODEwOTI3MTIyOTA2WjAdMQowCAYDVQQKDAF4MQ8wDQYDVQQDDAZub2RlLTEw\n"
                          "WTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAASd25V4PWvYADw5uO8HNKSlmIcYD4KK\n"
                          "+0by1mpUTst+pQ/8bBsu+bYhZNtKf4E0plKubNCN4u9gQKDF54bH7bLYo4GKMIGH\n"
                          "MBMGA1UdJQQMMAoGCCsGAQUFBwMBMFEGA1UdEQRKMEiCDSouZXhhbXBsZS5vcmeH\n"
                          "BMAAAgGHECABDbgAAAAAAAEAAAAAAACHEAAAAAAAAAAAAAAAAAAAAAGBDWFAZXhh\n"
                          "bXBsZS5vcmcwHQYDVR0OBBYEFBmKlpl/iqXkbbxEdAkM81gf/KJqMAoGCCqGSM49\n"
                          "BAMCA0cAMEQCIBLOCEuJQnW5yzaksku/4wKqEAmcG5+0iq7hHUSH4d4tAiBa+UMe\n"
                          "m/shETK07esED6etWRU2cNKzVqtAP6Ny0HxsMQ==\n"
                          "-----END CERTIFICATE-----\n";

static void test_fields(void **state)
{
    struct certificate certificate;
    struct error err;
    const char *at = PEM;
    (void)state;
    assert_true(certificate_parse_pem(&at, &certificate, &err));
    assert_int_equal(certificate.not_before, 1798201746);
    assert_int_equal(certificate.not_after, 3526201746);
    assert_string_equal(certificate.ends, "2081-09-27");
    assert_false(certificate.for_clients);
    assert_int_equal(certificate.name_count, 4);
    assert_true(certificate_covers(&certificate, "A.Example.org"));
    assert_true(certificate_covers(&certificate, "192.0.2.1"));
    assert_true(certificate_covers(&certificate, "2001:db8:0:0:1::"));
    assert_true(certificate_covers(&certificate, "::1"));
    assert_true(certificate_covers(&certificate, "2001:0DB8::1:0:0:0"));
    assert_string_equal(certificate.names[1].text, "192.0.2.1");
    assert_string_equal(certificate.names[2].text, "2001:db8:0:0:1::");
    assert_false(certificate_covers(&certificate, "192.0.2.2"));
    assert_false(certificate_covers(&certificate, "example.org"));
    assert_false(certificate_covers(&certificate, "a.b.example.org"));
    assert_false(certificate_covers(&certificate, "node-1"));
    assert_false(certificate_parse_pem(&at, &certificate, &err));
    assert_int_equal(err.kind, ERR_NOT_FOUND);
}

static void test_a_certificate_cut_short_anywhere_is_refused(void **state)
{
    (void)state;
    for (int length = 28; length < (int)(strstr(PEM, "-----END") - PEM) - 4; length++) {
        struct certificate certificate;
        struct error err;
        char text[sizeof PEM + 8];
        const char *at = text;
        text_format(text, sizeof text, "%.*s\n-----END CERTIFICATE-----\n", length, PEM);
        assert_false(certificate_parse_pem(&at, &certificate, &err));
        assert_int_equal(err.kind, ERR_USAGE);
    }
}

/* A handshake would refuse both, so another of the certificate's names must be chosen. */
static void test_an_address_is_not_covered_by_a_host_name(void **state)
{
    static const struct certificate CERTIFICATE = {
        .name_count = 3, .names = {{"192.0.2.1", false}, {"*.0.2.2", false}, {"a_1", false}}};
    (void)state;
    assert_false(certificate_covers(&CERTIFICATE, "192.0.2.1"));
    assert_false(certificate_covers(&CERTIFICATE, "192.0.2.2"));
    assert_true(certificate_covers(&CERTIFICATE, "A_1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_fields),
        cmocka_unit_test(test_a_certificate_cut_short_anywhere_is_refused),
        cmocka_unit_test(test_an_address_is_not_covered_by_a_host_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
