#include "discover/linux/container_roles.h"

#include <fnmatch.h>
#include <string.h>

#include "discover/container.h"
#include "os/linux/inspect_account.h"
#include "os/linux/linux.h"

#define CGROUPS_MAX ((size_t)256 * 1024)

static const struct {
    const char *pattern;
    enum role role;
} PROGRAMS[] = {
    {"sh", ROLE_SHELL},
    {"bash", ROLE_SHELL},
    {"dash", ROLE_SHELL},
    {"busybox", ROLE_SHELL},
    {"tini*", ROLE_INIT},
    {"dumb-init", ROLE_INIT},
    {"catatonit", ROLE_INIT},
    {"docker-init", ROLE_INIT},
    {"podman-init", ROLE_INIT},
    {"conmon", ROLE_CONMON},
    {"containerd-shim*", ROLE_SHIM},
    {"docker", ROLE_DOCKER},
    {"podman", ROLE_PODMAN},
    {"ctr", ROLE_CTR},
};

static enum role role_by_program(const char *path)
{
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; slash && i < COUNT_OF(PROGRAMS); i++)
        if (fnmatch(PROGRAMS[i].pattern, slash + 1, 0) == 0)
            return PROGRAMS[i].role;
    return ROLE_NONE;
}

enum role role_of(long pid, struct os_facts *facts)
{
    struct os_facts own;
    struct linux_account account;
    struct error ignored;
    struct os_facts *seen = facts ? facts : &own;
    enum role role =
        os_inspect_process(pid, seen, &ignored) ? role_by_program(seen->program) : ROLE_NONE;
    if (role >= ROLE_CONMON &&
        !(seen->program_installed && linux_account_read(pid, &account) && account.uid == 0))
        role = ROLE_NONE;
    if (!facts)
        os_inspect_free(&own);
    return role;
}

const char *role_flag(const struct os_facts *facts, const char *name)
{
    size_t length = strlen(name);
    for (const char *word = NULL; (word = buffer_next_string(&facts->arguments, word));) {
        if (text_equal(word, name))
            return buffer_next_string(&facts->arguments, word);
        if (text_starts_with(word, name) && word[length] == '=')
            return word + length + 1;
    }
    return NULL;
}

bool container_is_another_pod(long pid)
{
    struct buffer its = {.limit = CGROUPS_MAX};
    struct buffer ours = {.limit = CGROUPS_MAX};
    struct error ignored;
    bool found = os_file_read(linux_proc_path(pid, "cgroup").text, &its, &ignored) &&
                 strstr(buffer_text(&its), "kubepods") &&
                 os_file_read("/proc/self/cgroup", &ours, &ignored) &&
                 !text_equal(buffer_text(&its), buffer_text(&ours));
    buffer_free(&its);
    buffer_free(&ours);
    return found;
}
