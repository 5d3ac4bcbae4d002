/* A group's records at their limits, and what `status` makes of them. tests/sim/group.c has the
 * rules. */
#include "scene.h"

#include <stdlib.h>
#include <string.h>

#include "backend/consul/consul.h"
#include "check/group_status.h"
#include "state/group_codec.h"
#include "state/record.h"

#define NOW 1800000000

static struct places places, read_back;
static struct group_queue queue, queue_read_back;
static struct group_status status;
static struct roll roll;

static int clear(void **state)
{
    (void)state;
    places = read_back = (struct places){0};
    memset(&queue, 0, sizeof queue);
    memset(&queue_read_back, 0, sizeof queue_read_back);
    return 0;
}

#define fill(field, letter) memset(field, letter, sizeof(field) - 1)

static struct place *add_place(const char *name, int64_t since)
{
    struct place *place = &places.items[places.count++];
    *place = (struct place){.record.kind = SLOT_DRAIN, .concurrency = 2};
    text_format(place->record.owner_id, sizeof place->record.owner_id, "%08zx", places.count);
    text_copy(place->record.owner_name, sizeof place->record.owner_name, name);
    text_format(place->record.epoch, sizeof place->record.epoch, "%016zx-1", places.count);
    calendar_format(since, place->record.since, sizeof place->record.since);
    return place;
}

static struct queue_entry *add_waiter(const char *name)
{
    struct queue_entry *entry = &queue.entries[queue.count++];
    text_format(entry->id, sizeof entry->id, "f%07zx", queue.count);
    text_copy(entry->name, sizeof entry->name, name);
    entry->concurrency = 1 + queue.count % GROUP_CONCURRENCY_MAX;
    entry->can_cancel = queue.count % 3 == 0;
    return entry;
}

static void test_the_most_places_with_the_longest_texts_fit_and_read_back(void **state)
{
    (void)state;
    while (places.count < COUNT_OF(places.items)) {
        struct place *place = add_place("", NOW);
        struct slot_record *record = &place->record;
        memset(record->owner_name, 'n', GROUP_HOST_NAME_MAX - 1);
        fill(record->reason, '"');
        text_copy(record->nonce, sizeof record->nonce, "0123456789abcdef-1000");
        text_copy(record->boot, sizeof record->boot, "01234567-89ab-cdef-0123-456789abcdef");
        text_copy(record->mark.boot, sizeof record->mark.boot, record->boot);
        text_copy(place->address, sizeof place->address, "2001:db8:aaaa:bbbb:cccc:dddd:eeee:ffff");
        record->mark.pid = 4194304;
        record->mark.start = UINT32_MAX;
        record->allowance_ms = record->settle_ms = MINUTES(600);
    }
    places.freeze = (struct freeze){.id = "0123456789abcdef"};
    fill(places.freeze.reason, '"');
    fill(places.freeze.user, 'u');
    char *text = places_encode(&places);
    assert_true(strlen(text) < RECORD_MAX);
    places_decode(text, strlen(text), &read_back);
    free(text);
    assert_string_equal(read_back.unreadable, "");
    assert_int_equal(read_back.count, GROUP_CONCURRENCY_MAX + 1);
    assert_string_equal(read_back.items[7].record.epoch, places.items[7].record.epoch);
    assert_string_equal(read_back.items[7].address, places.items[7].address);
    assert_string_equal(read_back.freeze.reason, places.freeze.reason);
}

static void test_a_full_queue_fits_by_dropping_the_last_names(void **state)
{
    (void)state;
    while (queue.count < GROUP_WAITING_MAX)
        add_waiter("worker-0001.rack-12.example");
    fill(queue.blocked_why, '"');
    queue.at = NOW;
    char *text = group_queue_encode(&queue);
    assert_true(strlen(text) < RECORD_MAX);
    group_queue_decode(text, strlen(text), &queue_read_back);
    free(text);
    assert_int_equal(queue_read_back.count, GROUP_WAITING_MAX);
    for (size_t i = 0; i < GROUP_WAITING_MAX; i++) {
        assert_string_equal(queue_read_back.entries[i].id, queue.entries[i].id);
        assert_int_equal(queue_read_back.entries[i].concurrency, queue.entries[i].concurrency);
        assert_int_equal(queue_read_back.entries[i].can_cancel, queue.entries[i].can_cancel);
    }
    assert_string_equal(queue_read_back.entries[9].name, queue.entries[9].name);
    assert_string_equal(queue_read_back.entries[GROUP_WAITING_MAX - 1].name, "");
}

