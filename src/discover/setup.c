#include "discover/setup.h"

#include <stdlib.h>
#include <string.h>

#include "discover/processes.h"
#include "os/process.h"
#include "util/sha256.h"

struct reading {
    struct os_process *process;
    struct sha256 *hash;
    bool whole;
    bool edited;
};

static void add(struct reading *reading, const char *text)
{
    reading->whole = reading->whole && sha256_add(reading->hash, text, strlen(text) + 1);
}

/* Only the file's own name counts, since our way to a container's file may hold a pid. */
static void add_file(void *context, const char *path, const char *text)
{
    struct reading *reading = context;
    reading->edited |= os_process_is_older_than(reading->process, path);
    if (!text)
        return;
    add(reading, source_file_name(path));
    add(reading, text);
}

/* The others, such as the service manager's, may differ at each start. */
static bool is_setting(const char *variable, const struct product *product)
{
    char word[VALUES_KEY_MAX];
    text_copy_n(word, sizeof word, variable, strcspn(variable, "_"));
    return text_equal_nocase(word, product_program(product)) || text_starts_with(variable, "GO");
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const struct value *)a)->key, ((const struct value *)b)->key);
}

static void add_start(struct reading *reading, const struct os_facts *facts, struct source *source,
                      const struct product *product)
{
    struct values *variables = &source->environment;
    add(reading, facts->program_stamp);
    for (size_t i = 0; i < source->words.count; i++)
        add(reading, source->words.items[i].text);
    if (variables->count > 0)
        qsort(variables->items, variables->count, sizeof *variables->items, by_key);
    for (size_t i = 0; i < variables->count; i++) {
        if (is_setting(variables->items[i].key, product)) {
            add(reading, variables->items[i].key);
            add(reading, variables->items[i].text);
        }
    }
}

bool setup_read(long pid, const struct product *product, struct setup *setup)
{
    struct error ignored;
    struct os_facts facts = {0};
    struct reading reading = {os_process_open(pid, &ignored), sha256_new(), true, false};
    struct source source = {.pid = pid, .on_file = add_file, .context = &reading};
    struct profile *profile = calloc(1, sizeof *profile);
    unsigned char digest[SHA256_SIZE];
    bool ok = reading.process && reading.hash && profile &&
              os_inspect_process(pid, &facts, &ignored) && facts.arguments.length &&
              processes_fill_source(&facts, &source, &ignored);
    *setup = (struct setup){0};
    if (ok) {
        profile->product = product;
        setup->edited = !product->read(&source, profile, &ignored) || reading.edited;
        add_start(&reading, &facts, &source, product);
        ok = reading.whole && sha256_finish(reading.hash, digest);
    }
    for (size_t i = 0; ok && i < SETUP_DIGEST_MAX / 2; i++)
        text_append(setup->digest, sizeof setup->digest, "%02x", digest[i]);
    profile_free(profile);
    source_free(&source);
    os_inspect_free(&facts);
    sha256_free(reading.hash);
    os_process_close(reading.process);
    return ok;
}
