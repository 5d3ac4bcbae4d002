src_libbowout_a_SOURCES += \
	%D%/report.c %D%/report.h \
	%D%/slot_codec.c %D%/slot_codec.h \
	%D%/state.c %D%/state.h \
	%D%/store.c %D%/store.h

UNIT_TESTS += tests/unit/test_stored_formats
