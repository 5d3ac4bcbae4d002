/* Which process stands for which container. A client is no ancestor of its container, so its
 * command line has to say which that is. */
#include <string.h>

#include "discover/container.h"
#include "discover/linux/container_roles.h"
#include "init/systemd/systemd.h"
#include "os/linux/linux.h"

#define SHORT_ID 12

static bool is_client(enum role role)
{
    return role == ROLE_DOCKER || role == ROLE_PODMAN || role == ROLE_CTR;
}

/* The word that has it run or start a container; NULL for `docker logs` and the like. */
static const char *find_verb(const struct os_facts *client)
{
    static const char *const OTHERS[] = {"attach", "compose", "exec", "logs", "stats", "wait"};
    for (const char *word = NULL; (word = buffer_next_string(&client->arguments, word));) {
        if (text_equal(word, "run") || text_equal(word, "start"))
            return word;
        for (size_t i = 0; i < COUNT_OF(OTHERS); i++)
            if (text_equal(word, OTHERS[i]))
                return NULL;
    }
    return NULL;
}

static bool goes_by(const struct container *container, const char *word)
{
    return text_is_set(word) &&
           (text_equal(word, container->name) || text_equal(word, container->id) ||
            (strlen(word) >= SHORT_ID && text_starts_with(container->id, word)));
}

static bool is_mentioned(const struct container *container, const struct os_facts *client,
                         const char *verb)
{
    for (const char *word = verb; (word = buffer_next_string(&client->arguments, word));)
        if (goes_by(container, word))
            return true;
    return false;
}

static bool is_older(long pid, long other)
{
    struct linux_stat one;
    struct linux_stat two;
    return linux_stat_read((pid_t)pid, &one) && linux_stat_read((pid_t)other, &two) &&
           one.start <= two.start;
}

static bool share_service(long pid, long other)
{
    char one[INIT_UNIT_MAX];
    char two[INIT_UNIT_MAX];
    return systemd_service_of(pid, one) && systemd_service_of(other, two) && text_equal(one, two);
}

static bool client_runs(long pid, enum role role, const struct os_facts *client, const char *verb,
                        const struct container *container)
{
    const char *name = role_flag(client, "--name");
    if ((role == ROLE_PODMAN) != (role_of(container->monitor, NULL) == ROLE_CONMON))
        return false;
    if (text_equal(verb, "start"))
        return is_mentioned(container, client, verb);
    if (!is_older(pid, container->monitor))
        return false;
    if (role == ROLE_CTR)
        return !container->name[0] && is_mentioned(container, client, verb);
    /* Podman leaves conmon in the unit that it was started from. */
    return name ? goes_by(container, name)
                : role == ROLE_PODMAN && share_service(pid, container->monitor);
}

struct search {
    const struct container *container; /* NULL for any */
    bool (*accept)(void *context, long pid);
    void *context;
    bool found;
};

/* A client, and then the scripts above it. */
static void consider_client(void *context, const struct os_listed *process)
{
    struct search *search = context;
    struct os_facts facts;
    struct linux_stat stat;
    if (search->found || !(text_equal(process->name, "docker") ||
                           text_equal(process->name, "podman") || text_equal(process->name, "ctr")))
        return;
    long pid = process->pid;
    enum role role = role_of(pid, &facts);
    const char *verb = is_client(role) ? find_verb(&facts) : NULL;
    bool fits =
        verb && (!search->container || client_runs(pid, role, &facts, verb, search->container));
    os_inspect_free(&facts);
    for (int generation = 0; fits && generation < ROLE_GENERATIONS_MAX; generation++) {
        search->found = search->accept(search->context, pid);
        fits = !search->found && linux_stat_read((pid_t)pid, &stat) &&
               role_of(stat.parent, NULL) == ROLE_SHELL;
        pid = fits ? stat.parent : 0;
    }
}

static bool find_client(struct search search)
{
    struct error ignored;
    return os_inspect_list(consider_client, &search, &ignored) && search.found;
}

bool container_find_launcher(const struct container *container,
                             bool (*accept)(void *context, long pid), void *context)
{
    return !container->of_kubelet && (accept(context, container->monitor) ||
                                      find_client((struct search){container, accept, context, 0}));
}

static bool is_pid(void *context, long pid)
{
    return pid == *(const long *)context;
}

bool container_is_launched_by(const struct container *container, long pid)
{
    return container_find_launcher(container, is_pid, &pid);
}

bool container_is_launcher(long pid)
{
    return role_of(pid, NULL) == ROLE_CONMON || find_client((struct search){NULL, is_pid, &pid, 0});
}
