#include "os/windows/process_table.h"

#include <stdlib.h>

#include "os/system.h"
#include "os/windows/win32.h"

#define HELPER_WORD "--internal-send-ctrl-c"
#define HELPER_PATIENCE_MS 10000

/* The helper's exit status is a Windows error code, of which this one means "bystanders". */
#define CONSOLE_IS_SHARED ERROR_SHARING_VIOLATION

/* The shell that started the process is no bystander: it is as if Ctrl-C were typed there. */
static bool has_bystanders(DWORD pid)
{
    DWORD attached[256];
    DWORD count = GetConsoleProcessList(attached, COUNT_OF(attached));
    struct process_table table;
    bool found = !process_table_read(&table) || count == 0 || count > COUNT_OF(attached);

    for (DWORD i = 0; !found && i < count; i++)
        found = attached[i] != GetCurrentProcessId() &&
                !process_table_descends(&table, attached[i], pid) &&
                !process_table_descends(&table, pid, attached[i]);
    process_table_free(&table);
    return found;
}

static DWORD send_from_here(DWORD pid, enum interrupt_mode mode)
{
    if (!AttachConsole(pid) || !SetConsoleCtrlHandler(NULL, TRUE))
        return GetLastError();
    if (mode != INTERRUPT_OWN_CONSOLE && has_bystanders(pid))
        return CONSOLE_IS_SHARED;
    if (mode != INTERRUPT_CHECK && !GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0))
        return GetLastError();
    return ERROR_SUCCESS;
}

void interrupt_act_as_helper(int argc, char **argv)
{
    uint64_t pid = 0;
    uint64_t mode = 0;

    if (argc == 4 && text_equal(argv[1], HELPER_WORD) && text_to_u64(argv[2], 10, &pid) &&
        pid < ATTACH_PARENT_PROCESS && text_to_u64(argv[3], 10, &mode) && mode <= INTERRUPT_CHECK)
        ExitProcess(send_from_here((DWORD)pid, (enum interrupt_mode)mode));
}

static DWORD run_helper(const char *program, DWORD pid, enum interrupt_mode mode)
{
    char line[OS_PATH_MAX + 64];
    wchar_t wide[COUNT_OF(line)];
    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION helper;
    DWORD code = ERROR_TIMEOUT;

    text_format(line, sizeof line, "\"%s\" " HELPER_WORD " %lu %d", program, pid, (int)mode);
    if (!win32_wide(wide, COUNT_OF(wide), line) ||
        !CreateProcessW(NULL, wide, NULL, NULL, FALSE, DETACHED_PROCESS, NULL, NULL, &startup,
                        &helper))
        return GetLastError();
    if (WaitForSingleObject(helper.hProcess, HELPER_PATIENCE_MS) == WAIT_OBJECT_0)
        GetExitCodeProcess(helper.hProcess, &code);
    else
        TerminateProcess(helper.hProcess, code);
    CloseHandle(helper.hThread);
    CloseHandle(helper.hProcess);
    return code;
}

bool interrupt_process(DWORD pid, enum interrupt_mode mode, struct error *err)
{
    char program[OS_PATH_MAX];

    if (!os_program_path(program, sizeof program, err))
        return false;
    DWORD code = run_helper(program, pid, mode);
    if (code == CONSOLE_IS_SHARED)
        return error_set(err, ERR_REFUSED,
                         "pid %lu shares its console with other programs, which Ctrl-C would stop "
                         "too: start it in a window of its own, or with `bowout run`",
                         pid);
    if (code == ERROR_INVALID_HANDLE)
        return error_set(err, ERR_UNSUPPORTED,
                         "pid %lu has no console to get Ctrl-C from: start it with `bowout run`",
                         pid);
    SetLastError(code);
    return code == ERROR_SUCCESS || win32_error(err, "cannot send Ctrl-C to pid %lu", pid);
}
