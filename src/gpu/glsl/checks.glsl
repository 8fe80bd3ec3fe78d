// Bounds checks, which report to the FaultLog: of the user's indices always, and of every access
// with PUMICE_CHECK=1.
const uint FAULT_READ = 1;
const uint FAULT_WRITE = 2;
const uint FAULT_ALIGNMENT = 3;
const uint FAULT_DATA = 4;
const uint FAULT_KINDS = 5;

#ifdef REPORTS
void report(int64_t value, int64_t limit) {
  // A later fault may only be a consequence of the first.
  if (Read4(args.fault_address).unit != 0) return;
  UNIT(Write16, args.fault_address, 16) =
      uvec4(unpackUint2x32(uint64_t(value)), unpackUint2x32(uint64_t(limit)));
  Write4(args.fault_address).unit = uint(args.report_site) * FAULT_KINDS + FAULT_DATA;
}

// Whether 0 <= index < size. Otherwise it is reported, and the caller must skip its access.
bool check_index(int64_t index, index_t size) {
  if (uint64_t(index) < uint64_t(size)) return true;
  report(index, int64_t(size));
  return false;
}

// The same, where a negative index counts from the end.
bool wrap_index(inout int64_t index, index_t size) {
  if (index < 0 && index >= -int64_t(size)) index += int64_t(size);
  return check_index(index, size);
}
#endif

// Each access is held against the range that the host declared, and a bad one is skipped.
#if CHECKED
bool check_access(uint buffer_number, uint kind, uint64_t address, uint64_t declared_bytes,
                  uint64_t offset, uint64_t bytes, uint alignment) {
  const bool is_inside = offset < declared_bytes && bytes <= declared_bytes - offset;
  const bool is_aligned = (uint(address | offset) & alignment - 1) == 0;
  if (is_inside && is_aligned) return true;
  const uint site = args.first_fault_site + buffer_number;
  Write4(args.fault_address).unit = site * FAULT_KINDS + (is_inside ? FAULT_ALIGNMENT : kind);
  return false;
}

#define ALLOWS(kind, i, count, alignment)                                           \
  check_access(BUFFER_NUMBER, kind, address_of(BUFFER), args.PASTE(BUFFER, _bytes), \
               uint64_t(i) * BUFFER_BYTES, uint64_t(count) * BUFFER_BYTES, alignment)
#else
#define ALLOWS(kind, i, count, alignment) true
#endif
