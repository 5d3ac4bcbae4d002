/* The one log file, which bowout's lines and the server's output share. It is rotated by size, as
 * Windows has neither a journal nor logrotate. Any thread may call these. */
#ifndef BOWOUT_OS_WINDOWS_LOG_FILE_H
#define BOWOUT_OS_WINDOWS_LOG_FILE_H

#include "os/windows/win32.h"
#include "util/log.h"

#define LOG_FILE_MAX_BYTES (10LL << 20)
#define LOG_FILE_OLD_COPIES 5

/* Opens it for appending, in place of any other. */
bool log_file_open(const char *path, struct error *err);

/* Makes sure that a file exists and that we could append to it. */
bool log_file_create(const char *path, struct error *err);

/* Appends whole lines. With no file open, or a full disk, they are lost. */
void log_file_write(const char *lines, size_t length);

/* Starts a thread that copies the pipe to the file until its end, and then closes it. Returns the
 * thread, or NULL, in which case the pipe is still the caller's. */
HANDLE log_file_capture(HANDLE pipe);

/* event_log.c: the Application log, in which the service NAME is the source "bowout-NAME". */

/* Tells Event Viewer that `program` holds the text of the source's events, and takes that back. */
bool event_log_register(const char *service, const char *program, struct error *err);
bool event_log_unregister(const char *service, struct error *err);

/* Until this is called, event_log_write() does nothing. */
void event_log_open(const char *service);
void event_log_write(enum log_level level, const char *line);

#endif
