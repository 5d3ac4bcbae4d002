/* The part of HCL 1 that agent configurations use: assignments, blocks with labels, lists, strings,
 * here-documents and three kinds of comment. */
#include <string.h>

#include "discover/parse.h"
#include "os/textfile.h"

struct reader {
    const char *at;
    const char *name;
    size_t line;
    unsigned depth;
    struct buffer token;
    struct values *out;
    struct error *err;
};

static bool read_value(struct reader *reader, const char *key);

static bool fail(struct reader *reader, size_t line, const char *what)
{
    return error_set(reader->err, ERR_SYNTAX, "%s:%zu: %s", reader->name, line, what);
}

/* For what we cannot read, and HCL itself may. */
static bool give_up(struct reader *reader, size_t line, const char *what)
{
    return error_set(reader->err, ERR_USAGE, "%s:%zu: %s", reader->name, line, what);
}

static void advance(struct reader *reader, size_t count)
{
    for (; count > 0; count--)
        reader->line += *reader->at++ == '\n';
}

static bool skip_space(struct reader *reader)
{
    for (;;) {
        advance(reader, strspn(reader->at, " \t\n"));
        const char *at = reader->at;
        if (at[0] == '#' || (at[0] == '/' && at[1] == '/')) {
            reader->at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = at + 2;
            while (*end && (end[0] != '*' || end[1] != '/'))
                end++;
            if (!*end)
                return fail(reader, reader->line, "a comment is not closed");
            advance(reader, (size_t)(end + 2 - at));
        } else {
            return true;
        }
    }
}

static bool is_word_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '-' || c == '.' || c == '+';
}

static bool read_word(struct reader *reader)
{
    const char *start = reader->at;
    while (is_word_character(*reader->at))
        reader->at++;
    buffer_append(&reader->token, start, (size_t)(reader->at - start));
    return reader->at > start;
}

static void append_character(struct buffer *out, uint32_t character)
{
    static const unsigned char LEADS[] = {0, 0, 0xc0, 0xe0, 0xf0};
    unsigned char bytes[4];
    size_t count = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = count - 1; i > 0; i--, character >>= 6)
        bytes[i] = (unsigned char)(0x80 | (character & 0x3f));
    bytes[0] = (unsigned char)(LEADS[count] | character);
    buffer_append(out, bytes, count);
}

static bool read_escape(struct reader *reader)
{
    static const char LETTERS[] = "abfnrtv\\\"";
    static const char MEANINGS[] = "\a\b\f\n\r\t\v\\\"";
    char letter = reader->at[1];
    const char *simple = letter ? strchr(LETTERS, letter) : NULL;
    if (simple) {
        buffer_append(&reader->token, &MEANINGS[simple - LETTERS], 1);
        reader->at += 2;
        return true;
    }
    if (letter >= '0' && letter <= '3' && strspn(reader->at + 1, "01234567") >= 3) {
        const char *octal = reader->at + 1;
        char byte = (char)((octal[0] - '0') << 6 | (octal[1] - '0') << 3 | (octal[2] - '0'));
        reader->at += 4;
        return byte ? buffer_append(&reader->token, &byte, 1)
                    : give_up(reader, reader->line, "a string holds a zero byte");
    }
    size_t count = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    char digits[9] = "";
    uint64_t number = 0;
    for (size_t i = 0; i < count && reader->at[2 + i]; i++)
        digits[i] = reader->at[2 + i];
    if (strlen(digits) < count || !text_to_u64(digits, 16, &number))
        return fail(reader, reader->line, "a backslash starts no known escape; write it twice");
    if (!number || number > 0x10ffff)
        return give_up(reader, reader->line, "an escape stands for a zero byte or no character");
    char byte = (char)number;
    if (letter == 'x')
        buffer_append(&reader->token, &byte, 1);
    else
        append_character(&reader->token, (uint32_t)number);
    reader->at += 2 + count;
    return true;
}

/* Inside ${...}, quotes and line ends belong to the string. */
static bool read_string(struct reader *reader)
{
    size_t line = reader->line;
    size_t braces = 0;
    for (reader->at++; braces || *reader->at != '"';) {
        char c = *reader->at;
        if (!c || (c == '\n' && !braces))
            return fail(reader, line, "a quote is not closed");
        if (c == '\\' && !braces) {
            if (!read_escape(reader))
                return false;
            continue;
        }
        if (c == '{' && (braces || reader->at[-1] == '$'))
            braces++;
        else if (c == '}' && braces)
            braces--;
        buffer_append(&reader->token, &c, 1);
        advance(reader, 1);
    }
    reader->at++;
    return true;
}

