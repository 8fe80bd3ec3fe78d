#include "gpu/cache/disk_cache.h"

#ifndef _WIN32
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <csignal>
#include <fstream>
#include <future>

#include "support.h"

namespace pumice::testing {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxBytes = 100000;

class DiskCacheTest : public ::testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder_); }

  const fs::path folder_ = fs::temp_directory_path() / concat("pumice-", std::random_device()());
  const gpu::DiskCache cache_{folder_, kMaxBytes};
};

TEST_F(DiskCacheTest, KeepsAnyBytesByKey) {
  const std::string value("a\0\r\nb", 5);
  cache_.store("key", value);
  cache_.store("empty", "");
  EXPECT_EQ(gpu::DiskCache(folder_, kMaxBytes).load("key"), value);
  EXPECT_EQ(cache_.load("empty"), "");
  EXPECT_EQ(cache_.load("other"), std::nullopt);
}

TEST_F(DiskCacheTest, TakesADamagedEntryForAMiss) {
  for (const int kept_bytes : {0, 5, 18}) {
    cache_.store("key", "some value");
    fs::resize_file(*fs::directory_iterator(folder_), kept_bytes);
    EXPECT_EQ(cache_.load("key"), std::nullopt);
  }
}

TEST_F(DiskCacheTest, DoesWithoutAFolderThatCannotBeMade) {
  std::ofstream(folder_) << "a file is in the way";
  cache_.store("key", "value");
  EXPECT_EQ(cache_.load("key"), std::nullopt);
}

TEST_F(DiskCacheTest, TakesAChangedByteForAMiss) {
  cache_.store("key", "some value");
  std::fstream(fs::directory_iterator(folder_)->path()).seekp(20) << '!';
  EXPECT_EQ(cache_.load("key"), std::nullopt);
}

TEST_F(DiskCacheTest, StaysWithinItsLimitByDroppingWhatWasUsedLongestAgo) {
  const std::string value(kMaxBytes / 10, 'x');
  cache_.store("favourite", value);
  std::ofstream(folder_ / "notes.txt") << value;
  for (int i = 0; i < 30; ++i) {
    // MinGW's files keep their times in whole seconds.
    for (const fs::directory_entry& file : fs::directory_iterator(folder_)) {
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::seconds(2));
    }
    cache_.store(concat(i), value);
    ASSERT_EQ(cache_.load("favourite"), value);
  }
  EXPECT_EQ(cache_.load("0"), std::nullopt);
  EXPECT_TRUE(fs::remove(folder_ / "notes.txt"));
  uintmax_t bytes = 0;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_)) bytes += file.file_size();
  EXPECT_LE(bytes, kMaxBytes);
  EXPECT_GT(bytes, kMaxBytes / 2);
}

// Windows cannot replace a file that is being read, so there a store may be dropped, or a load
// miss.
TEST_F(DiskCacheTest, ShowsOnlyWholeEntriesToThreadsThatShareIt) {
  const auto count_hits = [&](char filling) {
    int hits = 0;
    for (int round = 0; round < 100; ++round) {
      cache_.store("key", std::string(kMaxBytes / 10, filling));
      if (const std::optional<std::string> seen = cache_.load("key")) {
        EXPECT_EQ(seen, std::string(kMaxBytes / 10, seen->at(0)));
        ++hits;
      }
    }
    return hits;
  };
  std::future<int> other = std::async(std::launch::async, count_hits, 'a');
  EXPECT_GT(count_hits('b'), 0);
  EXPECT_GT(other.get(), 0);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
}

#ifndef _WIN32
// Runs `work` in each of `count` processes, and says whether it returned true in all.
template <class Work>
bool holds_in_children(int count, Work work) {
  for (int child = 0; child < count; ++child) {
    if (fork() == 0) _exit(work(child) ? 0 : 1);
  }
  bool holds = true;
  for (int status = 0; count-- > 0; holds &= status == 0) wait(&status);
  return holds;
}

TEST_F(DiskCacheTest, KeepsTheOldEntryAndNoDraftWhenTheDiskIsFull) {
  cache_.store("key", "old");
  EXPECT_TRUE(holds_in_children(1, [&](int /*child*/) {
    const rlimit room{100, 100};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &room);
    cache_.store("key", std::string(1000, 'x'));
    return cache_.load("key") == "old";
  }));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
}

TEST_F(DiskCacheTest, ReadsAFolderThatItCannotWrite) {
  cache_.store("key", "old");
  fs::permissions(folder_ / "", fs::perms(0555));
  fs::permissions(*fs::directory_iterator(folder_), fs::perms(0444));
  EXPECT_TRUE(holds_in_children(1, [&](int /*child*/) {
    constexpr uid_t kNobody = 65534;  // permissions do not bind the superuser
    if (geteuid() == 0 && setuid(kNobody) != 0) return false;
    cache_.store("key", "new");
    return cache_.load("key") == "old";
  }));
  fs::permissions(folder_, fs::perms::owner_all);
}

TEST_F(DiskCacheTest, ShowsOnlyWholeEntriesToProcessesThatShareIt) {
  EXPECT_TRUE(holds_in_children(4, [&](int child) {
    for (int round = 0; round < 100; ++round) {
      cache_.store("key", std::string(kMaxBytes / 10, static_cast<char>(child)));
      const std::string seen = cache_.load("key").value_or("");
      if (seen.empty() || seen != std::string(kMaxBytes / 10, seen[0])) return false;
    }
    return true;
  }));
}
#endif

}  // namespace
}  // namespace pumice::testing
