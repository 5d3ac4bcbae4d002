#include "os/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "os/system.h"
#include "os/windows/security.h"
#include "util/duration.h"

#define PIPE_PATIENCE SECONDS(5)
#define READER_PATIENCE SECONDS(2)
#define RETRY_MS 10

static DWORD attributes(const char *path)
{
    wchar_t wide[OS_PATH_MAX];
    return win32_wide(wide, COUNT_OF(wide), path) ? GetFileAttributesW(wide)
                                                  : INVALID_FILE_ATTRIBUTES;
}

static bool is_folder(const char *path)
{
    DWORD found = attributes(path);
    return found != INVALID_FILE_ATTRIBUTES && (found & FILE_ATTRIBUTE_DIRECTORY);
}

/* False if a read would still block at the deadline. */
static bool await_pipe(HANDLE pipe, int64_t deadline)
{
    DWORD ready = 0;
    while (PeekNamedPipe(pipe, NULL, 0, NULL, &ready, NULL) && ready == 0) {
        if (os_clock_ms() >= deadline)
            return false;
        Sleep(RETRY_MS);
    }
    return true;
}

static bool read_all(HANDLE file, const char *path, struct buffer *out, struct error *err)
{
    int64_t deadline = os_clock_ms() + PIPE_PATIENCE;
    DWORD type = GetFileType(file);
    char chunk[8192];
    DWORD got = 0;
    bool ok = true;

    if (type != FILE_TYPE_DISK && type != FILE_TYPE_PIPE)
        return error_set(err, ERR_USAGE, "%s is not a file", path);
    do {
        if (type == FILE_TYPE_PIPE && !await_pipe(file, deadline))
            ok = error_set(err, ERR_USAGE, "%s is a pipe that does not end", path);
        else if (!ReadFile(file, chunk, sizeof chunk, &got, NULL) &&
                 GetLastError() != ERROR_BROKEN_PIPE)
            ok = win32_error(err, "cannot read %s", path);
        else if (!buffer_append(out, chunk, got))
            ok = error_set(err, ERR_USAGE, "%s is larger than %zu bytes", path, out->limit);
    } while (ok && got > 0);
    text_wipe(chunk, sizeof chunk);
    return ok;
}

bool os_file_read(const char *path, struct buffer *out, struct error *err)
{
    HANDLE file = win32_open(path, GENERIC_READ, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) {
        win32_error(err, "cannot read %s", path);
        return is_folder(path) && error_set(err, ERR_USAGE, "%s is a folder, not a file", path);
    }
    bool ok = read_all(file, path, out, err);
    win32_close(file);
    return ok;
}

bool os_file_read_start(const char *path, void *out, size_t *size, struct error *err)
{
    HANDLE file = win32_open(path, GENERIC_READ, OPEN_EXISTING, 0, NULL);
    DWORD got = 0;
    bool ok = (file != INVALID_HANDLE_VALUE && ReadFile(file, out, (DWORD)*size, &got, NULL)) ||
              win32_error(err, "cannot read %s", path);
    win32_close(file);
    *size = got;
    return ok;
}

bool os_file_exists(const char *path)
{
    return attributes(path) != INVALID_FILE_ATTRIBUTES;
}

bool os_file_remove(const char *path, struct error *err)
{
    wchar_t wide[OS_PATH_MAX];
    return (win32_wide(wide, COUNT_OF(wide), path) && DeleteFileW(wide)) ||
           GetLastError() == ERROR_FILE_NOT_FOUND || GetLastError() == ERROR_PATH_NOT_FOUND ||
           win32_error(err, "cannot remove %s", path);
}

static bool move(const char *from, const char *to, DWORD flags)
{
    wchar_t wide_from[OS_PATH_MAX];
    wchar_t wide_to[OS_PATH_MAX];
    return win32_wide(wide_from, COUNT_OF(wide_from), from) &&
           win32_wide(wide_to, COUNT_OF(wide_to), to) &&
           MoveFileExW(wide_from, wide_to, flags | MOVEFILE_WRITE_THROUGH);
}