static bool read_here_document(struct reader *reader)
{
    size_t line = reader->line;
    const char *anchor = reader->at + (reader->at[2] == '-' ? 3 : 2);
    size_t length = strcspn(anchor, " \t\n");
    reader->at = anchor + strcspn(anchor, "\n");
    while (length > 0 && *reader->at) {
        advance(reader, 1);
        size_t indent = strspn(reader->at, " \t");
        size_t size = strcspn(reader->at, "\n");
        const char *word = reader->at + indent;
        bool ends = strcspn(word, " \t\n") == length && memcmp(word, anchor, length) == 0 &&
                    indent + length + strspn(word + length, " \t") == size;
        if (!ends) {
            buffer_append(&reader->token, reader->at, size);
            buffer_append_text(&reader->token, "\n");
        }
        reader->at += size;
        if (ends)
            return true;
    }
    return fail(reader, line, "a here-document is not closed");
}

static bool read_literal(struct reader *reader)
{
    /* HCL drops an assignment that the file ends in, and the empty items of a list. */
    if (!*reader->at || *reader->at == ',')
        return give_up(reader, reader->line, "expected a value");
    if (!read_word(reader))
        return fail(reader, reader->line,
                    *reader->at == '\'' ? "HCL has no single quotes" : "expected a value");
    const char *word = buffer_text(&reader->token);
    const char *digit = word + (word[0] == '-' || word[0] == '.');
    return (*digit >= '0' && *digit <= '9') || text_equal(word, "true") ||
           text_equal(word, "false") || fail(reader, reader->line, "text needs double quotes");
}

static bool read_scalar(struct reader *reader, const char *key)
{
    size_t line = reader->line;
    buffer_free(&reader->token);
    bool ok = *reader->at == '"'                   ? read_string(reader)
              : text_starts_with(reader->at, "<<") ? read_here_document(reader)
                                                   : read_literal(reader);
    if (ok && reader->token.failed)
        return error_set(reader->err, ERR_SYSTEM, "out of memory");
    return ok && values_add(reader->out, key, buffer_text(&reader->token), reader->name, line,
                            reader->err);
}

/* NAME = VALUE, or NAME "LABEL"... { BODY }. */
static bool read_item(struct reader *reader, const char *parent)
{
    char key[VALUES_KEY_MAX];
    size_t line = reader->line;
    text_copy(key, sizeof key, parent);
    for (unsigned names = 0;; names++) {
        if (names > 0 && *reader->at == '{')
            return read_value(reader, key);
        if (names == 1 && *reader->at == '=') {
            reader->at++;
            return skip_space(reader) && read_value(reader, key);
        }
        buffer_free(&reader->token);
        bool quoted = *reader->at == '"';
        if (names > VALUES_DEPTH_MAX || (unsigned char)*reader->at >= 0x80 ||
            (!names && *reader->at == '='))
            return give_up(reader, line, "expected NAME = VALUE or NAME { ... }");
        if (!quoted && !read_word(reader))
            return fail(reader, line, "expected NAME = VALUE or NAME { ... }");
        if ((quoted && !read_string(reader)) || !skip_space(reader))
            return false;
        char above[VALUES_KEY_MAX];
        text_copy(above, sizeof above, key);
        values_join(key, above, buffer_text(&reader->token));
    }
}

static bool read_element(struct reader *reader, const char *parent, size_t index)
{
    char number[24];
    char key[VALUES_KEY_MAX];
    text_format(number, sizeof number, "%zu", index);
    values_join(key, parent, number);
    return read_value(reader, *reader->at == '{' ? parent : key);
}

/* The inside of a block or list, up to `close`, which is '\0' for the whole file. */
static bool read_sequence(struct reader *reader, const char *key, char close)
{
    size_t line = reader->line;
    for (size_t index = 0; skip_space(reader); index++) {
        if (*reader->at == close)
            return true;
        if (!*reader->at)
            return fail(reader, line, close == '}' ? "a { is not closed" : "a [ is not closed");
        if (!(close == ']' ? read_element(reader, key, index) : read_item(reader, key)) ||
            !skip_space(reader))
            return false;
        reader->at += *reader->at == ',';
    }
    return false;
}

static bool read_value(struct reader *reader, const char *key)
{
    char open = *reader->at;
    if (open != '{' && open != '[')
        return read_scalar(reader, key);
    if (reader->depth == VALUES_DEPTH_MAX)
        return error_set(reader->err, ERR_USAGE, "%s:%zu: nested deeper than the limit of %d",
                         reader->name, reader->line, VALUES_DEPTH_MAX);
    reader->at++;
    reader->depth++;
    size_t outer = reader->out->block;
    reader->out->block = ++reader->out->blocks;
    if (!read_sequence(reader, key, open == '{' ? '}' : ']'))
        return false;
    reader->at++;
    reader->depth--;
    reader->out->block = outer;
    return true;
}

bool parse_hcl(const char *text, const char *name, struct values *out, struct error *err)
{
    if (text[strspn(text, " \t\n")] == '{')
        return parse_hcl_json(text, name, out, err);
    struct reader reader = {text, name, 1, 0, {.limit = 2 * TEXTFILE_MAX}, out, err};
    bool ok = read_sequence(&reader, "", '\0');
    buffer_free(&reader.token);
    return ok;
}
