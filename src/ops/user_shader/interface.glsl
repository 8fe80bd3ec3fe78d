// The accessors that docs/shaders.md promises to users. Exported files carry code that is written
// against these, so none may go or change its meaning. A tensor `t` is the buffer `user_t`.
#undef VALUE
#undef load
#undef store
#undef atomic_add

#define VALUE(t) PASTE(PASTE(user_##t, _DTYPE), _value)
#define load(t, i) load_user_##t(index_t(i))
#define store(t, i, x) store_user_##t(index_t(i), PASTE(PASTE(user_##t, _DTYPE), _from)(x))
#define atomic_add(t, i, x) \
  atomic_add_user_##t(index_t(i), PASTE(PASTE(user_##t, _DTYPE), _from)(x))
#define numel(t) args.PASTE(user_##t, _numel)
#define size(t, dim) \
  args.PASTE(user_##t, _sizes)[int(dim) + int(int(dim) < 0) * args.PASTE(user_##t, _sizes).length()]

// With subgroups, local_index() need not be gl_LocalInvocationID.x.
#define thread_index() (group_index() * THREADS + local_index())

// So that a comparison can be stored.
bool is_nonzero(bool x) { return x; }
#ifdef USES_float64
float to_float(bool x) { return float(x); }
double to_double(bool x) { return double(x); }
#endif
