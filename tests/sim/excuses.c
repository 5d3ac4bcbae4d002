/* When may a member go down without its turn or its proof? Only for the reasons below. An error is
 * never one of them, however often it comes. */
#include "sim.h"

static size_t count_other_voters_caught_up(const struct world *w, const struct job *job)
{
    size_t count = 0;
    for (const struct node *node = w->nodes; node < w->nodes + w->size; node++)
        count += node != job->node && (job->run.caught_up & node_bit(w, node));
    return count;
}

static void note_leader(const struct world *w, struct run *run, bool has_one)
{
    if (has_one)
        run->saw_leader_at = w->now;
    run->lacks_leader = !has_one;
}

/* Only a turn that got as far as its renewal is sure to count, since a failed attempt must not. */
static void note_turn(const struct world *w, const struct job *job, struct run *run)
{
    const struct slot *slot = &run->slot;
    bool is_new = !text_equal(run->seen_epoch, slot_epoch(slot));
    if (is_new && run->seen_epoch[0] && slot->state == SLOT_OWNED &&
        !slot_owned_by(slot, job->node->id) && !text_equal(slot->record.nonce, slot->record.epoch))
        run->saw_new_turn = w->now;
    if (slot->state == SLOT_OWNED && (is_new || !text_equal(run->seen_nonce, slot->record.nonce)))
        run->saw_new_owner = w->now;
    text_copy(run->seen_nonce, sizeof run->seen_nonce, slot->record.nonce);
    text_copy(run->seen_epoch, sizeof run->seen_epoch, slot_epoch(slot));
}

void excuses_note(const struct world *w, struct job *job)
{
    struct run *run = &job->run;
    const struct result *result = &run->result;
    enum action_type type = run->seq.action.type;
    enum error_kind kind = result->error.kind;
    run->interrupted |= kind == ERR_INTERRUPTED && !result->called_off;
    if (type == ACTION_IDENTIFY && (run->server_lives || (kind != ERR_DOWN && kind != ERR_TIMEOUT)))
        run->saw_life_at = w->now;
    if (type == ACTION_IDENTIFY)
        run->saw_own_seal = kind == ERR_SEALED && w->flavour->seals;
    if (type == ACTION_SLOT_WRITE)
        run->store_was_full = kind == ERR_NO_SPACE;
    if (kind != ERR_NONE)
        return;
    if (result->view) {
        note_leader(w, run, result->view->leader[0]);
        run->saw_quorum_lost |= quorum_is_lost(result->view);
        run->intended = result->intended.voters;
    }
    run->was_served |= type == ACTION_BARRIER || type == ACTION_SLOT_WRITE ||
                       (type == ACTION_SLOT_READ && !result->slot->stale);
    if (type == ACTION_SLOT_READ && !result->slot->stale)
        note_turn(w, job, run);
}

static bool time_is_up(const struct world *w, const struct run *run)
{
    const struct request *request = &run->request;
    int64_t since =
        request->kind == RUN_POWEROFF ? run->began : duration_max(run->began, run->saw_new_turn);
    return w->now >= since + request->wait_ms + request->hold_ms;
}

bool excuses_person_said_so(const struct world *w, const struct run *run)
{
    return run->request.force ||
           (request_is_stop_event(&run->request) &&
            (run->interrupted || run->host_is_let_go || run->request.waived[0] ||
             run->met_own_loan || time_is_up(w, run)));
}

static bool is_shown_down(const struct world *w, const struct job *job)
{
    const struct run *run = &job->run;
    const struct node *node = job->node;
    bool was_down = !node->available || !(run->serving_at_start & node_bit(w, node)) ||
                    node->lost_tick >= run->began_tick || node->apart_tick >= run->began_tick;
    return was_down && run->seq.silence.kind != ERR_NONE &&
           (!view_find(&run->view, node->id) ||
            count_other_voters_caught_up(w, job) > run->voters / 2);
}

/* A server goes on naming a leader that it has lost for as long as an election may take. A plain
 * stop need not wait if it can see that no leader can be elected. */
static bool has_had_no_leader(const struct world *w, const struct run *run)
{
    const struct capabilities *capabilities = &w->flavour->capabilities;
    int64_t since = duration_max(run->began, run->saw_leader_at);
    if (run->was_served)
        return false;
    if (run->request.hold_ms == 0 && run->saw_quorum_lost)
        return true;
    return run->lacks_leader && since <= run->began + capabilities->election_ms &&
           w->now >= since + run->request.timeout_ms;
}

bool excuses_restart_is_cure(const struct world *w, const struct run *run)
{
    return request_is_stop_event(&run->request) &&
           (w->now >= duration_max(run->began, run->saw_life_at) + run->request.wait_ms ||
            has_had_no_leader(w, run));
}

bool excuses_allow(const struct world *w, const struct job *job, unsigned skipped)
{
    const struct run *run = &job->run;
    if (excuses_person_said_so(w, run) || is_shown_down(w, job) || excuses_restart_is_cure(w, run))
        return true;
    if (!request_is_stop_event(&run->request))
        return run->voters == 1;
    if (run->saw_own_seal) /* it had no part in raft, and so none in any other's proof */
        return true;
    /* Where the store is full, a time slice is the turn. Two voters still go in turn. */
    if (run->store_was_full || (run->intended <= 2 && run->voters == 1))
        skipped &= ~(unsigned)STEP_SLOT;
    if (run->intended <= 2 && run->voters <= 2 && run->voters > 0)
        skipped &= ~(unsigned)STEP_PROOF;
    return !skipped;
}
