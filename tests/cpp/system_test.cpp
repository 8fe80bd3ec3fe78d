#include <cstdlib>
#include <thread>

#include "pumice/pumice.h"
#include "support.h"
#include "system/environment.h"
#include "system/files.h"
#include "system/paths.h"
#include "system/process.h"

namespace pumice::testing {
namespace {

namespace fs = std::filesystem;

// No one code page has all of these, and the last takes two units of UTF-16.
constexpr const char* kName = "größe 模型 🌋";

class SystemFiles : public ::testing::Test {
 protected:
  void SetUp() override { fs::create_directory(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  const fs::path folder_ = fs::temp_directory_path() / concat("pumice-", std::random_device()());
};

TEST(System, PathsAreUtf8AsText) {
  EXPECT_EQ(system::path_of(kName), fs::path(u8"größe 模型 🌋"));
  EXPECT_EQ(system::text_of(u8"größe 模型 🌋"), kName);
  EXPECT_EQ(system::text_of(system::path_of("")), "");
  EXPECT_CONTAINS(system::text_of(system::path_of("not \xFF text")), " text");
}

TEST(System, VariablesAreUtf8) {
  EXPECT_EQ(system::variable("PUMICE_TEST_NAME"), std::nullopt);
#ifdef _WIN32
  _wputenv(L"PUMICE_TEST_NAME=größe 模型 🌋");
#else
  setenv("PUMICE_TEST_NAME", kName, 1);
#endif
  EXPECT_EQ(system::variable("PUMICE_TEST_NAME"), kName);
}

TEST(System, OnlyALeadingTildeIsHome) {
  EXPECT_TRUE(system::with_home("~/model").is_absolute());
  EXPECT_EQ(system::with_home("~/model").filename(), "model");
  for (const char* typed : {"", "~model", "a/~/b"}) EXPECT_EQ(system::with_home(typed), typed);
}

TEST(System, ReadsAnyBytesAtAnyOffset) {
  const std::string_view bytes("a\r\n\x1A\0b", 6);
  std::FILE* file = system::open_temporary();
  ASSERT_NE(file, nullptr);
  std::fwrite(bytes.data(), 1, bytes.size(), file);
  std::fflush(file);
  std::string read(8, '?');
  EXPECT_EQ(read.substr(0, system::read_at(file, 1, read)), bytes.substr(1));
  EXPECT_EQ(system::read_at(file, bytes.size(), read), 0U);
  EXPECT_EQ(system::read_at(file, uint64_t{1} << 32, read), 0U);
  std::fclose(file);
}

TEST(System, EachThreadHasItsOwnObjectUntilItEnds) {
  struct Counted {
    explicit Counted(int* ended) : ended(ended) {}
    ~Counted() { ++*ended; }
    int* ended;
  };
  int first = 0;
  int second = 0;
  for (int* ended : {&first, &second}) {
    std::thread([&] {
      EXPECT_EQ(system::per_thread<Counted>(ended).ended, ended);
      EXPECT_EQ(system::per_thread<Counted>(static_cast<int*>(nullptr)).ended, ended);
      EXPECT_EQ(*ended, 0);
    }).join();
    EXPECT_EQ(*ended, 1);
  }
}

TEST_F(SystemFiles, AModelMayHaveAnyName) {
  const fs::path path = folder_ / system::path_of(kName);
  EXPECT_CONTAINS(message_of([&] { Signature::of(path); }), kName);
  fs::copy_file(ARCHIVES "/set2_state/model.pt2", path);
  EXPECT_EQ(Model(Device(), path).signature().inputs.size(), 2U);
}

}  // namespace
}  // namespace pumice::testing
