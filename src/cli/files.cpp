#include "cli/files.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <random>

#include "system/files.h"
#include "system/paths.h"

namespace pumice::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOverwrites = "it would overwrite the model or another output";

[[noreturn]] void fail_at(const fs::path& path, const std::string& cause) {
  throw Error(system::text_of(path) + ": " + cause);
}

[[noreturn]] void fail_writing(const fs::path& path, const std::string& cause) {
  fail_at(path, "it cannot be written: " + cause);
}

// Follows links, even to a file that is yet to be made. It stops at one of this process's open
// files, such as /dev/stdout, since replacing that would leave whoever opened it with the old one.
struct Destination {
  explicit Destination(const fs::path& typed) {
    const fs::path path = typed == "-" ? system::standard_output() : typed;
    file = path;
    if (system::is_device_name(path)) return;
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (!fs::status_known(status)) fail_writing(path, error.message());
    if (fs::is_directory(status)) fail_at(path, "it is a folder");
    const fs::path open_files = fs::canonical("/dev/fd", error);
    for (file = fs::absolute(path);; file = file.parent_path() / fs::read_symlink(file)) {
      const fs::path folder = fs::canonical(file.parent_path(), error);
      if (error) fail_writing(path, error.message());
      file = folder / file.filename();
      if (folder == open_files) return;
      if (!fs::is_symlink(file)) break;
    }
    is_stream = fs::exists(status) && !fs::is_regular_file(status);
  }

  fs::path file;
  bool is_stream = true;  // it is appended to, and not replaced
};

void write_to(std::ostream& stream, const ArrayFile& file) {
  if (stream) write_arrays(stream, file);
  if (!stream.flush()) fail_writing(file.path, std::strerror(errno));
}

void write_draft(const fs::path& draft, const ArrayFile& file) {
  std::ofstream stream(draft, std::ios::binary);
  write_to(stream, file);
  stream.close();
  if (!stream) fail_writing(file.path, std::strerror(errno));
}

// New files, each in a private folder beside its destination until all are committed.
class Drafts {
 public:
  Drafts() = default;
  Drafts(const Drafts&) = delete;
  Drafts& operator=(const Drafts&) = delete;

  ~Drafts() {
    std::error_code ignored;
    for (const auto& [beside, folder] : folders_) fs::remove_all(folder, ignored);
  }

  void add(const ArrayFile& file, const fs::path& target) {
    const fs::path& path = file.path;
    try {
      const fs::path draft = folder_in(target.parent_path()) / target.filename();
      // Only the file system knows whether it tells Y.npy from y.npy.
      if (fs::exists(draft)) fail_at(path, kOverwrites);
      const fs::file_status old = fs::status(target);
      // Renaming would also replace a file that is read-only.
      if (fs::exists(old) && !std::ofstream(target, std::ios::app)) {
        fail_writing(path, std::strerror(errno));
      }
      write_draft(draft, file);
      if (fs::exists(old)) fs::permissions(draft, old.permissions());
      drafts_.push_back({path, draft, target});
    } catch (const fs::filesystem_error& error) {
      fail_writing(path, error.code().message());
    }
  }

  void commit() const {
    for (const auto& [path, draft, target] : drafts_) {
      std::error_code error;
      fs::rename(draft, target, error);
      if (error) fail_writing(path, error.message());
    }
  }

 private:
  struct Draft {
    fs::path path;
    fs::path draft;
    fs::path target;
  };

  const fs::path& folder_in(const fs::path& beside) {
    while (!folders_.contains(beside)) {
      const fs::path folder = beside / (".pumice" + std::to_string(std::random_device()()));
      if (!fs::create_directory(folder)) continue;
      folders_[beside] = folder;
      std::error_code ignored;  // FAT has no permissions
      fs::permissions(folder, fs::perms::group_all | fs::perms::others_all,
                      fs::perm_options::remove, ignored);
    }
    return folders_[beside];
  }

  std::map<fs::path, fs::path> folders_;
  std::vector<Draft> drafts_;
};

}  // namespace

ArrayFile load_arrays(const fs::path& path) {
  std::ifstream file;
  if (path != "-") {
    file.open(path, std::ios::binary);
    if (!file) fail_at(path, std::strerror(errno));
    if (fs::is_directory(path)) fail_at(path, "it is a folder");
  }
  try {
    return {path, read_arrays(path == "-" ? std::cin : file)};
  } catch (const Error& error) {
    fail_at(path, error.what());
  } catch (const std::bad_alloc&) {
    fail_at(path, "it is too large for this computer's memory");
  }
}

bool is_standard_output(const fs::path& path) {
  return Destination(path).file == Destination(system::standard_output()).file;
}

void check_outputs(const std::vector<fs::path>& paths, const fs::path& model) {
  std::vector<Destination> earlier;
  for (const fs::path& path : paths) {
    const Destination own(path);
    std::error_code ignored;
    // A stream may have been redirected to a file. Only streams can share one, by taking turns.
    const auto clashes = [&](const Destination& other) {
      return own.is_stream == other.is_stream ? !own.is_stream && own.file == other.file
                                              : fs::equivalent(own.file, other.file, ignored);
    };
    if (fs::equivalent(own.file, model, ignored) || std::ranges::any_of(earlier, clashes)) {
      fail_at(path, kOverwrites);
    }
    earlier.push_back(own);
  }
}

void save_arrays(const std::vector<ArrayFile>& files) {
  Drafts drafts;
  std::vector<const ArrayFile*> streams;
  for (const ArrayFile& file : files) {
    if (const Destination destination(file.path); destination.is_stream) {
      streams.push_back(&file);
    } else {
      drafts.add(file, destination.file);
    }
  }
  // Closing a named pipe between two arrays would end its reader.
  std::map<fs::path, std::ofstream> opened;
  for (const ArrayFile* file : streams) {
    if (is_standard_output(file->path)) {
      write_to(std::cout, *file);
    } else {
      const fs::path place = Destination(file->path).file;
      const auto stream = opened.try_emplace(place, place, std::ios::binary | std::ios::app).first;
      write_to(stream->second, *file);
    }
  }
  drafts.commit();
}

}  // namespace pumice::cli
