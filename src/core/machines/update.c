/* Changes the slot by compare-and-swap. After a write that failed it reads the slot back first, and
 * so the caller's edit sees whether that write arrived. */
#include "core/machine.h"
#include "core/turn.h"

enum {
    WRITE = TURN_WRITE,
    DELETE = TURN_DELETE,
    READ
};

static int edit(struct sequence *seq)
{
    seq->slot.wrote = false;
    if (!seq->slot.current)
        return READ;
    seq->action.expected = seq->slot.seen.revision;
    return machine_state(seq, 1)->edit(seq);
}

static int on_change(struct sequence *seq)
{
    const struct action *action = &seq->action;
    struct turn *turn = &seq->slot;
    turn->current = turn->wrote = !machine_failed(seq);
    if (machine_failed(seq))
        return BLOCKED;
    turn->before = turn->seen;
    turn->seen = (struct slot){.state = SLOT_FREE};
    if (action->type == ACTION_SLOT_WRITE)
        turn->seen = (struct slot){.state = SLOT_OWNED,
                                   .revision = seq->result->number,
                                   .record = action->record,
                                   .lender = action->lender,
                                   .freeze = action->freeze};
    return DONE;
}

#define AFTER_EDIT (TO(WRITE) | TO(DELETE) | TO(DONE) | TO(FINISHED))

static const struct state TABLE[] = {
    [START] = {"start", .handle = edit, .next = TO(READ) | AFTER_EDIT},
    [READ] = {"read", ACTION_SLOT_READ, .handle = edit, .next = AFTER_EDIT},
    [WRITE] = {"write", ACTION_SLOT_WRITE, .handle = on_change, .next = TO(DONE), TOLERANT},
    [DELETE] = {"delete", ACTION_SLOT_DELETE, .handle = on_change, .next = TO(DONE), TOLERANT},
};

const struct machine MACHINE_UPDATE = {"update", STATES(TABLE), .shared = true};
