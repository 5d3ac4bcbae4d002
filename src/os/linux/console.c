#include "os/console.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "os/linux/linux.h"
#include "os/system.h"
#include "util/buffer.h"
#include "util/calendar.h"

#define DEFAULT_COLUMNS 80
#define READER_PATIENCE_MS 200
#define JOURNAL_FOLDER "/run/systemd/journal"

/* syslog's priorities, as systemd reads them from the start of a line. */
static const char *const MARKS[] = {
    [LOG_LEVEL_ERROR] = "<3>", [LOG_LEVEL_WARNING] = "<4>",  [LOG_LEVEL_INFO] = "<6>",
    [LOG_LEVEL_DEBUG] = "<7>", [LOG_LEVEL_PROGRESS] = "<7>",
};

static int log_descriptor = -1;
static bool copies_to_journal;
static atomic_bool reader_stalled;

unsigned os_console_columns(enum os_stream stream)
{
    int descriptor = stream == OS_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    if (!isatty(descriptor) || text_equal(os_getenv("TERM"), "dumb"))
        return 0;
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_COLUMNS;
}

void os_console_write(const char *text)
{
    /* The descriptor is shared with the server, so it cannot be made non-blocking. A pipe that
     * polls as writable takes PIPE_BUF bytes at once. A stalled reader is waited for only once. */
    for (size_t left = strlen(text); left > 0;) {
        struct pollfd watched = {.fd = STDERR_FILENO, .events = POLLOUT};
        reader_stalled = poll(&watched, 1, reader_stalled ? 0 : READER_PATIENCE_MS) == 0;
        size_t part = left < PIPE_BUF ? left : PIPE_BUF;
        if (reader_stalled || !linux_write_all(STDERR_FILENO, text, part))
            return;
        text += part;
        left -= part;
    }
}

/* Not by $JOURNAL_STREAM, which a hook may have had to drop. */
static bool writes_to_journal(void)
{
    struct sockaddr_un peer = {0};
    socklen_t size = sizeof peer - 1;
    return getpeername(STDERR_FILENO, (struct sockaddr *)&peer, &size) == 0 &&
           peer.sun_family == AF_UNIX && text_starts_with(peer.sun_path, JOURNAL_FOLDER);
}

const char *os_console_level_mark(enum log_level level)
{
    /* Ordinary lines go bare, and so get the unit's SyslogLevel=. */
    return level <= LOG_LEVEL_WARNING && writes_to_journal() ? MARKS[level] : "";
}

void os_console_keep_in_journal(void)
{
    copies_to_journal = getppid() == 1 && os_getenv("INVOCATION_ID") && !writes_to_journal();
}

bool os_console_open_log(const char *path, struct error *err)
{
    log_descriptor =
        open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0640);
    return log_descriptor >= 0 || error_errno(err, "cannot write the log %s", path);
}

void os_console_record(enum log_level level, const char *line)
{
    char now[CALENDAR_TEXT_MAX];
    char record[LOG_LINE_MAX + 64];
    if (copies_to_journal) {
        /* Not syslog(), which blocks for as long as the journal is stalled. */
        text_format(record, sizeof record, "%sbowout[%ld]: %s%s", MARKS[level], (long)getpid(),
                    log_level_prefix(level), line);
        linux_send_datagram(JOURNAL_FOLDER "/dev-log", record);
    }
    if (log_descriptor < 0)
        return;
    calendar_now(now);
    text_format(record, sizeof record, "%s %s%s\n", now, log_level_prefix(level), line);
    linux_write_all(log_descriptor, record, strlen(record));
}

static void add_field(struct buffer *entry, const char *name, const char *value)
{
    char line[LOG_LINE_MAX];
    text_copy_printable(line, sizeof line, value); /* a new line would begin another field */
    buffer_format(entry, "%s=%s\n", name, line);
}

void os_console_record_fields(const char *message, const char *const *fields)
{
    struct buffer entry = {.limit = (size_t)8 * LOG_LINE_MAX};
    buffer_append_text(&entry, "SYSLOG_IDENTIFIER=bowout\nPRIORITY=5\n");
    add_field(&entry, "MESSAGE", message);
    for (; *fields; fields += 2)
        add_field(&entry, fields[0], fields[1]);
    if (!entry.failed)
        linux_send_datagram(JOURNAL_FOLDER "/socket", entry.data);
    buffer_free(&entry);
}
