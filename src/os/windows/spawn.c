/* Starting a child. */
#include <stdlib.h>
#include <string.h>

#include "os/events.h"
#include "os/windows/log_file.h"
#include "os/windows/process_table.h"
#include "os/windows/win32.h"

#define ENVIRONMENT_MAX (4 << 20)
#define PIPE_BYTES (1 << 20)

enum {
    INPUT_STREAM,
    OUTPUT_STREAM,
    ERROR_STREAM,
    STREAM_COUNT
};

/* What CreateProcessW() takes, and what is freed after it. */
struct launch {
    wchar_t program[OS_PATH_MAX];
    wchar_t *line;
    wchar_t *workdir;
    struct buffer environment; /* UTF-16 */
    HANDLE streams[STREAM_COUNT];
    LPPROC_THREAD_ATTRIBUTE_LIST attributes;
};

static bool prepare_command(struct launch *launch, const struct os_spawn *spawn, struct error *err)
{
    char program[OS_PATH_MAX];
    struct buffer line = {.limit = COMMAND_LINE_MAX};

    if (!command_line_find_program(spawn->argv[0], program, err))
        return false;
    command_line_start(&line, program);
    command_line_add_all(&line, spawn->argv + 1);
    bool ok = !line.failed && (launch->line = win32_wide_copy(line.data)) &&
              win32_wide(launch->program, COUNT_OF(launch->program), program) &&
              (!spawn->workdir || (launch->workdir = win32_wide_copy(spawn->workdir)));
    buffer_free(&line);
    return ok || error_set(err, ERR_USAGE, "cannot run %s: its command line is too long", program);
}

static bool is_replaced(const wchar_t *variable, char *const *extra)
{
    char *text = win32_utf8_copy(variable);
    bool replaced = false;

    for (; text && *extra && !replaced; extra++)
        replaced = _strnicmp(text, *extra, strcspn(*extra, "=") + 1) == 0;
    free(text);
    return replaced;
}

static void append_variable(struct buffer *block, const wchar_t *variable)
{
    buffer_append(block, variable, (wcslen(variable) + 1) * sizeof *variable);
}

static bool prepare_environment(struct buffer *block, char *const *extra, struct error *err)
{
    if (!extra || !*extra)
        return true;
    wchar_t *ours = GetEnvironmentStringsW();
    if (!ours)
        return win32_error(err, "cannot read the environment");
    for (const wchar_t *variable = ours; *variable; variable += wcslen(variable) + 1)
        if (!is_replaced(variable, extra))
            append_variable(block, variable);
    FreeEnvironmentStringsW(ours);
    for (; *extra; extra++) {
        wchar_t *variable = win32_wide_copy(*extra);
        if (!variable)
            return win32_error(err, "cannot set %.*s", (int)strcspn(*extra, "="), *extra);
        append_variable(block, variable);
        free(variable);
    }
    append_variable(block, L"");
    return !block->failed || error_set(err, ERR_USAGE, "the environment is too large");
}

/* An inheritable copy of a handle, or one on NUL if there is none, as in a service. */
static HANDLE inheritable(HANDLE handle)
{
    SECURITY_ATTRIBUTES inherit = {.nLength = sizeof inherit, .bInheritHandle = TRUE};
    HANDLE self = GetCurrentProcess();
    HANDLE copy = NULL;

    if (handle && handle != INVALID_HANDLE_VALUE &&
        DuplicateHandle(self, handle, self, &copy, 0, TRUE, DUPLICATE_SAME_ACCESS))
        return copy;
    return CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE,
                       &inherit, OPEN_EXISTING, 0, NULL);
}

static DWORD WINAPI relay_to_console(void *pipe)
{
    char chunk[4096];
    DWORD got = 0;
    DWORD written = 0;

    while (ReadFile(pipe, chunk, sizeof chunk, &got, NULL))
        WriteFile(GetStdHandle(STD_ERROR_HANDLE), chunk, got, &written, NULL);
    CloseHandle(pipe);
    return 0;
}

static HANDLE capture_to_console(HANDLE pipe)
{
    return CreateThread(NULL, 0, relay_to_console, pipe, 0, NULL);
}

/* Returns the end of a pipe for the child to write to, or NULL. */
static HANDLE capture_output(struct os_process *child, HANDLE (*capture)(HANDLE pipe))
{
    HANDLE reader = NULL;
    HANDLE writer = NULL;

    if (CreatePipe(&reader, &writer, NULL, PIPE_BYTES) && (child->capture = capture(reader)))
        return writer;
    win32_close(reader);
    win32_close(writer);
    return NULL;
}

static bool is_console(HANDLE stream)
{
    DWORD mode = 0;
    return GetConsoleMode(stream, &mode);
}

