/* From the settings and the occasion to what the sequence is asked to do. */
#include "run/run.h"

#include "os/system.h"
#include "util/duration.h"
#include "util/log.h"

#define LOCK_POLL_MS 100
/* Kept free at the end of a service manager's limit. */
#define MANAGER_MARGIN_MS SECONDS(2)

static enum policy read_policy(const char *word)
{
    if (text_equal(word, "keep"))
        return POLICY_KEEP;
    if (text_equal(word, "leave"))
        return POLICY_LEAVE;
    return text_equal(word, "leave-on-poweroff") ? POLICY_LEAVE_ON_POWEROFF : POLICY_AUTO;
}

static int64_t choose_wait(const struct settings *settings, enum goal goal, enum occasion occasion)
{
    if (settings->wait_ms >= 0)
        return settings->wait_ms;
    if (goal == GOAL_RESUME || occasion == OCCASION_STOP_EVENT)
        return SETTINGS_EVENT_WAIT_MS;
    return occasion == OCCASION_GUARD ? SETTINGS_GUARD_WAIT_MS : 0;
}

static void make_reason(const struct settings *settings, enum occasion occasion,
                        struct request *request)
{
    static const char *const COMMANDS[] = {
        [GOAL_DRAIN] = "drain",      [GOAL_STOP] = "stop",
        [GOAL_LEAVE] = "leave",      [GOAL_SHUTDOWN] = "drain --cluster",
        [GOAL_RESUME] = "resume",    [GOAL_UNLOCK] = "unlock",
        [GOAL_STEP_DOWN] = "daemon", [GOAL_EVICT] = "evict",
    };
    char user[64];
    os_user_name(user, sizeof user);
    if (settings->reason)
        text_copy(request->reason, sizeof request->reason, settings->reason);
    else if (occasion == OCCASION_STOP_EVENT)
        text_copy(request->reason, sizeof request->reason, "stop event");
    else
        text_format(request->reason, sizeof request->reason, "%s: bowout %s", user,
                    occasion == OCCASION_GUARD ? "guard" : COMMANDS[request->goal]);
}

/* A wrapper cannot clear root's note, so there it counts only for the process that was drained. */
static bool follows_forced_drain(const struct server *server, const char *boot)
{
    struct local_state roots;
    if (text_equal(server->state.forced_boot, boot))
        return true;
    return server->process && state_load_outer(&server->store, &roots) &&
           text_equal(roots.forced_boot, boot) &&
           roots.process.pid == os_process_pid(server->process) &&
           roots.process.start == os_process_start(server->process);
}

void run_request(struct server *server, enum goal goal, enum occasion occasion,
                 struct request *request)
{
    const struct settings *settings = server->settings;
    bool by_hand = occasion == OCCASION_COMMAND || occasion == OCCASION_GUARD;
    struct error ignored;
    if (server->backend) /* another run may have changed it since we opened */
        (void)state_load(&server->store, &server->state, &ignored);
    *request = (struct request){
        .goal = goal,
        .stop_event = occasion == OCCASION_STOP_EVENT,
        .automatic = occasion == OCCASION_START,
        .rolling = occasion == OCCASION_GUARD,
        .force = settings->force && by_hand,
        .dry_run = settings->dry_run && by_hand,
        .maintenance = settings->maintenance || (goal == GOAL_RESUME && server->state.maintenance),
        .snapshot = settings->snapshot && by_hand && goal != GOAL_STEP_DOWN,
        .promote = server->state.promote,
        .known_client = server->target.known_client,
        .policy = read_policy(settings->policy),
        .stop_signal =
            text_equal(settings->stop_signal, "INT") ? SIGNAL_INTERRUPT : SIGNAL_TERMINATE,
        .min_voters = (size_t)settings->min_voters,
        .expect_voters = (size_t)settings->expect_voters,
        .wait_ms = choose_wait(settings, goal, occasion),
        .timeout_ms = settings->timeout_ms,
        .kill_after_ms = settings->kill_after_ms,
    };
    text_copy(request->to, sizeof request->to, settings->to);
    os_boot_id(request->boot, sizeof request->boot);
    make_reason(settings, occasion, request);
    if (request->stop_event && request->boot[0] && follows_forced_drain(server, request->boot))
        request->wait_ms = 0;
}

void run_fit_request(struct request *request, int64_t limit_ms)
{
    if (limit_ms <= 0)
        return;
    int64_t room = limit_ms - duration_min(MANAGER_MARGIN_MS, limit_ms / 10);
    int64_t work = request->timeout_ms + request->kill_after_ms;
    request->wait_ms = duration_min(request->wait_ms, duration_max(room - work, 0));
    if (work > room) {
        double share = (double)request->timeout_ms / (double)work;
        request->timeout_ms = (int64_t)((double)room * share);
        request->kill_after_ms = room - request->timeout_ms;
    }
}

struct os_lock *run_lock_drain(struct server *server, struct request *request,
                               struct outcome *outcome)
{
    char path[OS_PATH_MAX];
    struct error error;
    struct os_lock *lock = NULL;
    int64_t deadline = os_clock_ms() + request->wait_ms;
    if (!server->backend)
        state_locate(&server->store, server->settings->state_dir, &server->target.endpoint);
    bool ok = state_path(&server->store, ".drain", path, &error) &&
              os_folder_make(server->store.folder, &error);
    while (ok && !(lock = os_lock_take(path, &error)) && error.kind == ERR_CONFLICT &&
           os_clock_ms() < deadline) {
        log_progress("waiting for another drain or guard of this member to end (%s left)",
                     duration_show(deadline - os_clock_ms()).text);
        ok = net_sleep(server->net, duration_min(deadline, os_clock_ms() + LOCK_POLL_MS), &error);
    }
    log_progress("%s", "");
    request->wait_ms = duration_max(deadline - os_clock_ms(), 0);
    if (lock)
        return lock;
    const char *fix = "";
    if (error.kind == ERR_CONFLICT) {
        error_set(
            &error, ERR_CONFLICT, "refusing to drain %s: another drain or guard of it is running",
            server->state.self.name[0] ? server->state.self.name : server->target.endpoint.url);
        fix = "let that end, or queue behind it with --wait";
    } else if (error.kind != ERR_INTERRUPTED) {
        error.kind = ERR_USAGE;
        fix = "run this as root, or give a --state-dir that can be written";
    }
    outcome_from_error(outcome, &error);
    text_copy(outcome->fix, sizeof outcome->fix, fix);
    return NULL;
}
