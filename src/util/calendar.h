/* Days and times in UTC, as seconds since 1970. */
#ifndef BOWOUT_UTIL_CALENDAR_H
#define BOWOUT_UTIL_CALENDAR_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

bool calendar_seconds(const struct tm *parts, int64_t *seconds);

#define CALENDAR_TEXT_MAX 32

/* Writes 2031-01-31T23:59:59Z, or "" for a time that has no such form. */
void calendar_format(int64_t seconds, char *out, size_t size);
/* The same for the time of day, which is for display only. */
void calendar_now(char out[CALENDAR_TEXT_MAX]);
int64_t calendar_now_ms(void);

/* Reads that form. False for a time before 1970, and for one that does not exist. */
bool calendar_parse(const char *timestamp, int64_t *seconds);

#endif
