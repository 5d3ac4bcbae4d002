#include "os/system.h"
#include "os/windows/process_table.h"
#include "os/windows/win32.h"

bool os_start(int *argc, char ***argv, struct error *err)
{
    WSADATA version;

    /* Nobody is there to close a dialog, and children inherit this. */
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX);
    SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    char **words = command_line_split(GetCommandLineW(), argc);
    if (!words)
        return win32_error(err, "cannot read the command line");
    *argv = words;
    interrupt_act_as_helper(*argc, words);
    terminal_start();
    SetLastError((DWORD)WSAStartup(MAKEWORD(2, 2), &version));
    if (GetLastError() != ERROR_SUCCESS)
        return win32_error(err, "cannot start Windows Sockets");
    return true;
}
