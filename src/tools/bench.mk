bin_PROGRAMS += imperium-bench
imperium_bench_SOURCES = \
	src/tools/bad_option.c src/tools/bad_option.h \
	src/tools/bench/contest.c src/tools/bench/contest.h \
	src/tools/bench/crowd.c src/tools/bench/crowd.h \
	src/tools/bench/errands.c src/tools/bench/errands.h \
	src/tools/bench/fetch.c src/tools/bench/fetch.h \
	src/tools/bench/field.c src/tools/bench/field.h \
	src/tools/bench/histogram.c src/tools/bench/histogram.h \
	src/tools/bench/line.c src/tools/bench/line.h \
	src/tools/bench/load.c src/tools/bench/load.h \
	src/tools/bench/main.c \
	src/tools/bench/measure_datagrams.c \
	src/tools/bench/measure_downloads.c \
	src/tools/bench/measure_lobby.c \
	src/tools/bench/meter.c src/tools/bench/meter.h \
	src/tools/bench/plan.c src/tools/bench/plan.h \
	src/tools/bench/report.c src/tools/bench/report.h \
	src/tools/bench/scenarios.h \
	src/tools/bench/turn.c src/tools/bench/turn.h
imperium_bench_LDADD = $(SERVER_LIBS)
