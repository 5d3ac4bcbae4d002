/* The fuzz targets. One table serves libFuzzer (entry.c) and the replay of the seeds (replay.c). */
#ifndef BOWOUT_TESTS_FUZZ_H
#define BOWOUT_TESTS_FUZZ_H

#include "util/error.h"

/* `text` is the same bytes, ended by a zero. Both are of exactly their size, so that a sanitizer
 * sees a read past either. */
struct fuzz_input {
    const unsigned char *data;
    size_t size;
    char *text;
};

/* Returns whether the input was accepted. A wrong result aborts. */
typedef bool fuzz_function(const struct fuzz_input *input, struct error *err);

struct fuzz_target {
    const char *name; /* of its folder under seeds/ */
    fuzz_function *run;
};

extern const struct fuzz_target FUZZ_TARGETS[];
extern const size_t FUZZ_TARGET_COUNT;

bool fuzz_run(const struct fuzz_target *target, const unsigned char *data, size_t size);

/* The path of something under tests/fuzz/seeds. It lasts until the next call. */
const char *fuzz_seed_path(const char *name);

_Noreturn void fuzz_fail(const char *file, int line, const char *claim);
#define REQUIRE(claim) ((claim) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #claim))
#define REQUIRE_ENDED(array) REQUIRE(memchr(array, '\0', sizeof(array)))

bool fuzz_is_printable(const char *text);

/* Cuts `text` in place at each new line, and returns the number of lines, `most` at most. The last
 * takes the rest. */
size_t fuzz_lines(char *text, char **lines, size_t most);

/* settings.c: what an operator writes for bowout */
fuzz_function fuzz_duration, fuzz_url, fuzz_listen, fuzz_arguments, fuzz_config, fuzz_text;

/* discovery.c: other programs' files */
fuzz_function fuzz_decoding, fuzz_environment, fuzz_words, fuzz_hcl, fuzz_yaml, fuzz_pem, fuzz_der,
    fuzz_unit, fuzz_wal;

/* etcd.c, autopilot.c and vault.c: what servers send */
fuzz_function fuzz_grpc_status, fuzz_etcd_status, fuzz_etcd_members, fuzz_etcd_store,
    fuzz_etcd_snapshot, fuzz_agent_self, fuzz_agent_members, fuzz_agent_store, fuzz_agent_client,
    fuzz_archive, fuzz_vault_node, fuzz_vault_members, fuzz_vault_store;

/* own.c: what bowout stores and serves */
fuzz_function fuzz_slot, fuzz_places, fuzz_queue, fuzz_history, fuzz_protection, fuzz_state,
    fuzz_request;

#endif
