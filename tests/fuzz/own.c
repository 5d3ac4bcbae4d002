/* What bowout stores and serves. Anyone with a right to the key can write the slot. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/api/route.h"
#include "daemon/metrics.h"
#include "state/group_codec.h"
#include "state/report.h"
#include "state/slot_codec.h"
#include "util/duration.h"

#define TOKEN "s3cret"

/* Whatever the slot says, it can be shown, and cannot add a line to the metrics. */
static void show_slot(const struct slot *slot)
{
    static struct status status = {.backend = "etcd", .slot_known = true};
    static const struct local_state state;
    char text[ERROR_TEXT_MAX];
    slot_describe(slot, text, sizeof text);
    REQUIRE(fuzz_is_printable(text));

    status.slot = *slot;
    json_t *json = status_report(&status);
    REQUIRE(json);
    json_decref(json);

    struct buffer metrics = {.limit = METRICS_TEXT_MAX};
    REQUIRE(metrics_render(&(struct metrics_source){.state = &state, .status = &status}, &metrics));
    for (const char *line = buffer_text(&metrics); *line; line = strchr(line, '\n') + 1)
        REQUIRE(strchr(line, '\n') && (line[0] == '#' || text_starts_with(line, "bowout_")));
    buffer_free(&metrics);
}

/* A run that enters the slot writes the record back, so that must always work and lose nothing. */
static void rewrite_slot(const struct slot *slot)
{
    struct slot again = {0};
    char *text = slot_encode(&slot->record, &slot->lender, &slot->freeze);
    REQUIRE(text && strlen(text) < BACKEND_SLOT_MAX);
    slot_decode(text, strlen(text), &again);
    REQUIRE(again.state == SLOT_OWNED);
    char *same = slot_encode(&again.record, &again.lender, &again.freeze);
    REQUIRE(text_equal(text, same));
    free(same);
    free(text);
}

bool fuzz_slot(const struct fuzz_input *input, struct error *err)
{
    struct slot slot = {0};
    slot_decode((const char *)input->data, input->size, &slot);
    REQUIRE(slot.state != SLOT_FREE);
    show_slot(&slot);
    if (slot.state == SLOT_UNREADABLE)
        return error_set(err, ERR_REPLY, "%s", slot.why);
    REQUIRE(slot.record.owner_id[0] && slot.record.allowance_ms <= 2 * DURATION_MAX);
    rewrite_slot(&slot);
    return true;
}

bool fuzz_places(const struct fuzz_input *input, struct error *err)
{
    static const struct group_host HOST = {.id = "00000000", .concurrency = 1};
    static const struct group_queue NOBODY;
    static struct places places;
    static struct places again;
    struct slot slot;
    places = again = (struct places){0};
    places_decode((const char *)input->data, input->size, &places);
    group_show(&places, &NOBODY, &HOST, "self", &slot);
    REQUIRE(slot.state != SLOT_FREE || (!places.count && !places.unreadable[0]));
    show_slot(&slot);
    if (places.unreadable[0])
        return error_set(err, ERR_REPLY, "%s", places.unreadable);
    char *text = places_encode(&places);
    REQUIRE(text);
    places_decode(text, strlen(text), &again);
    REQUIRE(!again.unreadable[0] && again.count == places.count);
    free(text);
    return true;
}

bool fuzz_queue(const struct fuzz_input *input, struct error *err)
{
    static struct group_queue queue;
    queue.count = 0;
    group_queue_decode((const char *)input->data, input->size, &queue);
    size_t count = queue.count;
    for (const struct queue_entry *it = queue.entries; it < queue.entries + count; it++)
        REQUIRE(fuzz_is_printable(it->name) && it->concurrency >= 1);
    char *text = group_queue_encode(&queue);
    REQUIRE(text && strlen(text) < BACKEND_VALUE_MAX);
    queue.count = 0;
    group_queue_decode(text, strlen(text), &queue);
    REQUIRE(queue.count == count);
    free(text);
    return count > 0 || error_set(err, ERR_REPLY, "it has no entry");
}

bool fuzz_history(const struct fuzz_input *input, struct error *err)
{
    static struct history_page page;
    if (!history_page_decode((const char *)input->data, input->size, &page, err))
        return false;
    for (const struct history_entry *it = page.entries; it < page.entries + page.count; it++)
        REQUIRE(fuzz_is_printable(it->member) && fuzz_is_printable(it->user) &&
                fuzz_is_printable(it->reason) && fuzz_is_printable(it->detail));
    size_t count = page.count;
    char *text = history_page_encode(&page);
    REQUIRE(text && history_page_decode(text, strlen(text), &page, err) && page.count == count);
    free(text);
    return true;
}

bool fuzz_protection(const struct fuzz_input *input, struct error *err)
{
    static struct protection protection;
    if (!protection_decode((const char *)input->data, input->size, &protection, err))
        return false;
    size_t count = protection.count;
    char *text = protection_encode(&protection);
    REQUIRE(text && strlen(text) < BACKEND_VALUE_MAX);
    REQUIRE(protection_decode(text, strlen(text), &protection, err) && protection.count == count);
    free(text);
    return true;
}

bool fuzz_state(const struct fuzz_input *input, struct error *err)
{
    static struct local_state state;
    if (!state_decode((const char *)input->data, input->size, &state, err))
        return false;
    REQUIRE(state.peer_count <= COUNT_OF(state.peers));
    struct buffer metrics = {.limit = METRICS_TEXT_MAX};
    REQUIRE(metrics_render(&(struct metrics_source){.state = &state}, &metrics));
    buffer_free(&metrics);
    return true;
}

static void check_refusal(const struct api_refusal *refusal)
{
    struct api_reply reply;
    api_reply_refusal(&reply, refusal);
    json_t *json = json_loads(buffer_text(&reply.body), 0, NULL);
    REQUIRE(reply.status >= 400 && reply.status < 500 && json_is_object(json));
    json_decref(json);
    buffer_free(&reply.body);
}

/* Over TCP. The lines are the method, the path, Authorization, fleet-lock-protocol and the body. */
bool fuzz_request(const struct fuzz_input *input, struct error *err)
{
    static const struct api_policy POLICY = {.fleetlock = true, .token = TOKEN};
    char *lines[5] = {0};
    if (fuzz_lines(input->text, lines, COUNT_OF(lines)) < 2)
        return error_set(err, ERR_USAGE, "it has no path");
    size_t body_at = lines[4] ? (size_t)(lines[4] - input->text) : input->size;
    struct api_request request = {
        .method = lines[0],
        .path = lines[1],
        .authorization = lines[2],
        .fleetlock_header = lines[3],
        .body = (const char *)input->data + body_at,
        .body_size = input->size - body_at,
    };
    enum route route;
    struct job job;
    struct api_refusal refusal;
    if (!route_request(&POLICY, &request, &route, &job, &refusal)) {
        check_refusal(&refusal);
        return error_set(err, ERR_USAGE, "%s", refusal.why);
    }
    REQUIRE(job.kind == JOB_LOOK || text_equal(request.method, "POST"));
    REQUIRE(job.kind == JOB_LOOK || job.fleetlock ||
            (request.authorization && text_ends_with(request.authorization, " " TOKEN)));
    REQUIRE(!job.fleetlock || !job.force);
    REQUIRE(fuzz_is_printable(job.reason) && job.wait_ms <= DURATION_MAX);
    return true;
}
