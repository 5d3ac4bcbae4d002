#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/file.h"

const struct fuzz_target FUZZ_TARGETS[] = {
    {"duration", fuzz_duration},
    {"url", fuzz_url},
    {"listen", fuzz_listen},
    {"arguments", fuzz_arguments},
    {"config", fuzz_config},
    {"text", fuzz_text},
    {"decoding", fuzz_decoding},
    {"environment", fuzz_environment},
    {"words", fuzz_words},
    {"hcl", fuzz_hcl},
    {"yaml", fuzz_yaml},
    {"pem", fuzz_pem},
    {"der", fuzz_der},
    {"unit", fuzz_unit},
    {"wal", fuzz_wal},
    {"grpc-status", fuzz_grpc_status},
    {"etcd-status", fuzz_etcd_status},
    {"etcd-members", fuzz_etcd_members},
    {"etcd-store", fuzz_etcd_store},
    {"etcd-snapshot", fuzz_etcd_snapshot},
    {"agent-self", fuzz_agent_self},
    {"agent-members", fuzz_agent_members},
    {"agent-store", fuzz_agent_store},
    {"agent-client", fuzz_agent_client},
    {"vault-node", fuzz_vault_node},
    {"vault-members", fuzz_vault_members},
    {"vault-store", fuzz_vault_store},
    {"archive", fuzz_archive},
    {"slot", fuzz_slot},
    {"places", fuzz_places},
    {"queue", fuzz_queue},
    {"history", fuzz_history},
    {"protection", fuzz_protection},
    {"state", fuzz_state},
    {"request", fuzz_request},
};
const size_t FUZZ_TARGET_COUNT = COUNT_OF(FUZZ_TARGETS);

void fuzz_fail(const char *file, int line, const char *claim)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, claim);
    abort();
}

/* Whatever is turned down must be given a kind and a sentence. */
bool fuzz_run(const struct fuzz_target *target, const unsigned char *data, size_t size)
{
    unsigned char *bytes = malloc(size ? size : 1);
    char *text = calloc(size + 1, 1);
    REQUIRE(bytes && text);
    if (size > 0) {
        memcpy(bytes, data, size);
        memcpy(text, data, size);
    }
    struct error err = {0};
    bool accepted = target->run(&(struct fuzz_input){bytes, size, text}, &err);
    REQUIRE(accepted || (err.kind != ERR_NONE && err.text[0]));
    free(bytes);
    free(text);
    return accepted;
}

const char *fuzz_seed_path(const char *name)
{
    static char path[OS_PATH_MAX];
    const char *root = getenv("srcdir"); /* as `make check` sets it */
    REQUIRE(text_format(path, sizeof path, "%s/tests/fuzz/seeds/%s", root ? root : ".", name));
    return path;
}

bool fuzz_is_printable(const char *text)
{
    char *copy = strdup(text);
    REQUIRE(copy);
    text_make_printable(copy);
    bool same = strcmp(copy, text) == 0;
    free(copy);
    return same;
}

size_t fuzz_lines(char *text, char **lines, size_t most)
{
    size_t count = 0;
    for (char *at = text; at && count < most;) {
        lines[count++] = at;
        at = count < most ? strchr(at, '\n') : NULL;
        if (at)
            *at++ = '\0';
    }
    return count;
}
