src_libbowout_a_SOURCES += \
	%D%/evict.c %D%/evict.h \
	%D%/exit_note.c %D%/exit_note.h \
	%D%/memory.c %D%/memory.h \
	%D%/perform.c \
	%D%/request.c \
	%D%/run.h \
	%D%/snapshot.c %D%/snapshot.h

UNIT_TESTS += tests/unit/test_request
