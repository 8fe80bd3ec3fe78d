// The examples end at their first error.
#pragma once

#include <pumice/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static inline void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static inline void check(pumice_status status) {
  if (status != PUMICE_OK) fail(pumice_last_error());
}

// realloc, which may give NULL for 0 bytes.
static inline void* resized(void* memory, size_t bytes) {
  memory = realloc(memory, bytes > 0 ? bytes : 1);
  if (memory == NULL) fail("out of memory");
  return memory;
}
