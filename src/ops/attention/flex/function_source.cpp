#include "ops/attention/flex/function_source.h"

#include <cmath>
#include <map>
#include <set>

namespace pumice::ops {
namespace {

using gpu::Name;
using Step = Chain::Step;
using Kind = Step::Kind;

// What the fullest attention kernel leaves of a launch's buffers. More go in a table of one row.
constexpr size_t kSpareBuffers = 4;

constexpr int64_t kOperationsPerStep = 8;

// Compilers work on several scores at once, and keep all of their loads in flight.
constexpr int64_t kFunctionRegisters = 20;
constexpr int64_t kBothFunctionsRegisters = 48;  // with fewer, Honeykrisp's forward pass spills
constexpr int64_t kUsualBlock = 64;              // a multiple of nearly every tile's sides

std::string value_type(DType dtype) { return concat(name_of(dtype), "_value"); }

std::string converted(DType dtype, const std::string& value) {
  return concat(name_of(dtype), "_from(", value, ')');
}

std::string switch_type(DType from, DType to) {
  if (from == to) return "";
  return concat("#undef T_IS_", name_of(from), "\n#define T_IS_", name_of(to),
                " 1\n#include \"gpu/glsl/compute_type.glsl\"\n");
}

std::string variable(int step) { return concat('v', step); }

// Whether a constant simplifies the code enough to be part of it, as an integer divisor does.
bool is_worth_folding(const FlexFunction& function, int place) {
  const Step& step = function.steps[place];
  if (step.varies) return false;
  const double magnitude = std::abs(step.number.real());
  return magnitude == 0 || magnitude == 1 || std::isinf(magnitude) ||
         std::ranges::any_of(function.steps, [&](const Step& user) {
           return user.is_expensive() && !is_float(user.compute) && user.operands.size() == 2 &&
                  user.operands[1] == place;
         });
}

std::vector<bool> find_needed(const FlexFunction& function, bool scatters) {
  std::vector<bool> is_needed(function.steps.size());
  is_needed[function.result] = true;
  for (const FlexFunction::Scatter& scatter : function.scatters) {
    if (!scatters) break;
    is_needed[scatter.step] = true;
    for (const int index : scatter.indices) is_needed[index] = true;
  }
  for (size_t i = is_needed.size(); i-- > 0;) {
    if (!is_needed[i]) continue;
    for (const int operand : function.steps[i].operands) is_needed[operand] = true;
  }
  return is_needed;
}

// The functions of one kernel share their tensors and constants, so that the driver can merge the
// steps that the score function and its gradient have in common.
class Writer {
 public:
  explicit Writer(Launch& launch) : launch_(launch) {}

  void add(const char* name, const FlexFunction& function, DType result, bool scatters = false) {
    const std::vector<bool> is_needed = find_needed(function, scatters);
    std::string parameters;
    std::string body;
    for (int i = 0; i < std::ssize(function.steps); ++i) {
      const Step& step = function.steps[i];
      const std::string declaration = concat(value_type(step.dtype), ' ', variable(i));
      if (step.kind == Kind::kPosition) {
        parameters += declaration + ", ";
      } else if (is_needed[i]) {
        body += concat(declaration, " = ROUNDED(", name_of(step.dtype), ", ", value(function, i),
                       ");\n");
        ++steps_;
      }
    }
    for (const FlexFunction::Scatter& each : function.scatters) {
      if (scatters) body += scatter(function, each);
    }
    const bool is_mask = result == DType::kBool;
    functions_ += concat(is_mask ? "bool " : "float ", name, '(', parameters, "bool counts) {\n",
                         body, "return ", converted(result, variable(function.result)),
                         is_mask ? " != 0" : "", ";\n}\n");
  }

