#include "os/file.h"

#include "os/inspect.h"
#include "os/windows/win32.h"

static HANDLE open_folder(const char *path, DWORD access)
{
    return win32_open(path, access, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

/* One that does not exist yet is made with the rights that it needs. */
bool os_folder_check(const char *path, struct error *err)
{
    enum os_path_kind kind = os_inspect_file(path, NULL);
    if (kind == OS_PATH_MISSING)
        return true;
    if (kind != OS_PATH_FOLDER)
        return error_set(err, ERR_SYSTEM, "cannot write in %s: it is not a folder", path);
    HANDLE folder = open_folder(path, FILE_ADD_FILE);
    if (folder == INVALID_HANDLE_VALUE)
        return win32_error(err, "cannot write in %s", path);
    CloseHandle(folder);
    return true;
}

static bool identify(const char *path, BY_HANDLE_FILE_INFORMATION *found)
{
    HANDLE folder = open_folder(path, FILE_READ_ATTRIBUTES);
    if (folder == INVALID_HANDLE_VALUE)
        return false;
    bool ok = GetFileInformationByHandle(folder, found);
    CloseHandle(folder);
    return ok;
}

const char *os_folder_of_boot(void)
{
    return NULL;
}

bool os_folder_same(const char *a, const char *b)
{
    BY_HANDLE_FILE_INFORMATION first;
    BY_HANDLE_FILE_INFORMATION second;
    return identify(a, &first) && identify(b, &second) &&
           first.dwVolumeSerialNumber == second.dwVolumeSerialNumber &&
           first.nFileIndexHigh == second.nFileIndexHigh &&
           first.nFileIndexLow == second.nFileIndexLow;
}
