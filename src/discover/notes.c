/* What discovery has for `check` to warn of. */
#include "discover/profile.h"

void profile_note(struct profile_notes *notes, const char *name, const char *fix,
                  const char *format, ...)
{
    if (notes->count == PROFILE_NOTES_MAX)
        return;
    struct profile_note *note = &notes->items[notes->count++];
    va_list args;
    va_start(args, format);
    text_vformat(note->detail, sizeof note->detail, format, args);
    va_end(args);
    note->name = name;
    note->fix = fix;
}
