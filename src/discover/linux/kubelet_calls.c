/* The calls of the pods' preStop hooks. Any local process can connect to that port, and must not
 * be able to crowd the kubelet out. So one process takes all the calls, and hangs up at once on
 * those that are not root's. */
#include "discover/kubelet.h"

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/system.h"
#include "util/log.h"

#define REQUEST_MAX 8192
#define PATIENCE_MS 2000
#define CALLS_MAX 256

/* A process has one standard input, and so one of these. While the thread runs, only that touches
 * the calls. */
static struct {
    size_t count;
    int calls[CALLS_MAX];
    bool has_thread;
    pthread_t thread;
    int end; /* an eventfd that ends the thread */
} taken = {.end = -1};

/* Asks the kernel about the caller's end of a connection. */
static bool look_up_caller(int call, struct inet_diag_msg *caller)
{
    struct sockaddr_in ours = {0};
    struct sockaddr_in theirs = {0};
    socklen_t size = sizeof ours;
    if (getsockname(call, (struct sockaddr *)&ours, &size) != 0 || ours.sin_family != AF_INET ||
        getpeername(call, (struct sockaddr *)&theirs, &size) != 0)
        return false;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        {.nlmsg_len = sizeof question,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_INET,
         .sdiag_protocol = IPPROTO_TCP,
         .id = {.idiag_sport = theirs.sin_port,
                .idiag_dport = ours.sin_port,
                .idiag_src = {theirs.sin_addr.s_addr},
                .idiag_dst = {ours.sin_addr.s_addr},
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply = {0};
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    bool found = send(kernel, &question, sizeof question, 0) > 0 &&
                 recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) == (ssize_t)sizeof reply &&
                 reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(kernel);
    *caller = reply.body;
    return found;
}

/* A socket that has been closed shows as root's. Where the kernel does not say whose a socket is,
 * any caller that has not hung up may be the kubelet. */
static bool may_be_kubelet(int call)
{
    struct inet_diag_msg caller;
    if (look_up_caller(call, &caller))
        return caller.idiag_uid == 0 && caller.idiag_state == TCP_ESTABLISHED;
    return poll(&(struct pollfd){.fd = call, .events = POLLRDHUP}, 1, 0) <= 0;
}

/* Deals with one connection, if one comes in time. False if the thread is to end. */
static bool accept_one(int patience_ms)
{
    /* A reset also frees the caller's port, so that the kubelet finds one to call from. */
    static const struct linger RESET = {.l_onoff = 1, .l_linger = 0};
    struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = taken.end, .events = POLLIN}};
    if (poll(watched, COUNT_OF(watched), patience_ms) > 0 && watched[1].revents)
        return false;
    int call = accept4(STDIN_FILENO, NULL, NULL, SOCK_CLOEXEC);
    if (call >= 0 && may_be_kubelet(call)) {
        taken.calls[taken.count++] = call;
    } else if (call >= 0) {
        (void)setsockopt(call, SOL_SOCKET, SO_LINGER, &RESET, sizeof RESET);
        close(call);
    }
    return true;
}

/* Calls beyond CALLS_MAX stay in the socket's queue, for the next process. */
static void *keep_accepting(void *unused)
{
    while (taken.count < CALLS_MAX && accept_one(-1))
        continue;
    return unused;
}

static bool is_listening(int socket)
{
    int listens = 0;
    socklen_t size = sizeof listens;
    return getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens;
}

void kubelet_take_call(void)
{
    if (!is_listening(STDIN_FILENO)) {
        taken.calls[taken.count++] = STDIN_FILENO;
        return;
    }
    (void)fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    int64_t deadline = os_clock_ms() + PATIENCE_MS;
    for (int64_t left = PATIENCE_MS; !taken.count && left > 0; left = deadline - os_clock_ms())
        accept_one((int)left);
    /* Outside a shutdown a further call is left to the next process, since a shutdown may have
     * begun by the time of that call. */
    if (kubelet_delayed() == INIT_STOP_NONE)
        return;
    taken.end = eventfd(0, EFD_CLOEXEC);
    taken.has_thread =
        taken.end >= 0 && pthread_create(&taken.thread, NULL, keep_accepting, NULL) == 0;
    if (!taken.has_thread)
        log_warning("cannot start a thread, so further preStop hooks wait in the socket's queue");
}

/* To close a socket with the request unread would reset it, and the answer could be lost. The
 * kubelet goes on whatever becomes of the answer. */
static void answer(int call, int64_t deadline)
{
    static const char ANSWER[] =
        "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    char request[REQUEST_MAX];
    int64_t left = deadline - os_clock_ms();
    if (poll(&(struct pollfd){.fd = call, .events = POLLIN}, 1, left > 0 ? (int)left : 0) > 0)
        (void)recv(call, request, sizeof request, MSG_DONTWAIT);
    (void)send(call, ANSWER, sizeof ANSWER - 1, MSG_NOSIGNAL);
    if (call != STDIN_FILENO)
        close(call);
}

void kubelet_answer_call(void)
{
    if (taken.has_thread && eventfd_write(taken.end, 1) == 0)
        (void)pthread_join(taken.thread, NULL);
    if (taken.end >= 0)
        close(taken.end);
    taken.has_thread = false;
    taken.end = -1;
    int64_t deadline = os_clock_ms() + PATIENCE_MS;
    while (taken.count > 0)
        answer(taken.calls[--taken.count], deadline);
}
