src_libbowout_a_SOURCES += \
	%D%/registration.c %D%/registration.h \
	%D%/history_writer.c %D%/history_writer.h \
	%D%/ahead.c %D%/ahead.h \
	%D%/drain_lock.c \
	%D%/evict.c \
	%D%/exit_note.c \
	%D%/gate.c %D%/gate.h %D%/gate_hold.c %D%/gate_restart.c \
	%D%/progress.c %D%/progress.h \
	%D%/hold_note.c %D%/hold_note.h \
	%D%/host.c %D%/host.h \
	%D%/identify.c %D%/identify.h \
	%D%/notes.c %D%/notes.h \
	%D%/perform.c %D%/perform.h \
	%D%/request.c \
	%D%/run.c %D%/run.h \
	%D%/site_steps.c %D%/site_steps.h \
	%D%/slot_watch.c %D%/slot_watch.h \
	%D%/snapshot.c %D%/snapshot.h \
	%D%/stop_event.c %D%/stop_event.h \
	%D%/turn_record.c %D%/turn_record.h \
	%D%/waiter.c %D%/waiter.h %D%/waiter_cancel.c %D%/waiter_jobs.c

UNIT_TESTS += tests/unit/test_request
