// Runs exported models on a Vulkan GPU, from C99 or from any language that can call C.
//
// Errors     A function that can fail returns a pumice_status, and never throws or aborts. If it
//            fails, what it was to give is zero or NULL, and pumice_last_error() says why.
// Ownership  The caller releases each handle once, in any order: a model or a tensor does not need
//            its device's handle, and queued work keeps what it uses. Arguments are only borrowed,
//            until the call returns. Strings are UTF-8, and end in a zero byte.
// Threads    Any thread may use any handle, several at once, until it is released. An error on the
//            GPU is returned by a later wait of the thread that queued the work, or by a read of
//            that work's result. A child of fork() cannot use a device.
// ABI        Later releases only add functions, constants, and members at the end of a struct.
//            Take a status that you do not know for PUMICE_ERROR. Do not unload the library.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size)

// It rises with each release that adds something.
#define PUMICE_ABI_VERSION 1

// The library's. It serves a program whose PUMICE_ABI_VERSION is no greater.
int32_t pumice_abi_version(void);

typedef int32_t pumice_status;
enum {
  PUMICE_OK = 0,
  PUMICE_ERROR = 1,                   // any other, such as a bad index or a lost device
  PUMICE_ERROR_INVALID_ARGUMENT = 2,  // such as NULL, or inputs that do not fit the model
  PUMICE_ERROR_NO_DEVICE = 3,         // no driver, or that device is missing or will not open
  PUMICE_ERROR_LOAD_FAILED = 4,       // such as a file that is missing, damaged or refused
  PUMICE_ERROR_OUT_OF_MEMORY = 5,     // of the device or of the host
  PUMICE_ERROR_UNSUPPORTED = 6        // valid work that this device or this release cannot do
};

// The message of this thread's last failure, valid until its next; "" before the first. Bytes that
// it quotes from a path or a damaged file may not be UTF-8.
const char* pumice_last_error(void);

typedef int32_t pumice_dtype;
enum {
  PUMICE_BOOL = 1,  // a byte that is 0 or 1
  PUMICE_UINT8 = 2,
  PUMICE_INT8 = 3,
  PUMICE_UINT16 = 4,
  PUMICE_INT16 = 5,
  PUMICE_UINT32 = 6,
  PUMICE_INT32 = 7,
  PUMICE_UINT64 = 8,
  PUMICE_INT64 = 9,
  PUMICE_FLOAT8_E4M3FN = 10,
  PUMICE_FLOAT8_E4M3FNUZ = 11,
  PUMICE_FLOAT8_E5M2 = 12,
  PUMICE_FLOAT8_E5M2FNUZ = 13,
  PUMICE_FLOAT8_E8M0FNU = 14,
  PUMICE_FLOAT16 = 15,
  PUMICE_BFLOAT16 = 16,
  PUMICE_FLOAT32 = 17,
  PUMICE_FLOAT64 = 18,
  PUMICE_COMPLEX32 = 19,  // each is a real and an imaginary part, of half that many bits
  PUMICE_COMPLEX64 = 20,
  PUMICE_COMPLEX128 = 21
};

// Such as "float32". The string is never freed.
pumice_status pumice_dtype_name(pumice_dtype dtype, const char** name);
pumice_status pumice_dtype_bytes(pumice_dtype dtype, int64_t* bytes);

typedef struct pumice_device pumice_device;

// Of the usable devices, which are numbered from the best. 0 where there is no driver, and then
// pumice_device_open says what is missing.
pumice_status pumice_device_count(int32_t* count);

// Opens no device. The string is never freed.
pumice_status pumice_device_name(int32_t index, const char** name);

// Handles of one index stand for the same device, which stays open until the process ends.
pumice_status pumice_device_open(int32_t index, pumice_device** device);

// Waits for the work queued so far. Returns any error in this thread's work, or in that of a thread
// that has ended.
pumice_status pumice_device_synchronize(const pumice_device* device);

// Each release does nothing with NULL.
void pumice_device_release(pumice_device* device);

// A row-major array in a device's memory. It never changes.
typedef struct pumice_tensor pumice_tensor;

// Only the library makes one. It lasts as long as the handle that it came from.
typedef struct pumice_tensor_info {
  const char* name;         // in a model's signature; "" for a tensor
  const char* description;  // for people, such as "float32[s0, 3], s0 from 1 to 64"
  const int64_t* shape;     // in a model's signature, -1 where a size may vary
  int64_t bytes;            // -1 if any size is
  int32_t rank;
  pumice_dtype dtype;
} pumice_tensor_info;

// Copies `data`. `shape` may be NULL if `rank` is 0, and `data` if `bytes` is.
pumice_status pumice_tensor_create(const pumice_device* device, pumice_dtype dtype,
                                   const int64_t* shape, int32_t rank, const void* data,
                                   int64_t bytes, pumice_tensor** tensor);

pumice_status pumice_tensor_describe(const pumice_tensor* tensor, const pumice_tensor_info** info);

// Waits for the work that makes the tensor, and copies all of it. `bytes` must be its size.
pumice_status pumice_tensor_read(const pumice_tensor* tensor, void* data, int64_t bytes);

void pumice_tensor_release(pumice_tensor* tensor);

// What pumice.export or `pumice convert` has written, with one state: the buffers that a run
// changes, such as a key-value cache, and the random numbers. Runs on one state take turns.
typedef struct pumice_model pumice_model;

typedef uint32_t pumice_load_flags;
enum {
  // A file may carry kernels that its author wrote, and is refused without this. They are code,
  // which can touch any of this process's memory on the GPU, or hang it.
  PUMICE_LOAD_ALLOW_SHADERS = 1
};

pumice_status pumice_model_load(const pumice_device* device, const char* path,
                                pumice_load_flags flags, pumice_model** model);

// From a file's bytes.
pumice_status pumice_model_load_memory(const pumice_device* device, const void* data, int64_t bytes,
                                       pumice_load_flags flags, pumice_model** model);

typedef int32_t pumice_role;
enum { PUMICE_ROLE_INPUT = 1, PUMICE_ROLE_OUTPUT = 2, PUMICE_ROLE_STATE = 3 };

// The signature: how many tensors have a role, and what each is. Needs no run.
pumice_status pumice_model_count(const pumice_model* model, pumice_role role, int32_t* count);
pumice_status pumice_model_describe(const pumice_model* model, pumice_role role, int32_t index,
                                    const pumice_tensor_info** info);

// Queues a run, and fills `outputs` with new handles. Both counts must be the signature's. The
// first run with each set of shapes makes a plan. A model whose sizes depend on data waits for the
// device here, and only pumice_tensor_describe tells its outputs' shapes.
pumice_status pumice_model_run(pumice_model* model, pumice_tensor* const* inputs,
                               int32_t input_count, pumice_tensor** outputs, int32_t output_count);

// Restarts the random numbers, as torch.manual_seed does the device's. A new state has the seed 0.
pumice_status pumice_model_seed(pumice_model* model, uint64_t seed);

// Puts the state back as the file has it, and the random numbers to the start of the last seed.
pumice_status pumice_model_reset(pumice_model* model);

// Makes a model that shares these weights and plans, and has a new state of its own.
pumice_status pumice_model_with_new_state(const pumice_model* model, pumice_model** other);

void pumice_model_release(pumice_model* model);

// NOLINTEND(readability-identifier-naming, performance-enum-size)

#ifdef __cplusplus
}
#endif
