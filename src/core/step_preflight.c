#include "core/step_preflight.h"

#include "core/steps.h"

static void refuse(struct sequence *seq, const struct preflight_result *preflight)
{
    struct verdict verdict = judge_preflight(preflight);
    step_refuse(seq, verdict.code, verdict.why, verdict.fix);
    if (preflight->in_configuration) { /* as for every other file that cannot be read */
        seq->outcome.exit_code = error_exit_code(ERR_USAGE);
        seq->outcome.code = error_word(ERR_USAGE);
    }
}

bool preflight_steps_in(struct sequence *seq, const struct event *event)
{
    struct preflight_step *step = &seq->preflight;
    const struct preflight_result *preflight = event->preflight;
    char why[ERROR_TEXT_MAX] = "";
    if (!preflight)
        return false;
    bool was_blocked = step->blocked;
    step->blocked = !judge_preflight(preflight).safe && seq->request.preflight == PREFLIGHT_INSIST;
    /* A command that cannot ask the server fails for that, with another exit code. */
    if (step->blocked && !seq->request.stop_event &&
        (!step_failed(event) || preflight->in_configuration)) {
        refuse(seq, preflight);
        return true;
    }
    if (was_blocked && !step->blocked) {
        step_not_waiting(seq);
        step_say(seq, LOG_LEVEL_INFO, "%s",
                 preflight->certain ? "going on, as a drain has allowed" : "that is mended");
    }
    if (preflight->why[0])
        text_format(why, sizeof why, "%s %s not come back: %s",
                    preflight->neighbour ? preflight->neighbour : step_name(seq),
                    preflight->certain ? "would" : "may", preflight->why);
    if (why[0] && !text_equal(why, step->why))
        step_say(seq, LOG_LEVEL_WARNING, "%s", why);
    text_copy(step->why, sizeof step->why, why);
    /* The call may have failed for the very fault that was mended just after it. */
    bool asks_again = was_blocked && !step->blocked && step_failed(event);
    if (asks_again)
        step_go(seq, (enum state)seq->state);
    return asks_again;
}

bool preflight_holds(struct sequence *seq)
{
    char why[ERROR_TEXT_MAX];
    if (!seq->preflight.blocked)
        return false;
    text_format(why, sizeof why, "a mend, since %s", seq->preflight.why);
    if (hold_for(seq, why, PREFLIGHT_FRESH_MS))
        return true;
    seq->outcome.out_of_time |= hold_was_renewed(seq) && seq->now >= seq->wait_end;
    return false;
}
