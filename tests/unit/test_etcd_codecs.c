/* URLs, gRPC framing and etcd's replies, from bytes that are spelt out here. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "backend/etcd/operations.h"
#include "backend/etcd/reply.h"
#include "backend/etcd/snapshot.h"
#include "backend/etcd/wal.h"
#include "net/failure.h"

#define BYTES(literal) (const unsigned char *)(literal), sizeof(literal) - 1
#define RELEASE                                                                                    \
    "\x12\x03"                                                                                     \
    "3.5"
#define HEADER "\x0a\x06\x08\x07\x10\x09\x18\x2a" /* cluster 7, member 9, revision 42 */
#define HUGE_ID "\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01"

static struct error err;
static struct etcd_raft_config raft_config;

static void assert_error(bool result, enum error_kind kind, const char *words)
{
    assert_false(result);
    assert_int_equal(err.kind, kind);
    if (!strstr(err.text, words))
        fail_msg("no '%s' in '%s'", words, err.text);
}

static void add_field(struct buffer *out, int field, const void *data, size_t size)
{
    unsigned char head[] = {(unsigned char)(field << 3 | 2), (unsigned char)(size | 0x80),
                            (unsigned char)(size >> 7)};
    buffer_append(out, head, sizeof head);
    buffer_append(out, data, size);
}

/* Adds a member to a list, with up to two client URLs. */
static void add_member(struct buffer *list, unsigned char id, const char *peer, const char *first,
                       const char *second)
{
    struct buffer member = {.limit = 1024};
    buffer_append(&member, (unsigned char[]){0x08, id}, 2);
    add_field(&member, 3, peer, strlen(peer));
    add_field(&member, 4, first, strlen(first));
    add_field(&member, 4, second, strlen(second));
    if (list->length == 0)
        buffer_append(list, BYTES(HEADER));
    add_field(list, 2, member.data, member.length);
    buffer_free(&member);
}

static bool read_list(struct buffer *list, bool tls)
{
    bool done =
        etcd_read_raft_config((unsigned char *)list->data, list->length, tls, &raft_config, &err);
    buffer_free(list);
    return done;
}

static void test_urls_take_one_form_that_reads_back_the_same(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"HTTP://a.example:2379/", "http://a.example:2379"},
        {"https://[::1]:2379", "https://[::1]:2379"},
        {"https://a", "https://a:443"},
        {"http://Etcd_1.Example.:02379", "http://Etcd_1.Example.:2379"},
        {"http://127.1", "http://127.1:80"},
        {"http://[2001:DB8:0:0:0:0:0:1]", "http://[2001:DB8:0:0:0:0:0:1]:80"},
        {"http://[fe80::1%25eth0]:1", "http://[fe80::1%25eth0]:1"},
        {"http://[fe80::1%eth0]:1", "http://[fe80::1%eth0]:1"},
        {"unix:///run/a.sock", "unix:/run/a.sock"},
        {"unixs://localhost:2379", "unixs:localhost:2379"},
        {"unix:////run/a", "unix:////run/a"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        for (size_t form = 0; form < 2; form++) {
            struct endpoint endpoint;
            assert_true(endpoint_parse(CASES[i][form], &endpoint, &err));
            assert_string_equal(endpoint.url, CASES[i][1]);
        }
}

static void test_a_name_that_begins_like_a_loopback_address_is_none(void **state)
{
    (void)state;
    assert_true(endpoint_host_is_loopback("127.0.0.2") && endpoint_host_is_loopback("::1") &&
                endpoint_host_is_loopback("LocalHost"));
    assert_false(endpoint_host_is_loopback("127.0.0.1.example") ||
                 endpoint_host_is_loopback("10.0.0.127") || endpoint_host_is_loopback(""));
}

