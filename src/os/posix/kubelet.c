#include "os/kubelet.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/posix/systemd.h"

#define REQUEST_MAX 8192
#define REQUEST_PATIENCE_MS 2000

long os_kubelet_delayer(void)
{
    return systemd_shutdown_delayer("kubelet");
}

enum os_stop_reason os_kubelet_delayed(void)
{
    char kind[SYSTEMD_KIND_MAX];
    if (!systemd_shutdown_is_delayed())
        return OS_STOP_NONE;
    systemd_shutdown_kind(kind);
    if (text_equal(kind, "poweroff"))
        return OS_STOP_POWEROFF;
    return text_equal(kind, "halt") ? OS_STOP_STOP : OS_STOP_REBOOT;
}

/* To close a socket with the request unread would reset it, and the answer could be lost. */
void os_kubelet_take_call(void)
{
    char request[REQUEST_MAX];
    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, REQUEST_PATIENCE_MS) > 0)
        (void)recv(STDIN_FILENO, request, sizeof request, MSG_DONTWAIT);
}

/* The kubelet goes on whatever becomes of the answer. */
void os_kubelet_answer_call(void)
{
    static const char ANSWER[] =
        "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    (void)send(STDIN_FILENO, ANSWER, sizeof ANSWER - 1, MSG_NOSIGNAL);
}
