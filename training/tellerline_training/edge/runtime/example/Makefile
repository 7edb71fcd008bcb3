# SPDX-License-Identifier: Apache-2.0
CFLAGS ?= -O2 -Wall -Wextra -pedantic

classify: classify.c $(wildcard ../*.c ../*.h)
	$(CC) -std=c99 $(CFLAGS) -I.. classify.c $(wildcard ../*.c) $(LDFLAGS) -o $@

clean:
	rm -f classify

.PHONY: clean
