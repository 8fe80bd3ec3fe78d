#include "gpu/disk_cache.h"

#include <fstream>

#include "support.h"

namespace pumice::testing {
namespace {

namespace fs = std::filesystem;

class DiskCacheTest : public ::testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder_); }

  const fs::path folder_ = fs::temp_directory_path() / concat("pumice-", std::random_device()());
  const gpu::DiskCache cache_{folder_};
};

TEST_F(DiskCacheTest, KeepsAnyBytesByKey) {
  const std::string value("a\0\r\nb", 5);
  cache_.store("key", value);
  cache_.store("empty", "");
  EXPECT_EQ(gpu::DiskCache(folder_).load("key"), value);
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

}  // namespace
}  // namespace pumice::testing
