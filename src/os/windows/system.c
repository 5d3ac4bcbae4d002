#include "os/system.h"

#include "os/windows/process_table.h"
#include "os/windows/security.h"
#include "os/windows/win32.h"

#include <bcrypt.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

bool os_random(void *out, size_t size, struct error *err)
{
    NTSTATUS status = BCryptGenRandom(NULL, out, (ULONG)size, BCRYPT_USE_SYSTEM_PREFERRED_RNG);
    return status >= 0 || error_set(err, ERR_SYSTEM, "cannot get random bytes (status 0x%08lX)",
                                    (unsigned long)status);
}

/* When the service manager started. The boot time that Windows reports moves with the clock. */
void os_boot_id(char *out, size_t size)
{
    struct process_table table;
    uint64_t earliest = UINT64_MAX;

    process_table_read(&table);
    for (size_t i = 0; i < table.count; i++)
        if (text_equal(table.entries[i].name, SERVICE_MANAGER_PROGRAM) &&
            table.entries[i].start < earliest)
            earliest = table.entries[i].start;
    process_table_free(&table);
    text_copy(out, size, "");
    if (earliest != UINT64_MAX)
        text_format(out, size, "%" PRIx64, earliest);
}

void os_host_name(char *out, size_t size)
{
    wchar_t name[256];
    DWORD count = COUNT_OF(name);

    if (!GetComputerNameExW(ComputerNameDnsHostname, name, &count) || !win32_utf8(out, size, name))
        text_copy(out, size, "");
}

/* No two machines of a Windows network have one name, so that is enough. */
void os_machine_id(char *out, size_t size)
{
    text_copy(out, size, "");
}

bool os_is_privileged(void)
{
    return security_is_administrator();
}

bool os_is_open_to_others(const char *path)
{
    struct error ignored;
    return !security_check_owner(path, &ignored);
}

void os_user_name(char *out, size_t size)
{
    wchar_t name[257];
    DWORD count = COUNT_OF(name);

    if (!GetUserNameW(name, &count) || !win32_utf8(out, size, name))
        text_copy(out, size, "unknown");
}

struct variable {
    struct variable *next;
    wchar_t *name;
    char *value;
};

static struct variable *read_variable(wchar_t *name, struct variable *next)
{
    const wchar_t *value = _wgetenv(name);
    struct variable *variable = value && *value ? malloc(sizeof *variable) : NULL;
    if (variable)
        *variable = (struct variable){next, name, win32_utf8_copy(value)};
    return variable;
}

const char *os_getenv(const char *name)
{
    static SRWLOCK lock = SRWLOCK_INIT;
    static struct variable *known;

    wchar_t *wide = win32_wide_copy(name);
    if (!wide)
        return NULL;
    AcquireSRWLockExclusive(&lock);
    struct variable *variable = known;
    while (variable && wcscmp(variable->name, wide) != 0)
        variable = variable->next;
    if (!variable && (variable = read_variable(wide, known)))
        known = variable;
    else
        free(wide);
    ReleaseSRWLockExclusive(&lock);
    return variable ? variable->value : NULL;
}

bool os_program_path(char *out, size_t size, struct error *err)
{
    wchar_t path[OS_PATH_MAX];
    DWORD length = GetModuleFileNameW(NULL, path, COUNT_OF(path));
    return (length > 0 && length < COUNT_OF(path) && win32_utf8(out, size, path)) ||
           win32_error(err, "cannot find this program's own file");
}

/* Beside the program: in ProgramData, any user could put one first. */
bool os_default_config_path(char *out, size_t size)
{
    struct error ignored;
    return os_program_path(out, size, &ignored) && win32_cut_base_name(out) &&
           text_append(out, size, "\\bowout.conf");
}

bool os_default_state_dir(char *out, size_t size)
{
    struct error ignored;
    bool shared = process_table_we_are_service() || security_is_administrator();
    return folders_path(shared ? FOLDERS_MACHINE : FOLDERS_USER, FOLDERS_STATE, out, size,
                        &ignored);
}

/* Windows goes by no variable. */
bool os_private_state_dir(const char *state_home, const char *home, char *out, size_t size)
{
    (void)state_home;
    (void)home;
    text_copy(out, size, "");
    return false;
}

struct os_mutex {
    SRWLOCK lock;
};

struct os_mutex *os_mutex_new(void)
{
    struct os_mutex *mutex = malloc(sizeof *mutex);
    if (mutex)
        InitializeSRWLock(&mutex->lock);
    return mutex;
}

void os_mutex_lock(struct os_mutex *mutex)
{
    AcquireSRWLockExclusive(&mutex->lock);
}

void os_mutex_unlock(struct os_mutex *mutex)
{
    ReleaseSRWLockExclusive(&mutex->lock);
}

void os_mutex_free(struct os_mutex *mutex)
{
    free(mutex);
}

void os_heap_trim(void)
{
    _heapmin();
}
