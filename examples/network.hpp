// The model of the training examples. It does no communication.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "dataset.hpp"

/// A neural network with one hidden layer. Its loss is the cross-entropy for classification, and
/// the squared error for regression.
class Network {
 public:
  struct Score {
    double loss = 0;
    double correct = 0;
  };

  /// The weights are random, and the same in every process.
  Network(std::size_t features, std::size_t classes);

  /// Returns the number of weights.
  [[nodiscard]] std::size_t size() const { return weights_.size(); }
  /// Returns the sum of the samples' scores, and writes the gradient of the summed loss.
  [[nodiscard]] Score differentiate(std::span<const Sample> samples,
                                    std::span<double> gradient) const;
  /// Takes one step of gradient descent with momentum.
  void descend(std::span<const double> gradient, double rate);

  /// Returns everything that training changes, in the form that `restore` takes.
  [[nodiscard]] std::vector<double> state() const;
  void restore(std::span<const double> state);

 private:
  static constexpr std::size_t kHidden = 32;
  static constexpr double kMomentum = 0.9;

  std::size_t features_;
  std::size_t classes_;
  std::vector<double> weights_;  // Each unit has the weights of its inputs, and then its bias.
  std::vector<double> velocity_;
};
