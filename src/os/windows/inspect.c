/* listener.c has os_inspect_sockets(). */
#include "os/inspect.h"

#include "os/windows/process_table.h"
#include "os/windows/security.h"
#include "os/windows/win32.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <winternl.h>

#define ARGUMENTS_MAX (3 * COMMAND_LINE_MAX + 1)
#define ENVIRONMENT_MAX (1 << 20)
#define PROCESS_COMMAND_LINE_INFORMATION ((PROCESSINFOCLASS)60)

/* RTL_USER_PROCESS_PARAMETERS of 64-bit Windows, with the fields that winternl.h leaves unnamed.
 * No call gives another process's folder or environment. */
struct parameters {
    BYTE before_folder[0x38];
    UNICODE_STRING folder;
    BYTE before_command_line[0x28];
    UNICODE_STRING command_line;
    const void *environment;
    BYTE before_environment_size[0x368];
    SIZE_T environment_size;
};

_Static_assert(offsetof(struct parameters, command_line) ==
                   offsetof(RTL_USER_PROCESS_PARAMETERS, CommandLine),
               "the layout is that of 64-bit Windows");

bool os_inspect_list(void (*visit)(void *context, const struct os_listed *process), void *context,
                     struct error *err)
{
    struct process_table table;

    if (!process_table_read(&table))
        return error_set(err, ERR_SYSTEM, "cannot list the processes");
    for (size_t i = 0; i < table.count; i++) {
        const struct process_entry *entry = &table.entries[i];
        const struct process_entry *parent = process_table_parent(&table, entry);
        visit(context, &(struct os_listed){(long)entry->pid, parent ? (long)parent->pid : 0,
                                           entry->name, false});
    }
    process_table_free(&table);
    return true;
}

static bool read_parameters(HANDLE process, struct parameters *parameters)
{
    PROCESS_BASIC_INFORMATION basic;
    PEB block;

    return NtQueryInformationProcess(process, ProcessBasicInformation, &basic, sizeof basic,
                                     NULL) >= 0 &&
           ReadProcessMemory(process, basic.PebBaseAddress, &block, sizeof block, NULL) &&
           ReadProcessMemory(process, block.ProcessParameters, parameters, sizeof *parameters,
                             NULL);
}

/* The copy ends in two zeros whatever the process has there. The caller frees it. */
static wchar_t *read_text(HANDLE process, const void *address, size_t bytes)
{
    wchar_t *text = bytes <= ENVIRONMENT_MAX ? calloc(bytes / 2 + 3, sizeof *text) : NULL;
    if (text && ReadProcessMemory(process, address, text, bytes, NULL))
        return text;
    free(text);
    return NULL;
}

static bool add_arguments(struct buffer *arguments, const wchar_t *line)
{
    int count = 0;
    char **words = line && *line ? command_line_split(line, &count) : NULL;
    bool ok = words != NULL;

    for (int i = 0; ok && i < count; i++)
        ok = buffer_append(arguments, words[i], strlen(words[i]) + 1);
    free(words);
    return ok;
}

static bool add_environment(struct buffer *environment, const wchar_t *block)
{
    bool ok = block != NULL;

    for (; ok && *block; block += wcslen(block) + 1) {
        char *variable = win32_utf8_copy(block);
        ok = variable && buffer_append(environment, variable, strlen(variable) + 1);
        if (variable)
            text_wipe(variable, strlen(variable));
        free(variable);
    }
    return ok;
}

static bool read_from_memory(DWORD pid, struct os_facts *facts)
{
    HANDLE process = security_open_process(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, pid);
    struct parameters found;
    bool ok = process && read_parameters(process, &found);

    if (ok) {
        wchar_t *line = read_text(process, found.command_line.Buffer, found.command_line.Length);
        wchar_t *folder = read_text(process, found.folder.Buffer, found.folder.Length);
        wchar_t *block = read_text(process, found.environment, found.environment_size);

        ok = add_arguments(&facts->arguments, line);
        facts->environment_known = add_environment(&facts->environment, block);
        if (folder && win32_utf8(facts->workdir, sizeof facts->workdir, folder) &&
            text_ends_with(facts->workdir, "\\"))
            win32_cut_base_name(facts->workdir);
        if (block)
            text_wipe(block, found.environment_size);
        free(line);
        free(folder);
        free(block);
    }
    win32_close(process);
    return ok;
}

/* This needs fewer rights than reading its memory does. */
static bool ask_for_arguments(HANDLE process, struct buffer *arguments)
{
    ULONG size = sizeof(UNICODE_STRING) + (COMMAND_LINE_MAX + 1) * sizeof(wchar_t);
    UNICODE_STRING *line = calloc(1, size + sizeof(wchar_t));
    bool ok = line &&
              NtQueryInformationProcess(process, PROCESS_COMMAND_LINE_INFORMATION, line, size,
                                        NULL) >= 0 &&
              add_arguments(arguments, line->Buffer);
    free(line);
    return ok;
}

