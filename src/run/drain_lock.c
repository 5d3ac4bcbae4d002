#include "run/run.h"

#include "os/system.h"
#include "server/ask.h"
#include "util/duration.h"
#include "util/log.h"

#define POLL_MS 100

/* Sets `waited` if the lock was held at first. */
static struct os_lock *await_lock(struct server *server, const char *id, int64_t deadline,
                                  bool *waited, struct error *err)
{
    struct os_lock *lock = NULL;
    while (!(lock = store_lock_drain(&server->store, id, err)) && err->kind == ERR_CONFLICT &&
           os_clock_ms() < deadline) {
        *waited = true;
        log_progress("waiting for another drain or guard of this member to end (%s left)",
                     duration_show(deadline - os_clock_ms()).text);
        if (!net_sleep(server->net, duration_min(deadline, os_clock_ms() + POLL_MS), err))
            break;
    }
    log_progress("%s", "");
    return lock;
}

static void refuse(const struct server *server, struct error *error, struct outcome *outcome)
{
    const char *fix = "";
    if (error->kind == ERR_CONFLICT) {
        error_set(
            error, ERR_CONFLICT, "refusing to drain %s: another drain or guard of it is running",
            server->state.self.name[0] ? server->state.self.name : server->target.endpoint.url);
        fix = "let that end, or queue behind it with --wait";
    } else if (error->kind != ERR_INTERRUPTED) {
        error->kind = ERR_USAGE;
        fix = "a drain keeps a lock there: mend that, or give a --state-dir that can be written";
    }
    outcome_from_error(outcome, error);
    text_copy(outcome->fix, sizeof outcome->fix, fix);
}

struct os_lock *drain_lock_take(struct server *server, struct request *request,
                                struct outcome *outcome)
{
    char id[MEMBER_ID_MAX];
    struct error error;
    bool waited = false;
    int64_t deadline = os_clock_ms() + request->wait_ms;
    text_copy(id, sizeof id, server_ask_ahead(server));
    if (!server->store.stem[0])
        store_locate(&server->store, server->settings.state_dir, &server->target.endpoint);
    struct os_lock *lock = await_lock(server, id[0] ? id : NULL, deadline, &waited, &error);
    if (!lock) {
        refuse(server, &error, outcome);
    } else if (waited) {
        request->wait_ms = duration_max(deadline - os_clock_ms(), 0);
        /* The one before us has probably restarted it. */
        server->answer.kept = false;
        server_follow(server);
    }
    return lock;
}
