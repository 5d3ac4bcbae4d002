/* Files. Paths are UTF-8 on every system. */
#ifndef BOWOUT_OS_FILE_H
#define BOWOUT_OS_FILE_H

#include "util/buffer.h"
#include "util/error.h"

#define OS_PATH_MAX 4096

/* Appends a whole file to `out`. ERR_NOT_FOUND if there is none, ERR_USAGE if it is over
 * out->limit or is no file. A pipe is read for a few seconds at most. */
bool os_file_read(const char *path, struct buffer *out, struct error *err);

/* Reads no more than the first `*size` bytes of a file, and sets `*size` to how many there were. */
bool os_file_read_start(const char *path, void *out, size_t *size, struct error *err);
bool os_file_exists(const char *path);

/* Succeeds too if there is no such file. */
bool os_file_remove(const char *path, struct error *err);

/* Renames a file or folder, and fails rather than replace anything. */
bool os_file_rename(const char *from, const char *to, struct error *err);

/* Creates a folder and those above it. The last is for its owner alone to write. */
bool os_folder_make(const char *path, struct error *err);

/* Calls `visit` with each name but "." and "..", in no order, until it returns false. */
bool os_folder_list(const char *path, bool (*visit)(void *context, const char *name), void *context,
                    struct error *err);

/* A file that appears under its name whole and on disk, or not at all. `mode` is as for chmod. */
struct os_draft;
struct os_draft *os_draft_open(const char *path, unsigned mode, struct error *err);
/* With the mode of the file `model` and, as far as we may give it away, its owner and group. With
 * no such file, all may read it. On Windows it takes its permissions from its folder. */
struct os_draft *os_draft_open_like(const char *path, const char *model, struct error *err);
bool os_draft_write(struct os_draft *draft, const void *data, size_t size, struct error *err);
/* Both of these free the draft. */
bool os_draft_commit(struct os_draft *draft, struct error *err);
void os_draft_discard(struct os_draft *draft);

/* The same, in one call. */
bool os_file_write(const char *path, const void *data, size_t size, unsigned mode,
                   struct error *err);
bool os_file_write_like(const char *path, const void *data, size_t size, const char *model,
                        struct error *err);

/* An exclusive lock that ends with its owner and that children do not inherit. Never waits:
 * ERR_CONFLICT if it is held. */
struct os_lock;
struct os_lock *os_lock_take(const char *path, struct error *err);
void os_lock_release(struct os_lock *lock);

/* An account, by its number: it need not have a name. OS_ACCOUNT_TRUSTED is root's, or ours. */
typedef unsigned long os_account;
#define OS_ACCOUNT_TRUSTED 0

/* Whose the folder is. One that does not exist is trusted. */
os_account os_folder_account(const char *folder);

/* If we are root, this thread works on files with the account's rights until the end: what we make
 * is that account's, a link that it plants gains it nothing, and a pipe is refused at once.
 * Otherwise nothing changes. NULL if the rights cannot be taken; ending NULL does nothing. */
struct os_impersonation;
struct os_impersonation *os_impersonate(os_account account, struct error *err);
void os_impersonation_end(struct os_impersonation *impersonation);

/* A file or folder that has been opened for reading, with the rights that this thread had then. Its
 * `path` is for a library that opens files by itself, and leads to that very file whatever becomes
 * of its name. A zeroed pin holds nothing, and its path is "". */
struct os_pin {
    char path[32];
    int descriptor;
};
bool os_file_pin(const char *path, struct os_pin *pin, struct error *err);
void os_file_unpin(struct os_pin *pin);

/* Could a file be made in the folder, which need not exist yet? If not, the error names the cause:
 * it is read-only, full, out of inodes, no folder, or not ours to write. */
bool os_folder_check(const char *path, struct error *err);

/* bowout's folder for what is not to outlast a boot, which only root can write. NULL on a system
 * that has none. */
const char *os_folder_of_boot(void);

/* Are these two ways to write one folder? */
bool os_folder_same(const char *a, const char *b);

#endif
