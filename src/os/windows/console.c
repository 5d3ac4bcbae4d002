#include "os/console.h"

#include "os/system.h"
#include "os/terminals.h"
#include "os/windows/log_file.h"
#include "util/calendar.h"

#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WRITE_PATIENCE_MS 2000

static const DWORD STREAMS[] = {[OS_STDOUT] = STD_OUTPUT_HANDLE, [OS_STDERR] = STD_ERROR_HANDLE};

static struct {
    UINT code_page;
    DWORD modes[COUNT_OF(STREAMS)];
} original;

static void restore(void)
{
    (void)fflush(stdout);
    for (size_t i = 0; i < COUNT_OF(STREAMS); i++)
        SetConsoleMode(GetStdHandle(STREAMS[i]), original.modes[i]);
    SetConsoleOutputCP(original.code_page);
}

void terminal_start(void)
{
    bool on_console = false;

    (void)_setmode(_fileno(stdout), _O_BINARY);
    for (size_t i = 0; i < COUNT_OF(STREAMS); i++)
        on_console |= GetConsoleMode(GetStdHandle(STREAMS[i]), &original.modes[i]) != 0;
    original.code_page = GetConsoleOutputCP();
    if (!on_console || atexit(restore) != 0)
        return;
    SetConsoleOutputCP(CP_UTF8);
    for (size_t i = 0; i < COUNT_OF(STREAMS); i++)
        SetConsoleMode(GetStdHandle(STREAMS[i]),
                       original.modes[i] | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

unsigned os_console_columns(enum os_stream stream)
{
    HANDLE console = GetStdHandle(STREAMS[stream]);
    CONSOLE_SCREEN_BUFFER_INFO screen;
    DWORD mode = 0;

    if (!GetConsoleMode(console, &mode) || !(mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) ||
        !GetConsoleScreenBufferInfo(console, &screen))
        return 0;
    return (unsigned)(screen.srWindow.Right - screen.srWindow.Left + 1);
}

static DWORD WINAPI write_and_free(void *text)
{
    DWORD written = 0;
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), text, (DWORD)strlen(text), &written, NULL);
    free(text);
    return 0;
}

/* Neither a full pipe nor a console in which someone has selected text can be asked whether a
 * write would block. So a thread writes, and while that one is stuck the text is dropped. */
void os_console_write(const char *text)
{
    static SRWLOCK lock = SRWLOCK_INIT;
    static HANDLE writer;

    if (!GetStdHandle(STD_ERROR_HANDLE))
        return;
    AcquireSRWLockExclusive(&lock);
    if (!writer || WaitForSingleObject(writer, 0) == WAIT_OBJECT_0) {
        char *copy = _strdup(text);
        win32_close(writer);
        writer = copy ? CreateThread(NULL, 0, write_and_free, copy, 0, NULL) : NULL;
        if (writer)
            WaitForSingleObject(writer, WRITE_PATIENCE_MS);
        else
            free(copy);
    }
    ReleaseSRWLockExclusive(&lock);
}

const char *os_console_level_mark(enum log_level level)
{
    (void)level; /* the Event Log is written to directly */
    return "";
}

void os_console_keep_in_journal(void)
{
    /* A service always writes to the Event Log. */
}

bool os_console_open_log(const char *path, struct error *err)
{
    return log_file_open(path, err);
}

void os_console_record(enum log_level level, const char *line)
{
    char now[CALENDAR_TEXT_MAX];
    char stamped[CALENDAR_TEXT_MAX + LOG_LINE_MAX + 32];

    calendar_now(now);
    text_format(stamped, sizeof stamped, "%s bowout: %s%s\n", now, log_level_prefix(level), line);
    log_file_write(stamped, strlen(stamped));
    event_log_write(level, line);
}

void os_console_record_fields(const char *message, const char *const *fields)
{
    (void)message;
    (void)fields;
}

void os_terminals_tell(const char *line)
{
    (void)line; /* Windows ends every session before it stops a service for a shutdown */
}
