#include "os/windows/process_table.h"

#include <stdlib.h>
#include <string.h>
#include <winternl.h>

#define LISTING_MAX (256UL << 20)

bool process_table_program_name(char *out, size_t size, const char *path)
{
    bool whole = text_copy(out, size, win32_base_name(path));
    for (char *at = out; *at; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at = (char)(*at - 'A' + 'a');
    if (text_ends_with(out, ".exe"))
        out[strlen(out) - strlen(".exe")] = '\0';
    return whole;
}

/* Toolhelp would not give the start times, without which a parent's pid means little. */
static BYTE *read_listing(void)
{
    for (ULONG size = 256UL << 10; size <= LISTING_MAX; size *= 2) {
        BYTE *listing = malloc(size);
        if (listing && NtQuerySystemInformation(SystemProcessInformation, listing, size, NULL) >= 0)
            return listing;
        free(listing);
    }
    return NULL;
}

static const SYSTEM_PROCESS_INFORMATION *next(const SYSTEM_PROCESS_INFORMATION *item)
{
    const void *following = (const BYTE *)item + item->NextEntryOffset;
    return item->NextEntryOffset ? following : NULL;
}

static void fill_entry(struct process_entry *entry, const SYSTEM_PROCESS_INFORMATION *item)
{
    char name[3 * MAX_PATH] = "";

    entry->pid = HandleToULong(item->UniqueProcessId);
    entry->parent_pid = HandleToULong(item->InheritedFromUniqueProcessId);
    entry->start = (uint64_t)item->CreateTime.QuadPart;
    WideCharToMultiByte(CP_UTF8, 0, item->ImageName.Buffer,
                        (int)(item->ImageName.Length / sizeof(wchar_t)), name, sizeof name - 1,
                        NULL, NULL);
    process_table_program_name(entry->name, sizeof entry->name, name);
}

bool process_table_read(struct process_table *table)
{
    void *listing = read_listing();
    size_t count = 0;

    *table = (struct process_table){0};
    if (!listing)
        return false;
    for (const SYSTEM_PROCESS_INFORMATION *item = listing; item; item = next(item))
        count++;
    table->entries = calloc(count, sizeof *table->entries);
    for (const SYSTEM_PROCESS_INFORMATION *item = listing; item && table->entries;
         item = next(item))
        fill_entry(&table->entries[table->count++], item);
    free(listing);
    return table->entries != NULL;
}

void process_table_free(struct process_table *table)
{
    free(table->entries);
    *table = (struct process_table){0};
}

const struct process_entry *process_table_find(const struct process_table *table, DWORD pid)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->entries[i].pid == pid)
            return &table->entries[i];
    return NULL;
}

const struct process_entry *process_table_parent(const struct process_table *table,
                                                 const struct process_entry *child)
{
    const struct process_entry *parent =
        child && child->parent_pid ? process_table_find(table, child->parent_pid) : NULL;
    /* A child keeps its dead parent's pid, which a later process may have taken. */
    return parent && parent->start <= child->start ? parent : NULL;
}

bool process_table_descends(const struct process_table *table, DWORD pid, DWORD ancestor)
{
    const struct process_entry *entry = process_table_find(table, pid);
    for (size_t steps = 0; entry && steps < table->count; steps++) {
        if (entry->pid == ancestor)
            return true;
        entry = process_table_parent(table, entry);
    }
    return false;
}

bool process_table_we_are_service(void)
{
    struct process_table table;

    process_table_read(&table);
    const struct process_entry *parent =
        process_table_parent(&table, process_table_find(&table, GetCurrentProcessId()));
    bool started = parent && text_equal(parent->name, SERVICE_MANAGER_PROGRAM);
    process_table_free(&table);
    return started;
}
