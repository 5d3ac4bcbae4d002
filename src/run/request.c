/* From the settings and the kind of run to what the sequence is asked to do. */
#include "run/run.h"

#include "os/system.h"
#include "server/group.h"
#include "server/memory.h"

static enum policy read_policy(const char *word)
{
    if (text_equal(word, "keep"))
        return POLICY_KEEP;
    if (text_equal(word, "leave"))
        return POLICY_LEAVE;
    return text_equal(word, "leave-on-poweroff") ? POLICY_LEAVE_ON_POWEROFF : POLICY_AUTO;
}

int64_t run_wait_ms(const struct settings *settings, enum goal goal, enum run_kind kind)
{
    if (settings->wait_ms >= 0)
        return settings->wait_ms;
    if (goal == GOAL_RESUME || kind == RUN_STOP_EVENT)
        return SETTINGS_EVENT_WAIT_MS;
    return kind == RUN_GUARD ? SETTINGS_GUARD_WAIT_MS : 0;
}

/* A guard's command may be the mend, and `stop` means "be down". */
static enum preflight_mode choose_preflight(const struct settings *settings, enum goal goal,
                                            enum run_kind kind)
{
    if (goal != GOAL_DRAIN && goal != GOAL_STOP)
        return PREFLIGHT_IGNORE;
    if (kind == RUN_STOP_EVENT)
        return PREFLIGHT_INSIST;
    if (settings->allow_no_return || settings->force)
        return PREFLIGHT_ALLOW;
    return goal == GOAL_DRAIN && kind == RUN_COMMAND ? PREFLIGHT_INSIST : PREFLIGHT_WARN;
}

static void describe(const struct settings *settings, enum run_kind kind, struct request *request)
{
    static const char *const COMMANDS[] = {
        [GOAL_DRAIN] = "drain",       [GOAL_STOP] = "stop",
        [GOAL_LEAVE] = "leave",       [GOAL_SHUTDOWN] = "drain --cluster",
        [GOAL_RESUME] = "resume",     [GOAL_UNLOCK] = "unlock",
        [GOAL_STEP_DOWN] = "daemon",  [GOAL_EVICT] = "evict",
        [GOAL_FREEZE] = "freeze",     [GOAL_THAW] = "thaw",
        [GOAL_HANDOVER] = "handover",
    };
    const char *command = kind == RUN_GUARD ? "guard" : COMMANDS[request->goal];
    request->occasion = request->goal == GOAL_SHUTDOWN ? "shutdown" : command;
    os_user_name(request->user, sizeof request->user);
    if (settings->reason)
        text_copy(request->reason, sizeof request->reason, settings->reason);
    else
        text_format(request->reason, sizeof request->reason, "%s: bowout %s", request->user,
                    command);
}

/* With no cluster there is no resume, and so nothing would undo a --before-stop. */
struct site_times run_site_times(const struct settings *settings)
{
    int64_t limit_ms = text_equal(settings->backend, "none") ? 0 : settings->step_timeout_ms;
    return (struct site_times){.before_stop_ms = settings->before_stop ? limit_ms : 0,
                               .vacate_ms = settings->group ? limit_ms : 0,
                               .grace_ms = settings->grace_ms,
                               .after_start_ms = settings->after_start ? limit_ms : 0};
}

void run_request(struct server *server, enum goal goal, enum run_kind kind, struct request *request)
{
    const struct settings *settings = &server->settings;
    bool stops = goal == GOAL_STOP || goal == GOAL_LEAVE;
    bool by_hand = kind == RUN_COMMAND || kind == RUN_GUARD;
    memory_reload(server); /* another run may have changed it since we opened */
    *request = (struct request){
        .goal = goal,
        .kind = kind,
        .in_group = server->group != NULL,
        .force = settings->force && by_hand,
        .ignore_freeze =
            by_hand && (settings->ignore_freeze ||
                        (settings->force && (goal == GOAL_DRAIN || goal == GOAL_STOP))),
        .dry_run = settings->dry_run && by_hand,
        .maintenance = goal == GOAL_RESUME ? settings->maintenance || server->state.maintenance
                                           : settings->maintenance || server->group,
        .snapshot = settings->snapshot && by_hand && !server->carrier &&
                    (stops || goal == GOAL_DRAIN || goal == GOAL_SHUTDOWN),
        .promote = server->state.promote,
        .known_client = server->target.known_client,
        .was_drained = server->state.drained,
        .preflight = choose_preflight(settings, goal, kind),
        .policy = read_policy(settings->policy),
        .stop_signal = stops ? server_stop_signal(server, NULL) : SIGNAL_TERMINATE,
        .min_voters = (size_t)settings->min_voters,
        .expect_voters = (size_t)settings->expect_voters,
        .wait_ms = run_wait_ms(settings, goal, kind),
        .silence_ms = run_wait_ms(settings, goal, kind),
        .timeout_ms = settings->timeout_ms,
        .kill_after_ms = settings->kill_after_ms,
        .settle_ms = settings->settle_ms,
        .site = run_site_times(settings),
        .freeze_ms = settings->freeze_ms,
    };
    if (!group_client_ops(server))
        request->site.vacate_ms = 0;
    text_copy(request->to, sizeof request->to, settings->to);
    text_copy(request->prefer, sizeof request->prefer, settings->prefer);
    os_boot_id(request->boot, sizeof request->boot);
    describe(settings, kind, request);
    const struct waiver *waiver = &server->state.waiver;
    if (kind == RUN_STOP_EVENT && request->boot[0] && text_equal(waiver->boot, request->boot))
        text_copy(request->waived, sizeof request->waived, waiver->epoch);
}
