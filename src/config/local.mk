src_libbowout_a_SOURCES += \
	%D%/config_file.c \
	%D%/option_table.c \
	%D%/options.c %D%/options.h \
	%D%/settings.c %D%/settings.h \
	%D%/sources.c %D%/sources.h

UNIT_TESTS += tests/unit/test_config_file
