/* What an operator writes for bowout. */
#include "fuzz.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "cli/cli.h"
#include "config/sources.h"
#include "daemon/api/route.h"
#include "util/duration.h"

#define WORDS_MAX 32

bool fuzz_duration(const struct fuzz_input *input, struct error *err)
{
    int64_t ms = -1;
    int64_t again = -1;
    char text[32];
    if (!duration_parse(input->text, &ms, err))
        return false;
    REQUIRE(ms >= 0 && ms <= DURATION_MAX);
    REQUIRE(duration_show(ms).text[0]);
    text_format(text, sizeof text, "%" PRId64 "ms", ms);
    REQUIRE(duration_parse(text, &again, err) && again == ms);
    return true;
}

/* Its URL is cached and read back, so it must mean the same the second time. */
static void check_endpoint(const struct endpoint *endpoint)
{
    struct endpoint again;
    struct error err;
    REQUIRE(endpoint->host[0] && endpoint->port <= UINT16_MAX);
    REQUIRE(!strpbrk(endpoint->url, "\r\n"));
    REQUIRE(endpoint_parse(endpoint->url, &again, &err));
    REQUIRE(text_equal(again.url, endpoint->url) && text_equal(again.host, endpoint->host));
    REQUIRE(again.port == endpoint->port && again.tls == endpoint->tls);
}

bool fuzz_url(const struct fuzz_input *input, struct error *err)
{
    struct endpoint endpoints[4];
    size_t count = 0;
    if (endpoint_parse(input->text, &endpoints[0], err))
        check_endpoint(&endpoints[0]);
    if (!endpoint_parse_list(input->text, endpoints, COUNT_OF(endpoints), &count, err))
        return false;
    REQUIRE(count <= COUNT_OF(endpoints));
    for (size_t i = 0; i < count; i++)
        check_endpoint(&endpoints[i]);
    return true;
}

bool fuzz_listen(const struct fuzz_input *input, struct error *err)
{
    struct os_address address;
    if (!api_address_parse(input->text, &address, err))
        return false;
    REQUIRE(input->text[0] != ':' || !api_address_is_local(&address));
    return true;
}

static void check_settings(const struct settings *settings)
{
    REQUIRE(settings->timeout_ms >= 0 && settings->timeout_ms <= DURATION_MAX);
    REQUIRE(settings->kill_after_ms >= 0 && settings->kill_after_ms <= DURATION_MAX);
    REQUIRE(settings->wait_ms <= DURATION_MAX);
}

/* One argument a line. The only file that may be read is a seed of our own. */
bool fuzz_arguments(const struct fuzz_input *input, struct error *err)
{
    char config[OS_PATH_MAX];
    char program[] = "bowout";
    char *words[WORDS_MAX + 1] = {program, config};
    if (strcasestr(input->text, "config"))
        return error_set(err, ERR_USAGE, "it might name a file");
    text_format(config, sizeof config, "--config=%s", fuzz_seed_path("config/sections"));
    size_t count = 2 + fuzz_lines(input->text, words + 2, WORDS_MAX - 2);
    struct invocation invocation;
    bool ok = cli_parse((int)count, words, &invocation, err);
    REQUIRE(ok || err->kind == ERR_USAGE);
    check_settings(&invocation.settings);
    cli_free(&invocation);
    return ok;
}

bool fuzz_config(const struct fuzz_input *input, struct error *err)
{
    struct option_values values = {0};
    struct settings settings;
    bool ok = config_file_parse(input->data, input->size, "bowout.conf", &values, err);
    REQUIRE(ok || err->kind == ERR_USAGE);
    options_defaults(&settings);
    options_apply(&values, NULL, &settings);
    options_apply(&values, "etcd", &settings);
    check_settings(&settings);
    options_free(&values);
    return ok;
}

static bool is_utf8(const char *text)
{
    json_t *string = json_string(text);
    bool valid = string != NULL;
    json_decref(string);
    return valid;
}

/* Printable text is one line of UTF-8, wherever it is cut. */
bool fuzz_text(const struct fuzz_input *input, struct error *err)
{
    char cut[16];
    uint64_t number;
    (void)err;
    text_to_u64(input->text, input->size % 2 ? 10 : 16, &number);
    text_distance(input->text, "kill-after");
    text_make_printable(input->text);
    REQUIRE(is_utf8(input->text) && fuzz_is_printable(input->text));
    REQUIRE(!strpbrk(input->text, "\n\r\t\033\177"));
    REQUIRE(text_width(input->text) <= strlen(input->text));
    for (size_t size = 1; size <= sizeof cut; size++) {
        text_copy(cut, size, input->text);
        REQUIRE(strlen(cut) < size && is_utf8(cut));
    }
    return true;
}