static HANDLE open_token(long pid, DWORD access)
{
    HANDLE process = security_open_process(PROCESS_QUERY_LIMITED_INFORMATION, (DWORD)pid);
    HANDLE token = NULL;
    bool ok = process && OpenProcessToken(process, access, &token);
    win32_close(process);
    return ok ? token : NULL;
}

static void read_owner(long pid, struct os_facts *facts)
{
    HANDLE token = open_token(pid, TOKEN_QUERY);
    union security_id user;
    wchar_t name[257];
    wchar_t domain[257];
    DWORD name_count = COUNT_OF(name);
    DWORD domain_count = COUNT_OF(domain);
    SID_NAME_USE use = SidTypeUnknown;

    facts->owner_trusted = token && security_token_is_trusted(token);
    /* Accounts have no numbers here, so all the others share one. */
    facts->account = facts->owner_trusted ? OS_ACCOUNT_TRUSTED : 1;
    if (!token || !security_token_user(token, &user) ||
        !LookupAccountSidW(NULL, &user, name, &name_count, domain, &domain_count, &use) ||
        !win32_utf8(facts->owner, sizeof facts->owner, name))
        text_copy(facts->owner, sizeof facts->owner, "another account");
    win32_close(token);
}

bool os_inspect_process(long pid, struct os_facts *facts, struct error *err)
{
    wchar_t program[OS_PATH_MAX];
    DWORD count = COUNT_OF(program);

    *facts = (struct os_facts){.arguments.limit = ARGUMENTS_MAX,
                               .environment.limit = 2 * ENVIRONMENT_MAX};
    struct os_process *process = os_process_open(pid, err);
    if (!process)
        return false;
    if (QueryFullProcessImageNameW(process->handle, 0, program, &count))
        win32_utf8(facts->program, sizeof facts->program, program);
    uint64_t written = 0;
    if (win32_last_written(facts->program, &written))
        text_format(facts->program_stamp, sizeof facts->program_stamp, "%" PRIu64, written);
    read_owner(pid, facts);
    bool ok = read_from_memory(process->pid, facts) ||
              ask_for_arguments(process->handle, &facts->arguments) ||
              error_set(err, os_process_running(process) ? ERR_SYSTEM : ERR_NOT_FOUND,
                        "cannot read the command line of pid %ld", pid);
    os_process_close(process);
    return ok;
}

bool os_inspect_path(long pid, const char *path, char *out, size_t size)
{
    (void)pid;
    return text_copy(out, size, path);
}

static bool may_read_now(const char *path)
{
    HANDLE file = win32_open(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    bool allowed = file != INVALID_HANDLE_VALUE || GetLastError() != ERROR_ACCESS_DENIED;
    win32_close(file);
    return allowed;
}

/* Where we may not try it as that account, a trusted one is taken at its word. */
bool os_inspect_may_read(long pid, const char *path)
{
    HANDLE token = open_token(pid, TOKEN_QUERY | TOKEN_DUPLICATE);
    bool allowed = false;

    if (token && security_is_administrator() && ImpersonateLoggedOnUser(token)) {
        allowed = may_read_now(path);
        RevertToSelf();
    } else {
        if (!token)
            token = open_token(pid, TOKEN_QUERY);
        allowed = !os_file_exists(path) || (token && security_token_is_trusted(token));
    }
    win32_close(token);
    return allowed;
}

bool os_inspect_read(long pid, const char *path, struct buffer *out, struct error *err)
{
    HANDLE token = open_token(pid, TOKEN_QUERY | TOKEN_DUPLICATE);
    bool ok = false;

    if (token && ImpersonateLoggedOnUser(token)) {
        ok = os_file_read(path, out, err);
        RevertToSelf();
    } else {
        win32_error(err, "cannot read %s as the account of pid %ld", path, pid);
    }
    win32_close(token);
    return ok;
}

bool os_inspect_wrote(long pid, const char *path)
{
    struct error ignored;
    struct os_process *process = os_process_open(pid, &ignored);
    uint64_t written = 0;

    bool since =
        process && win32_last_written(path, &written) && written >= os_process_start(process);
    os_process_close(process);
    return since;
}

enum os_path_kind os_inspect_file(const char *path, bool *exposed)
{
    HANDLE file =
        win32_open(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    BY_HANDLE_FILE_INFORMATION found;
    enum os_path_kind kind = file == INVALID_HANDLE_VALUE ? OS_PATH_MISSING : OS_PATH_OTHER;

    if (kind == OS_PATH_OTHER && GetFileType(file) == FILE_TYPE_DISK &&
        GetFileInformationByHandle(file, &found))
        kind = found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? OS_PATH_FOLDER : OS_PATH_FILE;
    win32_close(file);
    if (exposed)
        *exposed = kind == OS_PATH_FILE && security_anyone_may_read(path);
    return kind;
}

/* A service is taken to start with its rights unknown, and its disks to outlast a reboot. */
bool os_inspect_keeps_rights(long pid, const char *user, const struct buffer *groups)
{
    (void)pid;
    (void)user;
    (void)groups;
    return false;
}

bool os_inspect_is_in_memory(const char *path)
{
    (void)path;
    return false;
}
