#include "network.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace {

using Values = std::span<double>;
using ConstValues = std::span<const double>;

void forward(ConstValues weights, ConstValues in, Values out) {
  for (double& unit : out) {
    unit = std::transform_reduce(in.begin(), in.end(), weights.begin(), weights[in.size()]);
    weights = weights.subspan(in.size() + 1);
  }
}

void add_gradient(Values gradient, ConstValues in, ConstValues errors) {
  for (const double error : errors) {
    for (std::size_t index = 0; index < in.size(); ++index) gradient[index] += error * in[index];
    gradient[in.size()] += error;
    gradient = gradient.subspan(in.size() + 1);
  }
}

// Both loss functions overwrite the outputs with the derivatives of the loss.

Network::Score cross_entropy(Values outputs, std::size_t label) {
  const auto likeliest = std::ranges::max_element(outputs);
  const double highest = *likeliest;
  const double labelled = outputs[label];
  for (double& output : outputs) output = std::exp(output - highest);
  const double total = std::reduce(outputs.begin(), outputs.end());
  for (double& output : outputs) output /= total;
  outputs[label] -= 1;
  return {std::log(total) + highest - labelled, &*likeliest == &outputs[label] ? 1.0 : 0.0};
}

Network::Score squared_error(double& output, double target) {
  output -= target;
  return {output * output / 2, 0};
}

}  // namespace

Network::Network(std::size_t features, std::size_t classes)
    : features_(features),
      classes_(classes),
      weights_((kHidden * (features + 1)) + (std::max<std::size_t>(classes, 1) * (kHidden + 1))),
      velocity_(weights_.size()) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): ranks need equal weights.
  std::normal_distribution<double> normal(0, 1 / std::sqrt(features + kHidden));
  for (double& weight : weights_) weight = normal(random);
}

Network::Score Network::differentiate(std::span<const Sample> samples, Values gradient) const {
  const std::size_t second_layer = kHidden * (features_ + 1);
  const ConstValues output_weights = std::span{weights_}.subspan(second_layer);
  std::vector<double> hidden(kHidden);
  std::vector<double> outputs(std::max<std::size_t>(classes_, 1));
  std::ranges::fill(gradient, 0);
  Score sum;
  for (const auto& [features, target] : samples) {
    forward(weights_, features, hidden);
    for (double& unit : hidden) unit = std::tanh(unit);
    forward(output_weights, hidden, outputs);
    const Score score = classes_ > 0 ? cross_entropy(outputs, static_cast<std::size_t>(target))
                                     : squared_error(outputs.front(), target);
    sum.loss += score.loss;
    sum.correct += score.correct;

    add_gradient(gradient.subspan(second_layer), hidden, outputs);
    for (std::size_t unit = 0; unit < kHidden; ++unit) {
      double error = 0;
      for (std::size_t output = 0; output < outputs.size(); ++output) {
        error += outputs[output] * output_weights[(output * (kHidden + 1)) + unit];
      }
      hidden[unit] = error * (1 - (hidden[unit] * hidden[unit]));
    }
    add_gradient(gradient, features, hidden);
  }
  return sum;
}

void Network::descend(ConstValues gradient, double rate) {
  for (std::size_t index = 0; index < weights_.size(); ++index) {
    velocity_[index] = (kMomentum * velocity_[index]) - (rate * gradient[index]);
    weights_[index] += velocity_[index];
  }
}

std::vector<double> Network::state() const {
  std::vector<double> state = weights_;
  state.insert(state.end(), velocity_.begin(), velocity_.end());
  return state;
}

void Network::restore(ConstValues state) {
  std::ranges::copy(state.first(size()), weights_.begin());
  std::ranges::copy(state.subspan(size(), size()), velocity_.begin());
}