  void finish(bool reports, int64_t scores) {
    const bool has_table = !tensors_.empty() && tensors_.size() + sums_ > kSpareBuffers;
    if (has_table) launch_.table_rows(1);
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const Name name = Name::interned(concat("captured", i));
      const gpu::Array array = tensors_[i];
      if (has_table) {
        launch_.bind_column(name, Launch::Use::kRead, {&array, 1});
      } else {
        launch_.read(name, array);
      }
      bind_geometry(name.text(), tensors_[i]);
    }
    if (!words_.empty()) launch_.set_ints("numbers", words_);
    if (reports && std::ranges::any_of(tensors_, &View::rank)) {
      launch_.may_report(
          "a mask or score function's index is out of bounds for a captured tensor's size {limit}");
    }
    launch_.arithmetic(kOperationsPerStep * steps_ * scores)
        .add_source(Name::interned(concat(
            "#include \"ops/core/math/math.glsl\"\n#include \"ops/attention/flex/indices.glsl\"\n"
            "void begin_functions() {\n",
            has_table ? "table_row = 0;\n" : "", "}\n", helpers_, functions_,
            "void finish_functions() {\nreport_missed_index();\n", flushes_, "}\n")));
  }

 private:
  std::string value(const FlexFunction& function, int place) {
    const Step& step = function.steps[place];
    if (step.kind == Kind::kLoad) return load(function, step);
    if (step.kind == Kind::kNumber) return number(step, is_worth_folding(function, place));
    return step.kind == Kind::kCast ? variable(step.operands[0]) : call(step);
  }

  void bind_geometry(const std::string& buffer, const View& view) {
    if (view.rank() == 0) return;
    launch_.set_indices(Name::interned(buffer + "_sizes"), view.sizes)
        .set_indices(Name::interned(buffer + "_strides"), view.strides);
  }

  static std::string offset(const FlexFunction& function, const std::string& buffer,
                            const std::vector<int>& indices) {
    std::string text = "index_t(0)";
    for (size_t dim = 0; dim < indices.size(); ++dim) {
      const DType dtype = function.steps[indices[dim]].dtype;
      if (dtype != DType::kInt32 && dtype != DType::kInt64) {
        fail<Unsupported>("a function has an index of type ", name_of(dtype));
      }
      text += concat(" + checked_index(", variable(indices[dim]), ", args.", buffer, "_sizes[", dim,
                     "], counts) * args.", buffer, "_strides[", dim, ']');
    }
    return text;
  }

  std::string load(const FlexFunction& function, const Step& step) {
    if (step.view.count() == 0) fail<Unsupported>("a function indexes an empty tensor");
    const auto is_same = [&](const View& view) { return view.is_same_as(step.view); };
    const auto number = std::ranges::find_if(tensors_, is_same) - tensors_.begin();
    if (number == std::ssize(tensors_)) tensors_.push_back(step.view);
    const std::string buffer = concat("captured", number);
    return concat("load(", buffer, ", ", offset(function, buffer, step.operands), ')');
  }

  std::string number(const Step& step, bool folds) {
    const uint64_t bits = bits_as(step.dtype, step.number);
    const bool is_wide = bytes_of(step.dtype) == 8;
    const auto word = [&](uint32_t value) {
      if (folds) return concat(value, 'u');
      words_.push_back(static_cast<int32_t>(value));
      return concat("uint(args.numbers[", words_.size() - 1, "])");
    };
    const auto decoded = [&] {
      std::string words = word(bits);
      if (is_wide) words = concat("uvec2(", words, ", ", word(bits >> 32), ')');
      return concat("decode_", name_of(step.dtype), '(', words, ')');
    };
    if (folds || step.varies || !is_float(step.dtype)) return decoded();
    std::string& known = constants_[bits];
    if (known.empty()) known = decoded();
    return known;
  }

