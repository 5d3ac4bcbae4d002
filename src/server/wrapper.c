#include "server/wrapper.h"

#include <string.h>

#include "discover/source.h"
#include "os/inspect.h"
#include "os/system.h"
#include "util/wrapper_line.h"

/* The value of --state-dir, or NULL. */
static const char *find_state_dir(const struct buffer *words)
{
    static const char FLAG[] = "--state-dir";
    const char *found = NULL;
    for (const char *word = NULL;
         (word = buffer_next_string(words, word)) && !text_equal(word, "--");)
        if (text_equal(word, FLAG))
            found = buffer_next_string(words, word);
        else if (text_starts_with(word, FLAG) && word[strlen(FLAG)] == '=')
            found = word + strlen(FLAG) + 1;
    return found;
}

static bool read_wrapper(const struct os_facts *facts, struct wrapper *wrapper)
{
    struct source source = {0};
    struct error ignored;
    char folder[OS_PATH_MAX] = "";
    char origin[] = "";
    const struct buffer *words = &facts->arguments;
    const char *named = find_state_dir(words);
    if (facts->set_user_id || !wrapper_line_fits(source_file_name(buffer_text(words)), words))
        return false;
    wrapper->account = facts->account;
    /* Whoever starts a process chooses its arguments, the first one too. So root goes to a folder
     * with its own rights only if the file that the process runs is seen to be bowout. */
    bool believed = !facts->owner_trusted || !os_is_privileged() ||
                    wrapper_line_fits(source_file_name(facts->program), words);
    text_copy(source.workdir, sizeof source.workdir, facts->workdir);
    (void)source_add_environment(&source, &facts->environment, origin, &ignored);
    if (!named)
        named = values_text(&source.environment, "BOWOUT_STATE_DIR", NULL);
    if (named)
        text_copy(folder, sizeof folder, named);
    else if (!facts->owner_trusted)
        os_private_state_dir(values_text(&source.environment, "XDG_STATE_HOME", NULL),
                             values_text(&source.environment, "HOME", NULL), folder, sizeof folder);
    const struct value value = {.text = folder, .origin = origin};
    /* It may have been told otherwise in bowout.conf, or have a folder that it cannot make. */
    if (!believed || !folder[0] || !source_path(&source, &value, wrapper->state_dir, &ignored) ||
        os_inspect_file(wrapper->state_dir, NULL) != OS_PATH_FOLDER)
        wrapper->state_dir[0] = '\0';
    source_free(&source);
    return true;
}

bool wrapper_find(long pid, struct wrapper *wrapper)
{
    struct os_facts facts;
    struct error ignored;
    if (!pid)
        return false;
    bool found = os_inspect_process(pid, &facts, &ignored) && read_wrapper(&facts, wrapper);
    os_inspect_free(&facts);
    return found;
}
