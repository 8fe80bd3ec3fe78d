# Others' headers take most of each file's time to compile. None of Pumice's own is listed, so that
# an edit rebuilds only what includes it. CMAKE_DISABLE_PRECOMPILE_HEADERS turns this off.
set(PUMICE_STANDARD_HEADERS
    <algorithm> <array> <atomic> <bit> <chrono> <cmath> <condition_variable> <deque> <filesystem>
    <functional> <future> <list> <map> <memory> <mutex> <numeric> <optional> <ranges> <set> <span>
    <sstream> <string> <thread> <unordered_map> <variant> <vector>)
set(PUMICE_ATEN_HEADERS
    <ATen/TensorIterator.h> <ATen/core/IListRef.h> <ATen/core/Tensor.h>
    <ATen/core/dispatch/Dispatcher.h> <torch/library.h>)

# Clang would stamp the time into them, and no cache of objects would ever hit.
add_compile_options("$<$<CXX_COMPILER_ID:Clang,AppleClang>:SHELL:-Xclang -fno-pch-timestamp>")