  // Each operator is a function, because its expression needs T to be its own compute type.
  std::string call(const Step& step) {
    const DType type = computed_as(step.compute);
    const auto [found, is_new] = operators_.try_emplace({step.op, type}, operators_.size());
    const std::string function = concat("flex_operator", found->second);
    std::string parameters;
    std::string arguments;
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const char* comma = i > 0 ? ", " : "";
      parameters += concat(comma, "T ", static_cast<char>('a' + i));
      arguments += comma + converted(step.compute, variable(step.operands[i]));
    }
    if (is_new) {
      helpers_ += switch_type(DType::kFloat32, type);
      if (types_.insert(type).second) helpers_ += "#include \"ops/core/math/any_type.glsl\"\n";
      helpers_ += concat("T ", function, '(', parameters, ") { return T(",
                         step.op->expression.text(), "); }\n", switch_type(type, DType::kFloat32));
    }
    return concat(function, '(', arguments, ')');
  }

  // A thread sums its terms for as long as they go to one element. A slope for each head then takes
  // one atomic addition from each thread, and not one from each score.
  std::string scatter(const FlexFunction& function, const FlexFunction::Scatter& scatter) {
    const std::string buffer = concat("sums", sums_++);
    const std::string place = buffer + "_place";
    const std::string pending = buffer + "_pending";
    const std::string flush = concat("flush_", buffer, "();\n");
    launch_.atomic(Name::interned(buffer), scatter.sums);
    bind_geometry(buffer, scatter.sums);
    helpers_ += concat("index_t ", place, " = 0;\nfloat ", pending, " = 0;\nvoid flush_", buffer,
                       "() {\nif (", pending, " != 0) atomic_add(", buffer, ", ", place, ", ",
                       pending, ");\n", pending, " = 0;\n}\n");
    flushes_ += flush;
    return concat("if (counts) {\nconst index_t place = ",
                  offset(function, buffer, scatter.indices), ";\nif (place != ", place, ") ", flush,
                  place, " = place;\n", pending, " += float(", variable(scatter.step), ");\n}\n");
  }

  Launch& launch_;
  std::vector<View> tensors_;
  size_t sums_ = 0;
  int64_t steps_ = 0;
  std::vector<int64_t> words_;
  std::map<uint64_t, std::string> constants_;
  std::map<std::pair<const ElementwiseOp*, DType>, size_t> operators_;
  std::set<DType> types_{DType::kFloat32};  // those that have their math functions
  std::string helpers_;
  std::string functions_;
  std::string flushes_;
};

}  // namespace

void bind_flex_functions(Launch& launch, const Flex& flex, AttentionPass pass, int64_t scores) {
  Writer writer(launch);
  launch.define("IS_FLEX", 1);
  writer.add("mask_function", flex.mask, DType::kBool);
  if (flex.score) {
    launch.define("HAS_SCORE_FUNCTION", 1);
    writer.add("score_function", *flex.score, DType::kFloat32);
  }
  if (flex.score && pass != AttentionPass::kForward) {
    launch.define("HAS_GRADIENT_FUNCTION", 1);
    writer.add("gradient_function", flex.gradient.value(), DType::kFloat32,
               pass == AttentionPass::kBackwardDQ);
  }
  writer.finish(pass == AttentionPass::kForward, scores);
  if (flex.max_scores && pass == AttentionPass::kForward) {
    launch.write("max_scores", *flex.max_scores);
  }
  if (flex.logsumexp_grad && pass == AttentionPass::kBackwardDQ) {
    launch.read("logsumexp_grad", *flex.logsumexp_grad);
  }
}

int64_t flex_registers(const Attention& attention) {
  const Flex* flex = attention.flex;
  if (flex == nullptr) return 0;
  const bool loads = std::ranges::count(flex->mask.steps, Kind::kLoad, &Step::kind) > 0 ||
                     flex->block_queries % kUsualBlock != 0 || flex->block_keys % kUsualBlock != 0;
  if (loads && flex->score) return kBothFunctionsRegisters;
  return loads || flex->score ? kFunctionRegisters : 0;
}

}  // namespace pumice::ops