bool os_file_rename(const char *from, const char *to, struct error *err)
{
    return move(from, to, 0) || win32_error(err, "cannot rename %s to %s", from, to);
}

static bool make_one_folder(const char *path, struct error *err)
{
    wchar_t wide[OS_PATH_MAX];
    SECURITY_ATTRIBUTES security = {0};

    bool ok = is_folder(path) ||
              (win32_wide(wide, COUNT_OF(wide), path) && security_private(&security, true) &&
               CreateDirectoryW(wide, &security)) ||
              (GetLastError() == ERROR_ALREADY_EXISTS && is_folder(path)) ||
              win32_error(err, "cannot create the folder %s", path);
    LocalFree(security.lpSecurityDescriptor);
    return ok;
}

bool os_folder_make(const char *path, struct error *err)
{
    char full[OS_PATH_MAX];
    char part[OS_PATH_MAX];

    if (!win32_full_path(path, full, err))
        return false;
    text_copy(part, sizeof part, full);
    while (!os_file_exists(part) && win32_cut_base_name(part))
        continue;
    for (size_t end = strlen(part); make_one_folder(part, err);) {
        if (full[end] == '\0')
            return true;
        end += 1 + strcspn(full + end + 1, "\\");
        text_copy_n(part, sizeof part, full, end);
    }
    return false;
}

bool os_folder_list(const char *path, bool (*visit)(void *context, const char *name), void *context,
                    struct error *err)
{
    char pattern[OS_PATH_MAX + 2];
    wchar_t wide[OS_PATH_MAX];
    WIN32_FIND_DATAW found;
    HANDLE search = INVALID_HANDLE_VALUE;

    text_format(pattern, sizeof pattern, "%s\\*", path);
    if (win32_wide(wide, COUNT_OF(wide), pattern))
        search = FindFirstFileW(wide, &found);
    if (search == INVALID_HANDLE_VALUE)
        return win32_error(err, "cannot list the folder %s", path);
    bool wanted = true;
    do {
        char name[3 * MAX_PATH];
        if (win32_utf8(name, sizeof name, found.cFileName) && !text_equal(name, ".") &&
            !text_equal(name, ".."))
            wanted = visit(context, name);
    } while (wanted && FindNextFileW(search, &found));
    bool ok = !wanted || GetLastError() == ERROR_NO_MORE_FILES ||
              win32_error(err, "cannot list the folder %s", path);
    FindClose(search);
    return ok;
}

struct os_draft {
    HANDLE file;
    char path[OS_PATH_MAX];
    char temporary[OS_PATH_MAX];
};

/* A file that others may read by its mode takes its permissions from its folder. */
static bool create_draft(struct os_draft *draft, const char *path, unsigned mode, struct error *err)
{
    SECURITY_ATTRIBUTES security = {.nLength = sizeof security};
    uint64_t nonce = 0;

    if (!os_random(&nonce, sizeof nonce, err))
        return false;
    if (!text_copy(draft->path, sizeof draft->path, path) ||
        !text_format(draft->temporary, sizeof draft->temporary, "%s.%" PRIx64 ".tmp", path, nonce))
        return error_set(err, ERR_USAGE, "the path %s is too long", path);
    draft->file = INVALID_HANDLE_VALUE;
    if ((mode & 077) != 0 || security_private(&security, false))
        draft->file = win32_open(draft->temporary, GENERIC_WRITE, CREATE_NEW, 0, &security);
    bool ok = draft->file != INVALID_HANDLE_VALUE || win32_error(err, "cannot write %s", path);
    LocalFree(security.lpSecurityDescriptor);
    return ok;
}

struct os_draft *os_draft_open(const char *path, unsigned mode, struct error *err)
{
    struct os_draft *draft = malloc(sizeof *draft);
    if (!draft)
        error_set(err, ERR_SYSTEM, "out of memory");
    else if (create_draft(draft, path, mode, err))
        return draft;
    free(draft);
    return NULL;
}

