#include "os/windows/log_file.h"

#include <string.h>

/* After a rotation has failed, how much more is written before the next try. */
#define RETRY_BYTES (1LL << 20)

static struct {
    SRWLOCK lock;
    HANDLE file;
    char path[OS_PATH_MAX];
    int64_t rotate_at;
    bool failing; /* and the Event Log has been told */
} current = {.lock = SRWLOCK_INIT};

static HANDLE open_for_append(const char *path, struct error *err)
{
    HANDLE file = win32_open(path, FILE_APPEND_DATA | FILE_READ_ATTRIBUTES, OPEN_ALWAYS, 0, NULL);
    if (file != INVALID_HANDLE_VALUE)
        return file;
    win32_error(err, "cannot write the log file %s", path);
    err->kind = ERR_USAGE;
    return NULL;
}

static bool reopen(const char *path, struct error *err)
{
    HANDLE file = open_for_append(path, err);
    if (!file)
        return false;
    win32_close(current.file);
    current.file = file;
    current.rotate_at = LOG_FILE_MAX_BYTES;
    return true;
}

bool log_file_open(const char *path, struct error *err)
{
    char full[OS_PATH_MAX];

    if (!win32_full_path(path, full, err))
        return false;
    AcquireSRWLockExclusive(&current.lock);
    bool ok = reopen(full, err);
    if (ok)
        text_copy(current.path, sizeof current.path, full);
    ReleaseSRWLockExclusive(&current.lock);
    return ok;
}

bool log_file_create(const char *path, struct error *err)
{
    HANDLE file = open_for_append(path, err);
    win32_close(file);
    return file != NULL;
}

struct copy_name {
    char text[OS_PATH_MAX + 8];
};

static struct copy_name copy_name(int number)
{
    struct copy_name name;
    text_format(name.text, sizeof name.text, "%s.%d", current.path, number);
    return name;
}

/* Moves the copies from 0 up by one, as far as the first gap. If one of them is held open, that
 * leaves a gap where the next try stops, so failures cost no further copies. */
static bool shift_copies(struct error *err)
{
    int gap = 0;
    while (gap < LOG_FILE_OLD_COPIES && os_file_exists(copy_name(gap).text))
        gap++;
    if (gap == LOG_FILE_OLD_COPIES && !os_file_remove(copy_name(gap).text, err))
        return false;
    for (; gap > 0; gap--)
        if (!os_file_rename(copy_name(gap - 1).text, copy_name(gap).text, err))
            return false;
    return true;
}

/* The live file goes first, to ".0": it is the one that a viewer is likely to hold. */
static bool rotate(struct error *err)
{
    return shift_copies(err) &&
           (!os_file_exists(current.path) ||
            os_file_rename(current.path, copy_name(0).text, err)) &&
           reopen(current.path, err) && shift_copies(err);
}

static bool append(const char *lines, size_t length, struct error *err)
{
    LARGE_INTEGER size;
    DWORD written = 0;
    bool ok = true;

    if (GetFileSizeEx(current.file, &size) && size.QuadPart + (int64_t)length > current.rotate_at) {
        current.rotate_at = size.QuadPart + RETRY_BYTES;
        ok = rotate(err) || error_wrap(err, "cannot rotate the log");
    }
    if (!WriteFile(current.file, lines, (DWORD)length, &written, NULL))
        return win32_error(err, "losing output: cannot write %s", current.path);
    return ok;
}

void log_file_write(const char *lines, size_t length)
{
    struct error err;

    AcquireSRWLockExclusive(&current.lock);
    bool failing = current.file && length > 0 && !append(lines, length, &err);
    bool news = failing && !current.failing;
    current.failing = failing;
    ReleaseSRWLockExclusive(&current.lock);
    if (news)
        event_log_write(LOG_LEVEL_WARNING, err.text);
}

/* It reads on whatever becomes of the file: a server that cannot write its output hangs. */
static DWORD WINAPI copy_pipe(void *pipe)
{
    char held[65536];
    size_t length = 0;
    DWORD got = 0;

    while (ReadFile(pipe, held + length, (DWORD)(sizeof held - length), &got, NULL)) {
        length += got;
        size_t whole = length;
        while (whole > 0 && held[whole - 1] != '\n')
            whole--;
        if (whole == 0 && length == sizeof held)
            whole = length;
        log_file_write(held, whole);
        length -= whole;
        memmove(held, held + whole, length);
    }
    if (length > 0) {
        held[length++] = '\n';
        log_file_write(held, length);
    }
    CloseHandle(pipe);
    return 0;
}

HANDLE log_file_capture(HANDLE pipe)
{
    return CreateThread(NULL, 0, copy_pipe, pipe, 0, NULL);
}
