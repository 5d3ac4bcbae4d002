#include "init/systemd/install_plan.h"

#include <string.h>

#include "util/duration.h"

static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                            "0123456789-_=+.,:/@";

void unit_text_word(struct buffer *text, const char *word, bool is_argument)
{
    if (word[0] && !word[strspn(word, PLAIN)]) {
        buffer_append_text(text, word);
        return;
    }
    buffer_append_text(text, "\"");
    for (const unsigned char *c = (const unsigned char *)word; *c; c++) {
        if (*c == '%' || (*c == '$' && is_argument))
            buffer_format(text, "%c%c", *c, *c);
        else if (*c == '"' || *c == '\\')
            buffer_format(text, "\\%c", *c);
        else if (*c < ' ' || *c > '~')
            buffer_format(text, "\\x%02x", *c);
        else
            buffer_append(text, c, 1);
    }
    buffer_append_text(text, "\"");
}

void unit_text_limit(struct buffer *text, const char *key, int64_t limit_ms)
{
    if (limit_ms >= NEVER)
        buffer_format(text, "%s=infinity\n", key);
    else
        buffer_format(text, "%s=%lld\n", key, (long long)(limit_ms + 999) / 1000);
}

struct buffer *install_file_begin(struct install_plan *plan, size_t file, const char *body)
{
    struct buffer *text = &plan->files[file].text;
    if (file < INSTALL_HOST_FILE_COUNT)
        buffer_append_text(text, INSTALL_SIGNATURE " The host's last `bowout uninstall`");
    else
        buffer_format(text, INSTALL_SIGNATURE " `bowout uninstall %s`", plan->service);
    buffer_format(text, " removes it.\n\n%s", body);
    return text;
}
