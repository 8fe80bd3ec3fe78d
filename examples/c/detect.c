// Prints a line for each object in a PPM image: label, score, left, top, right, bottom. The model
// takes uint8[height, width, 3], and gives boxes float32[n, 4], scores float32[n], labels int64[n].
#include <ctype.h>
#include <inttypes.h>

#include "support.h"

static const char* const kNotPpm = "the image must be a binary PPM file with 8 bits a channel";

// Skips spaces and comments, and takes the one space after the number too.
static int64_t read_number(FILE* file) {
  int next = getc(file);
  for (int in_comment = 0; next != EOF && (in_comment || !isdigit(next)); next = getc(file)) {
    in_comment = next == '#' || (in_comment && next != '\n');
    if (!in_comment && !isspace(next)) fail(kNotPpm);
  }
  int64_t number = 0;
  for (; isdigit(next) && number < 65536; next = getc(file)) number = 10 * number + (next - '0');
  if (!isspace(next)) fail(kNotPpm);
  return number;
}

static pumice_tensor* read_image(const pumice_device* device, const char* path) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) {
    perror(path);
    exit(1);
  }
  if (getc(file) != 'P' || read_number(file) != 6) fail(kNotPpm);
  const int64_t width = read_number(file);
  const int64_t height = read_number(file);
  if (read_number(file) != 255) fail(kNotPpm);
  const int64_t shape[] = {height, width, 3};
  const int64_t bytes = height * width * 3;
  void* pixels = resized(NULL, bytes);
  if ((int64_t)fread(pixels, 1, bytes, file) != bytes) fail("the image is cut short");
  fclose(file);

  pumice_tensor* image = NULL;
  check(pumice_tensor_create(device, PUMICE_UINT8, shape, 3, pixels, bytes, &image));
  free(pixels);
  return image;
}

static const pumice_tensor_info* describe(const pumice_tensor* tensor, pumice_dtype dtype) {
  const pumice_tensor_info* info = NULL;
  check(pumice_tensor_describe(tensor, &info));
  if (info->dtype != dtype || info->rank == 0) fail("the model must give boxes, scores and labels");
  return info;
}

// Copies the tensor to new memory, and releases it.
static void* take(pumice_tensor* tensor, pumice_dtype dtype, size_t bytes) {
  describe(tensor, dtype);
  void* data = resized(NULL, bytes);
  check(pumice_tensor_read(tensor, data, (int64_t)bytes));
  pumice_tensor_release(tensor);
  return data;
}

int main(int count, char** words) {
  if (count != 3) fail("usage: detect MODEL.pt2 IMAGE.ppm");
  pumice_device* device = NULL;
  pumice_model* model = NULL;
  check(pumice_device_open(0, &device));
  check(pumice_model_load(device, words[1], 0, &model));

  pumice_tensor* image = read_image(device, words[2]);
  pumice_tensor* outputs[3];
  check(pumice_model_run(model, &image, 1, outputs, 3));

  // Only the run tells how many objects there are.
  const size_t found = describe(outputs[0], PUMICE_FLOAT32)->shape[0];
  float (*boxes)[4] = take(outputs[0], PUMICE_FLOAT32, found * sizeof *boxes);
  float* scores = take(outputs[1], PUMICE_FLOAT32, found * sizeof *scores);
  int64_t* labels = take(outputs[2], PUMICE_INT64, found * sizeof *labels);
  for (size_t i = 0; i < found; ++i) {
    const float* box = boxes[i];
    printf("%" PRId64 " %g %g %g %g %g\n", labels[i], scores[i], box[0], box[1], box[2], box[3]);
  }

  free(boxes);
  free(scores);
  free(labels);
  pumice_tensor_release(image);
  pumice_model_release(model);
  pumice_device_release(device);
  return 0;
}
