# The relay's fast path, or its stub. The kernel's program is linked in as an array of bytes.
libserver_a_SOURCES += src/relay/kernel/kernel.h
EXTRA_DIST += src/relay/kernel/program.bpf.c

if WITH_KERNEL_RELAY
libserver_a_SOURCES += \
	src/relay/kernel/kernel.c \
	src/relay/kernel/loader.c src/relay/kernel/loader.h \
	src/relay/kernel/shared.h
nodist_libserver_a_SOURCES += kernel_program.c
CLEANFILES += kernel_program.c kernel_program.bpf.o
AM_CPPFLAGS += $(BPF_CFLAGS)
SERVER_LIBS += $(BPF_LIBS)

kernel_program.bpf.o: $(srcdir)/src/relay/kernel/program.bpf.c $(srcdir)/src/relay/kernel/shared.h \
		$(srcdir)/src/relay/allowance.h
	$(AM_V_GEN)$(CLANG) $(BPF_TARGET_FLAGS) -Wall -Wextra -Wshadow $(SOURCE_CFLAGS) -I$(srcdir)/src \
		-c $(srcdir)/src/relay/kernel/program.bpf.c -o $@

kernel_program.c: kernel_program.bpf.o
	$(AM_V_GEN)bytes=$$(od -An -v -tu1 kernel_program.bpf.o) && \
	{ echo '#include <stddef.h>'; echo '_Alignas(8) const unsigned char kernel_program[] = {'; \
	  echo "$$bytes" | sed 's/[0-9][0-9]*/&,/g'; \
	  echo '}; const size_t kernel_program_size = sizeof kernel_program;'; } >$@
else
libserver_a_SOURCES += src/relay/kernel/stub.c
endif
