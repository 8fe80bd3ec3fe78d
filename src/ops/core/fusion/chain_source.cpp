#include "ops/core/fusion/chain_source.h"

#include <set>
#include <utility>

#include "gpu/stream/operator_scope.h"

namespace pumice::ops {
namespace {

using gpu::Name;
using Step = Chain::Step;
using Kind = Step::Kind;

constexpr int64_t kMaxVectorWidth = 8;

std::string value_type(DType dtype) { return concat(name_of(dtype), "_value"); }

std::string converted(DType dtype, const std::string& value) {
  return concat(name_of(dtype), "_from(", value, ')');
}

std::string rounded(DType dtype, const std::string& value) {
  return concat("ROUNDED(", name_of(dtype), ", ", value, ')');
}

std::string switch_type(DType from, DType to) {
  if (from == to) return "";
  return concat("#undef T_IS_", name_of(from), "\n#define T_IS_", name_of(to),
                " 1\n#include \"gpu/glsl/compute_type.glsl\"\n");
}

std::vector<View> views_of(const Chain& chain, const View& leader) {
  std::vector<View> views{leader};
  for (const Step& step : chain.steps()) {
    if (step.has_view()) views.push_back(step.view);
  }
  for (const Chain::Store& store : chain.stores()) views.push_back(store.view);
  return views;
}

class Writer {
 public:
  Writer(Launch& launch, const Chain& chain, const ChainSite& site)
      : launch_(launch),
        steps_(chain.steps()),
        stores_(chain.stores()),
        site_(site),
        views_(views_of(chain, site.leader)),
        nest_(views_),
        vector_width_(std::min(kMaxVectorWidth, max_vector_width(site.leader.dtype))) {
    while (nest_.rank() > 1 && nest_.sizes()[0] % vector_width_ != 0) vector_width_ /= 2;
    // Interleaved stores coalesce only if neighbouring threads make them.
    if (site.role == ChainRole::kAlone && chain.find_row_sum() == nullptr &&
        nest_.strides(0)[0] > 1) {
      vector_width_ = 1;
    }
    if (const Step* sum = chain.find_row_sum()) {
      while (sum->number.whole() % vector_width_ != 0) vector_width_ /= 2;
    }
    if (chain.uses_complex()) launch.allow_complex().define("USES_COMPLEX", 1);
    for (int i = 0; i < std::ssize(steps_); ++i) add_step(i);
    for (const Chain::Store& store : stores_) add_store(store);
    const auto needs_accuracy = [](const Step& step) {
      return step.is_expensive() && step.dtype == DType::kFloat32;
    };
    if (std::ranges::any_of(steps_, needs_accuracy)) launch.define("HAS_FLOAT32_RESULTS", 1);
    if (uses_coordinates_) launch.set_divisors(named("sizes"), nest_.sizes());
    for (const DType dtype : dtypes_) {
      launch.define(Name::interned(concat("USES_", name_of(dtype))), 1).require(dtype);
    }
  }

  ChainSource source() const {
    std::string text =
        "#include \"ops/core/loop_nest.glsl\"\n#include \"ops/core/math/math.glsl\"\n" + functions_;
    const std::string passed =
        site_.role == ChainRole::kAlone ? "T" : value_type(site_.leader.dtype);
    const std::string head = concat("void ", site_.prefix, "_chain(index_t first, inout ", passed,
                                    " passed[CHAIN_LANES]");
    const std::string unravel =
        uses_coordinates_ ? concat("UNRAVEL(at, first, args.", site_.prefix, "_sizes);\n") : "";
    const std::string body = concat("UNROLLED(lane, CHAIN_LANES) {\n", body_, "}\n");
    if (row_sums_ > 0) {
      text += concat("#define CHAIN_LANES ", vector_width_, "\n#define ROW_SUMS ", row_sums_,
                     "\nfloat row_sums[ROW_SUMS];\n", arrays_, head, ", uint pass) {\n", unravel,
                     "if (pass == 0 || KEEPS_LOADS == 0) {\n", loading_, "}\n", body,
                     "if (pass < ROW_SUMS) return;\n", storing_, "}\n");
      return {text, vector_width_};
    }
    for (int64_t lanes = 1; lanes <= vector_width_; lanes *= 2) {
      text += concat("#define CHAIN_LANES ", lanes, '\n', head, ") {\n", unravel, arrays_, loading_,
                     body, storing_, "}\n#undef CHAIN_LANES\n");
    }
    return {text, vector_width_};
  }

 private:
  template <class... Parts>
  Name named(const Parts&... parts) const {
    return Name::interned(concat(site_.prefix, '_', parts...));
  }

