/* The readers of each format. They take text from textfile_decode(), touch no file, and add to
 * `out`. A failure has `name` and the line, and never repeats a value, which may be a secret. It is
 * ERR_SYNTAX if the servers' own reader of that format is sure to fail too, and else ERR_USAGE. */
#ifndef BOWOUT_DISCOVER_PARSE_H
#define BOWOUT_DISCOVER_PARSE_H

#include "discover/values.h"

typedef bool parse_function(const char *text, const char *name, struct values *out,
                            struct error *err);

/* NAME=value lines, as systemd's EnvironmentFile reads them, and with a shell's `export` and
 * comments after a value. Nothing is expanded or run. */
parse_function parse_environment;

/* A command line, split at white space outside quotes. Each word has the key "". */
parse_function parse_words;

/* HCL 1, as Consul and Nomad read it: text that opens with a brace is JSON. In both, a list of
 * blocks is one block, and other lists give KEY.0, KEY.1 and so on. */
parse_function parse_hcl;
parse_function parse_json;
/* JSON that the server reads with HCL's reader, which passes over most mistakes. */
parse_function parse_hcl_json;

/* The first document. Every list gives KEY.0, KEY.1 and so on. */
parse_function parse_yaml;

/* Go's flags, from words[first] on: -name, --name, --name=value or --name value. The key is the
 * name without its dashes, and a flag with no value is "true". */
bool parse_flags(const struct values *words, size_t first, struct values *out, struct error *err);

#endif
