/* What HTTP calls promise, whatever the server. No name is ever really looked up. */
#include <netdb.h>
#include <netinet/in.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>
#include <curl/curl.h>

#include "net/http.h"
#include "net/pool.h"
#include "os/system.h"
#include "util/duration.h"

static atomic_int lookups;
static struct error err;
static const struct endpoint NAMED = {"https://hung.invalid:1", "hung.invalid", 1, true};

/* Takes the place of the C library's, for libcurl, and never returns. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **result)
{
    (void)name;
    (void)service;
    (void)hints;
    (void)result;
    lookups++;
    for (;;)
        pause();
}

static bool once_looking_up(void *before)
{
    return lookups > *(int *)before;
}

static void test_a_hung_lookup_outlasts_neither_an_interruption_nor_a_deadline(void **state)
{
    (void)state;
    if (LIBCURL_VERSION_NUM < 0x075700)
        skip();
    alarm(60); /* which is how this test fails */
    int before = lookups;
    struct net *net = net_new(once_looking_up, &before, &err);
    struct http_request request = {.endpoint = &NAMED, .path = "/", .deadline = NEVER};
    assert_null(http_fetch(net, &request, &err));
    assert_int_equal(err.kind, ERR_INTERRUPTED);
    net_free(net);

    net = net_new(NULL, NULL, &err);
    request.deadline = os_clock_ms() + 100;
    assert_null(http_fetch(net, &request, &err));
    assert_int_equal(err.kind, ERR_TIMEOUT);
    net_free(net);
}

static void test_text_cannot_break_out_of_a_header_a_path_or_a_server_name(void **state)
{
    (void)state;
    const char *const headers[] = {"token: secret\r\nother: 1", NULL};
    const struct http_tls tls = {.server_name = "a.invalid/path"};
    const struct http_request requests[] = {
        {.endpoint = &NAMED, .path = "/", .headers = headers},
        {.endpoint = &NAMED, .path = "/a\r\nother: 1"},
        {.endpoint = &NAMED, .path = "@other.invalid/"},
        {.endpoint = &NAMED, .path = "/", .tls = &tls},
    };
    struct net *net = net_new(NULL, NULL, &err);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        assert_null(http_start(net, &requests[i], &err));
        assert_int_equal(err.kind, ERR_USAGE);
        assert_null(strstr(err.text, "secret"));
    }
    net_free(net);

    struct buffer escaped = {.limit = 64};
    assert_true(http_escape(&escaped, "a/b?c=\xc3\xa9 \n"));
    assert_string_equal(escaped.data, "a%2Fb%3Fc%3D%C3%A9%20%0A");
    buffer_free(&escaped);
}

static atomic_int connections, writes;

/* Serves one connection at a time, so a second is answered only once the first is closed. It takes
 * a POST, and closes the connection without a reply. */
static void *serve(void *listener)
{
    static const char REPLY[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
    for (int client; (client = accept(*(int *)listener, NULL, NULL)) >= 0; close(client)) {
        char request[4096] = "";
        connections++;
        while (read(client, request, sizeof request) > 0 && request[0] == 'G')
            if (write(client, REPLY, strlen(REPLY)) < 0)
                break;
        writes += request[0] == 'P';
    }
    return NULL;
}

static bool is_answered(struct net *net, const struct endpoint *endpoint, const char *method)
{
    struct http_request request = {
        .endpoint = endpoint, .method = method, .path = "/", .deadline = os_clock_ms() + 20000};
    struct http_call *call = http_fetch(net, &request, &err);
    bool answered = call != NULL;
    http_free(call);
    return answered;
}

static void test_calls_share_a_connection_only_on_request_and_are_never_sent_twice(void **state)
{
    (void)state;
    if (!pool_is_supported(false))
        skip();
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    assert_int_equal(listen(listener, 8), 0);
    pthread_t server;
    assert_int_equal(pthread_create(&server, NULL, serve, &listener), 0);
    struct endpoint own = {"http://127.0.0.1", "127.0.0.1", ntohs(address.sin_port), false};
    struct net *net = net_new(NULL, NULL, &err);

    net_keep_connections(net);
    assert_true(is_answered(net, &own, "GET"));
    net_renew_connections(net, &own);
    assert_true(is_answered(net, &own, "GET"));
    assert_int_equal(connections, 1);
    net_renew_connections(net, &NAMED);
    assert_true(is_answered(net, &own, "GET"));
    assert_int_equal(connections, 2);
    net_close_connections(net);
    assert_true(is_answered(net, &own, "GET"));
    assert_true(is_answered(net, &own, "GET"));
    assert_int_equal(connections, 4);

    net_keep_connections(net);
    assert_true(is_answered(net, &own, "GET"));
    assert_false(is_answered(net, &own, "POST"));
    assert_int_equal(err.kind, ERR_NETWORK);
    assert_int_equal(writes, 1);

    net_free(net);
    shutdown(listener, SHUT_RDWR);
    pthread_join(server, NULL);
    close(listener);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_calls_share_a_connection_only_on_request_and_are_never_sent_twice),
        cmocka_unit_test(test_a_hung_lookup_outlasts_neither_an_interruption_nor_a_deadline),
        cmocka_unit_test(test_text_cannot_break_out_of_a_header_a_path_or_a_server_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
