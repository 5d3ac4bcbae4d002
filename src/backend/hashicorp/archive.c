#include "backend/hashicorp/archive.h"

#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "util/sha256.h"

#define BLOCK 512
#define NAME_SIZE 100
#define SIZE_OFFSET 124
#define SIZE_DIGITS 12
#define TYPE_OFFSET 156
#define GZIP_ONLY (16 + MAX_WBITS)
#define NOTES_MAX 1024

enum part {
    PART_META,
    PART_STATE,
    PART_SUMS,
    PART_EXTENDED, /* a pax header, which Go writes for a file of 8 GiB or more */
    PART_SEALED,   /* Vault's copy of the checksums, which only its seal can read */
};

static const char *const NAMES[] = {
    [PART_META] = "meta.json", [PART_STATE] = "state.bin", [PART_SUMS] = "SHA256SUMS"};

struct archive {
    z_stream gzip;
    bool gzip_ended;
    bool tar_ended;
    struct sha256 *hash; /* of the part in hand */

    unsigned char header[BLOCK];
    size_t header_length;
    enum part part;
    uint64_t remaining; /* of the part in hand */
    size_t padding;     /* that follows it */
    uint64_t extended_size;

    bool seen[COUNT_OF(NAMES)];
    char digests[PART_SUMS][2 * SHA256_SIZE + 1];
    char sums[NOTES_MAX];
    char extended[NOTES_MAX];
    size_t notes_length;
};

static bool damaged(struct error *err, const char *how)
{
    return error_set(err, ERR_REPLY, "the snapshot is damaged: %s", how);
}

struct archive *archive_new(struct error *err)
{
    struct archive *archive = calloc(1, sizeof *archive);
    if (archive && inflateInit2(&archive->gzip, GZIP_ONLY) == Z_OK)
        return archive;
    archive_free(archive);
    error_set(err, ERR_SYSTEM, "out of memory");
    return NULL;
}

void archive_free(struct archive *archive)
{
    if (!archive)
        return;
    inflateEnd(&archive->gzip);
    sha256_free(archive->hash);
    free(archive);
}

static bool no_sha256(struct error *err)
{
    return error_set(err, ERR_SYSTEM, "libcrypto cannot compute SHA-256");
}

/* Is it short, and kept whole? */
static bool is_note(enum part part)
{
    return part == PART_SUMS || part == PART_EXTENDED;
}

static bool end_part(struct archive *archive, struct error *err)
{
    if (archive->part == PART_SEALED)
        return true;
    if (archive->part == PART_EXTENDED) {
        const char *record = strstr(archive->extended, " size=");
        archive->extended_size = record ? strtoull(record + strlen(" size="), NULL, 10) : 0;
        return true;
    }
    archive->seen[archive->part] = true;
    if (archive->part == PART_SUMS)
        return true;
    unsigned char digest[SHA256_SIZE];
    if (!sha256_finish(archive->hash, digest))
        return no_sha256(err);
    for (size_t i = 0; i < SHA256_SIZE; i++)
        text_format(&archive->digests[archive->part][2 * i], 3, "%02x", digest[i]);
    return true;
}