static void test_bad_urls_name_their_fault_and_no_secret(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"a:2379", "must start with"},
        {"http://", "no host"},
        {"http://a:0", "port"},
        {"http://a:65536", "port"},
        {"http://a:", "port"},
        {"http://a:1/v3", "no path"},
        {"http://a:1?t=secret", "no path"},
        {"http://u:secret@a:1", "no user"},
        {"http://a:1@b:1", "no user"},
        {"http://a:1/.", "no path"},
        {"http://a:1#", "no path"},
        {"http:///a:1", "no host"},
        {"http://%61:1", "character"},
        {"http://[a]:1", "IPv6"},
        {"http://[g::1]:1", "IPv6"},
        {"http://a\r\nb:1", "character"},
        {"unix:", "no socket"},
        {"unix:/a\nb", "control"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct endpoint endpoint;
        assert_error(endpoint_parse(CASES[i][0], &endpoint, &err), ERR_USAGE, CASES[i][1]);
        assert_null(strstr(err.text, "secret"));
    }
    struct endpoint two[2];
    size_t count = 0;
    assert_true(endpoint_parse_list(" http://a:1 ,, http://b:1,", two, 2, &count, &err));
    assert_int_equal(count, 2);
    assert_error(endpoint_parse_list("http://a,http://b", two, 1, &count, &err), ERR_USAGE, "more");
}

static void test_only_a_refusal_shows_that_a_server_is_down(void **state)
{
    (void)state;
    struct failure failure = {.code = CURLE_COULDNT_CONNECT, .detail = "", .os_error = 10061};
    assert_error(failure_explain(&failure, &err), ERR_DOWN, "refused");
    failure.os_error = 10065; /* no route to the host */
    assert_error(failure_explain(&failure, &err), ERR_NETWORK, "cannot connect");
    failure = (struct failure){.code = CURLE_SSL_CACERT_BADFILE, .detail = "", .tls = true};
    assert_error(failure_explain(&failure, &err), ERR_TLS, "PEM in ASCII or UTF-8");
}

static void test_a_unary_reply_is_exactly_one_plain_message(void **state)
{
    (void)state;
    const unsigned char *message = NULL;
    size_t size = 0;
    assert_true(grpc_unframe(BYTES("\0\0\0\0\2hi"), &message, &size, &err));
    assert_int_equal(size, 2);
    assert_memory_equal(message, "hi", 2);
    assert_error(grpc_unframe(NULL, 0, &message, &size, &err), ERR_REPLY, "cut short");
    assert_error(grpc_unframe(BYTES("\0\0\0\0\3hi"), &message, &size, &err), ERR_REPLY,
                 "cut short");
    assert_error(grpc_unframe(BYTES("\0\0\0\0\1hi"), &message, &size, &err), ERR_REPLY,
                 "malformed");
    assert_error(grpc_unframe(BYTES("\1\0\0\0\2hi"), &message, &size, &err), ERR_REPLY,
                 "malformed");
    assert_error(grpc_unframe(BYTES("\0\xff\xff\xff\xff"), &message, &size, &err), ERR_REPLY,
                 "MiB");
}

static void test_a_status_is_required_and_its_text_is_made_safe(void **state)
{
    (void)state;
    struct grpc_status status;
    assert_error(grpc_read_status(NULL, "ok", &status, &err), ERR_REPLY, "no status");
    assert_error(grpc_read_status("-1", NULL, &status, &err), ERR_REPLY, "no number");
    assert_true(grpc_read_status("14", "a%20b%0A%1B[0m%00%zz%", &status, &err));
    assert_int_equal(status.code, 14);
    assert_string_equal(status.text, "a b?"
                                     "?[0m?%zz%");
}

static void test_ids_above_2_to_the_63_stay_whole(void **state)
{
    (void)state;
    struct etcd_status status;
    assert_true(etcd_read_status(BYTES("\x0a\x0d\x08\x07\x10" HUGE_ID "\x20" HUGE_ID
                                       "\x28\x05\x30\x02\x38\x04\x50\x01\x78\x01" RELEASE),
                                 &status, &err));
    assert_string_equal(etcd_id_show(status.member_id).text, "fffffffffffffffe");
    assert_true(etcd_id_parse("fffffffffffffffe") == status.leader);
    assert_true(status.committed == 5 && status.term == 2 && status.applied == 4 && status.learner);
    assert_int_equal(etcd_id_parse("1fffffffffffffffe"), 0);
}

