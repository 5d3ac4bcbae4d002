/* A host's part in a group: who it is there, and its calls on the group's records. core/group.h
 * has the rules. Everything here is for a server whose `group` is set. */
#ifndef BOWOUT_SERVER_GROUP_H
#define BOWOUT_SERVER_GROUP_H

#include "server/server.h"

#define GROUP_QUEUE_KEY "queue"

struct group {
    char name[GROUP_NAME_MAX];
    char self_id[MEMBER_ID_MAX]; /* of a rider */
    struct group_host host;
    struct places places; /* as last read or written */
    struct group_queue queue;
    char to_unlock[MEMBER_ID_MAX]; /* the host that an `unlock` found at first */
};

/* Sets server->group by the server's settings and its carrier. */
bool group_attach(struct server *server, struct error *err);

/* The id that a run of this server goes by. */
const char *group_self_id(const struct server *server);

/* The operations on this host's own client agent; NULL if the group is not kept through one. */
const struct group_ops *group_client_ops(const struct server *server);

/* Reads the places and the queue, and shows them as a slot. */
bool group_read(struct server *server, int64_t deadline, struct slot *slot, struct error *err);

/* For `unlock`, after group_read(): shows the place of the host with that name or id instead. With
 * "" there must be no more than one place. */
bool group_show_owner(struct server *server, const char *owner, struct slot *slot,
                      struct error *err);

/* Carries out the ACTION_SLOT_WRITE or ACTION_SLOT_DELETE of that request. */
bool group_write(struct server *server, const struct request *request, const struct action *action,
                 uint64_t *revision, struct error *err);

bool group_read_queue(struct server *server, int64_t deadline, struct error *err);
/* Carries out an ACTION_ENQUEUE or ACTION_DEQUEUE. */
bool group_write_queue(struct server *server, const struct action *action, struct error *err);

#endif