  // A 16-bit result stays in float32 within a kernel, unless another kernel sees it too, it decides
  // something that is not a float, or it was cast down only to be cast up again.
  std::string operand(int number, DType user) const {
    const Step& step = steps_[number];
    const std::string value = concat('v', number);
    const bool is_given = step.kind == Kind::kLoad &&
                          (is_passed(step.view, ChainRole::kEpilogue) || is_twin(step.view));
    const bool is_fresh = is_given || step.kind == Kind::kOperator || step.kind == Kind::kCast;
    const auto puts_it_in_memory = [&](const Chain::Store& store) {
      return store.step == number && !is_passed(store.view, ChainRole::kPrologue);
    };
    const bool is_shared = step.always_rounds || std::ranges::any_of(stores_, puts_it_in_memory);
    const bool may_stay_wide = !is_shared && is_float(step.dtype) && bytes_of(step.dtype) > 1 &&
                               is_float(user) && (step.kind != Kind::kCast || user == step.dtype);
    return is_fresh && !may_stay_wide ? rounded(step.dtype, value) : value;
  }

  bool is_passed(const View& view, ChainRole role) const {
    return site_.role == role && view.is_same_as(site_.leader);
  }

  bool is_twin(const View& view) const { return site_.twin && view.is_same_as(*site_.twin); }

  // GLSL for the offset of the thread's vector in a view.
  std::string offset_in(int view) {
    const Dims& strides = nest_.strides(view);
    if (View{{}, {}, nest_.sizes().reversed(), strides.reversed()}.is_contiguous()) return "first";
    const Name argument = named("strides", view);
    if (std::ranges::max(strides) > 1) launch_.set_indices(argument, strides);
    std::string offset = "index_t(0)";
    for (int loop = 0; loop < nest_.rank(); ++loop) {
      if (strides[loop] == 0) continue;
      uses_coordinates_ = true;
      offset += concat(" + at[", loop, ']');
      if (strides[loop] > 1) offset += concat(" * args.", argument.text(), '[', loop, ']');
    }
    return offset;
  }

  // GLSL for the distance from a vector's first element to that of `lane`.
  std::string lane_offset(int view) const {
    const int64_t stride = nest_.strides(view)[0];
    if (stride <= 1) return concat("lane * ", stride, 'u');
    return concat("lane * args.", named("strides", view).text(), "[0]");
  }

  int64_t access_width(int view) const {
    return std::min(vector_width_, max_vector_width(views_[view].dtype));
  }

  bool has_vectors(int view) const {
    const View loops{views_[view].data, views_[view].dtype, nest_.sizes(), nest_.strides(view)};
    return loops.has_aligned_vectors(0, access_width(view));
  }

  // GLSL that loads or stores (`verb`) the array `x<view>`: as a vector where alignment allows.
  std::string access(const char* verb, const char* buffer, int view) {
    const std::string offset = offset_in(view);
    if (has_vectors(view))
      return concat(verb, "_vector(", buffer, ", ", offset, ", x", view, ");\n");
    const std::string place = concat(buffer, ", ", offset, " + ", lane_offset(view));
    return *verb == 'l'
               ? concat("UNROLLED(lane, CHAIN_LANES) x", view, "[lane] = load(", place, ");\n")
               : concat("UNROLLED(lane, CHAIN_LANES) store(", place, ", x", view, "[lane]);\n");
  }

  std::string load(const Step& step) {
    const int view = next_view_++;
    if (is_passed(step.view, ChainRole::kEpilogue)) return "passed[lane]";
    if (is_twin(step.view)) return concat(site_.prefix, "_twin");
    const Name buffer = named("in", view);
    launch_.read(buffer, step.view);
    arrays_ += concat(value_type(step.dtype), " x", view, "[CHAIN_LANES];\n");
    loading_ += access("load", buffer.text(), view);
    return concat('x', view, "[lane]");
  }

  std::string position(const Step& step) {
    const int view = next_view_++;
    const Name start = named("start", view);
    launch_.set_index(start, static_cast<int64_t>(step.view.data.bits()) / bytes_of(step.dtype));
    const std::string offset = offset_in(view);
    return concat("args.", start.text(), " + ", offset, " + ", lane_offset(view));
  }

  std::string row_sum(const Step& step) {
    ++next_view_;
    body_ += concat("if (pass == ", row_sums_,
                    ") passed[lane] = ", operand(step.operands[0], step.dtype), ";\n");
    return concat("row_sums[", row_sums_++, ']');
  }

  std::string number(const Step& step, int place) {
    const uint64_t value = bits_as(step.dtype, step.number);
    std::string bits = concat(value, "ul");
    if (step.varies) {
      const Name argument = named("number", place);
      launch_.set_uint64(argument, value);
      bits = concat("args.", argument.text());
    }
    return concat("decode_", name_of(step.dtype),
                  bytes_of(step.dtype) == 8 ? "(unpackUint2x32(" : "(uint(", bits, "))");
  }

  // Each operator is a function, because its expression needs T to be its own compute type.
  std::string call(const Step& step, int place) {
    const DType type = computed_as(step.compute);
    const std::string function = concat(site_.prefix, "_step", place);
    std::string parameters;
    std::string arguments;
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const char* comma = i > 0 ? ", " : "";
      parameters += concat(comma, "T ", static_cast<char>('a' + i));
      arguments += comma + converted(step.compute, operand(step.operands[i], step.dtype));
    }
    functions_ += switch_type(site_.compute_type, type);
    if (type != site_.compute_type && !is_complex(type)) {
      functions_ += concat("#ifndef HAS_MATH_", name_of(type), "\n#define HAS_MATH_", name_of(type),
                           "\n#include \"ops/core/math/any_type.glsl\"\n#endif\n");
    }
    functions_ += concat("T ", function, '(', parameters, ") {\nprecise T result = T_FROM(",
                         step.op->expression_in(type).text(), ");\nreturn result;\n}\n",
                         switch_type(type, site_.compute_type));
    return concat(function, '(', arguments, ')');
  }

