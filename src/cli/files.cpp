#include "cli/files.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <list>
#include <random>
#include <sstream>

#include "cli/npy.h"

namespace pumice::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_at(const fs::path& path, const std::string& cause) {
  throw Error(path.string() + ": " + cause);
}

// A file beside its destination, which is removed unless it is committed.
class Draft {
 public:
  Draft(const fs::path& path, const Array& array) : path_(path) {
    if (fs::is_directory(path)) fail_at(path, "it is a folder");
    // A device or a pipe must not be replaced, and a link should go on pointing to the result.
    if (!fs::exists(path) || fs::is_regular_file(path)) {
      target_ = fs::weakly_canonical(path);
      draft_ = target_.string() + ".part" + std::to_string(std::random_device()());
    }
    std::ofstream file(draft_.empty() ? path : draft_, std::ios::binary);
    if (file) write_npy(file, array);
    if (file) file.close();
    if (file) return;
    const std::string cause = std::strerror(errno);
    discard();
    fail_at(path, "it cannot be written: " + cause);
  }

  ~Draft() { discard(); }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  void commit() const {
    std::error_code error;
    if (!draft_.empty()) fs::rename(draft_, target_, error);
    if (error) fail_at(path_, "it cannot be written: " + error.message());
  }

 private:
  void discard() const noexcept {
    std::error_code ignored;
    fs::remove(draft_, ignored);
  }

  fs::path path_;
  fs::path target_;
  fs::path draft_;
};

}  // namespace

Array load_array(const fs::path& path) {
  if (fs::is_directory(path)) fail_at(path, "it is a folder");
  std::ifstream file(path, std::ios::binary);
  if (!file) fail_at(path, std::strerror(errno));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  try {
    return parse_npy(bytes.view());
  } catch (const Error& error) {
    fail_at(path, error.what());
  }
}

void save_arrays(const std::vector<fs::path>& paths, const std::vector<Array>& arrays) {
  std::list<Draft> drafts;
  for (size_t i = 0; i < paths.size(); ++i) drafts.emplace_back(paths[i], arrays[i]);
  for (const Draft& draft : drafts) draft.commit();
}

}  // namespace pumice::cli
