/* Questions about folders. Nothing here changes anything. */
#ifndef BOWOUT_OS_FOLDER_H
#define BOWOUT_OS_FOLDER_H

#include "util/error.h"

/* Could a file be made in the folder, which need not exist yet? If not, the error names the cause:
 * it is read-only, full, out of inodes, no folder, or not ours to write. */
bool os_folder_check(const char *path, struct error *err);

/* bowout's folder for what is not to outlast a boot, which only root can write. NULL on a system
 * that has none. */
const char *os_folder_of_boot(void);

/* Are these two ways to write one folder? */
bool os_folder_same(const char *a, const char *b);

#endif
