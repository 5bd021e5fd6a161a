# End-to-end tests of the built programs. PYTEST_ADDOPTS selects some: make check PYTEST_ADDOPTS='-k login'

TESTS += tests/e2e/run
AM_TESTS_ENVIRONMENT = PYTHON='$(PYTHON)' IMPERIUM_BUILD='$(abs_top_builddir)'; export PYTHON IMPERIUM_BUILD;

EXTRA_DIST += \
	tests/e2e/run \
	tests/e2e/pytest.ini \
	$(top_srcdir)/tests/e2e/*.py \
	$(top_srcdir)/tests/e2e/support/*.py
