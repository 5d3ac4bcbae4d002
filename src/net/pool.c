#include "net/pool.h"

#include <stdlib.h>

#include "util/text.h"

struct pool {
    struct pool *next;
    CURLSH *share;
    size_t users; /* its calls, and the list while it is in one */
    char url[ENDPOINT_URL_MAX];
};

/* Before 7.80 nothing keeps libcurl from sending a call twice. 7.88 fails the second call on a
 * connection with HTTP/2, and the code for that protocol was being rewritten until 8.5. */
bool pool_is_supported(bool http2)
{
    return LIBCURL_VERSION_NUM >= 0x075000 &&
           curl_version_info(CURLVERSION_NOW)->version_num >= (http2 ? 0x080500U : 0x075000U);
}

static struct pool *add_pool(struct pool **list, const struct endpoint *endpoint)
{
    struct pool *pool = malloc(sizeof *pool);
    if (!pool)
        return NULL;
    *pool = (struct pool){.next = *list, .share = curl_share_init(), .users = 1};
    if (curl_share_setopt(pool->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT) != CURLSHE_OK) {
        pool_release(pool);
        return NULL;
    }
    text_copy(pool->url, sizeof pool->url, endpoint->url);
    *list = pool;
    return pool;
}

struct pool *pool_join(struct pool **list, const struct endpoint *endpoint, CURL *easy)
{
    struct pool *pool = *list;
    while (pool && !text_equal(pool->url, endpoint->url))
        pool = pool->next;
    if (!pool)
        pool = add_pool(list, endpoint);
    if (!pool || curl_easy_setopt(easy, CURLOPT_SHARE, pool->share) != CURLE_OK)
        return NULL;
    pool->users++;
    return pool;
}

void pool_release(struct pool *pool)
{
    if (!pool || --pool->users > 0)
        return;
    curl_share_cleanup(pool->share);
    free(pool);
}

void pool_retire(struct pool **list, struct pool *pool)
{
    while (*list && *list != pool)
        list = &(*list)->next;
    if (!*list)
        return;
    *list = pool->next;
    pool_release(pool);
}

void pool_retire_all(struct pool **list, const struct endpoint *spared)
{
    while (*list) {
        if (spared && text_equal((*list)->url, spared->url))
            list = &(*list)->next;
        else
            pool_retire(list, *list);
    }
}
