/* What a stop that waits asks of its server. This program plays the server too, when it is started
 * with the arguments of a Consul agent. */
#include <arpa/inet.h>
#include <dirent.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "os/system.h"
#include "server/ask.h"
#include "server/open.h"
#include "util/duration.h"
#include "util/log.h"

#define API_SOCKET 20
#define RAFT_SOCKET 21
#define RIGHT_TOKEN "s3cret-right"

struct bench {
    char folder[64];
    unsigned api_port;
    pid_t pid;
    struct sources sources;
    struct os_process *process;
    struct server *server;
};

static unsigned loud_lines;

/* The API tells the right token from others. The other port hangs up, as raft's does. */
static int play_server(void)
{
    static const char DENIAL[] = "HTTP/1.0 403 Forbidden\r\n\r\nACL not found";
    static const char ACCEPTANCE[] = "HTTP/1.0 500 Error\r\n\r\nthe token is accepted";
    struct pollfd ports[] = {{API_SOCKET, POLLIN, 0}, {RAFT_SOCKET, POLLIN, 0}};
    while (poll(ports, COUNT_OF(ports), -1) > 0) {
        char request[4096] = "";
        bool is_api = ports[0].revents & POLLIN;
        int caller = accept(is_api ? API_SOCKET : RAFT_SOCKET, NULL, NULL);
        if (caller < 0 || read(caller, request, sizeof request - 1) < 0)
            return 1;
        const char *reply = strstr(request, RIGHT_TOKEN) ? ACCEPTANCE : DENIAL;
        if (is_api)
            send(caller, reply, strlen(reply), MSG_NOSIGNAL);
        else if (strstr(request, "s3cret"))
            return 1;
        close(caller);
    }
    return 1;
}

static unsigned start_listening(int descriptor)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    assert_int_equal(listen(descriptor, 16), 0);
    assert_int_equal(getsockname(descriptor, (struct sockaddr *)&address, &size), 0);
    return ntohs(address.sin_port);
}

/* The server inherits the socket. We keep it too, so that a test can close its port. */
static unsigned listen_as(int descriptor)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int made = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(dup2(made, descriptor), descriptor);
    close(made);
    assert_int_equal(bind(descriptor, (struct sockaddr *)&address, sizeof address), 0);
    return start_listening(descriptor);
}

static void put(const char *path, const char *text)
{
    struct error err;
    assert_true(os_file_write(path, text, strlen(text), 0600, &err));
}

static void put_agents_file(const struct bench *bench)
{
    char text[128];
    text_format(text, sizeof text, "{\"server\":true,\"ports\":{\"http\":%u}}", bench->api_port);
    put("agent.json", text);
}

static void count_loud_lines(enum log_level level, const char *line)
{
    (void)line;
    loud_lines += level != LOG_LEVEL_DEBUG;
}

static int start_server(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof *bench);
    struct error err;
    int started[2];
    char byte = 0;
    text_copy(bench->folder, sizeof bench->folder, "/tmp/bowout-waiting-XXXXXX");
    assert_non_null(mkdtemp(bench->folder));
    assert_int_equal(chdir(bench->folder), 0);
    bench->api_port = listen_as(API_SOCKET);
    listen_as(RAFT_SOCKET);
    put_agents_file(bench);
    put("bowout.conf", "[consul]\ntoken-file = token\n");
    put("token", "s3cret-old\n");
    assert_int_equal(pipe(started), 0);
    bench->pid = fork();
    if (bench->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(started[1], STDOUT_FILENO);
        execl("/proc/self/exe", "consul", "agent", "-config-file=agent.json", (char *)NULL);
        _exit(1);
    }
    close(started[1]);
    assert_int_equal(read(started[0], &byte, 1), 1);
    close(started[0]);
    bench->process = os_process_open(bench->pid, &err);
    struct option_values *flags = &bench->sources.flags;
    assert_true(options_add(flags, options_find("config"), NULL, "bowout.conf", "--config", &err));
    assert_true(options_add(flags, options_find("state-dir"), NULL, "state", "--state-dir", &err));
    loud_lines = 0;
    return 0;
}

