#include "run/snapshot.h"

#include "os/file.h"
#include "os/system.h"
#include "util/duration.h"
#include "util/log.h"

#define PROGRESS_EVERY_MS 200

struct saving {
    struct os_draft *draft;
    uint64_t size;
    int64_t shown;
};

struct size_text {
    char text[32];
};

static struct size_text size_show(uint64_t bytes)
{
    static const char *const UNITS[] = {"KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(UNITS); unit++)
        amount /= 1024;
    struct size_text shown;
    text_format(shown.text, sizeof shown.text, "%.1f %s", amount, UNITS[unit]);
    return shown;
}

static bool take_bytes(void *context, const void *data, size_t size, uint64_t total,
                       struct error *err)
{
    struct saving *saving = context;
    saving->size += size;
    if (os_clock_ms() - saving->shown >= PROGRESS_EVERY_MS) {
        saving->shown = os_clock_ms();
        log_progress("saving a snapshot: %s%s%s", size_show(saving->size).text, total ? " of " : "",
                     total ? size_show(total).text : "");
    }
    return os_draft_write(saving->draft, data, size, err);
}

bool snapshot_save(struct backend *backend, const char *path, int64_t idle_ms, struct error *err)
{
    if (!backend->ops->cluster.snapshot)
        return error_set(err, ERR_UNSUPPORTED, "%s has no snapshots", backend->ops->name);
    int64_t began = os_clock_ms();
    struct saving saving = {.draft = os_draft_open(path, 0600, err), .shown = began};
    if (!saving.draft)
        return false;
    log_progress("waiting for a snapshot");
    struct snapshot_sink sink = {.write = take_bytes, .context = &saving};
    bool verified = backend->ops->cluster.snapshot(backend, idle_ms, &sink, err);
    log_progress("%s", "");
    if (!verified) {
        os_draft_discard(saving.draft);
        return false;
    }
    if (!os_draft_commit(saving.draft, err))
        return false;
    log_info("saved and verified a snapshot of %s in %s: %s", size_show(saving.size).text,
             duration_show(os_clock_ms() - began).text, path);
    return true;
}
