// Stores whether the fault record is still empty.
void main() { store(dst, 0, int(Read4(args.fault_address).unit == 0)); }