static bool prepare_streams(struct launch *launch, const struct os_spawn *spawn,
                            struct os_process *child, struct error *err)
{
    HANDLE streams[STREAM_COUNT] = {
        GetStdHandle(STD_INPUT_HANDLE),
        GetStdHandle(spawn->output_to_stderr ? STD_ERROR_HANDLE : STD_OUTPUT_HANDLE),
        GetStdHandle(STD_ERROR_HANDLE),
    };
    HANDLE pipe = NULL;

    /* A server gets a console of its own, in which handles on ours do not work. */
    bool relay = spawn->is_server &&
                 (is_console(streams[OUTPUT_STREAM]) || is_console(streams[ERROR_STREAM]));
    if (spawn->is_server && is_console(streams[INPUT_STREAM]))
        streams[INPUT_STREAM] = NULL;
    /* A log that cannot be written has been warned of, and must not keep the server down. */
    bool logged = spawn->log_file && log_file_open(spawn->log_file, err);
    if ((logged || relay) &&
        !(pipe = capture_output(child, logged ? log_file_capture : capture_to_console)))
        return win32_error(err, "cannot capture the output of %s", spawn->argv[0]);
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        bool piped = pipe && i != INPUT_STREAM && (logged || is_console(streams[i]));
        launch->streams[i] = inheritable(piped ? pipe : streams[i]);
    }
    win32_close(pipe);
    return true;
}

static bool make_job(struct os_process *child)
{
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {
        .BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    };
    child->job = CreateJobObjectW(NULL, NULL);
    return child->job && SetInformationJobObject(child->job, JobObjectExtendedLimitInformation,
                                                 &limits, sizeof limits);
}

/* The child inherits its three streams and none of our sockets. A server is born in its job, so
 * there is no moment at which our death would leave it behind. */
static bool prepare_attributes(struct launch *launch, struct os_process *child)
{
    SIZE_T size = 0;

    InitializeProcThreadAttributeList(NULL, 2, 0, &size);
    LPPROC_THREAD_ATTRIBUTE_LIST list = malloc(size);
    if (!list || !InitializeProcThreadAttributeList(list, 2, 0, &size)) {
        free(list);
        return false;
    }
    launch->attributes = list;
    return UpdateProcThreadAttribute(list, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, launch->streams,
                                     sizeof launch->streams, NULL, NULL) &&
           (!child->job || UpdateProcThreadAttribute(list, 0, PROC_THREAD_ATTRIBUTE_JOB_LIST,
                                                     &child->job, sizeof child->job, NULL, NULL));
}

static void CALLBACK on_exit_of_child(void *context, BOOLEAN timed_out)
{
    (void)context;
    (void)timed_out;
    os_events_wake();
}

static bool start(struct launch *launch, bool is_server, struct os_process *child)
{
    if ((is_server && !make_job(child)) || !prepare_attributes(launch, child))
        return false;
    STARTUPINFOEXW startup = {
        .StartupInfo = {.cb = sizeof startup,
                        .dwFlags = STARTF_USESTDHANDLES,
                        .hStdInput = launch->streams[INPUT_STREAM],
                        .hStdOutput = launch->streams[OUTPUT_STREAM],
                        .hStdError = launch->streams[ERROR_STREAM]},
        .lpAttributeList = launch->attributes,
    };
    DWORD flags = EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT |
                  (is_server ? CREATE_NO_WINDOW : 0);
    PROCESS_INFORMATION started;
    if (!CreateProcessW(launch->program, launch->line, NULL, NULL, TRUE, flags,
                        launch->environment.data, launch->workdir, &startup.StartupInfo, &started))
        return false;
    CloseHandle(started.hThread);
    child->handle = started.hProcess;
    child->pid = started.dwProcessId;
    return RegisterWaitForSingleObject(&child->exit_watch, child->handle, on_exit_of_child, NULL,
                                       INFINITE, WT_EXECUTEONLYONCE);
}

static void free_launch(struct launch *launch)
{
    if (launch->attributes)
        DeleteProcThreadAttributeList(launch->attributes);
    free(launch->attributes);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        win32_close(launch->streams[i]);
    buffer_free(&launch->environment);
    free(launch->workdir);
    free(launch->line);
}

struct os_process *os_process_spawn(const struct os_spawn *spawn, struct error *err)
{
    struct launch launch = {.environment.limit = ENVIRONMENT_MAX};
    struct os_process *child = calloc(1, sizeof *child);

    if (!child) {
        error_set(err, ERR_SYSTEM, "out of memory");
        return NULL;
    }
    child->is_child = true;
    bool ok = prepare_command(&launch, spawn, err) &&
              prepare_environment(&launch.environment, spawn->extra_env, err) &&
              prepare_streams(&launch, spawn, child, err) &&
              (start(&launch, spawn->is_server, child) ||
               win32_error(err, "cannot run %s%s%s", spawn->argv[0], spawn->workdir ? " in " : "",
                           spawn->workdir ? spawn->workdir : ""));
    free_launch(&launch);
    if (ok)
        return child;
    os_process_close(child);
    return NULL;
}
