#include "cli/cli.h"

#include <string.h>

struct table {
    const char *const *titles;
    size_t columns;
    table_filler *fill;
    const void *context;
};

/* Line 0 is the titles. */
static void make_line(const struct table *table, size_t line, struct table_row *row)
{
    memset(row, 0, sizeof *row);
    if (line > 0)
        table->fill(table->context, line - 1, row);
    for (size_t i = 0; i < table->columns; i++) {
        if (line == 0 || (!row->cells[i][0] && i + 1 < table->columns))
            text_copy(row->cells[i], ERROR_TEXT_MAX, line == 0 ? table->titles[i] : "-");
        text_make_printable(row->cells[i]);
    }
}

void table_print(const char *const *titles, size_t rows, table_filler *fill, const void *context)
{
    struct table table = {.titles = titles, .fill = fill, .context = context};
    struct table_row row;
    size_t widths[TABLE_COLUMNS_MAX] = {0};
    while (titles[table.columns])
        table.columns++;
    for (size_t line = 0; line <= rows; line++) {
        make_line(&table, line, &row);
        for (size_t i = 0; i < table.columns; i++)
            if (text_width(row.cells[i]) > widths[i])
                widths[i] = text_width(row.cells[i]);
    }
    for (size_t line = 0; line <= rows; line++) {
        make_line(&table, line, &row);
        for (size_t i = 0; i < table.columns; i++) {
            size_t gap = i + 1 < table.columns ? widths[i] + 2 - text_width(row.cells[i]) : 0;
            cli_print(row.colours[i], "%s%*s", row.cells[i], (int)gap, "");
        }
        cli_print(COLOUR_NONE, "\n");
    }
}
