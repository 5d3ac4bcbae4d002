#include "discover/kubelet.h"

#include <stdlib.h>

#include "discover/source.h"
#include "init/install.h"
#include "util/duration.h"

#define CRITICAL_PRIORITY 2000000000
#define USUAL_POD_GRACE "30"

static bool read_time(const struct values *values, const char *key, const char *fallback,
                      int64_t *ms, struct error *err)
{
    return duration_parse(values_text(values, key, fallback), ms, err) ||
           error_wrap(err, "%s", key);
}

static long long read_priority(const struct values *values, const char *key)
{
    return strtoll(values_text(values, key, "0"), NULL, 10);
}

/* A pod is in the highest group that it reaches, or else in the lowest. `ms` stays as it is if
 * there are no groups. */
static bool time_by_groups(const struct values *config, long long priority, int64_t *ms,
                           struct error *err)
{
    long long best = 0;
    for (size_t i = 0;; i++) {
        char key[VALUES_KEY_MAX];
        char time_key[VALUES_KEY_MAX];
        text_format(key, sizeof key, "shutdownGracePeriodByPodPriority.%zu.priority", i);
        text_format(time_key, sizeof time_key,
                    "shutdownGracePeriodByPodPriority.%zu.shutdownGracePeriodSeconds", i);
        if (!values_find(config, key) && !values_find(config, time_key))
            return true;
        long long group = read_priority(config, key);
        if (i > 0 && (best > priority ? group > best : group < best || group > priority))
            continue;
        best = group;
        if (!read_time(config, time_key, "0", ms, err))
            return false;
    }
}

/* The kubelet goes by a static pod's `priority` alone, and not by the name of its class. */
static bool time_by_priority(const struct values *config, long long priority, int64_t *ms,
                             struct error *err)
{
    int64_t all_ms = 0;
    if (!read_time(config, "shutdownGracePeriod", "0", &all_ms, err) ||
        !read_time(config, "shutdownGracePeriodCriticalPods", "0", ms, err))
        return false;
    if (priority < CRITICAL_PRIORITY)
        *ms = duration_max(all_ms - *ms, 0);
    return time_by_groups(config, priority, ms, err);
}

static bool hook_has(const struct values *pod, const char *container, const char *name,
                     const char *fallback, const char *wanted)
{
    char key[VALUES_KEY_MAX];
    text_format(key, sizeof key, "%s.lifecycle.preStop.httpGet.%s", container, name);
    return text_equal(values_text(pod, key, fallback), wanted);
}

bool kubelet_judge_shutdown(const struct values *config, const struct values *pod,
                            struct kubelet_shutdown *shutdown, struct error *err)
{
    char container[VALUES_KEY_MAX];
    shutdown->has_hook = pod_find_etcd(pod, container) &&
                         hook_has(pod, container, "host", "", INSTALL_POD_HOOK_HOST) &&
                         hook_has(pod, container, "port", "", INSTALL_POD_HOOK_PORT) &&
                         hook_has(pod, container, "scheme", "HTTP", "HTTP");
    return read_time(pod, "spec.terminationGracePeriodSeconds", USUAL_POD_GRACE, &shutdown->pod_ms,
                     err) &&
           time_by_priority(config, read_priority(pod, "spec.priority"), &shutdown->kubelet_ms,
                            err);
}

/* The files of --config-dir are laid over that of --config. */
static bool read_config(const struct source *kubelet, const struct values *flags,
                        struct values *config, struct error *err)
{
    char path[OS_PATH_MAX];
    struct values files = {0};
    const struct value *file = values_find(flags, "config");
    const struct value *folder = values_find(flags, "config-dir");
    bool ok = !file || (source_path(kubelet, file, path, err) &&
                        source_parse(kubelet, path, parse_yaml, config, err));
    if (ok && folder)
        ok = source_path(kubelet, folder, path, err) && source_list(path, &files, err);
    for (size_t i = 0; ok && i < files.count; i++)
        ok = !text_ends_with(files.items[i].text, ".conf") ||
             source_parse(kubelet, files.items[i].text, parse_yaml, config, err);
    values_free(&files);
    return ok;
}

bool kubelet_read_shutdown(const struct source *kubelet, const char *manifest,
                           struct kubelet_shutdown *shutdown, struct error *err)
{
    struct values flags = {0};
    struct values config = {0};
    struct values pod = {0};
    *shutdown = (struct kubelet_shutdown){0};
    bool ok =
        parse_flags(&kubelet->words, 0, &flags, err) && read_config(kubelet, &flags, &config, err);
    const char *folder =
        values_text(&flags, "pod-manifest-path", values_text(&config, "staticPodPath", NULL));
    if (folder)
        text_format(shutdown->manifest, sizeof shutdown->manifest, "%s/etcd.yaml", folder);
    else
        text_copy(shutdown->manifest, sizeof shutdown->manifest, manifest);
    ok = ok && source_parse(&(struct source){0}, shutdown->manifest, parse_yaml, &pod, err) &&
         kubelet_judge_shutdown(&config, &pod, shutdown, err);
    values_free(&flags);
    values_free(&config);
    values_free(&pod);
    return ok;
}