struct os_draft *os_draft_open_like(const char *path, const char *model, struct error *err)
{
    (void)model;
    return os_draft_open(path, 0644, err);
}

bool os_draft_write(struct os_draft *draft, const void *data, size_t size, struct error *err)
{
    for (const char *at = data; size > 0;) {
        DWORD written = 0;
        if (!WriteFile(draft->file, at, size < MAXLONG ? (DWORD)size : MAXLONG, &written, NULL))
            return win32_error(err, "cannot write %s", draft->path);
        at += written;
        size -= written;
    }
    return true;
}

/* Windows replaces no file while a reader, or a virus scanner, has it open. */
static bool replace(const char *from, const char *to)
{
    int64_t deadline = os_clock_ms() + READER_PATIENCE;
    while (!move(from, to, MOVEFILE_REPLACE_EXISTING)) {
        DWORD code = GetLastError();
        if ((code != ERROR_ACCESS_DENIED && code != ERROR_SHARING_VIOLATION) ||
            os_clock_ms() >= deadline)
            return false;
        Sleep(RETRY_MS);
    }
    return true;
}

bool os_draft_commit(struct os_draft *draft, struct error *err)
{
    bool ok = FlushFileBuffers(draft->file);
    win32_close(draft->file);
    draft->file = NULL;
    ok = (ok && replace(draft->temporary, draft->path)) ||
         win32_error(err, "cannot write %s", draft->path);
    os_draft_discard(draft);
    return ok;
}

void os_draft_discard(struct os_draft *draft)
{
    struct error ignored;

    if (!draft)
        return;
    win32_close(draft->file);
    os_file_remove(draft->temporary, &ignored);
    free(draft);
}

struct os_lock {
    HANDLE file;
};

struct os_lock *os_lock_take(const char *path, struct error *err)
{
    OVERLAPPED start = {0};
    struct os_lock *lock = NULL;
    HANDLE file = win32_open(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, 0, NULL);

    if (file == INVALID_HANDLE_VALUE ||
        !LockFileEx(file, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &start)) {
        if (GetLastError() == ERROR_LOCK_VIOLATION)
            error_set(err, ERR_CONFLICT, "%s is locked by another process", path);
        else
            win32_error(err, "cannot lock %s", path);
    } else if (!(lock = malloc(sizeof *lock))) {
        error_set(err, ERR_SYSTEM, "out of memory");
    } else {
        lock->file = file;
        return lock;
    }
    win32_close(file);
    return NULL;
}

void os_lock_release(struct os_lock *lock)
{
    if (!lock)
        return;
    UnlockFile(lock->file, 0, 0, 1, 0); /* a close alone frees it only "in time" */
    win32_close(lock->file);
    free(lock);
}

/* A new file takes its permissions from its folder, so every account stays itself. */
os_account os_folder_account(const char *folder)
{
    (void)folder;
    return OS_ACCOUNT_TRUSTED;
}

struct os_impersonation *os_impersonate(os_account account, struct error *err)
{
    if (account != OS_ACCOUNT_TRUSTED) {
        error_set(err, ERR_UNSUPPORTED, "cannot work with the rights of another account");
        return NULL;
    }
    struct os_impersonation *impersonation = malloc(1);
    if (!impersonation)
        error_set(err, ERR_SYSTEM, "out of memory");
    return impersonation;
}

void os_impersonation_end(struct os_impersonation *impersonation)
{
    free(impersonation);
}

/* Only the files of another account are pinned, and its rights cannot be taken here. */
bool os_file_pin(const char *path, struct os_pin *pin, struct error *err)
{
    (void)pin;
    return error_set(err, ERR_UNSUPPORTED, "cannot hold %s open", path);
}

void os_file_unpin(struct os_pin *pin)
{
    (void)pin;
}
