/* No one list has all logins. Newer systems have dropped utmp. logind may not know the terminal of
 * a login over ssh. */
#include "config.h"

#include "os/terminals.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utmpx.h>
#ifdef HAVE_SYSTEMD
#include <systemd/sd-login.h>
#endif

#include "os/file.h"
#include "os/inspect.h"
#include "os/linux/linux.h"
#include "util/log.h"

#define UTMP_FILE "/var/run/utmp"
#define UTMP_MAX ((size_t)4 << 20)
#define PTS_FOLDER "/dev/pts"
#define TOLD_MAX ((size_t)64 << 10)

/* To open some devices is to set them off, so a damaged record must not name one. */
static bool is_terminal_name(const char *name)
{
    static const char *const KINDS[] = {"pts/", "tty", "hvc", "console"};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (text_starts_with(name, KINDS[i]))
            return !strchr(name + strlen(KINDS[i]), '/');
    return false;
}

static void tell(const char *name, const char *text, struct buffer *told)
{
    char path[64];
    char key[128];
    struct stat device;
    if (!is_terminal_name(name) || !text_format(path, sizeof path, "/dev/%s", name) ||
        lstat(path, &device) != 0 || !S_ISCHR(device.st_mode))
        return;
    text_format(key, sizeof key, "<%s>", name);
    if (strstr(buffer_text(told), key) || !buffer_append_text(told, key))
        return;
    int descriptor = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return;
    if (isatty(descriptor))
        linux_write_all(descriptor, text, strlen(text));
    close(descriptor);
}

/* Not getutxent(), which waits up to 10 s for a lock that any account can hold. */
static void tell_utmp(const char *text, struct buffer *told)
{
    struct buffer records = {.limit = UTMP_MAX};
    struct utmpx record;
    struct error ignored;
    (void)os_file_read(UTMP_FILE, &records, &ignored);
    for (size_t at = 0; at + sizeof record <= records.length; at += sizeof record) {
        char name[sizeof record.ut_line + 1] = "";
        memcpy(&record, records.data + at, sizeof record);
        memcpy(name, record.ut_line, sizeof record.ut_line);
        if (record.ut_type == USER_PROCESS)
            tell(name, text, told);
    }
    buffer_free(&records);
}

static void tell_sessions(const char *text, struct buffer *told)
{
#ifdef HAVE_SYSTEMD
    char **sessions = NULL;
    int count = sd_get_sessions(&sessions);
    for (int i = 0; i < count; i++) {
        char *name = NULL;
        if (sd_session_get_tty(sessions[i], &name) >= 0)
            tell(name, text, told);
        free(name);
        free(sessions[i]);
    }
    free(sessions);
#else
    (void)text;
    (void)told;
#endif
}

struct search {
    const char *text;
    struct buffer *told;
};

/* Not every pseudo-terminal, since one may be a serial line or a virtual machine's console. */
static void tell_child_of_sshd(void *context, const struct os_listed *process)
{
    const struct search *search = context;
    struct proc_path input = linux_proc_path(process->pid, "fd/0");
    char path[64] = "";
    struct linux_stat parent;
    if (readlink(input.text, path, sizeof path - 1) > 0 && text_starts_with(path, PTS_FOLDER "/") &&
        linux_stat_read((pid_t)process->parent, &parent) && text_starts_with(parent.name, "sshd") &&
        linux_same_file(input.text, path))
        tell(path + strlen("/dev/"), search->text, search->told);
}

void os_terminals_tell(const char *line)
{
    char printable[LOG_LINE_MAX];
    char text[LOG_LINE_MAX + 32];
    struct buffer told = {.limit = TOLD_MAX};
    struct error ignored;
    text_copy_printable(printable, sizeof printable, line);
    text_format(text, sizeof text, "\r\nMessage from bowout: %s\r\n", printable);
    (void)os_inspect_list(tell_child_of_sshd, &(struct search){text, &told}, &ignored);
    tell_utmp(text, &told);
    tell_sessions(text, &told);
    buffer_free(&told);
}
