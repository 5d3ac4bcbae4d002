#include "discover/source.h"

#include <stdlib.h>
#include <string.h>

#include "init/next_start.h"
#include "os/inspect.h"
#include "os/textfile.h"

void source_free(struct source *source)
{
    values_free(&source->words);
    values_free(&source->environment);
    values_free(&source->files);
    values_free(&source->mounts);
}

bool source_add_environment(struct source *source, const struct buffer *list, const char *origin,
                            struct error *err)
{
    for (size_t at = 0; at < list->length; at += strlen(list->data + at) + 1) {
        char name[VALUES_KEY_MAX];
        const char *entry = list->data + at;
        size_t length = strcspn(entry, "=");
        if (entry[length] && text_copy_n(name, sizeof name, entry, length) &&
            !values_add(&source->environment, name, entry + length + 1, origin, 0, err))
            return false;
    }
    return true;
}

const char *source_file_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/' || *path == '\\')
            name = path + 1;
    return name;
}

bool source_is_absolute(const char *path)
{
    return path[0] == '/' || path[0] == '\\' ||
           (path[0] && path[1] == ':' && (path[2] == '/' || path[2] == '\\'));
}

static bool through_mounts(const struct values *mounts, const char *path, char out[OS_PATH_MAX])
{
    const char *host = "";
    size_t best = 0;
    for (size_t i = 0; i < mounts->count; i++) {
        const char *inside = mounts->items[i].key;
        size_t length = strlen(inside);
        while (length > 0 && inside[length - 1] == '/')
            length--;
        if (length >= best && strncmp(path, inside, length) == 0 &&
            (path[length] == '/' || !path[length])) {
            host = mounts->items[i].text;
            best = length;
        }
    }
    int kept = (int)strlen(host) - text_ends_with(host, "/");
    return text_format(out, OS_PATH_MAX, "%.*s%s", kept, host, path + best);
}

bool source_path(const struct source *source, const struct value *named, char out[OS_PATH_MAX],
                 struct error *err)
{
    char whole[OS_PATH_MAX];
    const char *path = named->text;
    bool relative = !source_is_absolute(path);
    if (relative && !source->workdir[0])
        return error_set(err, ERR_USAGE,
                         "%s: the path is relative, and the server's working directory is unknown",
                         named->origin);
    while (relative && text_starts_with(path, "./"))
        path += 2;
    const char *slash = relative && !text_ends_with(source->workdir, "/") ? "/" : "";
    bool fits =
        text_format(whole, sizeof whole, "%s%s%s", relative ? source->workdir : "", slash, path) &&
        (source->pid ? os_inspect_path(source->pid, whole, out, OS_PATH_MAX)
                     : through_mounts(&source->mounts, whole, out));
    return fits || error_set(err, ERR_USAGE, "%s: the path is too long", named->origin);
}

/* Is there a lone CR, a page break or a byte-order mark past the start? The servers' readers and
 * ours differ on which of those end a line or are blank. */
static bool has_odd_blanks(const struct buffer *raw)
{
    const char *text = buffer_text(raw);
    for (size_t i = 0; i < raw->length; i++)
        if ((text[i] == '\r' && text[i + 1] != '\n') || text[i] == '\v' || text[i] == '\f' ||
            (i > 0 && text_starts_with(text + i, "\xef\xbb\xbf")))
            return true;
    return false;
}

static bool read_text(const struct source *source, const char *path, struct buffer *text, bool *odd,
                      struct error *err)
{
    struct buffer raw = {.limit = TEXTFILE_MAX};
    *text = (struct buffer){0};
    /* What a server read from a pipe is gone, and reading it again could take a write from it. */
    if (source->pid && os_inspect_file(path, NULL) == OS_PATH_OTHER &&
        !text_equal(path, "/dev/null"))
        return error_set(err, ERR_USAGE, "%s is not a file that can be read again", path);
    bool ok = (source->confined ? os_inspect_read(source->pid, path, &raw, err)
                                : os_file_read(path, &raw, err)) &&
              textfile_decode(raw.data, raw.length, path, text, err);
    if (!ok && err->kind == ERR_SYSTEM && source->keeps_rights &&
        !os_inspect_may_read(source->pid, path))
        error_set(err, ERR_DENIED, "the server's account may not read %s", path);
    *odd = has_odd_blanks(&raw);
    buffer_free(&raw);
    return ok;
}

