#include "check/check.h"

#include <string.h>

#include "discover/source.h"
#include "os/inspect.h"

/* A server that keeps a quorum or a primary, and that bowout cannot speak to. */
struct neighbour {
    const char *title;
    const char *program; /* its process's name; NULL for any of INTERPRETERS */
    const char *word;    /* unless NULL, one of its arguments is this, or a file of this name */
};

static const struct neighbour NEIGHBOURS[] = {
    {"Vault", "vault", "server"},
    {"OpenBao", "bao", "server"},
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

void check_neighbours(struct check *check, const struct settings *settings)
{
    struct search search = {""};
    struct error ignored;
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
