#include "util/text.h"

#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>

#define DISTANCE_WORD_MAX 64

/* Returns the length of the well-formed character at `text`, or 0. */
static size_t utf8_decode(const char *text, uint32_t *code)
{
    static const uint32_t LEAST[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) {
        *code = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    *code = bytes[0] & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < LEAST[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static void drop_split_character(char *text, size_t length)
{
    size_t start = length;
    while (start > 0 && length - start < 3 && ((unsigned char)text[start - 1] & 0xc0) == 0x80)
        start--;
    uint32_t code = 0;
    if (start > 0 && (unsigned char)text[start - 1] >= 0xc0 &&
        utf8_decode(text + start - 1, &code) == 0)
        text[start - 1] = '\0';
}

bool text_copy_n(char *out, size_t size, const char *text, size_t length)
{
    if (size == 0)
        return false;
    bool fits = length < size;
    size_t kept = fits ? length : size - 1;
    if (kept > 0)
        memmove(out, text, kept);
    out[kept] = '\0';
    if (!fits)
        drop_split_character(out, kept);
    return fits;
}

bool text_copy(char *out, size_t size, const char *text)
{
    return text_copy_n(out, size, text, text ? strlen(text) : 0);
}

bool text_vformat(char *out, size_t size, const char *format, va_list args)
{
    if (size == 0)
        return false;
    int length = vsnprintf(out, size, format, args);
    if (length < 0) {
        out[0] = '\0';
        return false;
    }
    if ((size_t)length >= size)
        drop_split_character(out, size - 1);
    return (size_t)length < size;
}

bool text_format(char *out, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    bool fits = text_vformat(out, size, format, args);
    va_end(args);
    return fits;
}

bool text_append(char *out, size_t size, const char *format, ...)
{
    size_t used = strlen(out);
    va_list args;
    va_start(args, format);
    bool fits = text_vformat(out + used, size - used, format, args);
    va_end(args);
    return fits;
}

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !control && !reorders;
}

void text_make_printable(char *text)
{
    char *out = text;
    while (*text) {
        uint32_t code = 0;
        size_t length = utf8_decode(text, &code);
        if (length > 0 && is_printable(code)) {
            memmove(out, text, length);
            out += length;
        } else {
            *out++ = '?';
        }
        text += length > 0 ? length : 1;
    }
    *out = '\0';
}

void text_copy_printable(char *out, size_t size, const char *text)
{
    text_copy(out, size, text);
    text_make_printable(out);
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

char *text_trim(char *text)
{
    while (is_space(*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && is_space(text[length - 1]))
        text[--length] = '\0';
    return text;
}

bool text_is_set(const char *text)
{
    return text && text[0];
}

bool text_equal(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") == 0;
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool text_equal_nocase(const char *a, const char *b)
{
    a = a ? a : "";
    b = b ? b : "";
    while (*a && lower(*a) == lower(*b)) {
        a++;
        b++;
    }
    return *a == *b;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

bool text_to_u64(const char *text, unsigned base, uint64_t *value)
{
    static const char DIGITS[] = "0123456789abcdef";
    uint64_t total = 0;
    if (!text_is_set(text))
        return false;
    for (; *text; text++) {
        const char *found = memchr(DIGITS, lower(*text), base);
        if (!found)
            return false;
        uint64_t digit = (uint64_t)(found - DIGITS);
        if (total > (UINT64_MAX - digit) / base)
            return false;
        total = total * base + digit;
    }
    *value = total;
    return true;
}

/* wcwidth() depends on the locale, which is "C" under an init system and absent on Windows. */
static size_t character_width(uint32_t code)
{
    static const uint32_t WIDE[][2] = {
        {0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},   {0xf900, 0xfaff},
        {0xff00, 0xff60}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd},
    };
    if (code >= 0x300 && code <= 0x36f)
        return 0;
    for (size_t i = 0; i < COUNT_OF(WIDE); i++)
        if (code >= WIDE[i][0] && code <= WIDE[i][1])
            return 2;
    return 1;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text) {
        uint32_t code = 0;
        size_t length = utf8_decode(text, &code);
        width += length > 0 ? character_width(code) : 1;
        text += length > 0 ? length : 1;
    }
    return width;
}

size_t text_distance(const char *a, const char *b)
{
    size_t row[DISTANCE_WORD_MAX + 1];
    size_t columns = strlen(b);
    if (columns > DISTANCE_WORD_MAX)
        return SIZE_MAX;
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            size_t replace = diagonal + (size_t)(lower(a[i]) != lower(b[j - 1]));
            size_t insert = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replace < insert ? replace : insert;
        }
    }
    return row[columns];
}

void text_wipe(void *secret, size_t size)
{
    OPENSSL_cleanse(secret, size);
}
