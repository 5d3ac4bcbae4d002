#include "os/windows/win32.h"

#include <shlobj.h>

#include "os/windows/security.h"

bool folders_path(enum folders_scope scope, const char *name, char *out, size_t size,
                  struct error *err)
{
    wchar_t root[MAX_PATH];
    int which = scope == FOLDERS_MACHINE ? CSIDL_COMMON_APPDATA : CSIDL_LOCAL_APPDATA;

    if (FAILED(SHGetFolderPathW(NULL, which, NULL, SHGFP_TYPE_CURRENT, root)) ||
        !win32_utf8(out, size, root) || !text_append(out, size, "\\bowout"))
        return error_set(err, ERR_SYSTEM, "cannot find the folder for application data");
    if (scope == FOLDERS_MACHINE && !security_check_owner(out, err))
        return false;
    return text_append(out, size, "\\%s", name) ||
           error_set(err, ERR_USAGE, "the path of %s is too long", name);
}
