// The public API, as a program outside the project uses it.

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "kiln/kiln.h"

namespace kiln {
namespace {

constexpr const char* kSquare = R"(
  node {
    name: "x" op: "Placeholder"
    attr { key: "dtype" value { type: DT_INT32 } }
    attr { key: "shape" value { shape { dim { size: -1 } } } }
  }
  node { name: "y" op: "Mul" input: "x" input: "x" })";

Array vector_of(const std::vector<int64_t>& values, DType dtype = DType::Int32) {
  return Array::from_integers(dtype, {std::ssize(values)}, values);
}

class Api : public testing::TestWithParam<Backend> {
 protected:
  Api() {
    setenv("KILN_CACHE_BYTES", "0", 1);
    std::ofstream(path_) << kSquare;
  }
  ~Api() override { std::remove(path_.c_str()); }

  Model load() const { return Model(path_, {.backend = GetParam()}); }
  const std::string& path() const { return path_; }

 private:
  std::string path_ = testing::TempDir() + "kiln_api_" + std::to_string(getpid());
};

TEST_P(Api, SessionOutlivesItsModel) {
  Session session(load());
  EXPECT_EQ(session.run({vector_of({2, 3})}).at(0), vector_of({4, 9}));
  const NamedArrays results = session.run_named({{"x", vector_of({5})}});
  EXPECT_EQ(results.at(0).name, "y:0");
  EXPECT_EQ(results.at(0).array, vector_of({25}));
}

TEST_P(Api, KeepsItsOwnCopyOfABinding) {
  std::ofstream(path(), std::ios::app) << R"(node { name: "unused" op: "Neg" input: "x" })";
  Array value = vector_of({2, 3});
  const Model model(path(), {.outputs = {"y"}, .bindings = {{"x", value}}, .backend = GetParam()});
  value.set_integer(0, 100);
  // Feeding another tensor makes a new cut, which binds anew.
  EXPECT_EQ(Session(model).run_named({{"unused", vector_of({1})}}).at(0).array, vector_of({4, 9}));
}

TEST_P(Api, NotesAreMadeOnce) {
  Session session(load());
  EXPECT_EQ(session.run({vector_of({3}, DType::Int64)}).at(0), vector_of({9}));
  EXPECT_EQ(session.take_notes().size(), 1);
  session.run({vector_of({4}, DType::Int64)});
  EXPECT_TRUE(session.take_notes().empty());
}

TEST_P(Api, DescribesAndRefuses) {
  const Model model = load();
  EXPECT_EQ(model.info().inputs.at(0).type_string(), "int32[?]");
  EXPECT_EQ(model.analyze().outputs.at(0).type_string(), "int32[?]");
  EXPECT_THROW(Session(model).run({vector_of({1}, DType::Int8)}), Error);
}

TEST_P(Api, ArchivesRoundTrip) {
  write_npz(path(), Session(load()).run_named({{"x", vector_of({7})}}));
  EXPECT_EQ(read_npz(path()).at(0).array, vector_of({49}));
  write_npz(path(), {});
  EXPECT_TRUE(read_npz(path()).empty());
}

INSTANTIATE_TEST_SUITE_P(Backends, Api, testing::Values(Backend::Reference, Backend::Native));

TEST(Dimension, Parses) {
  EXPECT_EQ(Dimension::parse("224").size, 224);
  EXPECT_EQ(Dimension::parse("?").size, Dimension::kOpen);
  EXPECT_EQ(Dimension::parse("-1").size, Dimension::kOpen);
  const Dimension batch = Dimension::parse("batch:64");
  EXPECT_EQ(batch.size, Dimension::kOpen);
  EXPECT_EQ(batch.name, "batch");
  EXPECT_EQ(batch.limit, 64);
  for (const char* text : {"", "-2", "1.5", "2x", "n:", "n:0", ":4", "99999999999999999999"}) {
    EXPECT_THROW(Dimension::parse(text), Error) << text;
  }
}

}  // namespace
}  // namespace kiln
