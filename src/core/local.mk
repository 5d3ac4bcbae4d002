# Named, because the simulator compiles them again with its own flags.
CORE_SOURCES = \
	src/core/action.h \
	src/core/budget.c src/core/budget.h \
	src/core/event.h \
	src/core/evict.c src/core/evict.h \
	src/core/group.c src/core/group.h \
	src/core/judge.c src/core/judge.h \
	src/core/liveness.c src/core/liveness.h \
	src/core/machine.c src/core/machine.h \
	src/core/pace.c src/core/pace.h \
	src/core/policy.c src/core/policy.h \
	src/core/quorum.c src/core/quorum.h \
	src/core/request.c src/core/request.h \
	src/core/rules.h \
	src/core/sequence.c src/core/sequence.h \
	src/core/slot.c src/core/slot.h \
	src/core/state.h \
	src/core/successor.c src/core/successor.h \
	src/core/timer.h \
	src/core/together.c src/core/together.h \
	src/core/turn.c src/core/turn.h \
	src/core/view.c src/core/view.h \
	src/core/machines/admin.c \
	src/core/machines/evict.c \
	src/core/machines/leave.c src/core/machines/leave.h \
	src/core/machines/prepare.c \
	src/core/machines/prove.c src/core/machines/prove.h \
	src/core/machines/queue.c \
	src/core/machines/resume.c \
	src/core/machines/stop.c \
	src/core/machines/survey.c \
	src/core/machines/transfer.c \
	src/core/machines/undo.c \
	src/core/machines/update.c \
	src/core/machines/wait.c

src_libbowout_a_SOURCES += $(CORE_SOURCES)

UNIT_TESTS += tests/unit/test_diagrams tests/unit/test_evict tests/unit/test_hold tests/unit/test_quorum \
	tests/unit/test_pauses tests/unit/test_sequence tests/unit/test_slot tests/unit/test_successor \
	tests/unit/test_together
tests_unit_test_diagrams_CPPFLAGS = $(AM_CPPFLAGS) -DPAGE='"$(abs_top_srcdir)/docs/internals/machines.md"'
SCENE_SOURCES = tests/unit/scene.c tests/unit/scene.h
tests_unit_test_hold_SOURCES = tests/unit/test_hold.c $(SCENE_SOURCES)
tests_unit_test_quorum_SOURCES = tests/unit/test_quorum.c $(SCENE_SOURCES)
tests_unit_test_pauses_SOURCES = tests/unit/test_pauses.c $(SCENE_SOURCES)
tests_unit_test_sequence_SOURCES = tests/unit/test_sequence.c $(SCENE_SOURCES)
tests_unit_test_slot_SOURCES = tests/unit/test_slot.c $(SCENE_SOURCES)
tests_unit_test_together_SOURCES = tests/unit/test_together.c $(SCENE_SOURCES)
