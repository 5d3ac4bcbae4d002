/* Columns of text on standard output. */
#ifndef BOWOUT_CLI_TABLE_H
#define BOWOUT_CLI_TABLE_H

#include "cli/cli.h"

#define TABLE_COLUMNS_MAX 8

struct table_row {
    char cells[TABLE_COLUMNS_MAX][ERROR_TEXT_MAX];
    enum colour colours[TABLE_COLUMNS_MAX];
};

/* Is given a zeroed row. A cell that it leaves empty shows as "-", unless it is the last. */
typedef void table_filler(const void *context, size_t index, struct table_row *row);

/* `titles` is ended by NULL. Whatever a cell holds, it stays in its place. */
void table_print(const char *const *titles, size_t rows, table_filler *fill, const void *context);

#endif
