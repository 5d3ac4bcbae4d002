/* Containers that root's runtime has started: Docker, Podman, containerd or CRI-O. All of this is
 * read from processes and files. No runtime is asked, since one may hang, or be stopping. */
#ifndef BOWOUT_DISCOVER_CONTAINER_H
#define BOWOUT_DISCOVER_CONTAINER_H

#include "os/inspect.h"

#define CONTAINER_PORTS_MAX 32

struct container_port {
    struct os_socket outside;
    unsigned inside; /* the container's port; 0 if the runtime does not show it */
};

struct container {
    long monitor; /* the conmon or shim that waits for it; 0 if there is no container */
    long first;   /* the process that the runtime started in it */
    char id[128];
    char name[256];   /* "" if it is not known */
    bool of_kubelet;  /* it is part of a pod */
    bool interrupts;  /* the runtime's stop command sends SIGINT */
    char address[48]; /* its own, on a network whose gateway is this host; else "" */
    size_t port_count;
    struct container_port ports[CONTAINER_PORTS_MAX];
};

/* Is the process what such a container was started to run? No unprivileged account can make that
 * so: it is false for a rootless container, and for what a user who logs in to root's starts. */
bool container_of_process(long pid, struct container *container);

/* Has the kubelet started it? Not if it shares our own container: it was started from inside. */
bool container_is_another_pod(long pid);

/* A launcher is the process that stands for a container, as a unit's main process does: its conmon,
 * root's `docker`, `podman` or `ctr` that runs it in the foreground, or the script that runs one.
 */
bool container_is_launcher(long pid);
bool container_is_launched_by(const struct container *container, long pid);

/* Calls `accept` for each of its launchers, until that returns true. */
bool container_find_launcher(const struct container *container,
                             bool (*accept)(void *context, long pid), void *context);

#endif
