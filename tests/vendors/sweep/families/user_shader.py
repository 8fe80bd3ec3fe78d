import torch

from sweep.runner import Runner

SOURCE = """
shared T parts[THREADS];

kernel void snake(out tensor y, in tensor x, T a) {
  T value = load(x, thread_index()), wave = math_sin(a * value);
  store(y, thread_index(), value + wave * wave / a);
}

kernel void total(atomic tensor y, in tensor x) {
  parts[local_index()] = thread_index() < size(x, 0) ? load(x, thread_index()) : T(0);
  barrier();
  if (local_index() < THREADS / 2) atomic_add(y, 0, parts[2 * local_index()]);
}
"""


def sweep(r: Runner) -> None:
    shader, x = torch.vulkan.compile_shader(SOURCE), r.data(4096)
    r.run("snake", shader.snake, torch.empty_like(x), x, 2.0)
    r.run("total", shader.total, r.data(1, dtype=torch.float32), x, threads=4096)
