/* For the tests of src/core: views drawn as a word, and one run of the sequence against a cluster
 * that does as it is told. Overlapping runs are the simulator's job. */
#ifndef BOWOUT_TESTS_UNIT_SCENE_H
#define BOWOUT_TESTS_UNIT_SCENE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/together.h"
#include "util/duration.h"

#define BARRIER 100

/* One letter for each of n1, n2 and so on, and n1 leads. Each is a voter that is caught up (U),
 * behind the barrier (B), down (D), silent (S), unsettled (E) or uncheckable (X). In lower case it
 * is a non-voter, and '-' is no member. */
void draw_view(struct cluster_view *view, const char *letters);

/* Held by that member, for an allowance of 45 s among 3 voters, marking pid 812. */
struct slot draw_slot(const char *owner, enum slot_kind kind);

struct scene {
    struct request request;
    struct capabilities capabilities;
    bool no_cluster;
    struct identity self;
    struct process_report process;
    struct cluster_view view;
    struct slot slot;
    struct intended_size intended;
    bool no_peers;
    bool shows_life;
    bool mark_running;
    bool ignores_signal;                    /* but for the kill */
    void (*meanwhile)(struct scene *scene); /* unless NULL, it runs before each call */

    /* Calls in this state fail with this error, so many times or, for 0, always. */
    const char *failing;
    enum error_kind failure;
    unsigned failures;
    bool takes_effect; /* all the same: only the reply is lost */
    bool calls_off;    /* with that failure, which is ERR_INTERRUPTED */

    /* What came of it. In `trace`, "take-write!" is a call that failed. */
    struct sequence seq;
    int64_t now;
    unsigned signals;
    enum stop_signal signal;
    char trace[8192];
    char story[8192];
};

/* An etcd-like cluster in which we are n1, with pid 812. The result lasts until the next call. */
struct scene *scene_new(enum goal goal, const char *letters);
const struct outcome *scene_play(struct scene *scene);

/* Two servers of one host, each as scene_new() makes it. The second is of a product named "other".
 */
struct host_scene {
    struct scene scenes[2];
    struct together together;
    void (*at_yield)(
        struct host_scene *host); /* unless NULL, it runs before each together_next() */
    int64_t now;
};

struct host_scene *scene_new_host(enum goal goal, const char *first, const char *second);
void scene_play_host(struct host_scene *host);

#endif
