#include "run/run.h"

void evict_run(struct server *server, const char *member, enum run_kind kind,
               struct outcome *outcome)
{
    struct request request;
    struct error error;
    run_request(server, GOAL_EVICT, RUN_COMMAND, &request);
    request.kind = kind;
    if (!text_copy(request.evictee, sizeof request.evictee, member)) {
        error_set(&error, ERR_USAGE, "no member has a name as long as '%.40s...'", member);
        outcome_from_error(outcome, &error);
        return;
    }
    request.evicted_before = member && store_was_evicted(&server->store, member);
    run_sequence(server, &request, outcome);
}
