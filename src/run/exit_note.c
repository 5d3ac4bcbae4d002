#include "run/stop_event.h"

#include <string.h>

#include "os/file.h"
#include "util/log.h"

#define NOTE_FOLDER "/run/bowout"

struct note_file {
    char path[OS_PATH_MAX];
    char text[128];
};

static bool make_note(const char *unit, const char *run, enum exit_note note,
                      struct note_file *file)
{
    const char *name = unit ? unit : run;
    return run && !strchr(name, '/') &&
           text_format(file->path, sizeof file->path, NOTE_FOLDER "/%s.exit", name) &&
           text_format(file->text, sizeof file->text, "%s %s\n", run,
                       note == EXIT_NOTE_STOPPED ? "stopped" : "died");
}

enum exit_note exit_note_for(const struct outcome *outcome)
{
    return outcome->stopped || outcome->left ? EXIT_NOTE_STOPPED : EXIT_NOTE_DIED;
}

void exit_note_leave(const char *unit, const char *run, enum exit_note note)
{
    struct note_file file;
    struct error err;
    if (make_note(unit, run, note, &file) &&
        !(os_folder_make(NOTE_FOLDER, &err) &&
          os_file_write(file.path, file.text, strlen(file.text), 0644, &err)))
        log_debug("%s", err.text);
}

enum exit_note exit_note_take(const char *unit, const char *run)
{
    struct note_file stopped;
    struct note_file died;
    struct buffer text = {.limit = sizeof died.text};
    struct error err;
    if (make_note(unit, run, EXIT_NOTE_STOPPED, &stopped) &&
        make_note(unit, run, EXIT_NOTE_DIED, &died) && os_file_read(died.path, &text, &err) &&
        !os_file_remove(died.path, &err))
        log_debug("%s", err.text);
    enum exit_note note = EXIT_NOTE_NONE;
    if (text.length && text_equal(text.data, stopped.text))
        note = EXIT_NOTE_STOPPED;
    else if (text.length && text_equal(text.data, died.text))
        note = EXIT_NOTE_DIED;
    buffer_free(&text);
    return note;
}