  void add_step(int place) {
    const Step& step = steps_[place];
    dtypes_.insert({step.dtype, step.compute, real_of(step.dtype), real_of(step.compute)});
    is_uniform_.push_back(
        (!step.has_view() || nest_.repeats(next_view_)) &&
        std::ranges::all_of(step.operands, [&](int operand) { return is_uniform_[operand]; }));
    const std::string value = step.kind == Kind::kLoad       ? load(step)
                              : step.kind == Kind::kNumber   ? number(step, place)
                              : step.kind == Kind::kPosition ? position(step)
                              : step.kind == Kind::kRowSum   ? row_sum(step)
                              : step.kind == Kind::kCast     ? operand(step.operands[0], step.dtype)
                                                             : call(step, place);
    body_ +=
        concat(value_type(step.dtype), " v", place, " = ", converted(step.dtype, value), ";\n");
  }

  // Keeps each lane's value of a step until the stores, and returns GLSL for it.
  std::string kept(int step, const std::string& name) {
    arrays_ += concat("int64_t ", name, "[CHAIN_LANES];\n");
    body_ += concat(name, "[lane] = int64_t(", operand(step, DType::kInt64), ");\n");
    return name + "[lane]";
  }

  // GLSL for a store with indices or a condition.
  std::string scatter(const Chain::Store& store, const char* buffer, int view) {
    bool is_vectorized = has_vectors(view);
    std::string offset = offset_in(view);
    std::string allowed = "true";
    for (size_t i = 0; i < store.indices.size(); ++i) {
      const Chain::Index& index = store.indices[i];
      const Name geometry = named("index", view, '_', i);
      launch_.set_indices(geometry, Dims{index.size, index.stride});
      if (!std::exchange(checks_indices_, true)) {
        const gpu::OperatorScope scope(index.reporter);
        launch_.checks_indices();
      }
      const std::string value = kept(index.step, concat("index", view, '_', i));
      allowed += concat(index.wraps ? " && wrap_index(" : " && check_index(", value, ", args.",
                        geometry.text(), "[0])");
      offset += concat(" + index_t(", value, ") * args.", geometry.text(), "[1]");
      is_vectorized &= is_uniform_[index.step] && index.stride % access_width(view) == 0;
    }
    if (store.condition) {
      allowed += concat(" && ", kept(*store.condition, concat("condition", view)), " != 0");
      is_vectorized &= is_uniform_[*store.condition];
    }
    if (is_vectorized) {
      return concat("UNROLLED(lane, 1) if (", allowed, ") store_vector(", buffer, ", ", offset,
                    ", x", view, ");\n");
    }
    return concat("UNROLLED(lane, CHAIN_LANES) if (", allowed, ") store(", buffer, ", ", offset,
                  " + ", lane_offset(view), ", x", view, "[lane]);\n");
  }

  void add_store(const Chain::Store& store) {
    const int view = next_view_++;
    if (is_passed(store.view, ChainRole::kPrologue)) {
      body_ += concat("#ifdef COMPARES_INPUT\npassed[lane] = ", operand(store.step, DType::kBool),
                      ";\n#else\npassed[lane] = ", operand(store.step, site_.compute_type),
                      ";\n#endif\n");
      return;
    }
    const Name buffer = named("out", view);
    launch_.write(buffer, store.array());
    arrays_ += concat(value_type(store.view.dtype), " x", view, "[CHAIN_LANES];\n");
    body_ += concat('x', view, "[lane] = v", store.step, ";\n");
    if (!store.is_plain()) {
      storing_ += scatter(store, buffer.text(), view);
    } else if (row_sums_ > 0 && store.view.is_expanded()) {
      storing_ += concat("if (first % args.row_length == 0) store(", buffer.text(), ", ",
                         offset_in(view), ", x", view, "[0]);\n");
    } else {
      storing_ += access("store", buffer.text(), view);
    }
  }

  Launch& launch_;
  const std::vector<Step>& steps_;
  const std::vector<Chain::Store>& stores_;
  const ChainSite& site_;
  const std::vector<View> views_;
  const LoopNest nest_;
  int64_t vector_width_;
  int next_view_ = 1;
  int row_sums_ = 0;
  bool uses_coordinates_ = false;
  bool checks_indices_ = false;
  std::vector<bool> is_uniform_;  // whether each step has one value throughout a vector
  std::set<DType> dtypes_;
  std::string functions_;
  std::string arrays_;
  std::string loading_;
  std::string body_;
  std::string storing_;
};

}  // namespace

ChainSource bind_chain(Launch& launch, const Chain& chain, const ChainSite& site) {
  return Writer(launch, chain, site).source();
}

}  // namespace pumice::ops
