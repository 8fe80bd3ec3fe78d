// Calls a user's kernel in each thread. Only threads that cooperate need their workgroups whole.
void main() {
#if !USER_KERNEL_COOPERATES
  if (thread_index() >= args.user_thread_count) return;
#endif
  USER_KERNEL_CALL;
}
