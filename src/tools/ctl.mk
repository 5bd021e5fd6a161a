bin_PROGRAMS += imperium-ctl
imperium_ctl_SOURCES = \
	src/tools/ctl/arguments.c src/tools/ctl/arguments.h \
	src/tools/ctl/cell.c src/tools/ctl/cell.h \
	src/tools/ctl/digest.c src/tools/ctl/digest.h \
	src/tools/ctl/layout.c src/tools/ctl/layout.h \
	src/tools/ctl/link.c src/tools/ctl/link.h \
	src/tools/ctl/main.c \
	src/tools/ctl/mint.c src/tools/ctl/mint.h \
	src/tools/ctl/remote.c src/tools/ctl/remote.h \
	src/tools/ctl/target.c src/tools/ctl/target.h
imperium_ctl_CPPFLAGS = $(AM_CPPFLAGS) -DINSTALLED_CONFIG='"$(configfile)"'
imperium_ctl_LDADD = $(SERVER_LIBS)