static void test_places_of_a_newer_format_are_unreadable(void **state)
{
    static const char TEXT[] = "{\"format\":2,\"places\":[]}";
    (void)state;
    places_decode(TEXT, strlen(TEXT), &read_back);
    assert_non_null(strstr(read_back.unreadable, "newer"));
}

/* Never edit these two: every later release has to read them. */
static void test_records_of_format_1_open_whole(void **state)
{
    static const char PLACES[] =
        "{\"places\":[{\"format\":1,\"holder\":{\"id\":\"d8880b33\",\"name\":\"host2\","
        "\"voter\":false},\"kind\":\"drain\",\"reason\":\"new disk\","
        "\"since\":\"2027-01-02T07:48:26Z\",\"nonce\":\"8594b575f4cdb601-2\","
        "\"tenure\":\"8594b575f4cdb601-1\",\"boot\":\"24b9a863\",\"voters\":0,"
        "\"allowance_ms\":45000,\"mark\":null,\"settle_ms\":-1,\"address\":\"10.77.0.3\","
        "\"concurrency\":2,\"out_of_turn\":true}],\"freeze\":{\"id\":\"93310167dd476541\","
        "\"user\":\"root\",\"reason\":\"sales\",\"since\":\"2027-01-02T07:48:27Z\",\"until\":0},"
        "\"done\":3,\"at\":\"1970-01-01T00:01:00Z\",\"ended\":null,\"format\":1}";
    static const char QUEUE[] =
        "{\"waiting\":[\"003064d3bhost4\",\"b90ffce6A\"],\"blocked\":\"b90ffce6\","
        "\"why\":\"a step\",\"at\":\"1970-01-01T00:01:00Z\",\"format\":1}";
    const struct place *place = &read_back.items[0];
    const struct queue_entry *entries = queue_read_back.entries;
    (void)state;
    places_decode(PLACES, strlen(PLACES), &read_back);
    assert_true(read_back.count == 1 && read_back.done == 3 && read_back.at == 60);
    assert_true(place->record.kind == SLOT_DRAIN && place->concurrency == 2 && place->out_of_turn);
    assert_string_equal(place->record.owner_id, "d8880b33");
    assert_string_equal(place->record.epoch, "8594b575f4cdb601-1");
    assert_string_equal(place->address, "10.77.0.3");
    assert_string_equal(read_back.freeze.reason, "sales");
    group_queue_decode(QUEUE, strlen(QUEUE), &queue_read_back);
    assert_true(queue_read_back.count == 2 && queue_read_back.at == 60);
    assert_true(entries[0].concurrency == 2 && !entries[0].can_cancel);
    assert_true(entries[1].concurrency == 1 && entries[1].can_cancel);
    assert_string_equal(entries[0].name, "host4");
    assert_string_equal(entries[1].id, queue_read_back.blocked_id);
    assert_string_equal(queue_read_back.blocked_why, "a step");
}

static const char *halted(void)
{
    group_status_work_out(&(struct group_facts){&places, &queue, .limit = 2, .now = NOW}, &status,
                          &roll);
    return roll.halted;
}

static void test_one_stuck_host_halts_a_roll_only_when_nobody_else_can_move(void **state)
{
    (void)state;
    places.at = NOW;
    add_place("lost", NOW - 1000);
    add_waiter("next");
    assert_string_equal(halted(), "");
    assert_non_null(strstr(status.owners[0].stuck, "lost is not back"));
    add_place("busy", NOW - 10);
    assert_string_equal(halted(), "");
    calendar_format(NOW - 1000, places.items[1].record.since, SLOT_SINCE_MAX);
    assert_non_null(strstr(halted(), "busy is not back"));
    places.count = 1;
    queue.count = 0;
    assert_non_null(strstr(halted(), "lost is not back"));
}

