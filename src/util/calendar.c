/* On libcrypto, whose calendar is the same on every system and does not end in 2038. */
#include "util/calendar.h"

#include <openssl/asn1.h>
#include <openssl/crypto.h>
#include <string.h>
#include <sys/time.h>

#include "util/text.h"

bool calendar_seconds(const struct tm *parts, int64_t *seconds)
{
    static const struct tm EPOCH = {.tm_year = 70, .tm_mday = 1};
    int days = 0;
    int rest = 0;
    if (!OPENSSL_gmtime_diff(&days, &rest, &EPOCH, parts))
        return false;
    *seconds = (int64_t)days * 86400 + rest;
    return true;
}

void calendar_format(int64_t seconds, char *out, size_t size)
{
    time_t time = (time_t)seconds;
    struct tm parts;
    if (!OPENSSL_gmtime(&time, &parts) || !strftime(out, size, "%Y-%m-%dT%H:%M:%SZ", &parts))
        out[0] = '\0';
}

void calendar_now(char out[CALENDAR_TEXT_MAX])
{
    calendar_format(time(NULL), out, CALENDAR_TEXT_MAX);
}

int64_t calendar_now_ms(void)
{
    struct timeval now = {0};
    gettimeofday(&now, NULL);
    return (int64_t)now.tv_sec * 1000 + now.tv_usec / 1000;
}

bool calendar_parse(const char *timestamp, int64_t *seconds)
{
    static const char SHAPE[] = "....-..-..T..:..:..Z";
    char plain[sizeof SHAPE] = ""; /* as ASN.1 writes it: 20310131235959Z */
    if (strlen(timestamp) != strlen(SHAPE))
        return false;
    for (size_t i = 0; SHAPE[i]; i++) {
        if (SHAPE[i] != '.' && SHAPE[i] != timestamp[i])
            return false;
        if (SHAPE[i] == '.' || SHAPE[i] == 'Z')
            text_append(plain, sizeof plain, "%c", timestamp[i]);
    }
    struct tm parts;
    ASN1_TIME *time = ASN1_TIME_new();
    bool ok = time && ASN1_TIME_set_string_X509(time, plain) && ASN1_TIME_to_tm(time, &parts) &&
              calendar_seconds(&parts, seconds) && *seconds >= 0;
    ASN1_TIME_free(time);
    return ok;
}
