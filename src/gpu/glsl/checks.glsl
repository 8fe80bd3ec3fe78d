// The checked variant holds each access against the range that the host declared. A bad one is
// skipped and reported to the FaultLog.
#if CHECKED
const uint FAULT_READ = 1;
const uint FAULT_WRITE = 2;
const uint FAULT_ALIGNMENT = 3;
const uint FAULT_KINDS = 4;

bool check_access(uint buffer_number, uint kind, uint64_t address, uint64_t declared_bytes,
                  uint64_t offset, uint64_t bytes, uint alignment) {
  const bool is_inside = offset < declared_bytes && bytes <= declared_bytes - offset;
  const bool is_aligned = (uint(address | offset) & alignment - 1) == 0;
  if (is_inside && is_aligned) return true;
  const uint site = args.first_fault_site + buffer_number;
  Write4(args.fault_address).units[0] = site * FAULT_KINDS + (is_inside ? FAULT_ALIGNMENT : kind);
  return false;
}

#define ALLOWS(kind, i, count, alignment)                                           \
  check_access(BUFFER_NUMBER, kind, address_of(BUFFER), args.PASTE(BUFFER, _bytes), \
               uint64_t(i) * BUFFER_BYTES, uint64_t(count) * BUFFER_BYTES, alignment)
#else
#define ALLOWS(kind, i, count, alignment) true
#endif