static void test_waiters_that_leave_a_free_place_alone_are_not_counted(void **state)
{
    (void)state;
    add_waiter("dead");
    queue.at = NOW - 10;
    assert_true(!halted()[0] && roll.under_way && status.waiting == 1);
    queue.at = NOW - 1000;
    assert_true(!halted()[0] && !roll.under_way);
    places.freeze = (struct freeze){.id = "f", .reason = "sales"};
    assert_non_null(strstr(halted(), "sales"));
}

static void test_a_step_that_keeps_refusing_halts_the_roll(void **state)
{
    (void)state;
    struct group_host host = {.id = "0000000a", .name = "db1", .concurrency = 1};
    struct error err;
    assert_true(group_change_queue(
        &queue, &places, &host, &(struct action){ACTION_ENQUEUE, .blocked_by = "a replica"}, &err));
    queue.at = NOW;
    assert_string_equal(halted(), "db1 waits for a replica");
    assert_true(
        group_change_queue(&queue, &places, &host, &(struct action){.type = ACTION_DEQUEUE}, &err));
    assert_string_equal(queue.blocked_why, "");
}

static const char *judge_checks(const char *agents, const char *servers)
{
    static struct error err;
    json_t *first = json_loads(agents, 0, NULL);
    json_t *second = json_loads(servers, 0, NULL);
    bool back = consul_judge_checks(first, second, &err);
    json_decref(first);
    json_decref(second);
    return back ? "back" : err.text;
}

#define OWN(id, status) "\"" id "\":{\"Status\":\"" status "\"}"
#define KNOWN(id, status) "{\"CheckID\":\"" id "\",\"Status\":\"" status "\"}"
#define ALIVE KNOWN("serfHealth", "passing")

static void test_a_consul_client_is_back_only_by_the_servers_word(void **state)
{
    (void)state;
    assert_string_equal(judge_checks("{}", "[" ALIVE "]"), "back");
    assert_string_equal(judge_checks("{}", "[" KNOWN("serfHealth", "critical") "]"),
                        "its check serfHealth is critical");
    assert_string_equal(judge_checks("{" OWN("_node_maintenance", "critical") "}", "[]"),
                        "the servers have not heard from it since its start");
    assert_string_equal(judge_checks("{" OWN("_node_maintenance", "critical") "}",
                                     "[" KNOWN("_node_maintenance", "critical") "]"),
                        "back");
    assert_string_equal(
        judge_checks("{" OWN("web", "passing") "}", "[" ALIVE "," KNOWN("web", "critical") "]"),
        "its check web is critical");
    assert_string_equal(
        judge_checks("{" OWN("web", "warning") "}", "[" ALIVE "," KNOWN("web", "passing") "]"),
        "its check web is warning");
    assert_string_equal(
        judge_checks("{}", "[" ALIVE "," KNOWN("_node_maintenance", "critical") "]"),
        "the servers still have it in maintenance mode");
    assert_string_equal(
        judge_checks("{" OWN("_service_maintenance:web", "critical") "}", "[" ALIVE "]"), "back");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_the_most_places_with_the_longest_texts_fit_and_read_back,
                               clear),
        cmocka_unit_test_setup(test_a_full_queue_fits_by_dropping_the_last_names, clear),
        cmocka_unit_test_setup(test_places_of_a_newer_format_are_unreadable, clear),
        cmocka_unit_test_setup(test_records_of_format_1_open_whole, clear),
        cmocka_unit_test_setup(test_one_stuck_host_halts_a_roll_only_when_nobody_else_can_move,
                               clear),
        cmocka_unit_test_setup(test_waiters_that_leave_a_free_place_alone_are_not_counted, clear),
        cmocka_unit_test_setup(test_a_step_that_keeps_refusing_halts_the_roll, clear),
        cmocka_unit_test(test_a_consul_client_is_back_only_by_the_servers_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