bool source_read(const struct source *source, const char *path, struct buffer *text,
                 struct error *err)
{
    bool odd = false;
    return read_text(source, path, text, &odd, err);
}

bool source_parse(const struct source *source, const char *path, parse_function *parse,
                  struct values *out, struct error *err)
{
    struct buffer text;
    bool odd = false;
    bool ok =
        read_text(source, path, &text, &odd, err) && parse(buffer_text(&text), path, out, err);
    if (source->on_file)
        source->on_file(source->context, path, buffer_text(&text));
    buffer_free(&text);
    if (!ok && (odd || !init_next_start_sees(path)))
        err->kind = ERR_USAGE;
    return ok;
}

struct listing {
    const char *folder;
    size_t seen;
    struct values *files;
    struct error *err;
    bool ok;
};

static bool list_one(void *context, const char *name)
{
    struct listing *listing = context;
    char path[OS_PATH_MAX];
    const char *slash = text_ends_with(listing->folder, "/") ? "" : "/";
    if (++listing->seen > SOURCE_FOLDER_MAX)
        listing->ok = error_set(listing->err, ERR_USAGE, "%s is over the limit of %d files",
                                listing->folder, SOURCE_FOLDER_MAX);
    else if (text_format(path, sizeof path, "%s%s%s", listing->folder, slash, name) &&
             os_inspect_file(path, NULL) == OS_PATH_FILE)
        listing->ok = values_add(listing->files, "", path, listing->folder, 0, listing->err);
    return listing->ok;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(((const struct value *)a)->text, ((const struct value *)b)->text);
}

bool source_list(const char *folder, struct values *files, struct error *err)
{
    size_t first = files->count;
    struct listing listing = {folder, 0, files, err, true};
    if (!os_folder_list(folder, list_one, &listing, err) || !listing.ok)
        return false;
    if (files->count > first)
        qsort(files->items + first, files->count - first, sizeof *files->items, by_text);
    return true;
}

static parse_function *parser_by_name(const char *path)
{
    return text_ends_with(path, ".json") ? parse_json : parse_hcl;
}

static bool has_agent_ending(const char *path)
{
    return text_ends_with(path, ".hcl") || text_ends_with(path, ".json");
}

/* Consul may pass over a file of no known format, and Nomad does over an editor's lock file. */
static bool parse_agent_file(const struct source *source, const char *path,
                             const struct agent_format *format, struct values *out,
                             struct error *err)
{
    if (source_parse(source, path, format->parse ? format->parse : parser_by_name(path), out, err))
        return true;
    bool may_be_skipped = (!format->parse && !has_agent_ending(path)) ||
                          text_starts_with(source_file_name(path), ".#");
    if (err->kind == ERR_SYNTAX && may_be_skipped)
        err->kind = ERR_USAGE;
    return false;
}

bool source_parse_agent(const struct source *source, const struct value *named,
                        const struct agent_format *format, struct values *out, struct error *err)
{
    char path[OS_PATH_MAX] = "";
    if (!source_path(source, named, path, err))
        return false;
    if (os_inspect_file(path, NULL) != OS_PATH_FOLDER)
        return parse_agent_file(source, path, format, out, err);
    if (source->confined && !os_inspect_may_read(source->pid, path))
        return error_set(err, source->keeps_rights ? ERR_DENIED : ERR_SYSTEM,
                         "the account of pid %ld may not read %s", source->pid, path);
    if (source->on_file)
        source->on_file(source->context, path, NULL);
    struct values files = {0};
    bool ok = source_list(path, &files, err);
    for (size_t i = 0; ok && i < files.count; i++) {
        const char *file = files.items[i].text;
        if (format->any_name || has_agent_ending(file))
            ok = parse_agent_file(source, file, format, out, err);
    }
    values_free(&files);
    return ok;
}
