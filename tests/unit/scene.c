#include "scene.h"

#include <ctype.h>
#include <string.h>

#define STEPS_MAX 10000

void draw_view(struct cluster_view *view, const char *letters)
{
    static const char LETTERS[] = "SUEDX"; /* in the order of enum member_state */
    view_clear(view);
    text_copy(view->leader, sizeof view->leader, "n1");
    for (size_t i = 0; letters[i]; i++) {
        char id[24];
        struct error err;
        int letter = toupper((unsigned char)letters[i]);
        if (letter == '-')
            continue;
        text_format(id, sizeof id, "n%zu", i + 1);
        struct member *member = view_add(view, id, id, &err);
        assert_non_null(member);
        member->voter = letter == letters[i];
        member->state =
            letter == 'B' ? MEMBER_UP : (enum member_state)(strchr(LETTERS, letter) - LETTERS);
        /* A stale index proves nothing, so those that are not up are given a good one. */
        member->index = letter == 'B' ? BARRIER - 1 : BARRIER;
    }
}

struct slot draw_slot(const char *owner, enum slot_kind kind)
{
    struct slot slot = {
        .state = SLOT_OWNED,
        .revision = 7,
        .record = {.owner_voter = true,
                   .nonce = "earlier-2",
                   .epoch = "earlier-1",
                   .kind = kind,
                   .reason = "kernel",
                   .since = "noon",
                   .boot = "boot",
                   .voters = 3,
                   .allowance_ms = SECONDS(45),
                   .mark = {.boot = "boot", .pid = 812}},
    };
    text_copy(slot.record.owner_id, sizeof slot.record.owner_id, owner);
    text_copy(slot.record.owner_name, sizeof slot.record.owner_name, owner);
    return slot;
}

struct scene *scene_new(enum goal goal, const char *letters)
{
    static struct scene scene;
    memset(&scene, 0, sizeof scene);
    scene.request = (struct request){.goal = goal,
                                     .min_voters = 2,
                                     .timeout_ms = SECONDS(30),
                                     .kill_after_ms = SECONDS(15),
                                     .reason = "test",
                                     .run_id = "run",
                                     .boot = "boot"};
    scene.capabilities = (struct capabilities){.product = "etcd",
                                               .call_ms = SECONDS(3),
                                               .probe_ms = SECONDS(2),
                                               .transfer_ms = SECONDS(1),
                                               .election_ms = SECONDS(5),
                                               .cancels_transfer = true,
                                               .leaves_by_call = true,
                                               .exits_after_leave = true};
    scene.self = (struct identity){.id = "n1", .name = "n1", .version = "3.5"};
    scene.process = (struct process_report){.state = PROCESS_SERVER, .mark = {.pid = 812}};
    draw_view(&scene.view, letters);
    return &scene;
}

static void swap_slot(struct scene *scene, struct result *result)
{
    const struct action *action = &scene->seq.action;
    if (action->expected != scene->slot.revision)
        error_set(&result->error, ERR_CONFLICT, "the slot has changed");
    else if (action->type == ACTION_SLOT_DELETE)
        scene->slot = (struct slot){.state = SLOT_FREE};
    else
        scene->slot = (struct slot){.state = SLOT_OWNED,
                                    .revision = (uint64_t)scene->now + 10,
                                    .record = action->record,
                                    .lender = action->lender};
    result->number = scene->slot.revision;
}

static void perform(struct scene *scene, struct result *result)
{
    const struct action *action = &scene->seq.action;
    if (action->type == ACTION_SLOT_WRITE || action->type == ACTION_SLOT_DELETE) {
        swap_slot(scene, result);
    } else if (action->type == ACTION_TRANSFER) {
        text_copy(scene->view.leader, sizeof scene->view.leader, action->member);
    } else if (action->type == ACTION_SIGNAL) {
        scene->signals++;
        scene->signal = action->signal;
    } else if (action->type == ACTION_AWAIT_EXIT && scene->ignores_signal &&
               scene->signal != SIGNAL_KILL) {
        error_set(&result->error, ERR_TIMEOUT, "it still runs");
    }
    text_copy(result->leader, sizeof result->leader, scene->view.leader);
}

static void take_step(struct scene *scene)
{
    struct state_name name = sequence_state_name(&scene->seq);
    const char *state = name.text;
    const struct action *action = &scene->seq.action;
    struct result result = {.identity = &scene->self,
                            .process = &scene->process,
                            .has_peers = !scene->no_peers,
                            .shows_life = scene->shows_life,
                            .intended = scene->intended,
                            .named_peers = true,
                            .view = &scene->view,
                            .slot = &scene->slot,
                            .mark_running = scene->mark_running,
                            .number = BARRIER};
    bool fails = text_equal(state, scene->failing);
    scene->now = duration_max(scene->now, action->not_before) + 1;
    if (scene->meanwhile)
        scene->meanwhile(scene);
    if (!fails || scene->takes_effect)
        perform(scene, &result);
    if (fails)
        error_set(&result.error, scene->failure, "%s", error_word(scene->failure));
    result.called_off = fails && scene->calls_off;
    if (fails && scene->failures && --scene->failures == 0)
        scene->failing = NULL;
    if (result.error.kind == ERR_TIMEOUT)
        scene->now = duration_max(scene->now, action->deadline);
    result.now = scene->now;
    text_append(scene->trace, sizeof scene->trace, "%s%s%s", scene->trace[0] ? " " : "", state,
                result.error.kind == ERR_NONE ? "" : "!");
    sequence_step(&scene->seq, &result);
    assert_int_equal(scene->seq.defects, 0);
}

static void note_line(void *context, enum log_level level, const char *line)
{
    struct scene *scene = context;
    text_append(scene->story, sizeof scene->story, "%s%s\n", log_level_prefix(level), line);
}

static void start(struct scene *scene)
{
    struct narrator narrator = {note_line, scene};
    scene->trace[0] = scene->story[0] = '\0';
    sequence_start(&scene->seq, &scene->request, scene->no_cluster ? NULL : &scene->capabilities,
                   &narrator, scene->now);
}

const struct outcome *scene_play(struct scene *scene)
{
    start(scene);
    for (int steps = 0; scene->seq.action.type != ACTION_FINISH; steps++) {
        assert_in_range(steps, 0, STEPS_MAX);
        take_step(scene);
    }
    return &scene->seq.outcome;
}

struct host_scene *scene_new_host(enum goal goal, const char *first, const char *second)
{
    static struct host_scene host;
    memset(&host, 0, sizeof host);
    for (size_t i = 0; i < COUNT_OF(host.scenes); i++) {
        host.scenes[i] = *scene_new(goal, i == 0 ? first : second);
        host.scenes[i].request.together = true;
        host.together.runs[host.together.count++] = &host.scenes[i].seq;
    }
    host.scenes[1].capabilities.product = "other";
    return &host;
}

void scene_play_host(struct host_scene *host)
{
    for (size_t i = 0; i < host->together.count; i++)
        start(&host->scenes[i]);
    for (int steps = 0;; steps++) {
        assert_in_range(steps, 0, STEPS_MAX);
        if (host->at_yield)
            host->at_yield(host);
        size_t next = together_next(&host->together, host->now);
        if (next == host->together.count)
            return;
        struct scene *scene = &host->scenes[next];
        assert_int_equal(scene->seq.defects, 0);
        for (scene->now = host->now; !scene->seq.action.yields; host->now = scene->now) {
            assert_in_range(++steps, 0, STEPS_MAX);
            take_step(scene);
        }
    }
}
