#include <jansson.h>
#include <string.h>

#include "discover/parse.h"
#include "util/buffer.h"

#define BLANKS " \t\r\n"
#define PUNCTUATION BLANKS "[]{},:"

struct walk {
    const char *name;
    struct values *out;
    struct error *err;
};

static bool add_scalar(const struct walk *walk, const char *key, const json_t *node)
{
    char number[40];
    const char *text = json_is_true(node) ? "true" : "false";
    if (json_is_null(node))
        return true;
    if (json_is_string(node))
        text = json_string_value(node);
    if (json_is_number(node)) {
        text_format(number, sizeof number, "%.17g", json_number_value(node));
        text = number;
    }
    return values_add(walk->out, key, text, walk->name, 0, walk->err);
}

static bool add_node(const struct walk *walk, const char *key, json_t *node)
{
    char below[VALUES_KEY_MAX];
    if (!json_is_object(node) && !json_is_array(node))
        return add_scalar(walk, key, node);
    size_t outer = walk->out->block;
    walk->out->block = ++walk->out->blocks;
    for (void *at = json_object_iter(node); at; at = json_object_iter_next(node, at)) {
        values_join(below, key, json_object_iter_key(at));
        if (!add_node(walk, below, json_object_iter_value(at)))
            return false;
    }
    for (size_t i = 0; i < json_array_size(node); i++) {
        char number[24];
        json_t *element = json_array_get(node, i);
        text_format(number, sizeof number, "%zu", i);
        values_join(below, key, number);
        if (!add_node(walk, json_is_object(element) ? key : below, element))
            return false;
    }
    walk->out->block = outer;
    return true;
}

/* Before any tree is built, which takes a hundred times the memory of "[]". */
static bool check_limits(const char *text, const char *name, struct error *err)
{
    size_t line = 1;
    size_t nodes = 0;
    int depth = 0;
    bool quoted = false;
    for (const char *at = text; *at; at++) {
        line += *at == '\n';
        if (*at == '"')
            quoted = !quoted;
        else if (quoted)
            at += at[0] == '\\' && at[1];
        else if (*at == '}' || *at == ']')
            depth--;
        else if ((*at == '{' || *at == '[') && ++depth > VALUES_DEPTH_MAX)
            return error_set(err, ERR_USAGE, "%s:%zu: nested deeper than the limit of %d", name,
                             line, VALUES_DEPTH_MAX);
        else if (*at == ',' && ++nodes > VALUES_MAX)
            return error_set(err, ERR_USAGE, "%s:%zu: over the limit of %d values", name, line,
                             VALUES_MAX);
    }
    return true;
}

/* Go also takes a zero byte, half a surrogate pair, bytes that are not UTF-8, and any number. */
static bool go_rejects(const json_error_t *problem)
{
    enum json_error_code code = json_error_code(problem);
    return code == json_error_premature_end_of_input || code == json_error_end_of_input_expected ||
           (code == json_error_invalid_syntax &&
            !text_starts_with(problem->text, "invalid Unicode"));
}

/* HCL stops without a word at a missing comma or brace, but not inside a string. */
static bool hcl_rejects(const json_error_t *problem)
{
    return (text_starts_with(problem->text, "unexpected newline") ||
            text_starts_with(problem->text, "premature end of input")) &&
           !strstr(problem->text, "${");
}

static bool read_json(const char *text, const char *name, size_t flags,
                      bool (*rejects)(const json_error_t *), struct values *out, struct error *err)
{
    json_error_t problem;
    if (!text[strspn(text, " \t\n")])
        return true;
    if (!check_limits(text, name, err))
        return false;
    json_t *root = json_loads(text, JSON_DECODE_INT_AS_REAL | flags, &problem);
    if (!root) {
        enum error_kind kind = rejects(&problem) ? ERR_SYNTAX : ERR_USAGE;
        char *quotation = strstr(problem.text, " near ");
        if (quotation)
            *quotation = '\0';
        return error_set(err, kind, "%s:%d: not valid JSON: %s", name, problem.line, problem.text);
    }
    struct walk walk = {name, out, err};
    bool ok = json_is_object(root) ? add_node(&walk, "", root)
                                   : error_set(err, ERR_SYNTAX, "%s:1: expected an object", name);
    json_decref(root);
    return ok;
}

bool parse_json(const char *text, const char *name, struct values *out, struct error *err)
{
    return read_json(text, name, 0, go_rejects, out, err);
}

/* The length of the string, number or word at `at`, and else 1. */
static size_t token_length(const char *at)
{
    size_t length = 1;
    if (*at != '"')
        return strchr(PUNCTUATION, *at) ? 1 : strcspn(at, PUNCTUATION "\"");
    while (at[length] && at[length] != '"')
        length += at[length] == '\\' && at[length + 1] ? 2 : 1;
    return length + (at[length] == '"');
}

/* HCL takes a comma after an object's last item, and any number of them, or none, between the items
 * of a list. This gives the text with just those that JSON wants, on the same lines. */
static void mend_commas(const char *text, struct buffer *out)
{
    uint64_t lists = 0; /* a bit for each level, the innermost lowest: is it a list? */
    bool after_item = false;
    for (const char *at = text; *at; at += token_length(at)) {
        bool blank = strchr(BLANKS, *at);
        if (*at == ',' && ((lists & 1) || (after_item && at[1 + strspn(at + 1, BLANKS)] == '}')))
            continue;
        if ((lists & 1) && after_item && !blank && *at != ']')
            buffer_append_text(out, ",");
        buffer_append(out, at, token_length(at));
        if (*at == '[' || *at == '{')
            lists = lists << 1 | (*at == '[');
        else if (*at == ']' || *at == '}')
            lists >>= 1;
        after_item = blank ? after_item : !strchr("[{,:", *at);
    }
}

bool parse_hcl_json(const char *text, const char *name, struct values *out, struct error *err)
{
    struct buffer mended = {.limit = 2 * strlen(text) + 1};
    mend_commas(text, &mended);
    bool ok = mended.failed ? error_set(err, ERR_SYSTEM, "out of memory")
                            : read_json(buffer_text(&mended), name, JSON_DISABLE_EOF_CHECK,
                                        hcl_rejects, out, err);
    buffer_free(&mended);
    return ok;
}
