/* The diagrams in docs/internals/machines.md are drawn from the machines' tables. With any
 * argument, this prints them, to take the place of all that follows the mark in that page. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>

#include "core/machine.h"
#include "os/file.h"

#ifndef PAGE
#define PAGE "docs/internals/machines.md"
#endif
#define MARK "<!-- diagrams: drawn by tests/unit/test_diagrams -->\n"
#define PAGE_MAX ((size_t)64 << 10)
#define MACHINES_MAX 16

/* Those that a run begins with, and then each that they run. */
static size_t list_machines(const struct machine *all[MACHINES_MAX])
{
    size_t count = 0;
    all[count++] = &MACHINE_WAIT;
    all[count++] = &MACHINE_RESUME;
    all[count++] = &MACHINE_EVICT;
    all[count++] = &MACHINE_ADMIN;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < all[i]->count; j++) {
            const struct machine *inner = all[i]->states[j].machine;
            size_t at = 0;
            while (at < count && all[at] != inner)
                at++;
            if (inner && at == count && count < MACHINES_MAX)
                all[count++] = inner;
        }
    }
    return count;
}

static void draw_arrows(struct buffer *out, const char *from, const char *arrow, unsigned to)
{
    const char *joint = NULL;
    for (int next = START; next < BLOCKED; next++) {
        if (!(to & TO(next)))
            continue;
        if (!joint)
            buffer_format(out, "  %s %s ", from, arrow);
        buffer_format(out, "%s", joint ? joint : "");
        if (next >= DONE)
            buffer_format(out, next == DONE ? "done((done))" : "finished((finished))");
        else
            buffer_format(out, "s%d", next);
        joint = " & ";
    }
    buffer_format(out, "%s", joint ? "\n" : "");
}

static void draw_machine(struct buffer *out, const struct machine *machine)
{
    buffer_format(out, "\n### %s\n\n```mermaid\nflowchart LR\n", machine->name);
    for (size_t i = 0; i < machine->count; i++) {
        const struct state *state = &machine->states[i];
        char from[96];
        if (state->machine && !text_equal(state->name, state->machine->name))
            text_format(from, sizeof from, "s%zu[[\"%s (%s)\"]]", i, state->name,
                        state->machine->name);
        else if (state->machine)
            text_format(from, sizeof from, "s%zu[[\"%s\"]]", i, state->name);
        else
            text_format(from, sizeof from, state->action ? "s%zu[\"%s\"]" : "s%zu([\"%s\"])", i,
                        state->name);
        draw_arrows(out, from, "-->", state->next);
    }
    draw_arrows(out, "blocked((blocked))", "-.->", machine->unwinds_to);
    buffer_format(out, "```\n");
}

static struct buffer draw(void)
{
    const struct machine *all[MACHINES_MAX];
    struct buffer out = {.limit = PAGE_MAX};
    size_t count = list_machines(all);
    for (size_t i = 0; i < count; i++)
        draw_machine(&out, all[i]);
    return out;
}

static void test_the_manual_shows_the_tables(void **state)
{
    (void)state;
    struct buffer page = {.limit = PAGE_MAX};
    struct buffer drawn = draw();
    struct error err;
    assert_true(os_file_read(PAGE, &page, &err));
    const char *mark = strstr(buffer_text(&page), MARK);
    assert_string_equal(mark ? mark + strlen(MARK) : "", buffer_text(&drawn));
    buffer_free(&page);
    buffer_free(&drawn);
}

static void test_every_state_can_be_reached_and_leads_only_to_states_that_there_are(void **state)
{
    (void)state;
    const struct machine *all[MACHINES_MAX];
    size_t count = list_machines(all);
    for (size_t i = 0; i < count; i++) {
        unsigned reached = TO(START) | all[i]->unwinds_to;
        for (size_t round = 0; round < all[i]->count; round++)
            for (size_t j = 0; j < all[i]->count; j++)
                reached |= reached & TO(j) ? all[i]->states[j].next : 0;
        assert_int_equal(reached & ~(TO(DONE) | TO(FINISHED)), TO(all[i]->count) - 1);
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_manual_shows_the_tables),
        cmocka_unit_test(test_every_state_can_be_reached_and_leads_only_to_states_that_there_are),
    };
    if (argc == 1)
        return cmocka_run_group_tests(tests, NULL, NULL);
    struct buffer drawn = draw();
    int written = fputs(buffer_text(&drawn), stdout);
    buffer_free(&drawn);
    return written < 0;
}
