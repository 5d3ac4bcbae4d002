/* Text, JSON and the log, for a terminal or a pipe. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "daemon/metrics.h"
#include "os/console.h"
#include "os/system.h"

#define PRINT_MAX 16384
#define CLEAR_LINE "\r\033[K"
#define RESET "\033[0m"

static atomic_bool live_line_shown;

static const char *escape_for(enum os_stream stream, enum colour colour)
{
    static const char *const ESCAPES[] = {
        [COLOUR_NONE] = "",           [COLOUR_BOLD] = "\033[1m", [COLOUR_GREEN] = "\033[32m",
        [COLOUR_YELLOW] = "\033[33m", [COLOUR_RED] = "\033[31m",
    };
    if (colour == COLOUR_NONE || os_getenv("NO_COLOR") || os_console_columns(stream) == 0)
        return "";
    return ESCAPES[colour];
}

static void show_live_line(const char *line)
{
    unsigned columns = os_console_columns(OS_STDERR);
    if (columns == 0 || (!line[0] && !live_line_shown))
        return;
    /* No character is wider than its bytes, and a line that wraps cannot be erased. */
    char fitted[LOG_LINE_MAX];
    char text[LOG_LINE_MAX + sizeof CLEAR_LINE];
    text_copy(fitted, columns < sizeof fitted ? columns : sizeof fitted, line);
    text_format(text, sizeof text, CLEAR_LINE "%s", fitted);
    live_line_shown = line[0] != '\0';
    os_console_write(text);
}

static void write_log(enum log_level level, const char *line)
{
    if (level == LOG_LEVEL_PROGRESS) {
        show_live_line(line);
        return;
    }
    enum colour colour = level == LOG_LEVEL_WARNING ? COLOUR_YELLOW : COLOUR_NONE;
    const char *escape = escape_for(OS_STDERR, level == LOG_LEVEL_ERROR ? COLOUR_RED : colour);
    char text[LOG_LINE_MAX + 64];
    text_format(text, sizeof text, "%s%s%sbowout: %s%s%s\n", os_console_level_mark(level),
                atomic_exchange(&live_line_shown, false) ? CLEAR_LINE : "", escape,
                level == LOG_LEVEL_WARNING ? log_level_prefix(level) : "", line,
                escape[0] ? RESET : "");
    os_console_write(text);
    os_console_record(level, line);
}

bool cli_start_log(const struct settings *settings, struct error *err)
{
    enum log_level level = settings->quiet ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO;
    log_setup(write_log, settings->verbose ? LOG_LEVEL_DEBUG : level);
    return !settings->log_file || os_console_open_log(settings->log_file, err);
}

void cli_print(enum colour colour, const char *format, ...)
{
    char text[PRINT_MAX];
    va_list args;
    va_start(args, format);
    text_vformat(text, sizeof text, format, args);
    va_end(args);
    const char *escape = escape_for(OS_STDOUT, colour);
    /* main() checks the stream for errors once, at the end. */
    for (char *line = text; line;) {
        char *end = strchr(line, '\n');
        if (end)
            *end++ = '\0';
        text_make_printable(line);
        if (line[0])
            (void)printf("%s%s%s", escape, line, escape[0] ? RESET : "");
        if (end)
            (void)putchar('\n');
        line = end;
    }
}

void cli_print_json(json_t *object)
{
    char *text = object ? json_dumps(object, JSON_COMPACT) : NULL;
    if (text)
        (void)puts(text);
    else
        log_error("out of memory for the JSON output");
    (void)fflush(stdout);
    free(text);
    json_decref(object);
}

int cli_finish(const struct invocation *invocation, const struct outcome *outcome)
{
    run_log_outcome(outcome);
    if (invocation->settings.json)
        cli_print_json(report_outcome(outcome));
    return (int)outcome->exit_code;
}

int cli_fail(const struct invocation *invocation, const struct error *err)
{
    struct outcome outcome;
    outcome_from_error(&outcome, err);
    return cli_finish(invocation, &outcome);
}

void cli_add_server_json(json_t *whole, const char *name, json_t *part)
{
    if (!json_object_get(whole, "servers"))
        json_object_set_new(whole, "servers", json_array());
    json_object_set_new(part, "server", report_text(name));
    json_array_append_new(json_object_get(whole, "servers"), part);
}

void cli_write_textfiles(const struct local_servers *local_servers)
{
    for (size_t i = 0; i < local_servers->count; i++)
        if (!local_servers->servers[i]->settings.dry_run)
            metrics_write_textfile(local_servers->servers[i], NULL);
}

int cli_finish_host(const struct invocation *invocation, const struct host *host)
{
    const struct local_servers *local_servers = &host->local_servers;
    for (size_t i = 0; i < local_servers->count; i++)
        if (!local_servers->servers[i]->settings.dry_run)
            metrics_refresh_textfile(local_servers->servers[i]);
    run_log_outcome(&host->outcome);
    if (invocation->settings.json) {
        json_t *json = report_outcome(&host->outcome);
        for (size_t i = 0; local_servers->count > 1 && i < local_servers->count; i++)
            cli_add_server_json(json, server_name(local_servers->servers[i]),
                                report_outcome(&host->outcomes[i]));
        cli_print_json(json);
    }
    return (int)host->outcome.exit_code;
}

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
