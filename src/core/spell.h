/* An unbroken stretch of time for which something has been so. Zeroed, it is not so. */
#ifndef BOWOUT_CORE_SPELL_H
#define BOWOUT_CORE_SPELL_H

#include <stdbool.h>
#include <stdint.h>

struct spell {
    bool on;
    int64_t since;
};

/* It is so at `when`. A spell that is on already keeps its start. */
static inline void spell_note(struct spell *spell, int64_t when)
{
    if (!spell->on)
        *spell = (struct spell){.on = true, .since = when};
}

static inline void spell_end(struct spell *spell)
{
    spell->on = false;
}

#endif