static void test_an_alarm_counts_against_the_member_that_it_names(void **state)
{
    (void)state;
    struct etcd_status status;
    assert_true(etcd_read_status(BYTES(HEADER RELEASE "\x42\x1amemberID:91 alarm:CORRUPT "),
                                 &status, &err));
    assert_false(status.corrupt);
    assert_string_equal(status.alarms, "memberID:91 alarm:CORRUPT");
    assert_true(
        etcd_read_status(BYTES(HEADER RELEASE "\x42\x19memberID:9 alarm:CORRUPT "), &status, &err));
    assert_true(status.corrupt);
}

static void test_a_bare_header_says_neither_no_leader_nor_no_key(void **state)
{
    (void)state;
    static struct stored_value slot;
    struct etcd_status status;
    assert_error(etcd_read_status(BYTES(HEADER), &status, &err), ERR_REPLY, "malformed");
    assert_error(etcd_read_range(BYTES("\x0a\x00"), &slot, &err), ERR_REPLY, "malformed");
    assert_true(etcd_read_status(BYTES(HEADER RELEASE), &status, &err));
    assert_int_equal(status.leader, 0);
}

static void test_an_empty_message_is_no_answer(void **state)
{
    (void)state;
    static struct stored_value slot;
    struct etcd_status status;
    char token[ETCD_TOKEN_MAX];
    uint64_t revision = 0;
    assert_error(etcd_read_status(BYTES(""), &status, &err), ERR_REPLY, "malformed");
    assert_error(etcd_read_raft_config(BYTES(HEADER), false, &raft_config, &err), ERR_REPLY,
                 "malformed");
    assert_error(etcd_read_range(BYTES(""), &slot, &err), ERR_REPLY, "malformed");
    assert_error(etcd_read_txn(BYTES(""), &revision, &err), ERR_REPLY, "malformed");
    assert_error(etcd_read_token(BYTES(""), token, &err), ERR_REPLY, "malformed");
    assert_error(etcd_read_token(BYTES("\x12\x04x\r\ny"), token, &err), ERR_REPLY, "malformed");
}

static void test_client_urls_are_ranked_and_localhost_is_not_believed(void **state)
{
    (void)state;
    struct buffer list = {.limit = 8192};
    add_member(&list, 1, "http://a:2380", "http://a:1", "https://a:2");
    add_member(&list, 2, "http://b:2380", "https://127.0.0.1:1", "http://b:1");
    add_member(&list, 3, "http://c:2380", "http://localhost:2379", "not a URL");
    add_member(&list, 4, "http://127.0.0.4:2380", "http://127.0.0.4:1", "");
    assert_true(read_list(&list, true));
    assert_string_equal(raft_config.members[0].urls[0], "https://a:2");
    assert_string_equal(raft_config.members[0].urls[1], "http://a:1");
    assert_int_equal(raft_config.members[1].url_count, 1);
    assert_string_equal(raft_config.members[1].urls[0], "http://b:1");
    for (size_t i = 0; i < raft_config.count; i++)
        assert_int_equal(raft_config.members[i].local_only, i == 2);
}

static void test_a_member_list_has_limits_and_no_repeats(void **state)
{
    (void)state;
    struct buffer list = {.limit = 8192};
    add_member(&list, 1, "", "", "");
    add_member(&list, 1, "", "", "");
    assert_error(read_list(&list, false), ERR_REPLY, "malformed");
    for (unsigned char id = 1; id <= VIEW_MEMBERS_MAX + 1; id++)
        add_member(&list, id, "", "", "");
    assert_error(read_list(&list, false), ERR_REPLY, "limit of 32");
    assert_int_equal(raft_config.count, 0);
}

