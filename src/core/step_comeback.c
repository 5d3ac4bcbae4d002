#include "core/step_comeback.h"

#include "core/steps.h"

static void refuse(struct sequence *seq, const struct obstacle *obstacle)
{
    struct verdict verdict = judge_obstacle(obstacle);
    step_refuse(seq, verdict.code, verdict.why, verdict.fix);
    if (obstacle->in_configuration) { /* as for every other file that cannot be read */
        seq->outcome.exit_code = error_exit_code(ERR_USAGE);
        seq->outcome.code = error_word(ERR_USAGE);
    }
}

bool comeback_steps_in(struct sequence *seq, const struct event *event)
{
    struct comeback_step *step = &seq->comeback;
    const struct obstacle *obstacle = event->obstacle;
    char why[ERROR_TEXT_MAX] = "";
    if (!obstacle)
        return false;
    bool was_blocked = step->blocked;
    step->blocked = !judge_obstacle(obstacle).safe && seq->request.comeback == COMEBACK_INSIST;
    /* A command that cannot ask the server fails for that, with another exit code. */
    if (step->blocked && !seq->request.stop_event &&
        (!step_failed(event) || obstacle->in_configuration)) {
        refuse(seq, obstacle);
        return true;
    }
    if (was_blocked && !step->blocked) {
        step_not_waiting(seq);
        step_say(seq, LOG_LEVEL_INFO, "%s",
                 obstacle->certain ? "going on, as a drain has allowed" : "that is mended");
    }
    if (obstacle->why[0])
        text_format(why, sizeof why, "%s %s not come back: %s",
                    obstacle->neighbour ? obstacle->neighbour : step_name(seq),
                    obstacle->certain ? "would" : "may", obstacle->why);
    if (why[0] && !text_equal(why, step->why))
        step_say(seq, LOG_LEVEL_WARNING, "%s", why);
    text_copy(step->why, sizeof step->why, why);
    /* The call may have failed for the very fault that was mended just after it. */
    bool asks_again = was_blocked && !step->blocked && step_failed(event);
    if (asks_again)
        step_go(seq, (enum state)seq->state);
    return asks_again;
}

bool comeback_holds(struct sequence *seq)
{
    char why[ERROR_TEXT_MAX];
    if (!seq->comeback.blocked)
        return false;
    text_format(why, sizeof why, "a mend, since %s", seq->comeback.why);
    if (hold_for(seq, why, OBSTACLE_FRESH_MS))
        return true;
    seq->outcome.out_of_time |= hold_was_renewed(seq) && seq->now >= seq->wait_end;
    return false;
}
