#include "check/check.h"

#include <stdlib.h>
#include <string.h>

#include "discover/processes.h"
#include "os/inspect.h"

/* A server that keeps a quorum or a primary, and that bowout cannot speak to. */
struct neighbour {
    const char *title;
    const char *program; /* its process's name; NULL for any of INTERPRETERS */
    const char *word;    /* unless NULL, one of its arguments is this, or a file of this name */
};

static const struct neighbour NEIGHBOURS[] = {
    {"Patroni", "patroni", NULL},
    {"Patroni", NULL, "patroni"},
    {"ZooKeeper", NULL, "org.apache.zookeeper.server.quorum.QuorumPeerMain"},
    {"Kafka", NULL, "kafka.Kafka"},
    {"Cassandra", NULL, "org.apache.cassandra.service.CassandraDaemon"},
    {"Elasticsearch", NULL, "org.elasticsearch.bootstrap.Elasticsearch"},
    {"OpenSearch", NULL, "org.opensearch.bootstrap.OpenSearch"},
    {"a Ceph monitor", "ceph-mon", NULL},
    {"ClickHouse Keeper", "clickhouse-keep", NULL},
    {"CockroachDB", "cockroach", "start"},
    {"Corosync", "corosync", NULL},
    {"Redis Sentinel", "redis-sentinel", NULL},
    {"TiKV's placement driver", "pd-server", NULL},
};

static const char *const INTERPRETERS[] = {"java", "python"};

static bool may_be(const struct neighbour *neighbour, const char *name)
{
    for (size_t i = 0; !neighbour->program && i < COUNT_OF(INTERPRETERS); i++)
        if (text_starts_with(name, INTERPRETERS[i]))
            return true;
    return text_equal(neighbour->program, name);
}

static bool has_word(long pid, const char *wanted)
{
    struct os_facts facts = {0};
    struct error ignored;
    bool found = false;
    if (os_inspect_process(pid, &facts, &ignored))
        for (const char *word = NULL; (word = buffer_next_string(&facts.arguments, word));)
            found |= text_equal(source_file_name(word), wanted);
    os_inspect_free(&facts);
    return found;
}

struct search {
    char names[ERROR_TEXT_MAX];
};

static void look_at(void *context, const struct os_listed *process)
{
    struct search *search = context;
    for (const struct neighbour *it = NEIGHBOURS; it < NEIGHBOURS + COUNT_OF(NEIGHBOURS); it++)
        if (may_be(it, process->name) && !strstr(search->names, it->title) &&
            (!it->word || has_word(process->pid, it->word)))
            text_append(search->names, sizeof search->names, "%s%s (pid %ld)",
                        search->names[0] ? ", " : "", it->title, process->pid);
}

/* One that stores in raft is a server like the others. Commands pass over any other in silence. */
static void check_vault_without_raft(struct check *check)
{
    struct candidates found = {0};
    struct error ignored;
    (void)processes_find(&PRODUCT_VAULT, &found, &ignored);
    for (const struct candidate *it = found.items; it && it < found.items + found.count; it++) {
        struct profile *profile = calloc(1, sizeof *profile);
        if (profile && it->pid != check->target.server_pid &&
            processes_read(it, profile, &ignored) && (profile->traits & TRAIT_CLIENT))
            check_add(check, "neighbours", FINDING_WARN,
                      "to have its hosts take turns all the same, see --group",
                      "this host also runs %s (pid %ld), which does not keep its data in raft, and "
                      "so has no quorum of its own: the next host may reboot before it is back",
                      it->product->name, it->pid);
        profile_free(profile);
    }
    processes_free(&found);
}

void check_neighbours(struct check *check, const struct settings *settings)
{
    struct search search = {""};
    struct error ignored;
    check_vault_without_raft(check);
    if (!os_inspect_list(look_at, &search, &ignored) || !search.names[0])
        return;
    if (settings->before_stop && settings->after_start)
        check_add(check, "neighbours", FINDING_OK, NULL,
                  "this host also runs %s, which it leaves to --before-stop and --after-start",
                  search.names);
    else
        check_add(
            check, "neighbours", FINDING_WARN,
            "give --before-stop a command that moves its leadership away, and --after-start "
            "one that succeeds once it is healthy; restart it under `bowout guard`",
            "this host also runs %s, for which bowout takes no turn: the next host may reboot "
            "before it is back",
            search.names);
}