static void test_the_slot_and_its_swap(void **state)
{
    (void)state;
    static struct stored_value slot;
    uint64_t revision = 0;
    assert_true(etcd_read_range(BYTES(HEADER "\x12\x06\x18\x05\x2a\x02{}"), &slot, &err));
    assert_true(slot.revision == 5 && slot.size == 2);
    assert_string_equal(slot.value, "{}");
    assert_true(etcd_read_range(BYTES(HEADER), &slot, &err));
    assert_true(slot.revision == 0 && slot.size == 0);
    assert_true(etcd_read_txn(BYTES(HEADER "\x10\x01"), &revision, &err));
    assert_int_equal(revision, 42);
    assert_error(etcd_read_txn(BYTES(HEADER), &revision, &err), ERR_CONFLICT, "changed");
}

static void test_faults_go_by_their_words(void **state)
{
    (void)state;
    static const struct {
        struct grpc_status status;
        enum etcd_fault fault;
        enum error_kind kind;
    } CASES[] = {
        {{9, "etcdserver: can only promote a learner member"}, ETCD_FAULT_IS_VOTER, ERR_REFUSED},
        {{9, "etcdserver: can only promote a learner member which is in sync with leader"},
         ETCD_FAULT_NOT_NOW,
         ERR_UNAVAILABLE},
        {{3, "etcdserver: user name is empty"}, ETCD_FAULT_NO_LOGIN, ERR_DENIED},
        {{2, "auth: invalid auth token"}, ETCD_FAULT_STALE_LOGIN, ERR_DENIED},
        {{8, "etcdserver: mvcc: database space exceeded"}, ETCD_FAULT_OTHER, ERR_NO_SPACE},
        {{8, "etcdserver: too many requests"}, ETCD_FAULT_OTHER, ERR_UNAVAILABLE},
        {{8, "over the quota of calls"}, ETCD_FAULT_OTHER, ERR_UNAVAILABLE},
        {{2, "context deadline exceeded"}, ETCD_FAULT_OTHER, ERR_TIMEOUT},
        {{12, ""}, ETCD_FAULT_OTHER, ERR_UNSUPPORTED},
        {{13, "something new"}, ETCD_FAULT_OTHER, ERR_REPLY},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_int_equal(etcd_read_fault(&CASES[i].status, &err), CASES[i].fault);
        assert_int_equal(err.kind, CASES[i].kind);
    }
}

static void test_rights_differ_by_patch_release(void **state)
{
    (void)state;
    static const char *const OPEN[] = {"3.4.23", "3.4.41", "3.5.0-rc.1", "3.5.27"};
    static const char *const CLOSED[] = {"3.4.42", "3.5.28", "3.5.100", "3.6.0", "3.5.", ""};
    for (size_t i = 0; i < COUNT_OF(OPEN); i++)
        assert_false(etcd_transfer_needs_root(OPEN[i]));
    for (size_t i = 0; i < COUNT_OF(CLOSED); i++)
        assert_true(etcd_transfer_needs_root(CLOSED[i]));
    struct buffer fix = {.limit = 4096};
    etcd_write_role(&fix, "o'neil $x", false, true);
    assert_true(text_starts_with(fix.data, "user='o'\\''neil $x'\n# This gives that user EVERY"));
    assert_true(text_ends_with(fix.data, "\netcdctl user grant-role \"$user\" root"));
    buffer_free(&fix);
}

static void test_a_log_says_whose_it_is_only_if_its_head_is_whole(void **state)
{
    (void)state;
    static const char HEAD[] = "\x04\0\0\0\0\0\0\x84\x08\x04\x10\0\0\0\0\0" /* padded checksum */
                               "\x0a\0\0\0\0\0\0\0\x08\x01\x10\x05\x1a\x04\x08\x09\x10\x07";
    struct etcd_owner owner = {0};
    for (size_t size = 0; size < sizeof HEAD - 1; size++)
        assert_false(etcd_read_wal_owner((const unsigned char *)HEAD, size, &owner));
    assert_true(etcd_read_wal_owner(BYTES(HEAD), &owner));
    assert_true(owner.member_id == 9 && owner.cluster_id == 7);
}

