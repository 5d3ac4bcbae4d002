#include "check/check.h"

#include <stdlib.h>
#include <string.h>

#include "discover/processes.h"
#include "os/inspect.h"
#include "server/open.h"

#define PATRONI "Patroni"

/* A server that keeps a quorum or a primary, and that bowout cannot speak to. */
struct neighbour {
    const char *title;
    const char *program; /* its process's name; NULL for any of INTERPRETERS */
    const char *word;    /* unless NULL, one of its arguments is this, or a file of this name */
};

static const struct neighbour NEIGHBOURS[] = {
    {PATRONI, "patroni", NULL},
    {PATRONI, NULL, "patroni"},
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
    const struct sources *sources;
    bool has_steps; /* the turn of the server that is being checked */
    char covered[ERROR_TEXT_MAX];
    char exposed[ERROR_TEXT_MAX];
};

static bool has_steps(const struct settings *settings)
{
    return settings->before_stop && settings->after_start;
}

/* A turn alone would not keep Patroni from failing over. */
static bool takes_turns(const struct search *search, const struct neighbour *neighbour, long pid)
{
    struct server_choice choice = {.sources = search->sources};
    struct init_unit unit = {0};
    struct settings settings;
    if (!init_unit_of_main(pid, &unit) || !sources_installation(search->sources, unit.name))
        return false;
    text_copy(choice.unit, sizeof choice.unit, unit.name);
    server_settings(&choice, &settings);
    return settings.group && (has_steps(&settings) || !text_equal(neighbour->title, PATRONI));
}

static void look_at(void *context, const struct os_listed *process)
{
    struct search *search = context;
    for (const struct neighbour *it = NEIGHBOURS; it < NEIGHBOURS + COUNT_OF(NEIGHBOURS); it++) {
        if (!may_be(it, process->name) || (it->word && !has_word(process->pid, it->word)))
            continue;
        char *names = search->has_steps || takes_turns(search, it, process->pid) ? search->covered
                                                                                 : search->exposed;
        if (!strstr(names, it->title))
            text_append(names, ERROR_TEXT_MAX, "%s%s (pid %ld)", names[0] ? ", " : "", it->title,
                        process->pid);
    }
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
                      "so has no quorum of its own to prove: the next host may reboot before it is "
                      "back",
                      it->product->name, it->pid);
        profile_free(profile);
    }
    processes_free(&found);
}

void check_neighbours(struct check *check, const struct server *server)
{
    struct settings given; /* with the steps that a voter leaves to its rider */
    struct error ignored;
    char fix[ERROR_TEXT_MAX];
    server_settings(&server->choice, &given);
    struct search search = {.sources = server->choice.sources,
                            .has_steps = has_steps(&server->settings) || has_steps(&given)};
    check_vault_without_raft(check);
    (void)os_inspect_list(look_at, &search, &ignored);
    if (search.covered[0])
        check_add(check, "neighbours", FINDING_OK, NULL,
                  "this host also runs %s, which it leaves to %s", search.covered,
                  search.has_steps ? "--before-stop and --after-start" : "a group");
    if (!search.exposed[0])
        return;
    text_format(fix, sizeof fix,
                "run `bowout install UNIT --group NAME` for it, with a --before-stop that moves "
                "its leadership away and an --after-start that succeeds once it is healthy%s",
                strstr(search.exposed, PATRONI)
                    ? ". Patroni's are shipped: see guides/patroni.md in the manual"
                    : "");
    check_add(check, "neighbours", FINDING_WARN, fix,
              "this host also runs %s, whose state no turn looks at: the next host may reboot "
              "before it is back",
              search.exposed);
}
