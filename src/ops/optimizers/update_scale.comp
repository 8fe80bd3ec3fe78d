// GradScaler's dynamic loss scaling, in one thread: the scale shrinks after an overflow, and grows
// after growth_interval steps without one.
void main() {
  const float current = load(scale, 0);
  const int steps = load(growth_tracker, 0) + 1;
  const bool has_overflowed = load(found_infinity, 0) != 0;
  const bool is_due = steps == args.growth_interval;
  precise float grown = current * args.growth;
  const bool grows = is_due && !isinf(grown);
  store(scale, 0, has_overflowed ? current * args.backoff : grows ? grown : current);
  store(growth_tracker, 0, has_overflowed || is_due ? 0 : steps);
}
