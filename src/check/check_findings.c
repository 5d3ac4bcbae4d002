/* The list of findings, and its report. */
#include "check/check.h"

#include <stdlib.h>
#include <string.h>

#include "state/report.h"

static void set_fix(struct buffer *fix, const char *text)
{
    *fix = (struct buffer){.limit = CHECK_FIX_MAX};
    while (text && *text) {
        char line[OS_PATH_MAX];
        size_t length = strcspn(text, "\n");
        text_copy_n(line, sizeof line, text, length);
        text_make_printable(line);
        buffer_format(fix, "%s%s", fix->length ? "\n" : "", line);
        text += length + (text[length] == '\n');
    }
}

void check_add(struct check *check, const char *name, enum finding_level level, const char *fix,
               const char *format, ...)
{
    check->failed = check->failed || level == FINDING_FAIL;
    if (check->count == CHECK_FINDINGS_MAX)
        return;
    struct finding *finding = &check->findings[check->count++];
    va_list args;
    va_start(args, format);
    text_vformat(finding->detail, sizeof finding->detail, format, args);
    va_end(args);
    text_make_printable(finding->detail);
    text_copy(finding->name, sizeof finding->name, name);
    finding->level = level;
    set_fix(&finding->fix, fix);
}

void check_free(struct check *check)
{
    for (size_t i = 0; check && i < check->count; i++)
        buffer_free(&check->findings[i].fix);
    free(check);
}

const char *check_level_word(enum finding_level level)
{
    return level == FINDING_OK ? "ok" : level == FINDING_WARN ? "warn" : "fail";
}

size_t check_facts(const struct check *check, struct fact facts[CHECK_FACTS_MAX])
{
    const struct target *target = &check->target;
    const char *backend = target->ops ? target->ops->name : "";
    bool by_role = product_has_roles(target->product);
    const struct fact all[] = {
        {"backend", backend, target->origins.backend},
        {"endpoint", target->endpoint.url, target->origins.endpoint},
        {"cacert", target->cacert, target->origins.cacert},
        {"cert", target->cert, target->origins.cert},
        {"key", target->key, target->origins.key},
        {"tls_server_name", target->tls_server_name, target->origins.tls_server_name},
        {by_role ? "role_id" : "user", target->user, target->origins.user},
        {by_role ? "secret_id_file" : "password_file", target->password_file,
         target->origins.password},
        {"token_file", target->token_file, target->origins.token},
    };
    _Static_assert(COUNT_OF(all) <= CHECK_FACTS_MAX, "the caller's array is too short");
    for (size_t i = 0; i < COUNT_OF(all); i++)
        facts[i] = all[i];
    return COUNT_OF(all);
}

/* Null where the server's configuration, which alone can tell, was not read. */
static json_t *trait(const struct target *target, enum profile_trait bit, bool when_set)
{
    return target->configured ? json_boolean(((target->traits & bit) != 0) == when_set)
                              : json_null();
}

static json_t *report_target(const struct check *check)
{
    const struct target *target = &check->target;
    struct fact facts[CHECK_FACTS_MAX];
    json_t *object = json_object();
    json_t *origins = json_object();
    for (size_t i = 0, count = check_facts(check, facts); i < count; i++) {
        json_object_set_new(object, facts[i].name, report_text(facts[i].value));
        if (facts[i].origin[0])
            json_object_set_new(origins, facts[i].name, report_text(facts[i].origin));
    }
    if (target->pid)
        json_object_set_new(origins, "pid", report_text(target->origins.pid));
    json_object_set_new(object, "pid", target->pid ? json_integer(target->pid) : json_null());
    json_object_set_new(object, "name", report_text(target->member));
    json_object_set_new(object, "server", trait(target, TRAIT_CLIENT, false));
    json_object_set_new(object, "sigterm_leaves", trait(target, TRAIT_LEAVES_ON_TERM, true));
    json_object_set_new(object, "needs_token", trait(target, TRAIT_NEEDS_TOKEN, true));
    json_object_set_new(object, "may_signal", json_boolean(!target->static_pod));
    json_object_set_new(object, "origins", origins);
    return object;
}

json_t *check_report(const struct check *check)
{
    json_t *list = json_array();
    for (size_t i = 0; i < check->count; i++) {
        const struct finding *finding = &check->findings[i];
        json_array_append_new(list, json_pack("{s:s, s:s, s:s, s:s?}", "name", finding->name,
                                              "level", check_level_word(finding->level), "detail",
                                              finding->detail, "fix", finding->fix.data));
    }
    return json_pack("{s:o, s:o}", "target", report_target(check), "checks", list);
}
