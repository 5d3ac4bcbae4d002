/* Processes as /proc shows them. */
#include "os/inspect.h"

#include <dirent.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/linux/inspect_account.h"
#include "os/linux/linux.h"

#define STRINGS_MAX ((size_t)4 << 20)

bool os_inspect_list(void (*visit)(void *context, const struct os_listed *process), void *context,
                     struct error *err)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return error_errno(err, "cannot list the processes in /proc");
    const struct dirent *entry = NULL;
    while ((entry = readdir(folder))) {
        uint64_t pid = 0;
        struct linux_stat stat;
        if (text_to_u64(entry->d_name, 10, &pid) && linux_stat_read((pid_t)pid, &stat) &&
            stat.state != 'Z')
            visit(context, &(struct os_listed){(long)pid, stat.parent, stat.name, stat.forked});
    }
    closedir(folder);
    return true;
}

static bool read_strings(long pid, const char *file, struct buffer *out, struct error *err)
{
    return os_file_read(linux_proc_path(pid, file).text, out, err) &&
           (!out->length || !out->data[out->length - 1] || buffer_append(out, "", 1));
}

static void read_link(long pid, const char *file, char out[OS_PATH_MAX])
{
    static const char GONE[] = " (deleted)"; /* as after an upgrade of its package */
    ssize_t length = readlink(linux_proc_path(pid, file).text, out, OS_PATH_MAX);
    out[length > 0 && length < OS_PATH_MAX ? length : 0] = '\0';
    if (text_ends_with(out, GONE))
        out[strlen(out) - strlen(GONE)] = '\0';
}

static void name_account(uid_t uid, char *out, size_t size)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[4096];
    if (uid == 0)
        text_copy(out, size, "root");
    else if (getpwuid_r(uid, &entry, strings, sizeof strings, &found) == 0 && found)
        text_copy(out, size, found->pw_name);
    else
        text_format(out, size, "uid %lu", (unsigned long)uid);
}

bool os_inspect_process(long pid, struct os_facts *facts, struct error *err)
{
    struct linux_account account;
    struct error ignored;
    struct stat program;
    *facts = (struct os_facts){.arguments.limit = STRINGS_MAX, .environment.limit = STRINGS_MAX};
    if (!linux_account_read(pid, &account))
        return error_set(err, ERR_NOT_FOUND, "no process has pid %ld", pid);
    if (!read_strings(pid, "cmdline", &facts->arguments, err))
        return false;
    facts->environment_known = read_strings(pid, "environ", &facts->environment, &ignored);
    read_link(pid, "cwd", facts->workdir);
    read_link(pid, "exe", facts->program);
    name_account(account.uid, facts->owner, sizeof facts->owner);
    struct linux_stat family;
    facts->parent = linux_stat_read((pid_t)pid, &family) ? family.parent : 0;

    facts->account = account.uid == geteuid() ? OS_ACCOUNT_TRUSTED : account.uid;
    facts->set_user_id = account.set_user_id;
    facts->owner_trusted = !account.set_user_id && facts->account == OS_ACCOUNT_TRUSTED;
    if (stat(linux_proc_path(pid, "exe").text, &program) == 0) {
        facts->program_installed =
            !account.set_user_id && program.st_uid == 0 && !(program.st_mode & (S_IWGRP | S_IWOTH));
        text_format(facts->program_stamp, sizeof facts->program_stamp, "%lld %lld",
                    (long long)program.st_size, (long long)program.st_mtime);
    }

    struct stat network;
    facts->other_network =
        stat(linux_proc_path(pid, "ns/net").text, &network) == 0 &&
        !linux_same_file(linux_proc_path(pid, "ns/net").text, "/proc/self/ns/net");
    return true;
}

bool os_inspect_wrote(long pid, const char *path)
{
    struct linux_account account;
    struct linux_stat process;
    struct stat file;
    return stat(path, &file) == 0 && linux_account_read(pid, &account) &&
           linux_stat_read((pid_t)pid, &process) &&
           (file.st_uid == account.uid ||
            !os_process_is_newer_than(&(struct os_process){.start = process.start}, path));
}

enum os_path_kind os_inspect_file(const char *path, bool *exposed)
{
    struct stat status;
    bool found = stat(path, &status) == 0;
    if (exposed)
        *exposed = found && (status.st_mode & S_IROTH);
    if (!found)
        return OS_PATH_MISSING;
    return S_ISREG(status.st_mode)   ? OS_PATH_FILE
           : S_ISDIR(status.st_mode) ? OS_PATH_FOLDER
                                     : OS_PATH_OTHER;
}
