#include "os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/linux/inspect_account.h"
#include "os/linux/linux.h"
#include "os/system.h"
#include "util/duration.h"
#include "util/log.h"

#define PIPE_PATIENCE_MS SECONDS(3)
#define NO_REPLACE 1 /* the kernel's RENAME_NOREPLACE */

struct os_draft {
    int descriptor;
    char path[OS_PATH_MAX];
    char temporary[OS_PATH_MAX];
};

struct os_lock {
    int descriptor;
};

bool linux_write_all(int descriptor, const void *data, size_t size)
{
    const char *at = data;
    while (size > 0) {
        ssize_t written = write(descriptor, at, size);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            at += written;
            size -= (size_t)written;
        }
    }
    return true;
}

static bool read_all(int descriptor, const char *path, struct buffer *out, struct error *err)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_errno(err, "cannot read %s", path);
    bool is_pipe = S_ISFIFO(status.st_mode);
    if (is_pipe && linux_is_impersonating())
        return error_set(err, ERR_USAGE, "%s is a pipe, not a file", path);
    if (!is_pipe && !S_ISREG(status.st_mode) && !text_equal(path, "/dev/null"))
        return error_set(err, ERR_USAGE, "%s is %s, not a file", path,
                         S_ISDIR(status.st_mode) ? "a folder" : "a device or socket");
    int64_t deadline = os_clock_ms() + PIPE_PATIENCE_MS;
    for (;;) {
        struct pollfd watched = {.fd = descriptor, .events = POLLIN};
        int64_t left = deadline - os_clock_ms();
        if (is_pipe && (left <= 0 || poll(&watched, 1, (int)left) == 0))
            return error_set(err, ERR_USAGE, "%s is a pipe that nobody finished writing", path);
        char chunk[4096];
        ssize_t got = read(descriptor, chunk, sizeof chunk);
        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR && !(is_pipe && errno == EAGAIN))
            return error_errno(err, "cannot read %s", path);
        if (got > 0 && !buffer_append(out, chunk, (size_t)got))
            return error_set(err, ERR_USAGE, "%s is over the limit of %zu bytes", path, out->limit);
    }
}

bool os_file_read(const char *path, struct buffer *out, struct error *err)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return error_errno(err, "cannot read %s", path);
    bool ok = read_all(descriptor, path, out, err);
    close(descriptor);
    return ok;
}

bool os_file_read_start(const char *path, void *out, size_t *size, struct error *err)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return error_errno(err, "cannot read %s", path);
    ssize_t got = read(descriptor, out, *size);
    bool ok = got >= 0 || error_errno(err, "cannot read %s", path);
    close(descriptor);
    *size = ok ? (size_t)got : 0;
    return ok;
}

bool os_file_pin(const char *path, struct os_pin *pin, struct error *err)
{
    struct stat status;
    pin->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (pin->descriptor < 0)
        return error_errno(err, "cannot read %s", path);
    text_format(pin->path, sizeof pin->path, "/proc/self/fd/%d", pin->descriptor);
    if (fstat(pin->descriptor, &status) == 0 &&
        (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return true;
    os_file_unpin(pin);
    return error_set(err, ERR_USAGE, "%s is not a file", path);
}

void os_file_unpin(struct os_pin *pin)
{
    if (pin->path[0])
        close(pin->descriptor);
    pin->path[0] = '\0';
}

bool os_file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool os_file_remove(const char *path, struct error *err)
{
    return unlink(path) == 0 || errno == ENOENT || error_errno(err, "cannot remove %s", path);
}

/* A rename lasts through a power cut only once its folder has been synced. */
static void sync_folder_of(const char *path)
{
    char folder[OS_PATH_MAX] = ".";
    const char *slash = strrchr(path, '/');
    if (slash)
        text_copy_n(folder, sizeof folder, path, (size_t)(slash - path) + 1);
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        if (fsync(descriptor) != 0) /* some file systems cannot */
            log_debug("could not sync %s: %s", folder, strerror(errno));
        close(descriptor);
    }
}

bool os_file_rename(const char *from, const char *to, struct error *err)
{
    /* musl has no wrapper for this call. */
    long result = syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, NO_REPLACE);
    if (result != 0 && (errno == EINVAL || errno == ENOSYS) && !os_file_exists(to))
        result = rename(from, to); /* a file system without that flag */
    if (result != 0)
        return error_errno(err, "cannot move %s to %s", from, to);
    sync_folder_of(to);
    return true;
}

