#include "core/step_rota.h"

#include <string.h>

#include "core/steps.h"

/* A member's trial must begin and end in the first half of its shift. The second is for its
 * transfer and its exit, and for clocks that disagree. */
#define SHIFT_MS SECONDS(8)
#define POLL_MS SECONDS(1)

/* How long it is since our last shift began. */
static int64_t into_shift(const struct sequence *seq)
{
    int64_t rank = 0;
    for (size_t i = 0; i < seq->view.count; i++)
        rank += strcmp(seq->view.members[i].id, seq->self.id) < 0;
    int64_t round = SHIFT_MS * duration_max((int64_t)seq->view.count, 1);
    return (seq->request.clock_offset_ms + seq->now + round - rank * SHIFT_MS) % round;
}

static bool is_our_shift(const struct sequence *seq)
{
    return !RULE(FULL_STORE_ROTA) || into_shift(seq) < SHIFT_MS / 2;
}

/* Of five, one that is down would pass the proof. It may also never come back. */
static bool insists_on_all(const struct sequence *seq)
{
    return seq->now - seq->rota.waiting.since < seq->request.wait_ms / 2;
}

static void look_again(struct sequence *seq, const char *why)
{
    char line[ERROR_TEXT_MAX];
    text_format(line, sizeof line, "the store is full, so members go by the clock: %s", why);
    queue_end_trouble(seq);
    if (hold_for_turn(seq, line))
        return;
    step_waiting(seq, seq->wait_end, "our turn: %s", line);
    step_go_after(seq, STATE_VIEW, duration_min(POLL_MS, seq->wait_end - seq->now));
}

static void after_trial(struct sequence *seq, const struct verdict *verdict,
                        const struct error *error)
{
    size_t others = view_voters(&seq->view) - 1;
    if (!verdict)
        queue_meet_trouble(seq, error);
    else if (!verdict->safe && !verdict->hopeless)
        look_again(seq, verdict->why);
    else if (verdict->safe && insists_on_all(seq) &&
             quorum_count(&seq->view, seq->barrier, seq->self.id) < others)
        look_again(seq, "another member is down");
    else if (verdict->safe && !is_our_shift(seq))
        look_again(seq, "it is another's time");
    else
        queue_go_without_slot(seq, seq->rota.cause.text);
}

bool rota_begin(struct sequence *seq, const struct error *cause)
{
    if (!seq->request.stop_event || seq->now >= seq->wait_end)
        return false;
    if (!seq->rota.waiting.on)
        step_say(seq, LOG_LEVEL_WARNING,
                 "the slot cannot be written, so members take turns by the clock: %s", cause->text);
    timer_start(&seq->rota.waiting, seq->now);
    seq->rota.cause = *cause;
    if (is_our_shift(seq))
        trial_begin(seq, insists_on_all(seq), NEVER, after_trial);
    else
        look_again(seq, "it is another's time");
    return true;
}
