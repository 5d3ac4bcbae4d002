#include "state/report.h"

#include <stdlib.h>
#include <string.h>

#include "util/calendar.h"

json_t *report_text(const char *text)
{
    if (!text || !text[0])
        return json_null();
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    if (!copy)
        return NULL;
    text_copy_printable(copy, size, text);
    json_t *json = json_string(copy);
    free(copy);
    return json;
}

json_t *report_string(const char *text)
{
    return text_is_set(text) ? report_text(text) : json_string("");
}

json_t *report_steps(unsigned steps)
{
    json_t *names = json_array();
    for (unsigned step = 1; step < 1U << STEP_COUNT; step <<= 1)
        if (steps & step)
            json_array_append_new(names, json_string(outcome_step_word(step)));
    return names;
}

unsigned report_read_steps(const json_t *names)
{
    unsigned steps = 0;
    for (size_t i = 0; i < json_array_size(names); i++)
        for (unsigned step = 1; step < 1U << STEP_COUNT; step <<= 1)
            if (text_equal(json_string_value(json_array_get(names, i)), outcome_step_word(step)))
                steps |= step;
    return steps;
}

void report_read_text(const json_t *object, const char *key, char *out, size_t size)
{
    text_copy_printable(out, size, json_string_value(json_object_get(object, key)));
}

json_t *report_time(int64_t seconds)
{
    char text[CALENDAR_TEXT_MAX] = "";
    if (seconds > 0)
        calendar_format(seconds, text, sizeof text);
    return report_text(text);
}

int64_t report_read_time(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    int64_t seconds = 0;
    return text && calendar_parse(text, &seconds) ? seconds : 0;
}

json_t *report_outcome(const struct outcome *outcome)
{
    return json_pack("{s:s, s:s, s:o, s:o, s:b, s:o, s:s, s:b, s:b, s:o}", "outcome",
                     outcome_word(outcome), "code", outcome->code ? outcome->code : "ok", "why",
                     report_string(outcome->why), "fix", report_text(outcome->fix), "changed",
                     outcome->changed, "leader", report_text(outcome->leader), "handoff",
                     outcome_transfer_word(outcome->transfer), "left", outcome->left, "killed",
                     outcome->killed, "skipped", report_steps(outcome->skipped));
}

const char *outcome_word(const struct outcome *outcome)
{
    if (outcome->exit_code == EXIT_DONE)
        return "done";
    return outcome->exit_code == EXIT_REFUSED ? "refused" : "failed";
}

const char *outcome_transfer_word(enum transfer transfer)
{
    static const char *const WORDS[] = {
        [TRANSFER_SKIPPED] = "skipped",       [TRANSFER_DONE] = "done",
        [TRANSFER_NOT_LEADER] = "not-leader", [TRANSFER_UNSUPPORTED] = "unsupported",
        [TRANSFER_FAILED] = "failed",         [TRANSFER_ON_SIGNAL] = "on-signal",
    };
    return WORDS[transfer];
}

const char *outcome_step_word(enum step step)
{
    switch (step) {
    case STEP_IDENTIFY:
        return "identify";
    case STEP_SLOT:
        return "slot";
    case STEP_PROOF:
        return "proof";
    case STEP_TRANSFER:
        return "handoff";
    case STEP_MAINTENANCE:
        return "maintenance";
    case STEP_BEFORE_STOP:
        return "before-stop";
    case STEP_AFTER_START:
        return "after-start";
    case STEP_LEAVE:
        break;
    }
    return "leave";
}

void outcome_list_steps(unsigned steps, char *out, size_t size)
{
    text_copy(out, size, "");
    for (unsigned step = 1; step < 1U << STEP_COUNT; step <<= 1)
        if (steps & step)
            text_append(out, size, "%s%s", out[0] ? ", " : "", outcome_step_word(step));
}
