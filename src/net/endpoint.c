#include "net/endpoint.h"

#include <curl/curl.h>
#include <string.h>

#define SOCKET_PATH_MAX 107 /* what sockaddr_un holds */
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* What follows `scheme`, whatever its case; NULL if the text starts otherwise. */
static const char *after_scheme(const char *text, const char *scheme)
{
    char start[16];
    size_t length = strlen(scheme);
    if (strlen(text) < length)
        return NULL;
    text_copy_n(start, sizeof start, text, length);
    return text_equal_nocase(start, scheme) ? text + length : NULL;
}

/* Returns what is wrong, or NULL. */
static const char *read_socket(const char *path, struct endpoint *endpoint)
{
    if (text_starts_with(path, "//"))
        path += 2;
    if (*path == '\0')
        return "it names no socket";
    if (strlen(path) > SOCKET_PATH_MAX)
        return "a socket's path can be at most 107 bytes long";
    text_copy_printable(endpoint->host, sizeof endpoint->host, path);
    if (!text_equal(endpoint->host, path))
        return "it holds a control character";
    /* The slashes keep a path that starts with two of them the same when it is read again. */
    text_format(endpoint->url, sizeof endpoint->url, "%s:%s%s", endpoint->tls ? "unixs" : "unix",
                text_starts_with(path, "//") ? "//" : "", path);
    return NULL;
}

/* libcurl judges the address, and gives its port or else the scheme's. */
static CURLUcode read_port(const char *rest, struct endpoint *endpoint)
{
    char text[2 * ENDPOINT_URL_MAX];
    char *digits = NULL;
    uint64_t port = 0;
    if (!text_format(text, sizeof text, "%s://%s", endpoint->tls ? "https" : "http", rest))
        return CURLUE_MALFORMED_INPUT;
    CURLU *url = curl_url();
    CURLUcode code = url ? curl_url_set(url, CURLUPART_URL, text, 0) : CURLUE_OUT_OF_MEMORY;
    if (code == CURLUE_OK)
        code = curl_url_get(url, CURLUPART_PORT, &digits, CURLU_DEFAULT_PORT);
    if (code == CURLUE_OK && (!text_to_u64(digits, 10, &port) || port == 0))
        code = CURLUE_BAD_PORT_NUMBER;
    endpoint->port = (unsigned)port;
    curl_free(digits);
    curl_url_cleanup(url);
    return code;
}

/* The host stays as it is written, since state files are named after it and libcurl's spelling of a
 * numeric address differs from release to release. */
static const char *read_address(const char *rest, struct endpoint *endpoint)
{
    bool bracketed = *rest == '[';
    size_t end = strcspn(rest, "/?#");
    size_t length = strcspn(rest + bracketed, bracketed ? "]" : ":/?#");
    if (length == 0)
        return "it names no host";
    if (!text_copy_n(endpoint->host, sizeof endpoint->host, rest + bracketed, length))
        return "the host's name is too long";
    if (rest[end] != '\0' && !text_equal(rest + end, "/"))
        return "it must end after the port, with no path or query";
    if (strchr(rest, '@') ||
        strspn(endpoint->host, bracketed ? ALPHANUMERIC ":.%_-" : ALPHANUMERIC "._-") < length)
        return "the host's name holds a character that none can have";
    CURLUcode code = read_port(rest, endpoint);
    if (code == CURLUE_BAD_PORT_NUMBER || rest[end - 1] == ':')
        return "the port must be a number from 1 to 65535";
    if (code != CURLUE_OK)
        return bracketed ? "what is in brackets must be an IPv6 address, with only a port after it"
                         : "it is no well-formed host and port";
    text_format(endpoint->url, sizeof endpoint->url, "%s://%s%s%s:%u",
                endpoint->tls ? "https" : "http", bracketed ? "[" : "", endpoint->host,
                bracketed ? "]" : "", endpoint->port);
    return NULL;
}

bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *err)
{
    static const struct {
        const char *scheme;
        bool tls;
        const char *(*read)(const char *rest, struct endpoint *endpoint);
    } FORMS[] = {
        {"http://", false, read_address},
        {"https://", true, read_address},
        {"unix:", false, read_socket},
        {"unixs:", true, read_socket},
    };
    const char *wrong = "it must start with http://, https:// or unix:";
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        const char *rest = after_scheme(text, FORMS[i].scheme);
        if (!rest)
            continue;
        *endpoint = (struct endpoint){.tls = FORMS[i].tls};
        wrong = FORMS[i].read(rest, endpoint);
        if (!wrong)
            return true;
    }
    *endpoint = (struct endpoint){0};
    if (strchr(text, '@'))
        return error_set(err, ERR_USAGE,
                         "bad URL: it must hold no user or password (see --user, --password-file)");
    /* A query may hold a token. */
    int shown = (int)strcspn(text, "?");
    return error_set(err, ERR_USAGE, "bad URL '%.*s': %s", shown < 200 ? shown : 200, text, wrong);
}

bool endpoint_parse_list(const char *text, struct endpoint *endpoints, size_t most, size_t *count,
                         struct error *err)
{
    *count = 0;
    while (*text != '\0') {
        char item[2 * ENDPOINT_URL_MAX];
        size_t length = strcspn(text, ",");
        if (!text_copy_n(item, sizeof item, text, length))
            return error_set(err, ERR_USAGE, "bad URL: it is too long");
        text += length + (text[length] == ',');
        const char *url = text_trim(item);
        if (*url == '\0')
            continue;
        if (*count == most)
            return error_set(err, ERR_USAGE, "more than %zu URLs", most);
        if (!endpoint_parse(url, &endpoints[*count], err))
            return false;
        ++*count;
    }
    return true;
}

bool endpoint_host_is_loopback(const char *host)
{
    return (text_starts_with(host, "127.") && !host[strspn(host, "0123456789.")]) ||
           text_equal(host, "::1") || text_equal_nocase(host, "localhost");
}
