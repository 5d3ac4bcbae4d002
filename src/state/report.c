#include "state/report.h"

#include <stdlib.h>
#include <string.h>

json_t *report_text(const char *text)
{
    if (!text || !text[0])
        return json_null();
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    if (!copy)
        return NULL;
    text_copy(copy, size, text);
    text_make_printable(copy);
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

json_t *report_outcome(const struct outcome *outcome)
{
    return json_pack("{s:s, s:s, s:o, s:o, s:b, s:o, s:s, s:b, s:b, s:o}", "outcome",
                     outcome_word(outcome), "code", outcome->code ? outcome->code : "ok", "why",
                     report_string(outcome->why), "fix", report_text(outcome->fix), "changed",
                     outcome->changed, "leader", report_text(outcome->leader), "handoff",
                     outcome_handoff_word(outcome->handoff), "left", outcome->left, "killed",
                     outcome->killed, "skipped", report_steps(outcome->skipped));
}
