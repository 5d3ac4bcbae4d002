#include "util/wrapper_line.h"

#include "util/text.h"

bool wrapper_line_fits(const char *name, const struct buffer *words)
{
    const char *word = buffer_next_string(words, NULL);
    while (word && !text_equal(word, "--") && !text_equal(word, "run"))
        word = buffer_next_string(words, word);
    return word && text_equal(word, "run") && text_starts_with(name, "bowout");
}
