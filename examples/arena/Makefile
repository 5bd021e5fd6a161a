# Builds the arena by itself, against an installed libimperium. It needs GNU make.

CFLAGS ?= -O2 -Wall -Wextra
CPPFLAGS += -I. -D_GNU_SOURCE $(shell pkg-config --cflags imperium ncursesw zlib)
LDLIBS += $(shell pkg-config --libs imperium ncursesw zlib) -lm

shared = $(filter-out replica/test.c,$(wildcard common/*.[ch] replica/*.[ch]))
compile = $(CC) -std=c11 $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) $(LDLIBS)

.DELETE_ON_ERROR:

all: arena arena-referee arena-map arena-traffic worlds/yard.map worlds/keep.map worlds/wilds.map

arena: $(wildcard client/*.[ch]) $(shared)
	$(compile)

arena-referee: $(wildcard referee/*.[ch]) $(shared)
	$(compile)

arena-map: $(wildcard maptool/*.[ch]) $(shared)
	$(compile)

arena-traffic: traffic/main.c client/bot.c referee/game.c $(shared)
	$(compile)

replica-test: $(wildcard replica/*.[ch])
	$(CC) -std=c11 $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^)

%.map: %.txt arena-map
	./arena-map pack $< $@

%.txt: %.awk
	awk -f $< >$@
