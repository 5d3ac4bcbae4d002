src_libbowout_a_SOURCES += \
	%D%/group_codec.c %D%/group_codec.h \
	%D%/history.c %D%/history.h \
	%D%/protection.c %D%/protection.h \
	%D%/record.c %D%/record.h \
	%D%/report.c %D%/report.h \
	%D%/slot_codec.c %D%/slot_codec.h \
	%D%/state.c %D%/state.h \
	%D%/store.c %D%/store.h

UNIT_TESTS += tests/unit/test_records tests/unit/test_stored_formats
