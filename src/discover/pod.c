#include "discover/source.h"

#include <string.h>

#define ENTRIES_MAX 256 /* of containers, variables, mounts or volumes */

static const struct value *field(const struct values *manifest, const char *list, size_t index,
                                 const char *name)
{
    char key[VALUES_KEY_MAX];
    text_format(key, sizeof key, "%s.%zu.%s", list, index, name);
    return values_find(manifest, key);
}

/* Kubernetes replaces $(NAME) with a variable of the container, and leaves an unknown one. */
static bool add_expanded(const struct values *environment, const char *key,
                         const struct value *value, struct values *out, struct error *err)
{
    struct buffer text = {.limit = OS_PATH_MAX * 16};
    for (const char *at = value->text; *at && !text.failed;) {
        char name[VALUES_KEY_MAX] = "";
        size_t length = text_starts_with(at, "$(") ? strcspn(at + 2, "$)") : 0;
        if (length && at[2 + length] == ')')
            text_copy_n(name, sizeof name, at + 2, length);
        const struct value *variable = name[0] ? values_find(environment, name) : NULL;
        length = variable ? length + 3 : 1 + strcspn(at + 1, "$");
        buffer_append(&text, variable ? variable->text : at,
                      variable ? strlen(variable->text) : length);
        at += length;
    }
    bool ok = text.failed ? error_set(err, ERR_USAGE, "%s: the value is too long", value->origin)
                          : values_add(out, key, buffer_text(&text), value->origin, 0, err);
    buffer_free(&text);
    return ok;
}

static bool read_environment(const struct values *manifest, const char *container,
                             struct values *environment, struct error *err)
{
    char list[VALUES_KEY_MAX];
    values_join(list, container, "env");
    const struct value *name = NULL;
    for (size_t i = 0; i < ENTRIES_MAX && (name = field(manifest, list, i, "name")); i++) {
        const struct value *value = field(manifest, list, i, "value");
        if (value && !add_expanded(environment, name->text, value, environment, err))
            return false;
    }
    return true;
}

static bool add_list(const struct values *manifest, const char *container, const char *name,
                     const struct values *environment, struct values *words, struct error *err)
{
    char prefix[VALUES_KEY_MAX];
    text_format(prefix, sizeof prefix, "%s.%s.", container, name);
    for (size_t i = 0; i < manifest->count; i++)
        if (text_starts_with(manifest->items[i].key, prefix) &&
            !add_expanded(environment, "", &manifest->items[i], words, err))
            return false;
    return true;
}

/* Takes the flags, which may be inside a script: sh -c "exec etcd ...". */
static bool take_flags(const struct values *all, struct values *words, struct error *err)
{
    struct values script = {0};
    bool ok = true;
    for (size_t i = 1; ok && i + 1 < all->count && !script.count; i++)
        if (text_equal(all->items[i].text, "-c") || text_equal(all->items[i].text, "-ec"))
            ok = parse_words(all->items[i + 1].text, all->items[i + 1].origin, &script, err);
    const struct values *from = script.count ? &script : all;
    for (size_t i = 0; ok && i < from->count; i++) {
        const struct value *word = &from->items[i];
        if (words->count || text_starts_with(word->text, script.count ? "--" : "-"))
            ok = values_add(words, "", word->text, word->origin, 0, err);
    }
    values_free(&script);
    return ok;
}

static bool read_mounts(const struct values *manifest, const char *container, struct values *mounts,
                        struct error *err)
{
    char list[VALUES_KEY_MAX];
    struct values volumes = {0};
    const struct value *name = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < ENTRIES_MAX && (name = field(manifest, "spec.volumes", i, "name"));
         i++) {
        const struct value *host = field(manifest, "spec.volumes", i, "hostPath.path");
        ok = !host || values_add(&volumes, name->text, host->text, host->origin, 0, err);
    }
    values_join(list, container, "volumeMounts");
    for (size_t i = 0; ok && i < ENTRIES_MAX && (name = field(manifest, list, i, "name")); i++) {
        char path[OS_PATH_MAX];
        const struct value *host = values_find(&volumes, name->text);
        const struct value *inside = field(manifest, list, i, "mountPath");
        const struct value *below = field(manifest, list, i, "subPath");
        if (host && inside &&
            text_format(path, sizeof path, "%s/%s", host->text, below ? below->text : ""))
            ok = values_add(mounts, inside->text, path, inside->origin, 0, err);
    }
    values_free(&volumes);
    return ok;
}

bool pod_find_etcd(const struct values *manifest, char container[VALUES_KEY_MAX])
{
    for (int exact = 1; exact >= 0; exact--) {
        const struct value *name = NULL;
        for (size_t i = 0;
             i < ENTRIES_MAX && (name = field(manifest, "spec.containers", i, "name")); i++)
            if (exact ? text_equal(name->text, "etcd") : strstr(name->text, "etcd") != NULL)
                return text_format(container, VALUES_KEY_MAX, "spec.containers.%zu", i);
    }
    return false;
}

bool pod_read(const struct values *manifest, const char *name, struct source *source,
              struct error *err)
{
    char container[VALUES_KEY_MAX];
    char workdir[VALUES_KEY_MAX];
    if (!pod_find_etcd(manifest, container))
        return error_set(err, ERR_USAGE, "%s: the pod has no container named etcd", name);
    values_join(workdir, container, "workingDir");
    text_copy(source->workdir, sizeof source->workdir, values_text(manifest, workdir, "/"));
    source->static_pod = true;
    struct values all = {0};
    bool ok = read_environment(manifest, container, &source->environment, err) &&
              add_list(manifest, container, "command", &source->environment, &all, err) &&
              add_list(manifest, container, "args", &source->environment, &all, err) &&
              take_flags(&all, &source->words, err) &&
              read_mounts(manifest, container, &source->mounts, err);
    values_free(&all);
    return ok;
}