static int stop_server(void **state)
{
    static const char *const FILES[] = {"agent.json", "bowout.conf", "token", "other"};
    struct bench *bench = *state;
    server_close(bench->server);
    os_process_close(bench->process);
    sources_free(&bench->sources);
    kill(bench->pid, SIGKILL);
    waitpid(bench->pid, NULL, 0);
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        unlink(FILES[i]);
    assert_int_equal(close(API_SOCKET) | close(RAFT_SOCKET) | chdir("/") | rmdir(bench->folder), 0);
    free(bench);
    assert_int_equal(loud_lines, 0);
    return 0;
}

static struct server *open_server(struct bench *bench)
{
    struct error err;
    assert_true(sources_read_file(&bench->sources, &err));
    struct server_choice choice = {.sources = &bench->sources, .process = bench->process};
    bench->server = server_open(&choice, &err);
    assert_non_null(bench->server);
    return bench->server;
}

/* One attempt of a wait. It always fails, and its words say how far it came. */
static struct error attempt(struct server *server, const char *words)
{
    struct identity self;
    struct error err;
    server_reread(server);
    assert_false(server_ask(server, os_clock_ms() + SECONDS(30), &self, &err));
    server_blame_credentials(server, &err);
    if (!strstr(err.text, words) || strstr(err.text, "s3cret"))
        fail_msg("expected '%s' and no secret in: %s", words, err.text);
    return err;
}

static void test_a_rotated_token_is_taken_up(void **state)
{
    struct server *server = open_server(*state);
    assert_int_equal(attempt(server, "the token is in token (from bowout.conf:2)").kind,
                     ERR_DENIED);
    put("token", RIGHT_TOKEN);
    attempt(server, "accepted");
}

static void test_a_token_file_that_cannot_be_read_is_named_until_it_can(void **state)
{
    assert_int_equal(unlink("token"), 0);
    struct server *server = open_server(*state);
    assert_int_equal(attempt(server, "cannot read token").kind, ERR_DENIED);
    assert_int_not_equal(server->trouble.kind, ERR_NONE);
    put("token", RIGHT_TOKEN);
    attempt(server, "accepted");
    assert_int_equal(server->trouble.kind, ERR_NONE);
    put("token", "");
    assert_int_equal(attempt(server, "token is empty").kind, ERR_DENIED);
}

static void test_a_section_that_is_added_later_counts_and_a_broken_file_does_not(void **state)
{
    put("bowout.conf", "");
    struct server *server = open_server(*state);
    attempt(server, "no token was given: set token-file in bowout.conf");
    put("other", RIGHT_TOKEN);
    put("bowout.conf", "[consul]\ntoken-file = other\n");
    attempt(server, "accepted");
    put("bowout.conf", "[consul\n");
    attempt(server, "accepted");
    put("bowout.conf", "");
    attempt(server, "no token was given");
}

static void freeze(const struct bench *bench)
{
    assert_int_equal(kill(bench->pid, SIGSTOP), 0);
    assert_int_equal(waitpid(bench->pid, NULL, WUNTRACED), bench->pid);
}

static void test_a_server_with_no_port_shows_no_life_and_is_reached_once_it_has_one(void **state)
{
    struct bench *bench = *state;
    put("agent.json", "{");
    freeze(bench);
    assert_int_equal(shutdown(API_SOCKET, SHUT_RD) | shutdown(RAFT_SOCKET, SHUT_RD), 0);
    struct server *server = open_server(bench);
    assert_null(server->backend);
    assert_false(server_shows_life(server, os_clock_ms() + SECONDS(30)));
    attempt(server, "agent.json");

    bench->api_port = start_listening(API_SOCKET);
    start_listening(RAFT_SOCKET);
    assert_int_equal(kill(bench->pid, SIGCONT), 0);
    put_agents_file(bench);
    put("token", RIGHT_TOKEN);
    attempt(server, "accepted");
    assert_int_equal(server->trouble.kind, ERR_NONE);
    assert_ptr_equal(server->process, bench->process);
}