bool os_folder_make(const char *path, struct error *err)
{
    char partial[OS_PATH_MAX];
    if (!text_is_set(path) || !text_copy(partial, sizeof partial, path))
        return error_set(err, ERR_USAGE, "a folder's name is empty or too long");
    for (char *slash = strchr(partial + 1, '/');; slash = strchr(slash + 1, '/')) {
        if (slash)
            *slash = '\0';
        if (!os_file_exists(partial) && mkdir(partial, 0755) != 0 && errno != EEXIST)
            return error_errno(err, "cannot create %s", partial);
        if (!slash)
            return true;
        *slash = '/';
    }
}

bool os_folder_list(const char *path, bool (*visit)(void *context, const char *name), void *context,
                    struct error *err)
{
    DIR *folder = opendir(path);
    if (!folder)
        return error_errno(err, "cannot list %s", path);
    bool ok = true;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            ok = errno == 0 || error_errno(err, "cannot list %s", path);
            break;
        }
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..") &&
            !visit(context, entry->d_name))
            break;
    }
    closedir(folder);
    return ok;
}

struct os_draft *os_draft_open(const char *path, unsigned mode, struct error *err)
{
    /* As root, the final rename would replace even /dev/null. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(err, ERR_USAGE, "cannot write %s: it exists and is not a file", path);
        return NULL;
    }
    struct os_draft *draft = malloc(sizeof *draft);
    if (!draft) {
        error_set(err, ERR_SYSTEM, "out of memory");
        return NULL;
    }
    draft->descriptor = -1;
    errno = ENAMETOOLONG;
    if (text_copy(draft->path, sizeof draft->path, path) &&
        text_format(draft->temporary, sizeof draft->temporary, "%s.part-XXXXXX", path))
        draft->descriptor = mkostemp(draft->temporary, O_CLOEXEC);
    if (draft->descriptor >= 0 && fchmod(draft->descriptor, mode) == 0)
        return draft;
    error_errno(err, "cannot write %s", path);
    os_draft_discard(draft);
    return NULL;
}

struct os_draft *os_draft_open_like(const char *path, const char *model, struct error *err)
{
    struct stat status;
    if (stat(model, &status) != 0)
        return os_draft_open(path, 0644, err);
    struct os_draft *draft = os_draft_open(path, status.st_mode & 0777U, err);
    if (draft && fchown(draft->descriptor, status.st_uid, status.st_gid) != 0 &&
        fchown(draft->descriptor, (uid_t)-1, status.st_gid) != 0)
        log_debug("%s does not get the owner of %s: %s", path, model, strerror(errno));
    return draft;
}

bool os_draft_write(struct os_draft *draft, const void *data, size_t size, struct error *err)
{
    return linux_write_all(draft->descriptor, data, size) ||
           error_errno(err, "cannot write %s", draft->path);
}

bool os_draft_commit(struct os_draft *draft, struct error *err)
{
    if (fsync(draft->descriptor) != 0 || rename(draft->temporary, draft->path) != 0) {
        error_errno(err, "cannot write %s", draft->path);
        os_draft_discard(draft);
        return false;
    }
    close(draft->descriptor);
    sync_folder_of(draft->path);
    free(draft);
    return true;
}

void os_draft_discard(struct os_draft *draft)
{
    if (draft && draft->descriptor >= 0) {
        close(draft->descriptor);
        unlink(draft->temporary);
    }
    free(draft);
}

struct os_lock *os_lock_take(const char *path, struct error *err)
{
    /* For its owner alone: whoever can open the file can hold the lock. */
    const int flags = O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int descriptor = open(path, flags, 0600);
    /* Release 0.1.0 left locks of root's own in other accounts' folders. */
    if (descriptor < 0 && errno == EACCES && linux_is_impersonating() && os_file_exists(path) &&
        unlink(path) == 0)
        descriptor = open(path, flags, 0600);
    if (descriptor < 0) {
        error_errno(err, "cannot open %s", path);
        return NULL;
    }
    struct os_lock *lock = malloc(sizeof *lock);
    if (lock && flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
        lock->descriptor = descriptor;
        return lock;
    }
    if (errno == EWOULDBLOCK)
        error_set(err, ERR_CONFLICT, "%s is locked", path);
    else
        error_errno(err, "cannot lock %s", path);
    free(lock);
    close(descriptor);
    return NULL;
}

void os_lock_release(struct os_lock *lock)
{
    if (lock)
        close(lock->descriptor);
    free(lock);
}
