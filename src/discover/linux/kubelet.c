#include "discover/kubelet.h"

#include <stdlib.h>
#include <string.h>

#include "init/systemd/systemd.h"
#include "init/systemd/systemd_properties.h"
#include "os/file.h"
#include "util/duration.h"

#define REQUEST_KEY "\nInhibitDelayMaxSec="
#define POD_LOGS "/var/log/pods"

long kubelet_delayer(void)
{
    return systemd_shutdown_delayer("kubelet");
}

enum init_stop_reason kubelet_delayed(void)
{
    char kind[SYSTEMD_KIND_MAX];
    if (!systemd_shutdown_is_delayed())
        return INIT_STOP_NONE;
    systemd_shutdown_kind(kind);
    if (text_equal(kind, "poweroff"))
        return INIT_STOP_POWEROFF;
    return text_equal(kind, "halt") ? INIT_STOP_STOP : INIT_STOP_REBOOT;
}

bool kubelet_read_delay(struct kubelet_delay *delay)
{
    char text[256] = "";
    size_t size = sizeof text - 1;
    struct error ignored;
    const char *line = os_file_read_start(KUBELET_LOGIND_FILE, text, &size, &ignored)
                           ? strstr(text, REQUEST_KEY)
                           : NULL;
    long long seconds = line ? strtoll(line + strlen(REQUEST_KEY), NULL, 10) : 0;
    delay->requested_ms = seconds > 0 && seconds <= INT32_MAX ? SECONDS(seconds) : 0;
    return systemd_shutdown_delay_limit(&delay->allowed_ms, &ignored);
}

struct pod_search {
    char part[128];
    bool found;
};

static bool look_at_pod(void *context, const char *folder)
{
    struct pod_search *search = context;
    search->found = strstr(folder, search->part) != NULL;
    return !search->found;
}

/* A pod's folder of logs is named NAMESPACE_POD_UID. */
bool kubelet_has_run(const char *deployment)
{
    struct pod_search search = {0};
    struct error ignored;
    text_format(search.part, sizeof search.part, "_%s-", deployment);
    (void)os_folder_list(POD_LOGS, look_at_pod, &search, &ignored);
    return search.found;
}
