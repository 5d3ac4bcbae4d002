/* The open connections to one endpoint. libcurl can close a set of connections on demand only if
 * they are in a share of their own. */
#ifndef BOWOUT_NET_POOL_H
#define BOWOUT_NET_POOL_H

#include <curl/curl.h>

#include "net/endpoint.h"

struct pool;

/* Is this libcurl fit to send a second call over a connection? */
bool pool_is_supported(bool http2);

/* Has `easy` use the endpoint's pool, which is added to `list` if need be. NULL if it cannot.
 * After curl_easy_cleanup(), the caller must call pool_release(). */
struct pool *pool_join(struct pool **list, const struct endpoint *endpoint, CURL *easy);
void pool_release(struct pool *pool);

/* No later call joins the pool, and its connections close when its last call ends. */
void pool_retire(struct pool **list, struct pool *pool);

/* The same for every pool of the list but that of `spared`, which may be NULL. */
void pool_retire_all(struct pool **list, const struct endpoint *spared);

#endif
