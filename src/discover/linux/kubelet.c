#include "discover/kubelet.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "init/systemd/systemd.h"

#define REQUEST_MAX 8192
#define REQUEST_PATIENCE_MS 2000

long kubelet_delayer(void)
{
    return systemd_shutdown_delayer("kubelet");
}

enum init_stop_reason kubelet_delayed(void)
{
    char kind[SYSTEMD_KIND_MAX];
    if (!systemd_shutdown_is_delayed())
        return INIT_STOP_NONE;
    systemd_shutdown_kind(kind);
    if (text_equal(kind, "poweroff"))
        return INIT_STOP_POWEROFF;
    return text_equal(kind, "halt") ? INIT_STOP_STOP : INIT_STOP_REBOOT;
}

/* To close a socket with the request unread would reset it, and the answer could be lost. */
void kubelet_take_call(void)
{
    char request[REQUEST_MAX];
    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, REQUEST_PATIENCE_MS) > 0)
        (void)recv(STDIN_FILENO, request, sizeof request, MSG_DONTWAIT);
}

/* The kubelet goes on whatever becomes of the answer. */
void kubelet_answer_call(void)
{
    static const char ANSWER[] =
        "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    (void)send(STDIN_FILENO, ANSWER, sizeof ANSWER - 1, MSG_NOSIGNAL);
}
