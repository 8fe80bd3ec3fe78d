// The ATen operators that the engine runs. Each file here adds one family.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace pumice::graph {

class Call;

// The newest version of the set of operators that exported models may use. A new version only adds.
constexpr int kOperatorSet = 1;

// For those that only torch.compile uses, and that no file may therefore rely on.
constexpr int kNotExported = 0;

struct Operator {
  std::string name;  // such as "add.Tensor"
  std::function<void(Call&)> plan;
  int since;  // the first version of the set that has it
};

class Operators {
 public:
  // `names` are separated by spaces. One without an overload means the default one.
  void add(std::string_view names, const std::function<void(Call&)>& plan, int since = 1);

  // Null if there is none.
  const Operator* find(std::string_view name) const;

  const std::map<std::string, Operator, std::less<>>& all() const { return all_; }

 private:
  std::map<std::string, Operator, std::less<>> all_;
};

const Operators& operators();

void add_views(Operators& table);
void add_elementwise(Operators& table);
void add_assembly(Operators& table);
void add_indexing(Operators& table);
void add_rows(Operators& table);
void add_norms(Operators& table);
void add_products(Operators& table);
void add_convolution(Operators& table);
void add_images(Operators& table);

}  // namespace pumice::graph
