/* Before the slot: is this the cluster that we were told to expect, and is the slot needed? */
#ifndef BOWOUT_CORE_STEP_SURVEY_H
#define BOWOUT_CORE_STEP_SURVEY_H

#include "core/action.h"

struct survey_step {
    bool has_listed;    /* the members, at least once */
    bool overruled;     /* the gate said no, and we go on regardless */
    struct error error; /* of the last attempt to list them */
    char successor[MEMBER_ID_MAX];
};

/* Applies the gate on splits and expected voters to the view. True if that ended the sequence. */
bool survey_refuses_view(struct sequence *seq);
/* Have we gone on past that gate's no? Then no proof can pass. */
bool survey_was_overruled(const struct sequence *seq);
/* The gate has said yes since. */
void survey_forget(struct sequence *seq);

bool survey_has_listed(const struct sequence *seq);
/* Why the last attempt to list the members failed; NULL if it did not. */
const struct error *survey_error(const struct sequence *seq);
/* The id of the member that --to names; "" if there is none, or it is ignored. */
const char *survey_successor(const struct sequence *seq);

step_handler survey_on_view, survey_on_snapshot;

#endif
