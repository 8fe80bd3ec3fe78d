// The released ABI, which only grows. This compiles only if the header still agrees with it.
#include <pumice/c_api.h>
#include <stddef.h>

#define PIN(name, value) typedef char pinned_##name[(name) == (value) ? 1 : -1]
#define PIN_MEMBER(member, type, offset)                                                   \
  typedef char pinned_##member[offsetof(pumice_tensor_info, member) == (offset) ? 1 : -1]; \
  type const* typed_##member(const pumice_tensor_info* info) { return &info->member; }

typedef struct pumice_device Device;
typedef struct pumice_tensor Tensor;
typedef struct pumice_tensor_info Info;
typedef struct pumice_model Model;

PIN(PUMICE_ABI_VERSION, 1);

// Version 1.
PIN(PUMICE_OK, 0);
PIN(PUMICE_ERROR, 1);
PIN(PUMICE_ERROR_INVALID_ARGUMENT, 2);
PIN(PUMICE_ERROR_NO_DEVICE, 3);
PIN(PUMICE_ERROR_LOAD_FAILED, 4);
PIN(PUMICE_ERROR_OUT_OF_MEMORY, 5);
PIN(PUMICE_ERROR_UNSUPPORTED, 6);
PIN(PUMICE_BOOL, 1);
PIN(PUMICE_UINT8, 2);
PIN(PUMICE_INT8, 3);
PIN(PUMICE_UINT16, 4);
PIN(PUMICE_INT16, 5);
PIN(PUMICE_UINT32, 6);
PIN(PUMICE_INT32, 7);
PIN(PUMICE_UINT64, 8);
PIN(PUMICE_INT64, 9);
PIN(PUMICE_FLOAT8_E4M3FN, 10);
PIN(PUMICE_FLOAT8_E4M3FNUZ, 11);
PIN(PUMICE_FLOAT8_E5M2, 12);
PIN(PUMICE_FLOAT8_E5M2FNUZ, 13);
PIN(PUMICE_FLOAT8_E8M0FNU, 14);
PIN(PUMICE_FLOAT16, 15);
PIN(PUMICE_BFLOAT16, 16);
PIN(PUMICE_FLOAT32, 17);
PIN(PUMICE_FLOAT64, 18);
PIN(PUMICE_COMPLEX32, 19);
PIN(PUMICE_COMPLEX64, 20);
PIN(PUMICE_COMPLEX128, 21);
PIN(PUMICE_LOAD_ALLOW_SHADERS, 1);
PIN(PUMICE_ROLE_INPUT, 1);
PIN(PUMICE_ROLE_OUTPUT, 2);
PIN(PUMICE_ROLE_STATE, 3);

// Where a pointer has 8 bytes.
PIN_MEMBER(name, const char*, 0)
PIN_MEMBER(description, const char*, 8)
PIN_MEMBER(shape, const int64_t*, 16)
PIN_MEMBER(bytes, int64_t, 24)
PIN_MEMBER(rank, int32_t, 32)
PIN_MEMBER(dtype, int32_t, 36)

int32_t pumice_abi_version(void);
const char* pumice_last_error(void);
int32_t pumice_dtype_name(int32_t, const char**);
int32_t pumice_dtype_bytes(int32_t, int64_t*);
int32_t pumice_device_count(int32_t*);
int32_t pumice_device_name(int32_t, const char**);
int32_t pumice_device_open(int32_t, Device**);
int32_t pumice_device_synchronize(const Device*);
void pumice_device_release(Device*);
int32_t pumice_tensor_create(const Device*, int32_t, const int64_t*, int32_t, const void*, int64_t,
                             Tensor**);
int32_t pumice_tensor_describe(const Tensor*, const Info**);
int32_t pumice_tensor_read(const Tensor*, void*, int64_t);
void pumice_tensor_release(Tensor*);
int32_t pumice_model_load(const Device*, const char*, uint32_t, Model**);
int32_t pumice_model_load_memory(const Device*, const void*, int64_t, uint32_t, Model**);
int32_t pumice_model_count(const Model*, int32_t, int32_t*);
int32_t pumice_model_describe(const Model*, int32_t, int32_t, const Info**);
int32_t pumice_model_run(Model*, Tensor* const*, int32_t, Tensor**, int32_t);
int32_t pumice_model_seed(Model*, uint64_t);
int32_t pumice_model_reset(Model*);
int32_t pumice_model_with_new_state(const Model*, Model**);
void pumice_model_release(Model*);
