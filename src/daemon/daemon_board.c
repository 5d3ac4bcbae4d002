#include "daemon/daemon_board.h"

#include <stdlib.h>

#include "os/events.h"
#include "os/system.h"

struct board {
    struct os_mutex *mutex;
    struct ticket *looks;
    struct ticket *job;
    struct daemon_report report;
};

const char *board_activity_word(enum activity activity)
{
    static const char *const WORDS[] = {
        [ACTIVITY_STARTING] = "starting", [ACTIVITY_IDLE] = "idle",
        [ACTIVITY_DRAINING] = "draining", [ACTIVITY_RESUMING] = "resuming",
        [ACTIVITY_STOPPING] = "stopping",
    };
    return WORDS[activity];
}

struct board *board_new(void)
{
    struct board *board = calloc(1, sizeof *board);
    if (board && !(board->mutex = os_mutex_new())) {
        free(board);
        return NULL;
    }
    return board;
}

void board_free(struct board *board)
{
    if (board)
        os_mutex_free(board->mutex);
    free(board);
}

static void refuse(struct ticket *ticket, const char *code, const char *why)
{
    ticket->outcome = (struct outcome){.exit_code = EXIT_REFUSED, .code = code};
    text_copy(ticket->outcome.why, sizeof ticket->outcome.why, why);
}

static void refuse_as_stopping(struct ticket *ticket)
{
    refuse(ticket, "stopping", "bowout is stopping, or its server has exited");
}

static bool takes_looks(enum activity activity)
{
    return activity != ACTIVITY_DRAINING && activity != ACTIVITY_STOPPING;
}

static bool enqueue(struct board *board, struct ticket *ticket)
{
    if (ticket->job.kind == JOB_LOOK) {
        if (!takes_looks(board->report.activity))
            return false;
        ticket->next = board->looks;
        board->looks = ticket;
    } else if (board->report.activity == ACTIVITY_STOPPING) {
        refuse_as_stopping(ticket);
        return false;
    } else if (board->job) {
        refuse(ticket, "busy", "another drain or resume is in progress; try again when it ends");
        return false;
    } else {
        board->job = ticket;
    }
    return true;
}

bool board_submit(struct board *board, struct ticket *ticket)
{
    os_mutex_lock(board->mutex);
    bool parked = enqueue(board, ticket);
    if (parked)
        ticket->park(ticket);
    os_mutex_unlock(board->mutex);
    if (parked)
        os_events_wake();
    return parked;
}

void board_read(struct board *board, struct daemon_report *report)
{
    os_mutex_lock(board->mutex);
    *report = board->report;
    os_mutex_unlock(board->mutex);
}

static void wake_all(struct ticket *ticket)
{
    while (ticket) {
        struct ticket *next = ticket->next; /* once woken, it may be freed */
        ticket->wake(ticket);
        ticket = next;
    }
}

void board_set_activity(struct board *board, enum activity activity)
{
    os_mutex_lock(board->mutex);
    if (board->report.activity != ACTIVITY_STOPPING)
        board->report.activity = activity;
    if (!takes_looks(activity)) {
        wake_all(board->looks);
        board->looks = NULL;
    }
    if (activity == ACTIVITY_STOPPING && board->job) {
        refuse_as_stopping(board->job);
        board->job->wake(board->job);
        board->job = NULL;
    }
    os_mutex_unlock(board->mutex);
}

void board_publish(struct board *board, const struct daemon_report *report)
{
    os_mutex_lock(board->mutex);
    enum activity activity = board->report.activity;
    board->report = *report;
    board->report.activity = activity;
    os_mutex_unlock(board->mutex);
}

bool board_has_looks(struct board *board)
{
    os_mutex_lock(board->mutex);
    bool waiting = board->looks != NULL;
    os_mutex_unlock(board->mutex);
    return waiting;
}

struct ticket *board_take_looks(struct board *board)
{
    os_mutex_lock(board->mutex);
    struct ticket *looks = board->looks;
    board->looks = NULL;
    os_mutex_unlock(board->mutex);
    return looks;
}

void board_answer_looks(struct board *board, struct ticket *looks)
{
    os_mutex_lock(board->mutex);
    wake_all(looks);
    os_mutex_unlock(board->mutex);
}

bool board_peek_job(struct board *board, struct job *job)
{
    os_mutex_lock(board->mutex);
    bool waiting = board->job != NULL;
    if (waiting && job)
        *job = board->job->job;
    os_mutex_unlock(board->mutex);
    return waiting;
}

void board_answer_job(struct board *board, const struct outcome *outcome)
{
    os_mutex_lock(board->mutex);
    if (board->job) {
        board->job->outcome = *outcome;
        board->job->wake(board->job);
        board->job = NULL;
    }
    os_mutex_unlock(board->mutex);
}
