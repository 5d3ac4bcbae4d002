# Named, because the simulator compiles them again with its own flags.
CORE_SOURCES = \
	src/core/action.h \
	src/core/evict.c src/core/evict.h \
	src/core/judge.c src/core/judge.h \
	src/core/quorum.c src/core/quorum.h \
	src/core/request.c src/core/request.h \
	src/core/rules.h \
	src/core/sequence.c src/core/sequence.h \
	src/core/liveness.c src/core/liveness.h \
	src/core/slot.c src/core/slot.h \
	src/core/timer.h \
	src/core/step_borrow.c src/core/step_borrow.h \
	src/core/step_preflight.c src/core/step_preflight.h \
	src/core/step_evict.c src/core/step_evict.h \
	src/core/step_freeze.c src/core/step_freeze.h \
	src/core/step_transfer.c src/core/step_transfer.h \
	src/core/step_hold.c src/core/step_hold.h \
	src/core/step_identify.c src/core/step_identify.h \
	src/core/step_leave.c src/core/step_leave.h \
	src/core/step_move.c src/core/step_move.h \
	src/core/step_proof.c src/core/step_proof.h \
	src/core/step_queue.c src/core/step_queue.h \
	src/core/step_renew.c src/core/step_renew.h \
	src/core/step_resume.c src/core/step_resume.h \
	src/core/step_rota.c src/core/step_rota.h \
	src/core/step_site.c src/core/step_site.h \
	src/core/step_stop.c src/core/step_stop.h \
	src/core/step_survey.c src/core/step_survey.h \
	src/core/step_trial.c src/core/step_trial.h \
	src/core/step_undo.c src/core/step_undo.h \
	src/core/step_unlock.c src/core/step_unlock.h \
	src/core/steps.h \
	src/core/successor.c src/core/successor.h \
	src/core/turn.c src/core/turn.h \
	src/core/view.c src/core/view.h

src_libbowout_a_SOURCES += $(CORE_SOURCES)

UNIT_TESTS += tests/unit/test_evict tests/unit/test_hold tests/unit/test_quorum \
	tests/unit/test_pauses tests/unit/test_sequence tests/unit/test_slot tests/unit/test_successor
SCENE_SOURCES = tests/unit/scene.c tests/unit/scene.h
tests_unit_test_hold_SOURCES = tests/unit/test_hold.c $(SCENE_SOURCES)
tests_unit_test_quorum_SOURCES = tests/unit/test_quorum.c $(SCENE_SOURCES)
tests_unit_test_pauses_SOURCES = tests/unit/test_pauses.c $(SCENE_SOURCES)
tests_unit_test_sequence_SOURCES = tests/unit/test_sequence.c $(SCENE_SOURCES)
tests_unit_test_slot_SOURCES = tests/unit/test_slot.c $(SCENE_SOURCES)
