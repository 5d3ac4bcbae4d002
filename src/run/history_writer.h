/* Writes what a run did into the cluster's history and the system's journal. What the cluster does
 * not take is kept in the local state, and written by the next run that can. */
#ifndef BOWOUT_RUN_HISTORY_WRITER_H
#define BOWOUT_RUN_HISTORY_WRITER_H

#include "core/event.h"
#include "server/server.h"

/* Start it zeroed. */
struct history_writer {
    bool loaded; /* and so to be kept in the local state at the end of the run */
    bool told_turn;
    bool has_waited;
    /* Of a resume: what keeps its member from being back. */
    bool told_halt;
    char trouble[ERROR_TEXT_MAX];
    int64_t trouble_since;
    int64_t unchanged_since;
    struct local_history local_history;
};

/* `bowout proceed` has let the run go. `user` is "" if that is not known. */
void history_writer_proceed(struct history_writer *writer, struct server *server,
                            const struct event *event, const char *user);

/* A restart or reboot that waited has been called off. `user` is "" if that is not known. */
void history_writer_cancel(struct server *server, const char *user, const char *what);

/* The member's turn, if it has one, has failed. It stays open, and so the roll halts. */
void history_writer_fail(struct server *server, const char *cause);

/* The command of a `guard` has ended. `cause` is NULL if it has succeeded. */
void history_writer_command(struct server *server, int exit_status, const char *cause);

void history_writer_observe(struct history_writer *writer, struct server *server,
                            const struct event *event);

#endif
