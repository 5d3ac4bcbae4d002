#include "util/version.h"

#include <string.h>

#include "util/text.h"

/* Reads a number, and steps past it and its dot. */
static bool take_number(const char **text, uint64_t *number)
{
    char digits[16];
    size_t length = strspn(*text, "0123456789");
    if (!text_copy_n(digits, sizeof digits, *text, length) || !text_to_u64(digits, 10, number))
        return false;
    *text += length + ((*text)[length] == '.');
    return true;
}

bool version_is_before(const char *version, const char *release)
{
    uint64_t has = 0;
    uint64_t preflight = 0;
    while (take_number(&version, &has) && take_number(&release, &preflight))
        if (has != preflight)
            return has < preflight;
    return false;
}
