#include <string.h>
#include <yaml.h>

#include "discover/parse.h"

#define ANCHORS_MAX 1000

struct walk {
    yaml_document_t document;
    const char *name;
    size_t visits; /* an alias counts each time, so a few lines cannot unfold into millions */
    struct values *out;
    struct error *err;
};

static bool start(yaml_parser_t *parser, const char *text, struct error *err)
{
    if (!yaml_parser_initialize(parser))
        return error_set(err, ERR_SYSTEM, "out of memory");
    yaml_parser_set_input_string(parser, (const unsigned char *)text, strlen(text));
    return true;
}

static bool explain(const yaml_parser_t *parser, const char *text, const char *name,
                    struct error *err)
{
    size_t line = parser->problem_mark.line + 1;
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset && text[i];
         i++)
        line += text[i] == '\n';
    /* Go's reader is a port of libyaml's, but for the part that ties aliases to anchors, and for a
     * colon in a bare word between brackets. */
    bool shared = parser->error != YAML_COMPOSER_ERROR && parser->error != YAML_MEMORY_ERROR &&
                  !text_equal(parser->problem, "found unexpected ':'");
    return error_set(err, shared ? ERR_SYNTAX : ERR_USAGE, "%s:%zu: not valid YAML: %s", name, line,
                     parser->problem ? parser->problem : "out of memory");
}

static bool too_deep(const char *name, const yaml_mark_t *mark, struct error *err)
{
    return error_set(err, ERR_USAGE, "%s:%zu: nested deeper than the limit of %d", name,
                     mark->line + 1, VALUES_DEPTH_MAX);
}

static bool too_many(const char *name, const yaml_mark_t *mark, struct error *err)
{
    return error_set(err, ERR_USAGE, "%s:%zu: over the limit of %d values or %d anchors", name,
                     mark->line + 1, VALUES_MAX, ANCHORS_MAX);
}

/* Goes over the tokens before a document is built, since libyaml's time grows with the square of
 * the depth and of the number of anchors. */
static bool check_limits(const char *text, const char *name, struct error *err)
{
    yaml_parser_t parser;
    if (!start(&parser, text, err))
        return false;
    int depth = 0;
    size_t anchors = 0;
    bool ok = true;
    yaml_token_type_t type = YAML_STREAM_START_TOKEN;
    for (size_t tokens = 0; ok && type != YAML_STREAM_END_TOKEN; tokens++) {
        yaml_token_t token;
        if (!yaml_parser_scan(&parser, &token))
            break; /* loading will say why */
        type = token.type;
        depth += type == YAML_BLOCK_SEQUENCE_START_TOKEN ||
                 type == YAML_BLOCK_MAPPING_START_TOKEN || type == YAML_FLOW_SEQUENCE_START_TOKEN ||
                 type == YAML_FLOW_MAPPING_START_TOKEN;
        depth -=
            depth > 0 && (type == YAML_BLOCK_END_TOKEN || type == YAML_FLOW_MAPPING_END_TOKEN ||
                          type == YAML_FLOW_SEQUENCE_END_TOKEN);
        anchors += type == YAML_ANCHOR_TOKEN || type == YAML_TAG_DIRECTIVE_TOKEN;
        if (depth > VALUES_DEPTH_MAX)
            ok = too_deep(name, &token.start_mark, err);
        else if (anchors > ANCHORS_MAX || tokens > (size_t)4 * VALUES_MAX)
            ok = too_many(name, &token.start_mark, err);
        yaml_token_delete(&token);
    }
    yaml_parser_delete(&parser);
    return ok;
}

static const char *scalar_text(const yaml_node_t *node)
{
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "";
}

static bool is_null(const yaml_node_t *scalar)
{
    return scalar->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (text_equal(scalar_text(scalar), "~") || text_equal_nocase(scalar_text(scalar), "null"));
}

static bool add_node(struct walk *walk, const char *key, int index, int depth);

/* What "<<" merges in comes first, so that the mapping's own keys win. */
static bool add_pairs(struct walk *walk, const char *key, const yaml_node_t *node, int depth,
                      bool merges)
{
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        char below[VALUES_KEY_MAX];
        const char *name = scalar_text(yaml_document_get_node(&walk->document, pair->key));
        if (text_equal(name, "<<") != merges)
            continue;
        values_join(below, key, name);
        if (!add_node(walk, merges ? key : below, pair->value, depth + 1))
            return false;
    }
    return true;
}

static bool add_node(struct walk *walk, const char *key, int index, int depth)
{
    const yaml_node_t *node = yaml_document_get_node(&walk->document, index);
    if (!node)
        return true;
    if (depth > VALUES_DEPTH_MAX)
        return too_deep(walk->name, &node->start_mark, walk->err);
    if (++walk->visits > VALUES_MAX)
        return too_many(walk->name, &node->start_mark, walk->err);
    if (node->type == YAML_MAPPING_NODE)
        return add_pairs(walk, key, node, depth, true) && add_pairs(walk, key, node, depth, false);
    if (node->type == YAML_SCALAR_NODE)
        return values_add(walk->out, key, is_null(node) ? "" : scalar_text(node), walk->name,
                          node->start_mark.line + 1, walk->err);
    const yaml_node_item_t *first = node->data.sequence.items.start;
    for (const yaml_node_item_t *item = first; item < node->data.sequence.items.top; item++) {
        char number[24];
        char below[VALUES_KEY_MAX];
        text_format(number, sizeof number, "%zu", (size_t)(item - first));
        values_join(below, key, number);
        if (!add_node(walk, below, *item, depth + 1))
            return false;
    }
    return true;
}

bool parse_yaml(const char *text, const char *name, struct values *out, struct error *err)
{
    yaml_parser_t parser;
    struct walk walk = {.name = name, .out = out, .err = err};
    if (!check_limits(text, name, err) || !start(&parser, text, err))
        return false;
    bool ok = yaml_parser_load(&parser, &walk.document);
    if (ok) {
        const yaml_node_t *root = yaml_document_get_root_node(&walk.document);
        if (root && root->type == YAML_MAPPING_NODE)
            ok = add_node(&walk, "", 1, 0);
        else if (root && (root->type != YAML_SCALAR_NODE || (*scalar_text(root) && !is_null(root))))
            ok = error_set(err, ERR_SYNTAX, "%s:%zu: expected lines of KEY: VALUE", name,
                           root->start_mark.line + 1);
        yaml_document_delete(&walk.document);
    } else {
        explain(&parser, text, name, err);
    }
    yaml_parser_delete(&parser);
    return ok;
}
