// Random numbers. Each call takes the next offset of the plan's Philox state, as its eager kernel
// takes the generator's, and so draws the same numbers.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/random/multinomial.h"
#include "ops/random/parametric.h"

namespace pumice::graph {
namespace {

ops::PhiloxState draw(Call& call) { return {0, call.next_philox_offset()}; }

double real_or(const Call& call, Call::Key key, double absent) {
  return call.has(key) ? call.real(key) : absent;
}

View floats(const View& view) {
  expect(is_float(view.dtype), "it takes only floating-point tensors");
  return view;
}

double probability(const Call& call) {
  const double given = call.real("p");
  expect(given >= 0 && given <= 1, "its probability is not between 0 and 1");
  return given;
}

void uniform(Call& call) {
  ops::uniform(call.device(), draw(call), real_or(call, "from", 0), real_or(call, "to", 1),
               floats(call.result()));
}

template <auto kSample>
void by_mean_and_deviation(Call& call) {
  kSample(call.device(), draw(call), real_or(call, "mean", 0), real_or(call, "std", 1),
          floats(call.result()));
}

void cauchy(Call& call) {
  ops::cauchy(call.device(), draw(call), call.real("median"), call.real("sigma"),
              floats(call.result()));
}

void exponential(Call& call) {
  ops::exponential(call.device(), draw(call), call.real("lambd"), floats(call.result()));
}

void geometric(Call& call) {
  ops::geometric(call.device(), draw(call), probability(call), call.result());
}

void integers(Call& call) {
  const int64_t low = call.has("low") ? call.integer("low") : 0;
  const int64_t high = call.integer("high");
  if (low >= high) fail("there is no integer from ", low, " up to ", high);
  ops::random_integers(call.device(), draw(call), low,
                       static_cast<uint64_t>(high) - static_cast<uint64_t>(low), call.result());
}

void bernoulli(Call& call) {
  if (call.has("p") && !call.is_tensor("p")) {
    return ops::bernoulli(call.device(), draw(call), probability(call), call.result());
  }
  const View each = floats(call.tensor(call.has("p") ? "p" : "self"));
  ops::bernoulli(call.device(), draw(call), each.broadcast_to(call.sizes()), call.result());
}

template <auto kSample>
void by_parameter(Call& call) {
  kSample(call.device(), draw(call), floats(call.first()), floats(call.result()));
}

void binomial(Call& call) {
  ops::binomial(call.device(), draw(call), floats(call.tensor("count")),
                floats(call.tensor("prob")), floats(call.result()));
}

void randperm(Call& call) {
  ops::randperm(call.device(), draw(call), call.result_as({call.sizes().product()}));
}

View as_rows(const View& view) { return view.rank() == 1 ? view.unsqueezed(0) : view; }

void multinomial(Call& call) {
  expect(call.dtype() == DType::kInt64, "its result is not int64");
  ops::multinomial(call.device(), draw(call), as_rows(call.first()), call.flag("replacement"),
                   as_rows(call.result()));
}

void add_operators(Registry& registry) {
  const auto add = [&](std::string_view names, void (*plan)(Call&), bool draws_when_empty = false) {
    registry.add(names, {.plan = plan,
                         .since = 2,
                         .is_only_exported = true,
                         .is_random = true,
                         .draws_when_empty = draws_when_empty});
  };
  add("rand rand_like uniform", uniform);
  add("randn randn_like normal_functional", by_mean_and_deviation<ops::normal>);
  add("log_normal", by_mean_and_deviation<ops::log_normal>);
  add("cauchy", cauchy);
  add("exponential", exponential);
  add("geometric", geometric);
  add("randint randint.low randint_like randint_like.low_dtype", integers);
  add("bernoulli bernoulli.p bernoulli.Tensor", bernoulli);
  add("poisson", by_parameter<ops::poisson>, true);
  add("_standard_gamma", by_parameter<ops::gamma>, true);
  add("binomial", binomial, true);
  add("randperm", randperm, true);
  registry.add("multinomial",
               {.plan = multinomial, .since = 2, .is_random = true, .draws_when_empty = true});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
