#include "init/next_start.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init/systemd/systemd.h"
#include "init/systemd/systemd_settings.h"
#include "os/inspect.h"

#define LIST_MAX ((size_t)16 << 20)
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static bool add_variables(const char *pattern, bool optional, struct init_next_start *start,
                          struct error *err)
{
    glob_t found = {0};
    bool ok = true;
    if (glob(pattern, 0, NULL, &found) == GLOB_NOMATCH && !optional && access(pattern, F_OK) != 0) {
        ok = errno == ENOENT && init_next_start_sees(pattern);
        error_errno(ok ? &start->missing : err, "its EnvironmentFile=%s", pattern);
    }
    for (size_t i = 0; ok && i < found.gl_pathc; i++) {
        struct buffer text = {.limit = LIST_MAX};
        ok = os_file_read(found.gl_pathv[i], &text, err);
        systemd_variables_parse(buffer_text(&text), &start->variables);
        buffer_free(&text);
    }
    globfree(&found);
    return ok;
}

bool init_next_start_read(const char *unit, struct init_next_start *start, struct error *err)
{
    struct buffer files = {.limit = LIST_MAX};
    *start = (struct init_next_start){
        .words.limit = LIST_MAX, .variables.limit = LIST_MAX, .groups.limit = LIST_MAX};
    bool ok = systemd_service_next_start(unit, start, &files, err);
    for (const char *file = NULL; ok && (file = buffer_next_string(&files, file));)
        ok = add_variables(file + (file[0] == '-'), file[0] == '-', start, err);
    buffer_free(&files);
    return ok;
}

static bool is_executable(long pid, const char *folder, size_t length, const char *name)
{
    char theirs[OS_PATH_MAX];
    char ours[OS_PATH_MAX];
    struct stat file;
    if (!text_format(theirs, sizeof theirs, "%.*s%s%s", (int)length, folder, length ? "/" : "",
                     name) ||
        (pid && !os_inspect_path(pid, theirs, ours, sizeof ours)))
        return false;
    const char *path = pid ? ours : theirs;
    if (stat(path, &file) != 0)
        return errno == EACCES;
    return S_ISREG(file.st_mode) && (file.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

bool init_next_start_finds(long pid, const char *program, const char *workdir, const char *search)
{
    if (program[0] == '/')
        return is_executable(pid, "", 0, program);
    if (strchr(program, '/'))
        return !workdir[0] || is_executable(pid, workdir, strlen(workdir), program);
    const char *const lists[] = {search ? search : "", USUAL_PATH};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const char *at = lists[i]; *(at += strspn(at, ":")); at += strcspn(at, ":"))
            if (*at == '/' && is_executable(pid, at, strcspn(at, ":"), program))
                return true;
    return false;
}

bool init_next_start_sees(const char *path)
{
    return !text_starts_with(path, "/proc/") && !text_starts_with(path, "/dev/fd/") &&
           !text_starts_with(path, "/run/") && !text_starts_with(path, "/var/run/");
}
