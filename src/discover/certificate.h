/* Reads the few fields of an X.509 certificate that help to choose one and to explain a failure.
 * It verifies nothing: that is done in each handshake. */
#ifndef BOWOUT_DISCOVER_CERTIFICATE_H
#define BOWOUT_DISCOVER_CERTIFICATE_H

#include "util/error.h"

#define CERTIFICATE_NAMES_MAX 64
#define CERTIFICATE_NAME_MAX 256

struct certificate {
    int64_t not_before; /* seconds since 1970 */
    int64_t not_after;
    char starts[16]; /* the same days, as 2031-01-31 */
    char ends[16];
    bool for_clients; /* it has clientAuth usage, or no limit on its usage */
    size_t name_count;
    struct {
        char text[CERTIFICATE_NAME_MAX];
        bool is_address;
    } names[CERTIFICATE_NAMES_MAX];
};

/* Reads the next certificate of PEM text, and moves `*text` past it. ERR_NOT_FOUND if there is no
 * more, ERR_USAGE if it is malformed. */
bool certificate_parse_pem(const char **text, struct certificate *certificate, struct error *err);
bool certificate_parse_der(const unsigned char *data, size_t size, struct certificate *certificate);

/* Reads all of PEM text. `decisive` is the certificate whose end decides: the last to end if
 * `any_will_do`, as in a CA's file, which may hold an old one beside the new; else the first. */
bool certificate_parse_all(const char *text, bool any_will_do, struct certificate *first,
                           struct certificate *decisive, struct error *err);

enum validity {
    VALIDITY_GOOD,
    VALIDITY_ENDING, /* within 30 days */
    VALIDITY_OUT,    /* it has expired, or is not valid yet */
};

/* Also gives a sentence about the file at `path`, and the fix; NULL if none is due. */
enum validity certificate_validity(const struct certificate *certificate, const char *path,
                                   int64_t now, char sentence[ERROR_TEXT_MAX], const char **fix);

/* Do both texts parse, with a key that is not that of the first certificate? */
bool certificate_is_for_another_key(const char *certificate_pem, const char *key_pem);

/* Has a certificate of `authorities` issued one of `chain`? With `only_roots`, it must also have
 * issued itself. Both are PEM text. */
bool certificate_has_issuer_in(const char *chain, const char *authorities, bool only_roots);

/* Is it made out to this host name or numeric address? */
bool certificate_covers(const struct certificate *certificate, const char *host);

#endif
