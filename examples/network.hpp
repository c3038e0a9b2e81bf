#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "dataset.hpp"

/// One hidden layer, with cross-entropy over classes or else squared error.
class Network {
 public:
  struct Score {
    double loss = 0;
    double correct = 0;
  };

  /// The weights are random, and the same in every process.
  Network(std::size_t features, std::size_t classes);

  [[nodiscard]] std::size_t size() const { return weights_.size(); }
  /// Sums the samples' scores, and writes the gradient of that loss.
  [[nodiscard]] Score differentiate(std::span<const Sample> samples,
                                    std::span<double> gradient) const;
  /// One step of gradient descent with momentum.
  void descend(std::span<const double> gradient, double rate);

  /// All that training changes.
  [[nodiscard]] std::vector<double> state() const;
  void restore(std::span<const double> state);

 private:
  static constexpr std::size_t kHidden = 32;

  std::size_t features_;
  std::size_t classes_;
  std::vector<double> weights_;  // For each unit its inputs' weights and then its bias.
  std::vector<double> velocity_;
};
