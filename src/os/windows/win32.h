/* The edge of the Windows API: its UTF-16 strings, its error codes and its handles. */
#ifndef BOWOUT_OS_WINDOWS_WIN32_H
#define BOWOUT_OS_WINDOWS_WIN32_H

#include <winsock2.h> /* before windows.h, which would bring in its older version */

#include <windows.h>

#include "os/events.h"
#include "os/file.h"

/* Like the calls that they feed, these set the last error when they fail. */
bool win32_wide(wchar_t *out, size_t count, const char *text);
bool win32_utf8(char *out, size_t size, const wchar_t *text);
/* The caller frees the result. */
wchar_t *win32_wide_copy(const char *text);
char *win32_utf8_copy(const wchar_t *text);

/* Makes a path absolute, with backslashes. It need not exist. */
bool win32_full_path(const char *path, char out[OS_PATH_MAX], struct error *err);

/* The part after the last separator. */
const char *win32_base_name(const char *path);

/* Cuts the last part off an absolute path. False if it is a root. */
bool win32_cut_base_name(char *path);

/* "TEXT: what GetLastError() means", as ERR_NOT_FOUND or ERR_SYSTEM. Returns false. */
bool win32_error(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* CreateFileW(), leaving others free to read, write, rename and delete the file, as on POSIX. */
HANDLE win32_open(const char *path, DWORD access, DWORD creation, DWORD flags,
                  SECURITY_ATTRIBUTES *security);

static inline uint64_t win32_time(FILETIME time)
{
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

bool win32_last_written(const char *path, uint64_t *time);

/* Closes a handle unless it is NULL or invalid, and keeps the last error. */
void win32_close(HANDLE handle);

/* The time left until a deadline on os_clock_ms(), as the wait calls take it. */
DWORD win32_time_left(int64_t deadline);

/* In console.c. Has standard output and error carry UTF-8 and ANSI escapes, and puts the console
 * back at exit. */
void terminal_start(void);

/* The side of os/events.h that the files that know Windows use. */

/* Queues a stop request for the main thread. Any thread may call it, at any time. */
void stop_request_add(void);

/* As os_events_wait(), and it also ends when `other` is signalled, unless that is NULL. */
void stop_request_wait(HANDLE other, int64_t deadline);

/* folders.c: where bowout keeps files of its own. */

#define FOLDERS_STATE "state"
#define FOLDERS_LOGS "logs"

enum folders_scope {
    FOLDERS_MACHINE, /* ProgramData\bowout; an error if an ordinary user owns it */
    FOLDERS_USER,    /* AppData\Local\bowout */
};

/* The path of the folder `name` there. Creates nothing. */
bool folders_path(enum folders_scope scope, const char *name, char *out, size_t size,
                  struct error *err);

/* command_line.c: windows starts a program with one string, not with a list of arguments. */

#define COMMAND_LINE_MAX 32766

/* Starts a line with the program, always in quotes: C:\Program.exe must never be tried first. */
void command_line_start(struct buffer *line, const char *program);

/* Each word reaches a program that splits its line as the C runtime and Go do, unchanged. */
void command_line_add(struct buffer *line, const char *word);
void command_line_add_all(struct buffer *line, char *const *words);

/* The service manager expands %NAME% in a service's line, and knows no escape. So there each '%' of
 * the arguments is stored as a private-use character, which the service turns back. */
bool command_line_hide_percents(struct buffer *line, struct error *err);
void command_line_restore_percents(char **words);

/* The words of a line, ended by NULL, in one block that the caller frees. */
char **command_line_split(const wchar_t *line, int *count);

/* The absolute path of the .exe that `name` stands for. A bare name is looked up in PATH, and only
 * then in the current folder. ERR_NOT_FOUND if there is none. */
bool command_line_find_program(const char *name, char out[OS_PATH_MAX], struct error *err);

#endif
