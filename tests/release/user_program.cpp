// A user's program, which record.py compiles against the headers and the library of one build.
//
//   user_program write FILE   stores a sketch
//   user_program read FILE    prints the cuts of a stored sketch, exactly
//   user_program job          makes a few calls, to which rank 1 always comes late
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <iterator>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <ringway/ringway.hpp>

namespace {

/// The columns hold continuous values, a few repeated values, and values of which half are missing.
void write_sketch(const std::string& path) {
  constexpr int kRows = 5000;
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  std::vector<double> values;
  std::vector<double> weights;
  for (int row = 0; row < kRows; ++row) {
    const double half_missing = row % 2 == 0 ? std::nan("") : std::exp(normal(random));
    values.insert(values.end(), {normal(random), std::fmod(row, 5), half_missing});
    weights.push_back(std::abs(normal(random)));
  }
  ringway::Sketch sketch(3, {.bins = 8});
  sketch.add(ringway::Table::row_major(values, 3, weights));
  sketch.prune(100);
  const ringway::Bytes bytes = sketch.serialize();
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(bytes.data()),
             static_cast<std::streamsize>(bytes.size()));
}

void read_sketch(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>{file}, {});
  const auto sketch = ringway::Sketch::deserialize(std::as_bytes(std::span{bytes}));
  const ringway::Cuts cuts = sketch.cuts();
  std::cout.precision(17);
  std::cout << sketch.columns() << " columns, " << sketch.bins() << " bins\n";
  for (std::size_t column = 0; column < cuts.columns(); ++column) {
    std::cout << "column " << column << " has " << cuts.values(column).size() << " cuts\n";
    for (std::size_t cut = 0; cut < cuts.values(column).size(); ++cut) {
      std::cout << "column " << column << " cut " << cut << ": " << cuts.values(column)[cut]
                << ", rank " << cuts.rank_low(column)[cut] << " to " << cuts.rank_high(column)[cut]
                << '\n';
    }
  }
}

void run_job() {
  auto world = ringway::Communicator::from_environment();
  std::vector<float> data(1000);
  for (int call = 0; call < 5; ++call) {
    if (world.rank() == 1) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    world.all_reduce(data);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "write") write_sketch(words.at(1));
  if (words.at(0) == "read") read_sketch(words.at(1));
  if (words.at(0) == "job") run_job();
}
