EXTRA_DIST += \
	.clang-format .clang-tidy .flake8 \
	tests/conftest.py tests/packages tests/pytest.ini tests/run tests/setup \
	tests/bench tests/chaos tests/cluster tests/init tests/lab tests/lint tests/release tests/windows

# Whole folders are listed above, so that no test can be left out of a release.
dist-hook:
	find $(distdir) -name __pycache__ -type d -prune -exec rm -rf {} +
