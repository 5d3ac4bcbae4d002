/*
 * What the tests need from Windows and Wine's sc.exe lacks. It shares no code with bowout.
 *
 *     probe.exe query NAME          the service's state and settings, as JSON
 *     probe.exe start NAME
 *     probe.exe control NAME CODE
 *     probe.exe set-command NAME LINE
 *     probe.exe kill PID
 *     probe.exe open PID
 *     probe.exe shut PID            let nobody open it, as Windows does across accounts
 *     probe.exe as-user COMMAND-LINE    run it without administrator rights
 *     probe.exe interrupt COMMAND-LINE  run it in a console of its own. When standard input ends,
 *                                       press Ctrl-C; if it gives a command line, run that instead
 *
 * A failure prints {"error": CODE}.
 */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

static int failed(void)
{
    printf("{\"error\": %lu}\n", GetLastError());
    return 1;
}

static void print_text(const char *name, const wchar_t *text)
{
    printf("\"%s\": \"", name);
    for (; text && *text; text++)
        printf("\\u%04x", *text);
    printf("\", ");
}

static int query(SC_HANDLE service)
{
    static union {
        QUERY_SERVICE_CONFIGW config;
        BYTE room[8192];
    } stored;
    SERVICE_STATUS_PROCESS status;
    SERVICE_PRESHUTDOWN_INFO preshutdown;
    DWORD size = 0;

    if (!QueryServiceStatusEx(service, SC_STATUS_PROCESS_INFO, (BYTE *)&status, sizeof status,
                              &size) ||
        !QueryServiceConfigW(service, &stored.config, sizeof stored, &size) ||
        !QueryServiceConfig2W(service, SERVICE_CONFIG_PRESHUTDOWN_INFO, (BYTE *)&preshutdown,
                              sizeof preshutdown, &size))
        return failed();
    printf("{");
    print_text("command", stored.config.lpBinaryPathName);
    print_text("account", stored.config.lpServiceStartName);
    printf("\"start_type\": %lu, \"preshutdown_ms\": %lu, \"state\": %lu, \"accepts\": %lu, "
           "\"exit_code\": %lu, \"own_exit_code\": %lu, \"checkpoint\": %lu, \"wait_hint\": %lu, "
           "\"pid\": %lu}\n",
           stored.config.dwStartType, preshutdown.dwPreshutdownTimeout, status.dwCurrentState,
           status.dwControlsAccepted, status.dwWin32ExitCode, status.dwServiceSpecificExitCode,
           status.dwCheckPoint, status.dwWaitHint, status.dwProcessId);
    return 0;
}

static int run(wchar_t *line, HANDLE token, BOOL interrupt)
{
    STARTUPINFOW startup = {.cb = sizeof startup,
                            .dwFlags = STARTF_USESTDHANDLES,
                            .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                            .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION process;
    DWORD code = 0;

    if (!CreateProcessAsUserW(token, NULL, line, NULL, NULL, TRUE, interrupt ? CREATE_NO_WINDOW : 0,
                              NULL, NULL, &startup, &process))
        return failed();
    if (interrupt) {
        wchar_t other[1024];

        /* Wine sends Ctrl-C only within the sender's process group, so both must come from us. */
        if (fgetws(other, ARRAYSIZE(other), stdin))
            return _wsystem(other);
        FreeConsole();
        if (!AttachConsole(process.dwProcessId) || !SetConsoleCtrlHandler(NULL, TRUE) ||
            !GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0))
            return failed();
    }
    WaitForSingleObject(process.hProcess, INFINITE);
    GetExitCodeProcess(process.hProcess, &code);
    return (int)code;
}

static int run_as_user(wchar_t *line)
{
    BYTE administrators[SECURITY_MAX_SID_SIZE];
    DWORD size = sizeof administrators;
    SID_AND_ATTRIBUTES without = {.Sid = administrators};
    HANDLE token = NULL;
    HANDLE restricted = NULL;

    if (!CreateWellKnownSid(WinBuiltinAdministratorsSid, NULL, administrators, &size) ||
        !OpenProcessToken(GetCurrentProcess(), TOKEN_ALL_ACCESS, &token) ||
        !CreateRestrictedToken(token, 0, 1, &without, 0, NULL, 0, NULL, &restricted))
        return failed();
    return run(line, restricted, FALSE);
}

static BOOL shut(HANDLE process)
{
    SECURITY_DESCRIPTOR descriptor;
    ACL empty;

    return InitializeAcl(&empty, sizeof empty, ACL_REVISION) &&
           InitializeSecurityDescriptor(&descriptor, SECURITY_DESCRIPTOR_REVISION) &&
           SetSecurityDescriptorDacl(&descriptor, TRUE, &empty, FALSE) &&
           SetKernelObjectSecurity(process, DACL_SECURITY_INFORMATION, &descriptor);
}

int wmain(int argc, wchar_t **argv)
{
    SERVICE_STATUS status;
    BOOL done = FALSE;

    if (argc < 3)
        return 2;
    if (wcscmp(argv[1], L"as-user") == 0)
        return run_as_user(argv[2]);
    if (wcscmp(argv[1], L"interrupt") == 0)
        return run(argv[2], NULL, TRUE);
    if (wcscmp(argv[1], L"kill") == 0) {
        done =
            TerminateProcess(OpenProcess(PROCESS_TERMINATE, FALSE, wcstoul(argv[2], NULL, 10)), 1);
    } else if (wcscmp(argv[1], L"open") == 0) {
        done = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, wcstoul(argv[2], NULL, 10)) !=
               NULL;
    } else if (wcscmp(argv[1], L"shut") == 0) {
        done = shut(OpenProcess(WRITE_DAC, FALSE, wcstoul(argv[2], NULL, 10)));
    } else {
        SC_HANDLE manager = OpenSCManagerW(NULL, NULL, SC_MANAGER_CONNECT);
        SC_HANDLE service = OpenServiceW(manager, argv[2], SERVICE_ALL_ACCESS);

        if (!service)
            return failed();
        if (wcscmp(argv[1], L"query") == 0)
            return query(service);
        if (wcscmp(argv[1], L"start") == 0)
            done = StartServiceW(service, 0, NULL);
        else if (argc == 4 && wcscmp(argv[1], L"set-command") == 0)
            done = ChangeServiceConfigW(service, SERVICE_NO_CHANGE, SERVICE_NO_CHANGE,
                                        SERVICE_NO_CHANGE, argv[3], NULL, NULL, NULL, NULL, NULL,
                                        NULL);
        else if (argc == 4)
            done = ControlService(service, wcstoul(argv[3], NULL, 10), &status);
    }
    if (!done)
        return failed();
    printf("{}\n");
    return 0;
}
