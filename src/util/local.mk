src_libbowout_a_SOURCES += \
	%D%/buffer.c %D%/buffer.h \
	%D%/calendar.c %D%/calendar.h \
	%D%/duration.c %D%/duration.h \
	%D%/error.c %D%/error.h \
	%D%/log.c %D%/log.h \
	%D%/sha256.c %D%/sha256.h \
	%D%/text.c %D%/text.h \
	%D%/version.c %D%/version.h \
	%D%/wrapper_line.c %D%/wrapper_line.h

UNIT_TESTS += tests/unit/test_util