static bool begin_part(struct archive *archive, struct error *err)
{
    char name[NAME_SIZE + 1] = "";
    char octal[SIZE_DIGITS + 1] = "";
    memcpy(name, archive->header, NAME_SIZE);
    memcpy(octal, archive->header + SIZE_OFFSET, SIZE_DIGITS);
    archive->header_length = 0;
    archive->tar_ended = name[0] == '\0';
    if (archive->tar_ended)
        return true;

    size_t part = 0;
    while (part < COUNT_OF(NAMES) && !text_equal(name, NAMES[part]))
        part++;
    if (archive->header[TYPE_OFFSET] == 'x')
        part = PART_EXTENDED;
    else if (text_equal(name, "SHA256SUMS.sealed"))
        part = PART_SEALED;
    else if (part == COUNT_OF(NAMES) || archive->seen[part])
        return damaged(err, "it holds a file that does not belong there");
    archive->part = (enum part)part;
    archive->remaining = archive->extended_size ? archive->extended_size : strtoull(octal, NULL, 8);
    archive->padding = (size_t)((BLOCK - archive->remaining % BLOCK) % BLOCK);
    archive->extended_size = 0;
    archive->notes_length = 0;
    memset(archive->extended, 0, sizeof archive->extended);
    if (is_note(archive->part) && archive->remaining >= NOTES_MAX)
        return damaged(err, "its list of checksums, or a header, is overlong");
    sha256_free(archive->hash);
    if (!(archive->hash = sha256_new()))
        return no_sha256(err);
    return archive->remaining > 0 || end_part(archive, err);
}

static bool take_content(struct archive *archive, const unsigned char *data, size_t size,
                         struct error *err)
{
    if (is_note(archive->part)) {
        char *notes = archive->part == PART_SUMS ? archive->sums : archive->extended;
        memcpy(notes + archive->notes_length, data, size);
        archive->notes_length += size;
    } else if (!sha256_add(archive->hash, data, size)) {
        return no_sha256(err);
    }
    archive->remaining -= size;
    return archive->remaining > 0 || end_part(archive, err);
}

static size_t at_most(size_t size, uint64_t limit)
{
    return size < limit ? size : (size_t)limit;
}

static bool feed_tar(struct archive *archive, const unsigned char *data, size_t size,
                     struct error *err)
{
    for (size_t taken = 0; size > 0 && !archive->tar_ended; data += taken, size -= taken) {
        if (archive->remaining > 0) {
            taken = at_most(size, archive->remaining);
            if (!take_content(archive, data, taken, err))
                return false;
        } else if (archive->padding > 0) {
            taken = at_most(size, archive->padding);
            archive->padding -= taken;
        } else {
            taken = at_most(size, BLOCK - archive->header_length);
            memcpy(archive->header + archive->header_length, data, taken);
            archive->header_length += taken;
            if (archive->header_length == BLOCK && !begin_part(archive, err))
                return false;
        }
    }
    return true;
}

bool archive_feed(struct archive *archive, const void *data, size_t size, struct error *err)
{
    unsigned char plain[16384];
    z_stream *gzip = &archive->gzip;
    gzip->next_in = data;
    for (bool full = false; size > 0 || full; full = gzip->avail_out == 0 && !archive->gzip_ended) {
        if (archive->gzip_ended)
            return damaged(err, "something follows its end");
        uInt offered = gzip->avail_in = (uInt)at_most(size, sizeof plain);
        gzip->next_out = plain;
        gzip->avail_out = sizeof plain;
        int result = inflate(gzip, Z_NO_FLUSH);
        gzip->next_out = NULL;
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
            return damaged(err, gzip->msg ? gzip->msg : "it cannot be unpacked");
        archive->gzip_ended = result == Z_STREAM_END;
        size -= offered - gzip->avail_in;
        if (!feed_tar(archive, plain, sizeof plain - gzip->avail_out, err))
            return false;
    }
    return true;
}

bool archive_verify(const struct archive *archive, struct error *err)
{
    if (!archive->gzip_ended || !archive->tar_ended)
        return damaged(err, "it is cut short");
    for (size_t part = 0; part < COUNT_OF(NAMES); part++)
        if (!archive->seen[part])
            return error_set(err, ERR_REPLY, "the snapshot is damaged: it lacks %s", NAMES[part]);
    for (size_t part = 0; part < PART_SUMS; part++) {
        char line[128];
        text_format(line, sizeof line, "%s  %s\n", archive->digests[part], NAMES[part]);
        if (!strstr(archive->sums, line))
            return error_set(err, ERR_REPLY, "the snapshot is damaged: the checksum of %s is wrong",
                             NAMES[part]);
    }
    return true;
}
