#include "init/systemd/install_plan.h"

#include <string.h>

#include "util/text.h"

/* A command is known by words that it has in this order. A path counts as its last part, so the
 * first row also finds `sh -c "/usr/bin/consul leave"`. */
static const char *const LEAVES[][3] = {
    {"consul", "leave"},
    {"curl", "leave"},
    {"force-leave"},
    {"remove-peer"},
    {"etcdctl", "member", "remove"},
};
static const char *const OURS[][3] = {
    {"bowout", "stop"},  {"bowout-launch", "stop"},  {"bowout", "drain"},
    {"bowout", "leave"}, {"bowout-launch", "leave"}, {"bowout-launch", "drain"},
};
static const char *const SIGNALLERS[] = {"kill", "killall", "pkill"};

#define SEPARATORS " \t\"';&|()`?"

struct span {
    const char *at;
    const char *end;
};

/* Is the next word `name`, or a path that ends in it? Moves past the word. */
static bool take_word(struct span *line, const char *name)
{
    while (line->at < line->end && strchr(SEPARATORS, *line->at))
        line->at++;
    const char *word = line->at;
    for (; line->at < line->end && !strchr(SEPARATORS, *line->at); line->at++)
        if (*line->at == '/')
            word = line->at + 1;
    return (size_t)(line->at - word) == strlen(name) && strncmp(word, name, strlen(name)) == 0;
}

static bool has_words(struct span line, const char *const words[3])
{
    size_t found = 0;
    while (found < 3 && words[found] && line.at < line.end)
        found += take_word(&line, words[found]);
    return found == 3 || !words[found];
}

static bool matches(struct span line, const char *const (*rows)[3], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (has_words(line, rows[i]))
            return true;
    return false;
}

static bool signals(struct span line)
{
    for (size_t i = 0; i < COUNT_OF(SIGNALLERS); i++)
        if (take_word(&(struct span){line.at, line.end}, SIGNALLERS[i]))
            return true;
    return false;
}

/* NULL for a command that is kept. */
static const char *why_dropped(struct span line, bool may_signal)
{
    line.at += strspn(line.at, "-+!@:|");
    if (matches(line, OURS, COUNT_OF(OURS)))
        return "this set-up takes its place. Give its options to `bowout install`";
    if (matches(line, LEAVES, COUNT_OF(LEAVES)))
        return "it would take the member out of the cluster at every restart. To leave on a stop, "
               "set a --policy";
    if (!may_signal && signals(line))
        return "bowout sends the signal, by --policy and the unit's KillSignal=";
    return NULL;
}

size_t stop_commands_sort(const char *lines, bool may_signal, struct buffer *kept,
                          struct buffer *notes)
{
    size_t dropped = 0;
    while (*lines) {
        int length = (int)strcspn(lines, "\n");
        const char *why = why_dropped((struct span){lines, lines + length}, may_signal);
        buffer_format(notes, "The unit's own ExecStop=%.*s ", length, lines);
        if (why) {
            buffer_format(notes, "no longer runs: %s.\n", why);
            dropped++;
        } else {
            buffer_append_text(notes, "still runs, once it is the server's turn.\n");
            buffer_format(kept, "ExecStop=%.*s\n", length, lines);
        }
        lines += length + (lines[length] == '\n');
    }
    return dropped;
}
