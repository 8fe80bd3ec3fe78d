// Streams a language model's answer. ../libpumice/decoder.py writes the model and its vocabulary,
// and prints the token ids of a question, which this takes as arguments.
#include "support.h"

// Each line holds a token's bytes in quotes, with \ before a quote or a \. Prints those of `token`,
// and returns how many there are.
static int print_token(FILE* vocabulary, int64_t token) {
  int printed = 0;
  if (fseek(vocabulary, 0, SEEK_SET) != 0) fail("the vocabulary must be a file");
  for (int64_t quotes = 0; quotes < 2 * token + 2;) {
    const int next = getc(vocabulary);
    const int byte = next == '\\' ? getc(vocabulary) : next;
    if (byte == EOF) fail("the vocabulary is not this model's");
    if (next == '"') {
      ++quotes;
    } else if (quotes == 2 * token + 1) {
      putchar(byte);
      ++printed;
    }
  }
  fflush(stdout);
  return printed;
}

// Keys and values are [batch, heads, positions, width].
static int64_t cache_length(const pumice_model* model) {
  int32_t count = 0;
  check(pumice_model_count(model, PUMICE_ROLE_STATE, &count));
  for (int32_t i = 0; i < count; ++i) {
    const pumice_tensor_info* info = NULL;
    check(pumice_model_describe(model, PUMICE_ROLE_STATE, i, &info));
    if (info->rank == 4) return info->shape[2];
  }
  fail("the model has no key-value cache");
  return 0;
}

// Adds `tokens` to the model's cache from position `start`, and returns the token that follows.
static int64_t next_token(const pumice_device* device, pumice_model* model, const int64_t* tokens,
                          int64_t count, int64_t start) {
  const int64_t shape[] = {1, count};
  const int64_t bytes = count * (int64_t)sizeof *tokens;
  int64_t* positions = resized(NULL, bytes);
  for (int64_t i = 0; i < count; ++i) positions[i] = start + i;
  pumice_tensor* inputs[2];
  check(pumice_tensor_create(device, PUMICE_INT64, shape, 2, tokens, bytes, &inputs[0]));
  check(pumice_tensor_create(device, PUMICE_INT64, &count, 1, positions, bytes, &inputs[1]));
  free(positions);

  pumice_tensor* output = NULL;
  int64_t next = 0;
  check(pumice_model_run(model, inputs, 2, &output, 1));
  check(pumice_tensor_read(output, &next, sizeof next));
  pumice_tensor_release(inputs[0]);
  pumice_tensor_release(inputs[1]);
  pumice_tensor_release(output);
  return next;
}

int main(int count, char** words) {
  if (count < 4) fail("usage: generate MODEL.pt2 VOCABULARY.txt TOKEN_ID...");
  FILE* vocabulary = fopen(words[2], "rb");
  if (vocabulary == NULL) {
    perror(words[2]);
    return 1;
  }
  int64_t pending = count - 3;
  int64_t* tokens = resized(NULL, pending * sizeof *tokens);
  for (int64_t i = 0; i < pending; ++i) {
    char* end = NULL;
    tokens[i] = strtoll(words[3 + i], &end, 10);
    if (end == words[3 + i] || *end != '\0') fail("a token id must be a whole number");
  }

  pumice_device* device = NULL;
  pumice_model* model = NULL;
  check(pumice_device_open(0, &device));
  check(pumice_model_load(device, words[1], 0, &model));
  const int64_t length = cache_length(model);
  for (int64_t position = 0; position < length; position += pending, pending = 1) {
    tokens[0] = next_token(device, model, tokens, pending, position);
    if (print_token(vocabulary, tokens[0]) == 0) break;  // a special token ends the answer
  }
  putchar('\n');

  free(tokens);
  fclose(vocabulary);
  pumice_model_release(model);
  pumice_device_release(device);
  return 0;
}
