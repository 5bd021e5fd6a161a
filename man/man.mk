# Man pages. Each takes its list of options from its program's --help.

nodist_man_MANS = man/imperium-bench.1 man/imperium-client.1 man/imperium-ctl.1 man/imperium-server.8
CLEANFILES += $(nodist_man_MANS)
EXTRA_DIST += man/imperium-bench.1.in \
	man/imperium-client.1.in man/imperium-ctl.1.in man/imperium-server.8.in man/options.awk

MAKE_MAN_PAGE = $(MKDIR_P) man && \
	$(AWK) -v program="./$$program" -v version='$(VERSION)' -f $(srcdir)/man/options.awk \
		$(srcdir)/$@.in >$@.tmp && \
	$(RELOCATE) $@.tmp >$@ && rm $@.tmp

man/imperium-bench.1: man/imperium-bench.1.in man/options.awk imperium-bench$(EXEEXT)
	$(AM_V_GEN)program=imperium-bench && $(MAKE_MAN_PAGE)

man/imperium-client.1: man/imperium-client.1.in man/options.awk imperium-client$(EXEEXT)
	$(AM_V_GEN)program=imperium-client && $(MAKE_MAN_PAGE)

man/imperium-ctl.1: man/imperium-ctl.1.in man/options.awk imperium-ctl$(EXEEXT)
	$(AM_V_GEN)program=imperium-ctl && $(MAKE_MAN_PAGE)

man/imperium-server.8: man/imperium-server.8.in man/options.awk imperium-server$(EXEEXT)
	$(AM_V_GEN)program=imperium-server && $(MAKE_MAN_PAGE)