static bool collect(void *out, const void *data, size_t size, uint64_t total, struct error *error)
{
    (void)error;
    assert_int_equal(total, 3 + SHA256_SIZE);
    return buffer_append(out, data, size);
}

/* "abc" in two messages, then its SHA-256. */
static const char SNAPSHOT[] = "\0\0\0\0\x06\x10\x01\x1a\x02"
                               "ab\0\0\0\0\x03\x1a\x01"
                               "c\0\0\0\0\x22\x1a\x20"
                               "\xba\x78\x16\xbf\x8f\x01\xcf\xea\x41\x41\x40\xde\x5d\xae\x22\x23"
                               "\xb0\x03\x61\xa3\x96\x17\x7a\x9c\xb4\x10\xff\x61\xf2\x00\x15\xad";

static bool read_snapshot(const char *bytes, size_t size, size_t step)
{
    struct buffer file = {.limit = 1024};
    struct snapshot_sink sink = {collect, &file};
    struct etcd_snapshot_reader reader;
    assert_true(etcd_snapshot_open(&reader, &sink, &err));
    for (size_t at = 0; at < size; at += step)
        assert_true(grpc_stream_feed(&reader.stream, bytes + at,
                                     size - at < step ? size - at : step, &err));
    bool right = etcd_snapshot_close(&reader, &err);
    if (right)
        assert_memory_equal(file.data, "abc\xba\x78", 5);
    buffer_free(&file);
    return right;
}

static void test_a_snapshot_passes_however_it_is_cut_up_and_only_if_whole(void **state)
{
    (void)state;
    char spoilt[sizeof SNAPSHOT];
    size_t size = sizeof SNAPSHOT - 1;
    for (size_t n = 1; n <= size; n++) {
        assert_true(read_snapshot(SNAPSHOT, size, n));
        assert_error(read_snapshot(SNAPSHOT, n - 1, size), ERR_REPLY, "cut short");
    }
    memcpy(spoilt, SNAPSHOT, sizeof spoilt);
    spoilt[9] = 'A';
    assert_error(read_snapshot(spoilt, size, size), ERR_REPLY, "checksum");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_urls_take_one_form_that_reads_back_the_same),
        cmocka_unit_test(test_a_name_that_begins_like_a_loopback_address_is_none),
        cmocka_unit_test(test_bad_urls_name_their_fault_and_no_secret),
        cmocka_unit_test(test_only_a_refusal_shows_that_a_server_is_down),
        cmocka_unit_test(test_a_unary_reply_is_exactly_one_plain_message),
        cmocka_unit_test(test_a_status_is_required_and_its_text_is_made_safe),
        cmocka_unit_test(test_ids_above_2_to_the_63_stay_whole),
        cmocka_unit_test(test_an_alarm_counts_against_the_member_that_it_names),
        cmocka_unit_test(test_a_bare_header_says_neither_no_leader_nor_no_key),
        cmocka_unit_test(test_an_empty_message_is_no_answer),
        cmocka_unit_test(test_client_urls_are_ranked_and_localhost_is_not_believed),
        cmocka_unit_test(test_a_member_list_has_limits_and_no_repeats),
        cmocka_unit_test(test_the_slot_and_its_swap),
        cmocka_unit_test(test_faults_go_by_their_words),
        cmocka_unit_test(test_rights_differ_by_patch_release),
        cmocka_unit_test(test_a_log_says_whose_it_is_only_if_its_head_is_whole),
        cmocka_unit_test(test_a_snapshot_passes_however_it_is_cut_up_and_only_if_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
