# The project of docs/tutorial.md. Nothing here refers to the plugin.

CFLAGS = -O2 -Wall -MMD

retouch: main.o pgm.o filters.o contrast.o
	$(CC) $(LDFLAGS) $^ -o $@

sample.pgm: make-sample.c pgm.c
	$(CC) -O2 $^ -o make-sample
	./make-sample >$@

check: retouch sample.pgm
	test "$$(./retouch sample.pgm | cksum)" = "778834714 4320017"

clean:
	rm -f retouch make-sample *.o *.d

.PHONY: check clean
.DELETE_ON_ERROR:
-include $(wildcard *.d)
