#include "os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "os/file.h"
#include "os/linux/inspect_account.h"
#include "os/linux/linux.h"

bool os_random(void *out, size_t size, struct error *err)
{
    if (getrandom(out, size, GRND_NONBLOCK) == (ssize_t)size)
        return true;
    /* Early in a boot getrandom() would block, and a nonce need only be unique. */
    int descriptor = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_errno(err, "opening /dev/urandom");
    bool ok = read(descriptor, out, size) == (ssize_t)size || error_errno(err, "/dev/urandom");
    close(descriptor);
    return ok;
}

void os_boot_id(char *out, size_t size)
{
    struct buffer text = {.limit = 128};
    struct error ignored;
    bool ok = (os_file_read(LINUX_SOFT_BOOT_ID, &text, &ignored) && text.length) ||
              (os_file_read("/proc/sys/kernel/random/boot_id", &text, &ignored) && text.data);
    text_copy(out, size, ok ? text_trim(text.data) : "");
    buffer_free(&text);
}

void os_host_name(char *out, size_t size)
{
    struct utsname system;
    text_copy(out, size, uname(&system) == 0 ? system.nodename : "");
}

void os_machine_id(char *out, size_t size)
{
    struct buffer text = {.limit = 128};
    struct error ignored;
    text_copy(out, size,
              os_file_read("/etc/machine-id", &text, &ignored) ? buffer_text(&text) : "");
    buffer_free(&text);
}

bool os_is_privileged(void)
{
    return geteuid() == 0;
}

bool os_is_open_to_others(const char *path)
{
    return access_is_open_to_others(path);
}

void os_user_name(char *out, size_t size)
{
    const char *sudo = os_getenv("SUDO_USER");
    if (geteuid() == 0) {
        text_copy(out, size, sudo ? sudo : "root");
        return;
    }
    struct passwd entry;
    struct passwd *found = NULL;
    char space[4096];
    if (getpwuid_r(geteuid(), &entry, space, sizeof space, &found) == 0 && found)
        text_copy(out, size, found->pw_name);
    else
        text_format(out, size, "uid %lu", (unsigned long)geteuid());
}

const char *os_getenv(const char *name)
{
    const char *value = getenv(name);
    return text_is_set(value) ? value : NULL;
}

bool os_program_path(char *out, size_t size, struct error *err)
{
    ssize_t length = readlink("/proc/self/exe", out, size);
    if (length < 0)
        return error_errno(err, "finding this program");
    if ((size_t)length >= size)
        return error_set(err, ERR_SYSTEM, "the path of this program is too long");
    out[length] = '\0';
    return true;
}

bool os_default_config_path(char *out, size_t size)
{
    /* Not under the prefix: a copy built by hand must obey the same file as the packaged one. */
    return text_copy(out, size, "/etc/bowout.conf");
}

bool os_default_state_dir(char *out, size_t size)
{
    static const char SYSTEM_FOLDER[] = "/var/lib/bowout";
    if (geteuid() == 0 || access(SYSTEM_FOLDER, W_OK) == 0)
        return text_copy(out, size, SYSTEM_FOLDER);
    return os_private_state_dir(os_getenv("XDG_STATE_HOME"), os_getenv("HOME"), out, size);
}

bool os_private_state_dir(const char *state_home, const char *home, char *out, size_t size)
{
    if (state_home)
        return text_format(out, size, "%s/bowout", state_home);
    return home && text_format(out, size, "%s/.local/state/bowout", home);
}

struct os_mutex {
    pthread_mutex_t mutex;
};

struct os_mutex *os_mutex_new(void)
{
    struct os_mutex *mutex = malloc(sizeof *mutex);
    if (mutex && pthread_mutex_init(&mutex->mutex, NULL) != 0) {
        free(mutex);
        return NULL;
    }
    return mutex;
}

void os_mutex_lock(struct os_mutex *mutex)
{
    if (pthread_mutex_lock(&mutex->mutex) != 0)
        abort();
}

void os_mutex_unlock(struct os_mutex *mutex)
{
    if (pthread_mutex_unlock(&mutex->mutex) != 0)
        abort();
}

void os_mutex_free(struct os_mutex *mutex)
{
    if (mutex)
        pthread_mutex_destroy(&mutex->mutex);
    free(mutex);
}

void os_heap_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

/* NOLINTNEXTLINE(readability-non-const-parameter): Windows replaces the arguments */
bool os_start(int *argc, char ***argv, struct error *err)
{
    (void)argc;
    (void)argv;
    /* Otherwise a socket could become standard error, and be sent the log. */
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) != descriptor) /* NOLINT */
            return error_errno(err, "opening /dev/null");
    linux_spawn_note_inherited();
    return true;
}
