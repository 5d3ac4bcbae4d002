/* Which CAs a call trusts. */
#ifndef BOWOUT_NET_TRUST_H
#define BOWOUT_NET_TRUST_H

#include <curl/curl.h>

#include "util/error.h"

/* Has the handle trust the certificates in this file or folder, and not the system's as well.
 * `err` is left as it is if libcurl turns an option down. */
bool trust_only(CURL *easy, const char *path, struct error *err);

/* Has the handle trust no CA, as far as libcurl allows, which spares it reading the system's. */
void trust_nobody(CURL *easy);

#endif
