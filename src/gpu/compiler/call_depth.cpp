#include "gpu/compiler/call_depth.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "gpu/compiler/spirv.h"

namespace pumice::gpu {
namespace {

using Instruction = std::vector<uint32_t>;
using Code = std::vector<Instruction>;

// Where most instructions have their type and their result, and where a call has its callee.
constexpr size_t kType = 1;
constexpr size_t kResult = 2;
constexpr size_t kCallee = 3;

uint32_t opcode_of(const Instruction& instruction) { return spv::opcode_in(instruction[0]); }
bool is_call(const Instruction& instruction) {
  return opcode_of(instruction) == spv::kOpFunctionCall;
}

// Whether a word may be the id of something in the function. Empty for an instruction that this
// pass does not move, such as a branch.
std::optional<bool> may_be_local(const Instruction& instruction, size_t word) {
  switch (const uint32_t opcode = opcode_of(instruction)) {
    case spv::kOpVariable:  // one with an initializer must be set again at each call
      return instruction.size() == 4 ? std::optional(word <= kResult) : std::nullopt;
    case spv::kOpStore:
      return word <= 2;
    case spv::kOpLoad:
    case spv::kOpCompositeExtract:
      return word <= 3;
    case spv::kOpVectorShuffle:
    case spv::kOpCompositeInsert:
      return word <= 4;
    case spv::kOpExtInst:
      return word != 4;
    case spv::kOpFunctionCall:
    case spv::kOpAccessChain:
    case spv::kOpVectorExtractDynamic:
    case spv::kOpCompositeConstruct:
    case spv::kOpCopyObject:
    case spv::kOpReturn:
    case spv::kOpReturnValue:
      return true;
    default:
      // Conversions, and arithmetic, relational, logical and bit instructions.
      const bool has_only_ids = opcode >= spv::kOpConvertFToU && opcode <= spv::kOpBitCount;
      return has_only_ids ? std::optional(true) : std::nullopt;
  }
}

struct Function {
  Code head;  // up to the first label, and with it
  Code variables;
  Code body;
  int depth = -1;  // the longest chain from the entry point to it, before any inlining
  std::optional<int> height = {};  // the longest chain from it, once its own calls are settled

  bool is_one_block() const {
    const auto is_movable = [](const Instruction& each) {
      return may_be_local(each, 0).has_value();
    };
    return std::ranges::all_of(variables, is_movable) && std::ranges::all_of(body, is_movable);
  }
};

class Inliner {
 public:
  Inliner(const std::vector<uint32_t>& spirv, int limit)
      : header_(spirv.begin(), spirv.begin() + spv::kHeaderWords), limit_(limit) {
    for (auto at = spirv.begin() + spv::kHeaderWords; at < spirv.end(); at += spv::length_in(*at)) {
      read({at, at + spv::length_in(*at)});
    }
  }

  int run() {
    find_depths(entry_point_, 0);
    return settle(functions_.at(entry_point_));
  }

  std::vector<uint32_t> words() const {
    std::vector<uint32_t> all = header_;
    const auto append = [&](const Code& code) {
      for (const Instruction& each : code) all.insert(all.end(), each.begin(), each.end());
    };
    append(before_decorations_);
    for (const auto& [id, decorations] : decorations_) append(decorations);
    append(after_decorations_);
    for (const uint32_t id : order_) {
      const Function& function = functions_.at(id);
      for (const Code* code : {&function.head, &function.variables, &function.body}) append(*code);
      all.push_back(spv::first_word(spv::kOpFunctionEnd, 1));
    }
    return all;
  }

 private:
  void read(const Instruction& instruction) {
    const uint32_t opcode = opcode_of(instruction);
    if (opcode == spv::kOpEntryPoint) entry_point_ = instruction[2];
    if (opcode == spv::kOpFunction) order_.push_back(instruction[kResult]);
    if (opcode != spv::kOpFunctionEnd) place_of(instruction).push_back(instruction);
  }

  Code& place_of(const Instruction& instruction) {
    if (opcode_of(instruction) == spv::kOpDecorate) return decorations_[instruction[1]];
    if (order_.empty()) return decorations_.empty() ? before_decorations_ : after_decorations_;
    Function& function = functions_[order_.back()];
    if (function.head.empty() || opcode_of(function.head.back()) != spv::kOpLabel) {
      return function.head;
    }
    return opcode_of(instruction) == spv::kOpVariable ? function.variables : function.body;
  }

  void find_depths(uint32_t id, int depth) {
    Function& function = functions_.at(id);
    if (function.depth >= depth) return;
    function.depth = depth;
    for (const Instruction& instruction : function.body) {
      if (is_call(instruction)) find_depths(instruction[kCallee], depth + 1);
    }
  }

  // Returns its height.
  int settle(Function& function) {
    if (function.height) return *function.height;
    int height = 0;
    for (Instruction& instruction : std::exchange(function.body, {})) {
      if (is_call(instruction)) {
        Function& callee = functions_.at(instruction[kCallee]);
        const int below = settle(callee);
        const bool inlines = function.depth + 1 + below > limit_ && callee.is_one_block();
        height = std::max(height, inlines ? below : below + 1);
        if (inlines) {
          copy_into(function, callee, instruction);
          continue;
        }
      }
      function.body.push_back(std::move(instruction));
    }
    function.height = height;
    return height;
  }

  // A new id with the decorations of another.
  uint32_t id_like(uint32_t original) {
    const uint32_t id = header_[spv::kIdBoundWord]++;
    if (const auto found = decorations_.find(original); found != decorations_.end()) {
      decorations_[id] = found->second;
      for (Instruction& decoration : decorations_[id]) decoration[1] = id;
    }
    return id;
  }

  void copy_into(Function& caller, const Function& callee, const Instruction& call) {
    std::map<uint32_t, uint32_t> ids;
    for (size_t i = 1; kCallee + i < call.size(); ++i) {
      ids[callee.head[i][kResult]] = call[kCallee + i];
    }
    const auto copied = [&](Instruction instruction) {
      const uint32_t opcode = opcode_of(instruction);
      if (opcode != spv::kOpStore && opcode != spv::kOpReturnValue) {
        ids[instruction[kResult]] = id_like(instruction[kResult]);
      }
      for (size_t word = 1; word < instruction.size(); ++word) {
        const auto found = ids.find(instruction[word]);
        if (found != ids.end() && *may_be_local(instruction, word))
          instruction[word] = found->second;
      }
      return instruction;
    };
    for (const Instruction& variable : callee.variables)
      caller.variables.push_back(copied(variable));
    for (const Instruction& instruction : callee.body) {
      if (opcode_of(instruction) == spv::kOpReturnValue) {
        caller.body.push_back({spv::first_word(spv::kOpCopyObject, 4), call[kType], call[kResult],
                               copied(instruction)[1]});
      } else if (opcode_of(instruction) != spv::kOpReturn) {
        caller.body.push_back(copied(instruction));
      }
    }
  }

  std::vector<uint32_t> header_;
  int limit_;
  uint32_t entry_point_ = 0;
  Code before_decorations_;
  std::map<uint32_t, Code> decorations_;  // by their target
  Code after_decorations_;
  std::vector<uint32_t> order_;
  std::map<uint32_t, Function> functions_;
};

}  // namespace

int limit_call_depth(std::vector<uint32_t>& spirv, int limit) {
  Inliner inliner(spirv, limit);
  const int depth = inliner.run();
  spirv = inliner.words();
  return depth;
}

}  // namespace pumice::gpu
