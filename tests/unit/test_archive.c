/* The check of a Consul or Nomad snapshot. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <zlib.h>

#include "backend/hashicorp/archive.h"

#define BLOCK ((size_t)512)
#define STATE_SIZE 1000000

/* The published SHA-256 of "abc", and of a million times "a". */
#define META_SUM "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  meta.json\n"
#define STATE_SUM "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0  state.bin\n"

static unsigned char tar[STATE_SIZE + 32 * BLOCK];
static size_t tar_size;
static unsigned char packed[16384];
static size_t packed_size;
static struct error err;

/* NULL content stands for the state. */
static void add(const char *name, char type, size_t stated_size, const char *content)
{
    unsigned char *header = tar + tar_size;
    size_t size = content ? strlen(content) : STATE_SIZE;
    text_copy((char *)header, 100, name);
    text_format((char *)header + 124, 12, "%011zo", stated_size);
    header[156] = (unsigned char)type;
    for (size_t i = 0; i < size; i++)
        header[BLOCK + i] = (unsigned char)(content ? content[i] : 'a');
    tar_size += BLOCK + (size + BLOCK - 1) / BLOCK * BLOCK;
}

static void add_file(const char *name, const char *content)
{
    add(name, '0', content ? strlen(content) : STATE_SIZE, content);
}

static void pack(void)
{
    z_stream gzip = {.next_in = tar,
                     .avail_in = (uInt)(tar_size + 2 * BLOCK),
                     .next_out = packed,
                     .avail_out = sizeof packed};
    assert_int_equal(deflateInit2(&gzip, 6, Z_DEFLATED, 16 + MAX_WBITS, 8, 0), Z_OK);
    assert_int_equal(deflate(&gzip, Z_FINISH), Z_STREAM_END);
    packed_size = gzip.total_out;
    deflateEnd(&gzip);
    memset(tar, 0, sizeof tar);
    tar_size = 0;
}

static void pack_snapshot(const char *meta, const char *sums)
{
    add_file("meta.json", meta);
    add_file("state.bin", NULL);
    if (sums)
        add_file("SHA256SUMS", sums);
    pack();
}

static bool passes(size_t size, size_t piece)
{
    struct archive *archive = archive_new(&err);
    bool good = true;
    for (size_t at = 0; good && at < size; at += piece)
        good = archive_feed(archive, packed + at, size - at < piece ? size - at : piece, &err);
    good = good && archive_verify(archive, &err);
    archive_free(archive);
    return good;
}

static void assert_damaged(const char *phrase)
{
    assert_false(passes(packed_size, 100));
    assert_int_equal(err.kind, ERR_REPLY);
    if (!strstr(err.text, phrase))
        fail_msg("no '%s' in: %s", phrase, err.text);
}

static void test_a_whole_snapshot_passes_in_pieces_of_any_size(void **state)
{
    (void)state;
    pack_snapshot("abc", STATE_SUM META_SUM);
    for (size_t piece = 1; piece <= sizeof packed; piece *= 3)
        assert_true(passes(packed_size, piece));
}

static void test_a_snapshot_that_is_cut_or_extended_fails(void **state)
{
    (void)state;
    pack_snapshot("abc", META_SUM STATE_SUM);
    for (size_t missing = 1; missing <= packed_size; missing += missing < 10 ? 1 : 97)
        assert_false(passes(packed_size - missing, 100));
    assert_false(passes(0, 100));
    assert_false(passes(packed_size + 1, 100));
}

static void test_a_flipped_bit_fails(void **state)
{
    (void)state;
    pack_snapshot("abc", META_SUM STATE_SUM);
    packed[packed_size - 6] ^= 1;
    assert_damaged("incorrect data check");
}

static void test_content_must_match_its_checksums(void **state)
{
    (void)state;
    pack_snapshot("abd", META_SUM STATE_SUM);
    assert_damaged("checksum of meta.json");
    pack_snapshot("abc", META_SUM);
    assert_damaged("checksum of state.bin");
    pack_snapshot("abc", NULL);
    assert_damaged("lacks SHA256SUMS");
    add_file("passwd", "x");
    pack_snapshot("abc", META_SUM STATE_SUM);
    assert_damaged("does not belong");
    add_file("SHA256SUMS", NULL);
    pack();
    assert_damaged("overlong");
}

static void test_the_size_of_a_huge_state_comes_from_a_pax_header(void **state)
{
    (void)state;
    const char *record = "16 size=1000000\n";
    add_file("meta.json", "abc");
    add("PaxHeaders.0/state.bin", 'x', strlen(record), record);
    add("state.bin", '0', 0, NULL);
    add_file("SHA256SUMS", META_SUM STATE_SUM);
    pack();
    assert_true(passes(packed_size, 100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_whole_snapshot_passes_in_pieces_of_any_size),
        cmocka_unit_test(test_a_snapshot_that_is_cut_or_extended_fails),
        cmocka_unit_test(test_a_flipped_bit_fails),
        cmocka_unit_test(test_content_must_match_its_checksums),
        cmocka_unit_test(test_the_size_of_a_huge_state_comes_from_a_pax_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
