#include "server/site_command.h"

#include "discover/parse.h"

bool site_command_parse(const char *line, const char *option, struct site_command *command,
                        struct error *err)
{
    *command = (struct site_command){0};
    if (!parse_words(line, option, &command->words, err))
        return false;
    if (command->words.count == 0 || command->words.count > SITE_WORDS_MAX)
        return error_set(err, ERR_USAGE, "%s must have from 1 to %d words", option, SITE_WORDS_MAX);
    for (size_t i = 0; i < command->words.count; i++)
        command->argv[i] = command->words.items[i].text;
    return true;
}

void site_command_free(struct site_command *command)
{
    values_free(&command->words);
}