static void test_a_token_is_read_again_while_the_servers_files_are_broken(void **state)
{
    struct bench *bench = *state;
    struct server *server = open_server(bench);
    put("agent.json", "{");
    put("token", RIGHT_TOKEN);
    attempt(server, "accepted");
    assert_int_equal(server->target.endpoint.port, bench->api_port);
}

static void test_a_key_that_cannot_be_read_is_named(void **state)
{
    struct bench *bench = *state;
    char text[128];
    struct identity self;
    struct error err;
    text_format(text, sizeof text, "endpoint = https://127.0.0.1:%u\ncert = no.crt\nkey = no.key\n",
                bench->api_port);
    put("bowout.conf", text);
    struct server *server = open_server(bench);
    assert_false(server_ask(server, os_clock_ms() + SECONDS(30), &self, &err));
    assert_int_equal(err.kind, ERR_TLS);
    assert_non_null(strstr(err.text, "the key is in no.key (from bowout.conf:3)"));
    assert_string_equal(attempt(server, "no.key").text, err.text);
}

static void test_other_errors_blame_no_credentials(void **state)
{
    struct error err = {ERR_TIMEOUT, "no answer"};
    server_blame_credentials(open_server(*state), &err);
    assert_string_equal(err.text, "no answer");
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    assert_int_equal(folder ? closedir(folder) : -1, 0);
    return count;
}

static void test_reading_again_keeps_no_descriptor(void **state)
{
    struct server *server = open_server(*state);
    server_reread(server);
    size_t before = count_descriptors();
    for (int i = 0; i < 50; i++)
        server_reread(server);
    assert_int_equal(count_descriptors(), before);
}

static void test_a_hang_up_is_life_and_a_frozen_or_dead_process_shows_none(void **state)
{
    struct bench *bench = *state;
    struct server *server = open_server(bench);
    assert_true(server_shows_life(server, os_clock_ms() + SECONDS(30)));
    freeze(bench);
    assert_false(server_shows_life(server, os_clock_ms() + 300));
    assert_int_equal(kill(bench->pid, SIGCONT), 0);
    assert_true(server_shows_life(server, os_clock_ms() + SECONDS(30)));
    assert_int_equal(kill(bench->pid, SIGKILL), 0);
    assert_int_equal(waitid(P_PID, (id_t)bench->pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    assert_false(server_shows_life(server, os_clock_ms() + SECONDS(30)));
}

static void test_a_server_whose_ports_are_unknown_counts_as_alive(void **state)
{
    struct server *server = open_server(*state);
    server->target.server_pid = 0;
    assert_true(server_shows_life(server, os_clock_ms()));
}

#define WITH_SERVER(test) cmocka_unit_test_setup_teardown(test, start_server, stop_server)

int main(int count, char **words)
{
    const struct CMUnitTest tests[] = {
        WITH_SERVER(test_a_rotated_token_is_taken_up),
        WITH_SERVER(test_a_token_file_that_cannot_be_read_is_named_until_it_can),
        WITH_SERVER(test_a_section_that_is_added_later_counts_and_a_broken_file_does_not),
        WITH_SERVER(test_a_server_with_no_port_shows_no_life_and_is_reached_once_it_has_one),
        WITH_SERVER(test_a_token_is_read_again_while_the_servers_files_are_broken),
        WITH_SERVER(test_a_key_that_cannot_be_read_is_named),
        WITH_SERVER(test_other_errors_blame_no_credentials),
        WITH_SERVER(test_reading_again_keeps_no_descriptor),
        WITH_SERVER(test_a_hang_up_is_life_and_a_frozen_or_dead_process_shows_none),
        WITH_SERVER(test_a_server_whose_ports_are_unknown_counts_as_alive),
    };
    if (count > 1 && text_equal(words[1], "agent"))
        return write(STDOUT_FILENO, "", 1) == 1 ? play_server() : 1;
    unsetenv("CONSUL_HTTP_ADDR");
    unsetenv("CONSUL_HTTP_TOKEN");
    unsetenv("CONSUL_HTTP_TOKEN_FILE");
    log_setup(count_loud_lines, LOG_LEVEL_DEBUG);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
