/* The list of findings. */
#include "check/check.h"

#include <stdlib.h>
#include <string.h>

#define FIX_MAX ((size_t)64 << 10)

static void set_fix(struct buffer *fix, const char *text)
{
    *fix = (struct buffer){.limit = FIX_MAX};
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
